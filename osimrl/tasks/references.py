"""The motions that a gait task imitates, as one table for fast look-up."""

import numpy as np
import scipy
from numpy.typing import NDArray

from osimrl.compiler.cache import kernel_of
from osimrl.compiler.elementary import floor, minimum
from osimrl.compiler.flow import Table
from osimrl.compiler.trace import Scalar, trace
from osimrl.model.outline import Array
from osimrl.motion.cycle import Cycle, Track

SAMPLES = 200  # per stride, with straight lines between them


class References:
    """Cycles, which repeat for ever, or tracks, which end. A phase counts strides."""

    def __init__(self, motions: list[Cycle] | list[Track]) -> None:
        self.count = len(motions)
        tables = [
            _cycle_rows(each) if isinstance(each, Cycle) else _track_rows(each) for each in motions
        ]
        self._rows = np.vstack(tables)
        lengths = np.array([len(each) - 1 for each in tables])
        self.repeats = isinstance(motions[0], Cycle)
        self.last_phases = np.full(self.count, np.inf) if self.repeats else (lengths - 1) / SAMPLES
        firsts = np.cumsum(lengths + 1) - (lengths + 1)
        strides = [table[-1] - table[0] for table in tables]
        self._motions = np.column_stack([firsts, lengths, self.last_phases, strides])
        self._look_up = kernel_of(trace(lambda place: [self.traced(*place)], [2], "float32"))

    def at(self, motions: NDArray[np.int64], phases: Array) -> NDArray[np.float32]:
        """A column for each: coordinate values, their speeds, and the seconds per stride."""
        return self._look_up(np.array([motions, phases]))[0]

    def traced(self, motion: Scalar, phase: Scalar) -> list[Scalar]:
        """One such column, within a kernel."""
        first, length, last_phase, *stride = Table(self._motions)[motion]
        place = minimum(phase, last_phase) * SAMPLES
        sample = floor(place)
        laps = floor((sample + 0.5) / length)
        table, row = Table(self._rows), first + sample - laps * length
        return [
            before + (after - before) * (place - sample) + gain * laps
            for before, after, gain in zip(table[row], table[row + 1], stride, strict=True)
        ]


def _cycle_rows(cycle: Cycle) -> Array:
    positions, speeds = cycle.at(np.arange(SAMPLES + 1) / SAMPLES)
    return np.column_stack([positions, speeds, np.full(SAMPLES + 1, cycle.duration)])


def _track_rows(track: Track) -> Array:
    phases = np.arange(int(track.phases[-1] * SAMPLES)) / SAMPLES
    time = np.interp(phases, track.phases, track.time)
    spline = scipy.interpolate.CubicSpline(track.time, track.poses)
    return np.column_stack([spline(time), spline(time, 1), np.gradient(time, phases)])
