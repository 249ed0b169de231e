"""A Gymnasium wrapper that adds a trained filter's state, or a history, to the observations."""

from typing import Any

import gymnasium
import numpy as np
import torch

from osimrl.adapters.gym import Batch, Info, SingleEnv
from osimrl.adapters.joint import observation_space
from osimrl.errors import InputError
from osimrl.files import PathLike
from osimrl.learning.memory import Recall
from osimrl.learning.policy import load_policy


class WithMemory(
    gymnasium.Wrapper[Batch, Batch, Batch, Batch], gymnasium.utils.RecordConstructorArgs
):
    """Appends what the memory of a shipped policy or a run folder makes of the episode so far."""

    def __init__(self, env: gymnasium.Env[Batch, Batch], policy: PathLike) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self, policy=policy)
        super().__init__(env)
        if not isinstance(core := env.unwrapped, SingleEnv):
            raise InputError("WithMemory wraps the environments of osimrl only")
        loaded = load_policy(policy)
        loaded.require_fit(core.task, policy)
        (name, network), *_ = loaded.networks.items()
        own = loaded.interfaces[name]
        if (own.observations, own.actuators) != (core.observation_names, core.action_names):
            raise InputError(f"The policy {policy} has its signals in another order")
        if network.memory is None:
            raise InputError(f"The policy {policy} has neither a filter nor a history")
        self._interface, size = loaded.interfaces[name], network.memory.outputs
        self._recall, self._plain = Recall(network.memory, self._interface), core.task.plain_actions
        self.observation_space = observation_space(len(self._interface.observations) + size)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Batch, Info]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._recall.reset()
        return self._extended(observation), info

    def step(self, action: Batch) -> tuple[Any, ...]:
        observation, *rest = self.env.step(action)
        unit = self._interface.to_unit(action) if self._plain else np.clip(action, -1, 1)
        self._recall.did(torch.tensor(unit, dtype=torch.float32))
        return self._extended(observation), *rest

    @torch.no_grad()
    def _extended(self, observation: Batch) -> Batch:
        state = self._recall.see(torch.from_numpy(observation))
        assert state is not None
        return np.concatenate([observation, state.numpy()])
