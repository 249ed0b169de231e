"""osimrl dataset ..."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import osimrl
from osimrl.commands.options import ENV_HELP, Degrees, Out

dataset = Typer(no_args_is_help=True)


@dataset.command()
def from_logs(
    logs: Annotated[list[Path], Argument(help="CSV files of angles, targets and stimulation.")],
    out: Out,
    env: Annotated[str, Option(help=f"Names the joints and channels. {ENV_HELP}")] = "fes-reach",
    degrees: Degrees = None,
) -> None:
    """Import a laboratory's stimulation logs."""
    found = osimrl.read_stimulation_logs(logs, env, degrees)
    print(f"Wrote {found} to {found.save(out)}")


@dataset.command()
def from_runs(
    runs: Annotated[list[Path], Argument(help="Run folders of any learner but IPPO.")],
    out: Out,
    first: Annotated[int, Option(help="The first episode of each run, counted from 0.")] = 0,
    last: Annotated[int | None, Option(help="The one after the last.", show_default="all")] = None,
) -> None:
    """Keep the episodes that online runs trained on."""
    found = osimrl.dataset_from_runs(runs, first, last)
    print(f"Wrote {found} to {found.save(out)}")
