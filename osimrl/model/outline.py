"""The names and sizes of any model, whether it compiles or not. SI units and radians."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]

GROUND = "/ground"


@dataclass(frozen=True)
class Coordinate:
    name: str
    path: str
    default: float
    range: tuple[float, float]
    locked: bool
    angular: bool


@dataclass(frozen=True)
class Control:
    name: str
    path: str
    range: tuple[float, float]
    optimal_force: float  # for a muscle, its maximum isometric force
    optimal_fiber_length: float | None  # None unless it is a muscle
    coordinate: str | None  # the name of the coordinate that it drives, if it is a motor


@dataclass(frozen=True)
class Parameter:
    """A factor on one component that may differ between the simulations of a batch."""

    kind: str  # max_isometric_force, active_force, optimal_force, mass or friction
    path: str

    @property
    def name(self) -> str:
        return f"{self.kind}.{self.path.rpartition('/')[2]}"

    def why_not(self, factor: float) -> str | None:
        """The cause, if this factor is impossible."""
        if self.kind == "active_force" and factor > 1:
            return (
                f"the factor on {self.name} is {factor:g}, but at most all of a muscle can be "
                "active. For a stronger muscle, raise its max_isometric_force."
            )
        may_vanish = self.kind not in ("mass", "max_isometric_force")
        if factor < 0 or (factor == 0 and not may_vanish):
            bound = "cannot be negative" if may_vanish else "must be positive"
            return f"the factor on {self.name} is {factor:g}, but {bound}"
        return None


@dataclass(frozen=True)
class Marker:
    body: int  # its place among the outline's bodies
    location: Array


@dataclass(frozen=True)
class Outline:
    """Arrays follow these orders."""

    coordinates: list[Coordinate]  # the free ones: neither locked nor coupled to others
    state_names: list[str]  # coordinate values, then their speeds, then all other states
    default_state: Array
    kicking_motors: list[int]  # the places of activations that are at OpenSim's default of 0.5
    controls: list[Control]
    parameters: list[Parameter]
    contact_bodies: dict[str, Array]  # bodies with contact geometry, and their default positions
    bodies: list[str]  # paths, the ground first
    markers: dict[str, Marker]
    mass: float  # kg
    weight: float  # N

    @property
    def muscles(self) -> list[Control]:
        return [control for control in self.controls if control.optimal_fiber_length is not None]

    @property
    def limits(self) -> Array:
        """(2, free coordinates): the least and the greatest value of each."""
        return np.reshape([each.range for each in self.coordinates], (-1, 2)).T

    def states_with(self, leading: NDArray[np.floating]) -> Array:
        """Default states, one for each row of `leading`, whose first columns are that row.

        A motor that OpenSim would start at half its strength is idle.
        """
        states = np.tile(self.default_state, (len(leading), 1))
        states[:, self.kicking_motors] = 0
        states[:, : leading.shape[1]] = leading
        return states
