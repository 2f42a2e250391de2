"""Past sessions in the briefing and in searches, and conversations in every scope."""

import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from itertools import islice
from typing import TYPE_CHECKING, Any

from graphstore.budget import Room, text_size
from graphstore.errors import GraphstoreError, InvalidInput
from graphstore.memory import activity, conversations, handoff, sessions
from graphstore.memory.batches import NewTurn
from graphstore.memory.briefing import MAX_BYTES, SECTIONS, Briefing, SectionName
from graphstore.memory.conversations import Role
from graphstore.memory.handoff import HandOff
from graphstore.memory.remembering import Draft, Remembered
from graphstore.memory.sections import Section
from graphstore.naming import DEFAULT_CONVERSATION
from graphstore.project import checkout
from graphstore.records import (
    ELSEWHERE,
    NO_EXTRA,
    Fact,
    Scope,
)
from graphstore.scopes.base import SESSIONS
from graphstore.scopes.captured import Captured, Setting
from graphstore.scopes.hits import with_hand_offs, with_turns
from graphstore.scopes.notes import ScopedNotes
from graphstore.search import SearchResult
from graphstore.store.base import StoreBase
from graphstore.validation import as_list, as_names, check_count, check_name

if TYPE_CHECKING:
    from graphstore.search.filters import Filters
    from graphstore.search.hits import Cut


_TITLE = "Last session"
_SHARE = 1 / 3  # Of a briefing, at most.
_HAND_OFFS = 3
_EXPIRY_SECONDS = 60  # Between looks, in a server.


class ScopedSessions(ScopedNotes):
    _next_look = 0.0

    def hand_offs(
        self, limit: int = 1, *, any_branch: bool = False, first: str | None = None
    ) -> list[HandOff]:
        """Where the latest sessions on this branch left off. The one named `first` leads."""
        if not (self._root and self._has_sessions):
            return []
        branch = None if any_branch else checkout.branch_of(self._root)
        with self._reading_layers() as layers:
            found = (
                each
                for name, db in layers
                if name == SESSIONS
                for each in handoff.latest(layers, db, branch, self._setting.since, first)
            )
            return [
                each._replace(summary=each.summary and self._quickly_marked([each.summary])[0])
                for each in islice(found, limit)
            ]

    def context(
        self,
        query: str = "",
        *,
        max_bytes: int = MAX_BYTES,
        sections: Iterable[SectionName] = SECTIONS,
        escape: Callable[[str], str] = str,
        without: Iterable[str] = (),
        session: str | None = None,
        **options: Any,
    ) -> Briefing:
        """It opens with this branch's last session, or with `session` if that is one of them.

        That counts as part of the section recent.
        """
        check_count(max_bytes=max_bytes)
        wanted: list[Any] = as_names("sections", sections)
        is_wanted = "recent" in wanted and options.get("about") is None
        latest = self.hand_offs(2, first=session) if is_wanted else []
        lines = [*latest[0].lines(), *(f"Also: {e.line()}" for e in latest[1:])] if latest else []
        room = Room(int(max_bytes * _SHARE) - text_size(f"## {_TITLE}\n\n\n"), text_size)
        taken = [line for line in (f"- {escape(each)}\n" for each in lines) if room.take(line)]
        opening = f"## {_TITLE}\n\n{''.join(taken)}\n" if taken[1:] else ""
        shown = [note for each in latest[:1] if (note := each.summary) and note.id in opening]
        rest = super().context(
            query,
            max_bytes=max_bytes - text_size(opening),
            sections=wanted,
            escape=escape,
            without=[*as_names("ids", without), *(note.id for note in shown)],
            **options,
        )
        self._record(rest.facts, "recalled")
        if not opening:
            return rest
        section = Section("recent", _TITLE, "".join(taken).rstrip(), len(lines) - len(taken))
        return rest._replace(
            text=(opening + rest.text).rstrip(),
            sections=[section, *rest.sections],
            facts=[*shown, *rest.facts],
        )

    def _searched_layers(self) -> dict[str, StoreBase]:
        return {name: each for name, each in self._layers.current().items() if name != SESSIONS}

    def _search(
        self, query: str, filters: "Filters", cut: "Cut", meaning: bool, bm25: float, fuzzy: float
    ) -> SearchResult:
        found = super()._search(query, filters, cut, meaning, bm25, fuzzy)
        if not filters.turns:
            return found
        if self._has_sessions and (store := self._layers.current().get(SESSIONS)):
            recent = filters._replace(since=max(filters.since or "", self._setting.since))
            said = store._searcher.search(
                query,
                recent if self.read_only else filters,
                cut._replace(neighbours=False),
                layers={},
                by_meaning=False,
                weights=(bm25, fuzzy),
            )
            # The name of every one has the word "session", which says nothing of its turns.
            turns = [
                hit for hit in said.facts if "words" in hit.signals or "name" not in hit.signals
            ]
            found = with_turns(found, turns, cut)
            if not filters.narrows and handoff.asks_where_we_left_off(query):
                last = self.hand_offs(_HAND_OFFS) or self.hand_offs(_HAND_OFFS, any_branch=True)
                found = with_hand_offs(found, last, cut)
        self._record([hit.fact for hit in found.facts[: cut.limit]], "recalled")
        return found

    def _remember(self, draft: Draft, scope: Scope | None) -> Remembered:
        _refuse_captured(*draft.supersedes)
        saved = super()._remember(draft, scope)
        self._record([self._stored(saved.id)], "saved")
        return saved

    def _revise(
        self, id: str, fields: Mapping[str, Any], about: str | None, scope: Scope | None
    ) -> Fact:
        _refuse_captured(id)
        return super()._revise(id, fields, about, scope)

    def _embed_in(self, scope: str, limit: int) -> int:
        """Captured text is found by its words, and is never sent to a model."""
        return 0 if scope == SESSIONS else super()._embed_in(scope, limit)

    def _record(self, facts: list[Fact], way: activity.Way) -> None:
        """A hook keeps its own record. The command line may be a person's."""
        if facts and self.location and not (self.read_only or self._is_a_hook):
            activity.record(self.location, facts, way, by_agent=self._actor.startswith("mcp"))

    def _before_call(self, *, writing: bool = False) -> None:
        """Of the hooks, only the one at the end of a turn has time to wipe what has expired."""
        is_free = not (self.read_only or self._is_a_hook or self._database.in_use)
        if is_free and self._root and time.monotonic() >= self._next_look and self._has_sessions:
            self._next_look = time.monotonic() + _EXPIRY_SECONDS
            with suppress(GraphstoreError, OSError), Captured(self._root) as captured:
                captured.expire(self._setting)
        super()._before_call(writing=writing)

    def append_turn(
        self,
        role: Role,
        content: str,
        *,
        conversation: str = DEFAULT_CONVERSATION,
        at: datetime | str | None = None,
        extra: Mapping[str, Any] = NO_EXTRA,
        scope: Scope | None = None,
    ) -> Fact:
        """In a project, a turn is private unless its `scope` says otherwise."""
        given: dict[str, Any] = {"conversation": conversation, "at": at, "extra": extra}
        scope = scope or ("private" if self._root else "project")
        if scope == "project":
            return super().append_turn(role, content, **given)
        return self._writer(scope).append_turn(role, content, **given)._replace(layer=scope)

    def add_many(self, *, turns: Iterable[NewTurn] = (), **others: Any) -> dict[str, int]:
        """In a project, the turns are private. One undo takes back both parts."""
        if not (turns := as_list("turns", turns)) or not self._root:
            return super().add_many(turns=turns, **others)
        private = self._writer("private")
        with self._together("add_many", [self, private]):
            shared, own = super().add_many(**others), private.add_many(turns=turns)
        return {what: shared[what] + own[what] for what in shared}

    def turns(self, conversation: str | None = None, *, last: int | None = None) -> list[Fact]:
        check_name("A name", conversation or "")
        check_count(last=last)
        with self._reading_layers() as layers:
            name = conversation and self._meant_in(layers, conversation)
            having = layers.having(name) if name else layers
            found = [
                turn._replace(layer=layer)
                for layer, db in having
                for turn in conversations.turns(db, name, last)
            ]
        if len(having) > 1:
            found.sort(key=lambda turn: turn.created_at or "")
        return found[-last:] if last else found

    def conversations(self) -> dict[str, int]:
        found: dict[str, int] = {}
        with self._reading_layers() as layers:
            for layer, db in layers:
                for name, length in conversations.lengths(db).items():
                    if length or layer != SESSIONS:
                        found[name] = found.get(name, 0) + length
        return found

    def captured(self, session: str) -> list[Fact]:
        """The turns that the hooks have kept of a session."""
        with self._reading_layers() as layers:
            found = (sessions.turns_on(db, session, None, "") for n, db in layers if n == SESSIONS)
            return next(found, [])

    def delete_conversation(self, conversation: str) -> None:
        """From every scope that has it. What was captured cannot be brought back."""
        self._require_writable()
        with self._reading_layers() as layers:
            having = layers.having(name := self._meant_in(layers, conversation))
            talks = [layer for layer, db in having if name in conversations.lengths(db)]
        for layer in talks:
            if layer == SESSIONS and self._root:
                with Captured(self._root) as captured:
                    captured.wipe(name)
            elif layer != ELSEWHERE:
                self._store_of(layer or "project").delete(name)

    @property
    def _has_sessions(self) -> bool:
        return SESSIONS in self._in_use

    @property
    def _setting(self) -> Setting:
        return Setting.read(self._root)

    @property
    def _is_a_hook(self) -> bool:
        return self._actor.startswith("hook:")


def _refuse_captured(*ids: str) -> None:
    if any(isinstance(id, str) and id.startswith(f"{SESSIONS}:") for id in ids):
        raise InvalidInput("A captured turn can only be forgotten; remember a new note instead.")
