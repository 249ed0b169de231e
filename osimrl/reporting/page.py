"""Writes a policy's report: one page that needs no other file and no network."""

import base64
import io
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure
from plotly.offline import get_plotlyjs

import osimrl
from osimrl.console import comparison_lines, score_lines
from osimrl.errors import InputError
from osimrl.files import PathLike, write_atomically
from osimrl.learning.curves import compare, read_curve
from osimrl.learning.evaluation import evaluate
from osimrl.learning.plots import learning_figure, transfer_figure
from osimrl.learning.run_folder import CURVE, POLICY, find_run, read_run_settings
from osimrl.reporting.gait_plots import gait_figures
from osimrl.reporting.recording import record
from osimrl.reporting.replay import replay_data
from osimrl.reporting.tracking_plots import arm_figures, robot_figures
from osimrl.viewing.scene import Scene

_FIGURES = {"gait": gait_figures, "arm": arm_figures, "cable": robot_figures}


def report(
    policy: PathLike | Sequence[PathLike],
    out: PathLike,
    env: PathLike | None = None,
    *,
    backend: str = "compiled",
    episodes: int | None = None,
    seed: int = 0,
    model: PathLike | None = None,
    changes: Mapping[str, Any] | None = None,
) -> Path:
    """Of a shipped policy, a run folder or a transfer folder. The options are those of `evaluate`.

    Several runs, or a folder of runs, give the first one's episode and the curves of all.
    """
    path, given = Path(out), list(policy) if isinstance(policy, list | tuple) else [policy]
    if path.exists():
        raise InputError(f"{path} exists. Choose another name, or delete it.")
    first: Any = given[0]
    scratch = Path(first) / "scratch"
    is_transfer = (Path(first) / "transfer" / POLICY).is_file() and (scratch / CURVE).is_file()
    runs = (
        [find_run(Path(first) / "transfer")]
        if is_transfer
        else [run for each in given for run in _runs(each)]
    )
    options: dict[str, Any] = {"backend": backend, "seed": seed, "model": model, "changes": changes}
    episodes = episodes or (1 if backend == "opensim" else None)  # or it would take minutes
    scores = evaluate(runs[0], env, episodes=episodes, **options)
    recording = record(runs[0], env, **options)
    environment, scene = recording.task.environment, Scene(recording.task)

    # Users' names may hold dollar signs, which are not mathematics.
    with matplotlib.rc_context({"text.parse_math": False, "svg.hashsalt": "osimrl"}):
        figures, more = _FIGURES[environment.settings.task](recording, scene.loading)
        comparison = None
        if is_transfer:
            curves = read_curve(runs[0] / CURVE), read_curve(find_run(scratch) / CURVE)
            comparison = compare(*curves)
            figures["Transfer beside scratch"] = transfer_figure(*curves, comparison)
        elif curves_files := [run / CURVE for run in runs if (run / CURVE).is_file()]:
            figures["Learning"] = learning_figure(curves_files)
        pictures = {title: _encoded(figure) for title, figure in figures.items()}

    own = resources.files("osimrl.reporting")
    template = jinja2.Environment(autoescape=True).from_string(
        (own / "page.html").read_text("utf-8")
    )
    page = template.render(
        title=Path(first).resolve().name,
        env=Path(env or read_run_settings(runs[0]).env).stem,
        tested=scores,
        version=osimrl.__version__,
        walks=environment.settings.task == "gait",
        scores=score_lines(scores | more),
        figures=pictures,
        transfer=comparison and comparison_lines(comparison),
        episode=replay_data(recording, scene),
        plotly=get_plotlyjs(),
        player=(own / "replay.js").read_text("utf-8"),
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, page.encode())
    return path


def _runs(policy: Any) -> list[Path]:
    """A folder that is no run may hold one for each seed."""
    inner = [] if (Path(policy) / POLICY).is_file() else sorted(Path(policy).glob(f"*/{POLICY}"))
    return [file.parent for file in inner] or [find_run(policy)]


def _encoded(figure: Figure) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="svg", metadata={"Date": None})
    return base64.b64encode(picture.getvalue()).decode()
