"""The files in models/, contact/ and motions/."""

import subprocess
import sys

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracle import Twin, assert_rows_close

from osimrl import InputError, terrain
from osimrl.files import bundled
from osimrl.model.contact_files import read_mesh
from osimrl.model.loader import LoadedModel
from osimrl.motion.cycle import read_cycle
from osimrl.motion.retarget import Landmarks, fit_to_stairs, height_above
from osimrl.simulator.reference import OpenSimBackend


@pytest.fixture(scope="module")
def twin(amputee):
    return Twin(amputee)


def test_plain_opensim_loads_it_without_a_warning(amputee, tmp_path):
    code = "import opensim, sys; opensim.Model(sys.argv[1]).initSystem()"

    result = subprocess.run(
        [sys.executable, "-c", code, amputee],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=True,
    )

    assert "Loaded model" in result.stdout
    assert "[warning]" not in result.stdout and "[error]" not in result.stdout and not result.stderr


def test_its_dynamics_equal_the_published_files(twin, shared_data):
    real = LoadedModel(shared_data / "models" / "OS4_gait14dof15musc_2act_LTFP_VR_DynAct.osim")
    names, backend = twin.outline.state_names, OpenSimBackend(real, 1e-6)
    states, controls = twin.random_states(64, seed=0, spread=1.1), twin.random_controls(64, seed=0)
    states[:, twin.column("pelvis_ty/value")] = 2  # in the air, since the contact is ours

    def real_rates(values, levels):
        real.set_controls(levels)
        real.model.realizeAcceleration(state := backend.load_state(values))
        return [real.model.getStateVariableDerivativeValue(state, name) for name in names]

    assert real.outline.state_names == names and real.outline.controls == twin.outline.controls
    assert real.outline.coordinates == twin.outline.coordinates
    ours = twin.opensim(
        lambda s: [twin.model.getStateVariableDerivativeValue(s, n) for n in names],
        states,
    )
    assert_rows_close(ours, np.array(list(map(real_rates, states, controls))), 1e-12)


@given(rise=st.floats(0.02, 0.3), run=st.floats(0.1, 0.6), count=st.integers(1, 40))
def test_stairs_are_a_closed_solid_of_the_right_volume(rise, run, count):
    mesh = terrain.stairs(rise, run, count)

    solid = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)
    assert solid.is_volume
    side = rise * run * count * (count + 1) / 2 + terrain.APRON * rise * count
    side += terrain.THICKNESS * (2 * terrain.APRON + run * count)
    assert solid.volume == pytest.approx(side * terrain.WIDTH)
    assert abs(mesh.centroids[:, 2]).min() > 1.9  # the terrain's own springs are out of the way


def test_impossible_stairs_are_refused():
    with pytest.raises(InputError, match=r"rise=-0\.1"):
        terrain.stairs(rise=-0.1)


@pytest.mark.parametrize("name", ["level", "stairs"])
def test_the_mesh_files_are_the_generators_defaults(name):
    assert_allclose(
        read_mesh(bundled("contact") / f"{name}.obj").triangles, getattr(terrain, name)().triangles
    )


def feet_in(cycle, twin, profile):
    """Over one cycle: poses, the spheres' centres, and their clearances."""
    poses = cycle.at(np.linspace(0, 1, 400, endpoint=False))[0]
    landmarks = Landmarks(twin.mechanics)
    centres = landmarks(poses)[1]
    for limit in twin.mechanics.limits:
        angles = poses[:, twin.outline.state_names.index(f"{limit.coordinate}/value")]
        assert limit.lower_limit < angles.min() and angles.max() < limit.upper_limit
    return centres, height_above(profile, centres) - landmarks.radii


@pytest.mark.parametrize("speed", ["very_slow", "slow", "free", "fast", "very_fast"])
def test_level_cycles_keep_a_foot_on_the_ground(twin, speed):
    cycle = read_cycle(bundled("motions") / f"level_{speed}.mot", twin.outline.coordinates)

    _, clearances = feet_in(cycle, twin, [(-5, 0), (5, 0)])

    assert clearances.min() > -0.02 and clearances.min(axis=1).max() < 0.002


@pytest.mark.parametrize(("rise", "run"), [(0.17, 0.30), (0.12, 0.34)])
def test_the_stair_cycle_lands_on_the_treads_and_clears_the_nosings(twin, rise, run):
    cycle = read_cycle(bundled("motions") / "stairs_up.mot", twin.outline.coordinates)
    if rise != 0.17:
        cycle = fit_to_stairs(cycle, twin.mechanics, rise, run)

    centres, clearances = feet_in(cycle, twin, terrain.stairs_profile(rise, run, 8))

    assert_allclose(cycle.stride[3:6], [2 * run, 2 * rise, 0], atol=1e-6)
    assert clearances.min() > -0.015
    for toe, start, tread in ((1, 0, 2), (4, 200, 3)):
        stance, swing = slice(start + 10, start + 200), (np.arange(270, 370) + start) % 400
        assert clearances[stance, toe].max() < 0
        assert_allclose(centres[stance, toe, 1], tread * rise + 0.025, atol=0.015)
        assert np.ptp(centres[stance, toe, 0]) < 0.01  # it does not slide
        assert 0.4 * run < centres[stance, toe, 0].mean() - (tread - 1) * run < run - 0.05
        assert clearances[swing, toe - 1 : toe + 2].min() > 0.03
