"""The three compartments against an ODE solver, and their effect on both back ends."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp

import osimrl
from osimrl import Fatigue, InputError, Simulator
from osimrl.files import bundled

ARM = bundled("models") / "planar-arm.osim"


def papers_rates(_, shares, excitation, rates):
    """Equations 5 to 8 of the offline paper, with Xia and Frey-Law's factor on recruitment."""
    resting, active, fatigued = shares
    recruited = (
        resting if excitation >= active and excitation - active > resting else excitation - active
    )
    recruited *= rates.recruitment_rate
    return [
        -recruited + rates.recovery_rate * fatigued,
        recruited - rates.fatigue_rate * active,
        rates.fatigue_rate * active - rates.recovery_rate * fatigued,
    ]


@pytest.mark.parametrize(
    "rates", [Fatigue(recruitment_rate=1), Fatigue(), Fatigue(fatigue_rate=1.5, recovery_rate=0.4)]
)
def test_the_compartments_follow_an_ode_solver(rates):
    sim = Simulator(ARM, max_step=0.0025, fatigue=rates)
    sim.rest(0.8)
    expected = [0.8, 0.0, 0.2]

    for excitation in np.random.default_rng(0).random(40) ** 0.5:
        sim.step(np.full(6, excitation), 0.25)
        expected = solve_ivp(
            papers_rates, (0, 0.25), expected, args=(excitation, rates), rtol=1e-9, atol=1e-9
        ).y[:, -1]
        assert_allclose(sim.compartments[:, 0, 0], expected[1:], atol=3e-4)

    assert sim.capacity.max() < 0.35


@given(
    st.floats(0, 1),
    st.floats(0, 5),
    st.floats(0, 5),
    st.lists(st.floats(0, 1), min_size=1, max_size=9),
)
def test_every_compartment_stays_a_share(capacity, tiring, recovery, excitations):
    rates, shares = (
        Fatigue(fatigue_rate=tiring, recovery_rate=recovery),
        np.array([0, 1 - capacity]),
    )

    for excitation in excitations:
        shares = rates.advanced(shares, np.array(excitation), 0.3)

    assert shares.min() >= -1e-9 and shares.sum() <= 1 + 1e-9


@pytest.mark.parametrize("backend", ["compiled", "opensim"])
def test_fatigue_scales_the_active_force_and_leaves_the_passive(backend):
    sim = Simulator(
        ARM,
        3,
        backend,
        max_step=0.001,
        accuracy=1e-7,
        fatigue=Fatigue(fatigue_rate=0, recovery_rate=0),
    )
    sim.rest([[1.0], [0.4], [0.0]])
    sim.vary("mass.*", 1e6)  # so that it holds still
    stretched = sim.state
    stretched[:, :2] = [-0.3, 0.02]
    sim.state = sim.equilibrated(stretched)
    at_rest = sim.forces().tendons

    sim.step(np.full(6, 0.1), 1.5)

    pectoralis = sim.muscle_names.index("pectoralis_clavicular")
    assert at_rest[0, pectoralis] > 5
    assert_allclose(at_rest[2], at_rest[0])
    assert_allclose(sim.forces().tendons[2], at_rest[0], atol=0.1)
    fresh, tired, _ = sim.fibers().active_force[:, pectoralis]
    assert tired / fresh == pytest.approx(0.4, rel=0.02)


def test_the_back_ends_agree_with_fatigue_on():
    controls, rates = np.random.default_rng(1).random((20, 2, 6)) * 0.3, Fatigue(fatigue_rate=3)

    def angles(backend, fatigue):
        sim = Simulator(ARM, 2, backend, max_step=0.001, accuracy=1e-5, fatigue=fatigue)
        return np.degrees([sim.step(each, 0.1)[:, :2] for each in controls])

    oracle = angles("opensim", rates)

    assert abs(angles("compiled", rates) - oracle).max() < 0.2
    assert abs(angles("compiled", None) - oracle).max() > 3


def test_a_long_step_tires_like_many_short_ones():
    long, short = (
        Simulator(ARM, max_step=0.001, fatigue=Fatigue(fatigue_rate=2)) for _ in range(2)
    )
    controls = [0.2, 0.1, 0.1, 0.2, 0.0, 0.1]

    long.step(controls, 2.0)
    for _ in range(200):
        short.step(controls, 0.01)

    assert_allclose(long.state[:, :2], short.state[:, :2], atol=2e-3)
    assert long.compartments.shape == short.compartments.shape == (2, 6, 1)  # no history grows


def test_an_impossible_capacity_is_refused():
    with pytest.raises(InputError, match="from 0 to 1"):
        Simulator(ARM, max_step=0.002, fatigue=Fatigue()).rest(1.2)
    with pytest.raises(InputError, match="with fatigue"):
        Simulator(ARM, max_step=0.002).rest(0.5)


def test_the_amputee_tires_on_the_stairs():
    def climbed(rate):
        changes = {"fatigue.fatigue_rate": rate}
        return osimrl.evaluate("amputee-stairs", changes=changes, episodes=16)

    fresh, tired = climbed(0.0), climbed(1.0)

    assert fresh["least_capacity"] == 1 and fresh["success_rate"] > 0.9
    assert tired["least_capacity"] < 0.6 and tired["success_rate"] < 0.5
