"""Long runs of wild actions: python benchmarks/soak.py ENV... [--backend opensim --steps 10000]

It fails if anything that is not finite reaches the caller.
"""

import argparse
import time

import numpy as np
import psutil
from timing import heading, show

from osimrl.adapters.gym import BatchEnv

HELD = 1, 1, 5, 25  # steps for which an environment keeps its actions


def wild_actions(random, actions, step):
    """A quarter each: even draws, and extremes that change at each step or are held."""
    for part, held in enumerate(HELD):
        own = actions[part :: len(HELD)]
        if part == 0:
            own[:] = random.uniform(-1, 1, own.shape)
        elif step % held == 0:
            own[:] = random.choice(np.float32([-np.inf, -1, 1, 1e30]), own.shape)
    return actions


def soak(name, backend, steps):
    count = 1000 if backend == "compiled" else 4
    envs, random = BatchEnv(name, count, backend), np.random.default_rng(0)
    envs.reset(seed=0)
    actions, ended, diverged, slowest = np.zeros(envs.action_space.shape, np.float32), 0, 0, 0.0
    memory, calls = [], steps // count
    for step in range(calls):
        began = time.process_time()
        seen, reward, terminated, truncated, info = envs.step(wild_actions(random, actions, step))
        slowest = max(slowest, time.process_time() - began)
        if not all(np.isfinite(each).all() for each in (seen, reward, *info.values())):
            raise SystemExit(f"{name}: not finite at step {step}")
        ended += (terminated | truncated).sum()
        diverged += info["diverged"].sum()
        if step + 1 in (calls // 10, calls):
            memory.append(f"{psutil.Process().memory_info().rss / 2**20:.1f}")
    show(name, f"{calls * count:,}", f"{ended:,}", f"{diverged:,}", *memory, f"{slowest:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("envs", nargs="+")
    parser.add_argument("--backend", default="compiled")
    parser.add_argument("--steps", type=int, default=100_000_000)
    options = parser.parse_args()
    heading(
        "Environment",
        "Steps",
        "Episodes",
        "Diverged",
        "MB after a tenth",
        "At the end",
        "Slowest call (s)",
    )
    for name in options.envs:
        soak(name, options.backend, options.steps)


if __name__ == "__main__":
    main()
