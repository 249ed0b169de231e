"""Machine code for a traced graph, and the means to call it on NumPy arrays."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, pairwise
from typing import Any

import llvmlite.binding as llvm
import numpy as np
from numpy.typing import NDArray

from osimrl.compiler.emit import APART, emit
from osimrl.compiler.target import Target, host
from osimrl.compiler.trace import Graph
from osimrl.cores import helpers

TABLE_BLOCK = 16  # numbers; a kernel's tables are a whole number of these

_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_void_p] * 4, ctypes.c_int64)
_CALLS = (ctypes.c_int64 * 1)()  # of any kernel
_BRIEF_SHARE = 768  # simulations
_CACHE_LINE = 64  # bytes


@dataclass(frozen=True)
class Binary:
    """All that is needed to run a graph, in a form that can be stored."""

    code: bytes
    tables: NDArray[Any]  # its dtype is the kernel's
    lanes: int
    scratch_rows: int
    input_rows: list[int]
    output_rows: list[int]
    by_simulation: list[bool]


def compile_graph(graph: Graph, target: Target | None = None) -> Binary:
    target = target or host()
    lanes = target.lanes(graph.dtype)
    return binary_of(graph, machine_code(emit(graph, lanes), target), lanes)


def machine_code(source: str, target: Target) -> bytes:
    if "windows" in target.triple:  # its calling convention, and a stack that grows page by page
        source = source.replace("define ", "define win64cc ", 1)
        source = source.replace(" nounwind", ' nounwind "probe-stack"="inline-asm"', 1)
    module = llvm.parse_assembly(source)
    module.verify()
    return bytes(target.machine().emit_object(module))


def binary_of(graph: Graph, code: bytes, lanes: int) -> Binary:
    padding = bytes(8 * TABLE_BLOCK - sum(map(len, graph.tables)) % (8 * TABLE_BLOCK))
    tables = np.frombuffer(b"".join([*graph.tables, padding])).astype(graph.dtype)
    layout = graph.scratch_rows, graph.input_rows, graph.output_rows, graph.by_simulation
    return Binary(code, tables, lanes, *layout)


class Kernel:
    """A callable from arrays of shape (rows, simulations) to new arrays of the same kind."""

    def __init__(self, binary: Binary) -> None:
        self.binary = binary
        # A function and its arguments, which make it again on any processor.
        self.recipe: tuple[Callable[..., Kernel], tuple[Any, ...]] = Kernel, (binary,)
        self._engine = llvm.create_mcjit_compiler(
            llvm.parse_assembly(""), host().machine(), use_lmm=True
        )
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(binary.code))
        self._engine.finalize_object()
        self._function = _SIGNATURE(self._engine.get_function_address("run"))
        self._tables, self._per_thread = binary.tables.ctypes.data, threading.local()
        self._edges = [0, *accumulate(binary.output_rows)]  # all outputs are rows of one array

    def __reduce__(self) -> tuple[Any, ...]:
        return self.recipe

    def __deepcopy__(self, _: Any) -> Kernel:
        return self  # it never changes

    def __call__(
        self, *inputs: NDArray[Any], threads: int = 1, brief: bool = False
    ) -> list[NDArray[Any]]:
        """`brief` says that a simulation takes so little time that only many are worth a thread."""
        binary, count, dtype = self.binary, inputs[0].shape[1], self.binary.tables.dtype
        expected, lanes = [(rows, count) for rows in binary.input_rows], binary.lanes
        if [array.shape for array in inputs] != expected:
            raise ValueError(f"the kernel takes {expected}, not {[a.shape for a in inputs]}")
        arrays = [np.ascontiguousarray(array, dtype) for array in inputs]
        results, start = _aligned((self._edges[-1], count), dtype)
        places = [start + row * count * dtype.itemsize for row in self._edges[:-1]]
        # Each thread takes one vector of simulations after another. So a helper that comes late, or
        # not at all, holds nobody up.
        shares = 1 + max(0, min(threads - 1, (count - 1) // (_BRIEF_SHARE if brief else lanes)))
        share = -(-count // (shares * lanes)) * lanes
        words = 0, count, shares, share, *map(_address, arrays), *places
        job = _words(len(words) + shares * APART)(*words)
        job.arrays = arrays, results  # a helper may outlast an interrupted call
        helping = [helpers(threads - 1).submit(self._run, job, k) for k in range(1, shares)]
        all_done = self._run(job)
        for each in helping:
            if not (each.cancel() or all_done):
                each.result()
        outputs = [results[first:end] for first, end in pairwise(self._edges)]
        return [
            array.reshape(count, len(array)).T if by_simulation else array
            for array, by_simulation in zip(outputs, binary.by_simulation, strict=True)
        ]

    def _run(self, job: Any, thread: int = 0) -> bool:
        own = self._per_thread
        if not hasattr(own, "scratch"):
            shape = self.binary.scratch_rows, self.binary.lanes
            own.buffer, own.scratch = _aligned(shape, self.binary.tables.dtype)
        # ctypes releases the interpreter lock during the call.
        return bool(self._function(job, self._tables, own.scratch, _CALLS, thread))


@cache
def _words(count: int) -> Any:
    return ctypes.c_int64 * count


def _aligned(shape: tuple[int, int], dtype: np.dtype) -> tuple[NDArray[Any], int]:
    """An array and its address, which starts a cache line, so that no vector lies in two."""
    buffer = np.empty(shape[0] * shape[1] * dtype.itemsize + _CACHE_LINE, np.uint8)
    address = _address(buffer)
    skipped = -address % _CACHE_LINE
    return np.ndarray(shape, dtype, buffer.data, skipped), address + skipped


def _address(array: NDArray[Any]) -> int:
    if array.flags.writeable and array.size:  # four times faster, which one environment notices
        return ctypes.addressof(ctypes.c_char.from_buffer(array.data))
    return array.ctypes.data
