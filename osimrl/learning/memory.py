"""A short history as an agent's memory, and the use of any memory from step to step."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from osimrl.learning.networks import InputScaler, Memory
from osimrl.tasks.agents import Interface


class History(Memory):
    """The last few observations, without their targets, and the action that followed each."""

    def __init__(self, interface: Interface, steps: int, scaler: InputScaler) -> None:
        super().__init__()
        self._sensed, self._scale = interface.sensed_columns, scaler.forward
        self._steps, self._width = steps, len(self._sensed) + len(interface.actuators)
        self.outputs = steps * self._width

    def forward(self, state: Tensor | None, observations: Tensor, last_actions: Tensor) -> Tensor:
        now = self._scale(observations)[..., self._sensed]  # it waits at the end of the state
        if state is None:
            return torch.cat([now, last_actions] * self._steps + [now], dim=-1)
        return torch.cat([state[..., self._width :], last_actions, now], dim=-1)


class Recall:
    """The running state of a memory, for one environment or a batch. It may have none."""

    def __init__(self, memory: Memory | None, interface: Interface) -> None:
        self._memory, self._idle = memory, torch.from_numpy(interface.idle)
        self._state: Tensor | None = None
        self._last, self._beginning = self._idle, np.zeros((), bool)

    @property
    def shown(self) -> Tensor | None:
        """The part of the state that the networks got last."""
        if self._memory is None or self._state is None:
            return None
        return self._state[..., : self._memory.outputs]

    def reset(self, which: NDArray[np.bool_] | None = None) -> None:
        if which is None or self._state is None:
            self._state, self._beginning = None, np.zeros((), bool)
        else:
            self._beginning = self._beginning | which

    def see(self, observations: Tensor) -> Tensor | None:
        if self._memory is None:
            return None
        idle = self._idle.expand(*observations.shape[:-1], -1)
        if self._state is None or self._state.shape[:-1] != observations.shape[:-1]:
            self._state = self._memory(None, observations, idle)
        else:
            self._state = self._memory(self._state, observations, self._last)
            if self._beginning.any():
                fresh = self._memory(None, observations, idle)
                self._state = fresh.where(torch.tensor(self._beginning)[..., None], self._state)
        self._beginning = np.zeros((), bool)
        return self.shown

    def did(self, actions: Tensor) -> None:
        """From -1 to 1."""
        self._last = actions
