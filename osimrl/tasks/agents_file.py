"""What an agents file (marl/) holds: who sees and drives what, and how they learn."""

from itertools import pairwise
from typing import Annotated, Literal

from pydantic import Field, model_validator

from osimrl.settings import Count, NonNegative, Positive, Settings, Share

Width = Annotated[int, Field(ge=1, le=4096)]
Layers = Annotated[list[Width], Field(min_length=1, max_length=16)]
Few = Annotated[int, Field(ge=1, le=256)]
Some = Annotated[int, Field(ge=1, le=4096)]
Many = Annotated[int, Field(ge=1, le=65_536)]
Step = Annotated[float, Field(gt=0, le=1)]  # of an optimiser
Power = Annotated[float, Field(ge=0.01, le=100)]

MAX_UPDATE_SAMPLES = 2**22  # that IPPO holds at once
MAX_WEIGHTS = 10_000_000  # between the layers of a network


class Levels(Settings):
    """Discrete commands: largest * x^power, for `count` values of x from -1 to 1."""

    count: Annotated[int, Field(ge=2, le=1001)]
    largest: Positive = 1.0
    power: Power = 1.0


class FilterSettings(Settings):
    """A Gaussian state-space model, whose state the agent's networks also get."""

    size: Few = 16  # of the state
    hidden: Annotated[int, Field(ge=1, le=512)] = 64
    transition: Literal["ensemble", "gated"] = "ensemble"
    updates: Many = 25  # in each round
    windows: Some = 32  # stretches of episodes in each update
    window_steps: Annotated[int, Field(ge=2, le=4096)] = 25
    learning_rate: Step = 0.01
    half_life: Positive = 20.0  # rounds, of the learning rate


class AgentSettings(Settings):
    actuators: Annotated[list[str], Field(min_length=1)]
    observes: Annotated[list[str], Field(min_length=1)]
    layers: Layers = Field([128, 128])
    levels: Levels | None = None  # continuous commands if there are none
    # Muscles work mostly at low excitation, so a learner's range is stretched there: 0 means 1/8.
    excitation_power: Power = 3.0
    # If set, the networks also get tanh((target.NAME - angle.NAME) / this), in radians.
    error_width: NonNegative = 0.0
    history: Annotated[int, Field(ge=0, le=256)] = 0  # earlier steps that the networks also get
    filter: FilterSettings | None = None
    exploration: Positive = 0.3  # the first standard deviation of actions, which span -1 to 1
    gae_lambda: Share = 0.9
    smoothness: NonNegative = 0.0  # weight in the loss of the squared change of action per step

    @model_validator(mode="after")
    def _fits_in_memory(self) -> "AgentSettings":
        if sum(first * second for first, second in pairwise(self.layers)) > MAX_WEIGHTS:
            raise ValueError(f"the layers must have at most {MAX_WEIGHTS:,} weights between them")
        return self


class IppoSettings(Settings):
    environments: Many = 256
    horizon: Many = 24  # steps of each environment between updates
    epochs: Few = 2
    minibatches: Some = 4
    discount: Share = 0.99
    clip_range: Positive = 0.2
    entropy_bonus: NonNegative = 0.002
    learning_rate: Step = 1e-3  # at first; it then adapts to keep near target_kl
    target_kl: Positive = 0.03
    # Training episodes are cut short, so that the learner meets the difficult starts more often.
    training_duration: Positive = 3.0  # s
    # The weight of imitation passes to the goal between these two numbers of samples.
    fade_imitation: tuple[NonNegative, NonNegative] | None = None
    retry_chance: Share = 0.75  # that a training episode which fell is tried again from its start
    evaluation_interval: Count = 32  # updates between the points of the curve
    evaluation_episodes: Many = 128

    @model_validator(mode="after")
    def _fits_in_memory(self) -> "IppoSettings":
        if self.environments * self.horizon > MAX_UPDATE_SAMPLES:
            raise ValueError(f"environments times horizon must be at most {MAX_UPDATE_SAMPLES:,}")
        return self


class ReplaySettings(Settings):
    """For learners with a replay buffer. One episode's steps are followed by their updates."""

    environments: Some = 1
    training_duration: Positive | None = None  # s, if episodes are to be cut short
    updates_per_step: Annotated[float, Field(gt=0, le=1000)] = 1.0
    batch_size: Many = 256
    learning_rate: Step = 3e-4
    final_learning_share: Share = 1.0  # the rate falls to this share of itself over `settling`
    settling: Count = 6000  # updates
    evaluation_interval: Count = 1  # rounds between the points of the curve
    evaluation_episodes: Many = 100


class ModelBasedSettings(ReplaySettings):
    learning_rate: Step = 2e-3
    final_learning_share: Share = 0.1
    imagined_steps: Few = 15
    strength_spread: NonNegative = 0.3  # of the logarithm of a factor on each imagined channel


class OffPolicySettings(ReplaySettings):
    discount: Share = 0.99
    target_rate: Share = 0.005  # how far the target network follows at each update
    reward_scale: Positive = 1.0
    relabel: Share = 0.0  # the share of a batch whose targets are replaced in hindsight
    conservatism: NonNegative = 1.0  # the weight of CQL's penalty
    # Q-learners
    branch_levels: Annotated[int, Field(ge=2, le=256)] = 11
    epsilon: Share = 0.1  # the chance of a random level, which falls to this from 1
    epsilon_samples: Count = 1500  # over so many
    # One error for the mean of the branches, so that none takes the others' choices for noise.
    joint_branches: bool = False
    # Learn sign(Q) (sqrt(|Q| + 1) - 1), which resolves small values better (Pohlen and others).
    root_values: bool = False
    # A branch's advantages are a polynomial of this degree in the level, so that levels learn
    # from their neighbours. Without it, each level is by itself.
    level_degree: Annotated[int, Field(ge=1, le=8)] | None = None
    quantiles: Few = 8
    huber_threshold: Positive = 1.0
    ensemble: Few = 8  # heads of REM
    # Actor-critics
    temperature: Positive = 1.0  # SAC's, at first; it then adapts
    target_noise: NonNegative = 0.2  # TD3's smoothing


class AgentsFile(Settings):
    version: Literal[1] = 1
    learner: str = "ippo"
    samples: Count = 8_000_000  # the budget, unless a command gives another
    agents: Annotated[dict[str, AgentSettings], Field(min_length=1)]
    ippo: IppoSettings = IppoSettings()
    off_policy: OffPolicySettings = OffPolicySettings()
    model_based: ModelBasedSettings = ModelBasedSettings()

    @property
    def learning(self) -> IppoSettings | ReplaySettings:
        own: dict[str, IppoSettings | ReplaySettings] = {
            "ippo": self.ippo,
            "model-based": self.model_based,
        }
        return own.get(self.learner, self.off_policy)
