"""Takes a run's files to a worker that cannot see this disk, and brings its folder back."""

import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from osimrl.errors import InputError, SimulationError
from osimrl.files import write_atomically
from osimrl.learning import run_folder
from osimrl.learning.claims import ARRIVING, claimed, require_vacant
from osimrl.learning.loop import Status
from osimrl.learning.run_folder import CHECKPOINT, CURVE, ENVIRONMENT, POLICY, SETTINGS, TENSORBOARD
from osimrl.learning.runs import Run
from osimrl.learning.training import train
from osimrl.tasks.config import load_environment
from osimrl.tasks.export import ENVIRONMENT_FILE, export

Files = dict[str, bytes]  # by their paths within a folder, with forward slashes

HOMEWARD_INTERVAL = 60.0  # s between copies of an unfinished run
# In the order of writing. A checkpoint cannot be resumed without a policy.
_OF_A_RUN = SETTINGS, ENVIRONMENT, POLICY, CHECKPOINT, TENSORBOARD, CURVE


@dataclass(frozen=True)
class Parcel:
    """A job that holds all it reads. It reports statuses, and the files of its run folder."""

    folders: Mapping[str, Files]  # by the argument of `train` that names each
    names: Mapping[str, str | None]  # what those arguments are at home
    changes: Mapping[str, Any]  # which the environment has had already
    options: Mapping[str, Any]
    interval: float

    def __call__(self, on_progress: Callable[[Status | Files], None]) -> None:
        with tempfile.TemporaryDirectory(prefix="osimrl-") as temporary:
            places = {key: Path(temporary, key).resolve() for key in self.folders}
            for key, files in self.folders.items():
                _write(places[key], files)
            places["env"] /= ENVIRONMENT_FILE
            try:
                self._train(places, on_progress)
            except (InputError, SimulationError) as error:
                message = str(error)
                for key, place in places.items():
                    message = message.replace(str(place), str(self.names[key]))
                raise type(error)(message) from None

    def _train(self, places: dict[str, Path], send: Callable[[Status | Files], None]) -> None:
        out, resume, due = places["out"], bool(self.folders["out"]), time.monotonic()

        def send_folder() -> None:
            if not resume:
                home = {key: self.names[key] for key in ("env", "init", "data")}
                settings = run_folder.read_run_settings(out)
                settings.model_copy(update={**home, "changes": self.changes}).save(out)
            send(_read(out, _OF_A_RUN))

        def report(status: Status) -> None:
            nonlocal due
            send(status)
            if time.monotonic() >= due:
                send_folder()
                due = time.monotonic() + self.interval

        arguments = {**self.options, **places, "env": load_environment(places["env"])}
        train(**arguments, resume=resume, on_progress=report)
        send_folder()


class Courier:
    """The end of one run's journeys that stays at home."""

    def __init__(self, run: Run) -> None:
        self._run, self._folder = run, Path(run.folder)
        self._known_curve: bytes | None = None

    def pack(self) -> Parcel:
        """The run goes on from the last checkpoint that is here."""
        run, folder = self._run, self._folder
        with tempfile.TemporaryDirectory() as temporary:
            export(run.environment(), temporary)
            folders = {"env": _read(Path(temporary), ["."]), "out": {}}
        if not run.begun:
            require_vacant(folder)
        with claimed(folder):
            self._known_curve = self._curve()
            if (folder / CHECKPOINT).is_file():
                folders["out"] = _read(folder, _OF_A_RUN)
        if run.init and not folders["out"]:
            folders["init"] = _read(run_folder.find_run(run.init), [POLICY])
        if run.data:
            folders["data"] = _read(Path(run.data), ["data"])
        paths = {"env": run.env, "out": folder, "init": run.init, "data": run.data}
        names = {key: str(path) if path else None for key, path in paths.items()}
        return Parcel(folders, names, run.all_changes(), run.options(), HOMEWARD_INTERVAL)

    def receive(self, files: Files) -> None:
        """In the order of a local run, so that a stop leaves no run, or one that can go on."""
        folder = self._folder
        with claimed(folder):
            if self._curve() != self._known_curve:
                raise InputError(f"{folder} is being written by another process")
            if not self._run.begun:
                _write(folder / ARRIVING, _inside(ENVIRONMENT, files))
                write_atomically(folder / SETTINGS, files[SETTINGS])
                (folder / ARRIVING).rename(folder / ENVIRONMENT)
            _write(folder, files)
        self._known_curve = files[CURVE]

    def _curve(self) -> bytes | None:
        path = self._folder / CURVE
        return path.read_bytes() if path.is_file() else None


def _inside(folder: str, files: Files) -> Files:
    prefix = f"{folder}/"
    return {name.removeprefix(prefix): files[name] for name in files if name.startswith(prefix)}


def _read(folder: Path, names: Iterable[str]) -> Files:
    """These files and folders, without the hidden files that a stopped write may have left."""
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for name in names
        for path in [folder / name, *(folder / name).rglob("[!.]*")]
        if path.is_file()
    }


def _write(folder: Path, files: Files) -> None:
    """The curve goes last, since it says whether a run is finished."""
    for name in sorted(files, key=lambda name: name == CURVE):
        path = folder / name
        if not (path.is_file() and path.read_bytes() == files[name]):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, files[name])
