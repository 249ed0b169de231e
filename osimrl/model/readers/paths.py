"""The paths of muscles, ligaments and springs."""

from typing import Any

import numpy as np

from osimrl.model.description import FunctionPath, PathPoint, PointPath, Wrap
from osimrl.model.opensim_api import concrete, number, opensim, to_array, words
from osimrl.model.readers.basics import NoEquationsError, coordinate_path, read_frame
from osimrl.model.readers.functions import read_function

_CONDITION_MARGIN = 1e-5  # OpenSim widens the range of a ConditionalPathPoint by this


def read_path(force: Any) -> PointPath | FunctionPath:
    path = concrete(force.getPath())
    if isinstance(path, opensim.FunctionBasedPath):
        return _function_path(path)
    if not isinstance(path, opensim.GeometryPath):
        raise NoEquationsError(path.getConcreteClassName())
    points = [_point(concrete(point)) for point in path.getPathPointSet()]
    wraps = [each for each in path.getWrapSet() if each.getWrapObject().get_active()]
    return PointPath(points, [_wrap(each, len(points)) for each in wraps])


def straight_path(*ends: tuple[Any, Any]) -> PointPath:
    """Between points, each a frame and a location. Such forces ignore the frame's offset."""
    return PointPath(
        [PathPoint(read_frame(frame.findBaseFrame()), to_array(at).tolist()) for frame, at in ends]
    )


def _function_path(path: Any) -> FunctionPath:
    drivers = [coordinate_path(path, name) for name in words(path, "coordinate_paths")]
    arms, speed = None, None
    if path.getPropertyByName("moment_arm_functions").size():
        arms = {
            driver: read_function(path.get_moment_arm_functions(index), drivers)
            for index, driver in enumerate(drivers)
        }
    if path.getPropertyByName("lengthening_speed_function").size():
        arguments = drivers + [f"{driver}/speed" for driver in drivers]
        speed = read_function(path.getLengtheningSpeedFunction(), arguments)
    return FunctionPath(read_function(path.getLengthFunction(), drivers), arms, speed)


def _point(point: Any) -> PathPoint:
    frame = read_frame(point.getParentFrame())
    if isinstance(point, opensim.MovingPathPoint):
        driver = point.getXCoordinate().getAbsolutePathString()
        functions = point.get_x_location(), point.get_y_location(), point.get_z_location()
        return PathPoint(frame, [read_function(each, [driver]) for each in functions], driver)
    condition = None
    if isinstance(point, opensim.ConditionalPathPoint):
        low, high = point.get_range(0) - _CONDITION_MARGIN, point.get_range(1) + _CONDITION_MARGIN
        condition = point.getCoordinate().getAbsolutePathString(), low, high
    return PathPoint(frame, to_array(point.get_location()).tolist(), condition=condition)


def _wrap(wrap: Any, points: int) -> Wrap:
    obstacle = concrete(wrap.getWrapObject())
    kind = obstacle.getConcreteClassName()
    match kind:
        case "WrapCylinder":
            size = [obstacle.get_radius(), obstacle.get_length()]
        case "WrapSphere":
            size = [obstacle.get_radius()]
        case "WrapEllipsoid":
            size = to_array(obstacle.get_dimensions()).tolist()
        case "WrapTorus":
            size = [number(obstacle, "inner_radius"), number(obstacle, "outer_radius")]
        case _:
            raise NoEquationsError(kind)
    quadrant, side = obstacle.get_quadrant().lower(), None
    if quadrant != "all":
        side = np.eye(3)["xyz".index(quadrant[-1])] * (-1 if quadrant[0] == "-" else 1)
    first, last = wrap.getStartPoint(), wrap.getEndPoint()  # from 1; less means the path's end
    return Wrap(
        frame=read_frame(obstacle.getFrame(), obstacle.getTransform()),
        shape=kind.removeprefix("Wrap").lower(),
        size=size,
        side=side,
        first=max(first, 1) - 1,
        last=min(last if last >= 1 else points, points) - 1,
        method=wrap.getMethodName().lower(),
    )
