"""Notes: facts with an id of their own, which can supersede one another.

A note sits on the entity that it is about, or else on one of its own, which is named from
its words. Such an entity goes when its note does, so that no name repeats an outdated text.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from graphstore import times
from graphstore.database import Connection, scalar, to_json
from graphstore.errors import Conflict, quote
from graphstore.graph import entities, facts, observations, relations
from graphstore.memory.slots import Extractor
from graphstore.naming import note_name
from graphstore.records import NOTE_TYPE, Fact, Relation

KINDS = ("decision", "constraint", "goal", "preference", "reference", "summary", "note")
Tier = Literal["durable", "transient"]

_LEAST_DURABLE_CONFIDENCE = 0.4


class Draft(NamedTuple):
    """A note that is about to be stored."""

    id: str
    content: str
    title: str | None
    kind: str | None
    tags: list[str]
    confidence: float | None
    source: str | None
    transient: bool
    extra: Mapping[str, Any]


def choose_tier(kind: str | None, confidence: float | None, tier: Tier | None) -> tuple[Tier, str]:
    """The tier, and the name of the rule that chose it."""
    if tier:
        return tier, "explicit-override"
    if kind is None:
        return "durable", "default-durable"
    if confidence is not None and confidence < _LEAST_DURABLE_CONFIDENCE:
        return "transient", "low-confidence"
    if kind in ("note", "summary"):
        return "transient", "transient-kind"
    return "durable", "durable-kind"


def find_repeat(db: Connection, content: str, about: str | None) -> Fact | None:
    """The fact, current if possible, that a note with this text would only repeat."""
    if about is not None:
        found = facts.with_text(db, about, content)
    else:
        found = facts.select(
            db,
            """observation_id IN (SELECT id FROM observations WHERE content = ?)
            AND +note_id IS NOT NULL ORDER BY superseded_at NOTNULL, links.id""",
            (content,),
        )
    return next((fact for fact in found if not fact.role), None)


def store(db: Connection, draft: Draft, about: str | None, outdated: Sequence[Fact]) -> Fact:
    """Store a note, or bring up to date the one that it repeats, and supersede the outdated."""
    for fact in outdated:
        if fact.superseded_at and fact.content != draft.content:
            _require_successor(db, fact, draft.content)
    repeat = find_repeat(db, draft.content, about)
    alone = [fact for fact in filter(None, (repeat, *outdated)) if has_own_entity(db, fact)]
    namesakes = [*alone, *(fact for fact in outdated if _gave_its_words(db, fact))]
    renamable = {fact.entity for fact in namesakes if about is None}
    if not repeat and about is None:
        about = next((fact.entity for fact in outdated if fact not in alone), None)
        repeat = find_repeat(db, draft.content, about)
    if not (repeat and repeat.note_id) and facts.select(db, "note_id = ?", (draft.id,)):
        raise Conflict(f"Another note has the id {quote(draft.id)}; revise or supersede it.")

    # A successor moves in with its chain, since moving the chain would cost its whole length.
    vacated = (fact.entity for fact in outdated if not (repeat or about or fact.superseded_at))
    inherited = next(vacated, None)
    home = inherited or _home(db, draft, about, repeat)
    if repeat and repeat.entity != home:
        facts.move(db, repeat, home)
    added = facts.add(db, home, [draft.content])
    note = _describe(db, [*added.added, *added.linked, *added.existing][0], draft, new=not repeat)
    for fact in outdated:
        if fact.link_id != note.link_id:
            supersede(db, fact, note, alone=fact in alone)
    if inherited:
        db.execute("DELETE FROM relations WHERE source = ? AND retired_at NOTNULL", (inherited,))
    if note.entity in renamable or (about is None and has_own_entity(db, note)):
        return _name_after(db, note)
    return note


def _require_successor(db: Connection, fact: Fact, content: str) -> None:
    """Superseding twice would fork the chain, unless it is the same call made again."""
    if not facts.select(db, "note_id = ? AND content = ?", (fact.superseded_by, content)):
        latest = chain(db, fact)[-1]
        hint = "" if latest.superseded_at else f"; supersede {latest.id} instead"
        raise Conflict(f"{fact.id} is already superseded{hint}.")


def _home(db: Connection, draft: Draft, about: str | None, repeat: Fact | None) -> str:
    """The entity that will hold the note, created if need be."""
    if about is not None:
        if not entities.exists(db, about):
            entities.create(db, about, {})
        return about
    # A superseded note lodges with its successor, and moves out when it is revived.
    if repeat and not (repeat.superseded_at and _is_note_entity(db, repeat.entity)):
        return repeat.entity
    if repeat:
        name = _free_name(db, draft.title or repeat.title, draft.content, repeat.id)
    else:
        name = _free_name(db, draft.title, draft.content, draft.id)
    entities.create(db, name, {"type": NOTE_TYPE})
    return name


def _free_name(db: Connection, title: str | None, content: str, note_id: str) -> str:
    """Not a dangling end either, whose relations would come to be deleted with the note."""
    name = note_name(title, content)
    taken = entities.exists(db, name) or relations.is_an_end(db, name)
    return f"{name} ({note_id})" if taken else name


def _describe(db: Connection, fact: Fact, draft: Draft, *, new: bool) -> Fact:
    """Add what the draft says to a fact. A repeat never hides what was findable."""
    return update(
        db,
        fact._replace(
            note_id=fact.note_id or draft.id,
            title=draft.title or fact.title,
            kind=draft.kind or fact.kind,
            tags=tuple(dict.fromkeys([*fact.tags, *draft.tags])),
            confidence=fact.confidence if draft.confidence is None else draft.confidence,
            source=draft.source or fact.source,
            transient=draft.transient and (new or fact.transient),
            extra={**fact.extra, **draft.extra},
        ),
    )


def update(db: Connection, fact: Fact) -> Fact:
    """Store everything about a current fact but its text."""
    db.execute(
        """
        UPDATE facts SET (note_id, title, kind, confidence, source, transient, tags, extra)
            = (:note_id, :title, :kind, :confidence, :source, :transient, :tags, :extra)
        WHERE rowid = :link_id
        """,
        fact._asdict()
        | {
            "tags": to_json(fact.tags) if fact.tags else None,
            "extra": to_json(fact.extra) if fact.extra else None,
        },
    )
    return fact


def supersede(db: Connection, fact: Fact, successor: Fact, *, alone: bool) -> None:
    """`alone` says that the fact has its own entity, which then passes to the successor's."""
    db.execute(
        """
        UPDATE links SET superseded_at = ?, superseded_by = ?
        WHERE id = ? AND superseded_at IS NULL
        """,
        (times.now(), successor.note_id, fact.link_id),
    )
    if alone and fact.entity != successor.entity:
        facts.move_all(db, fact.entity, successor.entity)
        _hand_over_relations(db, fact.entity, successor.entity)
        entities.delete(db, fact.entity)


def _hand_over_relations(db: Connection, entity: str, heir: str) -> None:
    """Keep what people related to a note's entity. What the note itself stated is retired."""
    for relation in relations.read(db, [entity]):
        source, target = (heir if e == entity else e for e in (relation.source, relation.target))
        if source != target:
            relations.add(
                db, source, relation.type, target, note_id=relation.note_id, extra=relation.extra
            )


def has_own_entity(db: Connection, fact: Fact) -> bool:
    """Whether the fact's entity exists only to hold it."""
    name = note_name(fact.title, fact.content)
    return fact.entity in (name, f"{name} ({fact.note_id})") and bool(
        fact.note_id
        and scalar(
            db,
            """
            SELECT type = ? AND definition = '' AND NOT EXISTS (
                SELECT 1 FROM links
                WHERE entity_id = entities.id AND superseded_at IS NULL AND id <> ?)
            FROM entities WHERE name = ?
            """,
            (NOTE_TYPE, fact.link_id, fact.entity),
        )
    )


def _gave_its_words(db: Connection, fact: Fact) -> bool:
    """Whether the entity's name repeats the note's text, whatever else it has come to hold."""
    name = note_name(None, fact.content)
    named = fact.entity in (name, f"{name} ({fact.note_id})")
    return named and bool(fact.note_id) and _is_note_entity(db, fact.entity)


def _is_note_entity(db: Connection, name: str) -> bool:
    return entities.get(db, name, with_facts=False).type == NOTE_TYPE


def _name_after(db: Connection, note: Fact) -> Fact:
    """Name a note's own entity after what the note says now."""
    if note.entity == note_name(note.title, note.content):
        return note
    name = _free_name(db, note.title, note.content, note.id)
    entities.rename(db, note.entity, name)
    return note._replace(entity=name)


def revise(db: Connection, old: Fact, new: Fact, extractor: Extractor | None) -> Fact:
    """Change a current fact in place: its text, by copy-on-write, and what describes it."""
    if old.superseded_at:
        raise Conflict(f"{old.id} is superseded; remember its text again to revive it.")
    renamable = has_own_entity(db, old) or _gave_its_words(db, old)
    fact = facts.edit(db, update(db, new), new.content)
    if renamable:
        fact = _name_after(db, fact)
    if fact.note_id and (fact.content, fact.transient) != (old.content, old.transient):
        db.execute("DELETE FROM relations WHERE note_id = ?", (fact.note_id,))
        extract(db, fact, extractor)
    return fact


def edit_everywhere(
    db: Connection, observation_id: int, text: str, extractor: Extractor | None
) -> None:
    """Change a shared text. The names and relations of the notes that hold it follow."""
    held = facts.of_observation(db, observation_id)
    observations.edit(db, observation_id, text)
    for note in (fact for fact in held if fact.note_id):
        revise(db, note, note._replace(content=text), extractor)


def stated(db: Connection, note: Fact, extractor: Extractor | None) -> list[tuple[str, str, str]]:
    """The relations that a fact states, if it is a durable note."""
    from graphstore.memory import extraction, mentions  # Their patterns take time to compile.

    if note.transient or not note.note_id:
        return []
    named = mentions.find(db, note.content)
    return list((extractor or extraction.RuleExtractor()).extract(note.content, named, note.entity))


def extract(db: Connection, note: Fact, extractor: Extractor | None) -> list[Relation]:
    """Store the relations that a note states, and return those that are new."""
    triples = stated(db, note, extractor)
    new = [triple for triple in triples if relations.add(db, *triple, note_id=note.note_id)]
    return [relation for triple in new if (relation := relations.find(db, *triple))]


def forget(db: Connection, fact: Fact) -> None:
    """Delete a fact, an entity that existed only for it, and the orphans that this makes."""
    if has_own_entity(db, fact):
        gone = facts.ever_held(db, fact.entity)
        entities.delete(db, fact.entity)
    else:
        gone = [fact]
        facts.remove(db, gone)
    observations.recycle(db, [each.observation_id for each in gone])


def chain(db: Connection, fact: Fact) -> list[Fact]:
    """The fact, all that it replaced and all that replaced it, oldest first."""
    found = {fact.link_id: fact}
    pending = [fact]
    while pending:
        each = pending.pop()
        where = "note_id = ? OR superseded_by = ?"
        for linked in facts.select(db, where, (each.superseded_by, each.note_id)):
            if linked.link_id not in found:
                found[linked.link_id] = linked
                pending.append(linked)
    return sorted(found.values(), key=lambda f: (not f.superseded_at, f.superseded_at, f.link_id))


def every(db: Connection, *, superseded: bool) -> list[Fact]:
    """Oldest first, transient ones included."""
    where = "note_id IS NOT NULL AND (? OR superseded_at IS NULL) ORDER BY +links.id"
    return facts.select(db, where, (superseded,))


def standing(db: Connection, kind: str | None, limit: int) -> tuple[list[Fact], int]:
    """The newest current, durable notes of one kind, and how many there are in all."""
    where = "note_id IS NOT NULL AND kind IS ? AND superseded_at IS NULL AND NOT transient"
    newest = facts.select(db, f"{where} ORDER BY links.id DESC LIMIT ?", (kind, limit))
    return newest, scalar(db, f"SELECT count(*) FROM links WHERE {where}", (kind,))
