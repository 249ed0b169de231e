"""Reads settings files strictly: an unknown key or a bad value is an error that says where."""

import json
import re
import reprlib
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from osimrl.errors import InputError, suggestion
from osimrl.files import existing_file, read_text

MAX_SETTINGS_BYTES, MAX_NESTING = 256 * 2**10, 20
LARGEST = 1e12  # of any number; its square still fits float32
_MOST_DOTS = 500  # in a line of TOML, whose parser needs memory as the square of a key's parts
_MOST_REPORTED = 10
_SHORT = reprlib.Repr()
_SHORT.maxstring = 100
_TYPING_SLIPS = {
    r"=\s*[+-]?\d+,\d": "Write numbers with a decimal point.",
    r"=\s*[+-]?(\.\d|\d+\.(\s|$))": "A decimal point needs a digit on each side.",
    r"=\s*(True|False|TRUE|FALSE)": "Write true and false in lower case.",
    r"=\s*(?!true|false|True|False|TRUE|FALSE)[A-Za-z]": "Put text in quotes.",
    r'"[^"]*\\': "Write paths with / and not with a backslash.",
    "[\u2018-\u201f]": 'Use straight quotes (").',
}

Number = Annotated[float, Field(ge=-LARGEST, le=LARGEST)]
Positive = Annotated[float, Field(gt=0, le=LARGEST)]
NonNegative = Annotated[float, Field(ge=0, le=LARGEST)]
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1, le=int(LARGEST))]
# A range to draw from evenly. One number stands for itself.
_AS_PAIR = BeforeValidator(lambda x: (x, x) if isinstance(x, int | float) else x)
Span = Annotated[tuple[Number, Number], _AS_PAIR]
ShareSpan = Annotated[tuple[Share, Share], _AS_PAIR]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="wrap")
    @classmethod
    def _takes_no_truth_for_a_number(cls, given: Any, validate: Callable[[Any], Self]) -> Self:
        settings = validate(given)
        for key, value in given.items() if isinstance(given, dict) else ():
            if isinstance(value, bool) and not isinstance(getattr(settings, key), bool):
                raise ValueError(f"'{key}' takes a number, and not {str(value).lower()}")
        return settings


Kind = TypeVar("Kind", bound=Settings)


def read_settings(path: Path, kind: type[Kind], changes: Mapping[str, Any] | None = None) -> Kind:
    return validated(path, read_content(path, changes), kind)


def read_content(path: Path, changes: Mapping[str, Any] | None = None) -> Any:
    """From a .json file, or else from TOML. `changes` replace values, by dotted keys."""
    if existing_file(path).stat().st_size > MAX_SETTINGS_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_SETTINGS_BYTES // 2**10} kB")
    text = read_text(path)
    try:
        content = json.loads(text) if path.suffix.lower() == ".json" else _toml(text)
    except RecursionError:
        raise InputError(f"{path}: nested deeper than the limit of {MAX_NESTING}") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}{_quoted_line(text, error)}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path}: must hold keys and their values, not {_SHORT.repr(content)}")
    for key, value in (changes or {}).items():
        *tables, last = key.split(".")
        table = content
        for name in tables:
            if not isinstance(table := table.setdefault(name, {}), dict):
                raise InputError(f"{path}: '{key}' cannot be set, since '{name}' is not a table")
        table[last] = value
    if _is_too_deep(content):
        raise InputError(f"{path}: nested deeper than the limit of {MAX_NESTING}")
    return content


def validated(path: Path, content: Any, kind: type[Kind]) -> Kind:
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        problems = [_explain(problem, kind) for problem in error.errors()[:_MOST_REPORTED]]
        raise InputError(f"{path}: {' '.join(problems)}") from None


def parse_changes(assignments: list[str]) -> dict[str, Any]:
    """From texts such as reward.effort=2. A value is read as TOML, or else as a word."""
    changes = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"'{assignment}' must have the form KEY=VALUE")
        try:
            changes[key.strip()] = _toml(f"value = {text}")["value"]
        except (ValueError, RecursionError):
            changes[key.strip()] = text.strip()
    return changes


def _toml(text: str) -> dict[str, Any]:
    for number, line in enumerate(text.split("\n"), 1):
        if line.count(".") > _MOST_DOTS:
            raise ValueError(f"Over {_MOST_DOTS} dots; break the line up (at line {number})")
    return tomllib.loads(text)


def _quoted_line(text: str, error: ValueError) -> str:
    """The line that a TOML error names, and the usual causes that show in it."""
    if not (found := re.search(r"\(at line (\d+)", str(error))):
        return ""
    line = text.split("\n")[int(found[1]) - 1]
    advice = [words for sign, words in _TYPING_SLIPS.items() if re.search(sign, line)]
    return " ".join([f": {line[:100]!r}.", *advice])


def _is_too_deep(content: Any) -> bool:
    level = [content]
    for _ in range(MAX_NESTING):
        holders = [each for each in level if isinstance(each, dict | list)]
        level = [x for each in holders for x in (each.values() if isinstance(each, dict) else each)]
    return any(isinstance(each, dict | list) for each in level)


def _explain(problem: Any, kind: type[Settings]) -> str:
    place = ".".join(map(str, problem["loc"])) or "the content"
    if problem["type"] == "extra_forbidden":
        return f"Unknown key '{place}'. {suggestion(str(problem['loc'][-1]), _keys(kind))}"
    if problem["type"] == "union_tag_invalid":
        tag, kinds = problem["ctx"]["tag"], re.findall(r"\w+", problem["ctx"]["expected_tags"])
        return f"Unknown kind '{tag}' of '{place}'. {suggestion(tag, kinds)}"
    if problem["type"] == "value_error":  # of several keys together, which the message names
        return f"In '{place}', {problem['ctx']['error']}."
    if problem["type"] == "missing":
        return f"The key '{place}' is missing."
    if place == "version" and isinstance(problem["input"], int):
        return f"Its format version is {problem['input']!r}. A newer osimrl may read it."
    return f"'{place}' is {_SHORT.repr(problem['input'])}: {problem['msg']}."


def _keys(annotation: Any) -> list[str]:
    if isinstance(annotation, type) and issubclass(annotation, Settings):
        fields = annotation.model_fields
        return [*fields, *(key for field in fields.values() for key in _keys(field.annotation))]
    return [key for argument in get_args(annotation) for key in _keys(argument)]
