"""The Stable-Baselines3 view of a native batch."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from osimrl.adapters.joint import JointAgent
from osimrl.adapters.rendering import Rendering
from osimrl.adapters.states import Restorable
from osimrl.files import PathLike
from osimrl.tasks.config import load_environment
from osimrl.tasks.kinds import make_task
from osimrl.tasks.task import Task


class Sb3Env(Restorable, VecEnv):
    """An episode that ends is reset at once, and its last observation goes into its info."""

    _KEPT = ("_returns",)

    def __init__(self, task: Task, render_mode: str | None = None) -> None:
        self.render_mode, self._rendering = render_mode, Rendering(task, render_mode)
        self.task, self._agent = task, JointAgent(task)
        self.observation_names = self._agent.observation_names
        self.action_names = self._agent.action_names
        self._returns = np.zeros(task.count)
        super().__init__(task.count, self._agent.observation_space, self._agent.action_space)
        self.metadata = self._rendering.metadata

    def reset(self) -> NDArray[np.float32]:
        self.task.reset(seed=self._seeds[0])
        self._reset_seeds()
        self._returns[:] = 0
        return self._agent.observe()

    def step_async(self, actions: NDArray[Any]) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        reward, terminated, truncated, terms = self.task.step(self._agent.by_agent(self._actions))
        terms["TimeLimit.truncated"] = truncated
        rows = zip(*(values.tolist() for values in terms.values()), strict=True)
        infos = [dict(zip(terms, row, strict=True)) for row in rows]
        self._returns += reward
        ended, observations = terminated | truncated, self._agent.observe()
        if ended.any():
            for row in np.flatnonzero(ended):
                episode = {"r": float(self._returns[row]), "l": int(self.task.age[row])}
                infos[row] |= {"terminal_observation": observations[row], "episode": episode}
            self._returns[ended] = 0
            self.task.reset(ended)
            observations = self._agent.observe()
        return observations, reward, ended, infos

    def close(self) -> None:
        """There is nothing to release."""

    # The batch is one object, so every index sees the same attributes.
    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        setattr(self, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        result = getattr(self, method_name)(*args, **kwargs)
        return [result for _ in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def get_images(self) -> Sequence[NDArray[np.uint8] | None]:
        return list(map(self._rendering.picture, range(self.num_envs)))


def sb3_vec_env(
    env: PathLike,
    count: int = 64,
    backend: str = "compiled",
    threads: int = 1,
    model: PathLike | None = None,
    changes: Mapping[str, Any] | None = None,
    render_mode: str | None = None,
) -> Sb3Env:
    """A Stable-Baselines3 `VecEnv`, from a bundled environment's name or a TOML file."""
    return Sb3Env(
        make_task(load_environment(env, model, changes), count, backend, threads), render_mode
    )
