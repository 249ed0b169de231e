"""Fits recorded angles to a model's body and to its footholds, by least squares.

The result stays near the recording while the feet hold still on their footholds, swing clear of
the ground, keep within the joint limits and carry the centre of mass.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline
from scipy.sparse.linalg import spsolve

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
    cost, curvature, slope = problem.linearised(weights)
    for _ in range(_MOST_ITERATIONS):  # Levenberg and Marquardt's method, on banded matrices
        damped = curvature + caution * sparse.diags_array(curvature.diagonal() + 1e3)
        trial = weights - spsolve(damped.tocsc(), slope, permc_spec="NATURAL")
        found = problem.linearised(trial)
        if not found[0] < cost:
            caution *= 8
            continue
        gain, weights, caution = 1 - found[0] / cost, trial, caution / 8
        cost, curvature, slope = found
        if gain < _SETTLED and caution < 1e-3:
            break
    return weights.reshape(-1, recorded.shape[1])


class _Problem:
    def __init__(self, walk: Walk, recorded: Array, landmarks: Landmarks) -> None:
        mechanics, coordinates = landmarks.mechanics, landmarks.mechanics.outline.coordinates
        self.walk, self.recorded, self.landmarks = walk, recorded, landmarks
        self.spread = sparse.kron(
            walk.spline(walk.progress), sparse.eye_array(len(coordinates)), "csr"
        )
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
        bending = (
            sparse.kron(self.second_difference, sparse.eye_array(len(coordinates))) @ self.spread
        )
        self.bending = bending.T @ bending / ACCELERATION_SCALE**2

    def linearised(self, weights: Array) -> tuple[float, Any, Array]:
        """The sum of squared misses, and the matrix and right side of its normal equations."""
        size = self.recorded.shape[1]
        nudges = _NUDGE * np.eye(size + 1, size, -1)[:, None]
        poses = self.recorded + (self.spread @ weights).reshape(-1, size) + nudges
        centres, spheres = self.landmarks(poses)
        misses = self._frame_misses(poses, spheres)
        slopes = ((misses[1:] - misses[0]) / _NUDGE).transpose(1, 0, 2)
        curvature = self.spread.T @ _blocks(slopes @ slopes.transpose(0, 2, 1)) @ self.spread
        slope = self.spread.T @ (slopes @ misses[0][..., None]).ravel()

        balance, by_centre = self._balance(centres[0])
        moves = _blocks(((centres[1:] - centres[0]) / _NUDGE).transpose(1, 2, 0))
        by_weight = by_centre @ (moves @ self.spread)
        bent = self.bending @ weights
        cost = np.sum(misses[0] ** 2) + balance @ balance + weights @ bent
        return (
            cost,
            curvature + by_weight.T @ by_weight + self.bending,
            slope + by_weight.T @ balance + bent,
        )

    def _frame_misses(self, poses: Array, spheres: Array) -> Array:
        misses = [
            (poses - self.recorded) * self.faithfulness,
            (poses - np.clip(poses, *self.bounds)) / LIMIT_SCALE,
        ]
        room = self.walk.profile.clearance(spheres) - self.landmarks.radii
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
        differences = sparse.kron(self.second_difference, sparse.eye_array(3))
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
    return sparse.bsr_array((np.ascontiguousarray(matrices), places[:-1], places)).tocsr()
