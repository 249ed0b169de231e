"""Gives a model with OpenSim's usual foot bones our contact meshes, and a place for terrain."""

import hashlib
import tempfile
from pathlib import Path
from typing import Any

from osimrl.cache import cache_folder
from osimrl.errors import InputError
from osimrl.files import bundled, write_atomically
from osimrl.model.contact_sets import CONTACT_FORCES
from osimrl.model.loader import TERRAIN
from osimrl.model.opensim_api import cause, components, concrete, opensim, save_xml
from osimrl.model.own_defaults import read_model
from osimrl.model.proofread import proofread

# As in gait1415+2: the bone, the mesh, and its place in metres.
_SPHERES = {
    "heel": ("calcn", "heel", (0.03, 0.02, 0.0)),
    "toe1": ("toes", "toe", (0.02, -0.005, -0.026)),
    "toe2": ("toes", "toe", (0.02, -0.005, 0.026)),
}
_STIFFNESS, _DISSIPATION, _FRICTION, _TRANSITION = 1e8, 2.0, 0.8, 0.1


def with_our_feet(path: Path) -> Path:
    """A copy in the cache whose own contact is replaced. One with terrain stays as it is."""
    proofread(path)
    try:
        model = read_model(path)
    except RuntimeError as error:
        raise InputError(f"{path}: OpenSim cannot load it. {cause(error)}") from None
    if TERRAIN in [shape.getName() for shape in components(model, opensim.ContactMesh)]:
        return path
    _replace_contact(model, path)
    with tempfile.TemporaryDirectory() as folder:  # OpenSim cannot write to every path
        save_xml(model, Path(folder, "model.osim"))
        content = Path(folder, "model.osim").read_bytes()
    copy = cache_folder() / f"{path.stem}-{hashlib.sha256(content).hexdigest()[:16]}.osim"
    copy.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_atomically(copy, content, private=True)
    return copy


def _replace_contact(model: Any, path: Path) -> None:
    forces = model.updForceSet()
    for index in reversed(range(forces.getSize())):
        if isinstance(concrete(forces.get(index)), CONTACT_FORCES):
            forces.remove(index)
    model.updContactGeometrySet().clearAndDestroy()
    if components(model, opensim.ContactGeometry):
        raise InputError(f"{path}: add_feet cannot replace contact outside the ContactGeometrySet")

    def add_mesh(name: str, file: str, frame: Any, place: tuple[float, ...]) -> None:
        location, file = opensim.Vec3(*place), str(bundled("contact") / f"{file}.obj")
        model.addContactGeometry(opensim.ContactMesh(file, location, opensim.Vec3(0), frame, name))

    add_mesh(TERRAIN, "level", model.getGround(), (0, 0, 0))
    for side in "rl":
        for name, (bone, file, place) in _SPHERES.items():
            if not model.getBodySet().contains(f"{bone}_{side}"):
                raise InputError(f"{path}: add_feet needs a body named {bone}_{side}")
            add_mesh(f"{side}_{name}", file, model.getBodySet().get(f"{bone}_{side}"), place)
            force = opensim.ElasticFoundationForce()
            force.setName(f"contact_{side}_{name}")
            force.addGeometry(TERRAIN)
            force.addGeometry(f"{side}_{name}")
            force.setStiffness(_STIFFNESS)
            force.setDissipation(_DISSIPATION)
            force.setStaticFriction(_FRICTION)
            force.setDynamicFriction(_FRICTION)
            force.setTransitionVelocity(_TRANSITION)
            model.addForce(force)
    model.finalizeConnections()
