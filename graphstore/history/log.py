"""Reading, naming and pruning the list of changes."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from graphstore import times
from graphstore.database import Connection, scalar
from graphstore.errors import Conflict, NotFound, quote
from graphstore.graph import entities, facts
from graphstore.history import images
from graphstore.records import Change, Fact

ACROSS = " across scopes"
"""Ends the operation of a change that has a twin, of the same time, in another scope."""

MOVE_BACK = "move back"
FINAL = ("erase", MOVE_BACK + ACROSS)
"""Operations that are not undone. Moving a note again must erase it, which an undo would not."""

_SELECT = "SELECT id, at, zone, actor, operation, subject, undoes, snapshot, NULL FROM changes"
# The first change only marks the creation of the store, and a pruned one only keeps its id taken.
_COMMITTED = "state = 'closed' AND id > 1 AND (actor, operation) <> ('graphstore', 'pruned')"

# Rows that point at the entity now, and images of rows that once did.
_TOUCHED_ENTITY = f"""
    WITH own (id) AS (
        SELECT id FROM entities WHERE name = :entity
        UNION SELECT row_id FROM change_rows WHERE image IS NOT NULL AND table_name = 'entities'
            AND json_extract(image, '$.name') = :entity
    ), touched (table_name, row_id) AS (
        SELECT 'entities', id FROM own
        UNION SELECT 'links', id FROM links WHERE entity_id IN own
        UNION SELECT 'links', row_id FROM change_rows INDEXED BY change_rows_by_entity
            WHERE image IS NOT NULL AND table_name = 'links'
            AND json_extract(image, '$.entity_id') IN (SELECT +id FROM own)
        UNION SELECT 'relations', id FROM relations WHERE source = :entity OR target = :entity
        UNION SELECT 'relations', row_id FROM change_rows WHERE image IS NOT NULL
            AND table_name = 'relations' AND json_extract(image, '$.source') = :entity
        UNION SELECT 'relations', row_id FROM change_rows WHERE image IS NOT NULL
            AND table_name = 'relations' AND json_extract(image, '$.target') = :entity
    )
    SELECT change_id FROM touched CROSS JOIN change_rows USING (table_name, row_id)
    UNION
    -- Edits of a text while one of those links held it.
    SELECT edit.change_id FROM (
        SELECT id AS link, observation_id AS text FROM links WHERE entity_id IN own
        UNION SELECT row_id, image ->> 'observation_id'
        FROM change_rows INDEXED BY change_rows_by_entity
        WHERE image IS NOT NULL AND table_name = 'links'
          AND json_extract(image, '$.entity_id') IN (SELECT +id FROM own)
    ) CROSS JOIN change_rows AS edit
    ON edit.table_name = 'observations' AND edit.row_id = text AND edit.image IS NOT NULL
    WHERE {images.after("'links'", "link", "edit.change_id")} ->> 'observation_id' = text
"""


def _select(db: Connection, where: str, bindings: Any = None) -> list[Change]:
    return list(map(Change._make, db.execute(f"{_SELECT} WHERE {where}", bindings)))


def read(
    db: Connection, *, entity: str | None = None, before: int | None = None, limit: int | None
) -> list[Change]:
    """Newest first."""
    about = "" if entity is None else f"AND id IN ({_TOUCHED_ENTITY})"
    found = _select(
        db,
        f"{_COMMITTED} {about} AND id < coalesce(:before, 9e18) ORDER BY id DESC LIMIT :limit",
        {"entity": entity, "before": before, "limit": -1 if limit is None else limit},
    )
    if entity is not None and not found and before is None:
        entities.require(db, entity)
    return found


def get(db: Connection, change_id: int) -> Change:
    if found := _select(db, f"{_COMMITTED} AND id = ?", (change_id,)):
        return found[0]
    raise NotFound(f"There is no change {change_id} in the history.")


def oldest(db: Connection) -> Change | None:
    return next(iter(_select(db, f"{_COMMITTED} ORDER BY id LIMIT 1")), None)


def newest_id(db: Connection) -> int:
    return int(scalar(db, "SELECT max(id) FROM changes"))


def first_since(db: Connection, at: str, *, inclusive: bool) -> int | None:
    sql = f"SELECT min(id) FROM changes WHERE at {'>=' if inclusive else '>'} ?"
    first: int | None = scalar(db, sql, (at,))
    return first


def last_standing(db: Connection) -> Change:
    """The newest change that is neither an undo nor undone, so that undo steps backwards.

    What came in from the files is undone only by its id.
    """
    undone = set()
    for change in map(Change._make, db.execute(f"{_SELECT} WHERE {_COMMITTED} ORDER BY id DESC")):
        if change.id in undone:
            continue
        if change.undoes is not None:
            undone.add(change.undoes)
        elif not (change.is_from_files or change.operation in FINAL) and has_effect(db, change):
            return change
    raise NotFound("There is nothing to undo.")


def undone(db: Connection) -> set[int]:
    """The ids of the changes that were undone and not redone."""
    found: set[int] = set()
    undos: Any = db.execute("SELECT id, undoes FROM changes WHERE undoes NOTNULL ORDER BY id DESC")
    for id, undoes in undos:
        if id not in found:
            found.add(undoes)
    return found


def has_effect(db: Connection, change: Change) -> bool:
    """False for a snapshot, for steps that cancel out, and for an edit whose text was purged."""
    span = {"first": change.id, "last": change.id}
    return any(scalar(db, f"SELECT EXISTS ({images.net_effect(t)})", span) for t in images.TABLES)


def facts_written(db: Connection, change_id: int, *, limit: int) -> list[Fact]:
    """Of the last facts that a change touched, those that still exist, as they are now."""
    rows = db.execute(
        """
        SELECT row_id FROM change_rows WHERE change_id = ? AND table_name = 'links'
        ORDER BY row_id DESC LIMIT ?
        """,
        (change_id, limit),
    )
    return facts.by_link_ids(db, [link_id for (link_id,) in rows])


def has_written(db: Connection) -> bool:
    """Whether the open change has touched a row so far."""
    return bool(scalar(db, "SELECT 1 FROM change_rows WHERE change_id = ?", (newest_id(db),)))


@contextmanager
def unlogged(db: Connection) -> Iterator[None]:
    """Inside the open change, which keeps only the rows that it had touched before."""
    change = newest_id(db)
    own = "FROM change_rows WHERE change_id = :change"
    kept = scalar(db, f"SELECT json_group_array(table_name || row_id) {own}", {"change": change})
    yield
    db.execute(
        f"DELETE {own} AND table_name || row_id NOT IN (SELECT value FROM json_each(:kept))",
        {"change": change, "kept": kept},
    )


def label_open(db: Connection, operation: str, at: str) -> None:
    sql = "UPDATE changes SET operation = ?, at = ? WHERE id = ?"
    db.execute(sql, (operation, at, newest_id(db)))


def labelled(db: Connection, operation: str, at: str) -> list[Change]:
    return _select(db, "operation = ? AND at = ?", (operation, at))


def snapshots(db: Connection) -> list[Change]:
    return _select(db, "snapshot IS NOT NULL ORDER BY +id")


def get_snapshot(db: Connection, name: str) -> Change:
    if found := _select(db, "snapshot = ?", (name,)):
        return found[0]
    raise NotFound(f"There is no snapshot named {quote(name)}.")


def add_snapshot(db: Connection, name: str, actor: str) -> Change:
    if _select(db, "snapshot = ?", (name,)):
        raise Conflict(f"A snapshot named {quote(name)} exists.")
    db.execute(
        """
        INSERT INTO changes (zone, actor, operation, subject, snapshot)
        VALUES (?, ?, 'snapshot', ?, ?)
        """,
        (times.local_zone(), actor, quote(name), name),
    )
    return get_snapshot(db, name)


def drop_snapshot(db: Connection, name: str) -> None:
    db.execute("UPDATE changes SET snapshot = NULL WHERE id = ?", (get_snapshot(db, name).id,))


def prune(db: Connection, *, keep: int, before: str | None) -> int:
    """Delete old changes, up to the oldest snapshot at most, and return how many went."""
    first_kept = scalar(
        db,
        """
        SELECT coalesce(min(id), (SELECT max(id) + 1 FROM changes)) FROM (
            SELECT * FROM (SELECT id FROM changes ORDER BY id DESC LIMIT :keep)
            UNION ALL SELECT id FROM changes WHERE snapshot IS NOT NULL OR at >= :before)
        """,
        {"keep": keep, "before": before},
    )
    pruned = scalar(
        db, f"SELECT count(*) FROM changes WHERE {_COMMITTED} AND id < ?", (first_kept,)
    )
    # The newest row gives the next id, so it is only emptied.
    db.execute(
        """
        DELETE FROM change_rows WHERE change_id < :first;
        DELETE FROM changes WHERE id > 1 AND id < min(:first, (SELECT max(id) FROM changes));
        UPDATE changes SET (actor, operation, subject, undoes) = ('graphstore', 'pruned', '', NULL)
        WHERE id > 1 AND id < :first;
        """,
        {"first": first_kept},
    )
    return int(pruned)
