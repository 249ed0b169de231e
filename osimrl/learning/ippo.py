"""Independent PPO: each agent learns by itself from its own observations and the shared reward."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any

import numpy as np
import torch
from torch import Tensor

from osimrl.cores import helpers
from osimrl.learning.networks import ActorCritic
from osimrl.learning.ppo import Learner
from osimrl.learning.trainer import Episodes, Part
from osimrl.tasks.agents_file import IppoSettings
from osimrl.tasks.task import Task


class Ippo:
    """On several threads, the critics learn while the actors do, and then while they act again.

    Each waits for all that it needs, so the result is that of one thread.
    """

    def __init__(
        self,
        task: Task,
        networks: Mapping[str, ActorCritic],
        settings: IppoSettings,
        seed: int,
        threads: int = 1,
    ) -> None:
        self.task, self.settings, self.samples = task, settings, 0
        self._threads, self._critics = threads, list[Future[None]]()
        self.random = torch.Generator().manual_seed(seed)
        self.learners = {
            name: Learner(network, settings, task.agents[name].settings, self.random)
            for name, network in networks.items()
        }
        self.per_update = settings.environments * settings.horizon
        task.reset(seed=seed)

    def settle(self) -> None:
        _finish(self._critics)

    def parts(self) -> dict[str, Part]:
        parts: dict[str, Part] = {}
        for number, learner in enumerate(self.learners.values()):
            parts |= learner.parts(number)
        return parts

    def notes(self) -> dict[str, Any]:
        return {"learning_rates": [learner.learning_rate for learner in self.learners.values()]}

    def restore(self, notes: Mapping[str, Any]) -> None:
        for learner, rate in zip(self.learners.values(), notes["learning_rates"], strict=True):
            learner.restore(rate)

    def update(self, tally: Episodes) -> None:
        """Gather one horizon of experience, and let each agent learn from it."""
        outcomes = self._gather(tally)
        self.settle()
        actors, critics = zip(
            *(learner.lessons(*outcomes) for learner in self.learners.values()), strict=True
        )
        others = self._start(actors[1:])
        self._critics = self._start(critics)
        actors[0]()
        _finish(others)
        self.samples += self.per_update

    def _start(self, work: tuple[Callable[[], None], ...]) -> list[Future[None]]:
        if self._threads > 1:
            return [helpers(self._threads - 1).submit(each) for each in work]
        for each in work:
            each()
        return []

    def _gather(self, tally: Episodes) -> list[Tensor]:
        """Returns the rewards, and where episodes terminated, were cut short, and diverged."""
        task, outcomes = self.task, []
        if fade := self.settings.fade_imitation:
            task.imitation_left = float(np.interp(self.samples, sorted(fade), [1, 0]))
        for learner in self.learners.values():
            learner.begin()
        for step in range(self.settings.horizon):
            actions = {
                name: task.agents[name].interface.from_unit(self.learners[name].act(step, seen))
                for name, seen in task.observe().items()
            }
            outcome = task.step(actions)
            outcomes.append((*outcome[:3], outcome.info["diverged"]))
            if outcome.truncated.any():
                for name, seen in task.observe().items():
                    self.learners[name].see_cut_short(seen[outcome.truncated])
            ended = outcome.terminated | outcome.truncated
            tally.add(outcome)
            again = task.random.random(task.count) < self.settings.retry_chance
            task.reset(ended, retry=outcome.terminated & again)
        for name, seen in task.observe().items():
            self.learners[name].see(self.settings.horizon, seen)
        return [torch.from_numpy(np.array(column)) for column in zip(*outcomes, strict=True)]


def _finish(work: list[Future[None]]) -> None:
    for each in work:
        each.result()
