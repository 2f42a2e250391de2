"""Notes that are stored: facts with an id of their own, and the relations that they state."""

from graphstore.database import Connection, scalar, to_json
from graphstore.errors import Conflict
from graphstore.graph import entities, facts, observations, relations
from graphstore.memory import note_entities
from graphstore.memory.slots import Extractor
from graphstore.records import Fact, Relation

KINDS = ("decision", "constraint", "goal", "preference", "reference", "summary", "note")


def every(db: Connection, *, superseded: bool) -> list[Fact]:
    """Oldest first, transient ones included."""
    where = "note_id IS NOT NULL AND (? OR superseded_at IS NULL) ORDER BY +links.id"
    return facts.select(db, where, (superseded,))


def standing(db: Connection, kind: str | None, limit: int) -> tuple[list[Fact], int]:
    """The newest current, durable notes of one kind, and how many there are in all."""
    where = "note_id IS NOT NULL AND kind IS ? AND superseded_at IS NULL AND NOT transient"
    newest = facts.select(db, f"{where} ORDER BY links.id DESC LIMIT ?", (kind, limit))
    return newest, scalar(db, f"SELECT count(*) FROM links WHERE {where}", (kind,))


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


def revise(db: Connection, old: Fact, new: Fact, extractor: Extractor | None) -> Fact:
    """Change a current fact in place: its text, by copy-on-write, and what describes it."""
    if old.superseded_at:
        raise Conflict(f"{old.id} is superseded; remember its text again to revive it.")
    renamable = note_entities.has_own_entity(db, old) or note_entities.gave_its_words(db, old)
    fact = facts.edit(db, update(db, new), new.content)
    if renamable:
        fact = note_entities.name_after(db, fact)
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


def forget(db: Connection, fact: Fact) -> None:
    """Delete a fact, an entity that existed only for it, and the orphans that this makes."""
    if note_entities.has_own_entity(db, fact):
        gone = facts.ever_held(db, fact.entity)
        entities.delete(db, fact.entity)
    else:
        gone = [fact]
        facts.remove(db, gone)
    observations.recycle(db, [each.observation_id for each in gone])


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
