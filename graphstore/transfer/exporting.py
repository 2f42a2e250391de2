"""Writing the store out: the tables as records, and the records in each format."""

import json
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, BinaryIO

from graphstore.database import Connection, scalar
from graphstore.errors import InvalidInput, quote
from graphstore.formats import FORMATS, jsonl
from graphstore.formats.records import (
    NO_DETAILS,
    Details,
    DocumentRecord,
    EntityRecord,
    ForeignRecord,
    ObservationRecord,
    Record,
    RelationRecord,
    Section,
)
from graphstore.graph import entities, relations, traversal
from graphstore.graph.expiry import CURRENT_LINK, CURRENT_RELATION
from graphstore.graph.layers import Layer, Layers

_LINES_PER_WRITE = 1_000

DETAIL_COLUMNS = ", ".join(f"links.{column}" for column in Details._fields)

# The time alone does not count, or no graph would be plain.
_HAS_DETAILS = """(
    transient OR coalesce(note_id, title, kind, tags, confidence, source, role, superseded_at,
                          links.extra) IS NOT NULL)
"""
_TEXT = "(SELECT content FROM observations WHERE id = observation_id)"

_parse = json.JSONDecoder().raw_decode


def check(format: str, around: str | None) -> None:
    if format not in FORMATS:
        raise InvalidInput(f"{quote(str(format))} is not a format; use {', '.join(FORMATS)}.")
    if around is not None and format != "mermaid":
        raise InvalidInput("Only the mermaid format can export what is around one name.")


def write(db: Connection, file: BinaryIO, format: str, around: str | None, depth: int) -> None:
    if format == "sqlite":
        from graphstore.formats import flat

        flat.write(_current(db), file)
        return
    if format == "markdown":
        from graphstore.formats import markdown

        lines = markdown.lines(_current(db))
    elif format == "mermaid":
        lines = _drawing(db, around, depth)
    else:
        lines = as_jsonl(db, format)
    write_lines(file, lines)


def write_lines(file: BinaryIO, lines: Iterator[str]) -> None:
    while text := "".join(islice(lines, _LINES_PER_WRITE)):
        file.write(text.encode())


def as_jsonl(db: Connection, format: str, without_document: str | None = None) -> Iterator[str]:
    records = dump(db, with_ids=format == "memfs", without_document=without_document)
    return jsonl.lines(records, format)


def _drawing(db: Connection, around: str | None, depth: int) -> Iterator[str]:
    from graphstore.formats import mermaid

    most = mermaid.MOST_NODES
    if around is None:
        names = [entity.name for entity in entities.read(db, limit=most + 1, with_facts=False)]
        edges = relations.read(db, names if len(names) > most else None)
        names = list(dict.fromkeys([*names, *(n for e in edges for n in (e.source, e.target))]))
        names, truncated = names[:most], len(names) > most
    else:
        near = traversal.neighbours(
            Layers([Layer(None, db)]),
            around,
            depth=depth,
            direction="both",
            types=None,
            limit=most - 1,
        )
        names, truncated = list(near.distances), near.truncated
        edges = relations.read(db, names, among=True)
    labels = {name: name for name in names} | entities.labels(db, names)
    return mermaid.lines(labels, edges, centred=around is not None, truncated=truncated)


def dump(
    db: Connection, *, with_ids: bool, without_document: str | None = None, dated: bool = False
) -> Iterator[Record]:
    """Everything. Entities hold ids and the observations follow, or else they hold texts.

    `dated` gives plain facts their details too, which is their time.
    """
    foreign: dict[int, list[Record]] = {section: [] for section in Section}
    for body, after in db.execute(
        "SELECT body, spelling ->> 'after' FROM foreign_records ORDER BY id"
    ):
        foreign.get(after, foreign[Section.RELATIONS]).append(ForeignRecord(body))
    return chain(
        foreign[Section.START],
        _entities(db, "observation_id" if with_ids else _TEXT, "true" if dated else _HAS_DETAILS),
        foreign[Section.ENTITIES],
        _observations(db) if with_ids else (),
        foreign[Section.OBSERVATIONS],
        _relations(db),
        _rows(db, DocumentRecord, "documents WHERE name IS NOT ? ORDER BY id", without_document),
        foreign[Section.RELATIONS],
    )


def _current(db: Connection) -> Iterator[Record]:
    """Without what is superseded, retired or expired. Entities hold texts."""
    yield from _entities(db, _TEXT, _HAS_DETAILS, entities.LISTED, CURRENT_LINK)
    yield from _relations(db, CURRENT_RELATION)
    yield from _rows(db, DocumentRecord, "documents ORDER BY id")


def _relations(db: Connection, wanted: str = "true") -> Iterator[RelationRecord]:
    # The ids of derived ones change whenever they are derived again, and differ between clones.
    for which in ("NOT derived ORDER BY id", "+derived AND note_id NOTNULL ORDER BY 1, 3, 2"):
        yield from _rows(db, RelationRecord, f"relations WHERE {wanted} AND {which}")


def _rows(db: Connection, record: Any, source: str, *bindings: Any) -> Iterator[Any]:
    make = tuple.__new__
    for row in db.execute(f"SELECT {', '.join(record._fields)} FROM {source}", bindings):
        yield make(record, row)


def _observations(db: Connection) -> Iterator[ObservationRecord]:
    shuffled = scalar(db, "SELECT 1 FROM observations WHERE place IS NOT NULL LIMIT 1")
    order = "coalesce(place, id)" if shuffled else "id"
    return _rows(db, ObservationRecord, f"observations ORDER BY {order}")


def _entities(
    db: Connection, held: str, described: str, wanted: str = "true", shown: str = "true"
) -> Iterator[EntityRecord]:
    """`wanted` is a condition on entities, and `described` and `shown` are on links."""
    detailed = {row[0] for row in db.execute(f"SELECT entity_id FROM links WHERE {described}")}
    for *columns, listed, entity_id in db.execute(
        f"""
        SELECT name, type, definition, definition_source, key, aliases, created_at, extra, spelling,
               (SELECT json_group_array(item) FROM (
                    SELECT {held} AS item FROM links WHERE entity_id = entities.id AND {shown}
                    ORDER BY position, id)),
               id
        FROM entities WHERE {wanted} ORDER BY id
        """
    ):
        columns += (
            _parse(listed)[0],
            _details(db, entity_id, described, shown) if entity_id in detailed else NO_DETAILS,
        )
        yield tuple.__new__(EntityRecord, columns)


def _details(db: Connection, entity_id: int, described: str, shown: str) -> dict[int, Details]:
    rows = db.execute(
        f"""SELECT {described}, {DETAIL_COLUMNS} FROM links
        WHERE entity_id = ? AND {shown} ORDER BY position, id""",
        (entity_id,),
    )
    return {index: Details._make(row[1:]) for index, row in enumerate(rows) if row[0]}
