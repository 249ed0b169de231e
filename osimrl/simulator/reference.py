"""The back end that runs OpenSim's own integrator, one simulation after another."""

import hashlib
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from osimrl.errors import InputError, some
from osimrl.model.contact_sets import listed_shapes
from osimrl.model.loader import TERRAIN, LoadedModel
from osimrl.model.mesh import Mesh
from osimrl.model.opensim_api import number, opensim, rotation_of, to_array
from osimrl.model.outline import Array
from osimrl.model.variation import Variation
from osimrl.simulator.backend import Batch, Columns
from osimrl.simulator.processes import Pool

# With a foot deep in the floor, OpenSim's adaptive step can shrink until one call takes minutes.
# A floor under it bounds the work. (The manager's own limit on steps stops nothing.)
SMALLEST_STEP = 1e-6  # s


class OpenSimBackend:
    dtype = "float64"

    def __init__(self, loaded: LoadedModel, accuracy: float, threads: int = 1) -> None:
        self.loaded, self.accuracy, self.threads = loaded, accuracy, threads
        self._source = loaded.path.resolve(), loaded.meshes.get(TERRAIN), _digest(loaded.path)
        self._pool = Pool(threads)
        self._model, outline = loaded.model, loaded.outline
        names = self._model.getStateVariableNames()
        self._order = {names.get(index): index for index in range(names.size())}
        self._places = [self._order[name] for name in outline.state_names]
        self._all_states = to_array(self._model.getStateVariableValues(loaded.state))
        self._speeds = slice(len(outline.coordinates), 2 * len(outline.coordinates))
        self._muscles = loaded.components(opensim.Muscle)
        self._contacts = [(force, self._record_blocks(force)) for force in loaded.contact_forces()]
        self._variation = Variation(loaded)
        _warn_of_frozen_time_constants(loaded)

    def __reduce__(self) -> tuple[Any, ...]:
        """OpenSim's objects cannot be pickled, so the file is loaded again."""
        return _loaded_again, (*self._source, self.accuracy, self.threads)

    def advance(self, batch: Batch, duration: float, max_step: float) -> Columns:
        if self.threads > 1 and batch.state.shape[1] > 1:
            return self._pool.advance(self, batch, duration, max_step)
        result = np.full(batch.state.shape, np.nan)
        for column, state in self.each(batch):
            # A fresh manager: a running one misses changes of control and has memory of its own.
            manager = opensim.Manager(self._model)
            manager.setIntegratorAccuracy(self.accuracy)
            manager.setIntegratorMinimumStepSize(min(SMALLEST_STEP, duration))
            manager.setWriteToStorage(False)
            manager.setPerformAnalyses(False)
            try:
                manager.initialize(state)
                end = manager.integrate(duration)
            except RuntimeError:
                continue
            result[:, column] = self._read(end)
        return result

    def forces(self, batch: Batch) -> tuple[Columns, Columns]:
        bodies, count = self.loaded.outline.contact_bodies, batch.state.shape[1]
        tendons = np.full((len(self._muscles), count), np.nan)
        contacts = np.full((3 * len(bodies), count), np.nan)
        for column, state in self.each(batch):
            try:
                self._model.realizeDynamics(state)
            except RuntimeError:
                continue
            tendons[:, column] = [
                muscle.getActuation(state) if muscle.get_appliesForce() else 0.0
                for muscle in self._muscles
            ]
            totals = np.zeros((len(bodies), 3))
            for force, blocks in self._contacts:
                records = to_array(force.getRecordValues(state)).reshape(-1, 6)
                totals[list(blocks)] += records[list(blocks.values()), :3]
            contacts[:, column] = totals.ravel()
        return tendons, contacts

    def fibers(self, batch: Batch) -> Columns:
        result = np.full((len(self._muscles), 4, batch.state.shape[1]), np.nan)
        for column, state in self.each(batch):
            self._model.realizeDynamics(state)
            for row, muscle in enumerate(self._muscles):
                readers = [muscle.getFiberLength, muscle.getFiberVelocity]
                readers += [muscle.getActiveFiberForce, muscle.getFiberForce]
                result[row, :, column] = [
                    read(state) * muscle.get_appliesForce() for read in readers
                ]
        return result.reshape(-1, batch.state.shape[1])

    def poses(self, batch: Batch) -> Columns:
        paths = self.loaded.outline.bodies
        bodies = [opensim.Frame.safeDownCast(self._model.getComponent(path)) for path in paths]
        result = np.full((len(bodies), 3, 4, batch.state.shape[1]), np.nan)
        for column, state in self.each(batch):
            self._model.realizePosition(state)
            for row, body in enumerate(bodies):
                pose = body.getTransformInGround(state)
                result[row, :, :3, column] = rotation_of(pose)
                result[row, :, 3, column] = to_array(pose.p())
        return result.reshape(-1, batch.state.shape[1])

    def equilibrate(self, batch: Batch) -> Columns:
        result, held = np.array(batch.state, np.float64), batch.state.copy()
        held[self._speeds] = 0
        for column, state in self.each(batch._replace(state=held)):
            self.loaded.equilibrate()
            result[self._speeds.stop :, column] = self._read(state)[self._speeds.stop :]
        return result

    def each(self, batch: Batch) -> Iterator[tuple[int, Any]]:
        """Set the model and its working state to each simulation that has not diverged."""
        for column in np.flatnonzero(np.isfinite(batch.state).all(axis=0)).tolist():
            self._variation.apply(batch.parameters[:, column])
            self.loaded.set_controls(batch.controls[:, column])
            yield column, self.load_state(batch.state[:, column])

    def load_state(self, values: Array) -> Any:
        """OpenSim's working state, set to these values at time 0."""
        self._all_states[self._places] = values
        self._follow_leaders(self._all_states)
        state = self.loaded.state
        state.setTime(0.0)
        self._model.setStateVariableValues(state, opensim.Vector.createFromMat(self._all_states))
        return state

    def all_states(self, states: Columns) -> dict[str, Array]:
        """Every state variable of OpenSim's, with those of locked and coupled coordinates."""
        rows = np.tile(self._all_states, (states.shape[1], 1))
        rows[:, self._places] = states.T
        for row in rows:
            self._follow_leaders(row)
        return dict(zip(self._order, rows.T, strict=True))

    def _follow_leaders(self, states: Array) -> None:
        """Or OpenSim would meet each coupler by moving the free coordinates as well."""
        for follower, (leader, coupler) in self.loaded.couplers.items():
            at = opensim.Vector(1, float(states[self._order[f"{leader}/value"]]))
            function, scale = coupler.getFunction(), number(coupler, "scale_factor")
            rate = (
                function.calcDerivative(opensim.StdVectorInt([0]), at)
                * states[self._order[f"{leader}/speed"]]
            )
            states[self._order[f"{follower}/value"]] = scale * function.calcValue(at)
            states[self._order[f"{follower}/speed"]] = scale * rate

    def _read(self, state: Any) -> Array:
        values = self._model.getStateVariableValues(state)
        return np.array(values.to_numpy()[self._places])

    def _record_blocks(self, force: Any) -> dict[int, int]:
        """For each contact body that a force loads, the block of its records that holds the load.

        Each block is the total for its geometry's body, so one block per body is all of it.
        """
        bodies = list(self.loaded.outline.contact_bodies)
        carriers = [shape.body for shape in listed_shapes(force)]
        return {bodies.index(name): block for block, name in enumerate(carriers) if name in bodies}


def _digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def _loaded_again(path: Path, terrain: Mesh | None, digest: bytes, *options: Any) -> OpenSimBackend:
    loaded = LoadedModel(path, terrain)
    if _digest(path) != digest:
        raise InputError(f"{path} has changed since the simulator that is being copied loaded it")
    return OpenSimBackend(loaded, *options)


_FROZEN = "activation_time_constant", "deactivation_time_constant", "activation_dynamics_smoothing"
_first_seen: list[list[float]] = []  # the values of the first such muscle in this process


def _warn_of_frozen_time_constants(loaded: LoadedModel) -> None:
    """OpenSim gives all DeGrooteFregly2016Muscles of a process the constants of the first."""
    differing = []
    for muscle in loaded.components(opensim.DeGrooteFregly2016Muscle):
        if muscle.get_appliesForce() and not muscle.get_ignore_activation_dynamics():
            constants = [number(muscle, name) for name in _FROZEN]
            _first_seen[:] = _first_seen or [constants]
            if constants != _first_seen[0]:
                differing.append(muscle.getName())
    if differing:
        warnings.warn(
            f"{loaded.path}: OpenSim ignores the activation time constants of {some(differing)}, "
            "and uses those of the first DeGrooteFregly2016Muscle that this process simulates. "
            "The compiled back end uses each muscle's own.",
            stacklevel=4,
        )
