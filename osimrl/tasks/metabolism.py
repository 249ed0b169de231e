"""Metabolic power by Bhargava, Pandy and Anderson's model, with the defaults of OpenSim's probe."""

import numpy as np

from osimrl.model.outline import Array, Control
from osimrl.simulator.simulator import Fibers

BASAL_POWER = 1.2  # W per kg of the body
_DENSITY, _SPECIFIC_TENSION = 1059.7, 0.25e6  # kg/m^3 and Pa, which give a muscle's mass
_SLOW_SHARE = 0.5  # of the fibres
_ACTIVATION_HEAT, _MAINTENANCE_HEAT = (40.0, 133.0), (74.0, 111.0)  # W/kg, slow and fast
_MAINTENANCE_BY_LENGTH = [0.0, 0.5, 1.0, 1.5], [0.5, 0.5, 1.0, 0.0]
_SHORTENING_HEAT = 0.25  # of the power of a fibre that shortens
_LEAST_HEAT = 1.0  # W/kg


def muscle_power(muscles: list[Control], excitation: Array, fibers: Fibers) -> Array:
    """W for each simulation and muscle, without the body's basal power."""
    optimal = np.array([muscle.optimal_fiber_length for muscle in muscles])
    mass = np.array([m.optimal_force for m in muscles]) / _SPECIFIC_TENSION * _DENSITY * optimal
    slow = _SLOW_SHARE * np.sin(np.pi / 2 * excitation)
    fast = (1 - _SLOW_SHARE) * (1 - np.cos(np.pi / 2 * excitation))
    upkeep = np.interp(fibers.length / optimal, *_MAINTENANCE_BY_LENGTH)
    heat = mass * (_ACTIVATION_HEAT[0] * slow + _ACTIVATION_HEAT[1] * fast)
    heat += mass * upkeep * (_MAINTENANCE_HEAT[0] * slow + _MAINTENANCE_HEAT[1] * fast)
    heat += _SHORTENING_HEAT * fibers.force * np.maximum(-fibers.speed, 0)
    work = -fibers.active_force * fibers.speed
    heat = np.maximum(heat, -work)  # a muscle that is stretched gains no energy by it
    return np.asarray(np.maximum(heat, _LEAST_HEAT * mass) + work)
