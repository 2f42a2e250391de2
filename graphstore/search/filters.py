"""Which facts and entities a search may return, as SQL conditions."""

from typing import Any, NamedTuple

from graphstore.database import Connection, scalar, to_json
from graphstore.search import rows
from graphstore.search.periods import Period


class Filters(NamedTuple):
    types: list[str] | None = None
    kinds: list[str] | None = None
    tags: list[str] | None = None
    since: str | None = None
    until: str | None = None
    transient: bool = True
    turns: bool = True

    @property
    def picks_facts(self) -> bool:
        """Whether an entity has to have a fact that passes."""
        return bool(self.kinds or self.tags or self.since or self.until)

    @property
    def narrows(self) -> bool:
        return self.picks_facts or bool(self.types)

    def within(self, period: Period | None) -> "Filters":
        if period is None:
            return self
        start, end = period.stamps()
        return self._replace(
            since=max(start, self.since or start), until=min(end, self.until or end)
        )

    @property
    def bindings(self) -> dict[str, Any]:
        lists = {"types": self.types, "kinds": self.kinds, "tags": self.tags}
        given = {name: to_json(values) for name, values in lists.items() if values}
        return {"since": self.since, "until": self.until, **given}

    @property
    def on_links(self) -> str:
        conditions = {
            "links.superseded_at IS NULL": True,
            "NOT links.transient": not self.transient,
            "links.role IS NULL": not self.turns,
            "links.created_at >= :since": self.since,
            "links.created_at <= :until": self.until,
            "links.kind IN (SELECT value FROM json_each(:kinds))": self.kinds,
            """EXISTS (SELECT 1 FROM json_each(links.tags)
                       WHERE value IN (SELECT value FROM json_each(:tags)))""": self.tags,
        }
        return " AND ".join(condition for condition, wanted in conditions.items() if wanted)

    @property
    def on_entities(self) -> str:
        return "entities.type IN (SELECT value FROM json_each(:types))" if self.types else "1"

    def on_rows(self, db: Connection, row: str) -> str:
        """For a column of row ids, so that what is left out does not use up a limit."""
        conditions = [f"{row} NOT IN search_stale"]
        if self.types:
            conditions.append(
                f"""({row} BETWEEN {rows.RELATION_TYPE} AND 0 OR EXISTS (
                    SELECT 1 FROM entities
                    WHERE entities.id = {rows.entity_sql(row)} AND {self.on_entities}))"""
            )
        if self.picks_facts or not self.turns or (not self.transient and _has_transient(db)):
            conditions.append(
                f"""({row} < 0 OR EXISTS (
                    SELECT 1 FROM links
                    WHERE links.id = {row} & {rows.SPAN - 1} AND {self.on_links}))"""
            )
        return " AND ".join(conditions)


def _has_transient(db: Connection) -> bool:
    return bool(scalar(db, "SELECT EXISTS (SELECT 1 FROM links WHERE transient)"))
