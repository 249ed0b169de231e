"""A trained policy: each agent's networks, and the names of what it sees and drives."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, overload

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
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


class _Places(NamedTuple):
    size: int  # of the environment's observation
    observations: list[int]  # where each of the policy's lies in it
    actions: list[int]  # where each of the environment's lies in the policy's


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
        self._places: dict[str, _Places] = {}  # in the environment that it was last fitted to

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
        seen, places = np.array(observations, np.float32), self._places.get(name)
        size = places.size if places else len(self.interfaces[name].observations)
        if seen.shape[-1:] != (size,):
            raise InputError(f"'{name}' observes {size} values, but got the shape {seen.shape}")
        raw = torch.from_numpy(seen[..., places.observations] if places else seen)
        return self.networks[name].inputs(raw, self.recalls[name].see(raw))

    def _act(self, name: str, observations: ArrayLike) -> NDArray[Any]:
        with torch.no_grad():
            unit = self.networks[name](self.inputs(name, observations))
        self.recalls[name].did(unit)
        action = self.interfaces[name].from_unit(unit.numpy())
        return action[..., self._places[name].actions] if name in self._places else action

    def fit(self, env: Any, source: PathLike = "") -> "Policy":
        """Take observations and give actions by their names in this environment or task.

        An edited model may list them in another order, or add observations. For any other
        difference, the error says what it is.
        """
        env = getattr(env, "unwrapped", env)
        task: Task = getattr(env, "task", env)
        self.require_fit(task, source, more_observations=True)
        self._places = {}
        for name, own in self.interfaces.items():
            theirs = task.agents[name].interface
            seen, driven = theirs.observations, theirs.actuators
            if len(self.interfaces) == 1 and isinstance(getattr(env, "observation_names", 0), list):
                seen = env.observation_names  # Gymnasium's view has an order of its own
            if (seen, driven) != (own.observations, own.actuators):
                self._places[name] = _Places(
                    len(seen),
                    list(map(seen.index, own.observations)),
                    list(map(own.actuators.index, driven)),
                )
        return self

    def require_fit(self, task: Task, source: PathLike, more_observations: bool = False) -> None:
        """Refuse a task whose agents see or drive other things, in whatever order."""
        theirs = {name: agent.interface for name, agent in task.agents.items()}
        differences = _differences("agents", list(self.interfaces), list(theirs))
        for name in self.interfaces.keys() & theirs.keys():
            own, other = self.interfaces[name], theirs[name]
            seen = [n for n in other.observations if n in own.observations or not more_observations]
            differences += _differences(f"observations of '{name}'", own.observations, seen)
            differences += _differences(f"actuators of '{name}'", own.actuators, other.actuators)
            if own.levels != other.levels:
                differences.append(f"'{name}' has the levels ({own.levels}), not ({other.levels})")
        if differences:
            raise InputError(
                f"{f'The policy {source}'.strip()} does not fit {task.environment.path} with the "
                f"model {task.environment.model}: {'; '.join(differences)}"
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
        if sum(each.least_weights for each in designs.values()) > path.stat().st_size:
            raise TypeError("It is too small for the layers that it names.")
        with torch.random.fork_rng([]):
            networks = {name: design.network() for name, design in designs.items()}
        torch.nn.ModuleDict(networks).load_state_dict(tensors)
        if not all(torch.isfinite(each).all() for each in tensors.values()):
            raise ValueError("Its weights are not all finite.")
        return Policy(designs, networks)
    except (AttributeError, LookupError, TypeError, RuntimeError, ValueError) as error:
        raise InputError(f"{path}: not an osimrl policy. {error}") from None


def _differences(what: str, own: list[str], other: list[str]) -> list[str]:
    lacking, extra = [n for n in own if n not in other], [n for n in other if n not in own]
    return [
        f"the environment's {what} {verb} {', '.join(names)}"
        for verb, names in (("lack", lacking), ("add", extra))
        if names
    ]
