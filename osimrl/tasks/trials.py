"""What it takes to judge a controller on a task."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Protocol

from numpy.typing import ArrayLike, NDArray

from osimrl.tasks.config import Environment
from osimrl.tasks.task import Task

Scores = dict[str, Any]
# Called after each step, before any reset, with the steps done and the most that there may be.
Watch = Callable[[int, int], None]


class Controller(Protocol):
    def __call__(self, observations: Mapping[str, ArrayLike]) -> dict[str, NDArray[Any]]: ...

    def reset(self, which: NDArray[Any] | None = None) -> None:
        """New episodes begin."""


class Trials(Protocol):
    """Episodes without exploration. They can be run again and again, as a learner improves."""

    default_episodes: ClassVar[dict[str, int]]  # by back end
    episodes: int
    shown: int  # the environment whose first episode is the one to look at

    def __init__(
        self, environment: Environment, episodes: int, backend: str, threads: int = 1
    ) -> None: ...

    @property
    def task(self) -> Task: ...

    def scores(self, controller: Controller, seed: int) -> Scores:
        """The numbers of a learning curve. They include `return` and `success_rate`."""

    def report(self, controller: Controller, seed: int, watch: Watch) -> Scores:
        """Those, and all else that `evaluate` gives."""
