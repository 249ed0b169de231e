"""IPPO's optimiser: Muon (Jordan and others, 2024) for hidden layers, and Adam for the rest.

It needs about a quarter fewer samples than Adam alone. torch's own Muon always works in bfloat16,
which is slow for small layers, and four times slower for all on a processor without it.
"""

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from osimrl.learning.precision import network_dtype

MAX_GRADIENT_NORM = 1.0
_MOMENTUM = 0.9
_QUINTIC, _ROUNDS = (3.4445, -4.7750, 2.0315), 5  # Jordan's
_ADAM_RMS = 0.2  # of a usual Adam update, to which Muon's is scaled (Liu and others, 2025)
_SMALL = 64  # rows; up to this, a product in bfloat16 costs more to set up than it saves


class Moments(nn.Module):
    """What is remembered of one weight's gradients, in a form that a checkpoint takes."""

    def __init__(self, **tensors: Tensor) -> None:
        super().__init__()
        self.tensors = tuple(tensors.values())
        for name, tensor in tensors.items():
            self.register_buffer(name, tensor)


class Descent:
    def __init__(self, perceptron: nn.Sequential, *more: Tensor) -> None:
        hidden = [layer.weight for layer in list(perceptron)[:-1] if isinstance(layer, nn.Linear)]
        self.muon = {each: Moments(momentum_buffer=torch.zeros_like(each)) for each in hidden}
        self.adam = {
            each: Moments(
                exp_avg=torch.zeros_like(each),
                exp_avg_sq=torch.zeros_like(each),
                step=torch.zeros(()),
            )
            for each in (*more, *perceptron.parameters())
            if each not in self.muon
        }

    def step(self, loss: Tensor, rate: float) -> None:
        gradients = list(torch.autograd.grad(loss, [*self.muon, *self.adam]))
        with torch.no_grad():
            norm = torch.stack(torch._foreach_norm(gradients)).norm().item()
            if norm > MAX_GRADIENT_NORM:
                torch._foreach_mul_(gradients, MAX_GRADIENT_NORM / norm)
            for (weight, moments), gradient in zip(self.muon.items(), gradients, strict=False):
                momentum = moments.tensors[0].lerp_(gradient, 1 - _MOMENTUM)
                direction = orthogonalised(gradient.lerp_(momentum, _MOMENTUM))
                weight.add_(direction, alpha=-rate * _ADAM_RMS * max(weight.shape) ** 0.5)
            means, squares, steps = zip(*(m.tensors for m in self.adam.values()), strict=True)
            lists = self.adam, gradients[len(self.muon) :], means, squares, (), steps
            adam(*map(list, lists), lr=rate, **_ADAM)  # type: ignore[arg-type]


_ADAM = {
    **{"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0.0},
    **{"fused": True, "amsgrad": False, "maximize": False},
}


def orthogonalised(matrix: Tensor) -> Tensor:
    """With all its singular values brought near to 1, by Newton-Schulz iteration."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    linear, cubic, quintic = _QUINTIC
    result = matrix / max(matrix.norm().item(), 1e-7)
    result = result.to(network_dtype()) if len(matrix) > _SMALL else result
    for _ in range(_ROUNDS):
        gram = result @ result.T
        factor = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        result = torch.addmm(result, factor, result, beta=linear)
    return result
