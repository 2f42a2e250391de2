"""Verbs on notes, and on any fact by its id."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any, get_args

from graphstore import times
from graphstore.errors import Conflict, InvalidInput, NotFound, quote
from graphstore.memory import likeness, notes, remembering, statements
from graphstore.memory.remembering import Draft, Remembered, Tier
from graphstore.naming import is_counter
from graphstore.project import notes as in_files
from graphstore.project.journal import Journal
from graphstore.records import ANCHORS, NO_EXTRA, Fact, Scope
from graphstore.search.index import Source
from graphstore.store.base import StoreBase
from graphstore.store.code import CodeVerbs, is_of_the_project
from graphstore.validation import (
    as_list,
    as_names,
    check_choice,
    check_extra,
    check_name,
    check_text,
    under,
)


class NoteVerbs(CodeVerbs):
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
        scope: Scope | None = None,
        at: datetime | str | None = None,
        pinned: bool | None = None,
        expires: times.Expiry | None = None,
    ) -> Remembered:
        """Save a note, on the entity that it is `about` or else by itself.

        `kind` is any word, such as decision or gotcha. `supersedes` takes the ids of facts that
        the note replaces, and `id` chooses its own. A transient `tier` keeps it out of recall.
        A layer's note that it supersedes is only hidden. `scope` is for `Scopes`.

        `at` is when it was said, if not now. A `pinned` note leads every briefing, and so does
        one that replaces it. `expires` is a time or a span, such as "30d"; then it is hidden.
        """
        check_choice("scope", scope, get_args(Scope))
        replaced = [supersedes] if isinstance(supersedes, str) else supersedes or ()
        draft = Draft(
            content,
            about,
            as_names("ids", replaced),
            id,
            title,
            kind,
            as_list("tags", tags),
            confidence,
            source,
            tier,
            extra,
            at,
            pinned,
            expires,
        )
        return self._remember(self._anchored(self._checked_note(draft)), scope)

    def _anchored(self, draft: Draft) -> Draft:
        """Today's code says nothing of a note from another time, so that one is left to git."""
        if draft.at or ANCHORS in draft.extra or not self._project:
            return draft
        from graphstore.codebase import anchors

        with self._tree() as tree:
            found = tree and anchors.for_new(tree, draft)
        return draft if found is None else draft._replace(extra={**draft.extra, ANCHORS: found})

    def put(
        self,
        id: str,
        content: str,
        *,
        about: str | None = None,
        title: str | None = None,
        kind: str | None = None,
        tags: Iterable[str] = (),
        tier: Tier | None = None,
        extra: Mapping[str, Any] = NO_EXTRA,
        expires: times.Expiry | None = None,
    ) -> Fact:
        """Make the note with this id be just this, whether or not there is one.

        Unlike `remember`, it looks for no repeat or similar note. The options are the same.
        """
        if not id:
            raise InvalidInput("`put` needs an id.")
        draft = Draft(content, about, (), id, title, kind, as_list("tags", tags), tier=tier)
        draft = self._checked_note(draft._replace(extra=extra, expires=expires))
        with self._changing("put", draft.about or id) as db:
            draft = draft._replace(about=draft.about and self._meant(db, draft.about))
            if (project := self._files) and not in_files.prepared(db, project.root, draft)[0].id:
                raise Conflict(f"{quote(id)} was erased for good; choose another id.")
            return remembering.put(db, id, draft)

    def _checked_note(self, draft: Draft) -> Draft:
        """As it will be stored."""
        content, about, id = draft.content, draft.about, draft.id
        check_text("A note", content)
        names = (draft.title, draft.kind, draft.source, id)
        _check_note(content, about, draft.confidence, draft.tier, draft.extra, *names)
        if id and (is_counter(id) or not re.fullmatch(r"\S(?:.*\S)?", id)):
            raise InvalidInput("An id is one line with no space at its ends, and not such as f12.")
        state = notes.state(draft.pinned, draft.expires)
        draft = draft._replace(
            content=content.strip(),
            about=about or None,
            id=id or None,
            kind=_kind(draft.kind),
            tags=as_names("tags", draft.tags),
            extra={**(draft.extra or {}), **{key: value for key, value in state.items() if value}},
            at=None if draft.at is None else times.stamp(draft.at),
        )
        self._check_write((draft, under(draft.title, draft.content), under(about, draft.content)))
        return draft

    def _remember(self, draft: Draft, scope: Scope | None) -> Remembered:
        self._require_main_scope(scope)
        return self._save(
            draft, [fact for fact in self._known(draft.supersedes) if fact.layer], self
        )

    def _known(self, ids: Iterable[str]) -> Iterator[Fact]:
        """A project may know others, from another branch."""
        for id in ids:
            with suppress(NotFound):
                yield self._stored(id)

    def _save(self, draft: Draft, overridden: list[Fact], reader: "NoteVerbs") -> Remembered:
        """`overridden` are what it supersedes in other layers. `reader` sees every layer."""
        hidden = [reader._overridable(fact, draft.content) for fact in overridden]
        draft = remembering.with_pin(draft, overridden)._replace(
            about=next(filter(None, [draft.about, *(fact.about for fact in overridden)]), None),
            supersedes=[id for id in draft.supersedes if id not in hidden],
        )
        references = [reader._reference(fact, self) for fact in overridden]
        elsewhere: list[str] = []
        with self._reading() as db:
            if project := self._files:
                draft, elsewhere = in_files.prepared(db, project.root, draft)
            draft = draft._replace(about=draft.about and self._meant(db, draft.about))
            repeat = remembering.find_repeat(db, draft)
        nearest = None if repeat and not repeat.superseded_at else reader._comparing(draft)
        with self._changing("remember") as db:
            result = remembering.remember(db, draft, self._statements)
            notes.override(db, result.id, references)
            self._mention(result.entity)
            if project and elsewhere:
                in_files.supersede_elsewhere(db, project.root, result.id, elsewhere)
        with self._database.read() as db:
            stated = statements.credited_to(db, result.id) if result.created else []
        superseded = result.superseded + elsewhere + hidden
        found, notices = nearest(result.id) if nearest and result.created else ([], [])
        similar = [each for each in found if each.fact.id not in superseded]
        marked = reader._quickly_marked([each.fact for each in similar])
        return result._replace(
            superseded=superseded,
            similar=[each._replace(fact=fact) for each, fact in zip(similar, marked, strict=True)],
            relations=stated,
            notices=notices + result.notices + self._statements.take_notices(),
        )

    def _comparing(self, draft: Draft) -> likeness.Comparison:
        labels = (draft.title, *draft.tags) if draft.title else tuple(draft.tags)
        note = Source(0, draft.content, labels, heading=draft.about or "")
        return likeness.comparing(self._searcher, self._searchers(), note)

    def _overridable(self, fact: Fact, content: str) -> str:
        """Its id. Counters differ between copies of a store, so only a note's will do."""
        if not fact.note_id:
            raise InvalidInput(f"{fact.id} is no note, so only its own store can supersede it.")
        if fact.superseded_at and (latest := self.chain(fact.id)[-1]).content != content:
            raise remembering.already_superseded(fact, latest)
        return fact.note_id

    def _reference(self, note: Fact, _holder: StoreBase, /) -> str:
        """What another store calls a note."""
        return note.id

    def fact(self, id: str) -> Fact:
        """The fact with this id, in any layer, even a superseded one."""
        return self._quickly_marked([self._stored(id)])[0]

    def _stored(self, id: str) -> Fact:
        check_name("An id", id)
        with self._reading_layers() as layers:
            return layers.fact(id)

    def chain(self, id: str) -> list[Fact]:
        """A fact with those that it superseded and those that superseded it, oldest first."""
        check_name("An id", id)
        with self._reading_layers() as layers:
            return self._quickly_marked(layers.chain(id))

    def notes(self, *, superseded: bool = False) -> list[Fact]:
        """Every note, oldest first, transient ones included. `superseded` adds expired ones too."""
        with self._reading() as db:
            return self._quickly_marked(notes.every(db, superseded=superseded))

    def revise(
        self,
        id: str,
        content: str | None = None,
        *,
        about: str | None = None,
        title: str | None = None,
        kind: str | None = None,
        tags: Iterable[str] | None = None,
        confidence: float | None = None,
        source: str | None = None,
        tier: Tier | None = None,
        extra: Mapping[str, Any] | None = None,
        scope: Scope | None = None,
        pinned: bool | None = None,
        expires: times.Expiry | None = None,
        done: bool | None = None,
        keep: bool = False,
    ) -> Fact:
        """Correct a fact in place. To keep the old text as history, supersede it instead.

        What is given replaces what it had, and "" clears it: with `about=""` it stands by itself.
        A goal that is `done` leaves the briefing. `keep` says that a note which is marked as
        outdated still holds.
        """
        check_choice("scope", scope, get_args(Scope))
        _check_note(content, about, confidence, tier, extra, title, kind, source)
        given = {
            "content": content and content.strip(),
            "title": title,
            "kind": kind and _kind(kind),
            "tags": None if tags is None else tuple(as_names("tags", tags)),
            "confidence": confidence,
            "source": source,
            "transient": tier and tier == "transient",
            "extra": extra,
        }
        fields = {key: None if v == "" else v for key, v in given.items() if v is not None}
        fields |= notes.state(pinned, expires, done)
        if keep or content or title is not None or about is not None:
            fields |= self._anchored_again(id, fields, about, keep)
        return self._quickly_marked([self._revise(id, fields, about, scope)])[0]

    def _anchored_again(
        self, id: str, fields: Mapping[str, Any], about: str | None, keep: bool
    ) -> dict[str, Any]:
        """Whoever keeps a note, or rewrites it, says that it holds for today's code."""
        with self._tree() as tree:
            if not tree or not is_of_the_project(old := self._stored(id)):
                return {}
            from graphstore.codebase import anchors

            new = notes.changed(old, fields)
            if about is not None:
                new = new._replace(entity=about, free_standing=not about)
            known = anchors.Reader(tree, self._file_of).of(old)
            found = anchors.renewed(tree, new, known)
        if found is not None and not (keep or new.content != old.content):
            found = {p: sorted({*known.get(p, ()), *found.get(p, ())}) for p in known | found}
        return {} if found is None else {ANCHORS: found}

    def _revise(
        self, id: str, fields: Mapping[str, Any], about: str | None, scope: Scope | None
    ) -> Fact:
        self._require_main_scope(scope)
        with self._changing("revise", id, storing=(fields, about)) as db:
            self._require_own(id)
            revised = notes.revise(db, id, fields, about and self._meant(db, about))
            if self._files and about is not None:
                in_files.drop_emptied(db)
            return revised

    def forget(self, id: str) -> Fact:
        """Delete a fact by its id, and recycle its text if nobody else holds it.

        In a project, the facts that it superseded go with it.
        """
        with self._changing("forget", id) as db:
            self._require_own(id)
            fact = in_files.forget(db, id) if self._files else notes.forget(db, id)
            if self.location and self.location.elsewhere_for:
                Journal(self.location.elsewhere_for).record({}, forgotten=[id])
            return fact

    def _require_own(self, id: str) -> None:
        if layer := self._stored(id).layer:
            raise InvalidInput(f"{id} is in the layer {quote(layer)}, which is never written.")


def _kind(kind: str | None) -> str | None:
    return (kind or "").strip().lower() or None


def _check_note(
    content: str | None,
    about: str | None,
    confidence: float | None,
    tier: object,
    extra: object,
    *names: str | None,
) -> None:
    if content is not None:
        check_text("A note", content)
        if not content.strip():
            raise InvalidInput("A note needs some text.")
    check_name(
        "A name, title, kind, source or id", *(name for name in (about, *names) if name is not None)
    )
    if about and about.isspace():
        raise InvalidInput("`about` cannot be blank.")
    check_choice("tier", tier, get_args(Tier))
    check_extra(extra)
    if confidence is not None and not (
        isinstance(confidence, int | float) and 0 <= confidence <= 1
    ):
        raise InvalidInput("confidence must be a number from 0 to 1.")
