"""Picking the few matches that are worth reading and scoring in full."""

from collections import defaultdict
from collections.abc import Iterator
from heapq import nlargest
from typing import NamedTuple

from graphstore.database import Connection
from graphstore.search import candidates, related, rows, steering
from graphstore.search.candidates import EntityCandidate, FactCandidate
from graphstore.search.filters import Filters
from graphstore.search.matches import Matches
from graphstore.search.query import Query
from graphstore.search.vectors import Meaning

_MATCHES_PER_FINALIST = 16
_NAMES_THAT_BRING_FACTS = 15


class Finalists(NamedTuple):
    """`lifts` is what entities get through relations, and `similar` what rows get by meaning."""

    matches: Matches
    facts: dict[int, FactCandidate]
    entities: dict[int, EntityCandidate]
    lifts: dict[int, float]
    similar: dict[int, float]


def choose(
    db: Connection,
    query: Query,
    filters: Filters,
    limit: int,
    facts_each: int,
    meaning: Meaning | None,
) -> Finalists:
    """Enough to fill a result of `limit` entities with `facts_each` facts apiece."""
    breadth = max(min(limit * facts_each, limit + 300), 60 if facts_each else 16, limit)
    matches = Matches(db, query, filters, breadth * _MATCHES_PER_FINALIST, limit)
    ordered, rough = _rough_order(matches)
    leaders = nlargest(max(limit + 2, breadth // 3), rough, key=rough.__getitem__)
    lifts = related.lifts(db, matches, leaders, limit)
    timely_facts, timely_entities = steering.favoured(db, query.when, ordered, rough, breadth // 2)
    leaders = [*matches.names, *leaders, *lifts, *timely_entities]
    chosen = {*ordered[:breadth], *timely_facts, *_best_of(leaders, ordered, facts_each or 1)}
    if facts_each:
        chosen |= {row + step for row in ordered[: breadth // 3] for step in (-1, 1)}
        for entity in list(filter(matches.is_named, leaders))[:_NAMES_THAT_BRING_FACTS]:
            chosen.update(candidates.last_facts(db, entity, filters, facts_each))
    for row in meaning.nearest(db, filters, breadth) if meaning else ():
        leaders.append(rows.entity_of(row))
        chosen.add(row)
    entities = candidates.entities(db, {*leaders, *map(rows.entity_of, chosen)}, filters)
    of_entities = [row for row in chosen if row >> 32 in entities]
    facts = candidates.facts(db, of_entities, filters, query.unindexed)
    if matches.common:
        terms = {row: fact.terms for row, fact in facts.items()}
        matches.complete(terms | candidates.field_terms(db, entities, query.unindexed))
    similar = (
        meaning.similarity(db, [*facts, *(rows.ABOUT + e for e in entities)]) if meaning else {}
    )
    return Finalists(matches, facts, entities, lifts, similar)


def _rough_order(matches: Matches) -> tuple[list[int], dict[int, float]]:
    """The matching facts, best first, and a score for each entity."""
    facts: dict[int, float] = defaultdict(float)
    entities: dict[int, float] = defaultdict(float)
    for held in matches.held:
        in_entity = {}
        for row, form in held.items():
            if row > 0:
                facts[row] += form.value
                in_entity[row >> 32] = form.value
            elif row < rows.RELATION_TYPE:
                # About what each field comes to once the full score has weighed it.
                entities[row % rows.SPAN] += form.value * (4 if row < rows.ABOUT else 2)
        for entity, value in in_entity.items():
            entities[entity] += value
    scores = {row: value + entities[row >> 32] / 3 for row, value in facts.items()}
    ordered = sorted(sorted(scores, reverse=True), key=scores.__getitem__, reverse=True)
    best_of = {row >> 32: row for row in reversed(ordered)}
    for entity, row in best_of.items():
        entities[entity] += facts[row]
    return ordered, entities


def _best_of(entities: list[int], ordered: list[int], each: int) -> Iterator[int]:
    room = dict.fromkeys(entities, each)
    for row in ordered:
        if room.get(row >> 32):
            room[row >> 32] -= 1
            yield row
