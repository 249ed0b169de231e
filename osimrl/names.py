"""Picks things by the names or patterns that a user gives."""

from fnmatch import fnmatchcase

from osimrl.errors import InputError, suggestion


def select(patterns: list[str], names: list[str], place: str) -> list[int]:
    """Rows in the order of `names`, however the patterns are ordered or overlap."""
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in names):
            raise InputError(
                f"{place} '{pattern}', which matches nothing. {suggestion(pattern, names)}"
            )
    return [row for row, name in enumerate(names) if any(fnmatchcase(name, p) for p in patterns)]
