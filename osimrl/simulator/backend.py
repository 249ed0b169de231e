"""What a back end does. Its arrays have one column per simulation."""

from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from osimrl.model.outline import Outline

Columns: TypeAlias = NDArray[Any]


class Batch(NamedTuple):
    state: Columns
    controls: Columns
    parameters: Columns

    def of(self, simulations: Any) -> "Batch":
        return Batch(*(each[:, simulations] for each in self))


def plain_batch(outline: Outline, state: Columns, controls: Columns | None = None) -> Batch:
    """With the file's own parameters, and controls of 0 unless they are given."""
    count = state.shape[1]
    controls = np.zeros((len(outline.controls), count)) if controls is None else controls
    return Batch(state, controls, np.ones((len(outline.parameters), count)))


class Backend(Protocol):
    dtype: str
    threads: int

    def advance(self, batch: Batch, duration: float, max_step: float) -> Columns:
        """The state after `duration` seconds. A simulation that fails becomes NaN."""

    def forces(self, batch: Batch) -> tuple[Columns, Columns]:
        """The tendon force of each muscle, and x, y, z of the force on each contact body."""

    def fibers(self, batch: Batch) -> Columns:
        """For each muscle in turn: its fibre's length, speed, active force and whole force."""

    def poses(self, batch: Batch) -> Columns:
        """For each body in turn, the three rows of its rotation with its position beside them."""

    def equilibrate(self, batch: Batch) -> Columns:
        """The state with every muscle fibre at rest in its pose."""
