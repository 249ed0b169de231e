"""The back end that runs the traced physics as vector code."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from osimrl.compiler.cache import cached_kernel
from osimrl.compiler.kernel import Kernel
from osimrl.compiler.trace import Graph, Scalar, trace
from osimrl.files import source_digest
from osimrl.model.description import Mechanics
from osimrl.physics.stepping import advanced
from osimrl.physics.system import Instant, State, System
from osimrl.simulator.backend import Batch, Columns

_PACKAGE = Path(__file__).parent.parent
_ROUNDING = 1e-9  # so that 0.07 s is 70 steps of 1 ms, not 71

_Outputs = Sequence[Iterable[Scalar]]


class CompiledBackend:
    def __init__(self, mechanics: Mechanics, dtype: str, threads: int) -> None:
        self.mechanics, self.dtype, self.threads = mechanics, dtype, threads
        self._advance = self._kernel(_advance, 2)

    def advance(self, batch: Batch, duration: float, max_step: float) -> Columns:
        steps = max(1, math.ceil(duration / max_step - _ROUNDING))
        timing = np.empty((2, batch.state.shape[1]), self.dtype)
        timing[0], timing[1] = steps, duration / steps
        return self._advance(*batch, timing, threads=self.threads)[0]

    def forces(self, batch: Batch) -> tuple[Columns, Columns]:
        tendons, contacts = self._forces(*batch, threads=self.threads, brief=True)
        return tendons, contacts

    def fibers(self, batch: Batch) -> Columns:
        return self._fibers(*batch, threads=self.threads, brief=True)[0]

    def poses(self, batch: Batch) -> Columns:
        return self._poses(*batch)[0]

    def equilibrate(self, batch: Batch) -> Columns:
        return self._equilibrate(*batch)[0]

    @cached_property
    def _forces(self) -> Kernel:
        return self._kernel(_forces)

    @cached_property
    def _fibers(self) -> Kernel:
        return self._kernel(_fibers)

    @cached_property
    def _poses(self) -> Kernel:
        return self._kernel(_poses)

    @cached_property
    def _equilibrate(self) -> Kernel:
        return self._kernel(_equilibrate)

    def _kernel(self, function: Callable[..., _Outputs], *more_rows: int) -> Kernel:
        return model_kernel(self.mechanics, function, self.dtype, *more_rows)


def model_kernel(
    mechanics: Mechanics, function: Callable[..., _Outputs], dtype: str, *more_rows: int
) -> Kernel:
    code = [source_digest(_PACKAGE / part) for part in ("model", "physics", "simulator")]
    key = repr((function.__name__, mechanics.fingerprint(), dtype, code))
    kernel = cached_kernel(key, lambda: traced(mechanics, function, dtype, *more_rows))
    kernel.recipe = model_kernel, (mechanics, function, dtype, *more_rows)
    return kernel


def traced(
    mechanics: Mechanics, function: Callable[..., _Outputs], dtype: str, *more_rows: int
) -> Graph:
    """The graph of `function(system, state, ...)`. Its first three inputs are a `Batch`."""

    def of_batch(*inputs: list[Scalar]) -> _Outputs:
        state, controls, parameters, *more = inputs
        system = System(mechanics, controls, parameters)
        return function(system, system.named(state), *more)

    outline = mechanics.outline
    rows = [len(each) for each in (outline.state_names, outline.controls, outline.parameters)]
    return trace(of_batch, [*rows, *more_rows], dtype)


def _advance(system: System, state: State, timing: list[Scalar]) -> _Outputs:
    return [advanced(system, state, *timing).values()]


def _forces(system: System, state: State) -> _Outputs:
    instant = Instant(system, state)
    return [instant.tendon_forces(), [part for force in instant.contact_forces() for part in force]]


def _fibers(system: System, state: State) -> _Outputs:
    return [[part for fiber in Instant(system, state).fibers() for part in fiber]]


def _poses(system: System, state: State) -> _Outputs:
    poses = map(Instant(system, state).skeleton.body_pose, system.mechanics.outline.bodies)
    return [np.ravel([np.column_stack([each.rotation, each.translation]) for each in poses])]


def _equilibrate(system: System, state: State) -> _Outputs:
    return [Instant(system, state).equilibrated().values()]
