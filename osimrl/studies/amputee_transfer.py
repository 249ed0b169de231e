"""Transfer between terrains: the paper's three area ratios, and every source on every target."""

from collections.abc import Sequence
from itertools import permutations
from typing import Any

import numpy as np

from osimrl.files import PathLike
from osimrl.learning.curves import Curve
from osimrl.learning.runs import Run
from osimrl.studies.batches import train_all
from osimrl.studies.folders import narrowed, open_study, write_result
from osimrl.studies.summaries import table
from osimrl.studies.transfer_plots import plot_curves, plot_matrix

TERRAINS = "level", "ramp", "stairs", "uneven"
PAPER = {"uneven": 0.516, "ramp": 1.421, "stairs": 0.560}
METHODS = "copy", "loosen"
SOURCE = "amputee-source"
DEFAULT_SAMPLES, DEFAULT_SEEDS = 2_000_000, 3
CURVES, MATRIX = "curves.png", "matrix.png"

_SCRATCH_BUDGETS = 2  # a run from scratch goes on until it can serve as a source
_CHANGES = {"ippo.evaluation_episodes": 64}
_RESAMPLES = 10_000


def run_study(
    out: PathLike,
    *,
    samples: int | None = None,
    seeds: int = DEFAULT_SEEDS,
    terrains: Sequence[str] | None = None,
    matrix: bool = True,
    cores: int | None = None,
    ray: str | None = None,
) -> dict[str, Any]:
    """Returns what it writes to result.json. Run it again on the same folder to go on or to add.

    The runs are separate processes, so a script must call this under `if __name__ == "__main__":`.
    """
    terrains, budget = narrowed("terrain", terrains, TERRAINS), samples or DEFAULT_SAMPLES
    folder = open_study(out, "scratch", seeds, samples, cores)
    pairs = list(permutations(terrains, 2)) if matrix else []
    targets = [name for name in PAPER if name in terrains]

    def runs(
        place: str, terrain: str, length: int, inits: Sequence[Any] = (), **more: Any
    ) -> list[Run]:
        inits = inits or [None] * seeds
        return [
            Run(
                folder / place / f"seed{seed}",
                f"amputee-{terrain}",
                seed,
                length,
                init=init,
                changes=_CHANGES,
                **more,
            )
            for seed, init in enumerate(inits)
        ]

    scratch = {
        name: runs(f"scratch/{name}", name, _SCRATCH_BUDGETS * budget)
        for name in (terrains if pairs else targets)
    }
    headline = {
        (target, method): runs(
            f"{method}/{target}", target, budget, [SOURCE] * seeds, warm_start=method
        )
        for target in targets
        for method in METHODS
    }
    cells = {
        (source, target): runs(
            f"matrix/{source}-to-{target}",
            target,
            budget,
            [str(run.folder) for run in scratch[source]],
        )
        for source, target in pairs
    }
    for title, groups in (("from scratch", scratch), ("matrix", cells), ("from level", headline)):
        train_all(
            [run for group in groups.values() for run in group], cores=cores, ray=ray, title=title
        )

    def curves(group: list[Run]) -> list[Curve]:
        return [run.curve for run in group]

    def compared(group: list[Run], target: str) -> dict[str, Any]:
        return compare_arms(curves(group), curves(scratch[target]), budget)

    result = {
        "samples": budget,
        "seeds": seeds,
        "from_level": {
            target: {"paper": PAPER[target]}
            | {m: compared(headline[target, m], target) for m in METHODS}
            for target in targets
        },
        "matrix": {
            source: {t: compared(cells[source, t], t) for t in terrains if t != source}
            for source in (terrains if pairs else [])
        },
        "scratch_success": {
            name: {
                "at_budget": _success(curves(group), budget),
                "at_end": _success(curves(group), np.inf),
            }
            for name, group in scratch.items()
        },
    }
    result = write_result(folder, result)
    if targets:
        arms = {
            t: {"scratch": curves(scratch[t])} | {m: curves(headline[t, m]) for m in METHODS}
            for t in targets
        }
        plot_curves(arms, budget, folder / CURVES)
    if pairs:
        plot_matrix(result, folder / MATRIX)
    return result


def describe_study(result: dict[str, Any]) -> str:
    """Markdown tables."""

    def ratio(cell: dict[str, Any]) -> str:
        low, high = cell["interval"]
        return f"{cell['area_ratio']:.2f} ({low:.2f} to {high:.2f})"

    lines = [
        f"Area ratios at {result['samples'] / 1e6:g} million samples, with 95% bootstrap intervals "
        f"over {result['seeds']} seeds."
    ]
    rows = []
    for target, row in result["from_level"].items():
        rates = [
            result["scratch_success"][target]["at_budget"],
            *(row[m]["success"] for m in METHODS),
        ]
        ratios = [f"{row['paper']:.3f}", *(ratio(row[method]) for method in METHODS)]
        rows.append([target, *ratios, ", ".join(f"{rate:.0%}" for rate in rates)])
    header = [
        "From level to",
        "Paper",
        "Plain copy",
        "Loosened",
        "Success: scratch, copy, loosened",
    ]
    lines += table(header, *rows) if rows else []
    if matrix := result["matrix"]:
        rows = [
            [s, *(ratio(row[t]) if t in row else "" for t in matrix)] for s, row in matrix.items()
        ]
        lines += table(["Source", *(f"To {target}" for target in matrix)], *rows)
    return "\n".join(lines)


def compare_arms(transfer: list[Curve], scratch: list[Curve], budget: int) -> dict[str, Any]:
    """The ratio of the mean areas. Each arm's seeds are resampled apart for the interval."""

    def areas(samples: float) -> Any:
        return np.array([[curve.area(0, samples) for curve in arm] for arm in (transfer, scratch)])

    def ratio(means: Any) -> Any:
        return (means[0] - means[1]) / abs(means[1])

    picks = np.random.default_rng(0).integers(len(scratch), size=(2, _RESAMPLES, len(scratch)))
    resampled = np.array(
        [arm[each].mean(axis=1) for arm, each in zip(areas(budget), picks, strict=True)]
    )
    return {
        "area_ratio": float(ratio(areas(budget).mean(axis=1))),
        "interval": np.quantile(ratio(resampled), [0.025, 0.975]).tolist(),
        "by_seed": ratio(areas(budget)).tolist(),
        "at_half_budget": float(ratio(areas(budget / 2).mean(axis=1))),
        "success": _success(transfer, budget),
    }


def _success(curves: list[Curve], samples: float) -> float:
    rates = [
        np.interp(samples, c.samples, c.success_rates)
        for c in curves
        if c.success_rates is not None
    ]
    return float(np.mean(rates))
