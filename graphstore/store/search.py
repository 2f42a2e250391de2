"""Searching, and turning embeddings on and off."""

from collections.abc import Callable, Iterable
from datetime import date, time
from typing import TYPE_CHECKING

from graphstore import limits, times
from graphstore.errors import InvalidInput
from graphstore.search import Embedded, Found, Recalled, SearchResult
from graphstore.store.code import CodeVerbs
from graphstore.validation import as_names, check_count, check_name, check_text, without_surrogates

if TYPE_CHECKING:
    from graphstore.search.filters import Filters
    from graphstore.search.hits import Cut

_MOST_HITS = 1_000_000  # More than this is as good as no limit, and would overflow SQLite's.


class SearchVerbs(CodeVerbs):
    def search(
        self,
        query: str,
        *,
        limit: int = 15,
        facts_per_entity: int = 5,
        about: str | None = None,
        types: Iterable[str] | None = None,
        since: date | str | None = None,
        until: date | str | None = None,
        kinds: Iterable[str] | None = None,
        tags: Iterable[str] | None = None,
        transient: bool = False,
        turns: bool = True,
        core: bool = False,
        neighbours: bool = True,
        meaning: bool = True,
        bm25_weight: float = 0.7,
        fuzzy_weight: float = 0.3,
        min_score: float = 0.1,
    ) -> SearchResult:
        """The entities that best match any text, and their facts that match, each best first.

        An empty query lists what passes the filters, newest first.

        Args:
            limit: The most entities to return.
            about: Only this entity, and its facts.
            types: Only entities of one of these types.
            since: Only facts written at or after this time.
            until: Only facts written up to this time. A date includes all of its day.
            kinds: Only notes of one of these kinds.
            tags: Only facts with at least one of these tags.
            transient: Include facts that were saved as transient.
            turns: Include the turns of conversations.
            core: Include core memory, as a fact whose id and kind are "core".
            neighbours: Fill the room left under `limit` with entities related to strong hits.
            meaning: Use embeddings, if they are on. Without them no model is loaded.
            bm25_weight: How much a word counts in its other forms, against `fuzzy_weight`.
            fuzzy_weight: How much a misspelt word counts. At 0, typos find nothing.
            min_score: Leave out hits that score less than this part of the best.
        """
        from graphstore.search.hits import Cut

        filters = _filters(types, kinds, tags, since, until, about, transient, turns, core)
        cut = Cut(limit, facts_per_entity, min_score, entities=True, neighbours=neighbours)
        return self._search(query, filters, cut, meaning, bm25_weight, fuzzy_weight)

    def recall(
        self,
        query: str,
        *,
        limit: int = 10,
        about: str | None = None,
        prefix: str = "",
        core: bool = True,
        facts_per_entity: int | None = None,
        types: Iterable[str] | None = None,
        since: date | str | None = None,
        until: date | str | None = None,
        kinds: Iterable[str] | None = None,
        tags: Iterable[str] | None = None,
        transient: bool = False,
        turns: bool = True,
        meaning: bool = True,
        bm25_weight: float = 0.7,
        fuzzy_weight: float = 0.3,
        min_score: float = 0.1,
    ) -> Recalled:
        """The facts that best answer a question, a message or an error, as a list with `notices`.

        It takes the options of `search`, but `limit` counts facts, and core memory is searched.
        `prefix` is how the name of a fact's entity must start.
        """
        from graphstore.search.hits import Cut

        filters = _filters(types, kinds, tags, since, until, about, transient, turns, core)
        check_name("A prefix", prefix)
        filters = filters._replace(prefix=prefix)
        cut = Cut(limit, limit if facts_per_entity is None else facts_per_entity, min_score)
        found = self._search(query, filters, cut, meaning, bm25_weight, fuzzy_weight)
        return Recalled(found.facts, found.notices)

    def _search(
        self, query: str, filters: "Filters", cut: "Cut", meaning: bool, bm25: float, fuzzy: float
    ) -> SearchResult:
        text = _as_query(query)
        check_count(limit=cut.limit, facts_per_entity=cut.facts_per_entity)
        _check_weights(bm25_weight=bm25, fuzzy_weight=fuzzy, min_score=cut.min_score)
        cut = cut._replace(
            limit=min(cut.limit, _MOST_HITS), facts_per_entity=min(cut.facts_per_entity, _MOST_HITS)
        )
        self._before_call()
        if filters.about is not None:
            with self._reading_layers() as layers:
                name = self._meant_in(layers, filters.about)
                formerly = [old for _, old in layers.under_old_names(name)]
                if not (as_file := self._former_paths(layers, name)):
                    layers.having(name)
            filters = filters._replace(about=name, formerly=(*formerly, *as_file))
        return self._searcher.search(
            text,
            filters,
            cut,
            layers=self._searchers(),
            by_meaning=meaning,
            weights=(bm25, fuzzy),
            mark=self._quickly_marked if self._project else None,
        )

    def find(self, query: str, *, any_word: bool = False, limit: int | None = None) -> Found:
        """The name of every entity that holds the query as a substring, or holds all of its words.

        They come best first. If there are none, it gives a few partial and misspelt matches.
        With `any_word`, it gives those that hold any one word as a substring, in stored order.
        """
        text = _as_query(query)
        check_count(limit=limit)
        self._before_call()
        found = self._searcher.find(text, any_word)
        return found._replace(names=found.names[:limit])

    def embed(
        self,
        model: str | None = None,
        *,
        url: str | None = None,
        progress: Callable[[int, int], None] | None = None,
    ) -> Embedded:
        """Turn on search by meaning, and embed all that has no vector. It can be resumed.

        `model` is a name on Hugging Face, which may be downloaded, or a folder. Without it, this
        uses the store's `embedder`, else the model it has, else a small English one.
        With `url`, it is a model of the service there, which then gets every text and query.
        `progress` is called with the number of texts done and the number to do.
        """
        self._require_writable()
        self._require_no_transaction("embed")
        if model is not None:
            check_name("A model", model)
        if url is not None and not (url and model):
            raise InvalidInput("A service needs both its address and the name of a model.")
        self._before_call()
        return self._searcher.embeddings.turn_on(model, url, progress)

    def embed_waiting(self, limit: int = 32) -> int:
        """Embed about `limit` texts that have no vector, and say how many. It downloads nothing.

        Call it when there is time to spare, until it gives 0, and no search has that work to do.
        """
        check_count(limit=limit)
        self._require_writable()
        self._require_no_transaction("embed_waiting")
        self._before_call(writing=True)
        return self._searcher.embeddings.work_off(limit)

    def prefer_embeddings(self) -> bool:
        """Turn on search by meaning unless `embed_off` was called, and say whether it is on.

        It downloads and embeds nothing: searches do the embedding, a little at a time.
        """
        self._require_writable()
        return self._searcher.embeddings.prefer()

    def embed_off(self) -> None:
        """Delete the vectors, and search by words alone."""
        self._require_writable()
        self._searcher.embeddings.turn_off()


def _filters(
    types: Iterable[str] | None,
    kinds: Iterable[str] | None,
    tags: Iterable[str] | None,
    since: date | str | None,
    until: date | str | None,
    about: str | None,
    transient: bool,
    turns: bool,
    core: bool,
) -> "Filters":
    from graphstore.search.filters import Filters

    lists = {"types": types, "kinds": kinds, "tags": tags}
    types, kinds, tags = (None if v is None else as_names(name, v) for name, v in lists.items())
    start = None if since is None else times.moment(since, time.min)
    end = None if until is None else times.moment(until, time.max)
    return Filters(types, kinds, tags, start, end, about, transient, turns, core)


def _as_query(query: str) -> str:
    text = without_surrogates(query) if isinstance(query, str) else query
    check_text("A query", text, limit=limits.QUERY_CHARACTERS)
    return text


def _check_weights(**weights: float) -> None:
    for name, weight in weights.items():
        if not isinstance(weight, int | float) or not 0 <= weight <= limits.LARGEST_ID:
            raise InvalidInput(f"{name} must be a number from 0 up.")
