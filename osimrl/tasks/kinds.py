"""The kinds of task, by the name that an environment file gives. Each is imported when used."""

from importlib import import_module
from typing import Any

import numpy as np

from osimrl.tasks.config import Environment
from osimrl.tasks.task import Task
from osimrl.tasks.trials import Trials


def make_task(
    environment: Environment,
    count: int,
    backend: str = "compiled",
    threads: int = 1,
    time_limit: float = np.inf,
) -> Task:
    kind: type[Task] = _class_of(environment, "", "Task")
    return kind(environment, count, backend, threads, time_limit)


def make_trials(
    environment: Environment, episodes: int | None, backend: str, threads: int = 1
) -> Trials:
    kind: type[Trials] = _class_of(environment, "_trials", "Trials")
    return kind(environment, episodes or kind.default_episodes.get(backend, 1), backend, threads)


def _class_of(environment: Environment, module_ending: str, class_ending: str) -> Any:
    """The task "arm" has ArmTask in arm.py, and ArmTrials in arm_trials.py."""
    name = environment.settings.task
    return getattr(
        import_module(f"osimrl.tasks.{name}{module_ending}"), name.title() + class_ending
    )
