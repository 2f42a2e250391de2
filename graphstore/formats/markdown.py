"""The current knowledge as a document to read and review."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from graphstore.formats.records import (
    PLAIN,
    Details,
    DocumentRecord,
    EntityRecord,
    Record,
    RelationRecord,
)
from graphstore.naming import note_label

_MARKUP = re.compile(r"[\\`*\[\]~|$]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|^[-+=>#]|#$")
_LIST_NUMBER = re.compile(r"^(\d{1,9})([.)](?: |$))")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def lines(records: Iterable[Record]) -> Iterator[str]:
    """Entities must hold texts. A relation is listed under each end that exists."""
    entities: list[EntityRecord] = []
    relations: list[RelationRecord] = []
    yield "# Memory\n"
    for record in records:
        if isinstance(record, EntityRecord):
            entities.append(record)
        elif isinstance(record, RelationRecord):
            relations.append(record)
        elif isinstance(record, DocumentRecord):
            yield f"\n## {_inline(record.name.capitalize())} memory\n\n"
            yield "".join(f"> {_inline(line)}  \n" for line in record.content.splitlines())
    labels = {e.name: note_label(n[1].title, str(n[0])) for e in entities if (n := e.note)}
    names = {entity.name for entity in entities} - labels.keys()
    listed: dict[str | None, list[str]] = defaultdict(list)
    for source, relation_type, target, *_ in relations:
        sentence = (labels.get(source, source), relation_type, labels.get(target, target))
        for name in {source, target} & names or [None]:
            listed[name].append(f"- {' → '.join(map(_inline, sentence))}\n")
    if notes := "".join(_facts(entity) for entity in entities if entity.name in labels):
        yield f"\n## Notes\n\n{notes}"
    for entity in (entity for entity in entities if entity.name in names):
        yield from _entity(entity)
        if listed[entity.name]:
            yield "\nRelations:\n\n" + "".join(listed[entity.name])
    if listed[None]:
        yield "\n## Relations between unknown names\n\n" + "".join(listed[None])


def _entity(entity: EntityRecord) -> Iterator[str]:
    yield f"\n## {_inline(entity.name)}\n"
    aliases = ", ".join(map(str, json.loads(entity.aliases or "[]")))
    about = {
        "Type": entity.type,
        "Also called": aliases,
        "Definition": entity.definition,
        "Source": entity.definition_source,
    }
    yield from (f"\n{label}: {_inline(text)}\n" for label, text in about.items() if text)
    if facts := _facts(entity):
        yield f"\n{facts}"


def _facts(entity: EntityRecord) -> str:
    held = enumerate(entity.held)
    return "".join(_fact(str(text), entity.details.get(index, PLAIN)) for index, text in held)


def _fact(text: str, details: Details) -> str:
    labels = [details.role, details.kind, *json.loads(details.tags or "[]")]
    note = ", ".join(str(label) for label in labels if label)
    text = f"{details.title}: {text}" if details.title else text
    body = "  \n  ".join(_inline(line) for line in text.splitlines() if line.strip())
    return f"- {body} ({_inline(note)})\n" if note else f"- {body}\n"


def _inline(text: str) -> str:
    """Text on one line, that a renderer shows as it is."""
    text = _MARKUP.sub(r"\\\g<0>", _CONTROL.sub("\ufffd", " ".join(text.split())))
    return _LIST_NUMBER.sub(r"\1\\\2", text).replace("<", "&lt;")
