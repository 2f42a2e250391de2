"""Counting what a store holds, and checking that its rules have held."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Any

import apsw

from graphstore.database import Connection, Database, from_json, scalar
from graphstore.errors import quote
from graphstore.graph import entities
from graphstore.records import Info
from graphstore.secrets import find_secrets_among
from graphstore.wording import count

_COUNTED = {
    "entities": f"entities WHERE {entities.LISTED}",
    "facts": "links WHERE superseded_at IS NULL",
    "observations": "observations",
    "orphans": "orphans",
    "relations": "relations WHERE retired_at IS NULL",
    "notes": "links WHERE note_id IS NOT NULL AND superseded_at IS NULL",
    "superseded": "links WHERE superseded_at IS NOT NULL",
    "changes": "changes WHERE id > 1 AND (actor, operation) <> ('graphstore', 'pruned')",
    "snapshots": "changes WHERE snapshot IS NOT NULL",
}
_ROWS_PER_SCAN = 200
_TRUE_COUNT = "(SELECT count(*) FROM links WHERE observation_id = observations.id)"
_BROKEN_LINK = """entity_id NOT IN (SELECT id FROM entities)
    OR observation_id NOT IN (SELECT id FROM observations)"""


def counts(db: Connection) -> dict[str, int]:
    return {name: scalar(db, f"SELECT count(*) FROM {rows}") for name, rows in _COUNTED.items()}


def with_contents(db: Connection, info: Info) -> Info:
    return info._replace(
        bytes=db.pragma("page_count") * db.pragma("page_size"),
        counts=counts(db),
        types=entities.count_by_type(db),
    )


def problems(db: Connection) -> list[str]:
    _refresh_full_text(db)
    found = [
        f"SQLite reports: {line}"
        for (line,) in db.execute("PRAGMA integrity_check(20)")
        if line != "ok"
    ]
    found += [f"The {kind} {name} is missing." for kind, name, _ in _missing_from_schema(db)]
    if wrong := scalar(db, f"SELECT count(*) FROM observations WHERE ref_count <> {_TRUE_COUNT}"):
        found.append(f"The reference count is wrong for {count(wrong, 'observation')}.")
    if broken := scalar(db, f"SELECT count(*) FROM links WHERE {_BROKEN_LINK}"):
        found.append(f"The entity or the observation is missing for {count(broken, 'link')}.")
    return found


def _refresh_full_text(db: Connection) -> None:
    """Until its next query, FTS5 keeps a layout that another connection may have changed."""
    for (table,) in db.execute("SELECT name FROM sqlite_schema WHERE sql LIKE '%USING fts5%'"):
        with suppress(apsw.Error):  # The check itself tells of real damage.
            scalar(db, f'SELECT rowid FROM "{table}" LIMIT 1')


def repair(db: Connection) -> None:
    for _, name, sql in _missing_from_schema(db):
        # A full-text table makes its own inner tables.
        if not scalar(db, "SELECT 1 FROM sqlite_schema WHERE name = ?", (name,)):
            db.execute(sql)
    db.execute(
        f"""
        REINDEX;
        DELETE FROM links WHERE {_BROKEN_LINK};
        UPDATE observations SET ref_count = {_TRUE_COUNT} WHERE ref_count <> {_TRUE_COUNT};
        """
    )


def _missing_from_schema(db: Connection) -> list[Any]:
    """Tools that rebuild a table drop its triggers without a word. Additions do no harm."""
    listing = "SELECT type, name, sql FROM sqlite_schema WHERE sql IS NOT NULL"
    present = {name for _, name, _ in db.execute(listing)}
    pristine = Database(None)
    try:
        with pristine.read() as fresh:
            return [row for row in fresh.execute(listing) if row[1] not in present]
    finally:
        pristine.close()


def secrets(db: Connection) -> list[str]:
    """Where the store holds what looks like a credential, and which rule says so."""
    found = []
    rows: Iterable[Any] = db.execute("SELECT table_name, row_id, image FROM row_images")
    parsed = ((table, row_id, from_json(image)) for table, row_id, image in rows)
    while batch := list(islice(parsed, _ROWS_PER_SCAN)):
        if not find_secrets_among(value for *_, row in batch for value in row.values()):
            continue
        for table, row_id, row in batch:
            if rules := sorted(find_secrets_among(row.values())):
                found.append(f"{_place(db, table, row_id, row)}: {', '.join(rules)}")
    return found


def _place(db: Connection, table: str, row_id: int, row: dict[str, Any]) -> str:
    match table:
        case "observations":
            holder = scalar(
                db, "SELECT entity FROM facts WHERE observation_id = ? LIMIT 1", (row_id,)
            )
            return f"observation {row_id}" + (f" of {quote(holder)}" if holder else "")
        case "links":
            return f"fact {row['note_id'] or f'f{row_id}'}"
        case "relations":
            return f"relation {quote(row['source'])}→{quote(row['target'])}"
        case "kept":
            return f"fact {row['fact']}"
        case "foreign_records":
            return f"imported record {row_id}"
    return f"{'entity' if table == 'entities' else 'document'} {quote(row['name'])}"
