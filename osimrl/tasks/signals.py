"""Everything that an agent of a gait task could observe, by name. It is traced into a kernel."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from osimrl.compiler.elementary import clip, floor, sincos
from osimrl.compiler.trace import Scalar
from osimrl.model.outline import Outline, Parameter

# Body weights. A stubbed toe gives spikes a hundred times this, which would swamp input statistics.
FORCE_SENSOR_RANGE = 2.0

Scalars = Sequence[Scalar]


class Body(NamedTuple):
    """What a simulator knows of one walker, in the orders of its outline."""

    state: Scalars
    controls: Scalars
    parameters: Scalars
    tendons: Scalars  # N
    contacts: Scalars  # x, y and z of each contact body in turn, in N
    fatigued: Scalars  # the share of each muscle; empty if they do not tire


def ground_forces(outline: Outline, body: Body) -> dict[str, Scalar]:
    """In body weights, as "right.x" and so on."""
    forces: dict[str, Scalar] = {f"{s}.{axis}": 0.0 for s in ("right", "left") for axis in "xyz"}
    each_body = np.reshape(np.array(body.contacts, object), (-1, 3))
    for position, force in zip(outline.contact_bodies.values(), each_body, strict=True):
        for axis, part in zip("xyz", force, strict=True):
            forces[f"{'left' if position[2] < 0 else 'right'}.{axis}"] += part / outline.weight
    return forces


def mean_activation(outline: Outline, body: Body) -> Scalar:
    """A muscle without activation dynamics is as active as its control."""
    state = dict(zip(outline.state_names, body.state, strict=True))
    activations = [
        state.get(f"{control.path}/activation", value)
        for control, value in zip(outline.controls, body.controls, strict=True)
        if control.optimal_fiber_length
    ]
    return sum(activations, 0.0) / max(len(activations), 1)


def signals(outline: Outline, body: Body, errors: Scalars, phase: Scalar) -> dict[str, Scalar]:
    """`errors` are the coordinates' values and speeds, less the reference's."""
    state = dict(zip(outline.state_names, body.state, strict=True))
    factors = dict(zip(outline.parameters, body.parameters, strict=True))
    controls = {each.name: x for each, x in zip(outline.controls, body.controls, strict=True)}
    speeds = {each.name: state[f"{each.path}/speed"] for each in outline.coordinates}
    activations = {
        each.name: state[name]
        for each in outline.controls
        if (name := f"{each.path}/activation") in state
    }
    motors = [c for c in outline.controls if c.name in activations and c.coordinate in speeds]
    torques = {
        m.name: activations[m.name] * m.optimal_force * factors[Parameter("optimal_force", m.path)]
        for m in motors
    }
    muscles = outline.muscles
    groups = {
        "angle": {c.name: state[f"{c.path}/value"] for c in outline.coordinates if c.angular},
        "speed": speeds,
        "activation": activations,
        "fiber_length": {
            each.name: state[name] / each.optimal_fiber_length
            for each in muscles
            if (name := f"{each.path}/fiber_length") in state and each.optimal_fiber_length
        },
        "tendon_force": {
            each.name: force / each.optimal_force if each.optimal_force else 0.0
            for each, force in zip(muscles, body.tendons, strict=True)
        },
        "ground_force": {
            name: clip(force, -FORCE_SENSOR_RANGE, FORCE_SENSOR_RANGE)
            for name, force in ground_forces(outline, body).items()
        },
        "torque": torques,
        "power": {each.name: torques[each.name] * speeds[str(each.coordinate)] for each in motors},
        "control": {each.name: controls[each.name] for each in motors},
        "position_error": dict(zip(speeds, errors[: len(speeds)], strict=True)),
        "speed_error": dict(zip(speeds, errors[len(speeds) :], strict=True)),
        "clock": dict(zip(("sin", "cos"), sincos(math.tau * (phase - floor(phase))), strict=True)),
        "capacity": {m.name: 1 - share for m, share in zip(muscles, body.fatigued, strict=False)},
    }
    return {f"{group}.{name}": x for group, each in groups.items() for name, x in each.items()}
