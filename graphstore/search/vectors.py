"""The tables of vectors: a store's model, what it has embedded, and what is waiting.

Each fact has a vector for each passage, and each entity one for its name and definition.
"""

from collections.abc import Collection, Iterable
from typing import Any

from graphstore.database import Connection, scalar, to_json
from graphstore.graph.entities import IS_HOLDER
from graphstore.search import index, text
from graphstore.search.meaning import Matrix
from graphstore.search.sketches import sketch
from graphstore.wording import count

_TABLES = ("search_vectors", "search_sketches", "search_unembedded")
_HAS_MEANING = f"(id >= 0 OR id BETWEEN {index.ABOUT} AND {index.SOURCE})"
_EMBEDDED = f"{_HAS_MEANING} AND (SELECT name <> '' FROM search_model)"
_LISTED = "id IN (SELECT value FROM json_each(?))"
_MOST_PASSAGES = 400  # The rest of a book is found by its words.


def model_of(db: Connection) -> str | None:
    name: str | None = scalar(db, "SELECT nullif(name, '') FROM search_model")
    return name


def has_chosen(db: Connection) -> bool:
    """Whether embeddings were ever turned on or off."""
    return bool(scalar(db, "SELECT count(*) FROM search_model"))


def width(db: Connection) -> int | None:
    """How many numbers each vector has, once there is one."""
    numbers: int | None = scalar(db, "SELECT width FROM search_model")
    return numbers


def total(db: Connection) -> int:
    return int(scalar(db, "SELECT count(*) FROM search_sketches"))


def waiting(db: Connection) -> int:
    return int(scalar(db, "SELECT count(*) FROM search_unembedded"))


def use_model(db: Connection, name: str) -> None:
    """Record the model, or "" for none by choice. Another model's vectors go."""
    if name != model_of(db):
        discard(db, "1")
        db.execute("INSERT OR REPLACE INTO search_model (id, name) VALUES (1, ?)", (name,))
        _enqueue(db, "1")


def renew(db: Connection, changed: list[int], written: list[int]) -> None:
    """Drop the vectors of rows whose text has changed or gone, and queue the rows that lack one."""
    if model_of(db) is None:
        return
    # A name is in the vectors of all that its entity has. A holder's never was.
    named = db.execute(
        f"""
        SELECT search_rows.id FROM json_each(?) CROSS JOIN entities ON entities.id = value
        CROSS JOIN search_rows ON search_rows.id BETWEEN value << 32 AND (value + 1) << 32
                               OR search_rows.id = {index.ABOUT} + value
        WHERE NOT {IS_HOLDER}
        """,
        (to_json([row - index.NAME for row in changed if row < index.ABOUT]),),
    )
    changed = [*changed, *(row for (row,) in named)]
    gone = db.execute(
        """
        SELECT value FROM json_each(?) WHERE value NOT IN (SELECT id FROM search_rows)
        AND (value IN search_unembedded OR value IN (SELECT id FROM search_vectors)
             OR value IN (SELECT id FROM search_sketches))
        """,
        (to_json(written),),
    )
    if outdated := [*changed, *(row for (row,) in gone)]:
        discard(db, _LISTED, (to_json(outdated),))
    _enqueue(db, _LISTED, (to_json([*changed, *written]),))


def _enqueue(db: Connection, where: str, bindings: Any = None) -> None:
    db.execute(
        f"""
        INSERT OR IGNORE INTO search_unembedded SELECT id FROM search_rows
        WHERE {where} AND {_EMBEDDED} AND NOT (id IN (SELECT id FROM search_vectors)
                                               AND id IN (SELECT id FROM search_sketches))
        """,
        bindings,
    )


def discard(db: Connection, where: str, bindings: Any = None) -> None:
    for table in _TABLES:
        db.execute(f"DELETE FROM {table} WHERE {where}", bindings)


def next_texts(db: Connection, limit: int) -> dict[int, list[str]]:
    """The passages of the newest rows that are waiting: about so many, in whole rows.

    A text that is far longer than that is left for a caller with more time.
    """
    found = db.execute("SELECT id FROM search_unembedded ORDER BY id DESC LIMIT ?", (limit,))
    texts, room = {}, limit
    for row, parts in texts_of(db, [row for (row,) in found]):
        if len(parts) <= 2 * limit:
            texts[row] = parts
            if (room := room - len(parts)) <= 0:
                break
    return texts


def few_lacking(db: Connection, most: int, *, has_vectors: bool) -> dict[int, list[str]]:
    """The passages of all the rows that lack a vector, or none if there are more than `most`."""
    table = "search_unembedded" if has_vectors else "search_rows"
    found = db.execute(f"SELECT id FROM {table} WHERE {_HAS_MEANING} LIMIT ?", (most + 1,))
    rows = [row for (row,) in found]
    texts = dict(texts_of(db, rows)) if len(rows) <= most else {}
    return texts if sum(map(len, texts.values())) <= most else {}


def texts_of(db: Connection, ids: Collection[int]) -> Iterable[tuple[int, list[str]]]:
    stale = [row if row >= 0 else row - index.ABOUT + index.NAME for row in ids]
    for source in index.sources(db, stale) if stale else ():
        if source.id in ids:
            yield source.id, passages(source)


def passages(source: index.Source) -> list[str]:
    """What is embedded for a row."""
    body = source.body if source.id >= 0 else source.body.partition(index.BREAK)[2]
    parts = text.passages(body)[:_MOST_PASSAGES]
    labels = " ".join(source.labels)[: text.LONG]
    headed = (": ".join(filter(None, [source.heading, part.strip()])) for part in parts)
    return [f"{part} {labels}".rstrip() for part in headed]


def save(db: Connection, name: str, texts: dict[int, list[str]], made: dict[int, Matrix]) -> int:
    """Store the vectors of these texts, but for any that changed while the model was working."""
    if model_of(db) != name:
        return 0
    fresh = [row for row, parts in texts_of(db, texts) if parts == texts[row]]
    for row in fresh:
        _put(db, row, made[row])
    return len(fresh)


def _put(db: Connection, row: int, vectors: Matrix) -> None:
    bits = sketch(vectors).tobytes()
    db.execute(
        """
        INSERT OR REPLACE INTO search_vectors VALUES (:id, :vectors);
        INSERT OR REPLACE INTO search_sketches (id, bits) VALUES (:id, :bits);
        DELETE FROM search_unembedded WHERE id = :id;
        UPDATE search_model SET width = :width WHERE width ISNULL
        """,
        {"id": row, "vectors": vectors.tobytes(), "bits": bits, "width": vectors.shape[1]},
    )


def problems(db: Connection) -> list[str]:
    wanted = f"SELECT id FROM search_rows WHERE {_EMBEDDED}"
    whole = "SELECT id FROM search_vectors JOIN search_sketches USING (id)"
    found = []
    if lost := scalar(
        db,
        f"SELECT count(*) FROM ({wanted} EXCEPT {whole} EXCEPT SELECT id FROM search_unembedded)",
    ):
        found.append(f"Embeddings are missing for {count(lost, 'text')}.")
    every = " UNION ".join(f"SELECT id FROM {table}" for table in _TABLES)
    if spare := scalar(db, f"SELECT count(*) FROM ({every} EXCEPT {wanted})"):
        found.append(f"There are embeddings of {count(spare, 'deleted text')}.")
    return found
