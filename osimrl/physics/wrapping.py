"""Decides, as OpenSim does, which segment of a path goes around each of its wrap objects.

The order of a path differs from lane to lane, so each stop on it has a rank. Point k has rank k,
and a detour ranks between its two neighbours.
"""

from collections.abc import Iterator, Sequence
from functools import partial, reduce
from typing import NamedTuple

from osimrl.compiler.elementary import minimum, negate, where
from osimrl.compiler.flow import loop, when
from osimrl.compiler.trace import Mask, Scalar
from osimrl.model.description import Wrap
from osimrl.physics.obstacles import Obstacle, obstacle
from osimrl.physics.skeleton import Link, Skeleton
from osimrl.physics.spatial import Vector, choose, norm, vector, zeros

ABSENT = 1e4  # the rank of a stop that the path does not pass

# With several objects, each is wrapped again, given the others, until the length settles.
_MOST_PASSES, _SETTLED = 8, 0.0005


class Stop(NamedTuple):
    rank: Scalar
    link: Link
    entry: Vector  # where the path arrives, in the link
    exit: Vector
    arc: Scalar = 0.0  # the length between the two


class _Segment(NamedTuple):
    exists: Mask
    rank: Scalar  # that a detour on it would have
    start: Vector  # in the obstacle's frame
    end: Vector


class Detours(NamedTuple):
    """One stop for each wrap object, twice.

    OpenSim remembers where a path first touched an object, and keeps measuring the straight
    pieces from there. Later passes change only the arcs, and the points at which forces act.
    """

    measured: list[Stop]
    final: list[Stop]


def find_detours(skeleton: Skeleton, wraps: list[Wrap], points: list[Stop]) -> Detours:
    links = [skeleton.locate(wrap.frame)[0] for wrap in wraps]

    def one_pass(detours: list[Stop]) -> list[Stop]:
        detours = list(detours)
        for k, wrap in enumerate(wraps):
            detours[k] = _best_detour(skeleton, wrap, points, detours[:k] + detours[k + 1 :])
        return detours

    def unpacked(numbers: Sequence[Scalar]) -> tuple[list[Stop], list[Stop]]:
        stops = [_unpack(link, numbers[8 * k : 8 * k + 8]) for k, link in enumerate(links * 2)]
        return stops[: len(links)], stops[len(links) :]

    def next_pass(carried: list[Scalar]) -> list[Scalar]:
        firsts, latest = unpacked(carried[2:])
        latest = one_pass(latest)
        firsts = [
            _unpack(old.link, choose(old.rank < ABSENT, _pack(old), _pack(new)))
            for old, new in zip(firsts, latest, strict=True)
        ]
        length = _length(points, _as_measured(firsts, latest))
        touched = sum((where(each.rank < ABSENT, 1.0, 0.0) for each in latest), 0.0)
        # If only the first object is touched, another pass would find the same again.
        alone = touched < where(latest[0].rank < ABSENT, 1.5, 0.5)
        change = where(alone, 0.0, abs(length - carried[1]))
        return [change, length, *(number for each in firsts + latest for number in _pack(each))]

    unwrapped = [Stop(ABSENT, link, zeros(3), zeros(3)) for link in links]
    if len(wraps) < 2:
        return Detours(*[one_pass(unwrapped)] * 2)
    start = [1.0, 0.0, *(number for each in unwrapped * 2 for number in _pack(each))]
    settled = loop(
        _MOST_PASSES, lambda _, now: when(now[0] > _SETTLED, partial(next_pass, now), now), start
    )
    firsts, final = unpacked(settled[2:])
    return Detours(_as_measured(firsts, final), final)


def _as_measured(firsts: list[Stop], latest: list[Stop]) -> list[Stop]:
    return [
        old._replace(rank=new.rank, arc=new.arc) for old, new in zip(firsts, latest, strict=True)
    ]


def follows(first: Stop, second: Stop, stops: list[Stop]) -> Mask:
    """Whether the path goes straight from the first stop to the second."""
    joined = (first.rank < second.rank) & (second.rank < ABSENT)
    for other in stops:
        if other is not first and other is not second:
            joined &= negate((first.rank < other.rank) & (other.rank < second.rank))
    return joined


def _best_detour(skeleton: Skeleton, wrap: Wrap, points: list[Stop], others: list[Stop]) -> Stop:
    """On the first segment that cuts the object, or else on the one that it lengthens least."""
    link, mount = skeleton.locate(wrap.frame)
    shape = obstacle(wrap, alone=not others)
    segments = [
        _Segment(exists, rank, mount.point_inward(start), mount.point_inward(end))
        for exists, rank, start, end in _segments(link, points[wrap.first : wrap.last + 1], others)
    ]
    if shape.costly and segments:
        segments = [_first_cut(shape, segments)]
    best: list[Scalar] = [ABSENT, *_pack(Stop(ABSENT, link, zeros(3), zeros(3)))]
    for segment in segments:
        may_wrap, cuts = shape.meets(segment.start, segment.end)

        def attempt(
            segment: _Segment = segment, cuts: Mask = cuts, best: list[Scalar] = best
        ) -> list[Scalar]:
            wraps, entry, leaving, arc = shape.around(segment.start, segment.end)
            added = arc + norm(entry - segment.start) + norm(segment.end - leaving)
            cost = where(cuts, segment.rank - ABSENT, added - norm(segment.end - segment.start))
            touches = mount.point_outward(entry), mount.point_outward(leaving)
            found = [cost, *_pack(Stop(segment.rank, link, *touches, arc))]
            return list(choose(wraps & (cost < best[0]), vector(*found), vector(*best)))

        best = when(segment.exists & may_wrap, attempt, best)
    return _unpack(link, best[1:])


def _segments(link: Link, points: list[Stop], detours: list[Stop]) -> Iterator[_Segment]:
    """The straight pieces between the first and last of `points`, in a link's frame."""
    lowest = reduce(minimum, [each.rank for each in points] or [ABSENT])
    for k, start in [*enumerate(points[:-1]), *((0, each) for each in detours)]:
        rank: Scalar = ABSENT
        more: Mask = False
        end = zeros(3)
        for other in [*reversed(points[k + 1 :]), *detours]:
            if other is not start:
                nearer = (other.rank > start.rank) & (other.rank < rank)
                rank = where(nearer, other.rank, rank)
                if nearer is not False:
                    end = choose(nearer, other.link.carry(other.entry, link), end)
        for other in points[k + 1 :]:
            more |= (other.rank > start.rank) & (other.rank < ABSENT)
        exists = more & negate(start.rank < lowest)
        yield _Segment(exists, (start.rank + rank) / 2, start.link.carry(start.exit, link), end)


def _first_cut(shape: Obstacle, segments: list[_Segment]) -> _Segment:
    first = vector(ABSENT, *segments[0].start, *segments[0].end)
    for each in segments:
        earlier = each.exists & shape.meets(each.start, each.end)[1] & (each.rank < first[0])
        first = choose(earlier, vector(each.rank, *each.start, *each.end), first)
    return _Segment(first[0] < ABSENT, first[0], first[1:4], first[4:])


def _length(points: list[Stop], detours: list[Stop]) -> Scalar:
    total = sum((each.arc for each in detours), 0.0)
    for each in _segments(detours[0].link, points, detours):
        total += where(each.exists, norm(each.end - each.start), 0.0)
    return total


def _pack(stop: Stop) -> Vector:
    return vector(stop.rank, *stop.entry, *stop.exit, stop.arc)


def _unpack(link: Link, numbers: Sequence[Scalar] | Vector) -> Stop:
    return Stop(numbers[0], link, vector(*numbers[1:4]), vector(*numbers[4:7]), numbers[7])
