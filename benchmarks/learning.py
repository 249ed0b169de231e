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
from osimrl.learning.transfer import DEFAULT_SAMPLES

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
    """The curve and the score at the example's budget, and the curve at twice that."""
    start = {} if arm == "scratch" else {"init": "amputee-level", "warm_start": arm}
    run = folder / f"{arm}-{seed}"
    osimrl.train("amputee-stairs", run, samples=DEFAULT_SAMPLES, seed=seed, **start)
    curve, scores = read_curve(run / "curve.csv"), osimrl.evaluate(run)
    osimrl.train("amputee-stairs", run, samples=2 * DEFAULT_SAMPLES, resume=True)
    return curve, scores, read_curve(run / "curve.csv")


def transfer_table(pool, folder, seeds):
    jobs = [(arm, seed) for arm in ("scratch", "loosen", "copy") for seed in seeds]
    results = pool.starmap(train_on_stairs, [(folder, *job) for job in jobs], 1)
    runs = dict(zip(jobs, results, strict=True))
    columns = ["Start", "Seed", "Million samples to 90%", "Success", "Joint RMS (deg)"]
    columns += ["Area ratio", "Jump-start", "Final gain", "Area ratio at twice the budget"]
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for (arm, seed), (curve, scores, longer) in runs.items():
        baseline, _, longer_baseline = runs["scratch", seed]
        gain, later = compare(curve, baseline), compare(longer, longer_baseline)
        samples = later["samples_to_success"]["transfer"]
        cells = [arm, str(seed), f"{samples / 1e6:.2f}" if samples else "not reached"]
        cells += [f"{scores['success_rate']:.0%}", f"{scores['joint_rms_deg']:.1f}"]
        gains = [f"{gain['area_ratio']:.2f}", f"{gain['jump_start']:+.0f}"]
        gains += [f"{gain['final_gain']:+.0f}", f"{later['area_ratio']:.2f}"]
        print(f"| {' | '.join(cells + (gains if arm != 'scratch' else [''] * len(gains)))} |")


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
