"""Checks one model file, and puts the findings into words."""

import math
import textwrap
from dataclasses import dataclass, field

from osimrl.checking.comparison import Comparison, PathError, compare_motion, compare_wrapped_paths
from osimrl.checking.notes import contents, notes
from osimrl.errors import InputError, UnsupportedModelError
from osimrl.files import PathLike
from osimrl.model.describe import describe
from osimrl.model.loader import LoadedModel
from osimrl.model.opensim_api import logged_warnings
from osimrl.progress import waiting
from osimrl.simulator import trial

_CLOSE_DEG, _CLOSE_LENGTH_MM, _CLOSE_ARM_MM = 1.0, 1.0, 2.0


@dataclass
class Findings:
    path: str
    mass_kg: float
    coordinates: dict[str, int]  # free, locked and coupled
    components: dict[str, int]
    triangles: dict[str, int]  # of each contact mesh
    notes: list[str]
    unsupported: str | None = None  # why the model does not compile
    comparison: Comparison | None = None
    wrapped_paths: dict[str, PathError] = field(default_factory=dict)

    def __str__(self) -> str:
        def counted(counts: dict[str, int]) -> str:
            return ", ".join(f"{count} {name}" for name, count in counts.items() if count) or "none"

        lines = [
            f"{self.path} is sound.",
            _row("Mass", f"{self.mass_kg:.1f} kg"),
            _row("Coordinates", counted(self.coordinates)),
            _row("Components", counted(self.components)),
        ]
        if self.triangles:
            lines.append(
                _row("Triangles", ", ".join(f"{k} {n}" for k, n in self.triangles.items()))
            )
        if self.comparison:
            lines += _comparison_lines(self.comparison)
        if self.wrapped_paths:
            lines += ["", "Wrapped paths, RMS from OpenSim over the joints' ranges (mm):"]
            lines.append(f"  {'Muscle':<24}{'Length':>8}{'Moment arm':>12}")
        for name, error in self.wrapped_paths.items():
            close = error.length_mm <= _CLOSE_LENGTH_MM and error.moment_arm_mm <= _CLOSE_ARM_MM
            remark = "" if close else "  OpenSim's path jumps in some poses"
            lines.append(f"  {name:<24}{error.length_mm:>8.2f}{error.moment_arm_mm:>12.2f}{remark}")
        if self.notes:
            lines += ["", "Notes:"]
        lines += [
            textwrap.fill(note, 100, initial_indent="- ", subsequent_indent="  ")
            for note in self.notes
        ]
        return "\n".join(lines)


def check(model: PathLike, trials: int = 4) -> Findings:
    """Raises `InputError` for a slip in the file. Otherwise measures the model against OpenSim."""
    if trials < 1 or trials > 1024:
        raise InputError(f"trials must be from 1 to 1024, not {trials}")
    with logged_warnings() as messages:
        loaded = LoadedModel(model)
    locked = sum(each.locked for each in loaded.coordinates.values())
    findings = Findings(
        path=str(model),
        mass_kg=loaded.outline.mass,
        coordinates={
            "free": len(loaded.outline.coordinates),
            "locked": locked,
            "coupled": len(loaded.couplers),
        },
        components=contents(loaded),
        triangles={name: len(mesh.faces) for name, mesh in loaded.meshes.items()},
        notes=list(notes(loaded, messages)),
    )
    try:
        mechanics = describe(loaded)
    except UnsupportedModelError as error:
        findings.unsupported = str(error)
        return findings
    if loaded.outline.coordinates:
        with waiting("comparing with OpenSim", seconds=trials * (1 + len(mechanics.muscles) / 20)):
            findings.comparison = compare_motion(model, trials)
            findings.wrapped_paths = compare_wrapped_paths(loaded, mechanics)
    return findings


def _comparison_lines(result: Comparison) -> list[str]:
    if not math.isfinite(result.rms_deg):
        culprit = "the compiled model" if math.isfinite(result.opensim_rms_deg) else "OpenSim"
        deviation = f"not measured, since {culprit} diverges from the default pose"
    else:
        deviation = (
            f"{result.rms_deg:.2f} deg RMS from OpenSim, in {result.trials} trials of "
            f"{trial.PERIODS * trial.PERIOD:g} s under random excitation (worst trial "
            f"{result.worst_trial_deg:.2f}, worst coordinate {result.worst_coordinate})"
        )
    if result.rms_deg > _CLOSE_DEG:
        deviation += (
            f". That is large. OpenSim at its usual accuracy is {result.opensim_rms_deg:.2f} deg "
            "off. If that is much less, give the Simulator a smaller max_step."
        )
    speed = (
        f"{result.compiled_rate / result.opensim_rate:,.0f} times OpenSim on one core "
        f"({result.compiled_rate:,.0f} against {result.opensim_rate:,.0f} steps of 10 ms a second)"
    )
    compiles = f"yes, with a step of {1000 * result.step_s:.2g} ms"
    return [_row("Compiles", compiles), _row("Deviation", deviation), _row("Speed", speed)]


def _row(label: str, text: str) -> str:
    return textwrap.fill(text, 100, initial_indent=f"{label + ':':<14}", subsequent_indent=" " * 14)
