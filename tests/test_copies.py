"""Environments that are saved, cloned and pickled, and results that depend on nothing else."""

import copy
import io
import pickle
import re
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from stable_baselines3.common.vec_env import SubprocVecEnv

import osimrl
from osimrl import InputError, Simulator, terrain
from osimrl.compiler import cache, kernel
from osimrl.compiler.target import Target, host
from osimrl.simulator.trial import random_controls
from osimrl.tasks.config import load_environment
from osimrl.tasks.kinds import make_task

# Short episodes, with all that can be drawn at random.
CHANGES = {
    "AmputeeUneven": {
        "episode.duration": 0.1,
        "pushes": {"per_second": 20, "speed_change": 0.2},
        "variation": {"mass.*": [0.9, 1.1], "active_force.*": [0.8, 1]},
        "fatigue": {"initial_capacity": [0.5, 1]},
    },
    "FesEndurance": {"episode.duration": 0.5, "reaching.target_duration": 0.2},
    "CableRobot": {"episode.duration": 0.05, "drive": "cables", "start_offset_deg": 1},
}


def made(name, kind, **options):
    options |= {"changes": CHANGES[name]}
    file = gymnasium.spec(f"osimrl/{name}-v0").kwargs["env"]
    env = {
        "single": lambda: gymnasium.make(f"osimrl/{name}-v0", **options).unwrapped,
        "batch": lambda: gymnasium.make_vec(f"osimrl/{name}-v0", 3, **options),
        "parallel": lambda: osimrl.parallel_env(file, **options),
        "sb3": lambda: osimrl.sb3_vec_env(file, 3, **options),
    }[kind]()
    env.reset()
    return env


def played(env, steps=12):
    """All that comes back, over the ends of episodes."""
    kind, history = type(env).__name__, []
    for step in range(steps):
        if kind == "MultiAgentEnv":
            spaces = env.action_spaces.items()
            actions = {n: [space.seed(step), space.sample()][1] for n, space in spaces}
            history.append(env.step(actions) if env.agents else env.reset())
            continue
        shape = (3,) * (kind != "SingleEnv") + (len(env.action_names),)
        history.append(env.step(np.random.default_rng(step).uniform(-0.3, 0.3, shape)))
        if kind == "SingleEnv" and any(history[-1][2:4]):
            history.append(env.reset())
    return history


def through_a_file(state):
    np.savez(file := io.BytesIO(), **state)
    file.seek(0)
    return np.load(file, allow_pickle=False)


@pytest.mark.parametrize(
    ("name", "kind", "backend"),
    [
        *((name, "batch", "compiled") for name in CHANGES),
        *(("FesEndurance", kind, "compiled") for kind in ("single", "sb3")),
        ("AmputeeUneven", "parallel", "compiled"),
        ("FesEndurance", "single", "opensim"),
    ],
)
def test_a_saved_cloned_or_pickled_environment_goes_on_identically(name, kind, backend):
    env, other = (made(name, kind, backend=backend) for _ in range(2))
    played(env, 5)  # to the end of an episode, where a batch has a reset pending
    state, clone, pickled = env.get_state(), copy.deepcopy(env), pickle.dumps(env)

    expected = played(env)

    env.set_state(state)
    other.set_state(through_a_file(state))
    for each in (env, other, clone, pickle.loads(pickled)):
        np.testing.assert_equal(played(each), expected)
    with pytest.raises(AssertionError):
        np.testing.assert_equal(played(env), expected)


def test_a_state_of_another_environment_or_version_changes_nothing():
    env, batch = made("FesEndurance", "single"), made("FesEndurance", "batch")
    before = env.get_state()

    with pytest.raises(InputError, match=r"another environment or batch size: '_ended'"):
        env.set_state(batch.get_state())
    with pytest.raises(InputError, match="format version is 2"):
        env.set_state(before | {"version": 2})

    np.testing.assert_equal(env.get_state(), before)


def test_a_compiled_simulator_unpickles_without_its_file_and_opensim_says_why_not(amputee, edited):
    model = edited(amputee)
    compiled, exact = (Simulator(model, 2, backend) for backend in ("compiled", "opensim"))
    pickles = pickle.dumps(compiled), pickle.dumps(exact)

    edited(amputee, ("<mass>34.2366", "<mass>50"))

    controls = np.full(17, 0.1)
    assert_array_equal(pickle.loads(pickles[0]).step(controls, 0.01), compiled.step(controls, 0.01))
    with pytest.raises(InputError, match="has changed since"):
        pickle.loads(pickles[1])


def test_pickled_environments_run_in_other_processes():
    envs = [gymnasium.make("osimrl/FesReach-v0", backend=b) for b in ("compiled", "opensim")]
    workers = SubprocVecEnv([partial(copy.copy, env) for env in envs], "spawn")
    workers.seed(5)
    workers.reset()

    observations = workers.step(np.full((2, *envs[0].action_space.shape), 0.3))[0]

    workers.close()
    for seed, (env, seen) in enumerate(zip(envs, observations, strict=True), 5):
        env.reset(seed=seed)
        assert_array_equal(seen, env.step(np.full(env.action_space.shape, 0.3))[0])


@pytest.mark.parametrize(
    ("name", "count", "backend"),
    [
        ("AmputeeUneven", 1000, "compiled"),
        ("FesEndurance", 50, "compiled"),
        ("CableRobot", 50, "compiled"),
        ("FesEndurance", 3, "opensim"),
    ],
)
def test_a_step_depends_on_no_batch_size_lane_or_thread_count(name, count, backend):
    changes = {key: value for key, value in CHANGES[name].items() if key != "pushes"}
    file = gymnasium.spec(f"osimrl/{name}-v0").kwargs["env"]
    environment = load_environment(file, None, changes | {"episode.duration": 1})
    whole = make_task(environment, count, backend, threads=3 if backend == "compiled" else 2)
    whole.reset(seed=0)
    start, random = whole.snapshot(), np.random.default_rng(0)
    actions = {
        agent.name: agent.interface.from_unit(
            random.uniform(-1, 1, (count, len(agent.control_rows)))
        )
        for agent in whole.agents.values()
    }
    reward = whole.step(actions).reward

    for rows in (np.array([count - 1]), random.permutation(count)[: max(2, count // 3)]):
        part = make_task(environment, len(rows), backend)
        last = "signals", "compartments"  # whose last axis is the batch's
        part.restore({k: v[..., rows] if k in last else v[rows] for k, v in start.items()})
        outcome = part.step({agent: each[rows] for agent, each in actions.items()})

        assert_array_equal(outcome.reward, reward[rows])
        assert_array_equal(part.simulator.state, whole.simulator.state[rows])
        assert_array_equal(part.signals, whole.signals[:, rows])


@pytest.mark.skipif("+avx512f" not in host().features, reason="needs a processor that has both")
def test_avx2_gives_the_bits_of_avx512(amputee, monkeypatch):
    def on_rough_ground():
        simulator = Simulator(amputee, 40, terrain=terrain.uneven(length=3), max_step=2e-3)
        simulator.state[:, 3] = np.linspace(-1, 2, 40)
        for controls in random_controls(simulator.outline, 40):
            simulator.step(controls, 0.02)
        return simulator.state, simulator.engine._advance.binary.lanes

    wide = on_rough_ground()
    for module in (cache, kernel):
        monkeypatch.setattr(module, "host", lambda: Target(host().triple, "haswell", "+avx2,+fma"))
    narrow = on_rough_ground()

    assert (wide[1], narrow[1]) == (16, 8) and np.isfinite(wide[0]).all()
    assert_array_equal(narrow[0], wide[0])


@pytest.fixture
def reordered(amputee, tmp_path):
    """The amputee with its first muscle moved to after its last."""
    text = amputee.read_text(encoding="utf-8")
    first, *_, last = re.findall(r"<Thelen2003Muscle name.*?</Thelen2003Muscle>", text, re.DOTALL)
    (tmp_path / "model.osim").write_text(text.replace(first, "").replace(last, last + first))
    return tmp_path / "model.osim"


def test_a_policy_follows_its_names_on_an_edited_model(reordered, tmp_path):
    options = {"episodes": 8, "changes": {"episode.duration": 1}}
    expected = osimrl.evaluate("amputee-level", **options)["return"]
    env = osimrl.parallel_env("amputee-level", model=reordered)
    policy = osimrl.load_policy("amputee-level").fit(env)
    assert env.action_names["human"] != policy.interfaces["human"].actuators

    observations, _ = env.reset(seed=0)
    for _ in range(100):
        observations, _, fell, _, _ = env.step(policy(observations))
        assert not fell["human"]
    options["changes"] |= {"agents.human.observes": ["*"]}  # more than it knows
    scores = osimrl.evaluate("amputee-level", model=reordered, **options)
    assert scores["return"] == pytest.approx(expected, rel=0.01)

    small = {"episode.duration": 1, "ippo.environments": 8, "ippo.evaluation_episodes": 8}
    warm = {"init": "amputee-level", "warm_start": "copy", "samples": 1, "changes": small}
    run = osimrl.train("amputee-level", tmp_path / "run", model=reordered, **warm)
    first_return = float((run / "curve.csv").read_text().splitlines()[1].split(",")[1])
    assert first_return == pytest.approx(expected, rel=0.05)


def test_a_stored_state_goes_on_as_it_did():
    env = gymnasium.make("osimrl/AmputeeLevel-v0").unwrapped

    env.set_state(np.load(Path(__file__).parent / "stored" / "state-1.npz"))

    assert env.step(np.zeros(17))[1] == pytest.approx(0.28464, rel=1e-3)
    assert env.reset()[0][:3] == pytest.approx([-0.012398, -0.008869, -0.003289], abs=1e-5)
