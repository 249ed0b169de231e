import numpy as np
import pytest
from numpy.testing import assert_allclose

from osimrl import InputError, read_motion
from osimrl.files import bundled
from osimrl.model.loader import LoadedModel
from osimrl.model.opensim_api import opensim
from osimrl.motion.cycle import Cycle, as_cycle

pytestmark = pytest.mark.filterwarnings("ignore:.*(states no unit|says nRows)")


def motion_from(tmp_path, text, **options):
    (tmp_path / "walk.mot").write_text(text)
    return read_motion(tmp_path / "walk.mot", **options)


def test_opensim_reads_our_files_as_we_do():
    path = bundled("motions") / "stairs_up.mot"
    table, motion = opensim.TimeSeriesTable(str(path)), read_motion(path)

    assert list(table.getColumnLabels()) == list(motion)
    assert_allclose(table.getMatrix().to_numpy(), np.transpose(list(motion.values())))
    assert_allclose(table.getIndependentColumn(), motion.time)


@pytest.mark.parametrize("header", ["walk\nnRows=1\ninDegrees=yes\nendheader\n", ""])
def test_degrees_become_radians_and_metres_stay(tmp_path, header):
    motion = motion_from(
        tmp_path, f"{header}time\tKnee_angle_r\tpelvis_tx\n0\t-90\t1\n0.1\t-45\t20\n"
    )

    assert_allclose(motion["knee_angle_r"], [-np.pi / 2, -np.pi / 4])
    assert motion["pelvis_tx"].tolist() == [1, 20]


def test_an_unclear_unit_is_refused_until_it_is_stated(tmp_path):
    text = "time,knee_angle_r\n0,-2.5\n1,2.5\n"

    with pytest.raises(InputError, match="degrees or in radians"):
        motion_from(tmp_path, text)
    assert motion_from(tmp_path, text, degrees=False)["knee_angle_r"][0] == -2.5


def test_a_real_recording_with_a_wrong_row_count(shared_data):
    folder = shared_data / "motions" / "rug_imitation"
    stored, plain = read_motion(folder / "Stairs_Up_RAD.mot"), read_motion(folder / "stairs_up.csv")

    assert len(stored.time) == 400
    assert_allclose(stored["knee_angle_r"], plain["knee_angle_r"], atol=1e-6)


def test_a_cycle_repeats_with_its_stride():
    time = np.linspace(3, 5, 60)
    poses = np.column_stack([np.sin(np.pi * (time - 3)), 0.7 * (time - 3)])

    positions, speeds = Cycle.from_samples(time, poses, np.array([0, 1.4])).at(
        np.array([2.25, 3.0])
    )

    assert_allclose(positions, [[1, 3.15], [0, 4.2]], atol=1e-4)
    assert_allclose(speeds, [[0, 0.7], [np.pi, 0.7]], atol=1e-3)


def test_only_one_whole_stride_is_a_cycle(amputee):
    motion = read_motion(bundled("motions") / "level_free.mot")
    poses, coordinates = np.transpose([*motion.values()]), LoadedModel(amputee).outline.coordinates
    twice = np.vstack([poses[:-1], poses + poses[-1] - poses[0]])

    assert as_cycle(motion.time, poses, coordinates).duration == motion.time[-1]
    assert as_cycle(motion.time[:50], poses[:50], coordinates) is None
    assert as_cycle(np.arange(201) / 100, twice, coordinates) is None


def test_speeds_and_forces_have_no_say_in_the_unit(tmp_path):
    text = "time,knee_angle_r,knee_angle_r_speed,ground_force_vy\n0,-1,8,700\n1,0,-8,0\n"

    with pytest.warns(UserWarning, match="read as radians"):
        assert motion_from(tmp_path, text)["knee_angle_r"][0] == -1
    in_degrees = motion_from(tmp_path, f"inDegrees=yes\n{text}")
    assert in_degrees["knee_angle_r_speed"][0] == np.radians(8)
    assert in_degrees["ground_force_vy"][0] == 700


def test_a_header_that_the_angles_contradict_is_refused(tmp_path):
    with pytest.raises(InputError, match="says inDegrees=no, but knee_angle_r reaches 60"):
        motion_from(tmp_path, "inDegrees=no\ntime,knee_angle_r\n0,-60\n1,0\n")


def test_a_coordinates_name_finds_its_state(tmp_path):
    text = "inDegrees=no\ntime\t/jointset/knee_r/knee_angle_r/value\n0\t-1\n1\t0\n"

    assert motion_from(tmp_path, text)["knee_angle_r"].tolist() == [-1, 0]
