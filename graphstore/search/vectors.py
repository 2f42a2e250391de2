"""Embeddings in ordinary tables, compared with sqlite-vec's functions.

Each fact has one, and each entity one for its name and definition. A search scans their
one-bit sketches for a shortlist, and measures only that exactly.
"""

from array import array
from collections.abc import Collection, Iterable, Sequence
from importlib.util import find_spec
from math import hypot, isfinite
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from graphstore.database import Connection, scalar, to_json
from graphstore.errors import StorageError
from graphstore.search import rows
from graphstore.wording import count

if TYPE_CHECKING:
    from graphstore.search.filters import Filters

_TABLES = ("search_vectors", "search_sketches", "search_unembedded")
_SHORTLIST = 400
CHARACTERS = 2_000  # Small models read no further.
_EMBEDDED = f"(id > 0 OR id BETWEEN {rows.ABOUT} AND {rows.SOURCE})"


def model(db: Connection) -> str | None:
    name: str | None = scalar(db, "SELECT name FROM search_model")
    return name


def total(db: Connection) -> int:
    return int(scalar(db, "SELECT count(*) FROM search_sketches"))


def waiting(db: Connection) -> int:
    return int(scalar(db, "SELECT count(*) FROM search_unembedded"))


def use_model(db: Connection, name: str | None) -> None:
    """Record the model, or None for none. Another model's vectors go."""
    if name != model(db):
        discard(db, "1")
        db.execute("DELETE FROM search_model")
        if name is not None:
            db.execute("INSERT INTO search_model VALUES (1, ?)", (name,))
            _enqueue(db, "1")


def enqueue(db: Connection, ids: list[int]) -> None:
    if model(db) is not None:
        _enqueue(db, "id IN (SELECT value FROM json_each(?))", (to_json(rows.with_fields(ids)),))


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


def next_texts(db: Connection, limit: int) -> dict[int, str]:
    """The texts of some rows that are waiting."""
    found = db.execute("SELECT id FROM search_unembedded ORDER BY id DESC LIMIT ?", (limit,))
    return _texts(db, [row for (row,) in found])


def _texts(db: Connection, ids: Collection[int]) -> dict[int, str]:
    sources = [row if row > 0 else rows.NAME + rows.entity_of(row) for row in ids]
    parts = dict(rows.texts(db, to_json(sources)))
    texts = {}
    for row in parts.keys() & set(ids):
        text = parts[row]
        if row < 0:
            text = (
                parts[rows.NAME + rows.entity_of(row)] + rows.BREAK + text.partition(rows.BREAK)[2]
            )
        texts[row] = text[:CHARACTERS].strip(rows.BREAK).replace(rows.BREAK, ": ")
    return texts


def save(db: Connection, name: str, texts: dict[int, str], made: Sequence[bytes]) -> int:
    """Store the vectors of these texts, but for any that changed while the model was working."""
    if model(db) != name:
        return 0
    _load_functions(db)
    current = _texts(db, texts)
    fresh = [(r, v) for r, v in zip(texts, made, strict=True) if current.get(r) == texts[r]]
    db.executemany("INSERT OR REPLACE INTO search_vectors VALUES (?, ?)", fresh)
    db.executemany(
        "INSERT OR REPLACE INTO search_sketches VALUES (?, vec_quantize_binary(?))", fresh
    )
    db.executemany("DELETE FROM search_unembedded WHERE id = ?", [(row,) for row, _ in fresh])
    return len(fresh)


def packed(vector: Iterable[float]) -> bytes:
    """Of length 1, as float32, and padded to the multiple of eight that a sketch needs."""
    values = list(map(float, vector))
    length = hypot(*values) or 1.0
    if not (values and isfinite(length)):
        raise ValueError("a vector is empty or not finite")
    return array("f", [value / length for value in values] + [0] * (-len(values) % 8)).tobytes()


def stored_size(db: Connection) -> int | None:
    size: int | None = scalar(db, "SELECT length(vector) FROM search_vectors LIMIT 1")
    return size


def problems(db: Connection) -> list[str]:
    wanted = f"SELECT id FROM search_rows WHERE {_EMBEDDED} AND EXISTS (SELECT 1 FROM search_model)"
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


class Meaning(NamedTuple):
    """A query's vector. `fresh` has the vectors of rows that are embedded but not yet stored."""

    vector: bytes
    fresh: dict[int, bytes]
    background: float
    """The cosine that the model gives to unrelated texts."""

    def nearest(self, db: Connection, filters: "Filters", limit: int) -> list[int]:
        _load_functions(db)
        found = db.execute(
            f"""
            SELECT id FROM search_vectors WHERE id IN (
                SELECT id FROM search_sketches WHERE {filters.on_rows(db, "search_sketches.id")}
                ORDER BY vec_distance_hamming(vec_bit(bits), vec_bit(:bits))
                LIMIT max({_SHORTLIST}, :limit))
            ORDER BY vec_distance_l2(vector, :vector) LIMIT :limit
            """,
            {
                "vector": self.vector,
                "bits": scalar(db, "SELECT vec_quantize_binary(?)", (self.vector,)),
                "limit": limit,
                **filters.bindings,
            },
        )
        return [*(row for (row,) in found), *self.fresh]

    def similarity(self, db: Connection, ids: list[int]) -> dict[int, float]:
        """The cosine, with the background at 0, for each of the rows that has a vector."""
        sql = """
            SELECT ?1, coalesce(1 - vec_distance_cosine(vector, ?3), 0)
            FROM (SELECT coalesce(?2, (SELECT vector FROM search_vectors WHERE id = ?1)) AS vector)
            WHERE vector NOTNULL
        """
        found: Iterable[Any] = db.executemany(
            sql, [(r, self.fresh.get(r), self.vector) for r in ids]
        )
        return {row: (cosine - self.background) / (1 - self.background) for row, cosine in found}


def _load_functions(db: Connection) -> None:
    if scalar(db, "SELECT 1 FROM pragma_module_list WHERE name = 'vec0'"):
        return
    package = find_spec("sqlite_vec")  # Importing it would import numpy.
    if not package or not package.origin:
        raise StorageError("The sqlite-vec package is missing; install graphstore-mcp again.")
    db.enable_load_extension(True)
    try:
        db.load_extension(str(Path(package.origin).with_name("vec0")))
    finally:
        db.enable_load_extension(False)
