"""Which operations of a graph matter, and what a block takes from outside."""

from collections import Counter
from collections.abc import Iterator

from osimrl.compiler.trace import Block, Graph, Scalar, Value


def count_uses(graph: Graph) -> Counter[int]:
    """How often each operation that the outputs depend on is used, by its id."""
    uses: Counter[int] = Counter()
    pending = list(graph.body.results)
    while pending:
        if not isinstance(value := pending.pop(), Value):
            continue
        uses[value.id] += 1
        if uses[value.id] == 1:
            pending += value.args
            if block := _inner_block(value):
                pending += block.results
    return uses


def _inner_block(value: Value) -> Block | None:
    block = value.detail.body if value.op == "loop" else value.detail
    return block if isinstance(block, Block) else None


def operands_within(block: Block) -> Iterator[Scalar]:
    yield from block.results
    for value in block.operations:
        yield from value.args
        if inner := _inner_block(value):
            yield from operands_within(inner)
