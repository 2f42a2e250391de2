"""A query as concepts: each of its words, with the stored terms that can stand for it."""

from functools import cached_property
from itertools import islice, pairwise
from math import log
from typing import NamedTuple

from graphstore.database import Connection
from graphstore.search import forms, languages, periods, vocabulary, words
from graphstore.search.index import Unindexed
from graphstore.search.weights import WEIGHTS
from graphstore.search.words import Word

# These keep a pasted page as quick as a question.
_WORDS_READ = 1_000
_CONCEPTS_KEPT = 96
_CONCEPTS_WIDENED = 16
_FORMS_KEPT = 10
_PLENTY = 60  # A word that this many rows hold has no need of other forms.
_SHORTEST_NAME = 4  # Letters. A shorter name with a slip in it is as close to many others.
_LONGEST_NAME = 4_096
_SYLLABLE = 6  # The most letters in a Vietnamese one, near enough.
_OTHER_TONE = 0.4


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
        return sum([form.row_count for form in self.forms])


class Query:
    def __init__(
        self,
        db: Connection,
        text: str,
        unindexed: Unindexed,
        bm25_weight: float = 0.7,
        fuzzy_weight: float = 0.3,
    ) -> None:
        self._db = db
        self.raw = text
        self.text = words.normal(text)
        self.when = periods.asked_in(self.text)
        self._is_vietnamese = languages.is_vietnamese(self.text)
        # An exact match satisfies both kinds of matching, so it is worth 1 in any mixture.
        both = bm25_weight + fuzzy_weight
        self.form_strength = WEIGHTS["word forms"] * min(1, bm25_weight / both / 0.7)
        self._typo_strength = min(0.95, WEIGHTS["typos"] * fuzzy_weight / both)
        every = list(islice(words.words(languages.blank_question_words(self.text)), _WORDS_READ))
        self._terms = {word: words.term(word) for word in telling(every, self.text)}
        self._accented = {word: a for word in self._terms if (a := words.accented(word))}
        self._joins = self._joined_pairs(every[:_CONCEPTS_KEPT])
        self._run_together = words.run_together(self.text[:_LONGEST_NAME])
        self._name = words.name_term(self._run_together or self.text[:_LONGEST_NAME])
        wanted = {self._name, *self._terms.values(), *self._accented.values()}
        wanted.update(*self._joins.values())
        self._counts = vocabulary.counts(db, {vocabulary.EVERY_ROW, *wanted})
        self.unindexed = unindexed
        for terms, _ in self.unindexed.values():
            for term in wanted.intersection(terms.split()):
                self._counts.setdefault(term, 1)
        self.row_total = self._counts.pop(vocabulary.EVERY_ROW, 1)

    @cached_property
    def is_english(self) -> bool:
        return languages.is_english(self.text)

    @cached_property
    def plain_concepts(self) -> list[Concept]:
        """Each different word in order, matching only itself in some spelling style."""
        firsts: dict[str, Word] = {}
        for word, term in self._terms.items():
            firsts.setdefault(self._accented.get(word, term), word)
        return [self._concept(word) for word in firsts.values()]

    @cached_property
    def concepts(self) -> list[Concept]:
        """The rarest of those, also matching other forms of a word and what it is a typo for."""
        plain = self.plain_concepts
        if len(plain) > _CONCEPTS_KEPT:
            kept = sorted(plain, key=lambda c: (not c.forms, -c.weight))[:_CONCEPTS_KEPT]
            plain = sorted(kept, key=lambda concept: concept.word.start)
        scarce = [c for c in plain if not (c.word.is_gram or c.is_time or c.row_count > _PLENTY)]
        widened = {c.word for c in sorted(scarce, key=lambda c: -c.weight)[:_CONCEPTS_WIDENED]}
        return [self._widen(c) if c.word in widened else c for c in plain]

    @property
    def name(self) -> Form | None:
        """The term of the names that the whole query is."""
        known = self.text.strip() and self._name in self._counts
        return Form(1.0, self._name, self._counts[self._name], "name") if known else None

    @cached_property
    def names(self) -> list[Form]:
        """That, or else the terms of names that it is one slip away from."""
        if self.name:
            return [self.name]
        if not self._typo_strength or len(self._run_together) < _SHORTEST_NAME - 1:
            return []
        # Real words are seldom a slip, so then a near name only follows what they match.
        spelt_well = all(concept.forms for concept in self.plain_concepts)
        value = self._typo_strength * (0.5 if spelt_well else 1)
        return [
            Form(value, term, row_count, "near name")
            for term, row_count in vocabulary.misspelt_as(self._db, self._name, 1).items()
            if max(len(term), len(self._name)) - len(words.NAME_MARK) >= _SHORTEST_NAME
        ]

    @property
    def topic(self) -> str:
        """The text without names that fill the store, which would swamp an embedding."""
        text = self.text
        everywhere = max(20, self.row_total / 10)
        for word, term in reversed(self._terms.items()):
            if word.text[0].isupper() and self._counts.get(term, 0) > everywhere:
                text = text[: word.start] + text[word.end :].removeprefix("'s").removeprefix("’s")
        return text if any(map(str.isalnum, text)) else self.text

    @property
    def asks_only_when(self) -> bool:
        """Whether it names a time and no subject, as in "what happened today"."""
        others = [self._terms[c.word] for c in self.plain_concepts if not c.is_time]
        return bool(self.when.latest or self.when.period) and languages.EVENTS.issuperset(others)

    @property
    def is_name_or_date(self) -> bool:
        return bool(self.name or periods.stated_in(self.text))

    def unindexed_with(self, form: Form) -> list[int]:
        """The rows that hold a term, of those that the index is behind on."""
        spaced = f" {form.term} "
        return [row for row, (terms, _) in self.unindexed.items() if spaced in f" {terms} "]

    def mentions(self, name: str) -> bool:
        """Whether all of a name stands in the query, in any spelling style."""
        return words.run_together(name) in self._run_together

    def _joined_pairs(self, every: list[Word]) -> dict[Word, list[str]]:
        """For each word, the terms that it makes with its neighbours: git hub is github."""
        joins: dict[Word, list[str]] = {}
        for first, second in pairwise(every):
            touching = self.text[first.end : second.start] in ("", "_", "-", ".")
            both_tell = first in self._terms and second in self._terms
            if not (first.is_gram or second.is_gram) and (touching or both_tell):
                term = words.stem(first.text + second.text)
                if term != self._terms.get(first) and not term.isdigit():
                    joins.setdefault(first, []).append(term)
                    joins.setdefault(second, []).append(term)
        return joins

    def _rarity(self, row_count: float) -> float:
        """BM25's inverse document frequency. An unknown word counts as if one row held it."""
        row_count = min(max(row_count, 1), self.row_total)
        return log(1 + (self.row_total - row_count + 0.5) / (row_count + 0.5))

    def _concept(self, word: Word) -> Concept:
        spellings = [self._accented.get(word, ""), self._terms[word], *self._joins.get(word, ())]
        known = {each: self._counts[each] for each in spellings if each in self._counts}
        weight = self._rarity(next(iter(known.values()), 0))
        found = [Form(min(weight, self._rarity(n)), each, n) for each, n in known.items()]
        if self._is_vietnamese and spellings[0] in known:
            found[1:] = [form._replace(value=form.value * _OTHER_TONE) for form in found[1:]]
        return Concept(word, weight, found, self.when.span[0] <= word.start < self.when.span[1])

    def _widen(self, concept: Concept) -> Concept:
        near = self._near_forms(concept)
        if not near:
            return concept
        # A rare form of a common word is not a rare word, so the family has half the say.
        own = max([form.row_count for form in concept.forms], default=0)
        family = self._rarity(own + sum([form.row_count * form.value for form in near]))
        rarities = [min(family, self._rarity(own + form.row_count)) for form in near]
        weight = (concept.weight + family) / 2 if own else rarities[0]
        exact = [f._replace(value=f.value * weight / concept.weight) for f in concept.forms]
        near = [
            f._replace(value=f.value * min(weight, r)) for f, r in zip(near, rarities, strict=True)
        ]
        return concept._replace(weight=weight, forms=exact + near)

    def _near_forms(self, concept: Concept) -> list[Form]:
        """The likeliest other forms, each with its likelihood for a value."""
        term, letters = self._terms[concept.word], len(concept.word.text)
        if any(map(str.isdigit, term[:3])) or (self._is_vietnamese and letters <= _SYLLABLE):
            return []
        found = []
        if self.form_strength:
            near = forms.relatives(
                self._db, term, known=bool(concept.forms), english=self.is_english
            )
            found += [Form(self.form_strength * s, t, n, "word forms") for t, n, s in near]
        # Among other words, a short unknown one is more likely new than misspelt.
        among_others = len(self._terms) > 2
        if self._typo_strength and not concept.forms and letters >= (5 if among_others else 4):
            near = forms.corrections(self._db, term, len(term) if among_others else letters)
            found += [Form(self._typo_strength * s, t, n, "typos") for t, n, s in near]
        best = {form.term: form for form in sorted(found)}
        for form in concept.forms:
            best.pop(form.term, None)
        return sorted(best.values(), reverse=True)[:_FORMS_KEPT]


def telling(every: list[Word], text: str) -> list[Word]:
    """All but the function words of a text, unless it has nothing else."""
    shouted = text.isupper()

    def tells(word: Word) -> bool:
        lowered = word.text.lower()
        if lowered not in languages.FUNCTION_WORDS:
            return True
        # Capitals within a sentence make it a name: Will, IT, vitamin D.
        if shouted or word.text in (lowered, "I"):
            return False
        before = text[max(0, word.start - 3) : word.start].strip()
        starts_sentence = not before or before[-1] in '.?!:"¿¡'
        return not starts_sentence or (len(lowered) > 1 and word.text.isupper())

    return list(filter(tells, every)) or every
