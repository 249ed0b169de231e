"""Computed torque, the filter that keeps the joints in their limits, and the cables' tensions.

Arrays have one row for each robot.
"""

import numpy as np
from scipy.optimize import lsq_linear

from osimrl.model.outline import Array
from osimrl.simulator.equations import Terms
from osimrl.tasks.environment_file import Cables, Controller

MET = 1e-6  # N m; a torque that is missed by more is infeasible


def computed_torque(gains: Controller, terms: Terms, wanted: Array, errors: Array) -> Array:
    """`errors` is (robots, 3, joints): the integral of the reference less the angle, that
    difference, and its rate. `wanted` is the reference's acceleration.
    """
    feedback = np.array([gains.integral, gains.stiffness, gains.damping]) @ errors
    return _times(terms.mass, wanted + feedback) + terms.bias


def within_limits(
    gains: Controller, terms: Terms, torque: Array, angles: Array, speeds: Array, limits: Array
) -> Array:
    """The torque whose accelerations are nearest, and approach no limit faster than the
    controller's own law would if the limit were its reference. That law does not overshoot.
    """
    inner = limits + np.radians(gains.limit_margin_deg) * np.array([[1], [-1]])
    slowest, fastest = (
        gains.stiffness * (each - angles) - gains.damping * speeds for each in inner
    )
    asked = np.linalg.solve(terms.mass, (torque - terms.bias)[..., None])[..., 0]
    return torque + _times(terms.mass, np.clip(asked, slowest, fastest) - asked)


def demanded_tensions(jacobian: Array, torque: Array) -> Array:
    """Those that give the torque exactly, whatever their sign or size."""
    return _times(np.asarray(np.linalg.pinv(jacobian)), torque)


def allocated_tensions(cables: Cables, jacobian: Array, torque: Array) -> tuple[Array, Array]:
    """The tensions within their bounds that come nearest to the torque, and the N m they miss."""
    tensions, bounds = demanded_tensions(jacobian, torque), (cables.pretension, cables.max_tension)
    for row in np.flatnonzero(((tensions < bounds[0]) | (tensions > bounds[1])).any(axis=1)):
        tensions[row] = lsq_linear(jacobian[row], torque[row], bounds, method="bvls").x
    return tensions, np.linalg.norm(_times(jacobian, tensions) - torque, axis=1)


def _times(matrices: Array, vectors: Array) -> Array:
    return np.einsum("nij,nj->ni", matrices, vectors)
