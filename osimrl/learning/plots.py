"""The picture of a transfer experiment."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from osimrl.learning.curves import SUCCESS_THRESHOLD, Curve

_COLOURS = {"transfer": "tab:blue", "scratch": "tab:orange"}
_MILLION = 1e6


def plot_transfer(transfer: Curve, scratch: Curve, result: dict[str, Any], path: Path) -> None:
    figure = Figure(figsize=(13, 4), layout="constrained")
    returns, success, ratios = figure.subplots(1, 3, sharex=True)
    for name, curve in (("transfer", transfer), ("scratch", scratch)):
        returns.plot(curve.samples / _MILLION, curve.returns, color=_COLOURS[name], label=name)
        if curve.success_rates is not None:
            success.plot(curve.samples / _MILLION, 100 * curve.success_rates, color=_COLOURS[name])
    baseline = np.interp(transfer.samples, scratch.samples, scratch.returns)
    returns.fill_between(transfer.samples / _MILLION, baseline, transfer.returns, alpha=0.12)
    returns.set(title=f"Area ratio {result['area_ratio']:.2f}", ylabel="Return of an episode")
    returns.legend(loc="lower right")
    success.axhline(100 * SUCCESS_THRESHOLD, color="grey", linestyle=":")
    success.set(title="Episodes completed", ylabel="%", ylim=(-2, 102))
    points = np.array([list(point.values()) for point in result["area_ratio_by_budget"]], float)
    ratios.plot(points[:, 0] / _MILLION, points[:, 1], "o-", color="black")
    ratios.axhline(0, color="grey", linewidth=0.8)
    ratios.set(title="Area ratio if training stopped here", ylabel="Area ratio")
    for axes in (returns, success, ratios):
        axes.set_xlabel("Samples (millions)")
        axes.grid(alpha=0.3)
    figure.savefig(path, dpi=120)
