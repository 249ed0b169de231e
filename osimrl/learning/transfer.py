"""The transfer experiment: a warm start beside a run from scratch, each on a core of its own."""

import contextlib
import json
import multiprocessing
import queue
from collections.abc import Callable
from pathlib import Path
from typing import Any

from osimrl.errors import InputError, SimulationError
from osimrl.files import PathLike, new_folder, write_atomically
from osimrl.learning.curves import compare, read_curve
from osimrl.learning.evaluation import evaluate
from osimrl.learning.plots import plot_transfer
from osimrl.learning.run_folder import CURVE, SETTINGS, read_run_settings
from osimrl.learning.training import Status, check_budget, starting_policy, train
from osimrl.tasks.config import load_environment
from osimrl.tasks.gait import GaitTask

FORMAT_VERSION = 1
# For each run. On the stairs, this is about where training from scratch has learned to climb.
DEFAULT_SAMPLES = 3_500_000
ARMS = ("transfer", "scratch")
RESULT, PLOT = "result.json", "curves.png"


def transfer(
    source: PathLike,
    target: PathLike,
    out: PathLike,
    *,
    model: PathLike | None = None,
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
    task = GaitTask(load_environment(target, model), 1)
    task.reset()
    starting_policy(task, 0, source, warm_start)
    folder = Path(out)
    if not (resume and any((folder / arm / SETTINGS).exists() for arm in ARMS)):
        new_folder(folder)

    jobs: dict[str, dict[str, Any]] = {}
    for arm in ARMS:
        begun = (folder / arm / SETTINGS).exists()
        jobs[arm] = {
            "env": target,
            "model": model,
            "out": folder / arm,
            "seed": seed,
            "resume": begun,
        }
        jobs[arm]["samples"] = samples or (None if begun else DEFAULT_SAMPLES)
    jobs["transfer"] |= {"init": source, "warm_start": warm_start}
    scores = _run_side_by_side(jobs, on_progress or (lambda arm, status: None))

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
            for name in ("success_rate", "joint_rms_deg", "return")
        },
        **compare(*curves),
    }
    write_atomically(folder / RESULT, (json.dumps(result, indent=2) + "\n").encode())
    plot_transfer(curves[0], curves[1], result, folder / PLOT)
    return result


def _run_side_by_side(
    jobs: dict[str, dict[str, Any]], report: Callable[[str, Status], None]
) -> dict[str, dict[str, Any]]:
    context = multiprocessing.get_context("spawn")  # forking a process with threads is unsafe
    messages = context.Queue()
    workers = {
        arm: context.Process(target=_work, args=(arm, job, messages), daemon=True)
        for arm, job in jobs.items()
    }
    scores: dict[str, dict[str, Any]] = {}
    with contextlib.ExitStack() as running:
        for worker in workers.values():
            worker.start()
            running.callback(worker.join)
            running.callback(worker.terminate)
        while len(scores) < len(jobs):
            for arm, worker in workers.items():
                if worker.exitcode:
                    raise SimulationError(f"The {arm} run ended with exit code {worker.exitcode}")
            try:
                arm, message = messages.get(timeout=0.5)
            except queue.Empty:
                continue
            if isinstance(message, Exception):
                raise message
            if isinstance(message, Status):
                report(arm, message)
            else:
                scores[arm] = message
    return scores


def _work(arm: str, job: dict[str, Any], messages: Any) -> None:
    parent = multiprocessing.parent_process()

    def report(status: Status) -> None:
        if parent and not parent.is_alive():  # it was killed, so nobody waits for this run
            messages.cancel_join_thread()
            raise KeyboardInterrupt
        messages.put((arm, status))

    try:
        # The final score comes from episodes that the curve has not used.
        messages.put((arm, evaluate(train(**job, on_progress=report))))
    except (InputError, SimulationError, OSError) as error:
        messages.put((arm, error))
    except KeyboardInterrupt:
        pass
