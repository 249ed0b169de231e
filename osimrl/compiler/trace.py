"""Records scalar arithmetic as a graph of operations.

Operations on plain numbers happen at once, and multiplications by 0 and 1 fold away, so
generic matrix code costs only its non-zero terms. `flow` adds loops, branches and tables.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np


class Value:
    """A number or truth value that differs between simulations and is known only at run time."""

    __slots__ = ("args", "detail", "id", "op")

    def __init__(self, op: str, args: tuple[Scalar, ...], detail: Any = None) -> None:
        graph = current_graph()
        self.op, self.args, self.detail, self.id = op, args, detail, graph.size
        graph.size += 1

    def __bool__(self) -> bool:
        raise TypeError("a traced value has no truth yet; use where() or when() in place of 'if'")

    def __neg__(self) -> Scalar:
        return self.args[0] if self.op == "neg" else record("neg", self)

    def __abs__(self) -> Scalar:
        return record("abs", self)

    def __add__(self, other: Scalar) -> Scalar:
        if isinstance(other, np.ndarray):
            return NotImplemented
        return self if _equals(other, 0) else record("add", self, other)

    def __sub__(self, other: Scalar) -> Scalar:
        if isinstance(other, np.ndarray):
            return NotImplemented
        if other is self:
            return 0.0
        return record("sub", self, other) if isinstance(other, Value) else self + -other

    def __rsub__(self, other: float) -> Scalar:
        return -self if other == 0 else record("sub", other, self)

    def __mul__(self, other: Scalar) -> Scalar:
        if isinstance(other, np.ndarray):
            return NotImplemented
        if _equals(other, 0):
            return 0.0
        if _equals(other, 1):
            return self
        if _equals(other, -1):
            return -self
        # Signs move outwards, where they vanish into additions and products are found equal.
        if self.op == "neg":
            return -(self.args[0] * other)
        if isinstance(other, Value) and other.op == "neg":
            return -(self * other.args[0])
        return record("mul", self, other)

    def __truediv__(self, other: Scalar) -> Scalar:
        return record("div", self, other) if isinstance(other, Value) else self * (1 / other)

    def __rtruediv__(self, other: float) -> Scalar:
        return 0.0 if other == 0 else record("div", other, self)

    def __lt__(self, other: Scalar) -> Mask:
        return record("less", self, other)

    def __gt__(self, other: Scalar) -> Mask:
        return record("less", other, self)

    def __and__(self, other: Mask) -> Mask:
        return record("and", self, other) if isinstance(other, Value) else other and self

    def __or__(self, other: Mask) -> Mask:
        return record("or", self, other) if isinstance(other, Value) else other or self

    __radd__ = __add__
    __rmul__ = __mul__
    __rand__ = __and__
    __ror__ = __or__


Scalar: TypeAlias = Value | float
Mask: TypeAlias = Value | bool

_COMMUTATIVE = {"add", "mul", "and", "or"}


@dataclass(eq=False)
class Block:
    """Operations in the order they run, and the values they hand to the enclosing block."""

    operations: list[Value] = field(default_factory=list)
    results: list[Scalar] = field(default_factory=list)


class BySimulation(list[Scalar]):
    """An output in which each simulation's numbers lie together, as a learner reads them."""


class Graph:
    """A traced function from arrays of shape (rows, simulations) to more such arrays."""

    def __init__(self, dtype: str) -> None:
        self.dtype = np.dtype(dtype)
        self.size = 0
        self.body = Block()
        self.input_rows: list[int] = []
        self.output_rows: list[int] = []
        self.by_simulation: list[bool] = []  # for each output
        self.tables: dict[bytes, int] = {}  # float64 numbers, and where in the buffer they start
        self.scratch_rows = 0
        self.open_block = self.body
        self.known: ChainMap[tuple[Any, ...], Value] = ChainMap()

    @contextmanager
    def nested_block(self) -> Iterator[Block]:
        """Record into a new block, whose values are forgotten when it closes."""
        outer = self.open_block, self.known
        self.open_block, self.known = Block(), self.known.new_child()
        yield self.open_block
        self.open_block, self.known = outer


_current: ContextVar[Graph] = ContextVar("graph")


def current_graph() -> Graph:
    return _current.get()


def trace(
    function: Callable[..., Sequence[Iterable[Scalar]]], input_rows: Sequence[int], dtype: str
) -> Graph:
    """Record `function`, which takes one list of scalars per input array and returns the like."""
    graph = Graph(dtype)
    token = _current.set(graph)
    try:
        inputs = [
            [record("input", detail=(array, row)) for row in range(rows)]
            for array, rows in enumerate(input_rows)
        ]
        returned = function(*inputs)
        outputs = [list(output) for output in returned]
    finally:
        _current.reset(token)
    graph.input_rows = list(input_rows)
    graph.output_rows = [len(output) for output in outputs]
    graph.by_simulation = [isinstance(output, BySimulation) for output in returned]
    graph.body.results = [value for output in outputs for value in output]
    return graph


def record(op: str, *args: Scalar, detail: Any = None) -> Value:
    """Append an operation to the open block, or return an equal one that is already in scope."""
    graph = current_graph()
    operands = [(0, arg.id) if isinstance(arg, Value) else (1, float(arg)) for arg in args]
    key = (op, detail, *(sorted(operands) if op in _COMMUTATIVE else operands))
    value = graph.known.get(key)
    if value is None:
        value = graph.known[key] = Value(op, args, detail)
        graph.open_block.operations.append(value)
    return value


def _equals(value: Scalar, number: float) -> bool:
    return not isinstance(value, Value) and value == number
