"""Finds how deep points lie under a surface, and which way is out."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from osimrl.compiler.elementary import clip, floor, maximum, minimum, negate, sqrt, where
from osimrl.compiler.flow import Stash, Table, loop, when
from osimrl.compiler.trace import Mask, Scalar, Value
from osimrl.model.mesh import Mesh
from osimrl.physics.facets import EDGES, build_grid, find_facets
from osimrl.physics.spatial import Vector, cross, dot, scaled, vector

_FAR = 1e6  # m
_TINY = 1e-30
# Facets that share an edge are equally near to a point off that edge. Counting sideways distance
# a little extra picks the one that faces the point most squarely, whose side of it is the truth.
_SIDEWAYS_BIAS = 1 + 1e-4
_ON_FACET = 1e-5  # m beyond an edge, so that rounding opens no crack between coplanar facets


class Exit(NamedTuple):
    depth: Scalar  # m to the nearest point of the surface; negative outside the solid
    direction: Vector  # from a buried point to that nearest point


class Facet:
    """One row of `Facets.rows`."""

    def __init__(self, row: list[Scalar]) -> None:
        entries = vector(*row)
        self.plane = entries[:4]
        self.fences = entries[4 : 4 + 4 * EDGES].reshape(EDGES, 4)
        self.extents = entries[4 + 4 * EDGES : 4 + 6 * EDGES].reshape(EDGES, 2)

    def beyond_edges(self, point: Vector) -> list[Scalar]:
        return [height(fence, point) for fence in self.fences]

    def sideways_offset(self, point: Vector) -> Vector:
        """The part within the plane of the way from the facet's nearest point to `point`."""
        rows = zip(self.beyond_edges(point), self.fences, self.extents, strict=True)
        edges = [[beyond, *fence[:3], *extent] for beyond, fence, extent in rows]
        chosen = edges[0]  # on a convex facet, the edge that the point is farthest beyond
        for edge in edges[1:]:
            farther = edge[0] > chosen[0]
            chosen = [where(farther, new, old) for new, old in zip(edge, chosen, strict=True)]
        beyond, outward, (start, end) = chosen[0], vector(*chosen[1:4]), chosen[4:]
        along = cross(self.plane[:3], outward)
        position = dot(along, point)
        overshoot = where(beyond > 0.0, position - clip(position, start, end), 0.0)
        return scaled(outward, maximum(beyond, 0.0)) + scaled(along, overshoot)


def height(plane: Vector, point: Vector) -> Scalar:
    return dot(plane[:3], point, plane[3])


def nearest_exit(point: Vector, count: Scalar, facets: Callable[[Value], list[Scalar]]) -> Exit:
    """The way out through the nearest of `count` facets. Inside means behind that facet."""

    def compare(counter: Value, best: list[Scalar]) -> list[Scalar]:
        facet = Facet(facets(counter))
        above, sideways = height(facet.plane, point), facet.sideways_offset(point)
        score = above * above + dot(sideways, sideways) * _SIDEWAYS_BIAS
        found = [score, above, *(-sideways - scaled(facet.plane[:3], above))]
        return [where(score < best[0], new, old) for new, old in zip(found, best, strict=True)]

    _, above, *way = loop(count, compare, [_FAR, _FAR, _FAR, 0.0, 0.0])
    distance = sqrt(dot(vector(*way), vector(*way), _TINY))
    return Exit(where(above < 0.0, distance, -distance), scaled(vector(*way), 1 / distance))


@dataclass
class Survey:
    """What a ball meets on a surface. Nearly always that is nothing, or a single plane."""

    flat: Mask  # the ball cuts `plane`, and nothing else is near enough to matter
    plane: Vector
    uneven: Mask = False  # the ball may cut the surface near an edge or a corner
    first_facet: Scalar = 0.0
    facet_count: Scalar = 0.0
    first_spring: Scalar = 0.0
    spring_count: Scalar = 0.0


def survey_half_space(centre: Vector, radius: float) -> Survey:
    plane = vector(-1.0, 0.0, 0.0, 0.0)
    return Survey(flat=height(plane, centre) < radius, plane=plane)


class MeshSurface:
    """A mesh's tables, for balls of one radius. Points are in the mesh's frame."""

    def __init__(self, mesh: Mesh, radius: float) -> None:
        facets = find_facets(mesh)
        self.radius, self._grid = radius, build_grid(mesh, facets, radius)
        entries = np.append(self._grid.facet_entries, 0)
        self._cells, self._facets = Table(self._grid.cells), Table(facets.rows())
        self._entries = Table(np.column_stack([entries, facets.plane_ids[entries]]))
        springs = np.column_stack([mesh.centroids, mesh.areas])
        self.springs = Table(springs[np.append(self._grid.spring_entries, 0)])

    def survey(self, centre: Vector) -> Survey:
        grid = self._grid
        cell: Scalar = 0.0
        for axis, size in enumerate(grid.shape.tolist()):
            place = floor((centre[axis] - grid.origin[axis]) / grid.cell_size[axis])
            cell = cell * size + clip(place, 0.0, size - 1.0)
        first, count, first_spring, spring_count = self._cells[cell]

        def rank(counter: Value, best: list[Scalar]) -> list[Scalar]:
            """Keep the nearest facet, and the distance to the nearest in any other plane."""
            rival, nearest, nearest_id = best[:3]
            row, plane_id = self._entries[first + counter]
            facet = Facet(self._facets[row])
            distance, beyond = _least_distance_squared(facet, centre)
            other_plane = abs(plane_id - nearest_id) > 0.5
            rival = where(other_plane, minimum(rival, maximum(distance, nearest)), rival)
            found = zip([distance, plane_id, beyond, *facet.plane], best[1:], strict=True)
            return [rival, *(where(distance < nearest, new, old) for new, old in found)]

        rival, nearest, _, beyond, *plane = loop(count, rank, [_FAR, _FAR, -1.0, *[0.0] * 5])
        touches, over = nearest < self.radius**2, beyond < _ON_FACET
        # No point of the ball is deeper than the radius plus the depth of its centre.
        reach = 2 * self.radius - where(over, height(vector(*plane), centre), 0.0)
        flat = touches & over & (rival > reach * reach)
        uneven = touches & negate(flat)
        return Survey(flat, vector(*plane), uneven, first, count, first_spring, spring_count)

    def surroundings(self, centre: Vector, survey: Survey) -> "Surroundings":
        def fetch(counter: Value) -> list[Scalar]:
            return self._facets[self._entries[survey.first_facet + counter][0]]

        count = where(survey.uneven, survey.facet_count, 0.0)
        return Surroundings(centre, self.radius, count, int(self._grid.cells[:, 1].max()), fetch)


class Surroundings:
    """The facets about a ball that lies near an edge, for exact queries at points within it."""

    def __init__(
        self,
        centre: Vector,
        radius: float,
        count: Scalar,
        capacity: int,
        fetch: Callable[[Value], list[Scalar]],
    ) -> None:
        def row(counter: Value) -> list[Scalar]:
            entries = fetch(counter)
            facet = Facet(entries)
            # To be buried, a point must lie behind a facet that the ball cuts and the centre faces.
            cut = _least_distance_squared(facet, centre)[0] < radius**2
            gate = cut & negate(height(facet.plane, centre) < 0.0)
            return [*entries, where(gate, facet.plane[3], _FAR)]

        self._count, self._rows = count, Stash(count, capacity, row)
        centre_depth = nearest_exit(centre, count, self._rows.__getitem__).depth
        self._centre_buried, self.touches = centre_depth > 0.0, centre_depth > -radius

    def exit(self, point: Vector) -> Exit:
        def lowest(counter: Value, best: list[Scalar]) -> list[Scalar]:
            row = self._rows[counter]
            return [minimum(best[0], height(vector(*row[:3], row[-1]), point))]

        def search() -> list[Scalar]:
            depth, direction = nearest_exit(point, self._count, self._rows.__getitem__)
            return [depth, *direction]

        behind = loop(self._count, lowest, [_FAR])[0] < 0.0
        suspect = self.touches & (behind | self._centre_buried)
        depth, *direction = when(suspect, search, [0.0] * 4)
        return Exit(depth, vector(*direction))


def _least_distance_squared(facet: Facet, point: Vector) -> tuple[Scalar, Scalar]:
    """A cheap lower bound that is exact except off corners, and the distance beyond the edges."""
    beyond: Scalar = 0.0
    for distance in facet.beyond_edges(point):
        beyond = maximum(distance, beyond)
    above = height(facet.plane, point)
    return above * above + beyond * beyond, beyond
