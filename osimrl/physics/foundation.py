"""OpenSim's ElasticFoundationForce: one spring, with its own friction, per triangle of a mesh."""

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from osimrl.compiler.elementary import maximum, sqrt, where
from osimrl.compiler.flow import SpreadTable, Table, lane_by_lane, loop, when
from osimrl.compiler.trace import Mask, Scalar, Value
from osimrl.model.description import ContactPair, Material
from osimrl.model.mesh import Mesh
from osimrl.physics.contact import ContactLoad, Friction, encounter
from osimrl.physics.facets import find_facets
from osimrl.physics.skeleton import Skeleton
from osimrl.physics.spatial import (
    Matrix,
    Pose,
    Vector,
    dot,
    identity,
    inertia_at,
    norm,
    point_velocity,
    scaled,
    symmetric,
    unit,
    vector,
    wrench_at,
    zeros,
)
from osimrl.physics.surfaces import (
    Exit,
    MeshSurface,
    Survey,
    nearest_way_out,
    plane_exit,
    survey_half_space,
)

# Running totals over springs: the wrench (6), then what the damping estimate needs: normal damping,
# frictional damping, and the latter's first moment (3) and second moment about the probe's centre.
_NO_LOAD: list[Scalar] = [0.0] * 12
_TINY = 1e-9


class _Law(NamedTuple):
    material: Material
    friction: Friction


class Foundation:
    """The tables of one pair of shapes. `surfaces` lets pairs share the larger ones."""

    def __init__(
        self, pair: ContactPair, grip: Scalar, surfaces: dict[tuple[int, float], MeshSurface]
    ) -> None:
        probe, terrain = pair.probe.mesh, pair.surface.mesh
        assert probe is not None
        self.pair, self.centre = pair, probe.centre.astype(object)
        self.radius = probe.radius
        self._own_law, self._other_law = (
            _Law(shape.material, Friction(shape.material, grip))
            for shape in (pair.probe, pair.surface)
        )
        self._area_share = 0.5 if terrain else 1.0  # between two meshes, both sets of springs act
        centred = Mesh(probe.vertices - probe.centre, probe.faces)
        springs = np.column_stack([centred.centroids, centred.areas])
        # From the sole upwards: the springs that touch are then neighbours, and branches predict.
        springs = springs[np.argsort(springs[:, 1], kind="stable")]
        self._springs, self._spread_springs = Table(springs), SpreadTable(springs)
        # No more than this line in y of them lie at or below any height y.
        slope = len(springs) / (2 * self.radius)
        self._tally = slope, float(np.max(np.arange(1, len(springs) + 1) - slope * springs[:, 1]))
        self._centred, self._surfaces = centred, surfaces

    @cached_property
    def _surface(self) -> MeshSurface | None:
        """Slow to build, and many kernels need no contact."""
        if (terrain := self.pair.surface.mesh) is None:
            return None
        key = id(terrain), round(self.radius, 9)
        if key not in self._surfaces:
            self._surfaces[key] = MeshSurface(terrain, self.radius)
        return self._surfaces[key]

    def load(self, skeleton: Skeleton) -> ContactLoad:
        mount, in_surface, to_other, motion = encounter(skeleton, self.pair, self.centre)
        centre = in_surface.translation
        mesh = self._surface
        if not mesh and math.isfinite(self.pair.surface.radius):
            totals = self._on_sphere(in_surface.point_inward(zeros(3)), motion)
            damping = _damping(totals[6:], zeros(3), False, mount)
            return ContactLoad(mount.wrench_outward(vector(*totals[:6])), damping, to_other)
        survey = mesh.survey(centre) if mesh else survey_half_space(centre, self.radius)
        fold = survey.fold.inward(in_surface)
        count = where(survey.flat, self._reached_springs(fold.plane), 0.0)
        totals = self._common_case(survey.flat, partial(plane_exit, fold.plane), motion, count)
        if mesh:  # few lanes are at an edge or a corner, and each spring costs more there
            at_edge = partial(self._probe_springs, self._spread_springs, fold.exit, motion)
            totals = lane_by_lane(survey.folded, at_edge, totals)
            near_corner = partial(self._near_corner, mesh, survey, in_surface, motion)
            totals = lane_by_lane(survey.uneven, near_corner, totals)
            totals = self._surface_springs(mesh, survey, in_surface, motion, totals)
        wrench = mount.wrench_outward(vector(*totals[:6]))
        damping = _damping(totals[6:], fold.plane[:3], survey.flat, mount)
        return ContactLoad(wrench, damping, to_other)

    def _reached_springs(self, plane: Vector) -> Scalar:
        """How many of the first springs lie no higher than the buried part of the probe's ball."""
        radius, upward, level = self.radius, plane[1], -plane[3]
        rim = maximum(1 - upward * upward, 0.0) * maximum(radius**2 - level * level, 0.0)
        top = where(radius * upward < level, radius, level * upward + sqrt(rim))
        count, most = self._tally[0] * top + (self._tally[1] + 0.5), float(self._springs.rows)
        return where(count < most, count, most)  # also for NaN

    def _on_sphere(self, centre: Vector, motion: Vector) -> list[Scalar]:
        radius = self.pair.surface.radius

        def find_exit(point: Vector) -> Exit:
            away = point - centre
            return Exit(dot(away, away) < radius**2, lambda: [radius - norm(away), *unit(away)])

        touches = dot(centre, centre) < (radius + self.radius) ** 2
        return self._common_case(touches, find_exit, motion, self._springs.rows)

    def _near_corner(
        self, mesh: MeshSurface, survey: Survey, in_surface: Pose, motion: Vector
    ) -> list[Scalar]:
        def find_exit(point: Vector) -> Exit:
            found = mesh.exit(survey, in_surface.point_outward(point))

            def way_out() -> list[Scalar]:
                depth, *direction = found.way_out()
                return [depth, *(in_surface.rotation.T @ vector(*direction))]

            return Exit(found.maybe_buried, way_out)

        touches = mesh.exit(survey, in_surface.translation).way_out()[0] > -self.radius
        springs = partial(self._probe_springs, self._spread_springs, find_exit, motion)
        return when(touches, springs, _NO_LOAD)

    def _common_case(
        self, touches: Mask, find_exit: Callable[[Vector], Exit], motion: Vector, count: Scalar
    ) -> list[Scalar]:
        springs = partial(self._probe_springs, self._springs, find_exit, motion, touches, count)
        return when(touches, springs, _NO_LOAD)

    def _probe_springs(
        self,
        springs: Table,
        find_exit: Callable[[Vector], Exit],
        motion: Vector,
        touches: Mask = True,
        count: Scalar | None = None,
    ) -> list[Scalar]:
        def add(counter: Value, totals: list[Scalar]) -> list[Scalar]:
            *location, area = springs[counter]
            found = find_exit(vector(*location))

            def pressed() -> list[Scalar]:
                depth, *direction = found.way_out()
                point = vector(*location) + scaled(vector(*direction), depth)
                volume = area * self._area_share * maximum(depth, 0.0)
                return _add_spring(totals, self._own_law, point, vector(*direction), volume, motion)

            return when(touches & found.maybe_buried, pressed, totals)

        return loop(springs.rows if count is None else count, add, _NO_LOAD, overruns=True)

    def _surface_springs(
        self,
        mesh: MeshSurface,
        survey: Survey,
        in_surface: Pose,
        motion: Vector,
        start: list[Scalar],
    ) -> list[Scalar]:
        """The larger mesh has springs too, and the probe may hold some of them."""

        def add(counter: Value, totals: list[Scalar]) -> list[Scalar]:
            *location, area = mesh.springs[survey.first_spring + counter]
            spring = in_surface.point_inward(vector(*location))
            held = dot(spring, spring) < self.radius**2

            def pressed() -> list[Scalar]:
                facets = Table(find_facets(self._centred).rows())
                depth, *direction = nearest_way_out(spring, facets.rows, facets.__getitem__, held)
                point = spring + scaled(vector(*direction), depth)
                volume = area * self._area_share * maximum(depth, 0.0)
                return _add_spring(
                    totals, self._other_law, point, -vector(*direction), volume, motion
                )

            return when(held, pressed, totals)

        return loop(survey.spring_count, add, start)


def _add_spring(
    totals: list[Scalar],
    law: _Law,
    point: Vector,
    direction: Vector,
    volume: Scalar,
    motion: Vector,
) -> list[Scalar]:
    """Add a spring that pushes the probe along `direction`, as the surface moves with `motion`."""
    material, velocity = law.material, point_velocity(motion, point)
    approach = dot(velocity, direction)
    slip = velocity - scaled(direction, approach)
    elastic = material.stiffness * volume
    push = maximum(elastic * (1 + material.dissipation * approach), 0.0)
    drag = push * law.friction.per_speed(dot(slip, slip))
    force = scaled(direction, push) + scaled(slip, drag)
    moments = [*scaled(point, drag), drag * dot(point, point)]
    terms = [*wrench_at(point, force), elastic * material.dissipation, drag, *moments]
    return [total + term for total, term in zip(totals, terms, strict=True)]


def _damping(totals: list[Scalar], normal: Vector, flat: Mask, mount: Pose) -> Matrix:
    """All the springs' damping as one patch. Near an edge it is the same in every direction."""
    squeeze, drag, *moment, second_moment = totals
    patch = scaled(vector(*moment), 1 / maximum(drag, _TINY))
    twist = maximum(second_moment - dot(patch, vector(*moment)), 0.0)
    normal = mount.rotation @ normal
    along_normal = symmetric(np.outer(normal, normal))
    sliding = where(flat, drag, drag + squeeze)
    extra = where(flat, squeeze - drag, 0.0)
    linear = scaled(identity(), sliding) + scaled(along_normal, extra)
    return inertia_at(mount.point_outward(patch), linear, scaled(along_normal, twist))
