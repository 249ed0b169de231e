"""A batch of copies of one OpenSim model."""

import math
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from osimrl.errors import InputError, suggestion
from osimrl.files import PathLike
from osimrl.model.describe import describe
from osimrl.model.loader import LoadedModel
from osimrl.model.mesh import Mesh
from osimrl.simulator.backend import Backend
from osimrl.simulator.compiled import CompiledBackend
from osimrl.simulator.reference import OpenSimBackend

BACKENDS = ("compiled", "opensim")
MAX_STEPS_PER_CALL = 2**23  # the kernel counts its steps in floating point


class Forces(NamedTuple):
    tendons: NDArray[Any]  # (count, muscles), N
    contacts: NDArray[Any]  # (count, contact bodies, 3), N on the body, in ground axes


class Simulator:
    """Steps `count` independent copies of the model in an .osim file.

    Args:
        model: the .osim file.
        count: how many copies.
        backend: "compiled" for vector code, or "opensim" for OpenSim's own integrator.
        threads: how many threads share the batch on the compiled back end.
        terrain: a mesh to take the place of the model's ContactMesh named "terrain".
        max_step: the compiled back end's longest time step, in seconds.
        dtype: "float32" or "float64", for the compiled back end.
        accuracy: the error tolerance of OpenSim's integrator.
    """

    def __init__(
        self,
        model: PathLike,
        count: int = 1,
        backend: str = "compiled",
        threads: int = 1,
        *,
        terrain: Mesh | None = None,
        max_step: float = 1e-3,
        dtype: str = "float32",
        accuracy: float = 1e-3,
    ) -> None:
        for name, whole in (("count", count), ("threads", threads)):
            if not isinstance(whole, Integral) or whole < 1:
                raise InputError(f"{name} must be a whole number of at least 1, not {whole!r}")
        if backend not in BACKENDS:
            raise InputError(f"Unknown back end '{backend}'. {suggestion(backend, BACKENDS)}")
        if dtype not in ("float32", "float64"):
            raise InputError(f"dtype must be 'float32' or 'float64', not {dtype!r}")
        if not (0 < max_step < math.inf and 0 < accuracy < 1):
            raise InputError("max_step must be positive, and accuracy between 0 and 1")
        loaded = LoadedModel(model, terrain)
        self.count, self.backend, self.outline = int(count), backend, loaded.outline
        self.state_names = list(self.outline.state_names)
        self.control_names = [control.name for control in self.outline.controls]
        self.muscle_names = [muscle.name for muscle in self.outline.muscles]
        self.contact_bodies = list(self.outline.contact_bodies)
        self._max_step = max_step
        self._backend: Backend = (
            CompiledBackend(describe(loaded), dtype, int(threads), max_step)
            if backend == "compiled"
            else OpenSimBackend(loaded, accuracy)
        )
        ranges = np.reshape([control.range for control in self.outline.controls], (-1, 2))
        self._lowest, self._highest = ranges.T[:, :, None].astype(self._backend.dtype)
        self.state = self.outline.default_state

    @property
    def state(self) -> NDArray[Any]:
        """(count, states). Assign to it, or edit it in place. Stepping makes a new array."""
        return self._state.T

    @state.setter
    def state(self, values: ArrayLike) -> None:
        self._state = self._columns("state", values, self.state_names)

    def step(self, controls: ArrayLike, duration: float) -> NDArray[Any]:
        """Hold (count, controls) for `duration` seconds, and return the new state.

        Controls are clipped to each actuator's range here, and nowhere else. A simulation that
        diverges has a state that is not finite, and does not disturb the others.
        """
        if not 0 < duration <= MAX_STEPS_PER_CALL * self._max_step:
            longest = MAX_STEPS_PER_CALL * self._max_step
            raise InputError(f"duration must be above 0 and at most {longest:g} s, not {duration}")
        self._state = self._backend.advance(self._state, self.clip(controls).T, duration)
        return self.state

    def clip(self, controls: ArrayLike) -> NDArray[Any]:
        """The controls as `step` applies them. NaN and infinity are refused."""
        columns = self._columns("controls", controls, self.control_names)
        return np.clip(columns, self._lowest, self._highest, out=columns).T

    def forces(self, state: ArrayLike | None = None) -> Forces:
        """Tendon and contact forces now, or in any number of other states."""
        columns = self._state if state is None else self._other_states(state)
        tendons, contacts = self._backend.forces(columns)
        return Forces(tendons.T, contacts.T.reshape(columns.shape[1], len(self.contact_bodies), 3))

    def equilibrated(self, state: ArrayLike) -> NDArray[Any]:
        """Any number of states, with each muscle fibre at the length where it rests in its pose."""
        return self._backend.equilibrate(self._other_states(state)).T

    def _other_states(self, state: ArrayLike) -> NDArray[Any]:
        return self._columns("state", state, self.state_names, len(np.atleast_2d(state)))

    def _columns(
        self, what: str, values: ArrayLike, names: list[str], count: int | None = None
    ) -> NDArray[Any]:
        """A checked copy with one column per simulation. A single row serves all of them."""
        array, shape = np.asarray(values), (self.count if count is None else count, len(names))
        if array.shape not in (shape, shape[1:], (1, shape[1])):
            raise InputError(f"{what} must have shape {shape}, not {array.shape}")
        columns = np.array(np.broadcast_to(array, shape).T, self._backend.dtype, order="C")
        if not np.isfinite(columns).all():
            row, column = np.argwhere(~np.isfinite(columns))[0]
            raise InputError(
                f"{what} must be finite, but '{names[row]}' of simulation {column} is "
                f"{columns[row, column]} (NaN and infinity are refused)"
            )
        return columns
