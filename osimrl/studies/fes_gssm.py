"""Control under hidden fatigue: SAC alone, with a history, with the filter, and told the truth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from osimrl.files import PathLike
from osimrl.learning.networks import one_thread
from osimrl.learning.policy import Policy, load_policy
from osimrl.learning.runs import Run
from osimrl.model.outline import Array
from osimrl.pictures import BLACK, COLOURS, band, panels, save
from osimrl.studies.batches import train_all
from osimrl.studies.folders import narrowed, open_study, write_result
from osimrl.studies.summaries import spread, table
from osimrl.tasks.arm_trials import ArmTrials, Played
from osimrl.tasks.config import load_environment

ENV = "fes-endurance"
_AGENT = "agents.stimulator"
METHODS: dict[str, dict[str, Any]] = {
    "sac": {},
    "history": {f"{_AGENT}.history": 2},
    "gssm": {f"{_AGENT}.filter.transition": "ensemble"},
    "true-fatigue": {f"{_AGENT}.observes": ["angle.*", "speed.*", "target.*", "capacity.*"]},
}
PAPER = {"gssm": "just under 10; 6.84"}
TEST_EPISODES, PROBE_EPISODES = 50, 300
_COLUMNS = {
    "episode_rmse_deg": "Test episodes",
    "joint_rmse_deg": "60 s trial",
    "first_third_rmse_deg": "First 20 s",
    "last_third_rmse_deg": "Last 20 s",
    "fatigue_r2": "R² of capacity",
}
_BLIND_STEPS = 10  # at the start of an episode, before anything can have shown the fatigue


def run_study(
    out: PathLike,
    *,
    methods: Sequence[str] | None = None,
    seeds: int = 5,
    samples: int | None = None,
    changes: Mapping[str, Any] | None = None,
    cores: int | None = None,
    ray: str | None = None,
) -> dict[str, Any]:
    """Returns what it writes to result.json."""
    environment = load_environment(ENV, None, changes)
    budget, episode = samples or environment.agents.samples, environment.settings.episode
    methods = narrowed("method", methods, METHODS)
    folder = open_study(out, "controllers", seeds, samples, cores)
    runs = {
        method: [
            Run(
                folder / "controllers" / method / f"seed{seed}",
                ENV,
                seed,
                budget,
                changes={**METHODS[method], **(changes or {})},
            )
            for seed in range(seeds)
        ]
        for method in methods
    }
    train_all(
        [run for group in runs.values() for run in group], cores=cores, ray=ray, title="training"
    )

    with one_thread():
        tests = {method: [_tested(run) for run in group] for method, group in runs.items()}
    steps = round(episode.duration / episode.control_period)
    _plot_curves(runs, steps, folder / "curves.png")
    _plot_trials({method: each[0] for method, each in tests.items()}, folder / "trial.png")
    scores = {
        method: {key: [test.scores[key] for test in each] for key in _COLUMNS}
        for method, each in tests.items()
    }
    return write_result(folder, {"episodes": budget // steps, "seeds": seeds, "scores": scores})


def describe_study(result: dict[str, Any]) -> str:
    rows = [
        [method, PAPER.get(method, ""), *map(spread, scores.values())]
        for method, scores in result["scores"].items()
    ]
    title = (
        f"Joint RMSE in degrees after {result['episodes']} episodes: the mean and deviation "
        f"over {result['seeds']} seeds. R² is that of a linear fit of the stimulated muscles' true "
        "capacity to what the agent knows, on episodes that neither has seen."
    )
    return "\n".join([title, *table(["Method", "Paper", *_COLUMNS.values()], *rows)])


@dataclass(frozen=True)
class _Test:
    scores: dict[str, float]
    trials: ArmTrials
    path: Played
    capacity: Array  # (steps, stimulated muscles), on the path
    estimate: Array


class _Witness:
    """Passes a policy's actions on, and notes what it knew beside the true capacities."""

    def __init__(self, policy: Policy, trials: ArmTrials) -> None:
        self._policy, self._task, self.reset = policy, trials.task, policy.reset
        self.steps: list[tuple[NDArray[Any], ...]] = []

    def __call__(self, observations: Mapping[str, ArrayLike]) -> dict[str, NDArray[Any]]:
        actions, task = self._policy(observations), self._task
        ((name, seen),) = observations.items()
        known = [
            np.ones(task.count),
            np.asarray(seen)[:, self._policy.interfaces[name].sensed_columns],
        ]
        if (remembered := self._policy.recalls[name].shown) is not None:
            known.append(remembered.numpy())
        capacity = task.simulator.capacity[:, task.stimulated_muscles]
        self.steps.append((np.column_stack(known), capacity, task.age >= _BLIND_STEPS))
        return actions


def _tested(run: Run) -> _Test:
    environment, policy = load_environment(ENV, None, run.changes), load_policy(run.folder)
    scores = ArmTrials(environment, TEST_EPISODES, "compiled").scores(policy, 0)
    trials = ArmTrials(environment, PROBE_EPISODES, "compiled")

    def witnessed(seed: int) -> tuple[Any, ...]:
        witness = _Witness(policy, trials)
        _, path = trials.play(witness, seed)
        known, capacity, counts = map(np.array, zip(*witness.steps, strict=True))
        counts[:, -1] = False  # the last environment follows the path
        return known[counts], capacity[counts], known[:, -1], capacity[:, -1], path

    weights = np.linalg.lstsq(*witnessed(1)[:2])[0]
    known, capacity, known_on_path, capacity_on_path, path = witnessed(2)
    unexplained = np.mean((known @ weights - capacity) ** 2, axis=0) / capacity.var(axis=0)
    scores["fatigue_r2"] = float(1 - unexplained.mean())
    return _Test(scores, trials, path, capacity_on_path, known_on_path @ weights)


def _plot_curves(runs: Mapping[str, list[Run]], steps: int, path: Path) -> None:
    figure, grid = panels(1, 2, (4.6, 3.4), sharey=True)
    for axes, key in zip(grid[0], _COLUMNS, strict=False):
        for colour, (method, group) in zip(COLOURS, runs.items(), strict=False):
            episodes = group[0].column("samples") / steps
            band(axes, episodes, [run.column(key) for run in group], colour, method)
        axes.set(title=_COLUMNS[key], xlabel="Episodes", ylim=(0, 25))
    grid[0, 0].set_ylabel("Joint RMSE (deg)")
    grid[0, 1].legend()
    save(figure, path)


def _plot_trials(tests: Mapping[str, _Test], path: Path) -> None:
    figure, grid = panels(len(tests), 2, (6.0, 2.2), sharex=True, sharey="col")
    for (left, right), (method, test) in zip(grid, tests.items(), strict=True):
        task = test.trials.task
        time = task.period * np.arange(len(test.capacity))
        left.plot(time, np.degrees(test.path.targets[0, 0]), "--", color=BLACK, linewidth=0.7)
        for colour, name, angles in zip(
            COLOURS, task.joints, test.path.angles[0, 0].T, strict=False
        ):
            left.plot(time, np.degrees(angles), color=colour, label=name)
        for column, (colour, name) in enumerate(zip(COLOURS[2:], task.command_names, strict=False)):
            right.plot(time, test.capacity[:, column], color=colour, label=name, linewidth=2)
            right.plot(time, test.estimate[:, column], color=colour, linewidth=0.6)
        error = test.scores["joint_rmse_deg"]
        left.set(title=f"{method}, first seed: {error:.1f} deg", ylabel="Angle (deg)")
        right.set(title="True (thick) and estimated (thin)", ylabel="Capacity", ylim=(0, 1.1))
    for axes in grid[-1]:
        axes.set_xlabel("Time (s)")
        axes.legend(ncols=4, loc="upper center", bbox_to_anchor=(0.5, -0.3), frameon=False)
    save(figure, path)
