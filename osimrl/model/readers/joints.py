"""Joints with the bodies that they carry, and the constraints that couple coordinates."""

from typing import Any

import numpy as np

from osimrl.model.description import Axis, Body, Joint
from osimrl.model.formula import Term
from osimrl.model.opensim_api import number, opensim, to_array, words
from osimrl.model.readers.basics import NoEquationsError, coordinate_path, read_frame
from osimrl.model.readers.functions import read_function

_X, _Y, _Z = np.eye(3)
_TURNS = [(0, True, _X), (1, True, _Y), (2, True, _Z)]
# For each joint: the number of the coordinate, whether it rotates, and about or along what.
JOINT_AXES = {
    "WeldJoint": [],
    "PinJoint": [(0, True, _Z)],
    "SliderJoint": [(0, False, _X)],
    "PlanarJoint": [(1, False, _X), (2, False, _Y), (0, True, _Z)],
    "UniversalJoint": _TURNS[:2],
    "GimbalJoint": _TURNS,
    "BallJoint": _TURNS,
    "FreeJoint": [(3, False, _X), (4, False, _Y), (5, False, _Z), *_TURNS],
}


def read_joint(joint: Any, free: set[str]) -> tuple[Joint, Any, Any]:
    """The joint, and the OpenSim frames that its parent and its child are fixed to."""
    axes = _custom_axes(joint) if isinstance(joint, opensim.CustomJoint) else _plain_axes(joint)
    ball: list[str] = []
    if isinstance(joint, opensim.BallJoint | opensim.FreeJoint) and _spins_freely(joint, free):
        axes, ball = axes[:-3], [str(axis.amount) for axis in axes[-3:]]
    parent, child = joint.getParentFrame(), joint.getChildFrame()
    excess = _excess(joint) if isinstance(joint, opensim.CustomJoint) else []
    described = Joint(read_frame(parent), read_frame(child), axes, ball, excess)
    return described, parent.findBaseFrame(), child.findBaseFrame()


def reversed_joint(joint: Joint) -> Joint:
    """The same joint, as seen from its child."""
    axes = [Axis(axis.rotates, -axis.direction, axis.amount) for axis in reversed(joint.axes)]
    return Joint(joint.child, joint.parent, axes, [])


def read_body(body: Any, joint: Joint) -> Body:
    xx, yy, zz, xy, xz, yz = to_array(body.get_inertia())
    return Body(
        path=body.getAbsolutePathString(),
        mass=body.getMass(),
        mass_center=to_array(body.getMassCenter()),
        inertia=np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]]),
        joint=joint,
    )


def read_coupler(coupler: Any, leader: str) -> Term:
    return "*", number(coupler, "scale_factor"), _curved(coupler.getFunction(), [leader])


def _curved(function: Any, drivers: list[str]) -> Term:
    """A function whose second derivative matters."""
    kind = function.getConcreteClassName()
    if kind in ("MultivariatePolynomialFunction", "ExpressionBasedFunction"):
        raise NoEquationsError(f"a {kind} in a joint, since OpenSim lacks its second derivative")
    return read_function(function, drivers)


def _plain_axes(joint: Any) -> list[Axis]:
    return [
        Axis(rotates, direction, joint.get_coordinates(index).getAbsolutePathString())
        for index, rotates, direction in JOINT_AXES[joint.getConcreteClassName()]
    ]


def _custom_axes(joint: Any) -> list[Axis]:
    axes = []
    for index in (3, 4, 5, 0, 1, 2):  # translations are in the parent frame, so they go first
        axis = joint.getSpatialTransform().getTransformAxis(index)
        drivers = [coordinate_path(joint, name) for name in words(axis, "coordinates")]
        direction = to_array(axis.getAxis())
        amount = _curved(axis.getFunction(), drivers)
        axes.append(Axis(index < 3, direction / np.linalg.norm(direction), amount))
    return axes


def _excess(joint: Any) -> list[tuple[int, int, float]]:
    """Simbody's Coriolis terms assume that a joint's k-th coordinate drives its k-th rotation.

    A knee whose flexion also drives its other rotations breaks that. We keep OpenSim's result.
    """
    names = [joint.get_coordinates(index).getName() for index in range(joint.numCoordinates())]
    transform = joint.getSpatialTransform()
    drivers = [words(transform.getTransformAxis(index), "coordinates") for index in range(3)]
    first, second, third = (names.index(each[0]) if each else None for each in drivers)
    weights = [(0, 1, (first == 0) - 1), (2, 1, third == 0)]
    weights += [(0, 2, -(first == 2)), (1, 2, -(second == 2))]
    return [(one, other, float(weight)) for one, other, weight in weights if weight]


def _spins_freely(joint: Any, free: set[str]) -> bool:
    """False if locks make the joint a pin or a weld, whose speeds are plain rates."""
    angles = [joint.get_coordinates(index) for index in range(3)]
    loose = [k for k, angle in enumerate(angles) if angle.getAbsolutePathString() in free]
    if len(loose) == 3:
        return True
    held = [angle for k, angle in enumerate(angles) if k not in loose]
    tilted = loose and any(angle.getDefaultValue() for angle in angles[: loose[0]])
    if len(loose) == 2 or tilted or not all(angle.getDefaultLocked() for angle in held):
        raise NoEquationsError(f"a {joint.getConcreteClassName()} with some angles held")
    return False
