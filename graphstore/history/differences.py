"""What a run of changes did, in words."""

from collections.abc import Iterator
from typing import Any

from graphstore.database import Connection, from_json, scalar
from graphstore.history import images
from graphstore.records import Difference

Image = dict[str, Any]

_WHAT = {
    "entities": "entity",
    "links": "fact",
    "observations": "observation",
    "relations": "relation",
    "documents": "document",
    "foreign_records": "record",
}
_FACT_DETAILS = ("title", "kind", "tags", "confidence", "source", "role")


def between(db: Connection, first: int, last: int) -> Iterator[Difference]:
    """Across the changes from `first` to `last`, both included."""
    for table, what in _WHAT.items():
        for _, _, before, after in db.execute(
            images.net_effect(table), {"first": first, "last": last}
        ):
            if table == "observations" and before is None:
                continue  # The fact that holds a new text shows it.
            yield Difference(
                what, _describe(db, table, before, first - 1), _describe(db, table, after, last)
            )


def _describe(db: Connection, table: str, image: Any, change_id: int) -> str | None:
    if image is None:
        return None
    row: Image = from_json(image)
    match table:
        case "entities":
            details = [row["type"], row["definition"], row["aliases"], row["extra"]]
            return _with_details(row["name"], details)
        case "links":
            entity = _as_of(db, "entities", row["entity_id"], change_id).get("name")
            text = _as_of(db, "observations", row["observation_id"], change_id).get("content")
            superseded = row["superseded_at"] and f"superseded by {row['superseded_by']}"
            return _with_details(f"{entity}: {text}", [*map(row.get, _FACT_DETAILS), superseded])
        case "relations":
            sentence = f"{row['source']} -{row['type']}-> {row['target']}"
            return _with_details(sentence, [row["extra"], row["retired_at"] and "retired"])
        case "documents":
            return f"{row['name']}: {row['content']}"
    return str(row.get("content", row.get("body")))


def _as_of(db: Connection, table: str, row_id: int, change_id: int) -> Image:
    sql = f"SELECT {images.after(repr(table), ':row', ':change')}"
    return from_json(scalar(db, sql, {"row": row_id, "change": change_id})) or {}


def _with_details(text: str, details: list[Any]) -> str:
    given = [str(detail) for detail in details if detail not in (None, "")]
    return f"{text} ({', '.join(given)})" if given else text
