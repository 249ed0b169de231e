"""The one import of OpenSim, and helpers that copy values out of its objects."""

import re
from typing import Any

import numpy as np
import opensim

from osimrl.model.description import Array

opensim.Logger.removeFileSink()  # or opensim.log appears in the user's working folder
opensim.Logger.setLevelString("error")  # it logs to standard output, where results go

__all__ = ["cause", "concrete", "members", "number", "opensim", "to_array", "words"]


def concrete(component: Any) -> Any:
    """The component as its own class, where Python has that class."""
    kind = getattr(opensim, component.getConcreteClassName(), None)
    return kind.safeDownCast(component) if kind else component


def to_array(vector: Any) -> Array:
    return np.array([vector.get(index) for index in range(vector.size())], np.float64)


def number(owner: Any, name: str) -> float:
    return float(opensim.PropertyHelper.getValueDouble(owner.getPropertyByName(name)))


def words(owner: Any, name: str) -> list[str]:
    listed = owner.getPropertyByName(name)
    return [opensim.PropertyHelper.getValueString(listed, index) for index in range(listed.size())]


def members(owner: Any, name: str) -> list[Any]:
    """The objects of a set-valued property. Works for sets that have no Python class."""
    objects = owner.getPropertyByName(name).getValueAsObject().getPropertyByName("objects")
    return [objects.getValueAsObject(index) for index in range(objects.size())]


def cause(error: RuntimeError) -> str:
    """OpenSim's message, without the C++ signatures and source lines around it."""
    text = re.sub(r"^std::exception in '.*?': ", "", str(error), flags=re.DOTALL)
    text = re.sub(r"(SimTK Exception thrown|Thrown) at .*", "", text)
    return " ".join(text.split())
