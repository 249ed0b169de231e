"""Evaluates the functions of a coordinate that shape joints and move path points."""

from collections.abc import Mapping
from typing import NamedTuple

from osimrl.compiler.elementary import polynomial, where
from osimrl.compiler.trace import Scalar
from osimrl.model.description import Function


class Evaluated(NamedTuple):
    value: Scalar
    slope: Scalar
    curvature: Scalar


def evaluate(function: Function, positions: Mapping[str, Scalar]) -> Evaluated:
    x = positions[function.coordinate] if function.coordinate else 0.0
    rows = [
        [origin, *piece] for origin, piece in zip(function.origins, function.pieces, strict=True)
    ]
    chosen: list[Scalar] = [*rows[0]]
    for start, row in zip(function.breaks, rows[1:], strict=True):
        chosen = [where(x > start, new, old) for new, old in zip(row, chosen, strict=True)]
    offset, coefficients = x - chosen[0], chosen[1:]
    slopes = _differentiate(coefficients)
    return Evaluated(
        *(polynomial(offset, each) for each in (coefficients, slopes, _differentiate(slopes)))
    )


def _differentiate(coefficients: list[Scalar]) -> list[Scalar]:
    return [power * coefficient for power, coefficient in enumerate(coefficients)][1:]
