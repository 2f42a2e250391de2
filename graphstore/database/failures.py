"""SQLite's errors, said in terms of what a person can do about them."""

import apsw

from graphstore.errors import Busy, Conflict, GraphstoreError, LimitExceeded, StorageError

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


def explain(error: apsw.Error, path: str) -> GraphstoreError:
    if isinstance(error, apsw.BusyError):
        return Busy(f"Another process is holding the write lock on {path}; try again later.")
    if isinstance(error, apsw.ConstraintError):
        return Conflict(f"The store refused the write: {error}.")
    if isinstance(error, apsw.TooBigError):
        return LimitExceeded("A value is past SQLite's limit of 1 GB.")
    message = _STORAGE_FAULTS.get(type(error), "SQLite failed on {path}: {error}.")
    return StorageError(message.format(path=path, error=error))
