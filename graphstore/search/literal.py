"""Finding entities by what they literally hold: a substring, or every word of a query."""

from collections.abc import Iterable
from operator import add
from typing import Any

from graphstore.database import Connection, from_json, scalar
from graphstore.search import rows, words
from graphstore.search.index import Unindexed
from graphstore.search.matches import any_of
from graphstore.search.query import Concept, Form, Query

_TRIGRAMS = 6
_SCANS = 6  # One scan in Python costs as much as this many in SQL.
_PROBE_COST = 300  # Looking for a word in one entity costs as much as reading this many matches.

_OF_ENTITIES = f"rowid NOT BETWEEN {rows.RELATION_TYPE} AND 0 AND +rowid NOT IN search_stale"


def with_substring(db: Connection, text: str, unindexed: Unindexed) -> set[int]:
    """The entities that have the text in a field or a fact, in any letter case."""
    wanted = words.lowered(text)
    sql = f"""
        SELECT json_group_array({rows.entity_sql("id")}) FROM search_rows
        WHERE {_OF_ENTITIES} AND instr(lowered, ?1)
    """
    if len(wanted) < 3:
        found = from_json(scalar(db, sql, (wanted,)))
    else:
        sql += "AND id IN (SELECT rowid FROM search_trigrams(?2))"
        found = from_json(scalar(db, sql, (wanted, _some_trigrams(wanted))))
    if unindexed:
        found += _owners(row for row, (_, lowered) in unindexed.items() if wanted in lowered)
    return set(found)


def with_any_substring(db: Connection, texts: list[str], unindexed: Unindexed) -> set[int]:
    """The index is no help with fewer than three letters, so many such texts share one scan."""
    wanted = set(map(words.lowered, texts))
    short = {text for text in wanted if len(text) < 3}
    looked_up = {text for text in wanted - short if not _has_any(text, short)}
    found: set[int] = set()
    if len(short) <= _SCANS:
        looked_up |= short
    else:
        found.update(_owners(row for row, (_, text) in unindexed.items() if _has_any(text, short)))
        every: Iterable[Any] = db.execute(
            f"SELECT {rows.entity_sql('id')}, lowered FROM search_rows WHERE {_OF_ENTITIES}"
        )
        for entity, text in every:
            if entity not in found and _has_any(text, short):
                found.add(entity)
    return found.union(*(with_substring(db, text, unindexed) for text in looked_up))


def _has_any(text: str, short: set[str]) -> bool:
    return not (short.isdisjoint(text) and short.isdisjoint(map(add, text, text[1:])))


def _some_trigrams(text: str) -> str:
    """A few, from all along the text, narrow the rows down as well as all of them would."""
    last = len(text) - 3
    places = {last * step // (_TRIGRAMS - 1) for step in range(_TRIGRAMS)}
    return " ".join('"' + text[at : at + 3].replace('"', '""') + '"' for at in places)


def with_every_word(db: Connection, query: Query, concepts: list[Concept]) -> set[int]:
    """The entities that hold each concept somewhere, in any spelling style."""
    found: set[int] = set()
    for place, concept in enumerate(sorted(concepts, key=lambda each: each.row_count)):
        if not concept.forms or (place and not found):
            return set()
        if place and len(found) * _PROBE_COST < concept.row_count and not query.unindexed:
            found = {entity for entity in found if _holds(db, entity, any_of(concept.forms))}
        else:
            holders = _holders(db, query, concept.forms)
            found = found.intersection(holders) if place else set(holders)
    return found


def with_name(db: Connection, query: Query) -> set[int]:
    """The entities whose name or alias the query is, in any spelling style."""
    return set(_holders(db, query, [query.name])) if query.name else set()


def _holders(db: Connection, query: Query, forms: list[Form]) -> list[int]:
    sql = f"""
        SELECT json_group_array({rows.entity_sql("rowid")}) FROM search_words(?)
        WHERE {_OF_ENTITIES}
    """
    holders: list[int] = from_json(scalar(db, sql, (any_of(forms),)))
    if query.unindexed:
        holders += _owners(row for form in forms for row in query.unindexed_with(form))
    return holders


def _owners(ids: Iterable[int]) -> list[int]:
    return [rows.entity_of(row) for row in ids if not rows.RELATION_TYPE < row < 0]


def _holds(db: Connection, entity: int, expression: str) -> bool:
    within = "EXISTS (SELECT 1 FROM search_words(?2) WHERE rowid BETWEEN {} AND {})"
    fields = [
        within.format(*[f"{field} + ?1"] * 2) for field in (rows.NAME, rows.ABOUT, rows.SOURCE)
    ]
    facts = within.format(f"?1 * {rows.SPAN}", f"(?1 + 1) * {rows.SPAN}")
    return bool(scalar(db, f"SELECT {' OR '.join([facts, *fields])}", (entity, expression)))
