"""Passive forces: anything with a law, and OpenSim's CoordinateLimitForce."""

from osimrl.compiler.derivatives import gradient, variable
from osimrl.compiler.elementary import clip, maximum
from osimrl.compiler.trace import Scalar
from osimrl.model.description import Limit, Spring
from osimrl.physics.dynamics import Loads
from osimrl.physics.functions import evaluate
from osimrl.physics.gauges import measure
from osimrl.physics.skeleton import Skeleton


def add_spring(loads: Loads, skeleton: Skeleton, spring: Spring) -> Scalar:
    """Returns the power that its damping dissipates."""
    measures = {name: measure(skeleton, gauge) for name, gauge in spring.gauges.items()}
    variables: dict[str, Scalar] = {}
    for name, each in measures.items():
        for label, value in ((name, each.value), (f"{name}dot", each.rate)):
            variables[label] = variable(label, value)
    power: Scalar = 0.0
    for name, law in spring.laws.items():
        force = evaluate(law, variables)
        damping = -gradient(force).get(f"{name}dot", 0.0)
        loads.add(measures[name], force, maximum(damping, 0.0))
        power += damping * measures[name].rate * measures[name].rate
    return power


def add_limit(loads: Loads, skeleton: Skeleton, limit: Limit) -> None:
    joint = measure(skeleton, limit.coordinate)
    over, under = joint.value - limit.upper_limit, limit.lower_limit - joint.value
    upper, lower = _smooth_step(over / limit.transition), _smooth_step(under / limit.transition)
    spring = limit.lower_stiffness * lower * under - limit.upper_stiffness * upper * over
    damping = limit.damping * (upper + lower)
    loads.add(joint, spring - damping * joint.rate, damping)


def _smooth_step(x: Scalar) -> Scalar:
    x = clip(x, 0.0, 1.0)
    return x * x * x * (10 + x * (6 * x - 15))
