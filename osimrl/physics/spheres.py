"""A sphere on a half-space or a sphere: HuntCrossleyForce and SmoothSphereHalfSpaceForce.

Every pair acts by itself. OpenSim drops a force's later pairs once one is separating fast.
"""

import math
from dataclasses import replace

import numpy as np

from osimrl.compiler.elementary import maximum, sqrt, tanh
from osimrl.compiler.trace import Scalar
from osimrl.model.description import ContactPair, Smoothing
from osimrl.physics.contact import FRICTIONS, ContactLoad, Friction, encounter
from osimrl.physics.skeleton import Skeleton
from osimrl.physics.spatial import (
    dot,
    identity,
    inertia_at,
    point_velocity,
    scaled,
    symmetric,
    wrench_at,
    zeros,
)

_TINY = 1e-30


class SphereContact:
    def __init__(self, pair: ContactPair, grip: Scalar) -> None:
        self.pair, own, other = pair, pair.probe.material, pair.surface.material
        stiffness, other_stiffness = own.stiffness ** (2 / 3), other.stiffness ** (2 / 3)
        # The softer shape takes more of the overlap, and so sets more of the dissipation.
        self._own_share = other_stiffness / (stiffness + other_stiffness + _TINY)
        self._dissipation = other.dissipation + self._own_share * (
            own.dissipation - other.dissipation
        )
        curvature = 1 / pair.probe.radius + 1 / pair.surface.radius
        self.hertz = 4 / 3 * math.sqrt((stiffness * self._own_share) ** 3 / curvature)
        means = {
            name: _harmonic_mean(getattr(own, name), getattr(other, name)) for name in FRICTIONS
        }
        self._friction = Friction(replace(own, **means), grip)

    def load(self, skeleton: Skeleton) -> ContactLoad:
        mount, in_surface, to_surface_link, motion = encounter(skeleton, self.pair, zeros(3))
        centre, smoothing = in_surface.translation, self.pair.smoothing
        radius, other_radius = self.pair.probe.radius, self.pair.surface.radius
        if math.isinf(other_radius):
            overlap, normal = radius + centre[0], -in_surface.rotation[0]
        else:
            distance = sqrt(dot(centre, centre, _TINY))
            overlap = radius + other_radius - distance
            normal = scaled(in_surface.rotation.T @ centre, 1 / distance)
        overlap = overlap if smoothing else maximum(overlap, 0.0)
        point = scaled(normal, self._own_share * overlap - radius)
        velocity = point_velocity(motion, point)
        approach = dot(velocity, normal)
        slip = velocity - scaled(normal, approach)

        if smoothing:
            elastic = self._smooth_elastic(smoothing, overlap, approach)
        else:
            elastic = self.hertz * overlap * sqrt(overlap)
        squeeze = elastic * (1.5 * self._dissipation)
        push = elastic + squeeze * approach
        push = push if smoothing else maximum(push, 0.0)
        creep = smoothing.constant_contact_force if smoothing else 0.0
        drag = push * self._friction.per_speed(dot(slip, slip, creep))
        wrench = mount.wrench_outward(wrench_at(point, scaled(normal, push) + scaled(slip, drag)))

        along_normal = symmetric(np.outer(*[mount.rotation @ normal] * 2))
        drag = maximum(drag, 0.0) if smoothing else drag
        linear = scaled(identity(), drag) + scaled(along_normal, squeeze - drag)
        damping = inertia_at(mount.point_outward(point), linear, zeros(3, 3))
        return ContactLoad(wrench, damping, to_surface_link)

    def _smooth_elastic(self, smoothing: Smoothing, overlap: Scalar, approach: Scalar) -> Scalar:
        depth = sqrt(overlap * overlap + smoothing.constant_contact_force)
        force = self.hertz * depth * sqrt(depth) * _fade(smoothing.hertz_smoothing * overlap)
        if not self._dissipation:
            return force
        parting = approach + 2 / (3 * self._dissipation)
        return force * _fade(smoothing.hunt_crossley_smoothing * parting)


def _fade(x: Scalar) -> Scalar:
    return 0.5 + 0.5 * tanh(x)


def _harmonic_mean(first: float, second: float) -> float:
    return 2 * first * second / (first + second) if first + second else 0.0
