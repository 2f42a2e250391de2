"""One thread of one process syncs at a time."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import apsw

from graphstore.database import Database
from graphstore.database.failures import explain
from graphstore.database.pool import Patience


@contextmanager
def locked(database: Database, seconds: float) -> Iterator[None]:
    """The lock is SQLite's own on an empty file: portable, and released by a kill."""
    path = f"{database.path}-lock"
    try:
        with closing(apsw.Connection(path)) as lock:
            lock.set_busy_handler(Patience(seconds))
            lock.pragma("journal_mode", "memory")
            lock.execute("BEGIN IMMEDIATE")
            yield
    except apsw.Error as error:
        raise explain(error, path) from error
