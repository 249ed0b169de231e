"""Environment files (envs/) and agent files (marl/)."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from osimrl import terrain
from osimrl.errors import InputError, suggestion
from osimrl.files import PathLike, bundled, existing_file
from osimrl.model.mesh import Mesh
from osimrl.settings import Count, NonNegative, Positive, Settings, Share, read_settings


class Level(Settings):
    kind: Literal["level"]
    length: Positive = 40.0  # m

    def mesh(self) -> Mesh:
        return terrain.level(self.length)

    @property
    def end(self) -> float:
        """The x at which this kind of ground stops."""
        return self.length


class Stairs(Settings):
    kind: Literal["stairs"]
    rise: Positive = 0.17  # m
    run: Positive = 0.30  # m
    count: Annotated[int, Field(ge=1, le=terrain.MAX_STAIRS)] = 24

    def mesh(self) -> Mesh:
        return terrain.stairs(self.rise, self.run, self.count)

    @property
    def end(self) -> float:
        return self.count * self.run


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


class Episode(Settings):
    duration: Positive = 10.0  # s
    control_period: Positive = 0.02  # s
    max_step: Positive = 0.002  # s, of the compiled back end


class Pushes(Settings):
    per_second: NonNegative = 0.0
    speed_change: NonNegative = 0.0  # m/s, the standard deviation along each horizontal axis


class EnvironmentFile(Settings):
    version: Literal[1] = 1
    task: Literal["gait"] = "gait"
    model: str
    agents: str
    motions: Annotated[list[str], Field(min_length=1)]
    terrain: Annotated[Level | Stairs, Field(discriminator="kind")]
    reward: Reward = Reward()
    episode: Episode = Episode()
    pushes: Pushes = Pushes()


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


def environment_names() -> list[str]:
    return sorted(path.stem for path in bundled("envs").glob("*.toml"))


def load_environment(env: PathLike | Environment, model: PathLike | None = None) -> Environment:
    """By bundled name or by path. `model` takes the place of the file's own model."""
    if isinstance(env, Environment):
        return replace(env, model=existing_file(model).resolve()) if model else env
    path = bundled("envs") / f"{env}.toml" if env in environment_names() else Path(env)
    if not path.exists() and not path.suffix:
        raise InputError(
            f"Unknown environment '{env}'. {suggestion(str(env), environment_names())}"
        )
    settings = read_settings(path, EnvironmentFile)

    def find(key: str, name: str) -> Path:
        # The second place lets a copy of a bundled file, saved anywhere, find "../models".
        for folder in (path.parent, bundled("envs")):
            if (folder / name).is_file():
                return (folder / name).resolve()
        raise InputError(f"{path}: '{key}' names {name}, but there is no {path.parent / name}")

    agents = find("agents", settings.agents)
    return Environment(
        path=path.resolve(),
        settings=settings,
        model=existing_file(model).resolve() if model else find("model", settings.model),
        motions=[find("motions", name) for name in settings.motions],
        agents_path=agents,
        agents=read_settings(agents, AgentsFile),
    )
