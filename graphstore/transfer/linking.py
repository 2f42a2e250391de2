"""The staged facts become links, once their entities and observations are in the store."""

from collections import Counter
from typing import Any

from graphstore.database import Connection, scalar, to_json
from graphstore.naming import rival_note_id
from graphstore.records import NOTE_TYPE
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
        _drop_known_turns(db)
        _describe_plain_facts(db)
    # A text that is listed again beside a note is that note, as it is for `observe`.
    db.execute(
        """
        DELETE FROM staged_links
        WHERE (entity, held) IN (SELECT entity, held FROM staged_details CROSS JOIN staged_links
                                 ON link = staged_links.rowid WHERE note_id NOTNULL)
          AND rowid NOT IN (SELECT link FROM staged_details WHERE coalesce(note_id, role) NOTNULL)
        """
    )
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
            OR iif(details.note_id IS NULL, NOT EXISTS (SELECT 1 FROM {_KNOWN}),
                   NOT EXISTS (SELECT 1 FROM links WHERE note_id = details.note_id)))
        GROUP BY entities.id, observation, note_id,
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
               min(iif(coalesce(role, note_id) IS NULL, links.id, NULL))
        FROM links CROSS JOIN observations AS held ON held.id = observation_id
        WHERE entity_id IN (SELECT id FROM staged_entities CROSS JOIN entities USING (name)
                            WHERE id <= ?)
        GROUP BY 1, 2
        """,
        (last_entity,),
    )


def meet_known_notes(db: Connection) -> None:
    """A note is known by its id, wherever it is now. Call this before anything is added."""
    staged: Any = db.execute(
        """
        SELECT link, entity, held, note_id, iif(typeof(held) = 'text', held, content),
               superseded_at, superseded_by
        FROM staged_details CROSS JOIN staged_links ON link = staged_links.rowid
        LEFT JOIN staged_observations ON id = held
        WHERE note_id IS NOT NULL ORDER BY link
        """
    ).fetchall()
    claimed: dict[str, str] = {}
    met = []
    for link, entity, held, given_id, text, *superseded in staged:
        note_id = given_id
        # Another text with a known id, as when two stores revised one note, is another note.
        while (known := _known_as(db, note_id, claimed)) and text not in known:
            note_id = rival_note_id(note_id, str(text))
        if text is None or known:
            db.execute(
                """UPDATE links SET superseded_at = ?2, superseded_by = ?3
                WHERE note_id = ?1 AND superseded_at IS NULL AND ?2 IS NOT NULL""",
                (note_id, *superseded),
            )
            _drop(db, link)
            met.append((entity, held))
            continue
        claimed[note_id] = text
        if note_id != given_id:
            db.execute(
                f"""UPDATE staged_details SET note_id = :new WHERE link = :link;
                UPDATE staged_entities SET name = :new
                WHERE rowid = :entity AND type = '{NOTE_TYPE}' AND name = :old""",
                {"link": link, "entity": entity, "old": given_id, "new": note_id},
            )
    if met:  # Where those notes used to be, and what they used to say, is not news.
        db.execute(
            """
            DELETE FROM staged_entities WHERE rowid IN (SELECT value ->> 0 FROM json_each(:met))
              AND rowid NOT IN (SELECT entity FROM staged_links)
              AND definition = '' AND coalesce(key, aliases, extra) IS NULL;
            DELETE FROM staged_observations WHERE id IN (SELECT value ->> 1 FROM json_each(:met))
              AND id NOT IN (SELECT held FROM staged_links);
            """,
            {"met": to_json(met)},
        )


def _known_as(db: Connection, note_id: str, claimed: dict[str, str]) -> set[Any]:
    """Each text that the note with this id is known to have had. Empty if the id is free."""
    if note_id in claimed:
        return {claimed[note_id]}
    return wordings(db, scalar(db, "SELECT id FROM links WHERE note_id = ?", (note_id,)))


def wordings(db: Connection, link_id: Any) -> set[Any]:
    """Each text that a fact has had, as far back as the history goes."""
    return {
        text
        for (text,) in db.execute(
            """
            WITH held (id) AS (
                SELECT observation_id FROM links WHERE id = :link UNION
                SELECT image ->> 'observation_id' FROM change_rows
                WHERE table_name = 'links' AND row_id = :link)
            SELECT content FROM observations WHERE id IN held UNION
            SELECT image ->> 'content' FROM change_rows
            WHERE table_name = 'observations' AND row_id IN held AND image IS NOT NULL
            """,
            {"link": link_id},
        )
    }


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
