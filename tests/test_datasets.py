"""Data sets: from runs and from a laboratory's logs, through Minari, into offline training."""

import json
import shutil
from pathlib import Path

import h5py
import minari
import numpy as np
import pytest
from numpy.testing import assert_allclose
from test_off_policy import SMALL

import osimrl
from osimrl import InputError
from osimrl.learning.curves import read_curve
from osimrl.learning.loop import EVALUATION_SEED
from osimrl.tasks.arm import ArmTask
from osimrl.tasks.config import load_environment

HEADER = "time,shoulder,elbow,shoulder_target,elbow_target,biceps,triceps,pectoralis,deltoid"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    return [
        osimrl.train(
            "fes-reach",
            tmp_path_factory.mktemp(name),
            samples=120,
            changes=SMALL | {"subject": name},
        )
        for name in ("typical", "strong")
    ]


@pytest.fixture
def saved(runs, tmp_path):
    return osimrl.dataset_from_runs(runs, 1, 4).save(tmp_path / "data")


def log_rows(start=0.0, count=6):
    return [
        f"{start + k / 10:.1f},{10 + 5 * k},{20.5 + 2 * k},60,70,0.25,0,0.5,0.125"
        for k in range(count)
    ]


def read_log(tmp_path, *lines, **options):
    (tmp_path / "p1.csv").write_text("\n".join(lines) + "\n")
    return osimrl.read_stimulation_logs([tmp_path / "p1.csv"], **options)


def test_minari_opens_a_data_set_and_we_read_it_back(runs, saved):
    theirs, ours = minari.MinariDataset(saved / "data"), osimrl.read_dataset(saved)

    assert (theirs.total_episodes, theirs.total_steps) == (6, 180)
    assert str(ours) == "6 episodes of typical, strong, with 180 transitions"
    played = osimrl.dataset_from_runs(runs[1:]).episodes[1]
    for episode in (theirs[3], ours.episodes[3]):
        assert_allclose(episode.observations, played.observations)
        assert_allclose(episode.actions, played.actions)
    assert theirs[3].truncations.tolist() == [False] * 29 + [True]


def test_rewards_follow_the_weights_of_the_task_that_learns(saved):
    dataset = osimrl.read_dataset(saved)

    def rewards(effort):
        task = ArmTask(load_environment("fes-reach", None, {"reward.effort": effort}), 1)
        return dataset.episodes_for(task)[0].rewards

    assert_allclose(rewards(1.0), dataset.episodes[0].rewards, atol=1e-5)
    assert_allclose(
        rewards(0.0) - rewards(1.0), (dataset.episodes[0].actions ** 2).mean(axis=1), atol=1e-5
    )


def test_a_subject_that_is_left_out_has_no_effect(runs, saved, tmp_path):
    alone = osimrl.dataset_from_runs(runs[1:], 1, 4).save(tmp_path / "alone")
    options = {"samples": 100, "changes": SMALL}

    without = osimrl.train("fes-reach", tmp_path / "a", data=saved, leave_out="typical", **options)
    only = osimrl.train("fes-reach", tmp_path / "b", data=alone, **options)
    both = osimrl.train("fes-reach", tmp_path / "c", data=saved, **options)

    policies = [(run / "policy.safetensors").read_bytes() for run in (without, only, both)]
    assert policies[0] == policies[1] != policies[2]
    with pytest.raises(InputError, match=r"no subject 'typicl'. Did you mean 'typical'"):
        osimrl.train("fes-reach", tmp_path / "d", data=saved, leave_out="typicl")
    with pytest.raises(InputError, match=r"began with --data .* give that again"):
        osimrl.train("fes-reach", both, resume=True, **options)
    with pytest.raises(InputError, match="did not begin on the episodes"):
        osimrl.train("fes-reach", both, data=alone, resume=True, **options)


def test_an_offline_run_resumes_exactly(saved, tmp_path):
    options = {"data": saved, "learner": "sac-cql", "changes": SMALL}
    whole = osimrl.train("fes-reach", tmp_path / "whole", samples=200, **options)

    parts = osimrl.train("fes-reach", tmp_path / "parts", samples=100, **options)
    osimrl.train("fes-reach", parts, samples=200, resume=True, **options)

    assert (parts / "curve.csv").read_bytes() == (whole / "curve.csv").read_bytes()


def test_a_stored_run_and_data_set_still_open(tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "stored" / "arm-0.2.0.zip", tmp_path)
    run, before = tmp_path / "run", read_curve(tmp_path / "run" / "curve.csv")

    dataset = osimrl.read_dataset(tmp_path / "data")
    scores = osimrl.evaluate(run, episodes=2, seed=EVALUATION_SEED)
    osimrl.train(run / "environment" / "environment.toml", run, samples=90, resume=True)

    assert scores["return"] == pytest.approx(before.returns[-1], rel=1e-3)
    played = osimrl.dataset_from_runs([run]).episodes
    assert len(played) == 3 and str(dataset) == "2 episodes of typical, with 60 transitions"
    assert_allclose(dataset.episodes[1].observations, played[1].observations)


def test_a_data_set_cannot_make_minari_run_the_code_that_it_names(saved):
    file = saved / "data" / "metadata.json"
    metadata = json.loads(file.read_text())
    del metadata["action_space"]
    metadata["env_spec"] = json.dumps(
        {"id": "X-v0", "entry_point": "this:s", "additional_wrappers": []}
    )
    file.write_text(json.dumps(metadata))

    with pytest.raises(InputError, match="must state both spaces"):
        osimrl.read_dataset(saved)


@pytest.mark.parametrize(
    ("replace", "message"),
    [
        (
            lambda group: group.__setitem__("rewards", h5py.ExternalLink("other.hdf5", "/x")),
            "a link",
        ),
        (
            lambda group: group.create_dataset("rewards", (30,), "f4", external=[("../x", 0, 120)]),
            "another file",
        ),
        (lambda group: group.create_dataset("rewards", (10**10,), "f4", chunks=True), "more than"),
        (lambda group: group.create_dataset("rewards", data=np.full(30, np.nan)), "episode 0 has"),
        (lambda group: None, "damaged"),
    ],
)
def test_arrays_that_are_elsewhere_huge_or_broken_are_refused(saved, replace, message):
    with h5py.File(saved / "data" / "main_data.hdf5", "a") as file:
        del file["episode_0/rewards"]
        replace(file["episode_0"])

    with pytest.raises(InputError, match=message):
        osimrl.read_dataset(saved)


def test_a_log_becomes_episodes_in_radians(tmp_path):
    with pytest.warns(UserWarning, match="read as degrees"):
        dataset = read_log(tmp_path, HEADER, *log_rows(), *log_rows(start=5, count=3))

    first, second = dataset.episodes
    assert (len(first), len(second), first.subject) == (5, 2, "p1")
    assert_allclose(np.degrees(first.observations[1]), [15, 22.5, 50, 20, 60, 70], rtol=1e-5)
    assert_allclose(first.actions[0], [0.25, 0, 0.5, 0.125])
    miss = np.radians([15 - 60, 22.5 - 70])
    assert first.rewards[0] == pytest.approx(-miss @ miss - (0.0625 + 0.25 + 0.015625) / 4)


def test_a_log_as_a_spreadsheet_saves_it_gives_the_same(tmp_path):
    clean = read_log(tmp_path, HEADER, *log_rows(), degrees=True).episodes[0]
    header = "Time;Shoulder angle;Elbow angle;Target shoulder;Target elbow;"
    header += "Biceps;Triceps;Pectoralis;Deltoid;Subject;Trial"
    rows = [
        f"{row.replace(',', ';').replace('.', ',')};Zoë;{trial}"
        for trial in (1, 2)
        for row in log_rows()
    ]

    rows[1], rows[7] = rows[1].replace("Zoë;1", ";"), rows[7].replace("Zoë", "ZOË")

    dataset = read_log(
        tmp_path, "Session 3", "inDegrees=yes", "", header, *rows[:3], ";;;;", *rows[3:]
    )

    assert dataset.subjects == ["Zoë"] and len(dataset.episodes) == 2
    assert_allclose(dataset.episodes[1].observations, clean.observations)
    assert osimrl.read_dataset(dataset.save(tmp_path / "out")).subjects == ["Zoë"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.2,20,24.5,60,70,0.25", "0.2,20,24.5,60,70,25", "line 4: 'biceps' is 25"),
        ("0.2,20", "0.13,20", r"line 4: comes 0.03 s after"),
        ("0.5,35", "0.0,35", "line 7: comes -0.4 s after .* 'trial'"),
        ("0.5,35", "9.0,35", "line 7: an episode of one row"),
        ("deltoid", "delt", "found no header row with the columns"),
        ("0.3,25", "0.3,", "line 5, column 'shoulder': is empty"),
    ],
)
def test_a_fault_in_a_log_is_named(tmp_path, old, new, message):
    text = "\n".join([HEADER, *log_rows()])

    with pytest.raises(InputError, match=f"p1.csv.*{message}"):
        read_log(tmp_path, text.replace(old, new), degrees=True)
