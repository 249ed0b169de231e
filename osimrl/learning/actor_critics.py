"""Stable-Baselines3's SAC, TD3 and DDPG, fed from our replay buffer. SAC-CQL adds a penalty."""

from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np
import torch
from stable_baselines3 import DDPG, SAC, TD3
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import ReplayBufferSamples
from torch import Tensor, nn

from osimrl.learning.networks import InputScaler, Memory, Network
from osimrl.learning.replay import Batch, Draw
from osimrl.learning.trainer import Part
from osimrl.tasks.agents_file import OffPolicySettings

_ALGORITHMS: dict[str, Any] = {"sac": SAC, "td3": TD3, "ddpg": DDPG}
_CQL_DRAWS = 2  # actions of each kind, uniform and the policy's, for each row
_CQL_ROWS = 64  # of a batch, from which the penalty is estimated; all would triple the work


class Sb3Network(Network):
    """Holds the algorithm's own actor and critics, and their targets."""

    def __init__(
        self, scaler: InputScaler, memory: Memory | None, layers: list[int], outputs: int, kind: str
    ) -> None:
        super().__init__(scaler, memory)
        spaces: gymnasium.Env[Any, Any] = gymnasium.Env()  # it is never stepped
        spaces.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (self.input_size,))
        spaces.action_space = gymnasium.spaces.Box(-1, 1, (outputs,))
        options = {"net_arch": list(layers), "optimizer_kwargs": {"fused": True}}
        self.algorithm = _ALGORITHMS[kind](
            "MlpPolicy", spaces, buffer_size=1, policy_kwargs=options, device="cpu"
        )
        self.policy = self.algorithm.policy

    def forward(self, inputs: Tensor) -> Tensor:
        actor = self.policy.actor
        if isinstance(self.algorithm, SAC):
            return actor.mu(actor.latent_pi(inputs)).tanh()
        return actor.mu(inputs)


class Sb3Learner:
    """Stands in for the algorithm's replay buffer, and calls its `train`."""

    def __init__(
        self,
        network: Sb3Network,
        settings: OffPolicySettings,
        draw: Draw,
        noise: float,
        conservative: bool,
    ) -> None:
        self._draw = draw
        self.network, self.settings, self._noise = network, settings, noise
        self._algorithm = algorithm = network.algorithm
        algorithm.gamma, algorithm.tau = settings.discount, settings.target_rate
        algorithm.replay_buffer = self
        algorithm.set_logger(Logger(None, []))
        self.optimisers = {"actor": algorithm.actor.optimizer, "critic": algorithm.critic.optimizer}
        self._extras = nn.Module()
        self._extras.register_buffer("updates", torch.zeros((), dtype=torch.int64))
        if isinstance(algorithm, SAC):
            assert algorithm.log_ent_coef is not None
            algorithm.log_ent_coef.data.fill_(np.log(settings.temperature))
            self._extras.register_buffer("log_temperature", algorithm.log_ent_coef.data)
            self.optimisers["temperature"] = algorithm.ent_coef_optimizer
        elif not isinstance(algorithm, DDPG):
            algorithm.target_policy_noise = settings.target_noise
        if conservative:
            algorithm.critic.optimizer.register_step_pre_hook(self._add_conservatism)
        self._batches: Iterator[Batch] = iter(())

    def parts(self) -> dict[str, Part]:
        return {"extras": self._extras}

    def explore(self, inputs: Tensor, samples: int) -> Tensor:
        if isinstance(self._algorithm, SAC):
            return self._algorithm.actor(inputs)
        best = self.network(inputs)
        return (best + self._noise * torch.randn_like(best)).clamp(-1, 1)

    def learn(self, count: int) -> None:
        algorithm, rate = self._algorithm, self.optimisers["actor"].param_groups[0]["lr"]
        self._batches, updates = self._draw(count), self._extras.get_buffer("updates")
        algorithm.lr_schedule, algorithm._n_updates = lambda _: rate, int(updates)
        algorithm.train(count, self.settings.batch_size)
        updates += count

    def sample(self, *_: Any, **__: Any) -> ReplayBufferSamples:
        self._batch = batch = next(self._batches)
        ended, rewards = 1 - batch.goes_on, self.settings.reward_scale * batch.rewards
        return ReplayBufferSamples(
            batch.inputs, batch.actions, batch.next_inputs, ended[:, None], rewards[:, None]
        )

    def _add_conservatism(self, *_: Any) -> None:
        """CQL(H): lower a soft maximum of the values over actions, and raise the data's."""
        inputs, actions = self._batch.inputs[-_CQL_ROWS:], self._batch.actions[-_CQL_ROWS:]
        with torch.no_grad():
            own, log_density = self._algorithm.actor.action_log_prob(inputs.repeat(_CQL_DRAWS, 1))
            tried = torch.cat([actions, own, torch.empty_like(own).uniform_(-1, 1)])
            uniform = torch.full_like(log_density, -actions.shape[1] * np.log(2))
            log_density = torch.cat([log_density, uniform]).view(2 * _CQL_DRAWS, -1, 1)
        with torch.enable_grad():
            values = self._algorithm.critic(inputs.repeat(1 + 2 * _CQL_DRAWS, 1), tried)
            values = torch.cat(values, dim=1).unflatten(0, (-1, len(inputs)))
            gap = (values[1:] - log_density).logsumexp(dim=0) - values[0]
            (self.settings.conservatism * gap.mean(dim=0).sum()).backward()
