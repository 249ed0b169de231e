"""What a back end does. Its arrays have one column per simulation."""

from typing import Any, Protocol, TypeAlias

from numpy.typing import NDArray

Columns: TypeAlias = NDArray[Any]


class Backend(Protocol):
    dtype: str

    def advance(self, state: Columns, controls: Columns, duration: float) -> Columns:
        """The state after `duration` seconds. A simulation that fails becomes NaN."""

    def forces(self, state: Columns) -> tuple[Columns, Columns]:
        """The tendon force of each muscle, and x, y, z of the force on each contact body."""

    def equilibrate(self, state: Columns) -> Columns:
        """The state with every muscle fibre at rest in its pose."""
