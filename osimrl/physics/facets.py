"""Prepares a mesh for contact queries: its flat facets, and a grid of what lies near each point.

All of this is plain NumPy, done once at compile time. `surfaces` reads the tables at run time.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from osimrl.model.mesh import Mesh
from osimrl.model.outline import Array

EDGES = 4  # a facet is a convex quadrilateral, or a triangle that repeats an edge

_MAX_CELLS = 2**20
_CELLS_PER_VERTEX_LEVEL = 16  # an axis along which the mesh hardly changes needs few cells
_PLANE_DECIMALS = 9


@dataclass(frozen=True)
class Facets:
    """A plane is (unit normal, offset), and a point's height over it is normal . point + offset."""

    corners: Array  # (facets, EDGES, 3)
    planes: Array  # (facets, 4), facing out of the solid
    fences: Array  # (facets, EDGES, 4): upright planes through the edges, facing out of the facet
    extents: Array  # (facets, EDGES, 2): where each edge starts and ends, measured along itself
    plane_ids: NDArray[np.int64]  # equal for facets in one plane
    folds: Array  # (facets, EDGES, 3): the next facet's plane id, and cosine and sine of its rise

    def rows(self) -> Array:
        parts = self.planes, self.fences, self.extents
        return np.hstack([part.reshape(len(self.planes), -1) for part in parts])

    def edge_rows(self) -> Array:
        """One row per edge of each facet: the plane, the fence, the extent and the fold."""
        planes = np.repeat(self.planes[:, None], EDGES, axis=1)
        rows = np.concatenate([planes, self.fences, self.extents, self.folds], axis=2)
        return rows.reshape(-1, rows.shape[2])


@dataclass(frozen=True)
class Grid:
    origin: Array
    cell_size: Array
    shape: NDArray[np.int64]
    cells: Array  # per cell: first entry and count of its facets, then the same of its springs
    facet_entries: NDArray[np.int64]
    spring_entries: NDArray[np.int64]


def find_facets(mesh: Mesh) -> Facets:
    """Triangles pair up where they can, which halves the work on stairs and ramps."""
    solid = mesh.areas > 0
    normals = mesh.area_vectors[solid] / mesh.areas[solid, None]
    planes = np.column_stack([normals, -np.sum(normals * mesh.centroids[solid], axis=1)])
    plane_ids = np.unique(planes.round(_PLANE_DECIMALS) + 0.0, axis=0, return_inverse=True)[1]
    faces = mesh.faces[solid].tolist()
    owners = {(face[k - 1], face[k]): index for index, face in enumerate(faces) for k in range(3)}
    kept, rings = _pair_triangles(mesh.vertices, faces, owners, normals, plane_ids)

    edges = np.array(
        [[(ring[k % len(ring) - 1], ring[k % len(ring)]) for k in range(EDGES)] for ring in rings]
    )
    starts, ends = mesh.vertices[edges[..., 0]], mesh.vertices[edges[..., 1]]
    along = (ends - starts) / np.linalg.norm(ends - starts, axis=2, keepdims=True)
    outward = np.cross(along, normals[kept, None])
    fences = np.concatenate([outward, -np.sum(outward * starts, axis=2, keepdims=True)], axis=2)
    extents = np.stack([np.sum(along * starts, axis=2), np.sum(along * ends, axis=2)], axis=2)
    across = np.array(
        [[owners.get((end, start), -1) for start, end in row] for row in edges.tolist()]
    )
    cosines, sines = (
        np.sum(normals[across] * each, axis=2) for each in (normals[kept, None], -outward)
    )
    folds = np.stack([np.where(across < 0, -1, plane_ids[across]), cosines, sines], axis=2)
    return Facets(starts, planes[kept], fences, extents, plane_ids[kept], folds)


def _pair_triangles(
    vertices: Array,
    faces: list[list[int]],
    owners: dict[tuple[int, int], int],
    normals: Array,
    plane_ids: NDArray[np.int64],
) -> tuple[list[int], list[list[int]]]:
    """The first face of each facet, and the facet's three or four corners."""
    kept, rings, used = [], [], set()
    for index, face in enumerate(faces):
        if index in used:
            continue
        used.add(index)
        ring = face
        for k in range(3):
            other = owners.get((face[k], face[k - 1]), index)
            if other in used or plane_ids[other] != plane_ids[index]:
                continue
            apex = sum(faces[other]) - face[k] - face[k - 1]
            quad = [face[k - 2], face[k - 1], apex, face[k]]
            sides = vertices[np.roll(quad, -1)] - vertices[quad]
            if np.all(np.cross(sides, np.roll(sides, -1, axis=0)) @ normals[index] > 0):
                ring = quad
                used.add(other)
                break
        kept.append(index)
        rings.append(ring)
    return kept, rings


def build_grid(mesh: Mesh, facets: Facets, radius: float) -> Grid:
    """List what can matter to a ball of this radius, by the cell that holds its centre.

    A facet matters if it can be the nearest to a buried point of the ball. Until the centre itself
    is buried, all such facets lie within twice the radius.
    """
    origin = mesh.vertices.min(axis=0) - radius
    extent = mesh.vertices.max(axis=0) + radius - origin
    levels = np.array([len(np.unique(column)) for column in mesh.vertices.T])
    finest = np.minimum(2 * extent / radius, _CELLS_PER_VERTEX_LEVEL * levels)
    shape = np.ceil(finest / max(1.0, finest.prod() / _MAX_CELLS) ** (1 / 3)).astype(np.int64)
    cell_size = extent / shape
    # One more layer all round takes every point outside, and stays empty.
    origin, shape = origin - cell_size, shape + 2

    def cells_around(points: Array, reach: float) -> tuple[NDArray[np.int64], Array]:
        first = np.clip((points.min(axis=0) - reach - origin) // cell_size, 1, shape - 2)
        last = np.clip((points.max(axis=0) + reach - origin) // cell_size, 1, shape - 2)
        places = np.indices((last - first + 1).astype(int)).reshape(3, -1).T + first.astype(int)
        return np.ravel_multi_index(tuple(places.T), tuple(shape)), origin + (
            places + 0.5
        ) * cell_size

    facet_cells, touchable = [], np.zeros(shape.prod(), bool)
    for corners, plane, fences in zip(facets.corners, facets.planes, facets.fences, strict=True):
        cells, centres = cells_around(corners, 2 * radius)
        bounds = np.vstack([plane, -plane, fences])
        heights = centres @ bounds[:, :3].T + bounds[:, 3] - abs(bounds[:, :3]) @ cell_size / 2
        heights = np.maximum(heights, 0)
        distance = np.hypot(heights[:, :2].max(axis=1), heights[:, 2:].max(axis=1))
        touchable[cells[distance <= radius]] = True
        facet_cells.append(cells[distance <= 2 * radius])
    spring_cells = [cells_around(centroid[None], radius)[0] for centroid in mesh.centroids]
    facet_spans, facet_entries = _by_cell(facet_cells, touchable)
    spring_spans, spring_entries = _by_cell(spring_cells, touchable)
    table = np.hstack([facet_spans, spring_spans]).astype(np.float64)
    return Grid(origin, cell_size, shape, table, facet_entries, spring_entries)


def _by_cell(
    cells_of_items: list[NDArray[np.int64]], wanted: NDArray[np.bool_]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each cell's (first entry, count), and the item numbers that those entries hold.

    Cells that list the same items share their entries, and empty ones are all zeros.
    """
    cells = np.concatenate(cells_of_items)
    items = np.repeat(np.arange(len(cells_of_items)), [len(each) for each in cells_of_items])
    cells, items = cells[wanted[cells]], items[wanted[cells]]
    tags = np.random.default_rng(0).integers(2**64, size=len(cells_of_items), dtype=np.uint64)
    hashes = np.zeros(len(wanted), np.uint64)
    np.add.at(hashes, cells, tags[items])
    _, examples, kinds = np.unique(hashes, return_index=True, return_inverse=True)
    kept = examples[kinds[cells]] == cells
    lists, items = kinds[cells[kept]], items[kept]
    counts = np.bincount(lists, minlength=len(examples))
    spans = np.column_stack([np.cumsum(counts) - counts, counts])
    return spans[kinds], items[np.argsort(lists, kind="stable")]
