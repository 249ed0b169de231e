"""Environment files that name the user's own model, motion and ground."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tomli_w
from numpy.testing import assert_array_equal

import osimrl
from osimrl import InputError, terrain
from osimrl.files import bundled
from osimrl.tasks.config import load_environment
from osimrl.tasks.gait import GaitTask

pytestmark = pytest.mark.filterwarnings("ignore:.*states no unit")
EXAMPLES = Path(__file__).parents[1] / "examples"
HEALTHY, WALK = bundled("models") / "gait1422.osim", bundled("motions") / "level_free.mot"
SMALL = {"ippo.environments": 16, "ippo.horizon": 8, "ippo.evaluation_episodes": 4}


def env_file(folder, model=HEALTHY, motions=(WALK,), **keys):
    content = {"model": str(model), "motions": [str(each) for each in motions], **keys}
    (folder / "own.toml").write_text(tomli_w.dumps(content))
    return folder / "own.toml"


def started(path, count=32, backend="compiled", **options):
    task = GaitTask(load_environment(path), count, backend, **options)
    task.reset(seed=0)
    return task


def median_load(task):
    forces = task.simulator.forces().contacts[..., 1].sum(axis=1)
    return np.median(forces) / task.simulator.outline.weight


def test_the_healthy_model_has_the_published_files_dynamics(shared_data):
    ours = osimrl.Simulator(HEALTHY, 1, "opensim")
    theirs = osimrl.Simulator(
        shared_data / "models/osim_rl/gait14dof22musc_20170320.osim", 1, "opensim"
    )
    assert ours.control_names == theirs.control_names
    for simulator in (ours, theirs):
        simulator.state[0, 4] = 2

    controls = np.random.default_rng(0).uniform(0.02, 0.3, 22)

    np.testing.assert_allclose(*(s.step(controls, 0.05)[0, :14] for s in (ours, theirs)), atol=0.01)


def test_the_example(tmp_path):
    line = [sys.executable, EXAMPLES / "train_healthy_walker.py", "--quick", "--out", tmp_path]

    result = subprocess.run(line, capture_output=True, text=True, check=True)

    assert "Success rate" in result.stdout
    assert [len(each.actuators) for each in osimrl.load_policy(tmp_path).interfaces.values()] == [
        22
    ]


@pytest.mark.parametrize(
    ("model", "motion", "keys"),
    [
        ("osim_rl/gait9dof18musc.osim", None, {}),  # planar, on its own half-space
        ("osim_rl/gait14dof22musc_20170320.osim", "rug_imitation/075-FIX.csv", {}),
        ("opensim_models/gait10dof18musc.osim", None, {"add_feet": True}),  # without any contact
    ],
)
def test_other_peoples_models_and_recordings_train(shared_data, tmp_path, model, motion, keys):
    motions = [shared_data / "motions" / motion if motion else WALK]
    path = env_file(tmp_path, shared_data / "models" / model, motions, **keys)

    run = osimrl.train(path, tmp_path / "run", samples=256, changes=SMALL | {"episode.duration": 1})

    assert 0.2 < median_load(started(path)) < 2.5
    assert osimrl.evaluate(run, backend="opensim", episodes=1)["duration_s"] > 0.2


def test_a_model_that_cannot_walk_as_it_is_says_what_to_do(shared_data, tmp_path):
    models = shared_data / "models"
    for model, keys, message in [
        ("opensim_models/gait10dof18musc.osim", {}, "has no contact. Set add_feet"),
        ("osim_rl/gait9dof18musc.osim", {"terrain": {"kind": "level"}}, r"leave out \[terrain\]"),
        ("opensim_models/arm26.osim", {}, "walking needs pelvis_tx"),
        ("opensim_models/arm26.osim", {"add_feet": True}, "needs a body named calcn_r"),
    ]:
        with pytest.raises(InputError, match=message):
            started(env_file(tmp_path, models / model, **keys))


def test_a_model_without_actuators_is_refused(tmp_path):
    text = re.sub(r"<Thelen2003Muscle .*</Thelen2003Muscle>", "", HEALTHY.read_text(), flags=re.S)
    (tmp_path / "limp.osim").write_text(text)

    with pytest.raises(InputError, match="has no actuators"):
        started(env_file(tmp_path, tmp_path / "limp.osim"))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"motion": "walk.mot"}, "Unknown key 'motion'. Did you mean 'motions'"),
        ({"terrain": {"kind": "stair"}}, "Did you mean 'stairs'"),
        ({"reward": {"goal_measure": "pelvis_speed"}}, "pelvis_velocity"),
        ({"variation": {"mass.pelvs": [1, 2]}}, "Did you mean 'mass.pelvis'"),
        ({"variation": {"mass.*": [0, 2]}}, "must be positive"),
        ({"terrain": {"kind": "mesh", "file": "hill.obj"}}, r"names hill\.obj"),
    ],
)
def test_an_unknown_key_or_name_is_an_error_with_a_suggestion(tmp_path, keys, message):
    with pytest.raises(InputError, match=rf"own\.toml.*{message}"):
        started(env_file(tmp_path, **keys))


def test_each_episode_draws_its_own_parameters(tmp_path):
    task = started(env_file(tmp_path, variation={"mass.torso": [0.8, 1.2], "friction.*": 0.5}))
    before = task.simulator.parameters
    torso = task.simulator.parameter_names.index("mass.torso")

    task.reset(np.arange(32) < 5)

    assert 0.8 <= before[:, torso].min() < 0.9 and 1.1 < before[:, torso].max() <= 1.2
    assert (before[:, -6:] == 0.5).all() and (before[:, :torso] == 1).all()
    changed = (task.simulator.parameters != before).any(axis=1)
    assert_array_equal(changed, np.arange(32) < 5)


@pytest.fixture
def hill(tmp_path):
    rows = [(-2, 0), (2, 0), (5, 0.4), (7, 0.4)]
    terrain.solid([terrain.Row(*row) for row in rows]).save(tmp_path / "hill.obj")
    motions = [bundled("motions") / f"{name}.mot" for name in ("level_slow", "ramp_up")]
    return env_file(tmp_path, motions=motions, terrain={"kind": "mesh", "file": "hill.obj"})


def test_the_users_own_mesh_is_walked_from_end_to_end(hill, tmp_path):
    whole, anywhere = started(hill), started(hill, 64, time_limit=1)
    osimrl.export(hill, tmp_path / "exported")
    exported = started(tmp_path / "exported" / "environment.toml", backend="opensim")

    assert whole.simulator.state[:, 3].max() < 2 and anywhere.simulator.state[:, 3].max() > 4.5
    assert 0.3 < median_load(anywhere) < 1.5
    np.testing.assert_allclose(
        exported.simulator.state[:, :14], whole.simulator.state[:, :14], atol=1e-3
    )


def test_an_episode_is_cut_short_and_no_fall_at_the_end_of_its_track(hill):
    task = started(hill, 1)
    task.first_phase[:] = task._references.last_phases[0] - 0.01
    task.reset(retry=True)

    outcome = task.step({"walker": np.full((1, 22), 0.1)})

    assert outcome.truncated and not outcome.terminated


def test_a_mesh_with_a_wall_in_the_way_is_refused(hill, tmp_path):
    rows = [(-2, 0), (1.5, 0), (1.5, 0.8), (7, 0.8)]
    terrain.solid([terrain.Row(*row) for row in rows]).save(tmp_path / "hill.obj")

    with pytest.raises(InputError, match=r"own\.toml: a walk along \+x .* no step higher"):
        started(hill)
