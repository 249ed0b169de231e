"""What all tasks share: a batch of simulations, their agents, and the turn of their episodes."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from itertools import product
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from osimrl.errors import InputError
from osimrl.model.outline import Array
from osimrl.names import select
from osimrl.simulator.simulator import Simulator
from osimrl.simulator.trial import USUAL_STEP
from osimrl.tasks.agents import Ranges, build_agents
from osimrl.tasks.config import Environment

RUNAWAY_SPEED = 1e3  # rad/s or m/s; only a simulation that has diverged gets here

Indices = NDArray[np.int64]


class Outcome(NamedTuple):
    """One entry per environment in each array."""

    reward: NDArray[np.float32]
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]  # never together with terminated
    info: dict[str, NDArray[Any]]


class Task(ABC):
    """Call `reset` first, and again for the environments whose episodes end."""

    # Whether a Gymnasium action is the command in its own unit, and not a number from -1 to 1.
    plain_actions: ClassVar[bool] = False
    _KEPT: ClassVar[tuple[str, ...]]  # the arrays of a subclass that `snapshot` must hold

    def __init__(
        self,
        environment: Environment,
        count: int,
        backend: str = "compiled",
        threads: int = 1,
        time_limit: float = np.inf,
    ) -> None:
        self.environment, self.count, settings = environment, count, environment.settings
        self.simulator = Simulator(
            environment.model,
            count,
            backend,
            threads,
            terrain=environment.mesh,
            max_step=settings.episode.max_step or USUAL_STEP,
            dtype=settings.episode.dtype,
            fatigue=settings.fatigue,
        )
        self._size = len(self.simulator.outline.coordinates)
        self._variation = [
            (self._parameter_columns(pattern, span, "variation"), span)
            for pattern, span in settings.variation.items()
        ]
        self.period = settings.episode.control_period
        self.episode_steps = max(1, round(min(settings.episode.duration, time_limit) / self.period))
        self.imitation_left = 1.0  # the share of its weight, in a task that imitates
        self.random = np.random.default_rng()
        self.age = np.zeros(count, np.int64)  # in steps

    def observe(self) -> dict[str, NDArray[np.float32]]:
        rows = self.signals.T
        return {name: rows.take(agent.signal_rows, axis=1) for name, agent in self.agents.items()}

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
        if chosen.any():
            self._begin(self._renew(chosen, retry))

    @property
    @abstractmethod
    def wanted_pose(self) -> Array:
        """(count, free coordinates): the reference or the target, now."""

    @abstractmethod
    def step(self, actions: Mapping[str, ArrayLike]) -> Outcome:
        """One control period, for actions by agent with a row for each environment."""

    def step_or_reset(self, actions: Mapping[str, ArrayLike], ended: NDArray[np.bool_]) -> Outcome:
        """Those that have ended are reset in place of a step, and their outcome means nothing."""
        outcome = self.step(actions)
        self.reset(ended)
        return outcome

    def advice_on_divergence(self) -> str:
        if self.simulator.backend == "opensim":
            return f"OpenSim cannot integrate {self.environment.model}. Try `osimrl check` on it."
        return f"Lower episode.max_step in {self.environment.path}, or soften the model's contact."

    def snapshot(self) -> dict[str, NDArray[Any]]:
        """With the state of `random`, all that is needed to go on from here."""
        own = {name: getattr(self, name) for name in ("age", "signals", *self._KEPT)}
        own |= {name: getattr(self.simulator, name) for name in _KEPT_BY_SIMULATOR}
        return {name: np.array(values, order="C") for name, values in own.items()}

    def restore(self, snapshot: Mapping[str, NDArray[Any]]) -> None:
        for name, values in snapshot.items():
            setattr(self.simulator if name in _KEPT_BY_SIMULATOR else self, name, np.array(values))

    @abstractmethod
    def _draw(self, rows: Indices) -> None:
        """Choose how these environments' next episodes start."""

    @abstractmethod
    def _begin(self, rows: Indices) -> None:
        """Put these environments at their starts, and renew their signals."""

    def _renew(self, chosen: NDArray[np.bool_], retry: ArrayLike = False) -> Indices:
        """Everything of a reset that comes before `_begin`. Returns the rows for that."""
        rows = chosen.nonzero()[0]
        fresh = rows if retry is False else (chosen & ~np.asarray(retry)).nonzero()[0]
        self._draw(fresh)
        if (factors := self._drawn_factors(fresh)) is not None:
            parameters = self.simulator.parameters.copy()
            parameters[fresh] = factors
            self.simulator.parameters = parameters
        if fatigue := self.environment.settings.fatigue:
            muscles = len(self.simulator.muscle_names)
            self.simulator.rest(self._uniform(fatigue.initial_capacity, len(rows), muscles), rows)
        self.age[rows] = 0
        return rows

    def _connect(self, signal_names: list[str], commands: Ranges) -> None:
        """Give the agents their signals, and their shares of the commands."""
        files = self.environment
        self.signal_names, self.command_names = signal_names, list(commands)
        self.signals = np.zeros((self.count, len(signal_names)), np.float32).T
        self.agents = build_agents(files.agents, signal_names, commands, files.agents_path)

    def _commands(self, actions: Mapping[str, ArrayLike]) -> Array:
        """(count, commands), not yet clipped."""
        if actions.keys() != self.agents.keys():
            raise InputError(f"actions are needed for {list(self.agents)}, not {list(actions)}")
        commands = np.empty((len(self.command_names), self.count))
        for name, agent in self.agents.items():
            commands[agent.control_rows] = agent.controls(actions[name], self.count).T
        if not np.isfinite(commands).all():
            name = self.command_names[np.argwhere(~np.isfinite(commands))[0, 0]]
            raise InputError(f"the action for '{name}' must be finite (NaN is refused)")
        return commands.T

    def _advance(self, controls: Array, duration: float) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """The new state as columns, and which diverged. Those keep their old, finite state."""
        before = self.simulator.state.T
        state = self.simulator.step(controls, duration).T
        if max(state.max(), -state.min()) < RUNAWAY_SPEED:  # as nearly always; false for NaN
            return state, np.zeros(self.count, bool)
        runaway = abs(state[self._size : 2 * self._size]).max(axis=0) > RUNAWAY_SPEED
        diverged = runaway | ~np.isfinite(state).all(axis=0)
        state[:, diverged] = before[:, diverged]
        return state, diverged

    def _drawn_factors(self, rows: Indices) -> Array | None:
        """The parameters of new episodes, or None if they never change."""
        if not self._variation:
            return None
        factors = np.array(self.simulator.parameters[rows], np.float64)
        for columns, span in self._variation:
            factors[:, columns] = self._uniform(span, len(rows), len(columns))
        return factors

    def _uniform(self, span: tuple[float, float], *shape: int) -> Array:
        return self.random.uniform(min(span), max(span), shape)

    def _parameter_columns(self, pattern: str, factors: tuple[float, ...], key: str) -> list[int]:
        path, simulator = self.environment.path, self.simulator
        columns = select([pattern], simulator.parameter_names, f"{path}: {key} names")
        for column, factor in product(columns, factors):
            if why := simulator.outline.parameters[column].why_not(factor):
                raise InputError(f"{path}: {why}")
        return columns


_KEPT_BY_SIMULATOR = "state", "parameters", "compartments"
