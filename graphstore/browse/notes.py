"""The pages of notes: the list, search, one note and the review."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from graphstore import Concern, Entity, EntityHit, Entry, Fact, NotFound
from graphstore.browse import links, paging
from graphstore.browse.visits import Context, Visit
from graphstore.graph import entities, overview, spelling
from graphstore.graph.documents import CORE
from graphstore.graph.layers import Layers
from graphstore.memory.conversations import ROLES
from graphstore.naming import is_generated_id
from graphstore.project import listing
from graphstore.search.text import matched_spans

Hit = tuple[Entry, str | None]
"""With the passage that matched, if the fact is long."""

_HITS = 200
_LEAST_SHARE = 0.1
_TURNS_A_CONVERSATION = 3
_HITS_A_PAGE = 20
_ENTITIES = 6
_GOOD_SCORE = 0.3
_FIRST_CONCERNS = 10
_CHOICES = 100


def notes(visit: Visit) -> Context:
    listed, filters = every(visit), _filters(visit.asked)
    page = paging.cut(
        visit.store.listing(**filters) if filters else listed, visit.asked.get("page")
    )
    return {"page": page._replace(items=marked(visit, page.items)), "choices": choices(listed)}


def every(visit: Visit) -> list[Entry]:
    """Newest first. Setting them against the code takes longer, so see `marked`."""
    return listing.entries(visit.layers, listing.current(visit.layers)[::-1])


def marked(visit: Visit, entries: Iterable[Entry]) -> list[Entry]:
    return visit.store.listing(entry.fact.id for entry in entries)


def _filters(asked: Mapping[str, str]) -> dict[str, Any]:
    single = {key: asked[key] for key in ("author", "layer", "since", "until") if asked.get(key)}
    return single | {f"{key}s": [asked[key]] for key in ("kind", "tag") if asked.get(key)}


def choices(entries: list[Entry]) -> dict[str, list[tuple[str, int]]]:
    """The commonest values of each filter, with their counts."""
    facts = [entry.fact for entry in entries]
    values: dict[str, Iterable[str]] = {
        "kind": (fact.kind or "note" for fact in facts if fact.note_id),
        "tag": (tag for fact in facts for tag in fact.tags),
        "author": (writer for entry in entries for writer in entry.writers),
        "layer": (fact.layer or "project" for fact in facts),
    }
    return {key: Counter(each).most_common(_CHOICES) for key, each in values.items()}


def search(visit: Visit) -> Context | str:
    store, layers, asked, _ = visit
    query, filters = asked.get("q", "").strip(), _filters(asked)
    with suppress(NotFound):
        named = store.fact(query[:200])
        # An id that somebody chose, such as "deploys", is also a word to look for.
        if is_generated_id(query) or named.note_id != query:
            return links.note_url(named.id)
    found = _hits(visit, query, {})
    unfiltered = [entry for entry, _ in found]
    found = _hits(visit, query, filters) if filters else found
    if source := asked.get("in"):
        found = [hit for hit in found if _source(hit[0].fact) == source]
    else:
        found = list(_with_few_turns(found))
    page = paging.cut(found, asked.get("page"), _HITS_A_PAGE)
    is_plain = not (filters or source) and page.number == 1
    turns = (entry.fact for entry, _ in page.items if entry.fact.role in ROLES)
    sources = Counter(_source(entry.fact) for entry in unfiltered)
    return {
        "query": query,
        "page": page,
        "is_cut": len(found) >= _HITS,
        "more_turns": not source
        and sources["conversations"] > sum(entry.fact.role in ROLES for entry, _ in found),
        "choices": {"in": sources.most_common(), **choices(unfiltered)},
        "entities": _entities(visit, query) if is_plain else [],
        "around": {turn.id: overview.around(dict(layers)[turn.layer], turn) for turn in turns},
    }


def _hits(visit: Visit, query: str, filters: dict[str, Any]) -> list[Hit]:
    """Best first. Turns are many, so the rest are also searched without them."""
    store, layers, *_ = visit
    known = {key: filters[key] for key in filters.keys() & {"tags", "since", "until"}}
    found = {
        hit.fact.id: hit
        for turns in (False, True)
        for hit in store.recall(query, limit=_HITS, transient=True, turns=turns, **known)
    }
    hits = sorted(found.values(), key=lambda hit: -hit.score)
    good = (hit.fact for hit in hits if hit.score >= _LEAST_SHARE * hits[0].score)
    facts = {f.id: f for f in (*layers.named([query]), *_without_echoes(layers, good, query))}
    passing = {entry.fact.id: entry for entry in store.listing(facts.keys() - {CORE}, **filters)}
    return [
        (passing.get(id, Entry(fact)), found[id].passage if id in found else None)
        for id, fact in facts.items()
        if id in passing or not filters
    ]


def _without_echoes(layers: Layers, facts: Iterable[Fact], query: str) -> Iterator[Fact]:
    """The ranker also finds the reply to a turn that matches, which is shown with it anyway."""
    beside: set[tuple[str | None, int]] = set()
    for fact in facts:
        if (fact.layer, fact.link_id) in beside and not matched_spans(fact.content, query):
            continue
        if fact.role in ROLES:
            before, after = overview.around(dict(layers)[fact.layer], fact)
            beside.update((fact.layer, turn.link_id) for turn in before + after)
        yield fact


def _with_few_turns(hits: list[Hit]) -> Iterator[Hit]:
    """So that a long conversation does not bury the notes."""
    shown: Counter[str] = Counter()
    for hit in hits:
        fact = hit[0].fact
        shown[fact.entity] += fact.role in ROLES
        if fact.role not in ROLES or shown[fact.entity] <= _TURNS_A_CONVERSATION:
            yield hit


def _entities(visit: Visit, query: str) -> list[Entity]:
    """The one that has or had this very name, and then those that the ranker finds."""
    name = present_name(visit.layers, query)
    exact = [visit.store.entity(name, facts=False)] if name else []
    best = visit.store.search(query, neighbours=False).entities
    found = [*exact, *(hit.entity for hit in best if _is_named(hit, query))]
    return list({each.name: each for each in found if not each.note_id}.values())[:_ENTITIES]


def present_name(layers: Layers, name: str) -> str | None:
    """Of an entity that may have been renamed or merged, here or, as files say, by others."""
    db = layers[0].db
    heirs = [now for old, now in spelling.names_like(db, [name]) if old == name]
    return name if entities.exists(db, name) else next(iter(heirs), None)


def _is_named(hit: EntityHit, query: str) -> bool:
    """Rather than found only by its facts, which are listed anyway."""
    entity = hit.entity
    own = [entity.name, *entity.aliases, entity.definition[:2000] * (hit.score >= _GOOD_SCORE)]
    return bool(matched_spans(" ".join(own), query))


def _source(fact: Fact) -> str:
    return "conversations" if fact.role in ROLES else "documents" if fact.role else "notes"


def note(visit: Visit) -> Context | str:
    store, id = visit.store, visit.asked.get("id", "")
    # What remains of a note after a purge has another id.
    (entry,) = store.listing([next((each.id for each in visit.layers.named([id])), id)])
    fact = entry.fact
    if fact.role in ROLES:
        return f"{links.entity_url(fact.entity, at=fact.id)}#at"
    db = dict(visit.layers)[fact.layer]
    related = overview.relations_at(db, fact.entity, paging.ITEMS, 0) if fact.free_standing else []
    chain = store.listing(each.id for each in store.chain(fact.id))
    return {
        "entry": entry,
        "chain": chain[::-1],
        "successors": [each for each in chain if not each.fact.superseded_at],
        "relations": related,
        "labels": entities.labels(db, [each.other_end(fact.entity) for each in related]),
    }


def review(visit: Visit) -> Context:
    """The start of each list, or a page of `only` one."""
    found, only = by_reason(visit), visit.asked.get("only")
    size, number = (paging.ITEMS, visit.asked.get("page")) if only else (_FIRST_CONCERNS, None)
    shown = {reason: each for reason, each in found.items() if only in (None, reason)}
    return {
        "waiting": {reason: len(each) for reason, each in found.items()},
        "lists": {reason: paging.cut(each, number, size) for reason, each in shown.items()},
        "ids": {
            reason: [entry.fact.id for concern in each for entry in concern.entries]
            for reason, each in shown.items()
        },
    }


def by_reason(visit: Visit) -> dict[str, list[Concern]]:
    found = defaultdict(list)
    for concern in visit.store.review():
        if visit.is_private or concern.reason != "stranded":
            found[str(concern.reason)].append(concern)
    return found
