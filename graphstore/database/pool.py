"""Connections to one file, each lent to one caller at a time."""

import os
import stat
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple

import apsw

from graphstore import times
from graphstore.database.identity import Identity, close_quietly
from graphstore.database.migrations import migrate
from graphstore.database.quota import Quota
from graphstore.database.values import from_json
from graphstore.database.waiting import Patience
from graphstore.errors import Busy, StorageError

TIMEOUT = 120.0

_PAUSE_SECONDS = 0.5
_DRAIN_SECONDS = 2
_STEPS = 20


class Settings(NamedTuple):
    timeout: float = TIMEOUT
    durable: bool = True
    read_only: bool = False
    prepare: Callable[[], object] = lambda: None
    """Called before the file is opened, or opened again: it makes the file, or raises."""
    page_size: int | None = None
    """That of a new file."""
    quota: Quota | None = None


class _Shared:
    """SQLite shares a file's locks within a process, so its pools all let go of it together."""

    def __init__(self, path: Path | None) -> None:
        self.changed = threading.Condition()
        self.pools: weakref.WeakSet[Pool] = weakref.WeakSet()
        self.identity = Identity(path) if path else None

    @property
    def lent(self) -> list[int]:
        return [thread for pool in self.pools for thread in pool.lent.values()]

    @property
    def idle(self) -> list[apsw.Connection]:
        return [db for pool in self.pools for db in pool.idle]

    def pause(self) -> None:
        """Close every connection that comes back soon, and lend none until `changed` is let go."""
        self.changed.acquire()
        self.changed.wait_for(lambda: not self.lent, _PAUSE_SECONDS)
        for pool in self.pools:
            pool.close_idle()


class Pool:
    """Readers get their own connections, so that a long write does not hold them up."""

    def __init__(self, path: Path | None, settings: Settings) -> None:
        self.path = path
        self.key = path or object()
        self.idle: list[apsw.Connection] = []
        self.lent: dict[apsw.Connection, int] = {}
        """With the thread that took each."""
        self.was_replaced = False
        self._settings = settings
        self._closed = False
        with _registering:
            self._shared = _files.setdefault(path, _Shared(path)) if path else _Shared(None)
        with self._shared.changed:
            self._shared.pools.add(self)

    def take(self) -> apsw.Connection:
        if not (quota := self._settings.quota):
            return self._lend()
        quota.admit(thread := threading.get_ident(), self._settings.timeout)
        try:
            if not self.idle:
                quota.make_room()
            return self._lend()
        except BaseException:
            quota.release(thread, self)
            raise

    def _lend(self) -> apsw.Connection:
        with self._shared.changed:
            if self.path is None and self.lent:
                self._wait_for_the_only_connection()
            for _ in range(_STEPS):
                if self._closed:
                    raise StorageError("The store is closed.")
                if self._has_moved(self.idle[-1] if self.idle else None):
                    self._let_go()
                elif not self.idle:
                    self._connect()
                else:
                    self.lent[db := self.idle.pop()] = threading.get_ident()
                    return db
        raise StorageError(f"{self.path} keeps being replaced; keep it on a local disk.")

    def give_back(self, connection: apsw.Connection) -> None:
        with self._shared.changed:
            thread = self.lent.pop(connection)
            self.idle.append(connection)
            self._shared.changed.notify_all()
            if self._closed:
                self.close_idle()
        if quota := self._settings.quota:
            quota.release(thread, self)

    def rest(self) -> None:
        """Let go of the files until the next call."""
        with self._shared.changed:
            self.close_idle()

    def close(self) -> None:
        with self._shared.changed:
            self._closed = True
            self.close_idle()

    def close_idle(self) -> None:
        if self.idle and self._has_moved(self.idle[-1]):
            with suppress(StorageError):  # Then it is left to those who are using the file.
                self._let_go()
        while self.idle:
            close_quietly(self.idle.pop()) if self._has_moved() else self.idle.pop().close()

    def commit(self, db: apsw.Connection) -> None:
        """A write is acknowledged only if it is in the files that are at our path."""
        identity = self._shared.identity
        with identity.fence(alone=False) if identity else nullcontext():
            if not self._has_moved(db):
                db.execute("COMMIT")
                if not (identity and identity.gone()) or identity.rescue(db):
                    return
        raise StorageError(f"{self.path} was deleted or replaced during this write; try again.")

    @contextmanager
    def unsynced(self, db: apsw.Connection) -> Iterator[None]:
        _sync_commits(db, False)
        try:
            yield
        finally:
            _sync_commits(db, self._settings.durable)

    def refuse_if_inherited(self) -> None:
        if self.path in _in_use_when_forked:
            raise StorageError(
                f"This process was forked while {self.path} was in use, and cannot share it "
                "safely; fork between calls, or use the spawn start method."
            )

    def _has_moved(self, db: apsw.Connection | None = None) -> bool:
        return bool((identity := self._shared.identity) and identity.gone(db))

    def _wait_for_the_only_connection(self) -> None:
        for _ in Patience(self._settings.timeout, self.key).tries():
            if self._shared.changed.wait_for(lambda: not self.lent, 0.02):
                return
        raise Busy("Another thread is using the store in memory; try again later.")

    def _let_go(self) -> None:
        shared = self._shared
        # Another task of this thread cannot finish while we wait.
        seconds = 0 if threading.get_ident() in shared.lent else _DRAIN_SECONDS
        if not shared.changed.wait_for(lambda: not (shared.lent and self._has_moved()), seconds):
            raise Busy(f"{self.path} was deleted or replaced under an open call; try again.")
        if shared.identity and self._has_moved():
            is_whole = shared.identity.leave(shared.idle) if shared.idle else True
            shared.identity.forget()
            for pool in shared.pools:
                pool.idle.clear()
                pool.was_replaced |= not is_whole

    def _connect(self) -> None:
        """Add an idle connection, unless the files change while they are being opened."""
        if not (identity := self._shared.identity):
            self.idle.append(self._set_up(apsw.Connection(":memory:", statementcachesize=256)))
            return
        assert self.path
        read_only, is_first = self._settings.read_only, not (self._shared.lent or self._shared.idle)
        self._settings.prepare()
        if not read_only:
            _unprotect_companions(self.path)
        with identity.fence(alone=True), ExitStack() as failing:
            if is_first:
                identity.begin()
            elif identity.gone():
                return
            db = apsw.Connection(str(self.path), apsw.SQLITE_OPEN_READWRITE, statementcachesize=256)
            failing.callback(lambda: close_quietly(db) if identity.gone() else db.close())
            db.set_busy_handler(Patience(self._settings.timeout, self.key))
            # A reader leaves others' writes in the WAL, and clears away only an empty one.
            db.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, read_only and identity.wal_size > 0)
            if is_first:
                identity.clear_leftovers(db, read_only=read_only)
            if identity.gone(db):
                return
            identity.complete(self._set_up(db))
            failing.pop_all()
        self.idle.append(db)

    def _set_up(self, db: apsw.Connection) -> apsw.Connection:
        timeout, durable, read_only, _, page_size, _ = self._settings
        if page_size:
            db.pragma("page_size", page_size)
        db.transaction_mode = "IMMEDIATE"
        # Otherwise a statement with a parameter in its LIMIT is compiled again for every run.
        db.config(apsw.SQLITE_DBCONFIG_ENABLE_QPSG, True)
        # SQLite reads fewer spellings of a time. The schema must not use this, as others lack it.
        db.create_scalar_function("stored_time", _stored_time, 1)  # type: ignore[arg-type]
        db.pragma("foreign_keys", True)
        _sync_commits(db, durable)
        db.pragma("fullfsync", True)  # On macOS, a plain sync stops at the drive's cache.
        db.pragma("cache_size", -16 * 1024)  # In KiB.
        # Gives back the space that a large import made the WAL take.
        db.pragma("journal_size_limit", 16 * 1024**2)
        if not (read_only or self.lent):
            migrate(db, timeout)
            db.pragma("user_version")  # A file that has just been switched to WAL now gets one.
        return db


def _stored_time(value: Any) -> str | None:
    """It takes JSON, since a text with half of a surrogate pair could not be passed to Python."""
    return times.found_in(from_json(value))


def _sync_commits(db: apsw.Connection, durable: bool) -> None:
    """In WAL mode NORMAL survives a crash of the process, but not a power cut."""
    db.pragma("synchronous", "FULL" if durable else "NORMAL")


def _unprotect_companions(path: Path) -> None:
    """Reading a read-only store leaves read-only files beside it, which outlast the restriction."""
    for companion in (Path(f"{path}-wal"), Path(f"{path}-shm")):
        with suppress(OSError):
            if not companion.stat().st_mode & stat.S_IWUSR:
                companion.chmod(path.stat().st_mode)


_files: weakref.WeakValueDictionary[Path, _Shared] = weakref.WeakValueDictionary()
_registering = threading.Lock()

# A child inherits SQLite's record of the locks that its parent holds, but not the locks. So
# connections close before a fork, and both sides open new ones when they next need them.
_forking: dict[Path, _Shared] = {}
_in_use_when_forked: set[Path | None] = set()


def _before_fork() -> None:
    _registering.acquire()
    for path, shared in list(_files.items()):
        _forking[path] = shared
        shared.pause()


def _after_fork() -> None:
    while _forking:
        _forking.popitem()[1].changed.release()
    _registering.release()


def _after_fork_in_child() -> None:
    _in_use_when_forked.update(path for path, shared in _forking.items() if shared.lent)
    _after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork_in_child
    )
