"""The amputee's shipped policies do what docs/results.md says."""

import pytest
from conftest import thorough_unless

import osimrl
from osimrl.files import bundled

NAMES = sorted(path.parent.name for path in bundled("policies").glob("amputee-*/curve.csv"))


@pytest.mark.parametrize("name", NAMES)
def test_compiled(name):
    course = name == "amputee-course"

    scores = osimrl.evaluate(name, changes={"terrain.tracks": 8} if course else {})

    assert scores["success_rate"] >= (0.9 if course else 0.95)
    assert scores["joint_rms_deg"] <= (6 if course else 5)
    if not course and name != "amputee-source":
        assert min(scores[f"{joint}_correlation"] for joint in ("hip", "knee", "ankle")) >= 0.95
    if name == "amputee-level":
        assert scores["mean_activation"] <= 0.12 and scores["peak_ground_force_bw"] <= 1.4


@pytest.mark.parametrize("name", thorough_unless(NAMES, "amputee-level", "amputee-stairs"))
def test_in_opensim(name):
    """docs/results.md has ten whole episodes."""
    course = name == "amputee-course"
    changes = {"episode.duration": 3} | ({"terrain.tracks": 1} if course else {})

    scores = osimrl.evaluate(name, backend="opensim", episodes=1, changes=changes)

    assert scores["success_rate"] == 1 and scores["joint_rms_deg"] <= (6 if course else 5)
