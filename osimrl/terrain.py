"""Generators of ground meshes. Walking goes along +x, and +y is up. Lengths are in metres."""

import numpy as np

from osimrl.errors import InputError
from osimrl.model.mesh import Mesh

# OpenSim puts one spring at the centre of every triangle, the terrain's too, and the spring of a
# large triangle is enormously stiff. On terrain this wide, none lies within 2 m of the middle.
WIDTH = 12.0
THICKNESS = 1.0  # under the lowest point
APRON = 5.0  # level ground before the start, and after the last stair

MAX_STAIRS = 1000


def level(length: float = 40.0) -> Mesh:
    """Flat ground at y = 0, from 5 m behind the origin to `length` ahead of it."""
    if not 0 < length < np.inf:
        raise InputError(f"level ground needs a positive length, not {length}")
    return _extrude([(-APRON, 0.0), (length, 0.0)])


def stairs(rise: float = 0.17, run: float = 0.30, count: int = 24) -> Mesh:
    """A flight of `count` stairs whose first riser stands at x = 0."""
    return _extrude(stairs_profile(rise, run, count))


def stairs_profile(rise: float, run: float, count: int) -> list[tuple[float, float]]:
    """The corners of the stairs in side view."""
    if not (0 < rise < np.inf and 0 < run < np.inf and 1 <= count <= MAX_STAIRS):
        raise InputError(
            f"stairs need a positive rise and run and a count of 1 to {MAX_STAIRS}, "
            f"not rise={rise}, run={run}, count={count}"
        )
    profile = [(-APRON, 0.0)]
    for stair in range(count):
        profile += [(stair * run, stair * rise), (stair * run, (stair + 1) * rise)]
    return [*profile, (count * run + APRON, count * rise)]


def _extrude(profile: list[tuple[float, float]]) -> Mesh:
    """The solid under a side view that never descends."""
    outline = [*profile, (profile[-1][0], -THICKNESS), (profile[0][0], -THICKNESS)]
    size = len(outline)
    vertices = [(x, y, z) for z in (-WIDTH / 2, WIDTH / 2) for x, y in outline]
    faces = []
    for left in range(size):
        ahead = (left + 1) % size
        faces += [(left, left + size, ahead), (ahead, left + size, ahead + size)]
    hub = size - 2  # the far bottom corner sees the whole outline, so the sides fan out from it
    for left in (*range(size - 3), size - 1):
        ahead = (left + 1) % size
        faces += [(hub, left, ahead), (hub + size, ahead + size, left + size)]
    return Mesh(np.array(vertices, np.float64).round(12), np.array(faces, np.int64))
