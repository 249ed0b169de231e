"""Reference motions: one stride that repeats for ever, or a walk along a track."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline

from osimrl.model.outline import Array, Coordinate
from osimrl.motion.files import Motion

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


@dataclass(frozen=True)
class Track:
    time: Array  # s
    phases: Array  # in strides from the start
    poses: Array


def as_cycle(time: Array, poses: Array, coordinates: list[Coordinate]) -> Cycle | None:
    """None unless the poses are one stride, whose last row starts the next."""
    change, angular = poses[-1] - poses[0], np.array([each.angular for each in coordinates])
    hip = poses[:, [each.name for each in coordinates].index("hip_flexion_r")]
    swings = np.count_nonzero(np.diff(hip[abs(hip - hip.mean()) > 0.5 * hip.std()] > hip.mean()))
    advances = any(change[k] > 0 for k, each in enumerate(coordinates) if each.name == "pelvis_tx")
    if (abs(change[angular]) > _LARGEST_GAP).any() or swings > 2 or not advances:
        return None
    return Cycle.from_samples(time, poses, np.where(angular, 0.0, change))
