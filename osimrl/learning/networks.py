"""The parts that all learners' networks share, and IPPO's network."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import torch
from torch import Tensor, nn

INPUT_LIMIT = 6.0  # standard deviations
_SMALLEST_VARIANCE = 1e-4
_STATISTICS_MEMORY = 200  # updates; older inputs fade, since the policy changes what it meets


class InputScaler(nn.Module):
    """Running mean and variance of the observations. Stored with the weights.

    For each (angle, target) pair of columns in `goals` it appends the error, squashed to `width`.
    A network resolves a degree far sooner from that than from the two angles.
    """

    mean: Tensor
    variance: Tensor
    updates: Tensor

    def __init__(self, size: int, goals: Sequence[tuple[int, int]] = (), width: float = 0) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("variance", torch.ones(size))
        self.register_buffer("updates", torch.zeros(()))
        self._angles, self._targets = [a for a, _ in goals if width], [t for _, t in goals if width]
        self._width, self.outputs = width, size + len(self._angles)

    @property
    def deviation(self) -> Tensor:
        return (self.variance + _SMALLEST_VARIANCE).sqrt()

    def forward(self, observations: Tensor) -> Tensor:
        scaled = (observations - self.mean).div_(self.deviation).clamp_(-INPUT_LIMIT, INPUT_LIMIT)
        if not self._angles:
            return scaled
        errors = observations[..., self._targets] - observations[..., self._angles]
        return torch.cat([scaled, 2 * torch.tanh(errors / self._width)], dim=-1)

    def update(self, observations: Tensor) -> None:
        share = 1 / self.updates.add_(1).clamp(max=_STATISTICS_MEMORY)
        mean = observations.mean(dim=0)
        variance = (observations - mean).square_().mean(dim=0)
        self.variance.lerp_(variance + (1 - share) * (mean - self.mean).square(), share)
        self.mean.lerp_(mean, share)


class Memory(nn.Module):
    """What an agent keeps of the past. Its state is one row of numbers for each episode."""

    outputs: int  # the first so many numbers of the state go to the networks

    def forward(self, state: Tensor | None, observations: Tensor, last_actions: Tensor) -> Tensor:
        """The next state, from raw observations and unit actions. None begins an episode."""
        raise NotImplementedError


class Network(nn.Module):
    """One agent's networks. Calling it turns its inputs into the best action, from -1 to 1."""

    def __init__(self, scaler: InputScaler, memory: Memory | None = None) -> None:
        super().__init__()
        self.scaler, self.memory = scaler, memory
        self.input_size = scaler.outputs + (memory.outputs if memory else 0)

    def inputs(self, observations: Tensor, remembered: Tensor | None) -> Tensor:
        scaled = self.scaler(observations)
        if self.memory is None or remembered is None:
            return scaled
        return torch.cat([scaled, remembered[..., : self.memory.outputs]], dim=-1)

    def weights(self) -> list[Tensor]:
        """Those that a warm start may blend with new ones."""
        kept = ("memory.", "log_deviation")
        return [each for name, each in self.named_parameters() if not name.startswith(kept)]


class ActorCritic(Network):
    """A Gaussian policy over actions that span -1 to 1, and a separate value network.

    Discrete commands are its samples rounded to the nearest level. Neighbouring levels then learn
    together, which a categorical output would have to discover.
    """

    def __init__(
        self, scaler: InputScaler, outputs: int, layers: list[int], exploration: float
    ) -> None:
        super().__init__(scaler)
        self.actor = perceptron([self.input_size, *layers, outputs], last_gain=0.05)
        self.critic = perceptron([self.input_size, *layers, 1], last_gain=1.0)
        self.log_deviation = nn.Parameter(torch.full((outputs,), exploration).log())

    def forward(self, inputs: Tensor) -> Tensor:
        return self.actor(inputs)


@contextmanager
def one_thread() -> Iterator[None]:
    """Networks this small gain little from more, and results then repeat on any core count."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def perceptron(
    sizes: list[int], last_gain: float = 1.0, bend: type[nn.Module] = nn.ReLU
) -> nn.Sequential:
    *hidden, last = [nn.Linear(*pair) for pair in pairwise(sizes)]
    with torch.no_grad():
        last.weight *= last_gain
        last.bias.zero_()
    return nn.Sequential(*(part for layer in hidden for part in (layer, bend(inplace=True))), last)
