"""Choosing and placing an entity's neighbours: what points at it left, what it points at right.

Two columns never overlap or cross, however many neighbours there are to choose from.
"""

import zlib
from typing import Any, NamedTuple

from graphstore.database import Connection, from_json

_ROWS = 10
_ROW_HEIGHT = 54
_HUES = (235, 150, 30, 275, 350, 180, 50, 315, 100, 205, 12)

# Taking turns among the relation types keeps a rare one from being crowded out by a common one.
_NEIGHBOURS = """
    WITH edges AS (
        SELECT {far} AS name, type, row_number() OVER (PARTITION BY type ORDER BY id) AS turn
        FROM relations WHERE {near} = :name AND retired_at IS NULL AND {wanted}
    ), chosen AS (
        SELECT name, json_group_array(type) AS types, min(type) AS first, count(*) OVER () AS total
        FROM edges GROUP BY name ORDER BY min(turn), first LIMIT :rows
    )
    SELECT name, entities.type, types, total FROM chosen LEFT JOIN entities USING (name)
    ORDER BY first, name
"""
# A relation from an entity to itself is drawn once, on the right.
_INCOMING = _NEIGHBOURS.format(near="target", far="source", wanted="source <> target")
_OUTGOING = _NEIGHBOURS.format(near="source", far="target", wanted="true")


class Neighbour(NamedTuple):
    name: str
    type: str | None
    """None if no entity has the name."""
    relation_types: list[str]
    y: int
    """From the centre's level to the middle of its box."""


class Column(NamedTuple):
    neighbours: list[Neighbour]
    left_out: int


class Picture(NamedTuple):
    incoming: Column
    outgoing: Column
    height: int


def lay_out(db: Connection, name: str) -> Picture:
    incoming, outgoing = _column(db, _INCOMING, name), _column(db, _OUTGOING, name)
    rows = max(len(incoming.neighbours), len(outgoing.neighbours))
    return Picture(incoming, outgoing, rows * _ROW_HEIGHT)


def _column(db: Connection, sql: str, name: str) -> Column:
    rows: list[Any] = db.execute(sql, {"name": name, "rows": _ROWS}).fetchall()
    top = -(len(rows) - 1) * _ROW_HEIGHT // 2
    neighbours = [
        Neighbour(other, type, from_json(types), top + place * _ROW_HEIGHT)
        for place, (other, type, types, _) in enumerate(rows)
    ]
    return Column(neighbours, rows[0][-1] - len(rows) if rows else 0)


def hue(type: str) -> int:
    """An entity type has the same colour on every page."""
    return _HUES[zlib.crc32(type.encode()) % len(_HUES)]
