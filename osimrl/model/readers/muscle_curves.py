"""Samples the Bezier curves of Millard's muscles as tables of cubics."""

from typing import Any

import numpy as np

from osimrl.model.description import Curve

PIECES = 1024  # within about 1e-7 of the curve


class CurveSampler:
    """Most muscles of a model have equal curves, which are sampled once."""

    def __init__(self) -> None:
        self._known: dict[str, Curve] = {}

    def curves(self, muscle: Any) -> dict[str, Curve]:
        """From the initialised muscle, since OpenSim edits its curves when it finalises it."""
        active, passive = muscle.getActiveForceLengthCurve(), muscle.getFiberForceLengthCurve()
        tendon = muscle.getTendonForceLengthCurve()
        passive_range = 1 + passive.getStrainAtZeroForce(), 1 + passive.getStrainAtOneNormForce()
        return {
            "active_curve": self._sample(
                active, active.getMinActiveFiberLength(), active.getMaxActiveFiberLength()
            ),
            "passive_curve": self._sample(passive, *passive_range),
            "tendon_curve": self._sample(tendon, 1, 1 + tendon.getStrainAtOneNormForce()),
            "velocity_curve": self._sample(muscle.getForceVelocityCurve(), -1, 1),
        }

    def _sample(self, curve: Any, start: float, end: float) -> Curve:
        key = curve.dump().partition(">")[2]  # its properties, without its name
        if key not in self._known:
            from scipy.interpolate import CubicHermiteSpline  # slow to import

            spacing = (end - start) / PIECES
            knots = np.arange(-1, PIECES + 2)  # a piece beyond each end, where it is straight
            places = (start + spacing * knots).tolist()
            values = [curve.calcValue(x) for x in places]
            slopes = [spacing * curve.calcDerivative(x, 1) for x in places]
            pieces = CubicHermiteSpline(knots, values, slopes).c[::-1].T.copy()
            pieces[[0, -1], 2:] = 0
            self._known[key] = Curve(start - spacing, spacing, pieces)
        return self._known[key]
