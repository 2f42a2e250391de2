"""What relations add to a search: a matching type lifts its ends, and neighbours follow hits."""

from collections.abc import Iterable
from typing import Any

from graphstore.database import Connection, to_json
from graphstore.graph import relations
from graphstore.records import Relation
from graphstore.search import rows
from graphstore.search.matches import Matches

_TYPES = 3
_ANCHORS = 3
_LOOKED_AT = 2_000  # Of a hub's relations.

_ENDS = """
    SELECT (SELECT id FROM entities WHERE name = source),
           (SELECT id FROM entities WHERE name = target)
"""
_TYPE = "type = (SELECT type FROM search_relation_types WHERE id = :type) AND retired_at IS NULL"


def lifts(db: Connection, matches: Matches, leaders: list[int], limit: int) -> dict[int, float]:
    """The value of the query's words that each entity gets through a relation whose type matches.

    In "who manages Billing", the far end of Billing's `manages` gets both words. Only if the
    query names no end do all relations of the type count.
    """

    def value(row: int, besides: int | None = None) -> float:
        return sum(each[row].value for each in matches.held if row in each and besides not in each)

    lifted: dict[int, float] = {}
    for row in sorted(matches.relation_types(), key=value, reverse=True)[:_TYPES]:
        given = {"type": row - rows.RELATION_TYPE, "limit": limit}
        worth = {}
        for anchor in [e for e in leaders if value(rows.NAME + e, row)][:_ANCHORS]:
            for end in _ends_at(db, given | {"anchor": anchor}):
                worth[end] = value(row) + (value(rows.NAME + anchor, row) if end != anchor else 0)
        if not worth:
            sql = f"{_ENDS} FROM relations WHERE {_TYPE} ORDER BY id DESC LIMIT (:limit + 1) / 2"
            worth = dict.fromkeys(_existing(db.execute(sql, given)), value(row))
        lifted |= {end: max(amount, lifted.get(end, 0)) for end, amount in worth.items()}
    return lifted


def _ends_at(db: Connection, given: dict[str, int]) -> list[int]:
    at = f"(SELECT name FROM entities WHERE id = :anchor) LIMIT {_LOOKED_AT}"
    sql = f"""
        {_ENDS} FROM (SELECT * FROM (SELECT * FROM relations WHERE source = {at})
                      UNION ALL SELECT * FROM (SELECT * FROM relations WHERE target = {at}))
        WHERE {_TYPE} LIMIT :limit
    """
    return _existing(db.execute(sql, given))


def _existing(pairs: Iterable[Any]) -> list[int]:
    return [end for pair in pairs for end in pair if end is not None]


def around(db: Connection, name: str, limit: int) -> list[Relation]:
    """Some of the current relations at a name, without reading all of a hub's."""
    some = "SELECT id FROM (SELECT id FROM relations WHERE {} = ?1 AND retired_at IS NULL LIMIT ?2)"
    where = f"id IN ({some.format('source')} UNION {some.format('target')})"
    return relations.select(db, where, (name, limit))


def ids_of(db: Connection, names: Iterable[str]) -> list[int]:
    sql = "SELECT entities.id FROM json_each(?) CROSS JOIN entities ON name = value"
    return [entity for (entity,) in db.execute(sql, (to_json(list(names)),))]
