"""Evaluates any stage of the physics on both sides: traced in float64, and in OpenSim."""

import numpy as np

from osimrl import Simulator
from osimrl.compiler.kernel import Kernel, compile_graph
from osimrl.model.describe import describe
from osimrl.model.loader import LoadedModel
from osimrl.model.opensim_api import concrete
from osimrl.physics.system import Instant
from osimrl.simulator import trial
from osimrl.simulator.backend import Batch
from osimrl.simulator.compiled import traced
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
            (states,) = self.traced(lambda instant: [instant.equilibrated().values()], states)
        for index, name in enumerate(self.outline.state_names):
            if name.endswith(("/fiber_length", "/normalized_tendon_force")):
                states[:, index] *= random.uniform(0.9, 1.1, count)
        return states

    def random_controls(self, count, seed):
        low, high = np.clip([each.range for each in self.outline.controls], -1, 1).reshape(-1, 2).T
        return np.random.default_rng(seed).uniform(low, high, (count, len(low)))

    def batch(self, states, factors=None):
        """With the same random controls for the same number of states."""
        factors = (
            np.ones((len(states), len(self.outline.parameters))) if factors is None else factors
        )
        return Batch(states.T, self.random_controls(len(states), 0).T, factors.T)

    def traced(self, stage, states, factors=None):
        """`stage(instant)` returns lists of scalars; each comes back as an array."""
        graph = traced(self.mechanics, lambda *both: stage(Instant(*both)), "float64")
        results = Kernel(compile_graph(graph))(*self.batch(states, factors))
        return [result.T.copy() for result in results]

    def opensim(self, stage, states, factors=None):
        """`stage(state)` for each state, realised to accelerations."""
        results = []
        for _, state in self.backend.each(self.batch(states, factors)):
            self.model.realizeAcceleration(state)
            results.append(stage(state))
        return np.array(results)

    def both_rates(self, states, factors=None):
        def theirs(state):
            coordinates, names = self.outline.coordinates, self.outline.state_names
            # For a ball joint, OpenSim gives the speed when asked for the value's derivative.
            rates = [self.component(each.path).getQDotValue(state) for each in coordinates]
            derivative = self.model.getStateVariableDerivativeValue
            return rates + [derivative(state, name) for name in names[len(rates) :]]

        (ours,) = self.traced(lambda instant: [instant.rates(0.0).values()], states, factors)
        return ours, self.opensim(theirs, states, factors)

    def both_tendon_forces(self, states):
        (ours,) = self.traced(lambda instant: [instant.tendon_forces()], states)
        return ours, self.backend.forces(self.batch(states))[0].T

    def both_contact_forces(self, states):
        (ours,) = self.traced(lambda instant: [np.ravel(instant.contact_forces())], states)
        return ours, self.backend.forces(self.batch(states))[1].T

    def both_rests(self, states):
        (ours,) = self.traced(lambda instant: [instant.equilibrated().values()], states)
        return ours, self.backend.equilibrate(self.batch(states)).T


def assert_rows_close(ours, theirs, relative):
    """Each state's error is measured against the largest value in that state."""
    scale = np.maximum(abs(theirs).max(axis=1, keepdims=True), 1)
    np.testing.assert_allclose(ours / scale, theirs / scale, rtol=0, atol=relative)


def trajectory_error_deg(path, spread=0.0, height=None, copies=2):
    """RMS over the angles in the standard trial, between the two back ends at their defaults."""
    fast, exact = Simulator(path, copies), Simulator(path, copies, "opensim", accuracy=1e-5)
    coordinates = exact.outline.coordinates
    size, angles = len(coordinates), [each.angular for each in coordinates]
    exact.state[:, : 2 * size] += np.random.default_rng(0).normal(0, spread, (copies, 2 * size))
    if height:
        exact.state[:, [each.name for each in coordinates].index("pelvis_ty")] = height
    fast.state = exact.state
    errors = [
        (fast.step(each, trial.PERIOD) - exact.step(each, trial.PERIOD))[:, :size][:, angles]
        for each in trial.random_controls(exact.outline, copies, seed=1)
    ]
    return np.degrees(np.sqrt(np.mean(np.square(errors))))
