"""Keeps compiled kernels on disk, in a folder that is private to the user."""

import hashlib
import json
import os
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

import llvmlite
import numpy as np
import platformdirs
import safetensors.numpy

from osimrl.compiler.kernel import Binary, Kernel, compile_graph
from osimrl.compiler.target import host
from osimrl.compiler.trace import Graph
from osimrl.files import source_digest, write_atomically
from osimrl.progress import waiting

_DIGEST_BYTES = 32
_SECONDS_PER_OPERATION = 4e-5  # roughly, for the progress bar


def cache_folder() -> Path:
    return Path(os.environ.get("OSIMRL_CACHE") or platformdirs.user_cache_dir("osimrl"))


def cached_kernel(key: str, build: Callable[[], Graph]) -> Kernel:
    """The kernel for `build()`. `key` must change whenever the graph would.

    The processor and the compiler's own code are added to the key here.
    """
    identity = (key, host(), llvmlite.__version__, source_digest(Path(__file__).parent))
    path = cache_folder() / f"{hashlib.sha256(repr(identity).encode()).hexdigest()}.kernel"
    binary = _read(path)
    if binary is None:
        graph = build()
        seconds = graph.size * _SECONDS_PER_OPERATION
        with waiting("compiling", seconds) if seconds > 2.5 else nullcontext():
            binary = compile_graph(graph)
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomically(path, _serialise(binary))
        except OSError as error:
            warnings.warn(f"Kernel not cached; set OSIMRL_CACHE. {error}", stacklevel=2)
    return Kernel(binary)


def _serialise(binary: Binary) -> bytes:
    layout = {name: value for name, value in vars(binary).items() if name not in ("code", "tables")}
    content = safetensors.numpy.save(
        {
            "code": np.frombuffer(binary.code, np.uint8),
            "tables": binary.tables,
            "layout": np.frombuffer(json.dumps(layout).encode(), np.uint8),
        }
    )
    return hashlib.sha256(content).digest() + content


def _read(path: Path) -> Binary | None:
    """None if the entry is missing or damaged: running damaged code would crash the process."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    digest, content = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
    if hashlib.sha256(content).digest() != digest:
        return None
    parts = safetensors.numpy.load(content)
    return Binary(parts["code"].tobytes(), parts["tables"], **json.loads(parts["layout"].tobytes()))
