"""Walking and climbing by imitation of a gait cycle."""

from collections.abc import Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from osimrl.errors import InputError
from osimrl.names import select
from osimrl.simulator.simulator import Simulator
from osimrl.simulator.trial import COPIES, USUAL_STEP
from osimrl.tasks.agents import build_agents
from osimrl.tasks.config import Environment
from osimrl.tasks.motions import Motions
from osimrl.tasks.references import References
from osimrl.tasks.rewards import reward_terms, total_reward
from osimrl.tasks.signals import Rows, Sensed, Signals
from osimrl.tasks.starts import Starts
from osimrl.tasks.walker import Walker

# The walker has fallen, or lost its way for good, when its pelvis is this far from the reference's.
FALLEN_DROP = 0.25  # m
FALLEN_ANGLE = 0.8  # rad, about any axis
STRAYED = 0.6  # m, forwards or sideways

RUNAWAY_SPEED = 1e3  # rad/s or m/s; only a simulation that has diverged gets here


class Outcome(NamedTuple):
    """One entry per environment in each array."""

    reward: NDArray[np.float32]
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]  # never together with terminated
    info: dict[str, NDArray[Any]]


class GaitTask:
    """A batch of walkers. Call `reset` first, and again for those whose episodes end.

    Actions: by agent, an array with a row per walker; see the environment's agents file.
    Observations: by agent, the signals that the same file names.
    Reward: shared; `imitation` of the reference's angles and speeds, plus a `goal` for the pelvis.
    Start: in the reference's pose and motion at a random phase, with the muscles at rest.
    Termination: a fall, or a simulation that diverges. Truncation: the episode's duration, or
    the end of a track.
    """

    def __init__(
        self,
        environment: Environment,
        count: int,
        backend: str = "compiled",
        threads: int = 1,
        time_limit: float = np.inf,
    ) -> None:
        self.environment, self.settings, self.count = environment, environment.settings, count
        episode = self.settings.episode
        self.simulator = simulator = Simulator(
            environment.model,
            count,
            backend,
            threads,
            terrain=environment.mesh,
            max_step=episode.max_step or USUAL_STEP,
        )
        outline = simulator.outline
        self.walker = Walker(outline, environment.model)
        self._size = self.walker.size
        self._references = References(Motions(environment, simulator, self.walker).load())
        self._starts = Starts(environment, simulator, self.walker, self._references, time_limit)
        if episode.max_step is None:
            typical = self._starts.draw(COPIES, np.random.default_rng(0))
            simulator.max_step = simulator.suitable_step(self._starts.states(*typical), coarse=True)
        self._variation = [
            (
                select(
                    [pattern], simulator.parameter_names, f"{environment.path}: variation names"
                ),
                span,
            )
            for pattern, span in self.settings.variation.items()
        ]
        for columns, span in self._variation:
            for column, factor in product(columns, span):
                if why := outline.parameters[column].why_not(factor):
                    raise InputError(f"{environment.path}: {why}")
        self._signals = Signals(self.simulator)
        self.signal_names = self._signals.names
        self.agents = build_agents(
            environment.agents, self.signal_names, outline.controls, environment.agents_path
        )
        self.episode_steps = max(
            1, round(min(episode.duration, time_limit) / episode.control_period)
        )

        self.imitation_left = 1.0  # the share of its weight; the rest goes to the goal
        self.random = np.random.default_rng()
        self.motion = np.zeros(count, np.int64)
        self.first_phase, self.phase = np.zeros(count), np.zeros(count)  # in cycles
        self.aside = np.zeros(count)  # m from the middle of the ground
        self.stride_time = np.ones(count)  # s
        self.age = np.zeros(count, np.int64)  # in steps
        self.signals = np.zeros((len(self.signal_names), count), np.float32)

    def observe(self) -> dict[str, NDArray[np.float32]]:
        return {name: self.signals[agent.signal_rows].T for name, agent in self.agents.items()}

    def reset(
        self,
        which: NDArray[np.bool_] | None = None,
        seed: int | None = None,
        retry: ArrayLike = False,
    ) -> None:
        """Start new episodes. Where `retry` is set, the last episode's start is used again."""
        if seed is not None:
            self.random = np.random.default_rng(seed)
        chosen = np.ones(self.count, bool) if which is None else which
        rows, fresh = np.flatnonzero(chosen), np.flatnonzero(chosen & ~np.asarray(retry))
        if not len(rows):
            return
        drawn = self._starts.draw(len(fresh), self.random)
        self.motion[fresh], self.first_phase[fresh], self.aside[fresh] = drawn
        self.phase[rows], self.age[rows] = self.first_phase[rows], 0
        self._vary(fresh)
        state = self._starts.states(self.motion[rows], self.phase[rows], self.aside[rows])
        self.simulator.state[rows] = state
        idle = np.zeros((len(self.simulator.control_names), len(rows)), np.float32)
        self.sense(rows, state.T, idle)

    def step(self, actions: Mapping[str, ArrayLike]) -> Outcome:
        controls = self._controls(actions)
        period = self.settings.episode.control_period
        self._push(period)
        before = self.simulator.state.T
        state = self.simulator.step(controls, period).T
        runaway = abs(state[self._size : 2 * self._size]).max(axis=0) > RUNAWAY_SPEED
        diverged = runaway | ~np.isfinite(state.sum(axis=0))
        state[:, diverged] = before[:, diverged]  # so that nothing downstream meets NaN

        self.phase += period / self.stride_time
        self.age += 1
        errors, self.sensed = self.sense(slice(None), state, controls.T)

        info = reward_terms(self.settings.reward, self.walker, errors, self.sensed)
        reward = total_reward(self.settings.reward, info, self.imitation_left) * ~diverged
        self.errors, self.controls = errors, controls.T
        info |= {"fell": self._has_fallen(errors) & ~diverged, "diverged": diverged}
        terminated = info["fell"] | diverged
        arrived = self.phase >= self._references.last_phases[self.motion]
        truncated = ((self.age >= self.episode_steps) | arrived) & ~terminated
        return Outcome(reward.astype(np.float32), terminated, truncated, info)

    def sense(
        self, rows: NDArray[np.int64] | slice, state: Rows, controls: Rows
    ) -> tuple[Rows, Sensed]:
        """Renew these walkers' signals. Returns their values and speeds less the reference's."""
        reference = self._references.at(self.motion[rows], self.phase[rows])
        errors, self.stride_time[rows] = state[: 2 * self._size] - reference[:-1], reference[-1]
        errors[self.walker.position[2:]] -= self.aside[rows]
        factors = self.simulator.parameters[rows].T if self._variation else None
        sensed = self._signals(state, controls, factors, errors, self.phase[rows])
        self.signals[:, rows] = sensed.signals
        return errors, sensed

    def snapshot(self) -> dict[str, NDArray[Any]]:
        """With the state of `random`, all that is needed to go on from here."""
        names = "motion", "first_phase", "phase", "aside", "age", "signals"
        own = {name: getattr(self, name) for name in names}
        own |= {"state": self.simulator.state, "parameters": self.simulator.parameters}
        return {name: np.array(values, order="C") for name, values in own.items()}

    def restore(self, snapshot: Mapping[str, NDArray[Any]]) -> None:
        for name, values in snapshot.items():
            setattr(
                self.simulator if name in ("state", "parameters") else self, name, np.array(values)
            )
        self.stride_time[:] = self._references.at(self.motion, self.phase)[-1]

    def _vary(self, rows: NDArray[np.int64]) -> None:
        if self._variation:
            factors = self.simulator.parameters.copy()
            for columns, span in self._variation:
                size = len(rows), len(columns)
                factors[rows[:, None], columns] = self.random.uniform(min(span), max(span), size)
            self.simulator.parameters = factors

    def _controls(self, actions: Mapping[str, ArrayLike]) -> NDArray[Any]:
        if actions.keys() != self.agents.keys():
            raise InputError(f"actions are needed for {list(self.agents)}, not {list(actions)}")
        controls = np.empty((len(self.simulator.control_names), self.count))
        for name, agent in self.agents.items():
            controls[agent.control_rows] = agent.controls(actions[name], self.count).T
        return self.simulator.clip(controls.T)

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
