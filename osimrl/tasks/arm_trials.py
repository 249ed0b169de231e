"""The papers' tests of an arm controller: many short episodes and one long path, in one batch."""

from dataclasses import dataclass
from itertools import product
from typing import ClassVar

import numpy as np
from scipy.interpolate import CubicSpline

from osimrl.errors import InputError
from osimrl.model.outline import Array
from osimrl.tasks.arm import HAND, ArmTask
from osimrl.tasks.config import Environment
from osimrl.tasks.environment_file import ArmFile
from osimrl.tasks.reach import angles_reaching
from osimrl.tasks.trials import Controller, Scores, Watch

GRID = np.radians(list(product(range(10, 101, 10), repeat=2)))
SETTLED = 1.0  # s at the end of an episode, over which the hand's error counts
SUCCESS_RADIUS = 0.075  # m, as in the studies that the paper compares itself with

CIRCLE_CENTRE, CIRCLE_RADIUS = np.radians([55.0, 72.0]), 0.1  # a pose, and m
CIRCLE_APPROACH, CIRCLE_LAP = 3.0, 12.0  # s

# The tracking trial moves to each pose in turn and holds it, three times over. Degrees.
TRACKED_POSES = [(45, 45), (85, 75), (30, 90), (20, 25), (75, 30)]
TRACKED_MOVE, TRACKED_HOLD, TRACKED_ROUNDS = 2.0, 2.0, 3  # s, s, and a count


@dataclass(frozen=True)
class Played:
    """Arrays of shape (subjects, runs, steps, ...). Angles are those after each step."""

    angles: Array
    targets: Array
    stimulation: Array
    capacity: Array
    rewards: Array
    diverged: Array

    @property
    def errors_deg(self) -> Array:
        return np.degrees(self.angles - self.targets)


class ArmTrials:
    """With `test = "grid"`: 100 targets, and a circle. With "tracking": random episodes, and a
    minute of tracking. Each environment but the path's plays several episodes in a row.
    """

    default_episodes: ClassVar[dict[str, int]] = {"compiled": 100, "opensim": 100}

    def __init__(
        self, environment: Environment, episodes: int, backend: str, threads: int = 1
    ) -> None:
        settings = environment.of_kind(ArmFile)
        self.episodes, self.on_grid = episodes, settings.reaching.test == "grid"
        probe = ArmTask(environment, 1, backend)
        if len(probe.joints) != GRID.shape[1]:
            raise InputError(f"{environment.model}: the tests need two free joints")
        self.path = circle(probe) if self.on_grid else tracked_path(probe.period)
        self._rounds = max(1, len(self.path) // probe.episode_steps)
        self._lanes = -(-episodes // self._rounds) + 1  # for each subject; the last has the path
        subjects = np.repeat(np.arange(len(probe.subjects)), self._lanes)
        self.task = ArmTask(environment, len(subjects), backend, threads)
        self.task.fixed_subjects, self.shown = subjects, self._lanes - 1
        self.task.guided = self._on_path = np.arange(len(subjects)) % self._lanes == self._lanes - 1

    def play(
        self, controller: Controller, seed: int, watch: Watch | None = None
    ) -> tuple[Played, Played]:
        """The episodes, and the path."""
        task, length = self.task, self.task.episode_steps
        followers, reachers = np.flatnonzero(self._on_path), np.flatnonzero(~self._on_path)
        order = np.random.default_rng(0).permutation(len(GRID))  # so that a few are spread out
        goals = GRID[np.resize(order, (self._lanes - 1, self._rounds))]
        task.reset(seed=seed)
        controller.reset()
        if not self.on_grid:  # the trial starts on its path, with fresh muscles
            if task.simulator.fatigue:
                task.simulator.rest(1.0, followers)
            task.place(followers, self.path[0])
        steps, total = [], max(len(self.path), self._rounds * length)
        for step in range(total):
            if step % length == 0 and step < self._rounds * length:
                if step:
                    task.reset(~self._on_path)
                    controller.reset(~self._on_path)
                if self.on_grid:
                    task.aim(reachers, np.tile(goals[:, step // length], (len(followers), 1)))
            task.aim(followers, self.path[min(step, len(self.path) - 1)])
            targets = task.target.copy()
            outcome = task.step(controller(task.observe()))
            now = task.angles.copy(), targets, task.stimulation.copy(), task.simulator.capacity
            steps.append((*now, outcome.reward, outcome.terminated))
            if watch:
                watch(step + 1, total)
        series = [np.stack(each, axis=1) for each in zip(*steps, strict=True)]

        def in_episodes(values: Array) -> Array:
            values = values[reachers, : self._rounds * length]
            return values.reshape(len(followers), -1, length, *values.shape[2:])[:, : self.episodes]

        path = [each[followers, None, : len(self.path)] for each in series]
        return Played(*map(in_episodes, series)), Played(*path)

    def hand_errors(self, played: Played, seconds: float) -> Array:
        """(subjects, runs): metres RMS between the hand and its target, over the last seconds."""
        last = slice(-max(1, round(seconds / self.task.period)), None)
        hand, wanted = self.task.hand_positions(
            [played.angles[:, :, last], played.targets[:, :, last]]
        )
        return _rms(np.linalg.norm(hand - wanted, axis=-1), axis=-1)

    def scores(self, controller: Controller, seed: int) -> Scores:
        return _means(self._by_subject(*self.play(controller, seed)))

    def report(self, controller: Controller, seed: int, watch: Watch) -> Scores:
        episodes, path = self.play(controller, seed, watch)
        measures = self._by_subject(episodes, path) | {
            "mean_stimulation": episodes.stimulation.mean(axis=(1, 2, 3)),
            "stimulation_change": abs(np.diff(path.stimulation, axis=2)).mean(axis=(1, 2, 3)),
            "least_capacity": path.capacity.min(axis=(1, 2, 3)),
        }
        by_subject = {
            name: {key: values[row].item() for key, values in measures.items()}
            for row, name in enumerate(self.task.subjects)
        }
        return _means(measures) | ({"subjects": by_subject} if len(by_subject) > 1 else {})

    def _by_subject(self, episodes: Played, path: Played) -> dict[str, Array]:
        misses, errors = self.hand_errors(episodes, SETTLED), path.errors_deg[:, 0]
        measures = {
            "return": episodes.rewards.sum(axis=2).mean(axis=1),
            "success_rate": (misses < SUCCESS_RADIUS).mean(axis=1),
            "diverged": episodes.diverged.any(axis=2).sum(axis=1) + path.diverged.any(axis=(1, 2)),
        }
        if self.on_grid:
            return measures | {
                "reach_rmse_cm": 100 * misses.mean(axis=1),
                "circle_rmse_cm": 100 * self.hand_errors(path, CIRCLE_LAP)[:, 0],
            }
        first, *_, last = np.array_split(errors, TRACKED_ROUNDS, axis=1)
        return measures | {
            "episode_rmse_deg": _rms(episodes.errors_deg, axis=(1, 2, 3)),
            "joint_rmse_deg": _rms(errors, axis=(1, 2)),
            "first_third_rmse_deg": _rms(first, axis=(1, 2)),
            "last_third_rmse_deg": _rms(last, axis=(1, 2)),
        }


def circle(task: ArmTask) -> Array:
    """Target angles for each step: the start of a horizontal circle for a while, then one lap."""
    turns = np.linspace(0, 2 * np.pi, 25)
    around = CIRCLE_RADIUS * np.column_stack([np.cos(turns), 0 * turns, np.sin(turns)])
    points = task.hand_positions(CIRCLE_CENTRE) + around[:-1]
    limits = task.simulator.outline.limits
    knots = angles_reaching(task.simulator, HAND, points, CIRCLE_CENTRE, limits)
    times = task.period * np.arange(1, round((CIRCLE_APPROACH + CIRCLE_LAP) / task.period) + 1)
    lap = CubicSpline(turns, [*knots, knots[0]], bc_type="periodic")
    return np.asarray(lap(2 * np.pi * np.maximum(times - CIRCLE_APPROACH, 0) / CIRCLE_LAP))


def tracked_path(period: float) -> Array:
    """Target angles for each step, with moves of least jerk."""
    poses, leg = np.radians(TRACKED_POSES), TRACKED_HOLD + TRACKED_MOVE
    times = period * np.arange(round(TRACKED_ROUNDS * len(poses) * leg / period))
    number, moved = (times // leg).astype(int), np.clip((times % leg - TRACKED_HOLD), 0, None)
    share = np.polyval([6, -15, 10, 0, 0, 0], moved / TRACKED_MOVE)[:, None]
    return np.asarray(
        (1 - share) * poses[number % len(poses)] + share * poses[(number + 1) % len(poses)]
    )


def _rms(values: Array, axis: int | tuple[int, ...]) -> Array:
    return np.asarray(np.sqrt(np.mean(values**2, axis=axis)))


def _means(measures: dict[str, Array]) -> Scores:
    means = {name: float(values.mean()) for name, values in measures.items()}
    return means | {"diverged": int(measures["diverged"].sum())}
