"""Judges a walker by one episode in each environment of a batch."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from osimrl.tasks.config import Environment
from osimrl.tasks.gait import GaitTask
from osimrl.tasks.gait_measures import GaitRecord
from osimrl.tasks.trials import Controller, Scores, Watch


class GaitTrials:
    # OpenSim takes half a minute or more for each.
    default_episodes: ClassVar[dict[str, int]] = {"compiled": 256, "opensim": 10}

    def __init__(
        self, environment: Environment, episodes: int, backend: str, threads: int = 1
    ) -> None:
        self.task, self.episodes = GaitTask(environment, episodes, backend, threads), episodes
        self.shown = 0

    def scores(
        self,
        controller: Controller,
        seed: int,
        watch: Callable[[NDArray[np.bool_]], None] | None = None,
    ) -> Scores:
        """`watch` is told which episodes still run."""
        task = self.task
        task.reset(seed=seed)
        controller.reset()
        running = np.ones(task.count, bool)
        names = ("return", "steps", "squared_error", "completed", "diverged")
        totals = {name: np.zeros(task.count) for name in names}
        while running.any():
            reward, terminated, truncated, info = task.step(controller(task.observe()))
            gains = reward, 1, info["joint_rms_deg"] ** 2, truncated, info["diverged"]
            for total, gain in zip(totals.values(), gains, strict=True):
                total += running * gain
            if watch:
                watch(running & ~terminated)
            running &= ~(terminated | truncated)
            # These no longer count, but a fallen body is slow to simulate.
            task.reset(terminated | truncated)
        return {
            "return": float(totals["return"].mean()),
            "success_rate": float(totals["completed"].mean()),
            "joint_rms_deg": float(np.sqrt(totals["squared_error"].sum() / totals["steps"].sum())),
            "duration_s": float(totals["steps"].mean() * task.period),
            "diverged": int(totals["diverged"].sum()),
        }

    def report(self, controller: Controller, seed: int, watch: Watch) -> Scores:
        record = GaitRecord(self.task)

        def note(running: NDArray[np.bool_]) -> None:
            record.add(running)
            watch(len(record), self.task.episode_steps)

        return self.scores(controller, seed, note) | record.measures()
