"""A shortlist of the rows nearest in meaning, going by one bit of each dimension of a vector."""

from collections.abc import Iterator, Mapping
from functools import reduce
from typing import Any, NamedTuple

from graphstore.database import Connection, from_json, scalar

_BLOCK = 16_384  # Rows.
_RUNNERS_UP = 5  # For each row that is wanted.


def sketch(vectors: Any) -> Any:
    import numpy

    return numpy.packbits(vectors > 0, axis=1, bitorder="little")


class _Block(NamedTuple):
    owners: Any
    """The row of each passage."""
    words: Any
    """A column for each passage."""
    last: tuple[int, int, bytes]
    """The newest of its rows, as the table has it."""

    def is_current(self, db: Connection) -> bool:
        sql = "SELECT 1 FROM search_sketches WHERE serial = ? AND id = ? AND bits = ?"
        return bool(scalar(db, sql, self.last))

    def joined(self, later: "_Block") -> "_Block":
        import numpy

        owners, words = (self.owners, later.owners), (self.words, later.words)
        return _Block(numpy.hstack(owners), numpy.hstack(words), later.last)


class Shortlist(NamedTuple):
    rows: list[int]
    """Nearest first, and of equals the newest."""
    is_all: bool


class Sketches:
    """Those of one store, kept in memory. Some may have been deleted since they were read."""

    def __init__(self) -> None:
        self._blocks: list[_Block] = []

    def nearest(self, db: Connection, vectors: Any, wanted: int) -> Shortlist:
        """More than are wanted, since the caller may have no use for some."""
        rows = _nearest(self._caught_up(db, vectors.shape[1] // 8), vectors, wanted)
        return Shortlist(rows, len(rows) < _RUNNERS_UP * wanted)

    def _caught_up(self, db: Connection, size: int) -> list[_Block]:
        blocks = self._blocks.copy()  # Other threads may be searching.
        # A block's last row vouches for all before it. Without it, this may be another file.
        while blocks and not blocks[-1].is_current(db):
            blocks.pop()
        for block in _read(db, size, blocks[-1].last[0] if blocks else 0, "1", {}):
            has_room = blocks and len(blocks[-1].owners) < _BLOCK
            blocks.append(blocks.pop().joined(block) if has_room else block)
        self._blocks = blocks
        return blocks


def nearest_passing(
    db: Connection, vectors: Any, wanted: int, passes: str, bindings: Mapping[str, Any]
) -> list[int]:
    """For a filter that leaves out most of the nearest: only the rows that pass are compared."""
    blocks = list(_read(db, vectors.shape[1] // 8, 0, passes, bindings))
    return _nearest(blocks, vectors, wanted)[:wanted]


def _read(
    db: Connection, size: int, after: int, passes: str, bindings: Mapping[str, Any]
) -> Iterator[_Block]:
    import numpy

    while True:
        # Ids and sizes are listed in one pass with the bits, so all three are in one order.
        # Beside max(), bare columns are those of the row that has the maximum.
        ids, sizes, bits, *last = db.execute(
            f"""
            SELECT json_group_array(id), json_group_array(length(bits)),
                   CAST(group_concat(bits, '') AS BLOB), max(serial), id, bits
            FROM (SELECT * FROM search_sketches AS near WHERE serial > :after AND {passes}
                  ORDER BY serial LIMIT {_BLOCK})
            """,
            {"after": after, **bindings},
        ).get
        if not bits:
            return
        owners = numpy.repeat(from_json(ids), numpy.array(from_json(sizes)) // size)
        yield _Block(owners, _words(numpy.frombuffer(bits, "u1").reshape(-1, size)), tuple(last))
        after = last[0]


def _words(sketches: Any) -> Any:
    """Each sketch as a column of 64-bit words, which numpy compares fastest."""
    import numpy

    padding = numpy.zeros((len(sketches), -sketches.shape[1] % 8), "u1")
    return numpy.hstack([sketches, padding]).view("u8").T.copy()


def _nearest(blocks: list[_Block], vectors: Any, wanted: int) -> list[int]:
    """Those that differ in the fewest bits, in the order that the whole of `vectors` gives them."""
    import numpy

    if not blocks:
        return []
    columns = _words(sketch(vectors)).T[:, :, None]
    apart = [
        reduce(numpy.minimum, (numpy.bitwise_count(block.words ^ c).sum(0, "u2") for c in columns))
        for block in blocks
    ]
    every = numpy.concatenate(apart)
    kept = min(_RUNNERS_UP * wanted, len(every))
    furthest = numpy.partition(every, kept - 1)[kept - 1]
    near = [
        (block, (own <= furthest).nonzero()[0]) for block, own in zip(blocks, apart, strict=True)
    ]
    best = every[every <= furthest][::-1].argsort(kind="stable")[:kept]
    owners = numpy.concatenate([block.owners[at] for block, at in near])[::-1][best]
    words = numpy.concatenate([block.words.T[at] for block, at in near])[::-1][best]
    bits = numpy.unpackbits(words.view("u1"), axis=1, count=vectors.shape[1], bitorder="little")
    # Unlike a matrix product, this starts no threads, which cost more than they save.
    fits = numpy.einsum("ij,kj->ik", bits, vectors) - vectors.sum(axis=1) / 2
    return list(owners[(-fits.max(axis=1)).argsort(kind="stable")].tolist())
