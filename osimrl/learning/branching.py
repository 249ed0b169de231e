"""Q-learning with one branch of levels for each actuator: QBR, its CQL and REM forms, and IQNBR."""

import copy
import math

import torch
from torch import Tensor, nn

from osimrl.learning.networks import InputScaler, Memory, Network, perceptron
from osimrl.learning.replay import Batch, Draw
from osimrl.learning.trainer import Part
from osimrl.tasks.agents_file import OffPolicySettings

_COSINES = 64  # that embed a quantile, as in IQN
_ACTING_QUANTILES = 32


class BranchingQ(Network):
    """A dueling network: a value, and for each branch the advantage of each level.

    `shape` is (heads, branches, levels). With `quantiles`, an embedding of the quantile multiplies
    the last hidden layer, so that the outputs are quantiles of the return.
    """

    def __init__(
        self,
        scaler: InputScaler,
        memory: Memory | None,
        layers: list[int],
        shape: tuple[int, int, int],
        quantiles: bool,
    ) -> None:
        super().__init__(scaler, memory)
        self.heads, self.branches, self.levels = shape
        outputs = self.heads * (1 + self.branches * self.levels)
        *torso, output = perceptron([self.input_size, *layers, outputs], last_gain=0.1)
        assert isinstance(output, nn.Linear)
        self.output, self.torso = output, nn.Sequential(*torso)
        self.embedding = nn.Linear(_COSINES, layers[-1]) if quantiles else None
        if self.embedding:  # start near 1, so that all quantiles begin with all features
            nn.init.ones_(self.embedding.bias)
            self.embedding.weight.data *= 0.1

    def forward(self, inputs: Tensor) -> Tensor:
        middles = (torch.arange(_ACTING_QUANTILES) + 0.5) / _ACTING_QUANTILES
        weights, biases = self.views(middles)
        mean = weights.mean(dim=0, keepdim=True), biases.mean(dim=0, keepdim=True)
        return self.unit(self.values(inputs, mean)[..., 0, :, :].argmax(dim=-1))

    def views(self, quantiles: Tensor) -> tuple[Tensor, Tensor]:
        """The output layer of each head, or at each quantile: weights and biases.

        The dueling sum and the embedding are linear in the last hidden layer. Folding them into
        the weights costs far less than applying them to every row of a batch.
        """
        layer = torch.column_stack([self.output.weight, self.output.bias])
        value, advantage = layer.unflatten(0, (self.heads, -1)).tensor_split([1], dim=1)
        advantage = advantage.unflatten(1, (self.branches, self.levels))
        layer = (advantage - advantage.mean(dim=2, keepdim=True)).flatten(1, 2) + value
        weights, biases = layer[..., :-1], layer[..., -1]
        if self.embedding:
            cosines = torch.cos(math.pi * torch.arange(1, _COSINES + 1) * quantiles[:, None])
            weights = weights * self.embedding(cosines).relu()[:, None]
        return weights, biases.expand(len(weights), -1)

    def values(self, inputs: Tensor, views: tuple[Tensor, Tensor]) -> Tensor:
        """(..., views, branches, levels)."""
        flat = nn.functional.linear(self.torso(inputs), views[0].flatten(0, 1), views[1].flatten())
        return flat.unflatten(-1, (-1, self.branches, self.levels))

    def smooth(self, projection: Tensor, gradients: bool = False) -> None:
        """Mix the output layer's rows, or their gradients, within each branch."""
        for each in self.output.parameters():
            rows = each.grad if gradients else each.detach()
            assert rows is not None
            advantages = rows.view(self.heads, 1 + self.branches * self.levels, -1)[:, 1:]
            by_level = advantages.unflatten(1, (self.branches, self.levels))
            by_level.copy_(projection @ by_level)

    def unit(self, levels: Tensor) -> Tensor:
        return levels * (2 / (self.levels - 1)) - 1

    def nearest_levels(self, unit: Tensor) -> Tensor:
        return ((unit + 1) * ((self.levels - 1) / 2)).round().long()


class QLearner:
    """Double Q-learning. Each branch has its own target, unless `joint_branches` is set."""

    def __init__(
        self, network: BranchingQ, settings: OffPolicySettings, draw: Draw, conservative: bool
    ) -> None:
        self._draw = draw
        self.network, self.settings, self._conservative = network, settings, conservative
        self._projection = None
        if settings.level_degree:
            powers = torch.arange(min(settings.level_degree + 1, network.levels))
            basis = torch.linalg.qr(torch.linspace(-1, 1, network.levels)[:, None] ** powers).Q
            self._projection = basis @ basis.T
        self._smooth()
        self._target = copy.deepcopy(network).requires_grad_(False)
        self.optimisers = {"adam": torch.optim.Adam(network.weights(), fused=True)}
        self._weights, self._followers = network.weights(), self._target.weights()

    def parts(self) -> dict[str, Part]:
        return {"target": self._target}

    def explore(self, inputs: Tensor, samples: int) -> Tensor:
        settings, best = self.settings, self.network(inputs)
        chance = max(settings.epsilon, 1 - samples / settings.epsilon_samples)
        random = self.network.unit(torch.randint(self.network.levels, best.shape))
        return random.where(torch.rand(best.shape) < chance, best)

    def learn(self, count: int) -> None:
        for batch in self._draw(count):
            self.optimisers["adam"].zero_grad()
            self._loss(batch).backward()
            self._smooth(gradients=True)
            self.optimisers["adam"].step()
            self._smooth()
            with torch.no_grad():
                torch._foreach_lerp_(self._followers, self._weights, self.settings.target_rate)

    def _smooth(self, gradients: bool = False) -> None:
        if self._projection is not None:
            self.network.smooth(self._projection, gradients)

    def _loss(self, batch: Batch) -> Tensor:
        network, settings = self.network, self.settings
        # One quantile from each equal part of the range, for the whole batch.
        count = settings.quantiles
        quantiles, next_quantiles = (torch.arange(count) + torch.rand(2, count)) / count
        views = network.views(quantiles)
        with torch.no_grad():
            next_views = self._target.views(next_quantiles)
        if network.heads > 1:  # REM: a random convex mix of the heads
            mix = torch.rand(network.heads)
            views, next_views = (_mixed(each, mix / mix.sum()) for each in (views, next_views))

        with torch.no_grad():
            even = torch.full((len(views[0]),), 1 / len(views[0]))
            best = network.values(batch.next_inputs, _mixed(views, even))[:, 0].argmax(dim=-1)
            future = _at(self._target.values(batch.next_inputs, next_views), best)
            targets = self._targets(batch, future)
        values = network.values(batch.inputs, views)
        taken = _at(values, network.nearest_levels(batch.actions))
        if settings.joint_branches:
            taken = taken.mean(dim=-1, keepdim=True)
        if network.embedding:
            return quantile_loss(taken, targets, quantiles, settings.huber_threshold)
        loss = (taken - targets).square().mean()
        if self._conservative:  # CQL: push down the values of the levels that were not taken
            loss = loss + settings.conservatism * (values.logsumexp(dim=-1) - taken).mean()
        return loss

    def _targets(self, batch: Batch, future: Tensor) -> Tensor:
        settings = self.settings
        if settings.joint_branches:
            future = future.mean(dim=-1, keepdim=True)
        if settings.root_values:
            future = future * (future.abs() + 2)  # the inverse of the root below
        rewards, goes_on = batch.rewards[:, None, None], batch.goes_on[:, None, None]
        targets = settings.reward_scale * rewards + settings.discount * goes_on * future
        return targets / ((targets.abs() + 1).sqrt() + 1) if settings.root_values else targets


def quantile_loss(values: Tensor, targets: Tensor, quantiles: Tensor, threshold: float) -> Tensor:
    """Has the gradient of the Huber quantile loss, for arrays of (batch, quantiles, branches).

    The gradient is written out, since it needs a third of the operations that its tracing would.
    """
    with torch.no_grad():
        own, wanted = (each.transpose(0, 1).flatten(1) for each in (values, targets))
        pulls = (wanted[None] - own[:, None]).div_(threshold).clamp_(-1, 1)
        both, upward = pulls.mean(dim=1), pulls.relu_().mean(dim=1)
        slopes = quantiles[:, None] * upward + (1 - quantiles[:, None]) * (both - upward)
    return -(slopes * values.transpose(0, 1).flatten(1)).sum(dim=0).mean()


def _mixed(views: tuple[Tensor, Tensor], shares: Tensor) -> tuple[Tensor, Tensor]:
    return torch.tensordot(shares, views[0], 1)[None], (shares @ views[1])[None]


def _at(values: Tensor, levels: Tensor) -> Tensor:
    """(batch, views, branches), at a level for each branch."""
    return values.gather(-1, levels[:, None, :, None].expand(*values.shape[:-1], 1))[..., 0]
