"""An entity's facts and relations, a page at a time."""

from collections.abc import Callable, Iterable
from math import ceil
from typing import Any, NamedTuple

from graphstore.database import Connection, scalar
from graphstore.graph import facts, relations
from graphstore.records import Fact

_PAGE_SIZE = 100
_SHARERS = 5


class Page(NamedTuple):
    items: list[Any]
    total: int
    number: int
    last: int


class Sharers(NamedTuple):
    """The first few other entities that hold a fact's observation."""

    names: list[str]
    more: bool


def facts_page(db: Connection, name: str, number: int | None, *, superseded: bool) -> Page:
    rows = f"""links WHERE entity_id = (SELECT id FROM entities WHERE name = :name)
        AND superseded_at {"NOTNULL" if superseded else "ISNULL"}"""
    return _page(db, facts.select, "links", rows, "position, links.id", name, number)


def relations_page(db: Connection, name: str, number: int | None) -> Page:
    rows = "relations WHERE (source = :name OR target = :name) AND retired_at IS NULL"
    order = "source <> :name, type, id"
    return _page(db, relations.select, "relations", rows, order, name, number)


def _page(
    db: Connection,
    select: Callable[[Connection, str, Any], list[Any]],
    table: str,
    rows: str,
    order: str,
    name: str,
    number: int | None,
) -> Page:
    """The page with that number, or the nearest one that exists."""
    total = scalar(db, f"SELECT count(*) FROM {rows}", {"name": name})
    if not total:
        return Page([], 0, 1, 1)
    last = ceil(total / _PAGE_SIZE)
    number = min(number or 1, last)
    # Skipping by id alone spares the skipped rows their joins.
    ids = f"SELECT id FROM {rows} ORDER BY {order} LIMIT :size OFFSET :size * (:number - 1)"
    bindings = {"name": name, "size": _PAGE_SIZE, "number": number}
    items = select(db, f"{table}.id IN ({ids}) ORDER BY {order}", bindings)
    return Page(items, total, number, last)


def sharers(db: Connection, held: Iterable[Fact]) -> dict[int, Sharers]:
    """By observation id."""
    found = {}
    for fact in held:
        rows = db.execute(
            "SELECT DISTINCT entity FROM facts WHERE observation_id = ? AND entity <> ? LIMIT ?",
            (fact.observation_id, fact.entity, _SHARERS + 1),
        )
        names = [name for (name,) in rows]
        found[fact.observation_id] = Sharers(names[:_SHARERS], len(names) > _SHARERS)
    return found
