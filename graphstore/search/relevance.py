"""Whether the store has an answer at all, so that the least bad rows are not passed off as one."""

from collections.abc import Iterable

from graphstore.search import rows
from graphstore.search.finalists import Finalists
from graphstore.search.query import Concept, Form, Query
from graphstore.search.signals import SIMILAR, Scorer
from graphstore.search.weights import Signals

# How much of a query one entity must hold. One word in four is chance in a large store, unless
# the query is in a language whose words we recognise less surely.
_ENOUGH = 0.27
_ENOUGH_IF_UNSURE = 0.18
_ENOUGH_WITH_GUESSES = 0.37
_ENOUGH_IN_ONE_TEXT = 0.35
_MUCH_IS_NEW = 0.3
_SURE_LETTERS = 8  # A shorter word is often one slip from another by chance.
_LARGE = 200  # Rows.
_WORDS_EXPECTED = 8  # A long text cannot be expected to match throughout.


class Relevance:
    def __init__(self, query: Query, finalists: Finalists, scorer: Scorer) -> None:
        self._query = query
        self._finalists = finalists
        self._scorer = scorer
        rarest = max((concept.weight for concept in query.concepts), default=0)
        self._expected = min(scorer.total, _WORDS_EXPECTED * rarest)
        self._sure = query.is_english and query.row_total > _LARGE

    def has_an_answer(self, entities: dict[int, Signals]) -> bool:
        """Whether one entity or relation holds enough of the query."""
        matches = self._finalists.matches
        if matches.names or max(self._finalists.similar.values(), default=0) >= SIMILAR:
            return True
        if any("name" in signals for signals in entities.values()):
            return True
        if any(self._is_enough(self._scorer.best_forms(entity)) for entity in entities):
            return not self._is_scattered()
        concepts = list(zip(self._query.concepts, matches.held, strict=True))
        return any(
            self._is_enough((concept, held[row]) for concept, held in concepts if row in held)
            for row in matches.relation_types()
        )

    def _is_enough(self, found: Iterable[tuple[Concept, Form]]) -> bool:
        exact = guessed = 0.0
        for concept, form in found:
            if form.signal == "words":
                exact += concept.weight
            else:
                guessed += concept.weight * min(len(concept.word.text) / _SURE_LETTERS, 1)
        enough = _ENOUGH if self._sure else _ENOUGH_IF_UNSURE
        with_guesses = _ENOUGH_WITH_GUESSES if self._query.is_english else _ENOUGH
        return exact > enough * self._expected or exact + guessed > with_guesses * self._expected

    def _is_scattered(self) -> bool:
        """Whether much of the query is new to the store, and no one text holds much of the rest."""
        new = sum(
            concept.weight
            for concept in self._query.concepts
            if not (concept.is_time or any(form.signal != "word forms" for form in concept.forms))
        )
        if not self._sure or self._scorer.subjects or new <= _MUCH_IS_NEW * self._scorer.total:
            return False
        matches, facts, entities, *_ = self._finalists
        texts = [*facts, *(rows.ABOUT + e for e in entities), *matches.relation_types()]
        best = max(map(matches.value_with_name, texts), default=0)
        return best < _ENOUGH_IN_ONE_TEXT * self._expected
