"""OpenSim's HuntCrossleyForce, for a sphere on a half-space or on another sphere.

Every pair acts by itself. OpenSim drops a force's later pairs once one is separating fast.
"""

import math
from dataclasses import replace

import numpy as np

from osimrl.compiler.elementary import maximum, sqrt
from osimrl.model.description import ContactPair
from osimrl.physics.contact import ContactLoad, encounter, friction_per_speed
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
_FRICTIONS = ("static_friction", "dynamic_friction", "viscous_friction")


class HuntCrossley:
    def __init__(self, pair: ContactPair) -> None:
        self.pair, own, other = pair, pair.probe.material, pair.surface.material
        stiffness, other_stiffness = own.stiffness ** (2 / 3), other.stiffness ** (2 / 3)
        # The softer shape takes more of the overlap, and so sets more of the dissipation.
        self._own_share = other_stiffness / (stiffness + other_stiffness + _TINY)
        self._material = replace(
            own,
            stiffness=stiffness * self._own_share,
            dissipation=other.dissipation + self._own_share * (own.dissipation - other.dissipation),
            **{
                name: _harmonic_mean(getattr(own, name), getattr(other, name))
                for name in _FRICTIONS
            },
        )

    def load(self, skeleton: Skeleton) -> ContactLoad:
        mount, in_surface, to_surface_link, motion = encounter(skeleton, self.pair, zeros(3))
        material, centre = self._material, in_surface.translation
        radius, other_radius = self.pair.probe.radius, self.pair.surface.radius
        if math.isinf(other_radius):
            overlap, normal = radius + centre[0], -in_surface.rotation[0]
        else:
            distance = sqrt(dot(centre, centre, _TINY))
            overlap = radius + other_radius - distance
            normal = scaled(in_surface.rotation.T @ centre, 1 / distance)
        overlap = maximum(overlap, 0.0)
        point = scaled(normal, self._own_share * overlap - radius)
        velocity = point_velocity(motion, point)
        approach = dot(velocity, normal)
        slip = velocity - scaled(normal, approach)

        hertz = 4 / 3 * math.sqrt(material.stiffness**3 / (1 / radius + 1 / other_radius))
        elastic = hertz * overlap * sqrt(overlap)
        squeeze = elastic * (1.5 * material.dissipation)
        push = maximum(elastic + squeeze * approach, 0.0)
        drag = push * friction_per_speed(material, dot(slip, slip))
        wrench = mount.wrench_outward(wrench_at(point, scaled(normal, push) + scaled(slip, drag)))

        normal = mount.rotation @ normal
        linear = scaled(identity(), drag) + scaled(
            symmetric(np.outer(normal, normal)), squeeze - drag
        )
        return ContactLoad(
            wrench, inertia_at(mount.point_outward(point), linear, zeros(3, 3)), to_surface_link
        )


def _harmonic_mean(first: float, second: float) -> float:
    return 2 * first * second / (first + second) if first + second else 0.0
