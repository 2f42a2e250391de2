"""When to sync: before a call if the file has changed, and soon after a write, off its path."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from graphstore.database import Database
from graphstore.errors import GraphstoreError, StorageError
from graphstore.location import FORMAT_FILE, Location
from graphstore.sync import disk, state

if TYPE_CHECKING:
    from graphstore.sync.syncing import Sync

_DELAY_SECONDS = 0.7
"""Writes this close together share one rewrite of the file."""

_LONGEST_RETRY_SECONDS = 60


class Mirror:
    """Trouble with the file never fails a call: the database answers, and a notice says why."""

    def __init__(self, database: Database, location: Location) -> None:
        assert location.mirror
        self._database = database
        self._location = location
        self._file: Path = location.mirror
        self._folder = Path(os.path.realpath(self._file)).parent
        self._core_file = location.core_file
        self._failures: dict[str, str] = {}
        self._timer: threading.Timer | None = None
        self._scheduling = threading.Lock()
        self._closed = database.read_only  # Then nothing is ever written.
        self._folder_seen: object = None
        self._copies_named: set[str] = set()
        database.refuse_own_file(self._file)

    def pull(self, *, before_write: bool) -> None:
        """Merge outside edits, and see to it that changes made past the mirror reach it."""
        with self._surviving("read"):
            known = state.read(self._database)
            if not self._is_unchanged(known):
                self._database.refresh(to_write=True)
                with self._syncing(patient=before_write) as sync:
                    sync.take_in()
                known = state.read(self._database)
            if known.wants_writing:
                self.changed()
            else:  # Perhaps another process has succeeded where we failed.
                self._failures.pop("written", None)

    def changed(self) -> None:
        self._schedule(_DELAY_SECONDS)

    def flush(self) -> None:
        if self._database.in_use or self._database.read_only:  # A transaction may yet roll back.
            return
        if (
            self._file.parent == self._location.folder
            and self._file.with_name(FORMAT_FILE).exists()
        ):
            self._closed = True  # The project has been converted under us.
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
        return deliver_notices(self._database) + self._new_copies() + self._troubles(known)

    def problems(self) -> list[str]:
        self.flush()
        return self._troubles(state.read(self._database)) + self._conflicted_copies()

    def purge(self, scrub: Callable[[str], str]) -> list[str]:
        """Erase a text from the file and all that is kept of it. Returns what is out of reach."""
        from graphstore.sync.purging import purge

        with self._syncing() as sync:
            return purge(sync, scrub)

    def _troubles(self, known: state.State) -> list[str]:
        standing = [known.trouble] if known.trouble else []
        return standing + list(self._failures.values())[:1]

    def _new_copies(self) -> list[str]:
        """The folder is listed only when it has changed."""
        with suppress(OSError):
            if (now := self._folder.stat().st_mtime_ns) != self._folder_seen:
                self._folder_seen = now
                new = [each for each in self._conflicted_copies() if each not in self._copies_named]
                self._copies_named.update(new)
                return new
        return []

    def _conflicted_copies(self) -> list[str]:
        """Named and not merged, since an old one would bring back what has since been deleted."""
        return [
            f"{copy.name}, beside {self._file}, looks like a conflicted copy from a syncing "
            f"folder. Add what it holds with {state.command(self._database, 'import', copy)}, "
            "and then delete it."
            for copy in disk.conflicted_copies(self._file)
        ]

    def _is_unchanged(self, known: state.State) -> bool:
        # A signature names an inode, so it also shows that the file is the same one.
        return known.signature == disk.signature(self._file, hastily=True) and (
            not self._core_file or known.core_signature == disk.signature(self._core_file)
        )

    def _schedule(self, seconds: float) -> None:
        with self._scheduling, suppress(RuntimeError):  # Python is shutting down.
            if timer := self._timer:
                if timer.is_alive() and not timer.daemon:
                    return
                timer.cancel()
            if not self._closed:
                self._timer = threading.Timer(seconds, self._write_later, [seconds])
                # A program that never closes its store waits for a first try, but for no retry.
                self._timer.daemon = seconds > _DELAY_SECONDS
                self._timer.start()

    def _write_later(self, waited: float) -> None:
        self._flush_unattended()
        with self._scheduling:
            if self._timer is not threading.current_thread():
                return
            self._timer = None
        with suppress(GraphstoreError):
            if "written" in self._failures:
                self._schedule(min(2 * waited, _LONGEST_RETRY_SECONDS))
            elif state.read(self._database).wants_writing:
                self.changed()

    def _flush_unattended(self) -> None:
        said = self._failures.get("written")
        self.flush()
        if (failure := self._failures.get("written")) and failure != said:
            import logging

            logging.getLogger(__name__).warning("%s", failure)

    @contextmanager
    def _syncing(self, *, patient: bool = True) -> Iterator["Sync"]:
        from graphstore.sync.syncing import Sync, locked

        with (
            self._database.patience(patient=patient) as seconds,
            nullcontext() if self._database.read_only else locked(self._database, seconds),
        ):
            yield Sync(self._database, self._file, self._location)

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


def deliver_notices(database: Database) -> list[str]:
    """Behind a long write, they wait for a later result."""
    if state.read(database).has_notices and not (database.in_use or database.read_only):
        with suppress(StorageError), database.patience(patient=False), database.write() as db:
            return state.take_notices(db)
    return []
