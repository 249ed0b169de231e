"""Recorded episodes as Minari data sets. docs/arm.md describes what ours add to that format."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import h5py
import minari
import numpy as np
from gymnasium.spaces import Box
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_storage import MinariStorage
from numpy.typing import NDArray

from osimrl.errors import InputError, suggestion
from osimrl.files import PathLike, new_folder, read_text
from osimrl.learning import run_folder
from osimrl.learning.checkpoint import read_checkpoint
from osimrl.learning.episodes import Episode
from osimrl.learning.policy import load_policy
from osimrl.learning.replay import Replay
from osimrl.learning.shared_folders import require_no_links_out
from osimrl.tasks.arm import ArmTask
from osimrl.tasks.config import load_environment
from osimrl.tasks.task import Task

FORMAT_VERSION = 1
MAX_NUMBERS = 200_000_000  # 800 MB in memory
_MAX_METADATA_BYTES = 16 * 2**20
_DATA, _METADATA, _ARRAYS = "data", "metadata.json", "main_data.hdf5"


@dataclass(frozen=True)
class Dataset:
    observation_names: list[str]
    action_names: list[str]
    episodes: list[Episode]
    path: Path | None = None  # from which it was read

    def __str__(self) -> str:
        steps = sum(map(len, self.episodes))
        of = f" of {', '.join(self.subjects)}" if any(self.subjects) else ""
        return f"{len(self.episodes)} episodes{of}, with {steps} transitions"

    @property
    def subjects(self) -> list[str]:
        return list(dict.fromkeys(each.subject for each in self.episodes))

    def save(self, out: PathLike, name: str = "osimrl/recorded-v0") -> Path:
        """Into a new or empty folder, which `minari.MinariDataset(out / "data")` opens."""
        folder = new_folder(out)
        spaces = [
            Box(-np.inf, np.inf, (len(names),), np.float32)
            for names in (self.observation_names, self.action_names)
        ]
        # Minari fails on a relative path when it adds up the sizes of its files.
        storage = MinariStorage.new(folder.resolve() / _DATA, *spaces, data_format="hdf5")
        storage.update_episodes(map(_buffer, self.episodes))
        storage.update_episode_metadata([{"subject": each.subject} for each in self.episodes])
        own = {
            "version": FORMAT_VERSION,
            "observations": self.observation_names,
            "actions": self.action_names,
        }
        # Last, so that a data set whose writing was cut short is refused.
        storage.update_metadata(
            {"dataset_id": name, "minari_version": minari.__version__, "osimrl": own}
        )
        return folder

    def episodes_for(self, task: Task, leave_out: str | None = None) -> list[Episode]:
        """In the columns of the task's agent. An arm's rewards follow the task's own weights."""
        if leave_out and leave_out not in self.subjects:
            advice = suggestion(leave_out, self.subjects)
            raise InputError(f"{self.path}: has no subject '{leave_out}'. {advice}")
        if not (kept := [each for each in self.episodes if each.subject != leave_out]):
            raise InputError(f"{self.path}: without '{leave_out}' it has no episodes")
        interface = next(iter(task.agents.values())).interface
        seen = self._columns(interface.observations, self.observation_names, task)
        driven = self._columns(interface.actuators, self.action_names, task)
        kept = [replace(each, actions=each.actions[:, driven]) for each in kept]
        if isinstance(task, ArmTask):
            names = [f"{group}.{j}" for group in ("angle", "speed", "target") for j in task.joints]
            needed = self._columns(names, self.observation_names, task)
            kept = [
                replace(each, rewards=task.rewards_of(each.observations[:, needed], each.actions))
                for each in kept
            ]
        return [replace(each, observations=each.observations[:, seen]) for each in kept]

    def _columns(self, wanted: list[str], names: list[str], task: Task) -> list[int]:
        if missing := [name for name in wanted if name not in names]:
            needs = f"which {task.environment.path} needs"
            raise InputError(f"{self.path}: lacks {', '.join(missing)}, {needs}")
        return [names.index(name) for name in wanted]


def read_dataset(path: PathLike) -> Dataset:
    """Not through Minari, which acts on what the metadata says: it may even import code."""
    folder = Path(path)
    if not (folder / _DATA / _METADATA).is_file():
        raise InputError(f"{folder}: not a data set, since it has no {_DATA}/{_METADATA}")
    require_no_links_out(folder, [_DATA])
    if not (arrays_file := folder / _DATA / _ARRAYS).is_file():
        raise InputError(f"{folder}: damaged, since it has no {_DATA}/{_ARRAYS}")
    try:
        metadata = _checked_metadata(folder / _DATA / _METADATA)
        with h5py.File(arrays_file, "r") as file:
            stored = _OwnArrays(file, arrays_file)
            episodes = [stored.episode(number) for number in range(metadata["total_episodes"])]
        names = ([str(n) for n in metadata["osimrl"][key]] for key in ("observations", "actions"))
        dataset = Dataset(next(names), next(names), episodes, folder)
    except InputError:
        raise
    except (LookupError, OSError, OverflowError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"{folder}: damaged, or not written by osimrl ({error!r})") from None
    for number, each in enumerate(episodes):
        arrays = each.observations, each.actions, each.rewards
        widths = len(dataset.observation_names), len(dataset.action_names)
        shapes = [(len(each) + 1, widths[0]), (len(each), widths[1]), (len(each),)]
        if [a.shape for a in arrays] != shapes or not all(np.isfinite(a).all() for a in arrays):
            raise InputError(f"{folder}: episode {number} has arrays of the wrong size, or NaN")
    return dataset


def dataset_from_runs(runs: Sequence[PathLike], first: int = 0, last: int | None = None) -> Dataset:
    """The training episodes of online runs, from the one numbered `first` up to before `last`."""
    names, episodes = set(), []
    for run in map(run_folder.find_run, runs):
        file = run / run_folder.CHECKPOINT
        if not file.is_file() or "replay" not in (groups := read_checkpoint(file)[0]):
            raise InputError(f"{run}: keeps no episodes. Only online runs with a replay buffer do.")
        (interface,) = load_policy(run).interfaces.values()
        replay = Replay(interface)
        replay.load_state_dict(groups["replay"])
        settings = load_environment(run_folder.environment_file(run)).settings
        played = replay.episodes(getattr(settings, "subject", ""))
        if not 0 <= first < (last or len(played)) <= len(played):
            raise InputError(f"{run}: has the episodes 0 to {len(played)}, not {first} to {last}")
        episodes += played[first:last]
        names.add((tuple(interface.observations), tuple(interface.actuators)))
    if len(names) != 1:
        raise InputError("A data set needs runs that all observe and drive the same things")
    observations, actions = names.pop()
    return Dataset(list(observations), list(actions), episodes)


def _buffer(episode: Episode) -> EpisodeBuffer:
    is_last = np.arange(len(episode)) == len(episode) - 1
    arrays: dict[str, Any] = {
        "observations": episode.observations,
        "actions": episode.actions,
        "rewards": episode.rewards,
        "terminations": is_last & episode.terminated,
        "truncations": is_last & (not episode.terminated),
    }
    return EpisodeBuffer(**arrays)


def _checked_metadata(path: Path) -> dict[str, Any]:
    if path.stat().st_size > _MAX_METADATA_BYTES:
        raise InputError(f"{path}: larger than the limit of {_MAX_METADATA_BYTES // 2**20} MB")
    metadata = json.loads(read_text(path))
    if (version := metadata["osimrl"]["version"]) != FORMAT_VERSION:
        raise InputError(f"{path}: its format version is {version}. A newer osimrl may read it.")
    # Without the spaces, a user who opens it in Minari would run whatever code the file names.
    if (
        not {"observation_space", "action_space"} <= {*metadata}
        or metadata["data_format"] != "hdf5"
    ):
        raise InputError(f"{path}: must state both spaces, and the format hdf5")
    return dict(metadata)


class _OwnArrays:
    """HDF5 can point into other files, and can hold far more than its own size."""

    def __init__(self, file: h5py.File, path: Path) -> None:
        self._file, self._path, self._numbers = file, path, 0

    def episode(self, number: int) -> Episode:
        group = self._member(self._file, f"episode_{number}", h5py.Group)
        observations, actions, rewards, terminations = (
            self._array(group, name)
            for name in ("observations", "actions", "rewards", "terminations")
        )
        subject = str(group.attrs.get("subject", ""))
        return Episode(observations, actions, rewards.reshape(-1), bool(terminations[-1]), subject)

    def _array(self, group: h5py.Group, name: str) -> NDArray[np.float32]:
        array = self._member(group, name, h5py.Dataset)
        if array.external or array.is_virtual:
            raise self._fault(f"'{array.name}' lies in another file, which a data set may not use")
        if array.dtype.kind not in "biuf":
            raise self._fault(f"'{array.name}' holds something other than numbers")
        self._numbers += max(array.size, math.prod(array.chunks or ()))  # chunks are read whole
        if self._numbers > MAX_NUMBERS:
            raise self._fault(f"holds more than {MAX_NUMBERS:,} numbers")
        return np.asarray(array, np.float32)

    def _member(self, group: h5py.Group, name: str, kind: type) -> Any:
        if isinstance(group.get(name, getlink=True), h5py.SoftLink | h5py.ExternalLink):
            raise self._fault(
                f"'{name}' in '{group.name}' is a link, which a data set may not hold"
            )
        if not isinstance(member := group[name], kind):
            raise self._fault(f"'{name}' in '{group.name}' is not a {kind.__name__}")
        return member

    def _fault(self, why: str) -> InputError:
        return InputError(f"{self._path}: {why}")
