"""A healthy two-legged model learns to walk, as one agent that drives all its muscles.

The task is all in healthy-walker.toml. Copy that file, and name your own model and motion in it.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import osimrl
from osimrl.console import describe_scores, run_politely
from osimrl.progress import progress_bars

SAMPLES, QUICK_SAMPLES = 4_000_000, 100_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env", type=Path, default=Path(__file__).with_name("healthy-walker.toml"))
    default_folder = Path("runs", time.strftime("healthy-walker-%Y%m%d-%H%M%S"))
    parser.add_argument("--out", type=Path, default=default_folder, help="a new or empty folder")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--quick", action="store_true", help="a trial that is too short to learn")
    options = parser.parse_args()

    with progress_bars() as bars:
        run = osimrl.train(
            options.env,
            options.out,
            samples=QUICK_SAMPLES if options.quick else SAMPLES,
            seed=options.seed,
            on_progress=partial(bars.show_training, "training"),
        )
    print(describe_scores(osimrl.evaluate(run)))
    print(f"The run is in {run}")


if __name__ == "__main__":
    run_politely(main)
