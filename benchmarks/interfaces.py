"""Speed through what users call: batches, single environments, SB3, and the start of a program."""

import os
import sys
import time
from functools import partial

import gymnasium
import numpy as np
from timing import heading, in_turns, python, rate, seconds, show

import osimrl
from osimrl.learning.networks import one_thread

LEVEL, STAIRS = "osimrl/AmputeeLevel-v0", "osimrl/AmputeeStairs-v0"


def random_actions(count):
    """The walker then falls, and is reset about twice a simulated second."""
    return np.random.default_rng(0).uniform(-0.2, 0.2, (count, 17)).astype(np.float32)


def against_simulator(count, walks):
    """The bare simulator repeats each step, from the same states and with the same controls.

    Each follows a turn of the policy, which clears the processor's caches.
    """
    envs, policy = gymnasium.make_vec(LEVEL, count), osimrl.load_policy("amputee-level")
    task, times = envs.task, []
    own = task.simulator
    bare = osimrl.Simulator(own.model, count, terrain=task.environment.mesh, max_step=own.max_step)
    bare.engine = own.engine  # two copies of one kernel can differ by a tenth, by where they lie

    def choose():
        if not walks:
            return random_actions(count)
        with one_thread():
            chosen = policy(task.observe()).items()
        return np.hstack([policy.interfaces[name].to_unit(each) for name, each in chosen])

    envs.reset(seed=0)
    for _ in range(300):
        bare.state = own.state
        took = seconds(envs.step, choose())
        controls = np.ascontiguousarray(own.controls)
        choose()
        times.append((took, seconds(bare.step, controls, task.period)))
    whole, simulating = np.array(times[30:]).T
    return f"{count / np.median(whole):,.0f}", f"{np.median(simulating / whole):.2f}"


def batches():
    heading("`make_vec`", "Steps a second, walking", "Of the bare simulator", "Falling", "Of it")
    for count in (256, 1024, 4096):
        show(f"{count:,}", *against_simulator(count, True), *against_simulator(count, False))


def single(name, backend):
    env, (action,) = gymnasium.make(name, backend=backend), random_actions(1)
    env.reset(seed=0)
    return lambda: any(env.step(action)[2:4]) and env.reset()


def parallel(name, backend):
    env = osimrl.parallel_env(gymnasium.spec(name).kwargs["env"], backend)
    actions = {"human": np.full(15, 0.1), "prosthesis": [20, 20]}
    env.reset(seed=0)
    return lambda: env.step(actions) if env.agents else env.reset()


def singles():
    heading("One environment", "Steps a second", "On the OpenSim back end", "Ratio")
    for label, make in (("`gymnasium.make`", single), ("PettingZoo", parallel)):
        for ground, name in (("level", LEVEL), ("stairs", STAIRS)):
            rivals = {
                backend: partial(rate, make(name, backend), duration=duration)
                for backend, duration in (("compiled", 0.3), ("opensim", 1.5))
            }
            ours, theirs = in_turns(rivals, 3).values()
            show(f"{label}, {ground}", f"{ours:,.0f}", f"{theirs:.0f}", f"{ours / theirs:,.0f}")


def sb3():
    from stable_baselines3 import PPO

    heading("SB3's PPO, 64 environments", "Samples a second", "Time in the environment")
    tuned = {"n_steps": 64, "batch_size": 1024, "n_epochs": 4}
    for label, options in (("Its defaults", {}), ("Minibatches of 1,024, 4 epochs", tuned)):
        envs, spent = osimrl.sb3_vec_env("amputee-level", 64), []

        def timed(step=envs.step_wait, spent=spent):
            began = time.perf_counter()
            results = step()
            spent.append(time.perf_counter() - began)
            return results

        envs.step_wait = timed
        with one_thread():
            learner = PPO("MlpPolicy", envs, seed=0, **options)
            took = seconds(learner.learn, 64 * 2048)
        show(label, f"{learner.num_timesteps / took:,.0f}", f"{sum(spent) / took:.1%}")


_FIRST_STEP = f"""import gymnasium, osimrl
env = gymnasium.make("{STAIRS}")
env.reset(seed=0)
env.step(env.action_space.sample())
"""
_NEEDED = """import gymnasium, llvmlite.binding, lxml.etree, numpy, opensim, platformdirs
import pydantic.main, rich.progress, safetensors.numpy, scipy.interpolate, scipy.sparse.csgraph
"""


def start_up():
    programs = {
        "Importing the libraries that a step needs": ["-c", _NEEDED],
        "Importing those and torch": ["-c", f"{_NEEDED}import torch"],
        "To the first step on the stairs": ["-c", _FIRST_STEP],
        "`osimrl --help`": ["-m", "osimrl", "--help"],
    }
    usual = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
    measures = {
        label: partial(seconds, python, *arguments, env=usual, stderr=sys.stderr)
        for label, arguments in programs.items()
    }
    in_turns(measures, 1)  # fills the caches
    times = in_turns(measures, 7)
    heading("From the start of Python", "Seconds", "Against the first")
    for label, each in times.items():
        show(label, f"{each:.2f}", f"{each / next(iter(times.values())):.2f}")
