"""Derivatives of traced arithmetic, carried forwards operation by operation."""

from typing import TypeAlias

from osimrl.compiler.elementary import where
from osimrl.compiler.trace import Scalar, Value, record

Gradient: TypeAlias = dict[str, Scalar]  # by the variables' names; zeros are left out

_FLAT = {"variable", "input", "result", "carried", "counter", "floor", "exp2", "exponent", "column"}


def variable(name: str, value: Scalar) -> Scalar:
    """`value`, marked so that `gradient` differentiates by it and looks no further back."""
    return record("variable", value, detail=name)


def gradient(value: Scalar) -> Gradient:
    """Of a value that was computed from variables without loops or branches."""
    nodes: dict[int, Value] = {}
    pending = [value]
    while pending:
        if isinstance(node := pending.pop(), Value) and node.id not in nodes:
            nodes[node.id] = node
            pending += _operands(node)
    known: dict[int, Gradient] = {}

    def of(operand: Scalar) -> Gradient:
        return known[operand.id] if isinstance(operand, Value) else {}

    for _, node in sorted(nodes.items()):  # operands have lower ids than their results
        inner = [of(operand) for operand in _operands(node)]
        names = dict.fromkeys(name for each in inner for name in each)
        slopes = {name: _rule(node, *(each.get(name, 0.0) for each in inner)) for name in names}
        if node.op == "variable":
            slopes = {node.detail: 1.0}
        known[node.id] = {name: slope for name, slope in slopes.items() if slope != 0}
    return of(value)


def _operands(node: Value) -> tuple[Scalar, ...]:
    """Those through which a slope can pass."""
    return () if node.op in _FLAT else node.args[1:] if node.op == "select" else node.args


def _rule(node: Value, first: Scalar, second: Scalar = 0.0) -> Scalar:
    """The slope of an operation, given the slopes of its operands."""
    left, right = node.args[0], node.args[-1]
    match node.op:
        case "add":
            return first + second
        case "sub":
            return first - second
        case "neg":
            return -first
        case "mul":
            return first * right + left * second
        case "div":
            return (first - node * second) / right
        case "sqrt":
            return 0.5 * first / node
        case "abs":
            return where(left < 0.0, -first, first)
        case "select" if isinstance(left, Value):
            return where(left, first, second)
    raise TypeError(f"'{node.op}' has no derivative")
