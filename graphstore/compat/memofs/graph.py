"""Entities as MemoFS's nodes, and relations as its edges: listing, walking and upserting them.

A node's id is the entity's key or, without one, its name. Fields that we have no column for
are kept in `extra` under MemoFS's names. A field that an upsert leaves out keeps its value.
"""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

from graphstore import Conflict, Entity, InvalidInput, NotFound, Relation, Store
from graphstore.errors import quote
from graphstore.records import CONVERSATION_TYPE, MENTIONS, has_expired
from graphstore.tools.arguments import require_text
from graphstore.tools.schemas import (
    ANY_OBJECT,
    array,
    boolean,
    choice,
    number,
    record,
    string,
    whole,
)
from graphstore.tools.tool import OVERWRITES, READS, Call, Data, Tools

TOOLS = Tools()

_FRACTION = number(minimum=0, maximum=1)

_SHARED_EXTRAS = {
    "confidence": _FRACTION,
    "status": choice(["active", "deprecated", "conflicted", "deleted"]),
    "validFrom": string(),
    "validUntil": string(),
    "expiresAt": string(),
    "sourceRefs": array(ANY_OBJECT),
    "metadata": ANY_OBJECT,
}
_NODE_EXTRAS = {"importance": _FRACTION, **_SHARED_EXTRAS}
_EDGE_EXTRAS = {
    "id": string(),
    "directed": boolean(),
    "weight": _FRACTION,
    "dedupeKey": string(),
    **_SHARED_EXTRAS,
}

Rows = Iterator[tuple[int, Data]]
"""Items in stored order, each with the id of its row."""

_PAGING = {"limit": whole(default=25, minimum=1, maximum=100), "cursor": string()}
_FILTERS = {"edgeTypes": array(string()), "minWeight": _FRACTION}
_NODE = record(
    required={"id": string(), "type": string(), "label": string()},
    optional={"aliases": array(string()), "summary": string(), **_NODE_EXTRAS},
)


def is_node(entity: Entity) -> bool:
    """In MemoFS, notes and turns are no part of the graph."""
    return not entity.note_id and entity.type != CONVERSATION_TYPE


def _is_shown(entity: Entity) -> bool:
    is_over = has_expired(entity.extra) and entity.extra.get("status") != "deprecated"
    return is_node(entity) and not is_over


def find_node(store: Store, node_id: str) -> Entity | None:
    named = (each for each in store.entities([node_id], facts=False) if each.key is None)
    return next(filter(is_node, [*store.entities(keys=[node_id], facts=False), *named]), None)


def plain_type(text: str) -> str:
    """A type as MemoFS spells it, except that letters of every script are kept."""
    return re.sub(r"[^\w:-]", "_", text.strip().lower())


def node_json(entity: Entity) -> Data:
    label = entity.name.removesuffix(f" ({entity.key})") if entity.key else entity.label
    optional = {"aliases": list(entity.aliases), "summary": entity.definition}
    return (
        {"id": entity.key or entity.name, "type": entity.type, "label": label}
        | {field: value for field, value in optional.items() if value}
        | only(_NODE_EXTRAS, entity.extra)
    )


def ends_of(
    store: Store, relations: Iterable[Relation], *, nodes_only: bool = False
) -> dict[str, Data]:
    """The node at each end, by name. A name that no entity has stands for a bare one."""
    names = {name for relation in relations for name in (relation.source, relation.target)}
    bare = {name: {"id": name, "type": "", "label": name} for name in names}
    known = store.entities(names, facts=False)
    hidden = {each.name for each in known if nodes_only and not _is_shown(each)}
    found = bare | {entity.name: node_json(entity) for entity in known}
    return {name: shown for name, shown in found.items() if name not in hidden}


def edge_json(relation: Relation, nodes: Mapping[str, Data]) -> Data:
    stated_in = [{"sourceType": "note", "sourceId": relation.note_id}]
    return {
        "from": nodes[relation.source]["id"],
        "to": nodes[relation.target]["id"],
        "type": relation.type,
        "directed": True,
        **({"sourceRefs": stated_in} if relation.note_id else {}),
        **only(_EDGE_EXTRAS, relation.extra),
        "weight": weight(relation),
    }


def weight(relation: Relation) -> float:
    value = relation.extra.get("weight")
    return value if isinstance(value, int | float) else 1


def only(fields: Collection[str], values: Mapping[str, Any]) -> Data:
    return {field: value for field, value in values.items() if field in fields}


@TOOLS.add("graph.listNodes", READS, record(optional=_PAGING))
def list_nodes(call: Call, arguments: Data) -> Data:
    entities = call.store.entities(
        without_types=[CONVERSATION_TYPE],
        holders=False,
        after=_after("nodes", arguments),
        limit=arguments["limit"] + 1,
        facts=False,
    )
    return _page("nodes", ((entity.id, node_json(entity)) for entity in entities), arguments)


@TOOLS.add("graph.listEdges", READS, record(optional=_PAGING))
def list_edges(call: Call, arguments: Data) -> Data:
    rows = ((r.id, edge_json(r, ends)) for r, ends in _edges(call.store, None, arguments))
    return _page("edges", rows, arguments)


@TOOLS.add(
    "graph.neighbors",
    READS,
    record(
        required={"nodeId": string()},
        optional={"direction": choice(["in", "out", "both"]), **_FILTERS, **_PAGING},
    ),
)
def neighbours(call: Call, arguments: Data) -> Data:
    if not (centre := find_node(call.store, arguments["nodeId"])):
        return {"items": []}

    def item(relation: Relation, ends: dict[str, Data]) -> Data:
        return {
            "node": ends[relation.other_end(centre.name)],
            "edge": edge_json(relation, ends),
            "direction": "out" if relation.source == centre.name else "in",
        }

    rows = ((r.id, item(r, ends)) for r, ends in _edges(call.store, [centre.name], arguments))
    return _page("edges", rows, arguments)


@TOOLS.add(
    "graph.path",
    READS,
    record(
        required={"from": string(), "to": string()},
        optional={"maxDepth": whole(default=10, minimum=0), **_FILTERS},
    ),
)
def path(call: Call, arguments: Data) -> Data:
    start, end = find_node(call.store, arguments["from"]), find_node(call.store, arguments["to"])
    steps = _steps(call.store, start, end, arguments) if start and end else None
    if not start or steps is None:
        return {"found": False, "nodes": [], "edges": []}
    ends = ends_of(call.store, steps)
    return {
        "found": True,
        "nodes": [node_json(start), *(ends[step.target] for step in steps)],
        "edges": [edge_json(step, ends) for step in steps],
        "totalWeight": sum(map(weight, steps)),
    }


def _steps(store: Store, start: Entity, end: Entity, arguments: Data) -> list[Relation] | None:
    """It looks again if a path leads through what is no node, since checking each edge is slow."""
    avoided: set[str] = set()
    while steps := store.path(
        start.name,
        end.name,
        direction="out",
        types=_types(arguments),
        max_depth=arguments["maxDepth"],
        follow=lambda e: _is_wanted(e, arguments) and avoided.isdisjoint([e.source, e.target]),
    ):
        passed = store.entities([start.name, *(step.target for step in steps)], facts=False)
        if not (hidden := {each.name for each in passed if not _is_shown(each)}):
            break
        avoided.update(hidden)
    return steps


def _edges(
    store: Store, names: list[str] | None, arguments: Data
) -> Iterator[tuple[Relation, dict[str, Data]]]:
    """The relations between nodes that pass the filters, each with a way to look up its ends."""
    after, limit = _after("edges", arguments), arguments["limit"] + 1
    while relations := store.relations(
        names,
        direction=arguments.get("direction", "both"),
        types=_types(arguments),
        without_types=[MENTIONS],
        after=after,
        limit=limit,
    ):
        wanted = [relation for relation in relations if _is_wanted(relation, arguments)]
        ends = ends_of(store, wanted, nodes_only=True)
        for relation in wanted:
            if relation.source in ends and relation.target in ends:
                yield relation, ends
        after, limit = relations[-1].id, limit * 2


def _types(arguments: Data) -> list[str] | None:
    given = arguments.get("edgeTypes")
    return [*given, *map(plain_type, given)] if given else None


def _is_wanted(relation: Relation, arguments: Data) -> bool:
    is_light = "minWeight" in arguments and weight(relation) < arguments["minWeight"]
    return not (is_light or relation.layer or relation.type == MENTIONS)


def _page(kind: str, rows: Rows, arguments: Data) -> Data:
    shown = list(islice(rows, arguments["limit"]))
    more = {"nextCursor": f"{kind}:{shown[-1][0]}"} if next(rows, None) else {}
    return {"items": [item for _, item in shown], **more}


def _after(kind: str, arguments: Data) -> int:
    if cursor := re.fullmatch(rf"{kind}:(\d{{1,15}})", arguments.get("cursor", f"{kind}:0")):
        return int(cursor[1])
    raise InvalidInput("cursor must be the nextCursor of an earlier page of this list.")


@TOOLS.add("graph.upsertNodes", OVERWRITES, record(required={"nodes": array(_NODE)}))
def upsert_nodes(call: Call, arguments: Data) -> Data:
    _refuse_repeated_ids(arguments["nodes"])
    with call.store.exact_names():
        for node in arguments["nodes"]:
            _upsert_node(call.store, node)
    return {"nodes": arguments["nodes"]}


def _upsert_node(store: Store, node: Data) -> None:
    require_text(node, "id", "type", "label")
    old = find_node(store, node["id"])
    kind = old.type if old and old.type == node["type"] else plain_type(node["type"])
    if kind == CONVERSATION_TYPE:
        raise InvalidInput(f"The node type {quote(kind)} is reserved; choose another.")
    name = _name_for(store, node, old.name if old else None)
    if not old:
        store.add(name, type=kind)
    elif name != old.name:
        store.rename(old.name, name)
    store.update(
        name,
        type=kind,
        definition=node.get("summary"),
        key=None if old and node["id"] == name else node["id"],
        aliases=dict.fromkeys([*(old.aliases if old else ()), *node.get("aliases", ())]),
        extra=_merged(old.extra if old else {}, only(_NODE_EXTRAS, node)),
    )


def _name_for(store: Store, node: Data, current: str | None) -> str:
    """Labels may repeat and names may not."""
    choices: list[str] = [node["label"], f"{node['label']} ({node['id']})"]
    if current in choices:
        return current
    for name in choices:
        if not store.entities([name], facts=False):
            return name
    raise Conflict(f"Entities named {' and '.join(map(quote, choices))} exist; change the label.")


_EDGE = record(required={"from": string(), "to": string(), "type": string()}, optional=_EDGE_EXTRAS)


@TOOLS.add("graph.upsertEdges", OVERWRITES, record(required={"edges": array(_EDGE)}))
def upsert_edges(call: Call, arguments: Data) -> Data:
    _refuse_repeated_ids(arguments["edges"])
    with call.store.exact_names():
        for edge in arguments["edges"]:
            _upsert_edge(call.store, edge)
    return {"edges": arguments["edges"]}


def _upsert_edge(store: Store, edge: Data) -> None:
    require_text(edge, "type")
    source, target = (_name_of(store, edge[end]) for end in ("from", "to"))
    if source == target:
        raise InvalidInput(f"An edge cannot lead from {quote(edge['from'])} to itself.")
    kind = plain_type(edge["type"])
    if kind == MENTIONS:
        raise InvalidInput(f"The edge type {quote(kind)} is reserved; choose another.")
    old = store.relation(source, edge["type"], target) or store.relation(source, kind, target)
    kind, kept = (old.type, dict(old.extra)) if old else (kind, {})
    if old and old.retired_at:
        kept = {field: kept[field] for field in kept if field not in ("status", "validUntil")}
    for field in ("id", "dedupeKey"):
        if field in kept and kept[field] != edge.get(field, kept[field]):
            raise Conflict(
                f"An edge {quote(kind)} with another {field} already leads from "
                f"{quote(edge['from'])} to {quote(edge['to'])}, and there can be only one."
            )
    store.relate(source, kind, target, extra=_merged(kept, only(_EDGE_EXTRAS, edge)))
    if edge.get("status") in ("deprecated", "deleted"):
        store.retire(source, kind, target)


def _name_of(store: Store, node_id: str) -> str:
    if entity := find_node(store, node_id):
        return entity.name
    raise NotFound(f"There is no node with the id {quote(node_id)}; upsert it first.")


def _merged(old: Mapping[str, Any], new: Data) -> Data:
    merged = {**old, **new}
    if isinstance(old.get("metadata"), dict):
        merged["metadata"] = old["metadata"] | new.get("metadata", {})
    if isinstance(old.get("sourceRefs"), list):
        both = old["sourceRefs"] + new.get("sourceRefs", [])
        merged["sourceRefs"] = list({json.dumps(ref, sort_keys=True): ref for ref in both}.values())
    return merged


def _refuse_repeated_ids(items: list[Data]) -> None:
    for repeated, times in Counter(item["id"] for item in items if "id" in item).most_common(1):
        if times > 1:
            raise InvalidInput(f"The id {quote(repeated)} is given {times} times in one call.")
