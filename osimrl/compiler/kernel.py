"""Machine code for a traced graph, and the means to call it on NumPy arrays."""

from __future__ import annotations

import ctypes
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from os import getpid
from typing import Any

import llvmlite.binding as llvm
import numpy as np
from numpy.typing import NDArray

from osimrl.compiler.emit import emit
from osimrl.compiler.target import Target, host
from osimrl.compiler.trace import Graph

_SIGNATURE = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3, *[ctypes.c_int64] * 3)


@dataclass(frozen=True)
class Binary:
    """All that is needed to run a graph, in a form that can be stored."""

    code: bytes
    tables: NDArray[Any]  # its dtype is the kernel's
    lanes: int
    scratch_rows: int
    input_rows: list[int]
    output_rows: list[int]


def compile_graph(graph: Graph, target: Target | None = None) -> Binary:
    target = target or host()
    lanes = target.vector_bits // (8 * graph.dtype.itemsize)
    module = llvm.parse_assembly(emit(graph, lanes))
    module.verify()
    return Binary(
        code=target.machine().emit_object(module),
        tables=np.frombuffer(b"".join(graph.tables) + bytes(8)).astype(graph.dtype),
        lanes=lanes,
        scratch_rows=graph.scratch_rows,
        input_rows=graph.input_rows,
        output_rows=graph.output_rows,
    )


class Kernel:
    """A callable from arrays of shape (rows, simulations) to new arrays of the same kind."""

    def __init__(self, binary: Binary) -> None:
        self.binary = binary
        self._engine = llvm.create_mcjit_compiler(
            llvm.parse_assembly(""), host().machine(), use_lmm=True
        )
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(binary.code))
        self._engine.finalize_object()
        self._run = _SIGNATURE(self._engine.get_function_address("run"))

    def __call__(self, *inputs: NDArray[Any], threads: int = 1) -> list[NDArray[Any]]:
        binary, count = self.binary, inputs[0].shape[1]
        expected = [(rows, count) for rows in binary.input_rows]
        if [array.shape for array in inputs] != expected:
            raise ValueError(f"the kernel takes {expected}, not {[a.shape for a in inputs]}")
        groups = -(-count // binary.lanes)
        stride = groups * binary.lanes
        outputs = [np.empty((rows, stride), binary.tables.dtype) for rows in binary.output_rows]
        arrays = [self._padded(array, stride) for array in inputs] + outputs
        pointers = (ctypes.c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))

        def run(columns: tuple[int, int]) -> None:
            scratch = _aligned(binary.scratch_rows * binary.lanes * binary.tables.itemsize)
            self._run(pointers, binary.tables.ctypes.data, scratch.ctypes.data, stride, *columns)

        shares = min(threads, groups)
        if shares > 1:  # ctypes releases the interpreter lock during the call
            edges = [groups * share // shares * binary.lanes for share in range(shares + 1)]
            list(_workers(threads, getpid()).map(run, pairwise(edges)))
        elif groups:
            run((0, stride))
        return [output[:, :count] for output in outputs]

    def _padded(self, array: NDArray[Any], stride: int) -> NDArray[Any]:
        dtype, count = self.binary.tables.dtype, array.shape[1]
        if count == stride:
            return np.ascontiguousarray(array, dtype)
        padded = np.empty((len(array), stride), dtype)
        padded[:, :count] = array
        padded[:, count:] = array[:, -1:]  # a copy takes no branch that its original does not
        return padded


def _aligned(size: int) -> NDArray[np.uint8]:
    """Bytes that start on a cache line, so that no vector load straddles two."""
    buffer = np.empty(size + 64, np.uint8)
    return buffer[-buffer.ctypes.data % 64 :]


@cache
def _workers(threads: int, process: int) -> ThreadPoolExecutor:
    """One pool per process, since a forked child does not inherit its parent's threads."""
    return ThreadPoolExecutor(threads)
