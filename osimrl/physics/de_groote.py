"""The curves of OpenSim's DeGrooteFregly2016Muscle. Nothing in it is clamped."""

import math

from osimrl.compiler.elementary import asinh, exp, log, maximum, minimum, sqrt, tanh, where
from osimrl.compiler.trace import Scalar, Value, current_graph
from osimrl.model.description import DeGrooteMuscle
from osimrl.physics.fibers import Curves

# Height, centre, and width as a + b * length, of the three bells in the active curve.
_BELLS = [
    (0.8150671134243542, 1.055033428970575, 0.162384573599574, 0.063303448465465),
    (0.433004984392647, 0.716775413397760, -0.029947116970696, 0.200356847296188),
    (0.1, 1.0, 0.353553390593274, 0.0),
]
# The force-velocity curve is _HEIGHT * asinh(_RATE * v + _OFFSET) + _BASE.
_HEIGHT, _RATE, _OFFSET, _BASE = 0.3211346127989808, 8.149, 0.374, 0.8825327733249912
_PASSIVE_SHAPE, _SLACK_FIBER = 4.0, 0.2
_TENDON_SCALE = 0.2
_NEWTON_STEPS = {"float32": 3, "float64": 6}


class DeGroote(Curves):
    muscle: DeGrooteMuscle
    can_push = True

    def __init__(self, muscle: DeGrooteMuscle) -> None:
        super().__init__(muscle)
        self.damping = muscle.fiber_damping  # OpenSim leaves it out when the tendon is elastic
        self._tendon_shape = math.log1p(1 / _TENDON_SCALE) / muscle.tendon_strain_at_one_norm_force

    def effective(self, activation: Scalar) -> Scalar:
        return activation

    def activation_rate(self, activation: Scalar, excitation: Scalar, lead: Scalar) -> Scalar:
        muscle, gap, slowing = self.muscle, excitation - activation, 0.5 + 1.5 * activation
        rising = 0.5 + 0.5 * tanh(muscle.activation_dynamics_smoothing * gap)
        quickness = rising / (muscle.activation_time_constant * slowing)
        quickness += (1 - rising) * slowing / muscle.deactivation_time_constant
        return gap * quickness / (1 + lead * quickness)

    def tendon(self, length: Scalar) -> tuple[Scalar, Scalar]:
        rate = self._tendon_shape / self.muscle.tendon_slack_length
        grown = _TENDON_SCALE * exp(length * rate - self._tendon_shape)
        return grown - _TENDON_SCALE, grown * rate

    def tendon_length(self, force: Scalar) -> Scalar:
        strain = log(maximum(force / _TENDON_SCALE + 1, 1e-6)) / self._tendon_shape
        return (1 + strain) * self.muscle.tendon_slack_length

    def active(self, length: Scalar) -> Scalar:
        strain = length / self.muscle.optimal_fiber_length - 1
        x = 1 + strain / self.muscle.active_force_width_scale
        total: Scalar = 0.0
        for height, centre, width, widening in _BELLS:
            distance = (x - centre) / (width + widening * x)
            total += height * exp(-0.5 * distance * distance)
        return total

    def passive(self, length: Scalar) -> tuple[Scalar, Scalar]:
        if self.muscle.ignore_passive_fiber_force:
            return 0.0, 0.0
        shape = _PASSIVE_SHAPE / self.muscle.passive_fiber_strain_at_one_norm_force
        rate, slack = shape / self.muscle.optimal_fiber_length, math.exp(shape * (_SLACK_FIBER - 1))
        scale = 1 / (math.exp(_PASSIVE_SHAPE) - slack)
        grown = exp(length * rate - shape) * scale
        return grown - slack * scale, grown * rate

    def velocity(self, speed: Scalar) -> tuple[Scalar, Scalar]:
        x = _RATE * speed + _OFFSET
        return _HEIGHT * asinh(x) + _BASE, _HEIGHT * _RATE / sqrt(x * x + 1)

    def balancing_speed(self, isometric: Scalar, surplus: Scalar, relief: Scalar) -> Scalar:
        """With y = asinh(_RATE * v + _OFFSET), solves linear * y + curved * sinh(y) = total."""
        linear, curved = maximum(isometric * _HEIGHT, 1e-12), relief / _RATE
        total = surplus + isometric * (1 - _BASE) + curved * _OFFSET
        size = abs(total)
        y = size / linear
        if isinstance(
            relief, Value
        ):  # each term alone gives a bound, and from above Newton is safe
            y = minimum(y, asinh(size / maximum(curved, 1e-12)))
            for _ in range(_NEWTON_STEPS[current_graph().dtype.name]):
                sinh, cosh = _hyperbolic(y)
                y -= (linear * y + curved * sinh - size) / (linear + curved * cosh)
        return (where(total < 0.0, -1.0, 1.0) * _hyperbolic(y)[0] - _OFFSET) / _RATE


def _hyperbolic(x: Scalar) -> tuple[Scalar, Scalar]:
    half = 0.5 * exp(x)
    return half - 0.25 / half, half + 0.25 / half
