"""What a Markdown file becomes: a document's passages, a note of Claude Code, or a vault's page."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from graphstore import limits
from graphstore.formats import documents, fields, moments
from graphstore.formats.documents import Block, Document
from graphstore.formats.records import Details, EntityRecord, Findings, RelationRecord
from graphstore.naming import name_key
from graphstore.records import PASSAGE, PASSAGES_TYPE, SUPERSEDED, compact
from graphstore.secrets import find_secrets, redact
from graphstore.wording import one_line, shorten

DOCUMENT, CLAUDE_MEMORY, PAGE = "document", "Claude Code memory", "page of a vault"

_LINKS_TO = "links_to"
_CLAUDE_TYPES = ("user", "feedback", "project", "reference")
_TIME_KEYS = ("date", "created", "created_at", "modified", "updated")
_NOT_TEXT = {"title", "tags", "aliases", *_TIME_KEYS}
_OF_NOTES = {"type", "permalink", "originSessionId", "node_type"}
_SECTIONS_OF_A_PAGE = ("observations", "relations")
_SUPERSEDED_CONFIDENCE = 0.0
"""It ranks lower, and is still found."""
_NAME_CHARACTERS = 300

_FACT = re.compile(r"\s*[-*+]\s+\[([^\W\d][\w /-]{1,30})]\s+(\S.*)", re.DOTALL)
_RELATION = re.compile(
    r"\s*[-*+]\s+([\w-]{1,60}|[a-z]{1,20}(?: [a-z]{1,20}){1,2}):{0,2}\s+\[\[([^][\n]{1,300})]](.*)",
    re.S,
)
_TAG = re.compile(r"(?<!\S)#([^\W\d][\w/-]{0,100})")
_ATTACHMENT = re.compile(r"\.(?:png|jpe?g|gif|svg|webp|pdf|mp[34]|canvas|base)$", re.IGNORECASE)
_DAY = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d)?)?"
_DATED = re.compile(rf"\W{{0,9}}({_DAY})")
_DATE_LINE = re.compile(rf"(?im)^[^\w\n]*date\W{{1,9}}({_DAY})")
_STATUS = re.compile(r"^[^\w\n]*status[^\w\n]*[:|](.+)", re.IGNORECASE | re.MULTILINE)
_IS_OVER = re.compile(
    r"(?i)(?:^[^\w\n]*|\b(?=\w+ by\b))((?:super[sc]eded|deprecated|replaced(?= by))\b.*)", re.M
)


class Written(NamedTuple):
    """A file that has been parsed."""

    name: str
    document: Document
    modified: str | None
    kind: str = DOCUMENT


class Entry(NamedTuple):
    file: str
    kind: str
    entity: EntityRecord
    """It holds texts, each with its details."""
    relations: list[RelationRecord]


def parsed(name: str, text: str, modified: str | None, findings: Findings) -> Written:
    if rules := find_secrets(text):
        findings.secrets.update(rules)
        text = redact(text, keep_lines=True)
    document = documents.parse(text)
    if document.trouble:
        findings.warnings.append(f"{name}: {document.trouble} It was read line by line.")
    return Written(name, document, modified)


def key_of(file: str) -> str:
    """That of the entity which a file became."""
    return f"imported:{file}"


def with_kinds(files: list[Written], *, in_vault: bool, is_ours: bool = False) -> list[Written]:
    """Files that came together. If many are pages of a vault, the plain ones are too.

    `is_ours` is for one file of the project, such as CLAUDE.md, which a wiki link makes no page.
    """
    kinds = [_kind(file.document, by_links=not is_ours) for file in files]
    if in_vault or (CLAUDE_MEMORY not in kinds and 3 * kinds.count(PAGE) >= len(kinds)):
        kinds = [PAGE if kind == DOCUMENT else kind for kind in kinds]
    elif len(files) > 1:  # Among documents, a stray wiki link makes no vault.
        kinds = [_kind(file.document, by_links=False) for file in files]
    return [file._replace(kind=kind) for file, kind in zip(files, kinds, strict=True)]


def read(files: list[Written], key_at: Callable[[str], str | None]) -> Iterator[Entry]:
    """`key_at` gives the key of the stored entity that has a name.

    A page whose title another file has, here or in the store, adds its path, and keeps that name.
    """
    uses = Counter(map(_title, files))

    def name_of(file: Written) -> str:
        title, own = _title(file), key_of(file.name)
        with_path, owner = f"{title} ({file.name})", key_at(title)
        is_free = not owner and uses[title] == 1 and key_at(with_path) != own
        return title if is_free or owner == own else with_path

    named = [(file, file.name if file.kind == DOCUMENT else name_of(file)) for file in files]
    known = {name_key(each): name for file, name in named for each in _other_names(file)}
    known |= {name_key(name): name for _, name in named}
    for file, name in named:
        if file.kind == DOCUMENT:
            yield as_document(file)
        else:
            yield (_claude_memory if file.kind == CLAUDE_MEMORY else _page)(file, name, known)


def as_document(file: Written) -> Entry:
    given, blocks = file.document.fields, file.document.blocks
    facts = _passages(file, [*_front(given, _NOT_TEXT if blocks else set()), *blocks])
    return Entry(file.name, DOCUMENT, _entity(file, file.name, PASSAGES_TYPE, facts), [])


def _kind(document: Document, *, by_links: bool) -> str:
    given = _flat(document.fields)
    is_described = "description" in given and given.get("type") in _CLAUDE_TYPES
    if "originSessionId" in given or ("name" in given and is_described):
        return CLAUDE_MEMORY
    listed = (block for block in document.blocks if block.headings[-1:] == ("Observations",))
    if (by_links and document.links) or any(_FACT.match(block.text) for block in listed):
        return PAGE
    return PAGE if {"permalink", "type"} <= given.keys() else DOCUMENT


def _claude_memory(file: Written, name: str, known: Mapping[str, str]) -> Entry:
    given = _flat(file.document.fields)
    rest = _front(given, _NOT_TEXT | _OF_NOTES | {"name", "description"})
    description = str(given.get("description") or "")
    is_title = file.document.blocks and len(description) <= limits.NAME_CHARACTERS
    parts = [description * (not is_title), file.document.body, *(block.text for block in rest)]
    text = "\n\n".join(filter(None, parts))
    title = description if is_title and description else None
    notes = [_note(file, text, title, given.get("type"), [])] if text else []
    links = [(_LINKS_TO, link) for link in file.document.links]
    entity = _entity(file, name, "memory", notes)
    return Entry(file.name, CLAUDE_MEMORY, entity, _relations(file, name, links, known))


def _page(file: Written, name: str, known: Mapping[str, str]) -> Entry:
    """Bullets with a category are notes, and those with a wiki link relations. Prose is cited."""
    given = file.document.fields
    implied = (*_SECTIONS_OF_A_PAGE, _title(file).lower())
    notes, links, prose = [], [], _front(given, _NOT_TEXT | _OF_NOTES)
    for block in file.document.blocks:
        is_item = block.type == documents.ITEM
        if relation := is_item and _RELATION.fullmatch(block.text):
            links.append((relation[1], relation[2]))
        if fact := is_item and _FACT.fullmatch(block.text):
            title = " > ".join(h for h in block.headings if h.lower() not in implied) or None
            notes.append(_note(file, fact[2], title, fact[1], _TAG.findall(fact[2])))
        elif not relation or relation[3].strip() or "|" in relation[2]:
            prose.append(block)
    stated = {link for _, link in links}
    in_fields = documents.wiki_links(" ".join(block.text for block in _front(given, _NOT_TEXT)))
    links += [
        (_LINKS_TO, each) for each in (*in_fields, *file.document.links) if each not in stated
    ]
    kind = _short(given.get("type") or "page")
    entity = _entity(file, name, "page" if kind == "note" else kind, notes + _passages(file, prose))
    entity = entity._replace(aliases=fields.names("An alias", _listed(given.get("aliases"))))
    return Entry(file.name, PAGE, entity, _relations(file, name, links, known))


def _entity(file: Written, name: str, type: str, facts: list[tuple[str, Details]]) -> EntityRecord:
    return EntityRecord(
        name,
        type,
        key=key_of(file.name),
        created_at=_time(file),
        held=[text for text, _ in facts],
        details=dict(enumerate(details for _, details in facts)),
    )


def _passages(file: Written, blocks: Iterable[Block]) -> list[tuple[str, Details]]:
    title = _short(file.document.fields.get("title"))
    tags, written = fields.names("A tag", _tags(file)), _time(file)
    status = _why_over(file.document)
    found = []
    for line, _, headings, text in documents.passages(blocks):
        dated = _DATED.match(text) or re.search(f"({_DAY})", " ".join(reversed(headings)))
        details = Details(
            created_at=(dated and moments.utc(dated[1])) or written,
            title=" > ".join(dict.fromkeys(filter(None, (title, *headings)))) or None,
            tags=tags,
            source=f"{file.name}:{line}",
            role=PASSAGE,
            confidence=_SUPERSEDED_CONFIDENCE if status else None,
            extra=compact({SUPERSEDED: status}) if status else None,
        )
        found.append((text, details))
    return found


def _note(
    file: Written, text: str, title: str | None, kind: Any, tags: list[str]
) -> tuple[str, Details]:
    return text, Details(
        created_at=_time(file),
        source=file.name,
        title=title,
        kind=_short(kind).lower() or None,
        tags=fields.names("A tag", list(dict.fromkeys([*_tags(file), *tags]))),
    )


def _relations(
    file: Written, name: str, links: list[tuple[str, str]], known: Mapping[str, str]
) -> list[RelationRecord]:
    found, folder = [], PurePosixPath(file.name).parent.name
    for relation, link in links:
        target = re.split(r"\\?\||[#^]", link)[0].strip().removesuffix(".md")
        spellings = map(name_key, (f"{folder}/{target}", target, target.rpartition("/")[2]))
        target = next(filter(None, map(known.get, spellings)), target)
        if target not in ("", name) and not _ATTACHMENT.search(target):
            found.append(RelationRecord(name, relation, target, extra=compact({"file": file.name})))
    return list(dict.fromkeys(found))


def _title(file: Written) -> str:
    given = file.document.fields.get("name" if file.kind == CLAUDE_MEMORY else "title")
    # A Mac decomposes the accents in a file's name.
    return unicodedata.normalize("NFC", _short(given) or PurePosixPath(file.name).stem)


def _other_names(file: Written) -> list[str]:
    given, path = file.document.fields, PurePosixPath(file.name)
    names = [path.stem, f"{path.parent.name}/{path.stem}", str(given.get("permalink") or "")]
    return [*_listed(given.get("aliases")), *names, _title(file)]


def _flat(given: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(inner := given.get("metadata"), dict):
        return given
    return {key: value for key, value in given.items() if key != "metadata"} | inner


def _front(given: Mapping[str, Any], used: set[str]) -> list[Block]:
    """The front matter that has no other place, as text."""
    lines = [
        f"{key}: {value if isinstance(value, str) else compact(value)}".removeprefix(": ")
        for key, value in given.items()
        if key not in used and value not in (None, "", [])
    ]
    return [Block(1, "front_matter", (), "\n".join(lines))] if lines else []


def _tags(file: Written) -> list[str]:
    return fields.tags(file.document.fields.get("tags"))


def _short(value: Any) -> str:
    return one_line(str(value or ""), _NAME_CHARACTERS)


def _listed(value: Any) -> list[str]:
    listed = value.split(",") if isinstance(value, str) else fields.as_list(value)
    return list(filter(None, map(_short, listed)))


def _time(file: Written) -> str | None:
    given = _flat(file.document.fields)
    top = "\n".join(block.text for block in file.document.blocks[:4] if len(block.headings) < 2)
    stated = [*map(given.get, _TIME_KEYS), *_DATE_LINE.findall(top)]
    read = (moments.utc(each) for each in stated if each)
    return next(filter(None, read), file.modified)


def _why_over(document: Document) -> str | None:
    """The status of a decision record, if it says that the record no longer stands."""
    statuses = [str(document.fields.get("status") or "")]
    for block in document.blocks:
        if 0 < len(block.headings) <= 2 and block.headings[-1].strip("*: ").lower() == "status":
            statuses.append(block.text)
        elif len(block.headings) < 2:
            statuses += _STATUS.findall(block.text)
    if not (found := _IS_OVER.search("\n".join(statuses))):
        return None
    words = re.sub(r"\]\([^)]*\)|[][*|]", "", found[1]).strip(" .")
    return shorten(re.sub("(?i)^super[sc]eded", "superseded", words), 120)
