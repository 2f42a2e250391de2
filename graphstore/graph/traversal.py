"""Walking the relations, one query for each step outwards."""

from collections.abc import Callable, Collection, Iterator
from functools import partial

from graphstore.graph import relations
from graphstore.graph.layers import Layers
from graphstore.graph.relations import Direction
from graphstore.records import Neighbourhood, Relation

Follow = Callable[[Relation], bool]

_BACKWARDS: dict[Direction, Direction] = {"out": "in", "in": "out", "both": "both"}


class _Walk:
    """A breadth-first walk from one name."""

    def __init__(
        self,
        layers: Layers,
        start: str,
        direction: Direction,
        types: Collection[str] | None,
        follow: Follow | None,
    ) -> None:
        if not any(relations.is_an_end(db, start) for _, db in layers):
            layers.having(start)
        self._read = partial(layers.relations, direction=direction, types=types)
        self._follow = follow
        self.frontier = [start]
        self.reached_by: dict[str, Relation | None] = {start: None}

    def step(self) -> list[Relation]:
        """Move the frontier one hop, and return the relations that leave the old one."""
        crossed = list(filter(self._follow, self._read(self.frontier)))
        self.frontier = []
        for relation in crossed:
            for name in (relation.source, relation.target):
                if name not in self.reached_by:
                    self.reached_by[name] = relation
                    self.frontier.append(name)
        return crossed

    def back_from(self, name: str) -> Iterator[Relation]:
        while relation := self.reached_by[name]:
            yield relation
            name = relation.other_end(name)


def neighbours(
    layers: Layers,
    name: str,
    *,
    depth: int,
    direction: Direction,
    types: Collection[str] | None,
    limit: int | None,
) -> Neighbourhood:
    walk = _Walk(layers, name, direction, types, None)
    distances = {name: 0}
    crossed: dict[int, Relation] = {}
    truncated = False
    for hops in range(1, depth + 1):
        crossed |= {relation.id: relation for relation in walk.step()}
        room = len(walk.frontier) if limit is None else limit + 1 - len(distances)
        distances |= dict.fromkeys(walk.frontier[:room], hops)
        truncated = len(walk.frontier) > room
        if truncated or not walk.frontier:
            break
    kept = [r for r in crossed.values() if r.source in distances and r.target in distances]
    return Neighbourhood(distances, kept, truncated)


def shortest_path(
    layers: Layers,
    source: str,
    target: str,
    *,
    direction: Direction,
    types: Collection[str] | None,
    max_depth: int | None,
    follow: Follow | None,
) -> list[Relation] | None:
    """Walk from both ends, always moving the smaller frontier, until they meet."""
    ahead = _Walk(layers, source, direction, types, follow)
    behind = _Walk(layers, target, _BACKWARDS.get(direction, direction), types, follow)
    if source == target:
        return []
    hops = 0
    while ahead.frontier and behind.frontier and (max_depth is None or hops < max_depth):
        hops += 1
        moving, waiting = sorted((ahead, behind), key=lambda walk: len(walk.frontier))
        moving.step()
        for name in moving.frontier:
            if name in waiting.reached_by:
                return [*reversed(list(ahead.back_from(name))), *behind.back_from(name)]
    return None
