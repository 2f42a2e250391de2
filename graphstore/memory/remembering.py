"""Storing a note: its tier, whether it is a repeat, and which entity holds it."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from graphstore.database import Connection
from graphstore.errors import Conflict, quote
from graphstore.graph import entities, facts
from graphstore.memory import note_entities, notes, superseding
from graphstore.records import NOTE_TYPE, Fact

Tier = Literal["durable", "transient"]

_LEAST_DURABLE_CONFIDENCE = 0.4


class Draft(NamedTuple):
    """A note that is about to be stored."""

    id: str
    content: str
    title: str | None
    kind: str | None
    tags: list[str]
    confidence: float | None
    source: str | None
    transient: bool
    extra: Mapping[str, Any]


def choose_tier(kind: str | None, confidence: float | None, tier: Tier | None) -> tuple[Tier, str]:
    """The tier, and the name of the rule that chose it."""
    if tier:
        return tier, "explicit-override"
    if kind is None:
        return "durable", "default-durable"
    if confidence is not None and confidence < _LEAST_DURABLE_CONFIDENCE:
        return "transient", "low-confidence"
    if kind in ("note", "summary"):
        return "transient", "transient-kind"
    return "durable", "durable-kind"


def store(
    db: Connection, draft: Draft, about: str | None, outdated: Sequence[Fact]
) -> tuple[Fact, bool]:
    """Store a note, or bring up to date the one that it repeats, and supersede the outdated.

    Returns the note, and whether it was not current before.
    """
    for fact in outdated:
        if fact.superseded_at and fact.content != draft.content:
            superseding.require_successor(db, fact, draft.content)
    repeat = _find_repeat(db, draft.content, about)
    alone = [
        fact for fact in filter(None, (repeat, *outdated)) if note_entities.has_own_entity(db, fact)
    ]
    namesakes = [*alone, *(fact for fact in outdated if note_entities.gave_its_words(db, fact))]
    renamable = {fact.entity for fact in namesakes if about is None}
    if about is None and repeat not in alone:
        # It is about what it replaces, even if another entity has the same note.
        about = next((fact.entity for fact in outdated if fact not in alone), None)
        repeat = _find_repeat(db, draft.content, about)
    if not (repeat and repeat.note_id) and facts.select(db, "note_id = ?", (draft.id,)):
        raise Conflict(f"Another note has the id {quote(draft.id)}; revise or supersede it.")

    # A successor moves in with its chain, since moving the chain would cost its whole length.
    vacated = (fact.entity for fact in outdated if not (repeat or about or fact.superseded_at))
    inherited = next(vacated, None)
    home = inherited or _home(db, draft, about, repeat)
    if repeat and repeat.entity != home:
        facts.move(db, repeat, home)
    added = facts.add(db, home, [draft.content])
    note = _describe(db, [*added.added, *added.linked, *added.existing][0], draft, new=not repeat)
    for fact in outdated:
        if fact.link_id != note.link_id:
            superseding.supersede(db, fact, note, alone=fact in alone)
    if inherited:
        db.execute("DELETE FROM relations WHERE source = ? AND retired_at NOTNULL", (inherited,))
    if note.entity in renamable or (about is None and note_entities.has_own_entity(db, note)):
        note = note_entities.name_after(db, note)
    return note, not repeat or bool(repeat.superseded_at)


def _find_repeat(db: Connection, content: str, about: str | None) -> Fact | None:
    """The fact, current if possible, that a note with this text would only repeat."""
    if about is not None:
        found = facts.with_text(db, about, content)
    else:
        found = facts.select(
            db,
            """observation_id IN (SELECT id FROM observations WHERE content = ?)
            AND +note_id IS NOT NULL ORDER BY superseded_at NOTNULL, links.id""",
            (content,),
        )
    return next((fact for fact in found if not fact.role), None)


def _home(db: Connection, draft: Draft, about: str | None, repeat: Fact | None) -> str:
    """The entity that will hold the note, created if need be."""
    if about is not None:
        if not entities.exists(db, about):
            entities.create(db, about, {})
        return about
    # A superseded note lodges with its successor, and moves out when it is revived.
    if repeat and not (repeat.superseded_at and note_entities.is_note_entity(db, repeat.entity)):
        return repeat.entity
    if repeat:
        name = note_entities.free_name(db, draft.title or repeat.title, draft.content, repeat.id)
    else:
        name = note_entities.free_name(db, draft.title, draft.content, draft.id)
    entities.create(db, name, {"type": NOTE_TYPE})
    return name


def _describe(db: Connection, fact: Fact, draft: Draft, *, new: bool) -> Fact:
    """Add what the draft says to a fact. A repeat never hides what was findable."""
    return notes.update(
        db,
        fact._replace(
            note_id=fact.note_id or draft.id,
            title=draft.title or fact.title,
            kind=draft.kind or fact.kind,
            tags=tuple(dict.fromkeys([*fact.tags, *draft.tags])),
            confidence=fact.confidence if draft.confidence is None else draft.confidence,
            source=draft.source or fact.source,
            transient=draft.transient and (new or fact.transient),
            extra={**fact.extra, **draft.extra},
        ),
    )
