"""Finds the strides of a recording, and their mean in the model's own proportions."""

import difflib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import scipy  # whose parts are slow to import, and so load when used

from osimrl.errors import InputError
from osimrl.model.outline import Array, Outline
from osimrl.motion.cycle import Cycle
from osimrl.motion.files import Motion
from osimrl.motion.footwork import STAIR_SLOPE
from osimrl.motion.landmarks import Landmarks

LEG_JOINTS = "hip_flexion", "knee", "ankle"  # the names of the sagittal angles contain these
PELVIS_ANGLES = "pelvis_tilt", "pelvis_list", "pelvis_rotation"

_BEYOND_RANGE = np.radians(30)
_REACH = 0.15  # m that a foot must swing forwards, as seen from the pelvis, for a step
_QUICKEST_WALK, _SLOWEST_WALK = 0.6, 3.0  # s, of a stride
_LONGEST_GAP = 3  # frames
_TURNING, _OPEN = np.radians(20), np.radians(35)  # over one stride
_SAME_SLOPE = 0.07  # more on stairs, whose treads differ
_HARMONICS = 8  # the higher ones are marker noise


@dataclass(frozen=True)
class Strides:
    cycle: Cycle  # the mean
    used: list[tuple[float, float]]  # the seconds of the recording at which each starts and ends
    poses: Array  # (strides, frames, coordinates)
    passed_over: dict[str, int]  # how many, for each reason


def poses_for(motion: Motion, outline: Outline, path: Path) -> Array:
    """(frames, coordinates). One that is not recorded keeps its default, unless it is a leg's."""
    names = [each.name for each in outline.coordinates]
    spare = [name for name in motion if name.lower() not in map(str.lower, names)]
    columns = []
    for each, default in zip(outline.coordinates, outline.default_state, strict=False):
        if each.name in motion:
            values, (low, high) = motion[each.name], each.range
            strays = np.mean((values < low - _BEYOND_RANGE) | (values > high + _BEYOND_RANGE)) > 0.1
            if strays and any(joint in each.name for joint in LEG_JOINTS):
                raise InputError(
                    f"{path}: {each.name} runs from {np.degrees(values.min()):.0f} to "
                    f"{np.degrees(values.max()):.0f} degrees, far outside the model's range. "
                    "Does the model count this angle the other way round?"
                )
            columns.append(values)
            continue
        near = difflib.get_close_matches(each.name, spare, n=1, cutoff=0.92)
        misspelt = near and near[0][-2:] == each.name[-2:]
        if misspelt or any(joint in each.name for joint in LEG_JOINTS):
            advice = f" Is '{near[0]}' meant for it?" if near else ""
            raise InputError(f"{path}: has no column for the model's {each.name}.{advice}")
        columns.append(np.full(len(motion.time), default))
    return np.column_stack(columns)


def mean_stride(
    motion: Motion,
    landmarks: Landmarks,
    slope: float | None,
    path: Path,
    duration: float | None = None,
) -> Strides:
    """Of the straight, steady strides that rise by about `slope`, or by any for None."""
    recording = _Recording(motion, landmarks, path)
    sortings = [recording.sort(spans, slope) for spans in recording.ways_to_cut()]
    spans, passed_over = next((each for each in sortings if each[0]), sortings[0])
    if not spans:
        reasons = ", ".join(f"{count} {fault}" for fault, count in passed_over.items())
        raise InputError(
            f"{path}: holds no whole, steady stride for this ground. Found {reasons or 'none'}."
        )
    used = [(float(motion.time[first]), float(motion.time[last])) for first, last in spans]
    recorded = float(np.diff(used).mean())
    if duration is None and recorded < _QUICKEST_WALK:
        raise InputError(
            f"{path}: its strides take {recorded:.2f} s, too quick for a walk. If its time stamps "
            "are wrong, give a stride's true time to 'osimrl reference' as --duration."
        )
    strides, stride = (
        np.array([recording.poses_of(*span) for span in spans]),
        np.zeros(len(landmarks.names)),
    )
    along = [landmarks.names.index(f"pelvis_t{axis}") for axis in "xy"]
    stride[along] = np.mean([recording.travel(*span) for span in spans], axis=0)
    spectrum = np.fft.rfft(strides.mean(axis=0), axis=0)[: _HARMONICS + 1]
    cycle = Cycle(duration or recorded, np.fft.irfft(spectrum, strides.shape[1], axis=0), stride)
    return Strides(
        replace(cycle, poses=cycle.poses + np.outer(cycle.phases, stride)),
        used,
        strides,
        passed_over,
    )


class _Recording:
    """A span is the first and the last row of a stride."""

    def __init__(self, motion: Motion, landmarks: Landmarks, path: Path) -> None:
        self._motion, self._landmarks, self._time = motion, landmarks, motion.time
        poses = poses_for(motion, landmarks.mechanics.outline, path)
        self._poses, self._heading = _facing_forwards(poses, motion, landmarks)
        self._frame_time = np.median(np.diff(self._time))
        self._heights = motion.get("pelvis_ty", np.zeros(1))
        self._rises = bool(np.ptp(self._heights))
        self._feet = landmarks.foot_centres(self._poses)

    def ways_to_cut(self) -> Iterator[list[tuple[int, int]]]:
        """At landings of the right foot, and then at other events, for very short recordings."""
        for sign in (1, -1):
            for ahead in self._feet[..., 0].T:
                yield list(
                    pairwise(scipy.signal.find_peaks(sign * ahead, prominence=_REACH)[0].tolist())
                )
        ahead = self._feet[:, 0, 0]
        swings = np.count_nonzero(np.diff(ahead > ahead.mean()))
        if swings <= 2 and np.ptp(ahead) > max(_REACH, 2.5 * abs(ahead[-1] - ahead[0])):
            yield [(0, len(ahead) - 1)]  # the file is just one stride

    def sort(
        self, spans: list[tuple[int, int]], slope: float | None
    ) -> tuple[list[tuple[int, int]], dict[str, int]]:
        """The spans that can be used, and how many have each fault."""
        faults = [self._fault(*span, slope) for span in spans]
        usable = [span for span, fault in zip(spans, faults, strict=True) if not fault]
        return usable, dict(Counter(filter(None, faults)))

    def poses_of(self, first: int, last: int) -> Array:
        rows, still = slice(first, last + 1), np.zeros(self._poses.shape[1])
        cycle = Cycle.from_samples(self._time[rows], self._poses[rows], still)
        return starting_on_the_right(cycle, self._landmarks).poses

    def travel(self, first: int, last: int) -> tuple[float, float]:
        """A stride's advance and rise, as the sum of its steps. This also serves on a treadmill."""
        gap = self._feet[first : last + 1, 0] - self._feet[first : last + 1, 1]
        advance, climb, _ = gap[gap[:, 0].argmax()] - gap[gap[:, 0].argmin()]
        return advance, self._heights[last] - self._heights[first] if self._rises else climb

    def _fault(self, first: int, last: int, slope: float | None) -> str | None:
        intervals, (advance, climb) = (
            np.diff(self._time[first : last + 1]),
            self.travel(first, last),
        )
        faults = {
            "with a jump in time": intervals.max() > _LONGEST_GAP * self._frame_time,
            "with a pause": self._time[last] - self._time[first] > _SLOWEST_WALK,
            "turning": abs(self._heading[last] - self._heading[first]) > _TURNING,
            "starting or stopping": abs(self._poses[last] - self._poses[first]).max() > _OPEN,
            "on another slope": slope is not None and not _suits(climb / max(advance, 0.1), slope),
        }
        return next((name for name, is_so in faults.items() if is_so), None)


def starting_on_the_right(cycle: Cycle, landmarks: Landmarks) -> Cycle:
    """The cycle from about where its right foot is furthest ahead of the left."""
    feet = landmarks.foot_centres(cycle.poses)[..., 0]
    landing = int(np.argmax(feet[:, 0] - feet[:, 1]))
    if min(landing, len(feet) - landing) < 0.12 * len(feet):
        return cycle
    return replace(cycle, poses=cycle.at(cycle.phases + cycle.phases[landing])[0])


def _suits(own: float, ground: float) -> bool:
    if abs(ground) > STAIR_SLOPE:
        return bool(own * np.sign(ground) > STAIR_SLOPE)
    return abs(own - ground) < _SAME_SLOPE


def _facing_forwards(poses: Array, motion: Motion, landmarks: Landmarks) -> tuple[Array, Array]:
    """The poses with the pelvis at the origin and turned to face +x, and its heading in rad."""
    angles = np.column_stack([motion.get(name, 0 * motion.time) for name in PELVIS_ANGLES])
    from_euler = scipy.spatial.transform.Rotation.from_euler
    pelvis = from_euler("ZXY", angles)
    forwards = pelvis.apply([1, 0, 0])
    heading = np.unwrap(np.arctan2(-forwards[:, 2], forwards[:, 0]))
    turned = (from_euler("y", -heading[:, None]) * pelvis).as_euler("ZXY")
    known = dict(zip(PELVIS_ANGLES, turned.T, strict=True))
    known |= {f"pelvis_t{axis}": 0 * heading for axis in "xyz"}
    columns = [known.get(name, poses[:, k]) for k, name in enumerate(landmarks.names)]
    return np.column_stack(columns), heading
