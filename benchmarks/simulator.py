"""Speed and accuracy against OpenSim, side by side on one core: python benchmarks/simulator.py

The amputee stands on the ground and gets 0.4 s of random excitation, in steps of 10 ms.
"""

import time

import numpy as np

from osimrl import Simulator, terrain
from osimrl.compiler.target import host
from osimrl.files import bundled

MODEL = bundled("models") / "gait1415+2.osim"
STEPS, PERIOD, BATCH, TRIALS, REPEATS = 40, 0.01, 1024, 16, 9
STANDING = {"level": (0.0, 0.95), "stairs": (0.7, 1.46)}  # the pelvis's x and y, m


def play(simulator, start, controls):
    """Joint angles over time in the first few simulations, and steps per second."""
    simulator.state = simulator.outline.default_state
    simulator.state[:, 3:5] = start
    began = time.perf_counter()
    states = [simulator.step(each[: simulator.count], PERIOD) for each in controls]
    rate = STEPS * simulator.count / (time.perf_counter() - began)
    angles = [k for k, each in enumerate(simulator.outline.coordinates) if each.angular]
    return np.array(states)[:, :TRIALS, angles], rate


def main():
    random = np.random.default_rng(0)
    muscles = random.uniform(0.02, 0.3, (STEPS, BATCH, 15))
    controls = np.concatenate([muscles, random.uniform(-0.03, 0.03, (STEPS, BATCH, 2))], axis=2)
    print(f"{host().cpu}, {host().vector_bits}-bit vectors\n")
    print("| Ground | Simulator | Steps a second | Times OpenSim | Joint RMS (deg) | Worst trial |")
    print("|---|---|---|---|---|---|")
    for ground, start in STANDING.items():
        mesh = getattr(terrain, ground)()
        truth, _ = play(
            Simulator(MODEL, TRIALS, "opensim", terrain=mesh, accuracy=1e-6), start, controls
        )
        rows = {
            "OpenSim, accuracy 1e-3": play(
                Simulator(MODEL, TRIALS, "opensim", terrain=mesh), start, controls
            )
        }
        for name, step, threads in (
            ("1 ms", 1e-3, 1),
            ("2 ms", 2e-3, 1),
            ("1 ms, two threads", 1e-3, 2),
        ):
            simulator = Simulator(MODEL, BATCH, threads=threads, terrain=mesh, max_step=step)
            runs = [play(simulator, start, controls) for _ in range(REPEATS)]
            rows[f"Compiled, {name}"] = runs[0][0], np.median([rate for _, rate in runs])
        baseline = rows["OpenSim, accuracy 1e-3"][1]
        for name, (angles, rate) in rows.items():
            squares = np.mean(np.degrees(angles - truth) ** 2, axis=(0, 2))
            errors = f"{np.sqrt(squares.mean()):.3f} | {np.sqrt(squares.max()):.3f}"
            print(f"| {ground} | {name} | {rate:,.0f} | {rate / baseline:,.0f} | {errors} |")


if __name__ == "__main__":
    main()
