"""A model as plain, picklable data. SI units and radians. Parts refer to each other by path.

In a term, a coordinate's path stands for its value, and PATH/speed for its speed.
"""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np

from osimrl.model.formula import Term
from osimrl.model.mesh import Mesh
from osimrl.model.outline import Array, Coordinate, Outline


@dataclass(frozen=True)
class Frame:
    """A frame that is fixed to a body."""

    body: str
    rotation: Array
    translation: Array


@dataclass(frozen=True)
class Axis:
    """One elementary motion of a joint, in the frame that the earlier ones have left."""

    rotates: bool
    direction: Array
    amount: Term


@dataclass(frozen=True)
class Joint:
    parent: Frame
    child: Frame
    axes: list[Axis]
    ball: list[str]  # X-Y-Z angles that follow the axes, and whose speeds are angular velocity
    # OpenSim's excess of angular acceleration, as weights on cross products of the three spins.
    excess: list[tuple[int, int, float]] = field(default_factory=list)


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
    location: list[Term]  # x, y, z
    driver: str | None = None  # the coordinate that moves it
    condition: tuple[str, float, float] | None = None  # present while a coordinate is in a range


@dataclass(frozen=True)
class Wrap:
    """An obstacle that a path goes around."""

    frame: Frame
    shape: Literal["cylinder", "sphere", "ellipsoid", "torus"]
    size: list[float]  # radius and length; radius; three radii; radii of the tube and the ring
    side: Array | None  # the direction of the half that the path must pass
    first: int  # it acts between these two points of the path
    last: int
    method: str  # how the plane of the path around an ellipsoid is picked


@dataclass(frozen=True)
class PointPath:
    points: list[PathPoint]
    wraps: list[Wrap] = field(default_factory=list)


@dataclass(frozen=True)
class FunctionPath:
    length: Term
    moment_arms: dict[str, Term] | None  # by coordinate; None if they follow from the length
    speed: Term | None


@dataclass(frozen=True)
class Deflection:
    """Of a frame from a base: one of the X-Y-Z angles (0 to 2) or of the offsets (3 to 5)."""

    base: Frame
    frame: Frame
    index: int


@dataclass(frozen=True)
class Thrust:
    """The line of a force through a point, or the axis of a torque."""

    frame: Frame
    base: Frame  # takes the reaction
    direction: Array
    direction_in_ground: bool
    point: Array | None  # None for a torque
    point_in_ground: bool = False


# What a force works along. A string is the path of a coordinate.
Gauge: TypeAlias = str | PointPath | FunctionPath | Deflection | Thrust


@dataclass(frozen=True)
class Muscle:
    """From `max_isometric_force` on, and in subclasses, numbers carry OpenSim's names."""

    path: str
    route: PointPath | FunctionPath
    rigid_tendon: bool
    shortest_fiber: float
    max_isometric_force: float
    optimal_fiber_length: float
    tendon_slack_length: float
    pennation_angle_at_optimal: float
    max_contraction_velocity: float
    activation_time_constant: float
    deactivation_time_constant: float


@dataclass(frozen=True)
class ThelenMuscle(Muscle):
    minimum_activation: float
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
    minimum_activation: float
    fiber_damping: float
    active_curve: Curve
    passive_curve: Curve
    tendon_curve: Curve
    velocity_curve: Curve


@dataclass(frozen=True)
class DeGrooteMuscle(Muscle):
    activation_dynamics_smoothing: float
    active_force_width_scale: float
    fiber_damping: float
    passive_fiber_strain_at_one_norm_force: float
    tendon_strain_at_one_norm_force: float
    ignore_passive_fiber_force: bool


@dataclass(frozen=True)
class Motor:
    path: str
    gauge: Gauge
    optimal_force: float  # negative if it pulls the gauge shorter
    activation_time_constant: float | None = None  # None when force follows the control at once


@dataclass(frozen=True)
class Spring:
    """Any passive force. A gauge named x gives its laws the variables x and xdot."""

    gauges: dict[str, Gauge]
    laws: dict[str, Term]  # the force along each gauge
    lost_energy: str | None = None  # the state that totals what its damping dissipates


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
class Smoothing:
    constant_contact_force: float
    hertz_smoothing: float
    hunt_crossley_smoothing: float


@dataclass(frozen=True)
class ContactShape:
    frame: Frame
    mesh: Mesh | None  # None for a sphere, and for a half-space, which is solid where its x > 0
    radius: float  # of a ball that holds the shape; infinite for a half-space
    material: Material


@dataclass(frozen=True)
class ContactPair:
    """The probe is the smaller mesh for elastic foundation, and else the smaller sphere."""

    force: str
    probe: ContactShape
    surface: ContactShape
    smoothing: Smoothing | None = None  # only for SmoothSphereHalfSpaceForce


@dataclass
class Mechanics:
    """All that the equations of motion need."""

    outline: Outline
    gravity: Array
    coordinates: dict[str, Coordinate]  # locked and coupled ones too
    couplers: dict[str, Term] = field(default_factory=dict)  # each after those that it follows
    bodies: list[Body] = field(default_factory=list)  # parents before children
    muscles: list[Muscle] = field(default_factory=list)
    motors: list[Motor] = field(default_factory=list)
    springs: list[Spring] = field(default_factory=list)
    limits: list[Limit] = field(default_factory=list)
    contacts: list[ContactPair] = field(default_factory=list)

    def fingerprint(self) -> str:
        def plain(part: Any) -> Any:
            if isinstance(part, np.ndarray):
                return part.shape, hashlib.sha256(part.tobytes()).hexdigest()
            return type(part).__name__, vars(part)

        return hashlib.sha256(json.dumps(self, default=plain).encode()).hexdigest()
