"""Where each scope is kept, and opening one to write to it."""

from contextlib import ExitStack, nullcontext
from threading import Lock
from typing import Any

from graphstore.errors import InvalidInput, StorageError
from graphstore.location import (
    PROJECT_FOLDER,
    Location,
    elsewhere_store,
    make_private,
    personal_store,
    private_store,
    sessions_store,
)
from graphstore.records import ELSEWHERE
from graphstore.search.results import SERVICE
from graphstore.store import Store

SESSIONS = "private-sessions"
"""The layer of captured sessions. It belongs to the private scope, and holds only turns."""

_SHARED_OPTIONS = ("actor", "allow_secrets", "durable", "timeout", "embedder", "extractor")


def layers_of(location: Location) -> dict[str, Location]:
    if not (project := location.project):
        return {"personal": personal_store()}
    return {
        "private": private_store(project),
        "personal": personal_store(),
        ELSEWHERE: elsewhere_store(project),
        SESSIONS: sessions_store(project),
    }


class ScopesBase(Store):
    def __init__(self, location: Location, **options: Any) -> None:
        """It takes what `graphstore.locate()` found, and any option of Store but `layers`."""
        self._places = layers_of(location)
        self._options = {key: options[key] for key in _SHARED_OPTIONS if key in options}
        self._writers: dict[Location, Store] = {}
        self._opening, self._beginning = Lock(), Lock()
        self._has_begun = False
        self._closing = ExitStack()
        super().__init__(location, layers=self._places, **options)

    def close(self) -> None:
        with self._closing:
            super().close()

    def _before_call(self, *, writing: bool = False) -> None:
        # A new clone's first call reads every file. Another thread waits for that, or finds none.
        with nullcontext() if self._has_begun or self._database.in_use else self._beginning:
            super()._before_call(writing=writing)
            self._has_begun = True
        # After `git init`, the private folder moves out of the project's.
        if self._root and self._root / PROJECT_FOLDER in self._places["private"].database.parents:
            assert self.location
            self._places |= layers_of(self.location)
            self._layers.sources |= self._places

    @property
    def _narrower(self) -> dict[str, Location]:
        return {name: place for name, place in self._places.items() if name != ELSEWHERE}

    @property
    def _in_use(self) -> list[str]:
        """The narrower scopes that have ever been written to."""
        return [name for name, place in self._narrower.items() if place.exists]

    def _store_of(self, scope: str) -> Store:
        return self if scope == "project" else self._writer(scope)

    def _writer(self, scope: str) -> Store:
        """The store of a narrower scope, which is created if need be."""
        self._require_writable()
        if not (place := self._narrower.get(scope)):
            raise InvalidInput(
                "Only a project has a private scope; use personal, or run `graphstore init`."
            )
        with self._opening:
            try:
                if scope == "private":
                    make_private(place.database.parent)
            except OSError as error:
                raise StorageError(
                    f"Private memory is kept in {place.database.parent}, which cannot be written "
                    f"({error.strerror}); nothing was saved."
                ) from error
            if place not in self._writers:
                store = self._closing.enter_context(Store(place, **self._options))
                store._part_of = (self, scope)
                self._writers[place] = store
            return self._writers[place]

    def _embed_in(self, scope: str, limit: int) -> int:
        """A layer is only read, so its vectors are made here, with the main store's model."""
        store = self._writer(scope)
        model = self._searcher.embeddings.model
        # Other projects share personal memory, and the service was not chosen for them.
        if model and not (scope == "personal" and model.startswith(SERVICE)):
            store._searcher.embeddings.prefer(model)
        return store.embed_waiting(limit)
