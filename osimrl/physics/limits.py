"""OpenSim's CoordinateLimitForce."""

from osimrl.compiler.elementary import clip
from osimrl.compiler.trace import Scalar
from osimrl.model.description import Limit


def limit_force(limit: Limit, position: Scalar, speed: Scalar) -> tuple[Scalar, Scalar]:
    """The generalised force, and the damping coefficient that is at work in it."""
    over, under = position - limit.upper_limit, limit.lower_limit - position
    upper, lower = _smooth_step(over / limit.transition), _smooth_step(under / limit.transition)
    spring = limit.lower_stiffness * lower * under - limit.upper_stiffness * upper * over
    damping = limit.damping * (upper + lower)
    return spring - damping * speed, damping


def _smooth_step(x: Scalar) -> Scalar:
    x = clip(x, 0.0, 1.0)
    return x * x * x * (10 + x * (6 * x - 15))
