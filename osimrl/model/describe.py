"""Reads an initialised OpenSim model into a plain description, or says what it cannot."""

import math
from dataclasses import fields, replace
from itertools import combinations, pairwise
from typing import Any

import numpy as np

from osimrl.errors import UnsupportedModelError
from osimrl.model import description as parts
from osimrl.model.loader import LoadedModel, describe_coordinate
from osimrl.model.muscle_curves import CurveSampler
from osimrl.model.opensim_api import concrete, members, number, opensim, to_array, words

_X, _Y, _Z = np.eye(3)
# For each joint: the number of the coordinate, whether it rotates, and about or along what.
_JOINT_AXES = {
    "WeldJoint": [],
    "PinJoint": [(0, True, _Z)],
    "SliderJoint": [(0, False, _X)],
    "PlanarJoint": [(1, False, _X), (2, False, _Y), (0, True, _Z)],
    "UniversalJoint": [(0, True, _X), (1, True, _Y)],
    "GimbalJoint": [(0, True, _X), (1, True, _Y), (2, True, _Z)],
}
_ROUNDING = 1e-12  # a rotation's entry this near to 0 or 1 is exact, so that its terms fold away
_CONDITION_MARGIN = 1e-5  # OpenSim widens the range of a ConditionalPathPoint by this


class _UnsupportedError(Exception):
    """Carries the words for one thing that the compiler lacks."""


def describe(loaded: LoadedModel) -> parts.Mechanics:
    """Raises `UnsupportedModelError` with every component that has no equations here."""
    return _Reader(loaded).read()


class _Reader:
    def __init__(self, loaded: LoadedModel) -> None:
        self.loaded, self._sampler = loaded, CurveSampler()
        coordinates = map(describe_coordinate, loaded.model.getCoordinateSet())
        self.mechanics = parts.Mechanics(
            outline=loaded.outline,
            gravity=to_array(loaded.model.getGravity()),
            coordinates={coordinate.path: coordinate for coordinate in coordinates},
            bodies=[],
        )

    def read(self) -> parts.Mechanics:
        readers = {
            "CustomJoint": self._joint,
            **dict.fromkeys(_JOINT_AXES, self._joint),
            "Thelen2003Muscle": self._thelen_muscle,
            "Millard2012EquilibriumMuscle": self._millard_muscle,
            "CoordinateActuator": self._motor,
            "ActivationCoordinateActuator": self._motor,
            "CoordinateLimitForce": self._limit,
            "ElasticFoundationForce": self._contact,
            "HuntCrossleyForce": self._contact,
            "Coordinate": _require_unprescribed,
        }
        refused: dict[str, list[str]] = {}
        for component in filter(_affects_dynamics, self.loaded.components(opensim.Component)):
            kind = component.getConcreteClassName()
            try:
                if kind not in readers:
                    raise _UnsupportedError(kind)
                readers[kind](component)
            except _UnsupportedError as error:
                refused.setdefault(str(error), []).append(component.getName())
        if not refused and (stray := self._sort_bodies()):
            refused["a joint that closes a loop or points towards the ground"] = stray
        if refused:
            listing = "; ".join(f"{what} ({_some(names)})" for what, names in refused.items())
            raise UnsupportedModelError(
                f"{self.loaded.path}: the compiler does not support {listing}. "
                'Use backend="opensim" to run this model in OpenSim itself.'
            )
        return self.mechanics

    def _sort_bodies(self) -> list[str]:
        """Put parents before children. Returns the bodies that do not fit a tree."""
        waiting, placed = self.mechanics.bodies, {parts.GROUND}
        self.mechanics.bodies = []
        for _ in range(len(waiting)):
            ready = [b for b in waiting if b.joint.parent.body in placed and b.path not in placed]
            if not ready:
                break
            self.mechanics.bodies.append(ready[0])
            placed.add(ready[0].path)
            waiting = [body for body in waiting if body is not ready[0]]
        return [body.path for body in waiting]

    def _joint(self, joint: Any) -> None:
        body = opensim.Body.safeDownCast(joint.getChildFrame().findBaseFrame())
        if not body:
            raise _UnsupportedError("a joint whose child is the ground")
        xx, yy, zz, xy, xz, yz = to_array(body.get_inertia())
        frames = _frame(joint.getParentFrame()), _frame(joint.getChildFrame())
        self.mechanics.bodies.append(
            parts.Body(
                path=body.getAbsolutePathString(),
                mass=body.getMass(),
                mass_center=to_array(body.getMassCenter()),
                inertia=np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]]),
                joint=parts.Joint(*frames, self._axes(joint)),
            )
        )

    def _axes(self, joint: Any) -> list[parts.Axis]:
        axes = []
        for index, rotates, direction in _JOINT_AXES.get(joint.getConcreteClassName(), []):
            coordinate = joint.get_coordinates(index).getAbsolutePathString()
            axes.append(
                parts.Axis(rotates, direction, parts.Function(coordinate, [], [0.0], [[0.0, 1.0]]))
            )
        if not isinstance(joint, opensim.CustomJoint):
            return axes
        for index in (3, 4, 5, 0, 1, 2):  # translations are in the parent frame, so they go first
            axis = joint.getSpatialTransform().getTransformAxis(index)
            drivers = [self._coordinate(name) for name in words(axis, "coordinates")]
            if len(drivers) > 1:
                raise _UnsupportedError("a TransformAxis with several coordinates")
            direction = to_array(axis.getAxis())
            amount = _function(axis.getFunction(), drivers[0] if drivers else None)
            axes.append(parts.Axis(index < 3, direction / np.linalg.norm(direction), amount))
        return axes

    def _thelen_muscle(self, muscle: Any) -> None:
        self._muscle(muscle, parts.ThelenMuscle, shortest_active_length=0.0)

    def _millard_muscle(self, muscle: Any) -> None:
        for flag in ("ignore_tendon_compliance", "ignore_activation_dynamics"):
            if getattr(muscle, f"get_{flag}")():
                raise _UnsupportedError(f"a Millard2012EquilibriumMuscle with {flag}")
        if not muscle.getUseFiberDamping():
            raise _UnsupportedError("a Millard2012EquilibriumMuscle without fiber_damping")
        shortest = muscle.getActiveForceLengthCurve().getMinActiveFiberLength()
        shortest *= muscle.getOptimalFiberLength()
        self._muscle(
            muscle,
            parts.MillardMuscle,
            shortest_active_length=shortest,
            **self._sampler.curves(muscle),
        )

    def _muscle(self, muscle: Any, kind: Any, **known: Any) -> None:
        known |= {"path": muscle.getAbsolutePathString(), "points": _path(muscle)}
        properties = {
            each.name: number(muscle, each.name) for each in fields(kind) if each.name not in known
        }
        self.mechanics.muscles.append(kind(**known, **properties))

    def _motor(self, motor: Any) -> None:
        lags = motor.hasProperty("activation_time_constant")
        self.mechanics.motors.append(
            parts.Motor(
                path=motor.getAbsolutePathString(),
                coordinate=motor.getCoordinate().getAbsolutePathString(),
                optimal_force=motor.getOptimalForce(),
                activation_time_constant=motor.get_activation_time_constant() if lags else None,
            )
        )

    def _limit(self, force: Any) -> None:
        if force.get_compute_dissipation_energy():
            raise _UnsupportedError("a CoordinateLimitForce with compute_dissipation_energy")
        coordinate = self.loaded.model.getCoordinateSet().get(force.get_coordinate())
        in_degrees = coordinate.getMotionType() == opensim.Coordinate.Rotational
        unit = math.radians(1) if in_degrees else 1.0
        self.mechanics.limits.append(
            parts.Limit(
                coordinate=coordinate.getAbsolutePathString(),
                lower_limit=force.getLowerLimit() * unit,
                upper_limit=force.getUpperLimit() * unit,
                lower_stiffness=force.getLowerStiffness() / unit,
                upper_stiffness=force.getUpperStiffness() / unit,
                damping=force.getDamping() / unit,
                transition=force.getTransition() * unit,
            )
        )

    def _contact(self, force: Any) -> None:
        shapes = []
        for parameters in members(force, "contact_parameters"):
            material = parts.Material(
                **{
                    field.name: number(parameters, field.name)
                    for field in fields(parts.Material)[:-1]
                },
                transition_velocity=force.getTransitionVelocity(),
            )
            shapes += [self._shape(force, name, material) for name in words(parameters, "geometry")]
        shapes.sort(key=lambda shape: shape.radius)
        self.mechanics.contacts += [
            parts.ContactPair(probe, surface)
            for probe, surface in combinations(shapes, 2)
            if math.isfinite(probe.radius) and probe.frame.body != surface.frame.body
        ]

    def _shape(self, force: Any, name: str, material: parts.Material) -> parts.ContactShape:
        geometry = concrete(contact_geometry(self.loaded.model, name))
        frame, mesh = _frame(geometry.getFrame(), geometry.getTransform()), None
        match force.getConcreteClassName(), geometry.getConcreteClassName():
            case _, "ContactHalfSpace":
                radius = math.inf
            case "HuntCrossleyForce", "ContactSphere":
                radius = geometry.getRadius()
            case "ElasticFoundationForce", "ContactMesh":
                mesh = self.loaded.meshes[geometry.getName()]
                radius = mesh.radius
            case law, kind:
                raise _UnsupportedError(f"{law} on a {kind}")
        return parts.ContactShape(frame, mesh, radius, material)

    def _coordinate(self, name: str) -> str:
        return str(self.loaded.model.getCoordinateSet().get(name).getAbsolutePathString())


def contact_geometry(model: Any, name: str) -> Any:
    """A contact force may refer to its geometry by path or by name."""
    path = name if model.hasComponent(name) else f"/contactgeometryset/{name}"
    return opensim.ContactGeometry.safeDownCast(model.getComponent(path))


def _affects_dynamics(component: Any) -> bool:
    if isinstance(component, opensim.Force):
        return bool(component.get_appliesForce())
    if isinstance(component, opensim.Constraint):
        return bool(component.get_isEnforced())
    if isinstance(component, opensim.Probe):
        return bool(component.getNumStateVariables())
    return isinstance(component, opensim.Joint | opensim.Coordinate)


def _require_unprescribed(coordinate: Any) -> None:
    if coordinate.getDefaultIsPrescribed() and not coordinate.getDefaultLocked():
        raise _UnsupportedError("a prescribed Coordinate")


def _some(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def _frame(frame: Any, offset: Any = None) -> parts.Frame:
    transform = frame.findTransformInBaseFrame()  # held in a name, since R() and p() point into it
    if offset is not None:
        transform = transform.compose(offset)
    rotation = np.array([[transform.R().get(i, j) for j in range(3)] for i in range(3)])
    whole = np.round(rotation)
    rotation = np.where(abs(rotation - whole) < _ROUNDING, whole, rotation)
    body = frame.findBaseFrame().getAbsolutePathString()
    return parts.Frame(body, rotation, to_array(transform.p()))


def _path(actuator: Any) -> list[parts.PathPoint]:
    path = concrete(actuator.getPath())
    if not isinstance(path, opensim.GeometryPath):
        raise _UnsupportedError(path.getConcreteClassName())
    if path.getWrapSet().getSize():
        raise _UnsupportedError("PathWrap")
    return [_path_point(concrete(point)) for point in path.getPathPointSet()]


def _path_point(point: Any) -> parts.PathPoint:
    condition = None
    if isinstance(point, opensim.MovingPathPoint):
        coordinate = point.getXCoordinate().getAbsolutePathString()
        functions = point.get_x_location(), point.get_y_location(), point.get_z_location()
        location = [_function(function, coordinate) for function in functions]
    else:
        location = [_constant(value) for value in to_array(point.get_location()).tolist()]
    if isinstance(point, opensim.ConditionalPathPoint):
        low, high = point.get_range(0) - _CONDITION_MARGIN, point.get_range(1) + _CONDITION_MARGIN
        condition = point.getCoordinate().getAbsolutePathString(), low, high
    return parts.PathPoint(_frame(point.getParentFrame()), location, condition)


def _constant(value: float) -> parts.Function:
    return parts.Function(None, [], [0.0], [[value]])


def _function(function: Any, coordinate: str | None) -> parts.Function:
    """The same function as polynomial pieces. Nothing is fitted: a spline keeps its cubics."""
    function = concrete(function)

    def value(x: float) -> float:
        return float(function.calcValue(opensim.Vector(1, x)))

    def slope(x: float) -> float:
        return float(function.calcDerivative(opensim.StdVectorInt([0]), opensim.Vector(1, x)))

    if coordinate is None or isinstance(function, opensim.Constant):
        return _constant(value(0.0))
    if isinstance(function, opensim.LinearFunction):
        return parts.Function(coordinate, [], [0.0], [[value(0.0), slope(0.0)]])
    if isinstance(function, opensim.MultiplierFunction):
        inner = _function(function.getFunction(), coordinate)
        return replace(inner, pieces=(function.getScale() * np.array(inner.pieces)).tolist())
    if isinstance(function, opensim.PiecewiseLinearFunction):
        knots = [function.getX(index) for index in range(function.getSize())]
        lines = [[value(start), slope((start + end) / 2)] for start, end in pairwise(knots)]
        return parts.Function(coordinate, knots[1:-1], knots[:-1], lines)
    if not isinstance(function, opensim.SimmSpline):
        raise _UnsupportedError(function.getConcreteClassName())
    knots = [function.getX(index) for index in range(function.getSize())]
    pieces = [[value(knots[0]), slope(knots[0]), 0.0, 0.0]]  # straight beyond both ends
    for start, end in pairwise(knots):
        span = end - start
        chord = (value(end) - value(start)) / span
        square = (3 * chord - 2 * slope(start) - slope(end)) / span
        cube = (slope(start) + slope(end) - 2 * chord) / span**2
        pieces.append([value(start), slope(start), square, cube])
    pieces.append([value(knots[-1]), slope(knots[-1]), 0.0, 0.0])
    return parts.Function(coordinate, knots, [knots[0], *knots], pieces)
