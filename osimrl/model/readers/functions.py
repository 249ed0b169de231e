"""OpenSim's functions as terms. Nothing is fitted: a spline keeps its own polynomials."""

from collections.abc import Sequence
from itertools import pairwise, product
from typing import Any

import numpy as np

from osimrl.model.formula import Piecewise, Term, formula
from osimrl.model.opensim_api import concrete, number, numbers, opensim, words
from osimrl.model.readers.basics import NoEquationsError

SMOOTH_STEP = "s^3 * (10 + s * (6 * s - 15))"  # from 0 to 1, as s does


def read_function(function: Any, arguments: Sequence[Term]) -> Term:
    function = concrete(function)
    kind = function.getConcreteClassName()
    if kind == "Constant" or not arguments:
        return _value(function, 0.0)
    x = arguments[0]
    match kind:
        case "LinearFunction":
            *slopes, total = numbers(function, "coefficients")
            line: Term = total
            for slope, argument in zip(slopes, arguments, strict=False):
                line = "+", line, ("*", slope, argument)
            return line
        case "MultiplierFunction":
            return "*", function.getScale(), read_function(function.getFunction(), arguments)
        case "PolynomialFunction":
            return Piecewise([], [0.0], [numbers(function, "coefficients")[::-1]]), x
        case "MultivariatePolynomialFunction":
            order, dimension = function.getOrder(), function.getDimension()
            powers = [p for p in product(range(order + 1), repeat=dimension) if sum(p) <= order]
            weights = dict(zip(powers, numbers(function, "coefficients"), strict=True))
            return _horner(weights, arguments[:dimension])
        case "ExpressionBasedFunction":
            names = dict(zip(words(function, "variables"), arguments, strict=False))
            return formula(function.getExpression(), **names)
        case "Sine":
            names = {k: number(function, k) for k in ("amplitude", "omega", "phase", "offset")}
            return formula("amplitude * sin(omega * x + phase) + offset", x=x, **names)
        case "StepFunction":
            start, end = function.getStartTime(), function.getEndTime()
            low, high = function.getStartValue(), function.getEndValue()
            share = formula("min(max((x - a) / (b - a), 0), 1)", x=x, a=start, b=end)
            return "+", low, ("*", high - low, formula(SMOOTH_STEP, s=share))
        case "PiecewiseConstantFunction":
            return _piecewise(function, inside=0, outside=0), x
        case "PiecewiseLinearFunction":
            return _piecewise(function, inside=1, outside=1), x
        case "SimmSpline":
            return _piecewise(function, inside=3, outside=1), x
        case "GCVSpline":
            return _piecewise(function, function.getDegree(), function.getDegree() // 2), x
    raise NoEquationsError(kind)


def _value(function: Any, x: float) -> float:
    return float(function.calcValue(opensim.Vector(1, x)))


def _piecewise(function: Any, inside: int, outside: int) -> Piecewise:
    """Recovered from values, given the degree between the knots and the degree beyond them."""
    knots = [function.getX(index) for index in range(function.getSize())]
    if not knots:
        raise NoEquationsError(f"a {function.getConcreteClassName()} without points")
    edges = [knots[0] - 1, *knots, knots[-1] + 1]
    degrees = [outside, *[inside] * (len(knots) - 1), outside]
    pieces = []
    for (start, end), degree in zip(pairwise(edges), degrees, strict=True):
        span = max(end - start, 1e-7)
        shares = (1 + np.polynomial.chebyshev.chebpts1(degree + 1)) / 2
        values = [_value(function, start + span * share) for share in shares.tolist()]
        weights = np.linalg.solve(np.vander(shares, increasing=True), values)
        pieces.append(
            (weights / span ** np.arange(degree + 1)).tolist() + [0.0] * (inside - degree)
        )
    return Piecewise(knots, edges[:-1], pieces)


def _horner(weights: dict[tuple[int, ...], float], arguments: Sequence[Term]) -> Term:
    """A polynomial in the first argument, whose weights are polynomials in the rest."""
    if not arguments:
        return weights[()]
    total: Term = 0.0
    for power in range(max(powers[0] for powers in weights), -1, -1):
        rest = {powers[1:]: weight for powers, weight in weights.items() if powers[0] == power}
        total = "+", ("*", total, arguments[0]), _horner(rest, arguments[1:])
    return total
