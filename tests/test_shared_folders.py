"""A run or a data set from someone else cannot reach out of its folder, or run code."""

import json
import shutil
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

import osimrl
from osimrl import InputError
from osimrl.files import bundled
from osimrl.learning import datasets
from osimrl.learning.evaluation import prepared_environment
from osimrl.learning.run_folder import environment_file
from osimrl.model.loader import LoadedModel
from osimrl.model.opensim_api import opensim
from osimrl.tasks.config import load_environment

STORED = Path(__file__).parent / "stored"
HEEL = bundled("contact") / "heel.obj"


@pytest.fixture
def run(tmp_path):
    shutil.unpack_archive(STORED / "run-0.1.0.zip", tmp_path / "run")
    return tmp_path / "run"


@pytest.fixture
def data(tmp_path):
    shutil.unpack_archive(STORED / "arm-0.2.0.zip", tmp_path)
    return tmp_path / "data"


def replace(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def link_out(path, elsewhere):
    path.symlink_to(shutil.move(path, elsewhere))


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("environment.toml", '"model.osim"', '"../../outside/model.osim"'),
        ("environment.toml", '"agents.toml"', f"'{bundled('marl') / 'amputee.toml'}'"),
        ("environment.toml", '"motion_1.mot"', '"../motions/level_free.mot"'),
        ("model.osim", ">r_heel.obj<", f">{HEEL}<"),
        ("model.osim", ">r_heel.obj<", r">..\..\outside\r_heel.obj<"),
        ("model.osim", ">r_heel.obj<", ">..&#47;..&#47;outside&#47;r_heel.obj<"),
        ("model.osim", ">r_heel.obj<", "><![CDATA[../../outside/r_heel.obj]]><"),
    ],
    ids=["model", "agents", "motion", "mesh", "backslashes", "references", "cdata"],
)
def test_a_run_cannot_name_a_file_elsewhere_but_its_user_can(run, file, old, new):
    shutil.copytree(run / "environment", run.parent / "outside")
    replace(run / "environment" / file, old, new)

    with pytest.raises(InputError, match=f"{file}.*only files in its own folder"):
        osimrl.evaluate(run)
    trusted = prepared_environment(run, run / "environment" / "environment.toml", None, None)
    assert LoadedModel(trusted.model).outline.mass > 60


@pytest.mark.parametrize(
    "name", ["policy.safetensors", "settings.json", "environment", "environment/r_heel.obj"]
)
def test_a_link_cannot_lead_out_of_a_run(run, name):
    link_out(run / name, run.parent / "outside")

    with pytest.raises(InputError, match=f"{Path(name).name}: is a link that leads out"):
        osimrl.load_policy(run)


def test_a_run_may_be_reached_by_a_link_and_hold_links_to_its_own_files(run):
    link_out(run / "environment" / "r_heel.obj", run / "heel.obj")
    (run.parent / "latest").symlink_to(run)

    environment = load_environment(environment_file(run.parent / "latest"))

    assert len(LoadedModel(environment.model).meshes["r_heel"].faces) == 80


def test_the_environment_that_a_runs_settings_name_is_not_opened(run):
    settings = json.loads((run / "settings.json").read_text()) | {"env": "amputee-stairs"}
    (run / "settings.json").write_text(json.dumps(settings))

    assert prepared_environment(run, None, None, None).path.parent == run / "environment"


def test_a_controllers_file_is_not_needed_and_does_not_go_into_a_run(edited, tmp_path):
    file = "<controls_file>../controls.sto</controls_file>"
    controller = f'<PrescribedController name="replay">{file}</PrescribedController>'
    stored = f"<ControllerSet><objects>{controller}</objects></ControllerSet></Model>"
    model = edited(bundled("models") / "planar-arm.osim", ("</Model>", stored))

    osimrl.export("fes-reach", tmp_path / "run" / "environment", model)

    exported = load_environment(environment_file(tmp_path / "run")).model
    assert len(LoadedModel(exported).outline.muscles) == 6


def test_opensim_resolves_no_entity_and_is_never_given_one_to_resolve(tmp_path):
    (tmp_path / "secret.txt").write_text("hidden")
    declaration = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{(tmp_path / "secret.txt").as_uri()}">]>'
    model = '<OpenSimDocument Version="40600"><Model><credits>&e;</credits></Model>'
    (tmp_path / "m.osim").write_text(f"{declaration}{model}</OpenSimDocument>")

    with pytest.raises(InputError, match="has a <!DOCTYPE>"):
        LoadedModel(tmp_path / "m.osim")
    with pytest.raises(RuntimeError):
        opensim.Model(str(tmp_path / "m.osim"))


@pytest.mark.parametrize("name", ["data", "data/main_data.hdf5", "data/metadata.json"])
def test_a_link_cannot_lead_out_of_a_data_set(data, name):
    link_out(data / name, data.parent / "outside")

    with pytest.raises(InputError, match="is a link that leads out"):
        osimrl.read_dataset(data)


def test_nothing_in_a_data_sets_metadata_is_imported_or_allocated(data, monkeypatch):
    (data / "payload.py").write_text("def make(): pass")
    monkeypatch.syspath_prepend(data)
    spec = json.dumps({"id": "X-v0", "entry_point": "payload:make", "additional_wrappers": []})
    space = json.dumps({"type": "Box", "dtype": "float32", "shape": [10**12], "low": 0, "high": 1})
    file = data / "data" / "metadata.json"
    changes = {"env_spec": spec, "eval_env_spec": spec, "action_space": space}
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))

    assert len(osimrl.read_dataset(data).episodes) == 2
    assert "payload" not in sys.modules


def test_an_episode_cannot_be_virtual_or_text(data):
    with h5py.File(data / "data" / "main_data.hdf5", "a") as file:
        layout = h5py.VirtualLayout((30,), "f4")
        layout[:] = h5py.VirtualSource("../../outside.hdf5", "x", (30,))
        del file["episode_1/rewards"]
        file["episode_1"].create_virtual_dataset("rewards", layout)
    with pytest.raises(InputError, match="lies in another file"):
        osimrl.read_dataset(data)

    with h5py.File(data / "data" / "main_data.hdf5", "a") as file:
        del file["episode_0/rewards"]
        file["episode_0/rewards"] = np.full(30, b"1")
    with pytest.raises(InputError, match="other than numbers"):
        osimrl.read_dataset(data)


def test_an_episode_counts_each_time_that_it_is_named(data, monkeypatch):
    monkeypatch.setattr(datasets, "MAX_NUMBERS", 10_000)
    assert osimrl.read_dataset(data).episodes
    with h5py.File(data / "data" / "main_data.hdf5", "a") as file:
        for number in range(2, 100):
            file[f"episode_{number}"] = file["episode_0"]
    replace(data / "data" / "metadata.json", '"total_episodes": 2', '"total_episodes": 100')

    with pytest.raises(InputError, match="more than 10,000 numbers"):
        osimrl.read_dataset(data)
