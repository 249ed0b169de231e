"""The other features, each on a small and a large input."""

import tempfile
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
from timing import SHARED, heading, rate, seconds, show

import osimrl
from osimrl.files import bundled
from osimrl.motion.files import Motion


def environments():
    heading("Steps a second", "One", "Batch of 1,024")
    for label, name, changes in (
        ("The arm (0.1 s a step)", "FesReach", {}),
        ("The robot, driven at its joints", "CableRobot", {}),
        ("The robot, driven by cables", "CableRobot", {"drive": "cables"}),
    ):
        rates = []
        for count in (1, 1024):
            envs = gymnasium.make_vec(f"osimrl/{name}-v0", count, changes=changes)
            envs.reset(seed=0)
            envs.action_space.seed(0)
            step = partial(envs.step, envs.action_space.sample())
            step()
            rates.append(f"{rate(step, count, 2.0):,.0f}")
        show(label, *rates)


def long_walk(strides, path):
    cycle = osimrl.read_motion(bundled("motions") / "level_slow.mot")
    laps = np.arange(strides)[:, None]

    def repeated(values):
        return (values[:-1] + laps * (values[-1] - values[0])).ravel()

    Motion(repeated(cycle.time), {name: repeated(cycle[name]) for name in cycle}).save(path)
    return path


def commands():
    heading("Seconds", "Small", "", "Large", "")
    with tempfile.TemporaryDirectory() as name, warnings.catch_warnings(action="ignore"):
        folder = Path(name)
        fresh = (folder / str(number) for number in range(99))

        def row(label, work, inputs):
            times = {size: seconds(work, each) for size, each in inputs.items()}
            show(label, *(cell for size, took in times.items() for cell in (size, f"{took:.1f}")))

        few = osimrl.dataset_from_runs([osimrl.train("fes-reach", next(fresh), samples=300)])
        sets = {"300 steps": few, "300,000 steps": replace(few, episodes=few.episodes * 1000)}
        places = {size: next(fresh) for size in sets}
        row("Saving a data set", lambda size: sets[size].save(places[size]), {k: k for k in sets})
        offline = partial(osimrl.train, "fes-reach", samples=500)
        row("500 offline updates", lambda data: offline(next(fresh), data=data), places)
        walks = {f"{n} strides": long_walk(n, folder / f"{n}.mot") for n in (4, 1000)}
        reference = partial(osimrl.make_reference, env="amputee-level")
        row("`reference`", lambda file: reference(file, out=f"{next(fresh)}.mot"), walks)
        policies = {"the arm": "fes-reach", "a course": "amputee-course"}
        row("`report`", lambda each: osimrl.report(each, f"{next(fresh)}.html"), policies)
        if SHARED.is_dir():
            models = {"6 muscles": "arm26", "80 muscles": "Rajagopal2016"}
            row("`check`", lambda m: osimrl.check(next(SHARED.rglob(f"{m}.osim"))), models)
