"""Runs a policy without exploration noise, and reports how it does."""

from collections.abc import Callable
from typing import Any

import numpy as np

from osimrl.errors import InputError
from osimrl.files import PathLike
from osimrl.learning.networks import one_thread
from osimrl.learning.policy import Policy, load_policy
from osimrl.learning.run_folder import find_run, run_environment
from osimrl.tasks.config import load_environment
from osimrl.tasks.gait import GaitTask

DEFAULT_EPISODES = {"compiled": 256, "opensim": 10}  # OpenSim takes half a minute for each


def evaluate(
    policy: PathLike,
    env: PathLike | None = None,
    *,
    backend: str = "compiled",
    episodes: int | None = None,
    seed: int = 0,
    model: PathLike | None = None,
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
    task = GaitTask(
        load_environment(env or run_environment(find_run(policy)), model), episodes, backend
    )
    loaded.require_fit(task, policy)
    with one_thread():
        scores = play_episodes(task, loaded, seed, on_progress)
    return {"backend": backend, "episodes": episodes, "seed": seed, **scores}


def play_episodes(
    task: GaitTask, policy: Policy, seed: int, on_progress: Callable[[int, int], None] | None = None
) -> dict[str, float]:
    """One episode in each of the task's environments."""
    task.reset(seed=seed)
    running = np.ones(task.count, bool)
    names = ("return", "steps", "squared_error", "completed", "diverged")
    totals = {name: np.zeros(task.count) for name in names}
    while running.any():
        reward, terminated, truncated, info = task.step(policy(task.observe()))
        gains = reward, 1, info["joint_rms_deg"] ** 2, truncated, info["diverged"]
        for total, gain in zip(totals.values(), gains, strict=True):
            total += running * gain
        running &= ~(terminated | truncated)
        task.reset(terminated)  # these no longer count, but a fallen body is slow to simulate
        if on_progress:
            on_progress(int(totals["steps"].max()), task.episode_steps)
    return {
        "return": float(totals["return"].mean()),
        "success_rate": float(totals["completed"].mean()),
        "joint_rms_deg": float(np.sqrt(totals["squared_error"].sum() / totals["steps"].sum())),
        "duration_s": float(totals["steps"].mean() * task.settings.episode.control_period),
        "diverged": int(totals["diverged"].sum()),
    }
