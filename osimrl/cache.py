"""Keeps slow results on disk, in a folder that is private to the user."""

import hashlib
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import platformdirs
import safetensors.numpy
from numpy.typing import NDArray

from osimrl.files import write_atomically

Arrays: TypeAlias = dict[str, NDArray[Any]]

_DIGEST_BYTES = 32


def cache_folder() -> Path:
    return Path(os.environ.get("OSIMRL_CACHE") or platformdirs.user_cache_dir("osimrl"))


def cached_arrays(key: str, build: Callable[[], Arrays]) -> Arrays:
    """What `build()` gives. `key` must change whenever that would."""
    path = cache_folder() / f"{hashlib.sha256(key.encode()).hexdigest()}.arrays"
    if (arrays := _read(path)) is not None:
        return arrays
    arrays = build()
    content = safetensors.numpy.save(arrays)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(path, hashlib.sha256(content).digest() + content)
    except OSError as error:
        warnings.warn(f"Not cached; set OSIMRL_CACHE. {error}", stacklevel=2)
    return arrays


def _read(path: Path) -> Arrays | None:
    """None if the entry is missing or damaged: running damaged code would crash the process."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    digest, content = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
    return safetensors.numpy.load(content) if hashlib.sha256(content).digest() == digest else None
