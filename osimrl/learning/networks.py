"""One agent's networks and input statistics."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

import torch
from torch import Tensor, nn

INPUT_LIMIT = 6.0  # standard deviations
_SMALLEST_VARIANCE = 1e-4
_STATISTICS_MEMORY = 200  # updates; older inputs fade, since the policy changes what it meets


class InputScaler(nn.Module):
    """Running mean and variance of the observations. Stored with the weights."""

    mean: Tensor
    variance: Tensor
    updates: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("variance", torch.ones(size))
        self.register_buffer("updates", torch.zeros(()))

    @property
    def deviation(self) -> Tensor:
        return (self.variance + _SMALLEST_VARIANCE).sqrt()

    def forward(self, observations: Tensor) -> Tensor:
        return (observations - self.mean).div_(self.deviation).clamp_(-INPUT_LIMIT, INPUT_LIMIT)

    def update(self, observations: Tensor) -> None:
        share = 1 / self.updates.add_(1).clamp(max=_STATISTICS_MEMORY)
        mean = observations.mean(dim=0)
        variance = (observations - mean).square_().mean(dim=0)
        self.variance.lerp_(variance + (1 - share) * (mean - self.mean).square(), share)
        self.mean.lerp_(mean, share)


class ActorCritic(nn.Module):
    """A Gaussian policy over actions that span -1 to 1, and a separate value network.

    Discrete commands are its samples rounded to the nearest level. Neighbouring levels then learn
    together, which a categorical output would have to discover.
    """

    def __init__(self, inputs: int, outputs: int, layers: list[int], exploration: float) -> None:
        super().__init__()
        self.layers = list(layers)
        self.scaler = InputScaler(inputs)
        self.actor = _perceptron([inputs, *layers, outputs], last_gain=0.05)
        self.critic = _perceptron([inputs, *layers, 1], last_gain=1.0)
        self.log_deviation = nn.Parameter(torch.full((outputs,), exploration).log())


@contextmanager
def one_thread() -> Iterator[None]:
    """Networks this small gain little from more, and results then repeat on any core count."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _perceptron(sizes: list[int], last_gain: float) -> nn.Sequential:
    *hidden, last = [nn.Linear(*pair) for pair in pairwise(sizes)]
    with torch.no_grad():
        last.weight *= last_gain
        last.bias.zero_()
    return nn.Sequential(
        *(part for layer in hidden for part in (layer, nn.ReLU(inplace=True))), last
    )
