"""The learners with a replay buffer, against toy problems whose answers are known."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import osimrl
from osimrl import InputError
from osimrl.learning.branching import quantile_loss
from osimrl.learning.episodes import Episode
from osimrl.learning.networks import one_thread
from osimrl.learning.off_policy import OffPolicy
from osimrl.learning.policy import fresh_policy
from osimrl.learning.trainer import Episodes
from osimrl.tasks.agents import Interface, build_agents
from osimrl.tasks.agents_file import AgentsFile
from osimrl.tasks.config import load_environment
from osimrl.tasks.kinds import make_task
from osimrl.tasks.task import Outcome

COUNT, LENGTH, DISCOUNT = 16, 5, 0.6
CUES = np.array([[-1, 0], [1, 0]], np.float32)
BEST = [[-0.6, 0.4], [0.6, 0.4]]
SMALL = {
    "agents.stimulator.layers": [16],
    "off_policy.batch_size": 16,
    "model_based.batch_size": 16,
}
SMALL |= {f"{table}.evaluation_episodes": 2 for table in ("off_policy", "model_based")}


class Toy:
    """The first action should follow a cue. Its miss is seen at once, and paid for a step later."""

    count, episode_steps = COUNT, LENGTH

    def __init__(self, learner, reward=None, terminates=False, **settings):
        own = {"discount": DISCOUNT, "target_rate": 0.1, "learning_rate": 3e-3, "batch_size": 64}
        own |= {"updates_per_step": 0.5, "epsilon_samples": 500, "temperature": 0.05}
        own |= {"settling": 700, "final_learning_share": 0.1, "target_noise": 0.05}
        agents = {"toy": {"actuators": ["*"], "observes": ["*"], "layers": [32, 32]}}
        file = AgentsFile(learner=learner, agents=agents, off_policy=own | settings)
        self.environment = SimpleNamespace(agents=file, agents_path=Path("toy"))
        self.agents = build_agents(file, ["cue", "miss"], dict.fromkeys("ab", (-1, 1)), Path("toy"))
        self.reward, self.terminates, self.random = reward, terminates, np.random.default_rng(0)

    def reset(self, which=None, seed=None):
        self.age, self.cue, self.miss = 0, self.random.choice([-1, 1], COUNT), np.zeros(COUNT)

    def observe(self):
        return {"toy": np.column_stack([self.cue, self.miss]).astype(np.float32)}

    def step(self, actions):
        first, second = actions["toy"].T
        reward = self.reward(self) if self.reward else -self.miss - (second - 0.4) ** 2
        self.miss = (first - 0.6 * self.cue) ** 2
        self.age, self.cue = self.age + 1, self.random.choice([-1, 1], COUNT)
        ended, never = np.full(COUNT, self.age == LENGTH), np.zeros(COUNT, bool)
        flags = (ended, never) if self.terminates else (never, ended)
        return Outcome(reward.astype(np.float32), *flags, {"diverged": never})


def trained(task, rounds, episodes=None):
    policy = fresh_policy(task, 0)
    with one_thread():
        trainer = OffPolicy(task, policy, 0, episodes)
        for _ in range(rounds):
            trainer.update(Episodes())
    return policy, trainer


def recorded(behaviour, rounds=20):
    task, episodes = Toy("qbr"), []
    for _ in range(rounds):
        task.reset()
        seen, actions, rewards = [task.observe()["toy"]], [], []
        for _ in range(LENGTH):
            actions.append(behaviour(task.random).astype(np.float32))
            rewards.append(task.step({"toy": actions[-1]}).reward)
            seen.append(task.observe()["toy"])
        episodes += map(Episode, *(np.stack(each, axis=1) for each in (seen, actions, rewards)))
    return episodes


def values(policy, quantiles=(0.25, 0.5, 0.75)):
    network = policy.networks["toy"]
    with torch.no_grad():
        found = network.values(policy.inputs("toy", CUES), network.views(torch.tensor(quantiles)))
    return found.numpy()


@pytest.mark.parametrize(
    ("learner", "settings"),
    [(name, {}) for name in ("sac", "td3", "ddpg", "qbr", "iqnbr")]
    + [("iqnbr", {"joint_branches": True, "root_values": True, "reward_scale": 5})],
)
def test_online_learners_find_the_optimum(learner, settings):
    policy, _ = trained(Toy(learner, **settings), rounds=20)

    assert_allclose(policy(CUES), BEST, atol=0.21)  # one level of the Q-learners


def test_advantages_that_are_a_polynomial_in_the_level_find_the_optimum():
    policy, _ = trained(Toy("qbr", level_degree=2, joint_branches=True), rounds=12)

    bends = np.diff(values(policy), 2)

    assert_allclose(policy(CUES), BEST, atol=0.21)
    assert np.ptp(bends, axis=-1).max() < 1e-3 < abs(bends).max()


def test_the_optimum_needs_the_future():
    policy, _ = trained(Toy("qbr", discount=0.0, joint_branches=True), rounds=12)

    assert np.ptp(values(policy)[:, 0, 0], axis=-1).max() < 0.3  # with a future it would be 3


@pytest.mark.parametrize("learner", ["sac-cql", "qbr-cql", "qbr-rem", "iqnbr"])
def test_offline_learners_find_the_optimum_in_random_data(learner):
    episodes = recorded(lambda random: random.integers(11, size=(COUNT, 2)) / 5 - 1)

    policy, _ = trained(Toy(learner, conservatism=0.02, joint_branches=True), 7, episodes)

    assert_allclose(policy(CUES), BEST, atol=0.21)


@pytest.mark.parametrize(("learner", "plain"), [("qbr-cql", "qbr"), ("sac-cql", "sac")])
def test_conservative_learners_keep_to_the_actions_in_the_data(learner, plain):
    episodes = recorded(lambda random: random.choice([-0.8, -0.6], (COUNT, 2)))

    careful, bold = (trained(Toy(name), 3, episodes)[0](CUES) for name in (learner, plain))

    assert_allclose(careful, -0.7, atol=0.2)
    assert abs(bold + 0.7).max() > 0.3


@pytest.mark.parametrize(("terminates", "root"), [(False, False), (True, False), (False, True)])
def test_a_time_limit_has_a_future_and_a_termination_has_none(terminates, root):
    task = Toy("qbr", lambda _: np.ones(COUNT), terminates, root_values=root)

    value = values(trained(task, rounds=12)[0]).mean()

    # The toy does not show its age, so a termination is a chance of one in five at every step.
    expected = 1 / (1 - DISCOUNT * (0.8 if terminates else 1))
    assert value == pytest.approx(np.sqrt(expected + 1) - 1 if root else expected, rel=0.07)


def test_iqnbr_learns_the_quantiles_of_a_uniform_reward():
    task = Toy("iqnbr", lambda toy: toy.random.random(COUNT), discount=0.0, huber_threshold=0.01)

    policy, _ = trained(task, rounds=20)

    assert_allclose(
        values(policy, (0.15, 0.5, 0.85)).mean(axis=(0, 2, 3)), [0.15, 0.5, 0.85], atol=0.07
    )


@given(st.integers(0, 1000), st.floats(0.05, 2))
def test_the_quantile_loss_has_the_gradient_of_the_papers_formula(seed, threshold):
    random = torch.Generator().manual_seed(seed)
    own = torch.randn(6, 5, 3, generator=random, requires_grad=True)
    targets, quantiles = torch.randn(6, 5, 3, generator=random), torch.rand(5, generator=random)
    errors = targets[:, None] - own[:, :, None]
    huber = torch.where(
        errors.abs() <= threshold, errors**2 / 2, threshold * (errors.abs() - threshold / 2)
    )
    weights = (quantiles[:, None, None] - (errors < 0).float()).abs()
    formula = (weights * huber / threshold).mean(dim=2).sum(dim=1).mean()

    (ours,) = torch.autograd.grad(quantile_loss(own, targets, quantiles, threshold), own)

    assert_allclose(ours, torch.autograd.grad(formula, own)[0], atol=1e-6)


@given(st.floats(-1, 1), st.sampled_from([0.0, -5.0]), st.floats(1, 3))
def test_an_action_leads_back_to_the_output_that_gave_it(unit, low, power):
    interface = Interface(
        observations=[], actuators=["a"], low=[low], high=[5], levels=None, excitation_power=power
    )

    assert interface.to_unit(interface.from_unit(np.array([unit])))[0] == pytest.approx(
        unit, abs=1e-4
    )


def arm_trainer(rounds, **changes):
    environment = load_environment("fes-reach", None, SMALL | changes)
    return trained(make_task(environment, 1), rounds)


def test_a_relabelled_step_has_the_reward_of_its_new_target():
    policy, trainer = arm_trainer(3, **{"off_policy.relabel": 0.5, "off_policy.batch_size": 64})
    scaler = policy.networks["stimulator"].scaler

    (batch,) = trainer._batches(1)

    after = (batch.next_inputs[:, :6] * scaler.deviation + scaler.mean).numpy()
    effort = (((batch.actions.numpy() + 1) / 2) ** 2).mean(axis=1)
    assert_allclose(
        batch.rewards, -((after[:, :2] - after[:, 4:]) ** 2).sum(axis=1) - effort, atol=1e-4
    )
    assert (
        len(np.unique(after[:32, 4].round(4))) > 10 and len(np.unique(after[32:, 4].round(4))) == 3
    )


@pytest.mark.parametrize("memory", [{"history": 3}, {"filter.size": 4}])
def test_the_buffer_remembers_what_the_policy_would(memory):
    policy, trainer = arm_trainer(3, **{f"agents.stimulator.{key}": x for key, x in memory.items()})
    episode, recall = trainer.replay.episodes()[1], policy.recalls["stimulator"]

    policy.reset()
    remembered = []
    with torch.no_grad():
        for seen, action in zip(episode.observations, episode.actions, strict=False):
            remembered.append(recall.see(torch.from_numpy(seen)))
            recall.did(torch.from_numpy(policy.interfaces["stimulator"].to_unit(action)))

    assert_allclose(
        torch.stack(remembered), trainer.replay.remembered[31:61, : len(remembered[0])], atol=1e-5
    )
    assert torch.stack(remembered).std(dim=0).min() > 0


def test_a_reset_of_some_environments_leaves_the_others_their_past():
    policy, _ = arm_trainer(1, **{"agents.stimulator.history": 2, "learner": "td3"})
    first, second = np.random.default_rng(0).random((2, 3, 6), np.float32)

    def second_actions(which):
        policy.reset()
        policy(first)
        policy.reset(which)
        return policy(second)

    mixed = second_actions(np.array([True, False, False]))

    assert_allclose(mixed[0], second_actions(None)[0], atol=1e-6)
    assert_allclose(mixed[1:], second_actions(np.zeros(3, bool))[1:], atol=1e-6)
    assert abs(mixed[1:] - second_actions(None)[1:]).max() > 1e-4


def test_the_model_based_learner_reaches_after_forty_episodes(tmp_path):
    changes = {"model_based.evaluation_interval": 40, "model_based.settling": 1200}
    run = osimrl.train("fes-reach", tmp_path, learner="model-based", samples=1200, changes=changes)

    assert osimrl.evaluate(run)["reach_rmse_cm"] < 5  # an arm that stays put misses by 60


@pytest.mark.parametrize(
    "changes",
    [
        {"learner": "iqnbr"},
        {"learner": "td3", "off_policy.updates_per_step": 0.5},
        {"learner": "sac", "agents.stimulator.filter.updates": 1},
        {"learner": "model-based", "agents.stimulator.history": 1},
    ],
    ids=lambda changes: changes["learner"],
)
def test_a_resumed_run_is_the_run_that_never_stopped(changes, tmp_path):
    options = {"changes": SMALL | changes, "seed": 4}
    whole = osimrl.train("fes-reach", tmp_path / "whole", samples=120, **options)

    parts = osimrl.train("fes-reach", tmp_path / "parts", samples=30, **options)
    torch.manual_seed(99)
    osimrl.train("fes-reach", parts, samples=120, resume=True, **options)

    for name in ("curve.csv", "policy.safetensors"):
        assert (parts / name).read_bytes() == (whole / name).read_bytes()


@pytest.mark.parametrize("name", ["fes-endurance", "cable-robot"])
def test_a_run_takes_its_learner_from_the_policy_that_it_starts_from(name, tmp_path):
    options = {"changes": {"episode.duration": 1}, "warm_start": "copy"}

    run = osimrl.train(name, tmp_path, init=name, samples=1, **options)
    osimrl.train(name, run, samples=11, resume=True, **options)

    assert osimrl.load_policy(run).designs == osimrl.load_policy(name).designs


def test_a_warm_start_keeps_the_weights_and_needs_the_same_kind_of_network(tmp_path):
    source = osimrl.train("fes-reach", tmp_path / "source", samples=60, changes=SMALL)

    copy = osimrl.train(
        "fes-reach", tmp_path / "copy", samples=30, changes=SMALL, init=source, warm_start="copy"
    )

    last, first = (
        (run / "curve.csv").read_text().splitlines()[row] for run, row in ((source, -1), (copy, 1))
    )
    assert last.split(",")[1:6] == first.split(",")[1:6]
    with pytest.raises(InputError, match=r"has the kind quantile .* asks for sac"):
        osimrl.train("fes-reach", tmp_path / "sac", changes=SMALL, learner="sac", init=source)


@pytest.mark.parametrize(
    ("env", "changes", "message"),
    [
        ("fes-reach", {"learner": "iqn"}, "Did you mean 'iqnbr'"),
        ("amputee-level", {"learner": "sac"}, "trains one agent"),
        ("cable-robot", {"off_policy.relabel": 0.5}, "relabel needs an arm"),
        ("cable-robot", {"learner": "model-based"}, "its task is 'cable', not 'arm'"),
        ("fes-reach", {"learner": "ippo", "agents.stimulator.history": 2}, "IPPO has no memory"),
    ],
)
def test_a_learner_that_cannot_work_is_refused_before_anything_is_written(
    env, changes, message, tmp_path
):
    with pytest.raises(InputError, match=message):
        osimrl.train(env, tmp_path / "run", changes=changes)

    assert not (tmp_path / "run").exists()
