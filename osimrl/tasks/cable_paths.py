"""The paths that the cable robot follows, as joint angles for each control step."""

import math
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicSpline

from osimrl.errors import InputError
from osimrl.model.outline import Array
from osimrl.motion.files import read_motion
from osimrl.simulator.simulator import Simulator
from osimrl.tasks.config import Environment
from osimrl.tasks.environment_file import CableFile
from osimrl.tasks.reach import angles_reaching

TIP = "tip"  # the name of a Marker in the model
LAP = 10.0  # s
REACHED = 0.002  # m
LONGEST = 3600.0  # s, of a path from a file
MAX_POINTS = 10_000_000  # of all paths together; 720 MB for three joints
MAX_NOISE_SAMPLES = 100_000  # that each simulation draws for its path
_KNOT_SPACING = 0.1  # s between the points that inverse kinematics solves at first
_LEAST_SPACING = 1e-6  # s between the rows of a file
_HARMONICS = 4
_FARTHEST = 3.0  # m; a path that goes further is in another unit


class Paths:
    """`table` has the shape (paths, steps + 1, 3, joints): angles, speeds and accelerations."""

    def __init__(self, environment: Environment, simulator: Simulator) -> None:
        settings, self._simulator = environment.of_kind(CableFile), simulator
        path, episode = settings.path, settings.episode
        limits = simulator.outline.limits
        self._bounds = limits + np.radians(path.margin_deg) * np.array([[1], [-1]])
        if (self._bounds[0] >= self._bounds[1]).any():
            raise InputError(f"{environment.path}: path.margin_deg leaves a joint no range")
        self._resting = simulator.outline.default_state[: limits.shape[1]]
        self.duration = episode.duration
        if environment.path_file:
            spline = self._from_file(environment.path_file)
            self.duration = float(spline.x[-1])
        elif path.kind == "random":
            spline = self._random(path.count, np.random.default_rng(path.seed))
        else:
            spline = self._closed(path.kind, path.size, environment.path)
        steps = round(self.duration / episode.control_period)
        if steps < 1:
            place = environment.path_file or environment.path
            raise InputError(f"{place}: lasts {self.duration:g} s, less than a control period")
        if (points := steps * spline.c[0, 0].size // len(self._resting)) > MAX_POINTS:
            raise InputError(
                f"{environment.path}: its paths would have {points:,} points, and the limit is "
                f"{MAX_POINTS:,}. Ask for fewer or shorter ones, or a longer control_period."
            )
        if self.duration > MAX_NOISE_SAMPLES * settings.noise.sample_time:
            raise InputError(
                f"{environment.path}: a path may last at most {MAX_NOISE_SAMPLES:,} times "
                "noise.sample_time"
            )
        times = episode.control_period * np.arange(steps + 1)
        table = np.stack([spline(times, order) for order in range(3)], axis=1)
        self.table = np.moveaxis(table.reshape(len(times), 3, -1, len(self._resting)), 2, 0)

    def _closed(self, kind: str, size: float, place: Path) -> CubicSpline:
        """About the tip's place in the default pose. The loop is a wide stroke, like pedalling."""
        times = np.linspace(0, LAP, round(LAP / _KNOT_SPACING) + 1)
        turn = 2 * np.pi * times / LAP
        shapes = {
            "circle": [np.cos(turn), np.sin(turn), 0 * turn],
            "loop": [np.cos(turn), 0.6 * np.sin(turn) + 0.2 * np.sin(2 * turn), 0 * turn],
        }
        points = self._simulator.marker_positions(TIP, self._resting) + size * np.transpose(
            shapes[kind]
        )
        angles = self._solved(times, points, place)
        return CubicSpline(times, [*angles[:-1], angles[0]], bc_type="periodic")

    def _random(self, count: int, random: np.random.Generator) -> CubicSpline:
        """Closed curves of a few harmonics, each over a random part of each joint's range."""
        times, size = np.linspace(0, LAP, 101), len(self._resting)
        orders = np.arange(1, _HARMONICS + 1)[:, None, None]
        phases = random.uniform(0, 2 * np.pi, (_HARMONICS, count, size))
        heights = random.normal(size=phases.shape) / orders
        turns = 2 * np.pi * times[:, None, None, None] / LAP
        waves = (heights * np.sin(orders * turns + phases)).sum(axis=1)
        waves[-1] = waves[0]
        shares = (waves - waves.min(axis=0)) / np.ptp(waves, axis=0)
        # A third of the ends are pushed against the bounds, where the limits are at stake.
        low, high = np.clip(
            random.uniform([[[-0.2]], [[0.6]]], [[[0.4]], [[1.2]]], (2, count, size)), 0, 1
        )
        angles = self._bounds[0] + (low + (high - low) * shares) * np.ptp(self._bounds, axis=0)
        return CubicSpline(times, angles, bc_type="periodic")

    def _from_file(self, file: Path) -> CubicSpline:
        """It has `time`, and either x and y of the tip in metres, or each joint's angle."""
        motion, joints = read_motion(file), [c.name for c in self._simulator.outline.coordinates]
        times, names = motion.time, {name.lower() for name in motion}
        if times[-1] - times[0] > LONGEST:
            raise InputError(f"{file}: lasts over {LONGEST:g} s. Is its time in seconds?")
        if np.diff(times).min() < _LEAST_SPACING:
            raise InputError(f"{file}: has rows under {_LEAST_SPACING:g} s apart. Is time in s?")
        if {"x", "y"} <= names:
            points = np.column_stack([motion["x"], motion["y"], 0 * times])
            if abs(points).max() > _FARTHEST:
                raise InputError(f"{file}: reaches {abs(points).max():g}, but x and y must be in m")
            angles = self._solved(times, points, file)
        elif all(joint in motion for joint in joints):
            angles = np.column_stack([motion[joint] for joint in joints])
            if len(beyond := np.argwhere((angles < self._bounds[0]) | (angles > self._bounds[1]))):
                row, column = beyond[0]
                low, high = np.degrees(self._bounds[:, column])
                raise InputError(
                    f"{file}: at {times[row]:g} s the {joints[column]} is out of reach, at "
                    f"{np.degrees(angles[row, column]):.1f} deg. It has {low:.0f} to {high:.0f}."
                )
        else:
            raise InputError(f"{file}: needs the columns x and y, or else {', '.join(joints)}")
        return CubicSpline(times - times[0], angles)

    def _solved(self, times: Array, points: Array, place: Path) -> Array:
        """Solves a few of the points, and then any that a spline through those does not reach."""
        every = max(1, math.floor(_KNOT_SPACING / np.median(np.diff(times)) + 1e-6))
        wanted = np.union1d(np.arange(0, len(times), every), [len(times) - 1])
        angles, solved = np.zeros((len(times), len(self._resting))), np.zeros(len(times), bool)
        while len(wanted):
            angles[wanted] = angles_reaching(
                self._simulator, TIP, points[wanted], self._resting, self._bounds
            )
            solved[wanted] = True
            angles = np.clip(CubicSpline(times[solved], angles[solved])(times), *self._bounds)
            misses = np.linalg.norm(self._simulator.marker_positions(TIP, angles) - points, axis=1)
            wanted = np.flatnonzero(misses > REACHED)
            if len(wanted) and solved[first := wanted[0]]:
                raise InputError(
                    f"{place}: the point ({points[first, 0]:.3f}, {points[first, 1]:.3f}) at "
                    f"{times[first]:g} s is out of reach, by {100 * misses[first]:.1f} cm"
                )
            wanted = wanted[~solved[wanted]]
        return angles
