"""Reads tables of numbers as people and their programs save them."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from osimrl.errors import InputError, some
from osimrl.files import PathLike, read_text

MAX_LINES, MAX_COLUMNS, MAX_CELLS = 5_000_000, 20_000, 40_000_000
MAX_LINE_CHARACTERS = 500_000
LARGEST_NUMBER = 1e30  # sums and differences of these still fit float32

_SEPARATORS = ("\t", ";", ",", "|", " ")
_MAX_TITLE_LINES = 1000
_BLOCK_CELLS = 2000  # held as lists at once; more would keep the garbage collector busy
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_NUMERALS = re.compile(r"[0-9eE.+\nna-]*")  # of the texts of these, float reads numbers and "nan"
_STARTS_AS_NUMBER = re.compile(r"^[(+\N{MINUS SIGN}-]?[.,]?\d", re.M)
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+")
_GAPS = "", "nan", "-nan"

Record = tuple[int, list[str]]  # a line number, and the cells of the row that starts there


@dataclass(frozen=True)
class Table:
    """Cells stay text until their column is asked for, so unused columns may hold anything."""

    path: Path
    title: list[str]  # the lines above the header
    names: list[str]  # as written, but with underscores for spaces
    rows: NDArray[Any]  # of strings, which NumPy keeps in a quarter of the memory that lists need
    lines: list[int]  # the line number of each row

    @classmethod
    def of(
        cls, path: Path, title: list[str], names: list[str], records: Iterator[Record]
    ) -> "Table":
        """A short row is filled with empty cells, and a long one is cut."""
        width, lines = len(names), list[int]()
        blocks: list[NDArray[Any]] = [np.empty((0, width), np.dtypes.StringDType())]
        while block := list(islice(records, _BLOCK_CELLS // width + 1)):
            lines += [line for line, _ in block]
            rows = [cells[:width] + [""] * (width - len(cells)) for _, cells in block]
            blocks.append(np.array(rows, np.dtypes.StringDType()))
        return cls(path, title, names, np.concatenate(blocks), lines)

    def has(self, name: str) -> bool:
        return name.lower() in self._places

    def words(self, name: str) -> list[str]:
        """A column's cells, by its name in any letter case."""
        places = self._places.get(name.lower(), [])
        if len(places) != 1:
            raise InputError(f"{self.path}: {len(places)} columns are named '{name}'; one must be")
        return list(self.rows[:, places[0]].tolist())

    def column(self, name: str, gaps: bool = False) -> NDArray[np.float64]:
        """With `gaps`, an empty cell is NaN and no error."""
        cells = self.words(name)
        text = "\n".join(["nan" if c.lower() in _GAPS else c for c in cells] if gaps else cells)
        text = text.replace("\N{MINUS SIGN}", "-")
        if self._has_decimal_commas:
            text = text.translate(str.maketrans(",.", ".,"))
        with suppress(ValueError):
            values = np.array(text.split("\n"), np.float64)
            sound = (abs(values) <= LARGEST_NUMBER) | (gaps & np.isnan(values))
            if _NUMERALS.fullmatch(text) and sound.all():
                return values
        line, fault = next(
            (line, fault)
            for line, cell in zip(self.lines, cells, strict=True)
            if not (gaps and cell.lower() in _GAPS) and (fault := self._fault(cell))
        )
        if line == self.lines[0] and not _STARTS_AS_NUMBER.search("\n".join(self.rows[0])):
            fault += ". If this row gives units, delete it. Time must be in s, and lengths in m."
        raise InputError(f"{self.path}, line {line}, column '{name}': {fault}")

    def increasing_column(self, name: str) -> NDArray[np.float64]:
        values = self.column(name)
        if len(stalls := np.flatnonzero(np.diff(values) <= 0)):
            row = stalls[0] + 1
            raise InputError(
                f"{self.path}, line {self.lines[row]}: '{name}' must increase from row to row, "
                f"but {values[row]:g} follows {values[row - 1]:g}"
            )
        return values

    def numeric_names(self) -> list[str]:
        """The named columns in which any cell starts as a number does. The others are remarks."""
        return [
            name
            for name, cells in zip(self.names, self.rows.T, strict=True)
            if name and any(map(_STARTS_AS_NUMBER.match, cells))
        ]

    def _fault(self, cell: str) -> str | None:
        text = cell.replace("\N{MINUS SIGN}", "-")
        if not _NUMBER.fullmatch(text):
            return f"{cell[:60]!r} is not a number" if cell else "is empty"
        if ("." if self._has_decimal_commas else ",") in cell:
            return (
                f"in '{cell[:60]}' the mark could be a decimal one or separate thousands. "
                "Write numbers with a decimal point and no other mark."
            )
        too_large = abs(float(text.replace(",", "."))) > LARGEST_NUMBER
        return f"'{cell[:60]}' is beyond the limit of {LARGEST_NUMBER:g}" if too_large else None

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for place, name in enumerate(self.names):
            places.setdefault(name.lower(), []).append(place)
        return places

    @cached_property
    def _has_decimal_commas(self) -> bool:
        commas = (
            cell.replace("\N{MINUS SIGN}", "-")
            for cells in self.rows.T
            for cell in cells[np.strings.find(cells, ",") >= 0]
        )
        return any(_NUMBER.fullmatch(c) and not _MAYBE_THOUSANDS.fullmatch(c) for c in commas)


def read_table(
    path: PathLike, required: Iterable[str], aliases: Mapping[str, Sequence[str]] | None = None
) -> Table:
    """The header is the first line that names the required columns; it shows the separator.

    `aliases` gives other names that a required column may have, the likeliest first.
    """
    file, lines = Path(path), read_lines(Path(path))
    start, separator = find_header(file, lines, list(required), aliases)
    names = _renamed(_names(lines[start], separator), aliases or {})

    def whole_rows() -> Iterator[Record]:
        for line, cells in records(file, lines, start, separator, len(names)):
            if any(cells[len(names) :]) or any(names[len(cells) :]):
                raise InputError(
                    f"{file}, line {line}: {len(cells)} cells under {len(names)} names"
                )
            yield line, cells

    table = Table.of(file, lines[:start], names, whole_rows())
    if (count := len(table.rows)) < 2:
        raise InputError(f"{file}: needs at least two rows under its header, and has {count}")
    return table


def read_lines(path: Path) -> list[str]:
    text = read_text(path)
    if text.count("\n") > MAX_LINES:
        raise InputError(f"{path}: has more than the limit of {MAX_LINES:,} lines")
    lines = text.split("\n")
    if len(longest := max(lines, key=len)) > MAX_LINE_CHARACTERS:
        raise InputError(
            f"{path}, line {lines.index(longest) + 1}: longer than the limit of "
            f"{MAX_LINE_CHARACTERS:,} characters"
        )
    return lines


def records(
    path: Path, lines: list[str], header: int, separator: str, width: int
) -> Iterator[Record]:
    """The rows under the line whose index is `header`, but for empty ones and comments."""
    body = ["" if line.startswith("# ") else line for line in lines[header + 1 :]]
    if width > MAX_COLUMNS or width * (len(body) - body.count("")) > MAX_CELLS:
        raise InputError(
            f"{path}: has more than the limit of {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells"
        )
    first = header + 2
    if separator == " ":
        yield from ((n, cells) for n, line in enumerate(body, first) if (cells := line.split()))
        return
    reader = csv.reader((f"{line}\n" for line in body), delimiter=separator, skipinitialspace=True)
    number, unclosed = first, "Is a quotation mark on this line never closed?"
    try:
        for cells in reader:
            if first + reader.line_num > number + 1:  # a remark of several lines, in quotes
                if any("\n" in cell and cell.count(separator) >= width - 1 for cell in cells):
                    raise InputError(f"{path}, line {number}: a cell holds whole rows. {unclosed}")
                cells = [cell.replace("\n", " ") for cell in cells]
            if any(cells := list(map(str.strip, cells))):
                yield number, cells
            number = first + reader.line_num
    except csv.Error as error:
        raise InputError(f"{path}, line {number}: {error}. {unclosed}") from None


def find_header(
    path: Path,
    lines: list[str],
    wanted: list[str],
    aliases: Mapping[str, Sequence[str]] | None = None,
) -> tuple[int, str]:
    """The index of the header's line, and its separator."""
    title, nearest, fewest = lines[:_MAX_TITLE_LINES], "", len(wanted)
    for index, size in enumerate(accumulate(map(len, title))):
        if size > 2 * MAX_LINE_CHARACTERS:
            break
        for separator in _SEPARATORS:
            names = _renamed(_names(title[index], separator), aliases or {})
            missing = sorted(set(wanted) - {name.lower() for name in names}, key=wanted.index)
            if missing and len(missing) < fewest:
                nearest, fewest = f". Line {index + 1} lacks {some(missing)}.", len(missing)
            named = not missing and len(names) > 1
            if named and (separator != " " or _starts_with_numbers(lines[index + 1 : index + 10])):
                return index, separator
    raise InputError(f"{path}: found no header row with the columns {', '.join(wanted)}{nearest}")


def _renamed(names: list[str], aliases: Mapping[str, Sequence[str]]) -> list[str]:
    lower = [name.lower() for name in names]
    for name, others in aliases.items():
        if found := next((other for other in (name, *others) if other in lower), None):
            names = [name if low == found else each for each, low in zip(names, lower, strict=True)]
    return names


def _starts_with_numbers(lines: list[str]) -> bool:
    """Tells a header of spaced words from a title that happens to use the same words."""
    following = next((line for line in lines if line.strip()), "")
    # In a .trc file, a row of X1 Y1 Z1 comes first.
    return any(_NUMBER.fullmatch(word) or word == "X1" for word in following.split())


def _names(line: str, separator: str) -> list[str]:
    return ["_".join(name.split()) for name in split_cells(line, separator)]


def split_cells(line: str, separator: str) -> list[str]:
    """Of a line that may be a header. With the wrong separator it can be one overlong cell."""
    if separator == " ":
        return line.split()
    with suppress(csv.Error):
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        return [cell.strip() for cell in cells]
    return []
