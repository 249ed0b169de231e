"""The costs in the reward, and what `evaluate` measures."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from osimrl import Simulator
from osimrl.model.opensim_api import opensim
from osimrl.tasks.config import load_environment
from osimrl.tasks.gait import GaitTask
from osimrl.tasks.gait_measures import GaitRecord
from osimrl.tasks.metabolism import BASAL_POWER, muscle_power

TENSE = {"human": np.full((8, 15), 0.6), "prosthesis": np.full((8, 2), 20)}


def started(count=8, **changes):
    changes = {f"reward.{key}": value for key, value in changes.items()}
    task = GaitTask(load_environment("amputee-level", changes=changes), count)
    task.reset(seed=0)
    return task


def test_costs_lower_the_papers_reward():
    plain, costly = started(), started(effort=2, impact=3)
    for task in (plain, costly):
        task.simulator.state[:, 18] -= 1.5  # a stamp

    paid, charged = plain.step(TENSE), costly.step(TENSE)

    activations = plain.signals[[name.startswith("activation") for name in plain.signal_names]]
    assert_allclose(paid.info["effort"], activations[:15].mean(axis=0), rtol=1e-5)
    assert paid.info["impact"].max() > 0.2
    expected = paid.reward * np.exp(-2 * paid.info["effort"]) - 3 * paid.info["impact"]
    assert_allclose(charged.reward, expected, rtol=1e-4)


def test_a_push_along_the_ground_is_an_impact_too():
    task = started()
    task.simulator.state[:, 17:19] += 3, -1.5  # a stamp that skids

    impact = task.step(TENSE).info["impact"]

    forces = task.simulator.forces().contacts / task.simulator.outline.weight
    left = np.array([place[2] < 0 for place in task.simulator.outline.contact_bodies.values()])
    feet = np.stack([forces[:, left].sum(axis=1), forces[:, ~left].sum(axis=1)])
    along, upward = np.clip(abs(feet[..., :2]) - [0.3, 1.2], 0, 3).sum(axis=0).T
    assert along.max() > 0.2
    assert_allclose(impact, along + upward, atol=1e-4)


def test_leg_width_scores_each_joint_by_itself():
    plain, strict = started(), started(leg_width=0.05)

    loose, tight = (task.step(TENSE).info["imitation_position"] for task in (plain, strict))

    scores = np.exp(-((plain.sensed.errors[[6, 8, 9, 10, 12, 13]] / 0.05) ** 2))
    assert_allclose(tight, loose * scores.mean(axis=0), rtol=1e-4)


def test_faded_imitation_leaves_the_goal_alone():
    task = started()
    task.imitation_left = 0.0

    outcome = task.step(TENSE)

    assert_allclose(outcome.reward, outcome.info["goal"], rtol=1e-6)


@pytest.mark.parametrize("backend", ["compiled", "opensim"])
def test_metabolic_power_is_that_of_opensims_probe(amputee, backend):
    simulator = Simulator(amputee, 1, backend, dtype="float64")
    controls = np.random.default_rng(0).uniform(0.02, 0.9, (1, 17)) * ([1] * 15 + [0, 0])
    simulator.step(controls[:, ::-1], 0.03)
    values = simulator.step(controls, 0.01)[0]

    model, probe = opensim.Model(str(amputee)), opensim.Bhargava2004MuscleMetabolicsProbe()
    model.addProbe(probe)
    for name in simulator.muscle_names:
        probe.addMuscle(name, 0.5, 40, 133, 74, 111)
    state = model.initSystem()
    for name, value in zip(simulator.state_names, values, strict=True):
        model.setStateVariableValue(state, name, value)
    model.realizeVelocity(state)
    model.setControls(state, opensim.Vector.createFromMat(controls[0]))
    model.realizeDynamics(state)

    power = muscle_power(simulator.outline.muscles, controls[:, :15], simulator.fibers()).sum()
    expected = probe.computeProbeInputs(state).get(0) - BASAL_POWER * simulator.outline.mass
    assert expected > 500 and power == pytest.approx(expected, rel=1e-5)


def test_measures_of_a_gait_that_is_known_on_paper():
    task = started(count=1)
    record, knee = GaitRecord(task), task.signal_names.index("torque.knee_actuator")
    for step in range(525):  # strides of 50 steps, with the left foot landing at step 20
        swing = np.sin(2 * np.pi * step / 50 + np.array([0, np.pi / 3]))
        task.age[:], task.simulator.state[0, :14], task.simulator.state[0, 17] = (
            step + 1,
            swing[0],
            1.5,
        )
        errors = np.zeros((28, 1))
        errors[task.walker.legs["knee"]] = swing[0] - swing[1]
        loads = [[1.1 * (step % 50 < 30)], [1.3 * ((step - 20) % 50 < 30)]]
        loads[0][0] += 500 * (step == 260)  # one spike does not count
        task.sensed = SimpleNamespace(
            errors=errors, terms={"effort": np.array([0.07])}, foot_loads=np.array(loads)
        )
        task.signals[knee] = 4 * (-1) ** step
        record.add(np.array([True]))

    measures = record.measures()

    del measures["cost_of_transport_j_kg_m"]
    assert measures == pytest.approx(
        {
            "hip_correlation": 1,
            "knee_correlation": 0.5,
            "ankle_correlation": 1,
            "mean_activation": 0.07,
            "speed_m_s": 1.5,
            "peak_ground_force_bw": 1.3,
            "step_symmetry": 20 / 30,
            "torque_jitter_nm": 8,
        },
        abs=1e-3,
    )
