"""Opens a model file in OpenSim, with its contact meshes found and its terrain in place."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from osimrl.errors import InputError
from osimrl.files import PathLike, bundled, existing_file
from osimrl.model.description import GROUND, Control, Coordinate, Outline
from osimrl.model.mesh import Mesh
from osimrl.model.opensim_api import cause, concrete, opensim, to_array
from osimrl.model.proofread import proofread

TERRAIN = "terrain"  # the name of the ContactMesh that an environment's terrain replaces
MAX_TRIANGLES = 200_000


class LoadedModel:
    """An initialised OpenSim model whose actuators follow `set_controls`.

    OpenSim's components point into the model, so keep this object alive while using them.
    """

    def __init__(self, path: PathLike, terrain: Mesh | None = None) -> None:
        self.path = existing_file(path)
        proofread(self.path)
        try:
            with tempfile.TemporaryDirectory() as folder:
                self.model, self.meshes = open_model(self.path, terrain, Path(folder))
                self._attach_controller()
                self.state = self.model.initSystem()
            self.model.equilibrateMuscles(self.state)
        except RuntimeError as error:
            raise InputError(f"{path}: OpenSim cannot load it. {cause(error)}") from None
        self.outline = self._outline()
        self._levels = [
            opensim.Constant.safeDownCast(self._controller.get_ControlFunctions().get(index))
            for index in range(len(self.outline.controls))
        ]

    def components(self, kind: Any) -> list[Any]:
        return components(self.model, kind)

    def set_controls(self, controls: Any) -> None:
        for level, control in zip(self._levels, controls, strict=True):
            level.setValue(float(control))

    def _attach_controller(self) -> None:
        for stored in self.components(opensim.Controller):
            stored.setEnabled(False)  # controllers in the file give way to the caller
        self._controller = opensim.PrescribedController()
        self._controller.setName("osimrl_controls")
        for actuator in self.components(opensim.ScalarActuator):
            self._controller.addActuator(actuator)
            path = actuator.getAbsolutePathString()
            self._controller.prescribeControlForActuator(path, opensim.Constant(0.0))
        self.model.addController(self._controller)

    def _outline(self) -> Outline:
        coordinates = [describe_coordinate(each) for each in self.model.getCoordinateSet()]
        free = [coordinate for coordinate in coordinates if not coordinate.locked]
        listed = self.model.getStateVariableNames()
        skeletal = {f"{each.path}/{kind}" for each in coordinates for kind in ("value", "speed")}
        others = [name for i in range(listed.size()) if (name := listed.get(i)) not in skeletal]
        names = [f"{each.path}/{kind}" for kind in ("value", "speed") for each in free]
        names += sorted(others, key=lambda name: name.rpartition("/")[2])
        carriers = [
            shape.getFrame().findBaseFrame() for shape in self.components(opensim.ContactGeometry)
        ]
        self.model.realizePosition(self.state)
        contact_bodies = {
            body.getName(): to_array(body.getPositionInGround(self.state))
            for body in carriers
            if body.getAbsolutePathString() != GROUND
        }
        gravity = float(np.linalg.norm(to_array(self.model.getGravity())))
        return Outline(
            coordinates=free,
            state_names=names,
            default_state=np.array(
                [self.model.getStateVariableValue(self.state, n) for n in names]
            ),
            controls=[_describe_control(each) for each in self.components(opensim.ScalarActuator)],
            contact_bodies=contact_bodies,
            weight=self.model.getTotalMass(self.state) * gravity,
        )


def components(model: Any, kind: Any) -> list[Any]:
    """Every component of an OpenSim class, each as its own class."""
    return [concrete(each) for each in model.getComponentsList() if kind.safeDownCast(each)]


def open_model(path: Path, terrain: Mesh | None, folder: Path) -> tuple[Any, dict[str, Mesh]]:
    """The OpenSim model, with its contact meshes rewritten into `folder`, and those by name."""
    model = opensim.Model(str(path))
    model.finalizeConnections()
    shapes = components(model, opensim.ContactMesh)
    if terrain is not None and TERRAIN not in [shape.getName() for shape in shapes]:
        raise InputError(
            f"{path}: no ContactMesh is named '{TERRAIN}', so the terrain has no place to go. "
            "'osimrl export' writes a model that has one."
        )
    meshes = {}
    for index, shape in enumerate(shapes):
        name = shape.getName()
        replaced = terrain if name == TERRAIN else None
        meshes[name] = replaced or read_mesh(_find_mesh(path, name, shape.getFilename()))
        file = folder / f"{name if name.isascii() and name.isidentifier() else index}.obj"
        meshes[name].save(file)
        shape.set_filename(str(file))
    return model, meshes


def _find_mesh(model: Path, shape: str, filename: str) -> Path:
    # The last place lets a copy of a bundled model, saved anywhere, find its "../contact" meshes.
    folders = [model.parent, model.parent / "Geometry", bundled("models")]
    places = [folder / filename.replace("\\", "/") for folder in folders]
    for place in places:
        if place.is_file():
            return place
    tried = ", ".join(map(str, places))
    raise InputError(f"{model}: the file of ContactMesh '{shape}' is missing. Tried {tried}")


def read_mesh(path: Path) -> Mesh:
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
    mesh = Mesh(np.array(vertices), np.array(faces, np.int64))
    _require_closed(path, mesh)
    return mesh.facing_outwards()


def _require_closed(path: Path, mesh: Mesh) -> None:
    edges = [(face[k - 1], face[k]) for face in mesh.faces.tolist() for k in range(3)]
    known = set(edges)
    for start, end in edges:
        if (end, start) not in known:
            raise InputError(
                f"{path}: a contact mesh must be closed and wound one way, but the edge from "
                f"vertex {start + 1} to {end + 1} has no matching face on its other side"
            )


def describe_coordinate(coordinate: Any) -> Coordinate:
    return Coordinate(
        name=coordinate.getName(),
        path=coordinate.getAbsolutePathString(),
        default=coordinate.getDefaultValue(),
        range=(coordinate.getRangeMin(), coordinate.getRangeMax()),
        locked=coordinate.getDefaultLocked(),
        angular=coordinate.getMotionType() != opensim.Coordinate.Translational,
    )


def _describe_control(actuator: Any) -> Control:
    muscle = opensim.Muscle.safeDownCast(actuator)
    motor = opensim.CoordinateActuator.safeDownCast(actuator)
    return Control(
        name=actuator.getName(),
        path=actuator.getAbsolutePathString(),
        range=(actuator.getMinControl(), actuator.getMaxControl()),
        optimal_force=muscle.getMaxIsometricForce() if muscle else actuator.getOptimalForce(),
        optimal_fiber_length=muscle.getOptimalFiberLength() if muscle else None,
        coordinate=motor.getCoordinate().getName() if motor else None,
    )
