"""The rigid parts of a model as meshes: its bones if their files are there, and else rods."""

import warnings
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from osimrl.errors import InputError
from osimrl.model.contact_files import display_files, read_polygons
from osimrl.model.loader import LoadedModel
from osimrl.model.mesh import Mesh
from osimrl.model.opensim_api import number, opensim, to_array
from osimrl.model.outline import GROUND, Array
from osimrl.model.readers.basics import read_frame
from osimrl.viewing.shapes import capsule, coarsened, joined

BONE, DEVICE, CONTACT = "#DCD3BE", "#0072B2", "#009E73"
_MOST_FACES = 16_000  # of all the bones, so that a page stays small and a replay smooth
_SMALL_MASS = 0.3  # kg
_FLOOR = 1000.0  # m to each side, for a half-space


class Part(NamedTuple):
    body: int  # its place among the outline's bodies
    mesh: Mesh  # in that body's frame
    colour: str


def segments(loaded: LoadedModel) -> list[Part]:
    bodies, bones, driven = loaded.outline.bodies, _bones(loaded), _driven_bodies(loaded)
    # A model with bones may leave a small body bare on purpose.
    meshes = _rods(loaded, _SMALL_MASS if bones else 0.0) | bones
    return [
        Part(bodies.index(path), mesh, DEVICE if path in driven else BONE)
        for path, mesh in sorted(meshes.items())
    ]


def contact_shapes(loaded: LoadedModel) -> list[Part]:
    """On the ground too, whose place among the bodies is 0."""
    parts = []
    for shape in loaded.components(opensim.ContactGeometry):
        if isinstance(shape, opensim.ContactSphere):
            mesh = capsule(np.zeros(3), np.zeros(3), shape.getRadius())
        elif isinstance(shape, opensim.ContactHalfSpace):  # solid where its x is positive
            corners = _FLOOR * np.array([[0, -1, -1], [0, -1, 1], [0, 1, 1], [0, 1, -1]])
            mesh = Mesh(corners, np.array([[0, 1, 2], [0, 2, 3]]))
        elif isinstance(shape, opensim.ContactMesh):
            mesh = loaded.meshes[shape.getName()]
        else:
            continue
        body, mesh = _mounted(mesh, shape.getFrame(), shape.getTransform())
        parts.append(Part(loaded.outline.bodies.index(body), mesh, CONTACT))
    return parts


def _mounted(mesh: Mesh, owner: Any, offset: Any = None) -> tuple[str, Mesh]:
    frame = read_frame(owner, offset)
    return frame.body, Mesh(mesh.vertices @ frame.rotation.T + frame.translation, mesh.faces)


def _bones(loaded: LoadedModel) -> dict[str, Mesh]:
    found = defaultdict(list)
    for shape, file in display_files(loaded.model, loaded.path):
        try:
            mesh = read_polygons(file)
        except InputError as error:
            warnings.warn(f"{error} It is not drawn.", stacklevel=2)
            continue
        scaled = Mesh(mesh.vertices * to_array(shape.get_scale_factors()), mesh.faces)
        body, mesh = _mounted(scaled, shape.getFrame())
        found[body].append(mesh)
    meshes, cell = {body: joined(each) for body, each in found.items()}, 0.002
    while sum(len(each.faces) for each in meshes.values()) > _MOST_FACES:
        meshes = {body: coarsened(joined(each), cell) for body, each in found.items()}
        cell *= 1.3
    return meshes


def _rods(loaded: LoadedModel, least_mass: float) -> dict[str, Mesh]:
    """From each body's joint to the next ones, to its contact shapes, or past its mass centre."""
    roots: dict[str, Array] = {}
    ends: dict[str, list[Array]] = defaultdict(list)
    for joint in loaded.components(opensim.Joint):
        child, parent = read_frame(joint.getChildFrame()), read_frame(joint.getParentFrame())
        roots[child.body] = child.translation
        # Where the child is in the default pose, since a knee slides.
        base, moving = joint.getParentFrame().findBaseFrame(), joint.getChildFrame()
        ends[parent.body].append(
            to_array(moving.findStationLocationInAnotherFrame(loaded.state, opensim.Vec3(0), base))
        )
    rods, touching = {}, contact_shapes(loaded)
    for body in loaded.components(opensim.Body):
        path, mass = body.getAbsolutePathString(), number(body, "mass")
        root = roots.get(path, np.zeros(3))
        shapes = [each.mesh.centre for each in touching if loaded.outline.bodies[each.body] == path]
        tips = ends[path] or shapes or [2 * to_array(body.get_mass_center()) - root]
        radius = (
            0.085 if "head" in body.getName().lower() else 0.013 * max(mass, _SMALL_MASS) ** (1 / 3)
        )
        if mass >= least_mass:
            rods[path] = joined([capsule(root, tip, radius) for tip in tips])
    return rods


def _driven_bodies(loaded: LoadedModel) -> set[str]:
    """A prosthesis: the parts of a leg that a motor moves and that no muscle pulls on."""
    motors = {control.coordinate for control in loaded.outline.controls}
    parents, moved = {}, set()
    for joint in loaded.components(opensim.Joint):
        child = read_frame(joint.getChildFrame()).body
        parents[child] = read_frame(joint.getParentFrame()).body
        if any(joint.get_coordinates(k).getName() in motors for k in range(joint.numCoordinates())):
            moved.add(child)
    legs = {loaded.outline.bodies[each.body] for each in contact_shapes(loaded)}
    while above := {parents.get(body, GROUND) for body in legs} - legs:
        legs |= above
    points = loaded.components(opensim.AbstractPathPoint)
    return (moved & legs) - {read_frame(each.getParentFrame()).body for each in points}
