"""Run folders, stored policies and the commands, on runs of a few small updates."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from filelock import FileLock
from numpy.testing import assert_array_equal

import osimrl
from osimrl import InputError
from osimrl.learning.curves import read_curve
from osimrl.learning.tensor_files import read_tensors, write_tensors
from osimrl.learning.warm_start import starting_policy
from osimrl.tasks.config import load_environment
from osimrl.tasks.gait import GaitTask

UPDATE = 32 * 8  # samples


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """The stairs, with a small batch and short episodes."""
    folder = tmp_path_factory.mktemp("small")
    osimrl.export("amputee-stairs", folder)
    agents, env = folder / "agents.toml", folder / "environment.toml"
    text = agents.read_text().partition("[ippo]")[0]
    agents.write_text(f"{text}[ippo]\nenvironments = 32\nhorizon = 8\nevaluation_episodes = 4\n")
    env.write_text(env.read_text().replace("duration = 10.0", "duration = 0.4"))
    return env


@pytest.fixture(scope="module")
def run(small, tmp_path_factory):
    return osimrl.train(small, tmp_path_factory.mktemp("run"), samples=6 * UPDATE, seed=1)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_same_result(first, second):
    for name in ("curve.csv", "policy.safetensors"):
        assert (first / name).read_bytes() == (second / name).read_bytes()


def command(*arguments, cwd=None):
    call = [sys.executable, "-m", "osimrl", *map(str, arguments)]
    return subprocess.run(call, capture_output=True, text=True, cwd=cwd, check=False)


def test_a_run_folder_says_how_it_was_made(run):
    settings = json.loads((run / "settings.json").read_text())

    assert settings["seed"] == 1 and len(settings["model_hash"]) == 64
    assert settings["versions"]["osimrl"] == osimrl.__version__
    assert read_curve(run / "curve.csv").samples.tolist() == [k * UPDATE for k in range(7)]


def test_the_same_seed_gives_the_same_curve_on_any_number_of_threads(small, run, tmp_path):
    for threads in (1, 3):
        options = {"samples": 6 * UPDATE, "seed": 1, "threads": threads}
        assert_same_result(run, osimrl.train(small, tmp_path / str(threads), **options))
    other = osimrl.train(small, tmp_path / "other", samples=6 * UPDATE, seed=2)
    assert (other / "curve.csv").read_text() != (run / "curve.csv").read_text()


def test_a_resumed_run_equals_one_that_never_stopped(small, run, tmp_path):
    def stop(status):
        if status.samples == 3 * UPDATE:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        osimrl.train(small, tmp_path, samples=6 * UPDATE, seed=1, on_progress=stop)
    osimrl.train(small, tmp_path, resume=True)

    assert_same_result(run, tmp_path)


def test_an_existing_run_is_left_as_it_is(small, run, amputee, edited):
    before = contents(run)
    heavier = edited(amputee, ("<mass>34.2366", "<mass>40"))

    with pytest.raises(InputError, match="holds a run already"):
        osimrl.train(small, run)
    with pytest.raises(InputError, match="seed 1, not 2"):
        osimrl.train(small, run, seed=2, resume=True)
    with pytest.raises(InputError, match="back end 'compiled', not 'opensim'"):
        osimrl.train(small, run, backend="opensim", resume=True)
    with pytest.raises(InputError, match=r"model\.osim would differ"):
        osimrl.train(small, run, model=heavier, resume=True)
    with FileLock(run / ".lock"), pytest.raises(InputError, match="another process"):
        osimrl.train(small, run, samples=9 * UPDATE, resume=True)
    assert {
        path: data for path, data in contents(run).items() if path.name != ".lock"
    }.items() <= before.items()


def test_a_run_keeps_the_users_model(small, amputee, edited, tmp_path):
    model = edited(amputee, ("<mass>34.2366", "<mass>50"))
    run = osimrl.train(small, tmp_path / "run", model=model, samples=UPDATE)
    expected = osimrl.evaluate(run, small, model=model, episodes=4)
    model.unlink()

    assert osimrl.evaluate(run, episodes=4) == expected != osimrl.evaluate(run, small, episodes=4)


def test_a_policy_acts_alike_on_one_observation_and_on_many(run):
    policy, env = osimrl.load_policy(run), osimrl.parallel_env("amputee-stairs")
    observations, _ = env.reset(seed=0)

    actions = policy(observations)

    assert all(actions[name] in env.action_space(name) for name in env.agents)
    batch = policy({name: np.tile(seen, (3, 1)) for name, seen in observations.items()})
    assert_array_equal(batch["prosthesis"][2], actions["prosthesis"])
    assert batch["human"][2] == pytest.approx(actions["human"], abs=1e-5)
    assert policy.networks["human"].scaler.updates == 6  # the statistics came with the weights


def test_a_policy_that_does_not_fit_says_what_differs(run, amputee, edited):
    renamed = edited(amputee, ('name="soleus_r"', 'name="calf_r"'))

    with pytest.raises(InputError, match=r"actuators of 'human' lack soleus_r.*add calf_r"):
        osimrl.evaluate(run, model=renamed)


def test_damaged_and_future_policies_are_refused(run, tmp_path):
    tensors, notes = read_tensors(run / "policy.safetensors", 2)
    path = tmp_path / "policy.safetensors"

    write_tensors(path, tensors, notes | {"version": 99})
    with pytest.raises(InputError, match="format version is 99"):
        osimrl.load_policy(tmp_path)
    torch.save(tensors, path)  # a pickle
    with pytest.raises(InputError, match="damaged, or not written by osimrl"):
        osimrl.load_policy(tmp_path)


def test_falls_do_not_rescale_what_a_skilled_walker_sees(tmp_path):
    changes = {"ippo.environments": 16, "ippo.evaluation_episodes": 2, "episode.duration": 0.5}
    start = {"init": "amputee-level", "warm_start": "copy", "samples": 500}

    run = osimrl.train("amputee-stairs", tmp_path, changes=changes, **start)

    before, after = (osimrl.load_policy(each).networks["human"] for each in (start["init"], run))
    torch.testing.assert_close(after.scaler.state_dict(), before.scaler.state_dict())
    assert not torch.equal(after.actor[0].weight, before.actor[0].weight)


def test_the_plain_copy_is_exact_and_the_default_is_a_blend_that_explores():
    task = GaitTask(load_environment("amputee-stairs"), 1)
    source = osimrl.load_policy("amputee-level").networks["human"]
    fresh, copied, loosened = (
        starting_policy(task, 0, *start).networks["human"]
        for start in ((None, "copy"), ("amputee-level", "copy"), ("amputee-level", "loosen"))
    )

    torch.testing.assert_close(copied.state_dict(), source.state_dict(), rtol=0, atol=0)
    torch.testing.assert_close(loosened.scaler.state_dict(), source.scaler.state_dict())
    torch.testing.assert_close(loosened.log_deviation, fresh.log_deviation)
    blend = 0.75 * source.actor[0].weight + 0.25 * fresh.actor[0].weight
    torch.testing.assert_close(loosened.actor[0].weight, blend)


def test_a_run_that_keeps_diverging_stops_and_says_why(small, tmp_path):
    unstable = small.with_name("unstable.toml")
    unstable.write_text(small.read_text().replace("max_step = 0.002", "max_step = 0.02"))

    with pytest.raises(osimrl.SimulationError, match=r"Lower episode\.max_step"):
        osimrl.train(unstable, tmp_path, samples=16 * UPDATE)


def test_the_commands_from_training_to_the_ratio(small, tmp_path):
    assert (
        command("train", small, "--out", "source", "--samples", UPDATE, cwd=tmp_path).returncode
        == 0
    )
    moved = command(
        "transfer", "source", small, "--out", "moved", "--samples", 2 * UPDATE, cwd=tmp_path
    )
    assert moved.returncode == 0, moved.stderr

    result = json.loads((tmp_path / "moved" / "result.json").read_text())
    stored = json.loads((Path(__file__).parent / "stored" / "transfer-result-1.json").read_text())
    assert all(type(result[key]) is type(stored[key]) for key in stored if result[key] is not None)
    assert result["version"] == stored["version"]
    curves = [tmp_path / "moved" / arm / "curve.csv" for arm in ("transfer", "scratch")]
    assert (
        json.loads(command("area-ratio", *curves, "--json").stdout)["area_ratio"]
        == result["area_ratio"]
    )
    assert f"{result['area_ratio']:.3f}" in moved.stdout
    scores = json.loads(command("evaluate", "moved/scratch", "--json", cwd=tmp_path).stdout)
    assert (
        scores["success_rate"] == result["success_rate"]["scratch"] and scores["joint_rms_deg"] > 0
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["moved", "source"]  # no opensim.log


def test_a_command_explains_bad_input_and_writes_nothing(tmp_path):
    result = command(
        "transfer",
        "amputee-level",
        "amputee-stairs",
        "--out",
        "out",
        "--model",
        "x.osim",
        cwd=tmp_path,
    )

    assert result.returncode == 1 and result.stderr.strip() == "Error: x.osim: no such file"
    assert not list(tmp_path.iterdir())


def test_help_imports_no_heavy_library():
    code = "import sys, osimrl.cli; print(*sys.modules)"

    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    assert "typer" in imported and not {"torch", "opensim", "llvmlite", "scipy"} & set(imported)


def test_the_example_on_a_users_edited_model(amputee, edited, tmp_path):
    example = Path(__file__).parents[1] / "examples" / "train_stairs_transfer.py"
    model, out = edited(amputee, ("<mass>0.77<", "<mass>0.9<")), tmp_path / "out"

    printed = subprocess.check_output(
        [sys.executable, example, "--quick", "--out", out, "--model", model], text=True
    )

    assert "Area ratio" in printed and "Success rate" in printed
    assert (out / "curves.png").read_bytes().startswith(b"\x89PNG")
    for arm in ("transfer", "scratch"):
        assert "<mass>0.9" in (out / arm / "environment" / "model.osim").read_text()
        returns = read_curve(out / arm / "curve.csv").returns
        assert returns[-1] > returns[0]


def test_a_run_from_the_first_release_is_evaluated_and_resumed(tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "stored" / "run-0.1.0.zip", tmp_path)
    before = read_curve(tmp_path / "curve.csv")

    scores = osimrl.evaluate(tmp_path, episodes=4)
    osimrl.train(tmp_path / "environment" / "environment.toml", tmp_path, samples=128, resume=True)

    assert scores["return"] == pytest.approx(4.8957, rel=0.01)  # as that release scored it
    after = read_curve(tmp_path / "curve.csv")
    assert after.samples[-1] == 128 and after.returns[:3].tolist() == before.returns.tolist()


def test_imitation_fades_as_scheduled_and_a_run_records_its_changes(small, tmp_path, monkeypatch):
    shares, step = [], GaitTask.step
    monkeypatch.setattr(
        GaitTask,
        "step",
        lambda task, x: shares.append((task.count, task.imitation_left)) or step(task, x),
    )
    changes = {"ippo.fade_imitation": [UPDATE, 3 * UPDATE]}

    osimrl.train(small, tmp_path, samples=5 * UPDATE, changes=changes)

    assert [share for count, share in shares if count == 32][::8] == [1, 1, 0.5, 0, 0]
    assert {share for count, share in shares if count == 4} == {1}  # the curve keeps the paper's
    assert json.loads((tmp_path / "settings.json").read_text())["changes"] == changes
