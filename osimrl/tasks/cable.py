"""A rehabilitation robot that tracks a path by computed torque, with a learned residual."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

from osimrl.errors import InputError
from osimrl.model.outline import Array
from osimrl.simulator.equations import Equations, Terms
from osimrl.tasks import cable_control
from osimrl.tasks.cable_paths import TIP, Paths
from osimrl.tasks.config import Environment
from osimrl.tasks.environment_file import CableFile
from osimrl.tasks.task import Indices, Outcome, Task


class CableTask(Task):
    """A batch of legs on a path.

    Actions: a residual torque for each joint, in N m, which is added to the computed torque.
    Observations: by default the errors of the angles and speeds, the angles and the last residual.
    Reward: minus the squared error, error rate, residual and change of the residual, weighted.
    Start: on the path at its beginning, or anywhere along it if `time_limit` cuts episodes short.
    Termination: only a simulation that diverges. Truncation: the end of the path.
    """

    plain_actions = True
    _KEPT = "path", "first_step", "offset", "heaviness", "usual", "noise", "residual", "integral"

    def __init__(
        self,
        environment: Environment,
        count: int,
        backend: str = "compiled",
        threads: int = 1,
        time_limit: float = np.inf,
    ) -> None:
        self.settings = settings = environment.of_kind(CableFile)
        super().__init__(environment, count, backend, threads, time_limit)
        outline, size = self.simulator.outline, self._size
        self.joints = [each.name for each in outline.coordinates]
        self.limits = outline.limits
        driven = [each.coordinate for each in outline.controls]
        self.cables = [row for row, joint in enumerate(driven) if joint is None]
        if outline.muscles or not self.cables or not set(self.joints) <= set(driven):
            raise InputError(
                f"{environment.model}: the robot needs a CoordinateActuator on each joint, cables, "
                "and no muscles"
            )
        self._motors = [driven.index(joint) for joint in self.joints]
        self._optimal_forces = np.array([each.optimal_force for each in outline.controls])
        self._masses = self._parameter_columns("mass.*", settings.uncertainty.mass_factor, "")
        self.equations = Equations(environment.model)  # the controller's model, which never varies
        paths = Paths(environment, self.simulator)
        self.references, self._last_step = paths.table, paths.table.shape[1] - 1
        self.episode_steps = max(1, round(min(paths.duration, time_limit) / self.period))

        groups = "error_deg", "error_rate_deg", "angle", "speed", "residual"
        bound = settings.controller.max_residual
        signals = [f"{group}.{joint}" for group in groups for joint in self.joints]
        self._connect(signals, dict.fromkeys(self.joints, (-bound, bound)))

        self.path, self.first_step = np.zeros((2, count), np.int64)
        self.offset, self.residual, self.integral = np.zeros((3, count, size))
        self.heaviness = np.ones((count, len(self._masses)))  # within the window of uncertainty
        self.usual = np.ones_like(self.heaviness)  # and outside it
        holds = math.floor(paths.duration / settings.noise.sample_time) + 1
        self.noise = np.zeros((count, holds, size))

    @property
    def angles(self) -> Array:
        return self.simulator.state[:, : self._size].astype(np.float64)

    @property
    def speeds(self) -> Array:
        return self.simulator.state[:, self._size : 2 * self._size].astype(np.float64)

    @property
    def reference(self) -> Array:
        """(robots, 3, joints): the angles, speeds and accelerations that are wanted now."""
        return self.references[self.path, np.minimum(self.first_step + self.age, self._last_step)]

    @property
    def wanted_pose(self) -> Array:
        return self.reference[:, 0]

    def cable_jacobian(self, terms: Terms) -> Array:
        """(states, joints, cables): N m for each N of tension."""
        return terms.actuation[:, :, self.cables] / self._optimal_forces[self.cables]

    def step(self, actions: Mapping[str, ArrayLike]) -> Outcome:
        settings, gains = self.settings, self.settings.controller
        residual = np.clip(self._commands(actions), -gains.max_residual, gains.max_residual)
        change, self.residual = residual - self.residual, residual
        angles, speeds, reference = self.angles, self.speeds, self.reference
        terms = self.equations(angles, speeds)
        self.integral = self.integral + self.period * (reference[:, 0] - angles)
        errors = np.stack(
            [self.integral, reference[:, 0] - angles, reference[:, 1] - speeds], axis=1
        )
        self.torque = (
            cable_control.computed_torque(gains, terms, reference[:, 2], errors) + residual
        )
        if gains.limit_filter:
            self.torque = cable_control.within_limits(
                gains, terms, self.torque, angles, speeds, self.limits
            )

        # Half a step on, so that rounding never decides on which side of an edge a step lies.
        time = (self.first_step + self.age + 0.5) * self.period
        forces, shortfall = np.zeros((self.count, len(self._optimal_forces))), np.zeros(self.count)
        self.jacobian = self.cable_jacobian(terms)
        forces[:, self._motors] = self._disturbance(time)
        if settings.drive == "cables":
            self.tensions, shortfall = cable_control.allocated_tensions(
                settings.cables, self.jacobian, self.torque
            )
            forces[:, self.cables] = self.tensions
            # The integral holds still while the torque cannot be given, or it would wind up.
            self.integral -= self.period * errors[:, 1] * (shortfall > cable_control.MET)[:, None]
        else:
            forces[:, self._motors] += self.torque
        self._weigh(time)
        _, diverged = self._advance(forces / self._optimal_forces, self.period)
        self.age += 1

        error, rate = self._sense()
        weights, angles = settings.reward, self.angles
        info = {
            name: weight * (values**2).sum(axis=1)
            for name, weight, values in (
                ("error_cost", weights.error, error),
                ("error_rate_cost", weights.error_rate, rate),
                ("residual_cost", weights.residual, residual / gains.max_residual),
                ("change_cost", weights.residual_change, change / gains.max_residual),
            )
        }
        if weights.tip_error:
            tip, wanted = self.simulator.marker_positions(TIP, [angles, self.wanted_pose])
            info["tip_error_cost"] = weights.tip_error * ((1e3 * (tip - wanted)) ** 2).sum(axis=1)
        reward = -np.sum(list(info.values()), axis=0)
        info |= {
            "limit_violations": ((angles < self.limits[0]) | (angles > self.limits[1])).sum(axis=1),
            "infeasible": shortfall > cable_control.MET,
            "torque_shortfall_nm": shortfall,
            "diverged": diverged,
        }
        truncated = (self.age >= self.episode_steps) & ~diverged
        return Outcome(reward.astype(np.float32), diverged, truncated, info)

    def _draw(self, rows: Indices) -> None:
        settings, count = self.settings, len(rows)
        self.path[rows] = self.random.integers(len(self.references), size=count)
        self.first_step[rows] = self.random.integers(
            self._last_step - self.episode_steps + 1, size=count
        )
        self.offset[rows] = np.radians(settings.start_offset_deg) * self._uniform(
            (-1, 1), count, self._size
        )
        self.heaviness[rows] = self._uniform(
            settings.uncertainty.mass_factor, count, len(self._masses)
        )
        # Band-limited white noise, as Simulink defines it: its variance is power / sample time.
        deviation = math.sqrt(settings.noise.power / settings.noise.sample_time)
        self.noise[rows] = self.random.normal(0, deviation, (count, *self.noise.shape[1:]))

    def _drawn_factors(self, rows: Indices) -> Array | None:
        parameters = self.simulator.parameters.copy()
        parameters[rows[:, None], self._masses] = 1
        self.simulator.parameters = parameters
        if (factors := super()._drawn_factors(rows)) is not None:
            self.usual[rows] = factors[:, self._masses]
        return factors

    def _begin(self, rows: Indices) -> None:
        reference, margin = (
            self.reference[rows],
            np.radians(self.settings.controller.limit_margin_deg),
        )
        angles = np.clip(
            reference[:, 0] + self.offset[rows], self.limits[0] + margin, self.limits[1] - margin
        )
        states = self.simulator.outline.states_with(np.hstack([angles, reference[:, 1]]))
        self.simulator.state[rows], self.residual[rows], self.integral[rows] = states, 0, 0
        self._sense()

    def _sense(self) -> tuple[Array, Array]:
        """Renews the signals, and returns the errors of the angles and speeds, in degrees."""
        angles, speeds, reference = self.angles, self.speeds, self.reference
        errors = np.degrees(reference[:, 0] - angles), np.degrees(reference[:, 1] - speeds)
        parts = *errors, angles, speeds, self.residual
        self.signals = np.concatenate(parts, axis=1, dtype=np.float32).T
        return errors

    def _disturbance(self, time: Array) -> Array:
        noise = self.settings.noise
        hold = np.minimum(time // noise.sample_time, self.noise.shape[1] - 1).astype(np.int64)
        return np.asarray(self.noise[np.arange(self.count), hold] * _within(time, noise.window))

    def _weigh(self, time: Array) -> None:
        heavier = np.where(_within(time, self.settings.uncertainty.window), self.heaviness, 1)
        parameters = self.simulator.parameters.copy()
        parameters[:, self._masses] = self.usual * heavier
        if (parameters != self.simulator.parameters).any():
            self.simulator.parameters = parameters


def _within(time: Array, window: tuple[float, float]) -> NDArray[np.bool_]:
    return np.asarray((min(window) < time) & (time < max(window)))[:, None]
