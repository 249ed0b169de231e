"""Accelerations of the tree under its loads, by Newton-Euler and composite rigid bodies."""

from collections import defaultdict

from osimrl.compiler.trace import Scalar
from osimrl.physics.skeleton import Link, Skeleton
from osimrl.physics.spatial import Matrix, Vector, cross_wrench, dot, scaled, zeros


class Loads:
    """Forces on links and on coordinates, each with the damping that is at work in it."""

    def __init__(self) -> None:
        self.wrenches: dict[Link, Vector] = defaultdict(lambda: zeros(6))
        self.link_damping: dict[Link, Matrix] = defaultdict(lambda: zeros(6, 6))
        self.forces: dict[str, Scalar] = defaultdict(float)
        self.damping: dict[str, Scalar] = defaultdict(float)


def accelerations(skeleton: Skeleton, loads: Loads, lead: Scalar) -> dict[str, Scalar]:
    """Solve (mass + lead * damping) * acceleration = force.

    Damping then acts at the speeds of `lead` seconds later, which keeps friction and joint limits
    stable on light segments. With a lead of 0 these are OpenSim's accelerations.
    """
    # In tree order, so that elimination from the leaves fills in none of the matrix's zeros.
    paths = list(dict.fromkeys(path for link in skeleton.links for path in link.columns))
    index = {path: position for position, path in enumerate(paths)}
    mass, force = zeros(len(paths), len(paths)), zeros(len(paths))
    for path, row in index.items():
        mass[row, row], force[row] = lead * loads.damping[path], loads.forces[path]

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
                    if index[other] <= row:
                        entry = row, index[other]
                        mass[entry] = dot(other_column, momentum, mass[entry])
                momentum = ancestor.pose.wrench_outward(momentum)
        if link.parent in inertias:
            inertias[link.parent] += link.pose.inertia_outward(inertias[link])
            wrenches[link.parent] += link.pose.wrench_outward(wrenches[link])
    return dict(zip(paths, _solve(mass, force), strict=True))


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
