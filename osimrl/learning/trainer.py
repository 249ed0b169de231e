"""What a training run asks of any learning algorithm."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

import torch
from torch import nn

from osimrl.tasks.task import Outcome, Task

Part: TypeAlias = nn.Module | torch.optim.Optimizer


@dataclass
class Episodes:
    """Counts of the training episodes that have ended."""

    episodes: int = 0
    completed: int = 0
    diverged: int = 0

    def add(self, outcome: Outcome) -> None:
        self.episodes += int((outcome.terminated | outcome.truncated).sum())
        self.completed += int(outcome.truncated.sum())
        self.diverged += int(outcome.info["diverged"].sum())


class Trainer(Protocol):
    task: Task
    random: torch.Generator
    samples: int  # so far
    per_update: int

    def update(self, tally: Episodes) -> None:
        """Take `per_update` more samples, and learn from them."""

    def settle(self) -> None:
        """Wait for any learning that `update` has left running."""

    def close(self) -> None:
        """End any process that it has started."""

    def parts(self) -> Mapping[str, Part]:
        """All that holds tensors which a checkpoint needs."""

    def notes(self) -> dict[str, Any]:
        """The rest of its state, as JSON."""

    def restore(self, notes: Mapping[str, Any]) -> None:
        """Called once the parts have their state back."""
