"""The arm's model, its two environments and their tests."""

import warnings

import gymnasium
import numpy as np
import pytest
from conftest import thorough_unless
from gymnasium.utils.env_checker import check_env
from numpy.testing import assert_allclose
from pettingzoo.test import parallel_api_test
from scipy.optimize import linprog

import osimrl
from osimrl import InputError
from osimrl.files import bundled
from osimrl.tasks.arm import ArmTask
from osimrl.tasks.arm_trials import GRID, ArmTrials
from osimrl.tasks.config import load_environment

UPPER_ARM, FOREARM = 0.2904, 0.33  # m


def arms(count=1, env="fes-reach", backend="compiled", **changes):
    changes = {key.replace("__", "."): value for key, value in changes.items()}
    task = ArmTask(load_environment(env, None, changes), count, backend)
    task.reset(seed=0)
    return task


def stimulate(task, levels):
    return task.step({"stimulator": np.broadcast_to(levels, (task.count, 4))})


def activations(task):
    sim = task.simulator
    rows = [sim.state_names.index(f"/forceset/{name}/activation") for name in sim.muscle_names]
    return dict(zip(sim.muscle_names, sim.state[:, rows].T, strict=True))


class Proportional:
    def __init__(self, gain):
        self.gain, self.resets = gain, []

    def __call__(self, observations):
        seen = observations["stimulator"]
        shoulder, elbow = (self.gain * (seen[:, 4:] - seen[:, :2] - 0.15 * seen[:, 2:4])).T
        return {"stimulator": np.column_stack([0.4 * elbow, -elbow, shoulder, -2 * shoulder])}

    def reset(self, which=None):
        self.resets.append(which)


@pytest.mark.parametrize("backend", ["compiled", "opensim"])
def test_the_hand_is_where_two_links_put_it(backend):
    shoulder, elbow = GRID.T

    hand = arms(backend=backend).hand_positions(GRID)

    forward = UPPER_ARM * np.sin(shoulder) + FOREARM * np.sin(shoulder + elbow)
    right = UPPER_ARM * np.cos(shoulder) + FOREARM * np.cos(shoulder + elbow)
    assert_allclose(hand, np.column_stack([forward, 0 * right, right]), atol=1e-6)


def test_the_weakest_subject_can_hold_every_target_when_half_tired():
    """Some stimulation must cancel the passive torques, which the drift of a heavy arm shows."""
    changes = {"fatigue__initial_capacity": 0.5, "fatigue__fatigue_rate": 0}
    task = arms(len(GRID), subject="weak-all", variation={"mass.*": 1000}, **changes)

    def drift(levels):
        task.reset()
        task.place(np.arange(len(GRID)), GRID)
        for _ in range(10):
            before = task.simulator.state[:, 2:4]
            stimulate(task, levels)
        return 1e4 * (task.simulator.state[:, 2:4] - before)

    passive = drift(np.zeros(4))
    effects = np.stack([drift(levels) - passive for levels in np.eye(4)], axis=-1)

    assert abs(passive).max() > 1  # rad/s^2, were the arm of its usual mass
    for effect, own in zip(effects, passive, strict=True):
        assert linprog(np.ones(4), A_eq=effect, b_eq=-own, bounds=(0, 1)).success


@pytest.mark.parametrize(
    ("subject", "share", "spill"),
    [("typical", 0.3, 0.5), ("no-spill", 0.3, 0), ("v-strong", 0.6, 0.5)],
)
def test_a_channel_reaches_its_muscle_and_spills_to_the_long_head(subject, share, spill):
    task = arms(subject=subject, fatigue__fatigue_rate=0, fatigue__initial_capacity=1)

    for _ in range(15):
        stimulate(task, [0.8, 0.4, 0.2, 0.1])

    wanted = {"brachialis": 0.8, "triceps_short": 0.4, "pectoralis_clavicular": 0.2}
    wanted |= {"deltoid_posterior": 0.1, "biceps_long": 0.8 * spill, "triceps_long": 0.4 * spill}
    for name, activation in activations(task).items():
        assert activation[0] == pytest.approx(share * wanted[name], abs=1e-4)


def test_the_reward_is_the_papers_and_an_episode_has_thirty_steps():
    env = gymnasium.make("osimrl/FesReach-v0")
    seen, _ = env.reset(seed=3)
    assert seen[:2].min() >= 0 and seen[:2].max() <= np.radians(10) and not seen[2:4].any()

    for step, action in enumerate(np.random.default_rng(0).random((30, 4)), 1):
        seen, reward, terminated, truncated, _ = env.step(action)

        assert reward == pytest.approx(
            -np.sum((seen[:2] - seen[4:]) ** 2) - np.mean(action**2), rel=1e-4
        )
        assert (terminated, truncated) == (False, step == 30)


def test_initial_capacities_and_subjects_are_drawn_for_each_episode():
    task = arms(700, subject="*")

    assert task.simulator.capacity.min() == pytest.approx(0.5, abs=0.01)
    assert task.simulator.capacity.max() == pytest.approx(1.0, abs=0.01)
    assert len(task.subjects) == 7 and np.bincount(task.subject).min() > 70
    strengths = task.simulator.parameters[task.subject == task.subjects.index("weak-pect"), :6]
    assert_allclose(np.unique(strengths, axis=0), [[0.3, 0.3, 0.15, 0.3, 0.3, 0.3]])


def test_stimulation_changes_no_faster_than_its_limit_and_jerk_costs():
    task = arms(max_stimulation_rate=2.0, reward__jerk=1e-4)
    commands, seen, levels, rewards = (
        [[1, 0, 1, 0]] * 3 + [[0, 1, 0, 0]] * 3,
        [task.observe()["stimulator"][0]],
        [],
        [],
    )

    for command in commands:
        outcome = stimulate(task, command)
        levels.append(task.stimulation[0, 0])
        seen.append(task.observe()["stimulator"][0])
        rewards.append(outcome.reward[0])

    assert_allclose(levels, [0.2, 0.4, 0.6, 0.4, 0.2, 0], atol=1e-9)
    jerk = np.diff(np.array(seen)[-3:, 2:4], 2, axis=0) / 0.01
    assert outcome.info["jerk_cost"][0] == pytest.approx(1e-4 * np.sum(jerk**2), rel=1e-3)
    assert outcome.info["jerk_cost"][0] > 0.01
    assert_allclose(task.rewards_of(np.array(seen), np.array(commands, float)), rewards, rtol=1e-4)


def test_endurance_has_a_new_target_at_step_fifty_and_a_linear_effort():
    task = arms(env="fes-endurance")
    targets = [task.target[0].copy()]

    for _ in range(100):
        outcome = stimulate(task, [0.1, 0.2, 0.0, 0.1])
        targets.append(task.target[0].copy())

    assert np.flatnonzero(np.diff(targets, axis=0).any(axis=1)).tolist() == [49]
    assert outcome.truncated[0] and outcome.info["effort_cost"][0] == pytest.approx(0.1)


@pytest.mark.parametrize("name", ["FesReach", "FesEndurance", "CableRobot"])
def test_the_libraries_own_checkers_pass(name):
    with warnings.catch_warnings(action="ignore"):  # they would like actions from -1 to 1
        check_env(gymnasium.make(f"osimrl/{name}-v0").unwrapped, skip_render_check=True)
    batch = gymnasium.make_vec(f"osimrl/{name}-v0", num_envs=5)
    batch.reset(seed=0)
    assert batch.step(batch.action_space.sample())[0] in batch.observation_space


def test_the_arm_is_a_pettingzoo_and_an_sb3_environment():
    parallel_api_test(osimrl.parallel_env("fes-reach"), num_cycles=40)
    env = osimrl.sb3_vec_env("fes-reach", count=3, changes={"subject": "strong"})
    env.reset()
    dones = [env.step(np.full((3, 4), 0.1))[2].all() for _ in range(30)]
    assert dones == [False] * 29 + [True] and env.task.subjects == ["strong"]


def test_the_grid_test_visits_each_target_once_and_the_circle_is_round():
    trials, controller = (
        ArmTrials(load_environment("fes-reach"), 100, "compiled"),
        Proportional(1.0),
    )

    episodes, path = trials.play(controller, 0)

    assert episodes.angles.shape == (1, 100, 30, 2) and path.angles.shape == (1, 1, 150, 2)
    assert_allclose(np.unique(episodes.targets[0].reshape(-1, 2), axis=0), GRID)
    lap = trials.task.hand_positions(path.targets[0, 0, 30:])
    assert_allclose(np.linalg.norm(lap - lap.mean(axis=0), axis=1), 0.1, atol=2e-3)
    assert len(controller.resets) == 5 and not controller.resets[1][-1]


def test_the_reaching_error_is_that_of_the_hand_in_the_last_second():
    trials = ArmTrials(load_environment("fes-reach"), 7, "compiled")
    episodes, _ = trials.play(Proportional(1.0), 0)

    def hand(angles):
        return UPPER_ARM * np.exp(1j * angles[..., 0]) + FOREARM * np.exp(1j * angles.sum(axis=-1))

    misses = abs(hand(episodes.angles) - hand(episodes.targets))[0, :, 20:]
    expected = 100 * np.sqrt((misses**2).mean(axis=1)).mean()
    assert trials.scores(Proportional(1.0), 0)["reach_rmse_cm"] == pytest.approx(expected, rel=1e-4)
    assert expected < 10 and trials.scores(Proportional(0.0), 0)["reach_rmse_cm"] > 30


def test_the_shipped_policy_reaches_within_a_centimetre_on_every_subject():
    scores = osimrl.evaluate("fes-reach", changes={"subject": "*"})

    assert scores["reach_rmse_cm"] < 1.0 and len(scores["subjects"]) == 7


def test_the_shipped_policy_does_as_well_in_opensim():
    ours, theirs = (
        osimrl.evaluate("fes-reach", backend=b, episodes=10) for b in ("compiled", "opensim")
    )

    assert ours["reach_rmse_cm"] == pytest.approx(theirs["reach_rmse_cm"], abs=0.2)


def test_a_shipped_policy_takes_the_plain_observation():
    env, policy = gymnasium.make("osimrl/FesReach-v0"), osimrl.load_policy("fes-reach")
    seen, _ = env.reset(seed=0)

    for _ in range(30):
        seen, *_, info = env.step(policy(seen))

    assert info["joint_rms_deg"] < 2


@pytest.mark.parametrize("backend", thorough_unless(["compiled", "opensim"], "compiled"))
def test_the_shipped_policy_tracks_for_a_minute(backend):
    scores = osimrl.evaluate("fes-endurance", backend=backend, episodes=1)

    assert scores["joint_rmse_deg"] < 3.4 and scores["least_capacity"] < 0.7
    assert scores["last_third_rmse_deg"] < scores["first_third_rmse_deg"] + 1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"subject": "weak"}, "'subject' is 'weak', which matches nothing"),
        ({"channels.biceps.muscle": "brachialus"}, "Did you mean 'brachialis'"),
        ({"subjects.typical.strength.deltoid": 0.5}, "subjects.typical.strength names"),
        ({"fatigue.initial_capacity": [0.5, 1.5]}, "initial_capacity"),
        ({"terrain.kind": "level"}, "Unknown key 'terrain'"),
        ({"task": "arms"}, "Did you mean 'arm'"),
    ],
)
def test_a_slip_in_the_file_is_named(changes, message):
    with pytest.raises(InputError, match=message):
        ArmTask(load_environment("fes-reach", None, changes), 1)


def test_a_model_without_a_hand_and_an_action_with_nan_are_refused(edited):
    model = edited(
        bundled("models") / "planar-arm.osim", ('Marker name="hand"', 'Marker name="Hand"')
    )
    with pytest.raises(InputError, match="no Marker named 'hand'"):
        gymnasium.make("osimrl/FesReach-v0", model=model)
    with pytest.raises(InputError, match="'triceps' must be finite"):
        stimulate(arms(), [0, np.nan, 0, 0])
