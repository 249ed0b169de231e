"""Runs a policy without exploration noise, and reports how it does."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from osimrl.errors import InputError
from osimrl.files import PathLike
from osimrl.learning.networks import one_thread
from osimrl.learning.policy import Policy, load_policy
from osimrl.learning.run_folder import find_run, run_environment
from osimrl.tasks.config import load_environment
from osimrl.tasks.gait import GaitTask
from osimrl.tasks.gait_measures import GaitRecord

DEFAULT_EPISODES = {"compiled": 256, "opensim": 10}  # OpenSim takes half a minute for each


def evaluate(
    policy: PathLike,
    env: PathLike | None = None,
    *,
    backend: str = "compiled",
    episodes: int | None = None,
    seed: int = 0,
    model: PathLike | None = None,
    changes: Mapping[str, Any] | None = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> dict[str, Any]:
    """Evaluate a shipped policy or a run folder, by default on the environment that it is for.

    A seed gives the same starts on both back ends.
    """
    if episodes is None:
        episodes = DEFAULT_EPISODES.get(backend, 1)
    if episodes < 1 or seed < 0:
        raise InputError("episodes must be at least 1, and the seed at least 0")
    loaded = load_policy(policy)
    own = env or run_environment(find_run(policy)).path
    task = GaitTask(load_environment(own, model, changes), episodes, backend)
    loaded.require_fit(task, policy)
    record = GaitRecord(task)

    def watch(running: NDArray[np.bool_]) -> None:
        record.add(running)
        if on_progress:
            on_progress(len(record), task.episode_steps)

    with one_thread():
        scores = play_episodes(task, loaded, seed, watch)
    return {"backend": backend, "episodes": episodes, "seed": seed, **scores, **record.measures()}


def play_episodes(
    task: GaitTask,
    policy: Policy,
    seed: int,
    watch: Callable[[NDArray[np.bool_]], None] | None = None,
) -> dict[str, float]:
    """One episode in each of the task's environments. `watch` is told which still run."""
    task.reset(seed=seed)
    running = np.ones(task.count, bool)
    names = ("return", "steps", "squared_error", "completed", "diverged")
    totals = {name: np.zeros(task.count) for name in names}
    while running.any():
        reward, terminated, truncated, info = task.step(policy(task.observe()))
        gains = reward, 1, info["joint_rms_deg"] ** 2, truncated, info["diverged"]
        for total, gain in zip(totals.values(), gains, strict=True):
            total += running * gain
        if watch:
            watch(running & ~terminated)
        running &= ~(terminated | truncated)
        # These no longer count, but a fallen body is slow to simulate.
        task.reset(terminated | truncated)
    return {
        "return": float(totals["return"].mean()),
        "success_rate": float(totals["completed"].mean()),
        "joint_rms_deg": float(np.sqrt(totals["squared_error"].sum() / totals["steps"].sum())),
        "duration_s": float(totals["steps"].mean() * task.settings.episode.control_period),
        "diverged": int(totals["diverged"].sum()),
    }
