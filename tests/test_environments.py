import subprocess
import sys
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env as gymnasium_check
from numpy.testing import assert_allclose, assert_array_equal
from pettingzoo.test import parallel_api_test, parallel_seed_test
from stable_baselines3 import PPO
from stable_baselines3.common.env_checker import check_env as sb3_check

import osimrl
from osimrl import InputError
from osimrl.files import bundled
from osimrl.tasks.config import load_environment
from osimrl.tasks.gait import GaitTask

NAMES = {"amputee-level": "osimrl/AmputeeLevel-v0", "amputee-stairs": "osimrl/AmputeeStairs-v0"}
EVERY_ENV = pytest.mark.parametrize("name", NAMES)
BOTH = pytest.mark.parametrize("backend", ["compiled", "opensim"])
STAIRS = bundled("envs") / "amputee-stairs.toml"


def started(env="amputee-stairs", count=4, backend="compiled", seed=0):
    task = GaitTask(load_environment(env), count, backend)
    task.reset(seed=seed)
    return task


def idle(task):
    return {"human": np.full((task.count, 15), 0.05), "prosthesis": np.full((task.count, 2), 20)}


@pytest.fixture
def brief(edited):
    """Stairs, with episodes of three steps."""
    return edited(STAIRS, ("[episode]", "[episode]\nduration = 0.06"))


@EVERY_ENV
@BOTH
def test_pettingzoos_own_tests(name, backend):
    cycles = 200 if backend == "compiled" else 8

    parallel_api_test(osimrl.parallel_env(name, backend), num_cycles=cycles)
    parallel_seed_test(lambda: osimrl.parallel_env(name, backend), num_cycles=cycles)


@EVERY_ENV
@BOTH
def test_gymnasiums_and_sb3s_checkers_have_no_complaint(name, backend):
    env = gymnasium.make(NAMES[name], backend=backend).unwrapped

    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        gymnasium_check(env)
        sb3_check(env)


def test_seeds_pick_the_start():
    first, again, other = (started(seed=seed).observe()["human"] for seed in (1, 1, 2))

    assert_array_equal(first, again)
    assert not np.allclose(first, other)


@EVERY_ENV
def test_both_back_ends_give_the_same_task(name):
    compiled, exact = started(name), started(name, backend="opensim")

    assert_allclose(compiled.signals, exact.signals, atol=2e-3)
    assert_allclose(compiled.step(idle(compiled)).reward, exact.step(idle(exact)).reward, atol=0.02)


def test_the_agents_are_the_papers():
    env = osimrl.parallel_env("amputee-stairs")
    motors = ["knee_actuator", "ankle_actuator"]

    assert env.possible_agents == ["human", "prosthesis"]
    assert env.action_space("human").shape == (15,)
    assert isinstance(env.action_space("prosthesis"), gymnasium.spaces.MultiDiscrete)
    assert env.action_names["prosthesis"] == motors
    assert set(env.observation_names["prosthesis"]) == {
        *(f"{kind}.{joint}_angle_l" for kind in ("angle", "speed") for joint in ("knee", "ankle")),
        *(f"ground_force.left.{axis}" for axis in "xyz"),
        *(
            f"{kind}.{motor}"
            for kind in ("torque", "power", "control", "activation")
            for motor in motors
        ),
    }


def test_nothing_else_leaks_to_the_prosthesis():
    """Change all that it cannot measure, the clock included, and it must see the same."""
    task = started(count=64)
    names, random = task.simulator.state_names, np.random.default_rng(0)
    task.simulator.state[:, 4] += 3  # in the air, where its load cell reads nothing
    own = [
        k
        for k, name in enumerate(names)
        if any(part in name for part in ("knee_l/", "ankle_l/", "_actuator/"))
    ]
    state, controls = task.simulator.state.T.copy(), random.uniform(0, 1, (17, 64))

    def observed(state, controls, phases):
        task.phase = phases
        task.simulator.state, task.simulator.controls[:] = state.T, controls.T
        task.sense()
        return task.observe()

    before = observed(state, controls, task.phase)
    other_state = state + random.uniform(0, 0.01, state.shape).astype(state.dtype)
    other_state[own] = state[own]
    after = observed(other_state, np.vstack([controls[:15] / 2, controls[15:]]), task.phase + 0.3)

    assert len(own) == 6
    assert_array_equal(after["prosthesis"], before["prosthesis"])
    assert (after["human"] != before["human"]).mean() > 0.7


def test_its_load_cell_reads_its_own_foot_alone():
    task = started("amputee-level", count=64)
    column = task.agents["prosthesis"].interface.observations.index("ground_force.left.y")
    load, forces = task.observe()["prosthesis"][:, column], task.simulator.forces().contacts

    own = forces[:, task.simulator.contact_bodies.index("foot"), 1] / task.simulator.outline.weight

    assert load.max() > 0.3 and (load[(task.phase > 0.2) & (task.phase < 0.4)] == 0).all()
    assert_allclose(load, own.clip(-2, 2), atol=1e-5)


@EVERY_ENV
def test_the_reward_is_shared_and_is_its_terms(name):
    env = osimrl.parallel_env(name)
    env.reset(seed=0)

    _, rewards, _, _, infos = env.step({"human": np.full(15, 0.1), "prosthesis": [20, 20]})

    info = infos["human"]
    assert (
        rewards["human"]
        == rewards["prosthesis"]
        == pytest.approx(0.9 * info["imitation"] + 0.1 * info["goal"])
    )
    assert info["imitation"] == pytest.approx(
        0.9 * info["imitation_position"] + 0.1 * info["imitation_velocity"]
    )
    assert 0.5 < rewards["human"] < 1


@pytest.mark.parametrize(
    ("name", "minds_position"), [("amputee-level", True), ("amputee-stairs", False)]
)
def test_the_goal_is_position_on_level_ground_and_velocity_on_stairs(name, minds_position):
    task = started(name, count=3)
    task.restore(
        {
            key: values[..., [0] * 3] if key == "signals" else values[[0] * 3]
            for key, values in task.snapshot().items()
        }
    )
    task.simulator.state[1, 5] += 0.3  # sideways, where the ground is the same
    task.simulator.state[2, 19] += 0.5

    goal = task.step(idle(task)).info["goal"]

    assert (goal[1:] < 0.8 * goal[0]).tolist() == [minds_position, not minds_position]


def test_a_fall_terminates_and_a_time_limit_truncates(brief):
    task = started(count=1)
    while not (outcome := task.step(idle(task))).terminated:
        assert not outcome.truncated
    assert outcome.info["fell"] and not outcome.truncated and task.age < 100

    task = started(brief, count=1)
    assert [
        (o.terminated.item(), o.truncated.item()) for o in [task.step(idle(task)) for _ in range(3)]
    ] == [(False, False), (False, False), (False, True)]


@BOTH
def test_a_divergence_ends_only_its_own_episode(backend, monkeypatch):
    task = started(count=2, backend=backend)
    step = task.simulator.step

    def diverge(*arguments):
        step(*arguments)[0] = np.nan
        return task.simulator.state

    monkeypatch.setattr(task.simulator, "step", diverge)
    outcome = task.step(idle(task))

    assert outcome.terminated.tolist() == outcome.info["diverged"].tolist() == [True, False]
    assert outcome.reward[0] == 0 and np.isfinite(task.signals).all()


def test_nan_and_impossible_commands_are_refused():
    task, single = started(count=1), gymnasium.make(NAMES["amputee-level"]).unwrapped
    single.reset(seed=0)

    with pytest.raises(InputError, match="NaN"):
        task.step(idle(task) | {"human": np.full((1, 15), np.nan)})
    for command in (np.nan, 41, -1, 2.5):
        with pytest.raises(InputError, match="whole numbers from 0 to 40"):
            task.step(idle(task) | {"prosthesis": [[command, 20]]})
    with pytest.raises(InputError, match="NaN"):
        single.step(np.r_[np.zeros(16), np.nan])
    assert task.age == 0


def test_excitations_beyond_their_range_act_as_its_ends():
    wild, tame = started(), started()

    wild.step(idle(wild) | {"human": np.tile([9.0, -9.0, 9.0], (4, 5))})
    tame.step(idle(tame) | {"human": np.tile([1.0, 0.0, 1.0], (4, 5))})

    assert_array_equal(wild.signals, tame.signals)


def test_a_large_batch_observes_each_environments_signals():
    envs = gymnasium.make_vec(NAMES["amputee-level"], num_envs=1100)

    observations, _ = envs.reset(seed=0)

    assert observations.flags.c_contiguous
    assert_array_equal(observations, envs.task.signals.T)


def test_the_native_batch_resets_on_the_step_after_an_end(brief):
    envs = gymnasium.make_vec(NAMES["amputee-stairs"], num_envs=5, env=brief)
    assert isinstance(envs.unwrapped.task, GaitTask) and envs.unwrapped.task.count == 5
    envs.reset(seed=0)

    steps = [envs.step(np.zeros((5, 17))) for _ in range(5)]

    assert all(observations in envs.observation_space for observations, *_ in steps)
    assert [truncated.all() for _, _, _, truncated, _ in steps] == [
        False,
        False,
        True,
        False,
        False,
    ]
    assert [(reward > 0).all() for _, reward, *_ in steps] == [True, True, True, False, True]


@BOTH
def test_sb3_gets_the_last_observation_and_can_learn(brief, backend):
    env, twin = (
        osimrl.sb3_vec_env(brief, 2, backend),
        gymnasium.make_vec(NAMES["amputee-stairs"], 2, env=brief, backend=backend),
    )
    env.seed(3)
    assert_array_equal(env.reset(), twin.reset(seed=3)[0])

    for _ in range(3):
        (observations, _, dones, infos), last = (
            env.step(np.zeros((2, 17))),
            twin.step(np.zeros((2, 17)))[0],
        )

    assert dones.all() and infos[1]["TimeLimit.truncated"] and infos[1]["episode"]["l"] == 3
    assert_array_equal(infos[1]["terminal_observation"], last[1])
    assert not np.array_equal(observations, last)
    assert PPO("MlpPolicy", env, n_steps=4, batch_size=8, device="cpu").learn(8).num_timesteps == 8


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("rise =", "raise =", r"Unknown key 'terrain.*raise'\. Did you mean 'rise'"),
        ("rise = 0.17", "rise = 0", "rise=0"),
        ("rise = 0.17", "rise = 0,17", r"line \d+"),
        ("rise = 0.17", "rise = true", "'rise' takes a number, and not true"),
        ("count = 24", "count = 5", "Raise the terrain's count"),
        ("version = 1", "version = 2", "format version is 2"),
        ("stairs_up.mot", "stair.mot", r"'motions' names .*stair\.mot"),
        ("stairs_up.mot", "level_free.mot", "does not suit"),
        ("rise = 0.17", "rise = -0.17", "does not suit"),
    ],
)
def test_a_slip_in_an_environment_file_is_named(edited, old, new, message):
    with pytest.raises(InputError, match=rf"amputee-stairs\.toml.*{message}"):
        started(edited(STAIRS, (old, new)))


def test_a_slip_in_an_agents_file_or_a_name_is_named(edited):
    edited(bundled("marl") / "amputee.toml", ("angle.knee_angle_l", "angle.knee_angel_l"))

    with pytest.raises(InputError, match=r"amputee\.toml.*Did you mean 'angle\.knee_angle_l'"):
        started(edited(STAIRS, ("../marl/", "")))
    with pytest.raises(InputError, match="Did you mean 'amputee-stairs'"):
        started("amputee-stair")


def test_an_export_stands_alone_and_is_the_same_environment(tmp_path):
    osimrl.export("amputee-stairs", tmp_path / "first")
    folder = (tmp_path / "first").rename(tmp_path / "moved é")
    code = "import opensim; opensim.Model('model.osim').initSystem()"

    plain = subprocess.run(
        [sys.executable, "-c", code], cwd=folder, capture_output=True, text=True, check=True
    )

    assert "[warning]" not in plain.stdout and "[error]" not in plain.stdout
    original, exported = started(), started(folder / "environment.toml")
    bare = osimrl.Simulator(folder / "model.osim")
    assert_array_equal(
        bare.forces(original.simulator.state).contacts, original.simulator.forces().contacts
    )
    assert_array_equal(exported.step(idle(exported)).reward, original.step(idle(original)).reward)
    with pytest.raises(InputError, match="not an empty folder"):
        osimrl.export("amputee-level", folder)


@EVERY_ENV
def test_the_reference_is_fitted_to_a_longer_prosthesis(name, amputee, edited):
    pylon = "/bodyset/tibia_pylon</socket_parent>\n        <translation>0 -0.4"
    longer = edited(amputee, (f"{pylon}3", f"{pylon}6"))
    task = GaitTask(load_environment(name, longer), 64)
    task.reset(seed=0)

    loads = task.simulator.forces().contacts[..., 1].sum(axis=1) / task.simulator.outline.weight

    assert 0.5 < np.median(loads) < 2.5 and loads.max() < 6  # buried by 3 cm, it would be 20


@pytest.mark.parametrize("name", ["Ramp", "RampDown", "StairsDown", "Uneven"])
def test_each_other_terrain_runs_alike_on_both_back_ends_and_exports(name, tmp_path):
    envs = [gymnasium.make(f"osimrl/Amputee{name}-v0", backend=b) for b in ("compiled", "opensim")]
    for env in envs:
        env.reset(seed=0)

    rewards = [[env.step(np.zeros(17))[1] for _ in range(5)] for env in envs]

    np.testing.assert_allclose(*rewards, atol=0.01)
    model = osimrl.export(envs[0].unwrapped.task.environment, tmp_path)
    code = f"import opensim; opensim.Model({str(model)!r}).initSystem()"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
