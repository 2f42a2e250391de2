"""The changes to relations that several tool sets make with the same arguments."""

from typing import NamedTuple

from graphstore import Entity, Relation
from graphstore.errors import quote
from graphstore.mcp.tools import Call, Data
from graphstore.wording import count


class Deletion(NamedTuple):
    entities: list[Entity]
    relations: list[Relation]
    absent: list[str]


def create(call: Call, relations: list[Data]) -> tuple[list[Data], list[str]]:
    """The relations that are new, and the ends that name no entity."""
    created = [each for each in relations if call.store.relate(*_triple(each))]
    absent = call.absent(end for each in relations for end in (each["from"], each["to"]))
    call.warn_absent(absent, "Stored, though no entity has this name yet")
    return created, absent


def delete(call: Call, relations: list[Data]) -> tuple[int, list[Data]]:
    """How many were deleted, and those that were not there."""
    distinct = {_triple(each): each for each in relations}
    absent = [each for triple, each in distinct.items() if not call.store.unrelate(*triple)]
    if absent:
        first = " ".join(map(quote, _triple(absent[0])))
        more = f" and {count(len(absent) - 1, 'other relation')}" if absent[1:] else ""
        call.warnings.append(f"Not found: {first}{more}.")
    return len(distinct) - len(absent), absent


def delete_entities(call: Call, names: list[str]) -> Deletion:
    """Deleting a name takes its relations even if it is no entity."""
    absent = call.absent(names)
    deleted = [call.store.delete(each.name) for each in call.store.entities(names, facts=False)]
    dangling = call.store.relations(absent) if absent else []
    for relation in dangling:
        call.store.unrelate(relation.source, relation.type, relation.target)
    call.warn_absent(absent)
    if dangling:
        call.warnings.append(f"Deleted {count(len(dangling), 'relation')} to those names.")
    relations = sorted([*dangling, *(r for each in deleted for r in each.relations)])
    return Deletion([each.entity for each in deleted], relations, absent)


def _triple(relation: Data) -> tuple[str, str, str]:
    return relation["from"], relation["relationType"], relation["to"]
