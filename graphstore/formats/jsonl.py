"""Writing records as the JSONL of MemFS, of the official memory server or of python-memory."""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from json.encoder import encode_basestring as string
from typing import Any

from graphstore.formats import extension
from graphstore.formats.records import (
    DocumentRecord,
    EntityRecord,
    ForeignRecord,
    ObservationRecord,
    Record,
    RelationRecord,
)
from graphstore.records import compact

_KEYS = {
    "entity": (
        *("type", "name", "entityType", "definition", "definitionSource"),
        *("observationIds", "observations"),
    ),
    "observation": ("type", "id", "content", "createdAt", "updatedAt"),
    "relation": ("type", "from", "to", "relationType"),
}
_ORDER = "order"
UNDER_NAME = "name"
"""In a spelling that leaves values to another record, which knows the entity by this name."""


@lru_cache(maxsize=256)
def odd_order(kind: str, keys: tuple[str, ...]) -> str | None:
    """The spelling of a MemFS record whose keys are not in the order in which we write them."""
    known = [key for key in _KEYS.get(kind, ()) if key in keys]
    is_usual = [*keys[: len(known)]] == known or "observations" in keys
    return None if is_usual else compact({_ORDER: keys})


def lines(records: Iterable[Record], format: str) -> Iterator[str]:
    """For memfs the entities hold ids, and for the other two formats texts."""
    writers: dict[type, Callable[[Any], str]] = {
        EntityRecord: _entity_with_ids if format == "memfs" else _entity_with_texts,
        ObservationRecord: _observation,
        RelationRecord: _relation if format == "memfs" else _unspelt_relation,
        DocumentRecord: _document,
        ForeignRecord: lambda record: record.body + "\n",
    }
    written = (writers[type(record)](record) for record in records)
    if format == "python-memory":
        return (json.dumps(json.loads(line)) + "\n" for line in written)
    return written


# Templates, since encoding a dict for each line takes four times as long.


def _entity_with_ids(entity: EntityRecord) -> str:
    source = entity.definition_source
    line = (
        f'{{"type":"entity","name":{string(entity.name)},"entityType":{string(entity.type)},'
        f'"definition":{string(entity.definition)},'
        f'"definitionSource":{"null" if source is None else string(source)},'
        f'"observationIds":[{",".join(map(str, entity.current()))}]'
    )
    return _finish_entity(line, entity, entity.spelling)


def _entity_with_texts(entity: EntityRecord) -> str:
    texts: Any = entity.current()
    line = (
        f'{{"type":"entity","name":{string(entity.name)},"entityType":{string(entity.type)},'
        f'"observations":[{",".join(map(string, texts))}]'
    )
    if entity.definition:
        line += f',"definition":{string(entity.definition)}'
    if entity.definition_source is not None:
        line += f',"definitionSource":{string(entity.definition_source)}'
    return _finish_entity(line, entity, None)


def _finish_entity(line: str, entity: EntityRecord, spelling: str | None) -> str:
    if entity.details or entity.extra or spelling or entity.aliases or entity.key is not None:
        return _finish(line, "entity", extension.describe(entity), entity.extra, spelling)
    return line + "}\n"


def _observation(observation: ObservationRecord) -> str:
    number, content, created_at, created_zone, updated_at, updated_zone, extra, spelling = (
        observation
    )
    line = (
        f'{{"type":"observation","id":{number},"content":{string(content)},'
        f'"createdAt":{_moment(created_at, created_zone)},'
        f'"updatedAt":{_moment(updated_at, updated_zone)}'
    )
    if extra or spelling:
        return _finish(line, "observation", {}, extra, spelling)
    return line + "}\n"


def _moment(utc: str | None, zone: str | None) -> str:
    return "null" if utc is None else f'{{"utc":{string(utc)},"timezone":{string(zone or "UTC")}}}'


def _relation(relation: RelationRecord) -> str:
    source, relation_type, target, note_id, retired_at, extra, spelling = relation
    line = (
        f'{{"type":"{extension.RETIRED_RELATION if retired_at else "relation"}",'
        f'"from":{string(source)},"to":{string(target)},"relationType":{string(relation_type)}'
    )
    if note_id or retired_at or extra or spelling:
        ours = {key: at for key, at in (("noteId", note_id), ("retiredAt", retired_at)) if at}
        return _finish(line, "relation", ours, extra, spelling)
    return line + "}\n"


def _unspelt_relation(relation: RelationRecord) -> str:
    return _relation(relation._replace(spelling=None) if relation.spelling else relation)


def _document(document: DocumentRecord) -> str:
    return compact({"type": extension.DOCUMENT, **document._asdict()}) + "\n"


def _finish(
    line: str, kind: str, ours: dict[str, Any], extra: str | None, spelling: str | None
) -> str:
    """Close a line that is not plain.

    A spelling maps a key to `[value, as written]`, or to `[value]` if the key was absent. It
    applies for as long as the key has that value. It may also give the order of the keys.
    """
    record = json.loads(line + "}")
    spelt = json.loads(spelling or "{}")
    if UNDER_NAME in spelt and spelt.pop(UNDER_NAME) != record["name"]:
        spelt = {}
    order = spelt.pop(_ORDER, [])
    for key, (value, *as_written) in spelt.items():
        if record.get(key) == value:
            if as_written:
                record[key] = as_written[0]
            else:
                record.pop(key, None)
    for key, value in json.loads(extra or "{}").items():
        if key in _KEYS[kind] or key == extension.KEY:
            ours.setdefault("extra", {})[key] = value
        else:
            record[key] = value
    if ours:
        record[extension.KEY] = ours
    if record.keys() >= set(order):  # Or else it came in some other program's shape.
        record = dict.fromkeys(order) | record
    return compact(record) + "\n"
