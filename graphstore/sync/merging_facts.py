"""The part of the three-way merge that concerns one entity's facts."""

from collections import defaultdict
from typing import Any, NamedTuple

from graphstore.database import Connection, scalar
from graphstore.errors import quote
from graphstore.formats.records import PLAIN, Details
from graphstore.sync.versions import FactKey, Facts, Version
from graphstore.transfer.dumping import DETAIL_COLUMNS


class _Link(NamedTuple):
    id: int
    details: Details


def _links(db: Connection, name: str) -> defaultdict[tuple[Any, ...], list[_Link]]:
    """An entity's links under each text, role and time that fits, a plain fact before any turn."""
    rows: Any = db.execute(
        f"""
        SELECT content, links.id, {DETAIL_COLUMNS}
        FROM entities JOIN links ON entity_id = entities.id
        JOIN observations ON observations.id = observation_id
        WHERE name = ? ORDER BY role NOTNULL, position
        """,
        (name,),
    )
    links: defaultdict[tuple[Any, ...], list[_Link]] = defaultdict(list)
    for text, link, *columns in rows:
        details = Details._make(columns)
        for turn in {(None, None), (details.role, None), (details.role, details.created_at)}:
            links[text, *turn].append(_Link(link, details))
    return links


def reword(db: Connection, base: Version, theirs: Version, changed: list[str]) -> list[str]:
    """Edit an observation in place where that comes to the same, so that it keeps its id."""
    holders = defaultdict(set)
    for name in changed:
        for item in set(theirs.entities[name].held):
            if name in base.entities and item in base.observations:
                holders[item].add(name)
    removed = []
    for number, names in holders.items():
        old, new = base.observations[int(number)], theirs.observations.get(int(number))
        if not new or old.content in theirs.by_text or old.created_at != new.created_at:
            continue
        stored = db.execute(
            """SELECT observation_id, name FROM observations
            CROSS JOIN links ON observation_id = observations.id
            CROSS JOIN entities ON entities.id = entity_id WHERE content = ? LIMIT ?""",
            (old.content, len(names) + 1),
        ).fetchall()
        is_new = not scalar(db, "SELECT 1 FROM observations WHERE content = ? LIMIT 1", new[1:2])
        listed = all(FactKey(old.content) in base.facts[name] for name in names)
        if (
            is_new
            and listed
            and stored
            and sorted(stored) == [(stored[0][0], n) for n in sorted(names)]
        ):
            db.execute(
                """UPDATE observations SET content = ?2, updated_at = coalesce(?3, updated_at),
                updated_zone = coalesce(?4, updated_zone) WHERE id = ?1""",
                (stored[0][0], new.content, new.updated_at, new.updated_zone),
            )
            removed.append(_in_words(min(names), old.content))
    return removed


def remove(db: Connection, name: str, base: Facts, theirs: Facts) -> list[str]:
    if not (gone := [key for key in base if key not in theirs]):
        return []
    texts = {key.text for key in theirs}
    stored = _links(db, name)
    removed = []
    for key in gone:
        links = stored[key[:3]]
        if key.role:
            links = links[key.repeat : key.repeat + 1]
        elif key.text in texts:  # They hold it as a turn.
            links = [link for link in links if not link.details.role]
        for link in links:
            db.execute("DELETE FROM links WHERE id = ?", (link.id,))
        if links:
            removed.append(_in_words(name, key.text))
    return removed


def _in_words(name: str, text: str) -> str:
    return f"{quote(text)} from {quote(name)}"


def release_note_ids(db: Connection, name: str, base: Facts, theirs: Facts) -> None:
    """An id that they have taken off a text must be free before it can be given to another."""
    for key, details in base.items():
        if details.note_id and key in theirs and theirs[key].note_id != details.note_id:
            db.execute(
                """UPDATE links SET note_id = NULL WHERE note_id = ?1
                AND (SELECT name FROM entities WHERE id = entity_id) = ?2
                AND (SELECT content FROM observations WHERE id = observation_id) = ?3""",
                (details.note_id, name, key.text),
            )


def update(db: Connection, name: str, base: Facts, theirs: Facts) -> None:
    """Once additions and removals are done: their changes to details, and then to the order."""
    stored = _links(db, name)
    ranks = {}
    for rank, (key, details) in enumerate(theirs.items()):
        for link in stored[key[:3]][key.repeat : key.repeat + 1]:
            ranks[link.id] = rank
            if base.get(key) != details:
                _describe(db, link, base.get(key), details)
    kept = [key for key in base if key in theirs]
    if list(theirs)[: len(kept)] != kept:
        _reorder(db, name, ranks)


def _reorder(db: Connection, name: str, ranks: dict[int, int]) -> None:
    """A fact that only we hold stays behind the one that it followed."""
    links: list[Any] = db.execute(
        """SELECT links.id, position FROM links JOIN entities ON entities.id = entity_id
        WHERE name = ? ORDER BY position, links.id""",
        (name,),
    ).fetchall()
    rank = -1
    for link, _ in links:
        rank = ranks.setdefault(link, rank)
    ordered = sorted(links, key=lambda link: ranks[link[0]])
    for (link, position), (_, wanted) in zip(ordered, links, strict=True):
        if position != wanted:
            db.execute("UPDATE links SET position = ? WHERE id = ?", (wanted, link))


def _describe(db: Connection, link: _Link, base: Details | None, theirs: Details) -> None:
    ours = link.details
    if base is None:  # Adding a superseded text again revives it.
        base = PLAIN._replace(superseded_at=ours.superseded_at, superseded_by=ours.superseded_by)
    merged = Details._make(
        mine if new == old else new for mine, old, new in zip(ours, base, theirs, strict=True)
    )
    merged = merged._replace(created_at=merged.created_at or ours.created_at)
    taken = scalar(db, "SELECT 1 FROM links WHERE note_id = ?", (merged.note_id,))
    if taken or ours.note_id not in (None, base.note_id):
        merged = merged._replace(note_id=ours.note_id)
    if merged != ours:
        columns, values = ", ".join(Details._fields), ", ".join("?" * len(merged))
        db.execute(f"UPDATE links SET ({columns}) = ({values}) WHERE id = ?", (*merged, link.id))
