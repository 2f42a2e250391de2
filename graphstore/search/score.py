"""How well each candidate answers a query, from 0 to 1. Nothing here reads a store.

A score is evidence, flattened so that it never reaches 1. Most evidence is words: each word of the
query counts once, by its rarity, in the best place that has it. Their sum is set against the square
root of all that was asked, so one lucky word earns little, and a long message can still earn much.
"""

import re
from collections import defaultdict
from heapq import nlargest
from itertools import pairwise
from math import exp, log, sqrt
from typing import NamedTuple

from graphstore.records import PASSAGE
from graphstore.search import index, periods, text
from graphstore.search.meaning import Similarity
from graphstore.search.query import Form, Query
from graphstore.search.retrieve import Candidates, EntityText, FactText

Signals = dict[str, float]

WEIGHTS = {
    # As a part of what a word is worth in the fact itself.
    "name": 0.9,  # Its entity's name has the word.
    "context": 0.8,  # The facts or turns beside it do.
    "phrase": 0.35,  # Words are together, as they are in the query.
    "exact": 1.0,  # It has an identifier of the query.
    "relation": 1.5,  # The entity is an end of a relation whose type has the word.
    # As evidence.
    "meaning": 1.7,
    "speaker": 0.2,  # The query names who said it.
    "letters": 0.8,
    # As a part of the evidence so far.
    "period": 1.0,
    "latest": 1.0,
    "question": -0.25,  # It asks rather than tells.
    "confidence": 0.3,
    "passage": -0.5,  # A document says it, and nobody chose to note it.
}
"""A weight of 0 switches a signal off."""

_SATURATION = 0.6  # BM25's k1.
_LENGTH = 0.5  # BM25's b.
_USUAL_TERMS = 30  # Fixed, so that no score depends on what else was found.
_USUAL_FACTS = 5
_FIELDS = {index.NAME: 5.0, index.ABOUT: 2.5, index.SOURCE: 1.5}  # Against 1 in a fact.
_CONTEXT = {-1: 1.0, 1: 0.6, -2: 0.5, 2: 0.3}  # By distance. An answer follows its question.
_PHRASE_GAP = 3
_AROUND = 2 ** (2 * _PHRASE_GAP + 1) - 1
_PASSAGES_SCORED = 3
_SIMILAR = 0.35  # The cosine from which meaning alone makes a match,
_UNRELATED = 0.19  # and that up to which it says nothing.
_LEFT_TO_MEANING = 0.3  # The part that words give up when there is a model.
_MEANING_BESIDE = 0.5
_ENOUGH_GUESSED = 0.37  # Of a query, for typos and other forms to make a match by themselves.
_SURE_LETTERS = 8  # A shorter word is often one slip from another by chance.
_GOOD = 0.5  # The part of the best evidence that a match needs to be in the running for "latest".
_LETTERED_ENTITIES = 25
_TRANSCRIPT_LINE = re.compile(r"(\w+): ")
_UNLIKE = Similarity()


class Scored(NamedTuple):
    signals: Signals
    created_at: str
    coverage: float = 0.0
    passage: int = 0

    @property
    def score(self) -> float:
        return sum(self.signals.values())


class Scores:
    """`facts` by their rows. What does not match is left out."""

    def __init__(self, query: Query, found: Candidates) -> None:
        self._query, self._found = query, found
        weights = [c.weight * (not c.is_time or bool(c.forms)) for c in query.concepts]
        self._total = sum(weights) or 1.0
        self._scale = _worth_of_a_word(self._total)
        self._sentences = [
            (places, _worth_of_a_word(max(sum([weights[place] for place in places]), 2)))
            for places in query.sentences
        ]
        self._spelt = {text.fold(concept.word.text) for concept in query.concepts}
        self._held: dict[int, dict[int, Form]] = defaultdict(dict)
        rows = {field + entity for field in _FIELDS for entity in found.entities}
        rows.update(found.facts, *map(dict.values, found.beside.values()))
        for place, held in enumerate(found.held):
            for row in held.keys() & rows:
                self._held[row][place] = held[row]
        known = [pair for pair in zip(query.identifiers, found.exact, strict=True) if pair[1]]
        self._identifiers = [(query.rarity(len(holders)), holders) for _, holders in known]
        self._exactness = min(sum([each.weight for each, _ in known]) / self._total, 1.0)
        # A model has little to say about identifiers, or about a query of common words alone.
        self._by_meaning = (1 - self._exactness) * min(self._total, 1) if found.similar else 0.0
        self._word_scale = self._scale * (1 - _LEFT_TO_MEANING * self._by_meaning)
        self._evidence = {
            row: scored for row, fact in found.facts.items() if (scored := self._of_fact(fact))
        }
        if query.when.latest:
            _favour_latest(self._evidence)
        self.facts = {
            row: scored._replace(signals=self._on_the_scale(scored.signals, row))
            for row, scored in self._evidence.items()
        }

    def entities(self) -> dict[int, Scored]:
        """By their ids. The holder of a note is as good as its note."""
        ordered = sorted(self.facts, key=lambda row: self.facts[row].score, reverse=True)
        best: dict[int, int] = {}
        for row in ordered:
            best.setdefault(row >> 32, row)
        in_facts: dict[int, dict[int, float]] = {key: {} for key in self._found.entities}
        for place, held in enumerate(self._found.held):
            for row, form in held.items():
                if (amounts := in_facts.get(row >> 32)) is not None:
                    amounts[place] = amounts.get(place, 0) + form.value
        letters = self._of_letters(list(best)[:_LETTERED_ENTITIES])
        found: dict[int, Scored] = {}
        for key, entity in self._found.entities.items():
            fact = best.get(key)
            if entity.is_holder:
                found |= {key: self.facts[fact]} if fact else {}
            elif signals := self._of_entity(entity, in_facts[key], fact):
                signals["letters"] = WEIGHTS["letters"] * letters.get(key, 0)
                scaled = self._on_the_scale(signals, fact or index.ABOUT + key)
                written = self.facts[fact].created_at if fact else entity.created_at
                found[key] = Scored(self._with_its_name(scaled, entity), written)
        return found

    def _of_fact(self, fact: FactText) -> Scored | None:
        row, found = fact.row, self._found
        own, name = self._held[row], self._held[index.NAME + (row >> 32)]
        beside = found.beside.get(row, {})
        asked_before = self._held[beside[-1]] if fact.role and -1 in beside else {}
        named = found.names.get(row >> 32)
        if not (named or self._matches(asked_before | name | own, row)):
            return None
        around = [(_CONTEXT[away], other) for away, other in beside.items()]
        passage, signals = self._best_passage(fact, self._elsewhere(row, around))
        if around and self._by_meaning:
            nearest = max(part * found.similar.get(r, _UNLIKE).cosine for part, r in around)
            signals["meaning"] += _MEANING_BESIDE * self._of_meaning(nearest)
        signals["exact"] = WEIGHTS["exact"] * self._scale * self._exact(row)
        if named:
            signals[named.signal] += named.value * self._scale
        label = None if fact.note_id else _TRANSCRIPT_LINE.match(fact.start)
        if text.fold(fact.speaker or (label[1] if label else "")) in self._spelt:
            signals["speaker"] = WEIGHTS["speaker"]
        self._steer(fact, signals)
        coverage = sum([form.value for form in (name | own).values()]) / self._total
        return Scored(signals, fact.created_at, min(coverage, 1.0), passage)

    def _matches(self, held: dict[int, Form], row: int) -> bool:
        """Whether a text is an answer at all, however poor."""
        guessed = 0.0
        for place, form in held.items():
            if self._query.tells[place]:
                if form.signal == "words":
                    return True
                concept = self._query.concepts[place]
                sure = min(len(concept.word.text) / _SURE_LETTERS, 1)
                guessed += sure * (concept.weight if form.signal == "typos" else form.value)
        return (
            guessed > _ENOUGH_GUESSED * self._total
            or (self._by_meaning and self._found.similar.get(row, _UNLIKE).cosine >= _SIMILAR)
            or row in self._found.called
            or self._exact(row) > 0
        )

    def _elsewhere(self, row: int, around: list[tuple[float, int]]) -> dict[int, tuple[float, str]]:
        """The best worth of each word in the facts beside a fact and in its entity's name."""
        if not (around or self._held[index.NAME + (row >> 32)]):
            return {}
        places = [(WEIGHTS["context"] * part, other, "context") for part, other in around]
        found: dict[int, tuple[float, str]] = {}
        for part, other, signal in [*places, (WEIGHTS["name"], index.NAME + (row >> 32), "name")]:
            for place, form in self._held[other].items():
                if part * form.value > found.get(place, (0,))[0]:
                    found[place] = (part * form.value, signal)
        return found

    def _best_passage(
        self, fact: FactText, elsewhere: dict[int, tuple[float, str]]
    ) -> tuple[int, Signals]:
        own, similar = self._held[fact.row], self._found.similar.get(fact.row, _UNLIKE)
        lines = fact.terms.split("\n")
        places = list(range(len(lines)))
        if len(lines) > _PASSAGES_SCORED:
            wanted = [(form.value, f" {form.term} ") for form in own.values()]
            spaced = (f" {line} " for line in lines)
            rough = [sum([worth for worth, term in wanted if term in line]) for line in spaced]
            nearest = places[similar.passage : similar.passage + 1]
            places = nlargest(_PASSAGES_SCORED, places, key=rough.__getitem__) + nearest
        scored = [
            (place, self._of_passage(lines[place].split(), own, elsewhere)) for place in places
        ]
        for place, signals in scored if self._by_meaning else ():
            # Only the nearest passage's cosine is known. The others' are lower.
            signals["meaning"] = self._of_meaning(similar.cosine / (1 + (place != similar.passage)))
        return max(scored, key=lambda pair: sum(pair[1].values()))

    def _of_passage(
        self, terms: list[str], own: dict[int, Form], elsewhere: dict[int, tuple[float, str]]
    ) -> Signals:
        """BM25, with more for words that are together here as they are in the query."""
        damping = _SATURATION * (1 - _LENGTH + _LENGTH * len(terms) / _USUAL_TERMS)
        worths = dict(elsewhere)
        present = []
        for place, form in own.items():
            if times := terms.count(form.term):
                present.append(form)
                before = elsewhere.get(place, (0.0, ""))
                times += before[1] == "name"
                worth = form.value * times * (_SATURATION + 1) / (times + damping)
                worths[place] = (
                    (worth, form.signal)
                    if form.signal == "words"
                    else max(before, (worth, form.signal))
                )
        signals = self._of_words(worths)
        if len(present) > 1:
            signals["phrase"] = WEIGHTS["phrase"] * self._word_scale * _phrases(present, terms)
        return signals

    def _of_words(self, worths: dict[int, tuple[float, str]]) -> Signals:
        """In a long message, most is for the sentence of it that is best answered."""
        scale = self._word_scale
        if len(self._sentences) > 1 and (whole := sum([worth for worth, _ in worths.values()])):
            best = max(
                part * sum([worths[place][0] for place in places.intersection(worths)])
                for places, part in self._sentences
            )
            scale *= (1 + 2 * max(best / whole / self._scale, 1)) / 3
        signals: Signals = defaultdict(float)
        for worth, signal in worths.values():
            signals[signal] += worth * scale
        return signals

    def _of_meaning(self, cosine: float) -> float:
        return WEIGHTS["meaning"] * self._by_meaning * max(cosine - _UNRELATED, 0)

    def _steer(self, fact: FactText, signals: Signals) -> None:
        if fact.start.endswith(("?", "？", "؟")):
            _scale(signals, "question", 1)
        if period := self._query.when.period:
            entity = self._found.entities.get(fact.row >> 32)
            heading = f"{entity.name}\n{entity.definition}\n" if entity else ""
            _scale(signals, "period", periods.fit(period, heading + fact.start, fact.created_at))
        if fact.role == PASSAGE:
            _scale(signals, "passage", 1)
        if fact.confidence is not None:
            _scale(signals, "confidence", fact.confidence - 1)

    def _of_entity(
        self, entity: EntityText, in_facts: dict[int, float], best_fact: int | None
    ) -> Signals:
        """Half is BM25 over all of it, with weighted fields, and half is its best text."""
        found, about = self._found, index.ABOUT + entity.id
        dilution = 0.5 + 0.5 * max(entity.size, 2) / _USUAL_FACTS
        amounts = {place: amount / dilution for place, amount in in_facts.items()}
        fields: dict[int, Form] = {}
        for field, weight in _FIELDS.items():
            for place, form in self._held[field + entity.id].items():
                amounts[place] = amounts.get(place, 0) + weight * form.value
                fields[place] = max(form, fields.get(place, form))
        lift = found.lifts.get(entity.id, 0)
        if not (best_fact or lift or entity.id in found.names or self._matches(fields, about)):
            return {}
        worths = {}
        for place, amount in amounts.items():
            weight = self._query.concepts[place].weight
            signal = fields[place].signal if place in fields else "words"
            worths[place] = (1.15 * weight * amount / (amount + 1.3 * weight), signal)
        signals = self._of_words(worths)
        meaning = self._of_meaning(found.similar.get(about, _UNLIKE).cosine)
        heading = self._word_scale * sum([form.value for form in fields.values()])
        fact = self._evidence[best_fact].score if best_fact in self._evidence else 0
        signals["meaning"] = meaning / 2
        signals["best text"] = max(fact, heading + meaning) / 2
        name = sum([form.value for form in self._held[index.NAME + entity.id].values()])
        if name and self._query.mentions(entity.name):
            signals["name"] = WEIGHTS["name"] * self._scale * name / 2
        signals["relation"] = WEIGHTS["relation"] * self._scale * lift
        if (period := self._query.when.period) and not best_fact:
            said = f"{entity.name}\n{entity.definition}"
            _scale(signals, "period", periods.fit(period, said, entity.created_at))
        return signals

    def _of_letters(self, leaders: list[int]) -> dict[int, float]:
        """BM25 over runs of letters, which makes up for the stemmer that a language lacks."""
        runs = self._query.runs
        texts = dict.fromkeys(leaders if runs else (), " ")
        for row, fact in self._found.facts.items():
            if row >> 32 in texts:
                texts[row >> 32] += text.fold(text.normal(fact.start)) + " "
        found, total = dict.fromkeys(texts, 0.0), 0.0
        usual = sum(map(len, texts.values())) / (len(texts) or 1)
        for run in runs:
            counts = {key: held.count(run) for key, held in texts.items() if run in held}
            total += (rarity := log(1 + (len(texts) + 1) / (len(counts) + 0.5)))
            for key, times in counts.items():
                found[key] += rarity * 1.8 * times / (times + 0.5 + 0.3 * len(texts[key]) / usual)
        return {key: value / total for key, value in found.items()}

    def _exact(self, row: int) -> float:
        """The rarity of the identifiers that a row has, by itself or in its entity's name."""
        if not self._identifiers:
            return 0
        name = index.NAME + index.entity_of(row)
        return sum([n * max(has.get(row, 0), has.get(name, 0)) for n, has in self._identifiers])

    def _on_the_scale(self, evidence: Signals, row: int) -> Signals:
        """A query that is mostly identifiers keeps the upper half for them, and an id the top."""
        total = sum(evidence.values())
        flattened = 1 - exp(-total)
        signals = {name: flattened * part / total for name, part in evidence.items() if part}
        if self._identifiers and WEIGHTS["exact"]:
            held = self._exact(row) / sum([rarity for rarity, _ in self._identifiers])
            signals = _with_part(signals, "exact", min(self._exactness**2, 0.55), held)
        return _with_part(signals, "id", 0.9, 1) if row in self._found.called else signals

    def _with_its_name(self, signals: Signals, entity: EntityText) -> Signals:
        """An entity whose name the query is passes every other, and so does a likely slip."""
        if not (form := self._found.names.get(entity.id)):
            return signals
        # Of Apple and apple, the one that is written the same way wins.
        asked = self._query.raw
        doubt = 0.0001 if entity.name == asked else 0.01 if entity.name == asked.strip() else 0.1
        return _with_part(signals, form.signal, min(2 * form.value**2, 1 - doubt), 1)


def _worth_of_a_word(asked: float) -> float:
    """One rare word that is all of a query scores about 0.35, and three score about 0.6."""
    return 0.55 / sqrt(asked + 1)


def _with_part(signals: Signals, name: str, part: float, earned: float) -> Signals:
    """Set a part of the scale aside for one signal."""
    made = {signal: (1 - part) * value for signal, value in signals.items()}
    return made | {name: made.get(name, 0) + part * earned} if earned else made


def _scale(signals: Signals, name: str, amount: float) -> None:
    """Time and trust only scale evidence, so they cannot make a match out of nothing."""
    signals[name] = WEIGHTS[name] * amount * sum(signals.values())


def _favour_latest(facts: dict[int, Scored]) -> None:
    enough = _GOOD * max([scored.score for scored in facts.values()], default=0)
    good = [(s.created_at, index.link_of(r), r) for r, s in facts.items() if s.score >= enough]
    for place, (_, _, row) in enumerate(sorted(good, reverse=True)):
        _scale(facts[row].signals, "latest", 1 / (1 + place))


def _phrases(forms: list[Form], terms: list[str]) -> float:
    """The value of the pairs, in the query's order, that are close together among the terms."""
    places = dict.fromkeys([form.term for form in forms], 0)  # A bit for each.
    near = places.copy()
    for place, term in enumerate(terms):
        if term in places:
            places[term] |= 1 << (place + _PHRASE_GAP)
            near[term] |= _AROUND << place
    return sum(
        (first.value + second.value) / 2
        for first, second in pairwise(forms)
        if near[first.term] & places[second.term]
    )
