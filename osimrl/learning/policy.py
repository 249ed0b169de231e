"""A trained policy: each agent's networks, and the names of what it sees and drives."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, overload

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from pydantic import ValidationError
from torch import Tensor

from osimrl.errors import InputError
from osimrl.files import PathLike
from osimrl.learning.designs import Design
from osimrl.learning.memory import Recall
from osimrl.learning.networks import Network
from osimrl.learning.run_folder import POLICY, find_run
from osimrl.learning.tensor_files import read_tensors, write_tensors
from osimrl.tasks.task import Task

FORMAT_VERSION = 2  # version 1 has only IPPO's networks, which are the defaults of a design


class Policy:
    """Call it with observations, single or batched, for deterministic actions.

    Both are dicts by agent. With one agent, plain arrays work too. A policy with a history or a
    filter remembers its last calls, so call `reset` when episodes begin.
    """

    def __init__(self, designs: Mapping[str, Design], networks: Mapping[str, Network]) -> None:
        self.designs, self.networks = dict(designs), dict(networks)
        self.interfaces = {name: design.interface for name, design in designs.items()}
        self.recalls = {
            name: Recall(network.memory, self.interfaces[name])
            for name, network in networks.items()
        }

    @overload
    def __call__(self, observations: Mapping[str, ArrayLike]) -> dict[str, NDArray[Any]]: ...

    @overload
    def __call__(self, observations: NDArray[Any]) -> NDArray[Any]: ...

    def __call__(self, observations: Any) -> Any:
        if not isinstance(observations, Mapping) and len(self.networks) == 1:
            return self._act(next(iter(self.networks)), observations)
        if not isinstance(observations, Mapping) or not observations.keys() <= self.networks.keys():
            raise InputError(f"observations must be a dict with the keys {list(self.networks)}")
        return {name: self._act(name, seen) for name, seen in observations.items()}

    def reset(self, which: NDArray[np.bool_] | None = None) -> None:
        """Forget the past, of all environments or of some in a batch."""
        for recall in self.recalls.values():
            recall.reset(which)

    def inputs(self, name: str, observations: ArrayLike) -> Tensor:
        """What an agent's networks get. Its memory moves on by one step."""
        seen, size = np.array(observations, np.float32), len(self.interfaces[name].observations)
        if seen.shape[-1:] != (size,):
            raise InputError(f"'{name}' observes {size} values, but got the shape {seen.shape}")
        raw = torch.from_numpy(seen)
        return self.networks[name].inputs(raw, self.recalls[name].see(raw))

    def _act(self, name: str, observations: ArrayLike) -> NDArray[Any]:
        with torch.no_grad():
            unit = self.networks[name](self.inputs(name, observations))
        self.recalls[name].did(unit)
        return self.interfaces[name].from_unit(unit.numpy())

    def require_fit(self, task: Task, source: PathLike) -> None:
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
        agents = {name: design.model_dump() for name, design in self.designs.items()}
        tensors = torch.nn.ModuleDict(self.networks).state_dict()
        write_tensors(path, tensors, {"version": FORMAT_VERSION, "agents": agents})


def fresh_policy(task: Task, seed: int) -> Policy:
    settings = task.environment.agents
    designs = {name: Design.of(agent, settings) for name, agent in task.agents.items()}
    with torch.random.fork_rng([]):  # leaves the caller's random numbers as they were
        torch.manual_seed(seed)
        networks = {
            name: design.network(task.agents[name].settings.exploration)
            for name, design in designs.items()
        }
    return Policy(designs, networks)


def load_policy(policy: PathLike) -> Policy:
    """A shipped policy by its name, or the one in a run folder."""
    path = find_run(policy) / POLICY
    tensors, notes = read_tensors(path, FORMAT_VERSION)
    try:
        designs = {name: Design(**each) for name, each in notes["agents"].items()}
        if sum(each.hidden_weights for each in designs.values()) > path.stat().st_size:
            raise TypeError("It is too small for the layers that it names.")
        with torch.random.fork_rng([]):
            networks = {name: design.network() for name, design in designs.items()}
        torch.nn.ModuleDict(networks).load_state_dict(tensors)
    except (AttributeError, KeyError, TypeError, RuntimeError, ValidationError) as error:
        raise InputError(f"{path}: not an osimrl policy. {error}") from None
    return Policy(designs, networks)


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
