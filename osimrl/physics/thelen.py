"""The curves of OpenSim's Thelen2003Muscle."""

import math

from osimrl.compiler.elementary import clip, exp, maximum, sqrt, where
from osimrl.compiler.trace import Scalar
from osimrl.model.description import ThelenMuscle
from osimrl.physics.fibers import Curves

# The tendon is exponential up to this force, and straight beyond. Thelen's paper rounds the strain.
_TOE_FORCE, _TOE_SHAPE = 0.33, 3.0
_TOE_STRAIN_SHARE = 99 * math.exp(3) / (166 * math.exp(3) - 67)


class Thelen(Curves):
    muscle: ThelenMuscle

    def __init__(self, muscle: ThelenMuscle) -> None:
        super().__init__(muscle)
        self.least_activation = muscle.minimum_activation

    def tendon(self, length: Scalar) -> tuple[Scalar, Scalar]:
        slack, strain = self.muscle.tendon_slack_length, self.muscle.FmaxTendonStrain
        toe_stretch = _TOE_STRAIN_SHARE * strain * slack
        straight = (1 - _TOE_FORCE) / (strain * slack - toe_stretch)
        scale, rate = _TOE_FORCE / math.expm1(_TOE_SHAPE), _TOE_SHAPE / toe_stretch
        stretch = length - slack
        grown, beyond = exp(stretch * rate) * scale, stretch > toe_stretch
        force = where(
            beyond, (stretch - toe_stretch) * straight + _TOE_FORCE, maximum(grown - scale, 0.0)
        )
        return force, where(beyond, straight, grown * rate)

    def active(self, length: Scalar) -> Scalar:
        strain = length / self.muscle.optimal_fiber_length - 1
        return exp(strain * strain * (-1 / self.muscle.KshapeActive))

    def passive(self, length: Scalar) -> tuple[Scalar, Scalar]:
        muscle = self.muscle
        strain = length / muscle.optimal_fiber_length - 1
        rate, scale = (
            muscle.KshapePassive / muscle.FmaxMuscleStrain,
            math.expm1(muscle.KshapePassive),
        )
        grown = exp(strain * rate) / scale
        force = maximum(grown - 1 / scale, 0.0)
        return force, where(strain > 0.0, grown * (rate / muscle.optimal_fiber_length), 0.0)

    def unit_speed(self, activation: Scalar) -> Scalar:
        return (0.25 * self.fastest) + (0.75 * self.fastest) * activation

    def balancing_speed(self, isometric: Scalar, surplus: Scalar, relief: Scalar) -> Scalar:
        """With y the force above isometric, v = y / (base + slope * y), so y solves a quadratic."""
        muscle = self.muscle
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
        return (y * divisor + base * (surplus - y)) / (divisor * divisor + relief * base)
