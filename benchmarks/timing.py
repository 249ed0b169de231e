"""What the benchmarks share. A machine's speed drifts, so rivals take turns and medians count."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np

SHARED = Path(__file__).resolve().parents[2] / "shared"  # the prototype, and public models


def seconds(work, *arguments, **options):
    began = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - began


def in_turns(measures, rounds):
    """The median of what each of these functions returns, by name."""
    results = [[measure() for measure in measures.values()] for _ in range(rounds)]
    return dict(zip(measures, np.median(results, axis=0).tolist(), strict=True))


def rate(step, count=1, duration=0.3):
    began, calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - began) < duration:
        step()
        calls += 1
    return calls * count / elapsed


def python(*arguments, **options):
    return subprocess.check_output([sys.executable, *map(str, arguments)], text=True, **options)


def show(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def heading(*cells):
    print(f"\n| {' | '.join(cells)} |\n{'|---' * len(cells)}|", flush=True)
