"""Ways to start training from a policy that was trained on another task."""

from collections.abc import Callable

import torch

from osimrl.errors import InputError, suggestion
from osimrl.learning.networks import ActorCritic

KEPT_SHARE = 0.75  # of each trained weight; the rest is a new random one


def copy(fresh: ActorCritic, trained: ActorCritic) -> None:
    """The paper's method: take everything as it is."""
    fresh.load_state_dict(trained.state_dict())


def loosen(fresh: ActorCritic, trained: ActorCritic) -> None:
    """Blend trained and new random weights, and explore as widely as a new policy does.

    A trained policy is too sure of itself to find a new gait quickly. The blend keeps its features
    and its reflexes, and makes them plastic again (shrink and perturb, after Ash and Adams).
    """
    fresh.scaler.load_state_dict(trained.scaler.state_dict())
    with torch.no_grad():
        for own, other in ((fresh.actor, trained.actor), (fresh.critic, trained.critic)):
            for weights, learned in zip(own.parameters(), other.parameters(), strict=True):
                weights.lerp_(learned, KEPT_SHARE)


WARM_STARTS = {"loosen": loosen, "copy": copy}


def find_warm_start(name: str) -> Callable[[ActorCritic, ActorCritic], None]:
    if name not in WARM_STARTS:
        raise InputError(f"Unknown warm start '{name}'. {suggestion(name, WARM_STARTS)}")
    return WARM_STARTS[name]
