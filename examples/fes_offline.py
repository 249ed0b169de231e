"""A controller for a new person, from other people's recordings alone."""

import argparse
from pathlib import Path

import osimrl
from osimrl.console import describe_scores, run_politely

RECORDED, NEW = ("typical", "strong", "weak-bic"), "weak-all"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/fes-offline-example"))
    parser.add_argument("--episodes", type=int, default=40, help="recorded of each person")
    options = parser.parse_args()
    out, steps = options.out, 30 * options.episodes

    # These stand in for a laboratory's logs, which osimrl.read_stimulation_logs would read.
    sessions = [
        osimrl.train("fes-reach", out / name, changes={"subject": name}, samples=steps, seed=seed)
        for seed, name in enumerate(RECORDED)
    ]
    recordings = osimrl.dataset_from_runs(sessions)
    print(f"Recorded {recordings}")

    run = osimrl.train(
        "fes-reach",
        out / "offline",
        changes={"subject": NEW},
        learner="model-based",
        data=recordings.save(out / "data"),
        samples=len(RECORDED) * steps,
    )
    print(f"On {NEW}, whom it has never met:\n{describe_scores(osimrl.evaluate(run))}")


if __name__ == "__main__":
    run_politely(main)
