"""Scoring. A score is a sum of named signals, whose weights are in `weights`.

A rough pass over the matches picks the finalists, and only those are read and scored in full.
"""

from collections import defaultdict
from heapq import nlargest
from itertools import pairwise
from typing import TYPE_CHECKING

from graphstore.database import Connection
from graphstore.search import candidates, related, rows, steering, words
from graphstore.search.candidates import EntityCandidate, FactCandidate
from graphstore.search.filters import Filters
from graphstore.search.matches import Matches
from graphstore.search.query import Form, Query
from graphstore.search.weights import FIELD_WEIGHTS, WEIGHTS, P, Signals

if TYPE_CHECKING:
    from graphstore.search.vectors import Meaning

_MATCHES_PER_FINALIST = 16
_NAMES_THAT_BRING_FACTS = 15


class Ranking:
    """`facts` maps rows, and `entities` maps entity ids, to their signals."""

    def __init__(
        self,
        db: Connection,
        query: Query,
        filters: Filters,
        entities: int,
        facts_each: int,
        meaning: "Meaning | None" = None,
    ) -> None:
        self._db, self._query, self._filters = db, query, filters
        self._meaning = meaning if meaning and meaning.is_comparable(db) else None
        self._breadth = max(2 * entities, min(entities * facts_each, entities + 300), 20)
        self._matches = Matches(db, query, filters, self._breadth * _MATCHES_PER_FINALIST)
        self._held = self._matches.held
        self._total = sum(concept.weight for concept in query.concepts) or 1.0
        self._in_facts: list[dict[int, list[Form]]] = []
        self._similar: dict[int, float] = {}
        self.facts: dict[int, Signals] = {}
        self.entities: dict[int, Signals] = {}
        self.fact_rows: dict[int, FactCandidate] = {}
        self.entity_rows: dict[int, EntityCandidate] = {}
        self._choose_finalists(max(entities + 5, self._breadth // 3), facts_each)
        if self._is_about_something():
            self._score()

    def coverage(self, row: int) -> float:
        name = rows.NAME + rows.entity_of(row)
        held = sum(max(h[r].value if r in h else 0 for r in (row, name)) for h in self._held)
        return min(held / self._total, 1.0)

    def _rough_scores(self) -> tuple[dict[int, float], dict[int, float]]:
        """For facts and for entities: the value of the concepts that each holds."""
        facts: dict[int, float] = defaultdict(float)
        entities: dict[int, float] = defaultdict(float)
        for concept, held in zip(self._query.concepts, self._held, strict=True):
            in_facts: dict[int, list[Form]] = defaultdict(list)
            for row, form in held.items():
                if row > 0:
                    facts[row] += form.value
                    in_facts[row >> 32].append(form)
                elif row < rows.RELATION_TYPE:
                    entities[row % rows.SPAN] += form.value * (1.5 if row < rows.ABOUT else 1.2)
            for entity, forms in in_facts.items():
                entities[entity] += forms[0].value
            self._in_facts.append(in_facts)
        return facts, entities

    def _choose_finalists(self, entity_count: int, facts_each: int) -> None:
        db, filters = self._db, self._filters
        facts, entities = self._rough_scores()
        for row in facts:
            facts[row] += entities[row >> 32] / 2
        in_order = sorted(sorted(facts, reverse=True), key=facts.__getitem__, reverse=True)
        best_of = {row >> 32: row for row in reversed(in_order)}
        for entity, row in best_of.items():
            entities[entity] = entities[entity] / 2 + facts[row]
        for entity in entities.keys() - best_of.keys():
            entities[entity] *= 2
        leaders = nlargest(entity_count, entities, key=entities.__getitem__)
        types = list({r for held in self._held for r in held if rows.RELATION_TYPE < r < 0})
        self._lifts = related.lifts(db, self._held, types, leaders, entity_count)
        leaders = [*self._matches.names, *leaders, *self._lifts]
        chosen = {*in_order[: self._breadth], *(best_of[e] for e in leaders if e in best_of)}
        if facts_each:
            chosen |= {row + step for row in in_order[: self._breadth // 3] for step in (-1, 1)}
            for entity in [e for e in leaders if self._is_named(e)][:_NAMES_THAT_BRING_FACTS]:
                chosen.update(candidates.last_facts(db, entity, filters, facts_each))
        timely, more = steering.finalists(db, self._query.when, in_order, entities, self._breadth)
        chosen.update(timely)
        leaders += more
        if self._meaning:
            nearest = self._meaning.nearest(db, filters, self._breadth)
            chosen.update(row for row in nearest if row > 0)
            leaders += [rows.entity_of(row) for row in nearest if row < 0]
        self.entity_rows = candidates.entities(db, {*leaders, *(r >> 32 for r in chosen)}, filters)
        chosen = {row for row in chosen if row >> 32 in self.entity_rows}
        self.fact_rows = candidates.facts(db, chosen, filters)
        if self._matches.common:
            terms = {row: fact.terms for row, fact in self.fact_rows.items()}
            self._matches.complete(terms | candidates.field_terms(db, self.entity_rows))
        if self._meaning:
            about = [rows.ABOUT + entity for entity in self.entity_rows]
            self._similar = self._meaning.similarity(db, [*self.fact_rows, *about])

    def _is_named(self, entity: int) -> bool:
        return entity in self._matches.names or any(rows.NAME + entity in h for h in self._held)

    def _is_about_something(self) -> bool:
        """Whether the store knows enough of the query that its best rows are worth showing."""
        if self._matches.names or max(self._similar.values(), default=0) >= P["mfloor"]:
            return True
        exact = loose = total = 0.0
        for concept, held in zip(self._query.concepts, self._held, strict=True):
            if concept.is_time and not held:
                continue
            total += concept.weight
            if any(form.signal == "words" for form in concept.forms) and held:
                exact += concept.weight
            elif held:
                loose += concept.weight
        # A long text cannot be expected to match throughout.
        total = min(total, 6 * max((c.weight for c in self._query.concepts), default=0))
        return (
            exact > P["floor"] * total
            or loose > total / 2
            or any(map(self._is_mentioned, self.entity_rows.values()))
        )

    def _is_mentioned(self, entity: EntityCandidate) -> bool:
        return self._is_named(entity.id) and self._query.mentions(entity.name)

    def _score(self) -> None:
        lengths = [fact.length for fact in self.fact_rows.values()]
        usual_length = sum(lengths) / len(lengths) if any(lengths) else 1
        sizes = sorted(entity.size for entity in self.entity_rows.values())
        usual_size = max(sizes[len(sizes) // 2], 3) if sizes else 3
        self.entities = {
            e: self._entity_signals(c, usual_size) for e, c in self.entity_rows.items()
        }
        wholes = {entity: sum(signals.values()) for entity, signals in self.entities.items()}
        best: dict[int, float] = defaultdict(float)
        for row, fact in self.fact_rows.items():
            entity = row >> 32
            signals = self._fact_signals(fact, usual_length)
            if signals or self._is_named(entity):
                best[entity] = max(best[entity], sum(signals.values()))
                signals["entity"] = WEIGHTS["entity"] * min(wholes[entity], 1.0)
                self.facts[row] = signals
        for entity, signals in self.entities.items():
            signals["best fact"] = WEIGHTS["best fact"] * best[entity]
        steering.apply(
            self._query.when, self.facts, self.fact_rows, self.entities, self.entity_rows
        )
        self._put_names_first()

    def _entity_signals(self, entity: EntityCandidate, usual_size: int) -> Signals:
        """BM25 over the entity as one document, with a weight for each field."""
        signals: Signals = defaultdict(float)
        dilution = 1 - P["eb"] + P["eb"] * max(entity.size / usual_size, 0.5)
        # The name of a note's holder only repeats the note.
        fields = (
            [] if entity.holds_a_note else [(f + entity.id, w) for f, w in FIELD_WEIGHTS.items()]
        )
        for concept, held, in_facts in zip(
            self._query.concepts, self._held, self._in_facts, strict=True
        ):
            found = [(form, 1 / dilution) for form in in_facts.get(entity.id, ())]
            found += [(held[row], weight) for row, weight in fields if row in held]
            if found:
                best = max(form for form, _ in found)
                times = sum(form.value * weight for form, weight in found) / best.value
                signals[best.signal] += best.value * times / (times + P["k"]) / self._total
        if not entity.holds_a_note and self._is_mentioned(entity):
            name = rows.NAME + entity.id
            part = sum(held[name].value for held in self._held if name in held) / self._total
            signals["name"] = WEIGHTS["name"] * part / 2
        if entity.id in self._lifts:
            signals["relation"] = WEIGHTS["relation"] * self._lifts[entity.id] / self._total
        if (similar := self._similar.get(rows.ABOUT + entity.id, 0)) >= P["mfloor"]:
            signals["meaning"] = WEIGHTS["meaning"] * similar * P["me"]
        return signals

    def _fact_signals(self, fact: FactCandidate, usual_length: float) -> Signals:
        signals: Signals = defaultdict(float)
        row = fact.row
        brevity = 1 / (1 - P["b"] + P["b"] * fact.length / usual_length)
        places = []
        context = 0.0
        for concept, held in zip(self._query.concepts, self._held, strict=True):
            if form := held.get(row):
                signals[form.signal] += form.value * brevity / self._total
                place = fact.terms.find(f" {form.term} ")
                places.append((concept, form))
                if place == 0 and concept.word.text[0].isupper() and WEIGHTS["subject"]:
                    signals["subject"] = WEIGHTS["subject"]
            near = 0.0
            for step, share in (
                (-1, P["prev"]),
                (1, P["next"]),
                (-2, P["prev"] * P["far"]),
                (2, P["next"] * P["far"]),
            ):
                if other := held.get(row + step):
                    near = max(near, share * other.value)
            context += near * P["ctxadd"] if form else near
        similar = self._similar.get(row, 0)
        if not signals and similar < P["mfloor"]:
            return signals
        signals["context"] = WEIGHTS["context"] * context / self._total
        if len(places) > 1:
            signals["phrase"] = WEIGHTS["phrase"] * _phrase(places, fact.terms) / self._total
        if similar > 0:
            signals["meaning"] = WEIGHTS["meaning"] * similar
        return signals

    def _put_names_first(self) -> None:
        """An exact name passes every other hit, and one with a slip does if it is the best guess."""
        top = max((sum(signals.values()) for signals in self.entities.values()), default=0) or 1.0
        for entity, form in self._matches.names.items():
            if found := self.entity_rows.get(entity):
                signals = self.entities[entity]
                if form.signal == "typos":
                    signals["typos"] += top * form.value / 0.6
                else:
                    same = (found.name == self._query.raw.strip()) + 1
                    signals["name"] += WEIGHTS["name"] * top * same


def _phrase(places, terms: str) -> float:
    """The value of the pairs of concepts, next to each other in the query, that are close here."""
    spots = defaultdict(list)
    wanted = {form.term for _, form in places}
    for spot, term in enumerate(terms.split()):
        if term in wanted:
            spots[term].append(spot)
    value = 0.0
    for (_, first), (_, second) in pairwise(places):
        if any(
            abs(b - a) <= P["window"]
            for a in spots[first.term][:20]
            for b in spots[second.term][:20]
        ):
            value += (first.value + second.value) / 2
    return value
