"""An entity's facts and relations, a page at a time."""

from collections.abc import Callable, Iterable
from math import ceil
from typing import Any, NamedTuple

from graphstore.database import Connection, scalar
from graphstore.graph import facts, relations
from graphstore.records import Entity, Fact

_PAGE_SIZE = 100
_SHARERS = 5


class Page(NamedTuple):
    items: list[Any]
    total: int
    number: int
    last: int


_NOTHING = Page([], 0, 1, 1)


class Sharers(NamedTuple):
    """The first few other entities that hold a fact's observation."""

    names: list[str]
    more: bool


def current_facts(db: Connection, entity: Entity | None, number: int | None) -> Page:
    if not entity:
        return _NOTHING
    return _page(
        facts.count(db, entity.id),
        number,
        lambda skip: facts.of_entities(db, [entity.id], _PAGE_SIZE, skip)[entity.name],
    )


def superseded_facts(db: Connection, entity: Entity | None, number: int | None) -> Page:
    if not entity:
        return _NOTHING
    held = "entity_id = ? AND superseded_at IS NOT NULL"
    newest = f"{held} ORDER BY superseded_at DESC LIMIT ? OFFSET ?"
    return _page(
        scalar(db, f"SELECT count(*) FROM links WHERE {held}", (entity.id,)),
        number,
        lambda skip: facts.select(db, newest, (entity.id, _PAGE_SIZE, skip)),
    )


def current_relations(db: Connection, name: str, number: int | None) -> Page:
    """Outgoing ones first, by type."""
    where = """(source = :name OR target = :name) AND retired_at IS NULL
        ORDER BY source <> :name, type, id LIMIT :size OFFSET :skip"""
    return _page(
        relations.count(db, [name]),
        number,
        lambda skip: relations.select(db, where, {"name": name, "size": _PAGE_SIZE, "skip": skip}),
    )


def _page(total: int, number: int | None, read_after: Callable[[int], list[Any]]) -> Page:
    """The page with that number, or the nearest one that exists."""
    if not total:
        return _NOTHING
    last = ceil(total / _PAGE_SIZE)
    number = min(number or 1, last)
    return Page(read_after((number - 1) * _PAGE_SIZE), total, number, last)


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
