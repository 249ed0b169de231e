"""An agent's view of a task: the signals it observes, and how its actions become controls."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from osimrl.errors import InputError
from osimrl.names import select
from osimrl.settings import Settings
from osimrl.tasks.agents_file import AgentSettings, AgentsFile, Levels

Ranges = Mapping[str, tuple[float, float]]  # of what agents drive, by name


class Interface(Settings):
    """What a policy and an environment must agree on."""

    observations: list[str]
    actuators: list[str]
    low: list[float]  # the range of each control
    high: list[float]
    levels: Levels | None
    excitation_power: float = 3.0

    @property
    def goals(self) -> list[tuple[int, int]]:
        """The columns of each observed angle.NAME that has a target.NAME, and of that target."""
        column = {name: index for index, name in enumerate(self.observations)}
        wanted = {name: name.replace("angle.", "target.", 1) for name in column}
        return [(column[a], column[t]) for a, t in wanted.items() if a != t and t in column]

    @property
    def sensed_columns(self) -> list[int]:
        """Those that tell of the body, and not of what it should do."""
        return [k for k, name in enumerate(self.observations) if not name.startswith("target.")]

    @property
    def idle(self) -> NDArray[np.float32]:
        """A learner's output that asks for nothing."""
        zeros = np.zeros(len(self.actuators), np.float32)
        return zeros if self.levels else self.to_unit(zeros)

    def from_unit(self, unit: NDArray[Any]) -> NDArray[Any]:
        """The action for a learner's output, whose useful range is -1 to 1."""
        if np.isnan(unit).any():
            raise InputError(f"actions for {', '.join(self.actuators)} hold NaN, which is refused")
        return np.asarray(
            self.stretched(unit, self.ranges), np.int64 if self.levels else np.float32
        )

    def stretched(self, unit: Any, ranges: Any) -> Any:
        """`from_unit` for arrays or tensors, with `ranges` of the same kind."""
        share = (unit.clip(-1, 1) + 1) / 2
        if self.levels:
            return (share * (self.levels.count - 1)).round()
        low, high, power = ranges[0], ranges[1], ranges[2]
        return low + share**power * (high - low)

    @property
    def ranges(self) -> NDArray[np.float32]:
        """The rows are each control's least and greatest value, and the power between them."""
        return _ranges(tuple(self.low), tuple(self.high), self.excitation_power)

    def to_unit(self, action: NDArray[Any]) -> NDArray[np.float32]:
        """The inverse of `from_unit`."""
        if self.levels:
            return np.asarray(action * (2 / (self.levels.count - 1)) - 1, np.float32)
        low, high, power = self.ranges
        share = np.clip((action - low) / (high - low), 0, 1) ** (1 / power)
        return np.asarray(2 * share - 1, np.float32)

    def controls(self, action: NDArray[Any]) -> NDArray[Any]:
        if not self.levels:
            return action
        count = self.levels.count
        whole = action.dtype.kind in "iu" or (action == np.rint(action)).all()
        if not (whole and action.min() >= 0 and action.max() < count):
            raise InputError(
                f"commands for {', '.join(self.actuators)} must be whole numbers from 0 to "
                f"{count - 1} (NaN is refused)"
            )
        return _level_values(count, self.levels.largest, self.levels.power)[action.astype(np.intp)]


@cache
def _ranges(lows: tuple[float, ...], highs: tuple[float, ...], power: float) -> NDArray[np.float32]:
    return np.array([lows, highs, [1.0 if low < 0 else power for low in lows]], np.float32)


@cache
def _level_values(count: int, largest: float, power: float) -> NDArray[np.float64]:
    signed = np.arange(count) * (2 / (count - 1)) - 1
    return np.asarray(largest * np.sign(signed) * abs(signed) ** power)


class Agent:
    def __init__(
        self,
        name: str,
        settings: AgentSettings,
        signals: list[str],
        controls: Ranges,
        file: Path,
    ) -> None:
        self.name, self.settings, place = name, settings, f"{file}: agent '{name}'"
        self.signal_rows = np.array(
            select(settings.observes, signals, f"{place} observes"), np.intp
        )
        names = list(controls)
        self.control_rows = np.array(select(settings.actuators, names, f"{place} drives"), np.intp)
        driven = [names[row] for row in self.control_rows]
        self.interface = Interface(
            observations=[signals[row] for row in self.signal_rows],
            actuators=driven,
            low=[_finite(controls[name][0], -1.0) for name in driven],
            high=[_finite(controls[name][1], 1.0) for name in driven],
            levels=settings.levels,
            excitation_power=settings.excitation_power,
        )

    def take_order_of(self, other: Interface) -> None:
        """See and drive in the order of a policy, if that is all in which the two differ."""
        own = self.interface
        if (sorted(own.observations), sorted(own.actuators)) != (
            sorted(other.observations),
            sorted(other.actuators),
        ):
            return
        seen = [own.observations.index(name) for name in other.observations]
        driven = [own.actuators.index(name) for name in other.actuators]
        self.signal_rows, self.control_rows = self.signal_rows[seen], self.control_rows[driven]
        ranges = {end: [getattr(own, end)[k] for k in driven] for end in ("low", "high")}
        names = {"observations": other.observations, "actuators": other.actuators}
        self.interface = own.model_copy(update=names | ranges)

    def controls(self, action: ArrayLike, count: int) -> NDArray[Any]:
        action, shape = np.asarray(action), (count, len(self.control_rows))
        if action.shape != shape:
            raise InputError(
                f"actions of '{self.name}' must have shape {shape}, not {action.shape}"
            )
        return self.interface.controls(action)


def build_agents(
    settings: AgentsFile, signals: list[str], controls: Ranges, file: Path
) -> dict[str, Agent]:
    agents = {
        name: Agent(name, each, signals, controls, file) for name, each in settings.agents.items()
    }
    for row, control in enumerate(controls):
        owners = [name for name, agent in agents.items() if row in agent.control_rows]
        if len(owners) != 1:
            raise InputError(
                f"{file}: the model's actuator '{control}' must belong to one agent, "
                f"but belongs to {' and '.join(owners) or 'none'}"
            )
    return agents


def _finite(bound: float, otherwise: float) -> float:
    return bound if np.isfinite(bound) else otherwise
