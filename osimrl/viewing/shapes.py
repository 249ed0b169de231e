"""Simple meshes, and changes to meshes that make them fit to draw."""

import numpy as np
from numpy.typing import ArrayLike

from osimrl.model.mesh import Mesh
from osimrl.model.outline import Array

_AROUND = 10  # corners of a round shape
_CAP = np.linspace(0, np.pi / 2, 4)


def capsule(start: ArrayLike, end: ArrayLike, radius: float) -> Mesh:
    """A ball, if its ends are the same."""
    axis = np.subtract(end, start)
    length, along = np.linalg.norm(axis), radius * np.cos(_CAP)
    heights = [*-along, *(length + along[::-1])]
    upright = _turned(heights, radius * np.sin([*_CAP, *_CAP[::-1]]))
    return Mesh(upright.vertices @ frame_along(axis).T + np.asarray(start, float), upright.faces)


def arrow() -> Mesh:
    """Of length 1, along z."""
    return _turned([0, 0, 0.85, 0.85, 1], [0, 0.008, 0.008, 0.024, 0])


def frame_along(axis: Array) -> Array:
    """A rotation that turns z onto the axis."""
    length = np.linalg.norm(axis)
    third = axis / length if length > 1e-9 else np.array([0.0, 1, 0])
    first = np.cross(np.eye(3)[np.argmin(abs(third))], third)
    first /= np.linalg.norm(first)
    return np.column_stack([first, np.cross(third, first), third])


def joined(meshes: list[Mesh]) -> Mesh:
    starts = np.cumsum([0, *(len(each.vertices) for each in meshes)])
    faces = [each.faces + start for each, start in zip(meshes, starts, strict=False)]
    return Mesh(np.vstack([each.vertices for each in meshes]), np.vstack(faces))


def coarsened(mesh: Mesh, cell: float) -> Mesh:
    """With the vertices in each cube of a grid merged into one."""
    _, merged = np.unique(np.floor(mesh.vertices / cell), axis=0, return_inverse=True)
    sums = np.column_stack([np.bincount(merged, each) for each in mesh.vertices.T])
    faces = merged[mesh.faces]
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    return Mesh(sums / np.bincount(merged)[:, None], faces)


def cut_out(triangles: Array, low: Array, high: Array) -> Array:
    """The parts of (n, 3, 3) triangles that lie between two corners, as triangles again."""
    near = (triangles.max(axis=1) >= low).all(axis=1) & (triangles.min(axis=1) < high).all(axis=1)
    pieces = []
    for triangle in triangles[near]:
        ring = list(triangle)
        for axis in np.flatnonzero(np.isfinite(low)):
            ring = _kept(ring, [corner[axis] - low[axis] for corner in ring])
            ring = _kept(ring, [high[axis] - corner[axis] for corner in ring])
        pieces += [[ring[0], *ring[k : k + 2]] for k in range(1, len(ring) - 1)]
    return np.reshape(pieces, (-1, 3, 3))


def skirt(triangles: Array, z: float, depth: float) -> Array:
    """Triangles that hang down from each edge that lies at this z."""
    edges = np.stack([triangles, np.roll(triangles, -1, axis=1)], axis=2).reshape(-1, 2, 3)
    first, second = edges[np.isclose(edges[..., 2], z).all(axis=1)].swapaxes(0, 1)
    drop = np.array([0, depth, 0])
    halves = [[second, first, first - drop], [second, first - drop, second - drop]]
    return np.moveaxis(np.array(halves), 2, 1).reshape(-1, 3, 3)


def _kept(ring: list[Array], depths: list[float]) -> list[Array]:
    """The part of a polygon whose depth is not negative."""
    kept = []
    for k, (corner, depth) in enumerate(zip(ring, depths, strict=True)):
        if depth * depths[k - 1] < 0:
            kept.append(corner + (ring[k - 1] - corner) * depth / (depth - depths[k - 1]))
        if depth >= 0:
            kept.append(corner)
    return kept


def _turned(heights: ArrayLike, radii: ArrayLike) -> Mesh:
    """An outline, turned about z."""
    circle = np.exp(2j * np.pi * np.arange(_AROUND) / _AROUND)
    rings = np.outer(np.asarray(radii), circle)
    vertices = np.column_stack(
        [rings.real.ravel(), rings.imag.ravel(), np.repeat(heights, _AROUND)]
    )
    own = np.arange(len(vertices) - _AROUND)
    following = own - own % _AROUND + (own + 1) % _AROUND
    faces = [[own, following, following + _AROUND], [own, following + _AROUND, own + _AROUND]]
    return Mesh(vertices, np.hstack(faces).T)
