"""The pictures of learning curves, and of a transfer experiment."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from osimrl.learning.curves import SUCCESS_THRESHOLD, Curve
from osimrl.pictures import BLACK, BLUE, ORANGE, band, panels
from osimrl.tables import read_table

_COLOURS = {"transfer": BLUE, "scratch": ORANGE}
# Columns of a curve, each with its label and the factor to that unit.
_COLUMNS = {
    "return": ("Return of an episode", 1),
    "success_rate": ("Success (%)", 100),
    "joint_rms_deg": ("Joint RMS (deg)", 1),
    "reach_rmse_cm": ("Reaching error (cm)", 1),
    "joint_rmse_deg": ("Tracking error (deg)", 1),
    "rms_error_m": ("Tip error (mm)", 1000),
}


def learning_figure(files: list[Path]) -> Figure:
    """The mean of some runs' curves on their range, as far as the shortest goes."""
    tables = [read_table(file, ["samples", "return"]) for file in files]
    names = [name for name in _COLUMNS if all(table.has(name) for table in tables)]
    samples = min((table.column("samples") for table in tables), key=max)
    figure, grid = panels(1, len(names), (3.5, 3.0))
    for axes, name in zip(grid[0], names, strict=True):
        label, factor = _COLUMNS[name]
        rows = [np.interp(samples, each.column("samples"), each.column(name)) for each in tables]
        band(axes, samples, factor * np.array(rows), BLUE, None)
        _label(axes, label)
    figure.suptitle(f"The mean and range of {len(files)} runs" if files[1:] else "One run")
    return figure


def transfer_figure(transfer: Curve, scratch: Curve, result: dict[str, Any]) -> Figure:
    figure, ((returns, success, ratios),) = panels(1, 3, (3.6, 3.3), sharex=True)
    for name, curve in (("transfer", transfer), ("scratch", scratch)):
        returns.plot(curve.samples, curve.returns, color=_COLOURS[name], label=name)
        if curve.success_rates is not None:
            success.plot(curve.samples, 100 * curve.success_rates, color=_COLOURS[name])
    baseline = np.interp(transfer.samples, scratch.samples, scratch.returns)
    returns.fill_between(transfer.samples, baseline, transfer.returns, color=BLUE, alpha=0.12)
    returns.set_title(f"Area ratio {result['area_ratio']:.2f}")
    returns.legend(loc="lower right")
    success.axhline(100 * SUCCESS_THRESHOLD, color="grey", linestyle=":")
    success.set_ylim(-2, 102)
    points = np.array([list(point.values()) for point in result["area_ratio_by_budget"]], float)
    ratios.plot(*points.T, "o-", color=BLACK)
    ratios.axhline(0, color="grey", linewidth=0.8)
    ratios.set_title("Had training stopped here")
    _label(returns, _COLUMNS["return"][0])
    _label(success, _COLUMNS["success_rate"][0])
    _label(ratios, "Area ratio")
    return figure


def _label(axes: Any, quantity: str) -> None:
    axes.set(xlabel="Samples", ylabel=quantity)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
