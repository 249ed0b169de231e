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
    """One muscle at one instant, given its path length (m) and its two states."""

    def __init__(
        self, muscle: ThelenMuscle, path_length: Scalar, activation: Scalar, fiber_length: Scalar
    ) -> None:
        self.muscle = muscle
        self._stored_activation, self._stored_length = activation, fiber_length
        self._activation = clip(activation, muscle.minimum_activation, 1.0)
        width, self._shortest = _fiber_width(muscle), shortest_fiber(muscle)
        fiber = maximum(fiber_length, self._shortest)
        along_tendon = sqrt(fiber * fiber - width * width) if width else fiber
        self._secant = fiber / along_tendon if width else 1.0  # of the pennation angle
        self._tendon, self._tendon_stiffness = _tendon(muscle, path_length - along_tendon)

        strain = fiber / muscle.optimal_fiber_length - 1
        self._isometric = self._activation * exp(strain * strain * (-1 / muscle.KshapeActive))
        rate, scale = muscle.KshapePassive / muscle.FmaxMuscleStrain, math.expm1(muscle.KshapePassive)
        grown = exp(strain * rate) / scale
        passive = maximum(grown - 1 / scale, 0.0)
        self._passive_stiffness = where(strain > 0.0, grown * (rate / muscle.optimal_fiber_length), 0.0)
        self.surplus = self._tendon * self._secant - passive - self._isometric

    @property
    def tension(self) -> Scalar:
        """N."""
        return self._tendon * self.muscle.max_isometric_force

    def activation_rate(self, excitation: Scalar, step: Scalar) -> Scalar:
        """The mean rate over `step` seconds, by the trapezoidal rule; at 0, OpenSim's rate."""
        slowing = 0.5 + 1.5 * self._activation
        lag = where(
            excitation > self._activation,
            self.muscle.activation_time_constant * slowing,
            self.muscle.deactivation_time_constant / slowing,
        )
        return (excitation - self._activation) / (lag + 0.5 * step)

    def fiber_speed(self, path_speed: Scalar, step: Scalar) -> Scalar:
        """The speed in m/s at the end of `step` seconds; at 0, OpenSim's speed.

        A relaxed fibre is far too stiff for an explicit step, so this is backward Euler, with the
        elastic forces linearised and the force-velocity curve exact. With y the active force above
        isometric, that curve is v = y / (base + slope * y), and the springs give
        y = surplus - relief * v. Together they are a quadratic in y.
        """
        muscle, isometric = self.muscle, self._isometric
        fastest = muscle.max_contraction_velocity * muscle.optimal_fiber_length
        unit_speed = (0.25 * fastest) + (0.75 * fastest) * self._activation
        tendon_stiffness = self._tendon_stiffness * self._secant
        surplus = self.surplus + tendon_stiffness * (step * path_speed)
        relief = (tendon_stiffness * self._secant + self._passive_stiffness) * (step * unit_speed)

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
        return where(self._stored_length > self._shortest, speed, maximum(speed, 0.0)) * unit_speed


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
    force = where(beyond, (stretch - toe_stretch) * straight + _TOE_FORCE, maximum(grown - scale, 0.0))
    return force, where(beyond, straight, grown * rate)
