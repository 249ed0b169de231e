"""Mesh files as modelling programs save them, against OpenSim's own reading."""

import re

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal

from osimrl import InputError
from osimrl.files import bundled
from osimrl.model.contact_files import read_mesh, read_polygons
from osimrl.model.opensim_api import opensim, to_array

HEEL = read_mesh(bundled("contact") / "heel.obj")
OBJ = (bundled("contact") / "level.obj").read_text()
FACE = r"f (\d+) (\d+) (\d+)"


def stl(kind):
    content = trimesh.Trimesh(HEEL.vertices, HEEL.faces).export(file_type=kind)
    return content.encode() if isinstance(content, str) else content


def vtp():
    def array(values, attributes):
        words = " ".join(map(str, np.ravel(values)))
        return f'<DataArray {attributes} format="ascii">{words}</DataArray>'

    sizes = f'NumberOfPoints="{len(HEEL.vertices)}" NumberOfPolys="{len(HEEL.faces)}"'
    polygons = array(HEEL.faces, 'Name="connectivity"')
    polygons += array(3 + 3 * np.arange(len(HEEL.faces)), 'Name="offsets"')
    return (
        f'<VTKFile type="PolyData"><PolyData><Piece {sizes}><Points>{array(HEEL.vertices, "")}'
        f"</Points><Polys>{polygons}</Polys></Piece></PolyData></VTKFile>"
    ).encode()


SAMPLES = {
    "plain.obj": OBJ.encode(),
    "binary.stl": stl("stl"),
    "solid.stl": b"solid, says a binary file".ljust(80) + stl("stl")[80:],
    "text.stl": stl("stl_ascii"),
    "text.vtp": vtp(),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_each_format_is_read_as_opensim_reads_it(name, tmp_path):
    (tmp_path / name).write_bytes(SAMPLES[name])
    theirs = opensim.PolygonalMesh()
    theirs.loadFile(str(tmp_path / name))

    ours = read_polygons(tmp_path / name)

    places = [to_array(theirs.getVertexPosition(k)) for k in range(theirs.getNumVertices())]
    faces = [[theirs.getFaceVertex(f, k) for k in range(3)] for f in range(theirs.getNumFaces())]
    assert_allclose(ours.vertices, places, atol=1e-12)
    assert_array_equal(ours.faces, faces)


@pytest.mark.parametrize(
    "content",
    [
        ("\ufeff" + OBJ.replace("\n", "\r\n")).encode(),
        OBJ.replace(" ", "\t").replace("\n", "\r").encode(),
        f"# Blender\nmtllib a.mtl\no Würfel\nvn 0 1 0\nvt 0 0\n{OBJ}".encode("cp1252"),
        re.sub(FACE, r"f \1/1/1 \2//1 \\\n \3/1  # a face", OBJ).encode(),
        re.sub(FACE, lambda f: "f " + " ".join(str(int(k) - 9) for k in f.groups()), OBJ).encode(),
        re.sub(r"(v .*)", r"  \1 0.5 0.5 0.5", OBJ).encode(),
        f"{OBJ}v 99 99 99".encode(),
    ],
    ids=["windows", "tabs", "names", "corners", "backwards", "colours", "stray"],
)
def test_an_obj_file_in_any_habit_is_the_same_mesh(content, tmp_path):
    (tmp_path / "Floor.OBJ").write_bytes(content)

    mesh, clean = read_mesh(tmp_path / "Floor.OBJ"), read_mesh(bundled("contact") / "level.obj")

    assert_array_equal(mesh.vertices, clean.vertices)
    assert_array_equal(mesh.faces, clean.faces)


FAULTS = {
    "empty.obj": (b"", "has 0 faces"),
    "comma.obj": (OBJ.replace("6.3", "6,3").encode(), "line 1: .* decimal points"),
    "nan.obj": (OBJ.replace("40.0", "nan").encode(), r"vertex 3 is at \[nan"),
    "beyond.obj": (f"{OBJ}f 1 2 9".encode(), "face 13 does not name"),
    "doubled.obj": ((OBJ + OBJ[OBJ.index("f") :]).encode(), "several faces on one side"),
    "flat.obj": (OBJ.replace("40.0", "-5.0").encode(), "has no area"),
    "empty.stl": (bytes(84), "has 0 faces"),
    "cut.stl": (stl("stl")[:-30], "cut short"),
    "binary.vtp": (vtp().replace(b"ascii", b"binary"), "whose format is ascii"),
    "offsets.vtp": (vtp().replace(b">3 6 9 ", b">3 6 900000000 "), "offsets do not fit"),
    "other.ply": (b"ply", "must be an .obj, .stl or .vtp"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_in_a_mesh_is_named(name, tmp_path):
    content, message = FAULTS[name]
    (tmp_path / name).write_bytes(content)

    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_mesh(tmp_path / name)
