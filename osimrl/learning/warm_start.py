"""Ways to start training from a policy that was trained on another task."""

from collections.abc import Callable, Mapping
from typing import Any

import torch

from osimrl.errors import InputError, suggestion
from osimrl.files import PathLike
from osimrl.learning.designs import LEARNERS
from osimrl.learning.networks import Network
from osimrl.learning.policy import Policy, fresh_policy, load_policy
from osimrl.tasks.config import load_environment
from osimrl.tasks.task import Task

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


def with_design_of(
    policy: PathLike, env: PathLike, model: PathLike | None, changes: Mapping[str, Any] | None
) -> dict[str, Any]:
    """The changes, and those that give the environment's agent the policy's kind of networks.

    What the changes name is left as it is, and so is IPPO for a policy of IPPO's.
    """
    changes, designs = dict(changes or {}), load_policy(policy).designs
    file = load_environment(env, model, changes).agents
    if len(designs) > 1 or designs.keys() != file.agents.keys():
        return changes
    ((name, design),) = designs.items()
    inherited = design.as_changes(name)
    if LEARNERS.get(file.learner) == design.kind:
        del inherited["learner"]
    return changes if file.learner == design.kind == "ippo" else inherited | changes


def starting_policy(task: Task, seed: int, init: PathLike | None, warm_start: str) -> Policy:
    policy, blend = fresh_policy(task, seed), find_warm_start(warm_start)
    if init:
        trained = load_policy(init)
        trained.require_fit(task, init)
        for name, design in policy.designs.items():
            if differing := trained.designs[name].difference_from(design):
                key, has, wanted = differing
                raise InputError(
                    f"The policy {init} has the {key} {has} for '{name}', but "
                    f"{task.environment.agents_path} asks for {wanted}"
                )
            blend(policy.networks[name], trained.networks[name])
    return policy
