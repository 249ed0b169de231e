"""The osimrl command. Each subcommand imports what it needs, so that --help is quick."""

import json
import math
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import osimrl
from osimrl.console import describe_comparison, describe_scores, run_politely
from osimrl.progress import progress_bars

app = typer.Typer(
    help=osimrl.__doc__, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)
study = typer.Typer(no_args_is_help=True)
app.add_typer(study, name="study", help="A paper's experiment, beside the paper's figures.")

_ENV = "A bundled environment, such as amputee-stairs, or a TOML file."
_POLICY = "A shipped policy, such as amputee-level, or a run folder."

Env = Annotated[str, Argument(help=_ENV)]
Policy = Annotated[str, Argument(help=_POLICY)]
Out = Annotated[Path, Option(help="A new or empty folder.")]
Model = Annotated[Path | None, Option(help="An .osim file in place of the environment's model.")]
Samples = Annotated[int | None, Option(help="Control steps to train on, in each run.")]
Seed = Annotated[int | None, Option(help="The same seed gives the same curve.", show_default="0")]
Resume = Annotated[bool, Option("--resume", help="Go on from the last checkpoint in --out.")]
WarmStart = Annotated[str, Option(help="loosen, or copy for the weights as they are.")]
Backend = Annotated[str, Option(help="compiled, or opensim for OpenSim's own integrator.")]
Changes = Annotated[
    list[str] | None,
    Option("--set", help="KEY=VALUE in the environment or agents file, such as reward.effort=3."),
]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]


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
    init: Annotated[str | None, Option(help=f"Start from this. {_POLICY}")] = None,
    warm_start: WarmStart = "loosen",
    samples: Samples = None,
    seed: Seed = None,
    resume: Resume = False,
    backend: Backend = "compiled",
) -> None:
    """Train a policy with IPPO on one core, for 8 million samples by default."""
    with progress_bars() as bars:
        osimrl.train(
            env,
            out,
            model=model,
            changes=_parsed(changes),
            init=init,
            warm_start=warm_start,
            samples=samples,
            seed=seed,
            resume=resume,
            backend=backend,
            on_progress=partial(bars.show_training, "training"),
        )
    print(f"Wrote {out}")


@app.command()
def evaluate(
    policy: Policy,
    env: Annotated[str | None, Option(help=_ENV, show_default="the policy's own")] = None,
    model: Model = None,
    changes: Changes = None,
    backend: Backend = "compiled",
    episodes: Annotated[int | None, Option(show_default="256, or 10 in OpenSim")] = None,
    seed: Annotated[int, Option(help="Picks the episodes' starts.")] = 0,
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
            changes=_parsed(changes),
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
    """Fine-tune SOURCE on TARGET beside a run from scratch, 3.5 million samples each by default."""
    with progress_bars() as bars:
        result = osimrl.transfer(
            source,
            target,
            out,
            model=model,
            changes=_parsed(changes),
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
def export(env: Env, out: Out, model: Model = None) -> None:
    """Write the environment's model and meshes, as plain OpenSim loads them."""
    print(f"Wrote {osimrl.export(env, out, model)}")


@app.command()
def reference(
    recording: Annotated[Path, Argument(help="Angles (.mot, .sto, CSV) or markers (.trc, .c3d).")],
    env: Annotated[str, Option(help=f"Its model and ground. {_ENV}")],
    out: Annotated[Path, Option(help="A new .mot file. A picture goes beside it.")],
    model: Model = None,
    start: Annotated[float, Option(help="Use the recording from this second.")] = -math.inf,
    end: Annotated[float, Option(help="Use it up to this second.")] = math.inf,
    duration: Annotated[float | None, Option(help="Of the stride, in seconds.")] = None,
    degrees: Annotated[
        bool | None, Option("--degrees/--radians", help="If it states no unit.")
    ] = None,
) -> None:
    """Turn a recording into a gait cycle that an environment can imitate."""
    options: dict[str, Any] = {"start": start, "end": end, "duration": duration, "degrees": degrees}
    print(osimrl.make_reference(recording, env, out, model=model, **options))


@study.command()
def amputee_transfer(
    out: Annotated[Path, Option(help="Finished runs in it are kept.")] = Path(
        "runs/amputee-transfer"
    ),
    samples: Annotated[
        int | None, Option(help="The budget of each run.", show_default="2000000")
    ] = None,
    seeds: Annotated[int, Option(help="How many.")] = 3,
    terrains: Annotated[str, Option(help="Those to include.")] = "level,ramp,stairs,uneven",
    matrix: Annotated[bool, Option(help="Also try every source on every target.")] = True,
    cores: Annotated[int | None, Option(show_default="all")] = None,
    as_json: Json = False,
) -> None:
    """Transfer from level ground to uneven ground, a ramp and stairs, and between all four."""
    from osimrl.studies.amputee_transfer import describe_study, run_study

    names = terrains.replace(",", " ").split()
    result = run_study(
        out, samples=samples, seeds=seeds, terrains=names, matrix=matrix, cores=cores
    )
    print(json.dumps(result) if as_json else f"{describe_study(result)}\n\nWrote {out}")


def _parsed(assignments: list[str] | None) -> dict[str, Any]:
    from osimrl.settings import parse_changes

    return parse_changes(assignments or [])


def main() -> None:
    run_politely(app)
