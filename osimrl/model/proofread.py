"""Catches the slips in a model file that OpenSim passes over in silence.

OpenSim reads 512,75 as 512, ignores a misspelt property, and skips a misspelt set whole.
"""

import difflib
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from lxml import etree

from osimrl.errors import InputError
from osimrl.model.opensim_api import opensim

CURRENT_VERSION = 40600
_MOST_REPORTED = 10
_NEAR = 0.85  # how alike a tag must be to a known one to count as a misspelling of it

_SCOPE = "--"  # stands in for the :: of tags such as HuntCrossleyForce::ContactParameters
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)", re.I | re.ASCII)
_WHOLE = re.compile(r"[+-]?\d+(\.0*)?", re.ASCII)
_TRUTH = re.compile(r"true|false|0|1", re.I)
_FORMS = {
    "double": (_NUMBER, "a number"),
    "int": (_WHOLE, "a whole number"),
    "bool": (_TRUTH, "true or false"),
}

_POSITIVE = {"optimal_fiber_length", "tendon_slack_length", "max_contraction_velocity"}
_NOT_NEGATIVE = {"mass", "max_isometric_force", "radius", "dissipation"}


class _Property(NamedTuple):
    kind: str  # OpenSim's name for the type of its values
    holds_objects: bool
    single: bool


def proofread(path: Path) -> None:
    """Raises `InputError` with the line and cause of each slip."""
    content = _as_plain_xml(path.read_text(encoding="utf-8-sig", errors="replace"))
    parser = etree.XMLParser(resolve_entities=False, no_network=True)
    try:
        root = etree.fromstring(content, parser)
    except etree.XMLSyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: not well-formed XML. {error.msg}") from None
    models = [root] if root.tag == "Model" else root.findall("Model")
    if not models:
        raise InputError(f"{path}: holds no <Model>")
    # Older versions wrote tags that have since gone, so there only near misses count as slips.
    strict = root.get("Version", "") == str(CURRENT_VERSION)
    slips = [
        f"{path}, line {element.sourceline}: {why}" for element, why in _object(models[0], strict)
    ]
    if slips:
        more = (
            [f"... and {len(slips) - _MOST_REPORTED} more"] if len(slips) > _MOST_REPORTED else []
        )
        raise InputError("\n".join(slips[:_MOST_REPORTED] + more))


def _as_plain_xml(text: str) -> str:
    """Tidy what OpenSim accepts and an XML parser does not. Lines keep their numbers."""
    text = re.sub(
        r"<!--.*?(-->|\Z)|<\?xml.*?(\?>|\Z)",
        lambda found: "\n" * found[0].count("\n"),
        text,
        flags=re.S,
    )
    return re.sub(r"(</?\w+)::", rf"\1{_SCOPE}", text).replace("&", "&amp;")


def _object(element: Any, strict: bool) -> Iterator[tuple[Any, str]]:
    kind = _tag(element)
    properties, seen = _properties(kind), set()
    owner = f"{kind} '{element.get('name')}'" if element.get("name") else kind
    for child in element.iterchildren(etree.Element):
        tag = _tag(child)
        known = properties.get(tag)
        if known and tag in seen:
            yield child, f"<{tag}> appears twice in {owner}, and OpenSim would read only the first."
        seen.add(tag)
        if _properties(tag) and not (known and child.find(child.tag) is not None):
            yield from _object(
                child, strict
            )  # a property that is one object bears its class's name
        elif tag == "defaults" or (known and known.holds_objects):
            yield from _objects(child, strict)
        elif known:
            if why := _bad_value(tag, known, "".join(child.itertext()).strip()):
                yield child, f"<{tag}> of {owner} {why}"
        else:
            classes = [each.kind for each in properties.values() if each.holds_objects]
            yield from _unknown(child, f"{owner} has no property", [*properties, *classes], strict)


def _objects(holder: Any, strict: bool) -> Iterator[tuple[Any, str]]:
    for child in holder.iterchildren(etree.Element):
        if _properties(_tag(child)):
            yield from _object(child, strict)
        else:
            yield from _unknown(child, "OpenSim has no component", _class_names(), strict)


def _unknown(element: Any, lead: str, known: list[str], strict: bool) -> Iterator[tuple[Any, str]]:
    tag, by_lower = _tag(element), {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(tag.lower(), by_lower, n=1, cutoff=0.6 if strict else _NEAR)
    renamed = nearest and nearest[0].endswith(f"_{tag}")  # as location became x_location
    if strict or (nearest and not renamed):
        advice = f" Did you mean <{by_lower[nearest[0]]}>?" if nearest else ""
        yield element, f"{lead} <{tag}>, and would ignore it.{advice}"


def _bad_value(name: str, known: _Property, text: str) -> str | None:
    vector = re.fullmatch(r"Vec(\d)", known.kind)
    form, description = _FORMS.get("double" if vector else known.kind, (None, ""))
    if form is None or not text:
        return None
    words, size = text.split(), int(vector[1]) if vector else 1
    if vector and text.count(",") == size - 1:  # OpenSim reads "1, 2, 3" right
        words = [word.strip() for word in text.split(",")]
    for word in words:
        if not form.fullmatch(word):
            comma = " Use a decimal point, and spaces between numbers." if "," in word else ""
            return f"holds '{word}', which is not {description}.{comma}"
    if known.single and len(words) != size:
        return f"holds '{text}', but takes {size} value{'s' if size > 1 else ''}."
    if name in _POSITIVE and not float(words[0]) > 0:
        return f"is '{text}', but must be positive."
    if name in _NOT_NEGATIVE and not float(words[0]) >= 0:
        return f"is '{text}', but cannot be negative."
    return None


def _tag(element: Any) -> str:
    return str(element.tag).replace(_SCOPE, "::")


@cache
def _properties(kind: str) -> dict[str, _Property]:
    """Of a class that OpenSim knows; empty for any other name."""
    default = opensim.OpenSimObject.getDefaultInstanceOfType(kind)
    count = default.getNumProperties() if default else 0
    return {
        each.getName(): _Property(
            each.getTypeName(), each.isObjectProperty(), each.getMaxListSize() == 1
        )
        for each in (default.getPropertyByIndex(index) for index in range(count))
    }


@cache
def _class_names() -> list[str]:
    names = opensim.ArrayStr()
    opensim.OpenSimObject.getRegisteredTypenames(names)
    return [names.get(index) for index in range(names.size())]
