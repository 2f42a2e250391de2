"""Verbs on notes, and on any fact by its id."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from graphstore.database import Connection, to_json
from graphstore.errors import InvalidInput
from graphstore.graph import entities, facts, relations, spelling
from graphstore.memory import likeness, note_entities, notes, remembering, superseding
from graphstore.memory.likeness import Similar
from graphstore.memory.notes import KINDS
from graphstore.memory.remembering import Tier
from graphstore.naming import new_note_id
from graphstore.records import MENTIONS, NO_EXTRA, Fact, Relation
from graphstore.store.memory import MemoryVerbs
from graphstore.validation import as_names, check_choice, check_name, check_text

_COMPARED_FACTS = 6
_SIMILAR_FACTS = 3


class Remembered(NamedTuple):
    id: str
    entity: str
    created: bool
    """False if the store held this note already."""
    tier: Tier
    """A transient note is kept, but recalled only on request."""
    tier_reason: str
    superseded: list[str]
    similar: list[Similar]
    """Facts that this one nearly repeats or seems to contradict, to supersede if need be."""
    relations: list[Relation]
    """What the extractor found."""
    near_names: list[str]
    """If `about` made a new entity: those that it may be a slip for."""


class NoteVerbs(MemoryVerbs):
    def remember(
        self,
        content: str,
        *,
        about: str | None = None,
        title: str | None = None,
        kind: str | None = None,
        tags: Iterable[str] = (),
        confidence: float | None = None,
        source: str | None = None,
        supersedes: str | Iterable[str] | None = None,
        tier: Tier | None = None,
        id: str | None = None,
        extra: Mapping[str, Any] = NO_EXTRA,
    ) -> Remembered:
        """Save a note on the entity that it is `about`, or on one of its own.

        `supersedes` takes the ids of facts that the note replaces. `id` chooses its own.
        """
        about = about or None
        check_text("A note", content)
        tag_list = as_names("tags", tags)
        outdated_ids = as_names(
            "ids", [supersedes] if isinstance(supersedes, str) else supersedes or ()
        )
        _check_note(content, kind, confidence, about, title, source, id)
        check_choice("tier", tier, ("durable", "transient"))
        tier, tier_reason = remembering.choose_tier(kind, confidence, tier)
        draft = remembering.Draft(
            id=id or new_note_id(),
            content=content.strip(),
            title=title,
            kind=kind,
            tags=tag_list,
            confidence=confidence,
            source=source,
            transient=tier == "transient",
            extra=extra,
        )
        with self._changing("remember", about or draft.id, storing=(draft, about)) as db:
            check_text("extra", to_json(extra))
            outdated = [facts.get(db, each) for each in dict.fromkeys(outdated_ids)]
            similar = self._similar(db, draft.content, about, outdated)
            near = (
                spelling.near_names(db, about) if about and not entities.exists(db, about) else []
            )
            with self._keeping_what_others_state(db, outdated):
                note, created = remembering.store(db, draft, about, outdated)
                extracted = notes.extract(db, note, self._extractor)
            if draft.transient and not note.transient:
                tier, tier_reason = "durable", "already-durable"
            return Remembered(
                id=note.id,
                entity=note.entity,
                created=created,
                tier=tier,
                tier_reason=tier_reason,
                superseded=[fact.id for fact in outdated if fact.link_id != note.link_id],
                similar=similar if created else [],
                relations=extracted,
                near_names=near,
            )

    def _similar(
        self, db: Connection, content: str, about: str | None, outdated: list[Fact]
    ) -> list[Similar]:
        query = f"{about or ''} {content[: likeness.COMPARED_CHARACTERS]}"
        best = self.recall(query, limit=_COMPARED_FACTS, turns=False, meaning=False)
        replaced = {fact.link_id for fact in outdated}
        similar = [
            Similar(fact, reason)
            for fact in (hit.fact for hit in best)
            if fact.link_id not in replaced
            and (reason := likeness.compare(content, fact.content))
            # What is true of another entity neither repeats nor contradicts this.
            and (about in (None, fact.entity) or note_entities.has_own_entity(db, fact))
        ]
        return similar[:_SIMILAR_FACTS]

    @contextmanager
    def _keeping_what_others_state(self, db: Connection, leaving: list[Fact]) -> Iterator[None]:
        """A relation goes with one note, so it passes to another that states it too."""
        theirs = "note_id = ? AND retired_at IS NULL AND type <> ?"
        at_risk = [
            (relation.source, relation.type, relation.target)
            for fact in leaving
            for relation in relations.select(db, theirs, (fact.note_id, MENTIONS))
        ]
        yield
        for triple in at_risk:
            if (kept := relations.find(db, *triple)) and not kept.retired_at:
                continue
            query = f"{triple[0]} {triple[2]}"
            for hit in self.recall(query, limit=_COMPARED_FACTS, turns=False, meaning=False):
                if triple in notes.stated(db, hit.fact, self._extractor):
                    relations.add(db, *triple, note_id=hit.fact.note_id)
                    break

    def fact(self, id: str) -> Fact:
        """The fact with this id, even a superseded one."""
        check_name("An id", id)
        with self._reading() as db:
            return facts.get(db, id)

    def chain(self, id: str) -> list[Fact]:
        """A fact with those that it superseded and those that superseded it, oldest first."""
        with self._reading() as db:
            return superseding.chain(db, self.fact(id))

    def notes(self, *, superseded: bool = False) -> list[Fact]:
        """Every note, oldest first, transient ones included."""
        with self._reading() as db:
            return notes.every(db, superseded=superseded)

    def revise(
        self,
        id: str,
        content: str | None = None,
        *,
        title: str | None = None,
        kind: str | None = None,
        tags: Iterable[str] | None = None,
        confidence: float | None = None,
    ) -> Fact:
        """Correct a fact in place, for its entity alone. To keep the old text, supersede it."""
        _check_note(content, kind, confidence, title)
        given = {
            "content": content and content.strip(),
            "title": title,
            "kind": kind,
            "tags": None if tags is None else tuple(as_names("tags", tags)),
            "confidence": confidence,
        }
        fields: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
        with self._changing("revise", id, storing=fields) as db:
            old = facts.get(db, id)
            new = old._replace(**fields)
            if kind:
                durable = remembering.choose_tier(kind, new.confidence, None)[0] == "durable"
                new = new._replace(
                    note_id=old.note_id or new_note_id(), transient=old.transient and not durable
                )
            with self._keeping_what_others_state(db, [old]):
                return notes.revise(db, old, new, self._extractor)

    def forget(self, id: str) -> Fact:
        """Delete a fact by its id, and recycle its text if nobody else holds it."""
        with self._changing("forget", id) as db:
            fact = facts.get(db, id)
            with self._keeping_what_others_state(db, [fact]):
                notes.forget(db, fact)
            return fact


def _check_note(
    content: str | None, kind: str | None, confidence: float | None, *labels: str | None
) -> None:
    if content is not None:
        check_text("A note", content)
        if not content.strip():
            raise InvalidInput("A note needs some text.")
    check_name("A name, title, source or id", *(label for label in labels if label is not None))
    check_choice("kind", kind, KINDS)
    if confidence is not None and not (
        isinstance(confidence, int | float) and 0 <= confidence <= 1
    ):
        raise InvalidInput("confidence must be a number from 0 to 1.")
