"""The changes of every scope as one log, in which each outside the main store has its name."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from heapq import merge
from itertools import islice

from graphstore import times
from graphstore.errors import NotFound, UnknownEntity, quote
from graphstore.graph.layers import Layer, Layers
from graphstore.history import differences, log
from graphstore.records import ELSEWHERE, Change, ChangeId, Difference
from graphstore.scopes.base import ScopesBase
from graphstore.store import Store
from graphstore.store.base import StoreBase
from graphstore.validation import as_number, check_count


class ScopedHistory(ScopesBase):
    def log(
        self, entity: str | None = None, *, limit: int | None = 20, before: ChangeId | None = None
    ) -> list[Change]:
        check_count(limit=limit)
        with self._reading_layers() as layers:
            scopes = _scopes(layers)
            last = None if before is None else _numbered(layers, before)
            logs, unknown = [], []
            for scope in scopes:
                name = None if entity is None else self._meant(scope.db, entity, aliases=False)
                try:
                    first = last and _first_after(scopes, scope, *last)
                    found = log.read(scope.db, entity=name, before=first, limit=limit)
                    logs.append([change._replace(layer=scope.name) for change in found])
                except UnknownEntity as error:
                    unknown.append(error)
        if not logs:
            raise unknown[0]
        return list(islice(merge(*logs, key=lambda change: change.at, reverse=True), limit))

    def change(self, change_id: ChangeId) -> Change:
        with self._reading_layers() as layers:
            scope, number = _numbered(layers, change_id)
            return log.get(scope.db, number)._replace(layer=scope.name)

    def details(self, change_id: ChangeId, *, limit: int | None = None) -> list[Difference]:
        check_count(limit=limit)
        with self._reading_layers() as layers:
            (_, db), number = _numbered(layers, change_id)
            log.get(db, number)
            return list(islice(differences.between(db, number, number), limit))

    def undo(self, change_id: ChangeId | None = None) -> Change:
        """Reverse a change, by default the last that stands in any scope, and its twins."""
        change = self._last_standing() if change_id is None else self.change(change_id)
        self._undo(change)
        return change

    def _undo(self, change: Change) -> None:
        self._undo_twins(change, "undo")

    def _undo_twins(self, change: Change, operation: str) -> None:
        twins = self._twins(change)
        stores = [self._store_of(twin.layer or "project") for twin in twins]
        with self._together(operation, stores):
            for twin, store in zip(twins, stores, strict=True):
                Store.undo(store, twin.id)

    def _twins(self, change: Change) -> list[Change]:
        if not change.operation.endswith(log.ACROSS):
            return [change]
        with self._reading_layers() as layers:
            return [
                twin._replace(layer=name)
                for name, db in layers
                for twin in log.labelled(db, change.operation, change.at)
            ]

    @contextmanager
    def _together(self, operation: str, stores: Sequence[StoreBase]) -> Iterator[None]:
        # Always in one order, so that two callers cannot each wait for the other.
        ordered = sorted(set(stores), key=lambda store: store._part_of[1] if store._part_of else "")
        self._before_call(writing=True)
        with ExitStack() as changes:
            opened = [changes.enter_context(store._changing(operation)) for store in ordered]
            yield
            written, now = list(filter(log.has_written, opened)), times.now()
            for db in written if len(written) > 1 else ():
                log.label_open(db, operation + log.ACROSS, now)

    def _last_standing(self) -> Change:
        found = []
        with self._reading_layers() as layers:
            for name, db in _scopes(layers):
                with suppress(NotFound):
                    found.append(log.last_standing(db)._replace(layer=name))
        if not found:
            raise NotFound("There is nothing to undo.")
        return max(found, key=lambda change: change.at)


def _scopes(layers: Layers) -> list[Layer]:
    return [layer for layer in layers if layer.name != ELSEWHERE]


def _numbered(layers: Layers, change_id: ChangeId) -> tuple[Layer, int]:
    name, _, number = str(change_id).rpartition(":")
    for scope in _scopes(layers):
        if scope.name == (name or None):
            return scope, as_number("A change's id", number)
    raise NotFound(f"There is no change {quote(str(change_id))} in the history.")


def _first_after(scopes: list[Layer], scope: Layer, other: Layer, number: int) -> int | None:
    """The id in one scope's log from which on its changes are listed above another's change."""
    if scope == other:
        return number
    ties_lead = scopes.index(scope) < scopes.index(other)
    return log.first_since(scope.db, log.get(other.db, number).at, inclusive=ties_lead)
