"""The activation and the fatigue of any model's muscles."""

from collections.abc import Callable

import numpy as np
from matplotlib.figure import Figure

from osimrl.model.outline import Array
from osimrl.pictures import panels
from osimrl.reporting.recording import Recording
from osimrl.viewing.camera import LEVEL_COLOURS

Cut = Callable[[str, Array], tuple[Array, Array]]  # a muscle's values as an x axis, and rows


def activations(recording: Recording, cut: Cut, label: str) -> Figure | None:
    outline, after = recording.task.simulator.outline, recording.after
    if not outline.muscles:
        return None
    rows = []
    for muscle in outline.muscles:
        if (name := f"{muscle.path}/activation") in outline.state_names:
            values = after.state[outline.state_names.index(name)]
        else:  # it has no activation dynamics
            values = after.controls[outline.controls.index(muscle)]
        x, each = cut(muscle.name, values)
        rows.append(each.mean(axis=0))
    return _by_muscle(recording, x, np.array(rows), label, "Activation", LEVEL_COLOURS, None)


def capacities(recording: Recording) -> Figure | None:
    if not recording.task.simulator.fatigue:
        return None
    return _by_muscle(
        recording, recording.time, recording.capacities.T, "Time (s)", "Capacity", "viridis", 1
    )


def _by_muscle(
    recording: Recording,
    x: Array,
    rows: Array,
    label: str,
    name: str,
    colours: object,
    top: float | None,
) -> Figure:
    """A heat map, which stays readable for six muscles and for ninety."""
    muscles = recording.task.simulator.muscle_names
    figure, ((axes,),) = panels(1, 1, (10.4, 0.9 + 0.19 * len(muscles)))
    extent = x[0], x[-1] + 1e-9, len(muscles) - 0.5, -0.5
    image = axes.imshow(
        rows, colours, aspect="auto", interpolation="none", extent=extent, vmin=0, vmax=top
    )
    axes.set_yticks(range(len(muscles)), muscles)
    axes.set_xlabel(label)
    axes.grid(False)
    figure.colorbar(image, label=name, pad=0.01)
    return figure
