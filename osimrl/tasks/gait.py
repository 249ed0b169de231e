"""Walking and climbing by imitation of a gait cycle."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from osimrl.errors import InputError
from osimrl.simulator.simulator import Simulator
from osimrl.tasks.agents import build_agents
from osimrl.tasks.config import Environment
from osimrl.tasks.references import References
from osimrl.tasks.signals import Rows, Signals

# The walker has fallen, or lost its way for good, when its pelvis is this far from the reference's.
FALLEN_DROP = 0.25  # m
FALLEN_ANGLE = 0.8  # rad, about any axis
STRAYED = 0.6  # m, forwards or sideways

RUNAWAY_SPEED = 1e3  # rad/s or m/s; only a simulation that has diverged gets here

PELVIS_POSITION = ["pelvis_tx", "pelvis_ty", "pelvis_tz"]
PELVIS_ANGLES = ["pelvis_tilt", "pelvis_list", "pelvis_rotation"]


class Outcome(NamedTuple):
    """One entry per environment in each array."""

    reward: NDArray[np.float32]
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]  # never together with terminated
    info: dict[str, NDArray[Any]]


class GaitTask:
    """A batch of walkers. Call `reset` first, and again for those whose episodes end.

    Actions: by agent, an array with a row per walker; see the environment's agents file.
    Observations: by agent, the signals that the same file names.
    Reward: shared; `imitation` of the reference's angles and speeds, plus a `goal` for the pelvis.
    Start: in the reference's pose and motion at a random phase, with the muscles at rest.
    Termination: a fall, or a simulation that diverges. Truncation: the episode's duration.
    """

    def __init__(
        self,
        environment: Environment,
        count: int,
        backend: str = "compiled",
        threads: int = 1,
        time_limit: float = np.inf,
    ) -> None:
        self.environment, self.settings, self.count = environment, environment.settings, count
        self.simulator = Simulator(
            environment.model,
            count,
            backend,
            threads,
            terrain=self.settings.terrain.mesh(),
            max_step=self.settings.episode.max_step,
        )
        outline = self.simulator.outline
        names = [each.name for each in outline.coordinates]
        if missing := [name for name in PELVIS_POSITION + PELVIS_ANGLES if name not in names]:
            raise InputError(f"{environment.model}: walking needs {', '.join(missing)} to be free")
        self._size = len(names)
        self._pelvis = np.array([names.index(name) for name in PELVIS_POSITION])
        self._pelvis_angles = [names.index(name) for name in PELVIS_ANGLES]
        self._joints = np.flatnonzero([each.angular for each in outline.coordinates])
        self._references = References(environment, self.simulator)
        self._signals = Signals(self.simulator)
        self.signal_names = self._signals.names
        self.agents = build_agents(
            environment.agents, self.signal_names, outline.controls, environment.agents_path
        )
        episode = self.settings.episode
        self.episode_steps = max(
            1, round(min(episode.duration, time_limit) / episode.control_period)
        )

        self.random = np.random.default_rng()
        self.motion = np.zeros(count, np.int64)
        self.first_phase, self.phase = np.zeros(count), np.zeros(count)  # in cycles
        self.age = np.zeros(count, np.int64)  # in steps
        self.signals = np.zeros((len(self.signal_names), count), np.float32)

    def observe(self) -> dict[str, NDArray[np.float32]]:
        return {name: self.signals[agent.signal_rows].T for name, agent in self.agents.items()}

    def reset(
        self,
        which: NDArray[np.bool_] | None = None,
        seed: int | None = None,
        retry: ArrayLike = False,
    ) -> None:
        """Start new episodes. Where `retry` is set, the last episode's start is used again."""
        if seed is not None:
            self.random = np.random.default_rng(seed)
        chosen = np.ones(self.count, bool) if which is None else which
        rows, fresh = np.flatnonzero(chosen), np.flatnonzero(chosen & ~np.asarray(retry))
        if not len(rows):
            return
        self.motion[fresh] = self.random.integers(len(self._references.durations), size=len(fresh))
        self.first_phase[fresh] = self.random.random(len(fresh))
        self.phase[rows], self.age[rows] = self.first_phase[rows], 0
        reference = self._references.at(self.motion[rows], self.phase[rows])
        state = np.tile(self.simulator.outline.default_state, (len(rows), 1))
        state[:, : 2 * self._size] = reference.T
        self.simulator.state[rows] = state = self.simulator.equilibrated(state)
        idle = np.zeros((len(self.simulator.control_names), len(rows)), np.float32)
        self.sense(rows, state.T, idle)

    def step(self, actions: Mapping[str, ArrayLike]) -> Outcome:
        controls = self._controls(actions)
        period = self.settings.episode.control_period
        self._push(period)
        before = self.simulator.state.T
        state = self.simulator.step(controls, period).T
        diverged = ~(abs(state).max(axis=0) < RUNAWAY_SPEED)  # true of NaN as well
        state[:, diverged] = before[:, diverged]  # so that nothing downstream meets NaN

        self.phase += period / self._references.durations[self.motion]
        self.age += 1
        errors = self.sense(slice(None), state, controls.T)

        info = self._reward_terms(errors)
        weights = self.settings.reward
        reward = (weights.imitation * info["imitation"] + weights.goal * info["goal"]) * ~diverged
        info |= {"fell": self._has_fallen(errors) & ~diverged, "diverged": diverged}
        terminated = info["fell"] | diverged
        truncated = (self.age >= self.episode_steps) & ~terminated
        return Outcome(reward.astype(np.float32), terminated, truncated, info)

    def sense(self, rows: NDArray[np.int64] | slice, state: Rows, controls: Rows) -> Rows:
        """Renew these walkers' signals. Returns their values and speeds less the reference's."""
        errors = state[: 2 * self._size] - self._references.at(self.motion[rows], self.phase[rows])
        self.signals[:, rows] = self._signals(state, controls, errors, self.phase[rows])
        return np.asarray(errors)

    def snapshot(self) -> dict[str, NDArray[Any]]:
        """With the state of `random`, all that is needed to go on from here."""
        own = {
            name: getattr(self, name)
            for name in ("motion", "first_phase", "phase", "age", "signals")
        }
        return {
            name: np.array(values, order="C")
            for name, values in {**own, "state": self.simulator.state}.items()
        }

    def restore(self, snapshot: Mapping[str, NDArray[Any]]) -> None:
        self.simulator.state = snapshot["state"]
        for name in snapshot.keys() - {"state"}:
            setattr(self, name, np.array(snapshot[name]))

    def _controls(self, actions: Mapping[str, ArrayLike]) -> NDArray[Any]:
        if actions.keys() != self.agents.keys():
            raise InputError(f"actions are needed for {list(self.agents)}, not {list(actions)}")
        controls = np.empty((len(self.simulator.control_names), self.count))
        for name, agent in self.agents.items():
            controls[agent.control_rows] = agent.controls(actions[name], self.count).T
        return self.simulator.clip(controls.T)

    def _push(self, period: float) -> None:
        pushes = self.settings.pushes
        if pushes.per_second:
            pushed = np.flatnonzero(self.random.random(self.count) < pushes.per_second * period)
            change = self.random.normal(0, pushes.speed_change, (len(pushed), 2))
            self.simulator.state[pushed[:, None], self._size + self._pelvis[[0, 2]]] += change

    def _reward_terms(self, errors: Rows) -> dict[str, NDArray[Any]]:
        reward, squares = self.settings.reward, errors * errors
        values, speeds = squares[: self._size], squares[self._size :]
        angles, offset = values[self._joints].mean(axis=0), values[self._pelvis].sum(axis=0)
        position = _closeness(angles, reward.angle_width) * _closeness(
            offset, reward.pelvis_offset_width
        )
        position *= _closeness(values[self._pelvis[1]], reward.pelvis_height_width)
        velocity = _closeness(speeds[self._joints].mean(axis=0), reward.speed_width)
        if reward.goal_measure == "pelvis_position":
            goal = _closeness(offset, reward.pelvis_position_width)
        else:
            goal = _closeness(speeds[self._pelvis].sum(axis=0), reward.pelvis_velocity_width)
        return {
            "imitation": position + reward.velocity_share * (velocity - position),
            "imitation_position": position,
            "imitation_velocity": velocity,
            "goal": goal,
            "joint_rms_deg": np.degrees(np.sqrt(angles)),
        }

    def _has_fallen(self, errors: Rows) -> NDArray[np.bool_]:
        ahead, above, aside = errors[self._pelvis]
        toppled = abs(errors[self._pelvis_angles]).max(axis=0) > FALLEN_ANGLE
        return np.asarray(
            toppled | (above < -FALLEN_DROP) | (np.maximum(abs(ahead), abs(aside)) > STRAYED)
        )


def _closeness(squared_miss: NDArray[Any], width: float) -> NDArray[Any]:
    return np.asarray(np.exp(squared_miss * (-1 / width**2)))
