"""Where and when the feet touch the ground. All of these numbers are ours."""

from dataclasses import dataclass

import numpy as np

from osimrl.errors import InputError
from osimrl.model.outline import Array
from osimrl.motion.profile import Profile

STAIR_SLOPE = 0.25  # a step that is steeper than this is one on stairs

# How far from the centres of heel and toes a riser and a drop must be, in m.
_RISER_BEHIND, _RISER_AHEAD, _DROP_BEHIND, _DROP_AHEAD = 0.08, 0.07, 0.03, 0.04
_GRID, _SHORTEST_STEP, _LONGEST_STEP, _HIGHEST_STEP = 0.01, 0.2, 0.9, 0.3  # m
_BUMP = 0.012  # m of unevenness under a foot that counts as one unit of cost


@dataclass(frozen=True)
class Footwork:
    """What a foot does around its landing. Times are shares of a stride, from that landing."""

    heel_down: tuple[float, float]
    toes_down: tuple[float, float]
    clearance: float  # m, in the middle of the swing before
    angle_scale: float  # rad; the smaller, the closer a fit stays to the recording


def level_footwork(foot_off: float = 0.6) -> Footwork:
    return Footwork((0.0, 0.3), (0.15, foot_off - 0.03), 0.02, np.radians(1.5))


def footwork_for(slope: float) -> Footwork:
    if slope > STAIR_SLOPE:
        return Footwork((0.03, 0.38), (0.0, 0.6), 0.05, np.radians(5))
    if slope < -STAIR_SLOPE:
        return Footwork((0.12, 0.35), (0.0, 0.6), 0.035, np.radians(5))
    if abs(slope) > 0.03:
        return Footwork((0.0, 0.33), (0.12, 0.58), 0.025, np.radians(3))
    return level_footwork()


def toes_on_stair(rise: float, run: float) -> float:
    """How far along a tread the toes land."""
    return run - min(_RISER_AHEAD if rise > 0 else _DROP_AHEAD, run / 3)


def plan_footholds(profile: Profile, usual_steps: Array, foot_length: float) -> tuple[Array, Array]:
    """The x of the toes at each landing, and the number of the usual step that leads to it.

    `usual_steps` has the advance and rise of each gait. The walk starts near x = 0, and is the
    cheapest by how far its steps are from a usual one and how uneven its footholds are.
    """
    x = np.arange(0, profile.x[-1] - 2 * _RISER_AHEAD, _GRID)
    y = profile.height(x)
    offsets = np.arange(-foot_length - _RISER_BEHIND, _RISER_AHEAD + 1e-9, _GRID / 2)
    slopes = np.clip((y - profile.height(x - foot_length)) / foot_length, -STAIR_SLOPE, STAIR_SLOPE)
    above_sole = profile.height(x[:, None] + offsets) - y[:, None] - slopes[:, None] * offsets
    borne = (offsets > -foot_length - _DROP_BEHIND) & (offsets < _DROP_AHEAD)
    unevenness = np.where(borne, abs(above_sole), np.maximum(above_sole, 0))
    standing_costs = np.sum((unevenness / _BUMP) ** 2, axis=1) / len(offsets) * 4

    reaches = np.arange(round(_SHORTEST_STEP / _GRID), round(_LONGEST_STEP / _GRID))
    totals = np.where(x < 0.3, standing_costs, np.inf)
    before, gaits = np.full(len(x), -1), np.zeros(len(x), int)
    for here in range(round(0.3 / _GRID), len(x)):
        there = here - reaches[reaches <= here]
        advance, rise = (x[here] - x[there])[:, None], (y[here] - y[there])[:, None]
        costs = (5 * (advance / usual_steps[:, 0] - 1)) ** 2 + (
            (rise - usual_steps[:, 1]) / 0.05
        ) ** 2
        costs = np.where(abs(rise) > _HIGHEST_STEP, np.inf, costs + totals[there, None])
        best, gaits[here] = np.unravel_index(costs.argmin(), costs.shape)
        totals[here], before[here] = costs.min() + standing_costs[here], there[best]
    reached = np.flatnonzero(np.isfinite(totals))
    if not len(reached) or x[reached[-1]] < 4 * _LONGEST_STEP:
        raise InputError(
            f"a walk along +x from the origin needs {4 * _LONGEST_STEP:g} m of ground at z = 0, "
            f"with no gap and no step higher than {_HIGHEST_STEP} m"
        )
    last = reached[x[reached] > x[reached[-1]] - _LONGEST_STEP]
    path = [last[totals[last].argmin()]]
    while before[path[-1]] >= 0:
        path.append(before[path[-1]])
    gaits[path[-1]] = gaits[path[-2]]
    return x[path[::-1]], gaits[path[::-1]]
