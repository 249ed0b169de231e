"""Reads and writes motions: OpenSim's .mot and .sto files, and CSV."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from osimrl.errors import InputError, suggestion
from osimrl.files import PathLike
from osimrl.tables import Table, read_table

# A file's inDegrees covers angles only. These names are OpenSim's custom for everything else.
_NOT_AN_ANGLE = re.compile(r"(_t[xyz](_[rl])?(/value|/speed|_u)?|activation|fiber_length)$", re.I)
_LARGEST_ANGLE = 2 * np.pi  # rad; a file with more must be in degrees
_SMALLEST_SWING = 2.0  # degrees; a file in which no angle moves this far must be in radians


class Motion(Mapping[str, NDArray[np.float64]]):
    """Columns by name, in radians and metres, with `time` in seconds."""

    def __init__(
        self, time: NDArray[np.float64], columns: Mapping[str, NDArray[np.float64]]
    ) -> None:
        self.time, self._columns = time, dict(columns)

    def __getitem__(self, name: str) -> NDArray[np.float64]:
        for known, values in self._columns.items():
            if known.lower() == name.lower():
                return values
        raise KeyError(f"The motion has no column '{name}'. {suggestion(name, self)}")

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def save(self, path: Path, notes: str = "") -> None:
        """Write a .mot file in radians, with `notes` in its header."""
        table = np.column_stack([self.time, *self.values()])
        header = [path.stem, "version=1", f"nRows={len(table)}", f"nColumns={table.shape[1]}"]
        header += ["inDegrees=no", *notes.splitlines(), "endheader", "\t".join(["time", *self])]
        np.savetxt(
            path, table, "%.8f", "\t", header="\n".join(header), comments="", encoding="utf-8"
        )


def read_motion(path: PathLike, degrees: bool | None = None) -> Motion:
    """Read a table with a `time` column. A row count in the header is ignored: all rows are read.

    The unit of angles comes from `degrees`, else from the file's inDegrees line, else from their
    size where only one reading is a plausible movement.
    """
    table = read_table(path, ["time"])
    time = table.increasing_column("time")
    names = [name for name in table.numeric_names() if name.lower() != "time"]
    columns = {name: table.column(name) for name in names}
    angles = [name for name in columns if not _NOT_AN_ANGLE.search(name)]
    if degrees is None:
        degrees = bool(angles) and _in_degrees(table, np.array([columns[name] for name in angles]))
    if degrees:
        columns |= {name: np.radians(columns[name]) for name in angles}
    return Motion(time, columns)


def _in_degrees(table: Table, angles: NDArray[np.float64]) -> bool:
    if stated := re.search(r"^\W*inDegrees\s*=\s*(yes|no)", "\n".join(table.title), re.I | re.M):
        return stated[1].lower() == "yes"
    if abs(angles).max() > _LARGEST_ANGLE:
        return True
    if np.ptp(angles, axis=1).max() < _SMALLEST_SWING and abs(angles).max() < np.pi:
        return False
    raise InputError(
        f"{table.path}: its angles could be in degrees or in radians. "
        "Put the line inDegrees=yes or inDegrees=no above the column names."
    )
