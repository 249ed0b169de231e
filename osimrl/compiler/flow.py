"""Loops, branches and table look-ups for traced code.

Lanes run in step, so a loop lasts as long as its slowest lane and a branch is skipped only when
no lane takes it. Lanes that sit out keep their values: no result depends on a neighbour.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from osimrl.compiler.elementary import where
from osimrl.compiler.trace import Block, Mask, Scalar, Value, current_graph, record

ROW_CHUNK = 4  # numbers that one vector load fetches from a table's row
SPREAD = 16  # rows that `lane_by_lane` works on at once; fixed, so that sums keep their order
MAX_TABLE_ROWS = 2**24  # row numbers travel as floats, and float32 counts exactly up to here


@dataclass(eq=False)
class Loop:
    counter: Value
    carried: list[Value]
    body: Block
    overruns: bool


@dataclass(frozen=True)
class Span:
    """Where the rows of a table or a stash lie in their buffer."""

    start: int
    rows: int
    width: int


def loop(
    count: Scalar,
    body: Callable[[Value, list[Scalar]], Iterable[Scalar]],
    start: Iterable[Scalar],
    overruns: bool = False,
) -> list[Scalar]:
    """`for counter in range(count): values = body(counter, values)`. Counts may differ by lane.

    With `overruns`, every lane runs to the greatest count, which is quicker. The body must then
    change nothing beyond a lane's own count, and counts must be finite.
    """
    initial = list(start)
    if count == 0:
        return initial
    counter = Value("counter", ())
    carried = [Value("carried", ()) for _ in initial]
    with current_graph().nested_block() as block:
        updated = list(body(counter, list(carried)))
        running = counter < count if isinstance(count, Value) and not overruns else True
        block.results = [where(running, *pair) for pair in zip(updated, carried, strict=True)]
    detail = Loop(counter, carried, block, overruns)
    return _results(record("loop", count, *initial, detail=detail), initial)


def when(
    condition: Mask, body: Callable[[], Iterable[Scalar]], otherwise: Iterable[Scalar]
) -> list[Scalar]:
    """`body()` where the condition holds, else `otherwise`. Costs little if it holds nowhere."""
    fallback = list(otherwise)
    if not isinstance(condition, Value):
        return list(body()) if condition else fallback
    with current_graph().nested_block() as block:
        block.results = [where(condition, *pair) for pair in zip(body(), fallback, strict=True)]
    return _results(record("when", condition, *fallback, detail=block), fallback)


def lane_by_lane(
    condition: Mask, body: Callable[[], Iterable[Scalar]], otherwise: Iterable[Scalar]
) -> list[Scalar]:
    """Like `when`, for a long sum that few lanes need. Each of those gets a whole vector to itself.

    In `body`, the vector holds rows of a `SpreadTable`, and what it returns is summed over them.
    There, the row number of a plain table must not depend on those rows, and no stash may be used.
    """
    fallback = list(otherwise)
    if condition is False:
        return fallback
    with current_graph().nested_block() as block:
        block.results = list(body())
    return _results(record("by_lane", condition, *fallback, detail=block), fallback)


def _results(operation: Value, like: list[Scalar]) -> list[Scalar]:
    return [record("result", operation, detail=position) for position in range(len(like))]


class Table:
    """Constant rows that traced code indexes. Row numbers outside the table read its ends."""

    def __init__(self, rows: ArrayLike) -> None:
        data = np.asarray(rows, np.float64)
        if not 0 < len(data) <= MAX_TABLE_ROWS:
            raise ValueError(f"a table holds 1 to {MAX_TABLE_ROWS} rows, not {len(data)}")
        self.rows, self._columns = data.shape
        padded = np.pad(data, [(0, 0), (0, -self._columns % ROW_CHUNK)])
        tables = current_graph().tables
        content = padded.tobytes()
        if content not in tables:  # equal tables share their memory, and so the processor's cache
            tables[content] = sum(map(len, tables)) // padded.itemsize
        self._span = Span(tables[content], *padded.shape)

    def __getitem__(self, row: Scalar) -> list[Scalar]:
        address = record("row", row, detail=self._span)
        return [record("column", address, detail=column) for column in range(self._columns)]


class SpreadTable(Table):
    """For `lane_by_lane`. Its row k holds the k-th SPREAD of the given rows, padded with zeros."""

    def __init__(self, rows: ArrayLike) -> None:
        data = np.asarray(rows, np.float64)
        groups = np.pad(data, [(0, -len(data) % SPREAD), (0, 0)]).reshape(-1, SPREAD, data.shape[1])
        super().__init__(groups.swapaxes(1, 2).reshape(len(groups), -1))

    def __getitem__(self, row: Scalar) -> list[Scalar]:
        address = record("row", row, detail=self._span)
        return [record("spread", address, detail=k) for k in range(0, self._columns, SPREAD)]


class Stash:
    """Rows computed once per lane and read back many times by loop counter, with plain loads."""

    def __init__(self, count: Scalar, capacity: int, row: Callable[[Value], list[Scalar]]) -> None:
        graph = current_graph()

        def fill(counter: Value, _: list[Scalar]) -> list[Scalar]:
            values = row(counter)
            self._span = Span(graph.scratch_rows, capacity, len(values))
            graph.scratch_rows += capacity * len(values)
            return [record("stash", counter, *values, detail=self._span)]

        # Reads depend on this value, which keeps the loop that fills the stash alive.
        (self._filled,) = loop(count, fill, [0.0])

    def __getitem__(self, counter: Value) -> list[Scalar]:
        return [
            record("recall", counter, self._filled, detail=(self._span, column))
            for column in range(self._span.width)
        ]
