"""Bounded inverse kinematics: the angles that put a marker on each point of a path."""

import numpy as np
from scipy.optimize import least_squares

from osimrl.model.outline import Array
from osimrl.simulator.simulator import Simulator

_NUDGE = 1e-3  # rad, for central differences; well above the rounding of float32
_PREFERENCE = 0.01  # m that one radian from the preferred pose weighs, which settles spare joints


def angles_reaching(
    simulator: Simulator, marker: str, points: Array, preferred: Array, bounds: Array
) -> Array:
    """For each point: the angles within (2, joints) `bounds` that come nearest to it.

    Each search starts from the answer before it, so that a smooth path gives smooth angles.
    """
    size = len(preferred)
    nudges = _NUDGE * np.array([np.eye(size), -np.eye(size)])

    def slopes(angles: Array, _: Array) -> Array:
        ahead, behind = simulator.marker_positions(marker, angles + nudges)
        return np.vstack([(ahead - behind).T / (2 * _NUDGE), _PREFERENCE * np.eye(size)])

    def misses(angles: Array, point: Array) -> Array:
        miss = simulator.marker_positions(marker, angles) - point
        return np.concatenate([miss, _PREFERENCE * (angles - preferred)])

    found = [np.clip(preferred, *bounds)]
    for point in points:
        found.append(least_squares(misses, found[-1], slopes, bounds, args=(point,), xtol=1e-5).x)
    return np.array(found[1:])
