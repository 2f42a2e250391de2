"""Work on the file as a whole. None of it can run inside a transaction."""

import os
from pathlib import Path

from graphstore.database.transactions import Database
from graphstore.errors import Conflict

_CHECKPOINT_SECONDS = 10


def copy(database: Database, destination: Path, *, overwrite: bool) -> None:
    """A consistent, compact copy, which appears whole or not at all."""
    import tempfile

    database.refuse_own_file(destination)
    if destination.exists() and not overwrite:
        raise Conflict(f"{destination} exists; name another file, or ask to overwrite it.")
    if Path(f"{destination}-wal").exists():
        raise Conflict(f"{destination} is a database that is in use; name another file.")
    destination.parent.mkdir(parents=True, exist_ok=True)
    handle, partial = tempfile.mkstemp(dir=destination.parent, prefix=f".{destination.name}.")
    try:
        with database.connection() as db:
            db.execute("VACUUM INTO ?", (partial,))
        os.fsync(handle)
    except BaseException:
        Path(partial).unlink()
        raise
    finally:
        os.close(handle)
    Path(partial).replace(destination)


def shrink_if_sparse(database: Database) -> None:
    """Rewriting costs the whole file, so it waits until a quarter of it is free."""
    with database.connection() as db:
        if 4 * db.pragma("freelist_count") > db.pragma("page_count"):
            db.execute("VACUUM")


def wipe_free_space(database: Database) -> bool:
    """Leave no deleted bytes in the file or its WAL. False if a reader kept the WAL in use."""
    with database.connection() as db:
        db.execute("VACUUM")
        with database.waiting(db, _CHECKPOINT_SECONDS):
            busy, _, _ = db.pragma("wal_checkpoint", "TRUNCATE")
    return not busy
