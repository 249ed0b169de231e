"""The same model in MuJoCo, and the prototype that preceded osimrl."""

import re
import subprocess
import sys
import tempfile
from itertools import pairwise

import numpy as np
from timing import SHARED, python

from osimrl import Simulator
from osimrl.extras import optional
from osimrl.model.describe import describe
from osimrl.model.loader import LoadedModel
from osimrl.physics.functions import evaluate

mujoco = optional("mujoco", "mujoco")

PROTOTYPE = SHARED / "prototype"


def mujoco_model(path, step):
    """With the same bodies, joints, limits and muscle paths, and MuJoCo's own muscle.

    It does less: tendons are rigid, feet are spheres on a plane, the knee is a plain hinge, and
    path points do not move. All joint values are measured from the default pose.
    """
    mechanics, spec = describe(LoadedModel(path)), mujoco.MjSpec()
    pose = {name: each.default for name, each in mechanics.coordinates.items()}
    spec.option.timestep, spec.option.gravity, spec.compiler.degree = step, mechanics.gravity, False
    spec.worldbody.add_geom(
        type=mujoco.mjtGeom.mjGEOM_PLANE, size=[9, 9, 1], quat=[1, -1, 0, 0], contype=0
    )
    bodies, places = _add_skeleton(spec, mechanics, Simulator(path, dtype="float64"))
    for shape in (pair.probe for pair in mechanics.contacts):
        centre = _in_body(shape.frame, shape.mesh.centre)
        bodies[shape.frame.body].add_geom(size=[shape.radius, 0, 0], pos=centre, conaffinity=0)
    for muscle in mechanics.muscles:
        _add_muscle(spec, bodies, places, pose, muscle)
    for motor in mechanics.motors:
        actuator = spec.add_actuator(target=motor.gauge, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        actuator.gear[0], actuator.dyntype = motor.optimal_force, mujoco.mjtDyn.mjDYN_FILTER
        actuator.dynprm[0] = motor.activation_time_constant
    for limit in mechanics.limits:
        if not mechanics.coordinates[limit.coordinate].locked:
            ends = np.array([limit.lower_limit, limit.upper_limit])
            spec.joint(limit.coordinate).range = ends - pose[limit.coordinate]
    spec.compiler.balanceinertia = True
    return spec.compile()


def _add_skeleton(spec, mechanics, simulator):
    """Each joint's axis is found by nudging its coordinate. Also returns the bodies' poses."""
    outline, nudge = mechanics.outline, 1e-6
    nudges = nudge * np.eye(len(outline.coordinates) + 1, len(outline.state_names), -1)
    poses = np.tile(np.eye(4), (len(nudges), len(outline.bodies), 1, 1))
    poses[:, :, :3] = simulator.body_poses(outline.default_state + nudges)
    poses, bodies = (
        dict(zip(outline.bodies, poses.swapaxes(0, 1), strict=True)),
        {"/ground": spec.worldbody},
    )
    for body in mechanics.bodies:
        rest, *nudged = np.linalg.inv(poses[body.joint.parent.body]) @ poses[body.path]
        turn = np.empty(4)
        mujoco.mju_mat2Quat(turn, rest[:3, :3].ravel())
        own = bodies[body.path] = bodies[body.joint.parent.body].add_body(
            pos=rest[:3, 3], quat=turn
        )
        own.mass, own.ipos, own.explicitinertial = body.mass, body.mass_center, True
        own.fullinertia = (body.inertia + 1e-6 * np.eye(3))[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]]
        twists = zip(
            outline.coordinates, (np.linalg.inv(rest) @ nudged - np.eye(4)) / nudge, strict=True
        )
        for coordinate, twist in sorted(twists, key=lambda pair: pair[0].angular):
            spin, slide = twist[[2, 0, 1], [1, 2, 0]], twist[:3, 3]
            if np.linalg.norm(spin) > 0.5:
                own.add_joint(name=coordinate.path, axis=spin, pos=np.cross(spin, slide))
            elif np.linalg.norm(slide) > 0.5:
                own.add_joint(name=coordinate.path, axis=slide, type=mujoco.mjtJoint.mjJNT_SLIDE)
    return bodies, {name: each[0] for name, each in poses.items()}


def _add_muscle(spec, bodies, places, pose, muscle):
    tendon, route = spec.add_tendon(name=muscle.path), []
    for number, point in enumerate(muscle.route.points):
        place = _in_body(point.frame, [evaluate(term, pose) for term in point.location])
        bodies[point.frame.body].add_site(name=f"{muscle.path}{number}", pos=place)
        tendon.wrap_site(f"{muscle.path}{number}")
        route.append(places[point.frame.body] @ [*place, 1])
    actuator = spec.add_actuator(target=muscle.path, trntype=mujoco.mjtTrn.mjTRN_TENDON)
    actuator.dyntype = mujoco.mjtDyn.mjDYN_MUSCLE
    actuator.gaintype, actuator.biastype = (
        mujoco.mjtGain.mjGAIN_MUSCLE,
        mujoco.mjtBias.mjBIAS_MUSCLE,
    )
    actuator.dynprm[:2] = muscle.activation_time_constant, muscle.deactivation_time_constant
    shape = [0.5, 1.5, muscle.max_isometric_force, 200, 0.5, 1.6, 10, 1.3, 1.4]
    actuator.gainprm[:9] = actuator.biasprm[:9] = shape
    middle = np.linalg.norm(np.diff(route, axis=0), axis=1).sum()
    actuator.lengthrange = middle + muscle.optimal_fiber_length * np.array([-0.5, 0.5])


def _in_body(frame, point):
    return frame.rotation @ point + frame.translation


def play_mujoco(model, controls, period):
    data, steps = mujoco.MjData(model), round(period / model.opt.timestep)
    for each in controls:
        data.ctrl = each
        mujoco.mj_step(model, data, steps)
    if not data.time > 0.999 * period * len(controls):
        raise RuntimeError("MuJoCo diverged, and began again")


def prototype_kernel():
    """Its steps a second at 1 ms, and its error in degrees, from its own script."""
    line = re.search(r"h=1 ms: .*", python("-B", "parity.py", cwd=PROTOTYPE))[0]
    rate, error = re.search(r"([\d,]+) steps/s, joint RMS (\S+)", line).groups()
    return float(rate.replace(",", "")), float(error)


def prototype_training(bfloat16, longest=900):
    """Its samples a second on its one core, and its seconds until 90% of episodes succeed.

    It reports every 30 s, so that time is interpolated. It leaves out its 8 s of start-up.
    """
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-B", "-u", "train.py", "--seconds", str(longest)]
        command += ["--save", f"{folder}/policy.pt", *["--bf16"] * bfloat16]
        with subprocess.Popen(command, cwd=PROTOTYPE, stdout=subprocess.PIPE, text=True) as run:
            found = (re.match(r" *(\d+) s +(\S+)M.*finished +(\d+)%", each) for each in run.stdout)
            reports = ([float(x) for x in each.groups()] for each in found if each)
            for before, (time, millions, success) in pairwise(reports):
                if success >= 90:
                    run.kill()
                    return 1e6 * millions / time, np.interp(
                        90, [before[2], success], [before[0], time]
                    )
    return 1e6 * millions / time, np.inf
