"""One stride that repeats for ever."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicSpline

from osimrl.errors import InputError
from osimrl.model.outline import Array, Coordinate
from osimrl.motion.files import Motion, read_motion

_LARGEST_GAP = np.radians(5)  # between a cycle's first and last pose


@dataclass(frozen=True)
class Cycle:
    duration: float  # s
    poses: Array  # (frames, coordinates), evenly spaced from phase 0 to just before 1
    stride: Array  # what one cycle adds to each coordinate; 0 except for translations

    @property
    def phases(self) -> Array:
        return np.linspace(0, 1, len(self.poses), endpoint=False)

    @staticmethod
    def from_samples(time: Array, poses: Array, stride: Array, frames: int = 100) -> Cycle:
        """Normalise time. Any gap between the last pose and the first is spread over the cycle."""
        phases = (time - time[0]) / (time[-1] - time[0])
        closed = poses - np.outer(phases, poses[-1] - poses[0])
        closed[-1] = closed[0]
        even = np.linspace(0, 1, frames, endpoint=False)
        resampled = CubicSpline(phases, closed, bc_type="periodic")(even) + np.outer(even, stride)
        return Cycle(float(time[-1] - time[0]), resampled, stride)

    def at(self, phases: Array) -> tuple[Array, Array]:
        """Positions and speeds, at phases that count whole cycles too."""
        closed = self.poses - np.outer(self.phases, self.stride)
        spline = CubicSpline([*self.phases, 1], [*closed, closed[0]], bc_type="periodic")
        positions = spline(phases) + np.outer(phases, self.stride)
        return positions, (spline(phases, 1) + self.stride) / self.duration

    def motion(self, coordinates: list[Coordinate]) -> Motion:
        """With a last row that starts the next cycle."""
        poses = np.vstack([self.poses, self.poses[0] + self.stride])
        time = np.linspace(0, self.duration, len(poses))
        return Motion(time, {each.name: poses[:, k] for k, each in enumerate(coordinates)})


def read_cycle(path: Path, coordinates: list[Coordinate]) -> Cycle:
    """A motion file whose last row starts the next stride."""
    motion = read_motion(path)
    if missing := [each.name for each in coordinates if each.name not in motion]:
        raise InputError(f"{path}: has no column for the model's {', '.join(missing)}")
    poses = np.column_stack([motion[each.name] for each in coordinates])
    change, angular = poses[-1] - poses[0], np.array([each.angular for each in coordinates])
    if len(open_ends := np.flatnonzero(angular & (abs(change) > _LARGEST_GAP))):
        raise InputError(
            f"{path}: not one whole gait cycle. {coordinates[open_ends[0]].name} ends "
            f"{np.degrees(change[open_ends[0]]):.0f} degrees from where it starts."
        )
    return Cycle.from_samples(motion.time, poses, np.where(angular, 0.0, change))
