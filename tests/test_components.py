"""Each kind of joint, function, actuator and spring against OpenSim, in a small skew linkage."""

import numpy as np
import pytest
import tolerance
from linkage import Linkage, polynomial, scaled
from oracle import Twin, assert_rows_close, trajectory_error_deg

from osimrl import Simulator, UnsupportedModelError
from osimrl.model.opensim_api import opensim

CASES = {}
Vec3, Line = opensim.Vec3, opensim.LinearFunction


def case(build):
    CASES[build.__name__] = build
    return build


def parts(linkage):
    return [linkage.bodies[name] for name in ("trunk", "arm", "hand", "tail")]


@case
def ball_and_free_joints(linkage):
    ball = linkage.attach("Ball", "ball", linkage.bodies["hand"], ["rx", "ry", "rz"])
    free = linkage.attach("Free", "free", ball)
    linkage.add(opensim.CoordinateActuator("ry"), optimal_force=3.0)
    linkage.add(opensim.CoordinateLimitForce("rz", 20, 0.1, -20, 0.1, 0.01, 10))
    linkage.add(linkage.routed(opensim.PathSpring("tie", 0.1, 30, 0.2), linkage.ground, free))


@case
def free_joint_locked_to_a_plane(linkage):
    linkage.attach("Free", "puck", linkage.bodies["tail"], ["rx", "ry", "rz", "tx", "ty", "tz"])
    for name in ("rx", "ry", "tz"):
        linkage.lock(name)


@case
def body_to_which_opensim_gives_a_free_joint(linkage):
    linkage.model.addBody(opensim.Body("loose", 2, Vec3(0.1), opensim.Inertia(0.1, 0.2, 0.15)))


@case
def joint_that_points_towards_the_ground(linkage):
    inner = linkage.attach("Gimbal", "inner", linkage.bodies["tail"], backwards=True)
    linkage.attach("Planar", "outer", inner, backwards=True)


@case
def knee_that_drives_all_its_axes(linkage):
    functions = [("bend", Line(1, 0))] + [("bend", linkage.spline()) for _ in range(5)]
    linkage.attach("Custom", "shin", linkage.bodies["tail"], [], linkage.transform(functions))


@case
def other_functions(linkage):
    smooth = opensim.GCVSpline()
    smooth.setDegree(5)
    for x in np.linspace(-0.9, 1, 25):
        smooth.addPoint(x, 0.1 * np.sin(3 * x))
    for name in ("weights", "coefficients"):  # addPoint leaves these undefined
        for index in range(25):
            opensim.PropertyHelper.setValueDouble(1.0, smooth.updPropertyByName(name), index)
    plane = opensim.ArrayDouble(0.1, 3)
    functions = [
        ("p", Line(1, 0)),
        ("q", opensim.PolynomialFunction(opensim.Vector([0.1, -0.2, 1.0, 0.1]))),
        ("q", opensim.Sine(0.3, 2, 0.5, 0.1)),
        ("p", scaled(smooth, 0.7)),
        ("p q", Line(plane)),
        ("q", opensim.StepFunction(-0.5, 0.7, 0.1, -0.1)),
    ]
    linkage.attach("Custom", "odd", linkage.bodies["tail"], [], linkage.transform(functions))


@case
def couplers(linkage):
    """Along a chain, across branches and in series, with forces on what they couple."""
    tip = linkage.attach("Pin", "tip", linkage.bodies["tail"], ["curl"])
    linkage.couple("curl", "wag", Line(0.5, 0.1), scale=-1.3)
    linkage.couple("wag", "swing", linkage.spline(), scale=4.0)
    linkage.couple("twist", "swing", Line(-0.6, 0))
    linkage.add(opensim.CoordinateActuator("curl"), optimal_force=2.0)
    linkage.add(opensim.CoordinateLimitForce("twist", 10, 0.1, -10, 0.1, 0.01, 10))
    linkage.add(
        linkage.routed(opensim.PathSpring("tie", 0.1, 30, 0.2), linkage.bodies["hand"], tip)
    )


@case
def path_actuator(linkage):
    _, _, hand, tail = parts(linkage)
    linkage.add(
        linkage.routed(opensim.PathActuator(), hand, linkage.ground, tail), optimal_force=9.0
    )


@case
def point_and_torque_actuators(linkage):
    _, _, hand, tail = parts(linkage)
    for in_ground in (False, True):
        linkage.add(
            opensim.PointActuator("hand"),
            point=linkage.somewhere(),
            direction=linkage.somewhere(),
            point_is_global=in_ground,
            force_is_global=in_ground,
        )
        linkage.add(opensim.TorqueActuator(hand, tail, linkage.somewhere(), in_ground))
    ram = opensim.PointToPointActuator("hand", "tail")
    linkage.add(ram, pointA=linkage.somewhere(), pointB=linkage.somewhere(), optimal_force=5.0)


@case
def springs(linkage):
    _, arm, hand, tail = parts(linkage)
    linkage.add(linkage.routed(opensim.PathSpring("tie", 0.9, 80, 0.3), hand, arm, tail))
    ends = hand, linkage.somewhere(), tail, linkage.somewhere()
    linkage.add(opensim.PointToPointSpring(*ends, 40, 0.4))
    joint = opensim.SpringGeneralizedForce("wag")
    linkage.add(joint, stiffness=4.0, rest_length=0.3, viscosity=0.5)


@case
def ligaments(linkage):
    _, _, hand, tail = parts(linkage)
    linkage.add(linkage.routed(opensim.Ligament(), hand, tail), resting_length=0.55, pcsa_force=9.0)
    band = linkage.routed(opensim.Blankevoort1991Ligament(), hand, tail)
    linkage.add(
        band,
        slack_length=0.5,
        linear_stiffness=40.0,
        transition_strain=0.2,
        damping_coefficient=3.0,
    )


@case
def bushings(linkage):
    _, arm, hand, tail = parts(linkage)
    dampings = {"rotational_damping": Vec3(0.1, 0.2, 0.3), "translational_damping": Vec3(1, 2, 3)}

    def between(kind, first, second):
        bushing = kind()
        for socket, body in (("frame1", first), ("frame2", second)):
            pose = opensim.Transform(
                opensim.Rotation(0.3, opensim.UnitVec3(1, 2, 3)), linkage.somewhere()
            )
            frame = opensim.PhysicalOffsetFrame(f"{kind.__name__}_{socket}", body, pose)
            body.addComponent(frame)
            getattr(bushing, f"connectSocket_{socket}")(frame)
        return bushing

    linkage.add(
        between(opensim.BushingForce, arm, hand),
        rotational_stiffness=Vec3(1, 2, 3),
        translational_stiffness=Vec3(30, 20, 10),
        **dampings,
    )
    linkage.add(
        between(opensim.ExpressionBasedBushingForce, hand, tail),
        Mx_expression="0.5*sin(theta_x) + delta_y^2",
        Fz_expression="20*delta_z^3 - theta_y",
        **dampings,
    )
    linkage.add(
        between(opensim.FunctionBasedBushingForce, tail, linkage.ground),
        m_y_theta_y_function=linkage.spline(),
        f_x_delta_x_function=Line(25, 1),
        **dampings,
    )


@case
def expressions(linkage):
    laws = [
        "-0.1*qdot + exp(-3*(q + 1)) - 2^q + tanh(2*q)/sqrt(1 + q^2)",
        "-a*b; a=max(q, -0.2)*step(qdot); b=log(3 + cos(q)) + abs(q)^1.5 + atan(q)",
    ]
    for name, law in zip(("wag", "swing"), laws, strict=True):
        linkage.add(opensim.ExpressionBasedCoordinateForce(name, law))
    ends = "hand", linkage.somewhere(), "tail", linkage.somewhere()
    linkage.add(opensim.ExpressionBasedPointToPointForce(*ends, "10*(d - 0.3) + 2*ddot"))


@case
def function_based_paths(linkage):
    for overridden in (False, True):
        path = opensim.FunctionBasedPath()
        for name in ("swing", "wave", "wag"):
            path.appendCoordinatePath(linkage.coordinate(name).getAbsolutePathString())
        path.setLengthFunction(polynomial(linkage.random, 3, 4))
        if overridden:
            for _ in range(3):
                path.appendMomentArmFunction(polynomial(linkage.random, 3, 2))
            path.setLengtheningSpeedFunction(polynomial(linkage.random, 6, 2))
        linkage.add(opensim.PathSpring("", 0.0, 90, 0.4), path=path)


@pytest.fixture(scope="module", params=CASES)
def path(request, tmp_path_factory):
    linkage = Linkage.branched()
    CASES[request.param](linkage)
    return linkage.save(tmp_path_factory.mktemp(request.param))


def test_accelerations(path):
    twin = Twin(path)

    ours, theirs = twin.both_rates(twin.random_states(48, seed=0, spread=1.1))

    assert_rows_close(ours, theirs, tolerance.RELATIVE)


def test_a_trajectory_at_the_default_step(path):
    assert trajectory_error_deg(path, spread=0.3) < tolerance.TRAJECTORY_RMS_DEG


def test_a_coupled_coordinate_is_no_state_on_either_back_end(tmp_path):
    linkage = Linkage.branched()
    couplers(linkage)
    path = linkage.save(tmp_path)

    for backend in ("compiled", "opensim"):
        names = {name.split("/")[-2] for name in Simulator(path, backend=backend).state_names}
        assert names == {"roll", "pitch", "yaw", "swing", "wave"}


def test_a_stiff_model_gets_a_shorter_step(tmp_path):
    linkage = Linkage.branched()
    usual = Simulator(linkage.save(tmp_path)).max_step
    linkage.add(opensim.SpringGeneralizedForce("wag"), stiffness=2e6, rest_length=0.002)
    path = linkage.save(tmp_path)

    stiff, forced = Simulator(path), Simulator(path, max_step=usual)

    assert stiff.max_step < usual / 2
    assert np.isfinite(stiff.step([], 0.5)).all() and not np.isfinite(forced.step([], 0.5)).all()


@pytest.mark.parametrize(
    ("law", "message"),
    [
        ("erf(q)", r"'erf\(q\)' in an expression"),
        ("a; a=cube(b); b=cube(c); c=cube(d); d=" + "cube(" * 9 + "q" + ")" * 9, "terms long"),
    ],
)
def test_an_expression_beyond_the_compiler_is_refused(tmp_path, law, message):
    linkage = Linkage.branched()
    linkage.add(opensim.ExpressionBasedCoordinateForce("wag", "q"))
    path = linkage.save(tmp_path)
    path.write_text(path.read_text().replace("<expression>q<", f"<expression>{law}<"))

    with pytest.raises(UnsupportedModelError, match=message):
        Simulator(path)


def test_a_ball_joint_with_one_angle_locked_is_refused(tmp_path):
    linkage = Linkage.branched()
    linkage.attach("Ball", "ball", linkage.ground, ["rx", "ry", "rz"])
    linkage.lock("rz")

    with pytest.raises(
        UnsupportedModelError, match=r"BallJoint with some angles held \(ball_joint"
    ):
        Simulator(linkage.save(tmp_path))
