"""A marked block in a text file that someone else owns."""

import re

from graphstore.errors import InvalidInput

_BEGIN = "<!-- graphstore:begin -->"
_END = "<!-- graphstore:end -->"
_MARKER = re.compile(rf"^(?:{_BEGIN}|{_END})(?=[ \t\r]*$)", re.MULTILINE)


def put(text: str, body: str) -> str:
    block = f"{_BEGIN}\n{body.strip()}\n{_END}"
    if span := _find(text):
        return text[: span[0]] + block + text[span[1] :]
    return append(text, block)


def remove(text: str) -> str:
    span = _find(text)
    return cut(text, *span) if span else text


def append(text: str, lines: str) -> str:
    """Add lines after a blank one. The text ends as it did, so that `cut` restores it exactly."""
    body = text.rstrip("\n")
    return f"{body}\n\n{lines}{text[len(body) :]}" if body else f"{lines}\n"


def cut(text: str, start: int, end: int) -> str:
    """Take out whole lines, and the blank line that sets them apart."""
    before, after = text[:start], text[end:]
    if not before:
        return after.lstrip("\n")
    return before.removesuffix("\n").removesuffix("\n") + after


def _find(text: str) -> tuple[int, int] | None:
    markers = list(_MARKER.finditer(text))
    if not markers:
        return None
    if [marker[0] for marker in markers] != [_BEGIN, _END]:
        raise InvalidInput(f"it needs one {_BEGIN} line and then one {_END} line, or neither")
    return markers[0].start(), markers[1].end()
