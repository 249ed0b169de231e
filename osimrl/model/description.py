"""A model as plain, picklable data. SI units and radians. Parts refer to each other by path."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from osimrl.model.mesh import Mesh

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
class Outline:
    """The names and sizes of any model, compilable or not. Arrays follow these orders."""

    coordinates: list[Coordinate]  # the free ones
    state_names: list[str]  # coordinate values, then their speeds, then all other states
    default_state: Array
    controls: list[Control]
    contact_bodies: dict[str, Array]  # bodies with contact geometry, and their default positions
    weight: float  # N

    @property
    def muscles(self) -> list[Control]:
        return [control for control in self.controls if control.optimal_fiber_length is not None]


@dataclass(frozen=True)
class Frame:
    """A frame that is fixed to a body."""

    body: str
    rotation: Array
    translation: Array


@dataclass(frozen=True)
class Function:
    """A piecewise polynomial of one coordinate. Piece k holds from breaks[k - 1] to breaks[k]."""

    coordinate: str | None
    breaks: list[float]
    origins: list[float]
    pieces: list[list[float]]  # in powers of (x - origin), the constant term first


@dataclass(frozen=True)
class Axis:
    """One elementary motion of a joint, in the frame that the earlier ones have left."""

    rotates: bool
    direction: Array
    amount: Function


@dataclass(frozen=True)
class Joint:
    parent: Frame
    child: Frame
    axes: list[Axis]


@dataclass(frozen=True)
class Body:
    path: str
    mass: float
    mass_center: Array
    inertia: Array  # 3 x 3, about the mass centre
    joint: Joint


@dataclass(frozen=True)
class PathPoint:
    frame: Frame
    location: list[Function]  # x, y, z; constant unless the point moves
    condition: tuple[str, float, float] | None  # present while this coordinate is in this range


@dataclass(frozen=True)
class Muscle:
    """Numbers carry the names of OpenSim's properties, except for the first."""

    path: str
    points: list[PathPoint]
    shortest_active_length: float
    max_isometric_force: float
    optimal_fiber_length: float
    tendon_slack_length: float
    pennation_angle_at_optimal: float
    maximum_pennation_angle: float
    max_contraction_velocity: float
    activation_time_constant: float
    deactivation_time_constant: float
    minimum_activation: float


@dataclass(frozen=True)
class ThelenMuscle(Muscle):
    FmaxTendonStrain: float
    FmaxMuscleStrain: float
    KshapeActive: float
    KshapePassive: float
    Af: float
    Flen: float
    fv_linear_extrap_threshold: float


@dataclass(frozen=True)
class Curve:
    """Evenly spaced cubics, in powers of the share of a piece. The end pieces go on for ever."""

    start: float
    spacing: float
    pieces: Array  # (pieces, 4), the constant term first


@dataclass(frozen=True)
class MillardMuscle(Muscle):
    fiber_damping: float
    active_curve: Curve
    passive_curve: Curve
    tendon_curve: Curve
    velocity_curve: Curve


@dataclass(frozen=True)
class Motor:
    path: str
    coordinate: str
    optimal_force: float
    activation_time_constant: float | None  # None when force follows the control at once


@dataclass(frozen=True)
class Limit:
    coordinate: str
    lower_limit: float
    upper_limit: float
    lower_stiffness: float
    upper_stiffness: float
    damping: float
    transition: float


@dataclass(frozen=True)
class Material:
    stiffness: float
    dissipation: float
    static_friction: float
    dynamic_friction: float
    viscous_friction: float
    transition_velocity: float


@dataclass(frozen=True)
class ContactShape:
    frame: Frame
    mesh: Mesh | None  # None for a sphere, and for a half-space, which is solid where its x > 0
    radius: float  # of a ball that holds the shape; infinite for a half-space
    material: Material


@dataclass(frozen=True)
class ContactPair:
    """The probe is the smaller shape: a mesh for elastic foundation, a sphere for Hunt-Crossley."""

    probe: ContactShape
    surface: ContactShape


@dataclass
class Mechanics:
    """All that the equations of motion need."""

    outline: Outline
    gravity: Array
    coordinates: dict[str, Coordinate]  # locked ones too
    bodies: list[Body]  # parents before children
    muscles: list[ThelenMuscle | MillardMuscle] = field(default_factory=list)
    motors: list[Motor] = field(default_factory=list)
    limits: list[Limit] = field(default_factory=list)
    contacts: list[ContactPair] = field(default_factory=list)

    def fingerprint(self) -> str:
        def plain(part: Any) -> Any:
            if isinstance(part, np.ndarray):
                return part.shape, hashlib.sha256(part.tobytes()).hexdigest()
            return type(part).__name__, vars(part)

        return hashlib.sha256(json.dumps(self, default=plain).encode()).hexdigest()
