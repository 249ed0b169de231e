"""Environment files (envs/) and agent files (marl/)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from osimrl.errors import InputError, suggestion
from osimrl.files import PathLike, bundled, existing_file
from osimrl.model.contact_files import read_mesh
from osimrl.model.feet import with_our_feet
from osimrl.model.mesh import Mesh
from osimrl.settings import Count, NonNegative, Positive, Settings, Share, read_settings
from osimrl.tasks.grounds import Ground, OwnMesh, Span


class Reward(Settings):
    """Each term is exp(-(miss / width)^2), so it lies between 0 and 1."""

    imitation: NonNegative = 0.9
    goal: NonNegative = 0.1
    goal_measure: Literal["pelvis_position", "pelvis_velocity"] = "pelvis_position"
    velocity_share: Share = 0.1  # of imitation; the rest is for positions
    angle_width: Positive = 0.2  # rad, RMS over the joints
    pelvis_offset_width: Positive = 0.3  # m; the pelvis's position is imitated too
    pelvis_height_width: Positive = 0.1  # m; and its height more closely, or toes catch
    speed_width: Positive = 2.0  # rad/s, RMS over the joints
    pelvis_position_width: Positive = 0.35  # m
    pelvis_velocity_width: Positive = 0.5  # m/s
    leg_width: NonNegative = 0.0  # rad; if set, each hip, knee and ankle is also scored by itself
    effort: NonNegative = 0.0  # the reward is multiplied by exp(-effort * mean activation)
    impact: NonNegative = 0.0  # taken off it for each body weight on a foot beyond 1.2


class Episode(Settings):
    duration: Positive = 10.0  # s
    control_period: Positive = 0.02  # s
    max_step: Positive | None = None  # s, of the compiled back end; by default chosen for the model


class Pushes(Settings):
    per_second: NonNegative = 0.0
    speed_change: NonNegative = 0.0  # m/s, the standard deviation along each horizontal axis


class EnvironmentFile(Settings):
    version: Literal[1] = 1
    task: Literal["gait"] = "gait"
    model: str
    add_feet: bool = False  # replace the model's contact with our foot meshes
    agents: str = "../marl/single.toml"
    motions: Annotated[list[str], Field(min_length=1, max_length=100)]
    terrain: Ground | None = None  # None leaves the model its own floor, at y = 0
    reward: Reward = Reward()
    episode: Episode = Episode()
    pushes: Pushes = Pushes()
    # Factors on parameters, drawn anew for each episode.
    variation: dict[str, Span] = Field(default_factory=dict)


class Levels(Settings):
    """Discrete commands: largest * x^power, for `count` values of x from -1 to 1."""

    count: Annotated[int, Field(ge=2, le=1001)]
    largest: Positive = 1.0
    power: Positive = 1.0


class AgentSettings(Settings):
    actuators: Annotated[list[str], Field(min_length=1)]
    observes: Annotated[list[str], Field(min_length=1)]
    layers: Annotated[
        list[Annotated[int, Field(ge=1, le=4096)]], Field(min_length=1, max_length=16)
    ] = Field([128, 128])
    levels: Levels | None = None  # continuous commands if there are none
    exploration: Positive = 0.3  # the first standard deviation of actions, which span -1 to 1
    gae_lambda: Share = 0.9
    smoothness: NonNegative = 0.0  # weight in the loss of the squared change of action per step


class IppoSettings(Settings):
    environments: Count = 256
    horizon: Count = 24  # steps of each environment between updates
    epochs: Count = 2
    minibatches: Count = 4
    discount: Share = 0.99
    clip_range: Positive = 0.2
    entropy_bonus: NonNegative = 0.002
    learning_rate: Positive = 1e-3  # at first; it then adapts to keep near target_kl
    target_kl: Positive = 0.03
    # Training episodes are cut short, so that the learner meets the difficult starts more often.
    training_duration: Positive = 3.0  # s
    # The weight of imitation passes to the goal between these two numbers of samples.
    fade_imitation: tuple[NonNegative, NonNegative] | None = None
    retry_chance: Share = 0.75  # that a training episode which fell is tried again from its start
    evaluation_interval: Count = 32  # updates between the points of the curve
    evaluation_episodes: Count = 128


class AgentsFile(Settings):
    version: Literal[1] = 1
    agents: Annotated[dict[str, AgentSettings], Field(min_length=1)]
    ippo: IppoSettings = IppoSettings()


@dataclass(frozen=True)
class Environment:
    """An environment file, with the files that it refers to found."""

    path: Path
    settings: EnvironmentFile
    model: Path
    motions: list[Path]
    agents_path: Path
    agents: AgentsFile
    terrain_file: Path | None

    @cached_property
    def mesh(self) -> Mesh | None:
        ground = self.settings.terrain
        if self.terrain_file:
            return read_mesh(self.terrain_file)
        try:
            return None if ground is None or isinstance(ground, OwnMesh) else ground.mesh()
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None


def environment_names() -> list[str]:
    return sorted(path.stem for path in bundled("envs").glob("*.toml"))


def load_environment(
    env: PathLike | Environment,
    model: PathLike | None = None,
    changes: Mapping[str, Any] | None = None,
) -> Environment:
    """By bundled name or by path. `model` takes the place of the file's own model.

    `changes` replace keys such as "reward.effort", or in the agents file "ippo.horizon".
    """
    if isinstance(env, Environment):
        if changes:
            raise InputError("changes need an environment's name or file")
        return replace(env, model=_prepared(model, env.settings)) if model else env
    path = bundled("envs") / f"{env}.toml" if env in environment_names() else Path(env)
    if not path.exists() and not path.suffix:
        raise InputError(
            f"Unknown environment '{env}'. {suggestion(str(env), environment_names())}"
        )
    changes = changes or {}
    for_agents = {
        key: value for key, value in changes.items() if key.startswith(("ippo.", "agents."))
    }
    own = {key: value for key, value in changes.items() if key not in for_agents}
    settings = read_settings(path, EnvironmentFile, own)

    def find(key: str, name: str) -> Path:
        # The second place lets a copy of a bundled file, saved anywhere, find "../models".
        for folder in (path.parent, bundled("envs")):
            if (folder / name).is_file():
                return (folder / name).resolve()
        raise InputError(f"{path}: '{key}' names {name}, but there is no {path.parent / name}")

    agents, ground = find("agents", settings.agents), settings.terrain
    return Environment(
        path=path.resolve(),
        settings=settings,
        model=_prepared(model or find("model", settings.model), settings),
        motions=[find("motions", name) for name in settings.motions],
        agents_path=agents,
        agents=read_settings(agents, AgentsFile, for_agents),
        terrain_file=find("file", ground.file) if isinstance(ground, OwnMesh) else None,
    )


def _prepared(model: PathLike, settings: EnvironmentFile) -> Path:
    path = existing_file(model).resolve()
    return with_our_feet(path) if settings.add_feet else path
