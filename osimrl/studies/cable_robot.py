"""The cable robot: computed torque alone, with integral action, and with learned residuals."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from osimrl.files import PathLike
from osimrl.learning.networks import one_thread
from osimrl.learning.policy import load_policy
from osimrl.learning.runs import Run
from osimrl.studies.batches import train_all
from osimrl.studies.cable_diagnostics import diagnose, plot_tracking
from osimrl.studies.folders import open_study, write_result
from osimrl.studies.summaries import spread, table
from osimrl.tasks.cable_trials import CableTrials, NoResidual, Tracked
from osimrl.tasks.config import load_environment

ENV = SHIPPED = "cable-robot"
NOISE_SEEDS = 10
# A triple pole at 33 rad/s: as for the plain gains, the fastest with a peak sensitivity of 2.
INTEGRAL = {
    "controller.stiffness": 3267.0,
    "controller.damping": 99.0,
    "controller.integral": 35937.0,
}

_CALM, _CERTAIN = {"noise.power": 0.0}, {"uncertainty.mass_factor": 1.0}
CASES: dict[str, dict[str, Any]] = {
    "nominal": _CALM | _CERTAIN,
    "uncertain": _CALM,
    "disturbed": _CERTAIN,
    "combined": {},
    "nearby starts": {"start_offset_deg": 2.0},
    "circle": {"path.kind": "circle"},
    "unseen paths": {"path.kind": "random", "path.seed": 1000},
    "cables, uncertain": {"drive": "cables"} | _CALM,
    "cables, combined": {"drive": "cables"},
}
PAPER = {"nominal": 21.1, "uncertain": 39.4, "disturbed": 27.7, "combined": 41.6}  # % less RMS
INTERVALS = {(0, 1): 23.8, (1, 5): 81.8, (5, 9): 68.5, (9, 10): 22.6}  # s, and the paper's %
_METRICS = {
    "rms_error_m": ("RMS (mm)", 1e3),
    "peak_error_m": ("Peak (mm)", 1e3),
    "iae_m_s": ("IAE (mm s)", 1e3),
    "ise_m2_s": ("ISE (mm² s)", 1e6),
}


def run_study(
    out: PathLike,
    *,
    seeds: int = 3,
    samples: int | None = None,
    changes: Mapping[str, Any] | None = None,
    cores: int | None = None,
    ray: str | None = None,
) -> dict[str, Any]:
    """Trains DDPG `seeds` times on the combined case. Returns what it writes to result.json."""
    changes = dict(changes or {})
    budget = samples or load_environment(ENV, None, changes).agents.samples
    folder = open_study(out, "ddpg", seeds, samples, cores)
    runs = [
        Run(folder / "ddpg" / f"seed{k}", ENV, k, budget, changes=changes) for k in range(seeds)
    ]
    train_all(runs, cores=cores, ray=ray, title="DDPG")

    def played(case: Mapping[str, Any]) -> dict[str, list[Tracked]]:
        """Every controller meets the same noise."""
        plain, integral = (
            CableTrials(
                load_environment(ENV, None, {**changes, **case, **gains}), NOISE_SEEDS, "compiled"
            )
            for gains in ({}, INTEGRAL)
        )
        return {
            "ctc": [plain.play(NoResidual(plain.task), 0)],
            "ctc+integral": [integral.play(NoResidual(integral.task), 0)],
            "ddpg": [plain.play(load_policy(run.folder), 0) for run in runs],
            "shipped": [plain.play(load_policy(SHIPPED), 0)],
        }

    with one_thread():
        cases = {name: played(case) for name, case in CASES.items()}
    plot_tracking(
        {name: each[0] for name, each in cases["combined"].items()}, folder / "tracking.png"
    )
    result = {
        "samples": budget,
        "seeds": seeds,
        "cases": {name: _compared(controllers, 0, None) for name, controllers in cases.items()},
        "intervals": {f"{a} to {b} s": _compared(cases["combined"], a, b) for a, b in INTERVALS},
        "diagnostics": diagnose(load_environment(ENV, None, changes), folder),
    }
    return write_result(folder, result)


def describe_study(result: dict[str, Any]) -> str:
    def rows(parts: dict[str, Any], papers: list[float | None]) -> list[list[str]]:
        return [
            [
                name,
                controller,
                *(f"{scale * np.mean(own[key]):.3g}" for key, (_, scale) in _METRICS.items()),
                "" if controller == "ctc" else spread(100 * np.array(own["reduction"]), 1),
                str(paper) if paper and controller == "ddpg" else "",
                f"{np.mean(own['limit_violations']):.0f}",
                f"{np.mean(own['infeasible_share']):.1%}" if name.startswith("cables") else "",
            ]
            for (name, controllers), paper in zip(parts.items(), papers, strict=True)
            for controller, own in controllers.items()
        ]

    labels = [label for label, _ in _METRICS.values()]
    header = ["Controller", *labels, "RMS removed (%)", "Paper (%)", "Violations", "Infeasible"]
    found = result["diagnostics"]
    return "\n".join(
        [
            f"The tip's error, as means over {NOISE_SEEDS} noise seeds. DDPG's spread is the "
            f"standard deviation over {result['seeds']} training seeds. Violations are steps of "
            "a joint beyond its limit, in all ten episodes.",
            *table(["Case", *header], *rows(result["cases"], list(map(PAPER.get, CASES)))),
            *table(["Combined case", *header], *rows(result["intervals"], [*INTERVALS.values()])),
            "",
            f"Along the path the cable Jacobian's rank is at least {found['least_rank']}, its "
            f"smallest singular value {found['least_singular_value_m']:.4f} m (paper: 0.0148), "
            f"and its condition number at most {found['greatest_condition']:.1f} (71.25). "
            f"{found['feasible_poses']:,} of {found['poses']:,} poses can be held without pushing, "
            f"or {found['feasible_poses'] / found['poses']:.1%} (37.2%), and "
            f"{found['poses_within_bounds']:,} within the tensions' bounds.",
        ]
    )


def _compared(
    controllers: Mapping[str, list[Tracked]], start: float, end: float | None
) -> dict[str, Any]:
    """Each value is a list with an entry for each of the controller's policies."""

    def measured(tracked: Tracked) -> dict[str, float]:
        steps = tracked.between(start, end)
        return {name: float(each.mean()) for name, each in tracked.metrics(start, end).items()} | {
            "limit_violations": int(tracked.violations[:, steps].sum()),
            "infeasible_share": float(tracked.infeasible[:, steps].mean()),
        }

    baseline, result = measured(controllers["ctc"][0])["rms_error_m"], {}
    for name, policies in controllers.items():
        each = [measured(tracked) for tracked in policies]
        result[name] = {key: [own[key] for own in each] for key in each[0]}
        result[name]["reduction"] = [1 - own["rms_error_m"] / baseline for own in each]
    return result
