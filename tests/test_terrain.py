"""The ground meshes, and the gait cycles that are fitted to them."""

import numpy as np
import pytest
import tolerance
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracle import Twin, assert_rows_close

from osimrl import InputError, read_motion, terrain
from osimrl.files import bundled
from osimrl.model.contact_files import read_mesh
from osimrl.motion.cycle import as_cycle
from osimrl.motion.footwork import plan_footholds
from osimrl.motion.landmarks import Landmarks
from osimrl.motion.profile import Profile
from osimrl.motion.retarget import fit_to_slope, fit_to_stairs, fit_to_track
from osimrl.tasks.config import load_environment
from osimrl.tasks.gait import GaitTask

SIGNS = st.sampled_from([-1, 1])


def is_solid(mesh):
    shape = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)
    return shape.is_volume and shape.area_faces.min() > 0


@given(rise=st.floats(0.02, 0.3), sign=SIGNS, run=st.floats(0.1, 0.6), count=st.integers(1, 40))
def test_stairs_are_a_closed_solid_with_each_tread_at_its_height(rise, sign, run, count):
    mesh, treads = terrain.stairs(sign * rise, run, count), np.arange(-1, count)

    assert is_solid(mesh)
    heights = Profile.of(mesh).height((treads + 0.5) * run)
    assert_allclose(heights, (treads + 1) * sign * rise, atol=1e-9)
    assert abs(mesh.centroids[:, 2]).min() > 1.9  # the terrain's own springs are out of the way


@given(slope=st.floats(-30, 30))
def test_a_ramp_has_its_slope(slope):
    mesh = terrain.ramp(slope, 8)

    assert is_solid(mesh)
    assert Profile.of(mesh).height(5.0) == pytest.approx(5 * np.tan(np.radians(slope)), abs=1e-9)


@given(height=st.floats(0.01, 0.2), seed=st.integers(0, 1000))
def test_rough_ground_spans_its_height_in_both_directions(height, seed):
    mesh = terrain.uneven(height, 20, seed)
    x = np.linspace(0, 19, 2000)
    lines = np.array([Profile.of(mesh, z).height(x) for z in (-1, -0.5, 0, 0.5, 1)])

    assert is_solid(mesh)
    assert 0.85 * height < np.ptp(lines) <= height
    assert np.ptp(lines, axis=0).mean() > 0.3 * height
    assert_array_equal(mesh.vertices, terrain.uneven(height, 20, seed).vertices)
    assert not np.array_equal(mesh.vertices, terrain.uneven(height, 20, seed + 1).vertices)


def test_each_track_of_a_course_has_its_own_stairs_and_slope():
    course = load_environment("amputee-course", changes={"terrain.tracks": 12})
    profiles = [Profile.of(course.mesh, z) for z in course.settings.terrain.middles]
    rises = [np.diff(each.y).max() for each in profiles]
    descents = [np.diff(each.y).argmin() for each in profiles]
    slopes = [(np.diff(p.y) / np.diff(p.x))[k] for p, k in zip(profiles, descents, strict=True)]

    assert is_solid(course.mesh)
    assert 0.1 <= min(rises) < 0.13 and 0.17 < max(rises) <= 0.2
    assert -12 <= np.degrees(np.arctan(min(slopes))) < -9 < np.degrees(np.arctan(max(slopes))) <= -4


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: terrain.stairs(rise=0), "rise=0"),
        (lambda: terrain.ramp(45), "slope_deg=45"),
        (lambda: terrain.uneven(length=1e9), "length"),
    ],
)
def test_impossible_ground_is_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()


@pytest.mark.parametrize("name", ["level", "stairs"])
def test_the_mesh_files_are_the_generators_defaults(name):
    stored = read_mesh(bundled("contact") / f"{name}.obj")

    assert_allclose(stored.triangles, getattr(terrain, name)().triangles)


@pytest.mark.parametrize("name", ["ramp", "ramp-down", "stairs-down", "uneven"])
def test_contact_on_each_terrain_is_opensims(name, amputee):
    task = GaitTask(load_environment(f"amputee-{name}"), 48)
    task.reset(seed=0)
    twin = Twin(amputee, task.environment.mesh)

    forces, expected = twin.both_contact_forces(task.simulator.state.astype(float))

    loads = expected[:, 1::3].sum(axis=1) / twin.outline.weight
    assert 0.3 < np.median(loads) < 1.5 and loads.max() < 4  # it starts on the ground, not in it
    assert_rows_close(forces, expected, tolerance.RELATIVE)


@pytest.fixture(scope="module")
def landmarks(amputee):
    return Landmarks(Twin(amputee).mechanics)


def bundled_cycle(name, landmarks):
    motion = read_motion(bundled("motions") / f"{name}.mot")
    poses = np.column_stack([motion[each] for each in landmarks.names])
    return as_cycle(motion.time, poses, landmarks.mechanics.outline.coordinates)


def feet_in(poses, landmarks, mesh):
    """The spheres' centres and their clearances, in poses that must be within the joint limits."""
    centres, mechanics = landmarks(poses)[1], landmarks.mechanics
    for limit in mechanics.limits:
        angles = poses[:, mechanics.outline.state_names.index(f"{limit.coordinate}/value")]
        assert limit.lower_limit < angles.min() and angles.max() < limit.upper_limit
    return centres, Profile.of(mesh).clearance(centres) - landmarks.radii


PHASES = np.linspace(0, 1, 400, endpoint=False)


@pytest.mark.parametrize(
    ("name", "slope", "refit"),
    [
        *(
            (f"level_{each}", 0, False)
            for each in ("very_slow", "slow", "free", "fast", "very_fast")
        ),
        ("ramp_up", 7.5, False),
        ("ramp_down", -7.5, False),
        ("ramp_up", 12, True),
    ],
)
def test_cycles_keep_a_foot_on_an_even_slope(landmarks, name, slope, refit):
    cycle = bundled_cycle(name, landmarks)
    if refit:
        cycle = fit_to_slope(cycle, landmarks, np.tan(np.radians(slope)))

    _, clearances = feet_in(cycle.at(PHASES)[0], landmarks, terrain.ramp(slope))

    assert clearances.min() > -0.02 and clearances.min(axis=1).max() < 0.002


@pytest.mark.parametrize(("rise", "run"), [(0.17, 0.30), (0.12, 0.34), (-0.17, 0.30)])
def test_a_stair_cycle_lands_on_the_treads_and_clears_the_nosings(landmarks, rise, run):
    cycle = bundled_cycle("stairs_up" if rise > 0 else "stairs_down", landmarks)
    if abs(rise) != 0.17:
        cycle = fit_to_stairs(cycle, landmarks, rise, run)

    centres, clearances = feet_in(cycle.at(PHASES)[0], landmarks, terrain.stairs(rise, run, 8))

    assert_allclose(cycle.stride[3:6], [2 * run, 2 * rise, 0], atol=1e-6)
    assert clearances.min() > -0.015
    for toe, start, tread in ((1, 0, 2), (4, 200, 3)):
        stance, swing = slice(start + 10, start + 200), (np.arange(270, 370) + start) % 400
        assert clearances[stance, toe].max() < 0
        assert_allclose(centres[stance, toe, 1], tread * rise + 0.025, atol=0.015)
        assert np.ptp(centres[stance, toe, 0]) < 0.01  # it does not slide
        assert 0.4 * run < centres[stance, toe, 0].mean() - (tread - 1) * run < run - 0.025
        assert clearances[swing, toe - 1 : toe + 2].min() > (0.03 if rise > 0 else 0.02)


def approach_and_stairs(distance, rise):
    flight = terrain.stair_rows(terrain.Row(distance, 0), rise, 0.3, 5)
    return terrain.solid([terrain.Row(-2, 0), *flight, terrain.Row(distance + 4, 5 * rise)])


@given(distance=st.floats(2, 4), rise=st.floats(0.1, 0.2))
def test_footholds_take_each_stair_with_the_whole_foot(distance, rise):
    profile = Profile.of(approach_and_stairs(distance, rise))

    toes, gaits = plan_footholds(profile, np.array([[0.57, 0], [0.3, 0.17]]), foot_length=0.17)

    assert_allclose(profile.height(toes + 0.04), profile.height(toes - 0.18))
    assert_allclose(np.unique(profile.height(toes).round(6)), rise * np.arange(6), atol=1e-6)
    assert gaits[0] == gaits[-1] == 0 and 4 <= gaits.sum() <= 6


def test_a_track_walks_up_to_the_stairs_and_climbs_them(landmarks):
    mesh = approach_and_stairs(2.6, 0.15)
    cycles = [bundled_cycle(name, landmarks) for name in ("level_slow", "stairs_up")]

    track = fit_to_track(cycles, landmarks, Profile.of(mesh))

    _, clearances = feet_in(track.poses, landmarks, mesh)
    assert clearances.min() > -0.02 and clearances.min(axis=1).max() < 0.005
    assert track.poses[-1, 4] - track.poses[0, 4] == pytest.approx(0.75, abs=0.06)
