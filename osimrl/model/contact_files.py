"""Finds and reads the mesh files of a model: those for contact, and those for display."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from osimrl.errors import InputError
from osimrl.files import bundled, existing_file
from osimrl.model.mesh import Mesh
from osimrl.model.opensim_api import cause, components, opensim, to_array

MAX_TRIANGLES = 200_000


def find_mesh(model: Path, shape: str, filename: str) -> Path:
    # The last place lets a copy of a bundled model, saved anywhere, find its "../contact" meshes.
    folders = [model.parent, model.parent / "Geometry", bundled("models")]
    places = [folder / filename.replace("\\", "/") for folder in folders]
    for place in places:
        if place.is_file():
            return place
    tried = ", ".join(map(str, places))
    raise InputError(f"{model}: the file of ContactMesh '{shape}' is missing. Tried {tried}")


def display_files(model: Any, path: Path) -> list[tuple[Any, Path]]:
    """Each display mesh whose file is there, in the places where OpenSim looks, and that file."""
    folders = [path.parent, path.parent / "Geometry", path.parent.parent / "Geometry"]
    folders += [Path(home) / "Geometry" for home in [os.environ.get("OPENSIM_HOME")] if home]
    found = []
    for shape in components(model, opensim.Mesh):
        name = Path(shape.get_mesh_file().replace("\\", "/"))
        if name.suffix.lower() in (".vtp", ".obj", ".stl"):
            found += [(shape, f / name.name) for f in folders if (f / name.name).is_file()][:1]
    return found


def read_mesh(path: Path) -> Mesh:
    """A closed one, for contact."""
    mesh = read_polygons(path)
    _require_closed(path, mesh)
    return mesh.facing_outwards()


def read_polygons(path: Path) -> Mesh:
    """Read an .obj, .stl or .vtp file, and split its polygons as OpenSim does."""
    source = opensim.PolygonalMesh()
    try:
        source.loadFile(str(existing_file(path)))
    except RuntimeError as error:
        raise InputError(f"{path}: not a mesh that OpenSim reads. {cause(error)}") from None
    if not 4 <= source.getNumFaces() <= MAX_TRIANGLES:
        raise InputError(f"{path}: has {source.getNumFaces()} faces, not 4 to {MAX_TRIANGLES}")
    vertices = [to_array(source.getVertexPosition(i)) for i in range(source.getNumVertices())]
    faces = []
    for face in range(source.getNumFaces()):
        ring = [source.getFaceVertex(face, k) for k in range(source.getNumVerticesForFace(face))]
        if len(ring) < 3 or not all(0 <= vertex < source.getNumVertices() for vertex in ring):
            raise InputError(f"{path}: face {face + 1} does not name three or more vertices")
        if len(ring) <= 4:
            faces += [ring[:3], [*ring[2:], ring[0]]][: len(ring) - 2]
        else:
            faces += [[ring[k - 1], ring[k], len(vertices)] for k in range(len(ring))]
            vertices.append(np.mean([vertices[vertex] for vertex in ring], axis=0))
    return Mesh(np.array(vertices), np.array(faces, np.int64))


def _require_closed(path: Path, mesh: Mesh) -> None:
    edges = [(face[k - 1], face[k]) for face in mesh.faces.tolist() for k in range(3)]
    known = set(edges)
    for start, end in edges:
        if (end, start) not in known:
            raise InputError(
                f"{path}: a contact mesh must be closed and wound one way, but the edge from "
                f"vertex {start + 1} to {end + 1} has no matching face on its other side"
            )
