"""The transfer experiment: a warm start beside a run from scratch, each on a core of its own."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from osimrl.files import PathLike, new_folder, write_atomically
from osimrl.learning.claims import is_vacant
from osimrl.learning.curves import compare, read_curve
from osimrl.learning.evaluation import evaluate
from osimrl.learning.jobs import run_jobs
from osimrl.learning.loop import Status
from osimrl.learning.plots import transfer_figure
from osimrl.learning.run_folder import CURVE, SETTINGS, read_run_settings
from osimrl.learning.training import check_budget, train
from osimrl.learning.warm_start import starting_policy, with_design_of
from osimrl.pictures import save
from osimrl.tasks.config import load_environment
from osimrl.tasks.kinds import make_task

FORMAT_VERSION = 1
# For each run. On the stairs, this is about where training from scratch has learned to climb.
DEFAULT_SAMPLES = 3_500_000
ARMS = ("transfer", "scratch")
_FINAL_SCORES = (
    "success_rate",
    "return",
    "joint_rms_deg",
    "reach_rmse_cm",
    "joint_rmse_deg",
    "rms_error_m",
)
RESULT, PLOT = "result.json", "curves.png"


def transfer(
    source: PathLike,
    target: PathLike,
    out: PathLike,
    *,
    model: PathLike | None = None,
    changes: Mapping[str, Any] | None = None,
    warm_start: str = "loosen",
    samples: int | None = None,
    seed: int | None = None,
    resume: bool = False,
    on_progress: Callable[[str, Status], None] | None = None,
) -> dict[str, Any]:
    """Train on `target` from the policy `source` and from scratch, with equal settings.

    Returns what it writes to result.json. The arguments are those of `train`. The runs are separate
    processes, so a script must call this under `if __name__ == "__main__":`.
    """
    # Faults in the input show here, before anything is written. The runs find the kernels cached.
    check_budget(samples, seed)
    changes = with_design_of(source, target, model, changes)  # for both runs
    task = make_task(load_environment(target, model, changes), 1)
    task.reset()
    starting_policy(task, 0, source, warm_start)
    folder = Path(out)
    if not (resume and _can_go_on(folder)):
        new_folder(folder)

    usual = task.environment.agents.samples
    jobs: dict[str, dict[str, Any]] = {}
    for arm in ARMS:
        begun = (folder / arm / SETTINGS).exists()
        jobs[arm] = {
            "env": target,
            "model": model,
            "changes": changes,
            "out": folder / arm,
            "seed": seed,
            "resume": begun,
            "threads": 1,
        }
        jobs[arm]["samples"] = samples or (None if begun else min(DEFAULT_SAMPLES, usual))
    jobs["transfer"] |= {"init": source, "warm_start": warm_start}
    work = {arm: partial(_train_and_evaluate, **job) for arm, job in jobs.items()}
    scores = run_jobs(work, len(ARMS), on_progress)

    curves = [read_curve(folder / arm / CURVE) for arm in ARMS]
    settings = read_run_settings(folder / "transfer")
    result = {
        "version": FORMAT_VERSION,
        "source": settings.init,
        "target": settings.env,
        "warm_start": settings.warm_start,
        "seed": settings.seed,
        "samples": int(curves[0].samples[-1]),
        **{
            name: {arm: scores[arm][name] for arm in ARMS}
            for name in _FINAL_SCORES
            if name in scores["scratch"]
        },
        **compare(*curves),
    }
    write_atomically(folder / RESULT, (json.dumps(result, indent=2) + "\n").encode())
    save(transfer_figure(curves[0], curves[1], result), folder / PLOT)
    return result


def _can_go_on(folder: Path) -> bool:
    """Whether it holds a run, or only what a stop leaves before either run exists."""
    if any((folder / arm / SETTINGS).exists() for arm in ARMS):
        return True
    return folder.is_dir() and all(p.name in ARMS and is_vacant(p) for p in folder.iterdir())


def _train_and_evaluate(**options: Any) -> dict[str, Any]:
    """The final score comes from episodes that the curve has not used."""
    return evaluate(train(**options))
