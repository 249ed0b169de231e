"""Online learning on the arm: the paper's four learners for 200 episodes, and ours beside them."""

from collections.abc import Mapping, Sequence
from typing import Any

from osimrl.files import PathLike
from osimrl.learning.runs import Run
from osimrl.studies.batches import train_all
from osimrl.studies.fes_methods import ENV, all_subjects, changes_of, tested
from osimrl.studies.fes_plots import plot_circles, plot_curves, plot_maps
from osimrl.studies.folders import narrowed, open_study, write_result
from osimrl.studies.summaries import spread, table
from osimrl.tasks.config import load_environment

METHODS = (
    *("sac", "td3", "qbr", "iqnbr"),
    *("iqnbr-plain", "iqnbr-cubic", "iqnbr-relabel", "model-based", "best"),
)
SUBJECTS = "typical", "strong", "weak-all"
PAPER = {"iqnbr": 3.0, "iqnbr-plain": 3.0}  # cm; it gives the others only as curves

_TIRELESS = {"fatigue.fatigue_rate": 0.0, "fatigue.initial_capacity": 1.0}


def run_study(
    out: PathLike,
    *,
    methods: Sequence[str] | None = None,
    subjects: Sequence[str] | None = None,
    fatigue_free: bool = True,
    seeds: int = 5,
    samples: int | None = None,
    changes: Mapping[str, Any] | None = None,
    cores: int | None = None,
    ray: str | None = None,
) -> dict[str, Any]:
    """Returns what it writes to result.json. `fatigue_free` adds each subject without fatigue."""
    methods = narrowed("method", methods, METHODS)
    subjects = narrowed("subject", subjects or SUBJECTS, all_subjects())
    environment = load_environment(ENV, None, changes)
    budget, episode = samples or environment.agents.samples, environment.settings.episode
    folder = open_study(out, "online", seeds, samples, cores)
    arms: dict[str, tuple[str, Mapping[str, float]]] = {name: (name, {}) for name in subjects}
    if fatigue_free:
        arms |= {f"{name}-fatigue-free": (name, _TIRELESS) for name in subjects}
    runs = {
        arm: {
            method: [
                Run(
                    folder / "online" / arm / method / f"seed{seed}",
                    ENV,
                    seed,
                    budget,
                    changes={**changes_of(method, subject, 1), **own, **(changes or {})},
                )
                for seed in range(seeds)
            ]
            for method in methods
        }
        for arm, (subject, own) in arms.items()
    }
    train_all(
        [run for arm in runs.values() for group in arm.values() for run in group],
        cores=cores,
        ray=ray,
        title="online",
    )

    tests = {arm: {m: tested(group) for m, group in groups.items()} for arm, groups in runs.items()}
    steps = round(episode.duration / episode.control_period)
    plot_curves(runs, "Episodes", steps, folder / "curves.png")
    for arm, by_method in tests.items():
        plot_maps(by_method, f"Online, {arm}", folder / f"map-{arm}.png")
        plot_circles(by_method, f"Online, {arm}", folder / f"circle-{arm}.png")
    scores = {arm: {m: test.by_seed() for m, test in each.items()} for arm, each in tests.items()}
    return write_result(folder, {"episodes": budget // steps, "seeds": seeds, "scores": scores})


def describe_study(result: dict[str, Any]) -> str:
    rows = [
        [arm, method, str(PAPER.get(method, "") if arm == "typical" else "")]
        + [spread(values) for values in scores.values()]
        for arm, methods in result["scores"].items()
        for method, scores in methods.items()
    ]
    title = (
        f"The hand's error in cm after {result['episodes']} episodes: the mean and standard "
        f"deviation over {result['seeds']} seeds."
    )
    return "\n".join(
        [title, *table(["Subject", "Method", "Paper", "100 targets", "Circle"], *rows)]
    )
