"""Reads the vertices and polygons of mesh files.

OpenSim's own readers crash on an empty or damaged file, and cut 6,3 short to 6.
"""

import re
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from lxml import etree

from osimrl.errors import InputError
from osimrl.model.outline import Array

MAX_TRIANGLES = 200_000
_MAX_CORNERS = 3 * MAX_TRIANGLES  # no mesh within the limit needs more corners, or more vertices
_MAX_VTP_BYTES = 64 * 2**20

_OBJ_STATEMENT = re.compile(r"^[ \t]*([vf])[ \t]([^#\n]*)", re.M)
_STL_CORNER = re.compile(r"^[ \t]*vertex[ \t](.*)", re.M | re.I)
_STL_HEADER_BYTES = 84  # the last four count the triangles
_STL_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
_STL_DECIMALS = 6  # corners that agree to a micrometre are one vertex


class Polygons(NamedTuple):
    vertices: Array
    rings: list[list[int]]  # the vertices of each face, counted from 0


def require_few(path: Path, triangles: int) -> None:
    if triangles > MAX_TRIANGLES:
        raise InputError(
            f"{path}: has more than the limit of {MAX_TRIANGLES:,} triangles. Simplify the mesh."
        )


def read_obj(path: Path) -> Polygons:
    text = _text(path).replace("\\\n", " ")
    vertices: list[tuple[float, float, float]] = []
    rings, corners = [], 0
    for found in _OBJ_STATEMENT.finditer(text):
        words = found[2].split(maxsplit=_MAX_CORNERS)
        if found[1] == "v":
            vertices.append(_point(words[:3], path, found))  # a colour may follow
        else:
            corners += max(len(words), 3)
            try:  # a corner is vertex/texture/normal, and a negative number counts backwards
                numbers = [int(word.partition("/")[0]) for word in words[:_MAX_CORNERS]]
            except ValueError:
                raise _bad_line(path, found, "whole numbers") from None
            rings.append([len(vertices) + k if k < 0 else k - 1 for k in numbers])
        require_few(path, (max(corners, len(vertices)) + 2) // 3)
    return Polygons(np.reshape(vertices, (-1, 3)), rings)


def read_vtp(path: Path) -> Polygons:
    """VTK's PolyData, of which OpenSim reads the first piece."""
    if path.stat().st_size > _MAX_VTP_BYTES:
        raise InputError(f"{path}: larger than the limit of {_MAX_VTP_BYTES // 2**20} MB")
    if (content := path.read_bytes()).count(b"<") > MAX_TRIANGLES:
        raise InputError(f"{path}: has far more tags than a mesh needs")

    def array(piece: Any, place: str, kind: type) -> Any:
        found = piece.find(place)
        if found is None or found.get("format") != "ascii":
            raise ValueError(f"It has no {place} whose format is ascii")
        words = (found.text or "").split(maxsplit=3 * _MAX_CORNERS)
        require_few(path, len(words) // 9)
        return np.array(words, kind)

    try:
        # One array can exceed lxml's usual limit of 10 MB for a text.
        root = etree.fromstring(content, etree.XMLParser(resolve_entities=False, huge_tree=True))
        if (piece := root.find("PolyData/Piece")) is None:
            raise ValueError("It has no PolyData/Piece")
        vertices = array(piece, "Points/DataArray", np.float64).reshape(-1, 3)
        corners = array(piece, "Polys/DataArray[@Name='connectivity']", np.int64).tolist()
        ends = [0, *array(piece, "Polys/DataArray[@Name='offsets']", np.int64).tolist()]
        if ends != sorted(ends) or ends[-1] != len(corners):
            raise ValueError("Its offsets do not fit its connectivity")
    except InputError:
        raise
    except (etree.XMLSyntaxError, OverflowError, ValueError) as error:
        raise InputError(f"{path}: not a mesh that OpenSim reads. {str(error)[:200]}") from None
    return Polygons(vertices, [corners[start:end] for start, end in pairwise(ends)])


def read_stl(path: Path) -> Polygons:
    """Binary or text. The format repeats a vertex for each of its triangles."""
    with path.open("rb") as file:
        header = file.read(_STL_HEADER_BYTES)
    count = int.from_bytes(header[-4:], "little")
    # Binary files may start with "solid" too, but in text these bytes give an enormous count.
    if path.stat().st_size >= _STL_HEADER_BYTES + count * _STL_TRIANGLE.itemsize:
        require_few(path, count)
        corners = np.fromfile(path, _STL_TRIANGLE, count, offset=_STL_HEADER_BYTES)["corners"]
    elif b"\0" in header:
        raise InputError(f"{path}: is cut short, and lacks some of its triangles")
    else:
        lines = islice(_STL_CORNER.finditer(_text(path)), _MAX_CORNERS + 3)
        corners = np.array([_point(each[1].split(maxsplit=3), path, each) for each in lines])
        require_few(path, len(corners) // 3)
        if len(corners) % 3:
            raise InputError(f"{path}: has {len(corners)} corners, which are not three to a face")
    with np.errstate(all="ignore"):  # what is not finite is refused later
        points = corners.reshape(-1, 3).astype(np.float64)
        rounded = points.round(_STL_DECIMALS)
    _, firsts, places = np.unique(rounded, axis=0, return_index=True, return_inverse=True)
    kept, faces = np.unique(firsts[places], return_inverse=True)  # in the order of the file
    return Polygons(points[kept], faces.reshape(-1, 3).tolist())


def _text(path: Path) -> str:
    """Only numbers are read, so names and comments may be in any encoding."""
    return path.read_text(encoding="utf-8-sig", errors="replace")


def _point(words: list[str], path: Path, line: re.Match[str]) -> tuple[float, float, float]:
    try:
        x, y, z = map(float, words)
    except ValueError:
        raise _bad_line(path, line, "three numbers with decimal points") from None
    return x, y, z


def _bad_line(path: Path, line: re.Match[str], wanted: str) -> InputError:
    number = line.string.count("\n", 0, line.start()) + 1
    return InputError(f"{path}, line {number}: {line[0].strip()[:60]!r} must hold {wanted}")


READERS = {".obj": read_obj, ".stl": read_stl, ".stla": read_stl, ".vtp": read_vtp}
