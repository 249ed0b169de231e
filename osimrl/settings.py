"""Reads settings files strictly: an unknown key or a bad value is an error that says where."""

import json
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from osimrl.errors import InputError, suggestion
from osimrl.files import read_text

Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1)]
# A range to draw from evenly. One number stands for itself.
_AS_PAIR = BeforeValidator(lambda x: (x, x) if isinstance(x, int | float) else x)
Span = Annotated[tuple[float, float], _AS_PAIR]
ShareSpan = Annotated[tuple[Share, Share], _AS_PAIR]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


Kind = TypeVar("Kind", bound=Settings)


def read_settings(path: Path, kind: type[Kind], changes: Mapping[str, Any] | None = None) -> Kind:
    return validated(path, read_content(path, changes), kind)


def read_content(path: Path, changes: Mapping[str, Any] | None = None) -> Any:
    """From a .json file, or else from TOML. `changes` replace values, by dotted keys."""
    text = read_text(path)
    try:
        content = json.loads(text) if path.suffix == ".json" else tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None
    for key, value in (changes or {}).items():
        *tables, last = key.split(".")
        table = content
        for name in tables:
            if not isinstance(table := table.setdefault(name, {}), dict):
                raise InputError(f"{path}: '{key}' cannot be set, since '{name}' is not a table")
        table[last] = value
    return content


def validated(path: Path, content: Any, kind: type[Kind]) -> Kind:
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        problems = [_explain(problem, kind) for problem in error.errors()]
        raise InputError(f"{path}: {' '.join(problems)}") from None


def parse_changes(assignments: list[str]) -> dict[str, Any]:
    """From texts such as reward.effort=2. A value is read as TOML, or else as a word."""
    changes = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"'{assignment}' must have the form KEY=VALUE")
        try:
            changes[key.strip()] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            changes[key.strip()] = text.strip()
    return changes


def _explain(problem: Any, kind: type[Settings]) -> str:
    place = ".".join(map(str, problem["loc"])) or "the content"
    if problem["type"] == "extra_forbidden":
        return f"Unknown key '{place}'. {suggestion(str(problem['loc'][-1]), _keys(kind))}"
    if problem["type"] == "union_tag_invalid":
        tag, kinds = problem["ctx"]["tag"], re.findall(r"\w+", problem["ctx"]["expected_tags"])
        return f"Unknown kind '{tag}' of '{place}'. {suggestion(tag, kinds)}"
    if problem["type"] == "missing":
        return f"The key '{place}' is missing."
    if place == "version" and isinstance(problem["input"], int):
        return f"Its format version is {problem['input']!r}. A newer osimrl may read it."
    return f"'{place}' is {problem['input']!r}: {problem['msg']}."


def _keys(annotation: Any) -> list[str]:
    if isinstance(annotation, type) and issubclass(annotation, Settings):
        fields = annotation.model_fields
        return [*fields, *(key for field in fields.values() for key in _keys(field.annotation))]
    return [key for argument in get_args(annotation) for key in _keys(argument)]
