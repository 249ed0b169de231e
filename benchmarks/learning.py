"""Learning over several seeds, two runs at a time: python benchmarks/learning.py STUDY FOLDER

`level` times level walking from scratch. `transfer` compares warm starts on the stairs.
"""

import argparse
import multiprocessing
import time
from pathlib import Path

import torch

import osimrl
from osimrl.learning.curves import SUCCESS_THRESHOLD, compare, read_curve
from osimrl.learning.evaluation import play_episodes
from osimrl.learning.transfer import DEFAULT_SAMPLES
from osimrl.tasks.config import load_environment
from osimrl.tasks.gait import GaitTask


def with_noise(policy):
    """The policy as it acts in training."""
    for network in policy.networks.values():
        deviation = network.log_deviation.exp()
        network.actor.register_forward_hook(
            lambda _, __, mean, d=deviation: mean + d * torch.randn_like(mean)
        )
    return policy


def time_level_walking(folder, seed):
    """Time from the call until 90% of ten-second episodes succeed with exploration noise on."""
    run, judge = folder / f"level-{seed}", GaitTask(load_environment("amputee-level"), 256)
    began, checked = time.perf_counter(), set()
    torch.manual_seed(seed)

    def watch(status):
        if status.success_rate >= SUCCESS_THRESHOLD and status.mean_return not in checked:
            checked.add(status.mean_return)  # a new evaluation, so a new policy is on disk
            noisy = play_episodes(judge, with_noise(osimrl.load_policy(run)), seed)
            if noisy["success_rate"] >= SUCCESS_THRESHOLD:
                raise StopIteration(status.samples)

    try:
        osimrl.train("amputee-level", run, seed=seed, on_progress=watch)
    except StopIteration as reached:
        return f"| {seed} | {time.perf_counter() - began:.0f} | {reached.value / 1e6:.1f} |"
    return f"| {seed} | not reached | |"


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
            print("| Seed | Seconds to 90% | Million samples |\n|---|---|---|")
            jobs = [(options.folder, seed) for seed in options.seeds]
            print("\n".join(pool.starmap(time_level_walking, jobs, 1)))


if __name__ == "__main__":
    main()
