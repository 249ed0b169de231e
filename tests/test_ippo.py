"""IPPO against toy problems whose answers are known."""

import time
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import osimrl
from osimrl.learning import ippo, precision
from osimrl.learning.assistant import Assistant
from osimrl.learning.descent import Descent, orthogonalised
from osimrl.learning.ippo import Ippo
from osimrl.learning.networks import ActorCritic, InputScaler, one_thread, perceptron
from osimrl.learning.ppo import VALUE_SCALE, advantages, clipped_slopes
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
    team = Ippo(task, networks, settings, seed=0)
    with one_thread():
        for _ in range(updates):
            team.update(Episodes())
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
    team = Ippo(task, networks, IppoSettings(environments=COUNT, horizon=7), seed=0)
    ages = []
    learner = team.learners["smooth"]
    remember = learner.see_cut_short
    learner.see_cut_short = lambda seen: ages.extend(seen[:, 1]) or remember(seen)

    team.update(Episodes())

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


@pytest.fixture
def full_precision(monkeypatch):
    monkeypatch.setattr(precision, "HAS_BFLOAT16", False)


def test_the_written_out_gradients_are_those_of_ppos_loss(full_precision):
    torch.manual_seed(0)
    network, settings = ActorCritic(InputScaler(5), 3, [8, 7], 0.4), IppoSettings(entropy_bonus=0.1)
    inputs, actions, gains = torch.randn(200, 5), 0.4 * torch.randn(200, 3), torch.randn(200)
    now = torch.distributions.Normal(network.actor(inputs), network.log_deviation.exp())
    log_ratio = 0.3 * torch.randn(200)
    old = now.log_prob(actions).sum(dim=1).detach() - log_ratio
    ratio = (now.log_prob(actions).sum(dim=1) - old).exp()
    loss = -torch.minimum(ratio * gains, ratio.clamp(0.8, 1.2) * gains).mean()
    loss -= settings.entropy_bonus * now.entropy().sum(dim=1).mean()
    expected = torch.autograd.grad(loss, [network.log_deviation, *network.actor.parameters()])

    descent = Descent(network.actor)
    activity, without_constant = descent.activity(inputs), old + 1.5 * np.log(2 * np.pi)
    by_mean, by_deviation, _ = clipped_slopes(
        settings, activity[-1], network.log_deviation.detach(), actions, without_constant, gains
    )

    torch.testing.assert_close(
        [by_deviation, *descent.gradients(activity, by_mean)], list(expected)
    )


@pytest.mark.parametrize("shape", [(128, 122), (64, 15), (15, 64)])
def test_muon_brings_singular_values_near_to_one_and_keeps_directions(shape):
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    matrix = 1e-3 * left * torch.logspace(0, -1.2, min(shape)) @ right

    values = (left.T @ orthogonalised(matrix[None])[0].float() @ right.T).diagonal()

    assert values.min() > 0.6 and values.max() < 1.35


def test_the_rest_of_the_weights_follow_adam(full_precision):
    ours, theirs = (perceptron([4, 3]) for _ in range(2))
    theirs.load_state_dict(ours.state_dict())
    descent, adam = Descent(ours), torch.optim.Adam(theirs.parameters(), 0.01)

    for size in (0.1, 5.0, 0.2):
        for weight in theirs.parameters():
            weight.grad = size * torch.randn_like(weight)
        descent.step([weight.grad for weight in theirs.parameters()], 0.01)
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 1.0)
        adam.step()

    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_smoothness_shrinks_the_change_of_action():
    def swing(smoothness):
        task = Toy(lambda task, actions: -((actions["smooth"][:, 0] - 0.5 * task.cues[0]) ** 2))
        task.agents["smooth"].settings.smoothness = smoothness
        network = trained(task, updates=60)["smooth"]
        return np.ptp(output(network, "actor", [[-1.0, 1.0], [1.0, 1.0]]))

    assert swing(30.0) < 0.5 * swing(0.0)


@pytest.fixture
def assisted(monkeypatch):
    """Its second process starts at the second update, and is waited for."""
    monkeypatch.setattr(ippo, "_QUICK_RUN", 1)
    start, started = Assistant.start, []

    def start_and_wait(assistant):
        start(assistant)
        started.append(assistant._process)
        while not assistant.ready:
            time.sleep(0.01)

    monkeypatch.setattr(Assistant, "start", start_and_wait)
    return started


def test_a_second_process_changes_no_bit_and_its_loss_is_survived(assisted, tmp_path):
    def kill_it(status):
        if status.samples == 6 * update:
            assisted[0].kill()

    update = 256 * 16
    changes = {"ippo.environments": 256, "ippo.horizon": 16, "ippo.evaluation_episodes": 2}
    changes["episode.duration"] = 0.4
    train = partial(osimrl.train, "amputee-level", samples=10 * update, changes=changes)
    alone = train(tmp_path / "alone", threads=1)
    assert not assisted

    with pytest.raises(osimrl.SimulationError, match="second process has ended"):
        train(tmp_path / "helped", threads=2, on_progress=kill_it)
    helped = train(tmp_path / "helped", threads=2, resume=True)

    assert [process.is_alive() for process in assisted] == [False, False]
    for name in ("curve.csv", "policy.safetensors", "checkpoint.safetensors"):
        assert (helped / name).read_bytes() == (alone / name).read_bytes()
