"""The back end that runs the traced physics as vector code."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from osimrl.compiler.cache import cached_kernel
from osimrl.compiler.flow import loop
from osimrl.compiler.kernel import Kernel
from osimrl.compiler.trace import Scalar, trace
from osimrl.files import source_digest
from osimrl.model.description import Mechanics
from osimrl.physics.system import Instant, System
from osimrl.simulator.backend import Columns

_PACKAGE = Path(__file__).parent.parent
_ROUNDING = 1e-9  # so that 0.07 s is 70 steps of 1 ms, not 71


class CompiledBackend:
    def __init__(self, mechanics: Mechanics, dtype: str, threads: int, max_step: float) -> None:
        self.mechanics, self.dtype = mechanics, dtype
        self.threads, self.max_step = threads, max_step
        self._states = len(mechanics.outline.state_names)
        self._advance = self._kernel(_advance, self._states, len(mechanics.outline.controls), 2)

    def advance(self, state: Columns, controls: Columns, duration: float) -> Columns:
        steps = max(1, math.ceil(duration / self.max_step - _ROUNDING))
        timing = np.broadcast_to([[steps], [duration / steps]], (2, state.shape[1]))
        return self._advance(state, controls, timing, threads=self.threads)[0]

    def forces(self, state: Columns) -> tuple[Columns, Columns]:
        tendons, contacts = self._forces(state, threads=self.threads)
        return tendons, contacts

    def equilibrate(self, state: Columns) -> Columns:
        return self._equilibrate(state)[0]

    @cached_property
    def _forces(self) -> Kernel:
        return self._kernel(_forces, self._states)

    @cached_property
    def _equilibrate(self) -> Kernel:
        return self._kernel(_equilibrate, self._states)

    def _kernel(self, function: Callable[..., Sequence[Iterable[Scalar]]], *rows: int) -> Kernel:
        code = [source_digest(_PACKAGE / part) for part in ("model", "physics", "simulator")]
        key = repr((function.__name__, self.mechanics.fingerprint(), self.dtype, code))
        system = System(self.mechanics)
        return cached_kernel(key, lambda: trace(lambda *x: function(system, *x), rows, self.dtype))


def _advance(
    system: System, state: list[Scalar], controls: list[Scalar], timing: list[Scalar]
) -> list[list[Scalar]]:
    steps, step = timing
    return [loop(steps, lambda _, now: system.advanced(now, controls, step), state)]


def _forces(system: System, state: list[Scalar]) -> list[list[Scalar]]:
    instant = Instant(system, state)
    return [instant.tendon_forces(), [part for force in instant.contact_forces() for part in force]]


def _equilibrate(system: System, state: list[Scalar]) -> list[list[Scalar]]:
    return [Instant(system, state).equilibrated()]
