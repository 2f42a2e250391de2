"""When to sync: before a call if the file has changed, and soon after a write, off its path."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from graphstore.database import Database
from graphstore.errors import GraphstoreError, StorageError
from graphstore.location import Location
from graphstore.sync import disk, state

if TYPE_CHECKING:
    from graphstore.sync.syncing import Sync

_DELAY_SECONDS = 0.7
"""Writes this close together share one rewrite of the file."""

_READER_PATIENCE_SECONDS = 0.5
"""Longer than a queue of ordinary writes takes, so that only a long one is not waited for."""


class Mirror:
    """Trouble with the file never fails a call: the database answers, and a notice says why."""

    def __init__(self, database: Database, location: Location) -> None:
        assert location.mirror
        self._database = database
        self._location = location
        self._file: Path = location.mirror
        self._core_file = location.core_file
        self._failures: dict[str, str] = {}
        self._timer: threading.Timer | None = None
        self._scheduling = threading.Lock()
        self._closed = False
        database.refuse_own_file(self._file)

    def pull(self, *, before_write: bool) -> None:
        """Merge outside edits, and see to it that changes made past the mirror reach it."""
        with self._surviving("read"):
            known = state.read(self._database)
            if not self._is_unchanged(known):
                with self._syncing(patient=before_write) as sync:
                    sync.take_in()
                known = state.read(self._database)
            if known.wants_writing:
                self.changed()
            else:  # Perhaps another process has succeeded where we failed.
                self._failures.pop("written", None)

    def changed(self) -> None:
        # Not a daemon, so that a program that never closes its store still writes the file.
        with self._scheduling, suppress(RuntimeError):  # Python is shutting down.
            if not self._closed and not (self._timer and self._timer.is_alive()):
                self._timer = threading.Timer(_DELAY_SECONDS, self._write_later)
                self._timer.start()

    def flush(self) -> None:
        if self._database.in_use:  # An open transaction may yet roll back.
            return
        with self._surviving("written"):
            if state.read(self._database).wants_writing:
                with self._syncing() as sync:
                    sync.write()

    def close(self) -> None:
        with self._scheduling:
            if self._closed:
                return
            self._closed = True
        if timer := self._timer:
            timer.cancel()
            timer.join()
        self._flush_unattended()

    def take_notices(self) -> list[str]:
        """What merges have done, said once, and then any trouble that still stands."""
        known = state.read(self._database)
        notices = []
        if known.has_notices and not self._database.in_use:
            # Behind a long write, they wait for a later result.
            with suppress(StorageError), self._waiting(patient=False), self._database.write() as db:
                notices = state.take_notices(db)
        return notices + self._troubles(known)

    def problems(self) -> list[str]:
        from graphstore.sync.project import driver_problems

        self.flush()
        project = self._location.project
        found = self._troubles(state.read(self._database))
        return found + driver_problems(project) if project else found

    def purge(self, scrub: Callable[[str], str]) -> list[str]:
        """Erase a text from the file and all that is kept of it. Returns what is out of reach."""
        from graphstore.sync.purging import purge

        with self._syncing() as sync:
            return purge(sync, scrub)

    def _troubles(self, known: state.State) -> list[str]:
        standing = [known.trouble] if known.trouble else []
        return standing + list(self._failures.values())[:1]

    def _is_unchanged(self, known: state.State) -> bool:
        # A signature names an inode, so it also shows that the file is the same one.
        return known.signature == disk.signature(self._file) and (
            not self._core_file or known.core_signature == disk.signature(self._core_file)
        )

    def _write_later(self) -> None:
        self._flush_unattended()
        with self._scheduling:
            self._timer = None
        with suppress(GraphstoreError):
            if not self._failures and state.read(self._database).wants_writing:
                self.changed()

    def _flush_unattended(self) -> None:
        said = self._failures.get("written")
        self.flush()
        if (failure := self._failures.get("written")) and failure != said:
            import logging

            logging.getLogger(__name__).warning("%s", failure)

    @contextmanager
    def _syncing(self, *, patient: bool = True) -> Iterator["Sync"]:
        from graphstore.sync.lock import locked
        from graphstore.sync.syncing import Sync

        with self._waiting(patient=patient) as seconds, locked(self._database, seconds):
            yield Sync(self._database, self._file, self._location)

    @contextmanager
    def _waiting(self, *, patient: bool) -> Iterator[float]:
        timeout = self._database.timeout
        seconds = timeout if patient else min(timeout, _READER_PATIENCE_SECONDS)
        with self._database.connection() as db, self._database.waiting(db, seconds):
            yield seconds

    @contextmanager
    def _surviving(self, participle: str) -> Iterator[None]:
        try:
            yield
        except (OSError, GraphstoreError) as error:
            cause = f"{error.strerror}." if isinstance(error, OSError) else error
            self._failures[participle] = (
                f"The mirror {self._file} could not be {participle}, and the database carries on "
                f"without it: {cause}"
            )
        else:
            self._failures.pop(participle, None)
