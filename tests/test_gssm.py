"""The state-space model on problems with known answers, and its filter as a part of a policy."""

import gymnasium
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from test_off_policy import SMALL

import osimrl
from osimrl import InputError
from osimrl.learning.gssm import EnsembleTransition, Gssm
from osimrl.learning.networks import one_thread
from osimrl.studies.kink import POINTS, kink, one_run
from osimrl.tasks.agents_file import FilterSettings


def hidden_gains(count, random):
    """Each sequence answers its actions with a gain of its own, which is never observed."""
    gains = torch.rand(count, 1, generator=random) + 0.5
    actions = torch.randn(8, count, 1, generator=random)
    return gains * actions, actions, gains


@pytest.mark.parametrize("transition", ["ensemble", "gated"])
def test_the_filters_state_shows_a_hidden_gain(transition):
    torch.manual_seed(0)
    random = torch.Generator().manual_seed(0)
    model = Gssm(1, 1, FilterSettings(size=4, hidden=32, transition=transition))
    optimiser = torch.optim.Adam(model.parameters(), 0.01)

    def explained():
        observations, actions, gains = hidden_gains(500, random)
        summaries, state = (
            model.recurrent(torch.cat([observations, actions], -1))[0],
            torch.zeros(500, 4),
        )
        for action, summary in zip(actions, summaries, strict=True):
            state = model.filtered(state, action, summary)[0].detach()
        known = np.column_stack([state, np.ones(500)])
        return 1 - np.linalg.lstsq(known, gains.numpy())[1].item() / 500 / gains.var().item()

    before = explained()
    with one_thread():
        for _ in range(1200):
            model.descend(optimiser, *hidden_gains(64, random)[:2], torch.ones(8, 64))

    assert before < 0.1 and explained() > 0.6


def test_steps_that_do_not_count_leave_the_loss_alone():
    model, counts = Gssm(1, 1, FilterSettings(size=2)), torch.arange(8)[:, None].expand(8, 3) < 5
    observations, actions, _ = hidden_gains(3, torch.Generator().manual_seed(0))

    def loss(changed_step):
        torch.manual_seed(0)
        return model.loss(
            observations + 9 * (torch.arange(8) == changed_step)[:, None, None], actions, counts
        ).item()

    assert loss(5) == loss(-1) != loss(4)


def test_the_priors_stay_fixed_and_the_ensemble_doubts_more_far_from_its_data():
    torch.manual_seed(0)
    transition, states = EnsembleTransition(1, 0, 32), torch.linspace(-1, 1, 50)[:, None]
    priors, optimiser = (
        transition.priors.first.clone(),
        torch.optim.Adam(transition.parameters(), 0.01),
    )

    for _ in range(200):
        optimiser.zero_grad()
        (-transition(states, states[:, :0]).log_prob(states.sin()).mean()).backward()
        optimiser.step()

    near, far = transition(torch.tensor([[0.0], [6.0]]), torch.empty(2, 0)).stddev
    assert far > 5 * near and torch.equal(priors, transition.priors.first)


def test_both_transitions_and_the_process_learn_the_kink():
    result, inside = one_run(seed=0, updates=300), (POINTS > -2.8) & (POINTS < 0.8)

    for name, (mean, _) in result["predictions"].items():
        assert abs(mean - kink(POINTS))[inside].mean() < (0.03 if "process" in name else 0.2), name
    assert result["predictions"]["Gaussian process"][1][inside].mean() == pytest.approx(
        0.05, rel=0.2
    )


@pytest.mark.parametrize(
    ("env", "agent"), [("fes-endurance", "stimulator"), ("cable-robot", "residual")]
)
def test_a_filter_is_saved_with_its_policy_and_wraps_the_environment(env, agent, tmp_path):
    changes = {
        f"agents.{agent}.filter": {"size": 3, "updates": 2},
        "learner": "sac",
        "episode.duration": 1,
    }
    changes |= {key.replace("stimulator", agent): value for key, value in SMALL.items()}
    run = osimrl.train(env, tmp_path, samples=1, changes=changes)
    name = f"osimrl/{env.title().replace('-', '')}-v0"
    wrapped, policy = osimrl.WithMemory(gymnasium.make(name), run), osimrl.load_policy(run)

    seen, _ = wrapped.reset(seed=0)
    states = []
    for _ in range(5):
        action = policy(seen[:-3])
        states.append(seen[-3:])
        assert_allclose(seen[-3:], policy.recalls[agent].shown, atol=1e-5)
        seen, *_ = wrapped.step(action)

    assert seen in wrapped.observation_space and np.ptp(states, axis=0).min() > 0
    assert_allclose(wrapped.reset(seed=0)[0][-3:], states[0])


def test_a_policy_without_a_memory_cannot_wrap():
    with pytest.raises(InputError, match="neither a filter nor a history"):
        osimrl.WithMemory(gymnasium.make("osimrl/FesReach-v0"), "fes-reach")
