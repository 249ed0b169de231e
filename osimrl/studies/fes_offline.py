"""Offline learning on the arm: five data sets of seven subjects, tested on the one left out."""

from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from osimrl.errors import InputError
from osimrl.files import PathLike
from osimrl.learning.datasets import Dataset, dataset_from_runs
from osimrl.learning.runs import Run
from osimrl.studies.batches import train_all
from osimrl.studies.fes_methods import ENV, all_subjects, changes_of, tested
from osimrl.studies.fes_plots import plot_circles, plot_curves, plot_maps
from osimrl.studies.folders import narrowed, open_study, write_result
from osimrl.studies.summaries import spread, table
from osimrl.tasks.config import load_environment

METHODS = "sac-cql", "qbr-cql", "qbr-rem", "iqnbr", "best"
COLLECTORS = "sac", "qbr", "iqnbr"
# The first episode of online training that each holds, and the one after its last.
DATASETS = {
    "small": (50, 55),
    "medium": (50, 75),
    "large": (50, 100),
    "medium-expert": (175, 200),
    "very-large": (50, 200),
}
PAPER = {("medium", "iqnbr"): "3.8", ("medium", "sac-cql"): "about 10"}  # cm

_COLLECTION_INTERVAL, _OFFLINE_INTERVAL = 25, 6  # rounds between the points of a curve


def run_study(
    out: PathLike,
    *,
    methods: Sequence[str] | None = None,
    datasets: Sequence[str] | None = None,
    subjects: Sequence[str] | None = None,
    collectors: Sequence[str] | None = None,
    repeats: int = 3,
    seeds: int = 5,
    samples: int | None = None,
    changes: Mapping[str, Any] | None = None,
    cores: int | None = None,
    ray: str | None = None,
) -> dict[str, Any]:
    """Returns what it writes to result.json. `subjects` are those tested; data comes from all."""
    methods, datasets = (
        narrowed("method", methods, METHODS),
        narrowed("data set", datasets, DATASETS),
    )
    subjects = narrowed("subject", subjects, all_subjects())
    collectors, changes = narrowed("collector", collectors, COLLECTORS), changes or {}
    budget = samples or load_environment(ENV, None, changes).agents.samples
    if repeats < 1:
        raise InputError("repeats must be at least 1")
    folder = open_study(out, "collection", seeds, samples, cores)
    paths = collect(folder, datasets, collectors, repeats, changes, cores, ray)
    runs = {
        (name, method, subject): [
            Run(
                folder / "offline" / paths[name].name / method / subject / f"seed{seed}",
                ENV,
                seed,
                budget,
                changes={**changes_of(method, subject, _OFFLINE_INTERVAL), **changes},
                data=paths[name],
                leave_out=subject,
            )
            for seed in range(seeds)
        ]
        for name, method, subject in product(datasets, methods, subjects)
    }
    train_all(
        [run for group in runs.values() for run in group], cores=cores, ray=ray, title="offline"
    )

    tests, shown = {key: tested(group) for key, group in runs.items()}, subjects[0]
    curves = {f"{d}, tested on {shown}": {m: runs[d, m, shown] for m in methods} for d in datasets}
    plot_curves(curves, "Updates", 1, folder / "curves.png")
    for name in datasets:
        by_method, title = {m: tests[name, m, shown] for m in methods}, f"{name}, tested on {shown}"
        plot_maps(by_method, f"Offline, {title}", folder / f"map-{name}.png")
        plot_circles(by_method, f"Offline, {title}", folder / f"circle-{name}.png")
    scores = {
        name: {m: {s: tests[name, m, s].by_seed() for s in subjects} for m in methods}
        for name in datasets
    }
    return write_result(folder, {"updates": budget, "seeds": seeds, "scores": scores})


def collect(
    folder: Path,
    datasets: Sequence[str],
    collectors: Sequence[str],
    repeats: int,
    changes: Mapping[str, Any],
    cores: int | None,
    ray: str | None,
) -> dict[str, Path]:
    """Train online on every subject. Each numbered episode comes from a random one of its runs."""
    episode = load_environment(ENV, None, changes).settings.episode
    length = max(DATASETS[name][1] for name in datasets)
    runs = {
        subject: [
            Run(
                folder / "collection" / subject / collector / f"repeat{repeat}",
                ENV,
                1000 * (number + 1) + 100 * COLLECTORS.index(collector) + repeat,  # own targets
                length * round(episode.duration / episode.control_period),
                changes={**changes_of(collector, subject, _COLLECTION_INTERVAL), **changes},
                any_length=True,
            )
            for collector, repeat in product(collectors, range(repeats))
        ]
        for number, subject in enumerate(all_subjects())
    }
    train_all(
        [run for group in runs.values() for run in group], cores=cores, ray=ray, title="collecting"
    )
    usual = (tuple(collectors), repeats) == (COLLECTORS, 3)
    suffix = "" if usual else f"-by-{'-'.join(collectors)}-{repeats}"
    paths = {name: folder / "datasets" / f"{name}{suffix}" for name in datasets}
    if missing := [name for name in datasets if not paths[name].exists()]:
        pools = [[dataset_from_runs([run.folder]) for run in group] for group in runs.values()]
        picks = np.random.default_rng(0).integers(len(pools[0]), size=(length, len(pools)))
        for name in missing:
            episodes = [
                pool[picks[number, subject]].episodes[number]
                for subject, pool in enumerate(pools)
                for number in range(*DATASETS[name])
            ]
            names = pools[0][0].observation_names, pools[0][0].action_names
            Dataset(*names, episodes).save(paths[name], f"osimrl/fes-{name}-v0")
    return paths


def describe_study(result: dict[str, Any]) -> str:
    rows, subjects = [], []
    for name, methods in result["scores"].items():
        for method, scores in methods.items():
            subjects = list(scores)
            reach, circle = (
                np.array([each[key] for each in scores.values()])
                for key in ("reach_rmse_cm", "circle_rmse_cm")
            )
            means = [spread(errors.mean(axis=0)) for errors in (reach, circle)]
            each = [f"{error:.1f}" for error in reach.mean(axis=1)]
            rows.append([name, method, PAPER.get((name, method), ""), *means, *each])
    title = (
        f"The hand's error in cm on a subject left out, after {result['updates']} updates. The "
        f"mean over subjects has its deviation over {result['seeds']} seeds. Each subject's "
        "column is for the 100 targets."
    )
    header = ["Data set", "Method", "Paper", "100 targets", "Circle", *subjects]
    return "\n".join([title, *table(header, *rows)])
