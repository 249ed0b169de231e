"""Each stage of the physics against OpenSim, on states that nobody picked by hand."""

import numpy as np
import pytest
import tolerance
from numpy.testing import assert_allclose
from oracle import Twin, assert_rows_close

from osimrl.model.opensim_api import opensim, to_array


def odd_linkage(path):
    """Nothing like a leg: skew axes, turned frames, products of inertia, a branch and a lock."""
    model, random = opensim.Model(), np.random.default_rng(7)
    model.setGravity(opensim.Vec3(1, -9, 2))

    def somewhere(size=0.2):
        return opensim.Vec3(*random.uniform(-size, size, 3))

    def spline(kind=opensim.SimmSpline):
        function = kind()
        for x in (-1.0, -0.6, 0.1, 0.5, 1.2):
            function.addPoint(x, random.uniform(-0.1, 0.1))
        return function

    def scaled(function, factor):
        function.thisown = False  # the multiplier takes it over
        return opensim.MultiplierFunction(function, factor)

    def attach(kind, name, parent, *extra):
        body = opensim.Body(
            name, 1.5, somewhere(), opensim.Inertia(0.05, 0.06, 0.07, 0.01, -0.01, 0.005)
        )
        joint = kind(
            f"{name}_joint",
            parent,
            somewhere(),
            somewhere(2),
            body,
            somewhere(),
            somewhere(2),
            *extra,
        )
        model.addBody(body)
        model.addJoint(joint)
        for index in range(joint.numCoordinates()):
            joint.upd_coordinates(index).setRangeMin(-1.5)
            joint.upd_coordinates(index).setRangeMax(1.5)
        return body, joint

    transform = opensim.SpatialTransform()
    functions = [
        opensim.LinearFunction(1, 0),
        scaled(spline(), 1.3),
        opensim.LinearFunction(-0.7, 0.2),
    ]
    functions += [
        spline(opensim.PiecewiseLinearFunction),
        opensim.Constant(0.05),
        opensim.LinearFunction(1, 0),
    ]
    for index, (name, function) in enumerate(
        zip(["a", "a", "b", "b", None, "slide"], functions, strict=True)
    ):
        axis = transform.updTransformAxis(index)
        axis.setAxis(opensim.Vec3(*(np.eye(3)[index % 3] + random.uniform(-0.3, 0.3, 3))))
        if name:
            axis.append_coordinates(name)
        axis.set_function(function)
    trunk, _ = attach(opensim.CustomJoint, "trunk", model.getGround(), transform)
    arm, shoulder = attach(opensim.PinJoint, "arm", trunk)
    hand, _ = attach(opensim.WeldJoint, "hand", arm)
    stiff, lock = attach(opensim.PinJoint, "stiff", trunk)
    tail, _ = attach(opensim.PinJoint, "tail", stiff)
    for kind in ("Slider", "Planar", "Universal", "Gimbal"):
        tail, _ = attach(getattr(opensim, f"{kind}Joint"), kind.lower(), tail)
    shoulder.upd_coordinates(0).setName("swing")
    lock.upd_coordinates(0).setDefaultValue(0.4)
    lock.upd_coordinates(0).setDefaultLocked(True)

    for name, frames in {
        "across": [hand, tail],
        "anchored": [model.getGround(), trunk, arm],
    }.items():
        muscle = opensim.Thelen2003Muscle(name, 300, 0.5, 0.1, 0.2)
        for index, frame in enumerate(frames):
            muscle.addNewPathPoint(f"{name}{index}", frame, somewhere())
        model.addForce(muscle)
    motor = opensim.CoordinateActuator("swing")
    motor.setName("motor")
    motor.setOptimalForce(7)
    model.addForce(motor)
    model.addForce(opensim.CoordinateLimitForce("slide", 0.02, 900, -0.01, 700, 5, 0.03))
    model.addForce(opensim.CoordinateLimitForce("b", 0.5, 9, -0.4, 7, 0.5, 0.3))
    model.finalizeConnections()
    model.printToXML(str(path))
    return path


@pytest.fixture(scope="module", params=["amputee", "linkage"])
def twin(request, amputee, tmp_path_factory):
    if request.param == "amputee":
        return Twin(amputee)
    return Twin(odd_linkage(tmp_path_factory.mktemp("linkage") / "linkage.osim"))


@pytest.fixture(scope="module")
def states(twin):
    states = twin.random_states(64, seed=0, spread=1.1)  # some lie beyond the joints' ranges
    for index, coordinate in enumerate(twin.outline.coordinates):
        if not coordinate.angular:  # off the ground: test_contact.py covers that
            states[:, index] += np.linspace(-0.06, 0.06, 64) + (coordinate.name == "pelvis_ty")
    return states


def test_poses(twin, states):
    paths = [body.path for body in twin.mechanics.bodies]

    def ours(instant, _):
        poses = [instant.skeleton.body_pose(path) for path in paths]
        return np.ravel([p.translation for p in poses]), np.ravel([p.rotation for p in poses])

    def rotations(state):
        poses = [twin.component(path).getTransformInGround(state) for path in paths]
        return [pose.R().get(i, j) for pose in poses for i in range(3) for j in range(3)]

    def positions(state):
        return np.ravel(
            [to_array(twin.component(path).getPositionInGround(state)) for path in paths]
        )

    position, rotation = twin.traced(ours, states)

    assert_allclose(position, twin.opensim(positions, states), rtol=0, atol=tolerance.LENGTH_M)
    assert_allclose(rotation, twin.opensim(rotations, states), rtol=0, atol=tolerance.ROTATION)


def test_path_lengths(twin, states):
    muscles = [twin.component(muscle.path) for muscle in twin.mechanics.muscles]

    (lengths,) = twin.traced(
        lambda instant, _: [[p.length for p in instant.paths.values()]], states
    )

    expected = twin.opensim(lambda state: [muscle.getLength(state) for muscle in muscles], states)
    assert_allclose(lengths, expected, rtol=0, atol=tolerance.LENGTH_M)


def test_moment_arms(twin, states):
    pairs = [(m.path, c.path) for m in twin.mechanics.muscles for c in twin.outline.coordinates]

    def ours(instant, _):
        return [[instant.paths[muscle].moment_arms.get(joint, 0.0) for muscle, joint in pairs]]

    def theirs(state):
        return [twin.component(m).computeMomentArm(state, twin.component(c)) for m, c in pairs]

    (arms,) = twin.traced(ours, states[:24])

    assert_allclose(arms, twin.opensim(theirs, states[:24]), rtol=0, atol=tolerance.MOMENT_ARM_M)


def test_muscle_forces(twin, states):
    (forces,) = twin.traced(lambda instant, _: [instant.tendon_forces()], states)

    expected = twin.backend.forces(states.T)[0].T
    assert (expected == 0).any() and (expected > 300).any()  # slack and taut tendons both occur
    assert_allclose(forces, expected, rtol=tolerance.RELATIVE, atol=tolerance.FORCE_N)


def test_accelerations_and_all_other_rates(twin, states):
    ours, theirs = twin.both_rates(states)

    skeletal = 2 * len(twin.outline.coordinates)
    assert_rows_close(ours[:, :skeletal], theirs[:, :skeletal], tolerance.RELATIVE)
    assert_allclose(ours[:, skeletal:], theirs[:, skeletal:], rtol=1e-6, atol=1e-7)


def test_resting_fiber_lengths(twin):
    states = twin.random_states(32, seed=1, spread=0.3)

    (ours,) = twin.traced(lambda instant, _: [instant.equilibrated()], states)

    assert_allclose(
        ours, twin.backend.equilibrate(states.T).T, rtol=0, atol=tolerance.FIBER_LENGTH_M
    )
