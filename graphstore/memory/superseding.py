"""Replacing a fact with a note, and following the chain that this makes."""

from graphstore import times
from graphstore.database import Connection
from graphstore.errors import Conflict
from graphstore.graph import entities, facts, relations
from graphstore.records import Fact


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


def require_successor(db: Connection, fact: Fact, content: str) -> None:
    """Superseding twice would fork the chain, unless it is the same call made again."""
    if not facts.select(db, "note_id = ? AND content = ?", (fact.superseded_by, content)):
        latest = chain(db, fact)[-1]
        hint = "" if latest.superseded_at else f"; supersede {latest.id} instead"
        raise Conflict(f"{fact.id} is already superseded{hint}.")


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
