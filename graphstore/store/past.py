"""A store as it was at some time: a copy in memory, wound back."""

from typing import TYPE_CHECKING

from graphstore.errors import InvalidInput
from graphstore.history import rewinding
from graphstore.search import SearchResult
from graphstore.store.base import StoreBase
from graphstore.store.layered import LayeredEntities

if TYPE_CHECKING:
    from graphstore.search.filters import Filters
    from graphstore.search.hits import Cut


class Past(LayeredEntities):
    def __init__(self, present: StoreBase, at: str) -> None:
        layers = {name: Past(store, at) for name, store in present._searched_layers().items()}
        super().__init__(":memory:", layers=layers)
        self._at, self._views = at, layers
        with present._reading() as db:
            point = rewinding.point(db, at)
            self._database.become_copy_of(db)
        with self._changing("as_of") as db:
            rewinding.wind_back(db, point, at)
        with self._database.write() as db:
            rewinding.drop_later_changes(db, point)
        self._searcher = present._searcher.for_copy(self._database)
        keeps_history = not (present.location and present.location.elsewhere_for)
        self._caveats: list[str] = [point.caveat] if point.caveat and keeps_history else []
        self._caveats += [f"({name}) {said}" for name, v in layers.items() for said in v._caveats]
        self._unheard = self._caveats
        self.read_only = True

    def __repr__(self) -> str:
        return f"Store(as_of={self._at!r})"

    def close(self) -> None:
        super().close()
        for view in self._views.values():
            view.close()

    def take_notices(self) -> list[str]:
        unheard, self._unheard = self._unheard, []
        return unheard

    def _search(
        self, query: str, filters: "Filters", cut: "Cut", meaning: bool, bm25: float, fuzzy: float
    ) -> SearchResult:
        found = super()._search(query, filters, cut, meaning, bm25, fuzzy)
        self._unheard = []
        return found._replace(notices=self._caveats + found.notices)

    def _require_writable(self) -> None:
        if self.read_only:
            raise InvalidInput("The past cannot be changed; write to the store itself.")
