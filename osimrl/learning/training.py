"""Sets a training run up, anew or from its folder."""

import math
import multiprocessing
import warnings
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch

from osimrl.cores import usable_cores
from osimrl.errors import InputError
from osimrl.files import PathLike, naming_faults
from osimrl.learning import run_folder
from osimrl.learning.claims import ARRIVING, claimed, require_vacant
from osimrl.learning.episodes import Episode, digest
from osimrl.learning.ippo import Ippo
from osimrl.learning.loop import EVALUATION_SEED, Loop, Status
from osimrl.learning.networks import ActorCritic, one_thread
from osimrl.learning.off_policy import OffPolicy
from osimrl.learning.policy import Policy, load_policy
from osimrl.learning.run_folder import RunSettings
from osimrl.learning.trainer import Trainer
from osimrl.learning.warm_start import starting_policy, with_design_of
from osimrl.tasks.agents_file import IppoSettings
from osimrl.tasks.config import Environment, load_environment
from osimrl.tasks.export import export, exported_hashes, model_hash
from osimrl.tasks.kinds import make_task
from osimrl.tasks.task import Task

USUAL_THREADS = 2


def train(
    env: PathLike | Environment,
    out: PathLike,
    *,
    model: PathLike | None = None,
    changes: Mapping[str, Any] | None = None,
    learner: str | None = None,
    data: PathLike | None = None,
    leave_out: str | None = None,
    init: PathLike | None = None,
    warm_start: str = "loosen",
    samples: int | None = None,
    seed: int | None = None,
    resume: bool = False,
    backend: str = "compiled",
    threads: int | None = None,
    on_progress: Callable[[Status], None] | None = None,
) -> Path:
    """Train, and return the run folder.

    Args:
        env: a bundled environment's name, or a TOML file.
        out: the run folder, which must be new or empty unless `resume` is set.
        model: an .osim file to use in place of the environment's.
        changes: values for keys of the environment or agents file, as in {"reward.effort": 2}.
        learner: in place of the one that the agents file names, such as "sac".
        data: a data set to learn from offline. `samples` then counts updates.
        leave_out: a subject whose episodes in the data set are not used.
        init: a shipped policy or a run folder to start from.
        warm_start: how to use `init`: "loosen", or "copy" for the weights as they are.
        samples: control steps to train on, rounded up to whole updates.
        seed: 0 by default. The same seed gives the same curve on the same kind of processor.
        resume: go on from the last checkpoint in `out`. A larger `samples` extends the run. If
            no run has begun there, one does.
        threads: they change the speed, and never the result. By default two, or one on the
            OpenSim back end and in a process that `multiprocessing` started.
    """
    changes = {**(changes or {}), **({"learner": learner} if learner else {})}
    run = Path(out)
    check_budget(samples, seed)
    if threads is None:
        alone = backend == "compiled" and not multiprocessing.parent_process()
        threads = min(USUAL_THREADS, usable_cores()) if alone else 1
    with ExitStack() as held, one_thread(), torch.random.fork_rng([]):
        if begun := resume and (run / run_folder.SETTINGS).is_file():
            held.enter_context(claimed(run))
            settings = run_folder.read_run_settings(run)
            warm_start, leave_out = settings.warm_start or warm_start, settings.leave_out
        restoring = begun and (run / run_folder.CHECKPOINT).exists()
        if begun:
            init = None if restoring else _given_again(run, "--init", settings.init, init)
            data = _given_again(run, "--data", settings.data, data)
        source = run if restoring else init
        if source and not isinstance(env, Environment):
            changes = with_design_of(source, env, model, changes)
        environment = load_environment(env, model, changes)
        task = _task(environment, backend, threads, source)
        episodes = _offline_episodes(task, data, leave_out)
        if begun:
            _require_same(run, settings, environment, seed, backend)
            if settings.data_hash != (episodes and digest(episodes)):
                raise InputError(f"{run} did not begin on the episodes that {data} holds now")
            seed = settings.seed
            settings = settings.model_copy(update={"samples": max(samples or 0, settings.samples)})
        policy = starting_policy(task, seed or 0, init, warm_start)
        trainer = _trainer(task, policy, seed or 0, episodes)
        held.callback(trainer.close)
        if not begun:  # only now, so that bad input writes nothing
            require_vacant(run)
            held.enter_context(claimed(run))
            require_vacant(run)
            if resume:
                warnings.warn(f"{run} held no run to resume, so one begins", stacklevel=2)
            with naming_faults(run):
                export(environment, run / ARRIVING)
            settings = RunSettings(
                changes=changes,
                env=str(environment.path if isinstance(env, Environment) else env),
                seed=seed or 0,
                samples=samples or environment.agents.samples,
                init=str(init) if init else None,
                warm_start=warm_start if init else None,
                backend=backend,
                data=str(data) if data else None,
                leave_out=leave_out,
                data_hash=digest(episodes) if episodes else None,
                model_hash=model_hash(run / ARRIVING),
                versions=run_folder.library_versions(),
            )
        settings.save(run)
        if not begun:
            (run / ARRIVING).rename(run / run_folder.ENVIRONMENT)
        Loop(run, settings, trainer, policy).finish(on_progress or (lambda _: None))
    return run


def check_budget(samples: int | None, seed: int | None) -> None:
    if (samples is not None and samples < 1) or not 0 <= (seed or 0) < EVALUATION_SEED:
        raise InputError(f"samples must be at least 1, and the seed 0 to {EVALUATION_SEED - 1}")


def _given_again(run: Path, option: str, stored: str | None, given: PathLike | None) -> Any:
    """A run may come from anyone, so the paths in its settings are not followed."""
    if stored is None or stored in run_folder.shipped_policies():
        return stored
    if given is None:
        raise InputError(f"{run} began with {option} {stored}. To resume it, give that again.")
    return given


def _task(environment: Environment, backend: str, threads: int, source: PathLike | None) -> Task:
    options = environment.agents.learning
    limit = options.training_duration or math.inf
    task = make_task(environment, options.environments, backend, threads, limit)
    for name, interface in (load_policy(source).interfaces if source else {}).items():
        if name in task.agents:
            task.agents[name].take_order_of(interface)
    return task


def _offline_episodes(
    task: Task, data: PathLike | None, leave_out: str | None
) -> list[Episode] | None:
    if data is None:
        if leave_out:
            raise InputError("A subject can be left out only of a data set")
        return None
    from osimrl.learning.datasets import read_dataset  # Minari is slow to import

    return read_dataset(data).episodes_for(task, leave_out)


def _trainer(task: Task, policy: Policy, seed: int, episodes: list[Episode] | None) -> Trainer:
    if not isinstance(options := task.environment.agents.learning, IppoSettings):
        return OffPolicy(task, policy, seed, episodes)
    if episodes:
        raise InputError("IPPO cannot learn from a data set. Choose a learner such as iqnbr.")
    networks = {name: n for name, n in policy.networks.items() if isinstance(n, ActorCritic)}
    return Ippo(task, networks, options, seed, task.simulator.engine)


def _require_same(
    run: Path, settings: RunSettings, environment: Environment, seed: int | None, backend: str
) -> None:
    if seed not in (None, settings.seed):
        raise InputError(f"{run} was started with the seed {settings.seed}, not {seed}")
    if backend != settings.backend:
        raise InputError(f"{run} was started on the back end '{settings.backend}', not '{backend}'")
    own = load_environment(run_folder.environment_file(run))
    then, now = exported_hashes(own), exported_hashes(environment)
    if changed := sorted({name for name, _ in then.items() ^ now.items()}):
        raise InputError(
            f"{run} began on another environment or model: {', '.join(changed)} would differ. "
            f"To go on as it began, give {own.path} as the environment."
        )
