"""Runs a policy without exploration noise, and reports how it does."""

from collections.abc import Mapping
from typing import Any

from osimrl.errors import InputError
from osimrl.files import PathLike
from osimrl.learning.networks import one_thread
from osimrl.learning.policy import load_policy
from osimrl.learning.run_folder import environment_file, find_run
from osimrl.tasks.config import load_environment
from osimrl.tasks.kinds import make_trials
from osimrl.tasks.trials import Watch


def evaluate(
    policy: PathLike,
    env: PathLike | None = None,
    *,
    backend: str = "compiled",
    episodes: int | None = None,
    seed: int = 0,
    model: PathLike | None = None,
    changes: Mapping[str, Any] | None = None,
    on_progress: Watch | None = None,
) -> dict[str, Any]:
    """Evaluate a shipped policy or a run folder, by default on the environment that it is for.

    A seed gives the same starts on both back ends.
    """
    if (episodes is not None and episodes < 1) or seed < 0:
        raise InputError("episodes must be at least 1, and the seed at least 0")
    loaded = load_policy(policy)
    environment = load_environment(env or environment_file(find_run(policy)), model, changes)
    trials = make_trials(environment, episodes, backend)
    loaded.require_fit(trials.task, policy)
    with one_thread():
        scores = trials.report(loaded, seed, on_progress or (lambda *_: None))
    return {"backend": backend, "episodes": trials.episodes, "seed": seed, **scores}
