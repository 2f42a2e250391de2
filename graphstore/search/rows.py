"""The ids of `search_rows`, and the text that each one stands for. The migration has the layout."""

from collections.abc import Iterator
from typing import Any

from graphstore.database import Connection, from_json
from graphstore.validation import without_surrogates

SPAN = 1 << 32
NAME, ABOUT, SOURCE, RELATION_TYPE = (field * SPAN for field in (-4, -3, -2, -1))
"""Add an entity's id, or a relation type's, to get the id of its row."""

BREAK = "\x1f"
"""Stands between the parts of a row's text, so that no substring runs across two."""

EVERY_SOURCE = f"""
    SELECT {NAME} + id AS id FROM entities
    UNION ALL SELECT {RELATION_TYPE} + id FROM search_relation_types
    UNION ALL SELECT entity_id << 32 | id FROM links WHERE superseded_at IS NULL
"""


def entity_of(row: int) -> int:
    return row // SPAN if row > 0 else row % SPAN


def link_of(row: int) -> int:
    return row % SPAN


def entity_sql(row: str) -> str:
    """`entity_of` for a column."""
    return f"iif({row} > 0, {row} >> 32, {row} & {SPAN - 1})"


def with_fields(ids: list[int]) -> list[int]:
    """The ids, and for each name the other fields of its entity."""
    names = [row - NAME for row in ids if row < ABOUT]
    return [*ids, *(field + entity for field in (ABOUT, SOURCE) for entity in names)]


def texts(db: Connection, ids: str) -> Iterator[tuple[int, str]]:
    """The id and text of each row that should exist, for a JSON list of ids from `search_stale`."""
    found: Iterator[Any] = db.execute(
        f"""
        SELECT entities.id, name, aliases, entities.type, definition, definition_source
        FROM json_each(?) CROSS JOIN entities ON entities.id = value - {NAME}
        WHERE value < {ABOUT}
        """,
        (ids,),
    )
    for entity, name, aliases, kind, definition, source in found:
        yield NAME + entity, _joined(name, aliases) if aliases else name
        yield ABOUT + entity, kind + BREAK + definition
        if source:
            yield SOURCE + entity, source
    yield from db.execute(
        f"""
        SELECT value, types.type FROM json_each(?)
        CROSS JOIN search_relation_types AS types ON types.id = value - {RELATION_TYPE}
        WHERE value BETWEEN {RELATION_TYPE} AND 0
        """,
        (ids,),
    )
    found = db.execute(
        f"""
        SELECT value, content, title, tags FROM json_each(?)
        CROSS JOIN links ON links.id = value & {SPAN - 1} AND entity_id = value >> 32
        CROSS JOIN observations ON observations.id = observation_id
        WHERE value > 0 AND superseded_at IS NULL
        """,
        (ids,),
    )
    for row, content, title, tags in found:
        text = content + BREAK + title if title else content
        yield row, _joined(text, tags) if tags else text


def _joined(text: str, more: str) -> str:
    return without_surrogates(BREAK.join([text, *map(str, from_json(more))]))
