"""Running a store's model: on the texts that are waiting, and on what is asked.

Nothing waits for the model while it holds a write lock.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from threading import Lock
from typing import TYPE_CHECKING, Any, NamedTuple, cast
from weakref import WeakValueDictionary

import apsw

from graphstore.database import Connection, Database
from graphstore.errors import GraphstoreError, InvalidInput, StorageError, quote
from graphstore.location import Location
from graphstore.search import consent, index, languages, text, vectors
from graphstore.search.meaning import Matrix, Meaning, Similarity, matrix
from graphstore.search.results import SERVICE, Embedded, Embedder
from graphstore.search.sketches import Sketches
from graphstore.wording import count

if TYPE_CHECKING:
    from graphstore.search.query import Query

BATCH = 256  # Passages embedded at a time.
_FEW = 24  # A layer that lacks no more vectors than this has them made in memory.
_REMEMBERED = 2_000  # Of those.
_WORDS_ALONE = "Only words were searched."
_IN_A_TRANSACTION = "Only words were searched, since no model runs in a transaction."
_ONE_VECTOR_EACH = "it must give each text one vector, of one length"

_models: "WeakValueDictionary[str, Embedder]" = WeakValueDictionary()
"""The stores of one process share each model."""
_loading = Lock()


class Asking(NamedTuple):
    """A model's work on a query or a new note, or else why there is none."""

    embedder: Embedder | None = None
    made: Callable[[], Matrix] | None = None
    notices: Sequence[str] = ()


class _Batch(NamedTuple):
    model: str
    texts: dict[int, list[str]]
    vectors: dict[int, Matrix]


class Embeddings:
    def __init__(
        self,
        database: Database,
        location: Location | None,
        embedder: Embedder | None,
        read_only: bool,
        backlog: int,
    ) -> None:
        self.location = location
        self._database = database
        self._read_only = read_only
        self.given = embedder
        self._loaded: Embedder | None = None
        self._backlog = backlog
        self._made: dict[tuple[str, str], Matrix] = {}
        self._unsaved: _Batch | None = None
        self._sketches = Sketches()

    def turn_on(
        self, model: str | None, url: str | None, progress: Callable[[int, int], None] | None
    ) -> Embedded:
        """Embed all that is waiting. Each batch is committed, so it can be stopped and resumed."""
        if model:
            self._switch_to(model, url)
        elif not self.given:
            name = self.model or self._usual_model()
            self._loaded = _models.get(name) or self._load(name, download=True)
        embedder, self._made = _patient(self.given or self._loaded), {}
        with self._database.write() as db:
            index.catch_up(db, vectors.renew)
            vectors.use_model(db, embedder.name)
            to_do = vectors.waiting(db)
        added = 0
        while batch := self._next_batch(embedder, BATCH):
            added += self._store(batch)
            if progress:
                progress(added, max(added, to_do, 1))
        with self._database.read() as db:
            return Embedded(embedder.name, added, vectors.total(db))

    def _switch_to(self, model: str, url: str | None) -> None:
        """The old model's vectors go only once the new one is known to work."""
        from graphstore.search.service import EmbeddingService

        if service := EmbeddingService(url, model) if url else None:
            _begin(service.patient(), ["A test"], "text_prefix")()
        self.given, self._loaded = None, service or self._load(model, download=True)
        if service or not model.startswith(SERVICE):
            consent.choose(self.location, service)

    def work_off(self, limit: int) -> int:
        """Embed about so many waiting passages, and say how many rows that was."""
        with self._database.read() as db:
            name = vectors.model_of(db) if vectors.waiting(db) else None
        batch = self._next_batch(self._embedder(name), limit) if name else None
        return self._store(batch) if batch else 0

    def _store(self, batch: _Batch) -> int:
        with self._database.write() as db:
            index.catch_up(db, vectors.renew)
            return vectors.save(db, *batch)

    @property
    def model(self) -> str | None:
        with self._database.connection() as db:
            return vectors.model_of(db)

    def prefer(self, model: str | None = None) -> bool:
        with self._database.connection() as db:
            if not vectors.has_chosen(db):
                with self._database.write():
                    vectors.use_model(db, vectors.model_of(db) or model or self._usual_model())
            return vectors.model_of(db) is not None

    def follow(self, model: str) -> None:
        """Change to the model of the store that this one is a layer of."""
        with self._database.write() as db:
            vectors.use_model(db, model)

    def _usual_model(self) -> str:
        from graphstore.search.models import DEFAULT_MODEL

        return service.name if (service := consent.chosen(self.location)) else DEFAULT_MODEL

    def turn_off(self) -> None:
        with self._database.write() as db:
            vectors.use_model(db, "")
        consent.choose(self.location, None)
        self.given = self._loaded = self._unsaved = None

    def close(self) -> None:
        if self._unsaved and not self._database.in_use:
            self.settle()
        self._loaded = None

    def settle(self) -> None:
        """Make the writes that a search could not, if the lock is free: see `meanings`."""
        batch, self._unsaved = self._unsaved, None
        if self._read_only or not (batch or self.given):
            return
        adopted = self.given if self.given and self.model is None else None
        if batch or adopted:
            with suppress(StorageError), self._database.write(wait=False, sync=False) as db:
                if adopted and vectors.model_of(db) is None:
                    vectors.use_model(db, adopted.name)
                if batch:
                    vectors.save(db, *batch)

    def ask(self, subject: "Query | index.Source", layers: list["Embeddings"]) -> Asking:
        """Set the model to work on a query or a new note. `meanings` has its answer."""
        with self._database.connection() as db:
            name = vectors.model_of(db) if vectors.has_chosen(db) else self._model_for(layers)
            is_locked = db.txn_state() == apsw.SQLITE_TXN_WRITE
        if name is None:
            return Asking()
        if is_locked:
            return Asking(notices=[_IN_A_TRANSACTION])
        try:
            embedder = self._embedder(name)
            if not _can_read(embedder, subject):
                return Asking()
            if not isinstance(subject, index.Source):
                asked = _begin(embedder, subject.topics, "query_prefix")
                return Asking(embedder, lambda: self._checked(embedder, asked()))
            opening = vectors.passages(subject)[:1]
            made = _begin(embedder, opening, "text_prefix")
            return Asking(embedder, lambda: self._kept(embedder, opening, made()))
        except GraphstoreError as error:
            return Asking(notices=[f"{_WORDS_ALONE} {error}"])

    def _model_for(self, layers: list["Embeddings"]) -> str | None:
        """Text is sent to a service only from a store that it was chosen for."""
        own = self.given.name if self.given else None
        theirs = filter(None, (layer.model for layer in layers))
        return next((own or name for name in theirs if own or not name.startswith(SERVICE)), None)

    def meanings(
        self, asking: Asking, layers: list["Embeddings"]
    ) -> tuple[list[Meaning], list[str]]:
        """What was asked, for the store and each layer, if the model works; and any notices.

        Call it within the search's read, so that the vectors it sees are known to be the model's.
        It also embeds the newest texts that are waiting. They count at once, and `settle` stores
        them, so a search needs no write lock.
        """
        embedder, made, notices = asking
        if not (embedder and made):
            return [], list(notices)
        with self._database.read() as db:
            is_own = vectors.model_of(db) == embedder.name
            texts = vectors.next_texts(db, self._backlog) if is_own else {}
            left = vectors.waiting(db) - len(texts) if texts else 0
        try:
            asked = made()
            fresh = self._by_row(embedder, texts)
            self._unsaved = _Batch(embedder.name, texts, fresh) if texts else None
            meaning = Meaning(asked, fresh, embedder, self._sketches)
            own = meaning if is_own else self._for_layer(self, meaning)
            found = [own, *(self._for_layer(layer, meaning) for layer in layers)]
        except GraphstoreError as error:
            return [], [f"{_WORDS_ALONE} {error}"]
        behind = f"Only words find {count(left, 'text')}; run `graphstore embed`."
        return found, [behind] if left else []

    def compare(
        self, meaning: Meaning, wanted: Mapping[int, tuple[Connection, int, int]]
    ) -> dict[int, Similarity]:
        """For facts with no vectors, each given as its store, its row and one of its passages."""
        places, texts = {}, []
        for key, (db, row, place) in wanted.items():
            for _, passages in vectors.texts_of(db, [row]):
                places[key] = min(place, len(passages) - 1)
                texts.append(passages[places[key]])
        made = self._in_memory(meaning.embedder, texts)
        found = meaning.compared({key: v.tobytes() for key, v in zip(places, made, strict=True)})
        return {key: Similarity(found[key].cosine, places[key]) for key in found}

    def _for_layer(self, layer: "Embeddings", meaning: Meaning) -> Meaning:
        """Its vectors may be of another model, and it is never written."""
        with layer._database.read() as db:
            has_vectors = vectors.model_of(db) == meaning.embedder.name
            has_vectors &= vectors.width(db) in (None, meaning.vectors.shape[1])
            texts = vectors.few_lacking(db, _FEW, has_vectors=has_vectors)
        fresh = self._by_row(meaning.embedder, texts)
        return meaning._replace(fresh=fresh, sketches=layer._sketches if has_vectors else None)

    def _by_row(self, embedder: Embedder, texts: dict[int, list[str]]) -> dict[int, Matrix]:
        import numpy

        made = iter(self._in_memory(embedder, list(chain.from_iterable(texts.values()))))
        return {row: numpy.array([next(made) for _ in each]) for row, each in texts.items()}

    def _in_memory(self, embedder: Embedder, texts: list[str]) -> list[Matrix]:
        """Vectors of texts that are not stored, or not yet. The latest are kept."""
        found = {each: self._made.get((embedder.name, each)) for each in texts}
        if new := [each for each, vector in found.items() if vector is None]:
            made = self._kept(embedder, new, _begin(embedder, new, "text_prefix")())
            found |= zip(new, made, strict=True)
        return cast("list[Matrix]", [found[each] for each in texts])

    def _kept(self, embedder: Embedder, texts: list[str], made: Matrix) -> Matrix:
        keys = [(embedder.name, each) for each in texts]
        self._made = self._made if len(self._made) < _REMEMBERED else {}
        self._made.update(zip(keys, self._checked(embedder, made), strict=True))
        return made

    def _checked(self, embedder: Embedder, made: Matrix) -> Matrix:
        with self._database.connection() as db:
            if vectors.width(db) not in (None, made.shape[1]):
                raise _failure(embedder, _ONE_VECTOR_EACH)
        return made

    def _embedder(self, name: str) -> Embedder:
        if self.given:
            if self.given.name != name:
                raise InvalidInput(
                    f"The store's vectors are from {quote(name)}; call embed() to replace them "
                    f"with those of {quote(self.given.name)}."
                )
            return self.given
        with _loading:
            if name.startswith(SERVICE) and not consent.is_given(self.location):
                self._loaded = None  # It was withdrawn while this process ran.
            if self._loaded is None or self._loaded.name != name:
                self._loaded = _models.get(name) or self._load(name)
            return self._loaded

    def _load(self, name: str, *, download: bool = False) -> Embedder:
        from graphstore.search import models

        if not name.startswith(SERVICE):
            model = models.load(name, download=download)
            _models[model.name] = model
            return model
        if (service := consent.chosen(self.location)) and service.name == name:
            return service
        raise InvalidInput(
            f"The store's vectors are from {quote(name)}, which you have not chosen for it; "
            "run `graphstore embed` with --model, and with --url if it is a service."
        )

    def _next_batch(self, embedder: Embedder, limit: int) -> _Batch | None:
        with self._database.read() as db:
            texts = vectors.next_texts(db, limit) if vectors.model_of(db) == embedder.name else {}
        return _Batch(embedder.name, texts, self._by_row(embedder, texts)) if texts else None


def _begin(embedder: Embedder, texts: list[str], prefix: str) -> Callable[[], Matrix]:
    """A local model goes on working while the caller does, until its vectors are asked for."""
    with _blaming(embedder):
        coming = embedder.embed([getattr(embedder, prefix, "") + each for each in texts])

    def finish() -> Matrix:
        with _blaming(embedder):
            made = matrix(coming)
        if len(made) != len(texts):
            raise _failure(embedder, _ONE_VECTOR_EACH)
        return made

    return finish


@contextmanager
def _blaming(embedder: Embedder) -> Iterator[None]:
    try:
        yield
    except GraphstoreError:
        raise
    except Exception as error:  # It is not our code, and may raise anything.
        raise _failure(embedder, quote(str(error))) from error


def _failure(embedder: Embedder, cause: str) -> InvalidInput:
    return InvalidInput(f"The model {quote(embedder.name)} failed: {cause}.")


def _patient(embedder: Any) -> Embedder:
    patient: Embedder = embedder.patient() if hasattr(embedder, "patient") else embedder
    return patient


def _can_read(embedder: Embedder, query: "Query | index.Source") -> bool:
    """A model gives a vector for anything, but for some texts that vector is noise."""
    english_only = getattr(embedder, "english_only", False)
    if isinstance(query, index.Source):
        return not english_only or languages.is_english(query.body[: text.LONG])
    if english_only and not query.is_english:
        return False
    knows = getattr(embedder, "knows", lambda word: True)
    concepts = query.plain_concepts
    if query.names and not query.name:
        # It is likely a slip, unless it is one real word that words cannot find: car, beside Cart.
        return len(concepts) == 1 and not concepts[0].forms and knows(concepts[0].word.text)
    return any(concept.forms or knows(concept.word.text) for concept in concepts)
