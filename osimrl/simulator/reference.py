"""The back end that runs OpenSim's own integrator, one simulation after another."""

from typing import Any

import numpy as np

from osimrl.model.describe import contact_geometry
from osimrl.model.description import Array
from osimrl.model.loader import LoadedModel
from osimrl.model.opensim_api import concrete, members, opensim, to_array, words
from osimrl.simulator.backend import Columns

# With a foot deep in the floor, OpenSim's adaptive step can shrink until one call takes minutes.
# A floor under it bounds the work. (The manager's own limit on steps stops nothing.)
SMALLEST_STEP = 1e-6  # s

_CONTACT_FORCES = opensim.ElasticFoundationForce, opensim.HuntCrossleyForce


class OpenSimBackend:
    dtype = "float64"

    def __init__(self, loaded: LoadedModel, accuracy: float) -> None:
        self.loaded, self.accuracy = loaded, accuracy
        self._model, outline = loaded.model, loaded.outline
        names = self._model.getStateVariableNames()
        order = {names.get(index): index for index in range(names.size())}
        self._places = [order[name] for name in outline.state_names]
        self._all_states = to_array(self._model.getStateVariableValues(loaded.state))
        self._speeds = slice(len(outline.coordinates), 2 * len(outline.coordinates))
        self._muscles = [concrete(self._model.getComponent(m.path)) for m in outline.muscles]
        self._contacts = [
            (force, self._record_blocks(force))
            for force in loaded.components(opensim.Force)
            if force.get_appliesForce()
        ]

    def advance(self, state: Columns, controls: Columns, duration: float) -> Columns:
        result = np.full(state.shape, np.nan)
        for column in _finite(state):
            self.loaded.set_controls(controls[:, column])
            # A fresh manager: a running one misses changes of control and has memory of its own.
            manager = opensim.Manager(self._model)
            manager.setIntegratorAccuracy(self.accuracy)
            manager.setIntegratorMinimumStepSize(min(SMALLEST_STEP, duration))
            manager.setWriteToStorage(False)
            manager.setPerformAnalyses(False)
            try:
                manager.initialize(self.load_state(state[:, column]))
                end = manager.integrate(duration)
            except RuntimeError:
                continue
            result[:, column] = self._read(end)
        return result

    def forces(self, state: Columns) -> tuple[Columns, Columns]:
        bodies = self.loaded.outline.contact_bodies
        tendons = np.full((len(self._muscles), state.shape[1]), np.nan)
        contacts = np.full((3 * len(bodies), state.shape[1]), np.nan)
        for column in _finite(state):
            current = self.load_state(state[:, column])
            self._model.realizeDynamics(current)
            tendons[:, column] = [
                muscle.getTendonForce(current) if muscle.get_appliesForce() else 0.0
                for muscle in self._muscles
            ]
            totals = np.zeros((len(bodies), 3))
            for force, blocks in self._contacts:
                if blocks:
                    records = to_array(force.getRecordValues(current)).reshape(-1, 6)
                    totals[list(blocks)] += records[list(blocks.values()), :3]
            contacts[:, column] = totals.ravel()
        return tendons, contacts

    def equilibrate(self, state: Columns) -> Columns:
        result = np.array(state, np.float64)
        for column in _finite(state):
            held = result[:, column].copy()
            held[self._speeds] = 0
            current = self.load_state(held)
            self._model.equilibrateMuscles(current)
            result[self._speeds.stop :, column] = self._read(current)[self._speeds.stop :]
        return result

    def load_state(self, values: Array) -> Any:
        """OpenSim's working state, set to these values at time 0."""
        self._all_states[self._places] = values
        state = self.loaded.state
        state.setTime(0.0)
        self._model.setStateVariableValues(state, opensim.Vector.createFromMat(self._all_states))
        return state

    def _read(self, state: Any) -> Array:
        values = self._model.getStateVariableValues(state)
        return np.array(values.to_numpy()[self._places])

    def _record_blocks(self, force: Any) -> dict[int, int]:
        """For each contact body that a force loads, the block of its records that holds the load.

        Each block is the total for its geometry's body, so one block per body is all of it.
        """
        if isinstance(force, opensim.SmoothSphereHalfSpaceForce):
            shapes = [concrete(force.getConnectee(socket)) for socket in ("sphere", "half_space")]
        elif isinstance(force, _CONTACT_FORCES):
            groups = members(force, "contact_parameters")
            names = [name for parameters in groups for name in words(parameters, "geometry")]
            shapes = [contact_geometry(self._model, name) for name in names]
        else:
            return {}
        bodies = list(self.loaded.outline.contact_bodies)
        carriers = [shape.getFrame().findBaseFrame().getName() for shape in shapes]
        return {bodies.index(name): block for block, name in enumerate(carriers) if name in bodies}


def _finite(state: Columns) -> list[int]:
    return list(np.flatnonzero(np.isfinite(state).all(axis=0)).tolist())
