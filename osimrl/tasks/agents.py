"""An agent's view of a task: the signals it observes, and how its actions become controls."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from osimrl.errors import InputError
from osimrl.model.outline import Control
from osimrl.names import select
from osimrl.settings import Settings
from osimrl.tasks.config import AgentSettings, AgentsFile, Levels

# Muscles work mostly at low excitation, so a learner's range is stretched there: 0 means 1/8.
_EXCITATION_POWER = 3


class Interface(Settings):
    """What a policy and an environment must agree on."""

    observations: list[str]
    actuators: list[str]
    low: list[float]  # the range of each control
    high: list[float]
    levels: Levels | None

    def from_unit(self, unit: NDArray[Any]) -> NDArray[Any]:
        """The action for a learner's output, whose useful range is -1 to 1."""
        if np.isnan(unit).any():
            raise InputError(f"actions for {', '.join(self.actuators)} hold NaN, which is refused")
        share = (np.clip(unit, -1, 1) + 1) / 2
        if self.levels:
            return np.rint(share * (self.levels.count - 1)).astype(np.int64)
        low, high = np.array([self.low, self.high], np.float32)
        share = np.where(low < 0, share, share**_EXCITATION_POWER)
        return np.asarray(low + share * (high - low), np.float32)

    def controls(self, action: NDArray[Any]) -> NDArray[Any]:
        if not self.levels:
            return action
        count = self.levels.count
        if not np.all((action >= 0) & (action < count) & (action == np.rint(action))):
            raise InputError(
                f"commands for {', '.join(self.actuators)} must be whole numbers from 0 to "
                f"{count - 1} (NaN is refused)"
            )
        signed = action * (2 / (count - 1)) - 1
        return np.asarray(self.levels.largest * np.sign(signed) * abs(signed) ** self.levels.power)


class Agent:
    def __init__(
        self,
        name: str,
        settings: AgentSettings,
        signals: list[str],
        controls: list[Control],
        file: Path,
    ) -> None:
        self.name, self.settings, place = name, settings, f"{file}: agent '{name}'"
        self.signal_rows = select(settings.observes, signals, f"{place} observes")
        self.control_rows = select(
            settings.actuators, [c.name for c in controls], f"{place} drives"
        )
        driven = [controls[row] for row in self.control_rows]
        self.interface = Interface(
            observations=[signals[row] for row in self.signal_rows],
            actuators=[control.name for control in driven],
            low=[_finite(control.range[0], -1.0) for control in driven],
            high=[_finite(control.range[1], 1.0) for control in driven],
            levels=settings.levels,
        )

    def controls(self, action: ArrayLike, count: int) -> NDArray[Any]:
        action, shape = np.asarray(action), (count, len(self.control_rows))
        if action.shape != shape:
            raise InputError(
                f"actions of '{self.name}' must have shape {shape}, not {action.shape}"
            )
        return self.interface.controls(action)


def build_agents(
    settings: AgentsFile, signals: list[str], controls: list[Control], file: Path
) -> dict[str, Agent]:
    agents = {
        name: Agent(name, each, signals, controls, file) for name, each in settings.agents.items()
    }
    for row, control in enumerate(controls):
        owners = [name for name, agent in agents.items() if row in agent.control_rows]
        if len(owners) != 1:
            raise InputError(
                f"{file}: the model's actuator '{control.name}' must belong to one agent, "
                f"but belongs to {' and '.join(owners) or 'none'}"
            )
    return agents


def _finite(bound: float, otherwise: float) -> float:
    return bound if np.isfinite(bound) else otherwise
