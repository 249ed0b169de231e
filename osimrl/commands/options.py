"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

ENV_HELP = "A bundled environment, such as amputee-stairs, or a TOML file."
POLICY_HELP = "A shipped policy, such as amputee-level, or a run folder."

Env = Annotated[str, Argument(help=ENV_HELP)]
Policy = Annotated[str, Argument(help=POLICY_HELP)]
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
Threads = Annotated[int | None, Option(help="Cores to use. The result is the same.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
OtherEnv = Annotated[str | None, Option(help=ENV_HELP, show_default="the policy's own")]
Episodes = Annotated[int | None, Option(show_default="by the task and back end")]
Starts = Annotated[int, Option(help="Picks the episodes' starts.")]
Degrees = Annotated[bool | None, Option("--degrees/--radians", help="If it states no unit.")]


def parsed(assignments: list[str] | None) -> dict[str, Any]:
    from osimrl.settings import parse_changes

    return parse_changes(assignments or [])
