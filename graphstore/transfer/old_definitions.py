"""Older MemFS files give an entity's definition in a record of its own."""

from typing import Any

from graphstore.database import Connection, from_json, to_json

_USUAL = {"definition": "", "definitionSource": None}


def apply(db: Connection) -> None:
    """Define the staged entities that lack a definition. Both records still export as they came."""
    rows: list[Any] = db.execute(
        """
        SELECT staged.rowid, spelling, body ->> 'content', body ->> 'source'
        FROM (SELECT body, body ->> 'entityName' AS name FROM staged_foreign
              WHERE body ->> 'type' = 'definition' AND json_type(body, '$.content') = 'text')
        JOIN staged_entities AS staged USING (name)
        WHERE definition = '' AND definition_source IS NULL
        """
    ).fetchall()
    for row, spelling, content, source in rows:
        source = source if isinstance(source, str) else None
        was = from_json(spelling) or {}
        spelling = was | {
            key: [value, *(was[key][1:] if key in was else [usual])]
            for (key, usual), value in zip(_USUAL.items(), (content, source), strict=True)
        }
        db.execute(
            """UPDATE staged_entities SET (definition, definition_source, spelling) = (?, ?, ?)
            WHERE rowid = ?""",
            (content, source, to_json(spelling), row),
        )
