"""The pictures of the transfer study."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import TwoSlopeNorm
from matplotlib.figure import Figure

from osimrl.learning.curves import Curve
from osimrl.pictures import BLUE, GREEN, ORANGE, band

_COLOURS = {"scratch": ORANGE, "copy": GREEN, "loosen": BLUE}


def plot_curves(arms: dict[str, dict[str, list[Curve]]], budget: int, path: Path) -> None:
    """For each target, the mean return of each arm and its range over the seeds."""
    figure = Figure(figsize=(4.3 * len(arms), 3.8), layout="constrained")
    panels = figure.subplots(1, len(arms), sharey=True, squeeze=False)[0]
    for axes, (target, curves) in zip(panels, arms.items(), strict=True):
        for name, seeds in curves.items():
            millions, returns = seeds[0].samples / 1e6, np.array([each.returns for each in seeds])
            band(axes, millions, returns, _COLOURS[name], name)
        axes.axvline(budget / 1e6, color="grey", linestyle=":", label="budget")
        axes.set(title=f"Level to {target}", xlabel="Samples (millions)")
        axes.grid(alpha=0.3)
    panels[0].set_ylabel("Return of an episode")
    panels[0].legend(loc="lower right")
    figure.savefig(path, dpi=110)


def plot_matrix(result: dict[str, Any], path: Path) -> None:
    matrix, names = result["matrix"], list(result["matrix"])
    ratios = np.array(
        [[matrix[s].get(t, {}).get("area_ratio", np.nan) for t in names] for s in names]
    )
    figure = Figure(figsize=(6.6, 5), layout="constrained")
    axes, top = figure.subplots(), max(np.nanmax(ratios), 1)
    image = axes.imshow(ratios, cmap="RdBu", norm=TwoSlopeNorm(0, -1, top))
    for row, source in enumerate(names):
        for target, cell in matrix[source].items():
            text = "{:.1f}\n{:.1f} to {:.1f}".format(cell["area_ratio"], *cell["interval"])
            colour = "white" if cell["area_ratio"] > 0.6 * top else "black"
            axes.text(names.index(target), row, text, ha="center", va="center", color=colour)
    axes.set_xticks(range(len(names)), names)
    axes.set_yticks(range(len(names)), names)
    title = f"{result['samples'] / 1e6:g} million samples, {result['seeds']} seeds, 95% intervals"
    axes.set(xlabel="Target", ylabel="Source", title=title)
    figure.colorbar(image, label="Area ratio")
    figure.savefig(path, dpi=110)
