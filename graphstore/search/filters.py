"""What a search is limited to, as conditions in SQL."""

from typing import TYPE_CHECKING, Any, NamedTuple

from graphstore.database import Connection, scalar, to_json
from graphstore.graph.entities import HAS_PREFIX, IS_HOLDER
from graphstore.graph.expiry import CURRENT_LINK, EXPIRING, unexpired
from graphstore.records import PASSAGE
from graphstore.search import index

if TYPE_CHECKING:
    from graphstore.search.periods import Period

_IN_TIME = "BETWEEN coalesce(:since, '') AND coalesce(:until, '~')"


class Filters(NamedTuple):
    """None lets everything pass, and an empty list nothing. Letter case is ignored in lists."""

    types: list[str] | None = None
    kinds: list[str] | None = None
    tags: list[str] | None = None
    since: str | None = None
    until: str | None = None
    about: str | None = None
    transient: bool = True
    turns: bool = True
    core: bool = False
    formerly: tuple[str, ...] = ()
    """Earlier names of the entity that it is `about`."""
    passages: bool = True
    prefix: str = ""

    @property
    def picks_notes(self) -> bool:
        return self.kinds is not None or self.tags is not None

    @property
    def picks_times(self) -> bool:
        return bool(self.since or self.until)

    @property
    def picks_entities(self) -> bool:
        return self.types is not None or self.about is not None or bool(self.prefix)

    @property
    def narrows(self) -> bool:
        return self.picks_notes or self.picks_times or self.picks_entities

    def within(self, period: "Period | None") -> "Filters":
        if period is None:
            return self
        start, end = period.stamps()
        return self._replace(
            since=max(start, self.since or start), until=min(end, self.until or end)
        )

    @property
    def bindings(self) -> dict[str, Any]:
        lists = {"types": self.types, "kinds": self.kinds, "tags": self.tags}
        # SQLite ignores the case of ASCII alone, so it is given the usual cases of other letters.
        cased = {
            name: to_json([c for v in values for c in (v, v.lower(), v.upper(), v.capitalize())])
            for name, values in lists.items()
            if values is not None
        }
        names = {"about": to_json([self.about, *self.formerly]), "prefix": self.prefix}
        return {"since": self.since, "until": self.until, **names, **cased}

    @property
    def on_links(self) -> str:
        conditions = {
            CURRENT_LINK: True,
            "NOT links.transient": not self.transient,
            f"(links.role ISNULL OR links.role = '{PASSAGE}')": not self.turns,
            f"links.role IS NOT '{PASSAGE}'": not self.passages,
            # Some files date only their entities.
            f"""(links.created_at {_IN_TIME} OR links.created_at ISNULL AND (
                SELECT created_at FROM entities WHERE id = links.entity_id) {_IN_TIME})""": (
                self.picks_times
            ),
            _among("links.kind", "kinds"): self.kinds is not None,
            f"EXISTS (SELECT 1 FROM json_each(links.tags) WHERE {_among('value', 'tags')})": (
                self.tags is not None
            ),
        }
        return " AND ".join(condition for condition, wanted in conditions.items() if wanted)

    @property
    def on_entities(self) -> str:
        typed = "1" if self.types is None else _among("entities.type", "types")
        picked = f"{typed} AND {HAS_PREFIX}" if self.prefix else typed
        named = "entities.name IN (SELECT value FROM json_each(:about))"
        return picked if self.about is None else f"{picked} AND {named}"

    @property
    def on_bare_entities(self) -> str:
        """Whether an entity passes by itself, with no fact that does."""
        in_time = f"entities.created_at {_IN_TIME}" if self.picks_times else "1"
        stands = f"NOT {IS_HOLDER} AND {unexpired('entities')}"
        return "0" if self.picks_notes else f"({in_time} AND {stands})"

    def on_rows(self, db: Connection, row: str) -> str:
        """For a column of row ids, so that what is left out does not use up a limit."""
        conditions = [f"{row} NOT IN search_stale"]
        if self.picks_entities:
            conditions.append(
                f"""({row} BETWEEN {index.RELATION_TYPE} AND 0 OR EXISTS (
                    SELECT 1 FROM entities
                    WHERE entities.id = {index.entity_sql(row)} AND {self.on_entities}))"""
            )
        unwanted = {
            "transient": not self.transient,
            "role NOTNULL": not (self.turns and self.passages),
            EXPIRING: True,
        }
        hides = any(
            is_unwanted and scalar(db, f"SELECT 1 FROM links WHERE {condition} LIMIT 1")
            for condition, is_unwanted in unwanted.items()
        )
        if self.picks_notes or self.picks_times or hides:
            conditions.append(
                f"""({row} <= 0 OR EXISTS (
                    SELECT 1 FROM links
                    WHERE links.id = {row} & {index.SPAN - 1} AND {self.on_links}))"""
            )
        return " AND ".join(conditions)


def _among(column: str, binding: str) -> str:
    return f"{column} COLLATE NOCASE IN (SELECT value FROM json_each(:{binding}))"
