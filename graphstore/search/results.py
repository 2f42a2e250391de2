"""What a search hands back."""

from typing import NamedTuple

from graphstore.records import Entity, Fact, Relation


class EntityHit(NamedTuple):
    """The best hit scores 1, and `signals` add up to the score. The entity's facts are not loaded.

    `through` holds the relations that led to it, if it is only a neighbour of a hit.
    """

    entity: Entity
    score: float
    signals: dict[str, float]
    through: tuple[Relation, ...] = ()


class FactHit(NamedTuple):
    """The best hit scores 1, and `signals` add up to the score.

    `coverage` does not depend on the other hits: it is how much of the query, from 0 to 1 and
    with rare words counting most, the fact and its entity's name hold.
    """

    fact: Fact
    score: float
    signals: dict[str, float]
    coverage: float


class SearchResult(NamedTuple):
    """Entities and their matching facts, each best first, and the relations among the entities."""

    entities: list[EntityHit]
    facts: list[FactHit]
    relations: list[Relation]
    notices: list[str]


class Found(NamedTuple):
    """Names, best first. `exact` is false if they are only partial or misspelt matches."""

    names: list[str]
    exact: bool


class Embedded(NamedTuple):
    """The model that a store uses, the vectors that one call made, and how many it has in all."""

    model: str
    added: int
    total: int
