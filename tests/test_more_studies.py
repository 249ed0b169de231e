"""The studies of the arm and the robot, on runs that are far too short to learn."""

import json

import pytest
from conftest import thorough_unless
from typer.testing import CliRunner

import osimrl
from osimrl import InputError
from osimrl.cli import app
from osimrl.studies import cable_robot, fes_online
from osimrl.tasks.config import load_environment

TINY = [
    "agents.stimulator.layers=[8]",
    "off_policy.updates_per_step=0.03",
    "off_policy.batch_size=8",
]
TINY += ["off_policy.evaluation_episodes=1"]


def study(name, folder, *options, changes=TINY):
    settings = [word for change in changes for word in ("--set", change)]
    line = ["study", name, "--out", str(folder), "--cores", "1", *options, *settings]
    printed = CliRunner().invoke(app, line, catch_exceptions=False).stdout
    return printed, json.loads((folder / "result.json").read_text())


def pictures(folder):
    return {path.name for path in folder.glob("*.png")}


def test_online(tmp_path):
    options = ["--methods", "iqnbr,td3", "--subjects", "typical", "--seeds", "2", "--samples", "60"]

    printed, result = study("fes-online", tmp_path, *options)

    assert "| typical | iqnbr | 3.0 |" in printed and "| typical-fatigue-free | td3 |" in printed
    run = tmp_path / "online" / "typical" / "iqnbr" / "seed1"
    expected = osimrl.evaluate(run)["reach_rmse_cm"]
    assert result["scores"]["typical"]["iqnbr"]["reach_rmse_cm"][1] == pytest.approx(expected)
    assert {"curves.png", "map-typical.png", "circle-typical.png"} < pictures(tmp_path)
    with pytest.raises(InputError, match="other settings"):
        fes_online.run_study(tmp_path, methods=["td3"], subjects=["typical"], seeds=1, samples=60)


def test_offline(tmp_path):
    options = ["--methods", "qbr-rem", "--datasets", "small", "--subjects", "no-spill"]
    options += ["--collectors", "qbr", "--repeats", "1", "--seeds", "1", "--samples", "100"]

    printed, _ = study("fes-offline", tmp_path, *options)

    dataset = osimrl.read_dataset(tmp_path / "datasets" / "small-by-qbr-1")
    assert len(dataset.subjects) == 7 and "with 1050 transitions" in str(dataset)  # as in the paper
    collected = osimrl.dataset_from_runs([tmp_path / "collection" / "typical" / "qbr" / "repeat0"])
    assert (dataset.episodes[0].actions == collected.episodes[50].actions).all()
    (settings,) = (tmp_path / "offline").rglob("settings.json")
    assert json.loads(settings.read_text())["leave_out"] == "no-spill"
    assert "| small | qbr-rem |" in printed and len(pictures(tmp_path)) == 3


def test_hidden_fatigue(tmp_path):
    options = ["--methods", "gssm,true-fatigue", "--seeds", "1", "--samples", "100"]

    printed, result = study("fes-gssm", tmp_path, *options)

    assert result["scores"]["true-fatigue"]["fatigue_r2"] == pytest.approx([1], abs=1e-4)
    assert result["scores"]["gssm"]["fatigue_r2"][0] < 0.9
    assert "| gssm | just under 10" in printed and pictures(tmp_path) == {"curves.png", "trial.png"}


def test_kink(tmp_path):
    printed, result = study("kink", tmp_path, "--seeds", "1", "--samples", "5", changes=[])

    assert "| ensemble |" in printed and result["divergences"]["gated"]["model_first_within"][0] > 1


@pytest.mark.parametrize("cases", thorough_unless(["combined", "all"], "combined"))
def test_cable_robot(cases, tmp_path, monkeypatch):
    for case in cable_robot.CASES.values():
        load_environment("cable-robot", None, case | cable_robot.INTEGRAL)
    if cases == "combined":
        played = {name: cable_robot.CASES[name] for name in ("combined", "cables, combined")}
        monkeypatch.setattr(cable_robot, "CASES", played)
    changes = ["off_policy.updates_per_step=0.001", "off_policy.evaluation_episodes=1"]

    printed, result = study(
        "cable-robot", tmp_path, "--seeds", "1", "--samples", "1", changes=changes
    )

    combined, found = result["cases"]["combined"], result["diagnostics"]
    assert 0.5 < combined["ctc+integral"]["reduction"][0] < combined["shipped"]["reduction"][0]
    squares = [each["ctc"]["ise_m2_s"][0] for each in result["intervals"].values()]
    assert sum(squares) == pytest.approx(combined["ctc"]["ise_m2_s"][0])
    assert found["poses"] == 45**3 > found["feasible_poses"] > found["poses_within_bounds"] > 0
    assert "| 41.6 |" in printed and pictures(tmp_path) == {"diagnostics.png", "tracking.png"}


@pytest.mark.parametrize(("name", "inner"), [("fes-gssm", "runs"), ("amputee-transfer", "scratch")])
def test_a_folder_of_other_results_is_not_taken_for_a_study(name, inner, tmp_path):
    (tmp_path / inner).mkdir()
    (tmp_path / inner / "settings.json").write_text("{}")

    with pytest.raises(InputError, match="not an empty folder"):
        study(name, tmp_path, changes=[])
