"""Traps of building on OpenSim that have no home among the other tests."""

import gc
import pickle
import re
import subprocess
import sys
import tomllib
import warnings
from importlib.metadata import requires

import numpy as np
import pytest
from linkage import Linkage
from numpy.testing import assert_allclose, assert_array_equal
from test_fuzz import standing, trc
from test_mesh_files import vtp

import osimrl
from osimrl import InputError, Simulator, read_motion
from osimrl.checking.notes import notes
from osimrl.files import bundled
from osimrl.model.describe import describe
from osimrl.model.loader import LoadedModel, open_model
from osimrl.model.opensim_api import components, logged_warnings, opensim, to_array
from osimrl.model.readers.basics import read_frame
from osimrl.motion.markers import read_markers
from osimrl.tasks.config import load_environment
from osimrl.tasks.kinds import make_task
from osimrl.viewing import figure

ARM = bundled("models") / "planar-arm.osim"
BOTH = pytest.mark.parametrize("backend", ["compiled", "opensim"])


def saved(model, folder):
    model.finalizeConnections()
    model.printToXML(str(folder / "model.osim"))
    return folder / "model.osim"


def cart_on_a_rail(folder):
    """2 kg, pushed by a motor whose optimal force the file leaves to the default of 1 N."""
    model, cart = opensim.Model(), opensim.Body("cart", 2, opensim.Vec3(0), opensim.Inertia(1))
    rail = opensim.SliderJoint("rail", model.getGround(), cart)
    rail.upd_coordinates(0).setName("x")
    model.addBody(cart)
    model.addJoint(rail)
    model.addForce(opensim.CoordinateActuator("x"))
    return saved(model, folder)


@BOTH
def test_a_new_control_has_its_whole_effect_in_its_first_step(backend, tmp_path):
    simulator, forces = Simulator(cart_on_a_rail(tmp_path), backend=backend), [0, 6, -2, 0, 10]

    speeds = [simulator.step([force], 0.01)[0, 1] for force in forces]

    assert_allclose(speeds, np.cumsum(forces) * 0.01 / 2, atol=1e-7)


@BOTH
def test_the_defaults_of_one_file_do_not_reach_another(backend, tmp_path):
    plain, strong = cart_on_a_rail(tmp_path), tmp_path / "strong.osim"
    motor = "<CoordinateActuator><optimal_force>300</optimal_force></CoordinateActuator>"
    strong.write_text(plain.read_text().replace("<Ground", f"<defaults>{motor}</defaults><Ground"))
    open_model(strong, None, tmp_path)[0].printToXML(str(tmp_path / "saved again.osim"))

    def force_in(path):
        return pytest.approx(Simulator(path, backend=backend).step([1], 0.01)[0, 1] * 2 / 0.01)

    def force_in_opensim(path):
        model = opensim.Model(str(path))
        return components(model, opensim.CoordinateActuator)[0].getOptimalForce()

    assert [force_in(strong), force_in(plain)] == [300, 1]
    assert force_in(tmp_path / "saved again.osim") == 300
    assert force_in_opensim(plain) == 1  # nor the user's own reading
    try:
        assert force_in_opensim(strong) == 300
        assert force_in(plain) == 1
    finally:
        opensim.OpenSimObject.registerType(opensim.CoordinateActuator())


def test_the_fixed_step_is_a_setting_that_is_recorded(tmp_path):
    osimrl.export(load_environment("fes-reach", changes={"episode.max_step": 0.002}), tmp_path)

    recorded = tomllib.loads((tmp_path / "environment.toml").read_text())
    task = make_task(load_environment(tmp_path / "environment.toml"), 1)

    assert recorded["episode"]["max_step"] == task.simulator.max_step == 0.002


def test_a_reset_sets_every_state_and_observes_only_the_new_episode(amputee, tmp_path):
    """Left to itself, OpenSim starts a motor at an activation of 0.5."""
    text = re.sub(
        r"(<ActivationCoordinateActuator .*?)<default_activation>.*?</default_activation>",
        r"\1",
        amputee.read_text(),
        flags=re.S,
    )
    (tmp_path / "kicking.osim").write_text(text)
    task = make_task(load_environment("amputee-level", tmp_path / "kicking.osim"), 1, "opensim")
    simulator = task.simulator
    motors = [k for k, name in enumerate(simulator.state_names) if "_actuator/" in name]
    assert simulator.outline.default_state[motors].tolist() == [0.5, 0.5]

    task.reset(seed=3)
    state, signals = simulator.state.copy(), task.signals.copy()
    task.step({"human": np.ones((1, 15)), "prosthesis": np.full((1, 2), 25)})
    task.reset(seed=3)

    assert state[0, motors].tolist() == [0, 0]
    assert_array_equal(simulator.state, state)
    assert_array_equal(task.signals, signals)


def test_a_muscle_that_finds_no_rest_is_named(edited):
    stiff = "<tendon_slack_length>1e-300</tendon_slack_length>"
    before, name, after = ARM.read_text().partition('name="brachialis">')
    path = edited(ARM)
    path.write_text(before + name + re.sub(r"<tendon_slack_length>.*?h>", stiff, after, count=1))

    with pytest.warns(UserWarning, match="no resting length for brachialis in"):
        LoadedModel(path)


@BOTH
def test_states_go_by_name_when_joints_are_out_of_order_and_one_is_a_ball(backend, tmp_path):
    linkage = Linkage()
    ball = linkage.attach("Ball", "ball", linkage.ground, ["a", "b", "c"])
    linkage.attach("Pin", "tip", linkage.attach("Pin", "middle", ball, ["d"]), ["e"])
    path = linkage.save(tmp_path)
    joints = re.findall(
        r"<(?:Ball|Pin)Joint .*?</(?:Ball|Pin)Joint>", text := path.read_text(), re.S
    )
    start, end = text.index(joints[0]), text.index(joints[-1]) + len(joints[-1])
    path.write_text(text[:start] + "".join(reversed(joints)) + text[end:])
    simulator, model = Simulator(path, backend=backend), opensim.Model(str(path))
    state, values = model.initSystem(), np.linspace(-0.5, 0.4, 10)
    for name, value in zip(simulator.state_names, values.tolist(), strict=True):
        model.setStateVariableValue(state, name, value)

    simulator.state = values
    ours = simulator.step([], 0.01)[0]

    manager = opensim.Manager(model)
    manager.initialize(state)
    end = manager.integrate(0.01)
    assert_allclose(
        ours, [model.getStateVariableValue(end, name) for name in simulator.state_names], atol=2e-3
    )


def test_a_scoped_tag_is_read_and_a_syntax_error_in_it_has_its_line(amputee, edited):
    tag = "</ElasticFoundationForce::ContactParameters>"
    line = amputee.read_text().partition(tag)[0].count("\n") + 1

    with pytest.raises(InputError, match=f"line {line}: not well-formed"):
        LoadedModel(edited(amputee, (tag, tag.replace("Parameters", "Parameter"))))


def test_a_very_old_model_is_told_how_to_convert(edited):
    with pytest.raises(InputError, match=r"version 10600 is too old.*OpenSim 3\.3"):
        LoadedModel(edited(ARM, ('Version="40600"', 'Version="10600"')))


def test_a_body_without_a_joint_is_as_opensim_makes_it_and_is_reported(edited):
    body = '<Body name="loose"><mass>1</mass><inertia>1 1 1 0 0 0</inertia></Body>'
    path = edited(ARM, ("</objects></BodySet>", f"{body}</objects></BodySet>"))

    with logged_warnings() as messages:
        loaded = LoadedModel(path)

    assert len(describe(loaded).outline.coordinates) == 2 + 6
    assert any("loose" in note for note in notes(loaded, messages))


def test_a_bone_that_cannot_be_read_is_not_needed_to_simulate_and_is_warned_of(edited, tmp_path):
    (tmp_path / "bone.vtp").write_bytes(vtp().replace(b"ascii", b"binary"))
    bone = '<Mesh name="bone"><socket_frame>..</socket_frame><mesh_file>bone.vtp</mesh_file></Mesh>'
    body = '<Body name="upper_arm">'
    path = edited(ARM, (body, f"{body}<attached_geometry>{bone}</attached_geometry>"))

    with warnings.catch_warnings(action="error"):
        loaded = LoadedModel(path)
    with pytest.warns(UserWarning, match=r"bone\.vtp.*ascii.*not drawn") as warned:
        assert not figure._bones(loaded)
    assert len(warned) == 1


def test_a_folder_with_a_name_that_is_not_ascii_holds_an_export(tmp_path):
    model = osimrl.export("amputee-level", tmp_path / "Größe 步行")

    assert len(LoadedModel(model).meshes) == 7


def test_a_wrong_row_count_is_warned_of_and_cuts_nothing(tmp_path):
    rows = "".join(f"{time}\t0.5\n" for time in range(4))
    (tmp_path / "walk.mot").write_text(f"nRows=2\ninDegrees=no\nendheader\ntime\tknee\n{rows}")

    with pytest.warns(UserWarning, match="says nRows=2. All 4 rows are read"):
        assert len(read_motion(tmp_path / "walk.mot").time) == 4


def test_a_marker_file_is_the_same_as_opensim_writes_it_and_with_spaces(tmp_path):
    (labels, frames), table = standing(), opensim.TimeSeriesTableVec3()
    table.setColumnLabels(labels)
    for number, frame in enumerate(frames.tolist()):
        table.appendRow(number / 100, opensim.RowVectorVec3([opensim.Vec3(*x) for x in frame]))
    table.addTableMetaDataString("DataRate", "100")
    table.addTableMetaDataString("Units", "mm")
    opensim.TRCFileAdapter.write(table, str(tmp_path / "strict.trc"))
    (tmp_path / "loose.trc").write_bytes(trc().replace(b"\t", b"  ").replace(b"\n", b" \r\n"))

    strict, loose = (read_markers(tmp_path / name) for name in ("strict.trc", "loose.trc"))

    assert_allclose(strict.places["knee_r"][:, 1], 0.5)
    assert_allclose([*strict.places.values()], [*loose.places.values()])


def test_what_is_read_from_a_model_outlives_it_and_holds_none_of_its_objects(amputee):
    mechanics = describe(LoadedModel(amputee))
    before = pickle.dumps(mechanics)  # OpenSim's objects cannot be pickled

    gc.collect()
    LoadedModel(ARM)  # takes the memory that was freed

    assert pickle.dumps(mechanics) == before


def test_each_frame_keeps_its_own_offset():
    linkage = Linkage.branched()
    linkage.model.initSystem()
    frames = components(linkage.model, opensim.PhysicalOffsetFrame)

    offsets = [read_frame(each).translation for each in frames]

    assert len(offsets) == 8
    assert_array_equal(offsets, [to_array(each.get_translation()) for each in frames])


WORK = """
import multiprocessing, sys
import osimrl

def load_a_faulty_model():
    try:
        osimrl.Simulator(sys.argv[1], backend="opensim")
    except osimrl.InputError:
        print("refused")

if __name__ == "__main__":
    worker = multiprocessing.get_context("spawn").Process(target=load_a_faulty_model)
    worker.start()
    worker.join()
    load_a_faulty_model()
    osimrl.export("fes-reach", sys.argv[2])
    print("clashing:", {"casadi", "ezc3d"} & sys.modules.keys())
"""


def test_nothing_lands_in_the_working_folder_though_opensim_logs_errors(edited, tmp_path):
    faulty = edited(ARM, ("<quadrant>", "<quadrant>no"))
    (tmp_path / "work.py").write_text(WORK)
    (tmp_path / "here").mkdir()

    command = [sys.executable, tmp_path / "work.py", faulty, tmp_path / "out"]
    result = subprocess.run(command, cwd=tmp_path / "here", capture_output=True, text=True)

    assert result.stdout.count("[error]") == result.stdout.count("refused") == 2, result.stderr
    assert not list((tmp_path / "here").iterdir())
    assert "clashing: set()" in result.stdout


def test_no_dependency_clashes_with_opensims_own_libraries():
    needed = {re.split(r"[^\w-]", each)[0].lower() for each in requires("osimrl")}

    assert "opensim" in needed and not needed & {"casadi", "ezc3d"}
