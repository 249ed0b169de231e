"""A training run that is planned, and how far its folder has come."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any

from osimrl.errors import InputError
from osimrl.files import PathLike
from osimrl.learning import run_folder
from osimrl.learning.claims import ARRIVING, claimed
from osimrl.learning.curves import Curve, read_curve
from osimrl.learning.warm_start import with_design_of
from osimrl.model.outline import Array
from osimrl.tables import read_table
from osimrl.tasks.config import Environment, load_environment
from osimrl.tasks.export import exported_hashes


@dataclass(frozen=True)
class Run:
    """One run for `train_all`. The fields are arguments of `train`, and `folder` is its `out`."""

    folder: PathLike
    env: PathLike
    seed: int = 0
    samples: int | None = None
    _: KW_ONLY
    model: PathLike | None = None
    changes: Mapping[str, Any] = field(default_factory=dict)
    init: PathLike | None = None
    warm_start: str = "loosen"
    data: PathLike | None = None
    leave_out: str | None = None
    backend: str = "compiled"
    any_length: bool = False  # whether a run that was begun with another budget will do

    def column(self, name: str) -> Array:
        return read_table(Path(self.folder, run_folder.CURVE), [name]).column(name)

    @property
    def curve(self) -> Curve:
        return read_curve(Path(self.folder, run_folder.CURVE))

    @property
    def begun(self) -> bool:
        return Path(self.folder, run_folder.SETTINGS).is_file()

    @property
    def finished(self) -> bool:
        """A folder that holds some other run is an error."""
        if not self.begun:
            return False
        if differences := self._differences():
            raise InputError(
                f"{self.folder} holds a run from a study with other settings: "
                f"{', '.join(differences)} would differ. Choose another folder."
            )
        curve = Path(self.folder, run_folder.CURVE)
        rows = curve.read_text(encoding="utf-8").splitlines()[1:] if curve.is_file() else []
        return bool(rows) and int(rows[-1].partition(",")[0]) >= self.budget

    @property
    def budget(self) -> int:
        return self.samples or self.environment().agents.samples

    def all_changes(self) -> dict[str, Any]:
        """With those that fit the networks to the starting policy, which may since have gone."""
        if not self.init:
            return dict(self.changes)
        source = Path(self.folder) if Path(self.folder, run_folder.POLICY).is_file() else self.init
        return with_design_of(source, self.env, self.model, self.changes)

    def environment(self) -> Environment:
        return load_environment(self.env, self.model, self.all_changes())

    def options(self) -> dict[str, Any]:
        """The arguments of `train` that name no file. Runs go side by side, one to a core."""
        names = "seed", "samples", "warm_start", "leave_out", "backend"
        return {name: getattr(self, name) for name in names} | {"threads": 1}

    def _differences(self) -> list[str]:
        folder = Path(self.folder)
        settings = run_folder.read_run_settings(folder)
        if (folder / ARRIVING).exists():
            with claimed(folder):  # which completes a beginning that was cut short
                pass
        pairs = {
            "seed": (settings.seed, self.seed),
            "samples": (settings.samples, settings.samples if self.any_length else self.budget),
            "warm_start": (settings.warm_start, self.warm_start if self.init else None),
            "leave_out": (settings.leave_out, self.leave_out),
            "backend": (settings.backend, self.backend),
            "init": (_last_name(settings.init), _last_name(self.init)),
            "data": (_last_name(settings.data), _last_name(self.data)),
        }
        then = exported_hashes(load_environment(run_folder.environment_file(folder)))
        files = {name for name, _ in then.items() ^ exported_hashes(self.environment()).items()}
        return [key for key, (had, has) in pairs.items() if had != has] + sorted(files)


def _last_name(path: PathLike | None) -> str:
    """What stays when a study's folder moves, even from Windows, which reads both separators."""
    return PureWindowsPath(path or "").name
