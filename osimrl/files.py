"""Finds the bundled data, and reads and writes files without ever losing the user's."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import resources
from pathlib import Path
from typing import TypeAlias

from osimrl.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]

UNFINISHED = ".unfinished"  # ends the name of a hidden file that is still being written
MAX_FILE_BYTES = 256 * 2**20


def bundled(folder: str) -> Path:
    """One of the data folders: models, contact, motions, envs, marl or policies."""
    return Path(str(resources.files(f"_osimrl_data.{folder}")))


def existing_file(path: PathLike, limit: float = MAX_FILE_BYTES) -> Path:
    path = Path(path)
    if not path.is_file():
        raise InputError(f"{path}: {'is a folder' if path.is_dir() else 'no such file'}")
    if path.stat().st_size > limit:
        raise InputError(f"{path}: larger than the limit of {limit // 2**20} MB")
    return path


def read_text(path: PathLike) -> str:
    try:
        return existing_file(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text. Save it as UTF-8.") from None


def new_folder(path: PathLike) -> Path:
    """Create an output folder. One that already holds anything is refused."""
    path = Path(path)
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} exists and is not an empty folder. Choose another.")
    path.mkdir(parents=True, exist_ok=True)
    return path


def write_atomically(path: Path, content: bytes, private: bool = False) -> None:
    """Readers see the old content or the new, never a part."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:12]}{UNFINISHED}")
    with naming_faults(path):
        partial.touch(0o600 if private else 0o666, exist_ok=False)
        try:
            with partial.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def naming_faults(path: Path) -> Iterator[None]:
    """The system's message for a full disk names no file."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, f"{path} cannot be written: {error.strerror}") from None


@cache
def source_digest(package: Path) -> str:
    """Changes whenever the Python code in a folder does."""
    sources = b"".join(path.read_bytes() for path in sorted(package.rglob("*.py")))
    return hashlib.sha256(sources).hexdigest()
