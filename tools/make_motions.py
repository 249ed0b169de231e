"""Derives the gait cycles in motions/ from recordings: python tools/make_motions.py DATA

DATA is a folder with the recordings that motions/README.md names.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from osimrl.files import bundled
from osimrl.model.describe import describe
from osimrl.model.loader import LoadedModel
from osimrl.motion.cycle import Cycle
from osimrl.motion.files import read_motion
from osimrl.motion.footwork import level_footwork
from osimrl.motion.landmarks import Landmarks
from osimrl.motion.retarget import fit_to_slope, fit_to_stairs

FOLDER = Path(__file__).parent.parent / "motions"
LEG_LENGTH, GRAVITY = 0.89, 9.80665  # m from the front of the pelvis to the ankle; m/s^2

# From Schwartz 2008: dimensionless cadence and step length, and foot-off as a share of the cycle.
SPEEDS = {
    "very_slow": ("VerySlow", 0.337, 0.510, 0.68),
    "slow": ("Slow", 0.455, 0.640, 0.62),
    "free": ("Free", 0.565, 0.760, 0.59),
    "fast": ("Fast", 0.662, 0.850, 0.58),
    "very_fast": ("VeryFast", 0.758, 0.922, 0.56),
}
# Ours: the slow walk with shorter steps and bent legs. How deep (1 is CROUCH), and clearance in m.
CROUCHES = {"crouched": (1.0, 0.08), "high_stepping": (0.7, 0.22)}
CROUCH = {"pelvis_tilt": -6, "hip_flexion": 28, "knee_angle": -38, "ankle_angle": 12}  # degrees

CAMARGO = "camargo_stairs_ramp/camargo_{}.csv"
CAMARGO_ANKLE_OFFSET = np.radians(13.6)  # of subject AB06's recordings, towards dorsiflexion
# Single strides, from foot-off of the right leg: the file, the leg to use, and its seconds.
STRIDES = {
    "stairs_up": [
        ("rug_imitation/Stairs_Up_RAD.mot", "r", 1.27, 3.56),
        (CAMARGO.format("ab08_stairascent_walk-stairascent"), "r", 0, np.inf),
    ],
    "stairs_down": [
        (CAMARGO.format("ab06_stairdescent_walk-stairdescent"), side, 0, np.inf) for side in "rl"
    ],
    "ramp_up": [(CAMARGO.format("ab06_slopeascent_walk-rampascent"), s, 0, np.inf) for s in "rl"],
    "ramp_down": [
        (CAMARGO.format("ab06_slopedescent_walk-rampdescent"), "r", 0, np.inf),
        (CAMARGO.format("ab06_slopedescent_rampdescent-walk"), "l", 0, np.inf),
    ],
}
DURATIONS = {"stairs_up": 1.4, "stairs_down": 1.25, "ramp_up": 1.25, "ramp_down": 1.2}  # s
SWING = 0.38  # the share of a cycle before the foot lands
RAMP_STRIDE, RAMP_SLOPE = 1.25, np.tan(np.radians(7.5))  # m forwards

LEG = ["hip_flexion", "hip_adduction", "knee_angle", "ankle_angle"]
PHASES = np.linspace(0, 1, 100, endpoint=False)


def both_legs(right, names):
    """Poses in which the left leg repeats the right half a cycle later, over an even pelvis."""
    later = {name: np.roll(values, len(values) // 2) for name, values in right.items()}
    columns = {f"{joint}_r": right[joint] for joint in LEG}
    columns |= {f"{joint}_l": later[joint] for joint in LEG}
    columns["pelvis_tilt"] = (right["pelvis_tilt"] + later["pelvis_tilt"]) / 2
    columns["pelvis_list"] = (right["pelvis_list"] - later["pelvis_list"]) / 2
    return np.column_stack([columns.get(name, 0 * PHASES) for name in names])


def level_cycle(curves, cadence, step_length, names):
    def mean_curve(joint, axis):
        percent, low, high = np.transpose(curves[f"{joint}Angles"][axis])
        angles = np.radians((low + high) / 2)[:, None]
        return Cycle.from_samples(percent, angles, np.zeros(1)).poses[:, 0]

    tilt = mean_curve("Pelvis", "X")  # forward is positive, and the model's 0 is this gait's mean
    right = {
        "pelvis_tilt": tilt.mean() - tilt,
        "pelvis_list": -mean_curve("Pelvis", "Y"),
        "hip_flexion": mean_curve("Hip", "X") - tilt.mean(),
        "hip_adduction": mean_curve("Hip", "Y"),
        "knee_angle": -mean_curve("Knee", "X"),
        "ankle_angle": mean_curve("Ankle", "X"),
    }
    poses, stride = both_legs(right, names), np.zeros(len(names))
    forward = names.index("pelvis_tx")
    stride[forward] = 2 * step_length * LEG_LENGTH
    poses[:, forward], poses[:, names.index("pelvis_ty")] = stride[forward] * PHASES, 0.95
    return Cycle(2 / (cadence * np.sqrt(GRAVITY / LEG_LENGTH)), poses, stride)


def sloping_cycle(data, name, names):
    joints = ["pelvis_tilt", "pelvis_list", *LEG]
    strides = []
    for file, side, start, end in STRIDES[name]:
        motion = read_motion(data / file, degrees=False)
        rows = (start <= motion.time) & (motion.time <= end)
        angles = np.column_stack([motion[f"{j}_{side}" if j in LEG else j][rows] for j in joints])
        angles[:, -1] -= CAMARGO_ANKLE_OFFSET * ("ab06" in file)
        angles[:, 1] *= 1 if side == "r" else -1
        poses = Cycle.from_samples(motion.time[rows], angles, np.zeros(len(joints))).poses
        strides.append(poses if side == "r" else np.roll(poses, len(PHASES) // 2, axis=0))
    mean = np.roll(np.mean(strides, axis=0), -round(SWING * len(PHASES)), axis=0)
    spectrum = np.fft.rfft(mean, axis=0)[:9]  # the higher harmonics are marker noise
    right = dict(zip(joints, np.fft.irfft(spectrum, len(PHASES), axis=0).T, strict=True))
    stride = RAMP_STRIDE * (np.array(names) == "pelvis_tx")
    poses = both_legs(right, names) + np.outer(PHASES, stride)
    return Cycle(DURATIONS[name], poses, stride)


def main(data):
    mechanics = describe(LoadedModel(bundled("models") / "gait1415+2.osim"))
    coordinates, landmarks = mechanics.outline.coordinates, Landmarks(mechanics)
    names = [coordinate.name for coordinate in coordinates]

    def save(name, recorded, fitted, source):
        notes = f"One stride of gait1415+2, derived from {source}. See README.md in this folder."
        fitted.motion(coordinates).save(FOLDER / f"{name}.mot", notes)
        change = (fitted.poses - recorded.poses)[:, [each.angular for each in coordinates]]
        print(f"{name}: {np.degrees(np.sqrt(np.mean(change**2))):.1f} deg RMS from the recording")

    schwartz = json.loads((data / "Schwartz2008.json").read_text())["Schwartz2008"]
    for name, (key, cadence, step_length, foot_off) in SPEEDS.items():
        recorded = level_cycle(schwartz[key], cadence, step_length, names)
        fitted = fit_to_slope(recorded, landmarks, 0, level_footwork(foot_off))
        save(f"level_{name}", recorded, fitted, "Schwartz, Rozumalski and Trost (2008)")
    key, cadence, step_length, foot_off = SPEEDS["slow"]
    upright = level_cycle(schwartz[key], cadence, 0.75 * step_length, names)
    bend = np.radians([CROUCH.get(name.removesuffix("_r").removesuffix("_l"), 0) for name in names])
    for name, (depth, clearance) in CROUCHES.items():
        bent = replace(upright, poses=upright.poses + depth * bend)
        footwork = replace(level_footwork(foot_off), clearance=clearance, angle_scale=np.radians(6))
        source = (
            "the slow walk of Schwartz, Rozumalski and Trost (2008), with the legs bent further"
        )
        save(f"level_{name}", bent, fit_to_slope(bent, landmarks, 0, footwork), source)
    for name in STRIDES:
        if name == "stairs_up" and (FOLDER / f"{name}.mot").exists():
            continue  # the bundled fit is easier to learn; see motions/README.md
        recorded, sign = sloping_cycle(data, name, names), 1 if name.endswith("up") else -1
        if name.startswith("stairs"):
            fitted = fit_to_stairs(recorded, landmarks, rise=sign * 0.17, run=0.30)
        else:
            fitted = fit_to_slope(recorded, landmarks, sign * RAMP_SLOPE)
        source = "the CMU motion capture database and " * (name == "stairs_up")
        save(name, recorded, fitted, f"{source}Camargo et al. (2021)")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
