"""A conversation is an entity whose facts are its turns."""

from collections.abc import Mapping
from typing import Any

from graphstore.database import Connection, scalar, to_json
from graphstore.graph import entities, facts
from graphstore.records import CONVERSATION_TYPE, Fact

ROLES = ("user", "assistant", "system", "tool")


def append(
    db: Connection, name: str, role: str, content: str, at: str | None, extra: Mapping[str, Any]
) -> Fact:
    if not entities.exists(db, name):
        entities.create(db, name, {"type": CONVERSATION_TYPE})
    db.execute(
        "INSERT INTO facts (entity, content, role, created_at, extra) VALUES (?, ?, ?, ?, ?)",
        (name, content, role, at, to_json(extra) if extra else None),
    )
    return facts.by_link_ids(db, [scalar(db, "SELECT max(id) FROM links")])[0]


def turns(db: Connection, name: str | None) -> list[Fact]:
    """Oldest first: one conversation's, or those of all of them."""
    if name is None:
        return facts.select(db, "role IS NOT NULL AND superseded_at IS NULL ORDER BY links.id")
    return list(entities.get(db, name).facts)


def lengths(db: Connection) -> dict[str, int]:
    """The number of turns in each conversation."""
    return dict(
        db.execute(
            """
            SELECT name, (SELECT count(*) FROM facts WHERE entity_id = entities.id)
            FROM entities WHERE type = ? ORDER BY id
            """,
            (CONVERSATION_TYPE,),
        )
    )
