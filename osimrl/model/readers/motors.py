"""Actuators whose force is their control times a constant."""

from typing import Any

import numpy as np

from osimrl.model.description import Gauge, Motor, Thrust
from osimrl.model.opensim_api import to_array
from osimrl.model.outline import Array
from osimrl.model.readers.basics import NoEquationsError, named_frame, read_frame
from osimrl.model.readers.paths import read_path, straight_path


def _motor(motor: Any, gauge: Gauge, sign: float = 1.0) -> Motor:
    lags = motor.hasProperty("activation_time_constant")
    lag = motor.get_activation_time_constant() if lags else None
    return Motor(motor.getAbsolutePathString(), gauge, sign * motor.getOptimalForce(), lag)


def _on_coordinate(motor: Any) -> Motor:
    return _motor(motor, motor.getCoordinate().getAbsolutePathString())


def _on_path(motor: Any) -> Motor:
    return _motor(motor, read_path(motor), sign=-1.0)


def _between_points(motor: Any) -> Motor:
    if motor.getPointsAreGlobal():
        raise NoEquationsError("a PointToPointActuator with points_are_global")
    first, second = named_frame(motor, motor.get_bodyA()), named_frame(motor, motor.get_bodyB())
    return _motor(motor, straight_path((first, motor.getPointA()), (second, motor.getPointB())))


def _at_point(motor: Any) -> Motor:
    thrust = Thrust(
        frame=read_frame(named_frame(motor, motor.get_body())),
        base=read_frame(motor.getModel().getGround()),
        direction=_unit(motor.get_direction()),
        direction_in_ground=motor.get_force_is_global(),
        point=to_array(motor.get_point()),
        point_in_ground=motor.get_point_is_global(),
    )
    return _motor(motor, thrust)


def _about_axis(motor: Any) -> Motor:
    frames = read_frame(motor.getBodyA()), read_frame(motor.getBodyB())
    return _motor(motor, Thrust(*frames, _unit(motor.getAxis()), motor.getTorqueIsGlobal(), None))


def _unit(vector: Any) -> Array:
    direction = to_array(vector)
    return direction / np.linalg.norm(direction)


MOTOR_READERS = {
    "CoordinateActuator": _on_coordinate,
    "ActivationCoordinateActuator": _on_coordinate,
    "PathActuator": _on_path,
    "PointToPointActuator": _between_points,
    "PointActuator": _at_point,
    "TorqueActuator": _about_axis,
}
