"""Verbs on relations, and walks along them."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from graphstore.database import to_json
from graphstore.graph import relations, traversal
from graphstore.graph.relations import Direction
from graphstore.records import NO_EXTRA, Neighbourhood, Relation
from graphstore.store.base import StoreBase
from graphstore.validation import as_names, check_count, check_name, check_text


class RelationVerbs(StoreBase):
    def relate(
        self, source: str, type: str, target: str, *, extra: Mapping[str, Any] = NO_EXTRA
    ) -> bool:
        """Store a relation, and say whether it is new. Its ends need not exist.

        `extra`, if it is given, replaces what the relation had.
        """
        check_name("A relation type", type)
        with self._changing("relate", source, target, storing=(source, type, target, extra)) as db:
            check_text("extra", to_json(extra))
            return relations.add(db, source, type, target, extra=extra)

    def unrelate(self, source: str, type: str, target: str) -> bool:
        """Delete a relation, and say whether it was there."""
        check_name("A relation type", type)
        with self._changing("unrelate", source, target) as db:
            return relations.remove(db, source, type, target)

    def retire(self, source: str, type: str, target: str) -> bool:
        """Keep a relation only as history, and say whether it was current. `relate` revives it."""
        with self._changing("retire", source, target) as db:
            found = self.relation(source, type, target)
            relations.retire(db, [found] if found else [])
            return bool(found and not found.retired_at)

    def relation(self, source: str, type: str, target: str) -> Relation | None:
        """This relation, current or retired, if the store has it."""
        check_name("A name or a type", source, type, target)
        with self._reading() as db:
            return relations.find(db, source, type, target)

    def count_relations(self, names: Iterable[str]) -> int:
        """The number of current relations with an end at one of the names."""
        with self._reading() as db:
            return relations.count(db, as_names("names", names))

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
        with self._reading() as db:
            return relations.read(
                db,
                None if names is None else as_names("names", names),
                direction=direction,
                types=_types(types),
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
        check_name("A name", name)
        check_count(depth=depth, limit=limit)
        with self._reading() as db:
            return traversal.neighbours(
                db, name, depth=depth, direction=direction, types=_types(types), limit=limit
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
        check_name("A name", source, target)
        check_count(max_depth=max_depth)
        with self._reading() as db:
            return traversal.shortest_path(
                db,
                source,
                target,
                direction=direction,
                types=_types(types),
                max_depth=max_depth,
                follow=follow,
            )


def _types(types: Iterable[str] | None) -> list[str] | None:
    return None if types is None else as_names("types", types)
