"""Choosing the scope of an import, and keeping the project's imported documents current."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from graphstore.errors import GraphstoreError
from graphstore.records import Change, ChangeId, Entity, Fact, Scope
from graphstore.scopes.sessions import ScopedSessions
from graphstore.search import SearchResult
from graphstore.store import Store

if TYPE_CHECKING:
    from graphstore.transfer.gathering import Gathering

_FILES_AT_ONCE = 25  # What a hook has done is kept if it runs out of time.
_TRIES = 10  # Another worktree may put its own copies back between a write and the next read.


class ScopedFiles(ScopedSessions):
    """Its verbs are those through which a passage can be seen, and `undo`."""

    def _importer(self, scope: Scope | None, gathering: "Gathering") -> Store:
        """Nothing personal or secret, and no second copy of the docs, is committed unasked."""
        if not scope:
            scope = "private" if self._root and not gathering.suits_a_team() else "project"
        self._follow_documents()
        return self._store_of(scope)

    def _turns_elsewhere(self, conversation: str) -> list[Fact]:
        return self.captured(conversation)

    def _drop_documents(self, path: Path, project: Path | None) -> bool:
        dropped = [
            self._writer(scope)._drop_documents(path, None if scope == "personal" else project)
            for scope in self._in_use
        ]
        self._follow_documents()
        return super()._drop_documents(path, project) or any(dropped)

    def _follow_documents(self) -> None:
        self._own_documents().close()

    def _own_documents(self) -> ExitStack:
        """A read of private memory with this checkout's documents, which no worktree can change.

        If private memory is busy or cannot be written, it answers as it is.
        """
        project = None if self._database.in_use else self._root
        private = project and self._layers.current().get("private")
        if not (project and private) or private._database.in_use:
            return ExitStack()
        from graphstore.transfer import following

        with suppress(GraphstoreError):
            for _ in range(_TRIES):
                with ExitStack() as attempt:
                    db = attempt.enter_context(private._reading())
                    if not (found := following.differences(db, project)):
                        return attempt.pop_all()
                store = self._writer("private")
                for start in range(0, len(found), _FILES_AT_ONCE):
                    with store._database.patience(patient=False), store._changing("follow") as db:
                        following.apply(db, found[start : start + _FILES_AT_ONCE])
        return ExitStack()

    def _search(self, *arguments: Any, **options: Any) -> SearchResult:
        with self._own_documents():
            return super()._search(*arguments, **options)

    @contextmanager
    def reading(self) -> Iterator[Self]:
        with self._own_documents(), super().reading():
            yield self

    def entity(self, name: str, *, facts: bool = True) -> Entity:
        with self._own_documents():
            return super().entity(name, facts=facts)

    def as_of(self, when: date | str) -> Store:
        with self._own_documents():
            return super().as_of(when)

    def undo(self, change_id: ChangeId | None = None) -> Change:
        undone = super().undo(change_id)
        self._follow_documents()
        return undone
