"""Can the cables give the torques that the robot needs? Along its path, and in every pose."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from osimrl.model.outline import Array
from osimrl.pictures import BLACK, BLUE, COLOURS, panels, save
from osimrl.tasks.cable import CableTask
from osimrl.tasks.cable_control import demanded_tensions
from osimrl.tasks.cable_paths import TIP
from osimrl.tasks.cable_trials import Tracked
from osimrl.tasks.config import Environment

GRID = 45  # poses along each joint's range
_BESIDE = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "frameon": False}


def static_tensions(task: CableTask, angles: Array) -> tuple[Array, Array]:
    """Those that hold each pose against gravity, and the Jacobian's singular values there."""
    terms = task.equations(angles)
    jacobian = task.cable_jacobian(terms)
    return demanded_tensions(jacobian, terms.bias), np.asarray(np.linalg.svdvals(jacobian))


def diagnose(environment: Environment, folder: Path) -> dict[str, Any]:
    """Writes diagnostics.png."""
    task = CableTask(environment, 1)
    path, cables = task.references[0, :, 0], task.settings.cables
    tensions, singular = static_tensions(task, path)
    ranges = np.linspace(task.limits[0], task.limits[1], GRID).T
    poses = np.stack(np.meshgrid(*ranges), axis=-1).reshape(-1, len(ranges))
    held, singular_anywhere = static_tensions(task, poses)
    full_rank = _rank(singular_anywhere) == len(ranges)
    feasible = full_rank & (held >= 0).all(axis=1)
    bounded = full_rank & ((held >= cables.pretension) & (held <= cables.max_tension)).all(axis=1)

    figure, ((pulls, workspace), (smallest, condition)) = panels(2, 2, (4.8, 3.4))
    time, names = task.period * np.arange(len(path)), task.simulator.control_names
    for colour, row, values in zip(COLOURS, task.cables, tensions.T, strict=False):
        pulls.plot(time, values, color=colour, label=names[row])
    pulls.set(xlabel="Time (s)", ylabel="Static tension (N)", ylim=(0, 1.3 * tensions.max()))
    pulls.legend(ncols=3, fontsize="small", loc="upper center")
    smallest.plot(time, singular[:, -1], color=BLUE)
    smallest.set(xlabel="Time (s)", ylabel="Smallest singular value (m)")
    smallest.set_title(f"Rank {_rank(singular).min()} or more throughout")
    condition.plot(time, singular[:, 0] / singular[:, -1], color=BLUE)
    condition.set(xlabel="Time (s)", ylabel="Condition number")
    tips = task.simulator.marker_positions(TIP, poses)[:, :2]
    cells = workspace.hexbin(*tips.T, 100 * feasible, gridsize=50, vmin=0, vmax=100)
    workspace.plot(*task.simulator.marker_positions(TIP, path)[:, :2].T, color=BLACK, label="path")
    workspace.set(xlabel="Tip x (m)", ylabel="Tip y (m)")
    workspace.set_aspect("equal", adjustable="datalim")
    workspace.legend(loc="lower right")
    figure.colorbar(cells, label="Poses held without pushing (%)")
    save(figure, folder / "diagnostics.png")
    return {
        "least_rank": int(_rank(singular).min()),
        "least_singular_value_m": float(singular[:, -1].min()),
        "greatest_condition": float((singular[:, 0] / singular[:, -1]).max()),
        "poses": len(poses),
        "feasible_poses": int(feasible.sum()),
        "poses_within_bounds": int(bounded.sum()),
    }


def plot_tracking(controllers: Mapping[str, Tracked], path: Path) -> None:
    """The first episode of each. The last controller's torques, tensions and angles are shown."""
    figure, grid = panels(4, 1, (9.0, 2.0), sharex=True)
    errors, *others = grid[:, 0]
    for colour, (name, tracked) in zip(COLOURS, controllers.items(), strict=False):
        time = tracked.period * np.arange(1, tracked.errors.shape[1] + 1)
        errors.plot(time, 1e3 * tracked.errors[0], color=colour, label=name, linewidth=1)
    errors.set_ylabel("Tip error (mm)")
    errors.legend(**_BESIDE)
    series = {
        "Residual (N m)": (tracked.residuals[0], tracked.joints),
        "Tension asked for (N)": (tracked.tensions[0], tracked.cables),
        "Room to a limit (deg)": (np.degrees(tracked.room[0]), tracked.joints),
    }
    for axes, (label, (values, names)) in zip(others, series.items(), strict=True):
        for colour, part, column in zip(COLOURS[3:], names, values.T, strict=False):
            axes.plot(time, column, color=colour, label=part, linewidth=1)
        axes.axhline(0, color="grey", linewidth=0.8)
        axes.set_ylabel(label)
        axes.legend(**_BESIDE)
    others[0].set_title(f"The controller '{name}'")
    others[-1].set_xlabel("Time (s)")
    save(figure, path)


def _rank(singular_values: Array) -> Any:
    return (singular_values > 1e-9 * singular_values[:, :1]).sum(axis=1)
