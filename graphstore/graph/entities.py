"""Finding, creating, changing, merging and deleting entities."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from graphstore.database import Connection, from_json, json_or_null, scalar, to_json
from graphstore.errors import Conflict, InvalidInput, UnknownEntity, quote
from graphstore.graph import facts, observations, relations, spelling
from graphstore.graph.expiry import EXPIRED_ENTITY, HOLDS_NOTHING
from graphstore.naming import is_generated_id, note_label
from graphstore.records import NO_EXTRA, NOTE_TYPE, Deleted, Entity, Observed

IS_HOLDER = f"""(entities.type = '{NOTE_TYPE}' AND EXISTS (
    SELECT 1 FROM holders WHERE holders.entity_id = entities.id))"""
LISTED = f"NOT (({IS_HOLDER} OR {EXPIRED_ENTITY}) AND {HOLDS_NOTHING})"
"""False of a holder or an expired entity that has no current fact. Only its name finds it."""
HAS_PREFIX = "entities.name BETWEEN :prefix AND :prefix || CAST(x'ff' AS TEXT)"
"""No text has that byte, so it sorts after them all."""


def read(
    db: Connection,
    *,
    names: Collection[str] | None = None,
    ids: Collection[int] | None = None,
    keys: Collection[str] | None = None,
    prefix: str = "",
    types: Collection[str] | None = None,
    without_types: Collection[str] = (),
    holders: bool = True,
    after: int = 0,
    limit: int | None = None,
    with_facts: bool = True,
    facts_each: int | None = None,
) -> list[Entity]:
    """The entities that pass every filter given, in stored order."""
    given = {"name": names, "id": ids, "key": keys, "type": types}
    filters = {column: to_json(list(v)) for column, v in given.items() if v is not None}
    conditions = "".join(f" AND {c} IN (SELECT value FROM json_each(:{c}))" for c in filters)
    if prefix:
        filters["prefix"] = prefix
        conditions += f" AND {HAS_PREFIX}"
    if without_types:
        filters["unwanted"] = to_json(list(without_types))
        conditions += " AND type NOT IN (SELECT value FROM json_each(:unwanted))"
    if not holders:
        conditions += f" AND NOT {IS_HOLDER}"
    if names is None and ids is None and keys is None:
        conditions += f" AND {LISTED}"
    rows: list[Any] = db.execute(
        f"""
        SELECT id, name, type, definition, definition_source, key, created_at, aliases, extra
        FROM entities WHERE id > :after {conditions} ORDER BY id LIMIT :limit
        """,
        {**filters, "after": after, "limit": -1 if limit is None else limit},
    ).fetchall()
    held = facts.of_entities(db, [row[0] for row in rows], facts_each) if with_facts else {}
    labelled = labels(db, [row[1] for row in rows if row[2] == NOTE_TYPE])
    return [
        Entity._make(
            (
                *row[:-2],
                tuple(map(str, from_json(row[-2]))) if row[-2] else (),
                from_json(row[-1]) if row[-1] else NO_EXTRA,
                tuple(held.get(row[1], ())),
                labelled.get(row[1]),
                None,
            )
        )
        for row in rows
    ]


def labels(db: Connection, names: Collection[str]) -> dict[str, str]:
    """For those of the names that are holders', the label of the note."""
    if not names:
        return {}
    rows: Any = db.execute(
        """SELECT note_id, title, substr(content, 1, 2000) FROM links
        CROSS JOIN observations ON observations.id = observation_id
        WHERE note_id IN (SELECT value FROM json_each(?))
          AND EXISTS (SELECT 1 FROM holders WHERE link_id = links.id)""",
        (to_json(list(names)),),
    )
    return {name: note_label(title, content) for name, title, content in rows}


def get(db: Connection, name: str, *, with_facts: bool = True) -> Entity:
    if found := read(db, names=[name], with_facts=with_facts):
        return found[0]
    raise unknown(db, name)


def exists(db: Connection, name: str) -> bool:
    return scalar(db, "SELECT 1 FROM entities WHERE name = ?", (name,)) is not None


def absent(db: Connection, names: Collection[str]) -> list[str]:
    sql = "SELECT value FROM json_each(?) WHERE value NOT IN (SELECT name FROM entities)"
    return [str(name) for (name,) in db.execute(sql, (to_json(list(names)),))]


def require(db: Connection, name: str) -> None:
    if not exists(db, name):
        raise unknown(db, name)


def unknown(db: Connection, name: str) -> UnknownEntity:
    return UnknownEntity(name, spelling.near_names(db, name))


def create(db: Connection, name: str, fields: Mapping[str, Any]) -> None:
    """`fields` maps columns of `entities` to values; None leaves a column at its default."""
    values = {"name": name, **_columns(fields)}
    marks = ", ".join("?" * len(values))
    db.execute(f"INSERT INTO entities ({', '.join(values)}) VALUES ({marks})", (*values.values(),))


def add(db: Connection, name: str, texts: Iterable[str], fields: Mapping[str, Any]) -> Observed:
    """Create an entity unless it exists, and give it the texts."""
    if created := not exists(db, name):
        create(db, name, fields)
    elif not is_generated_id(name) and labels(db, [name]):
        # The name was a note's chosen id, and is wanted for a thing. The note is now about that.
        update(db, name, {"type": "", **fields})
    return facts.add(db, name, texts, created=created)


def update(db: Connection, name: str, fields: Mapping[str, Any]) -> None:
    """Set the columns given, as in `create`. One that has the value already is not a change."""
    for column, value in _columns(fields).items():
        db.execute(
            f"UPDATE entities SET {column} = :value WHERE name = :name AND {column} IS NOT :value",
            {"name": name, "value": value},
        )


def _columns(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {
        column: json_or_null(value) if column in ("aliases", "extra") else value
        for column, value in fields.items()
        if value is not None
    }


def rename(db: Connection, name: str, new_name: str) -> None:
    """Naming a holder makes it an ordinary entity, which its note is then about."""
    old = get(db, name, with_facts=False)
    if new_name == name:
        return
    if (twin := spelling.stored_name(db, new_name, aliases=False)) != name and exists(db, twin):
        raise Conflict(f"An entity named {quote(new_name)} exists; merge the two instead.")
    update(db, name, {"type": "" if old.note_id else None, "name": new_name})


def delete(db: Connection, name: str) -> Deleted:
    deleted = Deleted(get(db, name), relations.read(db, [name]))
    outdated = [f.observation_id for f in facts.ever_held(db, name) if f.superseded_at or f.expired]
    db.execute("DELETE FROM entities WHERE name = ?", (name,))
    observations.recycle(db, outdated)  # As orphans, they would show in reads again.
    return deleted


def count_by_type(db: Connection) -> dict[str, int]:
    """Commonest first."""
    counts = f"SELECT type, count(*) FROM entities WHERE {LISTED} GROUP BY type ORDER BY 2 DESC, 1"
    return dict(db.execute(counts))


def merge(db: Connection, name: str, into: str) -> None:
    gone, kept = (get(db, each, with_facts=False) for each in (name, into))
    if gone.id == kept.id:
        raise InvalidInput(f"{quote(name)} cannot be merged into itself.")
    if kept.note_id:
        raise InvalidInput(f"{quote(into)} is a note; supersede it, or merge it into an entity.")
    old_names, old_type = ([], "") if gone.note_id else ([gone.name], gone.type)
    relations.hand_over(db, gone.name, kept.name, stated=True)
    for fact in facts.ever_held(db, gone.name):
        facts.move(db, fact, kept.name)
    db.execute("DELETE FROM entities WHERE id = ?", (gone.id,))
    if kept.definition and gone.definition not in ("", kept.definition):
        facts.add(db, kept.name, [gone.definition])
    other_key = [gone.key] if gone.key and kept.key else []
    aliases = dict.fromkeys([*kept.aliases, *old_names, *gone.aliases, *other_key])
    update(
        db,
        kept.name,
        {
            "type": kept.type or old_type,
            "definition": kept.definition or gone.definition,
            "definition_source": kept.definition_source or gone.definition_source,
            "key": kept.key or gone.key,
            "aliases": [alias for alias in aliases if alias != kept.name],
            "extra": {**gone.extra, **kept.extra},
        },
    )
