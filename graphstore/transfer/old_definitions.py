"""Older MemFS files give an entity's definition in a record of its own."""

import json
from collections.abc import Iterable
from typing import Any

from graphstore.database import Connection, from_json, to_json
from graphstore.formats.jsonl import UNDER_NAME

_USUAL = {"definition": "", "definitionSource": None}


def read(bodies: Iterable[str]) -> dict[str, tuple[str, str | None]]:
    """The definitions and their sources among foreign records, by entity."""
    found = {}
    for record in map(json.loads, bodies):
        name, content, source = map(record.get, ("entityName", "content", "source"))
        if record.get("type") == "definition" and type(name) is str and type(content) is str:
            found[name] = content, source if type(source) is str else None
    return found


def apply(db: Connection) -> None:
    """Define the staged entities that lack a definition. Both records still export as they came."""
    if not (given := read(row[0] for row in db.execute("SELECT body FROM staged_foreign"))):
        return
    undefined: list[Any] = db.execute(
        """SELECT rowid, name, spelling FROM staged_entities
        WHERE definition = '' AND definition_source IS NULL"""
    ).fetchall()
    for row, name, spelling in (each for each in undefined if each[1] in given):
        was = from_json(spelling) or {}
        spelling = was | {UNDER_NAME: name}
        for (key, usual), value in zip(_USUAL.items(), given[name], strict=True):
            spelling[key] = [value, *(was[key][1:] if key in was else [usual])]
        db.execute(
            """UPDATE staged_entities SET (definition, definition_source, spelling) = (?, ?, ?)
            WHERE rowid = ?""",
            (*given[name], to_json(spelling), row),
        )
