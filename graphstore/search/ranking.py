"""Scoring a query's finalists. A score is a sum of named signals, weighed in `weights`."""

from collections import defaultdict
from collections.abc import Iterable
from heapq import nlargest

from graphstore.database import Connection
from graphstore.search import finalists, letters, rows, steering
from graphstore.search.filters import Filters
from graphstore.search.query import Concept, Form, Query
from graphstore.search.signals import SIMILAR, Scorer
from graphstore.search.vectors import Meaning
from graphstore.search.weights import WEIGHTS, Signals

# How much of a query one entity must hold. One word in four is chance in a large store, unless
# the query is in a language whose words we recognise less surely.
_ENOUGH = 0.27
_ENOUGH_IF_UNSURE = 0.18
_ENOUGH_WITH_GUESSES = 0.37
_SURE_LETTERS = 8  # A shorter word is often one slip from another by chance.
_WORDS_OF_A_QUESTION = 3
_LARGE = 200  # Rows.
_WORDS_EXPECTED = 8  # A long text cannot be expected to match throughout.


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
        if not self._is_about_something():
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
        both = (row, rows.NAME + rows.entity_of(row))
        held = sum(max([h[r].value for r in both if r in h], default=0) for h in self._matches.held)
        return min(held / self._scorer.total, 1.0)

    def _is_about_something(self) -> bool:
        """Whether one entity or relation holds enough of the query for an answer."""
        if self._matches.names or max(self.finalists.similar.values(), default=0) >= SIMILAR:
            return True
        if any("name" in signals for signals in self.entities.values()):
            return True
        concepts, held = self._query.concepts, self._matches.held
        if any(self._is_enough(self._scorer.best_forms(entity)) for entity in self.entities):
            return True
        return any(
            self._is_enough((c, h[row]) for c, h in zip(concepts, held, strict=True) if row in h)
            for row in self._matches.relation_types()
        )

    def _is_enough(self, found: Iterable[tuple[Concept, Form]]) -> bool:
        query = self._query
        rarest = max((concept.weight for concept in query.concepts), default=0)
        expected = min(self._scorer.total, _WORDS_EXPECTED * rarest)
        exact = guessed = 0.0
        for concept, form in found:
            if form.signal == "words":
                exact += concept.weight
            else:
                guessed += concept.weight * min(len(concept.word.text) / _SURE_LETTERS, 1)
        sure = query.is_english and query.row_total > _LARGE
        return exact > (_ENOUGH if sure else _ENOUGH_IF_UNSURE) * expected or (
            exact + guessed > (_ENOUGH_WITH_GUESSES if query.is_english else _ENOUGH) * expected
        )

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
        for entity, form in self._matches.names.items():
            if found := self.finalists.entities.get(entity):
                # Of Apple and apple, the one that is written the same way wins.
                lead = 2 if found.name == self._query.raw.strip() else 1
                self.entities[entity][form.signal] += WEIGHTS[form.signal] * form.value * top * lead
