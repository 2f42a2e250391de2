"""A plain, searchable SQLite file of the current knowledge, for sharing. It is not a store."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby, islice
from pathlib import Path
from typing import Any, BinaryIO

import sqlite_utils

from graphstore.errors import StorageError
from graphstore.formats.records import PLAIN, DocumentRecord, EntityRecord, Record, RelationRecord

_ENTITY = ("name", "type", "definition", "definition_source", "aliases", "created_at")
_DETAILS = ("note_id", "title", "kind", "tags", "source", "role", "created_at")
_TABLES: dict[str, dict[str, type]] = {
    "entities": dict.fromkeys(_ENTITY, str),
    "facts": dict.fromkeys(("entity", "content", *_DETAILS), str) | {"confidence": float},
    "relations": dict.fromkeys(("source", "type", "target"), str),
    "documents": dict.fromkeys(DocumentRecord._fields, str),
}
_SEARCHED = {"entities": ["name", "type", "definition"], "facts": ["entity", "content"]}
_BATCH = 10_000


def write(records: Iterable[Record], file: BinaryIO) -> None:
    """Entities must hold texts."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "flat.db")
        try:
            with closing(sqlite_utils.Database(path)) as db:
                _fill(db, records)
        except sqlite3.Error as error:
            raise StorageError(f"Cannot build the copy in {folder}: {error}.") from error
        with path.open("rb") as built:
            shutil.copyfileobj(built, file)


def _fill(db: sqlite_utils.Database, records: Iterable[Record]) -> None:
    db.execute("PRAGMA synchronous = OFF")  # The copy that is kept gets synced.
    db.create_table("entities", _TABLES["entities"], pk="name")
    db.create_table("facts", _TABLES["facts"], foreign_keys=[("entity", "entities", "name")])
    db.create_table("relations", _TABLES["relations"])
    db.create_table("documents", _TABLES["documents"], pk="name")
    rows = _rows(records)
    while batch := sorted(islice(rows, _BATCH), key=lambda row: row[0]):
        for table, some in groupby(batch, key=lambda row: row[0]):
            db.table(table).insert_all([list(_TABLES[table]), *(row for _, row in some)])
    for table, column in (("facts", "entity"), ("relations", "source"), ("relations", "target")):
        db.table(table).create_index([column])
    for table, columns in _SEARCHED.items():
        db.table(table).enable_fts(columns, tokenize="porter unicode61 remove_diacritics 2")


def _rows(records: Iterable[Record]) -> Iterator[tuple[str, list[Any]]]:
    for record in records:
        if isinstance(record, EntityRecord):
            yield "entities", [getattr(record, column) for column in _ENTITY]
            for index, text in enumerate(record.held):
                details = record.details.get(index, PLAIN)
                described = [getattr(details, column) for column in _DETAILS]
                yield "facts", [record.name, text, *described, details.confidence]
        elif isinstance(record, RelationRecord):
            yield "relations", list(record[:3])
        elif isinstance(record, DocumentRecord):
            yield "documents", list(record)
