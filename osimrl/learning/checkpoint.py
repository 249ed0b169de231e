"""Saves all that training needs to go on exactly as if it had never stopped."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from osimrl.learning.ippo import Ippo
from osimrl.learning.tensor_files import read_tensors, write_tensors

FORMAT_VERSION = 1


def save_checkpoint(path: Path, ippo: Ippo, curve: list[dict[str, float]]) -> None:
    tensors = {"random": ippo.random.get_state()}
    groups = {
        "task": {name: torch.from_numpy(values) for name, values in ippo.task.snapshot().items()}
    }
    for number, learner in enumerate(ippo.learners.values()):
        groups[f"network{number}"] = learner.network.state_dict()
        for kind, optimiser in learner.optimisers.items():
            for parameter, state in optimiser.state_dict()["state"].items():
                groups[f"{kind}{number}.{parameter}"] = state
    tensors |= {
        f"{group}/{name}": tensor for group, each in groups.items() for name, tensor in each.items()
    }
    notes = {
        "version": FORMAT_VERSION,
        "samples": ippo.samples,
        "learning_rates": [learner.learning_rate for learner in ippo.learners.values()],
        "task_random": ippo.task.random.bit_generator.state,
        "curve": curve,
    }
    write_tensors(path, tensors, notes)


def restore_checkpoint(path: Path, ippo: Ippo) -> list[dict[str, float]]:
    """Returns the curve so far."""
    tensors, notes = read_tensors(path, FORMAT_VERSION)
    ippo.random.set_state(tensors.pop("random"))
    ippo.samples = notes["samples"]
    groups: dict[str, dict[str, Tensor]] = {}
    for key, tensor in tensors.items():
        group, _, name = key.partition("/")
        groups.setdefault(group, {})[name] = tensor
    ippo.task.restore({name: tensor.numpy() for name, tensor in groups["task"].items()})
    ippo.task.random.bit_generator.state = notes["task_random"]
    for number, learner in enumerate(ippo.learners.values()):
        learner.network.load_state_dict(groups[f"network{number}"])
        learner.learning_rate = notes["learning_rates"][number]
        for kind, optimiser in learner.optimisers.items():
            prefix = f"{kind}{number}."
            state: dict[int, Any] = {
                int(group.removeprefix(prefix)): each
                for group, each in groups.items()
                if group.startswith(prefix)
            }
            optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    return list(notes["curve"])
