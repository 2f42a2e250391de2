"""Changing a JSON document so that all that stays the same keeps its spelling and layout."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from graphstore.errors import InvalidInput, quote

_GAP = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    """An item of a list, or a pair of an object."""

    gap: str
    """The comma and the white space before it."""
    label: str
    """Its key and colon, if it has them."""
    source: str


def read(text: str) -> dict[str, Any]:
    try:
        document = json.loads(text, object_pairs_hook=_without_repeats) if text.strip() else {}
    except json.JSONDecodeError as error:
        commented = text.startswith(("//", "/*"), error.pos)
        fault = "it has a comment" if commented else "it is not valid JSON"
        raise InvalidInput(f"{fault} at line {error.lineno}") from None
    if not isinstance(document, dict):
        raise InvalidInput("it does not hold a JSON object")
    return document


def rewrite(text: str, document: dict[str, Any]) -> str:
    """The text, changed as little as it takes to hold the document."""
    indented = re.search(r"\n([ \t]+)\S", text)
    indent = indented[1] if indented else "  "
    if not (source := text.strip()):
        return _dump(document, "\n", indent) + "\n"
    return text.replace(source, _rewrite(source, read(text), document, "\n", indent))


def _rewrite(source: str, old: Any, new: Any, margin: str, indent: str) -> str:
    if old == new:
        return source
    if not (old and new and (type(old), type(new)) in ((dict, dict), (list, list))):
        return _dump(new, margin, indent)
    members = list(_members(source))
    inner = members[0].gap
    comma = f",{inner or ' '}"
    kept = []
    if isinstance(new, dict):
        by_key = dict(zip(old, members, strict=True))
        for key, value in new.items():
            gap, label, text = by_key.get(key) or (comma, f"{json.dumps(key)}: ", "null")
            kept.append(_Member(gap, label, _rewrite(text, old.get(key), value, inner, indent)))
    else:
        for value in new:
            added = _Member(comma, "", _dump(value, inner, indent))
            kept.append(members[old.index(value)] if value in old else added)
    gaps = [inner, *(member.gap if "," in member.gap else comma for member in kept[1:])]
    body = "".join(gap + m.label + m.source for gap, m in zip(gaps, kept, strict=True))
    return source[0] + body + source[len(source[:-1].rstrip()) :]


def _members(source: str) -> Iterator[_Member]:
    end = 1
    while (start := _after_gap(source, end)) < len(source) - 1:
        has_key = source[0] == "{"
        value = _after_gap(source, _DECODER.raw_decode(source, start)[1]) if has_key else start
        gap, end = source[end:start], _DECODER.raw_decode(source, value)[1]
        yield _Member(gap, source[start:value], source[value:end])


def _after_gap(source: str, position: int) -> int:
    gap = _GAP.match(source, position)
    return gap.end() if gap else position


def _dump(value: Any, margin: str, indent: str) -> str:
    """`margin` is the white space before the value's line. Without a line break, use one line."""
    _, line_break, spaces = margin.rpartition("\n")
    text = json.dumps(value, ensure_ascii=False, indent=indent if line_break else None)
    return text.replace("\n", f"\n{spaces}")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    unique: dict[str, Any] = {}
    for key, value in pairs:
        if key in unique:
            raise InvalidInput(f"it has the key {quote(key)} twice")
        unique[key] = value
    return unique
