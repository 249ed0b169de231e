"""IPPO against toy problems whose answers are known."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from osimrl.learning import precision
from osimrl.learning.ippo import VALUE_SCALE, Ippo, advantages
from osimrl.learning.networks import ActorCritic, InputScaler, one_thread
from osimrl.learning.trainer import Episodes
from osimrl.tasks.agents import Interface
from osimrl.tasks.agents_file import IppoSettings, Levels
from osimrl.tasks.task import Outcome

COUNT, LENGTH, DISCOUNT = 64, 4, 0.8


class Toy:
    """Episodes of four steps. Each agent sees a cue of its own, and `smooth` sees the age too."""

    count = COUNT

    def __init__(self, reward, cut_short=True):
        self.reward, self.cut_short, self.random = reward, cut_short, np.random.default_rng(0)
        self.agents = {
            name: SimpleNamespace(
                settings=SimpleNamespace(gae_lambda=0.9, smoothness=0.0),
                interface=Interface(
                    observations=[], actuators=["a"], low=[-1], high=[1], levels=levels
                ),
            )
            for name, levels in (("smooth", None), ("stepped", Levels(count=5)))
        }
        self.age, self.cues = np.zeros(COUNT), np.zeros((2, COUNT))

    def reset(self, which=slice(None), seed=None, retry=False):
        self.age[which] = 0

    def observe(self):
        seen = [[self.cues[0], self.age], [self.cues[1], 0 * self.age]]
        return {
            name: np.array(rows, np.float32).T for name, rows in zip(self.agents, seen, strict=True)
        }

    def step(self, actions):
        reward = np.broadcast_to(self.reward(self, actions), COUNT).astype(np.float32)
        self.age, self.cues = self.age + 1, self.random.choice([-1, 1], (2, COUNT))
        ended, never = self.age == LENGTH, np.zeros(COUNT, bool)
        return Outcome(
            reward, *((never, ended) if self.cut_short else (ended, never)), {"diverged": never}
        )


def trained(task, updates):
    torch.manual_seed(0)
    networks = {
        name: ActorCritic(InputScaler(2), 1, [32, 32], exploration=0.4) for name in task.agents
    }
    settings = IppoSettings(environments=COUNT, horizon=7, discount=DISCOUNT)
    ippo = Ippo(task, networks, settings, seed=0)
    with one_thread():
        for _ in range(updates):
            ippo.update(Episodes())
    return networks


def output(network, part, observations):
    with torch.no_grad():
        return getattr(network, part)(network.scaler(torch.tensor(observations))).numpy()


def test_advantages_by_hand():
    rewards, values = torch.tensor([[1.0], [2.0], [4.0]]), torch.tensor([[1.0], [1.0], [1.0]])
    next_values, ended = (
        torch.tensor([[1.0], [6.0], [2.0]]),
        torch.tensor([[False], [True], [False]]),
    )

    estimates = advantages(rewards, values, next_values, ended, discount=0.5, decay=0.5)

    assert estimates.flatten().tolist() == [0.5 + 0.25 * 4, 4, 4]


@pytest.mark.parametrize("cut_short", [True, False])
def test_a_time_limit_has_a_future_and_a_termination_has_none(cut_short):
    network = trained(Toy(lambda *_: 1, cut_short), updates=120)[
        "stepped" if cut_short else "smooth"
    ]

    value = VALUE_SCALE * output(network, "critic", [[1.0, 0.0]]).item()

    endless = 1 / (1 - DISCOUNT)
    assert value == pytest.approx(
        endless if cut_short else endless * (1 - DISCOUNT**LENGTH), rel=0.07
    )


def test_the_future_is_that_of_the_episodes_last_observation():
    task = Toy(lambda *_: 0)
    networks = {name: ActorCritic(InputScaler(2), 1, [8], exploration=0.4) for name in task.agents}
    ippo = Ippo(task, networks, IppoSettings(environments=COUNT, horizon=7), seed=0)
    ages = []
    learner = ippo.learners["smooth"]
    remember = learner.see_cut_short
    learner.see_cut_short = lambda seen: ages.extend(seen[:, 1]) or remember(seen)

    ippo.update(Episodes())

    assert ages == [LENGTH] * COUNT  # not 0, which is the age after the reset


@pytest.mark.parametrize("bfloat16", sorted({False, precision.HAS_BFLOAT16}))
def test_each_agent_finds_its_part_of_a_shared_optimum(bfloat16, monkeypatch):
    monkeypatch.setattr(precision, "HAS_BFLOAT16", bfloat16)

    def reward(task, actions):
        smooth, stepped = actions["smooth"][:, 0], actions["stepped"][:, 0]
        return -4 * (smooth - 0.5 * task.cues[0]) ** 2 - (stepped != 2 - task.cues[1])

    task = Toy(reward)
    networks = trained(task, updates=120)

    cues = [[-1.0, 0.0], [1.0, 0.0]]
    assert_allclose(output(networks["smooth"], "actor", cues)[:, 0], [-0.5, 0.5], atol=0.1)
    levels = task.agents["stepped"].interface.from_unit(output(networks["stepped"], "actor", cues))
    assert levels[:, 0].tolist() == [3, 1]


def test_input_statistics_are_those_of_all_the_batches():
    scaler, batches = InputScaler(3), torch.randn(5, 40, 3) * 3 + torch.arange(5)[:, None, None]

    for batch in batches:
        scaler.update(batch)

    assert_allclose(scaler.mean, batches.flatten(0, 1).mean(0), rtol=1e-5)
    assert_allclose(scaler.variance, batches.flatten(0, 1).var(0, correction=0), rtol=1e-5)
