"""What all muscle models share: a fibre of fixed width, on an elastic or a rigid tendon."""

import math

from osimrl.compiler.elementary import clip, maximum, sqrt, where
from osimrl.compiler.flow import loop
from osimrl.compiler.trace import Scalar, current_graph
from osimrl.model.description import Muscle

_BISECTIONS = {"float32": 24, "float64": 40}


class Curves:
    """One model of muscle. Forces are in units of the maximum isometric force.

    Lengths are in metres, and stiffnesses are per metre.
    """

    least_activation = 0.0
    damping = 0.0  # of the fibre, per normalised speed
    can_push = False  # with a rigid tendon

    def __init__(self, muscle: Muscle) -> None:
        self.muscle = muscle
        self.width = muscle.optimal_fiber_length * math.sin(muscle.pennation_angle_at_optimal)
        self.fastest = muscle.max_contraction_velocity * muscle.optimal_fiber_length

    def effective(self, activation: Scalar) -> Scalar:
        return clip(activation, self.least_activation, 1.0)

    def activation_rate(self, activation: Scalar, excitation: Scalar, lead: Scalar) -> Scalar:
        """The rate `lead` seconds on; at 0, OpenSim's."""
        activation = self.effective(activation)
        slowing = 0.5 + 1.5 * activation
        rising = self.muscle.activation_time_constant * slowing
        falling = self.muscle.deactivation_time_constant / slowing
        return (excitation - activation) / (where(excitation > activation, rising, falling) + lead)

    def tendon(self, length: Scalar) -> tuple[Scalar, Scalar]:
        """Force and stiffness."""
        raise NotImplementedError

    def passive(self, length: Scalar) -> tuple[Scalar, Scalar]:
        """Force and stiffness."""
        raise NotImplementedError

    def active(self, length: Scalar) -> Scalar:
        raise NotImplementedError

    def velocity(self, speed: Scalar) -> tuple[Scalar, Scalar]:
        """The factor on active force at a normalised speed, and its slope."""
        raise NotImplementedError

    def unit_speed(self, activation: Scalar) -> Scalar:
        """m/s at a normalised speed of 1."""
        return self.fastest

    def balancing_speed(self, isometric: Scalar, surplus: Scalar, relief: Scalar) -> Scalar:
        """The normalised speed v at which the force above isometric is surplus - relief * v."""
        raise NotImplementedError

    def along_tendon(self, fiber: Scalar) -> Scalar:
        return sqrt(fiber * fiber - self.width**2) if self.width else fiber

    def fiber_over(self, along_tendon: Scalar) -> Scalar:
        """The length of the fibre that spans this much of the path."""
        along_tendon = maximum(along_tendon, 0.0)
        return sqrt(along_tendon * along_tendon + self.width**2) if self.width else along_tendon


class ElasticFiber:
    """A muscle with an elastic tendon, at one instant."""

    def __init__(
        self, curves: Curves, path_length: Scalar, activation: Scalar, fiber_length: Scalar
    ) -> None:
        self._curves, shortest = curves, curves.muscle.shortest_fiber
        self._activation = curves.effective(activation)
        self._can_shorten, fiber = fiber_length > shortest, maximum(fiber_length, shortest)
        along_tendon = curves.along_tendon(fiber)
        self._secant = fiber / along_tendon if curves.width else 1.0  # of the pennation angle
        self.tendon, self._tendon_stiffness = curves.tendon(path_length - along_tendon)
        self._isometric = self._activation * curves.active(fiber)
        passive, self._passive_stiffness = curves.passive(fiber)
        self.surplus = self.tendon * self._secant - passive - self._isometric

    def tendon_change(self, path_change: Scalar, fiber_change: Scalar) -> Scalar:
        """Of its force, for small changes of length."""
        return self._tendon_stiffness * (path_change - self._secant * fiber_change)

    def speed(self, lead: Scalar) -> Scalar:
        """The speed in m/s that the fibre has after `lead` seconds at that speed; at 0, OpenSim's.

        A relaxed fibre is far too stiff for an explicit step. Here the elastic forces are
        linearised, and the force-velocity curve is exact.
        """
        unit_speed = self._curves.unit_speed(self._activation)
        stiffness = self._tendon_stiffness * self._secant * self._secant + self._passive_stiffness
        relief = stiffness * (lead * unit_speed)
        speed = self._curves.balancing_speed(self._isometric, self.surplus, relief)
        return where(self._can_shorten, speed, maximum(speed, 0.0)) * unit_speed


def rigid_tension(
    curves: Curves, path_length: Scalar, path_speed: Scalar, activation: Scalar
) -> tuple[Scalar, Scalar]:
    """The force of a muscle with a rigid tendon, and its slope in the path's speed."""
    along_tendon = path_length - curves.muscle.tendon_slack_length
    fiber = curves.fiber_over(along_tendon)
    cosine = along_tendon / fiber if curves.width else 1.0
    per_speed = cosine / curves.fastest
    factor, slope = curves.velocity(path_speed * per_speed)
    isometric = curves.effective(activation) * curves.active(fiber)
    force = isometric * factor + curves.passive(fiber)[0] + curves.damping * path_speed * per_speed
    pulls = (fiber > curves.muscle.shortest_fiber) & (curves.can_push | (force > 0.0))
    damping = (isometric * slope + curves.damping) * per_speed
    return where(pulls, force * cosine, 0.0), where(pulls, damping * cosine, 0.0)


def resting_fiber_length(curves: Curves, path_length: Scalar, activation: Scalar) -> Scalar:
    """The length at which fibre and tendon balance in a held pose. Bisection cannot fail."""

    def halve(_: Scalar, bounds: list[Scalar]) -> list[Scalar]:
        middle = (bounds[0] + bounds[1]) / 2
        stretched = ElasticFiber(curves, path_length, activation, middle).surplus > 0.0
        return [where(stretched, middle, bounds[0]), where(stretched, bounds[1], middle)]

    muscle = curves.muscle
    longest = curves.fiber_over(path_length - muscle.tendon_slack_length)
    shortest = max(muscle.shortest_fiber, curves.width)
    return loop(
        _BISECTIONS[current_graph().dtype.name], halve, [shortest, maximum(longest, shortest)]
    )[0]
