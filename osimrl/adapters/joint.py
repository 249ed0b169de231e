"""All of a task's agents as one, for libraries that expect a single agent."""

from itertools import accumulate, pairwise, starmap
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike, NDArray

from osimrl.errors import InputError
from osimrl.tasks.task import Task

# No signal comes near this. Finite bounds keep the checkers of the RL libraries content.
_SIGNAL_LIMIT = 1e30


def observation_space(size: int) -> Box:
    return Box(-_SIGNAL_LIMIT, _SIGNAL_LIMIT, (size,), np.float32)


def info_row(info: dict[str, NDArray[Any]], row: int) -> dict[str, Any]:
    return {name: values.item(row) for name, values in info.items()}


class JointAgent:
    """Sees what any agent sees. Its actions are the agents' in turn.

    They span -1 to 1, unless the task has `plain_actions`.
    """

    def __init__(self, task: Task) -> None:
        self.task, agents = task, task.agents.values()
        self._rows = np.unique(np.concatenate([agent.signal_rows for agent in agents]))
        edges = accumulate((len(agent.control_rows) for agent in agents), initial=0)
        self._shares = list(zip(agents, starmap(slice, pairwise(edges)), strict=True))
        self.observation_names = [task.signal_names[row] for row in self._rows]
        self.action_names = [name for agent in agents for name in agent.interface.actuators]
        self.observation_space = observation_space(len(self._rows))
        ranges = np.hstack([[agent.interface.low, agent.interface.high] for agent in agents])
        self._plain = task.plain_actions and not any(agent.interface.levels for agent in agents)
        low, high = ranges if self._plain else np.ones_like(ranges) * [[-1], [1]]
        self.action_space = Box(low.astype(np.float32), high.astype(np.float32))

    def observe(self) -> NDArray[np.float32]:
        signals = self.task.signals.T
        sees_all = signals.shape[1] == len(self._rows)
        return signals.copy() if sees_all else signals.take(self._rows, axis=1)

    def by_agent(self, actions: ArrayLike) -> dict[str, NDArray[Any]]:
        units, shape = np.asarray(actions, order="F"), (self.task.count, len(self.action_names))
        if units.shape != shape:
            raise InputError(f"actions must have shape {shape}, not {units.shape}")
        return {
            agent.name: units[:, own] if self._plain else agent.interface.from_unit(units[:, own])
            for agent, own in self._shares
        }
