"""What all of our plots share. The colours are Okabe and Ito's, which suit colour-blind readers."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

BLUE, ORANGE, GREEN, RED, PURPLE = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7"
SKY, GREY, BLACK, WINE = "#56B4E9", "#999999", "#000000", "#882255"
COLOURS = BLUE, ORANGE, GREEN, RED, PURPLE, SKY, GREY, BLACK, WINE


def panels(rows: int, columns: int, size: tuple[float, float] = (4.0, 3.2), **sharing: Any) -> Any:
    """A figure and its (rows, columns) axes, each of `size` inches."""
    figure = Figure(figsize=(size[0] * columns + 0.6, size[1] * rows + 0.2), layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False, **sharing)
    for axes in grid.flat:
        axes.grid(alpha=0.3)
    return figure, grid


def band(
    axes: Any, x: ArrayLike, rows: ArrayLike, colour: str, label: str | None, **style: Any
) -> None:
    """The mean of the rows as a line, on their range."""
    rows = np.asarray(rows)
    axes.plot(x, rows.mean(axis=0), color=colour, label=label, **style)
    axes.fill_between(x, rows.min(axis=0), rows.max(axis=0), color=colour, alpha=0.2, linewidth=0)


def save(figure: Figure, path: Path) -> None:
    figure.savefig(path, dpi=110)
