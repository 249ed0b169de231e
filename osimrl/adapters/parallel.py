"""The PettingZoo view: agents that act at once and share a reward."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box, MultiDiscrete, Space
from numpy.typing import NDArray
from pettingzoo import ParallelEnv

from osimrl.adapters.joint import info_row, observation_space
from osimrl.adapters.rendering import Rendering
from osimrl.adapters.states import Restorable
from osimrl.errors import InputError
from osimrl.files import PathLike
from osimrl.tasks.agents import Interface
from osimrl.tasks.config import load_environment
from osimrl.tasks.kinds import make_task
from osimrl.tasks.task import Task

ByAgent = dict[str, Any]


class MultiAgentEnv(Restorable, ParallelEnv):
    """One simulation. Its `task` describes the episodes, and the agents file the agents."""

    _KEPT = ("_running",)

    def __init__(self, task: Task, render_mode: str | None = None) -> None:
        self.task, self.render_mode, self._rendering = (
            task,
            render_mode,
            Rendering(task, render_mode),
        )
        self.metadata = {"name": task.environment.path.stem, **self._rendering.metadata}
        self.possible_agents = list(task.agents)
        self.agents: list[str] = []
        interfaces = {name: agent.interface for name, agent in task.agents.items()}
        self.observation_names = {name: each.observations for name, each in interfaces.items()}
        self.action_names = {name: each.actuators for name, each in interfaces.items()}
        self.observation_spaces = {
            name: observation_space(len(each.observations)) for name, each in interfaces.items()
        }
        self.action_spaces = {name: _action_space(each) for name, each in interfaces.items()}
        self.state_space = observation_space(len(task.signal_names))

    @property
    def _running(self) -> bool:
        return bool(self.agents)

    @_running.setter
    def _running(self, running: bool) -> None:
        self.agents = list(self.possible_agents) if running else []

    def observation_space(self, agent: str) -> Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Space[Any]:
        return self.action_spaces[agent]

    def state(self) -> NDArray[np.float32]:
        """Every signal, for centralised critics."""
        return self.task.signals[:, 0].copy()

    def reset(
        self, seed: int | None = None, options: ByAgent | None = None
    ) -> tuple[ByAgent, ByAgent]:
        self.task.reset(seed=seed)
        self._running = True
        return self._observe(), {name: {} for name in self.agents}

    def step(self, actions: ByAgent) -> tuple[ByAgent, ...]:
        if not self.agents:
            if actions:
                raise InputError("no episode is running; call reset() first")
            return {}, {}, {}, {}, {}
        outcome = self.task.step(
            {name: np.asarray(action)[None] for name, action in actions.items()}
        )
        shared = [dict.fromkeys(self.agents, values.item()) for values in outcome[:3]]
        infos = {name: info_row(outcome.info, 0) for name in self.agents}
        if outcome.terminated[0] or outcome.truncated[0]:
            self._running = False
        return self._observe(), *shared, infos

    def render(self) -> NDArray[np.uint8] | None:
        return self._rendering.picture()

    def _observe(self) -> ByAgent:
        return {name: batch[0] for name, batch in self.task.observe().items()}


def parallel_env(
    env: PathLike,
    backend: str = "compiled",
    model: PathLike | None = None,
    render_mode: str | None = None,
    changes: Mapping[str, Any] | None = None,
) -> MultiAgentEnv:
    """A PettingZoo `ParallelEnv`, from a bundled environment's name or a TOML file."""
    return MultiAgentEnv(make_task(load_environment(env, model, changes), 1, backend), render_mode)


def _action_space(interface: Interface) -> Space[Any]:
    if interface.levels:
        return MultiDiscrete([interface.levels.count] * len(interface.actuators))
    return Box(np.array(interface.low, np.float32), np.array(interface.high, np.float32))
