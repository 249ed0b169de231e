"""What all contact models share: relative motion, the friction law and the resulting load."""

from typing import NamedTuple

from osimrl.compiler.elementary import maximum, sqrt
from osimrl.compiler.trace import Scalar
from osimrl.model.description import ContactPair, Material
from osimrl.physics.skeleton import Skeleton
from osimrl.physics.spatial import Matrix, Pose, Vector

FRICTIONS = ("static_friction", "dynamic_friction", "viscous_friction")


class Encounter(NamedTuple):
    """Two shapes, as seen from the probe: in its axes, and measured from its centre."""

    mount: Pose  # of the probe in its link
    in_surface: Pose  # of the probe in the surface's frame
    to_surface_link: Pose  # of the probe's link in the surface's link
    motion: Vector  # of the surface relative to the probe


class ContactLoad(NamedTuple):
    wrench: Vector  # on the probe's link, in that link's frame
    damping: Matrix  # 6 x 6; only steadies the step, and has no part in the wrench
    to_surface_link: Pose


def encounter(skeleton: Skeleton, pair: ContactPair, centre: Vector) -> Encounter:
    link, mount = skeleton.locate(pair.probe.frame)
    other, other_mount = skeleton.locate(pair.surface.frame)
    mount = mount @ Pose(translation=centre)
    to_other = other.world.inverse() @ link.world
    in_surface = other_mount.inverse() @ to_other @ mount
    motion = mount.motion_inward(to_other.motion_inward(other.velocity) - link.velocity)
    return Encounter(mount, in_surface, to_other, motion)


class Friction:
    """A material's friction, with all three coefficients scaled by `grip`."""

    def __init__(self, material: Material, grip: Scalar) -> None:
        static, self._dynamic, self._viscous = (grip * getattr(material, f) for f in FRICTIONS)
        self._peak, self._transition = 2 * (static - self._dynamic), material.transition_velocity

    def per_speed(self, slip_squared: Scalar) -> Scalar:
        """The coefficient of friction over the speed of slip, which stays finite at rest."""
        coefficient = self._dynamic + self._peak / (1 + slip_squared / self._transition**2)
        return coefficient / sqrt(maximum(slip_squared, self._transition**2)) + self._viscous
