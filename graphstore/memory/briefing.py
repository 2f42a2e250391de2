"""What an agent should know before it starts: core memory, entities, facts, recent changes."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import accumulate
from math import inf
from typing import Literal, NamedTuple, get_args

from graphstore.budget import text_size
from graphstore.graph import documents
from graphstore.graph.layers import Layer, Layers
from graphstore.history import log
from graphstore.memory import notes
from graphstore.memory.sections import Offer, Section, fit
from graphstore.records import CONVERSATION_TYPE, MENTIONS, PASSAGES_TYPE, Change, Entity, Fact
from graphstore.search import SearchResult
from graphstore.wording import shorten

SectionName = Literal["core", "entities", "recall", "recent"]
TaskType = Literal["general", "coding", "debug", "refactor", "docs"]

MAX_BYTES = 8192
SECTIONS: tuple[SectionName, ...] = get_args(SectionName)

TASK_KINDS: dict[str, tuple[str | None, ...]] = {
    "general": (),
    "coding": ("constraint", "preference"),
    "debug": ("constraint", "reference"),
    "refactor": ("decision", "constraint"),
    "docs": ("preference", "reference"),
}
"""The kinds of note that each type of task needs, whatever the query is."""

_STANDING_KINDS = ("constraint", "decision", "preference", "reference")
_SUMMARIES = 2  # Older ones tell of work that is long over.
_NOTES_FOR_A_TASK = 5
_ENTITIES = 8
_TEXTS = (CONVERSATION_TYPE, PASSAGES_TYPE)
_PASSAGES = 3
_RELATIONS_EACH = 10
_RECENT_CHANGES = 5
_QUOTED = 120  # Characters of a fact, in a recent change.
_SHORTEST_LINE = 24
_LONG_NOTE = 1_000  # One that is longer may well not fit, so its kind pays no more for it.
_MOST_CORE = MAX_BYTES - 400  # Headings, the last line and a hook's wrapping take the rest.


class Briefing(NamedTuple):
    text: str
    """Markdown, never longer in UTF-8 than the limit that was given."""
    sections: list[Section]
    facts: list[Fact]
    """The facts that the text lists."""
    notices: Sequence[str] = ()
    quoted: Sequence[Fact] = ()
    """The others that it shows in full, under recent changes."""


class Request(NamedTuple):
    task_type: str
    sections: Sequence[str]
    max_bytes: int
    limit: int
    escape: Callable[[str], str]
    without: Collection[str]
    """The ids of facts that the reader has already."""
    mark: Callable[[list[Fact]], list[Fact]]
    """Says which facts may be outdated."""


class _Shelf(NamedTuple):
    """The facts that one section may show, best first."""

    title: str
    facts: list[Fact]
    weight: int
    reserved: float = 0
    unlisted: int = 0


def on_a_query(layers: Layers, request: Request, found: SearchResult, *, pins: bool) -> Briefing:
    needed = [
        fact
        for layer in layers
        for kind in TASK_KINDS[request.task_type]
        for fact in layers.shown(layer, notes.standing(layer.db, kind, _NOTES_FOR_A_TASK))
    ]
    spare = set([hit.fact.id for hit in found.facts if hit.fact.citation][_PASSAGES:])
    best = [hit.excerpt for hit in found.facts if hit.fact.id not in spare][: request.limit]
    shelves = [_pinned(layers, request)] if pins else []
    shelves.append(_Shelf("Relevant facts", best + _sound_first(request.mark(needed)), 6))
    named = [hit.entity for hit in found.entities if not hit.through]
    return _compose(layers, request, named, shelves)._replace(notices=found.notices)


def at_the_start(layers: Layers, request: Request, on_branch: list[Fact]) -> Briefing:
    """`on_branch` are the notes about the files that this branch has changed."""
    most = request.max_bytes // _SHORTEST_LINE + 1
    counts = {layer: notes.count_standing(layer.db) for layer in layers}
    goals = [f for e in layers for f in layers.shown(e, notes.standing(e.db, "goal", most))]
    more_goals = sum(max(each.pop("goal", 0) - most, 0) for each in counts.values())
    shelves = [
        _pinned(layers, request),
        _Shelf("Open goals", _sound_first(request.mark(goals)), 1, 1 / 4, more_goals),
        _Shelf("On the files changed in this branch", _sound_first(request.mark(on_branch)), 4),
    ]
    listed = {*request.without, *(fact.id for shelf in shelves for fact in shelf.facts)}
    # Each layer has its own share, or a large one would crowd out a small one.
    for layer, totals in counts.items():
        usual = [*TASK_KINDS[request.task_type], *_STANDING_KINDS]
        kinds = [kind for kind in dict.fromkeys([*usual, *totals]) if kind in totals]
        newest = [
            fact
            for kind in kinds
            for fact in notes.standing(layer.db, kind, _SUMMARIES if kind == "summary" else most)
        ]
        fresh = [fact for fact in layers.shown(layer, newest) if fact.id not in listed]
        # Only those that have a chance are checked against the code.
        likely = request.mark(_in_turns(fresh, kinds, 2 * request.max_bytes))
        unlisted = sum(totals.values()) - len(newest) + len(fresh) - len(likely)
        ordered = _in_turns(_sound_first(likely), kinds)
        weight = 2 if layer.name else 6
        shelves.append(_Shelf(_titled("Standing notes", layer), ordered, weight, 0, unlisted))
    return _compose(layers, request, [], shelves)


def _pinned(layers: Layers, request: Request) -> _Shelf:
    found = [fact for layer in layers for fact in layers.shown(layer, notes.pinned(layer.db))]
    return _Shelf("Pinned", _sound_first(request.mark(found)), 0, 1 / 2)


def _sound_first(facts: list[Fact]) -> list[Fact]:
    return sorted(facts, key=lambda fact: bool(fact.outdated))


def _in_turns(facts: list[Fact], kinds: Sequence[str | None], room: float = inf) -> list[Fact]:
    """Until they fill the room. The next is always of the kind that has had the fewest bytes."""
    spent: Counter[str | None] = Counter()
    turns = []
    for fact in facts:
        size = text_size(fact.content) + _SHORTEST_LINE
        turns.append((spent[fact.kind], kinds.index(fact.kind), min(size, _LONG_NOTE), fact))
        spent[fact.kind] += min(size, _LONG_NOTE)
    turns.sort(key=lambda turn: turn[:2])
    starts = accumulate((size for *_, size, _ in turns), initial=0)
    return [fact for (*_, fact), start in zip(turns, starts, strict=False) if start <= room]


def _compose(
    layers: Layers, request: Request, named: list[Entity], shelves: list[_Shelf]
) -> Briefing:
    seen: dict[object, Fact] = {}
    chosen = {
        shelf.title: [f for f in shelf.facts if f.id not in request.without and _is_new(f, seen)]
        for shelf in shelves
    }
    named = [e for e in named if not e.note_id and e.type not in _TEXTS][:_ENTITIES]
    cores = {e: documents.read(e.db, documents.CORE).strip().splitlines() for e in layers}
    recent = _recent_lines(layers, request, seen)
    offers = [
        *(Offer("core", _titled("Core memory", e), "core line", cores[e], 0) for e in layers),
        *(
            Offer("recall", title, "fact", list(map(fact_line, chosen[title])), weight, more, first)
            for title, _, weight, first, more in shelves
        ),
        Offer("recent", "Recent changes", "change", [line for line, _ in recent], 1),
    ]
    # They introduce the facts of a query, which are on the last shelf.
    offers.insert(
        -2, Offer("entities", "Entities", "entity", [_entity_line(layers, e) for e in named], 2)
    )
    offers = [o if o.type in request.sections else o._replace(items=[], unlisted=0) for o in offers]
    offers = [offer._replace(items=list(map(request.escape, offer.items))) for offer in offers]
    text, kept, taken = fit(offers, request.max_bytes)
    shown = [
        chosen[offer.title][index]
        for offer, indexes in zip(offers, taken, strict=True)
        if offer.type == "recall"
        for index in sorted(indexes)
    ]
    quoted = [fact for index in sorted(taken[-1]) for fact in recent[index][1]]
    return Briefing(text, kept, shown, quoted=quoted)


def core_notices(core: str) -> list[str]:
    """For whoever has just saved core memory, if a briefing has too little room for it."""
    size = text_size(core)
    if size <= MAX_BYTES // 2:
        return []
    outcome = "Its end will be left out, and so will" if size > _MOST_CORE else "That crowds out"
    return [
        f"Core memory has {size:,} bytes, and a whole briefing has {MAX_BYTES:,}. "
        f"{outcome} the notes; move its details into notes."
    ]


def fact_line(fact: Fact) -> str:
    """A list item with the fact's date, and its id, for an agent to revise or supersede it by."""
    text = ": ".join(
        [*filter(None, (None if fact.citation else fact.about, fact.title)), fact.content]
    )
    until = fact.expires_at and f"until {fact.expires_at[:10]}"
    state = ["done" * fact.done, until]
    details = dict.fromkeys(
        [fact.citation or (fact.created_at or "")[:10], fact.kind, *state, fact.id]
    )
    marks = _mark(fact.place) + _mark(fact.caveat)
    return _item(f"{marks}{text} [{' '.join(filter(None, details))}]")


def _mark(place: str | None) -> str:
    """It leads, so that no shortening of a line can lose it."""
    return f"({place}) " if place else ""


def _titled(title: str, layer: Layer) -> str:
    return f"{title} ({layer.name})" if layer.name else title


def _is_new(fact: Fact, seen: dict[object, Fact]) -> bool:
    """Whether it is neither listed already, nor what another layer has said."""
    said = seen.setdefault((fact.about, fact.content), fact)
    if fact.id in seen or said.layer != fact.layer:
        return False
    seen[fact.id] = fact
    return True


def _entity_line(layers: Layers, entity: Entity) -> str:
    related = layers.relations([entity.name], without_types=[MENTIONS], limit=_RELATIONS_EACH + 1)
    label = layers.labels({end for each in related for end in (each.source, each.target)})
    sentences = [
        _mark(r.layer) * (r.layer != entity.layer) + f"{label[r.source]} {r.type} {label[r.target]}"
        for r in related
    ]
    if len(sentences) > _RELATIONS_EACH:
        sentences[_RELATIONS_EACH:] = ["and more"]
    kind = f" ({entity.type})" if entity.type else ""
    described = "; ".join(filter(None, [entity.definition, *sentences]))
    return _item(f"{_mark(entity.layer)}{entity.name}{kind}: {described}")


def _recent_lines(
    layers: Layers, request: Request, seen: Iterable[object]
) -> list[tuple[str, list[Fact]]]:
    """The store's own, each with the fact that it quotes in full, if any.

    Only facts that still stand are quoted, so nothing outdated comes back.
    """
    own, lines = layers[0], []
    listed = {*seen, *request.without}
    changes = request.limit if list(request.sections) == ["recent"] else _RECENT_CHANGES
    for change in log.read(own.db, limit=changes):
        touched = layers.shown(own, log.facts_written(own.db, change.id, limit=3))
        news = [f for f in touched if not (f.superseded_at or f.expired or f.transient or f.role)]
        news = request.mark([f for f in news if not (f.done or f.id in listed)][:1])
        listed.update(f.id for f in news)
        quoted = [_mark(f.caveat) + shorten(f.content, _QUOTED) for f in news]
        if quoted or change.operation != "remember":  # A bare id would tell the reader nothing.
            whole = [f for f in news if len(f.content) <= _QUOTED]
            lines.append((_item(": ".join([_headline(change), *quoted])), whole))
    return lines


def _headline(change: Change) -> str:
    return f"{change.at[:16].replace('T', ' ')} {change.headline} ({change.actor})"


def _item(text: str) -> str:
    """Indented, so that a stored line cannot pass for a heading or an item of its own."""
    return "- " + "\n  ".join(text.strip().removesuffix(":").splitlines())
