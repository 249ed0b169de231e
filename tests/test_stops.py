"""Runs that are really killed, or whose disk fails them, go on as if nothing had happened."""

import itertools
import multiprocessing
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from test_off_policy import SMALL

import osimrl
from osimrl.learning import loop
from osimrl.learning.curves import read_curve
from osimrl.learning.designs import LEARNERS

pytestmark = [
    pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits"),
    pytest.mark.filterwarnings("ignore:.*held no run to resume"),
]

WALKER = {"ippo.environments": 32, "ippo.horizon": 8, "ippo.evaluation_episodes": 2}
WALKER |= {"episode.duration": 0.3, "pushes.per_second": 5, "pushes.speed_change": 0.1}
ARM = SMALL | {"off_policy.updates_per_step": 0.2, "model_based.updates_per_step": 0.2}
ROBOT = {"episode.duration": 0.1, "off_policy.environments": 2, "agents.residual.layers": [16]}
ROBOT |= {"off_policy.evaluation_episodes": 1}
RUNS = {
    "ippo": {"env": "amputee-level", "changes": WALKER, "samples": 6 * 256, "threads": 2},
    **{
        learner: {"env": "fes-reach", "changes": ARM, "learner": learner, "samples": 150}
        for learner in LEARNERS
        if learner != "ippo"
    },
    "filter": {
        "env": "fes-reach",
        "changes": ARM | {"learner": "sac", "agents.stimulator.filter.updates": 1},
        "samples": 150,
    },
}
RUNS["ddpg"] = {"env": "cable-robot", "changes": ROBOT, "samples": 100}
SIGNALS = dict(zip(RUNS, itertools.cycle(["SIGINT", "SIGTERM"])))


@pytest.fixture(scope="module")
def context():
    """Its children are forked from a process that has done the slow imports."""
    context = multiprocessing.get_context("forkserver")
    slow = ["osimrl.learning.training", "osimrl.learning.actor_critics", "torch._dynamo"]
    context.set_forkserver_preload([*slow, "osimrl.tasks.arm_trials", "test_stops"])
    return context


def train_until_killed(options, cache, pipe):
    """It reports its first update. It waits after its second, so that the kill is never late."""
    os.environ["OSIMRL_CACHE"], calls = cache, itertools.count()
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def report(_):
        pipe.send(time.monotonic())
        if next(calls) == 2:
            time.sleep(60)

    osimrl.train(**options, resume=True, on_progress=report)


def kill(context, options, name, chance):
    """At a random moment of an update, an evaluation or the writing of files."""
    ours, theirs = context.Pipe()
    child = context.Process(
        target=train_until_killed, args=(options, os.environ["OSIMRL_CACHE"], theirs)
    )
    child.start()
    theirs.close()
    first, second = ours.recv(), ours.recv()
    time.sleep(chance.random() * (second - first))
    os.kill(child.pid, getattr(signal, name))
    child.join()
    assert child.exitcode == (1 if name == "SIGINT" else -getattr(signal, name))


def results(run):
    assert not list(run.glob(".*.unfinished"))
    return [(run / name).read_bytes() for name in ("curve.csv", "policy.safetensors")]


@pytest.mark.parametrize("name", RUNS)
def test_every_learner_survives_kills(name, context, tmp_path):
    options, chance = RUNS[name] | {"seed": 3, "out": tmp_path / "run"}, random.Random(name)
    whole = osimrl.train(**options | {"out": tmp_path / "whole"})

    for how in ("SIGKILL", SIGNALS[name]):
        kill(context, options, how, chance)
    stopped_at = read_curve(options["out"] / "curve.csv").samples[-1]
    run = osimrl.train(**options, resume=True)

    assert 0 < stopped_at < options["samples"]
    assert results(run) == results(whole)


def die_before_renaming(options, cache, number):
    os.environ["OSIMRL_CACHE"], calls = cache, itertools.count()

    def audit(event, arguments):
        ours = event == "os.rename" and str(options["out"]) in str(arguments[1])
        if ours and next(calls) == number:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(audit)
    osimrl.train(**options)


@pytest.fixture(scope="module")
def brief(tmp_path_factory):
    options = RUNS["qbr"] | {"samples": 60, "seed": 1}
    options["changes"] = ARM | {"agents.stimulator.layers": [128, 128]}  # its largest file
    return options, osimrl.train(**options, out=tmp_path_factory.mktemp("whole"))


@pytest.mark.parametrize(
    "number", range(8), ids=["settings", "environment", *["policy", "checkpoint", "curve"] * 2]
)
def test_a_kill_just_before_each_file_appears(number, brief, context, tmp_path):
    options, whole = brief[0] | {"out": tmp_path}, brief[1]
    child = context.Process(
        target=die_before_renaming, args=(options, os.environ["OSIMRL_CACHE"], number)
    )
    child.start()
    child.join()

    osimrl.train(**options, resume=True)

    assert child.exitcode == -signal.SIGKILL and results(tmp_path) == results(whole)
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("return")
    assert [event.step for event in events] == [0, 30, 60]


def test_slow_checkpoints_are_left_out_and_the_run_is_the_same(brief, tmp_path, monkeypatch):
    def stop(status):
        if status.samples == 30:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "_SLOW_CHECKPOINT", 0)
    monkeypatch.setattr(loop, "_CHECKPOINT_SHARE", 1e-9)
    with pytest.raises(KeyboardInterrupt):
        osimrl.train(**brief[0], out=tmp_path, on_progress=stop)
    reports = []
    osimrl.train(**brief[0], out=tmp_path, resume=True, on_progress=reports.append)

    assert [each.samples for each in reports] == [0, 30, 60]
    assert results(tmp_path) == results(brief[1])


def test_a_curve_that_a_spreadsheet_holds_open_does_not_end_the_run(brief, tmp_path, monkeypatch):
    replace, refusals = Path.replace, [PermissionError(13, "Access is denied")] * 2

    def as_on_windows(path, target):
        if target.name == "curve.csv" and refusals:
            raise refusals.pop()
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    with pytest.warns(UserWarning, match=r"curve\.csv cannot be written.*Close it"):
        osimrl.train(**brief[0], out=tmp_path)

    assert results(tmp_path) == results(brief[1])


def extend(run, *launcher, **options):
    env = run / "environment" / "environment.toml"
    command = [sys.executable, "-m", "osimrl", "train", env, "--out", run, "--resume"]
    command = [*launcher, *command, "--samples", "90"]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def stored(run):
    return {path.name: path.read_bytes() for path in run.glob("*.*") if path.name != ".lock"}


def test_a_full_disk_is_named_and_leaves_the_last_checkpoint(brief, tmp_path):
    import resource

    run = Path(shutil.copytree(brief[1], tmp_path / "run"))
    before = stored(run)
    room = len(before["checkpoint.safetensors"])  # the next one has more episodes in it

    ended = extend(run, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))

    assert ended.returncode == 1 and "Traceback" not in ended.stderr
    assert f"Error: {run / 'checkpoint.safetensors'} cannot be written: File too" in ended.stderr
    assert stored(run).keys() == before.keys()
    assert stored(run)["checkpoint.safetensors"] == before["checkpoint.safetensors"]
    osimrl.train(**brief[0] | {"samples": 90}, out=run, resume=True)
    assert read_curve(run / "curve.csv").samples[-1] == 90


def test_a_read_only_folder_is_named_and_left_alone(brief, tmp_path):
    launcher = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if launcher and not shutil.which("setpriv"):
        pytest.skip("root can write anywhere")
    run = Path(shutil.copytree(brief[1], tmp_path / "run"))
    before = stored(run)
    run.chmod(0o555)

    ended = extend(run, *launcher)

    run.chmod(0o755)
    assert ended.returncode == 1 and stored(run) == before
    assert ended.stderr.strip().endswith("cannot be written: Permission denied")
    assert str(run) in ended.stderr and "Traceback" not in ended.stderr


def train_or_say_why(options, cache, barrier, answers):
    os.environ["OSIMRL_CACHE"] = cache
    barrier.wait()
    try:
        answers.put(str(osimrl.train(**options)))
    except osimrl.InputError as error:
        answers.put(str(error))


def test_of_two_processes_one_gets_the_run_and_both_share_a_new_cache(brief, context, tmp_path):
    run, barrier, answers = tmp_path / "run", context.Barrier(2), context.Queue()
    arguments = brief[0] | {"out": run}, str(tmp_path / "cache"), barrier, answers
    children = [context.Process(target=train_or_say_why, args=arguments) for _ in range(2)]

    for child in children:
        child.start()
    won, lost = sorted((answers.get(timeout=120) for _ in children), key=len)

    assert won == str(run) and (
        "another process" in lost or "a run already" in lost or "not an empty" in lost
    )
    assert results(run) == results(brief[1])
    modes = [path.stat().st_mode for path in (tmp_path / "cache", *tmp_path.glob("cache/*"))]
    assert len(modes) > 1 and not any(mode & 0o077 for mode in modes)


def test_a_folder_with_anything_else_in_it_is_not_taken_even_to_resume(brief, tmp_path):
    (tmp_path / "environment").mkdir()

    with pytest.raises(osimrl.InputError, match="not an empty folder"):
        osimrl.train(**brief[0], out=tmp_path, resume=True)

    assert [path.name for path in tmp_path.iterdir()] == ["environment"]
