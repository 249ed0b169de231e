"""What all readers use: frames, coordinates, and the way to say no."""

from dataclasses import fields
from typing import Any, TypeVar

import numpy as np

from osimrl.model.description import Frame
from osimrl.model.opensim_api import number, opensim, rotation_of, to_array

_ROUNDING = 1e-12  # a rotation's entry this near to 0 or 1 is exact, so that its terms fold away

Part = TypeVar("Part")


class NoEquationsError(Exception):
    """Carries the words for one thing that the compiler lacks."""


def read_frame(frame: Any, offset: Any = None) -> Frame:
    transform = frame.findTransformInBaseFrame()  # held in a name, since R() and p() point into it
    if offset is not None:
        transform = transform.compose(offset)
    rotation = rotation_of(transform)
    whole = np.round(rotation)
    rotation = np.where(abs(rotation - whole) < _ROUNDING, whole, rotation)
    return Frame(frame.findBaseFrame().getAbsolutePathString(), rotation, to_array(transform.p()))


def coordinate_path(component: Any, name: str) -> str:
    """Of a coordinate that a component refers to by name or by path."""
    model = component.getModel()
    coordinates = model.getCoordinateSet()
    found = coordinates.get(name) if coordinates.contains(name) else model.getComponent(name)
    return str(found.getAbsolutePathString())


def named_frame(component: Any, name: str) -> Any:
    """The OpenSim frame that a component refers to by a body's name or by a path."""
    model = component.getModel()
    path = name if model.hasComponent(name) else f"/bodyset/{name}"
    return opensim.PhysicalFrame.safeDownCast(model.getComponent(path))


def filled(kind: type[Part], component: Any, **known: Any) -> Part:
    """A dataclass whose other fields are the component's numbers of the same names."""
    names = [each.name for each in fields(kind) if each.name not in known]  # type: ignore[arg-type]
    return kind(**known, **{name: number(component, name) for name in names})
