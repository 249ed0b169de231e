"""What a gait laboratory would measure, from the episodes of a task."""

from collections import defaultdict
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from osimrl.model.outline import Array
from osimrl.tasks.gait import GaitTask
from osimrl.tasks.metabolism import BASAL_POWER, muscle_power

SETTLING = 0.5  # s at the start that do not count, since the muscles begin relaxed
_LOADED = 0.1  # body weights
_SHORTEST_SWING = 0.15  # s; a shorter gap in the load is a bounce


class GaitRecord:
    """Call `add` after each step of the task, and before any reset."""

    def __init__(self, task: GaitTask) -> None:
        self._task, outline = task, task.simulator.outline
        self._period = task.settings.episode.control_period
        self._muscles = [outline.controls.index(muscle) for muscle in outline.muscles]
        self._torques = [
            k for k, name in enumerate(task.signal_names) if name.startswith("torque.")
        ]
        self._steps: dict[str, list[NDArray[Any]]] = defaultdict(list)

    def __len__(self) -> int:
        return len(self._steps["counts"])

    def add(self, running: NDArray[np.bool_]) -> None:
        task, size = self._task, self._task.walker.size
        state, muscles = task.simulator.state.T, task.simulator.outline.muscles
        power = muscle_power(
            muscles, task.simulator.controls[:, self._muscles], task.simulator.fibers()
        )
        step = {
            "counts": running & (task.age * self._period > SETTLING),
            "pose": state[:size],
            "reference": state[:size] - task.sensed.errors[:size],
            "forward_speed": state[size + task.walker.forward],
            "activation": task.sensed.terms["effort"],
            "loads": task.sensed.foot_loads,
            "torques": task.signals[self._torques],
            "power": power.sum(axis=1),
            "capacity": task.simulator.capacity.min(axis=1, initial=1),
        }
        for name, values in step.items():
            self._steps[name].append(np.array(values).T)

    def series(self, name: str) -> NDArray[Any]:
        """(steps, episodes, ...)."""
        return np.array(self._steps[name])

    def measures(self) -> dict[str, float | None]:
        """None for what the episodes were too short to show."""
        counts, walker = self.series("counts"), self._task.walker

        def counted(name: str) -> Array:
            return np.asarray(self.series(name)[counts], np.float64)

        pose, reference = counted("pose"), counted("reference")
        speed, mass = _mean(counted("forward_speed")), self._task.simulator.outline.mass
        power = _mean(counted("power")) / mass + BASAL_POWER
        measures = {
            **{
                f"{joint.partition('_')[0]}_correlation": _mean(
                    [_correlation(pose[:, row], reference[:, row]) for row in rows]
                )
                for joint, rows in walker.legs.items()
            },
            "mean_activation": _mean(counted("activation")),
            "speed_m_s": speed,
            "cost_of_transport_j_kg_m": power / speed if speed > 0 else np.nan,
            **self._stance_measures(counts),
            "torque_jitter_nm": self._jitter(counts),
        }
        if self._task.simulator.fatigue:  # that of the most tired muscle, when an episode ends
            least = self.series("capacity").min(axis=0, where=counts, initial=1)
            measures["least_capacity"] = _mean(least)
        return {name: float(x) if np.isfinite(x) else None for name, x in measures.items()}

    def _stance_measures(self, counts: NDArray[np.bool_]) -> dict[str, float]:
        peaks: list[list[float]] = [[], []]
        durations: list[list[float]] = [[], []]  # of the steps that end with each foot's strike
        for loads, counted in zip(self.series("loads").swapaxes(0, 1), counts.T, strict=True):
            feet = loads[counted].T
            strikes = [foot_strikes(foot, self._period) for foot in feet]
            for side, foot in enumerate(feet):
                peaks[side] += [foot[start:end].max() for start, end in pairwise(strikes[side])]
            events = sorted((step, side) for side in (0, 1) for step in strikes[side])
            for (start, last), (end, side) in pairwise(events):
                durations[side] += [end - start] * (side != last)
        steps = np.array([_mean(each) for each in durations])
        # A fixed step now and then ends deep in a stiff spring, and such a force would rule a mean.
        usual_peaks = [np.median(each) if each else np.nan for each in peaks]
        return {
            "peak_ground_force_bw": float(np.max(usual_peaks)),
            "step_symmetry": steps.min() / steps.max() if steps.max() > 0 else np.nan,
        }

    def _jitter(self, counts: NDArray[np.bool_]) -> float:
        """How far a motor's torque lies from the mean of its two neighbours in time, at worst."""
        torques = self.series("torques")
        bends = (torques[1:-1] - (torques[2:] + torques[:-2]) / 2)[counts[2:] & counts[:-2]]
        return float(np.sqrt(np.mean(bends**2, axis=0)).max()) if bends.size else np.nan


def foot_strikes(load: Array, period: float) -> list[int]:
    """The steps at which a foot lands, from its upward force in body weights."""
    loaded = np.flatnonzero(load > _LOADED)
    return list(loaded[1:][np.diff(loaded) * period > _SHORTEST_SWING].tolist())


def _mean(values: Any) -> float:
    return float(np.mean(values)) if len(values) else np.nan


def _correlation(first: Array, second: Array) -> float:
    if len(first) < 2 or not (first.std() and second.std()):
        return np.nan
    return float(np.corrcoef(first, second)[0, 1])
