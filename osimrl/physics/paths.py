"""Lengths and moment arms of paths through fixed, conditional and moving points."""

from dataclasses import dataclass

from osimrl.compiler.elementary import maximum, sqrt, where
from osimrl.compiler.trace import Scalar
from osimrl.model.description import Function, PathPoint
from osimrl.physics.functions import evaluate
from osimrl.physics.skeleton import Link, Skeleton
from osimrl.physics.spatial import Vector, dot, point_velocity, scaled, vector

_SHORTEST_SEGMENT = 1e-12  # m; two points that coincide pull in no direction


@dataclass
class PathGeometry:
    length: Scalar
    moment_arms: dict[str, Scalar]  # generalised force per unit tension, by coordinate


@dataclass
class _Point:
    body: str
    link: Link
    location: Vector  # in the link
    drift: dict[str, Vector]  # change of location per unit of a coordinate
    present: Scalar  # 1 or 0


def path_geometry(skeleton: Skeleton, path: list[PathPoint]) -> PathGeometry:
    points = [_place(skeleton, point) for point in path]
    geometry = PathGeometry(0.0, {})
    for index, start in enumerate(points):
        unjoined = start.present  # a point joins the next one that is present
        for end in points[index + 1 :]:
            if unjoined == 0:
                break
            _add_segment(geometry, start, end, unjoined * end.present)
            unjoined = unjoined * (1 - end.present)
    return geometry


def _place(skeleton: Skeleton, point: PathPoint) -> _Point:
    link, frame = skeleton.locate(point.frame)
    location = vector(*(_within_range(skeleton, function) for function in point.location))
    slopes = vector(*(evaluate(function, skeleton.positions).slope for function in point.location))
    drivers = {function.coordinate for function in point.location}
    drift = {path: frame.rotation @ slopes for path in skeleton.speeds if path in drivers}
    present: Scalar = 1.0
    if point.condition:
        path, low, high = point.condition
        position = skeleton.positions[path]
        present = where((position < low) | (position > high), 0.0, 1.0)
    return _Point(point.frame.body, link, frame.point_outward(location), drift, present)


def _within_range(skeleton: Skeleton, function: Function) -> Scalar:
    """OpenSim stops a moving point at the ends of its coordinate's range, but not its slope."""
    value = evaluate(function, skeleton.positions).value
    if (path := function.coordinate) is None:
        return value
    low, high = skeleton.coordinates[path].range
    lowest, highest = (evaluate(function, {path: end}).value for end in (low, high))
    position = skeleton.positions[path]
    return where(position < low, lowest, where(position > high, highest, value))


def _add_segment(geometry: PathGeometry, start: _Point, end: _Point, weight: Scalar) -> None:
    """Works in the nearest link that both ends descend from, however the rest is posed."""
    shared = next(link for link in start.link.lineage() if link in end.link.lineage())
    (start_trail, here), (end_trail, there) = _trail(start, shared), _trail(end, shared)
    gap = there - here
    length = sqrt(dot(gap, gap))
    geometry.length += weight * length
    if start.body == end.body:
        return
    along = scaled(gap, weight / maximum(length, _SHORTEST_SEGMENT))
    arms = geometry.moment_arms
    for point, trail, pull in ((start, start_trail, along), (end, end_trail, -along)):
        for link, location in reversed(trail):
            pull = link.pose.rotation.T @ pull
            for path, column in link.columns.items():
                arms[path] = dot(pull, point_velocity(column, location), arms.get(path, 0.0))
        for path, drift in point.drift.items():
            arms[path] = dot(pull, drift, arms.get(path, 0.0))


def _trail(point: _Point, ancestor: Link) -> tuple[list[tuple[Link, Vector]], Vector]:
    """The point in each link on the way to an ancestor, and then in the ancestor."""
    trail, location = [], point.location
    for link in point.link.lineage():
        if link is ancestor:
            break
        trail.append((link, location))
        location = link.pose.point_outward(location)
    return trail, location
