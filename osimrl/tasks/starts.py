"""Where and how the episodes of a gait task begin."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from osimrl.errors import InputError
from osimrl.model.outline import Array
from osimrl.simulator.backend import plain_batch
from osimrl.simulator.simulator import Simulator
from osimrl.tasks.config import Environment
from osimrl.tasks.environment_file import GaitFile
from osimrl.tasks.grounds import Course, OwnMesh, Uneven
from osimrl.tasks.references import References
from osimrl.tasks.walker import Walker

_REACH = 0.3  # m that a foot may be ahead of the pelvis at the end of the ground
_ASIDE = 0.6  # m to either side, on rough ground
_LIFTS = np.linspace(-0.5, 1, 16)  # in heights of the bumps
_LIFTED_AT_ONCE = 64  # states, which bounds the memory
_MOST_LOAD = 1.5  # body weights


class Starts:
    """In the reference's pose and motion, within its first stride, with the muscles at rest.

    On rough ground a start is anywhere. So it is on a track if `time_limit` cuts episodes short.
    """

    def __init__(
        self,
        environment: Environment,
        simulator: Simulator,
        walker: Walker,
        references: References,
        time_limit: float,
    ) -> None:
        self._simulator, self._walker, self._references = simulator, walker, references
        ground, duration = (
            environment.of_kind(GaitFile).terrain,
            environment.settings.episode.duration,
        )
        self._bumps = ground.height if isinstance(ground, Uneven) else 0.0
        self._latest = np.ones(references.count)  # the phase, for each motion
        if isinstance(ground, Course | OwnMesh):
            if time_limit < duration:
                self._latest = references.last_phases - 0.5
        elif ground:
            motions = np.arange(references.count)
            first, second = (
                references.at(motions, np.full(len(motions), lap)) for lap in (0.0, 1.0)
            )
            stride = (second - first)[walker.forward]
            needed = second[walker.forward] + stride * duration / first[-1] + _REACH
            if needed.max() > ground.length:
                raise InputError(
                    f"{environment.path}: an episode needs {needed.max():.1f} m of its terrain, "
                    f"which ends at {ground.length:.1f} m. Raise the terrain's count or length, "
                    "or shorten the episode."
                )
            if self._bumps:
                self._latest += (ground.length - needed) // stride

    def draw(
        self, count: int, random: np.random.Generator
    ) -> tuple[NDArray[np.int64], Array, Array]:
        """The number of each one's motion, its phase, and its metres to the side."""
        motions = random.integers(self._references.count, size=count)
        phases = random.random(count) * self._latest[motions]
        roams = self._bumps and len(self._walker.position) == 3
        return motions, phases, random.uniform(-_ASIDE, _ASIDE, count) if roams else np.zeros(count)

    def states(self, motions: NDArray[np.int64], phases: Array, aside: Array) -> NDArray[Any]:
        reference = self._references.at(motions, phases)[:-1]
        states = self._simulator.outline.states_with(reference.T)
        states[:, self._walker.position[2:]] += aside[:, None]
        if self._bumps:
            states[:, self._walker.height] += self._lifts(states)
        return self._simulator.engine.equilibrate(plain_batch(self._simulator.outline, states.T)).T

    def _lifts(self, states: Array) -> Array:
        """How far up or down each must move to stand on the bumps, and not in them."""
        lifts, size = _LIFTS * self._bumps, self._walker.size
        loads = []
        for some in np.split(states, range(_LIFTED_AT_ONCE, len(states), _LIFTED_AT_ONCE)):
            trials = np.repeat(some[:, None], len(lifts), axis=1)
            trials[..., self._walker.height] += lifts
            trials[..., size : 2 * size] = 0
            forces = self._simulator.forces(trials.reshape(-1, states.shape[1])).contacts
            loads.append(forces[..., 1].sum(axis=1).reshape(trials.shape[:2]))
        buried = np.vstack(loads) > _MOST_LOAD * self._simulator.outline.weight
        highest = np.where(buried, np.arange(1, len(lifts) + 1), 0).max(axis=1)
        return np.asarray(lifts[np.minimum(highest, len(lifts) - 1)])
