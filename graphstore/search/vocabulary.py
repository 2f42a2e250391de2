"""The terms in a store: how common each is, and which are near one that was asked for.

Every look-up is a short walk along an index, so nothing has to be loaded or kept warm.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from graphstore.database import Connection, from_json, scalar, to_json
from graphstore.search.words import NAME_MARK

EVERY_ROW = ""
"""The term whose count is the number of rows."""

_LAST = "\U0010ffff"
_NEARBY = 6


def adjust(db: Connection, change: Mapping[str, int]) -> None:
    db.executemany(
        """
        INSERT INTO search_vocabulary VALUES (?, ?, ?)
        ON CONFLICT DO UPDATE SET row_count = row_count + excluded.row_count
        """,
        [(term, _backwards(term), change[term]) for term in sorted(change) if change[term]],
    )
    db.executemany(
        "DELETE FROM search_vocabulary WHERE term = ? AND row_count <= 0",
        [(term,) for term, by in change.items() if by < 0],
    )


def agrees(db: Connection, expected: Mapping[str, int]) -> bool:
    stored: Iterable[Any] = db.execute("SELECT * FROM search_vocabulary")
    right = [(end, n) == (_backwards(term), expected.get(term)) for term, end, n in stored]
    return all(right) and len(right) == len(expected)


def counts(db: Connection, terms: Iterable[str]) -> dict[str, int]:
    """How many rows hold each of the terms that the store has."""
    sql = "SELECT term, row_count FROM json_each(?) CROSS JOIN search_vocabulary ON term = value"
    return dict(db.execute(sql, (to_json(list(terms)),)))


def row_total(db: Connection) -> int:
    return counts(db, [EVERY_ROW]).get(EVERY_ROW, 0)


def starting_like(db: Connection, term: str, letters: int) -> dict[str, int]:
    """The nearest terms in alphabetical order that share the first letters, with their counts."""
    start = term[:letters]
    found = db.execute(
        f"""
        SELECT * FROM (SELECT term, row_count FROM search_vocabulary
                       WHERE term > ?1 AND term < ?3 ORDER BY term LIMIT {2 * _NEARBY})
        UNION ALL
        SELECT * FROM (SELECT term, row_count FROM search_vocabulary
                       WHERE term < ?1 AND term >= ?2 ORDER BY term DESC LIMIT {_NEARBY})
        """,
        (term, start, start + _LAST),
    )
    return dict(found)


def ending_with(db: Connection, term: str) -> dict[str, int]:
    end = _backwards(term)
    sql = "SELECT term, row_count FROM search_vocabulary WHERE backwards > ? AND backwards < ?"
    return dict(db.execute(f"{sql} LIMIT {_NEARBY}", (end, end + _LAST)))


def misspelt_as(db: Connection, term: str, edits: int) -> dict[str, int]:
    """The closest terms within so many edits, with their counts. Digits are never typos."""
    mark = NAME_MARK if term.startswith(NAME_MARK) else ""
    # One slip, even a swap, leaves one of the two halves around the middle letter as it was.
    half = min(max((len(term) - len(mark) - 1) // 2, 1), 4)
    start, end = term[: len(mark) + half], _backwards(term)[: len(mark) + half]
    nearby = scalar(
        db,
        """
        SELECT json_group_array(term) FROM (
            SELECT term FROM search_vocabulary
            WHERE term >= ?1 AND term < ?1 || ?3 AND length(term) BETWEEN ?4 AND ?5
            UNION ALL
            SELECT term FROM search_vocabulary
            WHERE backwards >= ?2 AND backwards < ?2 || ?3 AND length(term) BETWEEN ?4 AND ?5)
        """,
        (start, end, _LAST, len(term) - edits, len(term) + edits),
    )
    if nearby == "[]":
        return {}
    from rapidfuzz import distance, process

    close = process.extract(
        term, from_json(nearby), scorer=distance.OSA.distance, score_cutoff=edits, limit=4 * _NEARBY
    )
    digits = _digits(term)
    close = [each for each in close if each[0] != term and _digits(each[0]) == digits]
    return counts(db, [other for other, away, _ in close if away == close[0][1]]) if close else {}


def _digits(term: str) -> list[str]:
    return list(filter(str.isdigit, term))


def _backwards(term: str) -> str:
    return NAME_MARK + term[:0:-1] if term.startswith(NAME_MARK) else term[::-1]
