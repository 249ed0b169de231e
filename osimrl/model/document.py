"""Parses a model file's XML as OpenSim does, and refuses what OpenSim could not bear."""

import re
from pathlib import Path
from typing import Any

from lxml import etree

from osimrl.errors import InputError
from osimrl.files import existing_file

MAX_MODEL_BYTES, MAX_TAGS = 64 * 2**20, 2_000_000
MAX_DEPTH = 256  # lxml's own limit. OpenSim has none, and overflows its stack.

_SCOPE = "--"  # stands in for the :: of tags such as HuntCrossleyForce::ContactParameters
_NOT_ELEMENTS = re.compile(
    r"<(?:!\[CDATA\[.*?(?:]]>|\Z)|!--.*?(?:-->|\Z)"
    r"""|\?(?:(?:"[^"<>]*"|'[^'<>]*'|[^"'<>])*+>)?)""",
    re.S,
)


def model_text(path: Path) -> str:
    """OpenSim passes any bytes through, so credits and comments may be in another encoding."""
    if existing_file(path).stat().st_size > MAX_MODEL_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_MODEL_BYTES // 2**20} MB")
    return path.read_text(encoding="utf-8-sig", errors="replace")


def parse(path: Path) -> Any:
    """The root element. No entity is resolved: each stays in the text as it is written."""
    text = model_text(path)
    if "\0" in text:
        raise InputError(f"{path}: not UTF-8 text. Save it as UTF-8.")
    if text.count("<") > MAX_TAGS:
        raise InputError(f"{path}: has more than the limit of {MAX_TAGS:,} tags")
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True)
    try:
        return etree.fromstring(_as_plain_xml(text), parser)
    except etree.XMLSyntaxError as error:
        why = f"not well-formed XML. {error.msg[:200]}"
        if "Excessive depth" in error.msg:
            why = f"tags are nested deeper than the limit of {MAX_DEPTH}"
        raise InputError(f"{path}, line {error.lineno}: {why}") from None


def tag_of(element: Any) -> str:
    return str(element.tag).replace(_SCOPE, "::")


def _as_plain_xml(text: str) -> str:
    """Tidy what OpenSim accepts and an XML parser does not. Lines keep their numbers."""

    def tidied(found: re.Match[str]) -> str:
        if found[0].startswith("<!["):
            return found[0]
        if found[0] == "<?":  # the two parsers would end it in different places
            return "<"
        return "<!--" + "\n" * found[0].count("\n") + "-->"

    text = _NOT_ELEMENTS.sub(tidied, text)
    return re.sub(r"(</?\w+)::", rf"\1{_SCOPE}", text).replace("&", "&amp;")
