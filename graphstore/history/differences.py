"""What a run of changes did, in words."""

from collections.abc import Iterator
from typing import Any

from graphstore.database import Connection, from_json, scalar, to_json
from graphstore.history import images, log
from graphstore.naming import note_label
from graphstore.records import ANCHORS, DONE, NOTE_TYPE, PINNED, Difference, Thing, is_holder

Image = dict[str, Any]

_WHAT: dict[str, Thing] = {
    "entities": "entity",
    "links": "fact",
    "observations": "observation",
    "relations": "relation",
    "documents": "document",
    "foreign_records": "record",
    "kept": "review",
}
_ENTITY_DETAILS = ("type", "definition", "definition_source", "key", "aliases", "extra")
_FACT_DETAILS = ("title", "kind", "tags", "confidence", "source", "role")
# The link of the note with this id, even if it has since been deleted.
_NOTE_LINK = """
    SELECT id FROM links WHERE note_id = :name UNION ALL
    SELECT row_id FROM change_rows INDEXED BY change_rows_by_entity
    WHERE image IS NOT NULL AND table_name = 'links' AND image ->> 'note_id' = :name
    AND json_extract(image, '$.entity_id') IN (
        SELECT +row_id FROM change_rows WHERE image IS NOT NULL AND table_name = 'entities'
        AND json_extract(image, '$.name') = :name)
    LIMIT 1
"""


def between(db: Connection, first: int, last: int) -> Iterator[Difference]:
    """Across the changes from `first` to `last`, both included."""
    for table, what in _WHAT.items():
        for _, _, before, after in db.execute(
            images.net_effect(table), {"first": first, "last": last}
        ):
            if table == "observations" and before is None:
                continue  # The fact that holds a new text shows it.
            words = _describe(db, table, before, first - 1), _describe(db, table, after, last)
            if words != (None, None):
                yield Difference(what, *words)


def between_snapshots(db: Connection, one: str, other: str | None) -> list[Difference]:
    """Either may be the earlier. Without `other`, up to the present."""
    start = log.get_snapshot(db, one).id
    end = log.newest_id(db) if other is None else log.get_snapshot(db, other).id
    if start <= end:
        return list(between(db, start + 1, end))
    return [Difference(what, after, before) for what, before, after in between(db, end + 1, start)]


def of_row(db: Connection, table: str, row_id: int) -> tuple[Thing, str]:
    image = scalar(db, f"SELECT {images.current(repr(table), '?')}", (row_id,))
    return _WHAT[table], _describe(db, table, image, log.newest_id(db)) or ""


def _describe(db: Connection, table: str, image: Any, change_id: int) -> str | None:
    """A holder is not described, since it comes and goes with its note."""
    if image is None:
        return None
    row: Image = from_json(image)
    match table:
        case "entities":
            is_bare = not any(map(row.get, _ENTITY_DETAILS[1:]))
            if is_bare and row["type"] == NOTE_TYPE and _label(db, row["name"], change_id):
                return None
            return _with_details(row["name"], [*map(row.get, _ENTITY_DETAILS)])
        case "links":
            entity = images.read(db, "entities", row["entity_id"], change_id)
            text = str(
                images.read(db, "observations", row["observation_id"], change_id).get("content")
            )
            if not is_holder(entity.get("type", ""), entity.get("name", ""), row["note_id"]):
                text = f"{entity.get('name')}: {text}"
            by = f" by {row['superseded_by']}" if row["superseded_by"] else ""
            superseded = row["superseded_at"] and f"superseded{by}"
            tier = "transient" if row["transient"] else None
            details = [*map(row.get, _FACT_DETAILS), *_in_words(row.get("extra")), tier, superseded]
            return _with_details(text, details)
        case "relations":
            source, target = (_label(db, row[e], change_id) or row[e] for e in ("source", "target"))
            sentence = f"{source} -{row['type']}-> {target}"
            return _with_details(sentence, [row["extra"], row["retired_at"] and "retired"])
        case "documents":
            return f"{row['name']}: {row['content']}"
        case "kept":
            return f"kept {row['fact']} ({row['reason']})"
    return _with_details(str(row.get("content", row.get("body"))), [row.get("extra")])


def _label(db: Connection, name: str, change_id: int) -> str | None:
    """What the note that a name held said at the time. None if it was no holder."""
    if (link_id := scalar(db, _NOTE_LINK, {"name": name})) is None:
        return None
    link = images.read(db, "links", link_id, change_id)
    entity = images.read(db, "entities", link.get("entity_id", 0), change_id)
    if not is_holder(entity.get("type", ""), entity.get("name", ""), name):
        return None
    text = images.read(db, "observations", link["observation_id"], change_id)
    return note_label(link["title"], text.get("content", ""))


def _in_words(extra: str | None) -> Iterator[str]:
    """Our own keys in a fact's `extra`, and then the rest as they are stored."""
    rest = {}
    for key, value in from_json(extra or "{}").items():
        if key in (PINNED, DONE) and value is True:
            yield key
        elif key == ANCHORS and isinstance(value, dict):
            yield f"anchored to {' and '.join(value) or 'no file'}"
        else:
            rest[key] = value
    if rest:
        yield to_json(rest)


def _with_details(text: str, details: list[Any]) -> str:
    given = [str(detail) for detail in details if detail not in (None, "")]
    return f"{text} ({', '.join(given)})" if given else text
