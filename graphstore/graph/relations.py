"""Relations between names."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, Literal

from graphstore import times
from graphstore.database import Connection, from_json, json_or_null, scalar, to_json
from graphstore.errors import InvalidInput
from graphstore.graph.expiry import CURRENT_RELATION
from graphstore.records import NO_EXTRA, Relation, has_expired, without_lapsed

Direction = Literal["out", "in", "both"]

_AT_SOURCE = "source IN (SELECT value FROM json_each(:names))"
_AT_TARGET = "target IN (SELECT value FROM json_each(:names))"
_ENDS = {"out": _AT_SOURCE, "in": _AT_TARGET, "both": f"({_AT_SOURCE} OR {_AT_TARGET})"}


def select(db: Connection, where: str, bindings: Any = None) -> list[Relation]:
    """Relations, retired ones included, by a clause on `relations`."""
    rows: Iterable[Any] = db.execute(
        f"SELECT id, source, type, target, note_id, retired_at, extra FROM relations WHERE {where}",
        bindings,
    )
    return [Relation._make((*row, from_json(extra) or NO_EXTRA, None)) for *row, extra in rows]


def read(
    db: Connection,
    names: Collection[str] | None = None,
    *,
    direction: Direction = "both",
    types: Collection[str] | None = None,
    without_types: Collection[str] = (),
    among: bool = False,
    retired: bool = False,
    after: int = 0,
    limit: int | None = None,
) -> list[Relation]:
    """In stored order: those with an end at one of the names or, with `among`, both ends."""
    if direction not in _ENDS:
        raise InvalidInput("A direction is out, in or both.")
    # The + keeps the planner on the index of an end, instead of walking ids in order.
    conditions = ["id > :after" if names is None else "+id > :after"]
    if names is not None:
        conditions.append(f"{_AT_SOURCE} AND +{_AT_TARGET}" if among else _ENDS[direction])
    if types is not None:
        column = "type" if names is None else "+type"
        conditions.append(f"{column} IN (SELECT value FROM json_each(:types))")
    if without_types:
        conditions.append("type NOT IN (SELECT value FROM json_each(:unwanted))")
    if not retired:
        conditions.append(CURRENT_RELATION)
    return select(
        db,
        f"{' AND '.join(conditions)} ORDER BY id LIMIT :limit",
        {
            "names": to_json(list(names or ())),
            "types": to_json(list(types or ())),
            "unwanted": to_json(list(without_types)),
            "after": after,
            "limit": -1 if limit is None else limit,
        },
    )


def count(db: Connection, names: Collection[str]) -> int:
    sql = f"SELECT count(*) FROM relations WHERE {_ENDS['both']} AND {CURRENT_RELATION}"
    return int(scalar(db, sql, {"names": to_json(list(names))}))


def find(db: Connection, source: str, type: str, target: str) -> Relation | None:
    found = select(db, "source = ? AND type = ? AND target = ?", (source, type, target))
    return found[0] if found else None


def is_an_end(db: Connection, name: str) -> bool:
    sql = "SELECT EXISTS (SELECT 1 FROM relations WHERE source = :name OR target = :name)"
    return bool(scalar(db, sql, {"name": name}))


def add(
    db: Connection, source: str, type: str, target: str, *, extra: Mapping[str, Any] = NO_EXTRA
) -> bool:
    """Store or revive a relation, and say whether it was not current before."""
    old = find(db, source, type, target)
    if old is None or old.is_derived:
        _insert(db, source, type, target, extra=json_or_null(extra))
    elif old.retired_at or old.note_id or has_expired(old.extra) or (extra and extra != old.extra):
        kept = extra or without_lapsed(old.extra)
        db.execute(
            "UPDATE relations SET retired_at = NULL, note_id = NULL, extra = ? WHERE id = ?",
            (json_or_null(kept), old.id),
        )
    return old is None or old.retired_at is not None or has_expired(old.extra)


def _insert(
    db: Connection, *triple: str, extra: str | None = None, retired_at: str | None = None
) -> None:
    """It takes the place of a derived one."""
    db.execute(
        "INSERT INTO relations (source, type, target, extra, retired_at) VALUES (?, ?, ?, ?, ?)",
        (*triple, extra, retired_at),
    )


def remove(db: Connection, source: str, type: str, target: str) -> bool:
    """One that a note states is retired instead, or it would come straight back."""
    db.execute(
        """DELETE FROM relations
        WHERE (source, type, target) = (?, ?, ?) AND retired_at IS NULL AND NOT derived""",
        (source, type, target),
    )
    was_stored = db.changes() > 0
    return retire(db, source, type, target) or was_stored


def retire(db: Connection, source: str, type: str, target: str) -> bool:
    """Say whether it was current."""
    old = find(db, source, type, target)
    if old is None or old.retired_at:
        return False
    if old.is_derived:
        _insert(db, source, type, target, retired_at=times.now())
    else:
        db.execute("UPDATE relations SET retired_at = ? WHERE id = ?", (times.now(), old.id))
    return True


def hand_over(db: Connection, name: str, heir: str, *, stated: bool = False) -> None:
    """Move the stored relations of one name to another, and perhaps what notes state of it."""
    between = "(source, target) IN (VALUES (:name, :heir), (:heir, :name))"
    db.execute(
        f"""
        DELETE FROM relations WHERE source IN (:name, :heir) AND {between} AND NOT derived;
        UPDATE relations SET source = :heir WHERE source = :name AND NOT derived;
        UPDATE relations SET target = :heir WHERE target = :name AND NOT derived;
        INSERT OR IGNORE INTO statements
        SELECT note_id, iif(source = :name, :heir, source), type, iif(target = :name, :heir, target)
        FROM statements WHERE :stated AND (source = :name OR target = :name) AND NOT {between};
        """,
        {"name": name, "heir": heir, "stated": stated},
    )
