"""Elastic-foundation contact against OpenSim, on planes, edges, corners and other meshes."""

import numpy as np
import pytest
import tolerance
import trimesh
from oracle import Twin, assert_rows_close

from osimrl import InputError, Simulator, terrain
from osimrl.model.contact_files import read_mesh
from osimrl.model.mesh import Mesh
from osimrl.model.opensim_api import opensim
from osimrl.motion.landmarks import Landmarks
from osimrl.motion.profile import Profile

RADIUS = 0.05


def as_mesh(shape):
    return Mesh(np.array(shape.vertices), np.array(shape.faces))


def rough_block():
    """Small triangles at all angles, so that the ground's own springs and its corners take part."""
    block = trimesh.creation.box([0.5, 0.3, 0.5]).subdivide().subdivide().subdivide()
    top = block.vertices[:, 1] > 0.149
    block.vertices[top, 1] += np.random.default_rng(0).uniform(-0.02, 0.02, top.sum())
    return as_mesh(block)


def free_body(model, name):
    transform = opensim.SpatialTransform()
    for index, axis in enumerate(["rx", "ry", "rz", "tx", "ty", "tz"]):
        transform.updTransformAxis(index).append_coordinates(f"{name}_{axis}")
        transform.updTransformAxis(index).set_function(opensim.LinearFunction(1, 0))
    body = opensim.Body(name, 1.0, opensim.Vec3(0), opensim.Inertia(0.01, 0.02, 0.02))
    model.addBody(body)
    model.addJoint(opensim.CustomJoint(f"{name}_joint", model.getGround(), body, transform))
    return body


def egg_on(surface, folder, surface_moves=False):
    """A free egg-shaped mesh over a mesh, a sphere of some radius, or for None a half-space."""
    model = opensim.Model()
    egg = (
        trimesh.creation.icosphere(1, RADIUS)
        .apply_scale([1, 0.8, 0.9])
        .apply_translation([0.004, 0, 0])
    )
    as_mesh(egg).save(folder / "egg.obj")
    origin, turned = opensim.Vec3(0), opensim.Vec3(0.3, 0.2, 0.1)
    model.addContactGeometry(
        opensim.ContactMesh(
            str(folder / "egg.obj"), origin, turned, free_body(model, "egg"), "shell"
        )
    )
    carrier = free_body(model, "block") if surface_moves else model.getGround()
    if isinstance(surface, float):
        floor = opensim.ContactSphere(surface, origin, carrier, "floor")
    elif surface is None:
        floor = opensim.ContactHalfSpace(origin, opensim.Vec3(0, 0, -np.pi / 2), carrier, "floor")
    else:
        surface.save(folder / "floor.obj")
        floor = opensim.ContactMesh(str(folder / "floor.obj"), origin, origin, carrier, "floor")
    model.addContactGeometry(floor)
    force = opensim.ElasticFoundationForce()
    force.addGeometry("floor")
    force.addGeometry("shell")
    force.setStiffness(2e7)
    force.setDissipation(0.7)
    force.setStaticFriction(0.9)
    force.setDynamicFriction(0.6)
    force.setViscousFriction(0.1)
    force.setTransitionVelocity(0.8)
    model.addForce(force)
    model.finalizeConnections()
    model.printToXML(str(folder / "egg.osim"))
    return Twin(folder / "egg.osim")


def near_surface(mesh, count):
    """Points up to one radius outside a mesh."""
    shape = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)
    points, faces = trimesh.sample.sample_surface(shape, count, seed=0)
    return points + shape.face_normals[faces] * np.linspace(0.35, 1, count)[:, None] * RADIUS


def near_stairs(count):
    points = np.random.default_rng(0).uniform([-0.1, 0, -0.5], [0.7, 0.6, 0.5], (40 * count, 3))
    height = Profile.of(terrain.stairs(count=3)).clearance(points)
    return points[(height > 0.1 * RADIUS) & (height < RADIUS)][:count]


BOX = as_mesh(trimesh.creation.box([0.3, 0.25, 0.2]))
SURFACES = {
    "half-space": lambda: (None, np.outer(np.linspace(-0.03, 0.05, 100), [1, 1, 1]), False),
    "stairs": lambda: (terrain.stairs(count=3), near_stairs(400), False),
    "box": lambda: (BOX, near_surface(BOX, 400), False),
    "moving box": lambda: (BOX, near_surface(BOX, 100), True),
    "rough": lambda: (rough_block(), near_surface(rough_block(), 400), False),
}


@pytest.mark.parametrize("surface", SURFACES)
def test_a_mesh_on_a_surface(surface, tmp_path):
    mesh, centres, moves = SURFACES[surface]()
    twin = egg_on(mesh, tmp_path, moves)
    states = twin.random_states(len(centres), seed=0, spread=0.6)
    states[:, [twin.column(f"egg_t{axis}/value") for axis in "xyz"]] = centres
    if moves:
        states[:, [twin.column(f"block_r{axis}/value") for axis in "xyz"]] *= 0.03

    forces, expected = twin.both_contact_forces(states)

    assert abs(expected).any(axis=1).mean() > 0.4
    assert_rows_close(forces, expected, tolerance.RELATIVE)
    assert_rows_close(*twin.both_rates(states), tolerance.RELATIVE)


@pytest.mark.parametrize("ground", ["level", "stairs"])
def test_the_amputees_feet(ground, amputee):
    profile = Profile.of(getattr(terrain, ground)())
    twin = Twin(amputee, getattr(terrain, ground)())
    states, random = twin.random_states(6000, seed=0, spread=0.15), np.random.default_rng(0)
    states[:, 3] = random.uniform(0, 6, len(states))
    states[:, 4] = profile.height(states[:, 3]) + random.uniform(0.9, 1.2, len(states))
    landmarks = Landmarks(twin.mechanics)
    sunk = (landmarks.radii - profile.clearance(landmarks(states[:, :14])[1])).max(axis=1)
    states = states[(sunk > 0.004) & (sunk < 0.024)][:200]

    forces, expected = twin.both_contact_forces(states)

    assert len(states) == 200 and abs(expected).any(axis=1).mean() > 0.6
    assert_rows_close(forces, expected, tolerance.RELATIVE)
    assert_rows_close(*twin.both_rates(states), tolerance.RELATIVE)


def test_a_foot_under_the_whole_weight_sinks_at_most_a_centimetre(amputee):
    simulator, twin = Simulator(amputee), Twin(amputee)
    states = np.tile(simulator.state, (80, 1))
    states[:, twin.column("pelvis_ty/value")] = np.linspace(0.97, 0.93, len(states))
    landmarks = Landmarks(twin.mechanics)
    sunk = landmarks.radii - landmarks(states[:, :14].astype(float))[1][..., 1]
    loads = simulator.forces(states).contacts[..., 1]

    for spheres, bodies in (([0, 1, 2], [0, 1]), ([3, 4, 5], [2])):
        carrying = np.argmax(loads[:, bodies].sum(axis=1) > simulator.outline.weight)
        assert 0.005 < sunk[carrying, spheres].max() < 0.011


@pytest.mark.parametrize("on_sphere", [False, True])
def test_hunt_crossley_between_unlike_materials(on_sphere, tmp_path, edited):
    model, origin = opensim.Model(), opensim.Vec3(0)
    model.addContactGeometry(
        opensim.ContactSphere(RADIUS, origin, free_body(model, "ball"), "shell")
    )
    model.addContactGeometry(
        opensim.ContactSphere(0.2, opensim.Vec3(0, -0.2, 0), model.getGround(), "floor")
        if on_sphere
        else opensim.ContactHalfSpace(
            origin, opensim.Vec3(0, 0, -np.pi / 2), model.getGround(), "floor"
        )
    )
    model.finalizeConnections()
    model.printToXML(str(tmp_path / "bare.osim"))
    names = ["geometry", "stiffness", "dissipation"]
    names += [f"{kind}_friction" for kind in ("static", "dynamic", "viscous")]
    materials = "".join(
        "<HuntCrossleyForce::ContactParameters>"
        + "".join(f"<{name}>{value}</{name}>" for name, value in zip(names, values, strict=True))
        + "</HuntCrossleyForce::ContactParameters>"
        for values in (("shell", 1e6, 0.5, 0.9, 0.6, 0.1), ("floor", 7e6, 0.2, 0.7, 0.3, 0.2))
    )
    force = f"""<components><HuntCrossleyForce name="touch">
        <HuntCrossleyForce::ContactParametersSet name="contact_parameters">
        <objects>{materials}</objects></HuntCrossleyForce::ContactParametersSet>
        <transition_velocity>0.8</transition_velocity></HuntCrossleyForce></components></Model>"""
    twin = Twin(edited(tmp_path / "bare.osim", ("</Model>", force), name="ball.osim"))
    states = twin.random_states(100, seed=0, spread=0.6)
    states[:, 3:6] = np.outer(np.linspace(0.03, 0.055, 100), [0.4, 1, -0.3])

    forces, expected = twin.both_contact_forces(states)

    assert 0.4 < abs(expected).any(axis=1).mean() < 0.95
    assert_rows_close(forces, expected, tolerance.RELATIVE)
    assert_rows_close(*twin.both_rates(states), tolerance.RELATIVE)


def test_a_piece_that_is_inside_out_is_turned(tmp_path):
    boxes = [
        trimesh.creation.box([size] * 3).apply_translation([3 * size, 0, 0]) for size in (1, 2)
    ]
    right = as_mesh(trimesh.util.concatenate(boxes))
    Mesh(right.vertices, np.vstack([right.faces[:12], right.faces[12:, ::-1]])).save(
        tmp_path / "m.obj"
    )

    np.testing.assert_allclose(read_mesh(tmp_path / "m.obj").area_vectors, right.area_vectors)


def test_a_mesh_on_a_sphere(tmp_path):
    twin = egg_on(0.1, tmp_path, surface_moves=True)
    states = twin.random_states(60, seed=0, spread=0.6)
    centre = [twin.column(f"egg_t{axis}/value") for axis in "xyz"]
    states[:, centre] = np.outer(np.linspace(0.11, 0.155, 60), [0.6, 0.64, -0.48])

    forces, expected = twin.both_contact_forces(states)

    assert 0.4 < abs(expected).any(axis=1).mean() < 0.95
    assert_rows_close(forces, expected, tolerance.RELATIVE)
    assert_rows_close(*twin.both_rates(states), tolerance.RELATIVE)


def ball_on_floor(folder, force, balls=1):
    """`force(shapes)` makes the contact force, given the floor and then the balls."""
    model, origin = opensim.Model(), opensim.Vec3(0)
    body, down = free_body(model, "ball"), opensim.Vec3(0, 0, -np.pi / 2)
    shapes = [opensim.ContactHalfSpace(origin, down, model.getGround(), "floor")]
    shapes += [
        opensim.ContactSphere(
            RADIUS, opensim.Vec3(0.4 * k - 0.2 * (balls - 1), 0, 0), body, f"s{k}"
        )
        for k in range(balls)
    ]
    for shape in shapes:
        model.addContactGeometry(shape)
    for each in force(shapes):
        model.addForce(each)
    model.finalizeConnections()
    model.printToXML(str(folder / "ball.osim"))
    return folder / "ball.osim"


def listing(kind, *shapes):
    force = kind()
    force.setName("touch" + "".join(shape.getName() for shape in shapes[1:]))
    for shape in shapes:
        force.addGeometry(shape.getName())
    force.setStiffness(1e6)
    force.setDissipation(1.0)
    return force


@pytest.mark.parametrize("dissipation", [0.0, 0.6])
def test_a_smooth_sphere(tmp_path, dissipation):
    def smooth(shapes):
        force = opensim.SmoothSphereHalfSpaceForce("touch", shapes[1], shapes[0])
        force.set_stiffness(1e6)
        force.set_dissipation(dissipation)
        force.set_transition_velocity(0.8)
        for kind, friction in (("static", 0.9), ("dynamic", 0.6), ("viscous", 0.1)):
            getattr(force, f"set_{kind}_friction")(friction)
        return [force]

    twin = Twin(ball_on_floor(tmp_path, smooth))
    states = twin.random_states(100, seed=0, spread=0.6)
    states[:, 4] = np.linspace(0.03, 0.06, 100)

    forces, expected = twin.both_contact_forces(states)

    assert expected.max() > 100
    assert_rows_close(forces, expected, tolerance.RELATIVE)
    assert_rows_close(*twin.both_rates(states), tolerance.RELATIVE)


def test_one_sphere_that_lifts_fast_does_not_unload_the_other(tmp_path):
    def lift(force, backend):
        simulator = Simulator(ball_on_floor(tmp_path, force, balls=2), 2, backend)
        simulator.state[:, 4], simulator.state[:, 8] = 0.045, [5, -5]  # rocking either way
        return simulator.forces().contacts[:, 0, 1]

    def shared(shapes):
        return [listing(opensim.HuntCrossleyForce, *shapes)]

    def separate(shapes):
        return [listing(opensim.HuntCrossleyForce, shapes[0], each) for each in shapes[1:]]

    assert lift(shared, "opensim").min() == 0  # which is why the oracle has a force per sphere
    np.testing.assert_allclose(lift(shared, "compiled"), lift(separate, "opensim"), rtol=1e-4)


@pytest.mark.parametrize(
    ("kind", "listed", "message"),
    [
        ("ElasticFoundationForce", [0, 1], "'floor' can never touch anything: .* needs a mesh"),
        ("HuntCrossleyForce", [1, 2], "'s0' can never .* no shape on a body other than 'ball'"),
    ],
)
def test_a_pair_that_can_never_touch_is_refused(tmp_path, kind, listed, message):
    def force(shapes):
        return [listing(getattr(opensim, kind), *(shapes[k] for k in listed))]

    with pytest.raises(InputError, match=rf"ball\.osim, line \d+: in 'touch.*{message}"):
        Simulator(ball_on_floor(tmp_path, force, balls=2), backend="opensim")


def test_hunt_crossley_on_a_mesh_is_refused(amputee, edited):
    with pytest.raises(InputError, match=r"can never touch anything: HuntCrossleyForce .* meshes"):
        Simulator(edited(amputee, ("ElasticFoundationForce", "HuntCrossleyForce")))


def test_two_spheres_of_one_force_are_counted_once_and_push_upwards(tmp_path):
    path = ball_on_floor(tmp_path, lambda shapes: [listing(opensim.HuntCrossleyForce, *shapes)], 2)
    hertz = 4 / 3 * np.sqrt(RADIUS) * (1e6 ** (2 / 3) / 2 * 0.005) ** 1.5

    for backend in ("compiled", "opensim"):
        simulator = Simulator(path, 1, backend)
        simulator.state[0, 4] = RADIUS - 0.005
        np.testing.assert_allclose(simulator.forces().contacts, [[[0, 2 * hertz, 0]]], atol=1e-3)
