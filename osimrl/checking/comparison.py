"""Measures a compiled model against OpenSim: its motion, its speed and its wrapped paths."""

import time
from dataclasses import dataclass

import numpy as np

from osimrl.compiler.kernel import Kernel, compile_graph
from osimrl.compiler.trace import Scalar
from osimrl.files import PathLike
from osimrl.model.description import Mechanics, PointPath
from osimrl.model.loader import LoadedModel
from osimrl.model.opensim_api import concrete
from osimrl.model.outline import Array
from osimrl.physics.gauges import measure
from osimrl.physics.system import Instant, State, System
from osimrl.simulator import trial
from osimrl.simulator.backend import plain_batch
from osimrl.simulator.compiled import traced
from osimrl.simulator.reference import OpenSimBackend
from osimrl.simulator.simulator import Simulator

BATCH, POSES = 1024, 40
TRUE_ACCURACY = 1e-5  # of OpenSim's integrator, where it serves as the truth


@dataclass(frozen=True)
class Comparison:
    """Of the standard trial from the default pose. Rates are steps of 10 ms a second, on a core."""

    trials: int
    step_s: float
    rms_deg: float  # NaN if either side diverged
    worst_trial_deg: float
    worst_coordinate: str
    opensim_rms_deg: float  # of OpenSim at its usual accuracy, from the same truth
    compiled_rate: float
    opensim_rate: float


@dataclass(frozen=True)
class PathError:
    """RMS over random poses within the coordinates' ranges."""

    length_mm: float
    moment_arm_mm: float


def compare_motion(path: PathLike, trials: int) -> Comparison:
    compiled = Simulator(path, BATCH)
    outline, start = compiled.outline, compiled.unburied_state()
    controls = trial.random_controls(outline, BATCH, seed=1)  # not those that chose the step
    angles = [k for k, each in enumerate(outline.coordinates) if each.angular]
    columns = angles or list(range(len(outline.coordinates)))

    def play(simulator: Simulator) -> tuple[Array, float]:
        simulator.state = start
        began = time.perf_counter()
        states = [simulator.step(each[: simulator.count], trial.PERIOD) for each in controls]
        rate = len(controls) * simulator.count / (time.perf_counter() - began)
        poses = np.array([state[:trials, columns] for state in states])
        return poses * trial.angle_scales(outline)[columns], rate

    truth, _ = play(Simulator(path, trials, "opensim", accuracy=TRUE_ACCURACY))
    usual, opensim_rate = play(Simulator(path, trials, "opensim"))
    ours, compiled_rate = play(compiled)
    squares = (ours - truth) ** 2
    return Comparison(
        trials=trials,
        step_s=compiled.max_step,
        rms_deg=float(np.sqrt(squares.mean())),
        worst_trial_deg=float(np.sqrt(squares.mean(axis=(0, 2)).max())),
        worst_coordinate=outline.coordinates[columns[squares.mean(axis=(0, 1)).argmax()]].name,
        opensim_rms_deg=float(np.sqrt(np.mean((usual - truth) ** 2))),
        compiled_rate=compiled_rate,
        opensim_rate=opensim_rate,
    )


def compare_wrapped_paths(
    loaded: LoadedModel, mechanics: Mechanics, poses: int = POSES
) -> dict[str, PathError]:
    muscles = [m for m in mechanics.muscles if isinstance(m.route, PointPath) and m.route.wraps]
    if not muscles:
        return {}
    outline, crossed = mechanics.outline, {}

    def lengths_and_arms(system: System, state: State) -> list[list[Scalar]]:
        skeleton, rows = Instant(system, state).skeleton, []
        for muscle in muscles:
            path = measure(skeleton, muscle.route)
            crossed[muscle.path] = [each for each, slope in path.slopes.items() if slope != 0]
            rows.append([path.value, *(-path.slopes[each] for each in crossed[muscle.path])])
        return rows

    states = np.tile(outline.default_state[:, None], poses)
    low, high = outline.limits.clip(-np.pi, np.pi)
    states[: len(low)] = np.random.default_rng(0).uniform(low, high, (poses, len(low))).T
    batch = plain_batch(outline, states)
    ours = Kernel(compile_graph(traced(mechanics, lengths_and_arms, "float32")))(*batch)

    model, errors = loaded.model, {}
    for column, state in OpenSimBackend(loaded, 1e-3).each(batch):
        model.realizePosition(state)
        for muscle, values in zip(muscles, ours, strict=True):
            theirs = concrete(model.getComponent(muscle.path))
            joints = [concrete(model.getComponent(each)) for each in crossed[muscle.path]]
            arms = [theirs.computeMomentArm(state, joint) for joint in joints]
            values[:, column] -= [theirs.getLength(state), *arms]
    for muscle, misses in zip(muscles, ours, strict=True):
        by_row = 1000 * np.sqrt(np.mean(misses.astype(float) ** 2, axis=1))
        name = muscle.path.rpartition("/")[2]
        errors[name] = PathError(float(by_row[0]), float(by_row[1:].max(initial=0)))
    return errors
