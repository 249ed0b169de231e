"""Small vectors and matrices of scalars, and Featherstone's spatial algebra on them.

A spatial vector has six entries, the angular part first: a motion is (angular velocity, velocity
of the point at the frame's origin), and a wrench is (moment about the origin, force).
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from osimrl.compiler.elementary import atan2, maximum, sincos, sqrt, where
from osimrl.compiler.trace import Mask, Scalar

Vector: TypeAlias = NDArray[Any]  # of dtype object
Matrix: TypeAlias = NDArray[Any]


def vector(*entries: Any) -> Vector:
    return np.array(entries, object)


def zeros(*shape: int) -> Vector:
    return np.zeros(shape).astype(object)


def identity() -> Matrix:
    return np.eye(3).astype(object)


def dot(a: Vector, b: Vector, start: Scalar = 0.0) -> Scalar:
    """`start + a . b`, summed so that every term is one fused multiply-add."""
    total: Scalar = sum(a * b, start)
    return total


def norm(a: Vector) -> Scalar:
    return sqrt(dot(a, a))


def unit(a: Vector) -> Vector:
    """Zero for a vector that has no direction."""
    return scaled(a, 1 / maximum(norm(a), 1e-15))


def choose(condition: Mask, chosen: Vector, otherwise: Vector) -> Vector:
    return vector(*(where(condition, *pair) for pair in zip(chosen, otherwise, strict=True)))


def cross(a: Vector, b: Vector) -> Vector:
    return vector(a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0])


def skew(a: Vector) -> Matrix:
    return vector([0.0, -a[2], a[1]], [a[2], 0.0, -a[0]], [-a[1], a[0], 0.0])


def symmetric(matrix: Matrix) -> Matrix:
    """Mirror the upper triangle, so that the lower one is never computed."""
    return np.where(np.tri(len(matrix), dtype=bool), matrix.T, matrix)


def rotation_about(axis: Vector, angle: Scalar) -> Matrix:
    sine, cosine = sincos(angle)
    along = np.outer(axis, axis).astype(object)
    return along + (identity() - along) * vector(cosine) + skew(axis) * vector(sine)


def euler_rotation(angles: Sequence[Scalar]) -> Matrix:
    """For angles about the body-fixed X, Y and Z axes."""
    x, y, z = (rotation_about(*pair) for pair in zip(identity(), angles, strict=True))
    return np.asarray(x @ y @ z)


def euler_angles(rotation: Matrix) -> list[Scalar]:
    pitch = atan2(rotation[0, 2], norm(rotation[0, :2]))
    return [atan2(-rotation[1, 2], rotation[2, 2]), pitch, atan2(-rotation[0, 1], rotation[0, 0])]


def euler_rates(angles: Sequence[Scalar], spin: Vector) -> list[Scalar]:
    """For an angular velocity in the outer frame's axes."""
    (sin_x, cos_x), (sin_y, cos_y) = sincos(angles[0]), sincos(angles[1])
    about_z = (cos_x * spin[2] - sin_x * spin[1]) / cos_y
    return [spin[0] - sin_y * about_z, cos_x * spin[1] + sin_x * spin[2], about_z]


def scaled(array: Vector, factor: Scalar) -> Vector:
    return array * vector(factor)


def wrench_at(point: Vector, force: Vector) -> Vector:
    return vector(*cross(point, force), *force)


def point_velocity(motion: Vector, point: Vector) -> Vector:
    return motion[3:] + cross(motion[:3], point)


def cross_motion(motion: Vector, other: Vector) -> Vector:
    linear = cross(motion[:3], other[3:]) + cross(motion[3:], other[:3])
    return vector(*cross(motion[:3], other[:3]), *linear)


def cross_wrench(motion: Vector, wrench: Vector) -> Vector:
    moment = cross(motion[:3], wrench[:3]) + cross(motion[3:], wrench[3:])
    return vector(*moment, *cross(motion[:3], wrench[3:]))


def inertia_at(point: Vector, linear: Matrix, angular: Matrix) -> Matrix:
    """The 6 x 6 form of a linear and an angular inertia (or damping) that act at a point."""
    return _shifted(point, angular, zeros(3, 3), linear)


def _shifted(offset: Vector, angular: Matrix, coupling: Matrix, linear: Matrix) -> Matrix:
    arm = skew(offset)
    moved = coupling + arm @ linear
    angular = angular + arm @ coupling.T - moved @ arm
    return symmetric(np.block([[angular, moved], [moved.T, linear]]))


@dataclass(frozen=True)
class Pose:
    """Where an inner frame lies in an outer one. 'Outward' is from the inner to the outer."""

    rotation: Matrix = field(default_factory=identity)
    translation: Vector = field(default_factory=lambda: zeros(3))

    def __matmul__(self, inner: Pose) -> Pose:
        return Pose(self.rotation @ inner.rotation, self.point_outward(inner.translation))

    def inverse(self) -> Pose:
        return Pose(self.rotation.T, -(self.rotation.T @ self.translation))

    def point_outward(self, point: Vector) -> Vector:
        rows = zip(self.rotation, self.translation, strict=True)
        return vector(*(dot(row, point, start) for row, start in rows))

    def point_inward(self, point: Vector) -> Vector:
        return self.rotation.T @ (point - self.translation)

    def motion_inward(self, motion: Vector) -> Vector:
        linear = point_velocity(motion, self.translation)
        return vector(*(self.rotation.T @ motion[:3]), *(self.rotation.T @ linear))

    def wrench_outward(self, wrench: Vector) -> Vector:
        force = self.rotation @ wrench[3:]
        return vector(*(self.rotation @ wrench[:3] + cross(self.translation, force)), *force)

    def inertia_outward(self, inertia: Matrix) -> Matrix:
        def turned(block: Matrix) -> Matrix:
            return self.rotation @ block @ self.rotation.T

        angular, linear = symmetric(turned(inertia[:3, :3])), symmetric(turned(inertia[3:, 3:]))
        return _shifted(self.translation, angular, turned(inertia[:3, 3:]), linear)
