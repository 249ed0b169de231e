"""An amputee who can walk learns to climb stairs, beside one who starts from nothing.

Fine-tunes the shipped level-ground policy on stairs on one core, trains from scratch on the other,
and compares the two learning curves by their area ratio.
"""

import argparse
import time
from pathlib import Path

import osimrl
from osimrl.console import describe_comparison, run_politely
from osimrl.progress import progress_bars

QUICK_SAMPLES = 300_000  # control steps for each of the two runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default_folder = Path("runs", time.strftime("stairs-transfer-%Y%m%d-%H%M%S"))
    parser.add_argument("--out", type=Path, default=default_folder, help="a new or empty folder")
    parser.add_argument("--model", type=Path, help="your edited copy of the model")
    parser.add_argument("--samples", type=int, help="for each run; 3.5 million by default")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--quick", action="store_true", help="a trial that is too short to learn")
    options = parser.parse_args()

    with progress_bars() as bars:
        result = osimrl.transfer(
            "amputee-source",
            "amputee-stairs",
            options.out,
            model=options.model,
            samples=QUICK_SAMPLES if options.quick else options.samples,
            seed=options.seed,
            on_progress=bars.show_training,
        )
    print(describe_comparison(result))
    print(f"The runs, result.json and curves.png are in {options.out}")


if __name__ == "__main__":
    run_politely(main)
