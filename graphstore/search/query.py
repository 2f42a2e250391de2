"""A query as concepts, which are its words with the terms that can stand for them, and identifiers.

It knows a store only through its word statistics, so one query can rank several stores alike.
"""

import re
from bisect import bisect
from collections import Counter
from copy import copy
from functools import cached_property
from itertools import islice, pairwise
from math import sqrt
from typing import NamedTuple

from graphstore.search import languages, periods, text
from graphstore.search.index import Unindexed
from graphstore.search.text import Word
from graphstore.search.vocabulary import EVERY_ROW, Vocabulary, light_terms, rarity
from graphstore.wording import both_ends

WEIGHTS = {
    # What else a word of the query matches, as a part of what the word itself is worth.
    "word forms": 0.9,  # A longer or shorter word: socio for sociology, part of a compound.
    "typos": 2.0,  # Times the caller's fuzzy_weight.
    "light words": 0.55,  # Taken off a word that is common in any talk.
}

# These keep a pasted page as quick as a question.
_READ = 3_000  # Characters at each end, where people put the request around what they paste.
_CONCEPTS_KEPT = 96
_CONCEPTS_WIDENED = 16
_FORMS_KEPT = 10
_IDENTIFIERS_KEPT = 12
_SENTENCES_EMBEDDED = 4
_PLENTY = 60  # A word that this many rows hold has no need of other forms.
_SHORTEST_NAME = 4  # Letters. A shorter name with a slip in it is as close to many others.
_SYLLABLE = 6  # The most letters in a Vietnamese one, near enough.
_OTHER_TONE = 0.4

_EVENTS = frozenset(map(text.stem, languages.EVENTS))
_SENTENCE_END = re.compile(r"[.?!:]\s+|[\n。？！]\s*")
_TOKEN = re.compile(r"(?:--|[#.])?\w+(?:(?:[-./\\]+|::)\w+)*", re.ASCII)
_NUMBER_ALONE = r"(/?)(?<!\d)(?<!\d\.)%s(?!\.?\d)"
_NAME_ALONE = r"(/?)(?<![a-z\d_])%s(?![a-z\d_]|\.\d)"
_HASH = re.compile(r"(?=.*\d)[\da-f]{7,64}")
_CODE_LIKE = re.compile(
    r"^(?:--|#|\.)|_|::|\w\w\.\w|\w\.\w\w|\d\.\d|[a-z][A-Z]|[A-Z]{6}|[A-Za-z]-?\d|[/\\].*[/\\]"
)


class Form(NamedTuple):
    """What a match of a stored term is worth, how many rows hold it, and its signal."""

    value: float
    term: str
    row_count: int
    signal: str = "words"


class Concept(NamedTuple):
    """`weight` is the word's rarity, from 0 to 1."""

    word: Word
    weight: float
    forms: list[Form]
    is_time: bool
    is_light: bool

    @property
    def row_count(self) -> int:
        return sum([form.row_count for form in self.forms])


class Identifier(NamedTuple):
    """A path, symbol, version, address, ticket or hash, which counts only as it is written."""

    endings: list[str]
    """All of it in lower case, and then less and less, down to the name of a file or a symbol."""
    weight: float

    @classmethod
    def of(cls, token: str, weight: float) -> "Identifier":
        whole = re.sub(r"^v(?=\d+\.\d)", "", re.sub(r"\\+", "/", token))
        cuts = re.finditer("/" if "/" in whole else r"::|\.(?!\d)", whole)
        ends = [e for cut in cuts if "/" in (e := whole[cut.end() :]) or _is_code(e)]
        short = [whole[:7]] if _HASH.fullmatch(whole) else []
        return cls([each.lower() for each in (whole, *ends, *short)], weight)

    def held_by(self, lowered: str) -> float:
        """From 0 to 1. ADR-5 is not in ADR-50, nor 1.2.3 in 1.2.3.4, but it is in v1.2.3."""
        if _HASH.fullmatch(whole := self.endings[0]):
            stored = re.findall(rf"(?<![\da-z]){whole[:7]}[\da-f]*", lowered)
            pairs = (sorted([whole, each]) for each in stored)
            return float(any(a == b or (b.startswith(a) and not b.isdigit()) for a, b in pairs))
        lowered = lowered.replace("\\", "/")
        for place, ending in enumerate(self.endings):
            alone = _NUMBER_ALONE if ending[0].isdigit() else _NAME_ALONE
            if ending in lowered and (found := re.findall(alone % re.escape(ending), lowered)):
                if place and all(found):  # It is in another folder.
                    return 0.9 - 0.9 / 2.0 ** (len(self.endings) - place)
                return 1 - 0.15 * place / len(self.endings)
        return 0.0


def _is_code(token: str) -> bool:
    return len(token) >= 3 and bool(_CODE_LIKE.search(token) or _HASH.fullmatch(token))


class Query:
    def __init__(
        self,
        vocabulary: Vocabulary,
        asked: str,
        unindexed: Unindexed,
        bm25_weight: float = 0.7,
        fuzzy_weight: float = 0.3,
    ) -> None:
        self._vocabulary = vocabulary
        self.unindexed = unindexed
        self.raw = asked
        self.text = text.normal(both_ends(asked, 2 * _READ))
        self.when = periods.asked_in(self.text)
        self._is_vietnamese = languages.is_vietnamese(self.text)
        # An exact match satisfies both kinds of matching, so it is worth 1 in any mixture.
        both = bm25_weight + fuzzy_weight
        self.form_strength = WEIGHTS["word forms"] * min(1, bm25_weight / both / 0.7)
        self._typo_strength = min(0.95, WEIGHTS["typos"] * fuzzy_weight / both)
        every = list(text.words(languages.blank_question_words(self.text)))
        self._terms = {word: text.term(word) for word in text.telling(every, self.text)}
        self._accented = {word: a for word in self._terms if (a := text.accented(word))}
        self._joins = self._joined_pairs(every[:_CONCEPTS_KEPT])
        self._run_together = text.run_together(self.text)
        self._name = text.name_term(self._run_together or self.text)
        wanted = {self._name, *self._terms.values(), *self._accented.values()}
        wanted.update(*self._joins.values())
        self._counts = vocabulary.counts({EVERY_ROW, *wanted})
        for terms, _ in unindexed.values():
            for term in wanted.intersection(terms.split()):
                self._counts.setdefault(term, 1)
        self._row_total = self._counts.pop(EVERY_ROW, 1)
        self._tokens = list(_TOKEN.finditer(self.text))

    def within(self, own: Vocabulary, unindexed: Unindexed) -> "Query":
        """For one of several stores: the same weights, with only the terms and counts it has."""
        counts = own.counts(form.term for concept in self.concepts for form in concept.forms)
        _ = self.names, self.identifiers  # Worked out once, for every copy.
        local = copy(self)
        local.unindexed = unindexed
        local.concepts = []
        for concept in self.concepts:
            forms = [form._replace(row_count=counts.get(form.term, 0)) for form in concept.forms]
            known = [form for form in forms if form.row_count or unindexed]
            local.concepts.append(concept._replace(forms=known))
        return local

    @cached_property
    def is_english(self) -> bool:
        return languages.is_english(self.text)

    @cached_property
    def plain_concepts(self) -> list[Concept]:
        """Each different word in order, matching only itself in some spelling style."""
        firsts: dict[str, Word] = {}
        for word, term in self._terms.items():
            firsts.setdefault(self._accented.get(word, term), word)
        token_at = {at: token.start() for token in self._tokens for at in range(*token.span())}
        parts = Counter(token_at.get(word.start, word.start) for word in firsts.values())
        return [
            self._concept(word, 1 if word.is_gram else parts[token_at.get(word.start, word.start)])
            for word in firsts.values()
        ]

    @cached_property
    def concepts(self) -> list[Concept]:
        """The rarest of those, also matching other forms of a word and what it is a typo for."""
        plain = self.plain_concepts
        if len(plain) > _CONCEPTS_KEPT:
            kept = sorted(plain, key=lambda c: (not c.forms, -c.weight))[:_CONCEPTS_KEPT]
            plain = sorted(kept, key=lambda concept: concept.word.start)
        scarce = [
            concept
            for concept in plain
            if not (concept.word.is_gram or concept.is_time or concept.is_light)
            and concept.row_count <= self._vocabulary.as_pooled(_PLENTY)
        ]
        widened = {c.word for c in sorted(scarce, key=lambda c: -c.weight)[:_CONCEPTS_WIDENED]}
        return [self._widen(c) if c.word in widened else c for c in plain]

    @cached_property
    def tells(self) -> list[bool]:
        """Which concepts can make a match. Light words can only if they are all that there is."""
        timeless = [not concept.is_time or self.is_name_or_date for concept in self.concepts]
        heavy = [tells and not c.is_light for tells, c in zip(timeless, self.concepts, strict=True)]
        return heavy if any(heavy) else timeless

    @property
    def runs(self) -> set[str]:
        """The runs of four letters in a question that is not in English."""
        if len(self.concepts) < 3 or self.is_english or not self.form_strength:
            return set()
        words = [concept.word for concept in self.concepts[: _CONCEPTS_WIDENED * 3]]
        spaced = [f" {text.fold(word.text)} " for word in words if not word.is_gram]
        thai = [self.text[w.start : w.start + 4] for w in words if w.is_gram and len(w.text) == 3]
        return {*thai, *(word[at : at + 4] for word in spaced for at in range(len(word) - 3))}

    @cached_property
    def identifiers(self) -> list[Identifier]:
        spans = {
            token[0]: range(*token.span()) for token in self._tokens[::-1] if _is_code(token[0])
        }
        found = [
            Identifier.of(token, sum(c.weight for c in self.concepts if c.word.start in span))
            for token, span in spans.items()
        ]
        return sorted(found, key=lambda each: -each.weight)[:_IDENTIFIERS_KEPT]

    @property
    def ids(self) -> list[str]:
        """What may be the id of a note. Beside other words, it must not look like one of them."""
        tokens = (token[0] for token in self._tokens)
        unlike_words = (t for t in tokens if not t.isalpha() or re.fullmatch("n[a-z]{9}", t))
        return [self.raw.strip(), *islice(unlike_words, _CONCEPTS_KEPT)]

    @cached_property
    def sentences(self) -> list[set[int]]:
        """For each, the places among `concepts` of its words."""
        ends = [end.end() for end in _SENTENCE_END.finditer(self.text)]
        places = {self._terms[concept.word]: place for place, concept in enumerate(self.concepts)}
        found: dict[int, set[int]] = {}
        for word, term in self._terms.items():
            if term in places:
                found.setdefault(bisect(ends, word.start), set()).add(places[term])
        return list(found.values())

    @property
    def topics(self) -> list[str]:
        """What to embed: all of it, and the sentences that share most with the store."""
        whole = self.text
        everywhere = max(20, self._row_total / 10)
        for word, term in reversed(self._terms.items()):
            # A name that fills the store would swamp the rest.
            if word.text[0].isupper() and self._counts.get(term, 0) > everywhere:
                whole = whole[: word.start] + re.sub("^['’]s", "", whole[word.end :])
        whole = whole if any(map(str.isalnum, whole)) else self.text
        if not _SENTENCE_END.search(self.text) or len(self.sentences) < 2:
            return [whole[: text.LONG]]
        weights = {self._terms[c.word]: c.weight for c in self.concepts if c.forms}

        def known(sentence: str) -> float:
            return sum(weights.get(t, 0) for t in set(map(text.term, text.words(sentence))))

        sentences = [each for each in _SENTENCE_END.split(whole) if each.count(" ") >= 2]
        best = sorted(sentences, key=known, reverse=True)[:_SENTENCES_EMBEDDED]
        return [each[: text.LONG] for each in (whole, *best)]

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
            for term, row_count in self._vocabulary.misspelt_as(self._name, 1).items()
            if max(len(term), len(self._name)) - len(text.NAME_MARK) >= _SHORTEST_NAME
        ]

    @property
    def asks_only_when(self) -> bool:
        """Whether it names a time and no subject, as in "what happened today"."""
        others = [self._terms[c.word] for c in self.plain_concepts if not (c.is_time or c.is_light)]
        return bool(self.when.latest or self.when.period) and _EVENTS.issuperset(others)

    @cached_property
    def is_name_or_date(self) -> bool:
        return bool(self.name or periods.stated_in(self.text))

    def unindexed_with(self, form: Form) -> list[int]:
        """The rows that hold a term, of those that the index is behind on."""
        return [row for row, (terms, _) in self.unindexed.items() if form.term in terms.split()]

    def mentions(self, name: str) -> bool:
        """Whether all of a name stands in the query, in any spelling style."""
        return text.run_together(name) in self._run_together

    def _joined_pairs(self, every: list[Word]) -> dict[Word, list[str]]:
        """For each word, the terms that it makes with its neighbours: git hub is github."""
        joins: dict[Word, list[str]] = {}
        for first, second in pairwise(every):
            touching = self.text[first.end : second.start] in ("", "_", "-", ".")
            both_tell = first in self._terms and second in self._terms
            if not (first.is_gram or second.is_gram) and (touching or both_tell):
                term = text.stem(first.text + second.text)
                if term != self._terms.get(first) and not term.isdigit():
                    joins.setdefault(first, []).append(term)
                    joins.setdefault(second, []).append(term)
        return joins

    def rarity(self, row_count: float) -> float:
        return rarity(row_count, self._row_total)

    def _concept(self, word: Word, parts: int) -> Concept:
        """`parts` is how many words its token has: a long path is no weightier than a sentence."""
        term = self._terms[word]
        is_common = term in light_terms() or word.text.lower() in languages.FUNCTION_WORDS
        is_light = is_common and parts == 1 and not text.is_name(word, self.text)
        # A number that the store lacks, as of a line in a log, says nothing of the subject.
        is_light |= term.isdigit() and term not in self._counts
        share = (1 - WEIGHTS["light words"] * is_light) / sqrt(parts)
        spellings = [self._accented.get(word, ""), term, *self._joins.get(word, ())]
        known = {each: self._counts[each] for each in spellings if each in self._counts}
        weight = share * self.rarity(next(iter(known.values()), 0))
        found = [Form(min(weight, share * self.rarity(n)), each, n) for each, n in known.items()]
        if self._is_vietnamese and spellings[0] in known:
            found[1:] = [form._replace(value=form.value * _OTHER_TONE) for form in found[1:]]
        is_time = self.when.span[0] <= word.start < self.when.span[1]
        return Concept(word, weight, found, is_time, is_light)

    def _widen(self, concept: Concept) -> Concept:
        near = self._near_forms(concept)
        if not near:
            return concept
        # A rare form of a common word is not a rare word, so the family has half the say.
        own = concept.forms[0].row_count if concept.forms else 0
        share = concept.weight / self.rarity(own)
        family = share * self.rarity(own + sum([form.row_count * form.value for form in near]))
        rarities = [min(family, share * self.rarity(own + form.row_count)) for form in near]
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
            known = bool(concept.forms)
            near = self._vocabulary.relatives(term, known=known, english=self.is_english)
            found += [Form(self.form_strength * s, t, n, "word forms") for t, n, s in near]
        # Among other words, a short unknown one is more likely new than misspelt.
        among_others = len(self._terms) > 2
        if self._typo_strength and not concept.forms and letters >= (5 if among_others else 4):
            near = self._vocabulary.corrections(term, len(term) if among_others else letters)
            found += [Form(self._typo_strength * s, t, n, "typos") for t, n, s in near]
        best = {f.term: f for f in sorted(found) if f.term not in languages.FUNCTION_WORDS}
        for form in concept.forms:
            best.pop(form.term, None)
        return sorted(best.values(), reverse=True)[:_FORMS_KEPT]
