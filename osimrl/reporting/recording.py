"""One episode of a policy, with all that is needed to draw it or to analyse it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from osimrl.files import PathLike
from osimrl.learning.evaluation import judged, prepared
from osimrl.model.outline import Array
from osimrl.simulator.backend import Batch
from osimrl.tasks.task import Task
from osimrl.tasks.trials import Scores

# With the steps of training, a contact's force at an instant can be far from the one that the step
# felt, above all its friction.
FINE_STEP = 1e-4  # s


@dataclass(frozen=True)
class Recording:
    """Each array has a row, and each batch a column, for each control step."""

    task: Task
    scores: Scores
    steps: Batch  # the state before each step, with the controls and parameters that it had
    after: Batch
    references: Array  # the free coordinates' wanted values, after each step
    capacities: Array
    signals: dict[str, Array]

    @property
    def time(self) -> Array:
        return self.task.period * np.arange(1, len(self.references) + 1, dtype=np.float64)

    @property
    def pose(self) -> Array:
        return self.after.state[: self.references.shape[1]].T


def record(
    policy: PathLike,
    env: PathLike | None = None,
    *,
    backend: str = "compiled",
    seed: int = 0,
    model: PathLike | None = None,
    changes: Mapping[str, Any] | None = None,
) -> Recording:
    """The first episode that `evaluate` would play, or for the arm its long path."""
    changes = {"episode.max_step": FINE_STEP, **(changes or {})}
    loaded, trials = prepared(policy, env, backend, 1, model, changes)
    task, row = trials.task, trials.shown
    frames: list[list[Array]] = []
    simulator, ended = task.simulator, False

    def watch(*_: int) -> None:
        nonlocal ended
        ended = ended or task.age[row] != len(frames) + 1
        if not ended:
            step = simulator.last_step.of([row])
            own = (
                simulator.state[row],
                task.wanted_pose[row],
                simulator.capacity[row],
                task.signals[:, row],
            )
            frames.append([np.array(each, np.float64).ravel() for each in (*step, *own)])

    scores = judged(loaded, trials, seed, watch)
    before, controls, parameters, after, references, capacities, signals = (
        np.array(each).T for each in zip(*frames, strict=True)
    )
    return Recording(
        task,
        scores,
        Batch(before, controls, parameters),
        Batch(after, controls, parameters),
        references.T,
        capacities.T,
        dict(zip(task.signal_names, signals, strict=True)),
    )
