"""The rows of the index: what each stands for, and keeping them in step with the store.

The migrations give the layout of their ids.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import apsw

from graphstore.database import Connection, from_json, scalar, to_json
from graphstore.graph import documents
from graphstore.graph.entities import IS_HOLDER
from graphstore.search import text, vocabulary
from graphstore.validation import without_surrogates
from graphstore.wording import count

SPAN = 1 << 32
NAME, ABOUT, SOURCE, RELATION_TYPE = (field * SPAN for field in (-4, -3, -2, -1))
"""Add an entity's id, or a relation type's, to get the id of its row."""
CORE = 0

BREAK = "\x1f"
"""Stands between the parts of a row's text, so that no substring runs across two."""


SPEAKER = "iif(role NOTNULL, coalesce(links.extra ->> 'name', links.extra ->> 'speaker') || '', '')"

EVERY_SOURCE = f"""
    SELECT {NAME} + id AS id FROM entities UNION ALL SELECT {CORE}
    UNION ALL SELECT {RELATION_TYPE} + id FROM search_relation_types
    UNION ALL SELECT entity_id << 32 | id FROM links WHERE superseded_at IS NULL
"""


_BATCH_ROWS = 10_000
_BATCH_CHARACTERS = 2_000_000
_TERMS_HELD = 250_000  # Counts that wait in memory, so that a common term is written seldom.
_INDEXES = {"search_words": "terms", "search_trigrams": "lowered"}
_FULL_TEXT_TABLES = ("facts_fts", "entities_fts", *_INDEXES)
_LISTED = "id IN (SELECT value FROM json_each(?))"


Row = tuple[int, str, str]
Unindexed = dict[int, tuple[str, str]]
Renew = Callable[[Connection, list[int], list[int]], None]
"""Told which rows have another text or are gone, and which were written."""


class Source(NamedTuple):
    """What a row is made from."""

    id: int
    body: str
    labels: tuple[str, ...] = ()
    """A fact's title and tags, or a name's aliases."""
    traits: str = ""
    """Words that find a fact but are no part of its text: its kind, and who said it."""
    heading: str = ""
    """The name of its entity."""


def entity_of(row: int) -> int:
    return row // SPAN if row > 0 else row % SPAN


def link_of(row: int) -> int:
    return row % SPAN


def entity_sql(row: str) -> str:
    """`entity_of` for a column."""
    return f"iif({row} > 0, {row} >> 32, {row} & {SPAN - 1})"


def with_fields(ids: list[int]) -> list[int]:
    """The ids, and for each name the other fields of its entity."""
    names = [row - NAME for row in ids if row < ABOUT]
    return [*ids, *(field + entity for field in (ABOUT, SOURCE) for entity in names)]


def sources(db: Connection, ids: Collection[int]) -> Iterator[Source]:
    """Each row that should exist, for ids as `search_stale` has them.

    A holder's name is only its note's id, so it has no rows of its own.
    """
    listed = (to_json(list(ids)),)
    found: Iterator[Any] = db.execute(
        f"""
        SELECT entities.id, name, aliases, entities.type, definition, definition_source
        FROM json_each(?) CROSS JOIN entities ON entities.id = value - {NAME}
        WHERE value < {ABOUT} AND NOT {IS_HOLDER}
        """,
        listed,
    )
    for entity, name, aliases, kind, definition, source in found:
        yield Source(NAME + entity, name, _listed(aliases))
        yield Source(ABOUT + entity, kind + BREAK + definition, heading=name)
        if source:
            yield Source(SOURCE + entity, source)
    found = db.execute(
        f"""
        SELECT value, types.type FROM json_each(?)
        CROSS JOIN search_relation_types AS types ON types.id = value - {RELATION_TYPE}
        WHERE value BETWEEN {RELATION_TYPE} AND 0
        """,
        listed,
    )
    yield from (Source(*row) for row in found)
    if CORE in ids and (core := documents.read(db, documents.CORE)):
        yield Source(CORE, core)
    found = db.execute(
        f"""
        SELECT value, content, title, tags, coalesce(nullif(kind, 'note'), {SPEAKER}, ''),
               iif(role NOTNULL OR {IS_HOLDER}, '', name)
        FROM json_each(?)
        CROSS JOIN links ON links.id = value & {SPAN - 1} AND entity_id = value >> 32
        CROSS JOIN observations ON observations.id = observation_id
        CROSS JOIN entities ON entities.id = entity_id
        WHERE value > 0 AND superseded_at IS NULL
        """,
        listed,
    )
    for row, content, title, tags, traits, name in found:
        labels = (title, *_listed(tags)) if title else _listed(tags)
        yield Source(row, content, labels, traits, name)


def _listed(array: str | None) -> tuple[str, ...]:
    return tuple(without_surrogates(str(each)) for each in from_json(array)) if array else ()


def _batches(db: Connection, ids: list[int]) -> Iterator[list[Row]]:
    """The rows of the index for these ids."""
    batch: list[Row] = []
    size = 0
    for source in sources(db, ids):
        whole = BREAK.join([source.body, *source.labels])
        batch.append((source.id, _terms(source), text.lowered(whole)))
        size += len(whole)
        if size > _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    yield batch


def _terms(source: Source) -> str:
    """A line for each passage. The title and tags of a text are true of all its passages."""
    shared = " ".join([*source.labels, source.traits])
    terms = "\n".join([text.terms(f"{part} {shared}") for part in text.passages(source.body)])
    if source.id < ABOUT:
        return " ".join([terms, *map(text.name_term, [source.body, *source.labels])])
    return terms


def is_stale(db: Connection) -> bool:
    return bool(scalar(db, "SELECT EXISTS (SELECT 1 FROM search_stale)"))


def unindexed(db: Connection) -> Unindexed:
    """The terms and lowered text of the first stale rows, for a search that could not write them.

    A row that no longer exists has neither.
    """
    if not (ids := _next_stale(db)):
        return {}
    made = {row: (terms, lowered) for row, terms, lowered in next(_batches(db, ids))}
    return dict.fromkeys(with_fields(ids), ("", "")) | made


def catch_up(db: Connection, renew: Renew) -> None:
    """Index what the triggers have marked, in a write."""
    change: Counter[str] = Counter()
    done = 0
    while ids := _next_stale(db):
        before = _remove(db, with_fields(ids), change)
        for batch in _batches(db, ids):
            _add(db, batch, change)
            for row, _, lowered in batch if before else ():
                if before.get(row) == hash(lowered):
                    del before[row]
            if len(change) > _TERMS_HELD:
                vocabulary.adjust(db, change)
                change.clear()
        renew(db, list(before), with_fields(ids))
        db.execute("DELETE FROM search_stale WHERE id <= ?", (ids[-1],))
        done += len(ids)
    vocabulary.adjust(db, change)
    # Each piece of an index costs every query a look-up. Merging pays after a large load.
    if done >= 500 and done * 4 > scalar(db, "SELECT count(*) FROM search_rows"):
        _command(db, _INDEXES, "optimize")


def _next_stale(db: Connection) -> list[int]:
    found = db.execute("SELECT id FROM search_stale ORDER BY id LIMIT ?", (_BATCH_ROWS,))
    return [row for (row,) in found]


def _remove(db: Connection, ids: list[int], change: Counter[str]) -> dict[int, int]:
    """Returns a hash of each text, to tell whether its vectors still hold."""
    old: Iterable[Any] = db.execute(f"SELECT * FROM search_rows WHERE {_LISTED}", (to_json(ids),))
    found = {}
    for row, terms, lowered in old:
        found[row] = hash(lowered)
        change.subtract(_counted([terms]))
    if not found:
        return {}
    listed = (to_json(list(found)),)
    for index, column in _INDEXES.items():
        db.execute(
            f"""
            INSERT INTO {index} ({index}, rowid, {column})
            SELECT 'delete', id, {column} FROM search_rows WHERE {_LISTED}
            """,
            listed,
        )
    db.execute(f"DELETE FROM search_rows WHERE {_LISTED}", listed)
    return found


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


def drop_deleted(db: Connection) -> None:
    """A full-text index keeps the words of deleted rows until its pieces are merged."""
    _command(db, _FULL_TEXT_TABLES, "optimize")


def rebuild(db: Connection, renew: Renew) -> None:
    """Make everything again from the stored rows."""
    stale = from_json(scalar(db, "SELECT json_group_array(id) FROM search_stale"))
    renew(db, with_fields(stale), [])
    db.execute(
        f"""
        DELETE FROM search_rows;
        DELETE FROM search_vocabulary;
        DELETE FROM search_relation_types WHERE type NOT IN (SELECT type FROM relations);
        INSERT OR IGNORE INTO search_relation_types (type) SELECT DISTINCT type FROM relations;
        DELETE FROM search_stale;
        INSERT INTO search_stale {EVERY_SOURCE};
        """
    )
    _command(db, _FULL_TEXT_TABLES, "rebuild")
    catch_up(db, renew)


def problems(db: Connection) -> list[str]:
    """Each way in which the derived data differs from the rows. FTS5 checks only in a write."""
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
    return found


def _compare_rows(db: Connection) -> tuple[int, Counter[str]]:
    """How many rows are wrong, missing or spare, and what the vocabulary should be."""
    counts: Counter[str] = Counter()
    wrong = present = 0
    sources = sorted(row for (row,) in db.execute(EVERY_SOURCE))
    for start in range(0, len(sources), _BATCH_ROWS):
        for batch in _batches(db, sources[start : start + _BATCH_ROWS]):
            listed = (to_json([row for row, _, _ in batch]),)
            stored = set(db.execute(f"SELECT * FROM search_rows WHERE {_LISTED}", listed))
            wrong += len(set(batch) - stored)
            present += len(stored)
            counts.update(_counted([terms for _, terms, _ in batch]))
    return wrong + scalar(db, "SELECT count(*) FROM search_rows") - present, counts
