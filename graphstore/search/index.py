"""Keeping the ranker's index in step with the rows, checking it, and making it again."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import Any

import apsw

from graphstore.database import Connection, from_json, scalar, to_json
from graphstore.search import rows, vectors, vocabulary, words
from graphstore.wording import count

_BATCH_ROWS = 10_000
_PIECE = 10_000  # Characters.
_BATCH_CHARACTERS = 2_000_000
_TERMS_HELD = 250_000  # Counts that wait in memory, so that a common term is written seldom.
_INDEXES = {"search_words": "terms", "search_trigrams": "lowered"}
_FULL_TEXT_TABLES = ("facts_fts", "entities_fts", *_INDEXES)
_LISTED = "id IN (SELECT value FROM json_each(?))"

Row = tuple[int, str, str]
Unindexed = dict[int, tuple[str, str]]


class _Analyser:
    """Makes rows of the index. It remembers words, since most of them come again."""

    def __init__(self) -> None:
        self._terms = lru_cache(maxsize=1 << 17)(words.terms)

    def batches(self, db: Connection, ids: list[int]) -> Iterator[list[Row]]:
        batch: list[Row] = []
        size = 0
        for row, text in rows.texts(db, to_json(ids)):
            terms = self._of_piece(text) if len(text) <= _PIECE else self._of_document(text)
            if row < rows.ABOUT:
                terms = " ".join([terms, *map(words.name_term, text.split(rows.BREAK))])
            batch.append((row, terms, words.lowered(text)))
            size += len(text)
            if size > _BATCH_CHARACTERS:
                yield batch
                batch, size = [], 0
        yield batch

    def _of_piece(self, text: str) -> str:
        # Only spaced text repeats itself, and sentences of Chinese would clog the memory.
        spaced = text.isascii() or text.count(" ") * 20 > len(text)
        return " ".join(map(self._terms if spaced else words.terms, text.split()))

    def _of_document(self, text: str) -> str:
        """Ranking reads only the start in order, so the rest needs each term once."""
        pieces = re.finditer(rf"(?s).{{1,{_PIECE}}}(?:\s|\Z)|.{{{_PIECE}}}", text)
        start = self._of_piece(next(pieces)[0])
        rest = dict.fromkeys(t for piece in pieces for t in self._of_piece(piece[0]).split())
        return " ".join([start, *rest])


def is_stale(db: Connection) -> bool:
    return bool(scalar(db, "SELECT EXISTS (SELECT 1 FROM search_stale)"))


def unindexed(db: Connection) -> Unindexed:
    """The terms and lowered text of the first stale rows, for a search that could not write them.

    A row that no longer exists has neither.
    """
    if not (ids := _next_stale(db)):
        return {}
    made = {row: (terms, text) for row, terms, text in next(_Analyser().batches(db, ids))}
    return dict.fromkeys(rows.with_fields(ids), ("", "")) | made


def catch_up(db: Connection) -> None:
    """Index what the triggers have marked, in a write."""
    analyser = _Analyser()
    change: Counter[str] = Counter()
    done = 0
    while ids := _next_stale(db):
        _remove(db, rows.with_fields(ids), change)
        for batch in analyser.batches(db, ids):
            _add(db, batch, change)
            if len(change) > _TERMS_HELD:
                vocabulary.adjust(db, change)
                change.clear()
        vectors.enqueue(db, ids)
        db.execute("DELETE FROM search_stale WHERE id <= ?", (ids[-1],))
        done += len(ids)
    vocabulary.adjust(db, change)
    # Each piece of an index costs every query a look-up. Merging pays after a large load.
    if done >= 500 and done * 4 > vocabulary.row_total(db):
        _command(db, _INDEXES, "optimize")


def _next_stale(db: Connection) -> list[int]:
    found = db.execute("SELECT id FROM search_stale ORDER BY id LIMIT ?", (_BATCH_ROWS,))
    return [row for (row,) in found]


def _remove(db: Connection, ids: list[int], change: Counter[str]) -> None:
    old: Iterable[Any] = db.execute(
        f"SELECT id, terms FROM search_rows WHERE {_LISTED}", (to_json(ids),)
    )
    found = []
    for row, terms in old:
        found.append(row)
        change.subtract(_counted([terms]))
    if not found:
        return
    listed = (to_json(found),)
    for index, column in _INDEXES.items():
        db.execute(
            f"""
            INSERT INTO {index} ({index}, rowid, {column})
            SELECT 'delete', id, {column} FROM search_rows WHERE {_LISTED}
            """,
            listed,
        )
    db.execute(f"DELETE FROM search_rows WHERE {_LISTED}", listed)
    vectors.discard(db, _LISTED, listed)


def _add(db: Connection, batch: list[Row], change: Counter[str]) -> None:
    batch.sort()  # FTS5 writes out a new piece whenever an id is lower than the last.
    db.executemany("INSERT INTO search_rows VALUES (?, ?, ?)", batch)
    listed = (to_json([row for row, _, _ in batch]),)
    for index, column in _INDEXES.items():
        db.execute(
            f"INSERT INTO {index} (rowid, {column}) SELECT id, {column} FROM search_rows "
            f"WHERE {_LISTED}",
            listed,
        )
    change.update(_counted([terms for _, terms, _ in batch]))


def _counted(term_lists: list[str]) -> Iterator[str]:
    """Each term once for each row that holds it, and the term that counts rows."""
    every_row = [vocabulary.EVERY_ROW] * len(term_lists)
    return chain(every_row, chain.from_iterable(map(set, map(str.split, term_lists))))


def _command(db: Connection, tables: Iterable[str], command: str) -> None:
    for table in tables:
        db.execute(f"INSERT INTO {table} ({table}) VALUES (?)", (command,))


def rebuild(db: Connection) -> None:
    """Make everything again from the rows. Only the vectors of unchanged text are kept."""
    stale = from_json(scalar(db, "SELECT json_group_array(id) FROM search_stale"))
    vectors.discard(db, _LISTED, (to_json(rows.with_fields(stale)),))
    db.execute(
        f"""
        DELETE FROM search_rows;
        DELETE FROM search_vocabulary;
        DELETE FROM search_relation_types WHERE type NOT IN (SELECT type FROM relations);
        INSERT OR IGNORE INTO search_relation_types (type) SELECT DISTINCT type FROM relations;
        DELETE FROM search_stale;
        INSERT INTO search_stale {rows.EVERY_SOURCE};
        """
    )
    _command(db, _FULL_TEXT_TABLES, "rebuild")
    catch_up(db)
    vectors.discard(db, "id NOT IN (SELECT id FROM search_rows)")


def problems(db: Connection) -> list[str]:
    """Each way in which the derived data differs from the rows. FTS5 checks only in a write."""
    catch_up(db)
    found = []
    for table in _FULL_TEXT_TABLES:
        try:
            db.execute(f"INSERT INTO {table} ({table}, rank) VALUES ('integrity-check', 1)")
        except apsw.CorruptError:
            found.append(f"The full-text index {table} does not match its rows.")
    wrong, counts = _compare_rows(db)
    if wrong:
        found.append(f"The search index is wrong about {count(wrong, 'text')}.")
    if not vocabulary.agrees(db, counts):
        found.append("The search vocabulary does not match the stored words.")
    indexed, used = "SELECT type FROM search_relation_types", "SELECT type FROM relations"
    if scalar(db, f"SELECT EXISTS ({indexed} EXCEPT {used}) OR EXISTS ({used} EXCEPT {indexed})"):
        found.append("The search index does not have the right types of relation.")
    return found + vectors.problems(db)


def _compare_rows(db: Connection) -> tuple[int, Counter[str]]:
    """How many rows are wrong, missing or spare, and what the vocabulary should be."""
    analyser = _Analyser()
    counts: Counter[str] = Counter()
    wrong = present = 0
    sources = sorted(row for (row,) in db.execute(rows.EVERY_SOURCE))
    for start in range(0, len(sources), _BATCH_ROWS):
        for batch in analyser.batches(db, sources[start : start + _BATCH_ROWS]):
            listed = (to_json([row for row, _, _ in batch]),)
            stored = set(db.execute(f"SELECT * FROM search_rows WHERE {_LISTED}", listed))
            wrong += len(set(batch) - stored)
            present += len(stored)
            counts.update(_counted([terms for _, terms, _ in batch]))
    return wrong + scalar(db, "SELECT count(*) FROM search_rows") - present, counts
