"""Trains one of IPPO's perceptrons: Muon (Jordan and others, 2024) for hidden layers, else Adam.

Muon needs about a quarter fewer samples than Adam alone. For networks this small, autograd and
torch's optimisers spend longer on bookkeeping than on arithmetic, so both steps are written out.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from osimrl.learning.precision import network_dtype

MAX_GRADIENT_NORM = 1.0
_MOMENTUM = 0.9
_QUINTIC, _ROUNDS = (3.4445, -4.7750, 2.0315), 5  # Jordan's; three rounds learn more slowly
_ADAM_RMS = 0.2  # of a usual Adam update, to which Muon's is scaled (Liu and others, 2025)
_ADAM = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0.0, "fused": True}
# Setting up a product in bfloat16 takes long. So matrices of up to the first size use float32, and
# those of up to the second share their products.
_TINY, _SMALL = 64, 128


class Moments(nn.Module):
    """What is remembered of one weight's gradients, in a form that a checkpoint takes."""

    def __init__(self, **tensors: Tensor) -> None:
        super().__init__()
        for name, tensor in tensors.items():
            self.register_buffer(name, tensor)

    def state_dict(self, *_: Any, **__: Any) -> dict[str, Tensor]:  # type: ignore[override]
        """Copies, since a file of tensors cannot hold parts of larger ones."""
        return {name: each.contiguous().clone() for name, each in self.named_buffers()}


class _Muon:
    """Steps matrices together. Padding one with zeros does not change its direction."""

    def __init__(self, weights: list[Tensor]) -> None:
        self._weights, sizes = weights, torch.tensor([each.shape for each in weights])
        self._gradients = torch.zeros(len(weights), *sizes.amax(dim=0).tolist())
        self._momenta, self._steps = torch.zeros(2, *self._gradients.shape)
        self._scales = _ADAM_RMS * sizes.amax(dim=1).sqrt()[:, None, None]
        self.gradients, self.momenta, self._own_steps = (
            [padded[: len(own), : own.shape[1]] for padded, own in zip(stack, weights, strict=True)]
            for stack in (self._gradients, self._momenta, self._steps)
        )

    def step(self, rate: float) -> None:
        self._momenta.lerp_(self._gradients, 1 - _MOMENTUM)
        directions = orthogonalised(self._gradients.lerp_(self._momenta, _MOMENTUM))
        self._steps.copy_(directions).mul_(self._scales)
        torch._foreach_add_(self._weights, self._own_steps, alpha=-rate)


class Descent:
    """For linear layers with ReLU between them. `more` are weights outside those.

    It computes with a copy of the weights in the network's precision. Call `refresh` when anything
    else has changed them.
    """

    def __init__(self, perceptron: nn.Sequential, *more: Tensor) -> None:
        self._own = [each.detach() for each in perceptron.parameters()]  # weight, bias, weight, ...
        self._copies = [torch.empty_like(each, dtype=network_dtype()) for each in self._own]
        self._layers = list(zip(self._copies[::2], self._copies[1::2], strict=True))
        hidden = self._own[:-2:2]
        together = network_dtype() == torch.bfloat16 and all(
            _TINY < max(w.shape) <= _SMALL for w in hidden
        )
        groups = [hidden] if hidden and together else [[each] for each in hidden]
        self._muons = [_Muon(group) for group in groups]
        weights = [*(each.detach() for each in more), *self._own]
        padded = dict(zip(hidden, (g for muon in self._muons for g in muon.gradients), strict=True))
        self._gradients = [padded.get(each, torch.empty_like(each)) for each in weights]
        rest = [
            (weight, gradient, torch.zeros_like(weight), torch.zeros_like(weight), torch.zeros(()))
            for weight, gradient in zip(weights, self._gradients, strict=True)
            if weight not in padded
        ]
        self._adam = [list(column) for column in zip(*rest, strict=True)]
        self.muon_moments = [
            Moments(momentum_buffer=m) for muon in self._muons for m in muon.momenta
        ]
        self.adam_moments = [Moments(exp_avg=m, exp_avg_sq=s, step=n) for _, _, m, s, n in rest]
        self.refresh()

    def refresh(self) -> None:
        torch._foreach_copy_(self._copies, self._own)

    def activity(self, inputs: Tensor) -> list[Tensor]:
        """The inputs of each layer, and then the outputs."""
        activity = [inputs]
        for weight, bias in self._layers[:-1]:
            activity.append(nn.functional.linear(activity[-1], weight, bias).relu_())
        return [*activity, nn.functional.linear(activity[-1], *self._layers[-1])]

    def gradients(self, activity: list[Tensor], slope: Tensor) -> list[Tensor]:
        """Of a loss by each weight and bias, given its slope in the outputs."""
        slope, found = slope.to(activity[-1].dtype), list[Tensor]()
        for depth in reversed(range(len(self._layers))):
            found[:0] = slope.T @ activity[depth], slope.sum(dim=0)
            if depth:
                slope = _through_relu(slope @ self._layers[depth][0], activity[depth], 0)
        return found

    def step(self, gradients: list[Tensor], rate: float) -> None:
        """The gradients of `more` come first."""
        torch._foreach_copy_(self._gradients, gradients)
        norm = torch.stack(torch._foreach_norm(self._gradients)).norm().item()
        if norm > MAX_GRADIENT_NORM:
            torch._foreach_mul_(self._gradients, MAX_GRADIENT_NORM / norm)
        for muon in self._muons:
            muon.step(rate)
        *tensors, steps = self._adam
        adam(*tensors, [], steps, lr=rate, amsgrad=False, maximize=False, **_ADAM)  # type: ignore
        self.refresh()


_through_relu = torch.ops.aten.threshold_backward.default


def orthogonalised(matrices: Tensor) -> Tensor:
    """Each with all its singular values brought near to 1, by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    norms = torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True).clamp_(min=1e-7)
    result = matrices / norms
    result = result.to(network_dtype()) if matrices.shape[1] > _TINY else result
    linear, cubic, quintic = _QUINTIC
    for _ in range(_ROUNDS):
        gram = torch.bmm(result, result.mT)
        factor = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        result = torch.baddbmm(result, factor, result, beta=linear)
    return result
