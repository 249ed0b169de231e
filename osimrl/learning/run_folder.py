"""The files of a training run. docs/training.md describes the format."""

import csv
import io
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from osimrl.errors import InputError, suggestion
from osimrl.files import PathLike, bundled, write_atomically
from osimrl.learning.shared_folders import require_no_links_out, require_own_files
from osimrl.settings import Count, Settings, read_settings
from osimrl.tasks.export import ENVIRONMENT_FILE

SETTINGS, CURVE, ENVIRONMENT = "settings.json", "curve.csv", "environment"
POLICY, CHECKPOINT, LOCK = "policy.safetensors", "checkpoint.safetensors", ".lock"
TENSORBOARD = "tensorboard"

# All that is read or written. Bone meshes are also looked for in Geometry.
_CONTENTS = SETTINGS, CURVE, ENVIRONMENT, POLICY, CHECKPOINT, LOCK, TENSORBOARD, "Geometry"
_LIBRARIES = ("osimrl", "opensim", "llvmlite", "numpy", "torch")


class RunSettings(Settings):
    version: Literal[1] = 1
    env: str  # as it was given; the folder holds its own copy
    changes: dict[str, Any] = Field(default_factory=dict)  # to its keys
    seed: int
    samples: Count
    init: str | None
    warm_start: str | None
    backend: str = "compiled"
    data: str | None = None  # the data set of an offline run, whose samples are updates
    leave_out: str | None = None  # the subject whose episodes it did not get
    data_hash: str | None = None
    model_hash: str
    versions: dict[str, str]

    def save(self, run: Path) -> None:
        write_atomically(run / SETTINGS, (self.model_dump_json(indent=2) + "\n").encode())


def library_versions() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES}


def shipped_policies() -> list[str]:
    return sorted(path.parent.name for path in bundled("policies").glob(f"*/{POLICY}"))


def find_run(policy: PathLike) -> Path:
    """The folder of a shipped policy, or of a run. A Path is never taken for a name."""
    if policy in shipped_policies():
        return bundled("policies") / policy
    path = Path(policy)
    if (path / POLICY).is_file():
        require_no_links_out(path, _CONTENTS)
        return path
    if (path / "transfer" / POLICY).is_file():
        raise InputError(f"{path} holds two runs. Name {path / 'transfer'} or {path / 'scratch'}.")
    if path.exists():
        raise InputError(f"{path} is not a run folder: it has no {POLICY}")
    advice = suggestion(str(policy), shipped_policies())
    raise InputError(f"'{policy}' is no run folder or shipped policy. {advice}")


def environment_file(run: Path) -> PathLike:
    """The run's own copy. A shipped policy has none, and names a bundled one."""
    if run.parent == bundled("policies"):
        return read_run_settings(run).env
    require_no_links_out(run, _CONTENTS)
    require_own_files(run / ENVIRONMENT / ENVIRONMENT_FILE)
    return run / ENVIRONMENT / ENVIRONMENT_FILE


def read_run_settings(run: Path) -> RunSettings:
    return read_settings(run / SETTINGS, RunSettings)


def write_curve(run: Path, rows: list[dict[str, float]]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    write_atomically(run / CURVE, text.getvalue().encode())
