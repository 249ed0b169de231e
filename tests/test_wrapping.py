"""Paths around cylinders, spheres, ellipsoids and tori, against OpenSim."""

import numpy as np
import pytest
import tolerance
from linkage import Linkage
from oracle import Twin

from osimrl.model.opensim_api import opensim

SHAPES = {
    "Cylinder": {"radius": 0.04, "length": 0.12},
    "Sphere": {"radius": 0.05},
    "Ellipsoid": {"dimensions": opensim.Vec3(0.06, 0.04, 0.05)},
    "Torus": {"inner_radius": 0.015, "outer_radius": 0.04},
}
QUADRANTS = ["all", "x", "-x", "y", "-y"]


def elbow(folder, routes):
    """A joint with obstacles near it. A route lists a shape, quadrant and method for each."""
    linkage, origin = Linkage(), opensim.Vec3(0)
    ground, model = linkage.ground, linkage.model
    limb = opensim.Body("limb", 1, origin, opensim.Inertia(0.1))
    model.addBody(limb)
    model.addJoint(opensim.GimbalJoint("elbow", ground, origin, origin, limb, origin, origin))
    for number, route in enumerate(routes):
        muscle = linkage.add(opensim.Thelen2003Muscle(f"m{number}", 100, 0.2, 0.2, 0))
        points = (ground, -0.3, 0.03), (ground, -0.2, 0.02), (limb, 0.2, 0.02)
        for k, (frame, x, y) in enumerate(points):
            muscle.addNewPathPoint(f"p{k}", frame, opensim.Vec3(x, y, 0.01 * k))
        for k, (shape, quadrant, _) in enumerate(route):
            obstacle = getattr(opensim, f"Wrap{shape}")()
            obstacle.setName(f"w{number}_{k}")
            for name, value in SHAPES[shape].items():
                if isinstance(value, float):
                    opensim.PropertyHelper.setValueDouble(value, obstacle.updPropertyByName(name))
                else:
                    getattr(obstacle, f"set_{name}")(value)
            obstacle.set_quadrant(quadrant)
            obstacle.set_translation(opensim.Vec3(0.11 * k, -0.005, 0.01))
            obstacle.set_xyz_body_rotation(opensim.Vec3(0.2, 1.4 if shape == "Torus" else 0.3, 0.1))
            (limb if k else ground).addWrapObject(obstacle)
            obstacle.thisown = False
            muscle.updGeometryPath().addPathWrap(obstacle)
    path = linkage.save(folder)
    methods = iter([method for route in routes for _, _, method in route])
    pieces = path.read_text().split("<method>hybrid<")
    path.write_text(pieces[0] + "".join(f"<method>{next(methods)}<{each}" for each in pieces[1:]))
    return Twin(path)


def assert_paths_match(twin, spread):
    muscles, coordinates = twin.mechanics.muscles, twin.outline.coordinates
    states = twin.random_states(150, seed=0, spread=spread)

    def ours(instant):
        paths = [instant.muscle(muscle)[0] for muscle in muscles]
        return [[x for p in paths for x in (p.value, *(-p.slopes[c.path] for c in coordinates))]]

    def theirs(state):
        for muscle in map(twin.component, (each.path for each in muscles)):
            yield muscle.getLength(state)
            yield from (muscle.computeMomentArm(state, twin.component(c.path)) for c in coordinates)
            wrapped.append(muscle.getGeometryPath().getCurrentPath(state).getSize() > 3)

    wrapped = []
    misses = twin.traced(ours, states)[0] - twin.opensim(lambda state: [*theirs(state)], states)
    misses = abs(misses).reshape(len(states), len(muscles), -1)
    touching = np.reshape(wrapped, (*misses.shape[:2], 1))
    typical = np.nanquantile(np.where(touching, misses, np.nan), 0.9, axis=0)

    assert touching.sum(axis=0).min() > 20
    assert np.mean(misses[~touching[..., 0]] > 1e-6) < 0.02
    assert typical[:, 0].max() < tolerance.WRAPPED_LENGTH_M, typical
    assert typical[:, 1:].max() < tolerance.WRAPPED_MOMENT_ARM_M, typical


@pytest.mark.parametrize("shape", SHAPES)
def test_one_object_in_each_quadrant(tmp_path, shape):
    twin = elbow(tmp_path, [[(shape, quadrant, "hybrid")] for quadrant in QUADRANTS])

    assert_paths_match(twin, spread=0.3)


def test_the_other_methods_for_an_ellipsoid(tmp_path):
    routes = [[("Ellipsoid", side, way)] for side in ("all", "y") for way in ("midpoint", "axial")]

    assert_paths_match(elbow(tmp_path, routes), spread=0.3)


def test_several_objects_on_one_path(tmp_path):
    routes = [[(shape, "y", "hybrid"), ("Cylinder", "y", "hybrid")] for shape in [*SHAPES][:3]]

    assert_paths_match(elbow(tmp_path, routes), spread=0.3)
