"""Imports a library that only some features need."""

from importlib import import_module
from typing import Any

from osimrl.errors import InputError


def optional(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(f'This needs {error.name}. Run: pip install "osimrl[{extra}]"') from None
