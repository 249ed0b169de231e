"""Passive forces: springs, ligaments, bushings and joint limits.

Each law gives the force that widens its gauge, so a tension is negative.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from osimrl.model.description import Deflection, Gauge, Limit, Spring
from osimrl.model.formula import Term, formula
from osimrl.model.opensim_api import concrete, number, opensim, to_array
from osimrl.model.readers.basics import NoEquationsError, coordinate_path, named_frame, read_frame
from osimrl.model.readers.functions import SMOOTH_STEP, read_function
from osimrl.model.readers.paths import read_path, straight_path

_DEFLECTIONS = [f"{kind}_{axis}" for kind in ("theta", "delta") for axis in "xyz"]


def read_limit(force: Any) -> Limit:
    if force.get_compute_dissipation_energy():
        raise NoEquationsError("a CoordinateLimitForce with compute_dissipation_energy")
    coordinate = force.getModel().getCoordinateSet().get(force.get_coordinate())
    unit = math.radians(1) if coordinate.getMotionType() == opensim.Coordinate.Rotational else 1.0
    return Limit(
        coordinate=coordinate.getAbsolutePathString(),
        lower_limit=force.getLowerLimit() * unit,
        upper_limit=force.getUpperLimit() * unit,
        lower_stiffness=force.getLowerStiffness() / unit,
        upper_stiffness=force.getUpperStiffness() / unit,
        damping=force.getDamping() / unit,
        transition=force.getTransition() * unit,
    )


def _along(gauge: Gauge, force: Any, law: str, *properties: str, **terms: Term) -> Spring:
    """A force along one gauge x. Its law may use the named properties of the OpenSim force."""
    terms |= {name: number(force, name) for name in properties}
    return Spring({"x": gauge}, {"x": formula(law, x="x", xdot="xdot", **terms)})


def _generalized(force: Any) -> Spring:
    law = "-stiffness * (x - rest_length) - viscosity * xdot"
    gauge = coordinate_path(force, force.get_coordinate())
    return _along(gauge, force, law, "stiffness", "rest_length", "viscosity")


def _path_spring(force: Any) -> Spring:
    law = "-stiffness * max(x - resting_length, 0) * (1 + dissipation * xdot)"
    return _along(read_path(force), force, law, "stiffness", "resting_length", "dissipation")


def _point_to_point(force: Any) -> Spring:
    ends = (force.getBody1(), force.getPoint1()), (force.getBody2(), force.getPoint2())
    law = "-stiffness * (x - rest_length)"
    return _along(straight_path(*ends), force, law, "stiffness", "rest_length")


def _ligament(force: Any) -> Spring:
    curve = read_function(force.get_force_length_curve(), [("/", "x", force.getRestingLength())])
    law = "-pcsa_force * curve * (1 - step(resting_length - x))"
    return _along(read_path(force), force, law, "pcsa_force", "resting_length", curve=curve)


def _blankevoort(force: Any) -> Spring:
    law = f"""-(elastic + damping_coefficient * max(xdot, 0) / slack_length * {SMOOTH_STEP});
        elastic = linear_stiffness * (toe * toe / (2 * transition_strain) + strain - toe);
        s = min(100 * strain, 1);
        toe = min(strain, transition_strain);
        strain = max(x / slack_length - 1, 0)"""
    properties = "linear_stiffness", "transition_strain", "damping_coefficient", "slack_length"
    return _along(read_path(force), force, law, *properties)


def _coordinate_expression(force: Any) -> Spring:
    law = formula(force.get_expression(), q="x", qdot="xdot")
    return Spring({"x": coordinate_path(force, force.get_coordinate())}, {"x": law})


def _point_to_point_expression(force: Any) -> Spring:
    bodies = [named_frame(force, name) for name in (force.getBody1Name(), force.getBody2Name())]
    gauge = straight_path(*zip(bodies, (force.getPoint1(), force.getPoint2()), strict=True))
    tension = formula(force.get_expression(), d="x", ddot="xdot")
    return _along(gauge, force, "-tension", tension=tension)


def _bushing(force: Any, resistances: Sequence[Term]) -> Spring:
    frames = [read_frame(concrete(force.getConnectee(f"frame{end}"))) for end in (1, 2)]
    dampings = _six(force, "damping")
    laws = {
        name: formula("-elastic - damping * rate", elastic=each, damping=damping, rate=f"{name}dot")
        for name, each, damping in zip(_DEFLECTIONS, resistances, dampings, strict=True)
    }
    return Spring({name: Deflection(frames[0], frames[1], k) for k, name in enumerate(laws)}, laws)


def _linear_bushing(force: Any) -> Spring:
    pairs = zip(_six(force, "stiffness"), _DEFLECTIONS, strict=True)
    spring = _bushing(force, [("*", stiffness, name) for stiffness, name in pairs])
    return replace(spring, lost_energy=f"{force.getAbsolutePathString()}/dissipated_energy")


def _expression_bushing(force: Any) -> Spring:
    names = {name: name for name in _DEFLECTIONS}
    texts = [getattr(force, f"get_{kind}{axis}_expression")() for kind in "MF" for axis in "xyz"]
    return _bushing(force, [formula(text, **names) for text in texts])


def _function_bushing(force: Any) -> Spring:
    functions = {
        name: getattr(force, f"get_{'m' if 'theta' in name else 'f'}_{name[-1]}_{name}_function")()
        for name in _DEFLECTIONS
    }
    return _bushing(force, [read_function(each, [name]) for name, each in functions.items()])


def _six(force: Any, quantity: str) -> list[float]:
    vectors = [
        getattr(force, f"get_{kind}_{quantity}")() for kind in ("rotational", "translational")
    ]
    return [value for vector in vectors for value in to_array(vector).tolist()]


SPRING_READERS = {
    "SpringGeneralizedForce": _generalized,
    "PathSpring": _path_spring,
    "PointToPointSpring": _point_to_point,
    "Ligament": _ligament,
    "Blankevoort1991Ligament": _blankevoort,
    "ExpressionBasedCoordinateForce": _coordinate_expression,
    "ExpressionBasedPointToPointForce": _point_to_point_expression,
    "BushingForce": _linear_bushing,
    "ExpressionBasedBushingForce": _expression_bushing,
    "FunctionBasedBushingForce": _function_bushing,
}
