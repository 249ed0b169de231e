"""The curves of OpenSim's Millard2012EquilibriumMuscle, with a damped fibre and elastic tendon."""

from osimrl.compiler.elementary import clip, floor, polynomial
from osimrl.compiler.flow import Table, loop
from osimrl.compiler.trace import Scalar
from osimrl.model.description import Curve, MillardMuscle
from osimrl.physics.fibers import Fiber

# The force-velocity curve is steepest at rest, so Newton's method from there does not overshoot.
_NEWTON_STEPS = 8


class Millard(Fiber):
    def __init__(self, muscle: MillardMuscle, *lengths_and_activation: Scalar) -> None:
        self.muscle = muscle
        super().__init__(muscle, *lengths_and_activation)

    def _tendon_curve(self, length: Scalar) -> tuple[Scalar, Scalar]:
        return _look_up(self.muscle.tendon_curve, length, self.muscle.tendon_slack_length)

    def _active_curve(self, length: Scalar) -> Scalar:
        return _look_up(self.muscle.active_curve, length, self.muscle.optimal_fiber_length)[0]

    def _passive_curve(self, length: Scalar) -> tuple[Scalar, Scalar]:
        return _look_up(self.muscle.passive_curve, length, self.muscle.optimal_fiber_length)

    def _unit_speed(self) -> Scalar:
        return self.muscle.max_contraction_velocity * self.muscle.optimal_fiber_length

    def _balancing_speed(self, relief: Scalar) -> Scalar:
        resistance = self.muscle.fiber_damping + relief

        def improve(_: Scalar, guess: list[Scalar]) -> list[Scalar]:
            (speed,) = guess
            factor, slope = _look_up(self.muscle.velocity_curve, speed, 1.0)
            miss = self._isometric * (factor - 1) + resistance * speed - self.surplus
            return [speed - miss / (self._isometric * slope + resistance)]

        return loop(_NEWTON_STEPS, improve, [0.0])[0]


def _look_up(curve: Curve, x: Scalar, unit: float) -> tuple[Scalar, Scalar]:
    """The curve's value at x / unit, and its slope in x."""
    per_piece = 1 / (unit * curve.spacing)
    position = x * per_piece - curve.start / curve.spacing
    piece = clip(floor(position), 0.0, len(curve.pieces) - 1.0)
    constant, linear, square, cube = Table(curve.pieces)[piece]
    slope = polynomial(position - piece, [linear, 2 * square, 3 * cube])
    return polynomial(position - piece, [constant, linear, square, cube]), slope * per_piece
