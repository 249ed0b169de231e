"""Gymnasium environments: one simulation, or a native batch."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from osimrl.adapters.joint import JointAgent, info_row
from osimrl.adapters.rendering import RENDER_MODES, Rendering
from osimrl.adapters.states import Restorable
from osimrl.files import PathLike
from osimrl.tasks.config import load_environment
from osimrl.tasks.kinds import make_task

Batch = NDArray[Any]
Info = dict[str, Any]


class SingleEnv(Restorable, gymnasium.Env[Batch, Batch]):
    """The environment with all its agents as one. Its `task` describes the episodes."""

    metadata = {"render_modes": RENDER_MODES}  # noqa: RUF012

    def __init__(
        self,
        env: PathLike,
        backend: str = "compiled",
        model: PathLike | None = None,
        render_mode: str | None = None,
        changes: Mapping[str, Any] | None = None,
    ) -> None:
        self.task = make_task(load_environment(env, model, changes), 1, backend)
        self.task.random = self.np_random
        self._agent = agent = JointAgent(self.task)
        self.render_mode, self._rendering = render_mode, Rendering(self.task, render_mode)
        self.metadata = type(self).metadata | self._rendering.metadata
        self.observation_space, self.action_space = agent.observation_space, agent.action_space
        self.observation_names, self.action_names = agent.observation_names, agent.action_names

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Batch, Info]:
        super().reset(seed=seed)
        self.task.random = self.np_random
        self.task.reset()
        return self._agent.observe()[0], {}

    def step(self, action: Batch) -> tuple[Batch, float, bool, bool, Info]:
        reward, terminated, truncated, info = self.task.step(
            self._agent.by_agent(np.asarray(action)[None])
        )
        return (
            self._agent.observe()[0],
            reward.item(),
            terminated.item(),
            truncated.item(),
            info_row(info, 0),
        )

    def render(self) -> Any:
        return self._rendering.picture()


class BatchEnv(Restorable, VectorEnv[Batch, Batch, Batch]):
    """Many simulations in one kernel. As Gymnasium prescribes, a reset takes the next step."""

    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP, "render_modes": RENDER_MODES}  # noqa: RUF012
    _KEPT = ("_ended",)

    def __init__(
        self,
        env: PathLike,
        num_envs: int = 1,
        backend: str = "compiled",
        threads: int = 1,
        model: PathLike | None = None,
        render_mode: str | None = None,
        changes: Mapping[str, Any] | None = None,
    ) -> None:
        self.task = make_task(load_environment(env, model, changes), num_envs, backend, threads)
        self.task.random = self.np_random
        self._agent = agent = JointAgent(self.task)
        self.render_mode, self._rendering = render_mode, Rendering(self.task, render_mode)
        self.metadata = type(self).metadata | self._rendering.metadata
        self.num_envs, self._ended = num_envs, np.zeros(num_envs, bool)
        self.observation_names, self.action_names = agent.observation_names, agent.action_names
        self.single_observation_space = agent.observation_space
        self.single_action_space = agent.action_space
        self.observation_space = batch_space(agent.observation_space, num_envs)
        self.action_space = batch_space(agent.action_space, num_envs)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Batch, Info]:
        super().reset(seed=seed)
        which = (options or {}).get("reset_mask", np.ones(self.num_envs, bool))
        self.task.random = self.np_random
        self.task.reset(which)
        self._ended &= ~which
        return self._agent.observe(), {}

    def step(self, actions: Batch) -> tuple[Batch, Batch, Batch, Batch, Info]:
        reward, terminated, truncated, terms = self.task.step_or_reset(
            self._agent.by_agent(actions), self._ended
        )
        live = ~self._ended
        self._ended = (terminated | truncated) & live
        info = {name: values * live for name, values in terms.items()}
        info |= {f"_{name}": live for name in terms}
        return self._agent.observe(), reward * live, terminated & live, truncated & live, info

    def render(self) -> tuple[Any, ...] | None:
        pictures = tuple(map(self._rendering.picture, range(self.num_envs)))
        return pictures if self.render_mode else None
