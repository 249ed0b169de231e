"""osimrl study ... An option that is left out takes the study's own default."""

import json
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

from typer import Option, Typer

from osimrl.commands.options import Changes, Json, parsed

study = Typer(no_args_is_help=True)

Folder = Annotated[
    Path | None, Option(help="Finished runs in it are kept.", show_default="runs/STUDY")
]
Budget = Annotated[int | None, Option(help="Of each run.", show_default="the study's")]
Seeds = Annotated[int | None, Option(help="How many.", show_default="the study's")]
Names = Annotated[str | None, Option(help="Only these, with commas.", show_default="the study's")]
Cores = Annotated[int | None, Option(help="How many runs at once.", show_default="all")]
Ray = Annotated[
    str | None, Option(metavar="ADDRESS", help="Use this Ray cluster: HOST:PORT, or auto.")
]


@study.command()
def amputee_transfer(
    out: Folder = None,
    samples: Budget = None,
    seeds: Seeds = None,
    terrains: Names = None,
    matrix: Annotated[bool, Option(help="Also try every source on every target.")] = True,
    cores: Cores = None,
    ray: Ray = None,
    as_json: Json = False,
) -> None:
    """Transfer from level ground to uneven ground, a ramp and stairs, and between all four."""
    _run("amputee-transfer", **locals())


@study.command()
def fes_online(
    out: Folder = None,
    samples: Budget = None,
    seeds: Seeds = None,
    methods: Names = None,
    subjects: Names = None,
    fatigue_free: Annotated[bool, Option(help="Also train each subject without fatigue.")] = True,
    changes: Changes = None,
    cores: Cores = None,
    ray: Ray = None,
    as_json: Json = False,
) -> None:
    """SAC, TD3, QBR, IQNBR and our model-based learner, each for 200 episodes on the arm."""
    _run("fes-online", **locals())


@study.command()
def fes_offline(
    out: Folder = None,
    samples: Budget = None,
    seeds: Seeds = None,
    methods: Names = None,
    datasets: Names = None,
    subjects: Names = None,
    collectors: Names = None,
    repeats: Annotated[int | None, Option(help="Of each collector.", show_default="3")] = None,
    changes: Changes = None,
    cores: Cores = None,
    ray: Ray = None,
    as_json: Json = False,
) -> None:
    """Collect five data sets, learn from them offline, and test on a subject left out."""
    _run("fes-offline", **locals())


@study.command()
def fes_gssm(
    out: Folder = None,
    samples: Budget = None,
    seeds: Seeds = None,
    methods: Names = None,
    changes: Changes = None,
    cores: Cores = None,
    ray: Ray = None,
    as_json: Json = False,
) -> None:
    """SAC under hidden fatigue: alone, with a history, with the filter, and told the truth."""
    _run("fes-gssm", **locals())


@study.command()
def kink(
    out: Folder = None,
    samples: Budget = None,
    seeds: Seeds = None,
    cores: Cores = None,
    ray: Ray = None,
    as_json: Json = False,
) -> None:
    """The filter's two transition models against a Gaussian process, on the Kink function."""
    _run("kink", **locals())


@study.command()
def cable_robot(
    out: Folder = None,
    samples: Budget = None,
    seeds: Seeds = None,
    changes: Changes = None,
    cores: Cores = None,
    ray: Ray = None,
    as_json: Json = False,
) -> None:
    """Computed torque alone, with integral action, and with learned residuals."""
    _run("cable-robot", **locals())


def _run(name: str, out: Path | None, as_json: bool, ray: str | None, **options: Any) -> None:
    module, folder = (
        import_module(f"osimrl.studies.{name.replace('-', '_')}"),
        out or Path("runs", name),
    )
    given = {
        key: value.replace(",", " ").split() if isinstance(value, str) else value
        for key, value in options.items()
        if value is not None
    }
    if "changes" in given:
        given["changes"] = parsed(given["changes"])
    result = module.run_study(folder, ray=ray, **given)
    print(json.dumps(result) if as_json else f"{module.describe_study(result)}\n\nWrote {folder}")
