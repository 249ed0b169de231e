"""Ways to start training from a policy that was trained on another task."""

from collections.abc import Callable

import torch

from osimrl.errors import InputError, suggestion
from osimrl.learning.networks import Network

KEPT_SHARE = 0.75  # of each trained weight; the rest is a new random one


def copy(fresh: Network, trained: Network) -> None:
    """The paper's method: take everything as it is."""
    fresh.load_state_dict(trained.state_dict())


def loosen(fresh: Network, trained: Network) -> None:
    """Blend trained and new random weights, and explore as widely as a new policy does.

    A trained policy is too sure of itself to find a new gait quickly. The blend keeps its features
    and its reflexes, and makes them plastic again (shrink and perturb, after Ash and Adams).
    """
    fresh.scaler.load_state_dict(trained.scaler.state_dict())
    if fresh.memory and trained.memory:
        fresh.memory.load_state_dict(trained.memory.state_dict())
    with torch.no_grad():
        for weights, learned in zip(fresh.weights(), trained.weights(), strict=True):
            weights.lerp_(learned, KEPT_SHARE)


WARM_STARTS = {"loosen": loosen, "copy": copy}


def find_warm_start(name: str) -> Callable[[Network, Network], None]:
    if name not in WARM_STARTS:
        raise InputError(f"Unknown warm start '{name}'. {suggestion(name, WARM_STARTS)}")
    return WARM_STARTS[name]
