"""Stored notes: listing, revising, superseding and forgetting them."""

from collections.abc import Collection, Mapping
from typing import Any

from graphstore import times
from graphstore.database import Connection, json_or_null
from graphstore.errors import Conflict, InvalidInput, quote
from graphstore.graph import entities, facts, observations, relations
from graphstore.graph.expiry import CURRENT_LINK
from graphstore.naming import new_note_id
from graphstore.records import (
    ANCHORS,
    DONE,
    EXPIRES,
    EXPIRY_KEYS,
    IMPORTED,
    NOTE_TYPE,
    OVERRIDES,
    PASSAGE,
    PINNED,
    Fact,
)

KINDS = ("decision", "constraint", "goal", "preference", "reference", "summary", "note")
"""The usual kinds. Any other word will do."""

STATE = (PINNED, DONE, ANCHORS, IMPORTED, *EXPIRY_KEYS)

_STANDING = f"""note_id NOTNULL AND {CURRENT_LINK} AND NOT transient
    AND links.extra -> '{DONE}' IS NOT 'true'"""
_NEWEST_FIRST = "ORDER BY +links.created_at DESC, links.id DESC"


def every(db: Connection, *, superseded: bool) -> list[Fact]:
    """Oldest first, transient ones included."""
    where = f"note_id IS NOT NULL AND (? OR {CURRENT_LINK}) ORDER BY +links.id"
    return facts.select(db, where, (superseded,))


def standing(db: Connection, kind: str | None, limit: int) -> list[Fact]:
    """The newest notes of one kind, or of none, that a briefing may show."""
    where = f"""links.id IN (SELECT id FROM links WHERE {_STANDING} AND kind IS ?
                             {_NEWEST_FIRST} LIMIT ?) {_NEWEST_FIRST}"""
    return facts.select(db, where, (kind, limit))


def count_standing(db: Connection) -> dict[str | None, int]:
    """By kind."""
    return dict(db.execute(f"SELECT kind, count(*) FROM links WHERE {_STANDING} GROUP BY kind"))


def pinned(db: Connection) -> list[Fact]:
    chosen = f"SELECT id FROM links WHERE links.extra -> '{PINNED}' = 'true'"
    return facts.select(db, f"links.id IN ({chosen}) AND {_STANDING} ORDER BY +links.created_at")


def find(db: Connection, note_id: str | None) -> Fact | None:
    return next(iter(facts.select(db, "note_id = ?", (note_id,))), None)


def home_for(db: Connection, note_id: str, about: str | None) -> str:
    """The entity that a note is `about`, or else the one named by its id, created if need be."""
    if about:
        entities.add(db, about, (), {})
    elif not entities.exists(db, note_id):
        entities.create(db, note_id, {"type": NOTE_TYPE})
    return about or note_id


def describe(db: Connection, fact: Fact) -> Fact:
    """Store everything about a current fact but its text and its entity."""
    db.execute(
        """
        UPDATE facts SET (note_id, title, kind, confidence, source, transient, tags, extra)
            = (:note_id, :title, :kind, :confidence, :source, :transient, :tags, :extra)
        WHERE rowid = :link_id
        """,
        fact._asdict()
        | {
            "tags": json_or_null(fact.tags),
            "extra": json_or_null(fact.extra),
        },
    )
    return fact


def state(
    pinned: bool | None, expires: times.Expiry | None, done: bool | None = None
) -> dict[str, Any]:
    """As keys of `extra`. None is left out, and False is to clear its key."""
    if not (isinstance(pinned, bool | None) and isinstance(done, bool | None)):
        raise InvalidInput("pinned and done must be True or False.")
    given: dict[str, Any] = {PINNED: pinned, DONE: done}
    if expires is not None:
        given |= dict.fromkeys(EXPIRY_KEYS, False)
        given[EXPIRES] = expires not in ("", "never") and times.expiry(expires)
    return {key: value for key, value in given.items() if value is not None}


def changed(fact: Fact, fields: Mapping[str, Any]) -> Fact:
    """`fields` are those of Fact, or keys of its state, which outlasts a new `extra`."""
    new = fact._replace(**{key: value for key, value in fields.items() if key not in STATE})
    extra = {key: fact.extra[key] for key in STATE if key in fact.extra} | dict(new.extra)
    extra |= {key: fields[key] for key in STATE if key in fields}
    cleared = {key for key in STATE if fields.get(key) is False}
    return new._replace(extra={key: value for key, value in extra.items() if key not in cleared})


def revise(db: Connection, fact_id: str, fields: Mapping[str, Any], about: str | None) -> Fact:
    """Change a current fact in place, as `changed` does. An empty `about` frees it."""
    old = facts.get(db, fact_id)
    if old.superseded_at:
        raise Conflict(f"{old.id} is superseded; remember its text again to revive it.")
    new = changed(old, fields)
    # A passage follows its file in all but its text, which would undo the change.
    is_theirs = old.role == PASSAGE and new._replace(content=old.content) != old
    if not old.note_id and (new.kind or new.pinned or about == "" or is_theirs):
        new = new._replace(note_id=new_note_id())
    fact = facts.edit(db, describe(db, new), new.content)
    if about is None or about == (fact.about or ""):
        return fact
    home = home_for(db, fact.id, about)
    if fact.free_standing:
        relations.hand_over(db, fact.entity, home)
    return facts.move(db, fact, home)


def forget(db: Connection, fact_id: str) -> Fact:
    """Delete a fact, and its text if nothing else holds it."""
    fact = facts.get(db, fact_id)
    facts.remove(db, [fact])
    observations.recycle(db, [fact.observation_id])
    return fact


def supersede(db: Connection, fact: Fact, successor: Fact, at: str | None = None) -> None:
    """The fact stays where it is. What people related to its holder passes to the successor."""
    _retire(db, fact, successor.note_id, at)
    if fact.free_standing:
        relations.hand_over(db, fact.entity, successor.entity)


def _retire(db: Connection, fact: Fact, successor_id: str | None, at: str | None) -> None:
    db.execute(
        """
        UPDATE links SET superseded_at = ?, superseded_by = ?
        WHERE id = ? AND superseded_at IS NULL
        """,
        (at or times.now(), successor_id, fact.link_id),
    )


def with_forerunners(db: Connection, fact_id: str) -> list[Fact]:
    """A fact, then those that it replaced, then those that they replaced."""
    found = [facts.get(db, fact_id)]
    for fact in found:
        replaced = facts.select(db, "superseded_by = ?", (fact.note_id,))
        found += (each for each in replaced if each not in found)
    return found


def adopt(db: Connection, note: Fact) -> Fact:
    """Store a note of another store as it is, with its id and its dates."""
    if own := find(db, note.id):
        if own.content != note.content:
            raise Conflict(f"Another note there has the id {quote(note.id)}.")
        return own
    added = facts.add_note(db, home_for(db, note.id, note.about), note.content, note.id)
    describe(db, stored := dated(db, note._replace(link_id=added.link_id), note.created_at))
    if note.superseded_at:
        _retire(db, stored, note.superseded_by, note.superseded_at)
    return facts.get(db, note.id)


def dated(db: Connection, fact: Fact, at: str | None) -> Fact:
    db.execute("UPDATE links SET created_at = ? WHERE id = ?", (at, fact.link_id))
    return fact._replace(created_at=at)


def override(db: Connection, note_id: str, ids: Collection[str]) -> None:
    """Have a note hide these notes of other layers, which stay as they are."""
    if not ids:
        return
    note = facts.get(db, note_id)
    if (hidden := list(dict.fromkeys([*note.overrides, *ids]))) != note.overrides:
        describe(db, note._replace(extra={**note.extra, OVERRIDES: hidden}))


def what_went_with(note: Fact) -> list[str]:
    """What to tell whoever has moved a note, and may have thought only of its text."""
    details = [(key, getattr(note, key)) for key in ("about", "title", "kind", "source")]
    details += [("tag", tag) for tag in note.tags]
    ours = (OVERRIDES, *STATE)
    details += [(f"extra {quote(k)}", v) for k, v in note.extra.items() if k not in ours]
    listed = ", ".join(f"{key} {quote(str(value))}" for key, value in details if value)
    return [f"With its text went: {listed}."] if listed else []
