"""The curves of OpenSim's Millard2012EquilibriumMuscle."""

from osimrl.compiler.elementary import clip, floor, maximum, polynomial, sqrt, where
from osimrl.compiler.flow import Table, loop, when
from osimrl.compiler.trace import Scalar, current_graph
from osimrl.model.description import Curve, MillardMuscle
from osimrl.physics.fibers import Curves

_MOST_NEWTON_STEPS = 12
# Newton's method stops after a step this small in normalised speed, which leaves about its square.
_LAST_STEP = {"float32": 0.02, "float64": 1e-6}


class Millard(Curves):
    muscle: MillardMuscle

    def __init__(self, muscle: MillardMuscle) -> None:
        super().__init__(muscle)
        self.least_activation, self.damping = muscle.minimum_activation, muscle.fiber_damping

    def tendon(self, length: Scalar) -> tuple[Scalar, Scalar]:
        return _look_up(self.muscle.tendon_curve, length, self.muscle.tendon_slack_length)

    def active(self, length: Scalar) -> Scalar:
        return _look_up(self.muscle.active_curve, length, self.muscle.optimal_fiber_length)[0]

    def passive(self, length: Scalar) -> tuple[Scalar, Scalar]:
        return _look_up(self.muscle.passive_curve, length, self.muscle.optimal_fiber_length)

    def velocity(self, speed: Scalar) -> tuple[Scalar, Scalar]:
        return _look_up(self.muscle.velocity_curve, speed, 1.0)

    def balancing_speed(self, isometric: Scalar, surplus: Scalar, relief: Scalar) -> Scalar:
        resistance, sign = self.damping + relief, where(surplus < 0.0, -1.0, 1.0)

        def improved(speed: Scalar) -> list[Scalar]:
            """The curve is steepest at rest, so a step that passes rest stops there."""
            factor, slope = self.velocity(speed)
            miss = isometric * (factor - 1) + resistance * speed - surplus
            step = miss / (isometric * slope + resistance)
            return [sign * maximum(sign * (speed - step), 0.0), abs(step)]

        def refine(_: Scalar, now: list[Scalar]) -> list[Scalar]:
            return when(now[1] > last_step, lambda: improved(now[0]), now)

        last_step = _LAST_STEP[current_graph().dtype.name]
        first = improved(sign * self._first_guess(isometric, surplus, resistance))
        return when(first[1] > last_step, lambda: loop(_MOST_NEWTON_STEPS, refine, first), first)[0]

    def _first_guess(self, isometric: Scalar, surplus: Scalar, resistance: Scalar) -> Scalar:
        """The speed's size, were each half of the curve a hyperbola with the same slope and end."""
        curve = self.muscle.velocity_curve
        slope = float(curve.pieces[len(curve.pieces) // 2, 1]) / curve.spacing
        reach = float(curve.pieces[-1, 0]) - 1
        bend, force = where(surplus < 0.0, slope - 1, slope / reach - 1), abs(surplus)
        middle = isometric * slope + resistance - bend * force
        return (
            2
            * force
            / maximum(middle + sqrt(middle * middle + 4 * resistance * bend * force), 1e-9)
        )


def _look_up(curve: Curve, x: Scalar, unit: float) -> tuple[Scalar, Scalar]:
    """The curve's value at x / unit, and its slope in x."""
    per_piece = 1 / (unit * curve.spacing)
    position = x * per_piece - curve.start / curve.spacing
    piece = clip(floor(position), 0.0, len(curve.pieces) - 1.0)
    constant, linear, square, cube = Table(curve.pieces)[piece]
    slope = polynomial(position - piece, [linear, 2 * square, 3 * cube])
    return polynomial(position - piece, [constant, linear, square, cube]), slope * per_piece
