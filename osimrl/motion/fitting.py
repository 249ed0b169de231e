"""Fits recorded angles to a model's body and to its footholds, by least squares.

The result stays near the recording while the feet hold still on their footholds, swing clear of
the ground, keep within the joint limits and carry the centre of mass.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline
from scipy.linalg import solveh_banded

from osimrl.model.outline import Array
from osimrl.motion.footwork import Footwork
from osimrl.motion.landmarks import Landmarks
from osimrl.motion.profile import Profile

FRAMES, KNOTS = 24, 8  # per step; the correction is a spline, so it is smooth
HALF_STEP_WIDTH = 0.07  # m
LIMIT_MARGIN = np.radians(2)

# How large a miss of each kind counts as one unit.
CONTACT_SCALE = 0.003  # m
SIDEWAYS_SCALE = 0.01  # m
BALANCE_SCALE = 0.02  # m between the foot's support and the line of the ground's force
BOUNCE_SCALE = 0.8  # m/s^2 of the centre of mass, upwards
LIMIT_SCALE = np.radians(0.2)
ACCELERATION_SCALE = 20.0  # of the correction, in rad/s^2 or m/s^2

_NUDGE = 1e-6  # for finite differences
_MOST_ITERATIONS, _SETTLED = 60, 1e-3
_LEAST_CAUTION = 1e-12  # keeps the matrix positive where no miss depends on a coordinate


@dataclass(frozen=True)
class Walk:
    """Landings of the left foot, the right, the left and so on. Step k runs from landing k + 1.

    So a walk of n steps has n + 2 landings. One that repeats has two steps and a `stride`.
    """

    profile: Profile
    footholds: Array  # x of the toes at each landing
    footworks: list[Footwork]  # at each landing
    durations: Array  # s, of each step
    stride: Array | None = None  # what it adds to each coordinate

    @property
    def progress(self) -> Array:
        """Of each frame, in steps."""
        return np.arange(len(self.durations) * FRAMES) / FRAMES

    def spline(self, progress: Array) -> Any:
        """The sparse matrix from the correction's weights to its values."""
        count = len(self.durations) * KNOTS
        matrix = BSpline.design_matrix(progress * KNOTS, np.arange(-3.0, count + 4), 3)
        wrapped = np.arange(count + 3) % (count + 3 if self.stride is None else count)
        return matrix @ sparse.csr_array((np.ones(count + 3), (np.arange(count + 3), wrapped)))


def fit(walk: Walk, recorded: Array, landmarks: Landmarks) -> Array:
    """The weights of the correction to `recorded`, which has a pose for each frame."""
    problem = _Problem(walk, recorded, landmarks)
    weights, caution = np.zeros(problem.spread.shape[1]), 1e-3
    cost, linearised = problem.cost(weights)
    bands, slope = linearised()
    for _ in range(_MOST_ITERATIONS):  # Levenberg and Marquardt's method
        damped = bands.copy()
        damped[0] += max(caution, _LEAST_CAUTION) * (bands[0] + 1e3)
        trial = weights - solveh_banded(damped, slope, lower=True)
        trial_cost, linearised = problem.cost(trial)
        if not trial_cost < cost:
            caution *= 8
            continue
        gain, cost, weights, caution = 1 - trial_cost / cost, trial_cost, trial, caution / 8
        if gain < _SETTLED and caution < 1e-3:
            break
        bands, slope = linearised()
    return weights.reshape(-1, recorded.shape[1])


class _Problem:
    def __init__(self, walk: Walk, recorded: Array, landmarks: Landmarks) -> None:
        mechanics, coordinates = landmarks.mechanics, landmarks.mechanics.outline.coordinates
        self.walk, self.recorded, self.landmarks = walk, recorded, landmarks
        self.spline = walk.spline(walk.progress)
        limits = {
            each.coordinate: (each.lower_limit, each.upper_limit) for each in mechanics.limits
        }
        self.bounds = np.transpose([limits.get(c.path, (-np.inf, np.inf)) for c in coordinates])
        self.bounds += [[LIMIT_MARGIN], [-LIMIT_MARGIN]]
        steps = walk.progress.astype(int)
        scales = np.array([walk.footworks[step + 2].angle_scale for step in steps])
        self.faithfulness = np.outer(1 / scales, [each.angular for each in coordinates])
        self.sideways = 1 / SIDEWAYS_SCALE if "hip_adduction_r" in landmarks.names else 0.0
        self.feet = [_Foot(walk, landmarks, side) for side in (0, 1)]
        right, left = self.feet
        self.support = (right.support + left.support) / (right.load + left.load)[:, None]

        self.second_difference, self.seam = _second_difference(
            walk.durations[steps] / FRAMES, walk.stride is not None
        )
        along = [landmarks.names.index(f"pelvis_t{axis}") for axis in "xy"]
        self.shift = np.array([*(np.zeros(2) if walk.stride is None else walk.stride[along]), 0])
        bending = self.second_difference @ self.spline / ACCELERATION_SCALE
        self.bending = bending.T @ bending
        self.spread = sparse.kron(self.spline, sparse.eye_array(len(coordinates)), "csr")
        self.bending_curvature = _for_each(self.bending, len(coordinates))

    def cost(self, weights: Array) -> tuple[float, Callable[[], tuple[Array, Array]]]:
        """The sum of squared misses, and a function that gives its normal equations.

        Those cost far more. They are the matrix's lower bands, and the right side.
        """
        size = self.recorded.shape[1]
        pose = self.recorded + self.spline @ weights.reshape(-1, size)
        centre, spheres = self.landmarks(pose)
        clearance = self.walk.profile.clearance(spheres)
        misses = self._frame_misses(pose, spheres, clearance)
        balance, by_centre = self._balance(centre)
        bent = (self.bending @ weights.reshape(-1, size)).ravel()

        def linearised() -> tuple[Array, Array]:
            poses = pose + _NUDGE * np.eye(size)[:, None]
            centres, moved = self.landmarks(poses)
            clearances = clearance
            for axis in (0, 1):
                rise = self.walk.profile.clearance(spheres + _NUDGE * np.eye(3)[axis]) - clearance
                clearances = clearances + rise * (moved[..., axis] - spheres[..., axis]) / _NUDGE
            nudged = self._frame_misses(poses, moved, clearances)
            slopes = ((nudged - misses) / _NUDGE).transpose(1, 0, 2)
            moves = _blocks(((centres - centre) / _NUDGE).transpose(1, 2, 0))
            by_weight = by_centre @ (moves.tocsr() @ self.spread).tobsr((3, size))
            squares = _blocks(slopes @ slopes.transpose(0, 2, 1)).tocsr()
            curvature = (self.spread.T @ squares @ self.spread).tobsr((size, size))
            slope = self.spread.T @ (slopes @ misses[..., None]).ravel()
            return (
                _lower_bands(curvature + by_weight.T @ by_weight + self.bending_curvature),
                slope + by_weight.T @ balance + bent,
            )

        return np.sum(misses**2) + balance @ balance + weights @ bent, linearised

    def _frame_misses(self, poses: Array, spheres: Array, clearance: Array) -> Array:
        misses = [
            (poses - self.recorded) * self.faithfulness,
            (poses - np.clip(poses, *self.bounds)) / LIMIT_SCALE,
        ]
        room = clearance - self.landmarks.radii
        for foot in self.feet:
            misses.append(
                np.minimum(room[..., foot.shapes] - foot.room[:, None], 0) / CONTACT_SCALE
            )
            for shapes, hold, down in foot.holds:
                offset = spheres[..., shapes, :].mean(axis=-2) - hold
                misses.append(offset * np.outer(down, [1 / CONTACT_SCALE] * 2 + [self.sideways]))
        return np.concatenate(misses, axis=-1)

    def _balance(self, centre: Array) -> tuple[Array, Any]:
        """How the ground's force misses the support and bounces, and the slopes of that."""
        gravity = self.landmarks.mechanics.gravity
        acceleration = self.second_difference @ centre + np.outer(self.seam, self.shift)
        force, lever = acceleration - gravity, centre - self.support
        scales = np.array([bool(self.sideways), 0, 1]) / (np.linalg.norm(gravity) * BALANCE_SCALE)
        by_lever, by_force = (
            scales[:, None] * np.cross(each[:, None], np.eye(3)).transpose(0, 2, 1)
            for each in (-force, lever)
        )
        misses = np.cross(lever, force) * scales
        misses[:, 1], by_force[:, 1, 1] = acceleration[:, 1] / BOUNCE_SCALE, 1 / BOUNCE_SCALE
        differences = _for_each(self.second_difference, 3)
        return misses.ravel(), _blocks(by_lever) + _blocks(by_force) @ differences


class _Foot:
    """What one foot should do in each frame. Side 0 is the right."""

    def __init__(self, walk: Walk, landmarks: Landmarks, side: int) -> None:
        strides, phase = np.divmod((walk.progress + side) / 2, 1)
        landing = (2 * strides).astype(int) + 1 - side
        footworks = [walk.footworks[k] for k in landing]
        coming = [walk.footworks[min(k + 2, len(walk.footworks) - 1)].clearance for k in landing]
        foot_off = np.array([each.toes_down[1] for each in footworks])
        swing = np.clip((phase - foot_off) / (1 - foot_off), 0, 1)
        self.shapes = landmarks.feet[side]
        self.room = (np.array(coming) + landmarks.sink) * np.minimum(
            1, 2 * np.sin(np.pi * swing)
        ) - landmarks.sink

        x, length = walk.footholds[landing], landmarks.foot_lengths[side]
        z = np.full(len(x), HALF_STEP_WIDTH * (1 - 2 * side))
        toes = np.column_stack([x, walk.profile.height(x), z])
        slope = np.arctan((toes[:, 1] - walk.profile.height(x - length)) / length).clip(-0.3, 0.3)
        forwards = np.column_stack([np.cos(slope), np.sin(slope), 0 * slope])
        upwards = np.cross([0, 0, 1], forwards)
        self.holds = []
        for shapes, ground, spans in (
            (landmarks.heels[side], toes - length * forwards, [f.heel_down for f in footworks]),
            (landmarks.toes[side], toes, [f.toes_down for f in footworks]),
        ):
            hold, (start, end) = (
                ground + (landmarks.radii[shapes].mean() - landmarks.sink) * upwards,
                np.transpose(spans),
            )
            self.holds.append((shapes, hold, (start <= phase) & (phase <= end)))

        # The load passes from foot to foot during double support, and rolls towards the toes.
        self.load = np.clip(np.minimum(phase, foot_off - phase) / (foot_off - 0.5), 0, 1)
        heel_first = np.array([each.heel_down[0] < each.toes_down[0] for each in footworks])
        behind = length * np.clip(1 - 2 * phase, 0, np.where(heel_first, 1, 0.5))
        self.support = (toes - behind[:, None] * forwards) * self.load[:, None]


def _second_difference(intervals: Array, repeats: bool) -> tuple[Any, Array]:
    """The matrix of accelerations, and each one's share of the stride where a walk repeats."""
    count, before = len(intervals), np.roll(intervals, 1)
    earlier, later = 2 / (before * (before + intervals)), 2 / (intervals * (before + intervals))
    if not repeats:
        earlier[[0, -1]] = later[[0, -1]] = 0
    rows = np.tile(np.arange(count), 3)
    columns = (rows + np.repeat([-1, 0, 1], count)) % count
    matrix = sparse.csr_array((np.concatenate([earlier, -earlier - later, later]), (rows, columns)))
    return matrix, np.r_[-earlier[0], np.zeros(count - 2), later[-1]]


def _blocks(matrices: Array) -> Any:
    """One sparse matrix with these along its diagonal."""
    places = np.arange(len(matrices) + 1)
    return sparse.bsr_array((np.ascontiguousarray(matrices), places[:-1], places))


def _for_each(matrix: Any, size: int) -> Any:
    """The matrix that applies this one to each of so many interleaved vectors."""
    return sparse.kron(matrix, sparse.eye_array(size)).tobsr((size, size))


def _lower_bands(matrix: Any) -> Array:
    """Of a symmetric sparse matrix, as `solveh_banded` takes them."""
    lower = sparse.tril(matrix)
    bands = np.zeros(((lower.row - lower.col).max() + 1, matrix.shape[0]))
    bands[lower.row - lower.col, lower.col] = lower.data
    return bands
