"""Finds and reads the mesh files of a model: those for contact, and those for display."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from osimrl.errors import InputError
from osimrl.files import bundled, existing_file
from osimrl.model.mesh import Mesh
from osimrl.model.mesh_formats import READERS, require_few
from osimrl.model.opensim_api import components, opensim

_FARTHEST = 1e6  # m


def find_mesh(model: Path, shape: str, filename: str) -> Path:
    # The last place lets a copy of a bundled model, saved anywhere, find its "../contact" meshes.
    folders = [model.parent, model.parent / "Geometry", bundled("models")]
    places = [folder / filename.replace("\\", "/") for folder in folders]
    for place in places:
        with suppress(OSError):  # such as a name that is too long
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
        if name.suffix.lower() in READERS:
            found += [(shape, f / name.name) for f in folders if (f / name.name).is_file()][:1]
    return found


def read_mesh(path: Path) -> Mesh:
    """A closed one, for contact. OpenSim refuses the same faults later, and names no file."""
    mesh = read_polygons(path)
    _require_closed(path, mesh)
    if len(flat := np.flatnonzero(mesh.areas == 0)):
        corners = ", ".join(map(str, mesh.faces[flat[0]] + 1))
        raise InputError(f"{path}: the triangle of the vertices {corners} has no area")
    used, faces = np.unique(mesh.faces, return_inverse=True)
    return Mesh(mesh.vertices[used], faces.reshape(-1, 3)).facing_outwards()


def read_polygons(path: Path) -> Mesh:
    """Read an .obj, .stl or .vtp file, and split its polygons as OpenSim does."""
    if (suffix := existing_file(path).suffix.lower()) not in READERS:
        raise InputError(f"{path}: a mesh must be an .obj, .stl or .vtp file")
    vertices, rings = READERS[suffix](path)
    if len(rings) < 4:
        raise InputError(f"{path}: has {len(rings)} faces, and a mesh needs at least 4")
    require_few(path, sum(len(ring) - 2 * (len(ring) <= 4) for ring in rings))
    if len(wild := np.flatnonzero(~(abs(vertices) <= _FARTHEST).all(axis=1))):
        raise InputError(f"{path}: vertex {wild[0] + 1} is at {vertices[wild[0]].tolist()} m")
    faces, centres = [], list[Any]()
    for number, ring in enumerate(rings, 1):
        if len(ring) < 3 or min(ring) < 0 or max(ring) >= len(vertices):
            raise InputError(f"{path}: face {number} does not name three or more vertices")
        if len(ring) <= 4:
            faces += [ring[:3], [*ring[2:], ring[0]]][: len(ring) - 2]
        else:
            centre = len(vertices) + len(centres)
            faces += [[ring[k - 1], ring[k], centre] for k in range(len(ring))]
            centres.append(vertices[ring].mean(axis=0))
    return Mesh(np.vstack([vertices, *centres]), np.array(faces, np.int64))


def _require_closed(path: Path, mesh: Mesh) -> None:
    starts, ends = np.roll(mesh.faces, 1, axis=1).ravel(), mesh.faces.ravel()
    edges, backwards = (a * len(mesh.vertices) + b for a, b in ((starts, ends), (ends, starts)))
    _, places, counts = np.unique(edges, return_inverse=True, return_counts=True)
    faults = {
        "has no matching face on its other side": ~np.isin(backwards, edges),
        "has several faces on one side": counts[places] > 1,
    }
    for why, faulty in faults.items():
        if faulty.any():
            start, end = starts[faulty][0] + 1, ends[faulty][0] + 1
            raise InputError(
                f"{path}: a contact mesh must be closed and wound one way, but the edge from "
                f"vertex {start} to {end} {why}. Fill its holes, and merge what is doubled."
            )
