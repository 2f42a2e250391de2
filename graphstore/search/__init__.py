"""One ranker for every interface. Its files are the steps, and `searcher` runs them in order.

Writing:  `text` makes terms, and `index` keeps them and their `vocabulary` in step with the store.
Asking:   `query` weighs the words; `postings` reads their rows, within the `filters`;
          `retrieve` chooses candidates; `pool` joins those of all layers; `score` judges them;
          `versions` puts the newest of rivals first, going by their `topics`;
          `hits` makes `results`.
Meaning:  `embeddings` runs one of the `models`; `vectors` stores what it makes; `meaning` compares
          those that `sketches` has shortlisted.

`find` is the literal rule of `search_nodes`, and `resemblance` finds what is like a new note.
"""

from graphstore.search.results import (
    Embedded,
    Embedder,
    EntityHit,
    FactHit,
    Found,
    Recalled,
    Reranker,
    SearchResult,
)
from graphstore.search.searcher import Searcher
from graphstore.search.text import matched_spans

__all__ = [
    "Embedded",
    "Embedder",
    "EntityHit",
    "FactHit",
    "Found",
    "Recalled",
    "Reranker",
    "SearchResult",
    "Searcher",
    "matched_spans",
]
