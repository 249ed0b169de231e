"""Reads a laboratory's log of angles and stimulation as a data set."""

from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from unicodedata import normalize

import numpy as np

from osimrl.errors import InputError
from osimrl.files import PathLike
from osimrl.learning.datasets import Dataset
from osimrl.learning.episodes import Episode
from osimrl.model.outline import Array
from osimrl.motion.files import in_degrees
from osimrl.tables import Table, read_table
from osimrl.tasks.arm import ArmTask
from osimrl.tasks.config import load_environment
from osimrl.tasks.task import RUNAWAY_SPEED, Indices

_TIMING = 0.2  # of a control period, by which a row may be early or late
_LARGEST_ANGLE = 2 * np.pi  # rad
_PAUSE = 1.5  # control periods without a row, after which a new episode begins


def read_stimulation_logs(
    logs: Sequence[PathLike], env: PathLike = "fes-reach", degrees: bool | None = None
) -> Dataset:
    """Each row has a time, the angles and targets then, and the stimulation that starts then.

    docs/arm.md lists the columns. A log without a `subject` column is named after its file.
    """
    task = ArmTask(load_environment(env), 1)
    names = [f"{group}.{joint}" for group in ("angle", "speed", "target") for joint in task.joints]
    subjects: dict[str, str] = {}
    episodes = [each for path in logs for each in _read(Path(path), task, degrees, subjects)]
    return Dataset(names, task.command_names, episodes)


def _read(path: Path, task: ArmTask, degrees: bool | None, known: dict[str, str]) -> list[Episode]:
    def spellings(joint: str, word: str) -> list[str]:
        return [f"{joint}_{word}", f"{word}_{joint}", f"{word}.{joint}"]

    joints = [joint.lower() for joint in task.joints]
    channels = [name.lower() for name in task.command_names]
    aliases = {joint: spellings(joint, "angle") for joint in joints}
    aliases |= {name: spellings(name, "stimulation") for name in channels}
    aliases |= {f"{j}_{word}": spellings(j, word) for j in joints for word in ("target", "speed")}
    targets, speeds = ([f"{joint}_{word}" for joint in joints] for word in ("target", "speed"))
    table = read_table(path, ["time", *joints, *targets, *channels], aliases | {"time": ["t"]})

    def columns(names: list[str]) -> Array:
        return np.column_stack([table.column(name) for name in names])

    angles, stimulation, time = columns(joints + targets), columns(channels), table.column("time")
    if len(outside := np.argwhere((stimulation < 0) | (stimulation > 1))):
        row, column = outside[0]
        raise InputError(
            f"{path}, line {table.lines[row]}: '{channels[column]}' is {stimulation[row, column]:g}"
            ", but stimulation is a share of the channel's greatest, from 0 to 1"
        )
    if degrees is None:
        degrees = in_degrees(table, dict(zip(joints + targets, angles.T, strict=True)))
    unit = np.radians(1) if degrees else 1.0
    angles, wanted = np.hsplit(unit * angles, 2)
    rates = unit * columns(speeds) if any(map(table.has, speeds)) else None
    _require_within(table, joints + targets, np.hstack([angles, wanted]), _LARGEST_ANGLE, "rad")
    if rates is not None:
        _require_within(table, speeds, rates, RUNAWAY_SPEED, "rad/s")
    subjects = _labels(table, ["subject"], path.stem, known)
    trials = _labels(table, ["trial", "episode"], "", {})
    breaks = np.diff(time) > _PAUSE * task.period
    for labels in (np.array(subjects, object), np.array(trials, object)):
        breaks |= labels[1:] != labels[:-1]

    episodes = []
    for rows in np.split(np.arange(len(time)), np.flatnonzero(breaks) + 1):
        _require_steady(table, rows, time, task.period)
        speed = np.gradient(angles[rows], time[rows], axis=0) if rates is None else rates[rows]
        seen = np.hstack([angles[rows], speed, wanted[rows]], dtype=np.float32)
        actions = stimulation[rows[:-1]].astype(np.float32)
        episodes.append(
            Episode(seen, actions, task.rewards_of(seen, actions), subject=subjects[rows[0]])
        )
    return episodes


def _labels(table: Table, columns: list[str], first: str, known: dict[str, str]) -> list[str]:
    """An empty cell repeats the one above, and a label keeps the spelling that it first had.

    Otherwise "Anna" would stay in the data when "anna" is left out.
    """
    cells = next((table.words(name) for name in columns if table.has(name)), [""] * len(table.rows))
    filled = list(accumulate(cells, lambda above, cell: cell or above, initial=first))[1:]
    return [known.setdefault(normalize("NFKC", each).casefold(), each) for each in filled]


def _require_within(table: Table, names: list[str], values: Array, most: float, unit: str) -> None:
    if len(beyond := np.argwhere(abs(values) > most)):
        row, column = beyond[0]
        raise InputError(
            f"{table.path}, line {table.lines[row]}: '{names[column]}' would be "
            f"{values[row, column]:.3g} {unit}, which no arm reaches. Is the unit of angles right?"
        )


def _require_steady(table: Table, rows: Indices, time: Array, period: float) -> None:
    advice = f"Rows must be {period:g} s apart, the environment's control period, with time in s."
    if len(rows) < 2:
        raise InputError(
            f"{table.path}, line {table.lines[rows[0]]}: an episode of one row has no step. "
            f"A pause, or another subject or trial, sets it apart. {advice}"
        )
    steps = np.diff(time[rows])
    if len(uneven := np.flatnonzero(abs(steps - period) > _TIMING * period)):
        raise InputError(
            f"{table.path}, line {table.lines[rows[uneven[0] + 1]]}: comes {steps[uneven[0]]:g} s "
            f"after the row before. {advice} Number the trials in a column named 'trial'."
        )
