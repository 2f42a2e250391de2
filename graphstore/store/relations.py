"""Verbs on relations, and walks along them."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from graphstore.database import Connection
from graphstore.graph import relations, traversal
from graphstore.graph.layers import Layers
from graphstore.graph.relations import Direction
from graphstore.records import NO_EXTRA, Neighbourhood, Relation
from graphstore.store.base import StoreBase
from graphstore.validation import as_names, check_count, check_extra, check_name


class RelationVerbs(StoreBase):
    def relate(
        self, source: str, type: str, target: str, *, extra: Mapping[str, Any] = NO_EXTRA
    ) -> bool:
        """Store a relation, and say whether it is new. Its ends need not exist.

        `extra`, if it is given, replaces what the relation had.
        """
        check_extra(extra)
        with self._changing("relate", source, target, storing=(source, type, target, extra)) as db:
            return relations.add(db, *self._triple(db, source, type, target), extra=extra)

    def unrelate(self, source: str, type: str, target: str) -> bool:
        """Delete a relation, and say whether it was there. One that a note states is retired."""
        with self._changing("unrelate", source, target) as db:
            return relations.remove(db, *self._triple(db, source, type, target))

    def retire(self, source: str, type: str, target: str) -> bool:
        """Keep a relation only as history, and say whether it was current. `relate` revives it."""
        with self._changing("retire", source, target) as db:
            return relations.retire(db, *self._triple(db, source, type, target))

    def relation(self, source: str, type: str, target: str) -> Relation | None:
        """This relation, current or retired, if the store has it."""
        with self._reading() as db:
            return relations.find(db, *self._triple(db, source, type, target))

    def _triple(self, db: Connection, source: str, type: str, target: str) -> tuple[str, str, str]:
        """A relation that is stored just as it is given is the one that is meant."""
        check_name("A name or a type", source, type, target)
        if relations.find(db, source, type, target):
            return source, type, target
        return self._meant(db, source), type, self._meant(db, target)

    def count_relations(self, names: Iterable[str]) -> int:
        """The number of current relations with an end at one of the names."""
        with self._reading_graph() as layers:
            return layers.count_relations(self._names_in(layers, names) or ())

    def relations(
        self,
        names: Iterable[str] | None = None,
        *,
        direction: Direction = "both",
        types: Iterable[str] | None = None,
        without_types: Iterable[str] = (),
        among: bool = False,
        retired: bool = False,
        after: int = 0,
        limit: int | None = None,
    ) -> list[Relation]:
        """All current relations, or those with an end (with `among`, both) at one of the names."""
        check_count(after=after, limit=limit)
        with self._reading_graph() as layers:
            return layers.relations(
                self._names_in(layers, names),
                direction=direction,
                types=self._types_in(layers, types),
                without_types=as_names("types", without_types),
                among=among,
                retired=retired,
                after=after,
                limit=limit,
            )

    def neighbours(
        self,
        name: str,
        *,
        depth: int = 1,
        direction: Direction = "both",
        types: Iterable[str] | None = None,
        limit: int | None = None,
    ) -> Neighbourhood:
        """The names within `depth` hops, nearest first, and the relations that lead to them."""
        check_count(depth=depth, limit=limit)
        with self._reading_graph() as layers:
            return traversal.neighbours(
                layers,
                self._meant_in(layers, name),
                depth=depth,
                direction=direction,
                types=self._types_in(layers, types),
                limit=limit,
            )

    def path(
        self,
        source: str,
        target: str,
        *,
        direction: Direction = "both",
        types: Iterable[str] | None = None,
        max_depth: int | None = None,
        follow: Callable[[Relation], bool] | None = None,
    ) -> list[Relation] | None:
        """A shortest chain of relations, or None. `follow` chooses which may be crossed."""
        check_count(max_depth=max_depth)
        with self._reading_graph() as layers:
            return traversal.shortest_path(
                layers,
                self._meant_in(layers, source),
                self._meant_in(layers, target),
                direction=direction,
                types=self._types_in(layers, types),
                max_depth=max_depth,
                follow=follow,
            )

    def _names_in(self, layers: Layers, names: Iterable[str] | None) -> list[str] | None:
        given = None if names is None else as_names("names", names)
        return given and [name for _, db in layers for name in self._all_meant(db, given) or ()]

    def _types_in(self, layers: Layers, types: Iterable[str] | None) -> list[str] | None:
        given = None if types is None else as_names("types", types)
        return given and [t for _, db in layers for t in self._types(db, "relations", given) or ()]
