"""The terms of a model's equations of motion, for controllers that invert them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from osimrl.compiler.trace import Scalar
from osimrl.files import PathLike
from osimrl.model.describe import describe
from osimrl.model.loader import LoadedModel
from osimrl.model.outline import Array
from osimrl.physics.dynamics import Loads, equations
from osimrl.physics.gauges import measure
from osimrl.physics.system import Instant, State, System
from osimrl.simulator.backend import plain_batch
from osimrl.simulator.compiled import model_kernel


class Terms(NamedTuple):
    """mass @ acceleration + bias = actuation @ controls, with a first axis for the states."""

    mass: Array  # (coordinates, coordinates)
    bias: Array  # gravity and the terms in the speeds; no springs, muscles or contact
    actuation: Array  # (coordinates, controls), per unit control of each motor


class Equations:
    """From the same physics as the simulator, in float64, with the file's own parameters."""

    def __init__(self, model: PathLike) -> None:
        mechanics = describe(LoadedModel(model))
        self._outline, self._kernel = mechanics.outline, model_kernel(mechanics, _terms, "float64")

    def __call__(self, angles: ArrayLike, speeds: ArrayLike = 0.0) -> Terms:
        """For arrays of shape (states, coordinates)."""
        count, size = np.shape(angles)
        states = self._outline.states_with(np.hstack(np.broadcast_arrays(angles, speeds)))
        mass, bias, actuation = self._kernel(*plain_batch(self._outline, states.T))
        return Terms(
            mass.T.reshape(count, size, size), bias.T, actuation.T.reshape(count, size, -1)
        )


def _terms(system: System, state: State) -> list[list[Scalar]]:
    skeleton, outline = Instant(system, state).skeleton, system.mechanics.outline
    paths, lower, force = equations(skeleton, Loads(), 0.0)
    rows = [paths.index(each.path) for each in outline.coordinates]
    slopes = {
        motor.path: measure(skeleton, motor.gauge).slopes for motor in system.mechanics.motors
    }
    return [
        [lower[max(row, column), min(row, column)] for row in rows for column in rows],
        [-force[row] for row in rows],
        [
            slopes.get(control.path, {}).get(paths[row], 0.0)
            * system.strengths.get(control.path, 0.0)
            for row in rows
            for control in outline.controls
        ],
    ]
