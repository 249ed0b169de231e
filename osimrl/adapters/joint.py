"""All of a task's agents as one, for libraries that expect a single agent."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike, NDArray

from osimrl.errors import InputError
from osimrl.tasks.task import Outcome, Task

# No signal comes near this. Finite bounds keep the checkers of the RL libraries content.
_SIGNAL_LIMIT = 1e30


def observation_space(size: int) -> Box:
    return Box(-_SIGNAL_LIMIT, _SIGNAL_LIMIT, (size,), np.float32)


def info_row(info: dict[str, NDArray[Any]], row: int) -> dict[str, Any]:
    return {name: values[row].item() for name, values in info.items()}


class JointAgent:
    """Sees what any agent sees. Its actions are the agents' in turn.

    They span -1 to 1, unless the task has `plain_actions`.
    """

    def __init__(self, task: Task) -> None:
        self.task, agents = task, task.agents.values()
        self._rows = sorted({row for agent in agents for row in agent.signal_rows})
        self._edges = np.cumsum([len(agent.control_rows) for agent in agents])
        self.observation_names = [task.signal_names[row] for row in self._rows]
        self.action_names = [name for agent in agents for name in agent.interface.actuators]
        self.observation_space = observation_space(len(self._rows))
        ranges = np.hstack([[agent.interface.low, agent.interface.high] for agent in agents])
        self._plain = task.plain_actions and not any(agent.interface.levels for agent in agents)
        low, high = ranges if self._plain else np.ones_like(ranges) * [[-1], [1]]
        self.action_space = Box(low.astype(np.float32), high.astype(np.float32))

    def observe(self) -> NDArray[np.float32]:
        return np.ascontiguousarray(self.task.signals[self._rows].T)

    def step(self, actions: ArrayLike) -> Outcome:
        units, shape = np.asarray(actions), (self.task.count, len(self.action_names))
        if units.shape != shape:
            raise InputError(f"actions must have shape {shape}, not {units.shape}")
        shares = zip(
            self.task.agents.items(), np.split(units, self._edges[:-1], axis=1), strict=True
        )
        return self.task.step(
            {
                name: share if self._plain else agent.interface.from_unit(share)
                for (name, agent), share in shares
            }
        )
