"""The ways to train the arm that the studies compare, and the test of a trained policy."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from osimrl.learning.networks import one_thread
from osimrl.learning.policy import load_policy
from osimrl.learning.runs import Run
from osimrl.model.outline import Array
from osimrl.tasks.arm_trials import CIRCLE_LAP, SETTLED, ArmTrials
from osimrl.tasks.config import load_environment
from osimrl.tasks.environment_file import ArmFile

ENV = "fes-reach"

# Changes to the environment and agents files. All but the last leave the paper's reward as it is.
_OURS: dict[str, dict[str, Any]] = {
    "iqnbr-plain": {  # the paper's equations, without our three changes to the Q-learners
        "learner": "iqnbr",
        "agents.stimulator.error_width": 0.0,
        "off_policy.joint_branches": False,
        "off_policy.root_values": False,
        "off_policy.reward_scale": 3.0,
    },
    "iqnbr-cubic": {"learner": "iqnbr", "off_policy.level_degree": 3},
    "iqnbr-relabel": {"learner": "iqnbr", "off_policy.relabel": 0.8},
    "model-based": {"learner": "model-based"},
    "best": {"learner": "model-based", "reward.effort": 0.1, "reward.distance": 0.2},
}


def changes_of(method: str, subject: str, rounds_between_scores: int) -> dict[str, Any]:
    own = _OURS.get(method, {"learner": method})
    table = "model_based" if own["learner"] == "model-based" else "off_policy"
    return {**own, "subject": subject, f"{table}.evaluation_interval": rounds_between_scores}


def all_subjects() -> list[str]:
    return list(load_environment(ENV).of_kind(ArmFile).subjects)


@dataclass(frozen=True)
class Tested:
    """Of several seeds. Lengths are in metres, and points are (right, forward) of the shoulder."""

    targets: Array  # (targets, 2)
    misses: Array  # (seeds, targets)
    circle: Array  # (steps, 2)
    traces: Array  # (seeds, steps, 2)
    stimulation: Array  # (steps, channels), of the first seed
    circle_misses: Array  # (seeds,)
    channels: list[str]
    period: float

    def by_seed(self) -> dict[str, list[float]]:
        return {
            "reach_rmse_cm": (100 * self.misses.mean(axis=1)).tolist(),
            "circle_rmse_cm": (100 * self.circle_misses).tolist(),
        }


def tested(runs: list[Run]) -> Tested:
    """The final policies, on starts and fatigue that their curves did not use."""
    trials = ArmTrials(load_environment(ENV, None, runs[0].changes), 100, "compiled")
    with one_thread():
        episodes, paths = zip(
            *(trials.play(load_policy(run.folder), 0) for run in runs), strict=True
        )

    def seen_from_above(angles: Any) -> Array:
        return trials.task.hand_positions(angles)[..., [2, 0]]

    return Tested(
        targets=seen_from_above(episodes[0].targets[0, :, -1]),
        misses=np.array([trials.hand_errors(each, SETTLED)[0] for each in episodes]),
        circle=seen_from_above(trials.path),
        traces=seen_from_above([each.angles[0, 0] for each in paths]),
        stimulation=paths[0].stimulation[0, 0],
        circle_misses=np.array([trials.hand_errors(each, CIRCLE_LAP).item() for each in paths]),
        channels=trials.task.command_names,
        period=trials.task.period,
    )
