"""Folding one entity into another, losing nothing that either knew."""

from graphstore.database import Connection
from graphstore.errors import InvalidInput, quote
from graphstore.graph import entities, facts
from graphstore.records import Entity


def merge(db: Connection, name: str, into: str) -> None:
    gone, kept = (entities.get(db, each, with_facts=False) for each in (name, into))
    if gone.id == kept.id:
        raise InvalidInput(f"{quote(name)} cannot be merged into itself.")
    move_facts(db, gone, kept)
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
    aliases = dict.fromkeys([*kept.aliases, gone.name, *gone.aliases, *other_key])
    entities.update(
        db,
        kept.name,
        {
            "type": kept.type or gone.type,
            "definition": kept.definition or gone.definition,
            "definition_source": kept.definition_source or gone.definition_source,
            "key": kept.key or gone.key,
            "aliases": [alias for alias in aliases if alias != kept.name],
            "extra": {**gone.extra, **kept.extra},
        },
    )


def move_facts(db: Connection, gone: Entity, kept: Entity) -> None:
    """Append one entity's facts to another's. Where both have a text, one copy stays."""
    own = "links.entity_id = ? ORDER BY position, links.id"
    for fact in facts.select(db, own, (gone.id,)):
        twins = [] if fact.role else facts.with_text(db, kept.name, fact.content)
        if twins := [twin for twin in twins if not twin.role]:
            # A current copy says more than a superseded one, and a note more than a bare text.
            best = max([*twins, fact], key=lambda f: (not f.superseded_at, bool(f.note_id)))
            if best is not fact:
                continue
            facts.remove(db, twins)
        db.execute(
            """
            UPDATE links SET entity_id = :kept, position =
                (SELECT coalesce(max(position), 0) + 1 FROM links WHERE entity_id = :kept)
            WHERE id = :link
            """,
            {"kept": kept.id, "link": fact.link_id},
        )
