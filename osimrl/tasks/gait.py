"""Walking and climbing by imitation of a gait cycle."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from osimrl.simulator.trial import COPIES
from osimrl.tasks.config import Environment
from osimrl.tasks.environment_file import GaitFile
from osimrl.tasks.motions import Motions
from osimrl.tasks.references import References
from osimrl.tasks.rewards import reward_terms, total_reward
from osimrl.tasks.signals import Rows, Sensed, Signals
from osimrl.tasks.starts import Starts
from osimrl.tasks.task import Indices, Outcome, Task
from osimrl.tasks.walker import Walker

# The walker has fallen, or lost its way for good, when its pelvis is this far from the reference's.
FALLEN_DROP = 0.25  # m
FALLEN_ANGLE = 0.8  # rad, about any axis
STRAYED = 0.6  # m, forwards or sideways


class GaitTask(Task):
    """A batch of walkers.

    Actions: by agent, an array with a row per walker; see the environment's agents file.
    Observations: by agent, the signals that the same file names.
    Reward: shared; `imitation` of the reference's angles and speeds, plus a `goal` for the pelvis.
    Start: in the reference's pose and motion at a random phase, with the muscles at rest.
    Termination: a fall, or a simulation that diverges. Truncation: the episode's duration, or
    the end of a track.
    """

    _KEPT = "motion", "first_phase", "phase", "aside"

    def __init__(
        self,
        environment: Environment,
        count: int,
        backend: str = "compiled",
        threads: int = 1,
        time_limit: float = np.inf,
    ) -> None:
        self.settings = environment.of_kind(GaitFile)
        super().__init__(environment, count, backend, threads, time_limit)
        simulator = self.simulator
        self.walker = Walker(simulator.outline, environment.model)
        self._references = References(Motions(environment, simulator, self.walker).load())
        self._starts = Starts(environment, simulator, self.walker, self._references, time_limit)
        if self.settings.episode.max_step is None:
            typical = self._starts.draw(COPIES, np.random.default_rng(0))
            simulator.max_step = simulator.suitable_step(self._starts.states(*typical), coarse=True)
        self._signals = Signals(simulator)
        ranges = {control.name: control.range for control in simulator.outline.controls}
        self._connect(self._signals.names, ranges)

        self.motion = np.zeros(count, np.int64)
        self.first_phase, self.phase = np.zeros(count), np.zeros(count)  # in cycles
        self.aside = np.zeros(count)  # m from the middle of the ground
        self.stride_time = np.ones(count)  # s

    @property
    def wanted_pose(self) -> Rows:
        pose = self._references.at(self.motion, self.phase)[: self._size]
        pose[self.walker.position[2:]] += self.aside
        return pose.T

    def _draw(self, rows: Indices) -> None:
        drawn = self._starts.draw(len(rows), self.random)
        self.motion[rows], self.first_phase[rows], self.aside[rows] = drawn

    def _begin(self, rows: Indices) -> None:
        self.phase[rows] = self.first_phase[rows]
        state = self._starts.states(self.motion[rows], self.phase[rows], self.aside[rows])
        self.simulator.state[rows] = state
        idle = np.zeros((len(self.simulator.control_names), len(rows)), np.float32)
        self.sense(rows, state.T, idle)

    def step(self, actions: Mapping[str, ArrayLike]) -> Outcome:
        controls, period = self.simulator.clip(self._commands(actions)), self.period
        self._push(period)
        state, diverged = self._advance(controls, period)

        self.phase += period / self.stride_time
        self.age += 1
        errors, self.sensed = self.sense(slice(None), state, controls.T)

        info = reward_terms(self.settings.reward, self.walker, errors, self.sensed)
        reward = total_reward(self.settings.reward, info, self.imitation_left) * ~diverged
        self.errors, self.controls = errors, controls.T
        info |= {"fell": self._has_fallen(errors) & ~diverged, "diverged": diverged}
        if self.simulator.fatigue:
            info["capacity"] = self.simulator.capacity.mean(axis=1)
        terminated = info["fell"] | diverged
        arrived = self.phase >= self._references.last_phases[self.motion]
        truncated = ((self.age >= self.episode_steps) | arrived) & ~terminated
        return Outcome(reward.astype(np.float32), terminated, truncated, info)

    def sense(self, rows: Indices | slice, state: Rows, controls: Rows) -> tuple[Rows, Sensed]:
        """Renew these walkers' signals. Returns their values and speeds less the reference's."""
        reference = self._references.at(self.motion[rows], self.phase[rows])
        errors, self.stride_time[rows] = state[: 2 * self._size] - reference[:-1], reference[-1]
        errors[self.walker.position[2:]] -= self.aside[rows]
        varied = self._variation or self.simulator.fatigue
        factors = self.simulator.tired_parameters()[rows].T if varied else None
        sensed = self._signals(rows, state, controls, factors, errors, self.phase[rows])
        self.signals[:, rows] = sensed.signals
        return errors, sensed

    def restore(self, snapshot: Mapping[str, NDArray[Any]]) -> None:
        super().restore(snapshot)
        self.stride_time[:] = self._references.at(self.motion, self.phase)[-1]

    def _push(self, period: float) -> None:
        pushes = self.settings.pushes
        if pushes.per_second:
            along = self._size + np.array(self.walker.horizontal)
            pushed = np.flatnonzero(self.random.random(self.count) < pushes.per_second * period)
            change = self.random.normal(0, pushes.speed_change, (len(pushed), len(along)))
            self.simulator.state[pushed[:, None], along] += change

    def _has_fallen(self, errors: Rows) -> NDArray[np.bool_]:
        toppled = abs(errors[self.walker.attitude]).max(axis=0, initial=0) > FALLEN_ANGLE
        strayed = abs(errors[self.walker.horizontal]).max(axis=0) > STRAYED
        return np.asarray(toppled | strayed | (errors[self.walker.height] < -FALLEN_DROP))
