"""Ways to start training from a policy that was trained on another task."""

from collections.abc import Callable

import torch

from osimrl.errors import InputError, suggestion
from osimrl.learning.networks import ActorCritic

KEPT_SHARE = 0.8  # of each trained weight; the rest is a new random one
HABIT_SHARE = 0.3  # of that again, for inputs that tell a walker where in its old gait it is

_ERRORS = ("position_error.", "speed_error.")
_FEEDBACK = (*_ERRORS, "ground_force.")


def copy(fresh: ActorCritic, trained: ActorCritic, observations: list[str]) -> None:
    """The paper's method: take everything as it is."""
    fresh.load_state_dict(trained.state_dict())


def loosen(fresh: ActorCritic, trained: ActorCritic, observations: list[str]) -> None:
    """Keep the reflexes, weaken the habits, and explore as widely as a new policy does.

    How to answer a departure from the reference carries over to any gait, while what to do at
    each moment of the old gait does not. The blend with new weights makes the network plastic
    again (shrink and perturb, after Ash and Adams).
    """
    fresh.scaler.load_state_dict(trained.scaler.state_dict())
    tracks = any(name.startswith(_ERRORS) for name in observations)
    habits = torch.tensor([tracks and not name.startswith(_FEEDBACK) for name in observations])
    with torch.no_grad():
        for own, other in ((fresh.actor, trained.actor), (fresh.critic, trained.critic)):
            learned = [weights.clone() for weights in other.parameters()]
            learned[0][:, habits] *= HABIT_SHARE
            for weights, target in zip(own.parameters(), learned, strict=True):
                weights.lerp_(target, KEPT_SHARE)


WARM_STARTS = {"loosen": loosen, "copy": copy}


def find_warm_start(name: str) -> Callable[[ActorCritic, ActorCritic, list[str]], None]:
    if name not in WARM_STARTS:
        raise InputError(f"Unknown warm start '{name}'. {suggestion(name, WARM_STARTS)}")
    return WARM_STARTS[name]
