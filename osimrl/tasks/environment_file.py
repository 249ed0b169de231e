"""What an environment file (envs/) holds, for each kind of task."""

from typing import Annotated, Literal

from pydantic import Field, model_validator

from osimrl.settings import NonNegative, Positive, Settings, Share, ShareSpan, Span
from osimrl.simulator.fatigue import Fatigue
from osimrl.tasks.grounds import Ground, OwnMesh

MAX_EPISODE_STEPS = 1_000_000
MAX_FATIGUE_RATE = 1000  # per second; the work of a step grows with it

Width = Annotated[float, Field(ge=1e-6, le=1e6)]  # a miss is divided by it


class Episode(Settings):
    duration: Annotated[float, Field(gt=0, le=36_000)] = 10.0  # s
    control_period: Annotated[float, Field(ge=1e-4, le=10)] = 0.02  # s
    # s, of the compiled back end; by default chosen for the model
    max_step: Annotated[float, Field(ge=1e-6, le=10)] | None = None
    dtype: Literal["float32", "float64"] = "float32"  # of the compiled back end

    @model_validator(mode="after")
    def _not_endless(self) -> "Episode":
        if self.duration > MAX_EPISODE_STEPS * self.control_period:
            raise ValueError(f"duration must be at most {MAX_EPISODE_STEPS:,} control periods")
        return self


class Tiring(Fatigue):
    initial_capacity: ShareSpan = (1.0, 1.0)  # drawn for each muscle and episode

    @model_validator(mode="after")
    def _not_instant(self) -> "Tiring":
        if max(self.fatigue_rate, self.recovery_rate, self.recruitment_rate) > MAX_FATIGUE_RATE:
            raise ValueError(f"the rates must be at most {MAX_FATIGUE_RATE} per second")
        return self


class EnvironmentFile(Settings):
    version: Literal[1] = 1
    task: str
    model: str
    agents: str
    episode: Episode = Episode()
    fatigue: Tiring | None = None
    # Factors on parameters, drawn anew for each episode.
    variation: dict[str, Span] = Field(default_factory=dict)

    def named_files(self) -> list[tuple[str, str]]:
        """Each key that names a file, and that name."""
        return [("model", self.model), ("agents", self.agents)]


class GaitReward(Settings):
    """Each term is exp(-(miss / width)^2), so it lies between 0 and 1."""

    imitation: NonNegative = 0.9
    goal: NonNegative = 0.1
    goal_measure: Literal["pelvis_position", "pelvis_velocity"] = "pelvis_position"
    velocity_share: Share = 0.1  # of imitation; the rest is for positions
    angle_width: Width = 0.2  # rad, RMS over the joints
    pelvis_offset_width: Width = 0.3  # m; the pelvis's position is imitated too
    pelvis_height_width: Width = 0.1  # m; and its height more closely, or toes catch
    speed_width: Width = 2.0  # rad/s, RMS over the joints
    pelvis_position_width: Width = 0.35  # m
    pelvis_velocity_width: Width = 0.5  # m/s
    leg_width: NonNegative = 0.0  # rad; if set, each hip, knee and ankle is also scored by itself
    effort: NonNegative = 0.0  # the reward is multiplied by exp(-effort * mean activation)
    impact: NonNegative = 0.0  # taken off it for each body weight on a foot beyond the usual


class Pushes(Settings):
    per_second: NonNegative = 0.0
    speed_change: NonNegative = 0.0  # m/s, the standard deviation along each horizontal axis


class GaitFile(EnvironmentFile):
    task: Literal["gait"] = "gait"
    add_feet: bool = False  # replace the model's contact with our foot meshes
    agents: str = "../marl/single.toml"
    motions: Annotated[list[str], Field(min_length=1, max_length=100)]
    terrain: Ground | None = None  # None leaves the model its own floor, at y = 0
    reward: GaitReward = GaitReward()
    pushes: Pushes = Pushes()

    def named_files(self) -> list[tuple[str, str]]:
        mesh = [("terrain.file", self.terrain.file)] if isinstance(self.terrain, OwnMesh) else []
        return [*super().named_files(), *(("motions", name) for name in self.motions), *mesh]


class Channel(Settings):
    """A pair of electrodes."""

    muscle: str
    spills_to: list[str] = Field(default_factory=list)


class Subject(Settings):
    # The share of each muscle that full stimulation recruits. Later patterns override earlier ones.
    strength: dict[str, Share] = Field(default_factory=dict)
    spill: Share = 0.5  # of a channel's stimulation


class Reaching(Settings):
    start_deg: Span = (0.0, 10.0)  # each joint is drawn from this
    target_deg: Span = (0.0, 100.0)
    target_duration: Positive | None = None  # s until the next target; by default there is none
    test: Literal["grid", "tracking"] = "grid"  # what `evaluate` runs


class ArmReward(Settings):
    """Weights of costs. The squared error of the angles, in radians, has the weight 1."""

    effort: NonNegative = 1.0  # on the mean of stimulation ^ effort_power
    effort_power: Annotated[float, Field(gt=0, le=100)] = 2.0
    jerk: NonNegative = 0.0  # on the squared jerk of the joints, in rad/s^3
    distance: NonNegative = 0.0  # on the error unsquared, which still pays for the last degree


class ArmFile(EnvironmentFile):
    task: Literal["arm"]
    channels: Annotated[dict[str, Channel], Field(min_length=1)]
    subjects: Annotated[dict[str, Subject], Field(min_length=1)]
    subject: str  # a name, or a pattern with *, from whose matches each episode draws one
    max_stimulation_rate: Positive | None = None  # full ranges a second, up or down
    reaching: Reaching = Reaching()
    reward: ArmReward = ArmReward()


class PathSettings(Settings):
    kind: Literal["loop", "circle", "random"] = "loop"
    size: Positive = 0.1  # m: the circle's radius, or half the loop's width
    count: Annotated[int, Field(ge=1, le=4096)] = 256  # of random paths; each episode takes one
    seed: Annotated[int, Field(ge=0)] = 0
    file: str | None = None  # the user's own path, in place of the kind
    margin_deg: NonNegative = 3.0  # by which a path stays inside the joints' limits


class Controller(Settings):
    """Computed torque. Its gains turn errors of the angles into accelerations."""

    stiffness: Positive = 2500.0  # 1/s^2
    damping: Positive = 100.0  # 1/s
    integral: NonNegative = 0.0  # 1/s^3
    max_residual: Positive = 5.0  # N m
    limit_filter: bool = True
    limit_margin_deg: NonNegative = 2.5  # room for the disturbances that the filter cannot know


class Cables(Settings):
    pretension: NonNegative = 2.0  # N
    max_tension: Positive = 300.0

    @model_validator(mode="after")
    def _ordered(self) -> "Cables":
        if self.pretension >= self.max_tension:
            raise ValueError("pretension must be below max_tension")
        return self


class Uncertainty(Settings):
    mass_factor: Span = (1.0, 1.0)  # on each segment's mass and inertia
    window: Span = (1.0, 5.0)  # s


class Noise(Settings):
    """Torques on the joints, each held for the sample time."""

    power: NonNegative = 0.0
    sample_time: Annotated[float, Field(ge=1e-3)] = 0.5  # s
    window: Span = (5.0, 9.0)


class CableReward(Settings):
    """Weights of sums of squares."""

    error: NonNegative = 1.0  # deg
    error_rate: NonNegative = 1e-4  # deg/s
    residual: NonNegative = 1e-3  # as a share of the largest
    residual_change: NonNegative = 0.01
    tip_error: NonNegative = 0.0  # mm; the paper's reward has no such term


class CableFile(EnvironmentFile):
    task: Literal["cable"]
    fatigue: None = None  # it has no muscles
    drive: Literal["joints", "cables"] = "joints"
    path: PathSettings = PathSettings()
    start_offset_deg: NonNegative = 0.0  # each joint starts up to this far from the path
    controller: Controller = Controller()
    cables: Cables = Cables()
    uncertainty: Uncertainty = Uncertainty()
    noise: Noise = Noise()
    reward: CableReward = CableReward()

    def named_files(self) -> list[tuple[str, str]]:
        return super().named_files() + ([("path.file", self.path.file)] if self.path.file else [])


FILES: dict[str, type[EnvironmentFile]] = {"gait": GaitFile, "arm": ArmFile, "cable": CableFile}
