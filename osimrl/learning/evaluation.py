"""Runs a policy without exploration noise, and reports how it does."""

from collections.abc import Mapping
from typing import Any

from osimrl.errors import InputError
from osimrl.files import PathLike
from osimrl.learning.networks import one_thread
from osimrl.learning.policy import Policy, load_policy
from osimrl.learning.run_folder import environment_file, find_run
from osimrl.tasks.config import Environment, load_environment
from osimrl.tasks.kinds import make_trials
from osimrl.tasks.trials import Scores, Trials, Watch


def evaluate(
    policy: PathLike,
    env: PathLike | None = None,
    *,
    backend: str = "compiled",
    episodes: int | None = None,
    seed: int = 0,
    model: PathLike | None = None,
    changes: Mapping[str, Any] | None = None,
    threads: int = 1,
    on_progress: Watch | None = None,
) -> dict[str, Any]:
    """Evaluate a shipped policy or a run folder, by default on the environment that it is for.

    A seed gives the same starts on both back ends. `threads` are as for `Simulator`.
    """
    loaded, trials = prepared(policy, env, backend, episodes, model, changes, threads)
    return judged(loaded, trials, seed, on_progress or (lambda *_: None))


def prepared(
    policy: PathLike,
    env: PathLike | None,
    backend: str,
    episodes: int | None,
    model: PathLike | None,
    changes: Mapping[str, Any] | None,
    threads: int = 1,
) -> tuple[Policy, Trials]:
    if episodes is not None and episodes < 1:
        raise InputError("episodes must be at least 1")
    loaded = load_policy(policy)
    trials = make_trials(
        prepared_environment(policy, env, model, changes), episodes, backend, threads
    )
    return loaded.fit(trials.task, policy), trials


def prepared_environment(
    policy: PathLike,
    env: PathLike | None,
    model: PathLike | None,
    changes: Mapping[str, Any] | None,
) -> Environment:
    return load_environment(env or environment_file(find_run(policy)), model, changes)


def judged(policy: Policy, trials: Trials, seed: int, watch: Watch) -> Scores:
    if seed < 0:
        raise InputError("the seed must be at least 0")
    with one_thread():
        scores = trials.report(policy, seed, watch)
    backend = trials.task.simulator.backend
    return {"backend": backend, "episodes": trials.episodes, "seed": seed, **scores}
