"""The rule of `search_nodes`: every literal match, best first, or else a few near ones."""

from collections.abc import Collection, Iterable
from operator import add
from typing import Any

from graphstore.database import Connection, from_json, scalar, to_json
from graphstore.graph.entities import LISTED
from graphstore.graph.expiry import EXPIRED
from graphstore.search import hits, index
from graphstore.search.filters import Filters
from graphstore.search.index import Unindexed
from graphstore.search.postings import any_of
from graphstore.search.query import Concept, Form, Query
from graphstore.search.results import Found
from graphstore.search.retrieve import Candidates, some_trigrams
from graphstore.search.score import Scores
from graphstore.search.text import lowered
from graphstore.search.vocabulary import Vocabulary

_BEST = 10
_NEAR = 0.3  # The part of the best score that a near match needs,
_LEAST = 0.15  # and the score.
_SCANS = 6  # One scan in Python costs as much as this many in SQL.
_PROBE_COST = 300  # Looking for a word in one entity costs as much as reading this many matches.

_OF_ENTITIES = f"""rowid NOT BETWEEN {index.RELATION_TYPE} AND 0 AND +rowid NOT IN search_stale
    AND +rowid NOT IN (SELECT entity_id << 32 | id FROM links WHERE {EXPIRED})"""


def find(db: Connection, text: str, unindexed: Unindexed) -> Found:
    if not text:
        every = db.execute(f"SELECT name FROM entities WHERE {LISTED} ORDER BY id")
        return Found([name for (name,) in every], True)
    query = Query(Vocabulary(db), text, unindexed)
    concepts = query.plain_concepts
    matched = _with_substring(db, text, unindexed)
    matched |= _with_name(db, query) | _with_every_word(db, query, concepts)
    if query.when.latest and not matched:
        timeless = [concept for concept in concepts if not concept.is_time]
        if names := _names(db, _with_every_word(db, query, timeless), _NEWEST_FIRST):
            return Found(list(names.values()), True)
    names = _names(db, matched, "length(name), entities.id")
    if len(names) == 1:
        return Found(list(names.values()), True)
    found = Candidates(db, query, Filters(), _BEST, facts_each=0)
    best = dict(hits.best_first(Scores(query, found).entities(), 0 if names else _NEAR))
    if not names:
        # If every word stands for something, its matches count however common it is.
        least = 0 if all(concept.forms for concept in query.concepts) else _LEAST
        near = [found.entities[entity].name for entity in best if best[entity].score >= least]
        return Found(near[:_BEST], False)
    first = [names.pop(entity) for entity in best if entity in names]
    wanted = text.lower()
    return Found(first + sorted(names.values(), key=lambda name: wanted not in name.lower()), True)


def find_any_word(db: Connection, text: str, unindexed: Unindexed) -> Found:
    """Entities that have any of the space-separated words as a substring, in stored order."""
    matched = _with_any_substring(db, text.split(), unindexed)
    return Found(list(_names(db, matched, "entities.id").values()), True)


_NEWEST_FIRST = """
    coalesce((SELECT created_at FROM links WHERE entity_id = entities.id ORDER BY position DESC),
             created_at) DESC, entities.id DESC
"""


def _names(db: Connection, ids: Collection[int], order: str) -> dict[int, str]:
    """By id."""
    sql = f"""
        SELECT entities.id, name FROM json_each(?) CROSS JOIN entities ON entities.id = value
        WHERE {LISTED} ORDER BY {order}
    """
    return dict(db.execute(sql, (to_json(sorted(ids)),))) if ids else {}


def _with_substring(db: Connection, text: str, unindexed: Unindexed) -> set[int]:
    """The entities that have the text in a field or a fact, in any letter case."""
    wanted = lowered(text)
    sql = f"""
        SELECT json_group_array({index.entity_sql("id")}) FROM search_rows
        WHERE {_OF_ENTITIES} AND instr(lowered, ?1)
    """
    if len(wanted) < 3:
        found = from_json(scalar(db, sql, (wanted,)))
    else:
        sql += "AND id IN (SELECT rowid FROM search_trigrams(?2))"
        found = from_json(scalar(db, sql, (wanted, some_trigrams(wanted))))
    if unindexed:
        found += _owners(row for row, (_, held) in unindexed.items() if wanted in held)
    return set(found)


def _with_any_substring(db: Connection, texts: list[str], unindexed: Unindexed) -> set[int]:
    """The index is no help with fewer than three letters, so many such texts share one scan."""
    wanted = set(map(lowered, texts))
    short = {text for text in wanted if len(text) < 3}
    looked_up = {text for text in wanted - short if not _has_any(text, short)}
    found: set[int] = set()
    if len(short) <= _SCANS:
        looked_up |= short
    else:
        found.update(_owners(row for row, (_, text) in unindexed.items() if _has_any(text, short)))
        every: Iterable[Any] = db.execute(
            f"SELECT {index.entity_sql('id')}, lowered FROM search_rows WHERE {_OF_ENTITIES}"
        )
        for entity, text in every:
            if entity not in found and _has_any(text, short):
                found.add(entity)
    return found.union(*(_with_substring(db, text, unindexed) for text in looked_up))


def _has_any(text: str, short: set[str]) -> bool:
    return not (short.isdisjoint(text) and short.isdisjoint(map(add, text, text[1:])))


def _with_every_word(db: Connection, query: Query, concepts: list[Concept]) -> set[int]:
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


def _with_name(db: Connection, query: Query) -> set[int]:
    """The entities whose name or alias the query is, in any spelling style."""
    return set(_holders(db, query, [query.name])) if query.name else set()


def _holders(db: Connection, query: Query, forms: list[Form]) -> list[int]:
    sql = f"""
        SELECT json_group_array({index.entity_sql("rowid")}) FROM search_words(?)
        WHERE {_OF_ENTITIES}
    """
    holders: list[int] = from_json(scalar(db, sql, (any_of(forms),)))
    if query.unindexed:
        holders += _owners(row for form in forms for row in query.unindexed_with(form))
    return holders


def _owners(ids: Iterable[int]) -> list[int]:
    return [index.entity_of(row) for row in ids if not index.RELATION_TYPE < row <= 0]


def _holds(db: Connection, entity: int, expression: str) -> bool:
    within = "EXISTS (SELECT 1 FROM search_words(?2) WHERE rowid BETWEEN {} AND {})"
    fields = [
        within.format(*[f"{field} + ?1"] * 2) for field in (index.NAME, index.ABOUT, index.SOURCE)
    ]
    facts = within.format(f"?1 * {index.SPAN}", f"(?1 + 1) * {index.SPAN}")
    return bool(scalar(db, f"SELECT {' OR '.join([facts, *fields])}", (entity, expression)))
