"""The learners by name, and the description from which an agent's networks are built."""

from itertools import pairwise
from typing import Annotated, Any, Literal

from pydantic import Field

from osimrl.errors import InputError, suggestion
from osimrl.learning.branching import BranchingQ
from osimrl.learning.gssm import Filter
from osimrl.learning.memory import History
from osimrl.learning.model_based import Planner
from osimrl.learning.networks import ActorCritic, InputScaler, Memory, Network
from osimrl.settings import NonNegative, Settings
from osimrl.tasks.agents import Agent, Interface
from osimrl.tasks.agents_file import AgentsFile, Few, FilterSettings, Layers

Kind = Literal["ippo", "sac", "td3", "ddpg", "q", "quantile", "ensemble", "planner"]

# The kind of network that each trains. Learners of one kind can start from each other's policies.
LEARNERS: dict[str, Kind] = {
    "ippo": "ippo",
    "sac": "sac",
    "sac-cql": "sac",
    "td3": "td3",
    "ddpg": "ddpg",
    "qbr": "q",
    "qbr-cql": "q",
    "qbr-rem": "ensemble",
    "iqnbr": "quantile",
    "model-based": "planner",
}


def require_learner(name: str) -> None:
    if name not in LEARNERS:
        raise InputError(f"Unknown learner '{name}'. {suggestion(name, LEARNERS)}")


class Design(Settings):
    """Stored with a policy's weights."""

    interface: Interface
    layers: Layers
    kind: Kind = "ippo"
    error_width: NonNegative = 0.0
    history: Annotated[int, Field(ge=0, le=256)] = 0
    filter: FilterSettings | None = None
    branch_levels: Few | None = None
    heads: Few = 1

    @classmethod
    def of(cls, agent: Agent, file: AgentsFile) -> "Design":
        require_learner(file.learner)
        own, kind = agent.settings, LEARNERS[file.learner]
        if kind == "ippo" and (own.history or own.filter):
            raise InputError("IPPO has no memory. A history or filter needs a learner such as sac.")
        if own.history and own.filter:
            raise InputError(f"'{agent.name}' may have a history or a filter, but not both")
        return cls(
            interface=agent.interface,
            layers=own.layers,
            kind=kind,
            error_width=own.error_width,
            history=own.history,
            filter=own.filter,
            branch_levels=file.off_policy.branch_levels if kind in _BRANCHING else None,
            heads=file.off_policy.ensemble if kind == "ensemble" else 1,
        )

    @property
    def least_weights(self) -> int:
        """A bound that is known before any memory is taken for them."""
        seen, driven = len(self.interface.observations), len(self.interface.actuators)
        inputs = seen + self.history * (len(self.interface.sensed_columns) + driven)
        sizes = inputs, *self.layers, driven * (self.branch_levels or 1)
        return sum(first * second for first, second in pairwise(sizes))

    def difference_from(self, other: "Design") -> tuple[str, Any, Any] | None:
        """The first key that keeps the weights from serving the other, and its two values."""
        own, theirs = (
            each.model_dump(exclude={"interface", "filter"})
            | {
                "filter": each.filter
                and each.filter.model_dump(include={"size", "hidden", "transition"})
            }
            | {"excitation_power": each.interface.excitation_power}
            for each in (self, other)
        )
        return next(((key, own[key], theirs[key]) for key in own if own[key] != theirs[key]), None)

    def as_changes(self, agent: str) -> dict[str, Any]:
        """To an agents file, so that it asks for this design. The learner is the kind's first."""
        own = self.model_dump(include={"layers", "error_width", "history", "filter"})
        own["excitation_power"] = self.interface.excitation_power
        changes = {f"agents.{agent}.{key}": value for key, value in own.items()}
        changes["learner"] = next(name for name, kind in LEARNERS.items() if kind == self.kind)
        if self.branch_levels:
            changes["off_policy.branch_levels"] = self.branch_levels
        return changes | ({"off_policy.ensemble": self.heads} if self.heads > 1 else {})

    def network(self, exploration: float = 1.0) -> Network:
        interface, outputs = self.interface, len(self.interface.actuators)
        scaler = InputScaler(len(interface.observations), interface.goals, self.error_width)
        if self.kind == "ippo":
            return ActorCritic(scaler, outputs, self.layers, exploration)
        memory: Memory | None = History(interface, self.history, scaler) if self.history else None
        if self.filter:
            memory = Filter(interface, self.filter, scaler)
        if self.kind in _BRANCHING:
            shape = self.heads, outputs, self.branch_levels or 2
            return BranchingQ(scaler, memory, self.layers, shape, self.kind == "quantile")
        if self.kind == "planner":
            return Planner(scaler, memory, self.layers, interface)
        from osimrl.learning.actor_critics import Sb3Network  # which only these need to import

        return Sb3Network(scaler, memory, self.layers, outputs, self.kind)


_BRANCHING = "q", "quantile", "ensemble"
