"""What the words and the meaning of a query are worth in one fact or one entity."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise

from graphstore.search import periods, rows
from graphstore.search.candidates import EntityCandidate, FactCandidate
from graphstore.search.finalists import Finalists
from graphstore.search.query import Concept, Form, Query
from graphstore.search.weights import FIELD_WEIGHTS, WEIGHTS, Signals

SIMILAR = 0.35
"""The cosine from which meaning alone makes a match."""

_SATURATION = 0.8  # BM25's k1.
_FACT_LENGTH = 0.04  # BM25's b. Length says little about a fact, until it is a whole document.
_HUB = 3  # An entity with more times the usual number of facts has every word by chance.

_CONTEXT = {-1: 1.0, 1: 0.6, -2: 0.5, 2: 0.3}  # By distance. An answer follows its question.
_PHRASE_GAP = 3
_FACTS_OF_A_SUBJECT = 5


class Scorer:
    def __init__(self, query: Query, finalists: Finalists) -> None:
        self._query = query
        self._finalists = finalists
        self._held = finalists.matches.held
        self.total = (
            sum(
                concept.weight
                for concept, held in zip(query.concepts, self._held, strict=True)
                if held or not concept.is_time
            )
            or 1.0
        )
        facts, entities = finalists.facts.values(), finalists.entities.values()
        self._usual_length = sum([fact.length for fact in facts]) / max(len(facts), 1) or 1
        self._usual_size = max(sum([min(e.size, 30) for e in entities]) / max(len(entities), 1), 3)
        self.subjects = self._find_subjects()
        self._asks_when = periods.asks_when(query.text)
        self._in_facts = [self._by_entity(held) for held in self._held]
        self._closest: dict[int, float] = defaultdict(float)
        for row, cosine in finalists.similar.items():
            self._closest[row >> 32] = max(self._closest[row >> 32], cosine)

    def of_entity(self, entity: EntityCandidate) -> Signals:
        """BM25 over the entity as one document with weighted fields, and what else it has."""
        signals: Signals = defaultdict(float)
        dilution = max(entity.size / self._usual_size / _HUB, 1)
        # The name of a note's holder only repeats the note.
        fields = () if entity.holds_a_note else FIELD_WEIGHTS.items()
        named = 0.0
        for held, in_facts in zip(self._held, self._in_facts, strict=True):
            best, amount = in_facts.get(entity.id, (None, 0.0))
            amount /= dilution
            for field, weight in fields:
                if form := held.get(field + entity.id):
                    best = max(best or form, form)
                    amount += weight * form.value
                    named += form.value * (field == rows.NAME and form.signal == "words")
            if best:
                times = amount / best.value
                signals[best.signal] += best.value * times / (times + _SATURATION) / self.total
        if named and self._query.mentions(entity.name):
            signals["name"] = WEIGHTS["name"] * named / self.total
        if lift := self._finalists.lifts.get(entity.id):
            signals["relation"] = WEIGHTS["relation"] * lift / self.total
        if (cosine := self._finalists.similar.get(rows.ABOUT + entity.id, 0)) >= SIMILAR:
            signals["meaning"] = WEIGHTS["meaning"] * cosine * (not entity.holds_a_note)
        return signals

    def best_forms(self, entity: int) -> Iterator[tuple[Concept, Form]]:
        """The concepts that an entity holds anywhere, each in its best form."""
        for concept, held, in_facts in zip(
            self._query.concepts, self._held, self._in_facts, strict=True
        ):
            forms = [held[field + entity] for field in FIELD_WEIGHTS if field + entity in held]
            if forms := [*forms, *in_facts.get(entity, ())[:1]]:
                yield concept, max(forms)

    def of_fact(self, fact: FactCandidate) -> Signals:
        """Empty if it matches by neither words nor meaning."""
        signals: Signals = defaultdict(float)
        row = fact.row
        cosine = self._finalists.similar.get(row, 0)
        forms = [held[row] for held in self._held if row in held]
        if not forms and cosine < SIMILAR:
            return signals
        dilution = 1 + _FACT_LENGTH * (fact.length / self._usual_length - 1)
        for form in forms:
            signals[form.signal] += form.value / dilution / self.total
        if len(forms) > 1:
            signals["phrase"] = WEIGHTS["phrase"] * _phrases(forms, fact.terms) / self.total
        if len(forms) < len(self._held):
            signals["context"] = WEIGHTS["context"] * self._context(row) / self.total
        if fact.terms.startswith(self.subjects):
            signals["subject"] = WEIGHTS["subject"]
        if self._asks_when and periods.says_when(fact.start):
            signals["dated"] = WEIGHTS["dated"]
        if cosine > 0:
            signals["meaning"] = WEIGHTS["meaning"] * (cosine + self._closest[row >> 32] / 2)
        if fact.start.endswith(("?", "？", "؟")):
            signals["question"] = WEIGHTS["question"] * sum(signals.values())
        return signals

    def _by_entity(self, held: dict[int, Form]) -> dict[int, tuple[Form, float]]:
        """For each finalist, the best form in its facts and the value of them all."""
        found: dict[int, tuple[Form, float]] = {}
        for row, form in held.items():
            if (entity := row >> 32) in self._finalists.entities:
                best, amount = found.get(entity, (form, 0.0))
                found[entity] = (max(best, form), amount + form.value)
        return found

    def _context(self, row: int) -> float:
        """The value of the concepts that a fact lacks, and its entity's name or neighbours hold."""
        value = 0.0
        name = rows.NAME + (row >> 32)
        for held, in_facts in zip(self._held, self._in_facts, strict=True):
            if name in held and row not in held:
                value += held[name].value
            elif row >> 32 in in_facts and row not in held:
                near = [
                    held[row + s].value * part for s, part in _CONTEXT.items() if row + s in held
                ]
                value += max(near, default=0)
        return value

    def _find_subjects(self) -> tuple[str, ...]:
        """Common terms that tend to start the facts that hold them, and so are not cheap."""
        facts = self._finalists.facts
        starts = Counter([fact.terms[: fact.terms.find(" ", 1) + 1] for fact in facts.values()])
        return tuple(
            start
            for concept, held in zip(self._query.concepts, self._held, strict=True)
            for form in concept.forms
            if starts[start := f" {form.term} "] >= _FACTS_OF_A_SUBJECT
            and starts[start] >= 0.4 * len(held.keys() & facts.keys())
            and form.row_count > self._query.row_total / 50
            and not concept.word.is_gram
        )


def _phrases(forms: list[Form], terms: str) -> float:
    """The value of the pairs, in the query's order, that are close together among the terms."""
    places: dict[str, set[int]] = {form.term: set() for form in forms}
    for place, term in enumerate(terms.split()):
        if term in places:
            places[term].add(place)
    gaps = range(-_PHRASE_GAP, _PHRASE_GAP + 1)
    return sum(
        (first.value + second.value) / 2
        for first, second in pairwise(forms)
        if any(place + gap in places[second.term] for place in places[first.term] for gap in gaps)
    )
