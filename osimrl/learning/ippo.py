"""Independent PPO: each agent learns by itself from its own observations and the shared reward."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from osimrl.learning.assistant import Assistant
from osimrl.learning.networks import ActorCritic
from osimrl.learning.ppo import Learner
from osimrl.learning.trainer import Episodes, Part
from osimrl.simulator.backend import Backend
from osimrl.tasks.agents_file import IppoSettings
from osimrl.tasks.task import Task

_QUICK_RUN = 8  # updates, before which a second process is not worth starting


class Ippo:
    """With two cores, a second process teaches all but the first actor, and then the critics.

    The critics learn while the actors act again. Nothing is read before it is finished, so the
    result is that of one core.
    """

    def __init__(
        self,
        task: Task,
        networks: Mapping[str, ActorCritic],
        settings: IppoSettings,
        seed: int,
        engine: Backend | None = None,
    ) -> None:
        """It uses as many cores as `engine`, the task's back end, has threads."""
        self.task, self.settings, self.samples = task, settings, 0
        self._engine, self._cores, self._updates = engine, engine.threads if engine else 1, 0
        self.random = torch.Generator().manual_seed(seed)
        self.learners = {
            name: Learner(network, settings, task.agents[name].settings)
            for name, network in networks.items()
        }
        self.assistant = Assistant(
            [work for x in self.learners.values() for work in (x.teach_actor, x.teach_critic)]
        )
        self.per_update = settings.environments * settings.horizon
        task.reset(seed=seed)

    def settle(self) -> None:
        self.assistant.finish()

    def close(self) -> None:
        self.assistant.close()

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
        if self._cores > 1 and self._updates == _QUICK_RUN:
            self.assistant.start()
        learners, turn = list(self.learners.values()), self._updates % 2
        for learner in learners:
            learner.begin(turn, self.random)
        outcomes = self._gather(tally)
        self.settle()
        for learner in learners:
            learner.judge(outcomes, self.random)
        for number in [*range(2, 2 * len(learners), 2), *range(1, 2 * len(learners), 2)]:
            self.assistant.ask(number, turn, learners[number // 2].learning_rate)
        learners[0].adapt(learners[0].teach_actor(turn, learners[0].learning_rate))
        for learner in learners[1:]:
            learner.adapt(self.assistant.answer())
        self.samples, self._updates = self.samples + self.per_update, self._updates + 1

    def _gather(self, tally: Episodes) -> list[Tensor]:
        """Returns the rewards, and where episodes terminated, were cut short, and diverged."""
        task, outcomes = self.task, []
        if fade := self.settings.fade_imitation:
            task.imitation_left = float(np.interp(self.samples, sorted(fade), [1, 0]))
        for step in range(self.settings.horizon):
            actions = {
                name: task.agents[name].interface.from_unit(self.learners[name].act(step, seen))
                for name, seen in task.observe().items()
            }
            if self._engine:  # the assistant has a core while it works
                self._engine.threads = self._cores - self.assistant.busy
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
