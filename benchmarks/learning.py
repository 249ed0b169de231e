"""Learning over several seeds: python benchmarks/learning.py STUDY FOLDER

`transfer` runs the stairs example. `fade` fine-tunes on the stairs while imitation fades.
speed.py calls `training_speed`.
"""

import argparse
import math
import tempfile
import time
from pathlib import Path

import numpy as np
import peers
import torch
from timing import heading, show

import osimrl
from osimrl.learning.curves import SUCCESS_THRESHOLD
from osimrl.learning.precision import HAS_BFLOAT16
from osimrl.tasks.config import load_environment
from osimrl.tasks.gait_trials import GaitTrials

FADE_SAMPLES = 3_000_000


def with_noise(policy):
    """The policy as it acts in training."""
    for network in policy.networks.values():
        deviation = network.log_deviation.exp()
        network.actor.register_forward_hook(
            lambda _, __, mean, d=deviation: mean + d * torch.randn_like(mean)
        )
    return policy


def until_success(env, seed, threads, init=None):
    """Seconds from the call until 90% of ten-second episodes succeed with exploration noise on.

    Then the samples, and their rate with and without the set-up, evaluations and checkpoints.
    """
    judge = GaitTrials(load_environment(env), 256, "compiled")
    began, checked, times, judging = time.perf_counter(), set(), [], []
    torch.manual_seed(seed)

    def watch(status):
        times.append((time.perf_counter() - began - sum(judging), status.samples))
        if status.success_rate >= SUCCESS_THRESHOLD and status.mean_return not in checked:
            checked.add(status.mean_return)  # a new evaluation, so a new policy is on disk
            with torch.random.fork_rng([]):
                noisy = judge.scores(with_noise(osimrl.load_policy(run)), seed)
            if noisy["success_rate"] >= SUCCESS_THRESHOLD:
                raise StopIteration
            judging.append(time.perf_counter() - began - sum(judging) - times[-1][0])

    with tempfile.TemporaryDirectory() as run:
        try:
            osimrl.train(env, run, seed=seed, init=init, threads=threads, on_progress=watch)
            took = math.inf
        except StopIteration:
            took = times[-1][0]
    spent, gathered = np.diff(times, axis=0).T
    return took, times[-1][1], times[-1][1] / times[-1][0], np.median(gathered / spent)


def training_speed():
    heading("Until 90% succeed", "Seconds", "Million samples", "Samples a second", "In updates")
    for label, env, threads, init, seeds in (
        ("Level, from scratch", "amputee-level", 2, None, 4),
        ("Stairs, by transfer", "amputee-stairs", 2, "amputee-source", 3),
        ("Level, on one core", "amputee-level", 1, None, 1),
    ):
        runs = np.array([until_success(env, seed, threads, init) for seed in range(seeds)]).T
        each_seed = [
            ", ".join(f"{x:.0f}" for x in runs[0]),
            ", ".join(f"{x / 1e6:.1f}" for x in runs[1]),
        ]
        show(label, *each_seed, *(f"{np.median(rates):,.0f}" for rates in runs[2:]))
    if peers.PROTOTYPE.is_dir():
        rate, took = peers.prototype_training(HAS_BFLOAT16)
        show("Level, the prototype", f"{took:.0f}", f"{rate * took / 1e6:.1f}", "", f"{rate:,.0f}")


def transfer_row(folder, seed):
    result = osimrl.transfer(
        "amputee-source", "amputee-stairs", folder / f"transfer-{seed}", seed=seed
    )
    samples = [
        f"{n / 1e6:.2f}" if n else "not reached" for n in result["samples_to_success"].values()
    ]
    rates = [f"{rate:.0%}" for rate in result["success_rate"].values()]
    return f"| {seed} | {result['area_ratio']:.2f} | {' | '.join(samples + rates)} |"


def fade_row(folder, seed):
    """The weight falls to zero over the first half of the run, and stays there."""
    changes = {"ippo.fade_imitation": [0, FADE_SAMPLES / 2]}
    options = {"init": "amputee-stairs", "warm_start": "copy", "samples": FADE_SAMPLES}
    run = osimrl.train(
        "amputee-stairs", folder / f"fade-{seed}", changes=changes, seed=seed, **options
    )
    scores = osimrl.evaluate(run)
    return "| {seed} | {success_rate:.0%} | {speed_m_s:.2f} | {joint_rms_deg:.1f} |".format(
        **scores | {"seed": seed}
    )


STUDIES = {
    "transfer": (
        transfer_row,
        "Area ratio",
        "Million samples to 90%",
        "Scratch's",
        "Success",
        "Scratch's",
    ),
    "fade": (fade_row, "Success", "Speed (m/s)", "Joint RMS (deg)"),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    options = parser.parse_args()
    row, *columns = STUDIES[options.study]
    print(f"| Seed | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for seed in options.seeds:
        print(row(options.folder, seed), flush=True)


if __name__ == "__main__":
    main()
