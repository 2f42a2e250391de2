"""Storing a note: whether it is a repeat, which entity holds it, and what it supersedes."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, NamedTuple

from graphstore.database import Connection
from graphstore.errors import Conflict, quote
from graphstore.graph import entities, facts, spelling
from graphstore.graph.layers import Layer, Layers
from graphstore.memory import notes
from graphstore.memory.likeness import Similar
from graphstore.memory.statements import Statements, reaffirm
from graphstore.naming import new_note_id
from graphstore.records import (
    ANCHORS,
    DONE,
    EXPIRES,
    EXPIRY_KEYS,
    NO_EXTRA,
    PINNED,
    Fact,
    Relation,
    expiry_in,
    without_lapsed,
)
from graphstore.times import Expiry

Tier = Literal["durable", "transient"]
TierReason = Literal["explicit-override", "durable-kind", "default-durable", "already-durable"]

_DETAILS = ("title", "kind", "confidence", "source")
_ALREADY_EXPIRED = "It has expired already, so only its id finds it."


class Draft(NamedTuple):
    """A note that is about to be stored."""

    content: str
    about: str | None = None
    supersedes: Sequence[str] = ()
    id: str | None = None
    title: str | None = None
    kind: str | None = None
    tags: Sequence[str] = ()
    confidence: float | None = None
    source: str | None = None
    tier: Tier | None = None
    extra: Mapping[str, Any] = NO_EXTRA
    at: datetime | str | None = None
    pinned: bool | None = None
    """None pins it if it replaces a pinned note."""
    expires: Expiry | None = None
    """Once the draft is checked, this and its pin are in `extra`."""
    revives: bool = True
    """Whether repeating a superseded or expired note brings that one back, or makes another."""


class Remembered(NamedTuple):
    id: str
    entity: str
    """What it is about, or else its holder, whose name is its id."""
    created: bool
    """False if the store held this note already."""
    tier: Tier
    """A transient note is kept, but recalled only on request."""
    tier_reason: TierReason
    superseded: list[str]
    similar: list[Similar]
    """The nearest facts, to supersede if this one replaces them."""
    relations: list[Relation]
    """Those that it is the first to state."""
    near_names: list[str]
    """If `about` made a new entity: those that it may be a slip for."""
    notices: list[str]
    """What was not stored as it was given, and why."""
    layer: str | None = None
    """The scope that has it, unless that is the main store."""


def remember(db: Connection, draft: Draft, statements: Statements) -> Remembered:
    """Store a note, or fill in the one that it repeats, and supersede what it replaces."""
    outdated = [facts.get(db, each) for each in dict.fromkeys(draft.supersedes)]
    for fact in outdated:
        _refuse_fork(db, fact, draft.content)
    about = draft.about
    is_new_name = about is not None and not entities.exists(db, about)
    near_names = spelling.near_names(db, about) if about and is_new_name else []
    repeat = find_repeat(db, draft)
    if not about and not (repeat and (repeat.free_standing or repeat.id == draft.id)):
        # It is about what it replaces, even if another entity has the same note.
        about = next((fact.about for fact in outdated if fact.about), None)
        repeat = find_repeat(db, draft._replace(about=about)) if about else repeat
    if draft.id and not (repeat and repeat.note_id) and (rival := notes.find(db, draft.id)):
        raise Conflict(f"Another note has the id {quote(rival.id)}; revise or supersede it.")

    if repeat:
        stored = facts.revive(db, repeat)
        draft = unanchored(draft)  # Saying it again must not change its file.
    else:
        note_id = draft.id or new_note_id()
        stored = facts.add_note(db, notes.home_for(db, note_id, about), draft.content, note_id)
        stored = notes.dated(db, stored, str(draft.at)) if draft.at else stored
    draft = with_pin(draft, outdated)
    if (note := _filled_in(stored, draft, is_new=not repeat)) != stored:
        notes.describe(db, note)
    replaced = {fact.link_id: fact for fact in outdated if fact.link_id != note.link_id}
    for fact in replaced.values():
        notes.supersede(db, fact, note, None if repeat else note.created_at)
    notes.override(db, note.id, [id for fact in replaced.values() for id in fact.overrides])
    created = not repeat or bool(repeat.superseded_at) or (repeat.expired and not note.expired)
    if created:
        statements.catch_up(db)
        reaffirm(db, note.id)
    return Remembered(
        id=note.id,
        entity=note.entity,
        created=created,
        tier="transient" if note.transient else "durable",
        tier_reason=_tier_reason(note, draft),
        superseded=[fact.id for fact in replaced.values()],
        similar=[],
        relations=[],
        near_names=near_names,
        notices=_details_left_out(note, draft) + [_ALREADY_EXPIRED] * note.expired,
    )


def put(db: Connection, note_id: str, draft: Draft) -> Fact:
    """A current note keeps its place and its date. One that has ended is written anew."""
    if (old := notes.find(db, note_id)) and (old.superseded_at or old.expired):
        notes.forget(db, old.id)
    stored = notes.find(db, note_id) or facts.add_note(
        db, notes.home_for(db, note_id, draft.about), draft.content, note_id
    )
    blank = Fact(stored.link_id, stored.entity, stored.content, stored.observation_id)
    notes.describe(db, _filled_in(blank, draft, is_new=True))
    return notes.revise(db, note_id, {"content": draft.content}, draft.about or "")


def unanchored(draft: Draft) -> Draft:
    return draft._replace(extra={key: v for key, v in draft.extra.items() if key != ANCHORS})


def with_pin(draft: Draft, replaced: list[Fact]) -> Draft:
    if draft.pinned is None and any(fact.pinned for fact in replaced):
        return draft._replace(extra={**draft.extra, PINNED: True})
    return draft


def find_repeat(db: Connection, draft: Draft) -> Fact | None:
    """The fact, current if possible, that the draft would only repeat. Another id is no repeat."""
    if draft.about:
        found = facts.with_text(db, draft.about, draft.content)
    else:
        found = facts.select(
            db,
            """observation_id IN (SELECT id FROM observations WHERE content = ?)
            AND +note_id IS NOT NULL ORDER BY superseded_at NOTNULL, links.id""",
            (draft.content,),
        )
    same = (fact for fact in found if not draft.id or fact.note_id in (None, draft.id))
    if not (draft.revives or draft.id):
        same = (fact for fact in same if not (fact.note_id and _has_ended(fact, draft)))
    return next((fact for fact in same if not fact.role), None)


def _has_ended(fact: Fact, draft: Draft) -> bool:
    return bool(fact.superseded_at) or (fact.expired and fact.expires_at != expiry_in(draft.extra))


def _refuse_fork(db: Connection, fact: Fact, content: str) -> None:
    """Superseding twice would fork the chain, unless it is the same call made again."""
    if not fact.superseded_at or fact.content == content:
        return
    if not ((successor := notes.find(db, fact.superseded_by)) and successor.content == content):
        raise already_superseded(fact, Layers([Layer(None, db)]).chain(fact.id)[-1])


def already_superseded(fact: Fact, latest: Fact) -> Conflict:
    hint = "" if latest.superseded_at else f"; supersede {latest.id} instead"
    return Conflict(f"{fact.id} is already superseded{hint}.")


def _filled_in(fact: Fact, draft: Draft, *, is_new: bool) -> Fact:
    """A repeat gains what it lacks. It loses nothing, and is never hidden if it was findable."""
    gained = {key: getattr(draft, key) for key in _DETAILS if getattr(fact, key) in (None, "")}
    is_shown = draft.tier != "transient" or not (is_new or fact.transient)
    own = {key: value for key, value in without_lapsed(fact.extra).items() if key != DONE}
    extra = own | {key: value for key, value in draft.extra.items() if key not in own}
    if not (is_new or fact.expires_at):
        extra = {key: v for key, v in extra.items() if key in own or key not in EXPIRY_KEYS}
    elif EXPIRES in own and EXPIRES in draft.extra:
        extra[EXPIRES] = max(own[EXPIRES], draft.extra[EXPIRES], key=str)
    return fact._replace(
        note_id=fact.note_id or draft.id or new_note_id(),
        tags=tuple(dict.fromkeys([*fact.tags, *draft.tags])),
        transient=not is_shown,
        extra=extra,
        **gained,
    )


def _tier_reason(note: Fact, draft: Draft) -> TierReason:
    if draft.tier:
        is_overruled = draft.tier == "transient" and not note.transient
        return "already-durable" if is_overruled else "explicit-override"
    return "durable-kind" if draft.kind else "default-durable"


def _details_left_out(note: Fact, draft: Draft) -> list[str]:
    differing = [key for key in _DETAILS if getattr(draft, key) not in (None, getattr(note, key))]
    keys = [key for key, value in draft.extra.items() if note.extra.get(key) != value]
    differing += ["expiry" if key == EXPIRES else quote(str(key)) for key in keys]
    if not differing:
        return []
    return [f"{note.id} keeps its own {', '.join(differing)}; revise it to change that."]
