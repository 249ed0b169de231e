"""One process at a time writes a run, and a stop at any moment leaves a folder that can go on."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from osimrl.errors import InputError
from osimrl.files import UNFINISHED, naming_faults
from osimrl.learning.run_folder import ENVIRONMENT, LOCK, SETTINGS

# The environment is exported here. The settings are written next, and with that the run exists.
ARRIVING = f".{ENVIRONMENT}{UNFINISHED}"


def is_vacant(run: Path) -> bool:
    """Whether it is new or empty, but for what a run leaves that is stopped before it exists."""
    if not run.is_dir():
        return not run.exists()
    return all(path.name == LOCK or _is_unfinished(path) for path in run.iterdir())


def require_vacant(run: Path) -> None:
    if (run / SETTINGS).exists():
        raise InputError(f"{run} holds a run already. Resume it, or choose another folder.")
    if not is_vacant(run):
        raise InputError(f"{run} exists and is not an empty folder. Choose another.")


@contextmanager
def claimed(run: Path) -> Iterator[None]:
    """Locks the folder, and clears up after a process that was killed in it."""
    with naming_faults(run):
        run.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(run / LOCK, timeout=0).acquire()
        except Timeout:
            raise InputError(f"{run} is being written by another process") from None
    with held:
        if (run / SETTINGS).exists() and (run / ARRIVING).is_dir():
            (run / ARRIVING).rename(run / ENVIRONMENT)
        for path in filter(_is_unfinished, run.iterdir()):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        yield


def _is_unfinished(path: Path) -> bool:
    return path.name.startswith(".") and path.name.endswith(UNFINISHED)
