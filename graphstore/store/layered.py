"""Reading entities and relations from every layer, for stores whose layers are one memory."""

from graphstore.graph import entities
from graphstore.records import Entity, Fact
from graphstore.store import Store
from graphstore.validation import check_count


class LayeredEntities(Store):
    _is_one_graph = True

    def entity(self, name: str, *, facts: bool = True) -> Entity:
        """As the nearest layer that has it describes it, with the facts of every layer."""
        with self._reading_layers() as layers:
            layer, db = layers.having(name := self._meant_in(layers, name))[0]
            found = entities.get(db, name, with_facts=False)
        return found._replace(layer=layer, facts=tuple(self.facts(name)) if facts else ())

    def facts(self, name: str, *, skip: int = 0, limit: int | None = None) -> list[Fact]:
        check_count(skip=skip, limit=limit)
        if (found := self._layered_facts(name)) is None:
            return super().facts(name, skip=skip, limit=limit)
        return self._quickly_marked(found[skip:][:limit])

    def count_facts(self, name: str) -> int:
        found = self._layered_facts(name)
        return super().count_facts(name) if found is None else len(found)

    def _layered_facts(self, name: str) -> list[Fact] | None:
        """None if only the main store has the entity."""
        with self._reading_layers() as layers:
            having = layers.having(name := self._meant_in(layers, name))
            old = layers.under_old_names(name)
            if having == layers[:1] and not old:
                return None
            places = [*((layer, name) for layer in having), *old]
            held = (layers.shown(e, list(entities.get(e.db, n).facts)) for e, n in places)
            return [fact for each in held for fact in each]
