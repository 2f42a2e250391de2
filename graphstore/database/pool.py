"""Connections to one file, each lent to one thread at a time."""

import os
import random
import stat
import threading
import time
import weakref
from contextlib import suppress
from pathlib import Path

import apsw

from graphstore.errors import StorageError

_SILENT_SECONDS = 5
_PAUSE_SECONDS = 0.5


class Patience:
    """A busy handler. Short random sleeps share the lock more fairly than SQLite's back-off."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._since = 0.0
        self._announced = False

    def __call__(self, attempts: int) -> bool:
        if attempts == 0:
            self._since, self._announced = time.monotonic(), False
        waited = time.monotonic() - self._since
        if waited >= self._seconds:
            return False
        if waited > _SILENT_SECONDS and not self._announced:
            import logging

            logging.getLogger("graphstore").warning("Waiting for another writer…")
            self._announced = True
        time.sleep(random.uniform(0.0005, 0.003))
        return True


class Pool:
    """Readers get their own connections, so that a long write does not hold them up."""

    def __init__(self, path: Path | None, *, timeout: float, durable: bool) -> None:
        self.path = path
        self._timeout = timeout
        self._durable = durable
        self._idle: list[apsw.Connection] = []
        self.lent = 0
        self._closed = False
        self._changed = threading.Condition()
        if path:
            _file_pools.add(self)
            _unprotect_companions(path)

    def take(self) -> apsw.Connection:
        with self._changed:
            # A store in memory is its one connection, so threads take turns.
            while self.path is None and self.lent:
                self._changed.wait()
            if self._closed:
                raise StorageError("The store is closed.")
            self.lent += 1
            if self._idle:
                return self._idle.pop()
        try:
            return self._connect()
        except BaseException:
            with self._changed:
                self.lent -= 1
                self._changed.notify_all()
            raise

    def give_back(self, connection: apsw.Connection) -> None:
        with self._changed:
            self.lent -= 1
            self._idle.append(connection)
            self._changed.notify_all()
            if self._closed:
                self._close_idle()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._close_idle()

    def refuse_if_inherited(self) -> None:
        if self.path in _in_use_when_forked:
            raise StorageError(
                f"This process was forked while {self.path} was in use, and cannot share it "
                "safely; fork between calls, or use the spawn start method."
            )

    def pause(self) -> None:
        """Close every connection that comes back soon, and lend none until `resume`."""
        self._changed.acquire()
        self._changed.wait_for(lambda: not self.lent, timeout=_PAUSE_SECONDS)
        self._close_idle()

    def resume(self) -> None:
        self._changed.release()

    def _close_idle(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _connect(self) -> apsw.Connection:
        connection = apsw.Connection(str(self.path or ":memory:"), statementcachesize=256)
        try:
            connection.set_busy_handler(Patience(self._timeout))
            connection.transaction_mode = "IMMEDIATE"
            connection.pragma("foreign_keys", True)
            # In WAL mode NORMAL survives a crash of the process, but not a power cut.
            connection.pragma("synchronous", "FULL" if self._durable else "NORMAL")
            connection.pragma("cache_size", -16 * 1024)  # In KiB.
            # Gives back the space that a large import made the WAL take.
            connection.pragma("journal_size_limit", 16 * 1024**2)
        except BaseException:
            connection.close()
            raise
        return connection


def _unprotect_companions(path: Path) -> None:
    """Reading a read-only store leaves read-only files beside it, which outlast the restriction."""
    for companion in (Path(f"{path}-wal"), Path(f"{path}-shm")):
        with suppress(OSError):
            if not companion.stat().st_mode & stat.S_IWUSR:
                companion.chmod(path.stat().st_mode)


# A child inherits SQLite's record of the locks that its parent holds, but not the locks. So
# connections close before a fork, and both sides open new ones when they next need them.
_file_pools: weakref.WeakSet[Pool] = weakref.WeakSet()
_forking: list[Pool] = []
_in_use_when_forked: set[Path | None] = set()


def _before_fork() -> None:
    for pool in list(_file_pools):
        _forking.append(pool)
        pool.pause()


def _after_fork() -> None:
    while _forking:
        _forking.pop().resume()


def _after_fork_in_child() -> None:
    _in_use_when_forked.update(pool.path for pool in _forking if pool.lent)
    _after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork_in_child
    )
