"""The motions that a gait task imitates, as one table for fast look-up."""

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import CubicSpline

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
        # Each row also holds the change to the next, so that one look-up serves for both.
        rows = [np.hstack([table[:-1], np.diff(table, axis=0)]) for table in tables]
        self._table, self._width = np.vstack(rows).astype(np.float32), tables[0].shape[1]
        self._lengths = np.array([len(each) for each in rows])
        self._firsts = np.cumsum(self._lengths) - self._lengths
        self._strides = np.array([table[-1] - table[0] for table in tables], np.float32)
        self.repeats = isinstance(motions[0], Cycle)
        self.last_phases = (
            np.full(self.count, np.inf) if self.repeats else (self._lengths - 1) / SAMPLES
        )

    def at(self, motions: NDArray[np.int64], phases: Array) -> NDArray[np.float32]:
        """A column for each: coordinate values, their speeds, and the seconds per stride."""
        samples, share = np.divmod(np.minimum(phases, self.last_phases[motions]) * SAMPLES, 1)
        laps, within = np.divmod(samples.astype(np.int64), self._lengths[motions])
        rows = self._table.take(self._firsts[motions] + within, axis=0)
        found = rows[:, : self._width] + rows[:, self._width :] * share.astype(np.float32)[:, None]
        found += self._strides.take(motions, axis=0) * laps.astype(np.float32)[:, None]
        return np.ascontiguousarray(found.T)


def _cycle_rows(cycle: Cycle) -> Array:
    positions, speeds = cycle.at(np.arange(SAMPLES + 1) / SAMPLES)
    return np.column_stack([positions, speeds, np.full(SAMPLES + 1, cycle.duration)])


def _track_rows(track: Track) -> Array:
    phases = np.arange(int(track.phases[-1] * SAMPLES)) / SAMPLES
    time, spline = np.interp(phases, track.phases, track.time), CubicSpline(track.time, track.poses)
    return np.column_stack([spline(time), spline(time, 1), np.gradient(time, phases)])
