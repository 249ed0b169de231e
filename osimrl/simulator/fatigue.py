"""Muscle fatigue in three compartments, after Xia and Frey-Law (2008)."""

import math

import numpy as np

from osimrl.model.outline import Array
from osimrl.settings import NonNegative, Positive, Settings

LONGEST_HOLD = 0.1  # s for which the physics takes a muscle's capacity as constant
_LONGEST_STEP = 0.25  # in units of the fastest time constant


class Fatigue(Settings):
    """Resting fibres are activated by excitation, activated ones fatigue, fatigued ones recover.

    Rates are per second. The first two are Wannawas and others' for a paralysed muscle that is
    stimulated regularly. A muscle's capacity is the share of it that is not fatigued.
    """

    fatigue_rate: NonNegative = 0.217
    recovery_rate: NonNegative = 0.0034
    recruitment_rate: Positive = 10.0  # at which the activated share follows the excitation

    def advanced(self, compartments: Array, excitation: Array, duration: float) -> Array:
        """The activated and fatigued shares after `duration`, by the classical Runge-Kutta rule."""
        fastest = self.recruitment_rate + self.fatigue_rate + self.recovery_rate
        steps = math.ceil(duration * fastest / _LONGEST_STEP)
        step = duration / steps
        for _ in range(steps):
            first = self._rates(compartments, excitation)
            second = self._rates(compartments + step / 2 * first, excitation)
            third = self._rates(compartments + step / 2 * second, excitation)
            fourth = self._rates(compartments + step * third, excitation)
            compartments = compartments + step / 6 * (first + 2 * (second + third) + fourth)
        return compartments

    def _rates(self, compartments: Array, excitation: Array) -> Array:
        activated, fatigued = compartments
        # No more can be recruited than is at rest.
        recruited = self.recruitment_rate * (np.minimum(excitation, 1 - fatigued) - activated)
        tiring = self.fatigue_rate * activated
        return np.array([recruited - tiring, tiring - self.recovery_rate * fatigued])
