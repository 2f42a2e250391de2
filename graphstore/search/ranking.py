"""Scoring a query's finalists. A score is a sum of named signals, weighed in `weights`."""

from collections import defaultdict
from heapq import nlargest

from graphstore.database import Connection
from graphstore.search import finalists, letters, steering
from graphstore.search.filters import Filters
from graphstore.search.query import Query
from graphstore.search.relevance import Relevance
from graphstore.search.signals import Scorer
from graphstore.search.vectors import Meaning
from graphstore.search.weights import WEIGHTS, Signals

_WORDS_OF_A_QUESTION = 3


class Ranking:
    """`facts` maps rows, and `entities` maps entity ids, to their signals."""

    def __init__(
        self,
        db: Connection,
        query: Query,
        filters: Filters,
        limit: int,
        facts_each: int,
        meaning: Meaning | None = None,
    ) -> None:
        self._query = query
        self.finalists = finalists.choose(db, query, filters, limit, facts_each, meaning)
        self._matches = self.finalists.matches
        self._scorer = Scorer(query, self.finalists)
        self.facts: dict[int, Signals] = {}
        self.entities = {e: self._scorer.of_entity(c) for e, c in self.finalists.entities.items()}
        if not Relevance(query, self.finalists, self._scorer).has_an_answer(self.entities):
            self.entities = {}
            return
        self._score_facts()
        if facts_each and len(query.concepts) >= _WORDS_OF_A_QUESTION:
            self._score_letters(db)
        steering.apply(
            query.when, self.facts, self.finalists.facts, self.entities, self.finalists.entities
        )
        self._put_names_first()

    def coverage(self, row: int) -> float:
        return min(self._matches.value_with_name(row) / self._scorer.total, 1.0)

    def _score_facts(self) -> None:
        wholes = {entity: sum(signals.values()) for entity, signals in self.entities.items()}
        best: dict[int, float] = defaultdict(float)
        for row, fact in self.finalists.facts.items():
            entity = row >> 32
            signals = self._scorer.of_fact(fact)
            if signals or self._matches.is_named(entity):
                best[entity] = max(best[entity], sum(signals.values()))
                # An entity that is found only by a near name still brings its facts.
                signals["entity"] = WEIGHTS["entity"] * min(wholes[entity] or 0.5, 1.0)
                self.facts[row] = signals
        for entity, signals in self.entities.items():
            signals["best fact"] = WEIGHTS["best fact"] * best[entity]

    def _score_letters(self, db: Connection) -> None:
        weight = WEIGHTS["letters"] * self._query.form_strength
        leaders = nlargest(letters.LEADERS, self.entities, lambda e: sum(self.entities[e].values()))
        for entity, value in letters.scores(db, self._query, self.finalists, leaders).items():
            # It reorders what has matched, and makes no match of its own.
            if any(self.entities[entity].values()):
                self.entities[entity]["letters"] = weight * value

    def _put_names_first(self) -> None:
        """An exact name passes every other hit, and so does a likely slip for one."""
        top = max((sum(signals.values()) for signals in self.entities.values()), default=0) or 1.0
        found, raw = self.finalists.entities, self._query.raw
        named = {found[entity].name: entity for entity in self._matches.names if entity in found}
        # Of Apple and apple, the one that is written the same way wins.
        same = named.get(raw) or named.get(raw.strip())
        for entity in named.values():
            form = self._matches.names[entity]
            lead = 2 if entity == same else 1
            self.entities[entity][form.signal] += WEIGHTS[form.signal] * form.value * top * lead
