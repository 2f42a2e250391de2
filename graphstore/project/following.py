"""When to sync a project: before a call if anything has changed, and before a write returns."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from graphstore.database import Database
from graphstore.errors import GraphstoreError
from graphstore.formats.paths import FOLDERS
from graphstore.location import (
    FORMAT_FILE,
    MIRROR_FILE,
    PROJECT_FOLDER,
    Location,
    elsewhere_store,
    repository_of,
)
from graphstore.project import checkout, disk
from graphstore.project.index import UNREAD, Index, State
from graphstore.project.journal import Journal, journal_mark
from graphstore.sync import Mirror
from graphstore.sync import state as mirror_state
from graphstore.sync.mirror import deliver_notices
from graphstore.wording import count

if TYPE_CHECKING:
    from graphstore.project.syncing import Sync

_ALWAYS_SCANNED = 500
_RESCAN_SECONDS = 1.0
"""Past that many files, one that is edited in place may take this long to show."""

_TROUBLES_NAMED = 3


class Project:
    """Trouble with the files never fails a call: the database answers, and a notice says why."""

    def __init__(self, database: Database, location: Location) -> None:
        assert location.project
        self.root: Path = location.project
        self.home = self.root / PROJECT_FOLDER
        self.mirror: Mirror | None = None
        """Follows memory.jsonl instead, while the checkout is one of release 0.1."""
        self._database = database
        self._location = location
        self._repository = repository_of(self.root)
        self._failure: str | None = None
        self._trusted: tuple[float, list[int]] = (0, [])
        """Until when the last scan stands, provided that the folders are as they were."""
        self._may_wipe = True
        self._just_listed: list[str] = []

    def pull(self, *, before_write: bool) -> None:
        with self._surviving():
            if not self._repository or not self._repository.own.exists():
                self._repository = repository_of(self.root)
            with self._database.read() as db:
                index = Index(db)
                known = index.state()
                layout = self._layout(known)
                is_current = known.layout == layout and self._is_current(index, known)
            if layout == "files" and self.mirror:
                self.mirror.close()
                self.mirror = None
            if not is_current:
                self._catch_up(layout, patient=before_write)
            if layout == "jsonl" and not self.mirror:
                with_file = self._location._replace(mirror=self.home / MIRROR_FILE)
                self.mirror = Mirror(self._database, with_file)
        if mirror := self.mirror:
            mirror.pull(before_write=before_write)

    def changed(self) -> None:
        self.mirror.changed() if self.mirror else self.flush()

    def flush(self) -> None:
        if self.mirror:
            self.mirror.flush()
        elif not (self._database.in_use or self._database.read_only):
            with self._surviving():
                with self._database.read() as db:
                    known = Index(db).state()
                if known.layout == "files" and _is_behind(known):
                    with self.syncing() as sync:
                        sync.send_out()
                        sync.look_elsewhere()

    def close(self) -> None:
        if self.mirror:
            self.mirror.close()

    def take_notices(self) -> list[str]:
        """What syncs have done, said once, and then any trouble that still stands."""
        if self.mirror:
            return self.mirror.take_notices()
        troubles = [each for each in self._troubles() if each not in self._just_listed]
        self._just_listed = []
        if (more := len(troubles) - _TROUBLES_NAMED) > 0:
            troubles[_TROUBLES_NAMED:] = [f"`graphstore doctor` names {count(more, 'more file')}."]
        return deliver_notices(self._database) + troubles

    def problems(self) -> list[str]:
        if self.mirror:
            return self.mirror.problems()
        from graphstore.project.review import disputes

        with self._database.read() as db:
            purged = len(Index(db).pages("instr(path, ?) = 1 AND mark AND trouble ISNULL", UNREAD))
            disputed = disputes(Index(db))
        stale = (
            f"This checkout has the file of {count(purged, 'purged note')}, which is not read; "
            "merge the branch that has the purge."
        )
        ignored = self._repository and checkout.ignored(self.home)
        hidden = f"Git ignores {PROJECT_FOLDER}/{ignored}, so others will not get it."
        self._just_listed = self._troubles()
        return self._just_listed + disputed + [stale] * bool(purged) + [hidden] * bool(ignored)

    @contextmanager
    def syncing(self, *, patient: bool = True) -> Iterator["Sync"]:
        from graphstore.project.syncing import Sync

        self._database.refresh(to_write=True)
        with self._database.patience(patient=patient), self._database.write() as db:
            was_trusted = self._trusted[1] == self._folder_marks()
            sync = Sync(self._database, db, self.root, self._repository)
            before = sync.index.state()
            yield sync
            after = sync.index.state()
            if was_trusted:  # What we have written is in the index.
                self._trusted = (self._trusted[0], self._folder_marks())
        if after.unwiped and self._may_wipe and not self._database.read_only:
            self._wipe()
        if sync.failure:
            raise sync.failure
        if before.layout == "files" and _is_behind(before) and not self._database.read_only:
            self._commit(before.staged, after.staged)

    def shelve(self) -> None:
        from graphstore.project.notes import shelve

        with self._surviving(), self.syncing() as sync:
            if moved := shelve(sync.db):
                said = f"Moved {count(moved, 'superseded note')} to {PROJECT_FOLDER}/outdated."
                mirror_state.tell(sync.db, [said])
            sync.flush()

    def finish_erasing(self) -> list[str]:
        """Leave no trace of what has been purged, or raise. Returns what is out of reach."""
        self._may_wipe = False
        with self.syncing() as sync:
            sync.index.update(unwiped=1, journal=None)
        self._catch_up("jsonl" if self.mirror else "files", patient=True)
        return self._wipe()

    def _wipe(self) -> list[str]:
        """If a long reader prevents it, the next process tries again."""
        from graphstore.memory.wiping import wipe

        self._may_wipe = False
        out_of_reach = wipe(self._database)
        with self._database.write() as db:
            Index(db).update(unwiped=0)
        self._may_wipe = True
        return out_of_reach

    def _layout(self, known: State) -> str:
        """A branch from before `init` has neither file, and changes nothing."""
        if os.path.lexists(self.home / FORMAT_FILE):
            return "files"
        if os.path.lexists(self.home / MIRROR_FILE):
            return "jsonl"
        return known.layout or ("jsonl" if mirror_state.read(self._database).path else "files")

    def _is_current(self, index: Index, known: State) -> bool:
        if known.git_mark != checkout.mark(self._repository):
            return False
        if not self._database.read_only:
            journal = journal_mark(Journal(self.root).version())
            if known.journal != journal or (known.unwiped and self._may_wipe):
                return False
            if not elsewhere_store(self.root).database.exists():
                return False
        if known.layout == "jsonl":
            return True
        if _is_behind(known) or index.is_erasing():
            return False
        folders = self._folder_marks()
        if time.monotonic() < self._trusted[0] and folders == self._trusted[1]:
            return True
        found = disk.scan(self.home)
        if sum(found.values()) != index.sum_of_marks():
            self._trusted = (0, [])
            return False
        if len(found) > _ALWAYS_SCANNED and not self._database.read_only:
            self._trusted = (time.monotonic() + _RESCAN_SECONDS, folders)
        return True

    def _folder_marks(self) -> list[int]:
        return [disk.mark(self.home, name) for name in (*FOLDERS, "core.md", MIRROR_FILE)]

    def _catch_up(self, layout: str, *, patient: bool) -> None:
        with self.syncing(patient=patient) as sync:
            if sync.index.state().layout != layout:
                sync.enter_files() if layout == "files" else sync.enter_jsonl()
            if layout == "files":
                sync.send_out()
                sync.take_in()
            else:
                sync.follow_head()
                sync.index.note_purged(sync.journal.purged())
            sync.look_elsewhere()

    def _troubles(self) -> list[str]:
        with self._database.read() as db:
            index = Index(db)
            broken = index.troubles()
            is_back = index.rows(
                "SELECT 1 FROM project_files WHERE path = ? AND trouble ISNULL", MIRROR_FILE
            )
        found = [self._failure] if self._failure else []
        for path, trouble in broken:
            is_named = not path.startswith(UNREAD)
            found.append(f"{PROJECT_FOLDER}/{path} is not read. {trouble}" if is_named else trouble)
        sparse = self._repository and self._repository.own / "info" / "sparse-checkout"
        if sparse and sparse.exists() and not (self.home / FORMAT_FILE).exists():
            found.append(
                f"This checkout is sparse; run `git sparse-checkout add {PROJECT_FOLDER}`."
            )
        if is_back:
            found.append(
                f"{PROJECT_FOLDER}/{MIRROR_FILE} is back, and what is new in it is recalled. "
                "Run `graphstore upgrade` to convert that too, and commit the result."
            )
        return found

    def _commit(self, after: int, upto: int) -> None:
        if os.environ.get("GITAUTOCOMMIT"):
            from graphstore.sync.syncing import commit_if_asked

            commit_if_asked(self._database, [self.home], after, upto)

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        try:
            yield
        except (OSError, GraphstoreError) as error:
            cause = f"{error.strerror}." if isinstance(error, OSError) else error
            self._failure = (
                f"The files in {self.home} could not be kept in step, and the database carries on "
                f"without them: {cause}"
            )
        else:
            self._failure = None


def _is_behind(known: State) -> bool:
    return known.staged != known.newest_change or known.has_pending
