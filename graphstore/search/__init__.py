"""One ranker for every interface.

`words` turns text into terms, and `index` keeps them in step with the rows. A search goes
through `query`, `matches`, `ranking` and `hits`; `finding` is the literal rule of `search_nodes`.
"""

from graphstore.search.highlighting import matched_spans
from graphstore.search.results import Embedded, EntityHit, FactHit, Found, SearchResult
from graphstore.search.searcher import Searcher
from graphstore.search.slots import Embedder, Reranker

__all__ = [
    "Embedded",
    "Embedder",
    "EntityHit",
    "FactHit",
    "Found",
    "Reranker",
    "SearchResult",
    "Searcher",
    "matched_spans",
]
