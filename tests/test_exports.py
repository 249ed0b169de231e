"""An episode back in OpenSim, a controller under ONNX Runtime, videos and TensorBoard."""

import json

import gymnasium
import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose
from scipy.signal import butter, filtfilt
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from test_off_policy import SMALL

import osimrl
from osimrl import InputError
from osimrl.learning.curves import read_curve
from osimrl.model.opensim_api import opensim


def inverse_dynamics(folder, monkeypatch):
    monkeypatch.chdir(folder)
    opensim.InverseDynamicsTool("inverse_dynamics.xml").run()
    return osimrl.read_motion("moments.sto"), osimrl.read_motion("inverse_dynamics.sto")


def test_opensims_inverse_dynamics_gives_the_walkers_moments_back(tmp_path, monkeypatch):
    folder = osimrl.export_episode("amputee-stairs", tmp_path, changes={"episode.duration": 1.6})

    ours, theirs = inverse_dynamics(folder, monkeypatch)

    # Differentiating twice blurs each impact, so both are filtered, as a laboratory would.
    for name in (
        f"{joint}_{side}_moment"
        for joint in ("hip_flexion", "knee_angle", "ankle_angle")
        for side in "rl"
    ):
        own, found = (
            filtfilt(*butter(2, 10, fs=1000), each[name])[100:-100] for each in (ours, theirs)
        )
        assert own.std() > 10 and np.std(own - found) < 0.05 * own.std(), name
    assert abs(np.mean(theirs["pelvis_ty_force"][100:])) < 5  # N, of a weight of 680


@pytest.mark.parametrize("policy", ["fes-reach", "cable-robot"])
def test_it_does_so_without_contact_too(policy, tmp_path, monkeypatch):
    changes = {"episode.duration": 0.9} if policy == "cable-robot" else {}

    ours, theirs = inverse_dynamics(
        osimrl.export_episode(policy, tmp_path, changes=changes), monkeypatch
    )

    for name, own in ours.items():
        difference = filtfilt(*butter(2, 5, fs=1000), own - theirs[name])[100:-100]
        assert np.sqrt(np.mean(difference**2)) < 0.05 * np.sqrt(np.mean(own**2)), name


def test_opensim_reads_the_states_and_the_controls_lead_to_them(tmp_path):
    folder = osimrl.export_episode("fes-reach", tmp_path)
    model = opensim.Model(str(folder / "model.osim"))
    model.initSystem()
    table = opensim.TimeSeriesTable(str(folder / "states.sto"))
    assert opensim.StatesTrajectory.createFromStatesTable(model, table).getSize() == 15_000
    states, controls = (
        osimrl.read_motion(folder / name) for name in ("states.sto", "controls.sto")
    )

    sim = osimrl.Simulator(folder / "model.osim", backend="opensim", accuracy=1e-6)
    sim.state = [states[name][0] for name in sim.state_names]
    for step in range(0, 1000, 100):
        sim.step([controls[f"/forceset/{name}"][step] for name in sim.control_names], 0.1)

    assert_allclose(
        sim.state[0, :2], [states[name][1000] for name in ("shoulder", "elbow")], atol=5e-3
    )
    assert np.ptp(states["elbow"][:1000]) > 0.3


@pytest.mark.parametrize(
    ("name", "agent"),
    [
        ("amputee-stairs", "prosthesis"),
        ("fes-reach", "stimulator"),
        ("fes-endurance", "stimulator"),
    ],
)
def test_onnx_runtime_gives_the_policys_actions(name, agent, tmp_path):
    (file,) = osimrl.export_onnx(name, tmp_path, [agent])
    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
    memory = {
        each.name: np.zeros((1, each.shape[1]), np.float32) for each in session.get_inputs()[1:]
    }
    env, policy = osimrl.parallel_env(name), osimrl.load_policy(name)
    seen, _ = env.reset(seed=0)

    for _ in range(25):
        actions, *later = session.run(None, {"observations": seen[agent][None], **memory})
        wanted, memory = policy(seen), dict(zip(memory, later, strict=True))
        assert_allclose(actions[0], wanted[agent], atol=1e-4)
        seen, *_ = env.step(wanted)

    assert [*tmp_path.iterdir()] == [
        tmp_path / f"{agent}.onnx"
    ] and b"osimrl/learning" not in file.read_bytes()
    notes = json.loads(session.get_modelmeta().custom_metadata_map["osimrl"])
    assert notes["observations"] == env.observation_names[agent]


@pytest.mark.parametrize(
    "changes", [{"learner": "iqnbr", "agents.stimulator.history": 2}, {"learner": "sac"}]
)
def test_the_other_learners_export_too_and_take_a_batch(changes, tmp_path):
    run = osimrl.train("fes-reach", tmp_path / "run", samples=30, changes=SMALL | changes)
    (file,) = osimrl.export_onnx(run, tmp_path / "onnx")
    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
    inputs = {each.name: np.zeros((7, each.shape[1]), np.float32) for each in session.get_inputs()}
    inputs["observations"] = np.random.default_rng(0).random((7, 6), np.float32)

    assert_allclose(
        session.run(None, inputs)[0], osimrl.load_policy(run)(inputs["observations"]), atol=1e-5
    )
    with pytest.raises(InputError, match="no agent 'prosthesis'"):
        osimrl.export_onnx(run, tmp_path / "other", ["prosthesis"])


def test_gymnasium_records_a_video(tmp_path):
    env = gymnasium.make("osimrl/FesReach-v0", render_mode="rgb_array")
    env = gymnasium.wrappers.RecordVideo(env, str(tmp_path / "videos"))

    env.reset(seed=0)
    for _ in range(5):
        env.step(np.array([0.5, 0, 0.5, 0]))
    first, last = env.recorded_frames[0], env.recorded_frames[-1]
    env.close()

    assert first.shape == (480, 480, 3) and (first != last).any(axis=2).mean() > 0.01
    assert (tmp_path / "videos" / "rl-video-episode-0.mp4").stat().st_size > 1000


@pytest.mark.parametrize("backend", ["compiled", "opensim"])
def test_a_picture_shows_the_prosthesis_and_the_ground(backend):
    env = osimrl.parallel_env("amputee-stairs", backend, render_mode="rgb_array")
    env.reset(seed=1)

    red, green, blue = env.render().astype(int).transpose(2, 0, 1)

    assert ((red < 20) & (green > 60) & (blue > green + 30)).sum() > 100
    assert ((red < blue) & (blue < red + 16) & (red > 100)).mean() > 0.05


def test_batches_render_each_environment_and_other_modes_are_refused():
    batch = gymnasium.make_vec("osimrl/FesReach-v0", num_envs=2, render_mode="rgb_array")
    batch.reset(seed=0)
    sb3 = osimrl.sb3_vec_env("cable-robot", 2, render_mode="rgb_array")
    sb3.reset()

    first, second = batch.render()

    assert (first != second).any() and sb3.render().size == 2 * first.size
    with pytest.raises(InputError, match="render_mode"):
        osimrl.parallel_env("fes-reach", render_mode="human")


def test_tensorboard_reads_the_curve(tmp_path):
    run = osimrl.train("fes-reach", tmp_path, samples=90, changes=SMALL)

    events = EventAccumulator(str(run / "tensorboard")).Reload().Scalars("return")

    curve = read_curve(run / "curve.csv")
    assert_allclose(
        [(each.step, each.value) for each in events],
        np.transpose([curve.samples, curve.returns]),
        rtol=1e-5,
    )
