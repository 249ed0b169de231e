"""What a model holds, and what its owner should know about it although it is sound."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from osimrl.errors import some
from osimrl.model.contact_sets import listed_shapes, touching_pairs
from osimrl.model.loader import LoadedModel
from osimrl.model.opensim_api import opensim, to_array
from osimrl.simulator.backend import plain_batch
from osimrl.simulator.reference import OpenSimBackend
from osimrl.simulator.trial import BURIED_LOAD

_FAMILIES = (
    opensim.Body,
    opensim.Joint,
    opensim.Constraint,
    opensim.Force,
    opensim.WrapObject,
    opensim.ContactGeometry,
)
_MOST_NAMES = 8


def contents(loaded: LoadedModel) -> dict[str, int]:
    """How many of each class."""
    found = [each for family in _FAMILIES for each in loaded.components(family)]
    return dict(Counter(each.getConcreteClassName() for each in found))


def notes(loaded: LoadedModel, messages: list[str]) -> Iterator[str]:
    """`messages` are what OpenSim logged while it loaded the model."""
    if not loaded.outline.controls:
        yield "The model has no actuators, so there is nothing to train."
    if loaded.stored_controllers:
        names = some(loaded.stored_controllers)
        yield f"The stored controllers ({names}) are switched off, and give way to your controls."
    idle = [
        each.getName() for each in loaded.components(opensim.Force) if not each.get_appliesForce()
    ]
    if idle:
        yield f"These apply no force: {some(idle, _MOST_NAMES)}."
    limited = {force.get_coordinate() for force in loaded.components(opensim.CoordinateLimitForce)}
    coordinates = loaded.outline.coordinates
    roots = {each.path.rpartition("/")[0] for each in coordinates if not each.angular}
    joints = [each for each in coordinates if each.path.rpartition("/")[0] not in roots]
    if loose := [each.name for each in joints if each.name not in limited]:
        yield (
            f"No CoordinateLimitForce holds {some(loose, _MOST_NAMES)}. A coordinate's range does "
            "not stop it in a simulation, even if it is clamped."
        )
    yield from _contact_notes(loaded)
    yield from loaded.ignored_tags
    pictures = [each for each in messages if re.search(r"Couldn't find file|\.vtp", each)]
    if pictures:
        yield "Some bone meshes are missing. They are only for display."
    yield from (f"OpenSim says: {each}" for each in dict.fromkeys(messages) if each not in pictures)


def _contact_notes(loaded: LoadedModel) -> Iterator[str]:
    used, scaled = set(), []
    for force in loaded.contact_forces():
        listed = listed_shapes(force)
        used |= {shape.geometry.getName() for shape in listed}
        for pair in touching_pairs(force, listed):
            shapes = {listed[k].kind: listed[k].geometry for k in pair}
            if shapes.keys() == {"Mesh", "Sphere"}:
                mesh, sphere = shapes["Mesh"].getName(), shapes["Sphere"]
                if np.sqrt(loaded.meshes[mesh].areas.max()) > sphere.getRadius():
                    yield (
                        f"The sphere '{sphere.getName()}' can sink through '{mesh}', which has a "
                        "spring only at the centre of each of its large triangles. Subdivide it."
                    )
        if isinstance(force, opensim.HuntCrossleyForce) and len(touching_pairs(force, listed)) > 1:
            yield (
                f"'{force.getName()}' has several contacts. OpenSim drops some while another is "
                "separating fast, and the compiled model does not. One force per sphere avoids it."
            )
    shapes_in_model = loaded.components(opensim.ContactGeometry)
    if unused := [each.getName() for each in shapes_in_model if each.getName() not in used]:
        yield f"No contact force uses {some(unused, _MOST_NAMES)}."
    for picture in loaded.components(opensim.Mesh):
        body = picture.getFrame().findBaseFrame().getName()
        if body in loaded.outline.contact_bodies and np.ptp(
            [1, *to_array(picture.get_scale_factors())]
        ):
            scaled.append(body)
    if scaled:
        yield (
            f"The bones of {some(sorted(set(scaled)))} are scaled. OpenSim's Scale tool does not "
            "move or resize contact geometry, so check where that lies."
        )
    outline = loaded.outline
    default = plain_batch(outline, outline.default_state[:, None])
    load = abs(OpenSimBackend(loaded, 1e-3).forces(default)[1]).sum()
    if load > BURIED_LOAD * outline.weight > 0:
        yield (
            f"In the default pose the contacts push with {load / outline.weight:.0f} body weights. "
            "The model starts inside the ground, or a half-space is upside down. The trial "
            "starts higher up, if it can."
        )
