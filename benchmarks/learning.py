"""Learning over several seeds: python benchmarks/learning.py STUDY FOLDER

`level` times level walking from scratch. `transfer` runs the stairs example. `fade` fine-tunes on
the stairs while imitation fades.
"""

import argparse
import time
from pathlib import Path

import torch

import osimrl
from osimrl.learning.curves import SUCCESS_THRESHOLD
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


def time_level_walking(folder, seed):
    """Time from the call until 90% of ten-second episodes succeed with exploration noise on."""
    run, judge = (
        folder / f"level-{seed}",
        GaitTrials(load_environment("amputee-level"), 256, "compiled"),
    )
    began, checked = time.perf_counter(), set()
    torch.manual_seed(seed)

    def watch(status):
        if status.success_rate >= SUCCESS_THRESHOLD and status.mean_return not in checked:
            checked.add(status.mean_return)  # a new evaluation, so a new policy is on disk
            noisy = judge.scores(with_noise(osimrl.load_policy(run)), seed)
            if noisy["success_rate"] >= SUCCESS_THRESHOLD:
                raise StopIteration(status.samples)

    try:
        osimrl.train("amputee-level", run, seed=seed, on_progress=watch)
    except StopIteration as reached:
        return f"| {seed} | {time.perf_counter() - began:.0f} | {reached.value / 1e6:.1f} |"
    return f"| {seed} | not reached | |"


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
    "level": (time_level_walking, "Seconds to 90%", "Million samples"),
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
