"""The reward of a gait task, and what counts as a fall. They are traced into a kernel."""

import math
from collections.abc import Iterable

from osimrl.compiler.elementary import clip, exp, sqrt
from osimrl.compiler.trace import Mask, Scalar
from osimrl.tasks.environment_file import GaitReward
from osimrl.tasks.signals import Scalars
from osimrl.tasks.walker import Walker

# Body weights on one foot, as in people who walk: upward, and forward or backward.
USUAL_PEAK_LOADS = {"y": 1.2, "x": 0.3}
WORST_IMPACT = 3.0  # body weights beyond those; a stubbed toe can give a hundred

# The walker has fallen, or lost its way for good, when its pelvis is this far from the reference's.
FALLEN_DROP = 0.25  # m
FALLEN_ANGLE = 0.8  # rad, about any axis
STRAYED = 0.6  # m, forwards or sideways

Terms = dict[str, Scalar]


def reward_terms(
    settings: GaitReward, walker: Walker, errors: Scalars, activation: Scalar, ground: Terms
) -> Terms:
    """Scores from 0 to 1, and then costs from 0 upwards."""
    squares = [error * error for error in errors]
    values, speeds = squares[: walker.size], squares[walker.size :]
    angles, offset = (
        _mean(values[k] for k in walker.angles),
        sum(values[k] for k in walker.position),
    )
    position = _closeness(
        (angles, settings.angle_width),
        (offset, settings.pelvis_offset_width),
        (values[walker.height], settings.pelvis_height_width),
    )
    if settings.leg_width:
        position *= _mean(_closeness((values[k], settings.leg_width)) for k in walker.sagittal)
    velocity = _closeness((_mean(speeds[k] for k in walker.angles), settings.speed_width))
    if settings.goal_measure == "pelvis_position":
        goal = _closeness((offset, settings.pelvis_position_width))
    else:
        goal = _closeness((sum(speeds[k] for k in walker.position), settings.pelvis_velocity_width))
    blows = (
        clip(abs(ground[f"{side}.{axis}"]) - usual, 0.0, WORST_IMPACT)
        for side in ("right", "left")
        for axis, usual in USUAL_PEAK_LOADS.items()
    )
    return {
        "imitation": position + settings.velocity_share * (velocity - position),
        "imitation_position": position,
        "imitation_velocity": velocity,
        "goal": goal,
        "effort": activation,
        "impact": sum(blows),
        "joint_rms_deg": sqrt(angles) * math.degrees(1),
    }


def total_reward(settings: GaitReward, terms: Terms, imitation_left: Scalar) -> Scalar:
    """Effort scales the reward, so that a fall never pays. Impact is taken off it, since a blow
    lasts one step and must cost more the harder it is.
    """
    imitation = settings.imitation * imitation_left
    goal = settings.goal + settings.imitation - imitation
    reward = imitation * terms["imitation"] + goal * terms["goal"]
    return reward * exp(-settings.effort * terms["effort"]) - settings.impact * terms["impact"]


def has_fallen(walker: Walker, errors: Scalars) -> Mask:
    fallen = errors[walker.height] < -FALLEN_DROP
    for rows, limit in ((walker.attitude, FALLEN_ANGLE), (walker.horizontal, STRAYED)):
        for row in rows:
            fallen |= abs(errors[row]) > limit
    return fallen


def _closeness(*misses: tuple[Scalar, float]) -> Scalar:
    """The product of exp(-squared miss / width^2), for each of these pairs."""
    return exp(-sum(squared / width**2 for squared, width in misses))


def _mean(values: Iterable[Scalar]) -> Scalar:
    listed = list(values)
    return sum(listed) / len(listed)
