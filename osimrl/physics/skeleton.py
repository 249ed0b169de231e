"""Poses and velocities of the multibody tree.

Bodies that are welded or locked together form one link. Each link's quantities are in its own
frame, which keeps the numbers small enough for float32 and most matrix entries zero. A coupled
coordinate is a function of a free one, so that it needs no constraint.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from osimrl.compiler.derivatives import gradient, variable
from osimrl.compiler.trace import Scalar
from osimrl.model.description import Body, Frame, Mechanics
from osimrl.model.outline import GROUND
from osimrl.physics.functions import evaluate
from osimrl.physics.spatial import (
    Matrix,
    Pose,
    Vector,
    cross,
    cross_motion,
    euler_rates,
    euler_rotation,
    identity,
    inertia_at,
    rotation_about,
    scaled,
    vector,
    zeros,
)


class Measure(NamedTuple):
    """A length or an angle. A force along it gives each free coordinate its slope times that."""

    value: Scalar
    slopes: dict[str, Scalar]  # its rate per unit speed of each free coordinate
    rate: Scalar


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

    def branch(self, other: Link) -> list[Link]:
        """The part of the lineage that `other` does not share."""
        shared = set(other.lineage())
        return [link for link in self.lineage() if link not in shared]

    def carry(self, point: Vector, other: Link) -> Vector:
        """A point of this link, in the frame of another."""
        for link in self.branch(other):
            point = link.pose.point_outward(point)
        for link in reversed(other.branch(self)):
            point = link.pose.point_inward(point)
        return point

    @cached_property
    def world(self) -> Pose:
        return self.parent.world @ self.pose if self.parent else self.pose


class Skeleton:
    """The tree at given positions and speeds of the free coordinates, which are keyed by path.

    `heaviness` holds factors on the mass and inertia of bodies.
    """

    def __init__(
        self,
        mechanics: Mechanics,
        positions: Mapping[str, Scalar],
        speeds: Mapping[str, Scalar],
        heaviness: Mapping[str, Scalar] | None = None,
    ) -> None:
        self.coordinates, self.speeds = mechanics.coordinates, speeds
        self.positions: dict[str, Scalar] = {
            path: variable(path, positions[path]) if path in positions else each.default
            for path, each in self.coordinates.items()
        }
        for path, term in mechanics.couplers.items():
            self.positions[path] = evaluate(term, self.positions)
        upward = vector(0.0, 0.0, 0.0, *(-mechanics.gravity).tolist())
        self.ground = Link(None, Pose(), {}, zeros(6), upward)
        self.links: list[Link] = []  # parents before children, without the ground
        self._placements = {GROUND: (self.ground, Pose())}
        for body in mechanics.bodies:
            self._add(body, (heaviness or {}).get(body.path, 1.0))

    def locate(self, frame: Frame) -> tuple[Link, Pose]:
        """The link that carries a frame, and the frame's constant pose in it."""
        link, body = self._placements[frame.body]
        return link, body @ _pose(frame)

    def body_pose(self, path: str) -> Pose:
        """In the ground frame."""
        link, body = self._placements[path]
        return link.world @ body

    def measure(self, value: Scalar, slopes: dict[str, Scalar] | None = None) -> Measure:
        """Without `slopes`, `value` must be a plain function of the coordinates."""
        slopes = gradient(value) if slopes is None else slopes
        rate = sum((slope * self.speeds[path] for path, slope in slopes.items()), 0.0)
        return Measure(value, slopes, rate)

    def relative(self, base: Frame, frame: Frame) -> tuple[Pose, dict[str, Vector]]:
        """A frame's pose in a base, and its motion per unit speed of each coordinate, in itself."""
        (base_link, base_mount), (link, mount) = self.locate(base), self.locate(frame)
        columns: dict[str, Vector] = {}

        def descend(links: list[Link], pose: Pose, sign: float) -> Pose:
            for each in links:
                for path, column in each.columns.items():
                    columns[path] = columns.get(path, zeros(6)) + sign * pose.motion_inward(column)
                pose = each.pose @ pose
            return pose

        pose = descend(link.branch(base_link), mount, 1.0)
        for each in reversed(base_link.branch(link)):
            pose = each.pose.inverse() @ pose
            descend([each], pose, -1.0)
        return base_mount.inverse() @ pose, columns

    def _add(self, body: Body, heaviness: Scalar) -> None:
        link, pose = self.locate(body.joint.parent)
        joint = _JointMotion(pose)
        for axis in body.joint.axes:
            amount = self.measure(evaluate(axis.amount, self.positions))
            direction = axis.direction.astype(object)
            if axis.rotates:
                joint.move(Pose(rotation=rotation_about(direction, amount.value)))
                unit = vector(*direction, 0.0, 0.0, 0.0)
            else:
                joint.move(Pose(translation=scaled(direction, amount.value)))
                unit = vector(0.0, 0.0, 0.0, *direction)
            columns = {path: scaled(unit, slope) for path, slope in amount.slopes.items()}
            joint.free(columns, scaled(unit, amount.rate))
            joint.bias = joint.bias + scaled(unit, self.measure(amount.rate).rate)
            joint.spins += [scaled(direction, amount.rate)] * axis.rotates
        for one, other, weight in body.joint.excess:
            joint.bias[:3] += cross(joint.spins[one], joint.spins[other]) * weight
        if ball := body.joint.ball:
            spin = vector(*(self.speeds[path] for path in ball), 0.0, 0.0, 0.0)
            units = [vector(*row, 0.0, 0.0, 0.0) for row in identity()]
            joint.free(dict(zip(ball, units, strict=True)), spin)
            joint.move(Pose(rotation=euler_rotation([self.positions[path] for path in ball])))
        pose = joint.pose
        if joint.columns:
            carried = pose.motion_inward(link.velocity)
            bias = (
                pose.motion_inward(link.bias) + joint.bias + cross_motion(carried, joint.velocity)
            )
            link, pose = Link(link, pose, joint.columns, carried + joint.velocity, bias), Pose()
            self.links.append(link)
        pose = pose @ _pose(body.joint.child).inverse()
        self._placements[body.path] = link, pose
        inertia = inertia_at(
            pose.point_outward(body.mass_center.astype(object)),
            identity() * body.mass,
            pose.rotation @ body.inertia @ pose.rotation.T,
        )
        link.inertia = link.inertia + scaled(inertia, heaviness)


class _JointMotion:
    """How a joint's moving frame moves in the parent link, built up axis by axis."""

    def __init__(self, pose: Pose) -> None:
        self.pose, self.velocity, self.bias = pose, zeros(6), zeros(6)
        self.columns: dict[str, Vector] = {}
        self.spins: list[Vector] = []  # the angular velocity of each rotation

    def move(self, move: Pose) -> None:
        self.pose = self.pose @ move
        self.spins = [move.rotation.T @ spin for spin in self.spins]
        self.columns = {path: move.motion_inward(each) for path, each in self.columns.items()}
        self.velocity, self.bias = move.motion_inward(self.velocity), move.motion_inward(self.bias)

    def free(self, columns: dict[str, Vector], velocity: Vector) -> None:
        for path, column in columns.items():
            self.columns[path] = self.columns.get(path, zeros(6)) + column
        self.bias = self.bias + cross_motion(self.velocity, velocity)
        self.velocity = self.velocity + velocity


def position_rates(
    mechanics: Mechanics, positions: Mapping[str, Scalar], speeds: Mapping[str, Scalar]
) -> dict[str, Scalar]:
    """These are the speeds, except in ball joints, whose speeds are an angular velocity."""
    rates = dict(speeds)
    for ball in (body.joint.ball for body in mechanics.bodies if body.joint.ball):
        angles, spin = ([values[path] for path in ball] for values in (positions, speeds))
        rates.update(zip(ball, euler_rates(angles, vector(*spin)), strict=True))
    return rates


def _pose(frame: Frame) -> Pose:
    return Pose(frame.rotation.astype(object), frame.translation.astype(object))
