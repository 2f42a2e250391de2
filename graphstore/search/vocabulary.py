"""Word statistics: how many rows hold each term, and which terms are near one that was asked for.

Every look-up is a short walk along an index, so nothing has to be loaded or kept warm.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property
from math import log, pow
from os.path import commonprefix
from typing import Any

from graphstore.database import Connection, from_json, scalar, to_json
from graphstore.search import languages
from graphstore.search.text import NAME_MARK, has_own_stemmer, stem

EVERY_ROW = ""
"""The term whose count is the number of rows."""

Near = tuple[str, int, float]
"""A term, how many rows hold it, and from 0 to 1 how surely it stands for the word."""

_LAST = "\U0010ffff"
_LEAST_ROWS = 100  # A small store is too poor a sample to call a word common.
_SWAMPING = 1_000  # Rows, from which some stores can drown another's statistics.
_NEARBY = 6
_CLITIC = 0.85
_CUT_SHORT = 0.75
_SHORT_STEM = 0.8


class Vocabulary:
    """That of one store, or of several as if they were one."""

    def __init__(self, *stores: Connection) -> None:
        self._stores = stores

    def counts(self, terms: Iterable[str]) -> dict[str, int]:
        """How many rows hold each of the terms that are known."""
        return self._pooled(
            "SELECT term, row_count FROM json_each(?) CROSS JOIN search_vocabulary ON term = value",
            to_json(list(set(terms))),
        )

    def relatives(self, term: str, *, known: bool, english: bool) -> Iterator[Near]:
        """Terms that start the same way, and compounds: all the stemming that some languages get.

        `known` is whether the term itself is. A language with a stemmer needs less help.
        """
        stemmed = english or has_own_stemmer(term)
        least = 4 if stemmed else 3
        if variants := list(languages.with_clitics(term)):
            yield from ((other, n, _CLITIC) for other, n in self.counts(variants).items())
        if len(term) < (least if known else 3):
            return
        found = self._around(term, least)
        if len(term) >= 8 and not (stemmed and known):
            cuts = range(4, len(term) - 3)
            found |= self.counts(part for cut in cuts for part in (term[:cut], term[cut:]))
        for other, row_count in found.items():
            if not known and other.startswith(term):  # The word may be cut short.
                yield other, row_count, max(_CUT_SHORT, _likeness(term, other, 3))
            elif likeness := _likeness(term, other, least):
                yield other, row_count, likeness

    def corrections(self, term: str, letters: int) -> Iterator[Near]:
        """What a word of so many letters may be a typo for. Four letters in five must fit."""
        for other, row_count in self.misspelt_as(term, 2 if len(term) > 9 else 1).items():
            if max(letters, len(other)) >= 5:
                # Short stems lie close together: "cofee" is as near to code as to coffee.
                yield other, row_count, 1.0 if len(other) >= 5 else _SHORT_STEM

    def misspelt_as(self, term: str, edits: int) -> dict[str, int]:
        """The closest terms within so many edits, with their counts. Digits are never typos."""
        mark = NAME_MARK if term.startswith(NAME_MARK) else ""
        # One slip, even a swap, leaves one of the two halves around the middle letter as it was.
        half = len(mark) + min(max((len(term) - len(mark) - 1) // 2, 1), 4)
        sql = """
            SELECT json_group_array(term) FROM (
                SELECT term FROM search_vocabulary
                WHERE term >= ?1 AND term < ?1 || ?3 AND length(term) BETWEEN ?4 AND ?5
                UNION ALL
                SELECT term FROM search_vocabulary
                WHERE backwards >= ?2 AND backwards < ?2 || ?3 AND length(term) BETWEEN ?4 AND ?5)
        """
        given = (term[:half], _backwards(term)[:half], _LAST, len(term) - edits, len(term) + edits)
        nearby = [each for db in self._stores for each in from_json(scalar(db, sql, given))]
        if not nearby:
            return {}
        from rapidfuzz import distance, process

        close = process.extract(
            term, nearby, scorer=distance.OSA.distance, score_cutoff=edits, limit=4 * _NEARBY
        )
        close = [each for each in close if each[0] != term and _digits(each[0]) == _digits(term)]
        return self.counts(t for t, away, _ in close if away == close[0][1]) if close else {}

    def _around(self, term: str, letters: int) -> dict[str, int]:
        """The nearest terms that share its first letters, and some that end with all of it."""
        return self._pooled(
            f"""
            SELECT * FROM (SELECT term, row_count FROM search_vocabulary
                           WHERE term > ?1 AND term < ?2 || ?4 ORDER BY term LIMIT {2 * _NEARBY})
            UNION
            SELECT * FROM (SELECT term, row_count FROM search_vocabulary
                           WHERE term < ?1 AND term >= ?2 ORDER BY term DESC LIMIT {_NEARBY})
            UNION
            SELECT * FROM (SELECT term, row_count FROM search_vocabulary
                           WHERE length(?1) >= 5 AND backwards > ?3 AND backwards < ?3 || ?4
                           LIMIT {_NEARBY})
            """,
            *(term, term[:letters], _backwards(term), _LAST),
        )

    def _pooled(self, sql: str, *bindings: str) -> dict[str, int]:
        counts: dict[str, int] = {}
        least: dict[str, int] = {}
        for place, db in enumerate(self._stores):
            found: Iterable[Any] = db.execute(sql, bindings)
            for term, row_count in found:
                counts[term] = counts.get(term, 0) + row_count
                if term and len(self._stores) > 1:
                    least[term] = max(least.get(term, 0), self.as_pooled(row_count, place))
        return {term: max(row_count, least.get(term, 0)) for term, row_count in counts.items()}

    def as_pooled(self, row_count: int, place: int = 0) -> int:
        """How many rows of all the stores make a term as common as this many of one store do.

        Without it, a large store on other subjects would make a small one's every word seem rare.
        """
        if len(self._stores) == 1 or (total := sum(self._totals)) < _SWAMPING:
            return row_count
        smoothed, own = total + _LEAST_ROWS + 1, rarity(row_count, self._totals[place])
        return max(row_count, round(smoothed / pow(smoothed / 1.5, own) - 0.5))

    @cached_property
    def _totals(self) -> list[int]:
        return [Vocabulary(db).counts([EVERY_ROW]).get(EVERY_ROW, 1) for db in self._stores]


@cache
def light_terms() -> frozenset[str]:
    """Those that are common in any talk, however rare in a store."""
    return frozenset(map(stem, languages.LIGHT_WORDS))


def rarity(row_count: float, row_total: int) -> float:
    """Inverse document frequency, with 1 for a word in one row, or in none."""
    total = row_total + _LEAST_ROWS + 1
    return log(total / (min(max(row_count, 1), row_total) + 0.5)) / log(total / 1.5)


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


def agrees(db: Connection, expected: Counter[str]) -> bool:
    stored: Iterable[Any] = db.execute("SELECT * FROM search_vocabulary")
    right = [(end, n) == (_backwards(term), expected.get(term)) for term, end, n in stored]
    return all(right) and len(right) == len(expected)


def _likeness(term: str, other: str, least: int) -> float:
    """How much of each the two share. It takes a letter more if neither holds the other."""
    shorter, longer = (term, other) if len(term) < len(other) else (other, term)
    shared = len(shorter if longer.endswith(shorter) else commonprefix([term, other]))  # noqa: RUF071
    if shared < (least if shared == len(shorter) else max(least + 1, 0.6 * len(shorter))):
        return 0.0
    return float(shared / (len(term) * len(other)) ** 0.5)


def _digits(term: str) -> list[str]:
    return list(filter(str.isdigit, term))


def _backwards(term: str) -> str:
    return NAME_MARK + term[:0:-1] if term.startswith(NAME_MARK) else term[::-1]
