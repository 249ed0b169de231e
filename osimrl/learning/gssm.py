"""A Gaussian state-space model, whose recurrent filter makes hidden states visible to an agent.

It follows Wannawas and Faisal. docs/hidden-fatigue.md lists where it departs from them.
"""

import torch
from torch import Tensor, nn
from torch.distributions import Normal, kl_divergence
from torch.nn.functional import softplus

from osimrl.learning.networks import InputScaler, Memory, perceptron
from osimrl.learning.replay import Replay
from osimrl.tasks.agents import Interface
from osimrl.tasks.agents_file import FilterSettings

_LEAST_DEVIATION = 0.01  # a simulation has no noise, so the likelihood would grow without end
_MEMBERS = 8
_MAX_GRADIENT_NORM = 1.0


class GatedTransition(nn.Module):
    """The original. A gate blends a linear step with a learned one; a layer gives the spread."""

    def __init__(self, size: int, actions: int, hidden: int) -> None:
        super().__init__()
        self.gate = perceptron([size + actions, hidden, size])
        self.proposal = perceptron([size + actions, hidden, size])
        self.linear, self.spread = nn.Linear(size, size), nn.Linear(size, size)
        nn.init.eye_(self.linear.weight)
        nn.init.zeros_(self.linear.bias)

    def forward(self, states: Tensor, actions: Tensor) -> Normal:
        given = torch.cat([states, actions], dim=-1)
        proposal = self.proposal(given)
        mean = torch.lerp(self.linear(states), proposal, self.gate(given).sigmoid())
        return _normal(mean, self.spread(proposal.relu()))


class EnsembleTransition(nn.Module):
    """A Gaussian fitted to several networks, each added to a fixed random one (Osband and others).

    Where there are no data, the random priors keep the members apart and the spread wide.
    """

    def __init__(self, size: int, actions: int, hidden: int) -> None:
        super().__init__()
        self.members = _Perceptrons(size + actions, hidden, size)
        self.priors = _Perceptrons(size + actions, hidden, size).requires_grad_(False)

    def forward(self, states: Tensor, actions: Tensor) -> Normal:
        given = torch.cat([states, actions], dim=-1).flatten(0, -2)
        steps = (self.members(given) + self.priors(given)).unflatten(1, states.shape[:-1])
        mean = steps.mean(dim=0)
        variance = (steps - mean).square().mean(dim=0) + _LEAST_DEVIATION**2
        return Normal(states + mean, variance.sqrt(), validate_args=False)


class _Perceptrons(nn.Module):
    """Several networks of one hidden layer, as one batch."""

    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()

        def drawn(rows: int, columns: int, fan_in: int) -> nn.Parameter:
            return nn.Parameter((2 * torch.rand(_MEMBERS, rows, columns) - 1) / fan_in**0.5)

        self.first, self.first_bias = drawn(inputs, hidden, inputs), drawn(1, hidden, inputs)
        self.last, self.last_bias = drawn(hidden, outputs, hidden), drawn(1, outputs, hidden)

    def forward(self, inputs: Tensor) -> Tensor:
        hidden = torch.baddbmm(self.first_bias, inputs.expand(_MEMBERS, -1, -1), self.first).relu()
        return torch.baddbmm(self.last_bias, hidden, self.last)


class Gssm(nn.Module):
    """Sequences have the shape (time, episodes, ...). An action is the one before its observation.

    With `sensor_noise`, the state is what is observed, give or take that standard deviation.
    """

    def __init__(
        self,
        observed: int,
        actions: int,
        settings: FilterSettings,
        sensor_noise: float | None = None,
    ) -> None:
        super().__init__()
        self.size, hidden, self._sensor_noise = settings.size, settings.hidden, sensor_noise
        self.recurrent = nn.GRU(observed + actions, hidden)
        self.carry = nn.Linear(self.size + actions, hidden)
        self.belief = nn.Linear(hidden, 2 * self.size)
        self.sensor = perceptron([self.size, hidden, 2 * observed])
        kind = EnsembleTransition if settings.transition == "ensemble" else GatedTransition
        self.transition = kind(self.size, actions, hidden)

    def filtered(self, state: Tensor, actions: Tensor, summary: Tensor) -> tuple[Tensor, ...]:
        """The next state's mean and raw spread, given the recurrent network's new `summary`."""
        combined = torch.tanh(self.carry(torch.cat([state, actions], dim=-1)) + summary) / 2
        return self.belief(combined).chunk(2, dim=-1)

    def loss(self, observations: Tensor, actions: Tensor, counts: Tensor) -> Tensor:
        """The negative log likelihood plus the KL divergence from the transitions, per step."""
        summaries, _ = self.recurrent(torch.cat([observations, actions], dim=-1))
        noises = torch.randn(*counts.shape, self.size)
        state, steps = torch.zeros_like(noises[0]), []
        for action, summary, noise in zip(actions, summaries, noises, strict=True):
            mean, spread = self.filtered(state, action, summary)
            deviation = _deviation(spread)
            state = torch.addcmul(mean, deviation, noise)
            steps.append((state, mean, deviation))
        states, means, deviations = map(torch.stack, zip(*steps, strict=True))
        if self._sensor_noise:
            sensed = Normal(states, self._sensor_noise)
        else:
            sensed = _normal(*self.sensor(states).chunk(2, dim=-1))
        believed = Normal(means[1:], deviations[1:], validate_args=False)
        surprise = kl_divergence(believed, self.transition(states[:-1], actions[1:])).sum(dim=-1)
        misfit = -sensed.log_prob(observations).sum(dim=-1)
        return ((misfit * counts).sum() + (surprise * counts[1:]).sum()) / counts.sum()

    def descend(self, optimiser: torch.optim.Optimizer, *sequences: Tensor) -> None:
        optimiser.zero_grad()
        self.loss(*sequences).backward()
        nn.utils.clip_grad_norm_(self.parameters(), _MAX_GRADIENT_NORM, foreach=True)
        optimiser.step()


class Filter(Memory):
    """The model's filter as an agent's memory: the state's mean, and then the recurrent summary."""

    def __init__(self, interface: Interface, settings: FilterSettings, scaler: InputScaler) -> None:
        super().__init__()
        self.settings, self.outputs = settings, settings.size
        self._sensed, self._scale = interface.sensed_columns, scaler.forward
        self.model = Gssm(len(self._sensed), len(interface.actuators), settings)

    def forward(self, state: Tensor | None, observations: Tensor, last_actions: Tensor) -> Tensor:
        given = torch.cat([self._scale(observations)[..., self._sensed], last_actions], dim=-1)
        sizes = [self.outputs, self.settings.hidden]
        mean, summary = (
            given.new_zeros(*given.shape[:-1], sum(sizes)) if state is None else state
        ).split(sizes, dim=-1)
        summary = torch.gru_cell(
            given.reshape(-1, given.shape[-1]),
            summary.reshape(-1, sizes[1]),
            *self.model.recurrent.parameters(),
        ).reshape(summary.shape)
        return torch.cat([self.model.filtered(mean, last_actions, summary)[0], summary], dim=-1)

    def learn(self, optimiser: torch.optim.Optimizer, replay: Replay, rounds: int) -> None:
        """One more round of updates, each from short stretches of many episodes.

        The rate falls, since the agent must follow every change in what the state means.
        """
        rate = self.settings.learning_rate * 0.5 ** (rounds / self.settings.half_life)
        optimiser.param_groups[0]["lr"] = rate
        steps, offsets = replay.steps(), torch.arange(self.settings.window_steps)[:, None]
        for _ in range(self.settings.updates):
            firsts = steps[torch.randint(len(steps), (self.settings.windows,))]
            rows = (firsts + offsets).minimum(replay.ends[firsts])
            sensed = self._scale(replay.observations[rows])[..., self._sensed]
            self.model.descend(
                optimiser, sensed, replay.last_actions(rows), rows == firsts + offsets
            )


def _deviation(spread: Tensor) -> Tensor:
    return softplus(spread - 1) + _LEAST_DEVIATION


def _normal(mean: Tensor, spread: Tensor) -> Normal:
    return Normal(mean, _deviation(spread), validate_args=False)
