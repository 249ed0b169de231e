"""Moves gait cycles onto a model and its ground: an even slope, stairs, or any track.

Phase 0 of a cycle is the landing of the right foot, and the left lands half a cycle later.
"""

from dataclasses import replace

import numpy as np
from scipy.interpolate import CubicSpline

from osimrl import terrain
from osimrl.model.outline import Array
from osimrl.motion.cycle import Cycle, Track
from osimrl.motion.fitting import Walk, fit
from osimrl.motion.footwork import Footwork, footwork_for, plan_footholds, toes_on_stair
from osimrl.motion.landmarks import Landmarks
from osimrl.motion.profile import Profile

_TRACK_SAMPLES = 25  # per step


def fit_to_slope(
    cycle: Cycle, landmarks: Landmarks, slope: float = 0.0, footwork: Footwork | None = None
) -> Cycle:
    """On a plane through the origin that rises by `slope` a metre. Steps keep their advance."""
    advance = cycle.stride[landmarks.names.index("pelvis_tx")] / 2
    profile = Profile(np.array([-10.0, 10.0]), slope * np.array([-10.0, 10.0]))
    return _fit_cycle(cycle, landmarks, profile, 0.5, advance, footwork or footwork_for(slope))


def fit_to_stairs(cycle: Cycle, landmarks: Landmarks, rise: float, run: float) -> Cycle:
    """Step over step, with the right foot landing on the second stair."""
    profile, toes = Profile.of(terrain.stairs(rise, run, 8)), run + toes_on_stair(rise, run)
    return _fit_cycle(cycle, landmarks, profile, toes, run, footwork_for(np.sign(rise)))


def fit_to_track(cycles: list[Cycle], landmarks: Landmarks, profile: Profile) -> Track:
    """Plan footholds along any ground, and give each step the cycle that suits it best."""
    along = [landmarks.names.index(f"pelvis_t{axis}") for axis in "xy"]
    usual = np.array([cycle.stride[along] / 2 for cycle in cycles])
    footholds, gaits = plan_footholds(profile, usual, max(landmarks.foot_lengths))
    footworks = [footwork_for(usual[gait, 1] / usual[gait, 0]) for gait in gaits]
    durations = np.array([cycles[gait].duration / 2 for gait in gaits[2:]])
    # A loose hold on the angles, since these steps are not the recorded ones.
    footworks = [replace(f, angle_scale=max(f.angle_scale, np.radians(4))) for f in footworks]
    walk = Walk(profile, footholds, footworks, durations)

    def blended(progress: Array) -> Array:
        """A step is most like its own gait as it ends, and fades into the next one's."""
        poses = np.zeros((len(progress), len(landmarks.names)))
        for number, cycle in enumerate(cycles):
            share = _smoothly(progress, (gaits[2:] == number).astype(float), 0.75)
            poses += share[:, None] * cycle.at(progress / 2)[0]
        return _over_the_feet(poses, progress, walk, landmarks)

    weights = fit(walk, blended(walk.progress), landmarks)
    # The last step leads nowhere and looks like no other, and a critic would run wild on it.
    progress = np.arange((len(durations) - 1) * _TRACK_SAMPLES) / _TRACK_SAMPLES
    time = np.interp(progress, np.arange(len(durations) + 1), np.cumsum([0, *durations]))
    return Track(time, progress / 2, blended(progress) + walk.spline(progress) @ weights)


def _fit_cycle(
    cycle: Cycle,
    landmarks: Landmarks,
    profile: Profile,
    toes: float,
    advance: float,
    footwork: Footwork,
) -> Cycle:
    footholds, stride = toes + advance * np.arange(-1, 3), np.zeros(len(cycle.stride))
    stride[landmarks.names.index("pelvis_tx")] = 2 * advance
    stride[landmarks.names.index("pelvis_ty")] = np.diff(profile.height(footholds[1::2]))[0]
    walk = Walk(profile, footholds, [footwork] * 4, np.full(2, cycle.duration / 2), stride)

    def recorded(progress: Array) -> Array:
        return _over_the_feet(cycle.at(progress / 2)[0], progress, walk, landmarks)

    weights, progress = fit(walk, recorded(walk.progress), landmarks), 2 * cycle.phases
    return Cycle(cycle.duration, recorded(progress) + walk.spline(progress) @ weights, stride)


def _over_the_feet(poses: Array, progress: Array, walk: Walk, landmarks: Landmarks) -> Array:
    """The poses, with a first guess of the pelvis's path in place of the recorded one."""
    feet = np.column_stack([walk.footholds, walk.profile.height(walk.footholds)])
    between = CubicSpline(np.arange(len(feet) - 1), (feet[1:] + feet[:-1]) / 2, bc_type="natural")
    x, y = between(progress).T
    path = {
        "pelvis_tx": x - 0.1,
        "pelvis_ty": y + landmarks.standing_height - 0.03,
        "pelvis_tz": 0 * x,
    }
    return np.column_stack([path.get(name, poses[:, k]) for k, name in enumerate(landmarks.names)])


def _smoothly(at: Array, values: Array, first: float) -> Array:
    """Passes through the values at `first`, `first` + 1 and so on, and is level at each."""
    whole, share = np.divmod(np.clip(at - first, 0, len(values) - 1), 1)
    eased = whole + share**3 * (10 + share * (6 * share - 15))
    return np.interp(eased, np.arange(len(values)), values)
