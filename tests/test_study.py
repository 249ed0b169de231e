"""The transfer study, on runs that are far too short to learn."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from osimrl import InputError
from osimrl.learning.curves import Curve
from osimrl.studies.amputee_transfer import compare_arms, run_study


def lines(*heights):
    return [
        Curve(np.array([0.0, 100]), np.array([0.0, each]), np.array([0.0, 1])) for each in heights
    ]


def test_the_ratio_is_of_mean_areas_and_its_interval_spans_the_seeds():
    cell = compare_arms(lines(30, 40, 50), lines(10, 10, 10), budget=50)
    same = compare_arms(lines(10, 20, 30), lines(10, 20, 30), budget=50)

    assert cell["area_ratio"] == pytest.approx(3) and cell["by_seed"] == pytest.approx([2, 3, 4])
    assert cell["interval"] == pytest.approx([2, 4]) and cell["success"] == 0.5
    assert same["interval"][0] < 0 < same["interval"][1]


def test_the_command_shares_runs_and_repeats_none(tmp_path):
    def study(*more):
        options = ["--samples", "6000", "--seeds", "1", "--terrains", "level,ramp", *more]
        line = [sys.executable, "-m", "osimrl", "study", "amputee-transfer", *options]
        return subprocess.run(line, capture_output=True, text=True, check=True, cwd=tmp_path).stdout

    def written():
        return {path: path.stat().st_mtime_ns for path in folder.rglob("policy.safetensors")}

    folder = tmp_path / "runs" / "amputee-transfer"
    assert "| ramp | 1.421 |" in study("--no-matrix")
    first = written()

    result = json.loads(study("--json"))

    assert len(first) == 3 and len(written()) == 6 and first.items() <= written().items()
    assert result == json.loads((folder / "result.json").read_text())
    stored = json.loads((Path(__file__).parent / "stored" / "study-result-1.json").read_text())
    assert result["version"] == stored["version"] and stored.keys() <= result.keys()
    assert stored["matrix"]["level"]["ramp"].keys() <= result["matrix"]["level"]["ramp"].keys()
    assert {source: list(row) for source, row in result["matrix"].items()} == {
        "level": ["ramp"],
        "ramp": ["level"],
    }
    assert (folder / "matrix.png").exists() and (folder / "curves.png").exists()
    with pytest.raises(InputError, match="a study with other settings"):
        run_study(folder, samples=9000)


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "result.json").write_text("mine")

    with pytest.raises(InputError, match="not an empty folder"):
        run_study(tmp_path)
    with pytest.raises(InputError, match="Did you mean 'stairs'"):
        run_study(tmp_path / "new", terrains=["stair"])
    assert [path.name for path in tmp_path.iterdir()] == ["result.json"]
