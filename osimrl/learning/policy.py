"""A trained policy: each agent's networks, and the names of what it sees and drives."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from pydantic import ValidationError

from osimrl.errors import InputError
from osimrl.files import PathLike
from osimrl.learning.networks import ActorCritic
from osimrl.learning.run_folder import POLICY, find_run
from osimrl.learning.tensor_files import read_tensors, write_tensors
from osimrl.tasks.agents import Interface
from osimrl.tasks.gait import GaitTask

FORMAT_VERSION = 1


class Policy:
    """Call it with observations by agent, single or batched, for deterministic actions by agent."""

    def __init__(
        self, interfaces: Mapping[str, Interface], networks: Mapping[str, ActorCritic]
    ) -> None:
        self.interfaces, self.networks = dict(interfaces), dict(networks)

    def __call__(self, observations: Mapping[str, ArrayLike]) -> dict[str, NDArray[Any]]:
        if not isinstance(observations, Mapping) or not observations.keys() <= self.networks.keys():
            raise InputError(f"observations must be a dict with the keys {list(self.networks)}")
        return {name: self._act(name, seen) for name, seen in observations.items()}

    def _act(self, name: str, observations: ArrayLike) -> NDArray[Any]:
        network, interface = self.networks[name], self.interfaces[name]
        seen, size = np.array(observations, np.float32), len(interface.observations)
        if seen.shape[-1:] != (size,):
            raise InputError(f"'{name}' observes {size} values, but got the shape {seen.shape}")
        with torch.no_grad():
            return interface.from_unit(
                network.actor(network.scaler(torch.from_numpy(seen))).numpy()
            )

    def require_fit(self, task: GaitTask, source: PathLike) -> None:
        """Refuse a task whose agents see or drive other things, and say what differs."""
        theirs = {name: agent.interface for name, agent in task.agents.items()}
        differences = _differences("agents", list(self.interfaces), list(theirs))
        for name in self.interfaces.keys() & theirs.keys():
            own, other = self.interfaces[name], theirs[name]
            differences += _differences(
                f"observations of '{name}'", own.observations, other.observations
            )
            differences += _differences(f"actuators of '{name}'", own.actuators, other.actuators)
            if own.levels != other.levels:
                differences.append(f"'{name}' has the levels ({own.levels}), not ({other.levels})")
        if differences:
            raise InputError(
                f"The policy {source} does not fit {task.environment.path} with the model "
                f"{task.environment.model}: {'; '.join(differences)}"
            )

    def save(self, path: Path) -> None:
        agents = {
            name: {"interface": self.interfaces[name].model_dump(), "layers": network.layers}
            for name, network in self.networks.items()
        }
        tensors = torch.nn.ModuleDict(self.networks).state_dict()
        write_tensors(path, tensors, {"version": FORMAT_VERSION, "agents": agents})


def fresh_policy(task: GaitTask, seed: int) -> Policy:
    with torch.random.fork_rng([]):  # leaves the caller's random numbers as they were
        torch.manual_seed(seed)
        networks = {
            name: _network(agent.interface, agent.settings.layers, agent.settings.exploration)
            for name, agent in task.agents.items()
        }
    return Policy({name: agent.interface for name, agent in task.agents.items()}, networks)


def load_policy(policy: PathLike) -> Policy:
    """A shipped policy by its name, or the one in a run folder."""
    path = find_run(policy) / POLICY
    tensors, notes = read_tensors(path, FORMAT_VERSION)
    try:
        interfaces = {
            name: Interface(**each["interface"]) for name, each in notes["agents"].items()
        }
        with torch.device("meta"):  # takes no memory, whatever sizes the file claims
            networks = {
                name: _network(interfaces[name], each["layers"])
                for name, each in notes["agents"].items()
            }
        torch.nn.ModuleDict(networks).load_state_dict(tensors, assign=True)
    except (KeyError, TypeError, RuntimeError, ValidationError) as error:
        raise InputError(f"{path}: not an osimrl policy. {error}") from None
    return Policy(interfaces, networks)


def _network(interface: Interface, layers: list[int], exploration: float = 1.0) -> ActorCritic:
    return ActorCritic(len(interface.observations), len(interface.actuators), layers, exploration)


def _differences(what: str, own: list[str], other: list[str]) -> list[str]:
    if own == other:
        return []
    lacking, extra = [n for n in own if n not in other], [n for n in other if n not in own]
    found = [
        f"the environment's {what} {verb} {', '.join(names)}"
        for verb, names in (("lack", lacking), ("add", extra))
        if names
    ]
    return found or [f"the {what} are in another order"]
