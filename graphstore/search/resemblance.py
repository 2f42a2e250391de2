"""The facts that resemble a new note.

A search asks how much of a question a text answers. A rival must also say little else, and a note
has words enough as they are, so this needs no other forms of them and reads far less.
"""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable
from heapq import nlargest
from itertools import accumulate, combinations
from math import fsum, sqrt
from typing import Any, NamedTuple

from graphstore.database import from_json, scalar, to_json
from graphstore.graph import facts
from graphstore.graph.entities import IS_HOLDER
from graphstore.graph.layers import Layer, Layers
from graphstore.graph.spelling import phrase
from graphstore.records import Fact
from graphstore.search import index, languages, text
from graphstore.search.filters import Filters
from graphstore.search.meaning import Meaning
from graphstore.search.vocabulary import EVERY_ROW, Vocabulary, light_terms, rarity

_TERMS = 14  # The most that are looked up.
_PAIRED_TERMS, _JOINED_TERMS = 3, 7  # Common ones that are looked up in twos, and all together.
_ROWS_OF_A_GROUP = 120  # A term in more is common. Of the rows with several, the newest are read.
_RARE_ROWS = 400  # In all, for the terms that are read whole.
_BY_WORDS, _BY_MEANING = 20, 5  # The rows of each layer that are scored,
_KEPT = 8  # and those that are given.

# A score starts as the part of the note's words, by their rarity, that the fact has.
_OF_THE_FACT = 0.8  # Times the part of the fact's words that the note has.
_SAME_ENTITY = 0.1
_BY_CHANCE = 0.12  # Taken off as the note grows, since a long text shares more by chance.
_USUAL_SIZE, _LARGEST_SIZE = 4, 36  # In rare words.
_RELATED = 0.5  # A cosine above this adds to the score, and one below it takes off.
_MOST_TAKEN_OFF = 0.2

_EMPTY = frozenset(map(text.stem, languages.FUNCTION_WORDS | languages.CHANGES))
_LIGHT_SHARE = 0.45
_FIGURE_SHARE = 0.3  # A new version often has other figures.


class Resemblance(NamedTuple):
    fact: Fact
    score: float


class Resembling:
    """`stored_as` is the note's id, if it is in one of the layers by now."""

    def __init__(
        self,
        layers: Layers,
        behind: list[index.Unindexed],
        note: index.Source,
        filters: Filters,
        stored_as: str | None,
    ) -> None:
        self._layers, self._behind, self._filters = layers, behind, filters
        self._about, self._stored_as = note.heading, stored_as
        said = _terms(note.body[: text.OPENING])
        self._said = frozenset(said - _EMPTY or said)
        self._with_name = terms = self._said | (_terms(note.heading) - _EMPTY)
        counts = Vocabulary(*(layer.db for layer in layers)).counts({EVERY_ROW, *terms})
        total = counts.get(EVERY_ROW, 1)
        self._counts = {t: counts.get(t, 0) - bool(stored_as and t in said) for t in terms}
        self._weights = {t: _share(t) * rarity(n, total) for t, n in self._counts.items()}
        self._sizes = {each: self._weight(each) for each in (self._said, terms)}
        groups = self._groups()
        self._scores = [
            self._by_words(layer, unindexed, self._sharing_words(layer, groups), _BY_WORDS)
            | (self._by_words(layer, unindexed, list(unindexed), -1) if unindexed else {})
            for layer, unindexed in zip(layers, behind, strict=True)
        ]

    def best(self, meanings: list[Meaning], least: float) -> list[Resemblance]:
        """The few that score at least so much, best first."""
        for place, meaning in enumerate(meanings):
            self._add_meaning(place, meaning)
        found: dict[object, Resemblance] = {}
        for layer, scores in zip(self._layers, self._scores, strict=True):
            best = nlargest(_KEPT, scores, key=scores.__getitem__)
            kept = {index.link_of(row): scores[row] for row in best if scores[row] >= least}
            for fact in self._layers.shown(layer, facts.by_link_ids(layer.db, kept)):
                # What a nearer layer says in the same words is not told twice.
                found.setdefault((fact.about, fact.content), Resemblance(fact, kept[fact.link_id]))
        return sorted(found.values(), key=lambda each: (-each.score, -each.fact.link_id))

    def _sharing_words(self, layer: Layer, groups: list[tuple[str, ...]]) -> list[int]:
        """Roughly in the order of what they share. Of equals, the newest is first."""
        worth: dict[int, float] = defaultdict(float)
        found = layer.db.execute(
            f"""
            SELECT (SELECT json_group_array(rowid) FROM (
                SELECT rowid FROM search_words(each.value)
                WHERE {self._filters.on_rows(layer.db, "search_words.rowid")}
                ORDER BY rowid DESC LIMIT {_ROWS_OF_A_GROUP}))
            FROM json_each(:asked) AS each
            """,
            {"asked": to_json([" ".join(map(phrase, group)) for group in groups])},
        )
        for group, (rows,) in zip(groups, found, strict=True):
            weight = self._weight(group)
            for row in from_json(rows):
                worth[row] += weight
        for row in self._of_its_entity(layer):
            worth[row] += 1
        named = {row - index.NAME: worth[row] for row in worth if row < index.ABOUT}
        ranks = ((value + named.get(row >> 32, 0), row) for row, value in worth.items() if row > 0)
        return [row for _, row in sorted(ranks, reverse=True)]

    def _groups(self) -> list[tuple[str, ...]]:
        """Each rare term alone. Words that are common apart may be rare together."""
        terms = sorted((term for term, n in self._counts.items() if n > 0), key=self._rarest_first)
        counts = [self._counts[term] for term in terms]
        cut = min(bisect(counts, _ROWS_OF_A_GROUP), bisect(list(accumulate(counts)), _RARE_ROWS))
        rare, common = terms[:cut], terms[cut:]
        groups: list[tuple[str, ...]] = [(term,) for term in rare[:_TERMS]]
        if self._weight(common) > self._weight(rare) / 2:
            groups += sorted(
                {*combinations(common[:_PAIRED_TERMS], 2), tuple(common[:_JOINED_TERMS])}
            )
        return groups

    def _rarest_first(self, term: str) -> tuple[int, str]:
        return self._counts[term], term

    def _weight(self, terms: Iterable[str]) -> float:
        return fsum(map(self._weights.__getitem__, terms))

    def _of_its_entity(self, layer: Layer) -> list[int]:
        """The newest facts with any of its words, however common those are elsewhere."""
        terms = [term for term in self._said if self._counts[term] > 0] if self._about else []
        if not terms:
            return []
        first = "(SELECT id << 32 FROM entities WHERE name = ?2)"
        sql = f"""
            SELECT json_group_array(id) FROM (
                SELECT rowid AS id FROM search_words(?1)
                WHERE rowid BETWEEN {first} AND {first} + {index.SPAN}
                ORDER BY rowid DESC LIMIT {_ROWS_OF_A_GROUP})
        """
        any_word = " OR ".join(map(phrase, sorted(terms, key=self._rarest_first)[:_TERMS]))
        return list(from_json(scalar(layer.db, sql, (any_word, self._about))))

    def _by_words(
        self, layer: Layer, unindexed: index.Unindexed, rows: list[int], limit: int
    ) -> dict[int, float]:
        """Of the first rows that the note could replace. That excludes another entity's."""
        found: Iterable[Any] = layer.db.execute(
            f"""
            SELECT value, coalesce(terms, ''), iif({IS_HOLDER}, '', name) AS about
            FROM json_each(:rows)
            CROSS JOIN links ON links.id = value & {index.SPAN - 1} AND entity_id = value >> 32
            CROSS JOIN entities ON entities.id = entity_id
            LEFT JOIN search_rows ON search_rows.id = value
            WHERE {self._filters.on_links} AND (note_id = :own) IS NOT TRUE
              AND (:about = '' OR about IN ('', :about))
            LIMIT :limit
            """,
            {"rows": to_json(rows), "own": self._stored_as, "about": self._about, "limit": limit},
        )
        return {
            row: self._score(unindexed[row][0] if row in unindexed else terms, about)
            for row, terms, about in found
        }

    def _score(self, terms: str, about: str) -> float:
        is_same_entity = bool(about) and about == self._about
        new = self._said if is_same_entity else self._with_name
        old = {*terms.split(), *(() if is_same_entity or not about else _terms(about))}
        shared, size = new & old, self._sizes[new]
        return (
            self._weight(shared) / (size + 0.5)
            + _OF_THE_FACT * len(shared) / (max(len(old) - len(old & _EMPTY), len(shared)) + 1)
            + _SAME_ENTITY * bool(is_same_entity and shared)
            - _BY_CHANCE * (sqrt(min(size, _LARGEST_SIZE)) - sqrt(_USUAL_SIZE))
        )

    def _add_meaning(self, place: int, meaning: Meaning) -> None:
        layer, scores = self._layers[place], self._scores[place]
        passes = f"near.id > 0 AND {self._filters.on_rows(layer.db, 'near.id')}"
        similar = meaning.nearest(layer.db, passes, {}, 3 * _BY_MEANING)
        nearest = nlargest(_BY_MEANING + 1, similar, key=similar.__getitem__)
        missed = [row for row in nearest if row not in scores]
        scores |= self._by_words(layer, self._behind[place], missed, -1)
        similar |= meaning.similarities(layer.db, scores.keys() - similar.keys())
        for row in scores.keys() & similar.keys():
            scores[row] += max(similar[row].cosine - _RELATED, -_MOST_TAKEN_OFF)


def _terms(passage: str) -> set[str]:
    return set(text.terms(passage).split())


def _share(term: str) -> float:
    return _LIGHT_SHARE if term in light_terms() else _FIGURE_SHARE if term[0].isdigit() else 1
