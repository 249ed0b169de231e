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
from osimrl.names import select
from osimrl.physics.dynamics import MasslessError
from osimrl.simulator.backend import Backend, Batch, Columns
from osimrl.simulator.compiled import CompiledBackend
from osimrl.simulator.fatigue import LONGEST_HOLD, Fatigue
from osimrl.simulator.reference import OpenSimBackend
from osimrl.simulator.trial import USUAL_STEP, choose_step, unburied

BACKENDS = ("compiled", "opensim")
MAX_STEPS_PER_CALL = 2**23  # the kernel counts its steps in floating point


class Forces(NamedTuple):
    tendons: NDArray[Any]  # (count, muscles), N
    contacts: NDArray[Any]  # (count, contact bodies, 3), N on the body, in ground axes


class Fibers(NamedTuple):
    """Each is (count, muscles)."""

    length: NDArray[Any]  # m
    speed: NDArray[Any]  # m/s, positive when it lengthens
    active_force: NDArray[Any]  # N, along the fibre
    force: NDArray[Any]  # N, with the passive part


class Simulator:
    """Steps `count` independent copies of the model in an .osim file.

    Args:
        model: the .osim file.
        count: how many copies.
        backend: "compiled" for vector code, or "opensim" for OpenSim's own integrator.
        threads: how many threads share the batch. On the OpenSim back end they are processes, so a
            script must then run under `if __name__ == "__main__":`.
        terrain: a mesh to take the place of the model's ContactMesh named "terrain".
        max_step: the compiled back end's longest time step, in seconds. By default it is chosen
            for this model.
        dtype: "float32" or "float64", for the compiled back end.
        accuracy: the error tolerance of OpenSim's integrator.
        fatigue: makes the muscles tire.
    """

    def __init__(
        self,
        model: PathLike,
        count: int = 1,
        backend: str = "compiled",
        threads: int = 1,
        *,
        terrain: Mesh | None = None,
        max_step: float | None = None,
        dtype: str = "float32",
        accuracy: float = 1e-3,
        fatigue: Fatigue | None = None,
    ) -> None:
        for name, whole in (("count", count), ("threads", threads)):
            if not isinstance(whole, Integral) or whole < 1:
                raise InputError(f"{name} must be a whole number of at least 1, not {whole!r}")
        if backend not in BACKENDS:
            raise InputError(f"Unknown back end '{backend}'. {suggestion(backend, BACKENDS)}")
        if dtype not in ("float32", "float64"):
            raise InputError(f"dtype must be 'float32' or 'float64', not {dtype!r}")
        if not ((max_step is None or 0 < max_step < math.inf) and 0 < accuracy < 1):
            raise InputError("max_step must be positive, and accuracy between 0 and 1")
        loaded = LoadedModel(model, terrain)
        self.model = loaded.path
        self.count, self.backend, self.outline = int(count), backend, loaded.outline
        self.state_names = list(self.outline.state_names)
        self.control_names = [control.name for control in self.outline.controls]
        self.muscle_names = [muscle.name for muscle in self.outline.muscles]
        self.contact_bodies = list(self.outline.contact_bodies)
        self.parameter_names = [parameter.name for parameter in self.outline.parameters]
        self.engine: Backend
        if backend == "compiled":
            try:
                self.engine = CompiledBackend(describe(loaded), dtype, int(threads))
            except MasslessError as error:
                raise InputError(
                    f"{model}: {error} moves no mass. Lock it, or give its body some."
                ) from None
        else:
            self.engine = OpenSimBackend(loaded, accuracy, int(threads))
        self.max_step = max_step or self.suitable_step()
        controls = self.outline.controls
        ranges = np.reshape([control.range for control in controls], (-1, 2))
        self._lowest, self._highest = ranges.T[:, :, None].astype(self.engine.dtype)
        self._muscle_rows = [controls.index(muscle) for muscle in self.outline.muscles]
        self._active_rows = slice(len(self.muscle_names))  # the outline lists those factors first
        self.idle_controls = np.clip(0, self._lowest, self._highest)[:, 0]  # the nearest to 0
        self._controls = self._clipped(self.idle_controls, self.count)
        self.fatigue = fatigue
        # (2, muscles, count): the shares of each muscle's fibres that are activated and fatigued.
        self.compartments = np.zeros((2, len(self.muscle_names), self.count))
        self.parameters = np.ones(len(self.parameter_names))
        self.state = self.outline.default_state
        self.last_step = self.batch()  # as it began

    @property
    def state(self) -> NDArray[Any]:
        """(count, states). Assign to it, or edit it in place. Stepping makes a new array."""
        return self._state.T

    @state.setter
    def state(self, values: ArrayLike) -> None:
        self._state = self._columns("state", values, self.state_names, self.count)

    @property
    def controls(self) -> NDArray[Any]:
        """(count, controls), as the last step applied them."""
        return self._controls.T

    @property
    def parameters(self) -> NDArray[Any]:
        """(count, parameters): factors on the file's values. Assign to it, or use `vary`."""
        view = self._parameters.T
        view.flags.writeable = False  # an edit in place would go unchecked
        return view

    @parameters.setter
    def parameters(self, factors: ArrayLike) -> None:
        self._parameters = self._checked_parameters(factors, self.count)
        self._weakened = bool((self._parameters[self._active_rows] != 1).any())

    @property
    def capacity(self) -> NDArray[Any]:
        """(count, muscles): the share of each muscle that is not fatigued. Use `rest` to set it."""
        return (1 - self.compartments[1]).T

    def rest(self, capacity: ArrayLike = 1.0, which: NDArray[Any] | slice = slice(None)) -> None:
        """Give the muscles of some simulations this capacity, with no fibres activated."""
        shares = np.asarray(capacity)
        if not self.fatigue or not ((shares >= 0) & (shares <= 1)).all():
            raise InputError("rest needs a simulator with fatigue, and capacities from 0 to 1")
        self.compartments[0].T[which], self.compartments[1].T[which] = 0, 1 - shares

    def vary(self, pattern: str, factors: ArrayLike) -> None:
        """Set the parameters that match a name or a pattern with *, such as "mass.*".

        `factors` is one number, one for each simulation, or (count, matching parameters).
        """
        columns, given = select([pattern], self.parameter_names, "vary names"), np.asarray(factors)
        if given.shape not in ((), (self.count,), (self.count, len(columns))):
            shapes = f"(), ({self.count},) or ({self.count}, {len(columns)})"
            raise InputError(f"factors for '{pattern}' must have shape {shapes}, not {given.shape}")
        parameters = self.parameters.copy()
        parameters[:, columns] = given[:, None] if given.ndim == 1 else given
        self.parameters = parameters

    def step(self, controls: ArrayLike, duration: float) -> NDArray[Any]:
        """Hold (count, controls) for `duration` seconds, and return the new state.

        Controls are clipped to each actuator's range here, and nowhere else. A simulation that
        diverges has a state that is not finite, and does not disturb the others.
        """
        longest = MAX_STEPS_PER_CALL * self.max_step
        if not 0 < duration <= longest:
            raise InputError(f"duration must be above 0 and at most {longest:g} s, not {duration}")
        self._controls = self.clip(controls).T
        if not self.fatigue:
            self.last_step = self.batch()
            self._state = self.engine.advance(self.last_step, duration, self.max_step)
            return self.state
        holds = math.ceil(duration / LONGEST_HOLD * (1 - 1e-9))
        for hold in range(holds):
            before, excitation = self.compartments, self._controls[self._muscle_rows]
            self.compartments = self.fatigue.advanced(before, excitation, duration / holds)
            midway = self._tired((before[1] + self.compartments[1]) / 2)
            batch = self._weaken(Batch(self._state, self._controls, midway))
            self.last_step = self.last_step if hold else batch
            self._state = self.engine.advance(batch, duration / holds, self.max_step)
        return self.state

    def clip(self, controls: ArrayLike) -> NDArray[Any]:
        """The controls as `step` applies them. NaN and infinity are refused."""
        return self._clipped(controls, self.count).T

    def forces(
        self,
        state: ArrayLike | None = None,
        controls: ArrayLike | None = None,
        parameters: ArrayLike | None = None,
    ) -> Forces:
        """Tendon and contact forces now, or in any number of other states.

        Other states have the file's parameters, and the least controls, unless those are given.
        Controls matter only to muscles that have no activation dynamics.
        """
        batch = self.batch() if state is None else self._other(state, controls, parameters)
        tendons, contacts = self.engine.forces(batch)
        return Forces(tendons.T, contacts.T.reshape(tendons.shape[1], len(self.contact_bodies), 3))

    def fibers(self) -> Fibers:
        """What each muscle's fibre is doing now."""
        return Fibers(
            *self.engine.fibers(self.batch()).reshape(-1, 4, self.count).transpose(1, 2, 0)
        )

    def body_poses(self, state: ArrayLike) -> NDArray[Any]:
        """(states, bodies, 3, 4), by `outline.bodies`: a rotation with the position beside it."""
        poses = self.engine.poses(self._other(state)).T
        return poses.reshape(len(poses), -1, 3, 4)

    def marker_positions(self, name: str, angles: ArrayLike) -> NDArray[Any]:
        """(..., 3) in metres, for values of the free coordinates of shape (..., coordinates)."""
        if name not in self.outline.markers:
            advice = suggestion(name, self.outline.markers) if self.outline.markers else ""
            raise InputError(f"{self.model} has no Marker named '{name}'. {advice}")
        marker, angles = self.outline.markers[name], np.asarray(angles)
        states = self.outline.states_with(angles.reshape(-1, angles.shape[-1]))
        positions = self.body_poses(states)[:, marker.body] @ [*marker.location, 1.0]
        return np.asarray(positions.reshape(*angles.shape[:-1], 3))

    def equilibrated(self, state: ArrayLike) -> NDArray[Any]:
        """Any number of states, with each muscle fibre at the length where it rests in its pose."""
        return self.engine.equilibrate(self._other(state)).T

    def unburied_state(self) -> NDArray[Any]:
        """The default state, or if that lies deep in the ground, the nearest one that does not."""
        return unburied(self.outline, self.engine)

    def suitable_step(self, starts: ArrayLike | None = None, coarse: bool = False) -> float:
        """The longest step that is accurate in a short trial. `coarse` allows twice the error."""
        if self.backend == "opensim":  # which sets its own steps
            return USUAL_STEP
        starts = self.unburied_state() if starts is None else np.asarray(starts)
        return choose_step(self.outline, self.engine, starts, coarse)

    def batch(self, which: Any = slice(None)) -> Batch:
        """Simulations as a back end gets them: in columns, with weakness in the controls."""
        parameters = self._tired(self.compartments[1], which)
        batch = Batch(self._state[:, which], self._controls[:, which], parameters)
        return self._weaken(batch) if self._weakened or self.fatigue else batch

    def _tired(self, fatigued: Columns, which: Any = slice(None)) -> Columns:
        if not self.fatigue:
            return self._parameters[:, which]
        parameters = self._parameters[:, which].copy()
        parameters[self._active_rows] *= 1 - fatigued[:, which]
        return parameters

    def _other(
        self, state: ArrayLike, controls: ArrayLike | None = None, factors: ArrayLike | None = None
    ) -> Batch:
        count = len(np.atleast_2d(state))
        batch = Batch(
            self._columns("state", state, self.state_names, count),
            self._clipped(self.idle_controls if controls is None else controls, count),
            np.ones((len(self.parameter_names), count), self.engine.dtype),
        )
        if factors is None:
            return batch
        return self._weaken(batch._replace(parameters=self._checked_parameters(factors, count)))

    def _weaken(self, batch: Batch) -> Batch:
        """A weak muscle's excitation recruits less of it, which leaves passive tissue as it is."""
        rows, controls = self._muscle_rows, batch.controls.copy()
        recruited = controls[rows] * batch.parameters[self._active_rows]
        controls[rows] = np.maximum(recruited, self._lowest[rows])
        return batch._replace(controls=controls)

    def _clipped(self, controls: ArrayLike, count: int) -> NDArray[Any]:
        columns = self._columns("controls", controls, self.control_names, count)
        return columns.clip(self._lowest, self._highest, out=columns)

    def _checked_parameters(self, factors: ArrayLike, count: int) -> NDArray[Any]:
        columns = self._columns("parameters", factors, self.parameter_names, count)
        if (columns <= 0).any() or (columns[self._active_rows] > 1).any():
            for parameter, row in zip(self.outline.parameters, columns, strict=True):
                if why := parameter.why_not(row.min()) or parameter.why_not(row.max()):
                    raise InputError(why)
        return columns

    def _columns(self, what: str, values: ArrayLike, names: list[str], count: int) -> NDArray[Any]:
        """A checked copy with one column per simulation. A single row serves all of them."""
        array, shape = np.asarray(values), (count, len(names))
        if array.shape not in (shape, shape[1:], (1, shape[1])):
            raise InputError(f"{what} must have shape {shape}, not {array.shape}")
        columns = np.empty(shape[::-1], self.engine.dtype)
        columns.T[:] = array
        if not np.isfinite(columns).all():
            row, column = np.argwhere(~np.isfinite(columns))[0]
            raise InputError(
                f"{what} must be finite, but '{names[row]}' of simulation {column} is "
                f"{columns[row, column]} (NaN and infinity are refused)"
            )
        return columns
