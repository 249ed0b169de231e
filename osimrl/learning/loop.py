"""Updates a learner until its budget is spent, and keeps the run folder abreast of it."""

import time
import warnings
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from osimrl.errors import SimulationError
from osimrl.learning import run_folder
from osimrl.learning.board import Board
from osimrl.learning.checkpoint import restore_checkpoint, save_checkpoint
from osimrl.learning.policy import Policy
from osimrl.learning.run_folder import RunSettings
from osimrl.learning.trainer import Episodes, Trainer
from osimrl.tasks.kinds import make_trials

FEWEST_EVALUATIONS = 8  # so that even a short run has a curve
MOST_DIVERGED = 0.2  # of the episodes between two evaluations
EVALUATION_SEED = 2**31  # added to the run's, so that evaluation has starts of its own
# A large replay buffer is slow to write. One that took this long is left out at some evaluations,
_SLOW_CHECKPOINT, _CHECKPOINT_SHARE = 0.1, 0.1  # s; so that it takes this share of the time


class Status(NamedTuple):
    samples: int
    budget: int
    mean_return: float  # at the last evaluation
    success_rate: float


class Loop:
    def __init__(self, run: Path, settings: RunSettings, trainer: Trainer, policy: Policy) -> None:
        self._run, self._settings, self._trainer, self._policy = run, settings, trainer, policy
        task, self._options = trainer.task, trainer.task.environment.agents.learning
        episodes, backend = self._options.evaluation_episodes, task.simulator.backend
        self._trials = make_trials(
            task.environment, episodes, backend, task.simulator.engine.threads
        )
        for name, agent in self._trials.task.agents.items():
            agent.take_order_of(policy.interfaces[name])
        self._curve: list[dict[str, float]] = []
        self._checkpoint_due = 0.0

    def finish(self, report: Callable[[Status], None]) -> None:
        """Goes on from the checkpoint, if there is one."""
        trainer, checkpoint = self._trainer, self._run / run_folder.CHECKPOINT
        updates = -(-self._settings.samples // trainer.per_update)
        interval = max(1, min(self._options.evaluation_interval, updates // FEWEST_EVALUATIONS))
        if checkpoint.exists():
            self._curve = restore_checkpoint(checkpoint, trainer)
            self._policy.save(self._run / run_folder.POLICY)  # it may be ahead of the checkpoint
        else:
            self._evaluate(Episodes(), last=False)
        with closing(Board(self._run / run_folder.TENSORBOARD)) as board:
            self._publish(board)
            episodes = Episodes()
            while True:
                scores = self._curve[-1]["return"], self._curve[-1]["success_rate"]
                report(Status(trainer.samples, updates * trainer.per_update, *scores))
                if (done := trainer.samples // trainer.per_update + 1) > updates:
                    return
                trainer.update(episodes)
                if done % interval == 0 or done == updates:
                    self._evaluate(episodes, last=done == updates)
                    self._publish(board)
                    self._require_few_diverged(episodes)
                    episodes = Episodes()

    def _evaluate(self, episodes: Episodes, last: bool) -> None:
        scores = self._trials.scores(self._policy, self._settings.seed + EVALUATION_SEED)
        self._curve.append(
            {"samples": self._trainer.samples}
            | {name: _rounded(score) for name, score in scores.items()}
            | {f"training_{name}": count for name, count in vars(episodes).items()}
        )
        self._trainer.settle()
        self._policy.save(self._run / run_folder.POLICY)  # first, since resuming reads its design
        if last or time.monotonic() >= self._checkpoint_due:
            began = time.monotonic()
            save_checkpoint(self._run / run_folder.CHECKPOINT, self._trainer, self._curve)
            if (took := time.monotonic() - began) > _SLOW_CHECKPOINT:
                self._checkpoint_due = began + took / _CHECKPOINT_SHARE

    def _publish(self, board: Board) -> None:
        """The curve goes last, since it says whether a run is finished."""
        board.show(self._curve)
        try:
            run_folder.write_curve(self._run, self._curve)
        except PermissionError as error:  # as on Windows, while a spreadsheet has it open
            if self._trainer.samples >= self._settings.samples:
                raise
            warnings.warn(f"{error.strerror}. Close it before the run ends.", stacklevel=1)

    def _require_few_diverged(self, episodes: Episodes) -> None:
        task = self._trainer.task
        if episodes.diverged > max(MOST_DIVERGED * episodes.episodes, task.count / 10):
            raise SimulationError(
                f"{episodes.diverged} of {episodes.episodes} simulations diverged. "
                + task.advice_on_divergence()
            )


def _rounded(score: float) -> float:
    return score if isinstance(score, int) else float(f"{score:.7g}")
