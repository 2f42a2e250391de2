"""The staged facts become links, once their entities and observations are in the store."""

from collections import Counter
from typing import Any

from graphstore.database import Connection, to_json
from graphstore.naming import new_note_id
from graphstore.wording import count

_OBSERVATION = """
    CASE typeof(held) WHEN 'text' THEN (SELECT min(id) FROM observations WHERE content = held)
    ELSE numbering.id END
"""
_STAGED_FACTS = """
    staged_links
    CROSS JOIN staged_entities ON staged_entities.rowid = entity
    CROSS JOIN entities USING (name)
    LEFT JOIN numbering ON typeof(held) = 'integer' AND file_id = held
    LEFT JOIN staged_details AS details ON link = staged_links.rowid
"""
_TEXT = f"(SELECT content FROM observations WHERE id = {_OBSERVATION})"
_KNOWN = f"known_links WHERE holder = entities.id AND first_with_text = {_OBSERVATION}"


def add_links(db: Connection, last_entity: int, undated: str | None) -> int:
    """`last_entity` is the highest id from before the load: later entities hold nothing yet."""
    if last_entity:
        _list_known_links(db, last_entity)
        _meet_known_notes(db)
        _drop_known_turns(db)
    _free_note_ids(db)
    if last_entity:
        _describe_plain_facts(db)
    # Where an entity lists one text twice, min() makes SQLite take the first one's details.
    db.execute(
        f"""
        INSERT INTO links (entity_id, observation_id, position, created_at, note_id, title, kind,
                           tags, confidence, source, transient, role, superseded_at,
                           superseded_by, extra)
        SELECT entities.id, {_OBSERVATION} AS observation,
               min(staged_links.rowid) + iif(entities.id > :last_entity, 0, (
                   SELECT coalesce(max(position), 0) FROM links WHERE entity_id = entities.id)),
               iif(link IS NULL, coalesce(numbering.created_at, :undated), details.created_at),
               note_id, title, kind, tags, confidence, source, coalesce(transient, 0), role,
               superseded_at, superseded_by, details.extra
        FROM {_STAGED_FACTS}
        WHERE observation IS NOT NULL AND (
            entities.id > :last_entity OR details.role IS NOT NULL
            OR NOT EXISTS (SELECT 1 FROM {_KNOWN}))
        GROUP BY entities.id, observation,
                 iif(role IS NULL, NULL, json_array(role, details.created_at, repeat))
        ORDER BY min(staged_links.rowid)
        """,
        {"last_entity": last_entity, "undated": undated},
    )
    return db.changes()


def _list_known_links(db: Connection, last_entity: int) -> None:
    """Looking each text up among the links would be quadratic where many ids share one."""
    db.execute("CREATE INDEX temp.known_by_text ON known_links (holder, first_with_text)")
    db.execute(
        """
        INSERT INTO known_links
        SELECT entity_id, (SELECT min(id) FROM observations WHERE content = held.content),
               min(iif(role IS NULL, links.id, NULL))
        FROM links CROSS JOIN observations AS held ON held.id = observation_id
        WHERE entity_id IN (SELECT id FROM staged_entities CROSS JOIN entities USING (name)
                            WHERE id <= ?)
        GROUP BY 1, 2
        """,
        (last_entity,),
    )


def _meet_known_notes(db: Connection) -> None:
    """A note with a known id and the same text is that note, whichever entity has it now."""
    known = db.execute(
        f"""
        SELECT link, details.note_id, details.superseded_at, details.superseded_by
        FROM {_STAGED_FACTS}
        WHERE details.note_id IS NOT NULL AND {_TEXT} = (
            SELECT content FROM links JOIN observations ON observations.id = observation_id
            WHERE links.note_id = details.note_id)
        """
    ).fetchall()
    for link, *note in known:
        db.execute(
            """UPDATE links SET superseded_at = ?2, superseded_by = ?3
            WHERE note_id = ?1 AND superseded_at IS NULL AND ?2 IS NOT NULL""",
            note,
        )
        _drop(db, link)


def _drop_known_turns(db: Connection) -> None:
    """Turns repeat, so the third of its kind is new only if the store has fewer than three."""
    staged: list[Any] = db.execute(
        f"""
        SELECT link, repeat, entities.id, role, details.created_at, {_TEXT}
        FROM {_STAGED_FACTS} WHERE role IS NOT NULL
        """
    ).fetchall()
    stored = Counter(
        db.execute(
            """SELECT entity_id, role, links.created_at, content
            FROM links CROSS JOIN observations ON observations.id = observation_id
            WHERE entity_id IN (SELECT value FROM json_each(?)) AND role IS NOT NULL""",
            (to_json(list({turn[2] for turn in staged})),),
        )
    )
    for turn in staged:
        if turn[1] < stored[turn[2:]]:
            _drop(db, turn[0])


def _drop(db: Connection, link: Any) -> None:
    db.execute("DELETE FROM staged_links WHERE rowid = ?", (link,))
    db.execute("DELETE FROM staged_details WHERE link = ?", (link,))


def _free_note_ids(db: Connection) -> None:
    """Two texts with one id, as when both sides revised a note, become two notes."""
    clashing = db.execute(
        """
        SELECT link FROM staged_details AS details
        WHERE note_id IS NOT NULL AND (
            EXISTS (SELECT 1 FROM links WHERE note_id = details.note_id)
            OR link NOT IN (SELECT min(link) FROM staged_details GROUP BY note_id))
        """
    ).fetchall()
    db.executemany(
        "UPDATE staged_details SET note_id = ? WHERE link = ?",
        [(new_note_id(), link) for (link,) in clashing],
    )


def _describe_plain_facts(db: Connection) -> None:
    """A text that the entity holds as a plain fact becomes the note that the file says it is."""
    db.execute(
        f"""
        WITH note AS MATERIALIZED (
            SELECT details.*, (SELECT plain_link FROM {_KNOWN}) AS held_as
            FROM {_STAGED_FACTS} WHERE details.note_id IS NOT NULL)
        UPDATE links SET (note_id, title, kind, tags, confidence, source, extra) = (
            note.note_id, note.title, note.kind, note.tags, note.confidence, note.source,
            coalesce(links.extra, note.extra))
        FROM note WHERE links.id = held_as AND +links.note_id IS NULL
        """
    )


def explain_missing(db: Connection) -> list[str]:
    missing, first = db.execute(
        """
        SELECT count(*), min(held) FROM staged_links
        WHERE typeof(held) = 'integer' AND held NOT IN (SELECT file_id FROM numbering)
        """
    ).get
    if not missing:
        return []
    return [
        f"Left out {count(missing, 'link')} to observations that the file lacks, such as {first}."
    ]
