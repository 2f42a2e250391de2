"""From scores to a result: the cut, the records, the neighbours and the relations among them."""

from collections import Counter
from typing import NamedTuple

from graphstore.database import Connection
from graphstore.graph import entities, facts, relations
from graphstore.records import Relation
from graphstore.search import candidates, related, rows
from graphstore.search.filters import Filters
from graphstore.search.ranking import Ranking
from graphstore.search.results import EntityHit, FactHit, SearchResult
from graphstore.search.weights import WEIGHTS, Signals

_STRONG = 0.6  # The score that a hit needs for its neighbours to follow it.
_STRONG_HITS = 3


class Cut(NamedTuple):
    """How much of a ranking the caller wants."""

    limit: int
    facts_per_entity: int
    min_score: float
    neighbours: bool


def best_first(scored: dict[int, Signals], min_score: float) -> list[tuple[int, float, Signals]]:
    """Keys with their scores and signals, scaled so that the best is 1."""
    sums = {key: total for key, signals in scored.items() if (total := sum(signals.values())) > 0}
    best = max(sums.values(), default=0)
    return [
        (key, sums[key] / best, {name: part / best for name, part in scored[key].items() if part})
        for key in sorted(sorted(sums), key=sums.__getitem__, reverse=True)
        if sums[key] / best >= min_score
    ]


def nothing() -> SearchResult:
    return SearchResult([], [], [], [])


def ranked(db: Connection, ranking: Ranking, filters: Filters, cut: Cut) -> SearchResult:
    top = best_first(ranking.entities, cut.min_score)[: cut.limit]
    kept = {entity for entity, _, _ in top}
    of_kept = {row: signals for row, signals in ranking.facts.items() if row >> 32 in kept}
    scored = best_first(of_kept, cut.min_score)
    return _result(db, top, scored, {row: ranking.coverage(row) for row in of_kept}, filters, cut)


def listed(db: Connection, filters: Filters, cut: Cut) -> SearchResult:
    """What passes the filters, newest first, for a query that has no words to match."""
    newest = candidates.newest_facts(db, filters, 4 * cut.limit * max(cut.facts_per_entity, 1))
    owners = [row >> 32 for row in newest]
    if not filters.picks_facts:
        owners += candidates.newest_entities(db, filters, cut.limit)
    passing = candidates.entities(db, set(owners), filters)
    kept = [entity for entity in dict.fromkeys(owners) if entity in passing][: cut.limit]
    wanted = set(kept)
    top = [(entity, 1.0, {"filters": 1.0}) for entity in kept]
    scored = [(row, 1.0, {"filters": 1.0}) for row in newest if row >> 32 in wanted]
    return _result(db, top, scored, {}, filters, cut._replace(neighbours=False))


def _result(
    db: Connection,
    top: list[tuple[int, float, Signals]],
    scored: list[tuple[int, float, Signals]],
    coverage: dict[int, float],
    filters: Filters,
    cut: Cut,
) -> SearchResult:
    records = {e.id: e for e in entities.read(db, ids=[key for key, _, _ in top], with_facts=False)}
    entity_hits = [EntityHit(records[key], score, signals) for key, score, signals in top]
    if cut.neighbours:
        entity_hits += _neighbours(db, entity_hits, filters, cut)
    shown: Counter[int] = Counter()
    kept = []
    for row, score, signals in scored:
        shown[row >> 32] += 1
        if shown[row >> 32] <= cut.facts_per_entity:
            kept.append((row, score, signals))
    read = {f.link_id: f for f in facts.by_link_ids(db, [rows.link_of(row) for row, _, _ in kept])}
    fact_hits = [
        FactHit(read[rows.link_of(row)], score, signals, coverage.get(row, 0.0))
        for row, score, signals in kept
    ]
    among = relations.read(db, [hit.entity.name for hit in entity_hits], among=True)
    return SearchResult(entity_hits, fact_hits, among, [])


def _neighbours(
    db: Connection, direct: list[EntityHit], filters: Filters, cut: Cut
) -> list[EntityHit]:
    """Entities related to the strong hits, to fill the room that is left."""
    room = cut.limit - len(direct)
    known = {hit.entity.name for hit in direct}
    scores: dict[str, float] = {}
    through: dict[str, list[Relation]] = {}
    for hit in direct[:_STRONG_HITS] if room else ():
        # They follow every direct hit, so they may not outscore the last.
        score = min(WEIGHTS["neighbour"] * hit.score, direct[-1].score)
        if hit.score >= _STRONG and score and score >= cut.min_score:
            for relation in related.around(db, hit.entity.name, 2 * cut.limit):
                if (name := relation.other_end(hit.entity.name)) not in known:
                    scores.setdefault(name, score)
                    through.setdefault(name, []).append(relation)
    if not scores:
        return []
    passing = candidates.entities(db, related.ids_of(db, scores), filters)
    found = entities.read(db, ids=passing, with_facts=False)
    found.sort(key=lambda entity: (-scores[entity.name], -len(through[entity.name])))
    return [
        EntityHit(e, scores[e.name], {"neighbour": scores[e.name]}, tuple(through[e.name]))
        for e in found[:room]
    ]
