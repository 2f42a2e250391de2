"""The store's rows, in the words of pages."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from graphstore.database import Connection, from_json, to_json
from graphstore.formats import moments
from graphstore.formats.paths import Page
from graphstore.records import Triple, is_holder

Columns = dict[str, str]
"""The column for each key of a page."""

LINK: Columns = {
    **{key: key for key in ("role", "title", "kind", "tags", "confidence", "source")},
    **{key: key for key in ("transient", "superseded_by", "extra")},
    "created": "created_at",
    "superseded": "superseded_at",
}
OBSERVATION: Columns = {"text": "content", "updated": "updated_at", "text_extra": "extra"}
ENTITY: Columns = {key: key for key in ("type", "key", "aliases", "extra")} | {
    "text": "definition",
    "source": "definition_source",
}
RELATION: Columns = {"retired": "retired_at", "note": "note_id", "extra": "extra"}

TIMES = ("created", "updated", "superseded", "retired")
_JSON = ("tags", "aliases", "extra", "text_extra")
_READERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("tags", "aliases"), lambda value: list(map(str, from_json(value)))),
    **dict.fromkeys(("extra", "text_extra"), from_json),
    **dict.fromkeys(TIMES, moments.utc),
    "transient": bool,
}


class Link(NamedTuple):
    id: int
    entity_id: int
    observation_id: int
    position: int
    note_id: str | None
    entity: str
    entity_type: str
    page: Page

    @property
    def is_turn(self) -> bool:
        return "role" in self.page and self.note_id is None

    @property
    def is_free_standing(self) -> bool:
        return is_holder(self.entity_type, self.entity, self.note_id)


def links(db: Connection, where: str, *bindings: Any) -> list[Link]:
    """In each entity's order."""
    columns = [f"links.{c}" for c in LINK.values()]
    columns += [f"observations.{c}" for c in OBSERVATION.values()]
    rows: Any = db.execute(
        f"""SELECT links.id, entity_id, observation_id, position, note_id, name, type,
                   {", ".join(columns)}
        FROM links CROSS JOIN entities ON entities.id = entity_id
        CROSS JOIN observations ON observations.id = observation_id
        WHERE {where} ORDER BY +entity_id, position, links.id""",
        bindings,
    )
    keys = [*LINK, *OBSERVATION]
    return [Link._make((*row[:7], _page(keys, row[7:]))) for row in rows]


def entities(db: Connection, where: str, *bindings: Any) -> dict[int, tuple[str, Page]]:
    rows: Any = db.execute(
        f"SELECT id, name, {', '.join(ENTITY.values())} FROM entities WHERE {where}", bindings
    )
    return {
        id: (
            name,
            {k: v for k, v in _page(list(ENTITY), rest).items() if v or k in ("key", "source")},
        )
        for id, name, *rest in rows
    }


def relations(db: Connection, where: str, *bindings: Any) -> dict[Triple, Page]:
    """Those that somebody stored. Derived ones are never in a file."""
    rows: Any = db.execute(
        f"""SELECT source, type, target, {", ".join(RELATION.values())} FROM relations
        WHERE NOT derived AND {where} ORDER BY +id""",
        bindings,
    )
    return {row[:3]: _page(list(RELATION), row[3:]) for row in rows}


def _page(keys: list[str], values: Any) -> Page:
    page = {}
    for key, value in zip(keys, values, strict=True):
        if value is not None and key in _READERS:
            value = _READERS[key](value) or None
        if value is not None:
            page[key] = value
    return page


def values(columns: Columns, page: Page) -> dict[str, Any]:
    """By column, with the defaults of those that cannot be NULL."""
    defaults = {"transient": 0, "type": "", "definition": ""}
    return {
        column: to_json(page[key])
        if key in _JSON and key in page
        else page.get(key, defaults.get(column))
        for key, column in columns.items()
    }


def insert(db: Connection, table: str, given: dict[str, Any]) -> int:
    marks = ", ".join("?" * len(given))
    db.execute(f"INSERT INTO {table} ({', '.join(given)}) VALUES ({marks})", [*given.values()])
    return db.last_insert_rowid()


def update(db: Connection, table: str, row_id: int, given: dict[str, Any]) -> None:
    columns, marks = ", ".join(given), ", ".join(f":{column}" for column in given)
    db.execute(
        f"""UPDATE {table} SET ({columns}) = ({marks})
        WHERE id = :id AND ({columns}) IS NOT ({marks})""",
        given | {"id": row_id},
    )


@contextmanager
def unlogged(db: Connection, table: str, row_id: int) -> Iterator[None]:
    """For an update that only tidies a row. In the log, it would stand in the way of undo."""
    logged = """FROM change_rows
        WHERE change_id = (SELECT max(id) FROM changes) AND table_name = ? AND row_id = ?"""
    was_logged = db.execute(f"SELECT 1 {logged}", (table, row_id)).fetchall()
    yield
    if not was_logged:
        db.execute(f"DELETE {logged}", (table, row_id))
