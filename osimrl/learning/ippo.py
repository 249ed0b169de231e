"""Independent PPO: each agent learns by itself from its own observations and the shared reward."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from osimrl.learning.networks import ActorCritic
from osimrl.learning.precision import network_dtype, network_precision, optimiser_precision
from osimrl.learning.trainer import Episodes, Part
from osimrl.tasks.agents_file import AgentSettings, IppoSettings
from osimrl.tasks.task import Task

LEARNING_RATE_RANGE = 3e-5, 3e-3
MAX_GRADIENT_NORM = 1.0
VALUE_SCALE = 10.0  # the critic's output is the value over this


def advantages(
    rewards: Tensor,
    values: Tensor,
    next_values: Tensor,
    ended: Tensor,
    discount: float,
    decay: float,
) -> Tensor:
    """Generalised advantage estimates, over arrays of shape (steps, environments).

    `next_values` is 0 after a termination. After a time limit it is the value of the last
    observation of the episode that was cut short, since running out of time is no failure.
    """
    estimates = rewards + discount * next_values - values
    carry = discount * decay * ~ended
    for step in reversed(range(len(rewards) - 1)):
        estimates[step] += carry[step] * estimates[step + 1]
    return estimates


class Learner:
    """PPO for one agent."""

    def __init__(
        self,
        network: ActorCritic,
        settings: IppoSettings,
        agent: AgentSettings,
        random: torch.Generator,
    ) -> None:
        self.network, self.settings, self.random = network, settings, random
        self.agent, self.learning_rate = agent, settings.learning_rate
        # Muon on the hidden layers needs about a quarter fewer samples than Adam alone.
        layers = [*network.actor[:-1].modules(), *network.critic[:-1].modules()]
        hidden = [layer.weight for layer in layers if isinstance(layer, torch.nn.Linear)]
        rest = [each for each in network.parameters() if all(each is not own for own in hidden)]
        self.optimisers = {
            "muon": torch.optim.Muon(
                hidden, weight_decay=0, momentum=0.9, adjust_lr_fn="match_rms_adamw"
            ),
            "adam": torch.optim.Adam(rest, fused=True),
        }
        steps, count = settings.horizon, settings.environments
        inputs, outputs = network.input_size, len(network.log_deviation)
        self._inputs = torch.empty(steps + 1, count, inputs, dtype=network_dtype())
        self._actions = torch.empty(steps, count, outputs)
        self._noise = torch.empty(steps, count, outputs)
        self._observed: list[Tensor] = []
        self._cut_short: list[Tensor] = []

    def act(self, step: int, observations: NDArray[np.float32]) -> NDArray[np.float32]:
        self.see(step, observations)
        noise = self._noise[step].normal_(generator=self.random)
        mean = self.network.actor(self._inputs[step])
        self._actions[step] = mean + noise * self.network.log_deviation.exp()
        return self._actions[step].numpy()

    def see(self, step: int, observations: NDArray[np.float32]) -> None:
        raw = torch.from_numpy(observations)
        self._inputs[step] = self.network.scaler(raw)
        if step % 6 == 0:  # neighbouring steps add little to the statistics
            self._observed.append(raw)

    def see_cut_short(self, observations: NDArray[np.float32]) -> None:
        self._cut_short.append(self.network.scaler(torch.from_numpy(observations)))

    def improve(self, rewards: Tensor, terminated: Tensor, truncated: Tensor) -> None:
        settings, network = self.settings, self.network
        with torch.no_grad(), network_precision():
            values = self._value(self._inputs)
            next_values = values[1:] * ~terminated
            if self._cut_short:
                next_values[truncated] = self._value(torch.cat(self._cut_short))
        advantage = advantages(
            rewards,
            values[:-1],
            next_values,
            terminated | truncated,
            settings.discount,
            self.agent.gae_lambda,
        )
        targets = (advantage + values[:-1]).flatten()
        advantage = ((advantage - advantage.mean()) / (advantage.std() + 1e-8)).flatten()
        inputs, actions = self._inputs[:-1].flatten(0, 1), self._actions.flatten(0, 1)
        following, goes_on = self._inputs[1:].flatten(0, 1), ~(terminated | truncated).flatten()
        old_log_density = _log_density(self._noise.flatten(0, 1), network.log_deviation.detach())

        for _ in range(settings.epochs):
            for rows in torch.randperm(len(inputs), generator=self.random).chunk(
                settings.minibatches
            ):
                batch = inputs.index_select(0, rows)
                with network_precision():
                    mean, value = network.actor(batch).float(), self._value(batch)
                noise = (actions.index_select(0, rows) - mean) * (-network.log_deviation).exp()
                log_ratio = _log_density(noise, network.log_deviation) - old_log_density[rows]
                ratio, gain = log_ratio.exp(), advantage[rows]
                clipped = ratio.clamp(1 - settings.clip_range, 1 + settings.clip_range)
                loss = (
                    -torch.minimum(ratio * gain, clipped * gain).mean()
                    + 2 * ((value - targets[rows]) / VALUE_SCALE).square().mean()
                    - settings.entropy_bonus * network.log_deviation.sum()
                )
                if self.agent.smoothness:
                    with network_precision():
                        change = network.actor(following.index_select(0, rows)).float() - mean
                    loss += (
                        self.agent.smoothness * (change.square().sum(dim=1) * goes_on[rows]).mean()
                    )
                self._descend(loss)

        self._adapt_learning_rate(divergence=(ratio - 1 - log_ratio).mean().item())
        network.scaler.update(torch.cat(self._observed))
        self._observed, self._cut_short = [], []

    def _descend(self, loss: Tensor) -> None:
        self.network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), MAX_GRADIENT_NORM, foreach=True)
        for optimiser in self.optimisers.values():
            optimiser.param_groups[0]["lr"] = self.learning_rate
            with optimiser_precision():
                optimiser.step()

    def _value(self, inputs: Tensor) -> Tensor:
        return self.network.critic(inputs).squeeze(-1).float() * VALUE_SCALE

    def _adapt_learning_rate(self, divergence: float) -> None:
        target = self.settings.target_kl
        factor = 1 / 1.2 if divergence > 1.5 * target else 1.2 if divergence < target / 1.5 else 1
        self.learning_rate = float(np.clip(self.learning_rate * factor, *LEARNING_RATE_RANGE))


class Ippo:
    def __init__(
        self, task: Task, networks: Mapping[str, ActorCritic], settings: IppoSettings, seed: int
    ) -> None:
        self.task, self.settings, self.samples = task, settings, 0
        self.random = torch.Generator().manual_seed(seed)
        self.learners = {
            name: Learner(network, settings, task.agents[name].settings, self.random)
            for name, network in networks.items()
        }
        self.per_update = settings.environments * settings.horizon
        task.reset(seed=seed)

    def parts(self) -> dict[str, Part]:
        parts: dict[str, Part] = {}
        for number, learner in enumerate(self.learners.values()):
            parts[f"network{number}"] = learner.network
            parts |= {f"{kind}{number}": each for kind, each in learner.optimisers.items()}
        return parts

    def notes(self) -> dict[str, Any]:
        return {"learning_rates": [learner.learning_rate for learner in self.learners.values()]}

    def restore(self, notes: Mapping[str, Any]) -> None:
        for learner, rate in zip(self.learners.values(), notes["learning_rates"], strict=True):
            learner.learning_rate = rate

    def update(self, tally: Episodes) -> None:
        """Gather one horizon of experience, and let each agent learn from it."""
        task, outcomes = self.task, []
        if fade := self.settings.fade_imitation:
            task.imitation_left = float(np.interp(self.samples, sorted(fade), [1, 0]))
        with torch.no_grad(), network_precision():
            for step in range(self.settings.horizon):
                actions = {
                    name: task.agents[name].interface.from_unit(self.learners[name].act(step, seen))
                    for name, seen in task.observe().items()
                }
                outcome = task.step(actions)
                outcomes.append(outcome[:3])
                if outcome.truncated.any():
                    for name, seen in task.observe().items():
                        self.learners[name].see_cut_short(seen[outcome.truncated])
                ended = outcome.terminated | outcome.truncated
                tally.add(outcome)
                again = task.random.random(task.count) < self.settings.retry_chance
                task.reset(ended, retry=outcome.terminated & again)
            for name, seen in task.observe().items():
                self.learners[name].see(self.settings.horizon, seen)
        columns = [torch.from_numpy(np.array(column)) for column in zip(*outcomes, strict=True)]
        for learner in self.learners.values():
            learner.improve(*columns)
        self.samples += self.settings.horizon * task.count


def _log_density(noise: Tensor, log_deviation: Tensor) -> Tensor:
    """Of a Gaussian, without the constant, which cancels in ratios."""
    return -0.5 * noise.square().sum(dim=-1) - log_deviation.sum()
