"""Control steps a second through each interface, on one core: python benchmarks/interfaces.py

The walker gets random actions, so it falls and is reset about twice a simulated second.
"""

import time

import gymnasium
import numpy as np

import osimrl

SECONDS = 1.0  # for each measurement


def rate(step, count=1):
    step()
    began, calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - began) < SECONDS:
        step()
        calls += 1
    return calls * count / elapsed


def random_actions(count):
    return np.random.default_rng(0).uniform(-0.2, 0.2, (count, 17)).astype(np.float32)


def batch(name, count):
    envs, actions = gymnasium.make_vec(name, count), random_actions(count)
    envs.reset(seed=0)
    return rate(lambda: envs.step(actions), count)


def sb3(name, count):
    envs, actions = osimrl.sb3_vec_env(name, count), random_actions(count)
    envs.reset()
    return rate(lambda: envs.step(actions), count)


def single(name, backend):
    env, (action,) = gymnasium.make(name, backend=backend), random_actions(1)
    env.reset(seed=0)
    return rate(lambda: any(env.step(action)[2:4]) and env.reset())


def parallel(name):
    env, actions = osimrl.parallel_env(name), {"human": np.full(15, 0.1), "prosthesis": [20, 20]}
    env.reset(seed=0)
    return rate(lambda: env.step(actions) if env.agents else env.reset())


def measure(name, gym_id):
    return {
        **{f"`gymnasium.make_vec`, {count}": batch(gym_id, count) for count in (16, 1024, 16384)},
        "`sb3_vec_env`, 64": sb3(name, 64),
        "`gymnasium.make`": single(gym_id, "compiled"),
        "`parallel_env`": parallel(name),
        '`gymnasium.make`, `backend="opensim"`': single(gym_id, "opensim"),
    }


if __name__ == "__main__":
    level = measure("amputee-level", "osimrl/AmputeeLevel-v0")
    stairs = measure("amputee-stairs", "osimrl/AmputeeStairs-v0")
    print("| Interface | Level | Stairs |\n|---|---|---|")
    for interface in level:
        print(f"| {interface} | {level[interface]:,.0f} | {stairs[interface]:,.0f} |")
