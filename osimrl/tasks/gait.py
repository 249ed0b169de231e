"""Walking and climbing by imitation of a gait cycle."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from osimrl.simulator.trial import COPIES
from osimrl.tasks.config import Environment
from osimrl.tasks.environment_file import GaitFile
from osimrl.tasks.gait_kernel import GaitKernel, Rows, Sensed
from osimrl.tasks.motions import Motions
from osimrl.tasks.references import References
from osimrl.tasks.starts import Starts
from osimrl.tasks.task import Indices, Outcome, Task
from osimrl.tasks.walker import Walker

_BEGUN_AT_ONCE = 1024  # or a reset would take more memory than a step


class GaitTask(Task):
    """A batch of walkers.

    Actions: by agent, an array with a row per walker; see the environment's agents file.
    Observations: by agent, the signals that the same file names.
    Reward: shared; `imitation` of the reference's angles and speeds, plus a `goal` for the pelvis.
    Start: in the reference's pose and motion at a random phase, with the muscles at rest.
    Termination: a fall, or a simulation that diverges. Truncation: the episode's duration, or
    the end of a track.
    """

    _KEPT = "motion", "first_phase", "phase", "aside", "stride_time"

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
        self._kernel = GaitKernel(simulator, self.walker, self._references, self.settings.reward)
        ranges = {control.name: control.range for control in simulator.outline.controls}
        self._connect(self._kernel.signal_names, ranges)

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
        for first in range(0, len(rows), _BEGUN_AT_ONCE):
            self._place(some := rows[first : first + _BEGUN_AT_ONCE])
            self.sense(some)

    def _place(self, rows: Indices) -> None:
        self.phase[rows] = phases = self.first_phase[rows]
        self.simulator.state[rows] = self._starts.states(
            self.motion[rows], phases, self.aside[rows]
        )
        self.simulator.controls[rows] = self.simulator.idle_controls

    def step(self, actions: Mapping[str, ArrayLike]) -> Outcome:
        return self._outcome(self._move(actions))

    def step_or_reset(self, actions: Mapping[str, ArrayLike], ended: NDArray[np.bool_]) -> Outcome:
        diverged = self._move(actions)
        if ended.any():  # they are sensed with the rest, which is far quicker than by themselves
            self._place(self._renew(ended))
        return self._outcome(diverged)

    def _move(self, actions: Mapping[str, ArrayLike]) -> NDArray[np.bool_]:
        commands = self._commands(actions)
        self._push(self.period)
        _, diverged = self._advance(commands, self.period)
        self.phase += self.period / self.stride_time
        self.age += 1
        return diverged

    def _outcome(self, diverged: NDArray[np.bool_]) -> Outcome:
        self.sensed = sensed = self.sense()
        diverged |= sensed.wild
        sound = ~diverged
        info = sensed.terms | {"fell": sensed.fell & sound, "diverged": diverged}
        if self.simulator.fatigue:
            info["capacity"] = self.simulator.capacity.mean(axis=1)
        terminated, over = sensed.fell | diverged, self.age >= self.episode_steps
        if not self._references.repeats:
            over |= self.phase >= self._references.last_phases[self.motion]
        reward = (sensed.reward * sound).astype(np.float32, copy=False)
        return Outcome(reward, terminated, over & ~terminated, info)

    def sense(self, rows: Indices | slice = slice(None)) -> Sensed:
        """Renew these walkers' signals."""
        motion = self.motion[rows]
        episode = np.full((4, len(motion)), self.imitation_left, self.simulator.engine.dtype)
        episode[0], episode[1], episode[2] = motion, self.phase[rows], self.aside[rows]
        sensed = self._kernel(rows, episode)
        self.stride_time[rows] = sensed.stride_time
        if isinstance(rows, slice):
            self.signals = sensed.signals.astype(np.float32, copy=False)
        else:
            self.signals[:, rows] = sensed.signals
        return sensed

    def restore(self, snapshot: Mapping[str, NDArray[Any]]) -> None:
        super().restore(snapshot)
        if "stride_time" not in snapshot:  # as in checkpoints of osimrl 0.1
            self.stride_time[:] = self._references.at(self.motion, self.phase)[-1]

    def _push(self, period: float) -> None:
        pushes = self.settings.pushes
        if pushes.per_second:
            along = self._size + np.array(self.walker.horizontal)
            pushed = np.flatnonzero(self.random.random(self.count) < pushes.per_second * period)
            change = self.random.normal(0, pushes.speed_change, (len(pushed), len(along)))
            self.simulator.state[pushed[:, None], along] += change
