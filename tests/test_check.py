"""osimrl check."""

import json
import subprocess
import sys

import numpy as np
import pytest
import trimesh
from linkage import Linkage
from test_contact import as_mesh, egg_on

import osimrl
from osimrl.checking.notes import notes
from osimrl.model.loader import LoadedModel
from osimrl.model.opensim_api import opensim


def command(*arguments, folder):
    line = [sys.executable, "-m", "osimrl", "check", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, cwd=folder)


def test_a_sound_model(amputee, tmp_path):
    result = command(amputee, "--trials", 1, folder=tmp_path)

    assert result.returncode == 0
    for words in ("is sound", "15 Thelen2003Muscle", "r_heel 80", "deg RMS", "times OpenSim"):
        assert words in " ".join(result.stdout.split())
    assert not list(tmp_path.iterdir())


def test_a_slip_fails_with_its_line(amputee, edited, tmp_path):
    result = command(edited(amputee, ("<mass>11.777<", "<mass>11,777<")), folder=tmp_path)

    assert result.returncode == 1 and not result.stdout
    assert "line" in result.stderr and "'11,777'" in result.stderr
    assert "Traceback" not in result.stderr


def test_a_model_that_does_not_compile_is_still_described(tmp_path):
    linkage = Linkage.branched()
    linkage.add(opensim.PrescribedForce("wind", linkage.bodies["tail"]))

    result = command(linkage.save(tmp_path), "--json", folder=tmp_path)

    assert result.returncode == 1 and "PrescribedForce (wind)" in result.stderr
    assert json.loads(result.stdout)["components"]["Body"] == 4


def test_wrapped_paths_are_reported_by_muscle(shared_data):
    findings = osimrl.check(shared_data / "models/opensim_models/arm26.osim", trials=1)

    assert 0 < findings.comparison.rms_deg < 1
    assert [*findings.wrapped_paths] == ["TRIlong", "TRIlat", "TRImed", "BIClong", "BRA"]
    assert "BIClong" in str(findings) and "bone meshes are missing" in str(findings)


def test_a_stored_controller_gives_way_and_is_noted(tmp_path):
    linkage = Linkage.branched()
    motor = linkage.add(opensim.CoordinateActuator("wag"))
    path, backends = linkage.save(tmp_path), ("compiled", "opensim")
    plain = {each: osimrl.Simulator(path, backend=each).step([0.5], 0.05) for each in backends}
    controller = opensim.PrescribedController()
    controller.setName("autopilot")
    controller.addActuator(motor)
    controller.prescribeControlForActuator(motor.getName(), opensim.Constant(30.0))
    linkage.model.addController(controller)
    path = linkage.save(tmp_path)

    for backend in backends:
        state = osimrl.Simulator(path, backend=backend).step([0.5], 0.05)
        np.testing.assert_allclose(state, plain[backend], atol=1e-6)
    text = " ".join(str(osimrl.check(path, trials=1)).split())
    assert "stored controllers (autopilot) are switched off" in text
    assert "No CoordinateLimitForce holds roll, pitch" in text


def test_what_opensim_changes_in_loading_is_shown(tmp_path):
    linkage = Linkage.branched()
    for _ in range(2):
        linkage.add(opensim.CoordinateActuator("wag"))
    path = linkage.save(tmp_path)
    path.write_text(path.read_text().replace('"force1"', '"force0"'))

    findings = osimrl.check(path, trials=1)

    assert any("OpenSim says" in note and "force0" in note for note in findings.notes)
    assert len(set(osimrl.Simulator(path).control_names)) == 2


@pytest.mark.parametrize(
    ("old", "new", "note"),
    [
        ("<default_value>0.965<", "<default_value>0.9<", "starts inside the ground"),
        (">terrain r_heel<", ">terrain r_toe1<", "No contact force uses r_heel"),
        (
            '<Body name="calcn_r">',
            '<Body name="calcn_r"><attached_geometry><Mesh name="foot"><socket_frame>..'
            "</socket_frame><scale_factors>1.1 1.1 1.1</scale_factors></Mesh></attached_geometry>",
            "The bones of calcn_r are scaled",
        ),
    ],
)
def test_notes_on_contact(amputee, edited, old, new, note):
    assert not any(note in each for each in notes(LoadedModel(amputee), []))
    assert any(note in each for each in notes(LoadedModel(edited(amputee, (old, new))), []))


def test_a_sphere_that_is_smaller_than_a_meshs_triangles_is_noted(tmp_path):
    egg_on(0.03, tmp_path)
    as_mesh(trimesh.creation.box([1, 1, 1])).save(tmp_path / "egg.obj")

    found = " ".join(notes(LoadedModel(tmp_path / "egg.osim"), []))

    assert "'floor' can sink through 'shell'" in found and "no actuators" in found


def test_a_coordinate_without_mass_is_named(tmp_path):
    linkage = Linkage.branched()
    point = opensim.Body("point", 1, opensim.Vec3(0), opensim.Inertia(0))
    joint = opensim.PinJoint("axle", linkage.ground, point)
    joint.upd_coordinates(0).setName("spin")
    linkage.model.addBody(point)
    linkage.model.addJoint(joint)

    with pytest.raises(osimrl.InputError, match="spin moves no mass"):
        osimrl.check(linkage.save(tmp_path))
