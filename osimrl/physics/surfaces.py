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
from osimrl.physics.spatial import Pose, Vector, cross, dot, scaled, vector, zeros

_FAR = 1e6  # m
_TINY = 1e-30
# Facets that share an edge are equally near to a point off that edge. Counting sideways distance
# a little extra picks the one that faces the point most squarely, whose side of it is the truth.
_SIDEWAYS_BIAS = 1 + 1e-4
_ON_FACET = 1e-5  # m beyond an edge, so that rounding opens no crack between coplanar facets


class Exit(NamedTuple):
    """A cheap test, and the costlier rest of the answer for points that pass it."""

    maybe_buried: Mask
    way_out: Callable[[], list[Scalar]]  # the depth in m, and the direction to the nearest point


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


def plane_inward(pose: Pose, plane: Vector) -> Vector:
    return vector(*(pose.rotation.T @ plane[:3]), height(plane, pose.translation))


def plane_exit(plane: Vector, point: Vector) -> Exit:
    above = height(plane, point)
    return Exit(above < 0.0, lambda: [-above, *plane[:3]])


def nearest_way_out(
    point: Vector, count: Scalar, facets: Callable[[Value], list[Scalar]], wanted: Mask = True
) -> list[Scalar]:
    """Through the nearest of `count` facets. The depth is negative in front of that facet."""

    def compare(counter: Value, best: list[Scalar]) -> list[Scalar]:
        facet = Facet(facets(counter))
        above = height(facet.plane, point)

        def closer_look() -> list[Scalar]:
            sideways = Facet(facets(counter)).sideways_offset(point)
            score = above * above + dot(sideways, sideways) * _SIDEWAYS_BIAS
            found = [score, above, *(-sideways - scaled(facet.plane[:3], above))]
            return [where(score < best[0], new, old) for new, old in zip(found, best, strict=True)]

        return when(wanted & (above * above < best[0]), closer_look, best)

    _, above, *way = loop(count, compare, [_FAR, _FAR, _FAR, 0.0, 0.0])
    distance = sqrt(dot(vector(*way), vector(*way), _TINY))
    return [where(above < 0.0, distance, -distance), *scaled(vector(*way), 1 / distance)]


@dataclass
class Fold:
    """Two planes that meet at an edge, as at a stair's nosing or at the foot of its riser."""

    plane: Vector
    fence: Vector  # stands on `plane` along the edge, and faces the second plane's side
    cosine: Scalar  # of the angle by which the second plane rises over the first
    sine: Scalar

    def inward(self, pose: Pose) -> "Fold":
        return Fold(
            plane_inward(pose, self.plane), plane_inward(pose, self.fence), self.cosine, self.sine
        )

    def exit(self, point: Vector) -> Exit:
        """In the cross-section, each plane is a ray that starts at the edge."""
        above, beyond = height(self.plane, point), height(self.fence, point)
        above_second = above * self.cosine - beyond * self.sine
        behind, behind_second, hollow = above < 0.0, above_second < 0.0, self.sine > 0.0
        buried = (behind & behind_second) | (hollow & (behind | behind_second))

        def way_out() -> list[Scalar]:
            along_second = maximum(beyond * self.cosine + above * self.sine, 0.0)
            first = vector(-maximum(beyond, 0.0), -above)
            second = vector(along_second * self.cosine - beyond, along_second * self.sine - above)
            nearer = dot(first, first) < dot(second, second)
            way = vector(*(where(nearer, *pair) for pair in zip(first, second, strict=True)))
            depth = sqrt(dot(way, way, _TINY))
            across, up = scaled(way, 1 / depth)
            return [depth, *(scaled(self.fence[:3], across) + scaled(self.plane[:3], up))]

        return Exit(buried, way_out)


@dataclass
class Survey:
    """What a ball meets on a surface. At most one of the three cases holds."""

    fold: Fold
    flat: Mask  # it cuts the fold's first plane, and nothing else is near enough to matter
    folded: Mask = False  # only the fold's two planes matter
    uneven: Mask = False  # more planes do, as at a corner
    first_facet: Scalar = 0.0
    facet_count: Scalar = 0.0
    first_spring: Scalar = 0.0
    spring_count: Scalar = 0.0


def survey_half_space(centre: Vector, radius: float) -> Survey:
    plane = vector(-1.0, 0.0, 0.0, 0.0)
    return Survey(Fold(plane, zeros(4), 1.0, 0.0), flat=height(plane, centre) < radius)


class MeshSurface:
    """A mesh's tables, for balls of one radius. Points are in the mesh's frame."""

    def __init__(self, mesh: Mesh, radius: float) -> None:
        facets = find_facets(mesh)
        self.radius, self._grid = radius, build_grid(mesh, facets, radius)
        entries = np.append(self._grid.facet_entries, 0)
        self._cells, self._facets = Table(self._grid.cells), Table(facets.rows())
        self._edges = Table(facets.edge_rows())
        self._capacity = max(1, int(self._grid.cells[:, 1].max()))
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

        def measure(counter: Value) -> list[Scalar]:
            row, plane_id = self._entries[first + counter]
            facet = Facet(self._facets[row])
            distance, edge = _least_distance_squared(facet, centre)
            # The way out through a facet that faces the centre ends within the ball.
            matters = (distance < self.radius**2) | (height(facet.plane, centre) < 0.0)
            return [where(matters, distance, _FAR), plane_id, row * EDGES + edge]

        near = Stash(count, self._capacity, measure)

        def keep_nearest(counter: Value, best: list[Scalar]) -> list[Scalar]:
            found = near[counter]
            return [where(found[0] < best[0], *pair) for pair in zip(found, best, strict=True)]

        nearest, plane_id, edge = loop(count, keep_nearest, [_FAR, -1.0, 0.0])
        *geometry, start, end, second_id, cosine, sine = self._edges[edge]
        fold = Fold(vector(*geometry[:4]), vector(*geometry[4:]), cosine, sine)

        def keep_rivals(counter: Value, best: list[Scalar]) -> list[Scalar]:
            """The nearest facet outside the fold's first plane, and outside both of its planes."""
            distance, other_id, _ = near[counter]
            off_first = where(abs(other_id - plane_id) > 0.5, distance, _FAR)
            off_both = where(abs(other_id - second_id) > 0.5, off_first, _FAR)
            return [minimum(best[0], off_first), minimum(best[1], off_both)]

        off_first, off_both = loop(count, keep_rivals, [_FAR, _FAR])
        # No point of the ball is deeper than the radius plus the depth of its centre.
        reach = 2 * self.radius + where(height(fold.plane, centre) < 0.0, 1.0, -1.0) * sqrt(nearest)
        position = dot(cross(fold.plane[:3], fold.fence[:3]), centre)
        flat = (off_first > reach * reach) & (height(fold.fence, centre) < _ON_FACET)
        folded = (off_both > reach * reach) & (position > start) & (position < end)
        touches = nearest < self.radius**2
        cases = flat, folded & negate(flat), negate(flat | folded)
        flat, folded, uneven = (touches & case for case in cases)
        return Survey(fold, flat, folded, uneven, first, count, first_spring, spring_count)

    def exit(self, survey: Survey, point: Vector) -> Exit:
        """Exact near a corner too, from all the facets that the survey found."""

        def facet(counter: Value) -> list[Scalar]:
            return self._facets[self._entries[survey.first_facet + counter][0]]

        def lowest(counter: Value, best: list[Scalar]) -> list[Scalar]:
            return [minimum(best[0], height(Facet(facet(counter)).plane, point))]

        behind = loop(survey.facet_count, lowest, [_FAR])[0] < 0.0
        return Exit(behind, lambda: nearest_way_out(point, survey.facet_count, facet))


def _least_distance_squared(facet: Facet, point: Vector) -> tuple[Scalar, Scalar]:
    """A cheap lower bound that is exact except off corners, and the number of the nearest edge."""
    beyond, *others = facet.beyond_edges(point)
    edge: Scalar = 0.0
    for number, distance in enumerate(others, 1):
        edge, beyond = where(distance > beyond, float(number), edge), maximum(beyond, distance)
    above, beyond = height(facet.plane, point), maximum(beyond, 0.0)
    return above * above + beyond * beyond, edge
