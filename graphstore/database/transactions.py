"""Reading, writing and changing a store, each as one transaction that can nest."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from threading import get_ident

import apsw

from graphstore import times
from graphstore.database.migrations import APPLICATION_ID, is_current, migrate
from graphstore.database.pool import Pool, Settings
from graphstore.database.values import scalar
from graphstore.database.waiting import (
    Patience,
    Use,
    current_task,
    lock_holders,
    started,
    stop_if_cancelled,
)
from graphstore.errors import (
    Busy,
    Conflict,
    GraphstoreError,
    InvalidInput,
    LimitExceeded,
    StorageError,
)

_USUAL = Settings()
_SUBJECTS_KEPT = 5
_IMPATIENT_SECONDS = 0.5
"""Longer than a queue of ordinary writes takes, so that only a long one is not waited for."""
_STORAGE_FAULTS: dict[type[apsw.Error], str] = {
    apsw.FullError: "The disk that holds {path} is full; free some space and try again.",
    apsw.ReadOnlyError: "{path} cannot be written: it or its folder is read-only.",
    apsw.CantOpenError: "{path} cannot be opened; check that it is a file, and that you may "
    "read and write it and its folder.",
    apsw.NotADBError: "{path} is not a store; to load a JSONL file, use `graphstore import`.",
    apsw.CorruptError: "{path} is damaged; try `graphstore doctor --fix`, or restore a backup "
    "or import an export.",
    apsw.IOError: "Reading or writing {path} failed ({error}); check the disk and its free space.",
}


class OpenChange:
    """The entry in the change log that the current transaction is filling."""

    def __init__(self, change_id: int) -> None:
        self.id = change_id
        self.is_kept = False
        """Known once it is closed: a change that touched no row is dropped."""
        self._subjects: list[str] = []

    def mention(self, subject: str) -> None:
        if subject and subject not in self._subjects and len(self._subjects) <= _SUBJECTS_KEPT:
            self._subjects.append(subject)

    @property
    def subject(self) -> str:
        more = ", …" if len(self._subjects) > _SUBJECTS_KEPT else ""
        return ", ".join(self._subjects[:_SUBJECTS_KEPT]) + more


class _Block(Use):
    """The outermost of a caller's open blocks."""

    def __init__(self, database: "Database", pool: Pool) -> None:
        self.database = database
        self.pool = pool
        self.db = pool.take()
        self.depth = 0
        self.writing = False
        self.change: OpenChange | None = None
        super().__init__()


class Database:
    """One store's file, or its memory if `path` is None. Safe to share between threads and tasks.

    A read-only one never writes its file. What must be written for it to answer, such as an
    upgrade or an outside edit, goes to a private copy, which lasts until the file next changes.
    """

    def __init__(self, path: Path | None, settings: Settings = _USUAL) -> None:
        self.path = path
        self.timeout = settings.timeout
        self.read_only = settings.read_only and path is not None
        self._file = self._pool = Pool(path, settings._replace(read_only=self.read_only))
        self._prepare = settings.prepare
        self._seen: object = ()
        try:
            self.refresh()
            if path and not self.read_only:
                with self.connection():
                    pass
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._file.close()
        self._pool.close()

    def take_notices(self) -> list[str]:
        was_replaced, self._file.was_replaced = self._file.was_replaced, False
        notice = f"{self.path} was deleted or replaced while in use, and has been opened afresh."
        return [notice] if was_replaced else []

    def refuse_own_file(self, path: Path) -> None:
        """Call this before opening a path that the user gave: opening ours would drop its locks."""
        for suffix in ("", "-wal", "-shm", "-lock") if self.path else ():
            own = Path(f"{self.path}{suffix}")
            with suppress(FileNotFoundError):  # A mirror can be absent while it is replaced.
                if path.resolve() == own or (path.is_file() and path.samefile(own)):
                    raise InvalidInput(f"{path} is the store itself; name another file.")

    @property
    def in_use(self) -> bool:
        """Whether this thread or task is inside one of the blocks below."""
        return self._own_block() is not None

    @property
    def open_change(self) -> OpenChange | None:
        return block.change if (block := self._own_block()) else None

    def refresh(self, *, to_write: bool = False) -> None:
        """Between blocks: choose what a read-only database reads, its file or a private copy."""
        if not self.read_only or self.in_use:
            return
        self._prepare()
        try:
            self._choose_pool(to_write)
        except StorageError as error:
            is_barred = isinstance(error.__cause__, apsw.ReadOnlyError | apsw.CantOpenError)
            if not (is_barred and self._copy_closed_file()):
                raise

    def _copy_closed_file(self) -> bool:
        """In a read-only folder SQLite can make no WAL. But if none is there, the file is whole."""
        assert self.path
        with suppress(OSError, apsw.Error):
            mark = (status := self.path.stat()).st_mtime_ns, status.st_size
            if Path(f"{self.path}-wal").exists():
                return False
            if mark != self._seen:
                flags = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
                with closing(apsw.Connection(f"{self.path.as_uri()}?immutable=1", flags)) as db:
                    self._pool, self._seen = self._private_copy(db), mark
            return True
        return False

    def _choose_pool(self, to_write: bool) -> None:
        with self._block(self._file) if self.path and self.path.exists() else nullcontext() as file:
            version = file and _version(file.db)
            if version == self._seen and not (to_write and self._pool is self._file):
                return
            is_usable = file and is_current(file.db) and not to_write
            self._pool = self._file if is_usable else self._private_copy(file.db if file else None)
            self._seen = version

    def become_copy_of(self, source: apsw.Connection) -> None:
        """For a store in memory."""
        self._pool = self._private_copy(source)

    def _private_copy(self, source: apsw.Connection | None) -> Pool:
        page_size = source.pragma("page_size") if source else None  # In memory, it must match.
        unmigrated = Settings(self.timeout, read_only=True, page_size=page_size)
        with self._block(Pool(None, unmigrated)) as copy:
            if source:
                with copy.db.backup("main", source, "main") as backup:
                    backup.step()
            migrate(copy.db, self.timeout)
            return copy.pool

    @contextmanager
    def connection(self) -> Iterator[apsw.Connection]:
        """The caller's connection, with no transaction of its own: for VACUUM and the like."""
        with self._block(reading=True) as block:
            yield block.db

    @contextmanager
    def read(self) -> Iterator[apsw.Connection]:
        """A consistent view of the store. It neither waits for writers nor holds them up."""
        with self._block(reading=True) as block:
            if block.db.in_transaction:
                yield block.db
            else:
                with _transaction(block, "BEGIN", "COMMIT", "ROLLBACK"):
                    yield block.db

    @contextmanager
    def write(self, *, wait: bool = True, sync: bool = True) -> Iterator[apsw.Connection]:
        """All or nothing, and not in the change log: for derived data and bookkeeping.

        With `wait=False` it raises Busy at once if another writer has the lock.
        With `sync=False` a power cut may undo it, so that is for what can be made again.
        """
        self.refresh(to_write=wait)
        with self._block() as block:
            db, pool = block.db, block.pool
            if block.writing:
                with _savepoint(block, keep=True):
                    yield db
                return
            if self.read_only and pool is self._file:
                raise StorageError("This store was opened read-only.")
            if db.in_transaction:
                raise InvalidInput("A write cannot start inside `reading()`; use `transaction()`.")
            try:
                block.writing = True
                with (
                    nullcontext() if wait else self.waiting(db, 0),
                    nullcontext() if sync else pool.unsynced(db),
                    _transaction(block, "BEGIN IMMEDIATE", None, "ROLLBACK"),
                ):
                    stop_if_cancelled(has_lock=True)
                    lock_holders[pool.key] = block
                    try:
                        yield db
                    finally:
                        if pool.path:
                            lock_holders.pop(pool.key, None)
            finally:
                block.writing = False

    @contextmanager
    def waiting(self, db: apsw.Connection, seconds: float) -> Iterator[None]:
        """Wait this long for locks, instead of the store's timeout."""
        db.set_busy_handler(Patience(seconds, self.path))
        try:
            yield
        finally:
            db.set_busy_handler(Patience(self.timeout, self.path))

    @contextmanager
    def patience(self, *, patient: bool) -> Iterator[float]:
        """For work that a read can do without. It gives the seconds that locks are waited for."""
        seconds = self.timeout if patient else min(self.timeout, _IMPATIENT_SECONDS)
        with self.connection() as db, self.waiting(db, seconds):
            yield seconds

    @contextmanager
    def change(self, operation: str, actor: str, subject: str = "") -> Iterator[apsw.Connection]:
        """A write that is logged and can be undone. Nested ones join the outermost."""
        with self.write() as db:
            block = self._own_block()
            assert block
            if change := block.change:
                yield db
                change.mention(subject)
                return
            db.execute(
                "INSERT INTO changes (zone, actor, operation, state) VALUES (?, ?, ?, 'open')",
                (times.local_zone(), actor, operation),
            )
            change = block.change = OpenChange(db.last_insert_rowid())
            change.mention(subject)
            try:
                yield db
            finally:
                block.change = None
            _close_change(db, change)

    @contextmanager
    def rehearsal(self) -> Iterator[apsw.Connection]:
        """A write that is always rolled back, to see what it would do."""
        with self.write() as db, self._block() as block, _savepoint(block, keep=False):
            yield db

    def _own_block(self) -> _Block | None:
        for use in started.get():
            if isinstance(use, _Block) and use.database is self and use.is_mine:
                return use
        return None

    @contextmanager
    def _block(self, pool: Pool | None = None, *, reading: bool = False) -> Iterator[_Block]:
        self._file.refuse_if_inherited()
        try:
            if not pool and (outer := self._own_block() or (reading and self._fellow_reader())):
                yield outer
                return
            block = _Block(self, pool := pool or self._pool)
            try:
                if not pool.path:
                    lock_holders[pool.key] = block
                yield block
            finally:
                block.is_over = True
                if not pool.path:
                    del lock_holders[pool.key]
                pool.give_back(block.db)
        except apsw.Error as error:
            raise explain(error, str(self.path or "the store in memory")) from error

    def _fellow_reader(self) -> _Block | None:
        """A store in memory has one connection, which the tasks of one thread can read together."""
        holder = lock_holders.get(self._pool.key)
        if isinstance(holder, _Block) and holder.thread == get_ident() and not holder.writing:
            return holder
        return None


@contextmanager
def _transaction(block: _Block, begin: str, commit: str | None, rollback: str) -> Iterator[None]:
    """While it is open, the block belongs to this task alone. The pool commits a whole write."""
    db, depth, task = block.db, block.depth, block.task
    try:
        block.depth, block.task = depth + 1, current_task()
        db.execute(begin)  # Inside the try, so that Ctrl-C just after it cannot keep the lock.
        yield
        block.pool.refuse_if_inherited()  # A forked child must not end its parent's work.
        if block.depth != depth + 1:
            raise InvalidInput(
                "Two transactions overlapped without one enclosing the other, as generators that "
                "yield inside them do, and so both were rolled back."
            )
        db.execute(commit) if commit else block.pool.commit(db)
    except BaseException:
        block.pool.refuse_if_inherited()
        # After a full disk, SQLite has rolled back by itself.
        if block.depth > depth and db.in_transaction:
            db.execute(rollback)
        raise
    finally:
        block.depth, block.task = min(depth, block.depth), task


def _savepoint(block: _Block, *, keep: bool) -> AbstractContextManager[None]:
    if not block.db.in_transaction:
        raise StorageError("An earlier failure has rolled this transaction back.")
    release = f"RELEASE level{block.depth}"
    undo = f"ROLLBACK TO level{block.depth}; {release}"
    return _transaction(block, f"SAVEPOINT level{block.depth}", release if keep else undo, undo)


def _version(db: apsw.Connection) -> object:
    """Differs after any change to the knowledge, and for another file."""
    newest = "SELECT id, at FROM changes ORDER BY id DESC LIMIT 1"
    is_store = db.pragma("application_id") == APPLICATION_ID
    return db.pragma("user_version"), is_store and db.execute(newest).fetchall()


def _close_change(db: apsw.Connection, change: OpenChange) -> None:
    if scalar(db, "SELECT EXISTS (SELECT 1 FROM change_rows WHERE change_id = ?)", (change.id,)):
        change.is_kept = True
        db.execute(
            "UPDATE changes SET state = 'closed', subject = ? WHERE id = ?",
            (change.subject, change.id),
        )
    else:
        db.execute("DELETE FROM changes WHERE id = ?", (change.id,))


def explain(error: apsw.Error, path: str) -> GraphstoreError:
    """SQLite's error, said in terms of what a person can do about it."""
    if isinstance(error, apsw.BusyError):
        return Busy(f"Another process is holding the write lock on {path}; try again later.")
    if isinstance(error, apsw.ConstraintError):
        return Conflict(f"The store refused the write: {error}.")
    if isinstance(error, apsw.TooBigError):
        return LimitExceeded("A value is past SQLite's limit of 1 GB.")
    message = _STORAGE_FAULTS.get(type(error), "SQLite failed on {path}: {error}.")
    return StorageError(message.format(path=path, error=error))
