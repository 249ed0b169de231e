"""Proximal policy optimisation for one agent."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from osimrl.learning.descent import Descent
from osimrl.learning.networks import ActorCritic
from osimrl.learning.precision import network_dtype
from osimrl.learning.trainer import Part
from osimrl.tasks.agents_file import AgentSettings, IppoSettings

LEARNING_RATE_RANGE = 3e-5, 3e-3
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


def clipped_slopes(
    settings: IppoSettings,
    mean: Tensor,
    log_deviation: Tensor,
    actions: Tensor,
    old_log_density: Tensor,
    gains: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    """The slopes of PPO's loss in the mean and the log deviation, and the log ratios.

    The loss is minus the mean of min(ratio * gain, clipped ratio * gain), less the entropy bonus.
    """
    precision = (-log_deviation).exp_()
    noise = (actions - mean).mul_(precision)
    squares = noise.square()
    log_ratio = _log_density(squares, log_deviation).sub_(old_log_density)
    ratio = log_ratio.exp()
    clipped = (ratio - 1).mul_(gains.sign()) > settings.clip_range
    weights = ratio.mul_(gains).mul_(-1 / len(gains)).masked_fill_(clipped, 0)
    by_deviation = weights @ squares.sub_(1) - settings.entropy_bonus
    return noise.mul_(weights[:, None]).mul_(precision), by_deviation, log_ratio


class Lessons(NamedTuple):
    """The work of one update. Neither part needs the other, so they can run side by side."""

    actor: Callable[[], None]
    critic: Callable[[], None]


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
        self._log_deviation = network.log_deviation.detach()
        self._actor = Descent(network.actor, network.log_deviation)
        self._critic = Descent(network.critic)

    def parts(self, number: int) -> dict[str, Part]:
        parts: dict[str, Part] = {f"network{number}": self.network}
        for kind, moments in (
            ("muon", self._actor.muon_moments + self._critic.muon_moments),
            ("adam", self._actor.adam_moments + self._critic.adam_moments),
        ):
            parts |= {f"{kind}{number}.{k}": each for k, each in enumerate(moments)}
        return parts

    def restore(self, learning_rate: float) -> None:
        self.learning_rate = learning_rate
        self._actor.refresh()
        self._critic.refresh()

    def begin(self) -> None:
        """With new arrays, since the critic may still be learning from the last ones."""
        steps, count, network = self.settings.horizon, self.settings.environments, self.network
        self._inputs = torch.empty(steps + 1, count, network.input_size, dtype=network_dtype())
        self._noise = torch.randn(steps, count, len(network.log_deviation), generator=self.random)
        self._actions = self._noise * self._log_deviation.exp()
        self._observed: list[Tensor] = []
        self._cut_short: list[Tensor] = []

    def act(self, step: int, observations: NDArray[np.float32]) -> NDArray[np.float32]:
        mean = self._actor.activity(self.see(step, observations))[-1]
        return self._actions[step].add_(mean).numpy()

    def see(self, step: int, observations: NDArray[np.float32]) -> Tensor:
        raw = torch.from_numpy(observations)
        if step % 6 == 0:  # neighbouring steps add little to the statistics
            self._observed.append(raw)
        return self._inputs[step].copy_(self.network.scaler(raw))

    def see_cut_short(self, observations: NDArray[np.float32]) -> None:
        self._cut_short.append(torch.from_numpy(observations))

    def lessons(
        self, rewards: Tensor, terminated: Tensor, truncated: Tensor, diverged: Tensor
    ) -> Lessons:
        settings, network, ended = self.settings, self.network, terminated | truncated
        values = self._value(self._inputs)
        next_values = values[1:] * ~terminated
        if self._cut_short:
            last = network.scaler(torch.cat(self._cut_short))
            next_values[truncated] = self._value(last.to(self._inputs.dtype))
        rewards = rewards.where(~diverged, values[:-1])  # what was expected, which teaches nothing
        gains = advantages(
            rewards, values[:-1], next_values, ended, settings.discount, self.agent.gae_lambda
        )
        orders = [
            torch.randperm(ended.numel(), generator=self.random) for _ in range(settings.epochs)
        ]
        batches = [rows for order in orders for rows in order.chunk(settings.minibatches)]
        inputs, targets = self._inputs.flatten(0, 1), (gains + values[:-1]).flatten()
        return Lessons(
            partial(self._teach_actor, batches, inputs, gains.flatten(), ~ended.flatten()),
            partial(self._teach_critic, batches, inputs, targets, self.learning_rate),
        )

    def _teach_actor(
        self, batches: list[Tensor], inputs: Tensor, gains: Tensor, goes_on: Tensor
    ) -> None:
        settings, actions, smoothness = (
            self.settings,
            self._actions.flatten(0, 1),
            self.agent.smoothness,
        )
        gains = (gains - gains.mean()) / (gains.std() + 1e-8)
        old = _log_density(self._noise.flatten(0, 1).square(), self._log_deviation)
        for rows in batches:
            seen = torch.cat([rows, rows + settings.environments]) if smoothness else rows
            activity = self._actor.activity(inputs.index_select(0, seen))
            mean, later = activity[-1].float().tensor_split([len(rows)])
            taken = actions.index_select(0, rows), old.take(rows), gains.take(rows)
            by_mean, by_deviation, log_ratio = clipped_slopes(
                settings, mean, self._log_deviation, *taken
            )
            if smoothness:  # the loss has this times the mean of the squared change in one step
                pull = (later - mean) * (goes_on[rows, None] * (2 * smoothness / len(rows)))
                by_mean = torch.cat([by_mean - pull, pull])
            gradients = self._actor.gradients(activity, by_mean)
            self._actor.step([by_deviation, *gradients], self.learning_rate)
        self._adapt_learning_rate(divergence=(log_ratio.expm1() - log_ratio).mean().item())
        self.network.scaler.update(torch.cat(self._observed))

    def _teach_critic(
        self, batches: list[Tensor], inputs: Tensor, targets: Tensor, learning_rate: float
    ) -> None:
        """The loss is twice the mean square of its output's error."""
        wanted = targets[:, None] / VALUE_SCALE
        for rows in batches:
            activity = self._critic.activity(inputs.index_select(0, rows))
            slope = (activity[-1] - wanted.take(rows[:, None])).mul_(4 / len(rows))
            self._critic.step(self._critic.gradients(activity, slope), learning_rate)

    def _value(self, inputs: Tensor) -> Tensor:
        return self._critic.activity(inputs)[-1].squeeze(-1).float() * VALUE_SCALE

    def _adapt_learning_rate(self, divergence: float) -> None:
        target = self.settings.target_kl
        factor = 1 / 1.2 if divergence > 1.5 * target else 1.2 if divergence < target / 1.5 else 1
        self.learning_rate = float(np.clip(self.learning_rate * factor, *LEARNING_RATE_RANGE))


def _log_density(squared_noise: Tensor, log_deviation: Tensor) -> Tensor:
    """Of a Gaussian, without the constant, which cancels in ratios."""
    return squared_noise.sum(dim=-1).mul_(-0.5).sub_(log_deviation.sum())
