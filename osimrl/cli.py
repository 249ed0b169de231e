"""The osimrl command. Each subcommand imports what it needs, so that --help is quick."""

import json
import math
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import osimrl
from osimrl.commands.datasets import dataset
from osimrl.commands.options import (
    ENV_HELP,
    POLICY_HELP,
    Backend,
    Changes,
    Degrees,
    Env,
    Episodes,
    Json,
    Model,
    OtherEnv,
    Out,
    Policy,
    Resume,
    Samples,
    Seed,
    Starts,
    Threads,
    WarmStart,
    parsed,
)
from osimrl.commands.studies import study
from osimrl.console import describe_comparison, describe_scores, run_politely
from osimrl.cores import usable_cores
from osimrl.progress import progress_bars

app = typer.Typer(
    help=osimrl.__doc__, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)
app.add_typer(study, name="study", help="A paper's experiment, beside the paper's figures.")
app.add_typer(dataset, name="dataset", help="Make a Minari data set for offline learning.")


@app.command()
def check(
    model: Annotated[Path, Argument(help="An .osim file.")],
    trials: Annotated[int, Option(help="Of 0.2 s each, beside OpenSim.")] = 4,
    as_json: Json = False,
) -> None:
    """Is a model sound, does it compile, and how close is it to OpenSim?"""
    from pydantic_core import to_json

    findings = osimrl.check(model, trials)
    print(to_json(findings, inf_nan_mode="null").decode() if as_json else findings)
    if findings.unsupported:
        raise osimrl.UnsupportedModelError(findings.unsupported)


@app.command()
def train(
    env: Env,
    out: Out,
    model: Model = None,
    changes: Changes = None,
    learner: Annotated[
        str | None,
        Option(help="ippo, sac, td3, ddpg, qbr, iqnbr, sac-cql, qbr-cql, qbr-rem or model-based."),
    ] = None,
    data: Annotated[Path | None, Option(help="Learn offline from this data set.")] = None,
    leave_out: Annotated[str | None, Option(help="A subject of the data set.")] = None,
    init: Annotated[str | None, Option(help=f"Start from this. {POLICY_HELP}")] = None,
    warm_start: WarmStart = "loosen",
    samples: Samples = None,
    seed: Seed = None,
    resume: Resume = False,
    backend: Backend = "compiled",
    threads: Threads = None,
) -> None:
    """Train a policy. The environment's agents file names the learner and budget."""
    with progress_bars() as bars:
        osimrl.train(
            env,
            out,
            model=model,
            changes=parsed(changes),
            learner=learner,
            data=data,
            leave_out=leave_out,
            init=init,
            warm_start=warm_start,
            samples=samples,
            seed=seed,
            resume=resume,
            backend=backend,
            threads=threads,
            on_progress=partial(bars.show_training, "training"),
        )
    print(f"Wrote {out}")


@app.command()
def evaluate(
    policy: Policy,
    env: OtherEnv = None,
    model: Model = None,
    changes: Changes = None,
    backend: Backend = "compiled",
    episodes: Episodes = None,
    seed: Starts = 0,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Run a policy without exploration noise, and report how it does."""
    with progress_bars() as bars:
        show = partial(bars.show, "episodes")
        scores = osimrl.evaluate(
            policy,
            env,
            backend=backend,
            episodes=episodes,
            seed=seed,
            model=model,
            changes=parsed(changes),
            threads=usable_cores() if threads is None else threads,
            on_progress=show,
        )
    print(json.dumps(scores) if as_json else describe_scores(scores))


@app.command()
def transfer(
    source: Policy,
    target: Env,
    out: Out,
    model: Model = None,
    changes: Changes = None,
    warm_start: WarmStart = "loosen",
    samples: Samples = None,
    seed: Seed = None,
    resume: Resume = False,
) -> None:
    """Fine-tune SOURCE on TARGET beside a run from scratch."""
    with progress_bars() as bars:
        result = osimrl.transfer(
            source,
            target,
            out,
            model=model,
            changes=parsed(changes),
            warm_start=warm_start,
            samples=samples,
            seed=seed,
            resume=resume,
            on_progress=bars.show_training,
        )
    print(describe_comparison(result))
    print(f"Wrote {out}")


@app.command()
def area_ratio(transfer: Path, scratch: Path, as_json: Json = False) -> None:
    """Compare two learning curves: CSV files with the columns samples and return."""
    from osimrl.learning.curves import compare, read_curve

    curves = read_curve(transfer), read_curve(scratch)
    try:
        result = compare(*curves)
    except osimrl.InputError as error:
        raise osimrl.InputError(f"{transfer} and {scratch}: {error}") from None
    print(json.dumps(result) if as_json else describe_comparison(result))


@app.command()
def report(
    policies: Annotated[
        list[str],
        Argument(help=f"{POLICY_HELP} Or a transfer folder, or the runs of several seeds."),
    ],
    out: Annotated[Path, Option(help="A new .html file.")],
    env: OtherEnv = None,
    model: Model = None,
    changes: Changes = None,
    backend: Backend = "compiled",
    episodes: Episodes = None,
    seed: Starts = 0,
) -> None:
    """Write one page with a 3D replay, the curves of an episode and the learning curves."""
    options: dict[str, Any] = {
        "backend": backend,
        "episodes": episodes,
        "seed": seed,
        "model": model,
    }
    print(f"Wrote {osimrl.report(policies, out, env, changes=parsed(changes), **options)}")


@app.command()
def export(
    name: Annotated[str, Argument(metavar="ENV_OR_POLICY", help=f"{ENV_HELP} Or: {POLICY_HELP}")],
    out: Out,
    model: Model = None,
    changes: Changes = None,
    backend: Backend = "compiled",
    seed: Starts = 0,
    episode: Annotated[bool, Option(help="If it names a policy.")] = True,
    onnx: Annotated[bool, Option("--onnx", help="Write only the policy's controllers.")] = False,
    agent: Annotated[list[str] | None, Option(help="With --onnx: only this one.")] = None,
) -> None:
    """Write the model as plain OpenSim loads it. For a policy, add an episode and its loads."""
    from osimrl.learning.run_folder import environment_file, find_run, shipped_policies
    from osimrl.tasks.config import environment_names, load_environment

    # A name may stand for both. An edited model then means the environment.
    only_env = (model or not episode) and name in environment_names()
    is_policy = not only_env and (name in shipped_policies() or Path(name).is_dir())
    if onnx or agent:
        print(f"Wrote {' and '.join(map(str, osimrl.export_onnx(name, out, agent)))}")
    elif is_policy and episode:
        options: dict[str, Any] = {"backend": backend, "seed": seed, "model": model}
        osimrl.export_episode(name, out, changes=parsed(changes), **options)
        print(f"Wrote {out / 'model.osim'}, and one episode beside it")
    else:
        env = environment_file(find_run(name)) if is_policy else name
        print(f"Wrote {osimrl.export(load_environment(env, model, parsed(changes)), out)}")


@app.command()
def reference(
    recording: Annotated[Path, Argument(help="Angles (.mot, .sto, CSV) or markers (.trc, .c3d).")],
    env: Annotated[str, Option(help=f"Its model and ground. {ENV_HELP}")],
    out: Annotated[Path, Option(help="A new .mot file. A picture goes beside it.")],
    model: Model = None,
    start: Annotated[float, Option(help="Use the recording from this second.")] = -math.inf,
    end: Annotated[float, Option(help="Use it up to this second.")] = math.inf,
    duration: Annotated[float | None, Option(help="Of the stride, in seconds.")] = None,
    degrees: Degrees = None,
) -> None:
    """Turn a recording into a gait cycle that an environment can imitate."""
    options: dict[str, Any] = {"start": start, "end": end, "duration": duration, "degrees": degrees}
    print(osimrl.make_reference(recording, env, out, model=model, **options))


def main() -> None:
    run_politely(app)
