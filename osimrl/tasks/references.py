"""The motions that a gait task imitates, as tables for fast look-up."""

import numpy as np
from numpy.typing import NDArray

from osimrl.errors import InputError
from osimrl.model.describe import describe
from osimrl.model.description import Coordinate
from osimrl.model.loader import LoadedModel
from osimrl.motion.cycle import Cycle, read_cycle
from osimrl.tasks.config import Environment, Stairs

SAMPLES = 2000  # per cycle, so that the nearest one is under half a millisecond away
_SAME_STRIDE = 1e-3  # m
_REACH = 0.3  # m that a foot may be ahead of the pelvis on the last stair


class References:
    def __init__(self, environment: Environment, coordinates: list[Coordinate]) -> None:
        cycles = [
            _fitted(read_cycle(path, coordinates), environment, coordinates)
            for path in environment.motions
        ]
        phases = np.arange(SAMPLES) / SAMPLES
        self.durations = np.array([cycle.duration for cycle in cycles])
        self._table = np.vstack([np.hstack(cycle.at(phases)) for cycle in cycles]).astype(
            np.float32
        )
        self._strides = np.array(
            [[*cycle.stride, *0 * cycle.stride] for cycle in cycles], np.float32
        )

        forward = [each.name for each in coordinates].index("pelvis_tx")
        last_phases = 1 + environment.settings.episode.duration / self.durations
        needed = self.at(np.arange(len(cycles)), last_phases)[forward].max() + _REACH
        if needed > (end := environment.settings.terrain.end):
            raise InputError(
                f"{environment.path}: an episode needs {needed:.1f} m of its terrain, which ends "
                f"at {end:.1f} m. Raise the terrain's count or length, or shorten the episode."
            )

    def at(self, motions: NDArray[np.int64], phases: NDArray[np.float64]) -> NDArray[np.float32]:
        """Coordinate values and then speeds, one column for each motion number and phase."""
        laps, samples = np.divmod(np.rint(phases * SAMPLES).astype(np.int64), SAMPLES)
        rows = self._table.take(motions * SAMPLES + samples, axis=0)
        rows += self._strides.take(motions, axis=0) * laps.astype(np.float32)[:, None]
        return np.ascontiguousarray(rows.T)


def _fitted(cycle: Cycle, environment: Environment, coordinates: list[Coordinate]) -> Cycle:
    """The cycle, fitted anew if the stairs are not the ones that it was made for."""
    names, ground = [each.name for each in coordinates], environment.settings.terrain
    advance, climb = cycle.stride[[names.index("pelvis_tx"), names.index("pelvis_ty")]]
    if isinstance(ground, Stairs) != (climb > 10 * _SAME_STRIDE) or climb < -10 * _SAME_STRIDE:
        raise InputError(
            f"{environment.path}: a motion that rises {climb:.2f} m a stride does not suit "
            f"terrain of the kind '{ground.kind}'"
        )
    if not isinstance(ground, Stairs) or np.allclose(
        [advance, climb], [2 * ground.run, 2 * ground.rise], rtol=0, atol=_SAME_STRIDE
    ):
        return cycle
    from osimrl.motion.retarget import fit_to_stairs  # slow to import, and seldom needed

    return fit_to_stairs(cycle, describe(LoadedModel(environment.model)), ground.rise, ground.run)
