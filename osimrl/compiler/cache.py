"""Compiles a kernel once for each processor, and keeps it on disk."""

import json
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

import llvmlite
import numpy as np

from osimrl.cache import Arrays, cached_arrays
from osimrl.compiler.kernel import Binary, Kernel, compile_graph
from osimrl.compiler.target import host
from osimrl.compiler.trace import Graph
from osimrl.files import source_digest
from osimrl.progress import waiting

_SECONDS_PER_OPERATION = 4e-5  # roughly, for the progress bar


def cached_kernel(key: str, build: Callable[[], Graph]) -> Kernel:
    """The kernel for `build()`. `key` must change whenever the graph would.

    The processor and the compiler's own code are added to the key here.
    """

    def compiled() -> Arrays:
        graph = build()
        seconds = graph.size * _SECONDS_PER_OPERATION
        with waiting("compiling", seconds) if seconds > 2.5 else nullcontext():
            layout = dict(vars(compile_graph(graph)))
        return {
            "code": np.frombuffer(layout.pop("code"), np.uint8),
            "tables": layout.pop("tables"),
            "layout": np.frombuffer(json.dumps(layout).encode(), np.uint8),
        }

    identity = (key, host(), llvmlite.__version__, source_digest(Path(__file__).parent))
    parts = cached_arrays(repr(identity), compiled)
    layout = json.loads(parts["layout"].tobytes())
    return Kernel(Binary(parts["code"].tobytes(), parts["tables"], **layout))
