"""From scores to results: the cut, the records, neighbours, listings and the caller's reranker."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeVar

from graphstore.database import Connection, to_json
from graphstore.errors import quote
from graphstore.graph import entities, relations
from graphstore.graph.entities import IS_HOLDER
from graphstore.graph.expiry import CURRENT_RELATION
from graphstore.graph.layers import Layer
from graphstore.records import Relation
from graphstore.search import retrieve, text
from graphstore.search.filters import Filters
from graphstore.search.pool import Pool
from graphstore.search.results import EntityHit, FactHit, Reranker, SearchResult
from graphstore.search.score import Scored, Scores

Ranked = list[tuple[int, Scored]]
Hit = TypeVar("Hit", EntityHit, FactHit)

_STRONG = 0.6  # The part of the best score that a hit needs for its neighbours to follow it.
_STRONG_HITS = 3
_NEIGHBOUR = 0.3  # The part of its score that they follow with.
_RERANKED = 30
_OUTDATED = 0.25  # The part of its score that a fact loses if it may be outdated.


class Cut(NamedTuple):
    """How much of a ranking the caller wants. Without `entities`, the limit is on facts."""

    limit: int
    facts_per_entity: int
    min_score: float = 0.1
    entities: bool = False
    neighbours: bool = False


def best_first(scored: dict[int, Scored], min_score: float) -> Ranked:
    """Those that score at least this part of the best. Of equals, the newest is first."""
    keys = {key: (round(each.score, 9), each.created_at, -key) for key, each in scored.items()}
    least = max(min_score * max(keys.values(), default=(0,))[0], 1e-9)
    order = sorted(keys, key=keys.__getitem__, reverse=True)
    return [(key, scored[key]) for key in order if keys[key][0] >= least]


def ranked(pool: Pool, scores: Scores, filters: Filters, cut: Cut) -> SearchResult:
    if pool.mark:
        leaders = dict(best_first(scores.facts, cut.min_score)[: 2 * cut.limit])
        for row, fact in pool.read_facts(leaders).items():
            if fact.outdated:
                leaders[row].signals["outdated"] = -_OUTDATED * leaders[row].score
    top = best_first(scores.entities(), cut.min_score) if cut.entities else []
    return _result(pool, top, best_first(scores.facts, cut.min_score), filters, cut)


def listed(pool: Pool, filters: Filters, cut: Cut) -> SearchResult:
    """What passes the filters, newest first, for a query that has no words to match."""
    given = {"limit": 4 * cut.limit * max(cut.facts_per_entity, 1), **filters.bindings}
    dated: dict[int, str] = {}
    owners: dict[int, str] = {}
    for place, layer in enumerate(pool.layers):
        held: list[Any] = layer.db.execute(
            f"""
            SELECT entity_id, name, links.id, note_id,
                   coalesce(links.created_at, entities.created_at, '')
            FROM links CROSS JOIN entities ON entities.id = entity_id
            WHERE {filters.on_links} AND {filters.on_entities}
            ORDER BY links.created_at DESC, links.id DESC LIMIT :limit
            """,
            given,
        ).fetchall()
        bare: list[Any] = layer.db.execute(
            f"""
            SELECT id, name, coalesce(created_at, '') FROM entities WHERE {filters.on_entities}
            AND {filters.on_bare_entities} ORDER BY id DESC LIMIT :limit
            """,
            given,
        ).fetchall()
        pool.join(place, {entity: name for entity, name, *_ in held + bare})
        hidden = pool.layers.hidden(layer, [note_id for *_, note_id, _ in held])
        for entity, _, link, note_id, written in held:
            if note_id not in hidden:
                dated[pool.row(place, entity << 32 | link)] = written
        owners |= {pool.entity(place, entity): written for entity, _, written in bare}
    newest = sorted(dated, key=dated.__getitem__, reverse=True)
    owners |= {row >> 32: dated[row] for row in reversed(newest)}
    top = sorted(owners, key=lambda entity: (owners[entity], entity), reverse=True)
    return _result(
        pool,
        [(entity, Scored({"filters": 1.0}, owners[entity])) for entity in top],
        [(row, Scored({"filters": 1.0}, dated[row])) for row in newest],
        filters,
        cut._replace(neighbours=False),
    )


def _result(pool: Pool, top: Ranked, scored: Ranked, filters: Filters, cut: Cut) -> SearchResult:
    if not cut.entities:
        return SearchResult([], _fact_hits(pool, scored, cut.facts_per_entity, cut.limit), [], [])
    kept = dict(top[: cut.limit])
    records = pool.read_entities(kept)
    direct = [EntityHit(records[key], each.score, each.signals) for key, each in kept.items()]
    hits = {hit.entity.name: hit for hit in direct}
    for layer in pool.layers if cut.neighbours and 0 < len(direct) < cut.limit else ():
        for hit in _neighbours(layer, direct, filters, cut):
            hits.setdefault(hit.entity.name, hit)
    best = sorted(hits.values(), key=lambda hit: -hit.score if hit.through else -2)[: cut.limit]
    among: dict[object, Relation] = {}
    for _, db in pool.layers:
        for each in relations.read(db, [hit.entity.name for hit in best], among=True):
            among.setdefault((each.source, each.type, each.target), each)
    of_kept = [(row, each) for row, each in scored if row >> 32 in kept or not row >> 32]
    facts = _fact_hits(pool, of_kept, cut.facts_per_entity, None)
    return SearchResult(best, facts, list(among.values()), [])


def _fact_hits(pool: Pool, scored: Ranked, each: int, limit: int | None) -> list[FactHit]:
    shown: Counter[int] = Counter()
    kept = []
    for pair in scored:
        shown[pair[0] >> 32] += 1
        if shown[pair[0] >> 32] <= each:
            kept.append(pair)
    read = pool.read_facts(row for row, _ in kept[:limit])
    return [
        FactHit(read[row], s.score, s.signals, s.coverage, _passage(read[row].content, s.passage))
        for row, s in kept[:limit]
    ]


def _passage(content: str, place: int) -> str | None:
    parts = text.passages(content)
    if len(parts) == 1:
        return None
    place = min(place, len(parts) - 1)
    return "…" * (place > 0) + parts[place].strip() + "…" * (place < len(parts) - 1)


def _neighbours(
    layer: Layer, direct: list[EntityHit], filters: Filters, cut: Cut
) -> list[EntityHit]:
    """Entities related to the strong hits, to fill the room that is left."""
    db = layer.db
    known = {hit.entity.name for hit in direct}
    scores: dict[str, float] = {}
    through: dict[str, list[Relation]] = {}
    for hit in direct[:_STRONG_HITS]:
        # They follow every direct hit, so they may not outscore the last.
        score = min(_NEIGHBOUR * hit.score, direct[-1].score)
        if hit.score >= _STRONG * direct[0].score and score >= cut.min_score * direct[0].score:
            for relation in _some_relations(db, hit.entity.name, 2 * cut.limit):
                if (name := relation.other_end(hit.entity.name)) not in known:
                    scores.setdefault(name, score)
                    through.setdefault(name, []).append(relation)
    sql = f"""SELECT entities.id FROM json_each(?) CROSS JOIN entities ON name = value
              WHERE NOT {IS_HOLDER}"""
    ids = [entity for (entity,) in db.execute(sql, (to_json(list(scores)),))]
    found = entities.read(db, ids=retrieve.passing(db, ids, filters), with_facts=False)
    found = [entity._replace(layer=layer.name) for entity in found]
    found.sort(key=lambda entity: (-scores[entity.name], -len(through[entity.name])))
    return [
        EntityHit(e, scores[e.name], {"neighbour": scores[e.name]}, tuple(through[e.name]))
        for e in found[: cut.limit - len(direct)]
    ]


def _some_relations(db: Connection, name: str, limit: int) -> Iterable[Relation]:
    """Current ones at a name, without reading all of a hub's."""
    some = f"""SELECT id FROM (
        SELECT id FROM relations WHERE {{}} = ?1 AND {CURRENT_RELATION} LIMIT ?2)"""
    where = f"id IN ({some.format('source')} UNION {some.format('target')})"
    return relations.select(db, where, (name, limit))


def reranked(reranker: Reranker, query: str, found: SearchResult) -> SearchResult:
    """The scores stay in their places, on our scale, and the hits change places among them."""
    best = found.facts[:_RERANKED]
    try:
        marks = reranker.rerank(query, [hit.excerpt.content for hit in best])
        marked = sorted(zip(map(float, marks), best, strict=True), key=lambda pair: -pair[0])
    except Exception as error:  # It is the caller's code, and may raise anything.
        notice = f"The reranker failed, so its order was not used: {quote(str(error))}."
        return found._replace(notices=[*found.notices, notice])
    ordered = [_rescored(hit, place) for (_, hit), place in zip(marked, best, strict=True)]
    # An entity that the query names keeps its place.
    movable = {h.entity.name: h for h in found.entities if "name" not in h.signals}
    owners = dict.fromkeys(hit.fact.entity for hit in ordered if hit.fact.entity in movable)
    moved = (movable[name] for name in owners)
    return found._replace(
        entities=[
            _rescored(next(moved), h) if h.entity.name in owners else h for h in found.entities
        ],
        facts=ordered + found.facts[_RERANKED:],
    )


def _rescored(hit: Hit, place: Hit) -> Hit:
    change = {"reranker": place.score - hit.score} if place.score != hit.score else {}
    return hit._replace(score=place.score, signals=hit.signals | change)
