"""Relations between names."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, Literal

from graphstore import times
from graphstore.database import Connection, from_json, scalar, to_json
from graphstore.errors import InvalidInput
from graphstore.records import NO_EXTRA, Relation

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
    return [
        Relation._make((*row[:-1], from_json(row[-1]) if row[-1] else NO_EXTRA)) for row in rows
    ]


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
        conditions.append("retired_at IS NULL")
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
    sql = f"SELECT count(*) FROM relations WHERE {_ENDS['both']} AND retired_at IS NULL"
    return int(scalar(db, sql, {"names": to_json(list(names))}))


def find(db: Connection, source: str, type: str, target: str) -> Relation | None:
    found = select(db, "source = ? AND type = ? AND target = ?", (source, type, target))
    return found[0] if found else None


def is_an_end(db: Connection, name: str) -> bool:
    sql = "SELECT EXISTS (SELECT 1 FROM relations WHERE source = :name OR target = :name)"
    return bool(scalar(db, sql, {"name": name}))


def add(
    db: Connection,
    source: str,
    type: str,
    target: str,
    *,
    note_id: str | None = None,
    extra: Mapping[str, Any] = NO_EXTRA,
) -> bool:
    """Store or revive a relation, and say whether it was not current before."""
    old = find(db, source, type, target)
    if old is None:
        db.execute(
            "INSERT INTO relations (source, type, target, note_id, extra) VALUES (?, ?, ?, ?, ?)",
            (source, type, target, note_id, to_json(extra) if extra else None),
        )
        return True
    # One that was stated outright must not come to be retired with a note that repeats it.
    stated = old.note_id is None and not old.retired_at
    new = old._replace(
        note_id=None if stated else note_id, retired_at=None, extra=extra or old.extra
    )
    if new != old:
        db.execute(
            "UPDATE relations SET retired_at = NULL, note_id = ?, extra = ? WHERE id = ?",
            (new.note_id, to_json(new.extra) if new.extra else None, old.id),
        )
    return old.retired_at is not None


def remove(db: Connection, source: str, type: str, target: str) -> bool:
    db.execute(
        "DELETE FROM relations WHERE (source, type, target) = (?, ?, ?) AND retired_at IS NULL",
        (source, type, target),
    )
    return db.changes() > 0


def retire(db: Connection, relations: Iterable[Relation]) -> None:
    db.executemany(
        "UPDATE relations SET retired_at = ? WHERE id = ? AND retired_at IS NULL",
        [(times.now(), relation.id) for relation in relations],
    )
