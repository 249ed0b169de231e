"""A stimulated arm that tires learns to reach in 200 episodes, or ten minutes of its own time."""

import argparse
from pathlib import Path

import osimrl
from osimrl.console import describe_scores, run_politely


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/fes-online-example"))
    parser.add_argument("--learner", default="model-based", help="or sac, td3, qbr or iqnbr")
    parser.add_argument("--episodes", type=int, default=200)
    options = parser.parse_args()

    run = osimrl.train(
        "fes-reach", options.out, learner=options.learner, samples=30 * options.episodes
    )
    print(describe_scores(osimrl.evaluate(run)))


if __name__ == "__main__":
    run_politely(main)
