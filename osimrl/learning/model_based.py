"""A learner for the arm that fits a model of its motion, and trains the policy inside that model.

It uses the same episodes as the other learners, and never the simulator's equations. Each step
teaches it about every target, so it needs far fewer of them.
"""

import torch
from torch import Tensor, nn

from osimrl.errors import InputError
from osimrl.learning.memory import History
from osimrl.learning.networks import InputScaler, Memory, Network, perceptron
from osimrl.learning.replay import Replay
from osimrl.learning.trainer import Part
from osimrl.tasks.agents import Agent, Interface
from osimrl.tasks.arm import reaching_costs
from osimrl.tasks.config import Environment
from osimrl.tasks.environment_file import ArmFile

_MODEL_HISTORY = 3  # steps, which show the hidden activation and strength of the muscles
_MODEL_LAYERS = 128, 128
_MODEL_UPDATES = 5  # for each update of the policy
_IMAGINED_EPISODES = 128
_NEARBY = 0.25  # rad; half of the imagined targets are about this far from the arm
# An output that strays far beyond this gets no gradient through tanh, and its channel dies.
_SATURATED, _SATURATION_COST = 2.5, 0.01
_MAX_GRADIENT_NORM = 1.0


class Planner(Network):
    """The policy, and the model that predicts the change of what is sensed."""

    def __init__(
        self, scaler: InputScaler, memory: Memory | None, layers: list[int], interface: Interface
    ) -> None:
        super().__init__(scaler, memory)
        sensed, outputs = len(interface.sensed_columns), len(interface.actuators)
        self.actor = perceptron([self.input_size, *layers, outputs], last_gain=0.1)
        self.past = History(interface, _MODEL_HISTORY, scaler)
        self.model = perceptron(
            [self.past.outputs + sensed + outputs, *_MODEL_LAYERS, sensed], bend=nn.SiLU
        )

    def forward(self, inputs: Tensor) -> Tensor:
        return self.actor(inputs).tanh()

    def change(self, past: Tensor, actions: Tensor) -> Tensor:
        """In the scaler's standard deviations."""
        return self.model(torch.cat([past, actions], dim=-1))


class ModelLearner:
    def __init__(
        self, network: Planner, environment: Environment, replay: Replay, agent: Agent
    ) -> None:
        self._network, self._replay, self._interface = network, replay, agent.interface
        self._settings, self._noise = environment.agents.model_based, agent.settings.exploration
        arm, names = environment.of_kind(ArmFile), agent.interface.observations
        self._weights, self._period = arm.reward, arm.episode.control_period
        self._target_range = torch.tensor(sorted(arm.reaching.target_deg)).deg2rad()
        self._angles = [angle for angle, _ in agent.interface.goals]
        self._targets = [target for _, target in agent.interface.goals]
        self._speeds = [k for k, name in enumerate(names) if name.startswith("speed.")]
        if not self._angles or len(self._speeds) != len(self._angles):
            raise InputError(
                f"{environment.agents_path}: the model-based learner must observe the angles, "
                "speeds and targets"
            )
        self.optimisers = {
            name: torch.optim.Adam(getattr(network, name).parameters(), fused=True)
            for name in ("actor", "model")
        }

    def parts(self) -> dict[str, Part]:
        return {}

    def explore(self, inputs: Tensor, samples: int) -> Tensor:
        best = self._network(inputs)
        return (best + self._noise * torch.randn_like(best)).clamp(-1, 1)

    def learn(self, count: int) -> None:
        network, replay, sensed = self._network, self._replay, self._interface.sensed_columns
        past, steps = replay.recalled(network.past), replay.steps()
        changes = (replay.observations.diff(dim=0) / network.scaler.deviation)[:, sensed]
        for update in range(count):
            rows = steps[torch.randint(len(steps), (self._settings.batch_size,))]
            predicted = network.change(past[rows], replay.actions[rows])
            self._descend(
                "model", nn.functional.smooth_l1_loss(predicted, changes[rows], beta=0.01)
            )
            if update % _MODEL_UPDATES == 0:
                network.model.requires_grad_(False)
                self._descend("actor", self._imagined_cost(rows[:_IMAGINED_EPISODES], past))
                network.model.requires_grad_(True)

    def _descend(self, part: str, loss: Tensor) -> None:
        self.optimisers[part].zero_grad()
        loss.backward()
        weights = getattr(self._network, part).parameters()
        nn.utils.clip_grad_norm_(weights, _MAX_GRADIENT_NORM, foreach=True)
        self.optimisers[part].step()

    def _imagined_cost(self, rows: Tensor, past: Tensor) -> Tensor:
        """From recorded states, with new targets and with channels of unknown strength."""
        network, replay, interface = self._network, self._replay, self._interface
        seen, past = replay.observations[rows], past[rows]
        remembered = None if replay.remembered is None else replay.remembered[rows]
        seen[:, self._targets] = self._new_targets(seen[:, self._angles])
        spread = self._settings.strength_spread / interface.excitation_power
        strength = (spread * torch.randn(len(rows), len(interface.actuators))).exp()
        to_raw = torch.diag(network.scaler.deviation)[interface.sensed_columns]
        states, shares, outputs = [seen], [], []
        for _ in range(self._settings.imagined_steps):
            outputs.append(network.actor(network.inputs(seen, remembered)))
            action = outputs[-1].tanh()
            shares.append((action + 1) / 2)
            felt = 2 * (shares[-1] * strength).clamp(max=1) - 1
            seen = seen + network.change(past, felt) @ to_raw
            past = network.past(past, seen, felt)
            if network.memory:
                remembered = network.memory(remembered, seen, action)
            states.append(seen)
        path = torch.stack(states)
        errors = path[1:, :, self._angles] - path[1:, :, self._targets]
        acceleration = path[..., self._speeds].diff(dim=0) / self._period
        jerk = acceleration.diff(dim=0, prepend=acceleration[:1]) / self._period
        stimulation = torch.stack(shares) ** interface.excitation_power
        costs = reaching_costs(self._weights, errors, stimulation, jerk)
        excess = (torch.stack(outputs).abs() - _SATURATED).relu()
        costs["saturation"] = _SATURATION_COST * excess.square().sum(dim=-1)
        return torch.stack(list(costs.values())).sum(dim=0).mean()

    def _new_targets(self, angles: Tensor) -> Tensor:
        low, high = self._target_range
        anywhere = low + (high - low) * torch.rand_like(angles)
        nearby = (angles + _NEARBY * torch.randn_like(angles)).clamp(low, high)
        return anywhere.where(torch.rand(len(angles), 1) < 0.5, nearby)
