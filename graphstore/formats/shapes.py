"""The other shapes that memory files take in the wild, brought to the usual one."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from graphstore import limits
from graphstore.errors import LimitExceeded
from graphstore.formats import extension, fields, moments
from graphstore.formats.records import PLAIN, Details, Findings

Object = dict[str, Any]

_OTHER_SPELLINGS: dict[str, dict[str, tuple[str, ...]]] = {
    "entity": {"name": ("entityName", "entity_name"), "entityType": ("entity_type", "type")},
    "relation": {
        "from": ("source", "from_entity"),
        "to": ("target", "to_entity"),
        "relationType": ("relation_type", "relation", "type"),
    },
    "observation": {"content": ("text",)},
}
_SIGNS_OF_AN_ENTITY = {"observations", "observationIds", "entityType", "entity_type"}
_LISTS = {"entities": "entity", "observations": "observation", "relations": "relation"}
_TEXT_KEYS = ("text", "content", "observation", "value")
_TIME_KEYS = ("timestamp", "createdAt", "created_at")


def members(findings: Findings, value: Any) -> Iterator[tuple[str | None, Any]]:
    """The records in an array, a whole-graph document or a record with an odd `type`."""
    for member in value if isinstance(value, list) else [value]:
        if isinstance(member, dict) and _is_whole_graph(member):
            findings.messy = True
            for key, kind in _LISTS.items():
                for record in _listed(member.pop(key, None), kind):
                    yield _classified(findings, record, kind)
            if member:
                yield None, member
        elif member != {}:
            findings.messy |= member is not value
            yield _classified(findings, member, None)


def _classified(findings: Findings, value: Any, expected: str | None) -> tuple[str | None, Any]:
    if not isinstance(value, dict):
        return None, value
    if value.get("type") in (extension.DOCUMENT, extension.RETIRED_RELATION):
        return value["type"], value
    key = "type" if "type" in value else "_type"
    stated = str(value.get(key)).lower()
    if stated in _OTHER_SPELLINGS and expected in (None, stated):
        del value[key]
        expected = stated
    kind = expected or _guess(value)
    if kind:
        findings.messy = True
        respell(findings, value, kind)
        if "type" in value:  # It means something else here, and is kept like any other key.
            value[extension.KEY] = {"extra": {"type": value.pop("type")}}
    return kind, value


def respell(findings: Findings, value: Object, kind: str) -> None:
    for key, others in _OTHER_SPELLINGS[kind].items():
        if key not in value:
            findings.messy = True
            if found := next((other for other in others if other in value), None):
                value[key] = value.pop(found)


def texts(findings: Findings, value: Any, depth: int = 0) -> Iterator[tuple[str, Details]]:
    """The texts in `observations`, however a client has wrapped them."""
    if depth > limits.JSON_DEPTH:
        raise LimitExceeded(f"It is nested past the limit of {limits.JSON_DEPTH} levels.")
    if isinstance(value, str) and value.startswith("["):
        with suppress(ValueError, RecursionError):
            value = _texts_in_json(value)
    findings.messy |= depth > 0 or not isinstance(value, list)
    for item in fields.as_list(value):
        if type(item) is str:
            yield fields.text("An observation", item), PLAIN
        elif isinstance(item, list):
            yield from texts(findings, item, depth + 1)
        elif isinstance(item, dict) and item.keys() == {"item"}:
            yield from texts(findings, item["item"], depth + 1)
        else:
            findings.messy = True
            if isinstance(item, dict):
                yield _described_text(item)
            elif item is not None:
                yield fields.text("An observation", item), PLAIN


def _is_whole_graph(value: Object) -> bool:
    lists = (value.get("entities"), value.get("relations"))
    return any(isinstance(each, list | dict) for each in lists) and not (
        "type" in value or _guess(value)
    )


def _listed(records: Any, kind: str) -> list[Any]:
    if kind == "entity" and isinstance(records, dict) and "name" not in records:
        return [
            {"name": name} | (each if isinstance(each, dict) else {"observations": each})
            for name, each in records.items()
        ]
    return fields.as_list(records)


def _guess(value: Object) -> str | None:
    """What a record is, by its keys alone."""
    keys = value.keys()
    if "name" in keys and (keys & _SIGNS_OF_AN_ENTITY or keys <= {"name", "definition"}):
        return "entity"
    ends = ({"from", "to"}, {"source", "target"}, {"from_entity", "to_entity"})
    if any(pair <= keys for pair in ends) and (
        len(keys) == 3 or keys & {"relationType", "relation_type"}
    ):
        return "relation"
    return None


def _texts_in_json(written: str) -> Any:
    texts = json.loads(written)
    if not all(isinstance(text, str) for text in texts):
        return written
    "".join(texts).encode()  # A ValueError if one holds a lone surrogate.
    return texts


def _described_text(item: Object) -> tuple[str, Details]:
    """An observation given as an object. One with no text in it is kept as its JSON."""
    text_key = next((key for key in _TEXT_KEYS if isinstance(item.get(key), str)), None)
    if not text_key:
        return fields.json_object(item) or "{}", PLAIN
    text = fields.text("An observation", item.pop(text_key))
    for key in _TIME_KEYS:
        if created_at := moments.read(item.get(key))[0]:
            del item[key]
            break
    return text, Details(created_at, extra=fields.json_object(item))
