"""The rows that hold each concept of a query, read within a budget."""

from collections.abc import Iterable

from graphstore.database import Connection, from_json, scalar
from graphstore.search import rows
from graphstore.search.filters import Filters
from graphstore.search.query import Concept, Form, Query

_NAMED_ENTITIES = 3


def any_of(forms: Iterable[Form]) -> str:
    """An FTS5 expression. A term holds no quotation mark, so none can escape its own."""
    return "(" + " OR ".join(f'"{form.term}"' for form in forms) + ")"


class Matches:
    """`held[i]` maps rows to the best form that they hold of the query's concept i.

    Rare concepts are read whole. Reading a common one would take time in step with the store,
    so it is read only where it matters most, and `complete` fills it in for the finalists.
    """

    def __init__(self, db: Connection, query: Query, filters: Filters, budget: int) -> None:
        self._db = db
        self._query = query
        self._filters = filters
        self._passes = filters.on_rows(db, "search_words.rowid")
        self._bindings = filters.bindings
        concepts = query.concepts
        self.held: list[dict[int, Form]] = [{} for _ in concepts]
        self.common: list[int] = []
        rarer: list[Form] = []
        left = budget
        for index in sorted(range(len(concepts)), key=lambda i: concepts[i].row_count):
            concept = concepts[index]
            if concept.row_count <= max(left, budget // 20):
                left -= concept.row_count
                for form in sorted(concept.forms, key=lambda form: form.value):
                    self.held[index] |= dict.fromkeys(self.rows(any_of([form])), form)
            else:
                self.common.append(index)
                if len(self.common) <= 4:
                    self._sample(index, rarer, budget // 4, max(left, 0))
                    left = 0
            rarer += concept.forms
        self.names = {
            row - rows.NAME: form
            for form in query.names
            for row in self.rows(any_of([form]), limit=budget)
        }

    def rows(
        self,
        expression: str,
        first: int = rows.NAME,
        last: int = 2**63 - 1,
        *,
        limit: int = -1,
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

    def _sample(self, index: int, rarer: list[Form], limit: int, spare: int) -> None:
        """Rows with a common concept: beside a rarer one, in a named entity, and a few alone."""
        best = max(self._query.concepts[index].forms, key=lambda form: (form.value, form.row_count))
        expression = any_of([best])
        found = []
        if rarer:
            found += self.rows(f"{expression} AND {any_of(rarer[:24])}", limit=limit)
            named = (row for held in self.held for row in held if row < rows.ABOUT)
            for row in sorted(named, key=self._rarest_first)[:_NAMED_ENTITIES]:
                first = (row - rows.NAME) * rows.SPAN
                found += self.rows(expression, first, first + rows.SPAN, limit=limit)
        if spare > 3 * limit:  # The rarer ones found little.
            found += self.rows(expression, last=0, limit=limit)
            found += self.rows(expression, first=0, limit=limit, order=self._fact_order())
        self.held[index] |= dict.fromkeys(found, best)

    def _rarest_first(self, row: int) -> float:
        return -sum(held[row].value for held in self.held if row in held)

    def _fact_order(self) -> str:
        when = self._query.when
        written = f"(SELECT created_at FROM links WHERE id = search_words.rowid & {rows.SPAN - 1})"
        if when.period:
            self._bindings["start"], self._bindings["end"] = when.period.stamps()
            return f"{written} BETWEEN :start AND :end DESC"
        return f"{written} DESC, rowid DESC" if when.latest else "rowid DESC"

    def complete(self, terms: dict[int, str]) -> None:
        """Note the common concepts in these rows, given their terms with a space at each end."""
        for index in self.common:
            concept: Concept = self._query.concepts[index]
            for form in sorted(concept.forms, key=lambda form: form.value):
                spaced = f" {form.term} "
                self.held[index] |= {row: form for row, text in terms.items() if spaced in text}
