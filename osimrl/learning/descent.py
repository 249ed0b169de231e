"""Trains one of IPPO's perceptrons: Muon (Jordan and others, 2024) for hidden layers, else Adam.

Muon needs about a quarter fewer samples than Adam alone. For networks this small, autograd and
torch's optimisers spend longer on bookkeeping than on arithmetic, so both steps are written out.
"""

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from osimrl.learning.precision import network_dtype

MAX_GRADIENT_NORM = 1.0
_MOMENTUM = 0.9
_QUINTIC, _ROUNDS = (3.4445, -4.7750, 2.0315), 5  # Jordan's; three rounds learn more slowly
_ADAM_RMS = 0.2  # of a usual Adam update, to which Muon's is scaled (Liu and others, 2025)
_ADAM = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0.0, "fused": True}
_SMALL = 64  # rows; up to this, a product in bfloat16 costs more to set up than it saves


class Moments(nn.Module):
    """What is remembered of one weight's gradients, in a form that a checkpoint takes."""

    def __init__(self, **tensors: Tensor) -> None:
        super().__init__()
        for name, tensor in tensors.items():
            self.register_buffer(name, tensor)


class Descent:
    """For linear layers with ReLU between them. `more` are weights outside those.

    It computes with a copy of the weights in the network's precision. Call `refresh` when anything
    else has changed them.
    """

    def __init__(self, perceptron: nn.Sequential, *more: Tensor) -> None:
        self._own = [each.detach() for each in perceptron.parameters()]  # weight, bias, weight, ...
        self._copies = [torch.empty_like(each, dtype=network_dtype()) for each in self._own]
        self._layers = list(zip(self._copies[::2], self._copies[1::2], strict=True))
        self._gradients = [torch.empty_like(each) for each in (*more, *self._own)]
        weights = [*(each.detach() for each in more), *self._own]
        hidden = range(len(more), len(weights) - 2, 2)
        pairs = list(zip(weights, self._gradients, strict=True))
        self._muon = [(*pairs[k], torch.zeros_like(weights[k])) for k in hidden]
        rest = [
            (weight, gradient, torch.zeros_like(weight), torch.zeros_like(weight), torch.zeros(()))
            for k, (weight, gradient) in enumerate(pairs)
            if k not in hidden
        ]
        self._adam = [list(column) for column in zip(*rest, strict=True)]
        self.muon_moments = [Moments(momentum_buffer=each) for _, _, each in self._muon]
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
        for weight, gradient, momentum in self._muon:
            momentum.lerp_(gradient, 1 - _MOMENTUM)
            direction = orthogonalised(gradient.lerp_(momentum, _MOMENTUM))
            weight.add_(direction, alpha=-rate * _ADAM_RMS * max(weight.shape) ** 0.5)
        *tensors, steps = self._adam
        adam(*tensors, [], steps, lr=rate, amsgrad=False, maximize=False, **_ADAM)  # type: ignore
        self.refresh()


_through_relu = torch.ops.aten.threshold_backward.default


def orthogonalised(matrix: Tensor) -> Tensor:
    """With all its singular values brought near to 1, by Newton-Schulz iteration."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    result = matrix / max(torch.linalg.vector_norm(matrix).item(), 1e-7)
    result = result.to(network_dtype()) if len(matrix) > _SMALL else result
    linear, cubic, quintic = _QUINTIC
    for _ in range(_ROUNDS):
        gram = nn.functional.linear(result, result)
        factor = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        result = torch.addmm(result, factor, result, beta=linear)
    return result
