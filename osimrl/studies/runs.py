"""The training runs of a study. They share a folder, and one that is finished is not repeated."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from osimrl.errors import InputError
from osimrl.learning import run_folder
from osimrl.learning.curves import Curve, read_curve
from osimrl.learning.jobs import run_jobs
from osimrl.learning.training import Status, train
from osimrl.progress import progress_bars


@dataclass(frozen=True)
class Run:
    folder: Path
    env: str
    seed: int
    samples: int
    init: str | None = None
    warm_start: str = "loosen"
    changes: Mapping[str, Any] = field(default_factory=dict)

    @property
    def curve(self) -> Curve:
        return read_curve(self.folder / run_folder.CURVE)

    @property
    def begun(self) -> bool:
        return (self.folder / run_folder.SETTINGS).is_file()

    @property
    def finished(self) -> bool:
        if not self.begun:
            return False
        settings = run_folder.read_run_settings(self.folder)
        if (settings.env, settings.seed, settings.samples) != (self.env, self.seed, self.samples):
            raise InputError(
                f"{self.folder} holds a run of {settings.samples} samples on {settings.env}, from "
                "a study with other settings. Choose another folder."
            )
        curve = self.folder / run_folder.CURVE
        rows = curve.read_text(encoding="utf-8").splitlines()[1:] if curve.is_file() else []
        return bool(rows) and int(rows[-1].partition(",")[0]) >= self.samples


def finish(runs: list[Run], cores: int, title: str) -> None:
    """Train those that are not finished, from their checkpoints where they have begun."""
    jobs = {
        str(run.folder): partial(
            train,
            run.env,
            run.folder,
            changes=run.changes,
            init=run.init,
            warm_start=run.warm_start,
            samples=run.samples,
            seed=run.seed,
            resume=run.begun,
        )
        for run in runs
        if not run.finished
    }
    total = sum(run.samples for run in runs if str(run.folder) in jobs)
    done: dict[str, int] = {}
    with progress_bars() as bars:

        def show(name: str, status: Status) -> None:
            done[name] = status.samples
            bars.show(
                title, min(sum(done.values()), total), total, f"run {len(done)} of {len(jobs)}"
            )

        run_jobs(jobs, cores, show)
