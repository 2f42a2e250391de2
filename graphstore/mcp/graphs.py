"""The graph as the official server shows it, which python-memory does too."""

from collections.abc import Iterable

from graphstore import Entity, Fact, Relation
from graphstore.mcp import paging
from graphstore.mcp.schemas import STRINGS, array, boolean, record, string
from graphstore.mcp.tools import Call, Data

ENTITY = record(
    {
        "name": string("The entity's unique name"),
        "entityType": string("What kind of thing it is"),
        "observations": array(string(), "Facts about it, one each"),
    }
)
RELATION = record(
    {
        "from": string("The entity at which it starts"),
        "to": string("The entity at which it ends"),
        "relationType": string("In the active voice, as works_at"),
    }
)
GRAPH = record(
    {"entities": array(ENTITY), "relations": array(RELATION)},
    {**paging.NEXT_CURSOR, "truncated": boolean(), "notFound": STRINGS},
)


def entity_json(entity: Entity) -> Data:
    return {"name": entity.name, "entityType": entity.type, "observations": entity.observations}


def relation_json(relation: Relation) -> Data:
    return {"from": relation.source, "to": relation.target, "relationType": relation.type}


def graph_json(entities: Iterable[Entity], relations: Iterable[Relation]) -> Data:
    return {
        "entities": list(map(entity_json, entities)),
        "relations": list(map(relation_json, relations)),
    }


def _content(fact: Fact) -> str:
    return fact.content


SHAPES = paging.Shapes(entity_json, _content, relation_json)


def read(call: Call, arguments: Data, names: list[str] | None = None) -> Data:
    page = paging.read(call, arguments, SHAPES, names)
    return graph_json(page.entities, page.relations) | page.more
