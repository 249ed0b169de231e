"""Generators of ground meshes. Walking goes along +x, and +y is up. Lengths are in metres."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from osimrl.errors import InputError
from osimrl.model.mesh import Mesh

# OpenSim puts one spring at the centre of every triangle, the terrain's too, and the spring of a
# large triangle is enormously stiff. On terrain this wide, none lies within 2 m of the middle.
WIDTH = 12.0
THICKNESS = 1.0  # under the lowest point
APRON = 5.0  # before the start, and after the last stair
BUMP_SPACING, ROUGH_WIDTH = 0.5, 3.0

MAX_STAIRS, MAX_LENGTH, MAX_SLOPE_DEG = 1000, 1000.0, 30.0
MAX_STAIR_SIZE, LEAST_LENGTH = 10.0, 0.01
_SEAM = 0.001  # keeps the long triangles between smooth and rough ground too thin to matter


class Row(NamedTuple):
    """A line across the ground. `bumps` are added to it, evenly spaced across the rough width."""

    x: float
    y: float
    bumps: tuple[float, ...] = ()


def level(length: float = 40.0) -> Mesh:
    """Flat ground at y = 0, from 5 m behind the origin to `length` ahead of it."""
    return ramp(0.0, length)


def ramp(slope_deg: float = 7.5, length: float = 40.0) -> Mesh:
    """A plane through the origin. It descends if the slope is negative."""
    if not (LEAST_LENGTH <= length <= MAX_LENGTH and abs(slope_deg) <= MAX_SLOPE_DEG):
        raise InputError(
            f"the ground needs a positive length, {LEAST_LENGTH} to {MAX_LENGTH:g} m, and a slope "
            f"within {MAX_SLOPE_DEG:g} degrees, not length={length}, slope_deg={slope_deg}"
        )
    return solid([Row(x, x * math.tan(math.radians(slope_deg))) for x in (-APRON, length)])


def stairs(rise: float = 0.17, run: float = 0.30, count: int = 24) -> Mesh:
    """A flight whose first riser stands at x = 0. It descends if the rise is negative."""
    flight = stair_rows(Row(0.0, 0.0), rise, run, count)
    return solid([Row(-APRON, 0.0), *flight, Row(count * run + APRON, count * rise)])


def uneven(height: float = 0.05, length: float = 30.0, seed: int = 0) -> Mesh:
    """Level ground with random bumps, whose tops lie up to `height` above its hollows."""
    rough = rough_rows(Row(-2.0, 0.0), height, length + 2, np.random.default_rng(seed))
    return solid([Row(-APRON, 0.0), *rough])


def stair_rows(start: Row, rise: float, run: float, count: int) -> list[Row]:
    sizes_fit = _SEAM <= abs(rise) <= MAX_STAIR_SIZE and LEAST_LENGTH <= run <= MAX_STAIR_SIZE
    if not (sizes_fit and 1 <= count <= MAX_STAIRS):
        raise InputError(
            f"stairs need a rise that is not 0 and a positive run, both in m and at most "
            f"{MAX_STAIR_SIZE:g}, and a count of 1 to {MAX_STAIRS}, "
            f"not rise={rise}, run={run}, count={count}"
        )
    stair_and_level = [(k, k + above) for k in range(count) for above in (0, 1)]
    return [Row(start.x + k * run, start.y + height * rise) for k, height in stair_and_level]


def rough_rows(start: Row, height: float, length: float, random: np.random.Generator) -> list[Row]:
    """They begin and end smooth, at the height of `start`."""
    if not (0 <= height <= 0.5 and BUMP_SPACING <= length <= MAX_LENGTH):
        raise InputError(
            f"rough ground needs a height of 0 to 0.5 m and a length of {BUMP_SPACING} to "
            f"{MAX_LENGTH:g} m, not height={height}, length={length}"
        )
    places = np.linspace(start.x, start.x + length, round(length / BUMP_SPACING) + 1)
    bumps = height * random.uniform(-0.5, 0.5, (len(places), round(ROUGH_WIDTH / BUMP_SPACING) + 1))
    bumps[[0, -1]] = 0
    places[[0, -1]] += [_SEAM, -_SEAM]
    rows = [Row(x, start.y, tuple(each)) for x, each in zip(places, bumps.tolist(), strict=True)]
    return [start, *rows, Row(start.x + length, start.y)]


def solid(rows: list[Row], middle: float = 0.0, width: float = WIDTH) -> Mesh:
    """The closed mesh under rows that go forwards, centred on z = `middle`. Its flanks lean out."""
    vertices: list[tuple[float, float, float]] = []
    faces: list[tuple[int, int, int]] = []

    def add(x: float, heights: list[float], places: list[float]) -> list[int]:
        vertices.extend((x, y, middle + z) for y, z in zip(heights, places, strict=True))
        return list(range(len(vertices) - len(places), len(vertices)))

    def join(behind: list[int], ahead: list[int]) -> None:
        """Triangles between two lines of vertices, which may share either end."""
        i = j = 0
        while i + 1 < len(behind) or j + 1 < len(ahead):
            if (i + 1) * (len(ahead) - 1) <= (j + 1) * (len(behind) - 1) and i + 1 < len(behind):
                faces.append((behind[i], behind[i + 1], ahead[j]))
                i += 1
            else:
                faces.append((behind[i], ahead[j + 1], ahead[j]))
                j += 1

    floor, edges = min(row.y for row in rows) - THICKNESS, [-width / 2, width / 2]
    feet = {x: add(x, [floor] * 2, [1.05 * z for z in edges]) for x in {row.x: 0 for row in rows}}
    lines = [feet[rows[0].x]]
    for row in rows:
        across = np.linspace(-ROUGH_WIDTH / 2, ROUGH_WIDTH / 2, len(row.bumps)).tolist()
        heights = [row.y + bump for bump in (0, *row.bumps, 0)]
        lines.append(add(row.x, heights, [edges[0], *across, edges[1]]))
    lines.append(feet[rows[-1].x])
    for behind, ahead in pairwise(lines):
        join(behind, ahead)
    for (first, behind), (second, ahead) in pairwise(zip(rows, lines[1:], strict=False)):
        (left, right), (next_left, next_right) = feet[first.x], feet[second.x]
        join([left, behind[0]], [next_left, ahead[0]])
        join([behind[-1], right], [ahead[-1], next_right])
        join([right, left], [next_right, next_left])
    kept = [face for face in faces if len(set(face)) == 3]
    return Mesh(np.array(vertices, np.float64).round(12), np.array(kept, np.int64))


def side_by_side(meshes: list[Mesh]) -> Mesh:
    starts = np.cumsum([0] + [len(mesh.vertices) for mesh in meshes])
    faces = [mesh.faces + start for mesh, start in zip(meshes, starts, strict=False)]
    return Mesh(np.vstack([mesh.vertices for mesh in meshes]), np.vstack(faces))
