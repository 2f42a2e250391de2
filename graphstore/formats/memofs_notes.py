"""MemoFS's notes.md. Bodies are not escaped, so only two kinds of heading start a note."""

import json
import re
from contextlib import suppress
from typing import Any, NamedTuple

from graphstore.formats import moments
from graphstore.validation import without_surrogates

_GAP = r"[^\S\n]"
_HEADING = re.compile(
    rf"^##{_GAP}+(?:(?P<session>Agent{_GAP}session{_GAP}\S.*)\n?"
    rf"|(?P<time>\d{{4}}-\d\d-\d\dT\S++){_GAP}*+(?:[—–-](?P<title>.*))?\n(?=-{_GAP}+kind:))",
    re.MULTILINE,
)
_FIELD = re.compile(rf"-{_GAP}+(\w+):(.*)\n?")
_STARTER_TEXT = re.compile(r"^(# Notes|Use this file for lower-confidence .*)[ \t]*$", re.MULTILINE)


class Note(NamedTuple):
    line: int
    content: str
    title: str | None
    timestamp: str | None
    fields: dict[str, Any]
    """Under MemoFS's names. A value that does not parse stays text, under `name (as written)`."""


def parse(text: str) -> list[Note]:
    """Oldest first. What someone wrote above the first note is a note too."""
    headings = list(_HEADING.finditer(text))
    starts = [heading.start() for heading in headings] + [len(text)]
    preamble = _STARTER_TEXT.sub("", text[: starts[0]]).strip()
    notes = [Note(1, preamble, None, None, {})] if preamble else []
    line, counted = 1, 0
    for heading, end in zip(headings, starts[1:], strict=True):
        line += text.count("\n", counted, heading.start())
        counted = heading.start()
        position = heading.end()
        fields: dict[str, Any] = {}
        while heading["time"] and (field := _FIELD.match(text, position, end)):
            fields |= _parsed(field[1], field[2].strip())
            position = field.end()
        title = (heading["title"] or heading["session"] or "").strip() or None
        content = text[position:end].strip("\n").rstrip()
        notes.append(Note(line, content, title, moments.read(heading["time"])[0], fields))
    return notes


def _parsed(name: str, value: str) -> dict[str, Any]:
    if name == "tags":
        tags = [] if value == "none" else [tag.strip() for tag in value.split(",")]
        return {name: [tag for tag in tags if tag]}
    if name not in ("confidence", "metadata"):
        return {name: value}
    with suppress(ValueError, RecursionError):
        if name == "confidence" and 0 <= float(value) <= 1:
            return {name: float(value)}
        if name == "metadata" and value.startswith("{"):
            written = json.dumps(json.loads(value), ensure_ascii=False, allow_nan=False)
            return {name: json.loads(without_surrogates(written))}
    return {f"{name} (as written)": value}
