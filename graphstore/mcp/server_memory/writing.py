"""The official server's tools that write."""

from graphstore import NotFound, Observed, UnknownEntity
from graphstore.errors import did_you_mean, quote
from graphstore.mcp import relating
from graphstore.mcp.graphs import ENTITY, RELATION
from graphstore.mcp.schemas import STRINGS, Schema, array, boolean, record, string
from graphstore.mcp.tools import ADDS, DELETES, Call, Data, Reply, Tool, listed, present
from graphstore.wording import count

_ADDITION = record({"entityName": string(), "addedObservations": STRINGS})
_DELETION = record({"entityName": string(), "observations": STRINGS})


def create_entities(call: Call, arguments: Data) -> Reply:
    created: dict[str, Data] = {}
    existing: dict[str, Data] = {}
    for entity in arguments["entities"]:
        name = entity["name"]
        outcome = call.store.add(name, entity["observations"], type=entity["entityType"])
        added = _in_order(entity["observations"], outcome)
        if outcome.created_entity:
            created[name] = entity | {"observations": added}
        elif name in created:
            created[name]["observations"] += added
        else:
            existing.setdefault(name, _addition(name, []))["addedObservations"] += added
    if existing:
        names = listed(list(existing))
        additions = sum(len(each["addedObservations"]) for each in existing.values())
        call.warnings.append(
            f"Already existed, and kept the type: {names}. Added {count(additions, 'observation')}."
        )
    entities = list(created.values())
    return Reply({"entities": entities} | present({"existing": list(existing.values())}), entities)


def _in_order(texts: list[str], outcome: Observed) -> list[str]:
    """The texts that the entity did not hold before."""
    held = {fact.content for fact in outcome.existing}
    return [text for text in dict.fromkeys(texts) if text not in held]


def _addition(name: str, added: list[str]) -> Data:
    return {"entityName": name, "addedObservations": added}


def create_relations(call: Call, arguments: Data) -> Reply:
    created, absent = relating.create(call, arguments["relations"])
    return Reply({"relations": created} | present({"missingEntities": absent}), created)


def add_observations(call: Call, arguments: Data) -> Reply:
    results = []
    for item in arguments["observations"]:
        name, texts = item["entityName"], item["contents"]
        try:
            results.append(_addition(name, _in_order(texts, call.store.observe(name, *texts))))
        except UnknownEntity as error:  # People's prompts quote the original's wording.
            hint = did_you_mean(error.suggestions)
            raise NotFound(f"Entity with name {quote(name)[1:-1]} not found{hint}") from None
    return Reply({"results": results}, results)


def delete_entities(call: Call, arguments: Data) -> Reply:
    deleted, _, absent = relating.delete_entities(call, arguments["entityNames"])
    return _deleted("Entities", count(len(deleted), "entity"), absent)


def delete_observations(call: Call, arguments: Data) -> Reply:
    deletions = arguments["deletions"]
    absent = call.absent(item["entityName"] for item in deletions)
    call.warn_absent(absent)
    unknown, deleted, not_found = set(absent), 0, []
    for item in deletions:
        name, texts = item["entityName"], dict.fromkeys(item["observations"])
        taken = (
            set() if name in unknown else {f.content for f in call.store.unobserve(name, *texts)}
        )
        deleted += len(taken)
        if (left := [text for text in texts if text not in taken]) or name in unknown:
            not_found.append({"entityName": name, "observations": left})
    not_held = [item for item in not_found if item["entityName"] not in unknown]
    for item in not_held[:5]:
        call.warnings.append(
            f"Not found in {quote(item['entityName'])}: {listed(item['observations'])}."
        )
    return _deleted("Observations", count(deleted, "observation"), not_found)


def delete_relations(call: Call, arguments: Data) -> Reply:
    deleted, absent = relating.delete(call, arguments["relations"])
    return _deleted("Relations", count(deleted, "relation"), absent)


def _deleted(things: str, amount: str, not_found: list[str] | list[Data]) -> Reply:
    message = f"Deleted {amount}." if not_found else f"{things} deleted successfully"
    return Reply({"success": True, "message": message} | present({"notFound": not_found}), message)


def _deletion_result(item: Schema) -> Schema:
    return record({"success": boolean(), "message": string()}, {"notFound": array(item)})


TOOLS = [
    Tool(
        "create_entities",
        "Add entities to the knowledge graph. A name that exists gains the new observations.",
        record({"entities": array(ENTITY)}),
        record({"entities": array(ENTITY)}, {"existing": array(_ADDITION)}),
        ADDS,
        create_entities,
    ),
    Tool(
        "create_relations",
        "Add directed relations between entities, and get back those that are new.",
        record({"relations": array(RELATION)}),
        record({"relations": array(RELATION)}, {"missingEntities": STRINGS}),
        ADDS,
        create_relations,
    ),
    Tool(
        "add_observations",
        "Add observations to entities that exist. If one name is unknown, nothing is saved.",
        record({"observations": array(record({"entityName": string(), "contents": STRINGS}))}),
        record({"results": array(_ADDITION)}),
        ADDS,
        add_observations,
    ),
    Tool(
        "delete_entities",
        "Delete entities by name, with every relation that names them.",
        record({"entityNames": STRINGS}),
        _deletion_result(string()),
        DELETES,
        delete_entities,
    ),
    Tool(
        "delete_observations",
        "Take observations from entities, by their exact text.",
        record({"deletions": array(_DELETION)}),
        _deletion_result(_DELETION),
        DELETES,
        delete_observations,
    ),
    Tool(
        "delete_relations",
        "Delete relations.",
        record({"relations": array(RELATION)}),
        _deletion_result(RELATION),
        DELETES,
        delete_relations,
    ),
]
