"""Reaching with an electrically stimulated arm."""

from collections.abc import Mapping
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from osimrl.errors import InputError
from osimrl.model.outline import Array
from osimrl.names import select
from osimrl.tasks.config import Environment
from osimrl.tasks.environment_file import ArmFile, ArmReward
from osimrl.tasks.task import Indices, Outcome, Task

HAND = "hand"  # the name of a Marker in the model


def reaching_costs(weights: ArmReward, errors: Any, stimulation: Any, jerk: Any) -> dict[str, Any]:
    """Weighted, for arrays or tensors whose last axes are the joints and the channels."""
    squared = (errors**2).sum(-1)
    return {
        "error_cost": squared + weights.distance * (squared + 1e-6) ** 0.5,
        "effort_cost": weights.effort * (stimulation**weights.effort_power).mean(-1),
        "jerk_cost": weights.jerk * (jerk**2).sum(-1),
    }


class ArmTask(Task):
    """A batch of arms that reach for target angles.

    Actions: the stimulation of each channel, from 0 to 1.
    Observations: the signals that the agents file names; by default angles, speeds and targets.
    Reward: minus the squared error of the angles after the step, minus the effort.
    Start: at rest, with a random pose, target, subject and fatigue.
    Termination: only a simulation that diverges. Truncation: the episode's duration.
    """

    plain_actions = True
    _KEPT = "start", "target", "subject", "stimulation", "acceleration"

    def __init__(
        self,
        environment: Environment,
        count: int,
        backend: str = "compiled",
        threads: int = 1,
        time_limit: float = np.inf,
    ) -> None:
        self.settings = settings = environment.of_kind(ArmFile)
        super().__init__(environment, count, backend, threads, time_limit)
        simulator, place = self.simulator, environment.path
        self.joints = [each.name for each in simulator.outline.coordinates]
        if not simulator.muscle_names or simulator.muscle_names != simulator.control_names:
            raise InputError(f"{environment.model}: an arm needs muscles, and no other actuators")
        self.hand_positions(np.zeros(self._size))  # a missing marker shows now
        names = list(settings.subjects)
        chosen = select([settings.subject], names, f"{place}: 'subject' is")
        self.subjects = [names[row] for row in chosen]
        self._strengths = np.array([self._strength(name) for name in self.subjects])
        self._spills = np.array([settings.subjects[name].spill for name in self.subjects])
        channels = settings.channels.items()
        self._direct = np.array([self._reached(name, [each.muscle]) for name, each in channels])
        self._spilled = np.array([self._reached(name, each.spills_to) for name, each in channels])
        self.stimulated_muscles = self._direct.argmax(axis=1)  # one for each channel
        duration = settings.reaching.target_duration
        self._target_steps = max(1, round(duration / self.period)) if duration else 0

        groups = dict.fromkeys(("angle", "speed", "target"), self.joints)
        groups |= {"stimulation": list(settings.channels), "capacity": simulator.muscle_names}
        signals = [f"{group}.{name}" for group, names in groups.items() for name in names]
        self._connect(signals, dict.fromkeys(settings.channels, (0.0, 1.0)))

        self.start, self.target, self.acceleration = np.zeros((3, count, self._size))
        self.stimulation = np.zeros((count, len(settings.channels)))
        self.subject = np.zeros(count, np.int64)
        self.fixed_subjects: Indices | None = None  # one for each environment, in place of a draw
        self.guided = np.zeros(count, bool)  # those whose targets come from `aim` alone

    @property
    def angles(self) -> NDArray[Any]:
        return self.simulator.state[:, : self._size]

    @property
    def wanted_pose(self) -> Array:
        return self.target

    def hand_positions(self, angles: ArrayLike) -> Array:
        return self.simulator.marker_positions(HAND, angles)

    def aim(self, rows: Indices, targets: ArrayLike) -> None:
        """Give some of the arms other targets, in radians."""
        self.target[rows] = targets
        self.sense()

    def step(self, actions: Mapping[str, ArrayLike]) -> Outcome:
        self.stimulation = self._limited(self.stimulation, self._commands(actions))
        spill = self._spills[self.subject, None]
        excitation = self.stimulation @ self._direct + spill * (self.stimulation @ self._spilled)
        speeds = slice(self._size, 2 * self._size)
        before = self.simulator.state[:, speeds]
        state, diverged = self._advance(excitation, self.period)
        self.age += 1

        acceleration = (state[speeds].T - before) / self.period
        jerk, self.acceleration = (acceleration - self.acceleration) / self.period, acceleration
        errors = self.angles - self.target
        info = reaching_costs(self.settings.reward, errors, self.stimulation, jerk)
        reward = -np.sum(list(info.values()), axis=0)
        info |= {"joint_rms_deg": np.degrees(np.sqrt((errors**2).mean(axis=1)))}
        info |= {"diverged": diverged}
        truncated = (self.age >= self.episode_steps) & ~diverged
        if self._target_steps:
            due = np.flatnonzero(
                (self.age % self._target_steps == 0)
                & (self.age < self.episode_steps)
                & ~self.guided
            )
            self.target[due] = self._poses(self.settings.reaching.target_deg, len(due))
        self.sense()
        return Outcome(reward.astype(np.float32), diverged, truncated, info)

    def rewards_of(self, seen: NDArray[Any], commands: NDArray[Any]) -> NDArray[np.float32]:
        """What `step` would have paid for an episode, from its angles, speeds and targets."""
        angles, speeds, targets = np.hsplit(seen, 3)
        stimulation = list(accumulate(commands, self._limited, initial=0 * commands[0]))[1:]
        jerk = np.diff(np.diff(speeds, axis=0), axis=0, prepend=0) / self.period**2
        costs = reaching_costs(
            self.settings.reward, angles[1:] - targets[:-1], np.array(stimulation), jerk
        )
        return np.asarray(-sum(costs.values()), np.float32)

    def _limited(self, last: Array, commands: Array) -> Array:
        """The stimulation that the commands give, after this one."""
        if rate := self.settings.max_stimulation_rate:
            commands = np.clip(commands, last - rate * self.period, last + rate * self.period)
        return np.clip(commands, 0.0, 1.0)

    def sense(self) -> None:
        motion = self.simulator.state[:, : 2 * self._size]
        parts = motion, self.target, self.stimulation, self.simulator.capacity
        self.signals = np.concatenate(parts, axis=1, dtype=np.float32).T

    def _draw(self, rows: Indices) -> None:
        reaching = self.settings.reaching
        self.start[rows] = self._poses(reaching.start_deg, len(rows))
        self.target[rows] = self._poses(reaching.target_deg, len(rows))
        drawn = self.random.integers(len(self.subjects), size=len(rows))
        self.subject[rows] = drawn if self.fixed_subjects is None else self.fixed_subjects[rows]

    def _begin(self, rows: Indices) -> None:
        self.stimulation[rows], self.acceleration[rows] = 0, 0
        self.place(rows, self.start[rows])

    def place(self, rows: Indices, angles: ArrayLike) -> None:
        """Put some of the arms at rest in a pose."""
        states = self.simulator.outline.states_with(
            np.broadcast_to(angles, (len(rows), self._size))
        )
        self.simulator.state[rows] = self.simulator.equilibrated(states)
        self.sense()

    def _drawn_factors(self, rows: Indices) -> Array:
        factors = np.ones((len(rows), len(self.simulator.parameter_names)))
        if (varied := super()._drawn_factors(rows)) is not None:
            for columns, _ in self._variation:
                factors[:, columns] = varied[:, columns]
        return np.asarray(factors * self._strengths[self.subject[rows]])

    def _poses(self, degrees: tuple[float, float], count: int) -> Array:
        return np.radians(self._uniform(degrees, count, self._size))

    def _strength(self, subject: str) -> Array:
        factors = np.ones(len(self.simulator.parameter_names))
        for pattern, share in self.settings.subjects[subject].strength.items():
            key = f"subjects.{subject}.strength"
            factors[self._parameter_columns(f"active_force.{pattern}", (share,), key)] = share
        return factors

    def _reached(self, channel: str, patterns: list[str]) -> Array:
        """1 for each muscle that is named, and else 0."""
        muscles, place = self.simulator.muscle_names, self.environment.path
        rows = select(patterns, muscles, f"{place}: the channel '{channel}' names")
        return np.isin(np.arange(len(muscles)), rows).astype(np.float64)
