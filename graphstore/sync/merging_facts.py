"""The part of the three-way merge that concerns one entity's facts."""

from collections import defaultdict
from typing import Any

from graphstore.database import Connection, scalar
from graphstore.errors import quote
from graphstore.formats.records import PLAIN, Details
from graphstore.sync.versions import FactKey, Facts, Version
from graphstore.transfer.dumping import DETAIL_COLUMNS


def _links(db: Connection, name: str, key: FactKey) -> list[Any]:
    """The id and details of each link that fits, with a plain fact before any turn."""
    return db.execute(
        f"""
        SELECT links.id, {DETAIL_COLUMNS}
        FROM entities CROSS JOIN observations
        CROSS JOIN links ON observation_id = observations.id AND entity_id = entities.id
        WHERE name = :name AND content = :text AND (:role IS NULL OR role = :role)
          AND (:created_at IS NULL OR links.created_at = :created_at)
        ORDER BY role NOTNULL, position
        """,
        key._asdict() | {"name": name},
    ).fetchall()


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
            CROSS JOIN entities ON entities.id = entity_id WHERE content = ?""",
            (old.content,),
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
    texts = {key.text for key in theirs}
    removed = []
    for key in reversed([key for key in base if key not in theirs]):
        links = _links(db, name, key)
        if key.role:
            links = links[key.repeat : key.repeat + 1]
        elif key.text in texts:  # They hold it as a turn.
            links = [link for link in links if not Details._make(link[1:]).role]
        for link in links:
            db.execute("DELETE FROM links WHERE id = ?", link[:1])
        if links:
            removed.append(_in_words(name, key.text))
    return removed[::-1]


def _in_words(name: str, text: str) -> str:
    return f"{quote(text)} from {quote(name)}"


def release_note_ids(db: Connection, name: str, base: Facts, theirs: Facts) -> None:
    """An id that they have taken off a text must be free before it can be given to another."""
    for key, details in base.items():
        if details.note_id and key in theirs and theirs[key].note_id != details.note_id:
            for link in _links(db, name, key):
                release = "UPDATE links SET note_id = NULL WHERE id = ? AND note_id = ?"
                db.execute(release, (link[0], details.note_id))


def update(db: Connection, name: str, base: Facts, theirs: Facts) -> None:
    """Once additions and removals are done: their changes to details, and then to the order."""
    kept = [key for key in base if key in theirs]
    reordered = list(theirs)[: len(kept)] != kept
    ranks = {}
    for rank, (key, details) in enumerate(theirs.items()):
        differs = base.get(key) != details
        if (differs or reordered) and (links := _links(db, name, key)[key.repeat :]):
            ranks[links[0][0]] = rank
            if differs:
                _describe(db, links[0][0], Details._make(links[0][1:]), base.get(key), details)
    if reordered:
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


def _describe(
    db: Connection, link: int, ours: Details, base: Details | None, theirs: Details
) -> None:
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
        db.execute(f"UPDATE links SET ({columns}) = ({values}) WHERE id = ?", (*merged, link))
