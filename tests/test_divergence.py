"""A simulation that fails ends its own episode, and nothing of it goes further."""

import mmap
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from test_ippo import COUNT, DISCOUNT, Toy, output, trained
from test_off_policy import SMALL

import osimrl
from osimrl.learning.ppo import VALUE_SCALE
from osimrl.model.opensim_api import opensim
from osimrl.tasks.arm import ArmTask


def pair(name, count, **options):
    envs = [gymnasium.make_vec(f"osimrl/{name}-v0", count, **options) for _ in range(2)]
    for each in envs:
        each.reset(seed=0)
    return *envs, np.full(envs[0].action_space.shape, 0.1, np.float32)


@pytest.mark.parametrize("name", ["AmputeeStairs", "FesReach", "CableRobot"])
@pytest.mark.parametrize("speed", [5e4, 1e12])
def test_a_runaway_ends_its_episode_and_its_neighbours_never_notice(name, speed):
    hit, spared, actions = pair(name, 20)
    size = len(hit.task.simulator.outline.coordinates)
    hit.task.simulator.state[7, size : 2 * size] = speed

    with np.errstate(all="ignore"):
        observations, rewards, terminated, _, info = hit.step(actions)

    expected, others = spared.step(actions), np.arange(20) != 7
    assert terminated.nonzero()[0].tolist() == info["diverged"].nonzero()[0].tolist() == [7]
    assert all(np.isfinite(each).all() for each in (observations, rewards, *info.values()))
    assert_array_equal(observations[others], expected[0][others])
    assert_array_equal(rewards[others], expected[1][others])
    hit.step(actions)  # the reset
    assert not hit.step(actions)[4]["diverged"].any()


def test_a_failure_of_opensims_integrator_ends_one_episode(monkeypatch):
    hit, spared, actions = pair("FesReach", 3, backend="opensim")
    expected, integrate, calls = spared.step(actions), opensim.Manager.integrate, []

    def fail_for_the_second(manager, time):
        calls.append(time)
        if len(calls) == 2:
            raise RuntimeError("Unable to advance time")
        return integrate(manager, time)

    monkeypatch.setattr(opensim.Manager, "integrate", fail_for_the_second)
    observations, _, terminated, _, info = hit.step(actions)

    assert terminated.tolist() == info["diverged"].tolist() == [False, True, False]
    assert_array_equal(observations[::2], expected[0][::2])


def test_ippo_does_not_take_a_divergence_for_a_fall():
    class Failing(Toy):
        def step(self, actions):
            outcome = super().step(actions)
            failed = self.random.random(COUNT) < 0.2
            reward, truncated = outcome.reward * ~failed, outcome.truncated & ~failed
            return type(outcome)(reward, failed, truncated, {"diverged": failed})

    network = trained(Failing(lambda *_: 1), updates=150)["stepped"]

    value = VALUE_SCALE * output(network, "critic", [[1.0, 0.0]]).item()
    assert value == pytest.approx(1 / (1 - DISCOUNT), rel=0.07)  # as falls, they would give 2.2


def test_a_diverged_step_is_counted_and_stays_out_of_the_replay_buffer(tmp_path, monkeypatch):
    advance = ArmTask._advance

    def fail_in_the_tenth_step(task, controls, duration):
        state, _ = advance(task, controls, duration)
        return state, (task.age == 9) & (task.count == 1)

    monkeypatch.setattr(ArmTask, "_advance", fail_in_the_tenth_step)
    with pytest.raises(osimrl.SimulationError, match="3 of 3 simulations diverged"):
        osimrl.train("fes-reach", tmp_path, changes=SMALL, samples=60)

    episodes = osimrl.dataset_from_runs([tmp_path]).episodes
    assert [(len(each), each.terminated) for each in episodes] == [(9, False)] * 3
    weights = osimrl.load_policy(tmp_path).networks["stimulator"].parameters()
    assert all(torch.isfinite(each).all() for each in weights)


@pytest.mark.parametrize("name", ["AmputeeStairs", "AmputeeUneven"])
def test_a_short_soak_in_extreme_actions(name):
    """benchmarks/soak.py is the long one."""
    envs, random = gymnasium.make_vec(f"osimrl/{name}-v0", 256), np.random.default_rng(0)
    envs.reset(seed=0)

    for _ in range(150):
        actions = random.choice([-np.inf, -1, 0, 1, 1e30], envs.action_space.shape)
        observations, rewards, _, _, info = envs.step(actions)
        assert all(np.isfinite(each).all() for each in (observations, rewards, *info.values()))


@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="reads Linux's count of pages")
@pytest.mark.parametrize("backend", ["compiled", "opensim"])
def test_memory_is_flat_over_steps_and_resets(backend):
    changes = {"episode.control_period": 1e-3, "episode.duration": 5e-3}
    env = gymnasium.make("osimrl/AmputeeLevel-v0", backend=backend, changes=changes)
    env.reset(seed=0)

    def pages_after(steps):
        for _ in range(steps):
            if any(env.step(np.zeros(17, np.float32))[2:4]):
                env.reset()
        return int(Path("/proc/self/statm").read_text().split()[1])

    before = pages_after(100)

    assert (pages_after(600) - before) * mmap.PAGESIZE < 1e6
