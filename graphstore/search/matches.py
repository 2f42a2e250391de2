"""The rows that hold each concept of a query, read within a budget."""

from collections.abc import Iterable
from heapq import nlargest
from itertools import combinations

from graphstore.database import Connection, from_json, scalar, to_json
from graphstore.search import rows
from graphstore.search.filters import Filters
from graphstore.search.query import Form, Query

_SAMPLED = 4
_NAMED_ENTITIES = 3
_RARER_FORMS = 12
_FACTS_A_STEP = 10


def any_of(forms: Iterable[Form]) -> str:
    """An FTS5 expression. A term holds no quotation mark, so none can escape its own."""
    return "(" + " OR ".join([f'"{form.term}"' for form in forms]) + ")"


class Matches:
    """`held[i]` maps rows to the best form that they hold of the query's concept i.

    Rare concepts are read whole. Reading a common one would take time in step with the store,
    so it is read only where it matters most, and `complete` fills it in for the finalists.
    """

    def __init__(
        self, db: Connection, query: Query, filters: Filters, budget: int, entities: int
    ) -> None:
        self._db = db
        self._query = query
        self._passes = filters.on_rows(db, "search_words.rowid")
        self._bindings = filters.bindings
        self.held: list[dict[int, Form]] = [{} for _ in query.concepts]
        self.common: list[int] = []
        rare: list[int] = []
        spent = 0
        for size, index in sorted((c.row_count, i) for i, c in enumerate(query.concepts)):
            if size <= max(budget - spent, budget // 20):
                spent += 0 if query.concepts[index].is_time else size
                rare.append(index)
            else:
                self.common.append(index)
        self._read_whole(rare)
        rarer = [max(forms) for index in rare if (forms := query.concepts[index].forms)]
        sampled = {index: max(query.concepts[index].forms) for index in self.common[:_SAMPLED]}
        for place, (index, best) in enumerate(sampled.items()):
            found = self._beside(best, rarer[:_RARER_FORMS], budget // 4)
            if place == 0 and spent < budget // 4:
                found += self._alone(best, budget // 4, entities)
            self.held[index] = dict.fromkeys(found, best)
        if len(sampled) > 1:
            self._read_together(sampled, budget // 16)
        if query.unindexed:
            self._read_unindexed()
        if query.when.span != (0, 0) and not (query.is_name_or_date or query.asks_only_when):
            self._drop_lone_times()
        self.names = {
            row - rows.NAME: form
            for form in query.names
            for row in self._rows(any_of([form]), budget) + query.unindexed_with(form)
        }

    def is_named(self, entity: int) -> bool:
        """Whether the query has a word of the entity's name."""
        name = rows.NAME + entity
        return entity in self.names or any(name in held for held in self.held)

    def relation_types(self) -> set[int]:
        return {row for held in self.held for row in held if rows.RELATION_TYPE < row < 0}

    def value(self, row: int) -> float:
        return sum([held[row].value for held in self.held if row in held])

    def value_with_name(self, row: int) -> float:
        both = (row, rows.NAME + rows.entity_of(row))
        return sum(max([held[r].value for r in both if r in held], default=0) for held in self.held)

    def complete(self, terms: dict[int, str]) -> None:
        """Note the common concepts in these rows, given their terms with a space at each end."""
        for index in self.common:
            for form in sorted(self._query.concepts[index].forms):
                spaced = f" {form.term} "
                self.held[index] |= {row: form for row, text in terms.items() if spaced in text}

    def _read_whole(self, indexes: list[int]) -> None:
        wanted = [(i, form) for i in indexes for form in sorted(self._query.concepts[i].forms)]
        found = self._db.execute(
            f"""
            SELECT (SELECT json_group_array(rowid) FROM search_words(each.value)
                    WHERE {self._passes})
            FROM json_each(:expressions) AS each
            """,
            {"expressions": to_json([any_of([form]) for _, form in wanted]), **self._bindings},
        )
        for (index, form), (ids,) in zip(wanted, found, strict=True):
            self.held[index].update(dict.fromkeys(from_json(ids), form))

    def _read_together(self, sampled: dict[int, Form], limit: int) -> None:
        """Words that are common apart may be rare together: each two of them, and all."""
        for group in {*combinations(sampled, 2), tuple(sampled)}:
            found = self._rows(" AND ".join([any_of([sampled[index]]) for index in group]), limit)
            for index in group:
                self.held[index].update(dict.fromkeys(found, sampled[index]))

    def _read_unindexed(self) -> None:
        for concept, held in zip(self._query.concepts, self.held, strict=True):
            for row in held.keys() & self._query.unindexed:
                del held[row]
            for form in sorted(concept.forms):
                held.update(dict.fromkeys(self._query.unindexed_with(form), form))

    def _drop_lone_times(self) -> None:
        """In "deploys last week", last and week count only in entities that have a deploy."""
        is_time = [c.is_time and not c.word.text.isdigit() for c in self._query.concepts]
        on_topic = {
            rows.entity_of(row)
            for i, held in enumerate(self.held)
            if not is_time[i]
            for row in held
        }
        for index, held in enumerate(self.held):
            if is_time[index]:
                self.held[index] = {r: f for r, f in held.items() if rows.entity_of(r) in on_topic}

    def _beside(self, form: Form, rarer: list[Form], limit: int) -> list[int]:
        """Rows with a common term that have a rarer one too, or whose entity the query names."""
        if not rarer:
            return []
        found = self._rows(f"{any_of([form])} AND {any_of(rarer)}", limit)
        named = {row for held in self.held for row in held if row < rows.ABOUT}
        for row in nlargest(_NAMED_ENTITIES, named, key=self.value):
            first = (row - rows.NAME) * rows.SPAN
            found += self._rows(any_of([form]), limit, first, first + rows.SPAN)
        return found

    def _alone(self, form: Form, limit: int, entities: int) -> list[int]:
        """Some rows with a common term: names, recent entities' facts, and what time favours."""
        expression = any_of([form])
        facts = self._rows(expression, limit, first=0, order="rowid DESC")
        # One large entity may have filled that, so step past it to others.
        page, owners = facts, {row >> 32 for row in facts}
        while page and len(owners) < entities:
            below = (min(owners) << 32) - 1
            page = self._rows(expression, _FACTS_A_STEP, 0, below, "rowid DESC")
            facts += page
            owners.update(row >> 32 for row in page)
        if order := self._order_in_time():
            facts += self._rows(expression, limit, first=0, order=order)
        fields = self._rows(expression, limit, last=rows.RELATION_TYPE)
        return [*facts, *fields, *self._rows(expression, limit, rows.RELATION_TYPE, 0)]

    def _order_in_time(self) -> str | None:
        when = self._query.when
        written = f"(SELECT created_at FROM links WHERE id = search_words.rowid & {rows.SPAN - 1})"
        if when.period:
            self._bindings["start"], self._bindings["end"] = when.period.stamps()
            return f"{written} BETWEEN :start AND :end DESC"
        return f"{written} DESC, rowid DESC" if when.latest else None

    def _rows(
        self,
        expression: str,
        limit: int,
        first: int = rows.NAME,
        last: int = 2**63 - 1,
        order: str = "rowid",
    ) -> list[int]:
        sql = f"""
            SELECT json_group_array(rowid) FROM (
                SELECT rowid FROM search_words(:expression)
                WHERE rowid BETWEEN :first AND :last AND {self._passes}
                ORDER BY {order} LIMIT :limit)
        """
        given = {"expression": expression, "first": first, "last": last, "limit": limit}
        found: list[int] = from_json(scalar(self._db, sql, self._bindings | given))
        return found
