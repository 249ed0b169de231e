"""The motions that a gait task imitates, as tables for fast look-up."""

from collections.abc import Hashable

import numpy as np
from numpy.typing import NDArray

from osimrl.errors import InputError
from osimrl.model.describe import describe
from osimrl.model.description import Mechanics
from osimrl.model.loader import LoadedModel
from osimrl.motion.cycle import Cycle, read_cycle
from osimrl.simulator.simulator import Simulator
from osimrl.tasks.config import Environment, Level, Stairs

SAMPLES = 2000  # per cycle, so that the nearest one is under half a millisecond away
_SAME_STRIDE = 1e-3  # m
_REACH = 0.3  # m that a foot may be ahead of the pelvis on the last stair
_PLAUSIBLE_LOAD = 0.2, 3.0  # body weights, under a leg that neither hovers nor is buried
_USUAL_FOOT_OFF = 0.6  # share of the cycle


class References:
    def __init__(self, environment: Environment, simulator: Simulator) -> None:
        coordinates = simulator.outline.coordinates
        cycles = [
            _fitted(read_cycle(path, coordinates), environment, simulator)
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


def _fitted(cycle: Cycle, environment: Environment, simulator: Simulator) -> Cycle:
    """The cycle, fitted anew if the stairs or the legs are not the ones that it was made for."""
    names = [each.name for each in simulator.outline.coordinates]
    ground = environment.settings.terrain
    advance, climb = cycle.stride[[names.index("pelvis_tx"), names.index("pelvis_ty")]]
    if isinstance(ground, Stairs) != (climb > 10 * _SAME_STRIDE) or climb < -10 * _SAME_STRIDE:
        raise InputError(
            f"{environment.path}: a motion that rises {climb:.2f} m a stride does not suit "
            f"terrain of the kind '{ground.kind}'"
        )
    same_ground = not isinstance(ground, Stairs) or np.allclose(
        [advance, climb], [2 * ground.run, 2 * ground.rise], rtol=0, atol=_SAME_STRIDE
    )
    loads = _stance_loads(cycle, simulator)
    if same_ground and _PLAUSIBLE_LOAD[0] < loads.min() and loads.max() < _PLAUSIBLE_LOAD[1]:
        return cycle
    return _refitted(cycle, describe(LoadedModel(environment.model)), ground)


# A fit takes seconds, and one run builds its task three times: to train, to judge and to score.
_refits: dict[tuple[Hashable, ...], Cycle] = {}


def _refitted(cycle: Cycle, mechanics: Mechanics, ground: Level | Stairs) -> Cycle:
    from osimrl.motion import retarget  # slow to import, and seldom needed

    motion = cycle.duration, cycle.poses.tobytes(), cycle.stride.tobytes()
    key = motion, mechanics.fingerprint(), ground
    if key not in _refits:
        _refits[key] = (
            retarget.fit_to_stairs(cycle, mechanics, ground.rise, ground.run)
            if isinstance(ground, Stairs)
            else retarget.retarget(cycle, mechanics, retarget.level_footwork(_USUAL_FOOT_OFF))
        )
    return _refits[key]


def _stance_loads(cycle: Cycle, simulator: Simulator) -> NDArray[np.float64]:
    """The mean ground force in body weights, in the held poses of each leg's single support."""
    phases = np.linspace(0.15, 0.45, 8)
    states = np.tile(simulator.outline.default_state, (2 * len(phases), 1))
    states[:, : len(cycle.stride)] = cycle.at(np.concatenate([phases, phases + 0.5]))[0]
    upward = simulator.forces(states).contacts[..., 1].sum(axis=1)
    return np.asarray(upward.reshape(2, -1).mean(axis=1) / simulator.outline.weight)
