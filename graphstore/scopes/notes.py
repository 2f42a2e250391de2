"""Sending each note to its scope, and finding it there again."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

from graphstore.errors import GraphstoreError, InvalidInput, quote
from graphstore.formats.paths import Page, safe_id
from graphstore.graph import entities, facts, spelling
from graphstore.graph.layers import Layers, bound_to_text
from graphstore.history import log
from graphstore.memory import likeness, notes, remembering
from graphstore.memory.remembering import Draft, Remembered
from graphstore.naming import is_counter, name_key
from graphstore.project.index import Index
from graphstore.project.journal import Journal
from graphstore.records import ELSEWHERE, NO_EXTRA, PASSAGES_TYPE, YIELDS_TO, Deleted, Fact, Scope
from graphstore.scopes.history import ScopedHistory
from graphstore.store import Store
from graphstore.store.base import StoreBase
from graphstore.validation import check_name

_WIDEST_FIRST = ("project", "personal", "private")
_EMBEDDED_AT_ONCE = 16


class ScopedNotes(ScopedHistory):
    def _remember(self, draft: Draft, scope: Scope | None) -> Remembered:
        known = {fact.id: fact for fact in self._known(draft.supersedes)}
        target = scope or self._scope_for(draft, known.values())
        self._refuse_name(draft.about, target, is_sent=bool(scope))
        if target != "project":  # Only the project may know others, from another branch.
            known |= {f.id: f for f in map(self._stored, set(draft.supersedes) - known.keys())}
        left = [fact for fact in known.values() if is_wider(target, scope_of(fact))]
        known = {fact.id: fact for fact in self._hidden_by(left)} | known
        narrower = [fact for fact in known.values() if is_wider(target, scope_of(fact))]
        for fact in narrower:
            self._overridable(fact, draft.content)
        retired = [fact.id for fact in narrower]
        draft = remembering.with_pin(draft, list(known.values()))
        if target == "project":
            others = [id for id in dict.fromkeys([*draft.supersedes, *known]) if id not in retired]
            result = self._save(draft._replace(supersedes=others), [], self)
        else:
            result = self._save_in(target, draft, list(known.values()))
        self._yield(narrower, result.id, is_new=result.created)
        advice = f"It rests on {target} memory; for the team, revise it with the scope project."
        return result._replace(
            superseded=result.superseded + retired,
            similar=[each for each in result.similar if each.fact.id not in retired],
            notices=result.notices + [advice] * bool(result.layer and not scope),
        )

    def _scope_for(self, draft: Draft, outdated: Iterable[Fact]) -> str:
        """The narrowest that a note draws on: saying a private one again must not publish it."""
        scopes, searchers = ["project", *map(scope_of, outdated)], self._searchers()
        with self._reading_layers() as layers:
            for name, db in layers:
                if name not in self._narrower:
                    if (repeat := remembering.find_repeat(db, draft)) and not repeat.superseded_at:
                        return "project"
                elif name in searchers and likeness.is_repeated(searchers[name], db, draft.content):
                    scopes.append(name)
            if draft.about:
                scopes.append(_widest_with_entity(layers, draft.about))
        return max(scopes, key=_WIDEST_FIRST.index)

    def _refuse_name(self, name: str | None, scope: str, *, is_sent: bool = False) -> None:
        """If only a narrower scope has it. An entity's can be sent, but a note's id never."""
        if not name:
            return
        with self._reading_layers() as layers:
            ids = (name, name.rpartition(" [")[2].removesuffix("]"))  # As a label ends.
            note = next(layers.named(ids), None)
            home = scope_of(note) if note else _widest_with_entity(layers, name)
        if is_wider(scope, home) and (note or not is_sent):
            advice = "move that note" if note else "remember something about it with that scope"
            raise InvalidInput(
                f"Nothing was saved: only your {home} memory has {quote(name)}, and this would "
                f"name it in the {scope} scope. If it belongs there, first {advice}."
            )

    def relate(
        self, source: str, type: str, target: str, *, extra: Mapping[str, Any] = NO_EXTRA
    ) -> bool:
        """Relations are the project's, so an end that only a narrower scope has is refused."""
        check_name("A name", source, target)
        for end in (source, target):
            self._refuse_name(end, "project")
        return super().relate(source, type, target, extra=extra)

    def unrelate(self, source: str, type: str, target: str) -> bool:
        """The project's relation or, if it has none, the one that narrower notes state."""
        if super().unrelate(source, type, target):
            return True
        shown = {each.layer for each in self.relations([source, target], types=[type], among=True)}
        stores = (self._writer(scope) for scope in ("private", "personal") if scope in shown)
        return any(store.unrelate(source, type, target) for store in stores)

    def rename(self, name: str, new_name: str) -> None:
        with self._where_it_is("rename", name) as stores:
            for store in stores:
                Store.rename(store, name, new_name)

    def merge(self, name: str, into: str) -> None:
        """The name that stays must be as widely known as the one that goes."""
        with self._where_it_is("merge", name) as stores:
            for store in stores:
                self._refuse_name(into, store._part_of[1] if store._part_of else "project")
                if store is not self:
                    store.add(into := self.entity(into, facts=False).name)
                Store.merge(store, name, into)

    def delete(self, name: str) -> Deleted:
        with self._where_it_is("delete", name) as stores:
            nearest, *_ = [Store.delete(store, name) for store in stores]
            return nearest

    @contextmanager
    def _where_it_is(self, operation: str, name: str) -> Iterator[list[Store]]:
        """A change of the project's entity or, if it has none, of the narrower scopes'."""
        check_name("A name", name)
        with self._reading_layers() as layers:
            having = [layer for layer, db in layers if entities.exists(db, self._meant(db, name))]
            is_ours = _widest_with_entity(layers, name) == "project"
        scopes = [] if is_ours else [scope for scope in having if scope in _WIDEST_FIRST]
        stores = [self._store_of(str(scope)) for scope in scopes]
        with self._together(operation, stores):
            yield stores or [self]

    def _hidden_by(self, overriding: list[Fact]) -> list[Fact]:
        """The notes that would stand but for these."""
        with self._reading_layers() as layers:
            found = layers.named(id for note in overriding for id in note.overrides)
            return [note for note in found if not note.superseded_at]

    def _yield(self, outdated: list[Fact], successor_id: str, *, is_new: bool = True) -> None:
        """Have narrower notes hide wherever their successor is seen, and for as long."""
        for old in outdated:
            store = self._writer(scope_of(old))
            ids = [*old.listed(YIELDS_TO), self._reference(self._stored(successor_id), store)]
            # With a new successor it is no step of its own, since undoing that one ends it.
            with store._changing("revise") as db, log.unlogged(db) if is_new else nullcontext():
                stored = facts.get(db, old.id)
                notes.describe(db, stored._replace(extra={**stored.extra, YIELDS_TO: ids}))

    def _reference(self, note: Fact, holder: StoreBase, /) -> str:
        is_seen_in_other_projects = holder._part_of == (self, "personal")
        return (
            bound_to_text(note) if is_seen_in_other_projects and self._is_by_hand(note) else note.id
        )

    def _is_by_hand(self, note: Fact) -> bool:
        """Then its id may come from its path, and be an unrelated note's in another project."""
        return any(safe_id(note.id) not in path for path in self._pages(note))

    def _pages(self, fact: Fact) -> dict[str, Page]:
        if not self._files or scope_of(fact) != "project":
            return {}
        if fact.layer == ELSEWHERE:
            entries = Journal(self._files.root).entries()
            return {each.page["path"]: each.page for each in entries if each.id == fact.id}
        with self._reading() as db:
            return Index(db).of_link(fact.link_id)

    def _save_in(self, scope: str, draft: Draft, outdated: list[Fact]) -> Remembered:
        own = {_own_id(fact): fact.id for fact in outdated if fact.layer == scope}
        wider = [fact for fact in outdated if is_wider(scope_of(fact), scope)]
        with self._reading() as db:
            about = draft.about and self._meant(db, draft.about)
        draft = draft._replace(about=about, supersedes=list(own))
        if scope == "personal":  # It speaks of no one project's code.
            draft = remembering.unanchored(draft)
        result = (store := self._writer(scope))._save(draft, wider, self)
        if YIELDS_TO in (note := store.fact(result.id)).extra:  # Said again, it stands again.
            store.revise(note.id, extra=without_keys(note, YIELDS_TO).extra)
        self._embed_new(scope)
        return result._replace(
            layer=scope,
            superseded=(superseded := [own.get(id, id) for id in result.superseded]),
            similar=[each for each in result.similar if each.fact.id not in superseded],
        )

    def _revise(
        self, id: str, fields: Mapping[str, Any], about: str | None, scope: Scope | None
    ) -> Fact:
        fact = self._stored(id)
        self._refuse_name(about, scope or scope_of(fact), is_sent=bool(scope))
        if fact.layer == ELSEWHERE:
            return self._replace_here(as_revised(fact, fields, about))
        if not fact.layer:
            return super()._revise(id, fields, about, None)
        revised = self._writer(fact.layer)._revise(_own_id(fact), fields, about, None)
        self._embed_new(fact.layer)
        return revised._replace(layer=fact.layer)

    def _replace_here(self, note: Fact) -> Fact:
        """Its file is on another branch, where a second version of it would conflict."""
        details = ("about", "title", "kind", "tags", "confidence", "source", "extra")
        saved = self.remember(
            note.content,
            supersedes=note.id,
            pinned=note.pinned,
            tier="transient" if note.transient else None,
            scope="project",
            **{key: getattr(note, key) for key in details},
        )
        return self._stored(saved.id)

    def forget(self, id: str) -> Fact:
        """Delete a fact by its id, in whichever scope has it."""
        fact = self._stored(id)
        if fact.layer == ELSEWHERE:
            self._bring_here(fact)
        elif fact.layer:
            return self._writer(fact.layer).forget(_own_id(fact))._replace(layer=fact.layer)
        return super().forget(id)

    def forget_many(self, ids: Iterable[str]) -> list[Fact]:
        found = self._facts(ids)
        for fact in found:
            if fact.layer == ELSEWHERE:
                self._bring_here(fact)
        return super().forget_many([fact.id for fact in found])

    def erase(self, *ids: str) -> None:
        """In whichever scope has each. A note that none has is erased from the history of all."""
        by_scope = defaultdict(list)
        for id in ids:
            if fact := next(self._known([id]), None):
                by_scope[scope_of(fact)].append(_own_id(fact))
            else:
                for scope in ["project"] if is_counter(id) else ["project", *self._in_use]:
                    by_scope[scope].append(id)
        for scope, own in by_scope.items():
            Store.erase(self._store_of(scope), *own)

    def _bring_here(self, note: Fact) -> None:
        """A note of another branch is forgotten from this checkout, so that undo works."""
        with self._changing("remember", note.id) as db:
            notes.adopt(db, as_revised(note, {}, None))
            Index(db).update(journal=None)  # What is elsewhere must be listed again.

    def _home_of(self, fact: Fact) -> StoreBase:
        return self._store_of(scope_of(fact))

    def _keeper_of(self, fact: Fact) -> StoreBase:
        """A project's note is kept in the private scope, which every worktree shares."""
        is_projects = fact.note_id and self._home_of(fact) is self and "private" in self._places
        return self._writer("private") if is_projects else self._home_of(fact)

    def _embed_new(self, scope: str) -> None:
        if scope != "project":
            with suppress(GraphstoreError):  # The note is saved, and its words find it.
                self._embed_in(scope, _EMBEDDED_AT_ONCE)


def scope_of(fact: Fact) -> str:
    return "project" if fact.layer in (None, ELSEWHERE) else str(fact.layer)


def is_wider(scope: str, than: str) -> bool:
    return _WIDEST_FIRST.index(scope) < _WIDEST_FIRST.index(than)


def _widest_with_entity(layers: Layers, name: str) -> str:
    """However its name is spelt. A new name is the project's, and so is a document's."""
    scopes = [
        layer if layer in _WIDEST_FIRST else "project"
        for layer, db in layers
        if entities.read(db, names=[name], without_types=[PASSAGES_TYPE], with_facts=False)
        or name_key(name) in (name_key(each) for each, _ in spelling.names_like(db, [name]))
    ]
    return min(scopes, key=_WIDEST_FIRST.index, default="project")


def without_keys(note: Fact, *keys: str) -> Fact:
    return note._replace(extra={k: v for k, v in note.extra.items() if k not in keys})


def _own_id(fact: Fact) -> str:
    return fact._replace(layer=None).id


def as_revised(note: Fact, fields: Mapping[str, Any], about: str | None) -> Fact:
    """A note as it is to be stored somewhere else."""
    if note.layer == ELSEWHERE:
        note = without_keys(note, "branch")
    if about is not None:
        note = note._replace(entity=about or note.id, free_standing=not about)
    return notes.changed(note, fields)
