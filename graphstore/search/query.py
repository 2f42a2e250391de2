"""A query as concepts: each of its words, with the stored terms that can stand for it."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice, pairwise
from math import log
from os.path import commonprefix
from typing import NamedTuple

from graphstore.database import Connection
from graphstore.search import languages, periods, vocabulary, words
from graphstore.search.weights import WEIGHTS, P
from graphstore.search.words import Word

_WORDS_READ = 2_000
_CONCEPTS_KEPT = 64
_CONCEPTS_WIDENED = 16
_FORMS_KEPT = 6
_LONGEST_NAME = 12  # In words. A longer query is not tried as a misspelt name.


class Form(NamedTuple):
    """What a match of a stored term is worth, how many rows hold it, and its signal."""

    value: float
    term: str
    row_count: int
    signal: str = "words"


class Concept(NamedTuple):
    """`weight` is the word's rarity. One that only says when `is_time`, and need not match."""

    word: Word
    weight: float
    forms: list[Form]
    is_time: bool

    @property
    def row_count(self) -> int:
        return sum(form.row_count for form in self.forms)


class Query:
    def __init__(
        self, db: Connection, text: str, bm25_weight: float = 0.7, fuzzy_weight: float = 0.3
    ) -> None:
        self._db = db
        self.raw = text
        self.text = words.normal(text)
        self.when = periods.asked_in(self.text)
        # An exact match satisfies both kinds of matching, so it is worth 1 in any mixture.
        both = bm25_weight + fuzzy_weight
        self._form_strength = WEIGHTS["word forms"] * min(1, bm25_weight / both / 0.7)
        self._typo_strength = min(0.95, WEIGHTS["typos"] * fuzzy_weight / both)
        self.all_words = list(islice(words.words(_without_question_words(self.text)), _WORDS_READ))
        self._terms = {word: words.term(word) for word in self._telling_words()}
        self._joins = self._joined_pairs()
        self._name = words.name_term(self.text) if len(self.all_words) <= 4 * _LONGEST_NAME else ""
        self._accented = {word: a for word in self._terms if (a := words.accented(word))}
        self._counts = vocabulary.counts(
            db,
            {vocabulary.EVERY_ROW, self._name, *self._terms.values(), *self._accented.values()}
            | {term for terms in self._joins.values() for term in terms},
        )
        self.row_total = self._counts.pop(vocabulary.EVERY_ROW, 0)

    @cached_property
    def plain_concepts(self) -> list[Concept]:
        """Each different word in order, matching only itself in some spelling style."""
        firsts = {self._accented.get(w, term): w for w, term in reversed(self._terms.items())}
        concepts = [self._concept(word) for word in sorted(firsts.values(), key=lambda w: w.start)]
        if len(concepts) > _CONCEPTS_KEPT:
            rarest = sorted(concepts, key=lambda c: (not c.forms, -c.weight))[:_CONCEPTS_KEPT]
            concepts = sorted(rarest, key=lambda concept: concept.word.start)
        return concepts

    @cached_property
    def concepts(self) -> list[Concept]:
        """The same, also matching other forms of each word and what it may be a typo for."""
        plain = self.plain_concepts
        wanted = [c.word for c in sorted(plain, key=lambda c: -c.weight) if not c.word.is_gram]
        widened = set(wanted[:_CONCEPTS_WIDENED])
        return [self._widen(c) if c.word in widened and not c.is_time else c for c in plain]

    @property
    def name(self) -> Form | None:
        """The term of the names that the whole query is."""
        known = self._name != words.NAME_MARK and self._name in self._counts
        return Form(1.0, self._name, self._counts[self._name]) if known else None

    @cached_property
    def names(self) -> list[Form]:
        """That, or else the terms of names that it is one slip away from."""
        if self.name:
            return [self.name]
        if not self._typo_strength or len(self._name) < 4 or len(self.all_words) > _LONGEST_NAME:
            return []
        # Real words are seldom a slip, so then a near name only follows what they match.
        spelt_well = all(concept.forms for concept in self.plain_concepts)
        value = self._typo_strength * (0.5 if spelt_well else 1)
        near = vocabulary.misspelt_as(self._db, self._name, 1)
        return [
            Form(value, term, row_count, "typos")
            for term, row_count in near.items()
            if max(len(term), len(self._name)) > 4
        ]

    def mentions(self, name: str) -> bool:
        """Whether all of a name stands in the query, in any spelling style."""
        return words.name_term(name)[1:] in self._run_together

    @cached_property
    def _run_together(self) -> str:
        return words.run_together(self.text)

    @property
    def asks_only_when(self) -> bool:
        """Whether it names a time and no subject, as in "what happened today"."""
        others = [concept for concept in self.plain_concepts if not concept.is_time]
        asks = all(self._terms[concept.word] in languages.EVENT_STEMS for concept in others)
        return asks and (self.when.latest or self.when.period is not None)

    def _telling_words(self) -> list[Word]:
        """All but function words, unless there is nothing else."""
        return [w for w in self.all_words if not self._is_function_word(w)] or self.all_words

    def _is_function_word(self, word: Word) -> bool:
        text = word.text.lower()
        if text not in languages.ENGLISH_FUNCTION_WORDS:
            return text in languages.OTHER_FUNCTION_WORDS
        # Capitals within a sentence make it a name: Will, IT, vitamin D.
        named = word.text != text and text != "i" and not self.text.isupper()
        before = self.text[max(0, word.start - 3) : word.start].strip()
        return not (named and before and before[-1] not in '.?!:"')

    def _joined_pairs(self) -> dict[Word, list[str]]:
        """For each word, the terms that it makes with its neighbours: git hub is github."""
        joins: dict[Word, list[str]] = {}
        for first, second in pairwise(self.all_words[:_CONCEPTS_KEPT]):
            touching = first.end == second.start or self.text[first.end] in "_-."
            telling = first in self._terms and second in self._terms
            if not (first.is_gram or second.is_gram) and (touching or telling):
                term = words.stem(first.text + second.text)
                if term != self._terms.get(first) and not term.isdigit():
                    joins.setdefault(first, []).append(term)
                    joins.setdefault(second, []).append(term)
        return joins

    def _rarity(self, row_count: int) -> float:
        row_count = min(max(row_count, 1), self.row_total)
        return log(1 + (self.row_total - row_count + 0.5) / (row_count + 0.5)) ** P["pw"]

    def _concept(self, word: Word) -> Concept:
        term, accented = self._terms[word], self._accented.get(word, "")
        spellings = [accented, term, *self._joins.get(word, ())]
        known = {each: self._counts[each] for each in spellings if each in self._counts}
        weight = self._rarity(next(iter(known.values()), 0))
        forms = [Form(weight, each, row_count) for each, row_count in known.items()]
        if accented in known and term in known:
            forms[1] = forms[1]._replace(value=min(weight, self._rarity(known[term])) * P["acc"])
        is_time = self.when.span[0] <= word.start < self.when.span[1]
        return Concept(word, weight, forms, is_time)

    def _widen(self, concept: Concept) -> Concept:
        own = max((form.row_count for form in concept.forms), default=0)
        best: dict[str, Form] = {}
        for term, row_count, strength, signal in self._near_terms(concept):
            value = strength * min(concept.weight, self._rarity(own + row_count))
            if value > (best[term].value if term in best else 0):
                best[term] = Form(value, term, row_count, signal)
        for form in concept.forms:
            best.pop(form.term, None)
        near = sorted(best.values(), key=lambda form: -form.value)[:_FORMS_KEPT]
        if near and not own:  # It is as rare as what it stands for.
            concept = concept._replace(weight=self._rarity(near[0].row_count))
            near = [form for form in near if form.value <= concept.weight]
        return concept._replace(forms=concept.forms + near)

    def _near_terms(self, concept: Concept) -> Iterator[tuple[str, int, float, str]]:
        db, term, known = self._db, self._terms[concept.word], bool(concept.forms)
        if any(map(str.isdigit, term[:3])):
            return
        if self._form_strength and len(term) >= (4 if known else 3):
            relatives = vocabulary.starting_like(db, term, 4)
            if len(term) >= 5:  # Compounds, either way round.
                relatives |= vocabulary.ending_with(db, term)
            if len(term) >= 8 and not known:
                cuts = range(4, len(term) - 3)
                relatives |= vocabulary.counts(db, [p for n in cuts for p in (term[:n], term[n:])])
            for other, row_count in relatives.items():
                if likeness := _likeness(term, other, known):
                    yield other, row_count, self._form_strength * likeness, "word forms"
        letters = len(concept.word.text)
        if self._typo_strength and not known and letters >= (5 if len(self._terms) > 2 else 4):
            for other, row_count in vocabulary.misspelt_as(db, term, 1 + (len(term) > 8)).items():
                if max(letters, len(other)) >= 5:
                    yield other, row_count, self._typo_strength, "typos"


def _likeness(term: str, other: str, known: bool) -> float:
    """From 0 to 1, how surely two terms are forms of one word or one is part of the other."""
    shorter, longer = sorted((term, other), key=len)
    shared = len(shorter) if longer.endswith(shorter) else len(commonprefix((term, other)))
    if not known and shared == len(term):  # The start of a word.
        return max(0.75, shared / len(longer))
    if (
        shared < len(shorter)
        and (shared < 5 or shared < len(shorter) - 3)
        or other.isascii() != term.isascii()
    ):
        return 0
    return (shared / len(longer)) ** P["rel"] * (
        1 if shared == len(shorter) else P.get("part", 0.8)
    )


def _without_question_words(text: str) -> str:
    if not text.isascii():
        blanked = text
        for word in languages.UNSPACED_QUESTION_WORDS:
            blanked = blanked.replace(word, " " * len(word))
        if any(map(str.isalnum, blanked)):
            return blanked
    return text
