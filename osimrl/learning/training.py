"""A training run, from its folder's creation to its last checkpoint."""

import math
import multiprocessing
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import torch
from filelock import FileLock, Timeout
from tensorboardX import SummaryWriter

from osimrl.cores import usable_cores
from osimrl.errors import InputError, SimulationError
from osimrl.files import PathLike, new_folder
from osimrl.learning import run_folder
from osimrl.learning.checkpoint import restore_checkpoint, save_checkpoint
from osimrl.learning.episodes import Episode, digest
from osimrl.learning.ippo import Ippo
from osimrl.learning.networks import ActorCritic, one_thread
from osimrl.learning.off_policy import OffPolicy
from osimrl.learning.policy import Policy
from osimrl.learning.run_folder import RunSettings
from osimrl.learning.trainer import Episodes, Trainer
from osimrl.learning.warm_start import starting_policy, with_design_of
from osimrl.tasks.agents_file import IppoSettings
from osimrl.tasks.config import Environment, load_environment
from osimrl.tasks.export import export, exported_hashes, model_hash
from osimrl.tasks.kinds import make_task, make_trials
from osimrl.tasks.task import Task

USUAL_THREADS = 2
FEWEST_EVALUATIONS = 8  # so that even a short run has a curve
MOST_DIVERGED = 0.2  # of the episodes between two evaluations
EVALUATION_SEED = 2**31  # added to the run's, so that evaluation has starts of its own


class Status(NamedTuple):
    samples: int
    budget: int
    mean_return: float  # at the last evaluation
    success_rate: float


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
        resume: go on from the last checkpoint in `out`. A larger `samples` extends the run.
        threads: they change the speed, and never the result. By default two, or one in a process
            that `multiprocessing` started.
    """
    changes = {**(changes or {}), **({"learner": learner} if learner else {})}
    run = Path(out)
    source = run if resume and (run / run_folder.POLICY).is_file() else init
    if source and not isinstance(env, Environment):
        changes = with_design_of(source, env, model, changes)
    environment = load_environment(env, model, changes)
    check_budget(samples, seed)
    if threads is None:
        threads = 1 if multiprocessing.parent_process() else min(USUAL_THREADS, usable_cores())
    with one_thread(), torch.random.fork_rng([]):
        options = environment.agents.learning
        limit = options.training_duration or math.inf
        task = make_task(environment, options.environments, backend, threads, limit)
        if resume:
            settings = _resumed_settings(run, environment, samples, seed, backend)
            init, warm_start = settings.init, settings.warm_start or warm_start
            seed, data, leave_out = settings.seed, data or settings.data, settings.leave_out
        episodes = _offline_episodes(task, data, leave_out)
        if resume and settings.data_hash != (episodes and digest(episodes)):
            raise InputError(f"{run} did not begin on the episodes that {data} holds now")
        restoring = resume and (run / run_folder.CHECKPOINT).exists()
        policy = starting_policy(task, seed or 0, None if restoring else init, warm_start)
        trainer = _trainer(task, policy, seed or 0, episodes)
        if not resume:
            if (run / run_folder.SETTINGS).exists():
                raise InputError(f"{run} holds a run already. Resume it, or choose another folder.")
            export(environment, new_folder(run) / run_folder.ENVIRONMENT)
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
                model_hash=model_hash(run / run_folder.ENVIRONMENT),
                versions=run_folder.library_versions(),
            )
        try:
            with (
                FileLock(run / run_folder.LOCK, timeout=0),
                SummaryWriter(str(run / run_folder.TENSORBOARD), flush_secs=5) as board,
            ):
                settings.save(run)
                _learn(
                    run,
                    settings,
                    trainer,
                    policy,
                    restoring,
                    board,
                    on_progress or (lambda _: None),
                )
        except Timeout:
            raise InputError(f"{run} is being written by another process") from None
    return run


def check_budget(samples: int | None, seed: int | None) -> None:
    if (samples is not None and samples < 1) or not 0 <= (seed or 0) < EVALUATION_SEED:
        raise InputError(f"samples must be at least 1, and the seed 0 to {EVALUATION_SEED - 1}")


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
    return Ippo(task, networks, options, seed, task.simulator.engine.threads)


def _resumed_settings(
    run: Path, environment: Environment, samples: int | None, seed: int | None, backend: str
) -> RunSettings:
    if not (run / run_folder.SETTINGS).is_file():
        raise InputError(f"{run} holds no run to resume")
    settings = run_folder.read_run_settings(run)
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
    return settings.model_copy(update={"samples": max(samples or 0, settings.samples)})


def _learn(
    run: Path,
    settings: RunSettings,
    trainer: Trainer,
    policy: Policy,
    restoring: bool,
    board: SummaryWriter,
    report: Callable[[Status], None],
) -> None:
    task, per_update = trainer.task, trainer.per_update
    options = task.environment.agents.learning
    trials = make_trials(task.environment, options.evaluation_episodes, task.simulator.backend)
    trials.task.simulator.engine.threads = task.simulator.engine.threads
    updates = -(-settings.samples // per_update)
    interval = max(1, min(options.evaluation_interval, updates // FEWEST_EVALUATIONS))
    curve = restore_checkpoint(run / run_folder.CHECKPOINT, trainer) if restoring else []

    def publish() -> None:
        policy.save(run / run_folder.POLICY)
        run_folder.write_curve(run, curve)
        for name, value in list(curve[-1].items())[1:]:
            board.add_scalar(name, value, trainer.samples)

    def record(episodes: Episodes) -> None:
        scores = trials.scores(policy, settings.seed + EVALUATION_SEED)
        row = {
            "samples": trainer.samples,
            **{name: _rounded(score) for name, score in scores.items()},
        }
        curve.append(row | {f"training_{name}": count for name, count in vars(episodes).items()})
        save_checkpoint(run / run_folder.CHECKPOINT, trainer, curve)
        publish()
        if episodes.diverged > max(MOST_DIVERGED * episodes.episodes, task.count / 10):
            raise SimulationError(
                f"{episodes.diverged} of {episodes.episodes} simulations diverged. Lower "
                f"episode.max_step in {task.environment.path}, or soften the model's contact."
            )

    episodes = Episodes()
    if restoring:
        publish()  # the stop may have come between the checkpoint and the other files
    else:
        record(episodes)
    while True:
        report(
            Status(
                trainer.samples,
                updates * per_update,
                curve[-1]["return"],
                curve[-1]["success_rate"],
            )
        )
        done = trainer.samples // per_update + 1
        if done > updates:
            return
        trainer.update(episodes)
        if done % interval == 0 or done == updates:
            record(episodes)
            episodes = Episodes()


def _rounded(score: float) -> float:
    return score if isinstance(score, int) else float(f"{score:.7g}")
