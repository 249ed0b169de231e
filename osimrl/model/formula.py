"""Functions as plain data, and a reader for the expressions that OpenSim models hold as text.

A term is a number, the name of a variable, or a tuple of an operation and its operands.
The text is parsed and never run.
"""

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

Term: TypeAlias = float | str | tuple[Any, ...]

MAX_CHARACTERS = 20_000
MAX_DEPTH = 200


@dataclass(frozen=True)
class Piecewise:
    """An operation of one operand. Piece k holds from breaks[k - 1] to breaks[k]."""

    breaks: list[float]
    origins: list[float]
    pieces: list[list[float]]  # in powers of (x - origin), the constant term first


_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^"}
_OPERAND_COUNTS = {"min": 2, "max": 2, "atan2": 2} | dict.fromkeys(
    ("sqrt", "exp", "log", "sin", "cos", "tanh", "abs", "step"), 1
)
_SHORTHANDS = {
    "square": "x * x",
    "cube": "x * x * x",
    "recip": "1 / x",
    "tan": "sin(x) / cos(x)",
    "cot": "cos(x) / sin(x)",
    "sec": "1 / cos(x)",
    "csc": "1 / sin(x)",
    "atan": "atan2(x, 1)",
    "asin": "atan2(x, sqrt(1 - x * x))",
    "acos": "atan2(sqrt(1 - x * x), x)",
    "sinh": "(exp(x) - exp(-x)) / 2",
    "cosh": "(exp(x) + exp(-x)) / 2",
}


class FormulaError(ValueError):
    """Carries the words for the part of an expression that cannot be read."""


def formula(text: str, /, **names: Term) -> Term:
    """Read an expression in OpenSim's syntax. `names` says what each name in it stands for."""
    if len(text) > MAX_CHARACTERS:
        raise FormulaError(f"an expression of more than {MAX_CHARACTERS} characters")
    main, *definitions = "".join(text.split()).replace("^", "**").split(";")
    for definition in reversed([each for each in definitions if each]):
        name, _, meaning = definition.partition("=")
        names[name] = formula(meaning, **names)
    try:
        term = _term(ast.parse(main, mode="eval").body, names)
    except (SyntaxError, OverflowError, RecursionError, MemoryError):
        raise FormulaError(f"the expression '{text[:60]}'") from None
    _require_modest(term)
    return term


def _require_modest(term: Term) -> None:
    """A short text can stand for a huge term, by using its own definitions again and again."""
    level, size = [term], 0
    for _ in range(MAX_DEPTH):
        level = [operand for each in level if isinstance(each, tuple) for operand in each[1:]]
        if (size := size + len(level)) > MAX_CHARACTERS:
            break
        if not level:
            return
    raise FormulaError(f"an expression over {MAX_DEPTH} deep or {MAX_CHARACTERS} terms long")


def _term(node: ast.expr, names: Mapping[str, Term]) -> Term:
    def operands(*nodes: ast.expr) -> list[Term]:
        return [_term(each, names) for each in nodes]

    match node:
        case ast.Constant(int(number) | float(number)):
            return float(number)
        case ast.Name(name) if name in names:
            return names[name]
        case ast.UnaryOp(ast.USub(), operand):
            return "-", 0.0, *operands(operand)
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            return _OPERATORS[type(operator)], *operands(left, right)
        case ast.Call(ast.Name(name), [operand], []) if name in _SHORTHANDS:
            return formula(_SHORTHANDS[name], x=operands(operand)[0])
        case ast.Call(ast.Name(name), arguments, []) if _OPERAND_COUNTS.get(name) == len(arguments):
            return name, *operands(*arguments)
    raise FormulaError(f"'{ast.unparse(node)[:60]}' in an expression")
