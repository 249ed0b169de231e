"""Reads marker files, and turns them so that y is up and the subject first faces +x."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from osimrl.errors import InputError
from osimrl.files import existing_file
from osimrl.model.outline import Array
from osimrl.tables import Record, Table, find_header, read_lines, records, split_cells

# Each landmark's names in the CMU, Plug-in Gait and OpenSim sets, after the R or L of its side.
NAMES = {
    "front_hip": ["FWT", "ASI", "ASIS"],
    "back_hip": ["BWT", "PSI", "PSIS"],
    "knee": ["KNE", "KNEELAT", "LFC", "KNEE"],
    "ankle": ["ANK", "ANKLELAT", "LMAL", "ANKLE"],
    "heel": ["HEE", "HEEL", "CAL"],
    "toe": ["TOE", "TOETIP"],
    "shoulder": ["SHO", "ACROMIUM", "ACROMION", "ACR", "SHOULDER"],
}
_OPTIONAL = "back_hip", "shoulder"
_UNITS = {"mm": 0.001, "cm": 0.01, "m": 1.0}
_LEG_LENGTHS = 0.3, 1.4  # m from hip to ankle


@dataclass(frozen=True)
class Markers:
    time: Array
    places: dict[str, Array]  # (frames, 3) in metres, with NaN in gaps; by names such as knee_r


def read_markers(path: Path) -> Markers:
    time, unit, columns = _read_c3d(path) if path.suffix.lower() == ".c3d" else _read_trc(path)
    if unit.lower() not in _UNITS:
        raise InputError(f"{path}: its unit is '{unit}', not one of {', '.join(_UNITS)}")
    labelled: dict[str, list[Array]] = {}
    for label, values in columns:
        values = np.where((values == 0).all(axis=1, keepdims=True), np.nan, values)  # a gap
        plain = re.sub(r"[\W_]", "", label.rpartition(":")[2]).upper()
        if np.isfinite(values).any():
            labelled.setdefault(plain, []).append(values * _UNITS[unit.lower()])
    places = {}
    for landmark, names in NAMES.items():
        for side in "rl":
            wanted = [side.upper() + name for name in names]
            found = next((labelled[name] for name in wanted if name in labelled), [])
            if len(found) > 1:
                raise InputError(f"{path}: holds {len(found)} subjects. Save one of them alone.")
            if found:
                places[f"{landmark}_{side}"] = found[0]
            elif landmark not in _OPTIONAL:
                raise InputError(f"{path}: has no marker named any of {', '.join(wanted)}")
    return Markers(time, _upright(places, path, unit))


def _upright(places: dict[str, Array], path: Path, unit: str) -> dict[str, Array]:
    def both(landmark: str) -> Array:
        return (places[f"{landmark}_r"] + places[f"{landmark}_l"]) / 2

    legs, across = both("front_hip") - both("ankle"), places["front_hip_r"] - places["front_hip_l"]
    seen = np.isfinite(legs + across).all(axis=1)
    length = np.linalg.norm(legs[seen], axis=1).mean() if seen.any() else 0.0
    if not _LEG_LENGTHS[0] < length < _LEG_LENGTHS[1]:
        raise InputError(f"{path}: in its unit, {unit}, the legs would be {length:.3g} m long")
    rise = legs[seen].mean(axis=0)
    up = np.eye(3)[abs(rise).argmax()] * np.sign(rise[abs(rise).argmax()])
    forwards = np.cross(up, across[seen][0])
    if not forwards.any():
        raise InputError(f"{path}: the markers at the front of the pelvis are not side by side")
    forwards /= np.linalg.norm(forwards)
    axes = np.array([forwards, up, np.cross(forwards, up)])
    origin = both("front_hip")[seen][0] * (1 - abs(up))
    return {name: (values - origin) @ axes.T for name, values in places.items()}


def _read_trc(path: Path) -> tuple[Array, str, list[tuple[str, Array]]]:
    lines = read_lines(path)
    start, separator = find_header(path, lines, ["frame#", "time"])
    labels = [name for name in split_cells(lines[start], separator)[2:] if name]
    unit = re.search(r"(?<![^\s,;|\"])(mm|cm|m)(?![^\s,;|\"])", "\n".join(lines[1:start]), re.I)
    if not unit:
        raise InputError(f"{path}: its header gives no Units, which must be mm, cm or m")
    names = [
        "frame",
        "time",
        *(f"{k + 1} {each}.{x}" for k, each in enumerate(labels) for x in "xyz"),
    ]

    def frames() -> Iterator[Record]:
        for line, cells in records(path, lines, start, separator, len(names)):
            if next(filter(None, cells)).lower() == "x1":
                continue
            if any(cells[len(names) :]) or (separator == " " and len(cells) < len(names)):
                raise InputError(
                    f"{path}, line {line}: {len(cells)} cells for {len(labels)} markers"
                )
            yield line, cells

    table = Table.of(path, lines[:start], names, frames())
    if len(table.rows) < 2:
        raise InputError(f"{path}: needs at least two frames, and has {len(table.rows)}")
    values = np.array([table.column(name, gaps=True) for name in names[2:]])
    markers = values.reshape(len(labels), 3, len(table.rows)).swapaxes(1, 2)
    return table.increasing_column("time"), unit[1], list(zip(labels, markers, strict=True))


def _read_c3d(path: Path) -> tuple[Array, str, list[tuple[str, Array]]]:
    import c3d  # pure Python; the other readers' libraries clash with OpenSim's

    with existing_file(path).open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            reader = c3d.Reader(file)
            frames = np.array([points for _, points, _ in reader.read_frames()], np.float64)
            labels, rate = (
                [label.strip() for label in reader.point_labels],
                float(reader.point_rate),
            )
            unit, stated = reader.get("POINT:UNITS").string_value.strip(), reader.frame_count
        except Exception as error:  # on damage, the library fails in any number of ways
            raise InputError(f"{path}: not a C3D file that can be read. {error}") from None
    if len(frames) < max(stated, 2) or not 0 < rate < np.inf:
        raise InputError(f"{path}: is cut short, with {len(frames)} of its {stated} frames")
    unseen = (frames[..., 3] < 0) | ~np.isfinite(frames[..., :3]).all(axis=2)
    places = np.where(unseen[..., None], np.nan, frames[..., :3]).swapaxes(0, 1)
    return np.arange(len(frames)) / rate, unit, list(zip(labels, places, strict=False))
