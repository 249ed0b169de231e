"""A training run, from its folder's creation to its last checkpoint."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from osimrl.errors import InputError, SimulationError
from osimrl.files import PathLike, new_folder
from osimrl.learning import run_folder
from osimrl.learning.checkpoint import restore_checkpoint, save_checkpoint
from osimrl.learning.evaluation import play_episodes
from osimrl.learning.ippo import Episodes, Ippo
from osimrl.learning.networks import one_thread
from osimrl.learning.policy import Policy, fresh_policy, load_policy
from osimrl.learning.run_folder import RunSettings
from osimrl.learning.warm_start import find_warm_start
from osimrl.tasks.config import Environment, load_environment
from osimrl.tasks.export import export, exported_hashes, model_hash
from osimrl.tasks.gait import GaitTask

DEFAULT_SAMPLES = 8_000_000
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
    init: PathLike | None = None,
    warm_start: str = "loosen",
    samples: int | None = None,
    seed: int | None = None,
    resume: bool = False,
    backend: str = "compiled",
    on_progress: Callable[[Status], None] | None = None,
) -> Path:
    """Train with IPPO on one core, and return the run folder.

    Args:
        env: a bundled environment's name, or a TOML file.
        out: the run folder, which must be new or empty unless `resume` is set.
        model: an .osim file to use in place of the environment's.
        changes: values for keys of the environment or agents file, as in {"reward.effort": 2}.
        init: a shipped policy or a run folder to start from.
        warm_start: how to use `init`: "loosen", or "copy" for the weights as they are.
        samples: control steps to train on, rounded up to whole updates.
        seed: 0 by default. The same seed gives the same curve on the same kind of processor.
        resume: go on from the last checkpoint in `out`. A larger `samples` extends the run.
    """
    run, environment = Path(out), load_environment(env, model, changes)
    check_budget(samples, seed)
    with one_thread():
        options = environment.agents.ippo
        task = GaitTask(
            environment, options.environments, backend, time_limit=options.training_duration
        )
        if resume:
            settings = _resumed_settings(run, environment, samples, seed, backend)
            init, warm_start = settings.init, settings.warm_start or warm_start
            seed = settings.seed
        restoring = resume and (run / run_folder.CHECKPOINT).exists()
        policy = starting_policy(task, seed or 0, None if restoring else init, warm_start)
        if not resume:
            if (run / run_folder.SETTINGS).exists():
                raise InputError(f"{run} holds a run already. Resume it, or choose another folder.")
            export(environment, new_folder(run) / run_folder.ENVIRONMENT)
            settings = RunSettings(
                changes=dict(changes or {}),
                env=str(environment.path if isinstance(env, Environment) else env),
                seed=seed or 0,
                samples=samples or DEFAULT_SAMPLES,
                init=str(init) if init else None,
                warm_start=warm_start if init else None,
                backend=backend,
                model_hash=model_hash(run / run_folder.ENVIRONMENT),
                versions=run_folder.library_versions(),
            )
        try:
            with FileLock(run / run_folder.LOCK, timeout=0):
                settings.save(run)
                _learn(run, settings, task, policy, restoring, on_progress or (lambda _: None))
        except Timeout:
            raise InputError(f"{run} is being written by another process") from None
    return run


def check_budget(samples: int | None, seed: int | None) -> None:
    if (samples is not None and samples < 1) or not 0 <= (seed or 0) < EVALUATION_SEED:
        raise InputError(f"samples must be at least 1, and the seed 0 to {EVALUATION_SEED - 1}")


def starting_policy(task: GaitTask, seed: int, init: PathLike | None, warm_start: str) -> Policy:
    policy, blend = fresh_policy(task, seed), find_warm_start(warm_start)
    if init:
        trained = load_policy(init)
        trained.require_fit(task, init)
        for name, network in policy.networks.items():
            if (layers := trained.networks[name].layers) != network.layers:
                raise InputError(
                    f"The policy {init} has the layers {layers} for '{name}', but "
                    f"{task.environment.agents_path} asks for {network.layers}"
                )
            blend(network, trained.networks[name])
    return policy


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
    own = run_folder.run_environment(run)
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
    task: GaitTask,
    policy: Policy,
    restoring: bool,
    report: Callable[[Status], None],
) -> None:
    options = task.environment.agents.ippo
    ippo = Ippo(task, policy.networks, options, settings.seed)
    judge = GaitTask(task.environment, options.evaluation_episodes, task.simulator.backend)
    per_update = options.environments * options.horizon
    updates = -(-settings.samples // per_update)
    interval = max(1, min(options.evaluation_interval, updates // FEWEST_EVALUATIONS))
    curve = restore_checkpoint(run / run_folder.CHECKPOINT, ippo) if restoring else []

    def publish() -> None:
        policy.save(run / run_folder.POLICY)
        run_folder.write_curve(run, curve)

    def record(episodes: Episodes) -> None:
        scores = play_episodes(judge, policy, settings.seed + EVALUATION_SEED)
        row = {"samples": ippo.samples, **{name: round(score, 4) for name, score in scores.items()}}
        curve.append(row | {f"training_{name}": count for name, count in vars(episodes).items()})
        save_checkpoint(run / run_folder.CHECKPOINT, ippo, curve)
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
                ippo.samples, updates * per_update, curve[-1]["return"], curve[-1]["success_rate"]
            )
        )
        done = ippo.samples // per_update + 1
        if done > updates:
            return
        ippo.update(episodes)
        if done % interval == 0 or done == updates:
            record(episodes)
            episodes = Episodes()
