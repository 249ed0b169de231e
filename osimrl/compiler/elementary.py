"""Elementary functions of traced values or plain numbers, accurate to the graph's precision."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from osimrl.compiler.trace import Mask, Scalar, Value, current_graph, record

_EXP_LIMIT = 80.0  # exp of this still fits float32


def where(condition: Mask, chosen: Scalar, otherwise: Scalar) -> Scalar:
    if not isinstance(condition, Value):
        return chosen if condition else otherwise
    return chosen if chosen == otherwise else record("select", condition, chosen, otherwise)


def negate(condition: Mask) -> Mask:
    return record("not", condition) if isinstance(condition, Value) else not condition


def maximum(value: Scalar, bound: Scalar) -> Scalar:
    """The larger of the two. A NaN in `value` stays NaN, so a divergence is never hidden."""
    return where(bound > value, bound, value)


def minimum(value: Scalar, bound: Scalar) -> Scalar:
    return where(bound < value, bound, value)


def clip(value: Scalar, low: Scalar, high: Scalar) -> Scalar:
    return minimum(maximum(value, low), high)


def sqrt(value: Scalar) -> Scalar:
    return record("sqrt", value) if isinstance(value, Value) else math.sqrt(value)


def floor(value: Scalar) -> Scalar:
    return record("floor", value) if isinstance(value, Value) else float(math.floor(value))


def polynomial(value: Scalar, coefficients: Sequence[Scalar]) -> Scalar:
    """Horner's rule. The constant term comes first."""
    total: Scalar = 0.0
    for coefficient in reversed(coefficients):
        total = total * value + coefficient
    return total


def exp(value: Scalar) -> Scalar:
    """The exponential, which saturates beyond an argument of +-80."""
    if not isinstance(value, Value):
        return math.exp(value)
    power = clip(value, -_EXP_LIMIT, _EXP_LIMIT) * math.log2(math.e)
    whole = floor(power)
    return polynomial(power - whole, _exp2_series(_is_double())) * record("exp2", whole)


def sincos(angle: Scalar) -> tuple[Scalar, Scalar]:
    if not isinstance(angle, Value):
        return math.sin(angle), math.cos(angle)
    half = angle * 0.5 - floor(angle * (1 / math.tau) + 0.5) * math.pi  # within +-pi/2
    sine_series, cosine_series = _sincos_series(_is_double())
    sine = half * polynomial(half * half, sine_series)
    cosine = polynomial(half * half, cosine_series)
    return (sine + sine) * cosine, 1 - (sine + sine) * sine


def log(value: Scalar) -> Scalar:
    if not isinstance(value, Value):
        return math.log(value) if value > 0 else math.nan
    whole = record("exponent", value * math.sqrt(2))
    near_one = value * record("exp2", -whole)
    ratio = (near_one - 1) / (near_one + 1)
    series = ratio * polynomial(ratio * ratio, _log_series(_is_double()))
    return where(value < 0.0, math.nan, whole * math.log(2) + series)


def tanh(value: Scalar) -> Scalar:
    return 1 - 2 / (exp(2 * clip(value, -20.0, 20.0)) + 1)


def asinh(value: Scalar) -> Scalar:
    sign = where(value < 0.0, -1.0, 1.0)
    return sign * log(sign * value + sqrt(value * value + 1))


def atan2(y: Scalar, x: Scalar) -> Scalar:
    if not isinstance(y, Value) and not isinstance(x, Value):
        return math.atan2(y, x)
    steep = abs(y) > abs(x)
    ratio = where(steep, abs(x), abs(y)) / maximum(where(steep, abs(y), abs(x)), 1e-30)
    angle = ratio * polynomial(ratio * ratio, _atan_series(_is_double()))
    angle = where(steep, math.pi / 2 - angle, angle)
    angle = where(x < 0.0, math.pi - angle, angle)
    return where(y < 0.0, -angle, angle)


def _is_double() -> bool:
    return current_graph().dtype == np.float64


def _power_series(fit: Chebyshev) -> list[float]:
    return np.real(fit.convert(kind=Polynomial).coef).astype(float).tolist()


@cache
def _exp2_series(double: bool) -> list[float]:
    return _power_series(Chebyshev.interpolate(np.exp2, 11 if double else 5, domain=[0, 1]))


@cache
def _sincos_series(double: bool) -> tuple[list[float], list[float]]:
    """sin(x)/x and cos(x) as polynomials in x squared."""
    degree, domain = 8 if double else 4, [0, (math.pi / 2) ** 2]
    sine = Chebyshev.interpolate(lambda x: np.sin(np.sqrt(x)) / np.sqrt(x), degree, domain)
    cosine = Chebyshev.interpolate(lambda x: np.cos(np.sqrt(x)), degree, domain)
    return _power_series(sine), _power_series(cosine)


@cache
def _log_series(double: bool) -> list[float]:
    """2 atanh(x)/x as a polynomial in x squared."""
    return [2 / (2 * power + 1) for power in range(10 if double else 5)]


@cache
def _atan_series(double: bool) -> list[float]:
    """atan(x)/x as a polynomial in x squared."""
    fit = Chebyshev.interpolate(
        lambda x: np.arctan(np.sqrt(x)) / np.sqrt(x), 17 if double else 7, [0, 1]
    )
    return _power_series(fit)
