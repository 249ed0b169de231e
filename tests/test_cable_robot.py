"""The cable robot against closed-form equations and OpenSim, and its controller's promises."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import osimrl
from osimrl import InputError, Simulator
from osimrl.files import bundled
from osimrl.model.loader import LoadedModel
from osimrl.model.opensim_api import opensim, to_array
from osimrl.simulator.equations import Equations
from osimrl.studies.cable_robot import INTEGRAL
from osimrl.tasks.cable import CableTask
from osimrl.tasks.cable_control import allocated_tensions
from osimrl.tasks.cable_trials import CableTrials, NoResidual
from osimrl.tasks.config import load_environment
from osimrl.tasks.environment_file import Cables

ROBOT = bundled("models") / "cable-robot.osim"
LENGTHS, CENTRES = np.array([0.45, 0.35, 0.21]), np.array([0.195, 0.152, 0.105])
MASSES, INERTIAS = np.array([7.5, 3.5, 2.2]), np.array([0.158, 0.039, 0.016])
ANCHORS, GRAVITY = np.array([0.05, 0.45, 0.55]) + 1.2j, 9.80665
CALM = {"noise.power": 0, "uncertainty.mass_factor": 1}

RANDOM = np.random.default_rng(0)
ANGLES = np.radians(RANDOM.uniform([0, -120, 45], [80, 0, 110], (12, 3)))
SPEEDS = RANDOM.normal(0, 2, (12, 3))


def points(angles, along):
    """A point on each link as a complex number, and its slope in each joint's angle."""
    turned = np.exp(1j * np.cumsum(angles))
    joints = np.concatenate([[0], np.cumsum(LENGTHS * turned)[:-1]])
    places = joints + along * turned
    return places, np.tril(1j * (places[:, None] - joints))


def closed_form(angles, speeds):
    _, slopes = points(angles, CENTRES)
    spins = np.tril(np.ones((3, 3)))
    mass = (slopes.conj().T * MASSES @ slopes).real + spins.T * INERTIAS @ spins
    inward = -(np.cumsum(speeds) ** 2) * np.exp(1j * np.cumsum(angles))
    accelerations = np.concatenate([[0], np.cumsum(LENGTHS * inward)[:-1]]) + CENTRES * inward
    bias = (slopes.conj().T @ (MASSES * (accelerations + 1j * GRAVITY))).real
    cuffs, cuff_slopes = points(angles, LENGTHS / 2)
    return mass, bias, (cuff_slopes.conj().T * np.sign(ANCHORS - cuffs)).real


def trials(episodes=4, backend="compiled", **changes):
    return CableTrials(load_environment("cable-robot", None, changes), episodes, backend)


def alone(**changes):
    each = trials(**changes)
    return each.play(NoResidual(each.task), 0)


class Constant(NoResidual):
    def __init__(self, task, torque):
        self._actions = {"residual": np.tile(torque, (task.count, 1))}


def test_the_terms_match_closed_form_equations():
    terms = Equations(ROBOT)(ANGLES, SPEEDS)

    for row, state in enumerate(zip(ANGLES, SPEEDS, strict=True)):
        mass, bias, cables = closed_form(*state)
        assert_allclose(terms.mass[row], mass, atol=1e-9)
        assert_allclose(terms.bias[row], bias, atol=1e-9)
        assert_allclose(terms.actuation[row], np.hstack([np.eye(3), cables]), atol=1e-9)


def test_the_terms_match_opensim():
    terms, loaded = Equations(ROBOT)(ANGLES, SPEEDS), LoadedModel(ROBOT)
    model, state = loaded.model, loaded.state
    coordinates, cables = list(model.getCoordinateSet()), loaded.components(opensim.PathActuator)

    for row, (angles, speeds) in enumerate(zip(ANGLES, SPEEDS, strict=True)):
        for coordinate, angle, speed in zip(coordinates, angles, speeds, strict=True):
            coordinate.setValue(state, angle)
            coordinate.setSpeedValue(state, speed)
        model.realizeAcceleration(state)
        mass = opensim.Matrix()
        model.getMatterSubsystem().calcM(state, mass)

        assert_allclose(terms.mass[row], mass.to_numpy(), atol=1e-9)
        assert_allclose(terms.bias[row], -mass.to_numpy() @ to_array(state.getUDot()), atol=1e-8)
        arms = [[cable.computeMomentArm(state, each) for cable in cables] for each in coordinates]
        assert_allclose(terms.actuation[row, :, 3:], arms, atol=1e-8)


@pytest.mark.parametrize("gains", [{}, INTEGRAL], ids=["plain", "integral"])
def test_the_baselines_gains_are_the_fastest_with_a_peak_sensitivity_of_two(gains):
    own = load_environment("cable-robot", None, gains).settings
    period, z = own.episode.control_period, np.exp(1j * np.linspace(1e-3, np.pi, 2000))

    def peak(faster):
        gains = own.controller
        position = gains.stiffness * faster**2 + gains.integral * faster**3 * period * z / (z - 1)
        loop = position * period**2 * (z + 1) / (2 * (z - 1) ** 2)
        return abs(1 / (1 + loop + gains.damping * faster * period / (z - 1))).max()

    assert peak(1.0) <= 2.001 < peak(1.03)


@pytest.mark.parametrize("drive", ["joints", "cables"])
def test_computed_torque_is_exact_on_its_own_model(drive):
    tracked = alone(episodes=1, drive=drive, **CALM)

    assert tracked.errors.max() < 2e-5 and not tracked.infeasible.any()
    assert_allclose(tracked.wanted_tips[0, -1], tracked.wanted_tips[0, 0], atol=1e-3)
    assert np.ptp(tracked.wanted_tips[0, :, 0]) == pytest.approx(0.2, abs=1e-3)


def test_heavier_segments_sag_as_the_equations_say_and_only_in_their_window():
    tracked, reference = alone(episodes=1, **{"noise.power": 0}), trials().task.references[0]

    mass, weight, _ = closed_form(reference[300, 0], 0 * reference[300, 1])
    sag = np.linalg.solve(mass, 0.1 * weight) / 2500
    assert_allclose(reference[300, 0] - tracked.angles[0, 299], sag, rtol=0.05, atol=2e-5)
    assert tracked.errors[0, :100].max() < 2e-5 > tracked.errors[0, 550:].max()


def test_the_noise_has_its_power_and_window_and_is_shared_by_paired_runs():
    task = trials(400).task
    task.reset(seed=0)
    first, second = (alone(**{"uncertainty.mass_factor": 1}) for _ in range(2))

    assert task.noise.var() == pytest.approx(0.1 / 0.5, rel=0.03)
    assert first.errors[:, :500].max() < 2e-5 < first.errors[:, 505:900].mean() / 10
    assert (first.errors == second.errors).all() and (first.errors[0] != first.errors[1]).any()


def test_the_residual_is_bounded():
    each = trials(1, **CALM)

    most, more = (each.play(Constant(each.task, [torque, 0, 0]), 0) for torque in (5.0, 50.0))

    assert (most.angles == more.angles).all() and most.errors.mean() > 1e-4


@pytest.mark.parametrize("torque", [[5, -5, 5], [-5, 5, -5]])
def test_the_filter_keeps_the_worst_residual_within_the_limits(torque):
    def violations(filtered):
        each = trials(32, **{"path.kind": "random", "controller.limit_filter": filtered})
        return each.play(Constant(each.task, torque), 0).violations.sum()

    assert violations(True) == 0 and violations(False) > 0


@given(st.lists(st.floats(-60, 60), min_size=3, max_size=3), st.integers(0, 11))
def test_no_tensions_within_the_bounds_come_nearer_to_the_torque(torque, pose):
    jacobian, torque = closed_form(ANGLES[pose], SPEEDS[pose])[2], np.array(torque)

    (tensions,), (missed,) = allocated_tensions(Cables(), jacobian[None], torque[None])

    assert tensions.min() >= 2 - 1e-9 and tensions.max() <= 300 + 1e-9
    assert missed == pytest.approx(np.linalg.norm(jacobian @ tensions - torque))
    others = np.clip(tensions + np.random.default_rng(0).normal(0, 3, (200, 3)), 2, 300)
    assert np.linalg.norm(others @ jacobian.T - torque, axis=1).min() >= missed - 1e-6


def test_a_torque_beyond_the_cables_is_reported_and_they_still_pull():
    task = trials(1, drive="cables", **CALM, **{"cables.max_tension": 30}).task
    task.reset(seed=0)

    info = task.step({"residual": np.zeros((1, 3))}).info

    assert info["infeasible"][0] and info["torque_shortfall_nm"][0] > 0.5
    assert task.tensions.max() == pytest.approx(30) and task.tensions.min() >= 2


def own_path(tmp_path, lines, name="path.csv"):
    (tmp_path / name).write_text("\n".join(lines))
    return load_environment("cable-robot", None, {"path.file": str(tmp_path / name)} | CALM)


def line_rows(separator=","):
    times = np.arange(0, 4.01, 0.02)
    rows = np.column_stack([times + 2, 0.7 + 0.1 * np.sin(times), 0.2 + 0.02 * times])
    return rows, [separator.join(f"{x:.5f}" for x in row) for row in rows]


def test_a_users_path_is_followed_and_goes_into_the_export(tmp_path):
    rows, lines = line_rows(";")
    environment = own_path(tmp_path, ["My path", "Time;X;Y", *(x.replace(".", ",") for x in lines)])
    osimrl.export(environment, tmp_path / "out")
    (tmp_path / "path.csv").unlink()

    each = CableTrials(load_environment(tmp_path / "out" / "environment.toml"), 1, "compiled")

    assert_allclose(each.play(NoResidual(each.task), 0).tips[0, 1::2, :2], rows[1:, 1:], atol=5e-4)


def test_a_users_path_may_be_joint_angles(tmp_path):
    rows = [f"{t}\t{30 + 5 * t}\t{-60 - t}\t80" for t in range(5)]
    lines = ["inDegrees=yes", "endheader", "time\thip\tknee\tankle", *rows]

    task = CableTask(own_path(tmp_path, lines, "path.mot"), 1)

    assert_allclose(np.degrees(task.references[0, -1, :2]), [[50, -64, 80], [5, -1, 0]], atol=1e-6)
    with pytest.raises(InputError, match=r"at 3 s the hip is out of reach, at 95.0"):
        CableTask(
            own_path(tmp_path, [line.replace("\t45", "\t95") for line in lines], "path.mot"), 1
        )


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("3.06,1.2,0.2", r"path.csv: the point \(1.200, 0.200\) at 3.06 s is out of reach"),
        ("3.06,700,200", "must be in m"),
    ],
)
def test_a_point_out_of_reach_is_named_by_its_time(tmp_path, row, message):
    _, lines = line_rows()
    lines[53] = row

    with pytest.raises(InputError, match=message):
        CableTask(own_path(tmp_path, ["time,x,y", *lines]), 1)


@pytest.mark.parametrize(("backend", "episodes"), [("compiled", 10), ("opensim", 2)])
def test_the_shipped_residual_removes_most_of_the_error(backend, episodes):
    scores = osimrl.evaluate("cable-robot", backend=backend, episodes=episodes)

    assert scores["rms_error_m"] < 0.29 * scores["ctc_rms_error_m"]
    assert scores["limit_violations"] == 0


def test_the_shipped_residual_does_not_chatter():
    assert osimrl.evaluate("cable-robot", changes=CALM, episodes=1)["residual_change_nm"] < 0.02


@pytest.mark.parametrize(
    "path", [{"path.kind": "circle"}, {"path.kind": "random", "path.seed": 77}]
)
def test_the_shipped_residual_keeps_the_limits_on_other_paths(path):
    scores = osimrl.evaluate("cable-robot", changes=path, episodes=32)

    assert scores["limit_violations"] == 0 and scores["error_reduction"] > 0.5


def test_the_back_ends_agree_on_the_tip():
    ours, theirs = (
        Simulator(ROBOT, 1, backend, max_step=0.001) for backend in ("compiled", "opensim")
    )

    tips = [points(angles, LENGTHS)[0][-1] for angles in ANGLES]

    for sim in (ours, theirs):
        assert_allclose(sim.marker_positions("tip", ANGLES) @ [1, 1j, 0], tips, atol=1e-6)
