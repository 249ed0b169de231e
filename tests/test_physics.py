"""Each stage of the physics against OpenSim, on states that nobody picked by hand."""

import numpy as np
import pytest
import tolerance
from linkage import Linkage
from numpy.testing import assert_allclose
from oracle import Twin, assert_rows_close

from osimrl.model.opensim_api import to_array


@pytest.fixture(scope="module", params=["amputee", "linkage"])
def twin(request, amputee, tmp_path_factory):
    if request.param == "amputee":
        return Twin(amputee)
    return Twin(Linkage.odd().save(tmp_path_factory.mktemp("linkage")))


@pytest.fixture(scope="module")
def states(twin):
    states = twin.random_states(64, seed=0, spread=1.1)  # some lie beyond the joints' ranges
    for index, coordinate in enumerate(twin.outline.coordinates):
        if not coordinate.angular:  # off the ground: test_contact.py covers that
            states[:, index] += np.linspace(-0.06, 0.06, 64) + (coordinate.name == "pelvis_ty")
    return states


def test_poses(twin, states):
    paths = [body.path for body in twin.mechanics.bodies]

    def ours(instant):
        poses = [instant.skeleton.body_pose(path) for path in paths]
        return np.ravel([p.translation for p in poses]), np.ravel([p.rotation for p in poses])

    def rotations(state):
        poses = [twin.component(path).getTransformInGround(state) for path in paths]
        return [pose.R().get(i, j) for pose in poses for i in range(3) for j in range(3)]

    def positions(state):
        return np.ravel(
            [to_array(twin.component(path).getPositionInGround(state)) for path in paths]
        )

    position, rotation = twin.traced(ours, states)

    assert_allclose(position, twin.opensim(positions, states), rtol=0, atol=tolerance.LENGTH_M)
    assert_allclose(rotation, twin.opensim(rotations, states), rtol=0, atol=tolerance.ROTATION)


def test_path_lengths(twin, states):
    muscles = [twin.component(muscle.path) for muscle in twin.mechanics.muscles]

    (lengths,) = twin.traced(
        lambda instant: [[instant.muscle(m)[0].value for m in twin.mechanics.muscles]], states
    )

    expected = twin.opensim(lambda state: [muscle.getLength(state) for muscle in muscles], states)
    assert_allclose(lengths, expected, rtol=0, atol=tolerance.LENGTH_M)


def test_moment_arms(twin, states):
    pairs = [(m, c.path) for m in twin.mechanics.muscles for c in twin.outline.coordinates]

    def ours(instant):
        return [[-instant.muscle(muscle)[0].slopes.get(joint, 0.0) for muscle, joint in pairs]]

    def theirs(state):
        return [twin.component(m.path).computeMomentArm(state, twin.component(c)) for m, c in pairs]

    (arms,) = twin.traced(ours, states[:24])

    assert_allclose(arms, twin.opensim(theirs, states[:24]), rtol=0, atol=tolerance.MOMENT_ARM_M)


def test_muscle_forces(twin, states):
    forces, expected = twin.both_tendon_forces(states)

    assert (expected == 0).any() and (expected > 300).any()  # slack and taut tendons both occur
    assert_allclose(forces, expected, rtol=tolerance.RELATIVE, atol=tolerance.FORCE_N)


def test_accelerations_and_all_other_rates(twin, states):
    ours, theirs = twin.both_rates(states)

    skeletal = 2 * len(twin.outline.coordinates)
    assert_rows_close(ours[:, :skeletal], theirs[:, :skeletal], tolerance.RELATIVE)
    assert_allclose(ours[:, skeletal:], theirs[:, skeletal:], rtol=1e-6, atol=1e-7)


def test_resting_fiber_lengths(twin):
    states = twin.random_states(32, seed=1, spread=0.3)

    assert_allclose(*twin.both_rests(states), rtol=0, atol=tolerance.FIBER_LENGTH_M)
