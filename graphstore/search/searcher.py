"""One store's search. What only queries need is imported late, so that writes start fast."""

from contextlib import suppress
from typing import TYPE_CHECKING

import apsw

from graphstore.database import Connection, Database
from graphstore.errors import StorageError
from graphstore.search import index
from graphstore.search.results import Found, SearchResult
from graphstore.search.semantics import Semantics
from graphstore.search.slots import Embedder, Reranker

if TYPE_CHECKING:
    from graphstore.search.filters import Filters
    from graphstore.search.hits import Cut


class Searcher:
    def __init__(
        self,
        database: Database,
        *,
        embedder: Embedder | None = None,
        reranker: Reranker | None = None,
        read_only: bool = False,
    ) -> None:
        self._database = database
        self._reranker = reranker
        self.semantics = Semantics(database, embedder, read_only)

    def catch_up(self, db: Connection) -> None:
        """Index what has changed, within a write."""
        index.catch_up(db)

    def refresh(self) -> bool:
        """Index what outside SQL or this thread's open write has changed, if that needs no wait.

        Returns whether the index is sure to be up to date.
        """
        with self._database.connection() as db:
            if db.in_transaction and db.txn_state() != apsw.SQLITE_TXN_WRITE:
                return False
            stale = index.is_stale(db)
            if stale and db.in_transaction:
                index.catch_up(db)
            elif stale:
                with suppress(StorageError), self._database.write(wait=False):
                    index.catch_up(db)
            self.semantics.settle()
            return not stale

    def problems(self, db: Connection) -> list[str]:
        """How the derived data differs from the rows. FTS5 checks itself only within a write."""
        return index.problems(db)

    def rebuild(self, db: Connection) -> None:
        index.rebuild(db)

    def close(self) -> None:
        with suppress(StorageError):  # It may be closed already.
            self.semantics.close()

    def search(
        self,
        text: str,
        filters: "Filters",
        cut: "Cut",
        bm25_weight: float,
        fuzzy_weight: float,
        by_meaning: bool,
    ) -> SearchResult:
        from graphstore.search import hits
        from graphstore.search.query import Query
        from graphstore.search.ranking import Ranking

        current = self.refresh()
        if not text.strip():
            with self._database.read() as db:
                return hits.listed(db, filters, cut) if filters.narrows else hits.nothing()
        with self._database.read() as db:
            query = Query(
                db, text, {} if current else index.unindexed(db), bm25_weight, fuzzy_weight
            )
            meaning, notices = self.semantics.ask(query) if by_meaning else (None, [])
            ranking = Ranking(db, query, filters, cut.limit, cut.facts_per_entity, meaning)
            result = hits.ranked(db, ranking, filters, cut)
            # A date is looked for in the text first, and "yesterday" only in what was written then.
            if query.asks_only_when and not (result.entities and query.is_name_or_date):
                written_then = hits.listed(db, filters.within(query.when.period), cut)
                result = written_then if written_then.entities else result
        if meaning and meaning.fresh:
            self.refresh()
        result = result._replace(notices=notices)
        if self._reranker:
            from graphstore.search.reranking import rerank

            result = rerank(self._reranker, text, result)
        return result

    def find(self, text: str, any_word: bool) -> Found:
        from graphstore.search import finding

        rule = finding.find_any_word if any_word else finding.find
        current = self.refresh()
        with self._database.read() as db:
            return rule(db, text, {} if current else index.unindexed(db))
