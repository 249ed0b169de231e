"""Parameters that differ across a batch."""

import numpy as np
import pytest
import tolerance
from numpy.testing import assert_allclose, assert_array_equal
from oracle import Twin, assert_rows_close

from osimrl import InputError, Simulator
from osimrl.compiler import cache

BOTH = pytest.mark.parametrize("backend", ["compiled", "opensim"])
CONTROLS = np.array([0.4] * 15 + [0.02] * 2)


def test_every_factor_acts_as_in_opensim(amputee):
    twin = Twin(amputee)
    states = twin.random_states(6, seed=0, spread=0.05)
    states[:, twin.column("pelvis_ty/value")] = 0.92
    factors = np.random.default_rng(0).uniform(0.5, 1.5, (6, len(twin.outline.parameters)))

    ours, theirs = twin.both_rates(states, factors)

    assert_rows_close(ours, theirs, tolerance.RELATIVE)
    assert not np.allclose(twin.both_rates(states)[1], theirs, rtol=0.01)


@BOTH
@pytest.mark.parametrize(
    ("pattern", "edits"),
    [
        ("max_isometric_force.abd_*", [(">4460.290481<", ">2230.1452405<")]),
        ("optimal_force.*", [("<optimal_force>300<", "<optimal_force>150<")]),
        ("friction.*", [("_friction>0.8<", "_friction>0.4<")]),
        (
            "mass.pelvis",
            [(">11.777<", ">5.8885<"), ("0.1028 0.0871 0.0579", ".0514 .04355 .02895")],
        ),
    ],
)
def test_a_factor_equals_an_edit_of_the_file(amputee, edited, backend, pattern, edits):
    def after_a_while(simulator):
        simulator.state[:, 4], simulator.state[:, 17] = 0.935, 0.5  # sliding on the ground
        return simulator.step(CONTROLS, 0.02)[:, :28]

    options = {"backend": backend, "dtype": "float64", "max_step": 1e-3, "accuracy": 1e-6}
    varied = Simulator(amputee, 3, **options)
    varied.vary(pattern, [1, 0.5, 1])
    same, halved, same_again = after_a_while(varied)

    assert_allclose(
        halved, after_a_while(Simulator(edited(amputee, *edits), **options))[0], atol=1e-5
    )
    assert_array_equal(same, same_again)
    assert abs(halved - same).max() > 1e-3


def test_varying_compiles_nothing(amputee, monkeypatch):
    simulator = Simulator(amputee, 4)
    monkeypatch.setattr(cache, "compile_graph", None)

    simulator.vary("*", np.random.default_rng(0).uniform(0.5, 1, simulator.parameters.shape))

    assert len(np.unique(simulator.step(CONTROLS, 0.01), axis=0)) == 4


@BOTH
def test_weakness_leaves_passive_force_alone(with_muscles, backend):
    rigid = "".join(
        f"<ignore_{x}>true</ignore_{x}>" for x in ("tendon_compliance", "activation_dynamics")
    )
    simulator = Simulator(with_muscles("Millard2012EquilibriumMuscle", rigid), 2, backend)
    knee, vasti = simulator.state_names.index("/jointset/knee_r/knee_angle_r/value"), 7
    simulator.vary("active_force.vasti_r", [1, 0.4])
    states = simulator.state.copy()
    states[:, knee] = -1.9  # stretched

    full, idle = (
        simulator.forces(states, np.full(17, level), simulator.parameters).tendons[:, vasti]
        for level in (1.0, 0.0)
    )

    assert idle[0] == idle[1] > 0.03 * full[0]
    assert (full[1] - idle[1]) / (full[0] - idle[0]) == pytest.approx(0.39 / 0.99, rel=1e-4)


def test_a_weak_muscle_moves_the_same_on_both_back_ends(amputee):
    states = []
    for backend in ("compiled", "opensim"):
        simulator = Simulator(amputee, 2, backend)
        simulator.vary("active_force.*_r", [1, 0.3])
        states.append(np.degrees(simulator.step(CONTROLS, 0.05)[:, 6:14]))

    assert_allclose(*states, atol=0.3)
    assert abs(states[0][0] - states[0][1]).max() > 1


def test_impossible_factors_are_refused_and_change_nothing(amputee):
    simulator = Simulator(amputee, 2)

    for pattern, factors, message in [
        ("mass.pelvs", 1, "Did you mean 'mass.pelvis'"),
        ("mass.*", [1, 0], "mass.pelvis is 0, but must be positive"),
        ("friction.*", -1, "cannot be negative"),
        ("active_force.vasti_r", 1.2, "raise its max_isometric_force"),
        ("mass.*", [1, np.nan], "must be finite"),
        ("mass.*", [1, 1, 1], "must have shape"),
    ]:
        with pytest.raises(InputError, match=message):
            simulator.vary(pattern, factors)
    with pytest.raises(ValueError, match="read-only"):
        simulator.parameters[0, 0] = 2
    assert (simulator.parameters == 1).all()
