"""Reads and writes motions: OpenSim's .mot and .sto files, CSV, and marker files."""

import re
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from osimrl.errors import InputError, suggestion
from osimrl.files import PathLike
from osimrl.tables import Table, read_table

MARKER_SUFFIXES = ".trc", ".c3d"

_TIME_NAMES = "time_(s)", "time(s)", "time_[s]", "time_s", "header"  # the last is Camargo's
# A file's inDegrees covers angles only. These names are OpenSim's custom for everything else.
_NOT_AN_ANGLE = re.compile(
    r"_t[xyz](_[rl])?([/_](value|speed|vel|u))?$|(^|_)(pos_|[pv])?[xyz]$|^(index|frame#?|sample)$"
    r"|(activation|excitation|length|force|moment|torque|power)$",
    re.I,
)
_JOINT_ANGLE = re.compile(r"angle|flex|duction|rotation|extension|bending|tilt|list", re.I)
_RATE = re.compile(r"[/_](speed|vel|velocity|acc|u)$", re.I)
_LARGEST_ANGLE = 2 * np.pi  # rad; a joint that goes further must be in degrees
_SMALLEST_SWING = 2.5  # degrees; a file in which no joint moves this far must be in radians


class Motion(Mapping[str, NDArray[np.float64]]):
    """Columns by name, in radians and metres, with `time` in seconds."""

    def __init__(
        self, time: NDArray[np.float64], columns: Mapping[str, NDArray[np.float64]]
    ) -> None:
        self.time, self._columns = time, dict(columns)

    def __getitem__(self, name: str) -> NDArray[np.float64]:
        """A coordinate's name also finds its state, such as /jointset/knee_r/NAME/value."""
        if name in self._columns:
            return self._columns[name]
        wanted = name.lower()
        for matches in (wanted.__eq__, lambda known: known.endswith(f"/{wanted}/value")):
            for known, values in self._columns.items():
                if matches(known.lower()):
                    return values
        raise KeyError(f"The motion has no column '{name}'. {suggestion(name, self)}")

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def between(self, start: float, end: float) -> "Motion":
        rows = (start <= self.time) & (self.time <= end)
        return Motion(self.time[rows], {name: values[rows] for name, values in self.items()})

    def save(self, path: Path, notes: str = "") -> None:
        """Write a .mot file in radians, with `notes` in its header."""
        table = np.column_stack([self.time, *self.values()])
        header = [path.stem, "version=1", f"nRows={len(table)}", f"nColumns={table.shape[1]}"]
        header += ["inDegrees=no", *notes.splitlines(), "endheader", "\t".join(["time", *self])]
        np.savetxt(
            path, table, "%.8f", "\t", header="\n".join(header), comments="", encoding="utf-8"
        )


def read_motion(path: PathLike, degrees: bool | None = None) -> Motion:
    """Read a table with a `time` column, or joint angles from a .trc or .c3d file of markers.

    Every row is read, whatever count the header gives. The unit of angles comes from `degrees`,
    else from the file's inDegrees line, else from their size if only one reading is a plausible
    movement. A warning then says which.
    """
    if Path(path).suffix.lower() in MARKER_SUFFIXES:
        from osimrl.motion.inverse_kinematics import angles_from_markers  # loads OpenSim

        return Motion(*angles_from_markers(Path(path)))
    table = read_table(path, ["time"], aliases={"time": _TIME_NAMES})
    time = table.increasing_column("time")
    names = [name for name in table.numeric_names() if name.lower() != "time"]
    columns = {name: table.column(name) for name in names}
    if (stated := _stated(table, "nRows", r"\d{1,9}")) and int(stated) != len(time):
        warnings.warn(f"{path}: says nRows={stated}. All {len(time)} rows are read.", stacklevel=2)
    angles = [name for name in columns if not _NOT_AN_ANGLE.search(name)]
    if degrees is None:
        degrees = in_degrees(table, {n: columns[n] for n in angles if not _RATE.search(n)})
    if degrees:
        columns |= {name: np.radians(columns[name]) for name in angles}
    return Motion(time, columns)


def _stated(table: Table, key: str, values: str) -> str | None:
    pattern = rf"^[^\w\n]*{key}[ \t]*=[ \t]*({values})\b"
    found = re.search(pattern, "\n".join(table.title), re.I | re.M)
    return found[1].lower() if found else None


def in_degrees(table: Table, angles: dict[str, NDArray[np.float64]]) -> bool:
    joints = {name: values for name, values in angles.items() if _JOINT_ANGLE.search(name)}
    # A heading counts whole turns, so it says nothing about the unit.
    telling = {n: v for n, v in (joints or angles).items() if "pelvis_rotation" not in n.lower()}
    stated = _stated(table, "inDegrees", "yes|no|true|false")
    stated = stated and ("yes" if stated in ("yes", "true") else "no")
    if not telling:
        return stated == "yes"
    largest = max(telling, key=lambda name: abs(telling[name]).max())
    size, swing = abs(telling[largest]).max(), max(map(np.ptp, telling.values()))
    if stated == "no" and size > _LARGEST_ANGLE and re.search("knee|hip|ankle", largest, re.I):
        raise InputError(
            f"{table.path}: says inDegrees=no, but {largest} reaches {size:.3g}, which is over a "
            "full turn. Correct that line, or pass degrees=True or degrees=False."
        )
    if stated:
        return stated == "yes"
    if size <= _LARGEST_ANGLE and not (swing < _SMALLEST_SWING and size < np.pi):
        raise InputError(
            f"{table.path}: its angles could be in degrees or in radians. "
            "Put the line inDegrees=yes or inDegrees=no above the column names."
        )
    unit = "degrees" if size > _LARGEST_ANGLE else "radians"
    warnings.warn(
        f"{table.path}: states no unit. Its angles are read as {unit}, since the largest, "
        f"{largest}, reaches {size:.3g}.",
        stacklevel=3,
    )
    return unit == "degrees"
