"""Finding the few facts and entities that are worth scoring, and reading what scoring needs.

They are read from the real rows, so nothing deleted, superseded or expired gets through.
"""

import re
from collections.abc import Collection, Iterable
from heapq import nlargest
from itertools import islice
from typing import Any, NamedTuple

from graphstore.database import Connection, to_json
from graphstore.graph.entities import IS_HOLDER
from graphstore.graph.expiry import CURRENT_RELATION
from graphstore.records import PASSAGE
from graphstore.search import index, text
from graphstore.search.filters import Filters
from graphstore.search.meaning import Meaning, Similarity
from graphstore.search.postings import NAMED_ENTITIES, Postings, order_in_time
from graphstore.search.query import Identifier, Query

_MATCHES_PER_CANDIDATE = 24
_NAMES_THAT_BRING_FACTS = 15
_TRIGRAMS = 6
_RELATION_TYPES = 3
_LOOKED_AT = 2_000  # Of a hub's relations.
_COUNTED = 1_000  # Of an entity's facts.
_LINK = index.SPAN - 1
_DISTANCES = (-1, -2, 1, 2)
_BESIDE = ", ".join(
    f"(SELECT id FROM search_rows WHERE id BETWEEN {side} LIMIT 1 OFFSET {skipped})"
    for side in (
        "value >> 32 << 32 AND value - 1 ORDER BY id DESC",
        f"value + 1 AND value | {_LINK} ORDER BY id",
    )
    for skipped in (0, 1)
)


class FactText(NamedTuple):
    row: int
    terms: str
    start: str
    """Of its text, in lower case."""
    created_at: str
    confidence: float | None = None
    note_id: str | None = None
    role: str | None = None
    speaker: str | None = None


class EntityText(NamedTuple):
    id: int
    name: str
    definition: str
    created_at: str
    size: int
    is_holder: bool


def some_trigrams(wanted: str) -> str:
    """A few, from all along a text, narrow the rows down as well as all of them would."""
    last = len(wanted) - 3
    places = {last * step // (_TRIGRAMS - 1) for step in range(_TRIGRAMS)}
    return " ".join('"' + wanted[at : at + 3].replace('"', '""') + '"' for at in places)


def passing(db: Connection, ids: Collection[int], filters: Filters) -> dict[int, EntityText]:
    """Those of the entities that pass the filters."""
    found: Iterable[Any] = db.execute(
        f"""
        SELECT entities.id, name, substr(definition, 1, {text.LONG}), coalesce(created_at, ''),
               (SELECT count(*) FROM (
                   SELECT 1 FROM links WHERE entity_id = entities.id LIMIT {_COUNTED})),
               {IS_HOLDER}
        FROM json_each(:ids) CROSS JOIN entities ON entities.id = value
        WHERE {filters.on_entities} AND (EXISTS (
            SELECT 1 FROM links WHERE entity_id = entities.id AND {filters.on_links})
            OR {filters.on_bare_entities})
        """,
        {"ids": to_json(sorted(ids)), **filters.bindings},
    )
    return {row[0]: EntityText._make(row) for row in found}


class Candidates:
    """Enough to fill a result of `limit` entities with `facts_each` facts apiece."""

    def __init__(
        self, db: Connection, query: Query, filters: Filters, limit: int, facts_each: int
    ) -> None:
        self._db, self._query, self._filters = db, query, filters
        self._facts_each = facts_each
        self._breadth = breadth = max(limit + min(limit * facts_each, 35), 45 if facts_each else 12)
        self._postings = Postings(db, query, filters, breadth * _MATCHES_PER_CANDIDATE, limit)
        self.held = self._postings.held
        self.names = self._postings.names
        """The entities whose name the whole query is, or nearly is."""
        ordered, rough = self._rough_order()
        self.exact = [self._holders(each, ordered, breadth) for each in query.identifiers]
        """For each identifier, how fully each row has it."""
        self.called = self._called_by_id() if facts_each else []
        leaders = sorted(rough, key=rough.__getitem__, reverse=True)[: max(limit + 2, breadth // 3)]
        self.lifts = self._lifts(leaders, limit)
        chosen = {*ordered[:breadth], *self._timely(ordered, breadth // 2), *self.called}
        chosen.update(*self.exact)
        leaders = [*self.names, *leaders, *self.lifts]
        chosen.update(self._facts_of(leaders, ordered, facts_each))
        self.beside: dict[int, dict[int, int]] = {}
        """For a fact in a sequence, the rows before and after it, by their distance."""
        if facts_each:
            self._look_beside(ordered[: breadth // 3])
            chosen.update(near[d] for near in self.beside.values() for d in near.keys() & {-1, 1})
        self.similar: dict[int, Similarity] = {}
        self.entities: dict[int, EntityText] = {}
        self.facts: dict[int, FactText] = {}
        self._compared = {*chosen, *(index.ABOUT + entity for entity in leaders)}
        self._read(chosen, leaders)

    def add_nearest(self, meaning: Meaning) -> None:
        """Compare them by meaning, and add the rows that words have missed."""
        db, filters, breadth = self._db, self._filters, self._breadth
        passes = filters.on_rows(db, "near.id")
        similar = meaning.nearest(db, passes, filters.bindings, breadth + breadth // 2)
        self.similar = similar | meaning.similarities(db, self._compared - similar.keys())
        nearest = nlargest(breadth // 2, self.similar, key=self.similar.__getitem__)
        self._read(set(nearest) - self.facts.keys(), [])

    def _read(self, rows: set[int], leaders: list[int]) -> None:
        rows = {row for row in rows if not index.RELATION_TYPE < row < 0}
        owners = {*leaders, *map(index.entity_of, rows)} - self.entities.keys()
        self.entities |= (entities := passing(self._db, owners, self._filters))
        self.facts |= (facts := self._read_facts(rows))
        if self._facts_each:
            self._look_beside([row for row, fact in facts.items() if not fact.note_id])
        self._complete(entities, facts)

    def _holders(self, identifier: Identifier, ordered: list[int], limit: int) -> dict[int, float]:
        """Names come first, and then the facts that match best by words."""
        key = identifier.endings[-1]
        found: Iterable[Any] = self._db.execute(
            f"""
            SELECT id, search_rows.lowered FROM search_trigrams(:trigrams)
            CROSS JOIN search_rows ON id = search_trigrams.rowid
            WHERE instr(search_rows.lowered, :key) AND {self._filters.on_rows(self._db, "id")}
            LIMIT {limit * _MATCHES_PER_CANDIDATE}
            """,
            {"trigrams": some_trigrams(key), "key": key, **self._filters.bindings},
        )
        texts = dict(found) | {row: lowered for row, (_, lowered) in self._query.unindexed.items()}
        rows = dict.fromkeys(
            [*(row for row in texts if row < 0), *filter(texts.get, ordered), *texts]
        )
        held = ((row, part) for row in rows if (part := identifier.held_by(texts[row])))
        return dict(islice(held, limit))

    def _called_by_id(self) -> list[int]:
        counter = re.fullmatch(r"f(\d{1,10})", self._query.raw.strip())
        found = self._db.execute(
            """
            SELECT entity_id << 32 | links.id FROM json_each(?) CROSS JOIN links ON note_id = value
            UNION SELECT entity_id << 32 | id FROM links WHERE id = ?
            """,
            (to_json(self._query.ids), counter and int(counter[1])),
        )
        return [row for (row,) in found]

    def _rough_order(self) -> tuple[list[int], dict[int, float]]:
        """The matching facts, best first, and a score for each entity."""
        facts: dict[int, float] = {}
        entities: dict[int, float] = {}
        for held in self.held:
            in_entity = {}
            for row, form in held.items():
                if row >= 0:
                    in_entity[row >> 32] = value = form.value
                    facts[row] = facts.get(row, 0.0) + value
                elif row < index.RELATION_TYPE:
                    value = form.value * (4 if row < index.ABOUT else 2)
                    entities[row % index.SPAN] = entities.get(row % index.SPAN, 0.0) + value
            for entity, value in in_entity.items():
                entities[entity] = entities.get(entity, 0.0) + value
        scores = {row: value + entities[row >> 32] / 3 for row, value in facts.items()}
        ordered = sorted(sorted(scores, reverse=True), key=scores.__getitem__, reverse=True)
        for entity, row in {row >> 32: row for row in reversed(ordered)}.items():
            entities[entity] += facts[row]
        return ordered, entities

    def _timely(self, ordered: list[int], limit: int) -> list[int]:
        """Of all the matching facts, those that the query's time would favour."""
        order = order_in_time(self._query, "value")
        sql = f"SELECT value FROM json_each(?) ORDER BY {order}, key LIMIT {limit}"
        return [row for (row,) in self._db.execute(sql, (to_json(ordered),))] if order else []

    def _facts_of(self, leaders: list[int], ordered: list[int], each: int) -> Iterable[int]:
        """The best facts of each leading entity, and the latest of those that the query names."""
        room = dict.fromkeys(leaders, each or 1)
        for row in ordered:
            if room.get(row >> 32):
                room[row >> 32] -= 1
                yield row
        named = [e for e in leaders if e in self.names or self._postings.value(index.NAME + e)]
        if not (named and each):
            return
        found = self._db.execute(
            f"""
            SELECT entity_id << 32 | links.id FROM json_each(:named) AS named
            CROSS JOIN links ON links.id IN (
                SELECT id FROM links INDEXED BY links_by_entity
                WHERE entity_id = named.value AND {self._filters.on_links}
                ORDER BY position DESC LIMIT :each)
            """,
            {"named": to_json(named[:_NAMES_THAT_BRING_FACTS]), "each": each}
            | self._filters.bindings,
        )
        yield from (row for (row,) in found)

    def _look_beside(self, facts: list[int]) -> None:
        """Turns and an entity's plain facts come in sequence, whatever was written between them."""
        if not (facts := [row for row in facts if row not in self.beside]):
            return
        # With one word to match, a plain fact lacks nothing that those beside it could have.
        found: Iterable[Any] = self._db.execute(
            f"""
            SELECT value, {_BESIDE} FROM json_each(?) CROSS JOIN links ON links.id = value & {_LINK}
            WHERE note_id ISNULL AND (role NOTNULL OR ?) AND role IS NOT '{PASSAGE}'
            """,
            (to_json(facts), len(self.held) > 1),
        )
        for row, *others in found:
            self.beside[row] = {
                d: other for d, other in zip(_DISTANCES, others, strict=True) if other
            }

    def _lifts(self, leaders: list[int], limit: int) -> dict[int, float]:
        """The value of the words that each entity gets through a relation whose type matches.

        In "who manages Billing", the far end of Billing's `manages` gets both words. Only if the
        query names no end do all relations of the type count.
        """
        value = self._postings.value
        types = {row for held in self.held for row in held if index.RELATION_TYPE < row < 0}
        if not types:
            return {}
        at = f"(SELECT name FROM entities WHERE id = :anchor) LIMIT {_LOOKED_AT}"
        around = f"""(SELECT * FROM (SELECT * FROM relations WHERE source = {at})
                      UNION ALL SELECT * FROM (SELECT * FROM relations WHERE target = {at}))"""

        def ends(row: int, anchor: int | None) -> list[int]:
            found = self._db.execute(
                f"""
                SELECT entities.id FROM (
                    SELECT source, target FROM {around if anchor else "relations"} AS relations
                    WHERE type = (SELECT type FROM search_relation_types WHERE id = :type)
                      AND {CURRENT_RELATION} ORDER BY id DESC LIMIT :limit)
                CROSS JOIN entities ON name IN (source, target)
                """,
                {"type": row - index.RELATION_TYPE, "anchor": anchor, "limit": limit},
            )
            return [end for (end,) in found]

        lifted: dict[int, float] = {}
        for row in nlargest(_RELATION_TYPES, types, key=value):
            anchors = [e for e in leaders if value(index.NAME + e, row)][:NAMED_ENTITIES]
            worth = {
                end: value(row) + value(index.NAME + anchor, row) * (end != anchor)
                for anchor in anchors
                for end in ends(row, anchor)
            } or dict.fromkeys(ends(row, None), value(row))
            lifted |= {end: max(amount, lifted.get(end, 0)) for end, amount in worth.items()}
        return lifted

    def _read_facts(self, chosen: set[int]) -> dict[int, FactText]:
        filters, unindexed = self._filters, self._query.unindexed
        found: Iterable[Any] = self._db.execute(
            f"""
            SELECT value, terms, substr(lowered, 1, {text.LONG}), coalesce(created_at, ''),
                   confidence, note_id, role, {index.SPEAKER}
            FROM json_each(:ids) LEFT JOIN search_rows ON search_rows.id = value
            CROSS JOIN links ON links.id = value & {_LINK} AND entity_id = value >> 32
            WHERE {filters.on_links}
            UNION ALL
            SELECT id, terms, substr(lowered, 1, {text.LONG}), '', NULL, NULL, NULL, NULL
            FROM search_rows WHERE id = {index.CORE} AND :core
            """,
            {
                "ids": to_json(sorted(row for row in chosen if row >> 32 in self.entities)),
                "core": index.CORE in chosen and filters.core and not filters.narrows,
                **filters.bindings,
            },
        )
        read = {row[0]: FactText._make(row) for row in found}
        for row in unindexed.keys() & read.keys():
            terms, lowered = unindexed[row]
            read[row] = read[row]._replace(terms=terms, start=lowered[: text.LONG])
        return {row: fact for row, fact in read.items() if fact.terms is not None}

    def _complete(self, entities: dict[int, EntityText], facts: dict[int, FactText]) -> None:
        """Note which of the candidates hold the concepts that were too common to read whole."""
        if not self._postings.common:
            return
        fields = {field + e for field in (index.NAME, index.ABOUT) for e in entities}
        found: Iterable[Any] = self._db.execute(
            "SELECT id, terms FROM search_rows WHERE id IN (SELECT value FROM json_each(?))",
            (to_json(list(fields - self._query.unindexed.keys())),),
        )
        every = [*found, *((row, fact.terms) for row, fact in facts.items())]
        spaced = {row: f" {terms} ".replace("\n", " ") for row, terms in every}
        for place in self._postings.common:
            for form in sorted(self._query.concepts[place].forms):
                term = f" {form.term} "
                self.held[place] |= {row: form for row, terms in spaced.items() if term in terms}
