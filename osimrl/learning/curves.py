"""Learning curves, and the measures of how much one gains on another."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from osimrl.errors import InputError
from osimrl.files import PathLike
from osimrl.tables import read_table

SUCCESS_THRESHOLD = 0.9
RETURN_THRESHOLD = 0.9  # of the way from the scratch curve's first return to its final one
FINAL_SHARE = 0.1  # the final return is the mean over this last share of the samples
BUDGET_SHARES = np.linspace(0.1, 1, 10)


@dataclass(frozen=True)
class Curve:
    samples: NDArray[np.float64]
    returns: NDArray[np.float64]
    success_rates: NDArray[np.float64] | None = None

    def area(self, start: float, end: float) -> float:
        """By trapezoids, over every point between `start` and `end`."""
        inner = self.samples[(start < self.samples) & (self.samples < end)]
        samples = np.array([start, *inner, end])
        return float(np.trapezoid(np.interp(samples, self.samples, self.returns), samples))

    def at(self, samples: float) -> float:
        return float(np.interp(samples, self.samples, self.returns))


def read_curve(path: PathLike) -> Curve:
    """A table with the columns `samples` and `return`, and perhaps `success_rate`."""
    table = read_table(path, ["samples", "return"])
    success_rates = table.column("success_rate") if table.has("success_rate") else None
    return Curve(table.increasing_column("samples"), table.column("return"), success_rates)


def area_ratio(transfer: Any, scratch: Any, budget: float = math.inf) -> float:
    """(transfer's area - scratch's area) / |scratch's area|, on the range that both curves cover.

    Each curve is a sequence of returns, or a pair (steps, returns). The absolute value keeps a
    better curve positive when returns are negative. `budget` ends the range early.
    """
    better, baseline = _as_curve(transfer, "transfer"), _as_curve(scratch, "scratch")
    start, end = _shared_range(better, baseline, budget)
    area = baseline.area(start, end)
    if abs(area) <= 1e-12 * Curve(baseline.samples, abs(baseline.returns)).area(start, end):
        raise InputError(
            "The area under the scratch curve is zero, and the area ratio divides by it. "
            "Compare the areas themselves, or add the same offset to both curves and say so."
        )
    return (better.area(start, end) - area) / abs(area)


def compare(transfer: Curve, scratch: Curve) -> dict[str, Any]:
    """The area ratio, and the measures that depend less on where training stopped."""
    ratio = area_ratio(transfer, scratch)
    start, end = _shared_range(transfer, scratch, math.inf)
    tail = FINAL_SHARE * (end - start)
    finals = [curve.area(end - tail, end) / tail for curve in (transfer, scratch)]
    threshold = scratch.at(start) + RETURN_THRESHOLD * (finals[1] - scratch.at(start))
    curves = {"transfer": transfer, "scratch": scratch}
    return {
        "area_ratio": ratio,
        "jump_start": transfer.at(start) - scratch.at(start),
        "final_gain": finals[0] - finals[1],
        "return_threshold": threshold,
        "samples_to_threshold": {
            name: _first_reach(curve.samples, curve.returns, threshold)
            for name, curve in curves.items()
        },
        "samples_to_success": {
            name: _first_reach(curve.samples, curve.success_rates, SUCCESS_THRESHOLD)
            for name, curve in curves.items()
            if curve.success_rates is not None
        },
        "area_ratio_by_budget": [
            {"samples": budget, "area_ratio": _ratio_if_defined(transfer, scratch, budget)}
            for budget in (start + BUDGET_SHARES * (end - start)).tolist()
        ],
    }


def _ratio_if_defined(transfer: Curve, scratch: Curve, budget: float) -> float | None:
    try:
        return area_ratio(transfer, scratch, budget)
    except InputError:  # the scratch curve may start with a stretch of zeros
        return None


def _first_reach(
    samples: NDArray[np.float64], values: NDArray[np.float64], level: float
) -> float | None:
    """Where the line through the points first reaches `level`; None if it never does."""
    reached = np.flatnonzero(values >= level)
    if not len(reached):
        return None
    pair = slice(max(reached[0] - 1, 0), reached[0] + 1)
    return float(np.interp(level, values[pair], samples[pair]))


def _shared_range(first: Curve, second: Curve, budget: float) -> tuple[float, float]:
    start = float(max(first.samples[0], second.samples[0]))
    end = float(min(first.samples[-1], second.samples[-1], budget))
    if not start < end:
        spans = " and ".join(f"{c.samples[0]:g} to {c.samples[-1]:g}" for c in (first, second))
        raise InputError(
            f"The curves share no range of steps within the budget: they cover {spans}"
        )
    return start, end


def _as_curve(curve: Any, name: str) -> Curve:
    if isinstance(curve, Curve):
        return curve
    shape = f"The {name} curve must be two or more returns, or equally long (steps, returns)"
    try:
        values = np.asarray(curve, np.float64)
    except (TypeError, ValueError):
        raise InputError(shape) from None
    if values.ndim == 1:
        values = np.array([np.arange(len(values)), values])
    if values.ndim != 2 or len(values) != 2 or values.shape[1] < 2:
        raise InputError(shape)
    if not np.isfinite(values).all():
        raise InputError(f"The {name} curve holds NaN or infinity")
    if (np.diff(values[0]) <= 0).any():
        raise InputError(f"The steps of the {name} curve must increase")
    return Curve(values[0], values[1])
