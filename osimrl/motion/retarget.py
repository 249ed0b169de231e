"""Fits a recorded gait cycle to a model's body and to its ground, by least squares.

The result stays near the recorded angles while the feet hold still on their footholds, swing clear
of the ground, keep within the joint limits and carry the centre of mass. Phase 0 is the strike of
the right foot, and the left foot does the same half a cycle later.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from osimrl import terrain
from osimrl.compiler.kernel import Kernel, compile_graph
from osimrl.compiler.trace import Scalar, trace
from osimrl.model.description import Mechanics
from osimrl.model.outline import GROUND, Array
from osimrl.motion.cycle import Cycle
from osimrl.physics.skeleton import Skeleton
from osimrl.physics.spatial import zeros

FRAMES, HARMONICS = 60, 8  # the correction is a Fourier series, so it is smooth and periodic
SINK = 0.008  # m that a loaded sphere lies under the ground
HALF_STEP_WIDTH = 0.07  # m
LIMIT_MARGIN = np.radians(2)

# How large a miss of each kind counts as one unit.
CONTACT_SCALE = 0.003  # m
SIDEWAYS_SCALE = 0.01  # m
BALANCE_SCALE = 0.02  # m between the foot's support and the line of the ground's force
LIMIT_SCALE = np.radians(0.2)
ACCELERATION_SCALE = 20.0  # of the correction, in rad/s^2 or m/s^2

_NUDGE = 1e-6  # for finite differences


@dataclass(frozen=True)
class Footwork:
    """What the right foot does. Times are shares of the cycle, and lengths are in metres."""

    profile: list[tuple[float, float]]  # side view of the ground
    foothold: tuple[float, float]  # x and y of the ground under the toes
    heel_down: tuple[float, float]
    toes_down: tuple[float, float]
    clearance: float  # in mid-swing
    angle_scale: float  # rad; the smaller, the closer to the recording


def level_footwork(foot_off: float) -> Footwork:
    profile = [(-10.0, 0.0), (10.0, 0.0)]
    return Footwork(
        profile,
        foothold=(0.5, 0.0),
        heel_down=(0.0, 0.3),
        toes_down=(0.15, foot_off - 0.03),
        clearance=0.02,
        angle_scale=np.radians(1.5),
    )


def fit_to_stairs(cycle: Cycle, mechanics: Mechanics, rise: float, run: float) -> Cycle:
    """Step over step, with the right foot landing on the second stair."""
    names = [each.name for each in mechanics.outline.coordinates]
    toes = (run + run - min(0.07, run / 3), 2 * rise)  # short of the next riser
    footwork = Footwork(
        terrain.stairs_profile(rise, run, 6),
        foothold=toes,
        heel_down=(0.03, 0.38),
        toes_down=(0.0, 0.6),
        clearance=0.05,
        angle_scale=np.radians(5),
    )
    poses, stride = cycle.poses.copy(), np.zeros(len(names))
    for name, start, advance in (
        ("pelvis_tx", toes[0] - run, run),
        ("pelvis_ty", rise + 0.95, rise),
    ):
        column = names.index(name)
        stride[column], poses[:, column] = 2 * advance, start + 2 * advance * cycle.phases
    return retarget(Cycle(cycle.duration, poses, stride), mechanics, footwork)


def retarget(cycle: Cycle, mechanics: Mechanics, footwork: Footwork) -> Cycle:
    fit = _Fit(cycle, mechanics, footwork)

    def jacobian(weights: Array) -> Array:
        misses = fit.misses(np.vstack([weights, weights + _NUDGE * np.eye(len(weights))]))
        return np.asarray((misses[1:] - misses[0]).T / _NUDGE)

    start = np.zeros((2 * HARMONICS + 1) * len(cycle.stride))
    best = least_squares(lambda x: fit.misses(x[None])[0], start, jacobian, ftol=1e-4, max_nfev=80)
    correction = _fourier_basis(cycle.phases) @ best.x.reshape(-1, len(cycle.stride))
    return Cycle(cycle.duration, cycle.poses + correction, cycle.stride)


class Landmarks:
    """The centre of mass, and the centre of each contact mesh on the body, in any poses."""

    def __init__(self, mechanics: Mechanics) -> None:
        shapes = [pair.probe for pair in mechanics.contacts if pair.surface.frame.body == GROUND]
        paths = [coordinate.path for coordinate in mechanics.outline.coordinates]
        total_mass = sum(body.mass for body in mechanics.bodies)

        def locate(pose: list[Scalar]) -> list[list[Scalar]]:
            skeleton = Skeleton(
                mechanics, dict(zip(paths, pose, strict=True)), dict.fromkeys(paths, 0.0)
            )
            centre = zeros(3)
            for body in mechanics.bodies:
                share = body.mass / total_mass
                centre += share * skeleton.body_pose(body.path).point_outward(body.mass_center)
            points = [centre]
            for shape in shapes:
                link, mount = skeleton.locate(shape.frame)
                points.append(
                    (link.world @ mount).point_outward(
                        shape.mesh.centre if shape.mesh else zeros(3)
                    )
                )
            return [list(np.ravel(points))]

        self.radii = np.array([shape.radius for shape in shapes])
        self._kernel = Kernel(compile_graph(trace(locate, [len(paths)], "float64")))

    def __call__(self, poses: Array) -> tuple[Array, Array]:
        """For poses of shape (..., coordinates): (..., 3) and (..., meshes, 3)."""
        points = self._kernel(poses.reshape(-1, poses.shape[-1]).T)[0].T
        points = points.reshape(*poses.shape[:-1], -1, 3)
        return points[..., 0, :], points[..., 1:, :]


def height_above(profile: list[tuple[float, float]], points: Array) -> Array:
    """The distance in side view from points to the ground; negative under it."""
    x, y = points[..., 0], points[..., 1]
    nearest = np.full(x.shape, np.inf)
    for (x0, y0), (dx, dy) in zip(profile, np.diff(profile, axis=0), strict=False):
        share = np.clip(((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy), 0, 1)
        nearest = np.minimum(nearest, (x - x0 - share * dx) ** 2 + (y - y0 - share * dy) ** 2)
    return np.asarray(np.sign(y - np.interp(x, *np.transpose(profile))) * np.sqrt(nearest))


class _Fit:
    def __init__(self, cycle: Cycle, mechanics: Mechanics, footwork: Footwork) -> None:
        coordinates = mechanics.outline.coordinates
        names = [each.name for each in coordinates]
        self.footwork, self.landmarks = footwork, Landmarks(mechanics)
        self.phases = np.linspace(0, 1, FRAMES, endpoint=False)
        self.recorded, self.basis = cycle.at(self.phases)[0], _fourier_basis(self.phases)
        self.interval = cycle.duration / FRAMES
        self.gravity = mechanics.gravity
        self.stride = cycle.stride[[names.index(f"pelvis_t{axis}") for axis in "xyz"]]
        self.angular = np.array([each.angular for each in coordinates])
        limits = {
            each.coordinate: (each.lower_limit, each.upper_limit) for each in mechanics.limits
        }
        self.lowest, self.highest = np.transpose(
            [limits.get(each.path, (-np.inf, np.inf)) for each in coordinates]
        )
        _, standing = self.landmarks(np.array([each.default for each in coordinates]))
        self.feet = []  # right, then left: the numbers of its meshes from heel to toes
        for side in (standing[:, 2] > 0, standing[:, 2] < 0):
            self.feet.append(np.flatnonzero(side)[np.argsort(standing[side, 0])])
        self.standing = standing

    def misses(self, weights: Array) -> Array:
        """One row of scaled misses for each row of Fourier weights."""
        correction = self.basis @ weights.reshape(len(weights), self.basis.shape[1], -1)
        poses = self.recorded + correction
        centre, spheres = self.landmarks(poses)
        outside = poses - np.clip(poses, self.lowest + LIMIT_MARGIN, self.highest - LIMIT_MARGIN)
        misses = [
            correction[..., self.angular] / self.footwork.angle_scale,
            self._acceleration(correction) / ACCELERATION_SCALE,
            outside / LIMIT_SCALE,
        ]
        support = np.zeros((FRAMES, 3))
        for side in range(2):
            foot_misses, foot_support = self._foot(side, spheres)
            misses += foot_misses
            support += foot_support
        force = self._acceleration(centre - np.outer(self.phases, self.stride)) - self.gravity
        lean = np.cross(centre - support, force)[..., [0, 2]] / np.linalg.norm(self.gravity)
        misses.append(lean / BALANCE_SCALE)
        return np.hstack([miss.reshape(len(weights), -1) for miss in misses])

    def _foot(self, side: int, spheres: Array) -> tuple[list[Array], Array]:
        """One foot's misses, and its point of support times its share of the load."""
        footwork, foot = self.footwork, self.feet[side]
        laps, phase = np.divmod(self.phases - side / 2, 1)
        centres, radii = spheres[..., foot, :], self.landmarks.radii[foot]
        hold = np.array([*footwork.foothold, HALF_STEP_WIDTH * (1 - 2 * side)]) + np.outer(
            laps + side / 2, self.stride
        )
        length = self.standing[foot[-1], 0] - self.standing[foot[0], 0]
        foot_off = footwork.toes_down[1]

        swing = np.clip((phase - foot_off) / (1 - foot_off), 0, 1)
        wanted = (footwork.clearance + SINK) * np.minimum(1, 2 * np.sin(np.pi * swing)) - SINK
        room = height_above(footwork.profile, centres) - radii - wanted[:, None]
        misses = [np.minimum(room, 0) / CONTACT_SCALE]
        for part, down, back in (
            (slice(1), footwork.heel_down, length),
            (slice(1, None), footwork.toes_down, 0),
        ):
            touching = (down[0] <= phase) & (phase <= down[1])
            offset = centres[..., part, :].mean(axis=-2) - hold + [back, SINK - radii[part][0], 0]
            misses.append(offset[:, touching] / [CONTACT_SCALE, CONTACT_SCALE, SIDEWAYS_SCALE])

        # The load passes from foot to foot during double support, and rolls towards the toes.
        load = np.clip(np.minimum(phase, foot_off - phase) / (foot_off - 0.5), 0, 1)
        behind = length * np.interp(phase, [0, 0.5], [1, 0])
        return misses, (hold - np.outer(behind, [1, 0, 0])) * load[:, None]

    def _acceleration(self, periodic: Array) -> Array:
        change = np.roll(periodic, 1, axis=1) + np.roll(periodic, -1, axis=1) - 2 * periodic
        return np.asarray(change / self.interval**2)


def _fourier_basis(phases: Array) -> Array:
    angles = 2 * np.pi * np.outer(phases, np.arange(1, HARMONICS + 1))
    return np.column_stack([np.ones(len(phases)), np.cos(angles), np.sin(angles)])
