"""The curves of the arm and of the robot."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from osimrl.model.outline import Array
from osimrl.pictures import BLACK, BLUE, COLOURS, panels
from osimrl.reporting.muscle_plots import activations, capacities
from osimrl.reporting.recording import Recording
from osimrl.simulator.loading import Loading
from osimrl.tasks.arm import HAND, ArmTask
from osimrl.tasks.cable import CableTask
from osimrl.tasks.cable_control import demanded_tensions
from osimrl.tasks.cable_paths import TIP

Figures = tuple[dict[str, Figure], dict[str, Any]]


def arm_figures(recording: Recording, _: Loading) -> Figures:
    task = recording.task
    assert isinstance(task, ArmTask)
    axes = {"To the right (cm)": 2, "Forward (cm)": 0}
    figure, last = _tracking(recording, task.joints, HAND, axes, "cm")
    _lines(last, recording, _signals(recording, "stimulation"), "Stimulation")
    figures = {
        "Tracking": figure,
        "Muscle activations": activations(
            recording, lambda _, x: (recording.time, x[None]), "Time (s)"
        ),
        "Fatigue": capacities(recording),
    }
    return {title: each for title, each in figures.items() if each}, {}


def robot_figures(recording: Recording, loading: Loading) -> Figures:
    task = recording.task
    assert isinstance(task, CableTask)
    figure, last = _tracking(
        recording, task.joints, TIP, {"Along the bed (cm)": 0, "Up (cm)": 1}, "mm"
    )
    _lines(last, recording, _signals(recording, "residual"), "Residual (N m)")

    moments, names = loading(recording.steps).moments, task.simulator.control_names
    if task.settings.drive == "cables":
        strengths = [task.simulator.outline.controls[row].optimal_force for row in task.cables]
        tensions, label = recording.steps.controls[task.cables].T * strengths, "Tension (N)"
    else:
        jacobian = task.cable_jacobian(task.equations(recording.pose))
        tensions, label = demanded_tensions(jacobian, moments), "Tension for that torque (N)"
    efforts, ((left, right),) = panels(1, 2, (5.2, 2.9))
    _lines(
        left,
        recording,
        dict(zip(task.joints, moments.T, strict=True)),
        "Torque, with disturbance (N m)",
    )
    _lines(
        right,
        recording,
        {names[row]: x for row, x in zip(task.cables, tensions.T, strict=True)},
        label,
    )
    return {"Tracking": figure, "Torques and tensions": efforts}, {}


def _tracking(
    recording: Recording, joints: list[str], marker: str, plane: dict[str, int], unit: str
) -> tuple[Figure, Any]:
    """The marker's path, its error and the angles. Returns the fourth axes, still empty."""
    figure, ((path, angles), (error, last)) = panels(2, 2, (5.2, 3.0))
    own, wanted = recording.task.simulator.marker_positions(
        marker, [recording.pose, recording.references]
    )
    columns = list(plane.values())
    path.plot(*(100 * own[:, columns].T), color=BLUE, label=marker)
    path.plot(*(100 * wanted[:, columns].T), ":", color=BLACK, label="target")
    path.set(**dict(zip(("xlabel", "ylabel"), plane, strict=True)))
    path.set_aspect("equal", adjustable="datalim")
    path.legend()
    misses = {"cm": 100, "mm": 1000}[unit] * np.linalg.norm(own - wanted, axis=1)
    error.plot(recording.time, misses, color=BLUE, linewidth=1)
    error.set(xlabel="Time (s)", ylabel=f"Error of the {marker} ({unit})")
    targets = angles.plot(
        recording.time, np.degrees(recording.references), ":", color=BLACK, zorder=3
    )
    targets[0].set_label("target")
    _lines(
        angles,
        recording,
        dict(zip(joints, np.degrees(recording.pose.T), strict=True)),
        "Angle (deg)",
    )
    return figure, last


def _signals(recording: Recording, group: str) -> dict[str, Array]:
    own = {name.partition("."): values for name, values in recording.signals.items()}
    return {name: values for (first, _, name), values in own.items() if first == group}


def _lines(axes: Any, recording: Recording, series: dict[str, Array], label: str) -> None:
    for number, (name, values) in enumerate(series.items()):
        axes.plot(
            recording.time, values, color=COLOURS[number % len(COLOURS)], label=name, linewidth=1.1
        )
    axes.set(xlabel="Time (s)", ylabel=label)
    axes.legend(
        loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, frameon=False, fontsize="small"
    )
