"""From recordings, as their owners saved them, to references."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from osimrl import InputError, make_reference, read_motion
from osimrl.files import bundled
from osimrl.model.opensim_api import opensim, to_array
from osimrl.motion import inverse_kinematics
from osimrl.motion.files import Motion
from osimrl.motion.markers import NAMES, read_markers
from osimrl.tasks.config import load_environment
from osimrl.tasks.gait import GaitTask

pytestmark = pytest.mark.filterwarnings("ignore:.*(states no unit|says nRows)")
SAGITTAL = [f"{joint}_{s}" for joint in ("hip_flexion", "knee_angle", "ankle_angle") for s in "rl"]


def walk(strides, name="level_free"):
    """The bundled cycle several times over, from the middle of a stride."""
    cycle = read_motion(bundled("motions") / f"{name}.mot")
    laps, rows = np.divmod(np.arange(30, 30 + 100 * strides), 100)
    columns = {key: x[rows] + laps * (x[-1] - x[0]) for key, x in cycle.items()}
    return Motion(cycle.time[rows] + laps * cycle.time[-1], columns)


@pytest.mark.parametrize(
    ("name", "rows", "unit"),
    [
        ("rug_imitation/075-FIX.csv", 1036, "radians"),  # an index column and blank rows
        ("rug_imitation/TDinRad.csv", 1224, "radians"),  # a jump in time
        ("camargo_level/AB23_levelground_normal_01_01.csv", 3585, "degrees"),  # time is 'Header'
    ],
)
def test_a_file_with_no_unit_is_read_whole_and_the_unit_is_said(shared_data, name, rows, unit):
    with pytest.warns(UserWarning, match=f"read as {unit}"):
        motion = read_motion(shared_data / "motions" / name)

    assert len(motion.time) == rows
    assert -80 < np.degrees(motion["knee_angle_r"].min()) < -50
    assert 0.85 < motion["pelvis_ty"].mean() < 1.05


def test_every_real_table_is_read(shared_data):
    paths = [p for p in (shared_data / "motions").rglob("*") if p.suffix in (".mot", ".csv")]

    assert len(paths) > 15
    assert all(0.5 < np.ptp(read_motion(path)["knee_angle_r"]) < 2.2 for path in paths)


def test_a_known_walk_comes_back_whatever_its_heading_and_pace(tmp_path):
    recorded, original = walk(4), read_motion(bundled("motions") / "level_free.mot")
    columns = {k: v for k, v in recorded.items() if not k.startswith(("pelvis_t", "pelvis_list"))}
    columns["pelvis_rotation"] = np.full(400, 2.0)  # on a treadmill that faces another way
    Motion(1.2 * recorded.time, columns).save(tmp_path / "walk.mot")

    made = make_reference(tmp_path / "walk.mot", "amputee-level", tmp_path / "out" / "cycle.mot")

    cycle = read_motion(made.path)
    assert len(made.strides) == 3 and made.picture.stat().st_size > 10_000
    assert made.duration == pytest.approx(1.2 * original.time[-1], abs=0.01)
    assert cycle["pelvis_tx"][-1] - cycle["pelvis_tx"][0] == pytest.approx(1.35, abs=0.08)
    assert min(np.corrcoef(cycle[k], original[k])[0, 1] for k in SAGITTAL[:4]) > 0.95
    with pytest.raises(InputError, match="would be overwritten"):
        make_reference(tmp_path / "walk.mot", "amputee-level", made.path)


@pytest.mark.parametrize(
    ("env", "change", "message"),
    [
        ("stairs", lambda m: m, "no whole, steady stride .* 2 on another slope"),
        ("level", lambda m: m.between(0, 0.9), "no whole, steady stride .* none"),
        ("level", lambda m: Motion(m.time / 2, m), "too quick for a walk.*--duration"),
        ("level", lambda m: Motion(m.time + 0.3 * (m.time // 0.5), m), "with a jump in time"),
        ("level", lambda m: Motion(m.time, {**m, "knee_angle_r": -m["knee_angle_r"]}), "other way"),
        (
            "level",
            lambda m: Motion(m.time, {k.replace("list", "lisst"): v for k, v in m.items()}),
            "no column for the model's pelvis_list. Is 'pelvis_lisst'",
        ),
    ],
)
def test_a_recording_that_will_not_do_says_why(tmp_path, env, change, message):
    change(walk(3)).save(tmp_path / "walk.mot")

    with pytest.raises(InputError, match=message):
        make_reference(tmp_path / "walk.mot", f"amputee-{env}", tmp_path / "cycle.mot")
    assert not (tmp_path / "cycle.mot").exists()


@pytest.mark.parametrize(
    ("name", "env"),
    [
        ("camargo_level/AB23_levelground_normal_01_01.csv", "level"),
        ("rug_imitation/Ramp_Up_DEG.mot", "ramp"),
        ("rug_imitation/stairs_down_RAD.mot", "stairs-down"),
        ("cmu_83_35/83_35.c3d", "stairs"),
    ],
)
def test_a_real_recording_becomes_a_reference_that_stands_on_its_ground(
    shared_data, tmp_path, name, env
):
    made = make_reference(shared_data / "motions" / name, f"amputee-{env}", tmp_path / "cycle.mot")
    task = GaitTask(load_environment(f"amputee-{env}", changes={"motions": [str(made.path)]}), 32)
    task.reset(seed=0)

    loads = task.simulator.forces().contacts[..., 1].sum(axis=1) / task.simulator.outline.weight
    assert made.change_deg < 7
    assert 0.3 < np.median(loads) < 1.5 and loads.max() < 4


def marker_file(path, motion, size=1.1):
    """A .trc of the healthy model, larger, in millimetres, with z up and walking along -y."""
    model = opensim.Model(str(bundled("models") / "gait1422.osim"))
    state, rows = model.initSystem(), []
    markers = [(name, side) for name in NAMES for side in "rl"]
    for frame, time in enumerate(motion.time):
        for name, values in motion.items():
            model.getCoordinateSet().get(name).setValue(state, values[frame], False)
        model.realizePosition(state)
        rows.append([frame + 1, time])
        for name, side in markers:
            bone, (x, y, z), _ = inverse_kinematics._MARKERS[name]
            body = model.getBodySet().get(bone.replace("_r", f"_{side}"))
            place = opensim.Vec3(x, y, z if side == "r" else -z)
            x, y, z = 1000 * size * to_array(body.findStationLocationInGround(state, place))
            rows[-1] += [-z, -x, y]
    labels = "\t\t\t".join(side.upper() + NAMES[name][0] for name, side in markers)
    header = f"PathFileType\t4\nDataRate\tUnits\n100\tmm\nFrame#\tTime\t{labels}\n\t\tX1\tY1\tZ1\n"
    np.savetxt(path, rows, "%.5f", "\t", header=header, comments="")
    return path


@pytest.fixture(scope="module")
def markers(tmp_path_factory):
    return marker_file(tmp_path_factory.mktemp("markers") / "walk.trc", walk(1))


def test_known_angles_come_back_from_their_markers(markers, edited):
    cells = markers.read_text().splitlines()[40].split("\t")
    with_gap = edited(markers, ("\t".join(cells[:5]), "\t".join([*cells[:2], "", "", ""])))

    found, truth = read_motion(with_gap), walk(1)

    assert_allclose(found.time, truth.time, atol=1e-5)
    for name in SAGITTAL:
        assert np.degrees(np.sqrt(np.mean((found[name] - truth[name]) ** 2))) < 3, name
    assert np.ptp(found["pelvis_tx"]) == pytest.approx(1.1 * np.ptp(truth["pelvis_tx"]), rel=0.02)


def test_a_marker_file_reads_the_same_with_semicolons_and_decimal_commas(markers, edited):
    ours, theirs = (read_markers(p) for p in (markers, edited(markers, ("\t", ";"), (".", ","))))

    assert_allclose(list(ours.places.values()), list(theirs.places.values()))


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ([("\tmm", "\tcm")], "legs would be"),
        ([("\tmm", "")], "gives no Units"),
        ([("RKNE", "RKEN")], "no marker named any of RKNE"),
        ([("RHEE", "X"), ("LKNE", "RHEE"), ("\tX\t", "\tLKNE\t")], "swapped or mislabelled"),
    ],
)
def test_a_slip_in_a_marker_file_is_named(markers, edited, edits, message):
    with pytest.raises(InputError, match=rf"walk\.trc.*{message}"):
        read_motion(edited(markers, *edits))


def test_the_cmu_trial_is_the_same_in_each_form_and_like_its_published_angles(
    shared_data, tmp_path
):
    folder = shared_data / "motions" / "cmu_83_35"
    forms = [read_markers(folder / n) for n in ("83_35.c3d", "83_35.trc", "transformed_83_35.trc")]
    ours, theirs = read_motion(folder / "83_35.c3d"), read_motion(folder / "83_35.mot")

    for form in forms[1:]:
        assert_allclose([*form.places.values()], [*forms[0].places.values()], atol=1e-5)
    assert min(np.corrcoef(ours[name], theirs[name])[0, 1] for name in SAGITTAL[:4]) > 0.99
    assert np.ptp(ours["pelvis_ty"]) == pytest.approx(np.ptp(theirs["pelvis_ty"]), abs=0.02)
    for size in (0, 100, 200_000):
        (tmp_path / "cut.c3d").write_bytes((folder / "83_35.c3d").read_bytes()[:size])
        with pytest.raises(InputError, match=r"cut\.c3d"):
            read_motion(tmp_path / "cut.c3d")
