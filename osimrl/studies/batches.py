"""Does independent work side by side, on the local cores or on a Ray cluster."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from osimrl.cluster.jobs import run_on_ray
from osimrl.cluster.parcels import Courier, Files
from osimrl.errors import InputError
from osimrl.learning.jobs import Job, Report, run_jobs
from osimrl.learning.loop import Status
from osimrl.learning.runs import Run
from osimrl.learning.training import check_budget, train
from osimrl.progress import progress_bars


def train_all(
    runs: Iterable[Run],
    *,
    cores: int | None = None,
    ray: str | None = None,
    title: str = "training",
) -> None:
    """Train the runs that are not finished, from their checkpoints where they have begun.

    The runs are separate processes, so a script must call this under `if __name__ == "__main__":`.

    Args:
        cores: how many run at once. By default, as many as there are cores to use.
        ray: a Ray cluster's HOST:PORT, or "auto", to use in place of the local cores.
        title: of the progress bar.
    """
    check_cores(cores)
    if not (left := {str(run.folder): run for run in _unfinished(list(runs))}):
        return
    with _progress(title, {name: run.budget for name, run in left.items()}) as show:
        if ray is None:
            run_jobs({name: _local_job(run) for name, run in left.items()}, cores, show)
            return
        couriers = {name: Courier(run) for name, run in left.items()}

        def receive(name: str, message: Status | Files) -> None:
            if isinstance(message, Status):
                show(name, message)
            else:
                couriers[name].receive(message)

        run_on_ray(ray, couriers, lambda name: couriers[name].pack(), cores, receive)


def compute_all(
    jobs: Mapping[str, Job], steps: int, cores: int | None, ray: str | None, title: str
) -> list[Any]:
    """The results, in order, of jobs that use no files. Each reports up to `steps` samples."""
    with _progress(title, dict.fromkeys(jobs, steps)) as show:
        if ray is None:
            results = run_jobs(jobs, cores, show)
        else:
            results = run_on_ray(ray, jobs, lambda name: jobs[name], cores, show)
    return [results[name] for name in jobs]


def check_cores(cores: int | None) -> None:
    if cores is not None and cores < 1:
        raise InputError("cores must be at least 1")


def _unfinished(runs: list[Run]) -> list[Run]:
    """Checked now, so that a slip in the last run does not show hours later."""
    for folder, count in Counter(Path(run.folder).resolve() for run in runs).items():
        if count > 1:
            raise InputError(f"{count} runs have the folder {folder}. Each needs its own.")
    left = [run for run in runs if not run.finished]
    for run in left:
        check_budget(run.samples, run.seed)
        run.environment()
    for data in {run.data for run in left if run.data}:
        from osimrl.learning.datasets import read_dataset  # Minari is slow to import

        read_dataset(data)
    return left


def _local_job(run: Run) -> Job:
    files: dict[str, Any] = {"model": run.model, "init": run.init, "data": run.data}
    return partial(
        train, run.env, run.folder, changes=run.changes, resume=run.begun, **files, **run.options()
    )


@contextmanager
def _progress(title: str, budgets: Mapping[str, int]) -> Iterator[Report]:
    done: dict[str, int] = {}
    with progress_bars() as bars:

        def show(name: str, status: Status) -> None:
            done[name] = min(status.samples, budgets[name])
            note = f"run {len(done)} of {len(budgets)}"
            bars.show(title, sum(done.values()), sum(budgets.values()), note)

        yield show
