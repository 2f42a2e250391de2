"""A second opinion on the leading entities, from runs of four letters instead of words.

It needs to know no language, so it makes up for missing stemmers, compounds and scripts
without spaces. Too costly to index, it is worked out from the leaders' own text.
"""

from collections.abc import Iterable, Sequence
from itertools import chain
from math import log
from typing import Any

from graphstore.database import Connection, to_json
from graphstore.search import candidates, rows, words
from graphstore.search.finalists import Finalists
from graphstore.search.query import Query
from graphstore.search.words import Word

LEADERS = 25

_RUN = 4
_MOST_RUNS = 120
_FACTS_READ = 30
_CHARACTERS_READ = 1_000  # Of each.
_SATURATION = 0.8  # BM25's k1.
_LENGTH = 0.7  # BM25's b.


def scores(
    db: Connection, query: Query, finalists: Finalists, leaders: Sequence[int]
) -> dict[int, float]:
    """BM25 from 0 to 1 for each leader, with a run's rarity judged among the leaders."""
    by_word = [_runs(query, concept.word) for concept in query.concepts if not concept.is_time]
    runs = list(dict.fromkeys(chain.from_iterable(by_word)))[:_MOST_RUNS]
    if not runs or len(leaders) < 2:
        return {}
    texts = _texts(db, query, finalists, leaders)
    usual = sum(map(len, texts)) / len(texts)
    dampings = [_SATURATION * (1 - _LENGTH + _LENGTH * len(text) / usual) for text in texts]
    found = dict.fromkeys(leaders, 0.0)
    total = 0.0
    for run in runs:
        counts = [text.count(run) for text in texts]
        rarity = log(1 + (len(texts) + 1) / (len(texts) - counts.count(0) + 0.5))
        total += rarity
        for entity, times, damping in zip(leaders, counts, dampings, strict=True):
            if times:
                found[entity] += rarity * times / (times + damping)
    share_of_query = sum(map(bool, by_word)) / len(by_word)
    return {entity: share_of_query * value / total for entity, value in found.items()}


def _runs(query: Query, word: Word) -> list[str]:
    """A Han character says as much as several letters, so those scripts give none."""
    if word.is_gram:
        is_thai = len(word.text) == _RUN - 1
        return [words.fold(query.text[word.start : word.start + _RUN])] if is_thai else []
    spaced = f" {words.fold(word.text)} "
    return [spaced[at : at + _RUN] for at in range(max(len(spaced) - _RUN + 1, 1))]


def _texts(db: Connection, query: Query, finalists: Finalists, leaders: Sequence[int]) -> list[str]:
    """Each leader's name, definition and first facts, and any later facts that matched."""
    parts: dict[int, dict[int, str]] = {entity: {} for entity in leaders}
    found: Iterable[Any] = db.execute(
        f"""
        SELECT value, search_rows.id, substr(lowered, 1, {_CHARACTERS_READ})
        FROM json_each(?) CROSS JOIN search_rows ON search_rows.id IN (
            SELECT {rows.NAME} + value UNION ALL SELECT {rows.ABOUT} + value UNION ALL
            SELECT * FROM (SELECT id FROM search_rows
                           WHERE id BETWEEN value << 32 AND (value + 1) << 32 LIMIT {_FACTS_READ}))
        """,
        (to_json(list(leaders)),),
    )
    for entity, row, text in found:
        parts[entity][row] = text
    for row, fact in finalists.facts.items():
        if row >> 32 in parts:
            parts[row >> 32][row] = fact.start
            if len(fact.start) == candidates.READ:  # What matched may lie beyond the start.
                held = zip(query.concepts, finalists.matches.held, strict=True)
                parts[row >> 32][row] = " ".join(c.word.text for c, has in held if row in has)
    return [f" {words.fold(words.normal(' '.join(part.values())))} " for part in parts.values()]
