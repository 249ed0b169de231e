"""A walker's curves over the gait cycle, in the signs and units of a gait laboratory."""

from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from osimrl.files import bundled
from osimrl.model.outline import Array
from osimrl.pictures import BLUE, COLOURS, ORANGE, band, panels
from osimrl.reporting.muscle_plots import activations, capacities
from osimrl.reporting.recording import Recording
from osimrl.simulator.loading import Loading
from osimrl.tables import read_table
from osimrl.tasks.gait import GaitTask
from osimrl.tasks.gait_measures import SETTLING, foot_strikes
from osimrl.tasks.grounds import Level

SIDES = {"r": ("right", BLUE), "l": ("left", ORANGE)}
_PERCENT = np.linspace(0, 100, 101)
_JOINTS = {
    "hip": ("hip_flexion", "Hip flexion", "Hip extensor"),
    "knee": ("knee_angle", "Knee flexion", "Knee extensor"),
    "ankle": ("ankle_angle", "Dorsiflexion", "Plantarflexor"),
}


class Strides:
    """Each leg's cycles, from one strike to the next. With too few, curves stay over time."""

    def __init__(self, loads: list[Array], period: float) -> None:
        strikes = [
            [k for k in foot_strikes(load, period) if k * period > SETTLING] for load in loads
        ]
        self.found, self._period = min(map(len, strikes)) >= 2, period
        self._strikes = dict(zip(SIDES, strikes, strict=True))
        self.label = "Gait cycle (%)" if self.found else "Time (s)"

    @property
    def cadence(self) -> float | None:
        """Steps a minute."""
        lengths = [b - a for each in self._strikes.values() for a, b in pairwise(each)]
        return 120 / (self._period * float(np.mean(lengths))) if self.found else None

    def cut(self, values: Array, side: str) -> tuple[Array, Array]:
        """The x axis, and a row of values for each stride."""
        steps = np.arange(len(values), dtype=np.float64)
        if not self.found:
            return self._period * (steps + 1), values[None]
        places = [np.linspace(*ends, len(_PERCENT)) for ends in pairwise(self._strikes[side])]
        return _PERCENT, np.asarray(np.interp(places, steps, values))


def gait_figures(
    recording: Recording, loading: Loading
) -> tuple[dict[str, Figure], dict[str, Any]]:
    """The figures by title, and the scores that only they measure."""
    task, loads = recording.task, loading(recording.after)
    assert isinstance(task, GaitTask)
    outline = task.simulator.outline
    on_left = np.array(
        [outline.contact_bodies[path.rpartition("/")[2]][2] < 0 for path in loading.bodies]
    )
    feet = [loads.forces[:, which].sum(axis=1) / outline.weight for which in (~on_left, on_left)]
    strides = Strides([foot[:, 1] for foot in feet], task.period)

    figure, grid = panels(3, 3, (3.5, 2.5), sharex=True)
    shown: dict[str, Any] = {}
    for (angles, moments, _), (joint, (name, bend, muscles)) in zip(
        grid.T, _JOINTS.items(), strict=True
    ):
        for side, (leg, colour) in SIDES.items():
            if f"{name}_{side}" not in task.walker.names:
                continue
            row = task.walker.names.index(f"{name}_{side}")
            # Models differ in the sign of the knee, which is never straight on average.
            sign = np.sign(recording.references[:, row].mean()) if joint == "knee" else 1
            band(angles, *strides.cut(sign * np.degrees(recording.pose[:, row]), side), colour, leg)
            x, wanted = strides.cut(sign * np.degrees(recording.references[:, row]), side)
            angles.plot(x, wanted.mean(axis=0), ":", color=colour, label=f"{leg} reference")
            band(
                moments,
                *strides.cut(-sign * loads.moments[:, row] / outline.mass, side),
                colour,
                None,
            )
        angles.set_ylabel(f"{bend} (deg)")
        moments.set_ylabel(f"{muscles} moment (N m/kg)")
        shown |= {f"{joint}_angle": angles, f"{joint}_moment": moments}
    for axis, (axes, way) in enumerate(
        zip(grid[2], ("forward", "upward", "rightward"), strict=True)
    ):
        for foot, (side, (_, colour)) in zip(feet, SIDES.items(), strict=True):
            band(axes, *strides.cut(foot[:, axis], side), colour, None)
        axes.set(ylabel=f"{way.title()} ground force (BW)", xlabel=strides.label)
        shown[f"{way}_force"] = axes
    if strides.found and isinstance(task.settings.terrain, Level | None):
        _add_normal_bands(shown, recording.scores["speed_m_s"] or 0)
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=5)

    def cut(name: str, values: Array) -> tuple[Array, Array]:
        return strides.cut(values, "l" if name.endswith("_l") else "r")

    figures = {
        "Angles, moments and ground forces": figure,
        "Muscle activations": activations(recording, cut, strides.label),
        "Prosthesis": _motors(recording, strides),
        "Fatigue": capacities(recording),
    }
    return {title: each for title, each in figures.items() if each}, {"cadence": strides.cadence}


def _add_normal_bands(shown: dict[str, Any], speed: float) -> None:
    table = read_table(bundled("motions") / "normal_bands.csv", ["speed", "percent"])
    speeds = table.column("speed")
    nearest = speeds[np.argmin(abs(speeds - speed))]
    label = f"normal at {nearest:g} m/s, ±1 SD (Schwartz 2008)"
    for name, axes in shown.items():
        if table.has(f"{name}_low"):
            columns = (
                table.column(each)[speeds == nearest]
                for each in ("percent", f"{name}_low", f"{name}_high")
            )
            axes.fill_between(*columns, color="0.8", linewidth=0, zorder=0, label=label)


def _motors(recording: Recording, strides: Strides) -> Figure | None:
    controls = recording.task.simulator.outline.controls
    if not (motors := [each for each in controls if f"torque.{each.name}" in recording.signals]):
        return None
    figure, grid = panels(1, 2, (5.2, 2.8))
    for axes, (kind, unit) in zip(grid[0], {"torque": "N m", "power": "W"}.items(), strict=True):
        for number, motor in enumerate(motors):
            side = "l" if str(motor.coordinate).endswith("_l") else "r"
            curves = strides.cut(recording.signals[f"{kind}.{motor.name}"], side)
            band(axes, *curves, COLOURS[(number + 2) % len(COLOURS)], motor.name)
        axes.set(xlabel=strides.label, ylabel=f"{kind.title()} ({unit})")
    grid[0, 0].legend()
    return figure
