"""Poses and velocities of the multibody tree.

Bodies that are welded or locked together form one link. Each link's quantities are in its own
frame, which keeps the numbers small enough for float32 and most matrix entries zero.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from osimrl.compiler.trace import Scalar
from osimrl.model.description import GROUND, Body, Frame, Mechanics
from osimrl.physics.functions import evaluate
from osimrl.physics.spatial import (
    Matrix,
    Pose,
    Vector,
    cross_motion,
    identity,
    inertia_at,
    rotation_about,
    scaled,
    vector,
    zeros,
)


@dataclass(eq=False)
class Link:
    parent: Link | None  # None for the ground
    pose: Pose  # in the parent
    columns: dict[str, Vector]  # motion relative to the parent, per unit speed of each coordinate
    velocity: Vector
    bias: Vector  # acceleration while no coordinate accelerates, less gravity
    inertia: Matrix = field(default_factory=lambda: zeros(6, 6))

    def lineage(self) -> Iterator[Link]:
        """This link, its parent, and so on down to the ground."""
        yield self
        if self.parent:
            yield from self.parent.lineage()

    @cached_property
    def world(self) -> Pose:
        return self.parent.world @ self.pose if self.parent else self.pose


class Skeleton:
    """The tree at given positions and speeds of the free coordinates, which are keyed by path."""

    def __init__(
        self, mechanics: Mechanics, positions: Mapping[str, Scalar], speeds: Mapping[str, Scalar]
    ) -> None:
        self.coordinates = mechanics.coordinates
        self.positions: dict[str, Scalar] = {
            path: positions.get(path, each.default) for path, each in self.coordinates.items()
        }
        self.speeds = speeds
        upward = vector(0.0, 0.0, 0.0, *(-mechanics.gravity).tolist())
        self.ground = Link(None, Pose(), {}, zeros(6), upward)
        self.links: list[Link] = []  # parents before children, without the ground
        self._placements = {GROUND: (self.ground, Pose())}
        for body in mechanics.bodies:
            self._add(body)

    def locate(self, frame: Frame) -> tuple[Link, Pose]:
        """The link that carries a frame, and the frame's constant pose in it."""
        link, body = self._placements[frame.body]
        return link, body @ _pose(frame)

    def body_pose(self, path: str) -> Pose:
        """In the ground frame."""
        link, body = self._placements[path]
        return link.world @ body

    def _add(self, body: Body) -> None:
        link, pose = self.locate(body.joint.parent)
        columns: dict[str, Vector] = {}
        velocity, bias = zeros(6), zeros(6)  # relative to the parent link
        for axis in body.joint.axes:
            amount, direction = evaluate(axis.amount, self.positions), axis.direction.astype(object)
            if axis.rotates:
                move = Pose(rotation=rotation_about(direction, amount.value))
                unit = vector(*direction, 0.0, 0.0, 0.0)
            else:
                move = Pose(translation=scaled(direction, amount.value))
                unit = vector(0.0, 0.0, 0.0, *direction)
            pose = pose @ move
            columns = {path: move.motion_inward(column) for path, column in columns.items()}
            velocity, bias = move.motion_inward(velocity), move.motion_inward(bias)
            if (path := axis.amount.coordinate) is not None and path in self.speeds:
                speed = self.speeds[path]
                own = scaled(unit, amount.slope * speed)
                columns[path] = columns.get(path, zeros(6)) + scaled(unit, amount.slope)
                bias += scaled(unit, amount.curvature * speed * speed) + cross_motion(velocity, own)
                velocity = velocity + own
        if columns:
            carried = pose.motion_inward(link.velocity)
            bias = pose.motion_inward(link.bias) + bias + cross_motion(carried, velocity)
            link, pose = Link(link, pose, columns, carried + velocity, bias), Pose()
            self.links.append(link)
        pose = pose @ _pose(body.joint.child).inverse()
        self._placements[body.path] = link, pose
        link.inertia = link.inertia + inertia_at(
            pose.point_outward(body.mass_center.astype(object)),
            identity() * body.mass,
            pose.rotation @ body.inertia @ pose.rotation.T,
        )


def _pose(frame: Frame) -> Pose:
    return Pose(frame.rotation.astype(object), frame.translation.astype(object))
