"""Catches the slips in a model file that OpenSim passes over in silence.

OpenSim reads 512,75 as 512, ignores a misspelt property, and skips a misspelt set whole.
"""

import difflib
import math
import re
from collections.abc import Iterator
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from lxml import etree

from osimrl.errors import InputError
from osimrl.model.document import parse, tag_of
from osimrl.model.opensim_api import opensim

OLDEST_VERSION, VERSION_4, CURRENT_VERSION = 10901, 40000, 40600
_MOST_REPORTED, _MOST_IGNORED = 10, 10_000
_NEAR = 0.75  # how alike a tag must be to a known one to count as a misspelling of it

_SPACE = " \t\r\n"  # a no-break space is none to OpenSim
_NUMBER = re.compile(r"[+-]?((\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)", re.I | re.ASCII)
_WHOLE = re.compile(r"[+-]?\d+(\.0*)?", re.ASCII)
_TRUTH = re.compile(r"true|false|0|1", re.I)
_UNSET = re.compile(r"false|[0.\s]*", re.I)
_FORMS = {
    "double": (_NUMBER, "a number"),
    "int": (_WHOLE, "a whole number"),
    "bool": (_TRUTH, "true or false"),
}

_NOT_FOR_THELEN = {"ignore_tendon_compliance", "ignore_activation_dynamics"}
_POSITIVE = {
    *("optimal_fiber_length", "tendon_slack_length", "max_contraction_velocity", "slack_length"),
    *("activation_time_constant", "deactivation_time_constant", "transition_velocity"),
}
_NOT_NEGATIVE = {
    *("mass", "max_isometric_force", "pcsa_force", "default_fiber_length", "resting_length"),
    *("radius", "inner_radius", "outer_radius", "length", "dimensions"),
    *("dissipation", "static_friction", "dynamic_friction", "viscous_friction"),
}
_FINITE = {
    *("mass", "mass_center", "inertia", "gravity", "location", "translation", "orientation"),
    *("default_value", "max_isometric_force", "optimal_fiber_length", "tendon_slack_length"),
    *("optimal_force", "stiffness", "dissipation", "radius"),
}
_BOUNDED = _POSITIVE | _NOT_NEGATIVE | _FINITE


class _Property(NamedTuple):
    kind: str  # OpenSim's name for the type of its values
    holds_objects: bool = False
    single: bool = True
    required: bool = False


class _Slip(NamedTuple):
    line: int
    why: str
    fatal: bool = True  # if not, it is a tag that OpenSim ignores and that resembles no other


def _tags(kind: str, names: str, holds_objects: bool = False) -> dict[str, _Property]:
    return dict.fromkeys(names.split(), _Property(kind, holds_objects))


# OpenSim reads these in files from before version 4, and ignores them in later ones.
_RETIRED = {
    **_tags("Vec3", "location_in_parent orientation_in_parent location_in_child"),
    **_tags("Vec3", "orientation_in_child location_body_1 location_body_2"),
    **_tags("Vec3", "orientation_body_1 orientation_body_2"),
    **_tags("double", "inertia_xx inertia_yy inertia_zz inertia_xy inertia_xz inertia_yz"),
    **_tags("double", "pennation_angle"),
    **_tags("bool", "isDisabled reverse"),
}
# Old versions wrote these too. They mean nothing now, or OpenSim complains if one is wrong.
_OBSOLETE = {
    **_tags("Vec3", "location orientation attachment"),
    **_tags("object", "Joint FrameSet CoordinateSet DynamicsEngine", holds_objects=True),
    **_tags(
        "string",
        """VisibleObject display_preference color default_color connectors motion_type keys
        body body1 body2 body_1 body_2 body_name parent_body follower_body line_body rolling_body
        surface_body coordinate x_coordinate y_coordinate z_coordinate actuator_list datafile
        initial_value use_euler_angles is_rotation tolerance weight muscle_model min_force
        max_force optimal_force damping Vmax Vmax0 Af Flen FmaxTendonStrain FmaxMuscleStrain
        KshapeActive KshapePassive force_velocity_curve derivative_smoothing""",
    ),
}


def proofread(path: Path) -> list[str]:
    """Raises `InputError` with the line and cause of each slip. Returns other ignored tags."""
    root = parse(path)
    models = [root] if root.tag == "Model" else root.findall("Model")
    if not models:
        raise InputError(f"{path}: holds no <Model>")
    stated = root.get("Version", "").strip()
    version = int(stated) if re.fullmatch("[0-9]{1,9}", stated) else OLDEST_VERSION
    if version < OLDEST_VERSION:
        raise InputError(
            f"{path}, line {root.sourceline}: format version {version} is too old for OpenSim 4. "
            "Open the model in OpenSim 3.3 and save it again."
        )
    slips: list[str] = []
    ignored: list[str] = []
    for slip in chain(_attributes(root), _object(models[0], version)):
        if slip.fatal or len(ignored) >= _MOST_IGNORED:
            slips.append(f"{path}, line {slip.line}: {slip.why}")
        else:
            ignored.append(f"line {slip.line}: {slip.why}")
        if len(slips) > _MOST_REPORTED:
            slips[-1] = "... and more"
            break
    if slips:
        raise InputError("\n".join(slips))
    if root.getroottree().docinfo.doctype:
        raise InputError(f"{path}: has a <!DOCTYPE>, which a model may not have. Delete it.")
    return ignored


def line_of(path: Path, kind: str, name: str) -> str:
    """The file, and the line at which a component starts, for a message."""
    lines = [each.sourceline for each in parse(path).iter(kind) if each.get("name") == name]
    return f"{path}, line {lines[0]}" if lines else str(path)


def _attributes(root: Any) -> Iterator[_Slip]:
    # OpenSim goes on without a file that is missing, and rewrites it when the model is saved.
    for file in root.xpath("//@file"):
        element = file.getparent()
        why = f"<{tag_of(element)}> is taken from the file '{file}'. Paste it into the model."
        yield _Slip(element.sourceline, why)
    for name in root.xpath("//@name[contains(., '\N{REPLACEMENT CHARACTER}')]"):
        why = f"the name '{name}' is not UTF-8 text. Save the file as UTF-8."
        yield _Slip(name.getparent().sourceline, why)


def _object(element: Any, version: int) -> Iterator[_Slip]:
    kind = tag_of(element)
    properties, seen = _properties(kind), set()
    readable = _readable(kind, version < VERSION_4)
    owner = f"{kind} '{element.get('name')}'" if element.get("name") else kind
    for child in element.iterchildren(etree.Element):
        tag, line = tag_of(child), child.sourceline
        known = readable.get(tag)
        if tag in properties and tag in seen:
            yield _Slip(
                line, f"<{tag}> appears twice in {owner}. OpenSim would read only the first."
            )
        seen.add(tag)
        if _properties(tag) and not (known and child.find(child.tag) is not None):
            yield from _object(child, version)  # a property of one object bears its class's name
        elif tag == "defaults":
            yield from _objects(child, version, templates=True)
        elif known and known.holds_objects:
            yield from _objects(child, version)
        elif known:
            if why := _bad_value(element, tag, known, _text(child)):
                yield _Slip(line, f"<{tag}> of {owner} {why}")
            elif kind == "Thelen2003Muscle" and tag in _NOT_FOR_THELEN and _is_set(element, tag):
                advice = "Millard2012EquilibriumMuscle has that option."
                yield _Slip(line, f"OpenSim cannot run {owner} with <{tag}>. {advice}")
        elif tag in _RETIRED:
            if not _UNSET.fullmatch(_text(child)):
                yield _Slip(line, f"<{tag}> of {owner} is from OpenSim 3, and would be ignored.")
        else:
            classes = [each.kind for each in properties.values() if each.holds_objects]
            older = [*_RETIRED, "Joint", "CoordinateSet", "location", "orientation"]
            known_tags = [*properties, *classes, *(older if version < VERSION_4 else [])]
            yield _unknown(child, f"{owner} has no property", known_tags, version)
    if "x" in properties and "y" in properties:  # a function through points
        xs, ys = (len((element.findtext(name) or "").split()) for name in "xy")
        if xs != ys:
            yield _Slip(element.sourceline, f"{owner} has {xs} values of <x>, but {ys} of <y>.")


def _objects(holder: Any, version: int, templates: bool = False) -> Iterator[_Slip]:
    for child in holder.iterchildren(etree.Element):
        if _properties(tag_of(child)):
            yield from _object(child, version)
        elif child.tag == "objects":
            yield from _objects(child, version)
        elif not templates and child.tag not in ("groups", "SimbodyEngine"):
            yield _unknown(child, "OpenSim has no component", _class_names(), version)


def _unknown(element: Any, lead: str, known: list[str], version: int) -> _Slip:
    """Older versions wrote tags that have since gone, so there only near misses are fatal."""
    tag, by_lower = tag_of(element), {name.lower(): name for name in known}
    strict = version == CURRENT_VERSION
    nearest = difflib.get_close_matches(tag.lower(), by_lower, n=1, cutoff=0.6 if strict else _NEAR)
    advice = f" Did you mean <{by_lower[nearest[0]]}>?" if nearest else ""
    why = f"{lead} <{tag}>, and would ignore it.{advice}"
    return _Slip(element.sourceline, why, strict or bool(nearest))


def _goes_unused(owner: Any, name: str) -> bool:
    """Whether a value has no effect, so that it need not be positive or finite."""
    rigid = _is_set(owner, "ignore_tendon_compliance")
    template = next(owner.iterancestors("defaults"), None) is not None
    return template or tag_of(owner).endswith("Deprecated") or (rigid and name.startswith("tendon"))


def _bad_value(owner: Any, name: str, known: _Property, text: str) -> str | None:
    vector = re.fullmatch(r"Vec(\d)", known.kind)
    form, description = _FORMS.get("double" if vector else known.kind, (None, ""))
    if form is None:
        return None
    if not text:
        return "is empty, and would take OpenSim's default." if known.required else None
    size = int(vector[1]) if vector else 1
    bare = text.strip("()[]~") if vector or not known.single else text
    words = re.findall(f"[^{_SPACE}]+", bare)
    if vector and text.count(",") == size - 1:  # OpenSim reads "1, 2, 3" right
        words = [word.strip(_SPACE) for word in bare.split(",")]
    for word in words:
        if not form.fullmatch(word):
            comma = " Use a decimal point, and spaces between numbers." if "," in word else ""
            return f"holds {word[:60]!r}, which is not {description}.{comma}"
    if known.single and len(words) != size:
        return f"holds '{text[:60]}', but takes {size} value{'s' if size > 1 else ''}."
    if name not in _BOUNDED:
        return None
    values = [float(word) for word in words]
    if name in _POSITIVE and not all(x > 0 for x in values) and not _goes_unused(owner, name):
        return f"is '{text}', but must be positive."
    if name in _FINITE and not all(map(math.isfinite, values)) and not _goes_unused(owner, name):
        return f"is '{text}', but must be finite."
    if (name in _POSITIVE or name in _NOT_NEGATIVE) and not all(x >= 0 for x in values):
        return f"is '{text}', but cannot be negative."
    return None


def _is_set(owner: Any, flag: str) -> bool:
    return (owner.findtext(flag) or "").strip().lower() in ("true", "1")


def _text(element: Any) -> str:
    return "".join(element.itertext()).strip(_SPACE)


@cache
def _properties(kind: str) -> dict[str, _Property]:
    """Of a class that OpenSim knows; empty for any other name."""
    default = opensim.OpenSimObject.getDefaultInstanceOfType(kind)
    count = default.getNumProperties() if default else 0
    return {
        each.getName(): _Property(
            each.getTypeName(),
            each.isObjectProperty(),
            each.getMaxListSize() == 1,
            each.isOneValueProperty(),
        )
        for each in (default.getPropertyByIndex(index) for index in range(count))
    }


@cache
def _readable(kind: str, before_version_4: bool) -> dict[str, _Property]:
    return {**_OBSOLETE, **(_RETIRED if before_version_4 else {}), **_properties(kind)}


@cache
def _class_names() -> list[str]:
    names = opensim.ArrayStr()
    opensim.OpenSimObject.getRegisteredTypenames(names)
    return [names.get(index) for index in range(names.size())]
