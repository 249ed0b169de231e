"""Keeps slow results on disk, in a folder that is private to the user."""

import hashlib
import os
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

import platformdirs
import safetensors.numpy
from numpy.typing import NDArray

from osimrl.files import write_atomically

Arrays: TypeAlias = dict[str, NDArray[Any]]

MAX_CACHE_BYTES = 2 * 2**30
_DIGEST_BYTES = 32
_ENTRIES = "[0-9a-f]" * 2 * _DIGEST_BYTES + ".arrays"  # the folder may hold other files too


def cache_folder() -> Path:
    return Path(os.environ.get("OSIMRL_CACHE") or platformdirs.user_cache_dir("osimrl"))


def cached_arrays(key: str, build: Callable[[], Arrays]) -> Arrays:
    """What `build()` gives. `key` must change whenever that would."""
    path = cache_folder() / f"{hashlib.sha256(key.encode()).hexdigest()}.arrays"
    if (arrays := _read(path, key)) is not None:
        with suppress(OSError):
            os.utime(path)
        return arrays
    arrays = build()
    content = safetensors.numpy.save(arrays)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _make_room(path.parent, len(content))
        write_atomically(path, _seal(key, content) + content, private=True)
    except OSError as error:
        warnings.warn(f"Not cached; set OSIMRL_CACHE. {error}", stacklevel=2)
    return arrays


def _make_room(folder: Path, needed: int) -> None:
    """Drop the entries that were used longest ago. Another process may be doing the same."""
    entries = []
    for path in folder.glob(_ENTRIES):
        with suppress(OSError):
            status = path.stat()
            entries.append((status.st_mtime_ns, status.st_size, path))
    for _, size, path in sorted(entries, reverse=True):
        if (needed := needed + size) > MAX_CACHE_BYTES:
            with suppress(OSError):
                path.unlink()


def _read(path: Path, key: str) -> Arrays | None:
    """None if the entry is missing or damaged, or if another user can have written it.

    Entries hold machine code, and OSIMRL_CACHE may name a folder that others can write to.
    """
    try:
        with path.open("rb") as file:
            status = os.fstat(file.fileno())
            if os.name == "posix" and (status.st_uid != os.geteuid() or status.st_mode & 0o022):
                return None
            digest, content = file.read(_DIGEST_BYTES), file.read()
    except OSError:
        return None
    return safetensors.numpy.load(content) if _seal(key, content) == digest else None


def _seal(key: str, content: bytes) -> bytes:
    digest = hashlib.sha256(key.encode())
    digest.update(content)
    return digest.digest()
