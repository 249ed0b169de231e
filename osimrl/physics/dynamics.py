"""Accelerations of the tree under its loads, by Newton-Euler and composite rigid bodies."""

from collections import defaultdict

from osimrl.compiler.trace import Scalar
from osimrl.physics.skeleton import Link, Measure, Skeleton
from osimrl.physics.spatial import Matrix, Vector, cross_wrench, dot, scaled, zeros


class MasslessError(Exception):
    """Carries the path of a coordinate that moves no mass."""


class Loads:
    """Forces on links and on coordinates, each with the damping that is at work in it."""

    def __init__(self) -> None:
        self.wrenches: dict[Link, Vector] = defaultdict(lambda: zeros(6))
        self.link_damping: dict[Link, Matrix] = defaultdict(lambda: zeros(6, 6))
        self.forces: dict[str, Scalar] = defaultdict(float)
        self.damping: dict[tuple[str, str], Scalar] = defaultdict(float)

    def add(self, along: Measure, force: Scalar, damping: Scalar = 0.0) -> None:
        """A force that widens a measure, and by how much it falls per unit rate of that."""
        for path, slope in along.slopes.items():
            self.forces[path] += slope * force
            for other, other_slope in along.slopes.items():
                if other <= path:
                    self.damping[path, other] += damping * slope * other_slope


def accelerations(skeleton: Skeleton, loads: Loads, lead: Scalar) -> dict[str, Scalar]:
    """Solve (mass + lead * damping) * acceleration = force.

    Damping then acts at the speeds of `lead` seconds later, which keeps friction and joint limits
    stable on light segments. With a lead of 0 these are OpenSim's accelerations.
    """
    paths, mass, force = equations(skeleton, loads, lead)
    return dict(zip(paths, _solve(mass, force), strict=True))


def equations(skeleton: Skeleton, loads: Loads, lead: Scalar) -> tuple[list[str], Matrix, Vector]:
    """The coordinates' paths, the lower triangle of that matrix, and the force."""
    # In tree order, so that elimination from the leaves fills in none of the matrix's zeros.
    paths = list(dict.fromkeys(path for link in skeleton.links for path in link.columns))
    index = {path: position for position, path in enumerate(paths)}
    mass, force = zeros(len(paths), len(paths)), zeros(len(paths))

    def lower(first: str, second: str) -> tuple[int, int]:
        return max(index[first], index[second]), min(index[first], index[second])

    for path, row in index.items():
        force[row] = loads.forces[path]
    for pair, damping in loads.damping.items():
        mass[lower(*pair)] = lead * damping

    inertias, wrenches = {}, {}
    for link in skeleton.links:
        inertias[link] = link.inertia + scaled(loads.link_damping[link], lead)
        spin = cross_wrench(link.velocity, link.inertia @ link.velocity)
        wrenches[link] = loads.wrenches[link] - link.inertia @ link.bias - spin
    for link in reversed(skeleton.links):
        for path, column in link.columns.items():
            row = index[path]
            force[row] = dot(column, wrenches[link], force[row])
            momentum = inertias[link] @ column
            for ancestor in link.lineage():
                for other, other_column in ancestor.columns.items():
                    # A coupled coordinate moves several links, and so meets itself from both sides.
                    twice = 2.0 if other == path and ancestor is not link else 1.0
                    if ancestor is not link or index[other] <= row:
                        entry = lower(path, other)
                        mass[entry] = dot(other_column * twice, momentum, mass[entry])
                momentum = ancestor.pose.wrench_outward(momentum)
        if link.parent in inertias:
            inertias[link.parent] += link.pose.inertia_outward(inertias[link])
            wrenches[link.parent] += link.pose.wrench_outward(wrenches[link])
    for path, row in index.items():
        if mass[row, row] == 0:
            raise MasslessError(path)
    return paths, mass, force


def _solve(lower: Matrix, right: Vector) -> Vector:
    """Solve a symmetric positive definite system, given its lower triangle. Overwrites both."""
    ratios = zeros(*lower.shape)
    for last in reversed(range(len(right))):
        inverse = 1 / lower[last, last]
        ratios[last, :last] = scaled(lower[last, :last], inverse)
        for row in range(last):
            lower[row, : row + 1] -= scaled(lower[last, : row + 1], ratios[last, row])
        right[:last] -= scaled(ratios[last, :last], right[last])
        right[last] *= inverse
    for row in range(len(right)):
        right[row] = dot(-ratios[row, :row], right[:row], right[row])
    return right
