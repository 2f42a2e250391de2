"""A store and its layers, read together: whose fact an id means, and which facts are hidden.

A note is hidden if a nearer layer has its id, if a note in any layer overrides it, or if any
layer has a note that it yields to.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice
from typing import Any, NamedTuple

from graphstore.database import Connection, to_json
from graphstore.errors import NotFound, UnknownEntity, quote
from graphstore.graph import entities, facts, relations, spelling
from graphstore.naming import id_after, is_counter, rival_note_id
from graphstore.records import OVERRIDES, YIELDS_TO, Fact, Relation

_AMONG = "note_id IN (SELECT value FROM json_each(?))"
_PURGES_FOLLOWED = 8
"""Each gives what remains of a note a new id."""
_IDS_EACH = 10**12
"""Each layer's relations are numbered after those of the last, so that an id can be a cursor."""


def bound_to_text(note: Fact) -> str:
    """In place of an id that an unrelated note may have too: it holds only for this text."""
    return f"{note.id}\n{rival_note_id(note.id, note.content)}"


class Layer(NamedTuple):
    name: str | None
    """None for the store itself."""
    db: Connection


class Layers(list[Layer]):
    """Nearest first, so the store itself leads. It lasts for one read."""

    @cached_property
    def _overriding(self) -> dict[str, Fact]:
        """The notes that stand in for those of other layers, by the ids of the latter."""
        where = f"""note_id NOTNULL AND superseded_at ISNULL
            AND coalesce(links.extra -> '{OVERRIDES}', links.extra -> '{YIELDS_TO}') NOTNULL"""
        found: dict[str, Fact] = {}
        for note in (note for _, db in self if len(self) > 1 for note in facts.select(db, where)):
            found |= {old.id: note for old in self.named(note.overrides)}
            if successor := next(self.named(note.listed(YIELDS_TO)), None):
                found[note.id] = successor
        return found

    def named(self, references: Iterable[str]) -> Iterator[Fact]:
        """The notes that there are with these ids, bound to a text or not, as they are stored."""
        for reference in references:
            ids = [reference.partition("\n")[0]]
            for _ in range(_PURGES_FOLLOWED):
                ids.append(id_after(ids[-1]))
            found = (
                note._replace(layer=name)
                for name, db in self
                for note in facts.select(db, _AMONG, (to_json(ids),))
            )
            if (note := next(found, None)) and reference in (ids[0], bound_to_text(note)):
                yield note

    def hidden(self, layer: Layer, note_ids: Collection[str | None]) -> set[str]:
        """Those of a layer's notes that no search or briefing shows."""
        return self._shadowed(layer, note_ids) | (self._overriding.keys() & note_ids)

    def shown(self, layer: Layer, found: list[Fact]) -> list[Fact]:
        """Those of a layer's facts that are not hidden, each marked with it."""
        hidden = self.hidden(layer, [fact.note_id for fact in found])
        return self._marked(layer, (fact for fact in found if fact.note_id not in hidden))

    def fact(self, fact_id: str) -> Fact:
        """A note's id finds it in any layer. A counter needs its layer's name, as in team:f2."""
        for layer in self:
            own = fact_id.removeprefix(f"{layer.name}:") if layer.name else fact_id
            if not layer.name or own != fact_id or not is_counter(own):
                with suppress(NotFound):
                    return self._marked(layer, [facts.get(layer.db, own)])[0]
        raise NotFound(f"No fact has the id {quote(fact_id)}.")

    def chain(self, fact_id: str) -> list[Fact]:
        """The fact, all that it replaced and all that replaced it, oldest first."""
        pending = [self.fact(fact_id)]
        found = {fact.id: fact for fact in pending}
        while pending:
            each = pending.pop()
            hidden = (id for id, by in self._overriding.items() if by.id == each.id)
            given = (to_json([each.superseded_by, *hidden]), each.note_id)
            for layer in self:
                linked = facts.select(layer.db, f"{_AMONG} OR superseded_by = ?", given)
                shadowed = self._shadowed(layer, [fact.note_id for fact in linked])
                for fact in self._marked(layer, linked):
                    if fact.id not in found and fact.id not in shadowed:
                        found[fact.id] = fact
                        pending.append(fact)

        def age(fact: Fact) -> tuple[object, ...]:
            is_own = fact.id not in self._overriding
            return not fact.superseded_at, fact.superseded_at, is_own, fact.link_id

        return sorted(found.values(), key=age)

    def relations(
        self, names: Collection[str] | None, *, after: int = 0, limit: int | None = None, **how: Any
    ) -> list[Relation]:
        """As `relations.read`, without those that a nearer layer has or a hidden note states."""
        found = relations.read(self[0].db, names, after=after, limit=limit, **how)
        return list(islice(chain(found, self._farther(names, after, limit, how)), limit))

    def count_relations(self, names: Collection[str]) -> int:
        return relations.count(self[0].db, names) + len(self.relations(names, after=_IDS_EACH))

    def _farther(
        self, names: Collection[str] | None, after: int, batch: int | None, how: dict[str, Any]
    ) -> Iterator[Relation]:
        for place, layer in enumerate(self[1:], 1):
            last = after - (start := place * _IDS_EACH)
            while found := relations.read(layer.db, names, after=last, limit=batch, **how):
                last, hidden = found[-1].id, self.hidden(layer, [each.note_id for each in found])
                for each in found:
                    nearer = (relations.find(db, *each[1:4]) for _, db in self[:place])
                    if each.note_id not in hidden and not any(nearer):
                        yield each._replace(id=start + each.id, layer=layer.name)

    def labels(self, names: Collection[str]) -> dict[str, str]:
        """Each name or, for a note's holder, the note's label."""
        found = {name: name for name in names}
        for _, db in reversed(self):
            found |= entities.labels(db, names)
        return found

    def entity_name(self, name: str) -> str:
        """The name that the nearest layer to know this one has for it, or else the same."""
        meant = ((db, spelling.stored_name(db, name)) for _, db in self)
        return next((each for db, each in meant if entities.exists(db, each)), name)

    def having(self, entity: str) -> list[Layer]:
        """Those that have an entity of this name. Raises UnknownEntity if none has."""
        if found := [layer for layer in self if entities.exists(layer.db, entity)]:
            return found
        near = (spelling.near_names(db, entity) for _, db in self)
        raise UnknownEntity(entity, next(filter(None, near), []))

    def under_old_names(self, entity: str) -> list[tuple[Layer, str]]:
        """The layers that have an entity by its name before a rename or merge, and that name."""
        own = self[0].db
        return [
            (layer, old)
            for layer in self[1:]
            if (names := [e.name for e in entities.read(layer.db, holders=False, with_facts=False)])
            for old, now in dict.fromkeys(spelling.names_like(own, names))
            if now == entity and old in names and not entities.exists(own, old)
        ]

    def _shadowed(self, layer: Layer, note_ids: Collection[str | None]) -> set[str]:
        sql = f"SELECT note_id FROM links WHERE {_AMONG}"
        nearer = self[: self.index(layer)]
        return {id for _, db in nearer for (id,) in db.execute(sql, (to_json(list(note_ids)),))}

    def _marked(self, layer: Layer, found: Iterable[Fact]) -> list[Fact]:
        marked = [fact._replace(layer=layer.name) if layer.name else fact for fact in found]
        return [
            fact._replace(superseded_at=by.created_at, superseded_by=by.id)
            if not fact.superseded_at and (by := self._overriding.get(fact.id))
            else fact
            for fact in marked
        ]
