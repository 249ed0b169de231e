"""Reads a model file so that it means the same whatever was read before it."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from osimrl.model.document import model_text
from osimrl.model.opensim_api import opensim


def read_model(path: Path) -> Any:
    """OpenSim applies a file's <defaults> to every later file of the process.

    After Rajagopal2016, a motor with no <optimal_force> would give 300 N and not 1 N. So the
    classes in this file are read with their built-in defaults, and left as they were found.
    """
    registry = opensim.OpenSimObject
    tags = set(re.findall(r"<([A-Z][\w:]*)", model_text(path)))
    found = [each.clone() for each in map(registry.getDefaultInstanceOfType, tags) if each]
    try:
        for each in found:
            with suppress(AttributeError, TypeError):  # Python cannot construct a few classes
                registry.registerType(getattr(opensim, each.getConcreteClassName())())
        return opensim.Model(str(path))
    finally:
        for each in found:
            registry.registerType(each)
