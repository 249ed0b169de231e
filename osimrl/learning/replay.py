"""Whole episodes of experience, and batches of their steps."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from osimrl.learning.episodes import Episode
from osimrl.learning.networks import Memory, Network
from osimrl.tasks.agents import Interface

_DRAWN_AT_ONCE = 32  # batches
_OTHER_TARGETS = 0.5  # of those relabelled; the rest take a pose that their own episode reached


class Batch(NamedTuple):
    inputs: Tensor
    actions: Tensor  # from -1 to 1
    rewards: Tensor
    next_inputs: Tensor
    goes_on: Tensor  # 0 after a termination, and else 1


Draw = Callable[[int], Iterator[Batch]]  # gives so many batches


class Replay(nn.Module):
    """Has a row for each observation. A step is a row with an action, and the row after it."""

    def __init__(self, interface: Interface) -> None:
        super().__init__()
        self._interface = interface
        self.observations = torch.empty(0, len(interface.observations))
        self.actions = torch.empty(0, len(interface.actuators))
        self.rewards, self.goes_on = torch.empty(0), torch.empty(0)
        self.ends = torch.empty(0, dtype=torch.int64)  # the last row of each row's episode
        self.remembered: Tensor | None = None
        self._room = self.state_dict()  # the columns are the first rows of these

    def state_dict(self, *_: Any, **__: Any) -> dict[str, Tensor]:  # type: ignore[override]
        return {name: getattr(self, name) for name in _COLUMNS}

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:  # type: ignore[override]
        for name in _COLUMNS:
            setattr(self, name, state[name])
        self._room = dict(state)

    def add(self, episodes: list[Episode]) -> None:
        first = rows = len(self.ends)
        added = []
        for each in episodes:
            rows += len(each) + 1
            own = (
                each.observations,
                np.vstack([self._interface.to_unit(each.actions), self._interface.idle]),
                np.append(each.rewards, 0),
                np.append(np.ones(len(each) - 1), [not each.terminated, 0]),
                np.full(len(each) + 1, rows - 1),
            )
            added.append(own)
        for name, parts in zip(_COLUMNS, zip(*added, strict=True), strict=True):
            if len(room := self._room[name]) < rows:  # doubling keeps the copying linear
                room = self._room[name] = room.new_empty(max(rows, 2 * first), *room.shape[1:])
                room[:first] = getattr(self, name)
            room[first:rows] = torch.from_numpy(np.concatenate(parts))
            setattr(self, name, room[:rows])

    def episodes(self, subject: str = "") -> list[Episode]:
        return [
            Episode(
                self.observations[first : last + 1].numpy(),
                self._interface.from_unit(self.actions[first:last].numpy()),
                self.rewards[first:last].numpy(),
                not self.goes_on[last - 1],
                subject,
            )
            for first, last in zip(*self.spans(), strict=True)
        ]

    def spans(self) -> tuple[Tensor, Tensor]:
        """The first and the last row of each episode."""
        lasts = self.ends.unique_consecutive()
        return torch.cat([torch.tensor([0]), lasts[:-1] + 1]), lasts

    def last_actions(self, rows: Tensor) -> Tensor:
        """Those that led to these rows. The row before an episode holds the idle action."""
        return self.actions[rows - 1]

    def steps(self) -> Tensor:
        return (self.ends != torch.arange(len(self.ends))).nonzero()[:, 0]

    @torch.no_grad()
    def recalled(self, memory: Memory) -> Tensor:
        """The memory's state at each row, from playing every episode through it as it is now."""
        state, states = None, []
        firsts, lasts = self.spans()
        rows = firsts + torch.arange(int((lasts - firsts).max()) + 1)[:, None]
        for now in rows.minimum(lasts):  # a short episode repeats its last row
            state = memory(state, self.observations[now], self.last_actions(now))
            states.append(state)
        return torch.stack(states, dim=1)[(rows <= lasts).T]

    def remember(self, network: Network) -> None:
        self.remembered = self.recalled(network.memory) if network.memory else None

    def inputs(self, network: Network, rows: Tensor, observations: Tensor) -> Tensor:
        return network.inputs(
            observations, None if self.remembered is None else self.remembered[rows]
        )

    def batches(
        self,
        network: Network,
        count: int,
        size: int,
        relabel: float = 0.0,
        error_cost: Callable[[Tensor], Tensor] | None = None,
    ) -> Iterator[Batch]:
        """`relabel` is the share of steps that get another target, at the `error_cost` of that."""
        steps = self.steps()
        for done in range(0, count, _DRAWN_AT_ONCE):
            rows = steps[torch.randint(len(steps), (min(count - done, _DRAWN_AT_ONCE), size))]
            before, after, rewards = (
                self.observations[rows],
                self.observations[rows + 1],
                self.rewards[rows],
            )
            if relabel and error_cost:
                part = slice(round(relabel * size))
                rewards[:, part] += self._relabel(
                    rows[:, part], before[:, part], after[:, part], error_cost
                )
            columns = (
                self.inputs(network, rows, before),
                self.actions[rows],
                rewards,
                self.inputs(network, rows + 1, after),
                self.goes_on[rows],
            )
            yield from map(Batch, *columns)

    def _relabel(
        self, rows: Tensor, before: Tensor, after: Tensor, error_cost: Callable[[Tensor], Tensor]
    ) -> Tensor:
        """Changes the targets in place, and returns the change of the rewards."""
        angles, targets = map(list, zip(*self._interface.goals, strict=True))
        later = rows + 1 + (torch.rand(rows.shape) * (self.ends[rows] - rows)).long()
        anywhere = torch.randint(len(self.ends), rows.shape)
        chosen = self.observations[anywhere][..., targets].where(
            torch.rand(*rows.shape, 1) < _OTHER_TARGETS, self.observations[later][..., angles]
        )
        reached = after[..., angles]
        change = error_cost(reached - before[..., targets]) - error_cost(reached - chosen)
        before[..., targets] = after[..., targets] = chosen
        return change


_COLUMNS = "observations", "actions", "rewards", "goes_on", "ends"
