"""Which rows of the index hold the words of a query."""

from collections.abc import Iterable
from heapq import nlargest
from itertools import combinations

from graphstore.database import Connection, from_json, scalar, to_json
from graphstore.search import index
from graphstore.search.filters import Filters
from graphstore.search.query import Form, Query

_SAMPLED = 4  # Common words.
_RARER_FORMS = 12
NAMED_ENTITIES = 3
_FACTS_A_STEP = 10


def any_of(forms: Iterable[Form]) -> str:
    """An FTS5 expression. A term holds no quotation mark, so none can escape its own."""
    return "(" + " OR ".join([f'"{form.term}"' for form in forms]) + ")"


class Postings:
    """`held[i]` maps rows to the best form that they hold of the query's concept i.

    Rare concepts are read whole. Reading a common one would take time in step with the store,
    so it is read only where it matters most, and filled in later for the candidates.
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
        for size, place in sorted((c.row_count, i) for i, c in enumerate(query.concepts)):
            if size <= max(budget - spent, budget // 20):
                spent += 0 if query.concepts[place].is_time else size
                rare.append(place)
            else:
                self.common.append(place)
        self._read_whole(rare)
        rarer = [max(forms) for place in rare if (forms := query.concepts[place].forms)]
        sampled = {place: max(query.concepts[place].forms) for place in self.common[:_SAMPLED]}
        for turn, (place, best) in enumerate(sampled.items()):
            found = self._beside(best, rarer[:_RARER_FORMS], budget // 4)
            if turn == 0 and spent < budget // 4:
                found += self._alone(best, budget // 4, entities)
            self.held[place] = dict.fromkeys(found, best)
        if len(sampled) > 1:
            self._read_together(sampled, budget // 16)
        if query.unindexed:
            self._read_unindexed()
        self.names = {
            row - index.NAME: form
            for form in query.names
            for row in self._rows(any_of([form]), budget) + query.unindexed_with(form)
        }

    def value(self, row: int, besides: int | None = None) -> float:
        """That of the concepts which a row holds, and another row does not."""
        return sum([held[row].value for held in self.held if row in held and besides not in held])

    def _read_whole(self, places: list[int]) -> None:
        wanted = [(i, form) for i in places for form in sorted(self._query.concepts[i].forms)]
        found = self._db.execute(
            f"""
            SELECT (SELECT json_group_array(rowid) FROM search_words(each.value)
                    WHERE {self._passes})
            FROM json_each(:expressions) AS each
            """,
            {"expressions": to_json([any_of([form]) for _, form in wanted]), **self._bindings},
        )
        for (place, form), (ids,) in zip(wanted, found, strict=True):
            self.held[place].update(dict.fromkeys(from_json(ids), form))

    def _read_together(self, sampled: dict[int, Form], limit: int) -> None:
        """Words that are common apart may be rare together: each two of them, and all."""
        for group in {*combinations(sampled, 2), tuple(sampled)}:
            found = self._rows(" AND ".join([any_of([sampled[place]]) for place in group]), limit)
            for place in group:
                self.held[place].update(dict.fromkeys(found, sampled[place]))

    def _read_unindexed(self) -> None:
        for concept, held in zip(self._query.concepts, self.held, strict=True):
            for row in held.keys() & self._query.unindexed:
                del held[row]
            for form in sorted(concept.forms):
                held.update(dict.fromkeys(self._query.unindexed_with(form), form))

    def _beside(self, form: Form, rarer: list[Form], limit: int) -> list[int]:
        """Rows with a common term that have a rarer one too, or whose entity the query names."""
        if not rarer:
            return []
        found = self._rows(f"{any_of([form])} AND {any_of(rarer)}", limit)
        named = {row for held in self.held for row in held if row < index.ABOUT}
        for row in nlargest(NAMED_ENTITIES, named, key=self.value):
            first = (row - index.NAME) * index.SPAN
            found += self._rows(any_of([form]), limit, first, first + index.SPAN)
        return found

    def _alone(self, form: Form, limit: int, entities: int) -> list[int]:
        """Some rows with a common term: names, recent entities' facts, and what time favours."""
        expression = any_of([form])
        facts = self._rows(expression, limit, first=0, order="rowid DESC")
        # One large entity may have filled that, so step past it to others.
        page, owners = facts, {row >> 32 for row in facts}
        while page and len(owners) < entities:
            page = self._rows(expression, _FACTS_A_STEP, 0, (min(owners) << 32) - 1, "rowid DESC")
            facts += page
            owners.update(row >> 32 for row in page)
        if order := order_in_time(self._query, "search_words.rowid"):
            facts += self._rows(expression, limit, first=0, order=order)
        fields = self._rows(expression, limit, last=index.RELATION_TYPE)
        return [*facts, *fields, *self._rows(expression, limit, index.RELATION_TYPE, 0)]

    def _rows(
        self,
        expression: str,
        limit: int,
        first: int = index.NAME,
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


def order_in_time(query: Query, row: str) -> str | None:
    written = f"(SELECT created_at FROM links WHERE id = {row} & {index.SPAN - 1})"
    if query.when.period:
        return "{} BETWEEN '{}' AND '{}' DESC".format(written, *query.when.period.stamps())
    return f"{written} DESC, {row} DESC" if query.when.latest else None
