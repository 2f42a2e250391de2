"""Verbs on entities."""

from collections.abc import Iterable, Mapping
from typing import Any

from graphstore.database import to_json
from graphstore.graph import entities, facts, merging, observations, relations, spelling
from graphstore.records import Deleted, Entity, Observed
from graphstore.store.base import StoreBase
from graphstore.validation import as_names, as_texts, check_count, check_name, check_text


class EntityVerbs(StoreBase):
    def add(
        self,
        name: str,
        observations: Iterable[str] = (),
        *,
        type: str | None = None,
        definition: str | None = None,
        definition_source: str | None = None,
    ) -> Observed:
        """Create an entity if it is new, and give it the observations.

        An entity that exists keeps its type and definition; `update` changes those.
        """
        texts = as_texts("observations", observations)
        fields = _checked(type=type, definition=definition, definition_source=definition_source)
        with self._changing("add", name, storing=(name, texts, fields)) as db:
            created = not entities.exists(db, name)
            if created:
                entities.create(db, name, fields)
            return facts.add(db, name, texts, created=created)

    def entity(self, name: str, *, facts: bool = True) -> Entity:
        """One entity with its current facts. Raises UnknownEntity, which suggests near names."""
        check_name("A name", name)
        with self._reading() as db:
            return entities.get(db, name, with_facts=facts)

    def entities(
        self,
        names: Iterable[str] | None = None,
        *,
        keys: Iterable[str] | None = None,
        types: Iterable[str] | None = None,
        without_types: Iterable[str] = (),
        after: int = 0,
        limit: int | None = None,
        facts: bool = True,
        facts_each: int | None = None,
    ) -> list[Entity]:
        """Entities in stored order. Unknown names are left out.

        `after` is the last id seen, and `facts_each` loads only an entity's first facts.
        """
        check_count(after=after, limit=limit, facts_each=facts_each)
        with self._reading() as db:
            return entities.read(
                db,
                names=None if names is None else as_names("names", names),
                keys=None if keys is None else as_names("keys", keys),
                types=None if types is None else as_names("types", types),
                without_types=as_names("types", without_types),
                after=after,
                limit=limit,
                with_facts=facts,
                facts_each=facts_each,
            )

    def missing(self, names: Iterable[str]) -> dict[str, list[str]]:
        """Those of the names that no entity has, each with the nearest names that exist."""
        wanted = dict.fromkeys(as_names("names", names))
        with self._reading() as db:
            return {n: spelling.near_names(db, n) for n in wanted if not entities.exists(db, n)}

    def update(
        self,
        name: str,
        *,
        type: str | None = None,
        definition: str | None = None,
        definition_source: str | None = None,
        key: str | None = None,
        aliases: Iterable[str] | None = None,
        extra: Mapping[str, Any] | None = None,
    ) -> None:
        """Replace the fields that are given."""
        fields = _checked(
            type=type, definition=definition, definition_source=definition_source, key=key
        )
        if aliases is not None:
            fields["aliases"] = as_names("aliases", aliases)
        with self._changing("update", name, storing=(fields, extra)) as db:
            check_text("extra", to_json(extra))
            entities.require(db, name)
            entities.update(db, name, fields | {"extra": extra})

    def rename(self, name: str, new_name: str) -> None:
        """Its relations follow it. Raises Conflict if the new name is taken."""
        with self._changing("rename", name, new_name, storing=new_name) as db:
            entities.rename(db, name, new_name)

    def merge(self, name: str, into: str) -> None:
        """Move an entity's facts and relations to another, which keeps its name as an alias."""
        with self._changing("merge", name, into) as db:
            merging.merge(db, name, into)

    def delete(self, name: str) -> Deleted:
        """Delete an entity and its relations. Texts that nobody else holds become orphans."""
        with self._changing("delete", name) as db:
            deleted = Deleted(entities.get(db, name), relations.read(db, [name]))
            outdated = [f.observation_id for f in facts.ever_held(db, name) if f.superseded_at]
            entities.delete(db, name)
            observations.recycle(db, outdated)  # As orphans, they would show in reads again.
            return deleted


def _checked(**fields: Any) -> dict[str, Any]:
    given = {column: value for column, value in fields.items() if value is not None}
    for column, value in given.items():
        (check_text if column.startswith("definition") else check_name)(column, value)
    return given
