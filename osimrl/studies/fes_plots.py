"""The pictures of the arm's studies."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.colors import Normalize
from matplotlib.ticker import ScalarFormatter

from osimrl.learning.runs import Run
from osimrl.pictures import BLACK, BLUE, COLOURS, band, panels, save
from osimrl.studies.fes_methods import Tested
from osimrl.tasks.arm_trials import CIRCLE_APPROACH

_ERRORS = {"reach_rmse_cm": "Reaching error (cm)", "circle_rmse_cm": "Circle error (cm)"}
_AXES = {"xlabel": "To the right (cm)", "aspect": "equal"}


def plot_curves(
    groups: Mapping[str, Mapping[str, list[Run]]], label: str, samples_each: int, path: Path
) -> None:
    """A column for each group, and in it a line for each method, on the range of its seeds."""
    figure, grid = panels(len(_ERRORS), len(groups), sharex=True, sharey=True)
    for column, (title, methods) in zip(grid.T, groups.items(), strict=True):
        for axes, score in zip(column, _ERRORS, strict=True):
            for colour, (method, runs) in zip(COLOURS, methods.items(), strict=False):
                x = runs[0].column("samples") / samples_each
                band(axes, x, [run.column(score) for run in runs], colour, method, linewidth=1.2)
            axes.set_yscale("log")
            axes.set_yticks([0.5, 1, 2, 5, 10, 20, 50])
            axes.yaxis.set_major_formatter(ScalarFormatter())
        column[0].set_title(title)
        column[-1].set_xlabel(label)
    for axes, name in zip(grid[:, 0], _ERRORS.values(), strict=True):
        axes.set_ylabel(name)
    grid[0, -1].legend(fontsize="small", ncols=2)
    save(figure, path)


def plot_maps(tests: Mapping[str, Tested], title: str, path: Path) -> None:
    figure, grid = panels(1, len(tests), (3.2, 2.8), sharex=True, sharey=True)
    colours = Normalize(0, 10)
    for axes, (method, test) in zip(grid[0], tests.items(), strict=True):
        sizes = 12 + 1500 * test.misses.std(axis=0).clip(max=0.05)
        dots = axes.scatter(
            *(100 * test.targets.T), sizes, 100 * test.misses.mean(axis=0), norm=colours
        )
        axes.plot(0, 0, "+", color=BLACK)
        axes.set(title=f"{method}: {100 * test.misses.mean():.1f} cm", **_AXES)
    grid[0, 0].set_ylabel("Forward (cm)")
    figure.colorbar(dots, ax=grid, label="Error (cm)", extend="max", shrink=0.7)
    figure.suptitle(f"{title}. Larger dots vary more between seeds; + is the shoulder.", wrap=True)
    save(figure, path)


def plot_circles(tests: Mapping[str, Tested], title: str, path: Path) -> None:
    figure, grid = panels(2, len(tests), (3.2, 2.8), sharex="row", sharey="row")
    for (above, below), (method, test) in zip(grid.T, tests.items(), strict=True):
        lap = slice(round(CIRCLE_APPROACH / test.period), None)
        above.plot(*(100 * test.circle.T), color=BLACK)
        above.plot(*(100 * test.traces[:, lap].T), color=BLUE, linewidth=0.9, alpha=0.8)
        above.set(title=f"{method}: {100 * test.circle_misses.mean():.1f} cm", **_AXES)
        time = test.period * np.arange(len(test.stimulation))
        for colour, name, levels in zip(COLOURS, test.channels, test.stimulation.T, strict=False):
            below.step(time, levels, color=colour, label=name, linewidth=0.9, where="post")
        below.set(xlabel="Time (s)", ylim=(-0.02, 1.02))
    grid[0, 0].set_ylabel("Forward (cm)")
    grid[1, 0].set_ylabel("Stimulation, first seed")
    grid[1, -1].legend(fontsize="small")
    figure.suptitle(f"{title}. The hand's path for each seed.", wrap=True)
    save(figure, path)
