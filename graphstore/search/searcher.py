"""One store's search. What only queries need is imported late, so that writes start fast."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from heapq import nlargest
from typing import TYPE_CHECKING

import apsw

from graphstore.database import Connection, Database
from graphstore.errors import GraphstoreError, StorageError
from graphstore.graph.layers import Layer, Layers
from graphstore.location import Location
from graphstore.records import Fact
from graphstore.search import index, vectors
from graphstore.search.embeddings import BATCH, Asking, Embeddings
from graphstore.search.meaning import Meaning
from graphstore.search.results import Embedder, Found, Reranker, SearchResult

if TYPE_CHECKING:
    from graphstore.search.filters import Filters
    from graphstore.search.hits import Cut
    from graphstore.search.pool import Pool
    from graphstore.search.query import Query
    from graphstore.search.resemblance import Resemblance
    from graphstore.search.retrieve import Candidates
    from graphstore.search.score import Scores

_EMBEDDED_TO_COMPARE = 10
_BY_WORDS = Asking()


class Searcher:
    def __init__(
        self,
        database: Database,
        location: Location | None = None,
        *,
        embedder: Embedder | None = None,
        reranker: Reranker | None = None,
        read_only: bool = False,
        backlog: int = BATCH,
    ) -> None:
        self._database = database
        self._reranker = reranker
        self.embeddings = Embeddings(database, location, embedder, read_only, backlog)

    def for_copy(self, database: Database) -> "Searcher":
        """With the same models."""
        location, embedder = self.embeddings.location, self.embeddings.given
        return Searcher(database, location, embedder=embedder, reranker=self._reranker)

    def catch_up(self, db: Connection) -> None:
        """Index what has changed, within a write."""
        index.catch_up(db, vectors.renew)

    def refresh(self) -> bool:
        """Index what outside SQL or this thread's open write has changed, if that needs no wait.

        Returns whether the index is sure to be up to date.
        """
        with self._database.connection() as db:
            if db.in_transaction and db.txn_state() != apsw.SQLITE_TXN_WRITE:
                return False
            stale = index.is_stale(db)
            if stale and db.in_transaction:
                self.catch_up(db)
            elif stale:
                with suppress(StorageError), self._database.write(wait=False):
                    self.catch_up(db)
            self.embeddings.settle()
            return not stale

    def problems(self, db: Connection) -> list[str]:
        """How the derived data differs from the rows. FTS5 checks itself only within a write."""
        self.catch_up(db)
        return index.problems(db) + vectors.problems(db)

    def rebuild(self, db: Connection) -> None:
        """Make the index again. The vectors of unchanged texts are kept."""
        index.rebuild(db, vectors.renew)
        vectors.discard(db, "id NOT IN (SELECT id FROM search_rows)")

    def close(self) -> None:
        with suppress(StorageError):  # It may be closed already.
            self.embeddings.close()

    def search(
        self,
        text: str,
        filters: "Filters",
        cut: "Cut",
        *,
        layers: Mapping[str, "Searcher"],
        by_meaning: bool = True,
        weights: tuple[float, float] = (0.7, 0.3),
        mark: Callable[[list[Fact]], list[Fact]] | None = None,
    ) -> SearchResult:
        """`weights` are those of other word forms, and of typos. `mark` finds outdated facts."""
        from graphstore.search import hits, versions
        from graphstore.search.pool import Pool
        from graphstore.search.query import Query
        from graphstore.search.retrieve import Candidates
        from graphstore.search.vocabulary import Vocabulary

        if not (sum(weights) and (text.strip() or filters.narrows)):
            return SearchResult([], [], [], [])
        with self._reading(layers) as (stack, behind):
            if not text.strip():
                return hits.listed(Pool(stack, mark), filters, cut)
            dbs = [layer.db for layer in stack]
            locked = dbs[0].txn_state() == apsw.SQLITE_TXN_WRITE
            unindexed = {row: texts for each in behind for row, texts in each.items()}
            query = Query(Vocabulary(*dbs), text, unindexed, *weights)
            # A date is looked for in the text first, and "yesterday" only in what was written then.
            then = filters.within(query.when.period) if query.asks_only_when else None
            if (
                then
                and not query.is_name_or_date
                and any(listed := hits.listed(Pool(stack, mark), then, cut))
            ):
                return listed
            theirs = [each.embeddings for each in layers.values()]
            asking = self.embeddings.ask(query, theirs) if by_meaning else _BY_WORDS
            each = [
                Candidates(
                    db,
                    query.within(Vocabulary(db), behind[place]) if layers else query,
                    filters,
                    cut.limit,
                    cut.facts_per_entity,
                )
                for place, db in enumerate(dbs)
            ]
            meanings, notices = self.embeddings.meanings(asking, theirs)
            for candidates, meaning in zip(each, meanings, strict=False):
                candidates.add_nearest(meaning)
            found = (pool := Pool(stack, mark)).merged(each)
            scores = self._scores(query, pool, found, meanings, notices)
            versions.put_newest_first(query, scores.facts, found)
            result = hits.ranked(pool, scores, filters, cut)
            if then and not any(result):
                result = hits.listed(Pool(stack, mark), then, cut)
        if meanings and meanings[0].fresh:
            self.refresh()
        result = result._replace(notices=notices)
        if not (self._reranker and len(result.facts) > 1):
            return result
        if locked:
            return result._replace(notices=[*notices, "No reranker runs in a transaction."])
        return hits.reranked(self._reranker, text, result)

    def expect(self, note: index.Source, layers: Mapping[str, "Searcher"]) -> Asking:
        """Start the model on a new note, so that it can be stored meanwhile."""
        self.embeddings.settle()
        return self.embeddings.ask(note, [each.embeddings for each in layers.values()])

    def resembling(
        self,
        note: index.Source,
        filters: "Filters",
        least: float,
        layers: Mapping[str, "Searcher"],
        asking: Asking = _BY_WORDS,
        stored_as: str | None = None,
    ) -> tuple[list["Resemblance"], list[str]]:
        """The few other facts that are like a note, and any notices."""
        from graphstore.search.resemblance import Resembling

        theirs = [each.embeddings for each in layers.values()]
        with self._reading(layers) as (stack, behind):
            found = Resembling(stack, behind, note, filters, stored_as)
            meanings, notices = self.embeddings.meanings(asking, theirs)
            best = found.best(meanings, least)
        if meanings:
            self.embeddings.settle()
        return best, notices

    @contextmanager
    def _reading(
        self, layers: Mapping[str, "Searcher"]
    ) -> Iterator[tuple[Layers, list[index.Unindexed]]]:
        """The store and its layers, and the rows that the index of each is behind on."""
        searchers = [self, *layers.values()]
        current = [each.refresh() for each in searchers]
        with ExitStack() as reads:
            dbs = [reads.enter_context(each._database.read()) for each in searchers]
            behind = [
                {} if ok else index.unindexed(db) for db, ok in zip(dbs, current, strict=True)
            ]
            yield Layers(map(Layer, [None, *layers], dbs)), behind

    def _scores(
        self,
        query: "Query",
        pool: "Pool",
        found: "Candidates",
        meanings: list[Meaning],
        notices: list[str],
    ) -> "Scores":
        """Facts that have no vector would be buried, so the best of them by words get one now."""
        from graphstore.search.score import Scores

        scores = Scores(query, found)
        lacking = scores.facts.keys() - found.similar.keys() if meanings else ()
        best = nlargest(_EMBEDDED_TO_COMPARE, lacking, lambda row: (scores.facts[row].score, row))
        wanted = {}
        for row in best:
            place, own = pool.origin(row)
            wanted[row] = (pool.layers[place].db, own, scores.facts[row].passage)
        if not wanted:
            return scores
        try:
            found.similar |= self.embeddings.compare(meanings[0], wanted)
        except GraphstoreError as error:
            notices.append(str(error))
        return Scores(query, found)

    def find(self, text: str, any_word: bool) -> Found:
        from graphstore.search import find

        rule = find.find_any_word if any_word else find.find
        current = self.refresh()
        with self._database.read() as db:
            return rule(db, text, {} if current else index.unindexed(db))
