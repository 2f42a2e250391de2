"""The entity that a note gets when it is about nothing else.

It is named from the note's words, so it follows the note: no name may repeat an outdated text.
"""

from graphstore.database import Connection, scalar
from graphstore.graph import entities, relations
from graphstore.naming import note_name
from graphstore.records import NOTE_TYPE, Fact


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


def gave_its_words(db: Connection, fact: Fact) -> bool:
    """Whether the entity's name repeats the note's text, whatever else it has come to hold."""
    name = note_name(None, fact.content)
    named = fact.entity in (name, f"{name} ({fact.note_id})")
    return named and bool(fact.note_id) and is_note_entity(db, fact.entity)


def is_note_entity(db: Connection, name: str) -> bool:
    return entities.get(db, name, with_facts=False).type == NOTE_TYPE


def free_name(db: Connection, title: str | None, content: str, note_id: str) -> str:
    """Not a dangling end either, whose relations would come to be deleted with the note."""
    name = note_name(title, content)
    taken = entities.exists(db, name) or relations.is_an_end(db, name)
    return f"{name} ({note_id})" if taken else name


def name_after(db: Connection, note: Fact) -> Fact:
    """Name a note's own entity after what the note says now."""
    if note.entity == note_name(note.title, note.content):
        return note
    name = free_name(db, note.title, note.content, note.id)
    entities.rename(db, note.entity, name)
    return note._replace(entity=name)
