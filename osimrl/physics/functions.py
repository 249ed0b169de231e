"""Evaluates the terms that shape joints, move path points and give springs their laws."""

import operator
from collections.abc import Callable, Mapping

from osimrl.compiler import elementary
from osimrl.compiler.elementary import polynomial, where
from osimrl.compiler.flow import Table
from osimrl.compiler.trace import Scalar, Value
from osimrl.model.formula import Piecewise, Term

_MOST_PIECES_INLINE = 16  # beyond this, a table's look-up is cheaper than choosing piece by piece


def evaluate(term: Term, variables: Mapping[str, Scalar]) -> Scalar:
    if isinstance(term, str):
        return variables[term]
    if not isinstance(term, tuple):
        return term
    operation, *operands = term
    values = [evaluate(operand, variables) for operand in operands]
    if isinstance(operation, Piecewise):
        return _piecewise(operation, values[0])
    return _OPERATIONS[operation](*values)


def _piecewise(function: Piecewise, x: Scalar) -> Scalar:
    pairs = zip(function.origins, function.pieces, strict=True)
    rows = [[origin, *piece] for origin, piece in pairs]
    chosen: list[Scalar] = [*rows[0]]
    if len(rows) > _MOST_PIECES_INLINE and isinstance(x, Value):
        chosen = Table(rows)[sum((where(x > start, 1.0, 0.0) for start in function.breaks), 0.0)]
    else:
        for start, row in zip(function.breaks, rows[1:], strict=True):
            chosen = [where(x > start, new, old) for new, old in zip(row, chosen, strict=True)]
    return polynomial(x - chosen[0], chosen[1:])


def _power(base: Scalar, exponent: Scalar) -> Scalar:
    if isinstance(exponent, Value) or not float(exponent).is_integer():
        if not isinstance(base, Value) and base == 0:
            return 0.0
        return elementary.exp(exponent * elementary.log(base))
    if exponent < 0:
        return 1 / _power(base, -exponent)
    if exponent == 0:
        return 1.0
    root = _power(base, exponent // 2)
    return root * root * (base if exponent % 2 else 1.0)


_OPERATIONS: dict[str, Callable[..., Scalar]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": _power,
    "abs": abs,
    "min": elementary.minimum,
    "max": elementary.maximum,
    "sqrt": elementary.sqrt,
    "exp": elementary.exp,
    "log": elementary.log,
    "tanh": elementary.tanh,
    "atan2": elementary.atan2,
    "sin": lambda x: elementary.sincos(x)[0],
    "cos": lambda x: elementary.sincos(x)[1],
    "step": lambda x: where(x < 0.0, 0.0, 1.0),
}
