"""Lengths and moment arms of paths through fixed, conditional and moving points."""

from dataclasses import dataclass, field
from itertools import permutations

from osimrl.compiler.derivatives import gradient
from osimrl.compiler.elementary import maximum, sqrt, where
from osimrl.compiler.trace import Scalar
from osimrl.model.description import PathPoint, PointPath
from osimrl.physics.functions import evaluate
from osimrl.physics.skeleton import Link, Measure, Skeleton
from osimrl.physics.spatial import Vector, cross, dot, point_velocity, scaled, unit, vector
from osimrl.physics.wrapping import ABSENT, Stop, find_detours, follows

_SHORTEST_SEGMENT = 1e-12  # m; two points that coincide pull in no direction


@dataclass
class _Point:
    body: str
    link: Link
    location: Vector  # in the link
    grip: Vector  # where its force acts, which differs only among several wrap objects
    drift: dict[str, Vector] = field(default_factory=dict)  # per unit of a coordinate
    present: Scalar = 1.0  # or 0


class _Totals:
    def __init__(self) -> None:
        self.length: Scalar = 0.0
        self.slopes: dict[str, Scalar] = {}
        # A segment with both ends on one body adds to the speed, but OpenSim lets it exert nothing.
        self.idle_slopes: dict[str, Scalar] = {}


def measure_path(skeleton: Skeleton, path: PointPath) -> Measure:
    points = [_place(skeleton, point) for point in path.points]
    stops = [
        Stop(
            where(point.present > 0.0, float(k), ABSENT), point.link, point.location, point.location
        )
        for k, point in enumerate(points)
    ]
    detours, final = find_detours(skeleton, path.wraps, stops)
    totals = _Totals()
    for first, start in enumerate(points):
        unjoined = start.present  # a point joins the next one that is present
        for last, end in enumerate(points[first + 1 :], first + 1):
            if unjoined == 0:
                break
            weight = unjoined * end.present
            for wrap, detour in zip(path.wraps, detours, strict=True):
                if wrap.first <= first and last <= wrap.last:
                    weight = where((detour.rank > first) & (detour.rank < last), 0.0, weight)
            _add_segment(totals, start, end, weight)
            unjoined = unjoined * (1 - end.present)

    def join(start: Stop, end: Stop, here: _Point, there: _Point) -> None:
        _add_segment(totals, here, there, where(follows(start, end, stops + detours), 1.0, 0.0))

    touches = [
        (
            _Point(wrap.frame.body, each.link, each.entry, acts.entry),
            _Point(wrap.frame.body, each.link, each.exit, acts.exit),
        )
        for wrap, each, acts in zip(path.wraps, detours, final, strict=True)
    ]
    for wrap, detour, (entry, leaving) in zip(path.wraps, detours, touches, strict=True):
        totals.length += detour.arc
        if entry.grip is not entry.location:
            chord = unit(leaving.location - entry.location)
            chord = scaled(chord, where(detour.rank < ABSENT, 1.0, 0.0))
            _add_couple(totals.idle_slopes, entry.link, leaving.grip - entry.grip, chord)
        for k in range(wrap.first, wrap.last):
            join(stops[k], detour, points[k], entry)
            join(detour, stops[k + 1], leaving, points[k + 1])
    for one, other in permutations(range(len(detours)), 2):
        join(detours[one], detours[other], touches[one][1], touches[other][0])
    measured = skeleton.measure(totals.length, totals.slopes)
    return measured._replace(rate=measured.rate + skeleton.measure(0.0, totals.idle_slopes).rate)


def _place(skeleton: Skeleton, point: PathPoint) -> _Point:
    link, frame = skeleton.locate(point.frame)
    location = [evaluate(term, skeleton.positions) for term in point.location]
    slopes = [gradient(each) for each in location]
    drift = {
        path: frame.rotation @ vector(*(each.get(path, 0.0) for each in slopes))
        for path in skeleton.speeds
        if any(path in each for each in slopes)
    }
    if path := point.driver:  # OpenSim stops the point at the ends of the range, but not its drift
        position, (low, high) = skeleton.positions[path], skeleton.coordinates[path].range
        for outside, end in ((position < low, low), (position > high, high)):
            held = [evaluate(term, {path: end}) for term in point.location]
            location = [where(outside, *pair) for pair in zip(held, location, strict=True)]
    present: Scalar = 1.0
    if point.condition:
        path, low, high = point.condition
        position = skeleton.positions[path]
        present = where((position < low) | (position > high), 0.0, 1.0)
    in_link = frame.point_outward(vector(*location))
    return _Point(point.frame.body, link, in_link, in_link, drift, present)


def _add_segment(totals: _Totals, start: _Point, end: _Point, weight: Scalar) -> None:
    """Works in the nearest link that both ends descend from, however the rest is posed."""
    if weight == 0:
        return
    shared = next(link for link in start.link.lineage() if link in end.link.lineage())
    gap = end.link.carry(end.location, shared) - start.link.carry(start.location, shared)
    length = sqrt(dot(gap, gap))
    totals.length += weight * length
    along = scaled(gap, weight / maximum(length, _SHORTEST_SEGMENT))
    slopes = totals.idle_slopes if start.body == end.body else totals.slopes
    if any(each.grip is not each.location for each in (start, end)):
        lever = end.link.carry(end.grip, shared) - start.link.carry(start.grip, shared)
        _add_couple(slopes, shared, lever, along)
    for point, away in ((start, -along), (end, along)):
        for link in reversed(point.link.branch(shared)):
            away, location = link.pose.rotation.T @ away, point.link.carry(point.grip, link)
            for path, column in link.columns.items():
                slopes[path] = dot(away, point_velocity(column, location), slopes.get(path, 0.0))
        for path, drift in point.drift.items():
            slopes[path] = dot(away, drift, slopes.get(path, 0.0))


def _add_couple(slopes: dict[str, Scalar], link: Link, lever: Vector, along: Vector) -> None:
    """Forces that act off their common line turn the joints above them too, as in OpenSim."""
    couple = cross(lever, along)
    for ancestor in link.lineage():
        for path, column in ancestor.columns.items():
            slopes[path] = dot(couple, column[:3], slopes.get(path, 0.0))
        couple = ancestor.pose.rotation @ couple
