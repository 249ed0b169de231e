"""The kinds of task, by the name that an environment file gives."""

import numpy as np

from osimrl.tasks.arm import ArmTask
from osimrl.tasks.arm_trials import ArmTrials
from osimrl.tasks.cable import CableTask
from osimrl.tasks.cable_trials import CableTrials
from osimrl.tasks.config import Environment
from osimrl.tasks.gait import GaitTask
from osimrl.tasks.gait_trials import GaitTrials
from osimrl.tasks.task import Task
from osimrl.tasks.trials import Trials

_KINDS: dict[str, tuple[type[Task], type[Trials]]] = {
    "gait": (GaitTask, GaitTrials),
    "arm": (ArmTask, ArmTrials),
    "cable": (CableTask, CableTrials),
}


def make_task(
    environment: Environment,
    count: int,
    backend: str = "compiled",
    threads: int = 1,
    time_limit: float = np.inf,
) -> Task:
    return _KINDS[environment.settings.task][0](environment, count, backend, threads, time_limit)


def make_trials(environment: Environment, episodes: int | None, backend: str) -> Trials:
    kind = _KINDS[environment.settings.task][1]
    return kind(environment, episodes or kind.default_episodes.get(backend, 1), backend)
