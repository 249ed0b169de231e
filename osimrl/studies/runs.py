"""The training runs of a study. They share a folder, and one that is finished is not repeated."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from osimrl.errors import InputError, suggestion
from osimrl.files import PathLike, new_folder, write_atomically
from osimrl.learning import run_folder
from osimrl.learning.curves import Curve, read_curve
from osimrl.learning.jobs import run_jobs
from osimrl.learning.training import Status, check_budget, train
from osimrl.model.outline import Array
from osimrl.progress import progress_bars
from osimrl.tables import read_table

FORMAT_VERSION = 1
RESULT = "result.json"


@dataclass(frozen=True)
class Run:
    folder: Path
    env: str
    seed: int
    samples: int
    init: str | None = None
    warm_start: str = "loosen"
    changes: Mapping[str, Any] = field(default_factory=dict)
    data: Path | None = None
    leave_out: str | None = None
    any_length: bool = False  # whether a run that was begun with another budget will do

    def column(self, name: str) -> Array:
        return read_table(self.folder / run_folder.CURVE, [name]).column(name)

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
        same = (settings.env, settings.seed, settings.changes) == (
            self.env,
            self.seed,
            self.changes,
        )
        if not (same and (self.any_length or settings.samples == self.samples)):
            raise InputError(
                f"{self.folder} holds a run of {settings.samples} samples on {settings.env}, from "
                "a study with other settings. Choose another folder."
            )
        curve = self.folder / run_folder.CURVE
        rows = curve.read_text(encoding="utf-8").splitlines()[1:] if curve.is_file() else []
        return bool(rows) and int(rows[-1].partition(",")[0]) >= self.samples


def open_study(
    out: PathLike, first_part: str, seeds: int, samples: int | None, cores: int | None
) -> Path:
    """Check the options. The folder must be new, empty, or hold this part of the same study."""
    check_budget(samples, None)
    if seeds < 1 or (cores is not None and cores < 1):
        raise InputError("seeds and cores must be at least 1")
    # A transfer folder has a "scratch" too, but that is a run, and its results are not ours.
    part = Path(out) / first_part
    if not part.is_dir() or (part / run_folder.SETTINGS).exists():
        (new_folder(out) / first_part).mkdir()
    return Path(out)


def narrowed(what: str, chosen: Sequence[str] | None, known: Iterable[str]) -> list[str]:
    """The chosen names in their usual order, or all."""
    known = list(known)
    if unknown := [name for name in chosen or () if name not in known]:
        raise InputError(f"Unknown {what} '{unknown[0]}'. {suggestion(unknown[0], known)}")
    return [name for name in known if not chosen or name in chosen]


def write_result(folder: Path, result: dict[str, Any]) -> dict[str, Any]:
    result = {"version": FORMAT_VERSION, **result}
    write_atomically(folder / RESULT, (json.dumps(result, indent=2) + "\n").encode())
    return result


def finish(runs: list[Run], cores: int | None, title: str) -> None:
    """Train those that are not finished, from their checkpoints where they have begun."""
    jobs = {
        str(run.folder): partial(
            train,
            run.env,
            run.folder,
            changes=run.changes,
            data=run.data,
            leave_out=run.leave_out,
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
