"""Verbs on the change log."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import islice

from graphstore import times
from graphstore.database import Connection, files
from graphstore.history import differences, log, restoring
from graphstore.project.notes import drop_emptied
from graphstore.records import Change, ChangeId, Difference, Fact
from graphstore.store.base import StoreBase
from graphstore.validation import as_number, check_count, check_name


class HistoryVerbs(StoreBase):
    def log(
        self, entity: str | None = None, *, limit: int | None = 20, before: ChangeId | None = None
    ) -> list[Change]:
        """Changes, newest first: all, or those that touched an entity, even a deleted one."""
        check_count(limit=limit)
        before = None if before is None else as_number("before", before)
        with self._reading() as db:
            name = None if entity is None else self._meant(db, entity, aliases=False)
            return log.read(db, entity=name, before=before, limit=limit)

    def change(self, change_id: ChangeId) -> Change:
        with self._reading() as db:
            return log.get(db, as_number("A change's id", change_id))

    def details(self, change_id: ChangeId, *, limit: int | None = None) -> list[Difference]:
        """What one change did."""
        check_count(limit=limit)
        with self._reading() as db:
            number = self.change(change_id).id
            return list(islice(differences.between(db, number, number), limit))

    def facts_of(self, change_id: int, limit: int = 10) -> list[Fact]:
        """Facts that a change wrote and that still exist, as they are now."""
        check_count(change_id=change_id, limit=limit)
        with self._reading() as db:
            return log.facts_written(db, change_id, limit=limit)

    def undo(self, change_id: ChangeId | None = None) -> Change:
        """Reverse a change, by default the last that stands, and return it.

        The undo is a change too. Raises Conflict if a later change depends on that one.
        An outside edit is undone only by its id, and if it removed something, only in that.
        """
        from graphstore.sync.past import bring_back

        with self._changing("undo") as db:
            change = log.last_standing(db) if change_id is None else self.change(change_id)
            change = change._replace(layer=self._part_of[1] if self._part_of else None)
            if not bring_back(self._database, change):
                restoring.undo(db, change)
            if self._files:
                drop_emptied(db)
            if opened := self._database.open_change:
                opened.mention(f"change {change.ref}")
            return change

    def snapshot(self, name: str | None = None) -> Change:
        """Name this point in history, by default with the time. It copies nothing."""
        name = name or times.now()
        check_name("A snapshot's name", name)
        with self._editing_log("snapshot", storing=name) as db:
            return log.add_snapshot(db, name, self._actor)

    def snapshots(self) -> list[Change]:
        with self._reading() as db:
            return log.snapshots(db)

    def diff(self, snapshot: str, other: str | None = None) -> list[Difference]:
        """What differs between a snapshot and another one, or the present."""
        check_name("A snapshot's name", snapshot, other or "")
        with self._reading() as db:
            return differences.between_snapshots(db, snapshot, other)

    def restore(self, snapshot: str) -> None:
        """Put everything back as it was at a snapshot. This is a change, and can be undone."""
        with self._changing("restore", snapshot) as db:
            restoring.go_back(db, log.get_snapshot(db, snapshot).id)

    def delete_snapshot(self, name: str) -> None:
        """Let `prune` pass this point."""
        check_name("A snapshot's name", name)
        with self._editing_log("delete_snapshot") as db:
            log.drop_snapshot(db, name)

    def prune(self, *, keep: int = 1000, before: datetime | str | None = None) -> int:
        """Forget changes, but not the last `keep`, any from `before` on, or any after a snapshot.

        Returns how many went. They can no longer be undone.
        """
        check_count(keep=keep)
        with self._editing_log("prune") as db:
            gone = log.prune(db, keep=keep, before=None if before is None else times.stamp(before))
        files.shrink_if_sparse(self._database)
        return gone

    @contextmanager
    def _editing_log(self, verb: str, storing: str = "") -> Iterator[Connection]:
        self._check_write(storing)
        self._require_no_transaction(verb)
        self._before_call()
        with self._database.write() as db:
            yield db
