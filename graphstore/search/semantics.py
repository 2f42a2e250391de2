"""Which model a store uses, and running it. The model never works while a write lock is held."""

from collections.abc import Callable
from contextlib import suppress
from threading import Lock
from typing import TYPE_CHECKING, NamedTuple

from graphstore.database import Database
from graphstore.errors import GraphstoreError, InvalidInput, StorageError, quote
from graphstore.search import index, vectors
from graphstore.search.results import Embedded
from graphstore.search.slots import Embedder
from graphstore.wording import count

if TYPE_CHECKING:
    from graphstore.search.query import Query

_BATCH = 256
"""Texts embedded at a time, and so the most that one search catches up on."""


class _Batch(NamedTuple):
    model: str
    texts: dict[int, str]
    vectors: list[bytes]


class Semantics:
    def __init__(self, database: Database, embedder: Embedder | None, read_only: bool) -> None:
        self._database = database
        self._read_only = read_only
        self._given = embedder
        self._loaded: Embedder | None = None
        self._loading = Lock()
        self._unsaved: _Batch | None = None

    def turn_on(self, model: str | None, progress: Callable[[int, int], None] | None) -> Embedded:
        """Embed all that is waiting. Each batch is committed, so it can be stopped and resumed."""
        with self._database.read() as db:
            recorded = vectors.model(db)
        if model is None and self._given:
            embedder = self._given
        else:
            from graphstore.search.models import DEFAULT_MODEL, LocalModel

            embedder = self._loaded = LocalModel(model or recorded or DEFAULT_MODEL, download=True)
            self._given = None
        with self._database.write() as db:
            index.catch_up(db)
            vectors.use_model(db, embedder.name)
            waiting = vectors.waiting(db)
        added = 0
        while batch := self._next_batch(embedder):
            with self._database.write() as db:
                index.catch_up(db)
                added += vectors.save(db, *batch)
            if progress:
                progress(added, max(added, waiting, 1))
        with self._database.read() as db:
            return Embedded(embedder.name, added, vectors.total(db))

    def turn_off(self) -> None:
        with self._database.write() as db:
            vectors.use_model(db, None)
        self._given = self._loaded = self._unsaved = None

    def close(self) -> None:
        if self._unsaved and not self._database.in_use:
            self.settle()
        self._loaded = None

    def settle(self) -> None:
        """Make the writes that a search could not, if the lock is free: see `ask`."""
        batch, self._unsaved = self._unsaved, None
        if self._read_only or not (batch or self._given):
            return
        with self._database.connection() as db:
            adopted = self._given if self._given and vectors.model(db) is None else None
        if batch or adopted:
            with suppress(StorageError), self._database.write(wait=False) as db:
                if adopted and vectors.model(db) is None:
                    vectors.use_model(db, adopted.name)
                if batch:
                    vectors.save(db, *batch)

    def ask(self, query: "Query") -> tuple[vectors.Meaning | None, list[str]]:
        """A query's meaning, if embeddings are on and working, and what the user should hear.

        Call it within the search's read, so that the model is that of the vectors it sees.
        It also embeds the newest texts that are waiting. They count at once, and `settle` stores
        them, so a search needs no write lock.
        """
        with self._database.connection() as db:
            name = vectors.model(db)
        if name is None:
            return None, []
        try:
            embedder = self._embedder(name)
            if not _can_read(embedder, query):
                return None, []
            batch = self._unsaved = self._next_batch(embedder)
            (vector,) = self._embed(embedder, [query.topic[: vectors.CHARACTERS]])
        except GraphstoreError as error:
            return None, [f"Only words were searched. {error}"]
        fresh = dict(zip(batch.texts, batch.vectors, strict=True)) if batch else {}
        notices = []
        if len(fresh) == _BATCH:
            with self._database.connection() as db:
                if left := vectors.waiting(db) - _BATCH:
                    notices = [f"Only words find {count(left, 'text')}; run `graphstore embed`."]
        return vectors.Meaning(vector, fresh, getattr(embedder, "background", 0.0)), notices

    def _embedder(self, name: str) -> Embedder:
        if self._given:
            if self._given.name != name:
                raise InvalidInput(
                    f"The store's vectors are from {quote(name)}; call embed() to replace them "
                    f"with those of {quote(self._given.name)}."
                )
            return self._given
        with self._loading:
            if self._loaded is None or self._loaded.name != name:
                from graphstore.search.models import LocalModel

                self._loaded = LocalModel(name)
            return self._loaded

    def _next_batch(self, embedder: Embedder) -> _Batch | None:
        with self._database.read() as db:
            texts = vectors.next_texts(db, _BATCH) if vectors.model(db) == embedder.name else {}
        # A model pads each text to the longest beside it.
        texts = dict(sorted(texts.items(), key=lambda item: len(item[1])))
        return (
            _Batch(embedder.name, texts, self._embed(embedder, [*texts.values()]))
            if texts
            else None
        )

    def _embed(self, embedder: Embedder, texts: list[str]) -> list[bytes]:
        failed = f"The model {quote(embedder.name)} failed"
        try:
            made = [vectors.packed(vector) for vector in embedder.embed(texts)]
        except Exception as error:  # It is not our code, and may raise anything.
            raise InvalidInput(f"{failed}: {quote(str(error))}.") from error
        with self._database.connection() as db:
            sizes = {*map(len, made), vectors.stored_size(db)} - {None}
        if len(made) != len(texts) or len(sizes) != 1:
            raise InvalidInput(f"{failed}: it must give each text one vector, all of one length.")
        return made


def _can_read(embedder: Embedder, query: "Query") -> bool:
    """A model gives a vector for anything, but for some queries that vector is noise."""
    if getattr(embedder, "english_only", False) and not query.is_english:
        return False
    knows = getattr(embedder, "knows", lambda word: True)
    concepts = query.plain_concepts
    if query.names and not query.name:
        # It is likely a slip, unless it is one real word that words cannot find: car, beside Cart.
        return len(concepts) == 1 and not concepts[0].forms and knows(concepts[0].word.text)
    return any(concept.forms or knows(concept.word.text) for concept in concepts)
