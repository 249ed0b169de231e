"""The way around one wrap object, for a straight segment in that object's frame.

The geometry is closed-form. Which side is taken, and when the path lets go, follow OpenSim's rules.
"""

import math
from typing import NamedTuple

import numpy as np

from osimrl.compiler.elementary import atan2, clip, maximum, negate, sincos, sqrt, where
from osimrl.compiler.flow import loop, when
from osimrl.compiler.trace import Mask, Scalar
from osimrl.model.description import Wrap
from osimrl.physics.spatial import Vector, choose, cross, dot, norm, scaled, unit, vector

_TINY = 1e-20
_GRAZING = 1e-3  # rad; a turn this slightly backwards is rounding, not a full circle
_SHORTEST_HELIX = 0.004  # m; OpenSim does not refine a shorter arc on a cylinder


class Way(NamedTuple):
    wraps: Mask
    entry: Vector
    exit: Vector
    arc: Scalar


class Obstacle:
    costly = False  # if so, it wraps only segments that cut it, and just the first is tried

    def __init__(self, side: Vector | None) -> None:
        self.side = side

    def meets(self, start: Vector, end: Vector) -> tuple[Mask, Mask]:
        """Whether the segment might wrap, and whether it must, since it cuts the object."""
        raise NotImplementedError

    def around(self, start: Vector, end: Vector) -> Way:
        raise NotImplementedError

    def _on_side(self, point: Vector) -> Mask:
        assert self.side is not None
        along = dot(self.side, point)
        return negate(along < 0.0) if sum(self.side) > 0 else along > 0.0


def obstacle(wrap: Wrap, alone: bool) -> Obstacle:
    """`alone` says that the path has no other wrap object."""
    side = None if wrap.side is None else wrap.side.astype(object)
    match wrap.shape:
        case "cylinder":
            return Cylinder(side, wrap.size[0], wrap.size[1], alone)
        case "sphere":
            return Sphere(side, wrap.size[0])
        case "ellipsoid":
            return Ellipsoid(side, vector(*wrap.size), wrap.method)
        case "torus":
            return Torus(side, wrap.size[0], wrap.size[1], alone)


class Cylinder(Obstacle):
    """About the z axis."""

    def __init__(self, side: Vector | None, radius: float, length: float, alone: bool) -> None:
        super().__init__(side)
        self.radius, self.length, self.alone = radius, length, alone

    def meets(self, start: Vector, end: Vector) -> tuple[Mask, Mask]:
        outside, cuts, share = _approach(start[:2], end[:2], self.radius)
        if self.side is None:
            return cuts, cuts
        first, last = self._on_side(start), self._on_side(end)
        passes_behind = negate(first & last) & negate(
            self._on_side(start + scaled(end - start, share))
        )
        return outside & (cuts | passes_behind | negate(first | last)), cuts & (first | last)

    def around(self, start: Vector, end: Vector) -> Way:
        here, there, radius = start[:2], end[:2], self.radius
        sense = where(self._anticlockwise(start, end), 1.0, -1.0)
        entry, leaving = _tangent(here, radius, sense), _tangent(there, radius, -sense)
        turn = _turn(entry, leaving, sense if self.side is not None else 0.0)
        # Past half a circle anticlockwise, OpenSim adds the rest of the circle twice over.
        sweep = where(turn > math.pi, 2 * math.tau - turn, abs(turn)) * radius

        # OpenSim first puts the touches in a plane that is level along the bisector of the ends.
        tilt = unit(there) - unit(here)
        per_tilt = 1 / maximum(dot(tilt, there - here), _TINY)
        first, last = (dot(tilt, each - here) * per_tilt for each in (entry, leaving))
        shares = vector(where(abs(1 - first) < 1.0, first, 0.0), where(abs(last) < 1.0, last, 1.0))
        climb = end[2] - start[2]
        heights = scaled(shares, climb) + start[2]
        off_the_end = (abs(heights[0]) > self.length / 2) & (abs(heights[1]) > self.length / 2)
        if not self.alone:  # and only with several objects does it slide them onto a true helix
            lead, tail = norm(entry - here), norm(there - leaving)
            helix = scaled(vector(lead, lead + sweep), climb / maximum(lead + sweep + tail, _TINY))
            long_enough = norm(vector(sweep, heights[1] - heights[0])) > _SHORTEST_HELIX
            heights = choose(long_enough, helix + start[2], heights)
        arc = norm(vector(sweep, heights[1] - heights[0]))
        return Way(
            negate(off_the_end), vector(*entry, heights[0]), vector(*leaving, heights[1]), arc
        )

    def _anticlockwise(self, start: Vector, end: Vector) -> Mask:
        shorter = _cross(start[:2], end[:2]) > 0.0
        if self.side is None:
            return shorter
        touches = [
            vector(*_tangent(point[:2], self.radius, sense), point[2])
            for point, sense in ((start, 1.0), (start, -1.0), (end, -1.0), (end, 1.0))
        ]
        enters, enters_back, leaves, leaves_back = map(self._on_side, touches)
        longer = dot(touches[0][:2], touches[2][:2]) < dot(touches[1][:2], touches[3][:2])
        undecided = negate(leaves_back) & (enters | leaves | longer)
        return (enters & negate(enters_back)) | ((enters | negate(enters_back)) & undecided)


class Sphere(Obstacle):
    def __init__(self, side: Vector | None, radius: float) -> None:
        super().__init__(side)
        self.radius = radius

    def meets(self, start: Vector, end: Vector) -> tuple[Mask, Mask]:
        _, cuts, _ = _approach(start, end, self.radius)
        if self.side is None:
            return cuts, False
        return cuts, cuts & (self._on_side(start) | self._on_side(end))

    def around(self, start: Vector, end: Vector) -> Way:
        along = unit(end - start)
        plane = vector(along, unit(start - scaled(along, dot(start, along))))
        here, there = plane @ start, plane @ end
        sense: Scalar = -1.0  # the short way
        if self.side is not None:
            far = _tangent(here, self.radius, 1.0) + _tangent(there, self.radius, -1.0)
            inside = self._on_side(start) & self._on_side(end)
            backwards = dot(self.side, (far - here - there) @ plane) < 0.0
            sense = where(inside | backwards, -1.0, 1.0)
        entry, leaving = _tangent(here, self.radius, sense), _tangent(there, self.radius, -sense)
        turn = abs(_turn(entry, leaving, sense))
        # OpenSim counts an arc of more than half a circle as negative.
        arc = where(turn > math.pi, -turn, turn) * self.radius
        return Way(True, entry @ plane, leaving @ plane, arc)


class Ellipsoid(Obstacle):
    """The path follows a plane section. It is found on the unit sphere, and stretched back."""

    costly = True
    _FAN_SAMPLES, _ARC_SAMPLES = 6, 4
    _ONLY_FAN, _ONLY_AXIAL = 0.7073, 0.9  # cosines between the segment and the nearest axis
    _FADE = 0.3  # share of the chord

    def __init__(self, side: Vector | None, radii: Vector, method: str) -> None:
        super().__init__(side)
        self.radii, self.method = radii, method

    def meets(self, start: Vector, end: Vector) -> tuple[Mask, Mask]:
        _, cuts, _ = _approach(start / self.radii, end / self.radii, 1.0)
        return cuts, cuts

    def around(self, start: Vector, end: Vector) -> Way:
        first, last = start / self.radii, end / self.radii
        along = unit(last - first)
        middle = first - scaled(along, dot(first, along))
        half = scaled(along, sqrt(maximum(1 - dot(middle, middle), 0.0)))
        via = self._via((middle - half) * self.radii, 2 * half * self.radii) / self.radii

        across = unit(via - middle - scaled(along, dot(via, along)))
        plane = vector(along, across)
        centre = middle - scaled(across, dot(middle, across))
        radius = sqrt(maximum(1 - dot(centre, centre), _TINY))
        here, there, via = plane @ first, plane @ last, plane @ via
        senses = [where(_cross(*pair) > 0.0, 1.0, -1.0) for pair in ((here, via), (via, there))]
        entry, leaving = _tangent(here, radius, senses[0]), _tangent(there, radius, -senses[1])
        turn = _turn(entry, leaving, senses[0] if self.side is not None else 0.0)

        stretch = plane * self.radii
        forwards, inwards = vector(-entry[1], entry[0]) @ stretch, -entry @ stretch
        arc: Scalar = 0.0
        for node, weight in zip(*np.polynomial.legendre.leggauss(self._ARC_SAMPLES), strict=True):
            sine, cosine = sincos(turn * float((node + 1) / 2))
            arc += norm(scaled(forwards, cosine) + scaled(inwards, sine)) * float(weight / 2)
        touches = [centre * self.radii + each @ stretch for each in (entry, leaving)]
        return Way(True, touches[0], touches[1], arc * abs(turn))

    def _via(self, start: Vector, chord: Vector) -> Vector:
        """The point of the surface that fixes the plane, given the chord through the inside."""
        cosines = abs(unit(chord))
        second = (cosines[1] > cosines[0]) & negate(cosines[2] > cosines[1])
        third = (cosines[2] > cosines[0]) & (cosines[2] > cosines[1])
        axis = vector(*(where(each, 1.0, 0.0) for each in (negate(second | third), second, third)))
        trust = (dot(axis, cosines) - self._ONLY_FAN) / (self._ONLY_AXIAL - self._ONLY_FAN)
        if self.method == "midpoint":
            via = self._nearest(start + chord / 2)
        else:
            crossing = -dot(axis, start) / dot(axis, chord)  # of the equator across that axis
            via = self._nearest((start + scaled(chord, crossing)) * (1 - axis), without=axis)
        if self.method == "hybrid":
            trust *= clip((0.5 - abs(crossing - 0.5)) / self._FADE, 0.0, 1.0)
            share, axial = clip(trust, 0.0, 1.0), via

            def blended() -> Vector:
                return self._nearest(
                    scaled(axial, share) + scaled(self._fan(start, chord), 1 - share)
                )

            via = vector(*when(trust < 1.0, blended, via))
        if self.side is None:
            return via

        def mirrored() -> Vector:
            assert self.side is not None
            fully = clip(trust, 0.0, 1.0) if self.method == "hybrid" else 1.0
            beyond = dot(self.side, via) * (1 + fully)
            return self._nearest(via - scaled(self.side, beyond))

        return vector(*when(negate(self._on_side(via)), mirrored, via))

    def _fan(self, start: Vector, chord: Vector) -> Vector:
        """The surface in the mean of the directions in which the chord's points would leave."""
        total = vector(0.0, 0.0, 0.0)
        for node, weight in zip(*np.polynomial.legendre.leggauss(self._FAN_SAMPLES), strict=True):
            surface = self._nearest(start + chord * float((node + 1) / 2))
            total = total + unit(surface / self.radii**2) * float(weight)
        return self._nearest(start + chord / 2 + unit(total) * (sum(self.radii) / 3))

    def _nearest(self, point: Vector, without: Vector | None = None) -> Vector:
        """The nearest point of the surface, or of the equator across the axis `without`."""
        squares = self.radii**2 if without is None else self.radii**2 + without
        moments = point * self.radii
        # Newton's method on a function that is nearly straight, from a bound below the root.
        shift: Scalar = -math.inf
        for moment, square in zip(moments, squares, strict=True):
            bound = abs(moment) - square + 1e-5 * max(self.radii) ** 2
            shift = bound if shift == -math.inf else maximum(shift, bound)
        for _ in range(3):
            inverses = 1 / (squares + shift)
            on_sphere = moments * inverses
            size = dot(on_sphere, on_sphere)
            shift += (sqrt(size) - 1) * size / maximum(dot(on_sphere * on_sphere, inverses), _TINY)
        return unit(moments / (squares + shift)) * self.radii


class Torus(Obstacle):
    """Keeps the path inside its ring, as a cylinder along the nearest part of the tube."""

    _SEARCH_STEPS = 12

    def __init__(self, side: Vector | None, tube: float, ring: float, alone: bool) -> None:
        super().__init__(side)
        self.ring, self._tube = ring, Cylinder(vector(1.0, 0.0, 0.0), tube, math.inf, alone)

    def meets(self, start: Vector, end: Vector) -> tuple[Mask, Mask]:
        return True, False

    def around(self, start: Vector, end: Vector) -> Way:
        along = unit(end - start)

        def improve(_: Scalar, distances: list[Scalar]) -> list[Scalar]:
            return [self._closer(start, along, each) for each in distances]

        found = loop(self._SEARCH_STEPS, improve, [0.0, norm(end - start)])
        first, last = (start + scaled(along, distance) for distance in found)
        gaps = [dot(each, each) - 2 * self.ring * norm(each[:2]) for each in (first, last)]
        allowed: Mask = True
        takes_first = gaps[0] < gaps[1]
        if self.side is not None:
            allowed = self._on_side(first) | self._on_side(last)
            takes_first = self._on_side(first) & (takes_first | negate(self._on_side(last)))
        inwards, down = (
            vector(*-unit(choose(takes_first, first, last)[:2]), 0.0),
            vector(0, 0, -1.0),
        )
        axes, origin = vector(inwards, down, cross(inwards, down)), inwards * -self.ring
        start, end = axes @ (start - origin), axes @ (end - origin)
        _, entry, leaving, arc = self._tube.around(start, end)
        wraps = allowed & self._tube.meets(start, end)[0]
        return Way(wraps, origin + entry @ axes, origin + leaving @ axes, arc)

    def _closer(self, start: Vector, along: Vector, distance: Scalar) -> Scalar:
        """A step along the line towards the ring, which OpenSim here takes as twice its size."""
        point = start + scaled(along, distance)
        pull = 2 * self.ring / maximum(norm(point[:2]), 1e-9)
        outwards = dot(unit(point[:2]), along[:2])
        slope = dot(point, along) - 2 * self.ring * outwards
        curvature = 1 - pull * (dot(along[:2], along[:2]) - outwards * outwards)
        return distance - slope / maximum(curvature, 0.3)


def _approach(start: Vector, end: Vector, radius: float) -> tuple[Mask, Mask, Scalar]:
    """Are both ends outside a ball or disc, is it cut, and how far along is the nearest point."""
    gap, bound = end - start, radius * radius
    share = -dot(start, gap) / maximum(dot(gap, gap), _TINY)
    nearest = start + scaled(gap, share)
    outside = (dot(start, start) > bound) & (dot(end, end) > bound)
    return outside, outside & (dot(nearest, nearest) < bound) & (share > 0.0) & (share < 1.0), share


def _tangent(point: Vector, radius: Scalar, sense: Scalar) -> Vector:
    """Where a line from a point touches a circle: anticlockwise from the point for a sense of 1."""
    square = maximum(dot(point, point), _TINY)
    reach = sqrt(maximum(square - radius * radius, 0.0))
    aside = scaled(vector(-point[1], point[0]), reach * sense)
    return scaled(scaled(point, radius) + aside, radius / square)


def _turn(start: Vector, end: Vector, sense: Scalar) -> Scalar:
    """The signed angle from one direction to another, in that sense. For 0, the shorter way."""
    angle = atan2(_cross(start, end), dot(start, end))
    return where(angle * sense < -_GRAZING, angle + sense * math.tau, angle)


def _cross(a: Vector, b: Vector) -> Scalar:
    product: Scalar = a[0] * b[1] - a[1] * b[0]
    return product
