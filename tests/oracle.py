"""Evaluates any stage of the physics on both sides: traced in float64, and in OpenSim."""

import numpy as np

from osimrl.compiler.kernel import Kernel, compile_graph
from osimrl.compiler.trace import trace
from osimrl.model.describe import describe
from osimrl.model.loader import LoadedModel
from osimrl.model.opensim_api import concrete
from osimrl.physics.system import Instant, System
from osimrl.simulator.reference import OpenSimBackend


class Twin:
    def __init__(self, path, terrain=None):
        self.loaded = LoadedModel(path, terrain)
        self.model, self.outline = self.loaded.model, self.loaded.outline
        self.mechanics = describe(self.loaded)
        self.backend = OpenSimBackend(self.loaded, accuracy=1e-6)

    def component(self, path):
        return concrete(self.model.getComponent(path))

    def column(self, name):
        (index,) = [
            k for k, path in enumerate(self.outline.state_names) if path.endswith(f"/{name}")
        ]
        return index

    def random_states(self, count, seed, spread=1.0):
        """Poses across `spread` of each joint's range, with speeds and unbalanced muscles."""
        random = np.random.default_rng(seed)
        states, size = (
            np.tile(self.outline.default_state, (count, 1)),
            len(self.outline.coordinates),
        )
        for index, coordinate in enumerate(self.outline.coordinates):
            if coordinate.angular:
                low, high = np.clip(coordinate.range, -2.2, 2.2)
                states[:, index] += spread * (random.uniform(low, high, count) - coordinate.default)
        states[:, size : 2 * size] = random.normal(0, 1, (count, size))
        for index, name in enumerate(self.outline.state_names):
            if name.endswith("/activation"):
                states[:, index] = random.uniform(0, 1.05, count)
        if self.mechanics.muscles:
            (states,) = self.traced(lambda instant, _: [instant.equilibrated()], states)
        for index, name in enumerate(self.outline.state_names):
            if name.endswith("/fiber_length"):
                states[:, index] *= random.uniform(0.9, 1.1, count)
        return states

    def random_controls(self, count, seed):
        low, high = np.clip([each.range for each in self.outline.controls], -1, 1).reshape(-1, 2).T
        return np.random.default_rng(seed).uniform(low, high, (count, len(low)))

    def traced(self, stage, states, controls=None):
        """`stage(instant, controls)` returns lists of scalars; each comes back as an array."""
        controls = self.random_controls(len(states), 0) if controls is None else controls

        def function(state, controls):
            return stage(Instant(System(self.mechanics), state), controls)

        graph = trace(function, [states.shape[1], controls.shape[1]], "float64")
        return [result.T.copy() for result in Kernel(compile_graph(graph))(states.T, controls.T)]

    def opensim(self, stage, states, controls=None):
        """`stage(state)` for each state, realised to accelerations."""
        controls = self.random_controls(len(states), 0) if controls is None else controls
        results = []
        for values, levels in zip(states, controls, strict=True):
            self.loaded.set_controls(levels)
            state = self.backend.load_state(values)
            self.model.realizeAcceleration(state)
            results.append(stage(state))
        return np.array(results)

    def both_rates(self, states):
        names = self.outline.state_names
        (ours,) = self.traced(
            lambda instant, controls: [instant.rates(controls, 0.0).values()], states
        )
        theirs = self.opensim(
            lambda s: [self.model.getStateVariableDerivativeValue(s, n) for n in names], states
        )
        return ours, theirs

    def both_contact_forces(self, states):
        (ours,) = self.traced(lambda instant, _: [np.ravel(instant.contact_forces())], states)
        return ours, self.backend.forces(states.T)[1].T


def assert_rows_close(ours, theirs, relative):
    """Each state's error is measured against the largest value in that state."""
    scale = np.maximum(abs(theirs).max(axis=1, keepdims=True), 1)
    np.testing.assert_allclose(ours / scale, theirs / scale, rtol=0, atol=relative)
