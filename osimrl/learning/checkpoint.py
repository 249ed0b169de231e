"""Saves all that training needs to go on exactly as if it had never stopped."""

from collections import defaultdict
from pathlib import Path

import torch
from torch import Tensor

from osimrl.errors import InputError
from osimrl.learning.tensor_files import read_tensors, write_tensors
from osimrl.learning.trainer import Trainer

FORMAT_VERSION = 1

Groups = dict[str, dict[str, Tensor]]


def save_checkpoint(path: Path, trainer: Trainer, curve: list[dict[str, float]]) -> None:
    task = trainer.task
    groups = {"task": {name: torch.from_numpy(values) for name, values in task.snapshot().items()}}
    for name, part in trainer.parts().items():
        if isinstance(part, torch.optim.Optimizer):
            groups |= {f"{name}.{k}": state for k, state in part.state_dict()["state"].items()}
        else:
            groups[name] = part.state_dict()
    tensors = {
        f"{group}/{name}": tensor for group, each in groups.items() for name, tensor in each.items()
    }
    notes = {
        "version": FORMAT_VERSION,
        "samples": trainer.samples,
        "task_random": task.random.bit_generator.state,
        "curve": curve,
    }
    write_tensors(path, tensors | {"random": trainer.random.get_state()}, notes | trainer.notes())


def read_checkpoint(path: Path) -> tuple[Groups, dict]:
    """Its tensors by part and name, and its notes."""
    tensors, notes = read_tensors(path, FORMAT_VERSION)
    groups: Groups = defaultdict(dict)
    for key, tensor in tensors.items():
        group, _, name = key.partition("/")
        groups[group][name] = tensor
    return groups, notes


def restore_checkpoint(path: Path, trainer: Trainer) -> list[dict[str, float]]:
    """Returns the curve so far."""
    groups, notes = read_checkpoint(path)
    try:
        return _restore(groups, notes, trainer)
    except (KeyError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"{path}: damaged, or of another run ({error})") from None


def _restore(groups: Groups, notes: dict, trainer: Trainer) -> list[dict[str, float]]:
    trainer.samples = notes["samples"]
    trainer.task.restore({name: tensor.numpy() for name, tensor in groups["task"].items()})
    trainer.task.random.bit_generator.state = notes["task_random"]
    for name, part in trainer.parts().items():
        if isinstance(part, torch.optim.Optimizer):
            own = [group for group in groups if group.startswith(f"{name}.")]
            state = {int(group.removeprefix(f"{name}.")): groups[group] for group in own}
            part.load_state_dict(part.state_dict() | {"state": state})
        elif name in groups or trainer.samples:  # at 0, osimrl 0.1 had no optimiser's state
            part.load_state_dict(groups[name])
    trainer.restore(notes)
    trainer.random.set_state(groups["random"][""])
    return list(notes["curve"])
