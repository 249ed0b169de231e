"""Learning over several seeds, two runs at a time: python benchmarks/learning.py STUDY FOLDER

`level` times level walking from scratch. `transfer` compares warm starts on the stairs.
"""

import argparse
import csv
import multiprocessing
import time
from pathlib import Path

import numpy as np

import osimrl
from osimrl.learning.curves import SUCCESS_THRESHOLD, compare, read_curve
from osimrl.learning.training import DEFAULT_SAMPLES

LEVEL_SAMPLES = 4_000_000


def time_level_walking(folder, seed):
    began, reached = time.perf_counter(), []

    def watch(status):
        if status.success_rate >= SUCCESS_THRESHOLD:
            reached.append((time.perf_counter() - began, status.samples))

    run = osimrl.train(
        "amputee-level",
        folder / f"level-{seed}",
        samples=LEVEL_SAMPLES,
        seed=seed,
        on_progress=watch,
    )
    seconds, samples = reached[0] if reached else (np.nan, np.nan)
    with (run / "curve.csv").open() as file:
        *_, last = csv.DictReader(file)
    rate = float(last["samples"]) / (time.perf_counter() - began)
    return f"| {seed} | {seconds:.0f} | {samples / 1e6:.1f} | {rate:,.0f} |"


def train_on_stairs(folder, arm, seed):
    start = {} if arm == "scratch" else {"init": "amputee-level", "warm_start": arm}
    run = osimrl.train(
        "amputee-stairs", folder / f"{arm}-{seed}", samples=DEFAULT_SAMPLES, seed=seed, **start
    )
    return read_curve(run / "curve.csv"), osimrl.evaluate(run)


def transfer_table(pool, folder, seeds):
    jobs = [(arm, seed) for arm in ("scratch", "loosen", "copy") for seed in seeds]
    runs = dict(
        zip(jobs, pool.starmap(train_on_stairs, [(folder, *job) for job in jobs], 1), strict=True)
    )
    print(
        "| Start | Seed | Area ratio | At half budget | Jump-start | Final gain | Million samples to 90% | Success | Joint RMS (deg) |"
    )
    print("|---" * 9 + "|")
    for (arm, seed), (curve, scores) in runs.items():
        gain = compare(curve, runs["scratch", seed][0])
        samples = gain["samples_to_success"]["transfer"]
        cells = [
            f"{gain['area_ratio']:.2f}",
            f"{gain['area_ratio_by_budget'][4]['area_ratio']:.2f}",
            f"{gain['jump_start']:+.0f}",
            f"{gain['final_gain']:+.0f}",
        ]
        cells = [""] * len(cells) if arm == "scratch" else cells
        cells += [f"{samples / 1e6:.2f}" if samples else "not reached"]
        cells += [f"{scores['success_rate']:.1%}", f"{scores['joint_rms_deg']:.1f}"]
        print(f"| {arm} | {seed} | {' | '.join(cells)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["level", "transfer"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    options = parser.parse_args()
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        if options.study == "transfer":
            transfer_table(pool, options.folder, options.seeds)
        else:
            print(
                "| Seed | Seconds to 90% | Million samples | Samples a second |\n|---|---|---|---|"
            )
            jobs = [(options.folder, seed) for seed in options.seeds]
            print("\n".join(pool.starmap(time_level_walking, jobs, 1)))


if __name__ == "__main__":
    main()
