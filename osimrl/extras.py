"""Imports a library that only some features need."""

from importlib import import_module
from typing import Any

from osimrl.errors import InputError


def optional(module: str, package: str) -> Any:
    """The error names the library itself: on PyPI, the name osimrl is not this project's."""
    try:
        return import_module(module)
    except ModuleNotFoundError:
        raise InputError(f"This needs an optional library. Run: pip install {package}") from None
