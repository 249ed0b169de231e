"""Errors that are the user's to fix. The command line prints them without a traceback."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A file or an argument cannot be used. The message names it and gives the cause."""


class UnsupportedModelError(InputError):
    """The model is sound, but the compiler has no equations for a part of it."""


class SimulationError(RuntimeError):
    """Too many simulations diverged for a result to mean anything."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or all of them when none is near."""
    names = list(known)
    if nearest := difflib.get_close_matches(name, names, n=1):
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {', '.join(names)}."


def some(names: list[str], most: int = 3) -> str:
    """The first few of a list, for a message."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
