"""A study's options, its folder and its result."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from osimrl.errors import InputError, suggestion
from osimrl.files import PathLike, new_folder, write_atomically
from osimrl.learning import run_folder
from osimrl.learning.training import check_budget
from osimrl.studies.batches import check_cores

FORMAT_VERSION = 1
RESULT = "result.json"


def open_study(
    out: PathLike, first_part: str, seeds: int, samples: int | None, cores: int | None
) -> Path:
    """Check the options. The folder must be new, empty, or hold this part of the same study."""
    check_budget(samples, None)
    check_cores(cores)
    if seeds < 1:
        raise InputError("seeds must be at least 1")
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
