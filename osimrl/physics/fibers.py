"""What Thelen's and Millard's muscles share: activation, and a fibre of fixed width."""

import math
from collections.abc import Callable

from osimrl.compiler.elementary import clip, maximum, sqrt, where
from osimrl.compiler.flow import loop
from osimrl.compiler.trace import Scalar
from osimrl.model.description import Muscle

_BISECTIONS = 40


class Fiber:
    """One muscle's forces at one instant, in units of its maximum isometric force.

    A subclass gives the curves. Lengths are in metres, and stiffnesses are per metre.
    """

    def __init__(
        self, muscle: Muscle, path_length: Scalar, activation: Scalar, fiber_length: Scalar
    ) -> None:
        self._strength = muscle.max_isometric_force
        self._activation = clip(activation, muscle.minimum_activation, 1.0)
        width, shortest = _width(muscle), shortest_fiber(muscle)
        self._can_shorten, fiber = fiber_length > shortest, maximum(fiber_length, shortest)
        along_tendon = sqrt(fiber * fiber - width * width) if width else fiber
        self._secant = fiber / along_tendon if width else 1.0  # of the pennation angle
        self._tendon, self._tendon_stiffness = self._tendon_curve(path_length - along_tendon)
        self._isometric = self._activation * self._active_curve(fiber)
        passive, self._passive_stiffness = self._passive_curve(fiber)
        self.surplus = self._tendon * self._secant - passive - self._isometric

    def tension(self, lengthening: Scalar = 0.0) -> Scalar:
        """N, once the fibre has grown by a small `lengthening`."""
        force = self._tendon - self._tendon_stiffness * self._secant * lengthening
        return maximum(force, 0.0) * self._strength

    def fiber_speed(self, lead: Scalar) -> Scalar:
        """The speed in m/s that the fibre has after `lead` seconds at that speed; at 0, OpenSim's.

        A relaxed fibre is far too stiff for an explicit step. Here the elastic forces are
        linearised, and the force-velocity curve is exact: at the normalised speed v, the force
        above isometric is surplus - relief * v.
        """
        unit_speed = self._unit_speed()
        stiffness = self._tendon_stiffness * self._secant * self._secant + self._passive_stiffness
        speed = self._balancing_speed(relief=stiffness * (lead * unit_speed))
        return where(self._can_shorten, speed, maximum(speed, 0.0)) * unit_speed

    def _tendon_curve(self, length: Scalar) -> tuple[Scalar, Scalar]:
        """Force and stiffness."""
        raise NotImplementedError

    def _passive_curve(self, length: Scalar) -> tuple[Scalar, Scalar]:
        """Force and stiffness."""
        raise NotImplementedError

    def _active_curve(self, length: Scalar) -> Scalar:
        raise NotImplementedError

    def _unit_speed(self) -> Scalar:
        """m/s at a normalised speed of 1."""
        raise NotImplementedError

    def _balancing_speed(self, relief: Scalar) -> Scalar:
        raise NotImplementedError


def activation_rate(muscle: Muscle, activation: Scalar, excitation: Scalar, lead: Scalar) -> Scalar:
    """The rate `lead` seconds on; at 0, OpenSim's."""
    activation = clip(activation, muscle.minimum_activation, 1.0)
    slowing = 0.5 + 1.5 * activation
    rising = muscle.activation_time_constant * slowing
    falling = muscle.deactivation_time_constant / slowing
    return (excitation - activation) / (where(excitation > activation, rising, falling) + lead)


def shortest_fiber(muscle: Muscle) -> float:
    if muscle.maximum_pennation_angle == 0:
        return max(muscle.shortest_active_length, 0.01 * muscle.optimal_fiber_length)
    return max(
        muscle.shortest_active_length, _width(muscle) / math.sin(muscle.maximum_pennation_angle)
    )


def resting_fiber_length(
    muscle: Muscle, path_length: Scalar, at_length: Callable[[Scalar], Fiber]
) -> Scalar:
    """The length at which fibre and tendon balance in a held pose. Bisection cannot fail."""

    def halve(_: Scalar, bounds: list[Scalar]) -> list[Scalar]:
        middle = (bounds[0] + bounds[1]) / 2
        stretched = at_length(middle).surplus > 0.0
        return [where(stretched, middle, bounds[0]), where(stretched, bounds[1], middle)]

    shortest, slack = shortest_fiber(muscle), maximum(path_length - muscle.tendon_slack_length, 0.0)
    longest = maximum(sqrt(slack * slack + _width(muscle) ** 2), shortest)
    return loop(_BISECTIONS, halve, [shortest, longest])[0]


def _width(muscle: Muscle) -> float:
    return muscle.optimal_fiber_length * math.sin(muscle.pennation_angle_at_optimal)
