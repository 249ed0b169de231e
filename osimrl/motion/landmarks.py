"""Where a two-legged model's centre of mass and feet are, in any poses."""

import numpy as np

from osimrl.compiler.cache import kernel_of
from osimrl.compiler.trace import Scalar, trace
from osimrl.errors import InputError
from osimrl.model.description import ContactPair, Mechanics
from osimrl.model.outline import GROUND, Array
from osimrl.physics.skeleton import Skeleton
from osimrl.physics.spatial import zeros
from osimrl.physics.spheres import SphereContact

_HIGHEST_FOOT_PART, _TOE_DEPTH = 0.1, 0.03  # m above the lowest shape, and behind the foremost
_SINKS = np.linspace(0.008, 0.03, 12)  # m


class Landmarks:
    """The feet are the contact shapes that are lowest in the default pose, taken as spheres."""

    def __init__(self, mechanics: Mechanics) -> None:
        pairs = [pair for pair in mechanics.contacts if pair.surface.frame.body == GROUND]
        shapes = [pair.probe for pair in pairs]
        self.mechanics, coordinates = mechanics, mechanics.outline.coordinates
        paths = [coordinate.path for coordinate in coordinates]

        def locate(pose: list[Scalar]) -> list[list[Scalar]]:
            positions = dict(zip(paths, pose, strict=True))
            skeleton, centre = Skeleton(mechanics, positions, dict.fromkeys(paths, 0.0)), zeros(3)
            for body in mechanics.bodies:
                share = body.mass / mechanics.outline.mass
                centre += share * skeleton.body_pose(body.path).point_outward(body.mass_center)
            points = [centre]
            for shape in shapes:
                link, mount = skeleton.locate(shape.frame)
                middle = shape.mesh.centre if shape.mesh else zeros(3)
                points.append((link.world @ mount).point_outward(middle))
            return [list(np.ravel(points))]

        self.radii = np.array([shape.radius for shape in shapes])
        self._kernel = kernel_of(trace(locate, [len(paths)], "float64"))
        self.names = [each.name for each in coordinates]
        self.default_pose = mechanics.outline.default_state[: len(paths)]
        upright = np.where([each.angular for each in coordinates], 0.0, self.default_pose)
        standing = self(upright)[1]
        soles = standing[:, 1] - self.radii
        low = soles < soles.min(initial=np.inf) + _HIGHEST_FOOT_PART
        # Each of these has the right foot first, and holds numbers of shapes.
        self.feet = [np.flatnonzero(low & (side * standing[:, 2] > 0)) for side in (1, -1)]
        if min(map(len, self.feet)) < 2:
            raise InputError(
                "fitting a gait needs contact shapes at the heel and toes of each foot"
            )
        self.heels = [foot[[standing[foot, 0].argmin()]] for foot in self.feet]
        self.toes = [f[standing[f, 0] > standing[f, 0].max() - _TOE_DEPTH] for f in self.feet]
        self.foot_lengths = [
            float(standing[toes, 0].mean() - standing[heel, 0].mean())
            for heel, toes in zip(self.heels, self.toes, strict=True)
        ]
        self.sink = _sink([pairs[k] for k in self.feet[0]], mechanics.outline.weight)
        self.standing_height = upright[self.names.index("pelvis_ty")] - soles.min()

    def __call__(self, poses: Array) -> tuple[Array, Array]:
        """For poses of shape (..., coordinates): (..., 3) and (..., shapes, 3)."""
        points = self._kernel(poses.reshape(-1, poses.shape[-1]).T)[0].T
        points = points.reshape(*poses.shape[:-1], -1, 3)
        return points[..., 0, :], points[..., 1:, :]

    def foot_centres(self, poses: Array) -> Array:
        """(..., 2, 3): midway between heel and toes, on the right and on the left."""
        shapes = self(poses)[1]
        ends = zip(self.heels, self.toes, strict=True)
        centres = [
            shapes[..., h, :].mean(axis=-2) + shapes[..., t, :].mean(axis=-2) for h, t in ends
        ]
        return np.stack(centres, axis=-2) / 2


def _sink(foot: list[ContactPair], weight: float) -> float:
    """The metres that a flat foot lies under the ground, when it bears most of the weight."""
    loads = np.zeros(len(_SINKS))
    for pair in foot:
        if pair.probe.mesh:  # springs in a round cap, at half strength against another mesh
            stiffness = pair.probe.material.stiffness * (0.5 if pair.surface.mesh else 1)
            loads += stiffness * np.pi * pair.probe.radius * _SINKS**2
        else:
            loads += SphereContact(pair, 1.0).hertz * _SINKS**1.5
    return float(np.interp(0.75 * weight, loads, _SINKS))
