"""All that a gait task derives from the walkers' states, as one kernel for both back ends."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from osimrl.compiler.cache import kernel_of
from osimrl.compiler.elementary import where
from osimrl.compiler.trace import BySimulation, Scalar, trace
from osimrl.simulator.simulator import Simulator
from osimrl.tasks.environment_file import GaitReward
from osimrl.tasks.references import References
from osimrl.tasks.rewards import has_fallen, reward_terms, total_reward
from osimrl.tasks.signals import Body, ground_forces, mean_activation, signals
from osimrl.tasks.walker import Walker

Rows = NDArray[Any]  # one column per simulation

_WILD = 1e12  # the signals of a simulation add up to this only if it has diverged


class Sensed(NamedTuple):
    signals: Rows
    errors: Rows  # the coordinates' values and speeds, less the reference's
    foot_loads: Rows  # upward, in body weights and not saturated: right, then left
    terms: dict[str, NDArray[Any]]  # of the reward
    reward: NDArray[Any]
    stride_time: NDArray[Any]  # s
    fell: NDArray[np.bool_]
    wild: NDArray[np.bool_]  # where this is set, the signals and the reward are zeros


class GaitKernel:
    def __init__(
        self, simulator: Simulator, walker: Walker, references: References, settings: GaitReward
    ) -> None:
        self._simulator, outline = simulator, simulator.outline

        def sense(episode: list[Scalar], *known: list[Scalar]) -> list[list[Scalar]]:
            body, (motion, phase, aside, imitation_left) = Body(*known), episode
            *wanted, stride_time = references.traced(motion, phase)
            errors = [value - each for value, each in zip(body.state, wanted, strict=False)]
            for row in walker.position[2:]:
                errors[row] -= aside
            seen, ground = signals(outline, body, errors, phase), ground_forces(outline, body)
            loads = [ground["right.y"], ground["left.y"]]
            terms = reward_terms(settings, walker, errors, mean_activation(outline, body), ground)
            reward = total_reward(settings, terms, imitation_left)
            self.signal_names, self._term_names = list(seen), list(terms)
            sane = sum(map(abs, seen.values()), 0.0) < _WILD  # false for NaN too
            sound = [
                [where(sane, value, 0.0) for value in each]
                for each in (seen.values(), errors, loads, terms.values(), [reward])
            ]
            fell = where(sane & has_fallen(walker, errors), 1.0, 0.0)
            flags = [stride_time, fell, where(sane, 0.0, 1.0)]
            return [*map(BySimulation, sound[:2]), *sound[2:], flags]

        muscles = len(outline.muscles)
        rows = [4, *map(len, simulator.batch()), muscles, 3 * len(outline.contact_bodies)]
        graph = trace(sense, [*rows, muscles if simulator.fatigue else 0], simulator.engine.dtype)
        self._kernel = kernel_of(graph)

    def __call__(self, which: Any, episode: Rows) -> Sensed:
        """The rows of `episode` are the motion, phase, metres aside and share of imitation."""
        simulator = self._simulator
        batch = simulator.batch(which)
        fatigued = simulator.compartments[1][: None if simulator.fatigue else 0, which]
        controls = simulator.controls.T[:, which]  # before any weakness
        inputs = batch.state, controls, batch.parameters, *simulator.engine.forces(batch), fatigued
        seen, errors, loads, terms, reward, rest = self._kernel(
            episode, *inputs, threads=simulator.engine.threads, brief=True
        )
        named = dict(zip(self._term_names, terms, strict=True))
        flags = rest[1:] > 0
        return Sensed(seen, errors, loads, named, reward[0], rest[0], flags[0], flags[1])
