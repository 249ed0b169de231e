"""The one import of OpenSim, and helpers that copy values out of its objects."""

import errno
import locale
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import opensim

from osimrl.model.outline import Array

opensim.Logger.removeFileSink()  # or opensim.log appears in the user's working folder
opensim.Logger.setLevelString("error")  # it logs to standard output, where results go
if sys.platform == "win32":  # or OpenSim cannot open a path with an accent, as in C:/Users/José
    locale.setlocale(locale.LC_CTYPE, ".UTF-8")

__all__ = ["opensim"]


def concrete(component: Any) -> Any:
    """The component as its own class, where Python has that class."""
    kind = getattr(opensim, component.getConcreteClassName(), None)
    return kind.safeDownCast(component) if kind else component


def components(model: Any, kind: Any) -> list[Any]:
    """Every component of an OpenSim class, each as the most exact class that Python has for it."""
    found = (kind.safeDownCast(each) for each in model.getComponentsList())
    return [concrete(each) for each in found if each]


def to_array(vector: Any) -> Array:
    return np.array([vector.get(index) for index in range(vector.size())], np.float64)


def rotation_of(transform: Any) -> Array:
    return np.array([[transform.R().get(i, j) for j in range(3)] for i in range(3)])


def number(owner: Any, name: str) -> float:
    return float(opensim.PropertyHelper.getValueDouble(owner.getPropertyByName(name)))


def numbers(owner: Any, name: str) -> list[float]:
    """Of a list or a vector. Read from its text, the one form that Python gets of every kind."""
    return [float(word) for word in re.findall(r"[^\s()\[\]~]+", _text(owner, name))]


def _text(owner: Any, name: str) -> str:
    return str(owner.getPropertyByName(name).toStringForDisplay(17))


def words(owner: Any, name: str) -> list[str]:
    listed = owner.getPropertyByName(name)
    return [opensim.PropertyHelper.getValueString(listed, index) for index in range(listed.size())]


def members(owner: Any, name: str) -> list[Any]:
    """The objects of a set-valued property. Works for sets that have no Python class."""
    objects = owner.getPropertyByName(name).getValueAsObject().getPropertyByName("objects")
    return [objects.getValueAsObject(index) for index in range(objects.size())]


def save_xml(model: Any, path: Path) -> None:
    try:
        model.printToXML(str(path))
    except RuntimeError:
        raise OSError(errno.EIO, f"OpenSim cannot write {path}. Is its disk full?") from None


def cause(error: RuntimeError) -> str:
    """OpenSim's message, without the C++ signatures and source lines around it."""
    text = re.sub(r"^std::exception in '.*?': ", "", str(error), flags=re.DOTALL)
    text = re.sub(r"(SimTK Exception thrown|Thrown) at .*", "", text)
    return " ".join(text.split())


@contextmanager
def logged_warnings() -> Iterator[list[str]]:
    """Collects OpenSim's warnings, which it can only write to the process's standard output."""
    messages: list[str] = []
    sys.stdout.flush()
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as log:
        output = os.dup(1)
        os.dup2(log.fileno(), 1)
        opensim.Logger.setLevelString("warn")
        try:
            yield messages
        finally:
            opensim.Logger.setLevelString("error")
            os.dup2(output, 1)
            os.close(output)
        log.seek(0)
        entries = re.split(r"^\[(?:warning|error|critical)\]", log.read(), flags=re.M)
        messages += [" ".join(entry.split()) for entry in entries if entry.strip()]
