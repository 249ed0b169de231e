"""Millard's muscle against OpenSim. Its curves are tables, so the tolerances are wider."""

import numpy as np
import pytest
import tolerance
from numpy.testing import assert_allclose
from oracle import Twin, assert_rows_close

from osimrl import Simulator, UnsupportedModelError

ORDINARY = ("Thelen2003Muscle", "Millard2012EquilibriumMuscle"), ('"40600"', '"40500"')


@pytest.fixture(params=["amputee", "gait10dof18musc", "gait2392_millard2012muscle"])
def path(request, amputee, edited):
    if request.param == "amputee":  # as an older file, whose Thelen properties are passed over
        return edited(amputee, *ORDINARY)
    return (
        request.getfixturevalue("shared_data") / "models/opensim_models" / f"{request.param}.osim"
    )


def test_forces_rates_and_rest(path):
    twin = Twin(path)
    states = twin.random_states(48, seed=0, spread=0.4)
    states[:, twin.column("pelvis_ty/value")] = 2
    strengths = [muscle.optimal_force for muscle in twin.outline.muscles]
    skeletal = 2 * len(twin.outline.coordinates)

    forces, rest = twin.traced(
        lambda instant, _: [instant.tendon_forces(), instant.equilibrated()], states
    )
    ours, theirs = twin.both_rates(states)

    expected = twin.backend.forces(states.T)[0].T
    assert_allclose(forces / strengths, expected / strengths, rtol=0, atol=tolerance.SAMPLED_CURVE)
    assert_rows_close(ours[:, :skeletal], theirs[:, :skeletal], tolerance.SAMPLED_CURVE)
    assert_allclose(
        ours[:, skeletal:], theirs[:, skeletal:], rtol=0, atol=tolerance.SAMPLED_FIBER_SPEED_M_S
    )
    # By force, since a slack fibre rests equally well over a range of lengths.
    at_rest = [
        twin.backend.forces(each)[0].T / strengths
        for each in (rest.T, twin.backend.equilibrate(states.T))
    ]
    assert_allclose(*at_rest, rtol=0, atol=tolerance.SAMPLED_CURVE)


def test_a_trajectory(amputee, edited):
    path = edited(amputee, *ORDINARY)
    fast, exact = Simulator(path), Simulator(path, backend="opensim", accuracy=1e-5)
    controls = np.random.default_rng(0).uniform(0.02, 0.3, (20, 17)) * ([1] * 15 + [0.05] * 2)

    errors = [(fast.step(each, 0.01) - exact.step(each, 0.01))[0, 6:14] for each in controls]

    assert np.degrees(np.sqrt(np.mean(np.square(errors)))) < tolerance.TRAJECTORY_RMS_DEG


def test_a_rigid_tendon_is_refused_by_name(amputee, edited):
    rigid = "<ignore_tendon_compliance>true</ignore_tendon_compliance>"
    path = edited(amputee, *ORDINARY, ('name="vasti_r">', f'name="vasti_r">{rigid}'))

    with pytest.raises(UnsupportedModelError, match=r"ignore_tendon_compliance \(vasti_r\)"):
        Simulator(path)
