"""Measures whatever a force works along: a coordinate, a path, a deflection or a thrust."""

from osimrl.compiler.trace import Scalar
from osimrl.model.description import Deflection, FunctionPath, Gauge, PointPath, Thrust
from osimrl.physics.functions import evaluate
from osimrl.physics.paths import measure_path
from osimrl.physics.skeleton import Measure, Skeleton
from osimrl.physics.spatial import dot, euler_angles, euler_rates, point_velocity


def measure(skeleton: Skeleton, gauge: Gauge) -> Measure:
    match gauge:
        case str():
            return skeleton.measure(skeleton.positions[gauge])
        case PointPath():
            return measure_path(skeleton, gauge)
        case FunctionPath():
            return _function_path(skeleton, gauge)
        case Deflection():
            return _deflection(skeleton, gauge)
        case Thrust():
            return _thrust(skeleton, gauge)


def _function_path(skeleton: Skeleton, path: FunctionPath) -> Measure:
    length = evaluate(path.length, skeleton.positions)
    slopes: dict[str, Scalar] | None = None
    if path.moment_arms is not None:
        slopes = {}
        for coordinate, term in path.moment_arms.items():
            arm = evaluate(term, skeleton.positions)
            for free, slope in measure(skeleton, coordinate).slopes.items():
                slopes[free] = slopes.get(free, 0.0) - arm * slope
    measured = skeleton.measure(length, slopes)
    if path.speed is None:
        return measured
    speeds = {f"{each}/speed": measure(skeleton, each).rate for each in skeleton.positions}
    return measured._replace(rate=evaluate(path.speed, skeleton.positions | speeds))


def _deflection(skeleton: Skeleton, deflection: Deflection) -> Measure:
    pose, columns = skeleton.relative(deflection.base, deflection.frame)
    angles, index = euler_angles(pose.rotation), deflection.index
    slopes = {
        path: [*euler_rates(angles, pose.rotation @ each[:3]), *(pose.rotation @ each[3:])][index]
        for path, each in columns.items()
    }
    return skeleton.measure([*angles, *pose.translation][index], slopes)


def _thrust(skeleton: Skeleton, thrust: Thrust) -> Measure:
    """It has slopes, but no value."""
    link, mount = skeleton.locate(thrust.frame)
    world, direction = link.world @ mount, thrust.direction.astype(object)
    if thrust.direction_in_ground:
        direction = world.rotation.T @ direction
    _, columns = skeleton.relative(thrust.base, thrust.frame)
    if thrust.point is None:
        motions = {path: column[:3] for path, column in columns.items()}
    else:
        point = thrust.point.astype(object)
        point = world.point_inward(point) if thrust.point_in_ground else point
        motions = {path: point_velocity(column, point) for path, column in columns.items()}
    return skeleton.measure(0.0, {path: dot(direction, each) for path, each in motions.items()})
