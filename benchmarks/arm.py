"""Times the arm on one core, and fine-tunes it on a new subject: benchmarks/arm.py DIR [DATA]

DATA is a data set, such as datasets/medium from `osimrl study fes-offline`.
"""

import sys
import time
from pathlib import Path

import numpy as np

import osimrl
from osimrl.learning.curves import read_curve
from osimrl.learning.networks import one_thread
from osimrl.tasks.arm_trials import ArmTrials
from osimrl.tasks.config import load_environment

NEW_SUBJECT, SEEDS, SAMPLES = "weak-all", 3, 1500


def seconds(work, repeats=1):
    began = time.perf_counter()
    for _ in range(repeats):
        work()
    return (time.perf_counter() - began) / repeats


def timings(folder):
    trials = ArmTrials(load_environment("fes-reach"), 100, "compiled")
    reacher, tracker = osimrl.load_policy("fes-reach"), osimrl.load_policy("fes-endurance")
    trials.scores(reacher, 0)
    print(f"Both evaluations: {seconds(lambda: trials.scores(reacher, 0), 10):.3f} s")
    print(f"A filtered control step: {1e3 * seconds(lambda: tracker(np.zeros(6)), 2000):.2f} ms")
    print(
        f"IQNBR, 200 episodes: {seconds(lambda: osimrl.train('fes-reach', folder / 'iqnbr')):.0f} s"
    )


def fine_tuning(folder, data, seed):
    options = {"changes": {"subject": NEW_SUBJECT}, "seed": seed}
    source = osimrl.train(
        "fes-reach", folder / "offline", data=data, leave_out=NEW_SUBJECT, **options
    )
    runs = [
        osimrl.train(
            "fes-reach", folder / name, init=init, warm_start="copy", samples=SAMPLES, **options
        )
        for name, init in (("transfer", source), ("scratch", None))
    ]
    ratio = osimrl.area_ratio(*(read_curve(run / "curve.csv") for run in runs))
    errors = [f"{osimrl.evaluate(run)['reach_rmse_cm']:.1f}" for run in (source, *runs)]
    return f"| {seed} | {ratio:.2f} | {' | '.join(errors)} |"


if __name__ == "__main__":
    with one_thread():
        timings(Path(sys.argv[1]))
    for each in range(SEEDS if sys.argv[2:] else 0):
        print(fine_tuning(Path(sys.argv[1], f"seed{each}"), sys.argv[2], each), flush=True)
