"""The one loop of every learner with a replay buffer, online and offline."""

from collections.abc import Iterator, Mapping
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from osimrl.errors import InputError, SimulationError
from osimrl.learning.branching import BranchingQ, QLearner
from osimrl.learning.episodes import Episode
from osimrl.learning.gssm import Filter
from osimrl.learning.model_based import ModelLearner, Planner
from osimrl.learning.policy import Policy
from osimrl.learning.replay import Batch, Replay
from osimrl.learning.trainer import Episodes, Part
from osimrl.tasks.agents_file import ReplaySettings
from osimrl.tasks.arm import ArmTask, reaching_costs
from osimrl.tasks.environment_file import ArmFile
from osimrl.tasks.task import Task

_SCALING_ROUNDS = 20  # the input statistics then hold still, since old values rest on them
_OFFLINE_ROUND = 100  # updates


class Learner(Protocol):
    optimisers: Any

    def parts(self) -> dict[str, Part]:
        """Beside its network and its optimisers."""

    def explore(self, inputs: Tensor, samples: int) -> Tensor:
        """Actions from -1 to 1, after so many samples."""

    def learn(self, count: int) -> None:
        """Make so many updates."""


class OffPolicy:
    """Each round plays one episode in every environment, and then makes its updates.

    Given `episodes`, it plays none, and a sample is an update.
    """

    def __init__(
        self, task: Task, policy: Policy, seed: int, episodes: list[Episode] | None
    ) -> None:
        file, place = task.environment.agents, task.environment.agents_path
        if len(task.agents) > 1:
            raise InputError(f"{place}: {file.learner} trains one agent, but there are several")
        (self._agent,) = task.agents.values()
        assert isinstance(file.learning, ReplaySettings)
        self.task, self.settings, self._policy = task, file.learning, policy
        self._values = file.off_policy  # the settings of all learners of values
        if self._values.relabel and not (isinstance(task, ArmTask) and self._agent.interface.goals):
            raise InputError(f"{place}: relabel needs an arm that observes its angles and targets")
        self.network = policy.networks[self._agent.name]
        self.random = torch.default_generator  # Stable-Baselines3 draws from no other
        self.random.manual_seed(seed)
        task.reset(seed=seed)
        self.samples, self._updates, self._offline = 0, 0, bool(episodes)
        self.per_update = _OFFLINE_ROUND if episodes else task.count * task.episode_steps
        self.replay = Replay(self._agent.interface)
        # A policy that has learned already should not begin by acting at random.
        self._experience = self._values.epsilon_samples if self.network.scaler.updates else 0
        self.learner = self._new_learner()
        self._filtering: dict[str, torch.optim.Optimizer] = {}
        if isinstance(memory := self.network.memory, Filter):
            self._filtering["filter"] = torch.optim.Adam(memory.parameters(), fused=True)
        if episodes:
            self.replay.add(episodes)
            if not self.network.scaler.updates:
                self._fit_scaler(_SCALING_ROUNDS)

    def update(self, tally: Episodes) -> None:
        settings, count = self.settings, self.per_update
        if not self._offline:
            if not (played := self._play(tally)):
                advice = self.task.advice_on_divergence()
                raise SimulationError(f"Every simulation diverged in its first step. {advice}")
            self.replay.add(played)
            if (rounds := int(self.network.scaler.updates)) < _SCALING_ROUNDS:
                self._fit_scaler(rounds + 1)
            count = max(1, round(count * settings.updates_per_step))
        if isinstance(memory := self.network.memory, Filter):
            memory.learn(self._filtering["filter"], self.replay, self.samples // self.per_update)
        self.replay.remember(self.network)  # with the filter and the statistics as they are now
        share = np.interp(
            self._updates / settings.settling, [0, 1], [1, settings.final_learning_share]
        )
        for optimiser in self.learner.optimisers.values():
            optimiser.param_groups[0]["lr"] = settings.learning_rate * float(share)
        self.learner.learn(count)
        self.samples, self._updates = self.samples + self.per_update, self._updates + count

    def settle(self) -> None:
        """Nothing runs between updates."""

    def close(self) -> None:
        """It starts no process."""

    def parts(self) -> dict[str, Part]:
        own: dict[str, Part] = {"network": self.network}
        if not self._offline:
            own["replay"] = self.replay
        return own | self.learner.parts() | self.learner.optimisers | self._filtering

    def notes(self) -> dict[str, Any]:
        return {"updates": self._updates, "experience": self._experience}

    def restore(self, notes: Mapping[str, Any]) -> None:
        self._updates, self._experience = notes["updates"], notes["experience"]

    @torch.no_grad()
    def _play(self, tally: Episodes) -> list[Episode]:
        """An episode that ends early is followed by another, until the round's steps are done."""
        task, name, policy = self.task, self._agent.name, self._policy
        task.reset()
        policy.reset()
        steps, firsts, episodes = [], np.zeros(task.count, int), []
        for step in range(task.episode_steps):
            seen = task.observe()[name]
            unit = self.learner.explore(policy.inputs(name, seen), self._experience + self.samples)
            policy.recalls[name].did(unit)
            action = self._agent.interface.from_unit(unit.numpy())
            outcome = task.step({name: action})
            tally.add(outcome)
            steps.append((seen, action, outcome.reward))
            ended = outcome.terminated | outcome.truncated | (step + 1 == task.episode_steps)
            for row in np.flatnonzero(ended):
                own = [[values[row] for values in each] for each in steps[firsts[row] :]]
                observations, actions, rewards = map(np.array, zip(*own, strict=True))
                if not outcome.info["diverged"][row]:
                    observations = np.vstack([observations, task.observe()[name][row]])
                    episodes.append(
                        Episode(observations, actions, rewards, outcome.terminated[row])
                    )
                elif len(own) > 1:  # without that step, or costs would end as if it were a way out
                    episodes.append(Episode(observations, actions[:-1], rewards[:-1]))
            if ended.any() and step + 1 < task.episode_steps:
                firsts[ended] = step + 1
                task.reset(ended)
                policy.reset(ended)
        return episodes

    def _fit_scaler(self, rounds: int) -> None:
        scaler = self.network.scaler
        scaler.updates.zero_()
        scaler.update(self.replay.observations)
        for angle, target in self._agent.interface.goals:  # the first episodes have few targets
            scaler.mean[target], scaler.variance[target] = (
                scaler.mean[angle],
                scaler.variance[angle],
            )
        scaler.updates.fill_(rounds)

    def _batches(self, count: int) -> Iterator[Batch]:
        size, relabel = self.settings.batch_size, self._values.relabel
        return self.replay.batches(self.network, count, size, relabel, self._error_cost)

    def _error_cost(self, errors: Tensor) -> Tensor:
        weights, none = self.task.environment.of_kind(ArmFile).reward, torch.zeros(1)
        return reaching_costs(weights, errors, none, none)["error_cost"]

    def _new_learner(self) -> Learner:
        network, settings, noise = self.network, self._values, self._agent.settings.exploration
        conservative = self.task.environment.agents.learner.endswith("-cql")
        if isinstance(network, BranchingQ):
            return QLearner(network, settings, self._batches, conservative)
        if isinstance(network, Planner):
            return ModelLearner(network, self.task.environment, self.replay, self._agent)
        from osimrl.learning.actor_critics import Sb3Learner, Sb3Network

        assert isinstance(network, Sb3Network)
        return Sb3Learner(network, settings, self._batches, noise, conservative)
