"""Reads tables of numbers as people and their programs save them."""

import csv
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from osimrl.errors import InputError
from osimrl.files import PathLike, read_text

_SEPARATORS = ("\t", ";", ",", "|", " ")
_MAX_TITLE_LINES = 1000
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+")


@dataclass(frozen=True)
class Table:
    """Cells stay text until their column is asked for, so unused columns may hold anything."""

    path: Path
    title: list[str]  # the lines above the header
    names: list[str]  # as written, but with underscores for spaces
    rows: list[list[str]]
    lines: list[int]  # the line number of each row

    def has(self, name: str) -> bool:
        return name.lower() in (each.lower() for each in self.names)

    def words(self, name: str) -> list[str]:
        """A column's cells, by its name in any letter case."""
        places = [place for place, each in enumerate(self.names) if each.lower() == name.lower()]
        if len(places) != 1:
            raise InputError(f"{self.path}: {len(places)} columns are named '{name}'; one must be")
        return [row[places[0]] for row in self.rows]

    def column(self, name: str, gaps: bool = False) -> NDArray[np.float64]:
        """With `gaps`, an empty cell is NaN and no error."""
        cells = self.words(name)
        decimal_comma = self._has_decimal_commas
        values = []
        for line, cell in zip(self.lines, cells, strict=True):
            if gaps and cell.lower() in ("", "nan", "-nan"):
                values.append(math.nan)
                continue
            place = f"{self.path}, line {line}, column '{name}'"
            text = cell.replace("\N{MINUS SIGN}", "-")
            if not _NUMBER.fullmatch(text) or not math.isfinite(float(text.replace(",", "."))):
                raise InputError(
                    f"{place}: " + (f"'{cell}' is not a number" if cell else "is empty")
                )
            if ("," in cell and not decimal_comma) or ("." in cell and decimal_comma):
                raise InputError(
                    f"{place}: in '{cell}' the mark could be a decimal one or separate thousands. "
                    "Write numbers with a decimal point and no other mark."
                )
            values.append(float(text.replace(",", ".")))
        return np.array(values)

    def numeric_names(self) -> list[str]:
        """The named columns that hold any digit. The others are remarks."""
        columns = zip(self.names, *self.rows, strict=False)
        return [name for name, *cells in columns if name and re.search(r"\d", "".join(cells))]

    @cached_property
    def _has_decimal_commas(self) -> bool:
        commas = (cell for row in self.rows for cell in row if "," in cell)
        return any(_NUMBER.fullmatch(c) and not _MAYBE_THOUSANDS.fullmatch(c) for c in commas)

    def increasing_column(self, name: str) -> NDArray[np.float64]:
        values = self.column(name)
        if len(stalls := np.flatnonzero(np.diff(values) <= 0)):
            row = stalls[0] + 1
            raise InputError(
                f"{self.path}, line {self.lines[row]}: '{name}' must increase from row to row, "
                f"but {values[row]:g} follows {values[row - 1]:g}"
            )
        return values


def read_table(
    path: PathLike, required: Iterable[str], aliases: Mapping[str, Sequence[str]] | None = None
) -> Table:
    """The header is the first line that names the required columns; it shows the separator.

    `aliases` gives other names that a required column may have, the likeliest first.
    """
    path, wanted = Path(path), list(required)
    lines = read_text(path).split("\n")
    start, separator = find_header(path, lines, wanted, aliases)
    names = _renamed(_names(path, lines[start], separator), aliases or {})
    rows, numbers = [], []
    for number, line in enumerate(lines[start + 1 :], start + 2):
        cells = split_cells(path, line, separator)
        if not any(cells) or line.startswith("# "):
            continue
        if any(cells[len(names) :]) or any(names[len(cells) :]):
            raise InputError(f"{path}, line {number}: {len(cells)} cells under {len(names)} names")
        rows.append(cells)
        numbers.append(number)
    if len(rows) < 2:
        raise InputError(f"{path}: needs at least two rows under its header, and has {len(rows)}")
    return Table(path, lines[:start], names, rows, numbers)


def find_header(
    path: Path,
    lines: list[str],
    wanted: list[str],
    aliases: Mapping[str, Sequence[str]] | None = None,
) -> tuple[int, str]:
    """The index of the header's line, and its separator."""
    for index, line in enumerate(lines[:_MAX_TITLE_LINES]):
        for separator in _SEPARATORS:
            names = [
                name.lower() for name in _renamed(_names(path, line, separator), aliases or {})
            ]
            named = set(wanted) <= set(names) and len(names) > 1
            if named and (separator != " " or _starts_with_numbers(lines[index + 1 : index + 10])):
                return index, separator
    raise InputError(f"{path}: found no header row with the columns {', '.join(wanted)}")


def _renamed(names: list[str], aliases: Mapping[str, Sequence[str]]) -> list[str]:
    lower = [name.lower() for name in names]
    for name, others in aliases.items():
        if found := next((other for other in (name, *others) if other in lower), None):
            names = [name if low == found else each for each, low in zip(names, lower, strict=True)]
    return names


def _starts_with_numbers(lines: list[str]) -> bool:
    """Tells a header of spaced words from a title that happens to use the same words."""
    following = next((line for line in lines if line.strip()), "")
    return any(_NUMBER.fullmatch(word) for word in following.split())


def _names(path: Path, line: str, separator: str) -> list[str]:
    return ["_".join(name.split()) for name in split_cells(path, line, separator)]


def split_cells(path: Path, line: str, separator: str) -> list[str]:
    if separator == " ":
        return line.split()
    try:
        return [
            cell.strip()
            for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        ]
    except csv.Error as error:
        raise InputError(f"{path}: not a table. {error}") from None
