"""Compiles a kernel once for each processor, and keeps it on disk."""

import json
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

import llvmlite
import numpy as np

from osimrl.cache import Arrays, cached_arrays
from osimrl.compiler.emit import emit
from osimrl.compiler.kernel import (
    TABLE_BLOCK,
    Binary,
    Kernel,
    binary_of,
    compile_graph,
    machine_code,
)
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
        blocks = layout.pop("tables").reshape(-1, TABLE_BLOCK)
        filled = blocks.any(axis=1)  # a terrain's tables are large, and nearly all zeros
        return {
            "code": np.frombuffer(layout.pop("code"), np.uint8),
            "filled": filled,
            "blocks": blocks[filled],
            "layout": np.frombuffer(json.dumps(layout).encode(), np.uint8),
        }

    identity = (key, host(), llvmlite.__version__, source_digest(Path(__file__).parent))
    parts = cached_arrays(repr(identity), compiled)
    layout = json.loads(parts["layout"].tobytes())
    tables = np.zeros((len(parts["filled"]), TABLE_BLOCK), parts["blocks"].dtype)
    tables[np.flatnonzero(parts["filled"])] = parts["blocks"]
    return Kernel(Binary(parts["code"].tobytes(), tables.ravel(), **layout))


def kernel_of(graph: Graph) -> Kernel:
    """For a graph that is quick to trace. Its code is its own key, and its tables are not kept."""
    lanes = host().lanes(graph.dtype)
    source = emit(graph, lanes)
    parts = cached_arrays(
        f"{host()} {llvmlite.__version__} {source}",
        lambda: {"code": np.frombuffer(machine_code(source, host()), np.uint8)},
    )
    kernel = Kernel(binary_of(graph, parts["code"].tobytes(), lanes))
    kernel.recipe = kernel_of, (graph,)
    return kernel
