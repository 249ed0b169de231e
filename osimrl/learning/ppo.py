"""Proximal policy optimisation for one agent."""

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
# The input statistics then hold still. A change in them changes the policy behind PPO's back: a few
# falls widen them, a skilled walker then answers too weakly, and it falls for good.
SCALING_UPDATES = 400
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


class Rollout:
    """One horizon of an agent's experience. The arrays are filled anew and never replaced."""

    def __init__(self, network: ActorCritic, settings: IppoSettings) -> None:
        steps, count = settings.horizon, settings.environments
        self.inputs = torch.zeros(steps + 1, count, network.input_size, dtype=network_dtype())
        self.noise, self.actions = torch.zeros(2, steps, count, len(network.log_deviation))
        self.gains, self.targets, self.goes_on = torch.zeros(3, steps * count)
        self.orders = torch.zeros(settings.epochs, steps * count, dtype=torch.int64)
        self._minibatches = settings.minibatches

    def batches(self) -> list[Tensor]:
        return [rows for order in self.orders for rows in order.chunk(self._minibatches)]


class Learner:
    """Call `begin`, `act` for each step, `judge`, both `teach` methods, and `adapt`.

    Those two need nothing of each other, and change only tensors, so they can run elsewhere.
    """

    def __init__(self, network: ActorCritic, settings: IppoSettings, agent: AgentSettings) -> None:
        self.network, self.settings = network, settings
        self.agent, self.learning_rate = agent, settings.learning_rate
        self._log_deviation = network.log_deviation.detach()
        self._actor = Descent(network.actor, network.log_deviation)
        self._critic = Descent(network.critic)
        # Two take turns, since the critic may still be learning from the last one.
        self._rollouts = [Rollout(network, settings) for _ in range(2)]
        self._observed: list[Tensor] = []
        self._cut_short: list[Tensor] = []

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

    def begin(self, turn: int, random: torch.Generator) -> None:
        self._rollout = rollout = self._rollouts[turn]
        rollout.noise.normal_(generator=random)
        torch.mul(rollout.noise, self._log_deviation.exp(), out=rollout.actions)

    def act(self, step: int, observations: NDArray[np.float32]) -> NDArray[np.float32]:
        mean = self._actor.activity(self.see(step, observations))[-1]
        return self._rollout.actions[step].add_(mean).numpy()

    def see(self, step: int, observations: NDArray[np.float32]) -> Tensor:
        raw = torch.from_numpy(observations)
        if step % 6 == 0:  # neighbouring steps add little to the statistics
            self._observed.append(raw)
        return self._rollout.inputs[step].copy_(self.network.scaler(raw))

    def see_cut_short(self, observations: NDArray[np.float32]) -> None:
        self._cut_short.append(torch.from_numpy(observations))

    def judge(self, outcomes: list[Tensor], random: torch.Generator) -> None:
        rewards, terminated, truncated, diverged = outcomes
        rollout, scaler, ended = self._rollout, self.network.scaler, terminated | truncated
        values = self._value(rollout.inputs)
        next_values = values[1:] * ~terminated
        if self._cut_short:
            last = scaler(torch.cat(self._cut_short))
            next_values[truncated] = self._value(last.to(rollout.inputs.dtype))
        rewards = rewards.where(~diverged, values[:-1])  # what was expected, which teaches nothing
        decay = self.settings.discount, self.agent.gae_lambda
        gains = advantages(rewards, values[:-1], next_values, ended, *decay).flatten()
        rollout.gains[:] = (gains - gains.mean()) / (gains.std() + 1e-8)
        rollout.targets[:] = (gains + values[:-1].flatten()) / VALUE_SCALE
        rollout.goes_on[:] = ~ended.flatten()
        for order in rollout.orders:
            torch.randperm(len(order), generator=random, out=order)
        if scaler.updates < SCALING_UPDATES:
            scaler.update(torch.cat(self._observed))
        self._observed, self._cut_short = [], []

    def teach_actor(self, turn: int, learning_rate: float) -> float:
        """Returns the KL divergence from the policy that acted."""
        rollout, settings, smoothness = self._rollouts[turn], self.settings, self.agent.smoothness
        inputs, actions = rollout.inputs.flatten(0, 1), rollout.actions.flatten(0, 1)
        gains, goes_on = rollout.gains, rollout.goes_on
        old = _log_density(rollout.noise.flatten(0, 1).square(), self._log_deviation)
        for rows in rollout.batches():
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
            self._actor.step([by_deviation, *gradients], learning_rate)
        return (log_ratio.expm1() - log_ratio).mean().item()

    def teach_critic(self, turn: int, learning_rate: float) -> None:
        """The loss is twice the mean square of its output's error."""
        rollout = self._rollouts[turn]
        for rows in rollout.batches():
            activity = self._critic.activity(rollout.inputs.flatten(0, 1).index_select(0, rows))
            slope = (activity[-1] - rollout.targets.take(rows[:, None])).mul_(4 / len(rows))
            self._critic.step(self._critic.gradients(activity, slope), learning_rate)

    def adapt(self, divergence: float) -> None:
        target = self.settings.target_kl
        factor = 1 / 1.2 if divergence > 1.5 * target else 1.2 if divergence < target / 1.5 else 1
        self.learning_rate = float(np.clip(self.learning_rate * factor, *LEARNING_RATE_RANGE))

    def _value(self, inputs: Tensor) -> Tensor:
        return self._critic.activity(inputs)[-1].squeeze(-1).float() * VALUE_SCALE


def _log_density(squared_noise: Tensor, log_deviation: Tensor) -> Tensor:
    """Of a Gaussian, without the constant, which cancels in ratios."""
    return squared_noise.sum(dim=-1).mul_(-0.5).sub_(log_deviation.sum())
