"""Millard's and De Groote and Fregly's muscles against OpenSim. test_physics.py has Thelen's."""

import subprocess
import sys

import numpy as np
import pytest
import tolerance
from numpy.testing import assert_allclose
from oracle import Twin, assert_rows_close, trajectory_error_deg

from osimrl import InputError, Simulator, UnsupportedModelError

MILLARD, DE_GROOTE = "Millard2012EquilibriumMuscle", "DeGrooteFregly2016Muscle"
RIGID = "<ignore_tendon_compliance>true</ignore_tendon_compliance>"
INSTANT = "<ignore_activation_dynamics>true</ignore_activation_dynamics>"
KINDS = {
    "millard": (MILLARD, ""),
    "millard undamped": (MILLARD, "<fiber_damping>0</fiber_damping>"),
    "millard rigid": (MILLARD, RIGID),
    "millard instant": (MILLARD, INSTANT),
    "millard rigid instant": (MILLARD, RIGID + INSTANT),
    "de groote": (DE_GROOTE, "<active_force_width_scale>1.5</active_force_width_scale>"),
    "de groote rigid": (DE_GROOTE, RIGID + "<fiber_damping>0.05</fiber_damping>"),
    "de groote rigid instant": (
        DE_GROOTE,
        RIGID + INSTANT + "<ignore_passive_fiber_force>true</ignore_passive_fiber_force>",
    ),
}


@pytest.fixture(params=[*KINDS, "gait10dof18musc", "gait2392_millard2012muscle"])
def path(request, with_muscles):
    if request.param in KINDS:
        return with_muscles(*KINDS[request.param])
    folder = request.getfixturevalue("shared_data") / "models/opensim_models"
    return folder / f"{request.param}.osim"


def test_forces_rates_and_rest(path):
    twin = Twin(path)
    states = twin.random_states(48, seed=0, spread=0.4)
    states[:, twin.column("pelvis_ty/value")] = 2
    strengths = [muscle.optimal_force for muscle in twin.outline.muscles]
    skeletal = 2 * len(twin.outline.coordinates)

    forces, expected = twin.both_tendon_forces(states)
    ours, theirs = twin.both_rates(states)
    # By force, since a slack fibre rests equally well over a range of lengths.
    at_rest = [twin.backend.forces(twin.batch(each))[0].T for each in twin.both_rests(states)]

    assert (expected > 300).any()
    assert_allclose(forces / strengths, expected / strengths, rtol=0, atol=tolerance.SAMPLED_CURVE)
    assert_rows_close(ours[:, :skeletal], theirs[:, :skeletal], tolerance.SAMPLED_CURVE)
    assert_allclose(
        ours[:, skeletal:], theirs[:, skeletal:], rtol=1e-4, atol=tolerance.SAMPLED_FIBER_SPEED_M_S
    )
    assert_allclose(*(at_rest / np.array(strengths)), rtol=0, atol=tolerance.SAMPLED_CURVE)


@pytest.mark.parametrize("kind", KINDS)
def test_a_trajectory(with_muscles, kind):
    assert trajectory_error_deg(with_muscles(*KINDS[kind]), height=2) < tolerance.TRAJECTORY_RMS_DEG


@pytest.mark.parametrize("backend", ["compiled", "opensim"])
def test_forces_follow_the_last_controls_without_activation_dynamics(with_muscles, backend):
    simulator = Simulator(with_muscles(MILLARD, RIGID + INSTANT), 2, backend)

    simulator.step([[0.8] * 15 + [0] * 2, [0.0] * 17], 1e-5)

    strong, relaxed = simulator.forces().tendons.sum(axis=1)
    assert strong > 5 * relaxed


def test_an_implicit_tendon_is_refused_by_name(with_muscles):
    mode = "<tendon_compliance_dynamics_mode>implicit</tendon_compliance_dynamics_mode>"

    with pytest.raises(UnsupportedModelError, match=r"only Moco can solve \(abd_r"):
        Simulator(with_muscles(DE_GROOTE, mode))


def test_thelens_muscle_is_not_swapped_for_one_with_a_rigid_tendon(amputee, edited):
    path = edited(amputee, ('name="vasti_r">', f'name="vasti_r">{RIGID}'))

    with pytest.raises(InputError, match=r"line \d+: .*'vasti_r'.*Millard2012EquilibriumMuscle"):
        Simulator(path)


def test_each_de_groote_muscle_keeps_its_own_time_constant(with_muscles):
    """In a fresh process, since OpenSim holds on to the first constants that it meets."""
    path = with_muscles(DE_GROOTE, RIGID)
    before, name, after = path.read_text().partition('name="vasti_r">')
    path.write_text(before + name + after.replace("constant>0.01<", "constant>0.2<", 1))
    script = f"import osimrl; osimrl.Simulator({str(path)!r}, backend='opensim')"
    simulator = Simulator(path)

    state = dict(zip(simulator.state_names, simulator.step(np.ones(17), 0.01)[0], strict=True))
    warned = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr

    assert state["/forceset/vasti_r/activation"] < state["/forceset/soleus_r/activation"] - 0.05
    assert "OpenSim ignores the activation time constants of vasti_r" in warned
