"""Opens a model file in OpenSim, with its contact meshes found and its terrain in place."""

import tempfile
import warnings
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

import numpy as np

from osimrl.errors import InputError, some
from osimrl.files import PathLike, existing_file
from osimrl.model.contact_files import find_mesh, read_mesh
from osimrl.model.contact_sets import CONTACT_FORCES, why_untouchable
from osimrl.model.mesh import Mesh
from osimrl.model.opensim_api import cause, components, opensim, to_array, words
from osimrl.model.outline import GROUND, Control, Coordinate, Marker, Outline, Parameter
from osimrl.model.own_defaults import read_model
from osimrl.model.proofread import line_of, proofread
from osimrl.model.readers.basics import read_frame

TERRAIN = "terrain"  # the name of the ContactMesh that an environment's terrain replaces
_MOTORS_DEFAULT_ACTIVATION = 0.5  # where the file gives none


class LoadedModel:
    """An initialised OpenSim model whose actuators follow `set_controls`.

    OpenSim's components point into the model, so keep this object alive while using them.
    """

    def __init__(self, path: PathLike, terrain: Mesh | None = None) -> None:
        self.path = existing_file(path)
        self.ignored_tags = proofread(self.path)
        self._mesh_folder = tempfile.TemporaryDirectory()  # each initSystem may read it again
        try:
            self.model, self.meshes = open_model(self.path, terrain, Path(self._mesh_folder.name))
            self._attach_controller()
            self.state = self.model.initSystem()
        except RuntimeError as error:
            raise InputError(f"{path}: OpenSim cannot load it. {cause(error)}") from None
        self._require_touchable_contacts()
        if restless := self.equilibrate():
            warnings.warn(
                f"{path}: OpenSim finds no resting length for {some(restless)} in the default "
                "pose, so each starts as the file says.",
                stacklevel=2,
            )
        self.coordinates = {
            each.path: each for each in map(_describe_coordinate, self.model.getCoordinateSet())
        }
        self.couplers = self._couplers()
        self.outline = self._outline()

    def components(self, kind: Any) -> list[Any]:
        return components(self.model, kind)

    def set_controls(self, controls: Any) -> None:
        functions = self._controller.get_ControlFunctions()
        for index, control in enumerate(controls):
            opensim.Constant.safeDownCast(functions.get(index)).setValue(float(control))

    def equilibrate(self) -> list[str]:
        """Bring the muscles to rest in the working state. Returns those that OpenSim cannot."""
        self.model.realizeVelocity(self.state)
        restless = []
        for muscle in self._muscles:
            try:
                if muscle.get_appliesForce():
                    muscle.computeEquilibrium(self.state)
            except RuntimeError:
                restless.append(muscle.getName())
        return restless

    def holds_still(self, coupler: Any) -> bool:
        """Whether all the coordinates of a coupler are locked, so that it has nothing to do."""
        return all(self.coordinates[path].locked for path in self._coupled(coupler))

    def _attach_controller(self) -> None:
        self.stored_controllers = []
        for stored in self.components(opensim.Controller):
            self.stored_controllers.append(stored.getName())
            stored.setEnabled(False)  # controllers in the file give way to the caller
        self._controller = opensim.PrescribedController()
        self._controller.setName("osimrl_controls")
        self._actuators = self.components(opensim.ScalarActuator)
        self._muscles = self.components(opensim.Muscle)
        for actuator in self._actuators:
            self._controller.addActuator(actuator)
            path = actuator.getAbsolutePathString()
            self._controller.prescribeControlForActuator(path, opensim.Constant(0.0))
        self.model.addController(self._controller)

    def contact_forces(self) -> list[Any]:
        forces = self.components(opensim.Force)
        return [f for f in forces if isinstance(f, CONTACT_FORCES) and f.get_appliesForce()]

    def _require_touchable_contacts(self) -> None:
        for force in self.contact_forces():
            if why := why_untouchable(force):
                kind, name = force.getConcreteClassName(), force.getName()
                raise InputError(f"{line_of(self.path, kind, name)}: in '{name}', {why}.")

    def _coupled(self, coupler: Any) -> list[str]:
        """The paths of its dependent coordinate, and then of the independent ones."""
        names = [coupler.getDependentCoordinateName()]
        names += words(coupler, "independent_coordinate_names")
        return [self.model.getCoordinateSet().get(name).getAbsolutePathString() for name in names]

    def _couplers(self) -> dict[str, tuple[str, Any]]:
        """For each coordinate that follows another: that one and the constraint. Leaders first."""
        found = {}
        for coupler in self.components(opensim.CoordinateCouplerConstraint):
            follower, *leaders = self._coupled(coupler)
            follows = len(leaders) == 1 and not self.coordinates[follower].locked
            if follows and coupler.get_isEnforced():
                found[follower] = leaders[0], coupler
        sorter = TopologicalSorter({path: [leader] for path, (leader, _) in found.items()})
        try:
            return {path: found[path] for path in sorter.static_order() if path in found}
        except CycleError:
            return {}

    def _outline(self) -> Outline:
        free = [
            c for c in self.coordinates.values() if not c.locked and c.path not in self.couplers
        ]
        listed = self.model.getStateVariableNames()
        skeletal = {f"{path}/{kind}" for path in self.coordinates for kind in ("value", "speed")}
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
        bodies = [GROUND, *(body.getAbsolutePathString() for body in self.components(opensim.Body))]
        defaults = [self.model.getStateVariableValue(self.state, name) for name in names]
        kicking = [
            names.index(f"{motor.getAbsolutePathString()}/activation")
            for motor in self._actuators
            if isinstance(motor, opensim.ActivationCoordinateActuator)
            and motor.get_default_activation() == _MOTORS_DEFAULT_ACTIVATION
        ]
        return Outline(
            coordinates=free,
            state_names=names,
            default_state=np.array(defaults),
            kicking_motors=kicking,
            controls=[_describe_control(each) for each in self._actuators],
            parameters=self._parameters(),
            contact_bodies=contact_bodies,
            bodies=bodies,
            markers={
                each.getName(): _describe_marker(each, bodies)
                for each in self.components(opensim.Marker)
            },
            mass=self.model.getTotalMass(self.state),
            weight=self.model.getTotalMass(self.state) * gravity,
        )

    def _parameters(self) -> list[Parameter]:
        motors = [each for each in self._actuators if not opensim.Muscle.safeDownCast(each)]
        owners = {
            "active_force": self._muscles,
            "max_isometric_force": self._muscles,
            "optimal_force": [each for each in motors if each.hasProperty("optimal_force")],
            "mass": self.components(opensim.Body),
            "friction": self.contact_forces(),
        }
        return [
            Parameter(kind, each.getAbsolutePathString())
            for kind, parts in owners.items()
            for each in parts
        ]


def open_model(path: Path, terrain: Mesh | None, folder: Path) -> tuple[Any, dict[str, Mesh]]:
    """The OpenSim model, with its contact meshes rewritten into `folder`, and those by name."""
    model = read_model(path)
    _drop_controllers_with_files(model)
    model.finalizeConnections()
    shapes = components(model, opensim.ContactMesh)
    if terrain is not None and TERRAIN not in [shape.getName() for shape in shapes]:
        raise InputError(
            f"{path}: no ContactMesh is named '{TERRAIN}', so the terrain has no place to go. "
            "In the environment file, leave out [terrain] to walk on the model's own floor, or set "
            "add_feet = true to give the model our contact."
        )
    meshes = {}
    for index, shape in enumerate(shapes):
        name = shape.getName()
        replaced = terrain if name == TERRAIN else None
        meshes[name] = replaced or read_mesh(find_mesh(path, name, shape.getFilename()))
        file = folder / f"{name if name.isascii() and name.isidentifier() else index}.obj"
        meshes[name].save(file)
        shape.set_filename(str(file))
        if replaced and (
            to_array(shape.get_location()).any() or to_array(shape.get_orientation()).any()
        ):
            shape.set_location(opensim.Vec3(0))
            shape.set_orientation(opensim.Vec3(0))
    return model, meshes


def _drop_controllers_with_files(model: Any) -> None:
    """They would be switched off anyway, and OpenSim seeks their files in the working folder."""
    controllers = model.updControllerSet()
    for index in reversed(range(controllers.getSize())):
        stored = controllers.get(index)
        if stored.hasProperty("controls_file") and any(words(stored, "controls_file")):
            controllers.remove(index)
            model.finalizeFromProperties()


def _describe_coordinate(coordinate: Any) -> Coordinate:
    return Coordinate(
        name=coordinate.getName(),
        path=coordinate.getAbsolutePathString(),
        default=coordinate.getDefaultValue(),
        range=(coordinate.getRangeMin(), coordinate.getRangeMax()),
        locked=coordinate.getDefaultLocked(),
        angular=coordinate.getMotionType() != opensim.Coordinate.Translational,
    )


def _describe_marker(marker: Any, bodies: list[str]) -> Marker:
    frame = read_frame(marker.getParentFrame())
    location = frame.rotation @ to_array(marker.get_location()) + frame.translation
    return Marker(bodies.index(frame.body), location)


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
