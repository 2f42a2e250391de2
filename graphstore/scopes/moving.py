"""Moving a note between scopes, and undoing that."""

from collections.abc import Mapping
from typing import Any

from graphstore import times
from graphstore.database import Connection
from graphstore.errors import Conflict, InvalidInput, quote
from graphstore.formats.sources import name_of
from graphstore.graph import facts
from graphstore.history import images, log
from graphstore.memory import notes
from graphstore.naming import new_note_id
from graphstore.project import checkout
from graphstore.project import notes as in_files
from graphstore.project.index import Index
from graphstore.records import ANCHORS, ELSEWHERE, OVERRIDES, YIELDS_TO, Change, Fact, Scope
from graphstore.scopes.notes import ScopedNotes, as_revised, is_wider, scope_of, without_keys
from graphstore.store import Store

_PUBLISH = f"move{log.ACROSS}"
_WITHDRAW = "move from "
"""With the place that the note has left, since the change there is erased."""


class ScopedMoves(ScopedNotes):
    def _revise(
        self, id: str, fields: Mapping[str, Any], about: str | None, scope: Scope | None
    ) -> Fact:
        if not scope or scope == scope_of(fact := self._stored(id)):
            return super()._revise(id, fields, about, scope)
        self._refuse_name(about, scope, is_sent=True)
        return self._move(fact, fields, about, scope)

    def _move(self, fact: Fact, fields: Mapping[str, Any], about: str | None, scope: str) -> Fact:
        """The note is safe in its new scope before it leaves the old one."""
        self._require_no_transaction("revise")
        if not fact.note_id:
            raise InvalidInput(f"Only a note can move; give {fact.id} a kind, to make it one.")
        with self._reading_layers() as layers:
            stored, *earlier = notes.with_forerunners(dict(layers)[fact.layer], fact.id)
        if fact.superseded_at:
            raise Conflict(f"{fact.id} is superseded; move the note that replaced it.")
        self._check_write((fields, about))
        stored, *earlier = (each._replace(layer=fact.layer) for each in (stored, *earlier))
        if is_wider(scope, scope_of(fact)):
            id = self._publish(_for_scope(as_revised(stored, fields, about), scope), scope)
        else:
            id = self._withdraw(_for_scope(as_revised(stored, {}, None), scope), earlier, scope)
            # In a change of its own, or undoing the move would publish the new words.
            if fields or about is not None:
                own = {k: v for k, v in fields.items() if (k, scope) != (ANCHORS, "personal")}
                super()._revise(id, own, about, None)
        self._embed_new(scope)
        return self._stored(id)

    def _publish(self, note: Fact, scope: str) -> str:
        """To a wider scope, without its earlier versions. What it only hid, it now supersedes."""
        self._refuse_name(note.about, scope, is_sent=True)
        hidden, now = self._hidden_by([note]), times.now()
        self._check_write(note)
        with self._store_of(scope)._changing(_PUBLISH) as db:
            id = self._put_in(scope, [note], hidden)
            log.label_open(db, _PUBLISH, now)
        self._yield([old for old in hidden if is_wider(scope, scope_of(old))], id)
        with self._home_of(note)._changing(_PUBLISH, note.id) as db:
            notes.forget(db, note.id)
            log.label_open(db, _PUBLISH, now)
        return id

    def _put_in(self, scope: str, chain: list[Fact], hidden: list[Fact]) -> str:
        """Notes of a narrower scope, oldest first. The last supersedes what it hid there."""
        target = self._store_of(scope)
        wider = [self._reference(old, target) for old in hidden if is_wider(scope_of(old), scope)]
        with target._changing(_PUBLISH) as db:
            ids = {each.id: Index(db).usable(each.id) for each in chain} if target._files else {}
            note = _adopted(db, [without_keys(each, OVERRIDES, YIELDS_TO) for each in chain], ids)
            target._mention(note.id)
            for old in hidden:
                if own := notes.find(db, old.id):
                    notes.supersede(db, own, note)
            notes.override(db, note.id, wider)
        return note.id

    def _withdraw(self, note: Fact, earlier: list[Fact], scope: str) -> str:
        """To a narrower scope, with this user's earlier versions of it."""
        if author := min(filter(None, self._teammates(note)), default=None):
            raise InvalidInput(
                f"{note.id} is by {quote(author)}, and moving it would erase it for the whole "
                "team; supersede it with a private or personal note instead."
            )
        source, target = self._store_of(scope_of(note)), self._store_of(scope)
        theirs = self._by_teammates(earlier, note.id) if source._files else []
        staying = {each.id for old in theirs for each in self._with_forerunners(old.id)}
        own = [each for each in earlier if each.note_id and each.id not in staying]
        moving = [*reversed(own), note]
        fresh = {each.id: new_note_id() for each in moving if self._is_by_hand(each)}
        hidden = [self._reference(old, target) for old in theirs if old.note_id]
        id = fresh.get(note.id, note.id)
        with target._changing(_WITHDRAW + self._place_of(scope_of(note)), id) as db:
            notes.override(db, _adopted(db, moving, fresh).id, hidden)
        with source._changing("erase") as db:
            for old in theirs:
                facts.revive(db, old)
            # A name that only these notes had goes too. With files, `erase` sees to that.
            for each in () if source._files else (*own, note):
                if notes.find(db, each.id):
                    in_files.forget(db, each.id, chain=False)
        if note.layer == ELSEWHERE:
            self._erase_from_other_worktrees(note.id)
        Store.erase(source, note.id, *(each.id for each in own))
        return id

    def _undo(self, change: Change) -> None:
        """Personal memory, and private memory's worktrees, also have the moves of other places."""
        origins = {_WITHDRAW + self._place_of(scope): scope for scope in ("project", "personal")}
        if origin := origins.get(change.operation):
            self._move_back(change, origin)
        elif change.operation == _PUBLISH and len(twins := self._twins(change)) > 1:
            self._take_back(twins)
        elif change.operation.startswith((_WITHDRAW, _PUBLISH)):
            raise InvalidInput(
                f"Change {change.ref} ({change.headline}) has no other half here. If the note was "
                "moved in another project or worktree, undo it there; or undo another change by "
                "its id."
            )
        elif change.operation.startswith(log.MOVE_BACK):
            raise InvalidInput(
                f"Change {change.ref} moved a note back; to move it again, revise it with a scope."
            )
        else:
            super()._undo(change)

    def _take_back(self, twins: list[Change]) -> None:
        """The wider scope's history would still have the note, so it is erased there."""
        self._require_no_transaction("undo")
        sent, kept = twins if is_wider(*(t.layer or "project" for t in twins)) else twins[::-1]
        wider = self._store_of(sent.layer or "project")
        with wider._reading() as db:
            written = [fact.id for fact in log.facts_written(db, sent.id, limit=-1)]
        self._undo_twins(kept, log.MOVE_BACK)
        with wider._reading() as db:
            gone = [id for id in written if not notes.find(db, id)]
        Store.erase(wider, *gone)

    def _move_back(self, change: Change, origin: str) -> None:
        source = self._store_of(str(change.layer))
        with self._together(log.MOVE_BACK, [source, self._store_of(origin)]):
            with source._reading() as db:
                moved = log.facts_written(db, change.id, limit=-1)
                chain = [_as_moved(db, note, change) for note in moved]
            chain.sort(key=lambda note: (not note.superseded_at, note.link_id))
            hidden = self._hidden_by(chain)
            source.undo(change.id)
            self._put_in(origin, chain, hidden)

    def _place_of(self, scope: str) -> str:
        assert self.location
        return name_of(self._root or self.location.database, None) if scope == "project" else scope

    def _teammates(self, fact: Fact) -> set[str | None]:
        """The authors of its files, other than this user."""
        authors = {page.get("author") for page in self._pages(fact).values()}
        return authors - {checkout.author(self._root)} if authors and self._root else set()

    def _by_teammates(self, earlier: list[Fact], note_id: str) -> list[Fact]:
        """Other people's notes that a note or its earlier versions replaced. They stand again."""
        mine, theirs = {note_id}, []
        for fact in (fact for fact in earlier if fact.superseded_by in mine):
            if fact.note_id and not self._teammates(fact):
                mine.add(fact.id)
            else:
                theirs.append(fact)
        return theirs

    def _with_forerunners(self, id: str) -> list[Fact]:
        with self._reading() as db:
            return notes.with_forerunners(db, id)

    def _erase_from_other_worktrees(self, id: str) -> None:
        """Its file may be waiting there to be committed."""
        with self._checkouts() as stores:
            for store in stores[1:]:
                with store._reading() as db:
                    has_it = notes.find(db, id)
                if has_it:
                    store.erase(id)


def _for_scope(note: Fact, scope: str) -> Fact:
    return without_keys(note, ANCHORS) if scope == "personal" else note


def _as_moved(db: Connection, note: Fact, change: Change) -> Fact:
    """Its subject, or a text that it shares, may have been changed since, in private."""
    link = images.read(db, "links", note.link_id, change.id)
    return note._replace(
        entity=images.read(db, "entities", link["entity_id"], change.id)["name"],
        content=images.read(db, "observations", link["observation_id"], change.id)["content"],
    )


def _adopted(db: Connection, chain: list[Fact], new_ids: Mapping[Any, str]) -> Fact:
    """Returns the last."""
    for each in chain:
        id, by = (new_ids.get(old, old) for old in (each.id, each.superseded_by))
        note = notes.adopt(db, each._replace(note_id=id, superseded_by=by))
    return note
