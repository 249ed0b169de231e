"""Contact forces, as the pairs of shapes that can touch."""

import math
from collections.abc import Mapping
from typing import Any

from osimrl.model.contact_sets import listed_shapes, touching_pairs
from osimrl.model.description import ContactPair, ContactShape, Material, Smoothing
from osimrl.model.mesh import Mesh
from osimrl.model.opensim_api import number, opensim
from osimrl.model.readers.basics import NoEquationsError, filled, read_frame


def read_contact(force: Any, meshes: Mapping[str, Mesh]) -> list[ContactPair]:
    listed, transition = listed_shapes(force), number(force, "transition_velocity")
    shapes = [
        _shape(
            each.geometry, filled(Material, each.material, transition_velocity=transition), meshes
        )
        for each in listed
    ]
    smooth = isinstance(force, opensim.SmoothSphereHalfSpaceForce)
    smoothing = filled(Smoothing, force) if smooth else None
    pairs = []
    for numbers in touching_pairs(force, listed):
        probe, surface = sorted((shapes[k] for k in numbers), key=lambda s: (not s.mesh, s.radius))
        pairs.append(ContactPair(force.getAbsolutePathString(), probe, surface, smoothing))
    return pairs


def _shape(geometry: Any, material: Material, meshes: Mapping[str, Mesh]) -> ContactShape:
    frame = read_frame(geometry.getFrame(), geometry.getTransform())
    match geometry.getConcreteClassName():
        case "ContactHalfSpace":
            return ContactShape(frame, None, math.inf, material)
        case "ContactSphere":
            return ContactShape(frame, None, geometry.getRadius(), material)
        case "ContactMesh":
            mesh = meshes[geometry.getName()]
            return ContactShape(frame, mesh, mesh.radius, material)
        case kind:
            raise NoEquationsError(kind)
