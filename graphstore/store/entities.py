"""Verbs on entities and on what they hold: by text, or by the id of the shared observation."""

from collections.abc import Iterable, Mapping
from typing import Any

from graphstore.graph import entities, facts, observations, spelling
from graphstore.records import Deleted, Entity, Fact, Observation, Observed, Recycled
from graphstore.store.code import CodeVerbs
from graphstore.validation import (
    as_ids,
    as_names,
    as_texts,
    check_count,
    check_extra,
    check_name,
    check_text,
    under,
)


class EntityVerbs(CodeVerbs):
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
        fields = checked_fields(
            type=type, definition=definition, definition_source=definition_source
        )
        with self._changing("add", name, storing=(name, texts, fields, under(name, *texts))) as db:
            return entities.add(db, self._meant(db, name), texts, fields)

    def entity(self, name: str, *, facts: bool = True) -> Entity:
        """One entity with its current facts. Raises UnknownEntity, which suggests near names."""
        with self._reading() as db:
            found = entities.get(db, self._meant(db, name), with_facts=facts)
        return found._replace(facts=tuple(self._quickly_marked([*found.facts])))

    def entities(
        self,
        names: Iterable[str] | None = None,
        *,
        prefix: str = "",
        keys: Iterable[str] | None = None,
        types: Iterable[str] | None = None,
        without_types: Iterable[str] = (),
        holders: bool = True,
        after: int = 0,
        limit: int | None = None,
        facts: bool = True,
        facts_each: int | None = None,
    ) -> list[Entity]:
        """Entities in stored order. Unknown names are left out. `prefix` is how a name must start.

        `after` is the last id seen, and `facts_each` loads only an entity's first facts.
        Without `holders`, those that exist only to hold a note are left out.
        """
        check_count(after=after, limit=limit, facts_each=facts_each)
        check_name("A prefix", prefix)
        with self._reading() as db:
            return entities.read(
                db,
                names=self._all_meant(db, names),
                prefix=prefix,
                keys=None if keys is None else as_names("keys", keys),
                types=self._types(db, "entities", types),
                without_types=as_names("types", without_types),
                holders=holders,
                after=after,
                limit=limit,
                with_facts=facts,
                facts_each=facts_each,
            )

    def missing(self, names: Iterable[str]) -> dict[str, list[str]]:
        """Those of the names that stand for no entity, each with the nearest names that exist."""
        wanted = dict.fromkeys(as_names("names", names))
        with self._reading() as db:
            absent = (name for name in wanted if not entities.exists(db, self._meant(db, name)))
            return {name: spelling.near_names(db, name) for name in absent}

    def labels(self, names: Iterable[str]) -> dict[str, str]:
        """What to show for each name: itself or, for a note's holder, the note's label."""
        if not (wanted := as_names("names", names)):
            return {}
        with self._reading_graph() as layers:
            return layers.labels(wanted)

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
        fields = checked_fields(
            type=type, definition=definition, definition_source=definition_source, key=key
        )
        if aliases is not None:
            fields["aliases"] = as_names("aliases", aliases)
        check_extra(extra)
        with self._changing("update", name, storing=(fields, extra)) as db:
            entities.update(db, self._existing(db, name), fields | {"extra": extra})

    def rename(self, name: str, new_name: str) -> None:
        """Its relations follow it. Raises Conflict if the new name is taken."""
        with self._changing("rename", name, new_name, storing=new_name) as db:
            entities.rename(db, self._meant(db, name, aliases=False), new_name)

    def merge(self, name: str, into: str) -> None:
        """Move an entity's facts and relations to another, which keeps its name as an alias."""
        with self._changing("merge", name, into) as db:
            entities.merge(db, self._meant(db, name, aliases=False), self._meant(db, into))

    def delete(self, name: str) -> Deleted:
        """Delete an entity and its relations. Texts that nobody else holds become orphans."""
        with self._changing("delete", name) as db:
            return entities.delete(db, self._meant(db, name, aliases=False))

    def observe(self, name: str, *texts: str) -> Observed:
        """Give texts to an entity that exists. One that the store has is shared, not copied."""
        checked = as_texts("observations", texts)
        with self._changing("observe", name, storing=(checked, under(name, *checked))) as db:
            return facts.add(db, self._existing(db, name), checked)

    def link(self, name: str, *observation_ids: int) -> Observed:
        """Give an entity observations that the store has, by id."""
        ids = dict.fromkeys(as_ids(observation_ids))
        with self._changing("link", name) as db:
            return facts.link(db, self._existing(db, name), (observations.get(db, i) for i in ids))

    def edit(self, name: str, old: str, new: str, *, everywhere: bool = False) -> Fact:
        """Change one of an entity's texts. Other holders keep the original, unless `everywhere`."""
        check_text("An observation", old, new)
        with self._changing("edit", name, storing=(new, under(name, new))) as db:
            entity = self._existing(db, name)
            return observations.edit_held(db, entity, old, new, everywhere=everywhere)

    def edit_observation(self, observation_id: int, text: str) -> Observation:
        """Change a text for every entity that holds it."""
        check_count(observation_id=observation_id)
        check_text("An observation", text)
        with self._changing("edit_observation", storing=text) as db:
            return observations.edit(db, observation_id, text)

    def unobserve(self, name: str, *texts: str) -> list[Fact]:
        """Take texts from one entity, and return those that it held. Others keep theirs."""
        checked = as_texts("observations", texts)
        with self._changing("unobserve", name) as db:
            return facts.take(db, self._existing(db, name), checked)

    def unlink(self, observation_id: int, names: Iterable[str] | None = None) -> list[Fact]:
        """Take an observation from the named entities, or from all, and return what was taken."""
        check_count(observation_id=observation_id)
        chosen = None if names is None else set(as_names("names", names))
        with self._changing("unlink") as db:
            return observations.unlink(db, observation_id, chosen)

    def facts(self, name: str, *, skip: int = 0, limit: int | None = None) -> list[Fact]:
        """A stretch of an entity's current facts, in order."""
        check_count(skip=skip, limit=limit)
        with self._reading() as db:
            entity = entities.get(db, self._meant(db, name), with_facts=False)
            return self._quickly_marked(
                facts.of_entities(db, [entity.id], limit, skip)[entity.name]
            )

    def count_facts(self, name: str) -> int:
        with self._reading() as db:
            return facts.count(db, entities.get(db, self._meant(db, name), with_facts=False).id)

    def observations(self, ids: Iterable[int] | None = None) -> list[Observation]:
        """These, in this order and without unknown ones; or else all, orphans included."""
        with self._reading() as db:
            return observations.every(db) if ids is None else observations.by_ids(db, as_ids(ids))

    def holders(self, observation_id: int) -> list[str]:
        """The names of the entities that hold an observation."""
        check_count(observation_id=observation_id)
        with self._reading() as db:
            return observations.holders(db, observation_id)

    def orphans(self) -> list[Observation]:
        """Observations that nobody holds. They stay until they are recycled."""
        with self._reading() as db:
            return observations.orphans(db)

    def recycle(self, ids: Iterable[int] | None = None, *, force: bool = False) -> Recycled:
        """Delete these orphans, or all of them. `force` also deletes ids that are held."""
        with self._changing("recycle") as db:
            return observations.recycle(db, None if ids is None else as_ids(ids), force=force)


def checked_fields(**fields: str | None) -> dict[str, Any]:
    given = {column: value for column, value in fields.items() if value is not None}
    for column, value in given.items():
        (check_text if column.startswith("definition") else check_name)(column, value)
    return given
