"""How near in meaning the rows of a store are to a text."""

from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from graphstore.database import Connection, to_json
from graphstore.search.sketches import Sketches, nearest_passing

if TYPE_CHECKING:
    from numpy import float32
    from numpy.typing import NDArray

    from graphstore.search.results import Embedder

Matrix: TypeAlias = "NDArray[float32]"
"""A vector of length 1 in each row."""


def matrix(vectors: Iterable[Iterable[float]]) -> Matrix:
    """Each of length 1, and padded to the multiple of eight that a sketch needs."""
    import numpy

    made = numpy.array([v if isinstance(v, numpy.ndarray) else list(v) for v in vectors], "f4")
    if not (made.size and numpy.isfinite(made).all()):
        raise ValueError("a vector is empty or not finite")
    made /= numpy.linalg.norm(made, axis=1, keepdims=True).clip(1e-30)
    return numpy.hstack([made, numpy.zeros((len(made), -made.shape[1] % 8), "f4")])


class Similarity(NamedTuple):
    """A cosine, with that of unrelated texts at 0, and the passage that has it."""

    cosine: float = 0.0
    passage: int = 0


class Meaning(NamedTuple):
    """The vectors of a query: of all of it, and then of its sentences if it has several."""

    vectors: Matrix
    fresh: dict[int, Matrix]
    """Those of rows that are embedded but not yet stored."""
    embedder: "Embedder"
    sketches: Sketches | None
    """The store's, if its vectors are of this model."""

    def nearest(
        self, db: Connection, passes: str, bindings: Mapping[str, Any], wanted: int
    ) -> dict[int, Similarity]:
        """About so many rows that are likely to be nearest, of those whose `near.id` passes."""
        if not self.sketches:
            return self.similarities(db, self.fresh)
        near = self.sketches.nearest(db, self.vectors, wanted)
        blobs = _stored(db, near.rows, passes, bindings, wanted)
        if len(blobs) < wanted and not near.is_all:
            rows = nearest_passing(db, self.vectors, wanted, passes, bindings)
            blobs = _stored(db, rows)
        return self.compared(blobs | self._unstored(self.fresh))

    def similarities(self, db: Connection, rows: Collection[int]) -> dict[int, Similarity]:
        """For each of the rows that has vectors."""
        return self.compared((_stored(db, rows) if self.sketches else {}) | self._unstored(rows))

    def _unstored(self, rows: Collection[int]) -> dict[int, bytes]:
        return {row: each.tobytes() for row, each in self.fresh.items() if row in rows}

    def compared(self, blobs: Mapping[int, bytes]) -> dict[int, Similarity]:
        import numpy

        if not blobs:
            return {}
        background = getattr(self.embedder, "background", 0.0)
        size = self.vectors[0].nbytes
        stored = numpy.frombuffer(b"".join(blobs.values()), "f4").reshape(-1, size // 4)
        # Unlike a matrix product, this starts no threads, which cost more than they save.
        each = numpy.einsum("ij,kj->ik", stored, self.vectors)
        mixed = (each[:, 0] + each.max(axis=1)) / 2
        cosines = ((mixed - background) / (1 - background)).tolist()
        found, start = {}, 0
        for row, blob in blobs.items():
            own = cosines[start : (start := start + len(blob) // size)]
            found[row] = Similarity(max(own), own.index(max(own)))
        return found


def _stored(
    db: Connection,
    rows: Collection[int],
    passes: str = "1",
    bindings: Mapping[str, Any] = {},
    limit: int = -1,
) -> dict[int, bytes]:
    sql = f"""SELECT near.id, vector FROM json_each(:rows) CROSS JOIN search_vectors AS near
              ON near.id = value WHERE {passes} LIMIT :limit"""
    return dict(db.execute(sql, {"rows": to_json(list(rows)), "limit": limit, **bindings}))
