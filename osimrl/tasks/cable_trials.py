"""Judges a residual by its episodes beside those of computed torque alone, on the same noise."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from osimrl.model.outline import Array
from osimrl.tasks.cable import CableTask
from osimrl.tasks.cable_control import demanded_tensions
from osimrl.tasks.cable_paths import TIP
from osimrl.tasks.config import Environment
from osimrl.tasks.trials import Controller, Scores, Watch


@dataclass(frozen=True)
class Tracked:
    """Arrays of shape (episodes, steps, ...), each after its step."""

    period: float
    joints: list[str]
    cables: list[str]
    angles: Array
    room: Array  # rad to the nearer limit
    tips: Array
    wanted_tips: Array
    residuals: Array
    tensions: Array  # those applied, or where the joints drive, those that would give the torque
    rewards: Array
    violations: Array  # joints beyond their limits
    infeasible: Array
    diverged: Array

    @property
    def errors(self) -> Array:
        """Metres from the tip to its reference."""
        return np.asarray(np.linalg.norm(self.tips - self.wanted_tips, axis=-1))

    def between(self, start: float, end: float | None) -> slice:
        return slice(round(start / self.period), end and round(end / self.period))

    def metrics(self, start: float = 0.0, end: float | None = None) -> dict[str, Array]:
        """For each episode, between two times."""
        errors = self.errors[:, self.between(start, end)]
        return {
            "rms_error_m": np.sqrt(np.mean(errors**2, axis=1)),
            "peak_error_m": errors.max(axis=1),
            "iae_m_s": self.period * errors.sum(axis=1),
            "ise_m2_s": self.period * (errors**2).sum(axis=1),
        }


class NoResidual:
    """Leaves the robot to computed torque."""

    def __init__(self, task: CableTask) -> None:
        self._actions = {
            name: np.zeros((task.count, len(agent.control_rows)))
            for name, agent in task.agents.items()
        }

    def __call__(self, observations: Mapping[str, ArrayLike]) -> dict[str, NDArray[Any]]:
        return self._actions

    def reset(self, which: NDArray[Any] | None = None) -> None:
        """It has no memory."""


class CableTrials:
    default_episodes: ClassVar[dict[str, int]] = {"compiled": 10, "opensim": 10}

    def __init__(
        self, environment: Environment, episodes: int, backend: str, threads: int = 1
    ) -> None:
        self.task, self.episodes = CableTask(environment, episodes, backend, threads), episodes
        self.shown = 0

    def play(self, controller: Controller, seed: int, watch: Watch | None = None) -> Tracked:
        task, steps = self.task, []
        task.reset(seed=seed)
        controller.reset()
        for step in range(task.episode_steps):
            reward, diverged, _, info = task.step(controller(task.observe()))
            cables = task.settings.drive == "cables"
            tensions = task.tensions if cables else demanded_tensions(task.jacobian, task.torque)
            counts = info["limit_violations"], info["infeasible"], diverged
            steps.append(
                (task.angles, task.reference[:, 0], task.residual, tensions, reward, *counts)
            )
            if watch:
                watch(step + 1, task.episode_steps)
        angles, wanted, *rest = (np.stack(each, axis=1) for each in zip(*steps, strict=True))
        tips, wanted_tips = task.simulator.marker_positions(TIP, [angles, wanted])
        room = np.minimum(angles - task.limits[0], task.limits[1] - angles)
        names = [task.simulator.control_names[row] for row in task.cables]
        return Tracked(task.period, task.joints, names, angles, room, tips, wanted_tips, *rest)

    def scores(self, controller: Controller, seed: int) -> Scores:
        return _scores(self.play(controller, seed))

    def report(self, controller: Controller, seed: int, watch: Watch) -> Scores:
        own = self.play(controller, seed, lambda done, steps: watch(done, 2 * steps))
        alone = self.play(
            NoResidual(self.task), seed, lambda done, steps: watch(steps + done, 2 * steps)
        )
        scores, baseline = _scores(own), _scores(alone)
        return scores | {
            "ctc_rms_error_m": baseline["rms_error_m"],
            "ctc_limit_violations": baseline["limit_violations"],
            "error_reduction": 1 - scores["rms_error_m"] / baseline["rms_error_m"],
            "residual_change_nm": float(np.sqrt(np.mean(np.diff(own.residuals, axis=1) ** 2))),
            "least_tension_n": float(own.tensions.min()),
            "greatest_tension_n": float(own.tensions.max()),
            "infeasible_share": float(own.infeasible.mean())
            if self.task.settings.drive == "cables"
            else None,
        }


def _scores(tracked: Tracked) -> Scores:
    failed = tracked.violations.any(axis=1) | tracked.diverged.any(axis=1)
    return {
        "return": float(tracked.rewards.sum(axis=1).mean()),
        "success_rate": float(1 - failed.mean()),
        **{name: float(values.mean()) for name, values in tracked.metrics().items()},
        "limit_violations": int(tracked.violations.sum()),
        "diverged": int(tracked.diverged.any(axis=1).sum()),
    }
