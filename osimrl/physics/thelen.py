"""OpenSim's Thelen2003Muscle. Forces here are in units of the maximum isometric force."""

import math

from osimrl.compiler.elementary import clip, exp, maximum, sqrt, where
from osimrl.compiler.flow import loop
from osimrl.compiler.trace import Scalar
from osimrl.model.description import ThelenMuscle

# The tendon is exponential up to this force, and straight beyond. Thelen's paper rounds the strain.
_TOE_FORCE, _TOE_SHAPE = 0.33, 3.0
_TOE_STRAIN_SHARE = 99 * math.exp(3) / (166 * math.exp(3) - 67)

_BISECTIONS = 40


class Thelen:
    """One muscle's forces, given its path length and fibre length in metres."""

    def __init__(
        self, muscle: ThelenMuscle, path_length: Scalar, activation: Scalar, fiber_length: Scalar
    ) -> None:
        self.muscle = muscle
        self._activation = clip(activation, muscle.minimum_activation, 1.0)
        width, shortest = _fiber_width(muscle), shortest_fiber(muscle)
        self._can_shorten, fiber = fiber_length > shortest, maximum(fiber_length, shortest)
        along_tendon = sqrt(fiber * fiber - width * width) if width else fiber
        self._secant = fiber / along_tendon if width else 1.0  # of the pennation angle
        self._tendon, self._tendon_stiffness = _tendon(muscle, path_length - along_tendon)

        strain = fiber / muscle.optimal_fiber_length - 1
        self._isometric = self._activation * exp(strain * strain * (-1 / muscle.KshapeActive))
        rate, scale = (
            muscle.KshapePassive / muscle.FmaxMuscleStrain,
            math.expm1(muscle.KshapePassive),
        )
        grown = exp(strain * rate) / scale
        passive = maximum(grown - 1 / scale, 0.0)
        self._passive_stiffness = where(
            strain > 0.0, grown * (rate / muscle.optimal_fiber_length), 0.0
        )
        self.surplus = self._tendon * self._secant - passive - self._isometric

    def tension(self, lengthening: Scalar = 0.0) -> Scalar:
        """N, once the fibre has grown by a small `lengthening` in metres."""
        force = self._tendon - self._tendon_stiffness * self._secant * lengthening
        return maximum(force, 0.0) * self.muscle.max_isometric_force

    def fiber_speed(self, lead: Scalar) -> Scalar:
        """The speed in m/s that the fibre has after `lead` seconds at that speed; at 0, OpenSim's.

        A relaxed fibre is far too stiff for an explicit step. Here the elastic forces are
        linearised and the force-velocity curve is exact. With y the active force above isometric,
        that curve is v = y / (base + slope * y), and the springs give y = surplus - relief * v.
        Together they are a quadratic in y.
        """
        muscle, isometric, surplus = self.muscle, self._isometric, self.surplus
        fastest = muscle.max_contraction_velocity * muscle.optimal_fiber_length
        unit_speed = (0.25 * fastest) + (0.75 * fastest) * self._activation
        stiffness = self._tendon_stiffness * self._secant * self._secant + self._passive_stiffness
        relief = stiffness * (lead * unit_speed)

        shortens = surplus < 0.0
        slope = where(shortens, 1 / muscle.Af, -(2 + 2 / muscle.Af) / (muscle.Flen - 1))
        base = isometric * where(shortens, 1 + 1 / muscle.Af, 2 + 2 / muscle.Af)
        bend = slope * surplus  # never positive
        middle = base - bend + relief
        root = sqrt(maximum(middle * middle + 4 * base * bend, 0.0))
        y = 2 * base * surplus / (middle + root)

        # Beyond these bounds OpenSim follows the curve's tangent. Within, this is the curve itself.
        y = clip(y, -isometric, isometric * (muscle.fv_linear_extrap_threshold * muscle.Flen - 1))
        divisor = base + slope * y
        speed = (y * divisor + base * (surplus - y)) / (divisor * divisor + relief * base)
        return where(self._can_shorten, speed, maximum(speed, 0.0)) * unit_speed


def activation_rate(
    muscle: ThelenMuscle, activation: Scalar, excitation: Scalar, lead: Scalar
) -> Scalar:
    """The rate `lead` seconds on; at 0, OpenSim's."""
    activation = clip(activation, muscle.minimum_activation, 1.0)
    slowing = 0.5 + 1.5 * activation
    rising, falling = (
        muscle.activation_time_constant * slowing,
        muscle.deactivation_time_constant / slowing,
    )
    return (excitation - activation) / (where(excitation > activation, rising, falling) + lead)


def shortest_fiber(muscle: ThelenMuscle) -> float:
    if muscle.maximum_pennation_angle == 0:
        return 0.01 * muscle.optimal_fiber_length
    return _fiber_width(muscle) / math.sin(muscle.maximum_pennation_angle)


def resting_fiber_length(muscle: ThelenMuscle, path_length: Scalar, activation: Scalar) -> Scalar:
    """The length at which fibre and tendon balance in a held pose. Bisection cannot fail."""

    def halve(_: Scalar, bounds: list[Scalar]) -> list[Scalar]:
        middle = (bounds[0] + bounds[1]) / 2
        stretched = Thelen(muscle, path_length, activation, middle).surplus > 0.0
        return [where(stretched, middle, bounds[0]), where(stretched, bounds[1], middle)]

    shortest, slack = shortest_fiber(muscle), maximum(path_length - muscle.tendon_slack_length, 0.0)
    longest = maximum(sqrt(slack * slack + _fiber_width(muscle) ** 2), shortest)
    return loop(_BISECTIONS, halve, [shortest, longest])[0]


def _fiber_width(muscle: ThelenMuscle) -> float:
    return muscle.optimal_fiber_length * math.sin(muscle.pennation_angle_at_optimal)


def _tendon(muscle: ThelenMuscle, length: Scalar) -> tuple[Scalar, Scalar]:
    """The tendon's force, and its stiffness per metre."""
    slack = muscle.tendon_slack_length
    toe_stretch = _TOE_STRAIN_SHARE * muscle.FmaxTendonStrain * slack
    straight = (1 - _TOE_FORCE) / (muscle.FmaxTendonStrain * slack - toe_stretch)
    scale, rate = _TOE_FORCE / math.expm1(_TOE_SHAPE), _TOE_SHAPE / toe_stretch
    stretch = length - slack
    grown, beyond = exp(stretch * rate) * scale, stretch > toe_stretch
    force = where(
        beyond, (stretch - toe_stretch) * straight + _TOE_FORCE, maximum(grown - scale, 0.0)
    )
    return force, where(beyond, straight, grown * rate)
