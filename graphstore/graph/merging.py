"""Folding one entity into another, losing nothing that either knew."""

from graphstore.database import Connection
from graphstore.errors import InvalidInput, quote
from graphstore.graph import entities, facts
from graphstore.naming import note_name
from graphstore.records import NOTE_TYPE


def merge(db: Connection, name: str, into: str) -> None:
    gone, kept = (entities.get(db, each, with_facts=False) for each in (name, into))
    if gone.id == kept.id:
        raise InvalidInput(f"{quote(name)} cannot be merged into itself.")
    # A name made from a note's words must not outlive them as an alias, nor its type pass on.
    holds_a_note = gone.type == NOTE_TYPE and any(
        fact.note_id and gone.name.startswith(note_name(fact.title, fact.content))
        for fact in facts.ever_held(db, gone.name)
    )
    old_names, old_type = ([], "") if holds_a_note else ([gone.name], gone.type)
    facts.move_all(db, gone.name, kept.name)
    ends = {"gone": gone.name, "kept": kept.name}
    db.execute(
        """
        DELETE FROM relations WHERE (source, target) = (:gone, :kept)
                                 OR (source, target) = (:kept, :gone);
        UPDATE relations SET source = :kept WHERE source = :gone;
        UPDATE relations SET target = :kept WHERE target = :gone;
        """,
        ends,
    )
    entities.delete(db, gone.name)
    if kept.definition and gone.definition not in ("", kept.definition):
        facts.add(db, kept.name, [gone.definition])
    other_key = [gone.key] if gone.key and kept.key else []
    aliases = dict.fromkeys([*kept.aliases, *old_names, *gone.aliases, *other_key])
    entities.update(
        db,
        kept.name,
        {
            "type": kept.type or old_type,
            "definition": kept.definition or gone.definition,
            "definition_source": kept.definition_source or gone.definition_source,
            "key": kept.key or gone.key,
            "aliases": [alias for alias in aliases if alias != kept.name],
            "extra": {**gone.extra, **kept.extra},
        },
    )
