"""The finalists of a search, with what ranking needs to know about each.

They are read from the real rows, so nothing deleted or superseded gets through a stale index.
"""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from graphstore.database import Connection, to_json
from graphstore.records import NOTE_TYPE
from graphstore.search import rows
from graphstore.search.filters import Filters
from graphstore.search.index import Unindexed

READ = 4_000  # Characters. The index covers all of a longer text, and the finer signals its start.
_COUNTED = 1_000  # Of an entity's facts.

HOLDS_A_NOTE = f"""(
    entities.type = '{NOTE_TYPE}' AND coalesce((
        SELECT note_id NOTNULL FROM links WHERE entity_id = entities.id ORDER BY position), 0))"""
"""Whether an entity exists only to hold a note. People also make their own of that type."""


class FactCandidate(NamedTuple):
    row: int
    terms: str
    length: int
    start: str
    created_at: str
    confidence: float | None


class EntityCandidate(NamedTuple):
    id: int
    name: str
    definition: str
    created_at: str
    size: int
    holds_a_note: bool


def facts(
    db: Connection, ids: Collection[int], filters: Filters, unindexed: Unindexed
) -> dict[int, FactCandidate]:
    found: Iterable[Any] = db.execute(
        f"""
        SELECT value, ' ' || substr(terms, 1, {READ}) || ' ', length(terms),
               substr(lowered, 1, {READ}), coalesce(created_at, ''), confidence
        FROM json_each(:ids) LEFT JOIN search_rows ON search_rows.id = value
        CROSS JOIN links ON links.id = value & {rows.SPAN - 1} AND entity_id = value >> 32
        WHERE {filters.on_links}
        """,
        {"ids": to_json(sorted(ids)), **filters.bindings},
    )
    read = {row[0]: FactCandidate._make(row) for row in found}
    for row in unindexed.keys() & read.keys():
        terms, text = unindexed[row]
        read[row] = read[row]._replace(
            terms=f" {terms[:READ]} ", length=len(terms), start=text[:READ]
        )
    return {row: fact for row, fact in read.items() if fact.terms}


def entities(db: Connection, ids: Collection[int], filters: Filters) -> dict[int, EntityCandidate]:
    has_fact = f"EXISTS (SELECT 1 FROM links WHERE entity_id = entities.id AND {filters.on_links})"
    found: Iterable[Any] = db.execute(
        f"""
        SELECT entities.id, name, substr(definition, 1, {READ}), coalesce(created_at, ''),
               (SELECT count(*) FROM (
                   SELECT 1 FROM links WHERE entity_id = entities.id LIMIT {_COUNTED})) AS size,
               {HOLDS_A_NOTE} AS holds_a_note
        FROM json_each(:ids) CROSS JOIN entities ON entities.id = value
        WHERE {filters.on_entities} AND ({_stands_alone(filters)} OR {has_fact})
        """,
        {"ids": to_json(sorted(ids)), **filters.bindings},
    )
    return {row[0]: EntityCandidate._make(row) for row in found}


def _stands_alone(filters: Filters) -> str:
    """Whether an entity passes with no fact that does. One with none goes by its own time."""
    if filters.kinds or filters.tags:
        return "0"
    if filters.since or filters.until:
        return "size = 0 AND created_at BETWEEN coalesce(:since, '') AND coalesce(:until, '~')"
    return "NOT holds_a_note"


def field_terms(
    db: Connection, entity_ids: Collection[int], stale: Collection[int]
) -> dict[int, str]:
    every = (field + entity for field in (rows.NAME, rows.ABOUT) for entity in entity_ids)
    ids = [row for row in every if row not in stale]
    sql = f"""
        SELECT value, ' ' || substr(terms, 1, {READ}) || ' '
        FROM json_each(?) CROSS JOIN search_rows ON search_rows.id = value
    """
    return dict(db.execute(sql, (to_json(ids),)))


def last_facts(db: Connection, entity: int, filters: Filters, limit: int) -> list[int]:
    found = db.execute(
        f"""
        SELECT entity_id << 32 | id FROM links INDEXED BY links_by_entity
        WHERE entity_id = :entity AND {filters.on_links} ORDER BY position DESC LIMIT :limit
        """,
        {"entity": entity, "limit": limit, **filters.bindings},
    )
    return [row for (row,) in found]


def newest_facts(db: Connection, filters: Filters, limit: int) -> list[int]:
    found = db.execute(
        f"""
        SELECT entity_id << 32 | links.id FROM links CROSS JOIN entities ON entities.id = entity_id
        WHERE {filters.on_links} AND {filters.on_entities}
        ORDER BY links.created_at DESC, links.id DESC LIMIT :limit
        """,
        {"limit": limit, **filters.bindings},
    )
    return [row for (row,) in found]


def newest_entities(db: Connection, filters: Filters, limit: int) -> list[int]:
    found = db.execute(
        f"SELECT id FROM entities WHERE {filters.on_entities} ORDER BY id DESC LIMIT :limit",
        {"limit": limit, **filters.bindings},
    )
    return [entity for (entity,) in found]
