"""Letting the caller's reranker reorder the best facts, and with them their entities."""

from typing import TypeVar

from graphstore.errors import quote
from graphstore.search.results import EntityHit, FactHit, SearchResult
from graphstore.search.slots import Reranker

Hit = TypeVar("Hit", EntityHit, FactHit)

_RERANKED = 30


def rerank(reranker: Reranker, query: str, result: SearchResult) -> SearchResult:
    """The scores stay in their places, on our scale, and the hits change places among them."""
    best = result.facts[:_RERANKED]
    if len(best) < 2:
        return result
    try:
        marks = reranker.rerank(query, [hit.fact.content for hit in best])
        marked = sorted(zip(map(float, marks), best, strict=True), key=lambda pair: -pair[0])
    except Exception as error:  # It is the caller's code, and may raise anything.
        notice = f"The reranker failed, so its order was not used: {quote(str(error))}."
        return result._replace(notices=[*result.notices, notice])
    facts = [_rescored(hit, place) for (_, hit), place in zip(marked, best, strict=True)]
    # An entity that the query names keeps its place.
    movable = {h.entity.name: h for h in result.entities if "name" not in h.signals}
    owners = dict.fromkeys(hit.fact.entity for hit in facts if hit.fact.entity in movable)
    moved = (movable[name] for name in owners)
    entities = [
        _rescored(next(moved), h) if h.entity.name in owners else h for h in result.entities
    ]
    return result._replace(entities=entities, facts=facts + result.facts[_RERANKED:])


def _rescored(hit: Hit, place: Hit) -> Hit:
    change = {"reranker": place.score - hit.score} if place.score != hit.score else {}
    return hit._replace(score=place.score, signals=hit.signals | change)
