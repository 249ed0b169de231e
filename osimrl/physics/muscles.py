"""One muscle at one instant: its tension, and the rates of its states."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from osimrl.compiler.elementary import maximum
from osimrl.compiler.trace import Scalar
from osimrl.model.description import DeGrooteMuscle, MillardMuscle, Muscle, ThelenMuscle
from osimrl.physics.de_groote import DeGroote
from osimrl.physics.fibers import Curves, ElasticFiber, resting_fiber_length, rigid_tension
from osimrl.physics.millard import Millard
from osimrl.physics.skeleton import Measure
from osimrl.physics.thelen import Thelen

ACTIVATION, FIBER_LENGTH, TENDON_FORCE = "activation", "fiber_length", "normalized_tendon_force"

_CURVES: dict[type, Any] = {ThelenMuscle: Thelen, MillardMuscle: Millard, DeGrooteMuscle: DeGroote}


class Action(NamedTuple):
    tension: Scalar  # in units of the maximum isometric force
    damping: Scalar  # its slope in the path's speed
    rates: dict[str, Scalar]


class MuscleState:
    """`states` are the muscle's own, by their last names. A missing activation is the excitation.

    An elastic tendon's state is the fibre's length or the tendon's force. Each gives the other.
    """

    def __init__(
        self, muscle: Muscle, path: Measure, states: Mapping[str, Scalar], excitation: Scalar
    ) -> None:
        self._curves: Curves = _CURVES[type(muscle)](muscle)
        self._path, self._states, self._excitation = path, states, excitation
        self._activation = states.get(ACTIVATION, excitation)

    def fiber_length(self) -> Scalar:
        if FIBER_LENGTH in self._states:
            return self._states[FIBER_LENGTH]
        assert isinstance(self._curves, DeGroote)
        tendon = self._curves.tendon_length(self._states[TENDON_FORCE])
        return self._curves.fiber_over(self._path.value - tendon)

    def tendon_states(self, fiber_length: Scalar) -> dict[str, Scalar]:
        fiber = ElasticFiber(self._curves, self._path.value, self._activation, fiber_length)
        return {FIBER_LENGTH: fiber_length, TENDON_FORCE: fiber.tendon}

    def resting_length(self) -> Scalar:
        return resting_fiber_length(self._curves, self._path.value, self._activation)

    def action(self, lead: Scalar, stiff_lead: Scalar) -> Action:
        """As it is `lead` seconds on, in this pose. At 0, OpenSim's."""
        curves, path, activation, rates = self._curves, self._path, self._activation, {}
        if ACTIVATION in self._states:
            rates[ACTIVATION] = curves.activation_rate(activation, self._excitation, lead)
            activation += lead * rates[ACTIVATION]
        if curves.muscle.rigid_tendon:
            return Action(*rigid_tension(curves, path.value, path.rate, activation), rates)
        fiber = ElasticFiber(curves, path.value, activation, self.fiber_length())
        rates[FIBER_LENGTH] = speed = fiber.speed(stiff_lead)
        rates[TENDON_FORCE] = fiber.tendon_change(path.rate, speed)
        tension = fiber.tendon + fiber.tendon_change(0.0, stiff_lead * speed)
        return Action(tension if curves.can_push else maximum(tension, 0.0), 0.0, rates)

    def fiber(self) -> list[Scalar]:
        """Its length and speed, and its active and whole force in units of the isometric one."""
        curves, path, (tension, _, rates) = self._curves, self._path, self.action(0.0, 0.0)
        rigid = curves.muscle.rigid_tendon
        slack = path.value - curves.muscle.tendon_slack_length
        length = curves.fiber_over(slack) if rigid else self.fiber_length()
        length = maximum(length, max(curves.muscle.shortest_fiber, 1.001 * curves.width, 1e-6))
        cosine = curves.along_tendon(length) / length
        speed = path.rate * cosine if rigid else rates[FIBER_LENGTH]
        passive = curves.passive(length)[0] + curves.damping * speed / curves.fastest
        return [length, speed, tension / cosine - passive, tension / cosine]
