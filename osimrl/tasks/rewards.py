"""The reward of a gait task. Every array has one entry, or one column, per walker."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from osimrl.tasks.environment_file import GaitReward
from osimrl.tasks.signals import Rows, Sensed
from osimrl.tasks.walker import Walker

USUAL_PEAK_LOAD = 1.2  # body weights under one foot, as in people who walk
WORST_IMPACT = 3.0  # body weights beyond that; a stubbed toe can give a hundred

Terms = dict[str, NDArray[Any]]


def reward_terms(settings: GaitReward, walker: Walker, errors: Rows, sensed: Sensed) -> Terms:
    """Scores from 0 to 1, and then costs from 0 upwards."""
    squares = errors * errors
    values, speeds = squares[: walker.size], squares[walker.size :]
    angles, offset = values[walker.angles].mean(axis=0), values[walker.position].sum(axis=0)
    position = _closeness(angles, settings.angle_width)
    position *= _closeness(offset, settings.pelvis_offset_width)
    position *= _closeness(values[walker.height], settings.pelvis_height_width)
    if settings.leg_width:
        position *= _closeness(values[walker.sagittal], settings.leg_width).mean(axis=0)
    velocity = _closeness(speeds[walker.angles].mean(axis=0), settings.speed_width)
    if settings.goal_measure == "pelvis_position":
        goal = _closeness(offset, settings.pelvis_position_width)
    else:
        goal = _closeness(speeds[walker.position].sum(axis=0), settings.pelvis_velocity_width)
    return {
        "imitation": position + settings.velocity_share * (velocity - position),
        "imitation_position": position,
        "imitation_velocity": velocity,
        "goal": goal,
        "effort": sensed.activation,
        "impact": np.clip(sensed.foot_loads - USUAL_PEAK_LOAD, 0, WORST_IMPACT).sum(axis=0),
        "joint_rms_deg": np.degrees(np.sqrt(angles)),
    }


def total_reward(settings: GaitReward, terms: Terms, imitation_left: float) -> NDArray[Any]:
    """Effort scales the reward, so that a fall never pays. Impact is taken off it, since a blow
    lasts one step and must cost more the harder it is.
    """
    imitation = settings.imitation * imitation_left
    goal = settings.goal + settings.imitation - imitation
    reward = imitation * terms["imitation"] + goal * terms["goal"]
    reward *= np.exp(-settings.effort * terms["effort"])
    return np.asarray(reward - settings.impact * terms["impact"])


def _closeness(squared_miss: NDArray[Any], width: float) -> NDArray[Any]:
    return np.asarray(np.exp(squared_miss * (-1 / width**2)))
