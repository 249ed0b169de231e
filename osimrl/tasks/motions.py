"""Reads an environment's motions, and fits them to its model and ground where they need it."""

import math
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

import numpy as np

from osimrl.cache import cached_arrays
from osimrl.cores import usable_cores
from osimrl.errors import InputError
from osimrl.files import source_digest
from osimrl.model.describe import describe
from osimrl.model.loader import LoadedModel
from osimrl.model.outline import Array
from osimrl.motion import retarget
from osimrl.motion.cycle import Cycle, Track, as_cycle
from osimrl.motion.files import read_motion
from osimrl.motion.footwork import STAIR_SLOPE
from osimrl.motion.landmarks import Landmarks
from osimrl.motion.profile import Profile
from osimrl.motion.strides import mean_stride, poses_for, starting_on_the_right
from osimrl.progress import progress_bars
from osimrl.simulator.simulator import Simulator
from osimrl.tasks.config import Environment
from osimrl.tasks.environment_file import GaitFile
from osimrl.tasks.grounds import Course, OwnMesh, Ramp, Stairs, Uneven
from osimrl.tasks.walker import Walker

_SAME_STRIDE = 1e-3  # m
_PLAUSIBLE_LOAD = 0.2, 3.0  # body weights, under a leg that neither hovers nor is buried


class Motions:
    def __init__(self, environment: Environment, simulator: Simulator, walker: Walker) -> None:
        self._environment, self._simulator, self._walker = environment, simulator, walker
        self._ground = environment.of_kind(GaitFile).terrain

    @cached_property
    def landmarks(self) -> Landmarks:
        try:
            return Landmarks(describe(LoadedModel(self._environment.model, self._environment.mesh)))
        except InputError as error:
            raise InputError(f"{self._environment.path}: cannot fit its motions. {error}") from None

    @property
    def slope(self) -> float:
        if isinstance(self._ground, Stairs):
            return self._ground.rise / self._ground.run
        return (
            math.tan(math.radians(self._ground.slope_deg))
            if isinstance(self._ground, Ramp)
            else 0.0
        )

    def load(self) -> list[Cycle] | list[Track]:
        if isinstance(self._ground, Course | OwnMesh):
            return self._tracks([self._read(path, None) for path in self._environment.motions])
        cycles = {path: self._read(path, self.slope) for path in self._environment.motions}
        return [c if self._fits(c) else self.fitted(c, path) for path, c in cycles.items()]

    def fitted(self, cycle: Cycle, path: Path) -> Cycle:
        advance, climb = cycle.stride[self._walker.position[:2]]
        on_stairs, own = isinstance(self._ground, Stairs), climb / advance
        if not (
            own * np.sign(self.slope) > STAIR_SLOPE
            if on_stairs
            else abs(own - self.slope) < STAIR_SLOPE
        ):
            kind = self._ground.kind if self._ground else "level"
            raise InputError(
                f"{self._environment.path}: {path} rises {climb:.2f} m a stride, and does not suit "
                f"this terrain of the kind '{kind}'"
            )
        cycle = starting_on_the_right(cycle, self.landmarks)
        if isinstance(self._ground, Stairs):
            return retarget.fit_to_stairs(
                cycle, self.landmarks, self._ground.rise, self._ground.run
            )
        return retarget.fit_to_slope(cycle, self.landmarks, self.slope)

    def _read(self, path: Path, slope: float | None) -> Cycle:
        """A file of one stride as it is, and from any other recording its mean stride."""
        motion, outline = read_motion(path), self._simulator.outline
        poses = poses_for(motion, outline, path)
        cycle = as_cycle(motion.time, poses, outline.coordinates)
        return cycle or mean_stride(motion, self.landmarks, slope, path).cycle

    def _fits(self, cycle: Cycle) -> bool:
        """Whether the stride is the ground's, and each foot in turn bears a plausible load."""
        advance, climb = cycle.stride[self._walker.position[:2]]
        wanted = 2 * self._ground.run if isinstance(self._ground, Stairs) else advance
        if not np.allclose(
            [advance, climb], [wanted, wanted * self.slope], rtol=0, atol=_SAME_STRIDE
        ):
            return False
        simulator, phases = self._simulator, np.linspace(0.15, 0.45, 8)
        states = np.tile(simulator.outline.default_state, (2 * len(phases), 1))
        states[:, : self._walker.size] = cycle.at(np.concatenate([phases, phases + 0.5]))[0]
        if isinstance(self._ground, Uneven):  # judged on its smooth verge
            states[:, self._walker.forward] -= states[:, self._walker.forward].max() + 2.5
        upward = simulator.forces(states).contacts[..., 1].sum(axis=1)
        loads = upward.reshape(2, -1).mean(axis=1) / simulator.outline.weight
        return bool(_PLAUSIBLE_LOAD[0] < loads.min() and loads.max() < _PLAUSIBLE_LOAD[1])

    def _tracks(self, cycles: list[Cycle]) -> list[Track]:
        mesh, landmarks = self._environment.mesh, self.landmarks
        assert mesh is not None
        middles = self._ground.middles if isinstance(self._ground, Course) else [0.0]
        if len(middles) > 1 and len(self._walker.position) < 3:
            raise InputError(f"{self._environment.path}: several tracks need pelvis_tz to be free")
        cycles = [starting_on_the_right(cycle, landmarks) for cycle in cycles]

        def fit_one(middle: float) -> Array:
            try:
                track = retarget.fit_to_track(cycles, landmarks, Profile.of(mesh, middle))
            except InputError as error:
                raise InputError(f"{self._environment.path}: {error}") from None
            track.poses[:, self._walker.position[2:]] += middle
            return np.column_stack([track.time, track.phases, track.poses])

        def fit_all() -> dict[str, Array]:
            arrays = {}
            # The time goes to SciPy's and NumPy's loops, which let other threads run.
            with progress_bars(transient=True) as bars, ThreadPoolExecutor(usable_cores()) as pool:
                for number, table in enumerate(pool.map(fit_one, middles)):
                    arrays[str(number)] = table
                    if len(middles) > 1:
                        bars.show("fitting the gait to each track", number + 1, len(middles))
            return arrays

        gaits = [
            (cycle.duration, cycle.poses.tobytes(), cycle.stride.tobytes()) for cycle in cycles
        ]
        code = source_digest(Path(retarget.__file__).parent)
        arrays = cached_arrays(
            repr((gaits, landmarks.mechanics.fingerprint(), middles, code)), fit_all
        )
        tables = [arrays[str(number)] for number in range(len(middles))]
        return [Track(table[:, 0], table[:, 1], table[:, 2:]) for table in tables]
