"""Reads an initialised OpenSim model into a plain description, or says what it cannot."""

from collections.abc import Callable
from functools import partial
from typing import Any

from osimrl.errors import UnsupportedModelError, some
from osimrl.model.contact_sets import CONTACT_FORCES
from osimrl.model.description import Joint, Mechanics
from osimrl.model.formula import FormulaError
from osimrl.model.loader import LoadedModel
from osimrl.model.opensim_api import opensim, to_array
from osimrl.model.outline import GROUND
from osimrl.model.readers import joints, muscles
from osimrl.model.readers.basics import NoEquationsError
from osimrl.model.readers.contact import read_contact
from osimrl.model.readers.motors import MOTOR_READERS
from osimrl.model.readers.muscle_curves import CurveSampler
from osimrl.model.readers.springs import SPRING_READERS, read_limit


def describe(loaded: LoadedModel) -> Mechanics:
    """Raises `UnsupportedModelError` with every component that has no equations here."""
    mechanics = Mechanics(loaded.outline, to_array(loaded.model.getGravity()), loaded.coordinates)
    loose_joints: list[tuple[Joint, Any, Any]] = []
    readers = _readers(loaded, mechanics, loose_joints)
    refused: dict[str, list[str]] = {}
    for component in filter(_affects_dynamics, loaded.components(opensim.Component)):
        kind = component.getConcreteClassName()
        try:
            if kind not in readers:
                raise NoEquationsError(kind)
            readers[kind](component)
        except (NoEquationsError, FormulaError) as error:
            refused.setdefault(str(error), []).append(component.getName())
    if not refused and (stray := _grow_tree(mechanics, loose_joints)):
        refused["a joint that closes a loop, or a ball that points towards the ground"] = stray
    balls = {path for body in mechanics.bodies for path in body.joint.ball}
    if leading := [each.getName() for leader, each in loaded.couplers.values() if leader in balls]:
        refused["a coupler that follows an angle of a ball joint"] = leading
    if refused:
        listing = "; ".join(f"{what} ({some(names)})" for what, names in refused.items())
        raise UnsupportedModelError(
            f"{loaded.path}: the compiler does not support {listing}. "
            'Use backend="opensim" to run this model in OpenSim itself.'
        )
    mechanics.couplers = {path: mechanics.couplers[path] for path in loaded.couplers}
    return mechanics


def _readers(
    loaded: LoadedModel, mechanics: Mechanics, loose_joints: list[Any]
) -> dict[str, Callable[[Any], None]]:
    """By class name. Each adds its component to the description."""

    def into(parts: list[Any], read: Callable[[Any], Any]) -> Callable[[Any], None]:
        return lambda component: parts.append(read(component))

    def contact(force: Any) -> None:
        mechanics.contacts += read_contact(force, loaded.meshes)

    def coupler(constraint: Any) -> None:
        for follower, (leader, owner) in loaded.couplers.items():
            if owner.getAbsolutePathString() == constraint.getAbsolutePathString():
                mechanics.couplers[follower] = joints.read_coupler(constraint, leader)
                return
        if not loaded.holds_still(constraint):
            raise NoEquationsError(
                "a coupler whose coordinate is locked or does not follow one other"
            )

    free = {coordinate.path for coordinate in loaded.outline.coordinates}
    joint = into(loose_joints, partial(joints.read_joint, free=free))
    millard = partial(muscles.read_millard, sampler=CurveSampler())
    return {
        **dict.fromkeys([*joints.JOINT_AXES, "CustomJoint"], joint),
        "Coordinate": _require_unprescribed,
        "CoordinateCouplerConstraint": coupler,
        "Thelen2003Muscle": into(mechanics.muscles, muscles.read_thelen),
        "Millard2012EquilibriumMuscle": into(mechanics.muscles, millard),
        "DeGrooteFregly2016Muscle": into(mechanics.muscles, muscles.read_de_groote),
        **{kind: into(mechanics.motors, read) for kind, read in MOTOR_READERS.items()},
        **{kind: into(mechanics.springs, read) for kind, read in SPRING_READERS.items()},
        "CoordinateLimitForce": into(mechanics.limits, read_limit),
        **{kind.getClassName(): contact for kind in CONTACT_FORCES},
    }


def _grow_tree(mechanics: Mechanics, waiting: list[tuple[Joint, Any, Any]]) -> list[str]:
    """Add the bodies, parents first. Returns the children of joints that do not fit a tree."""
    placed = {GROUND}
    while True:
        for index, (joint, parent, child) in enumerate(waiting):
            if joint.child.body in placed and not joint.ball:
                joint, child = joints.reversed_joint(joint), parent
            if joint.parent.body in placed and joint.child.body not in placed:
                mechanics.bodies.append(joints.read_body(opensim.Body.safeDownCast(child), joint))
                placed.add(joint.child.body)
                del waiting[index]
                break
        else:
            return [child.getName() for _, _, child in waiting]


def _affects_dynamics(component: Any) -> bool:
    if force := opensim.Force.safeDownCast(component):
        return bool(force.get_appliesForce())
    if constraint := opensim.Constraint.safeDownCast(component):
        return bool(constraint.get_isEnforced())
    if opensim.Probe.safeDownCast(component) or opensim.Controller.safeDownCast(component):
        return bool(component.getNumStateVariables())
    return bool(opensim.Joint.safeDownCast(component) or opensim.Coordinate.safeDownCast(component))


def _require_unprescribed(coordinate: Any) -> None:
    driven = coordinate.getPropertyByName("prescribed_function").size()
    if driven and coordinate.getDefaultIsPrescribed() and not coordinate.getDefaultLocked():
        raise NoEquationsError("a prescribed Coordinate")
