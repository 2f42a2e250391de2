"""How remembering and forgetting differ where each note is a file that git merges."""

from collections.abc import Iterable
from pathlib import Path

from graphstore.database import Connection, to_json
from graphstore.formats.paths import Page, id_of_plain
from graphstore.graph import entities, facts
from graphstore.memory import notes
from graphstore.memory.remembering import Draft
from graphstore.project import checkout
from graphstore.project.index import Index
from graphstore.project.journal import Journal
from graphstore.records import Fact
from graphstore.wording import count


def prepared(db: Connection, project: Path, draft: Draft) -> tuple[Draft, list[str]]:
    """The draft for this checkout's rows, and the ids that it supersedes on other branches."""
    absent = [id for id in draft.supersedes if not notes.find(db, id)]
    entries = [e for e in Journal(project).entries() if e.id in absent] if absent else []
    elsewhere = [entry.id for entry in entries]
    abouts = [draft.about, *(entry.page.get("about") for entry in entries)]
    return draft._replace(
        about=next(filter(None, abouts), None),
        supersedes=[id for id in draft.supersedes if id not in elsewhere],
        id=None if draft.id and Index(db).is_purged(draft.id) else draft.id,
        revives=False,  # That would change the files of the whole chain.
    ), elsewhere


def supersede_elsewhere(db: Connection, project: Path, note_id: str, ids: list[str]) -> None:
    index = Index(db)
    index.update(journal=None)
    for path, page in (stored := index.of_fact(note_id)).items():
        known = page.get("supersedes", [])
        index.put(path, page | {"supersedes": known + [id for id in ids if id not in known]})
    if not stored:
        new: Page = {"created": facts.get(db, note_id).created_at, "supersedes": ids}
        author = checkout.author(project)
        index.keep(note_id, new | {"author": author} if author else new)


def forget(db: Connection, fact_id: str, *, chain: bool = True) -> Fact:
    """With all that it replaced, whose files would otherwise stand again."""
    doomed = notes.with_forerunners(db, fact_id) if chain else [facts.get(db, fact_id)]
    for fact in doomed:
        notes.forget(db, fact.id)
    drop_subjects(db, {fact.entity for fact in doomed})
    return doomed[0]


def drop_subjects(db: Connection, names: Iterable[str]) -> None:
    """Those that have lost their last fact. Or else a file would be added, just to keep a name."""
    for name in names:
        if _is_bare(db, name) and not Index(db).find(f"entity {name}"):
            entities.delete(db, name)


def drop_emptied(db: Connection) -> None:
    """The same, for all that the open change has taken a fact from."""
    emptied = """SELECT DISTINCT name FROM change_rows
        CROSS JOIN entities ON entities.id = image ->> 'entity_id'
        WHERE change_id = (SELECT max(id) FROM changes) AND table_name = 'links'"""
    drop_subjects(db, [name for (name,) in Index(db).rows(emptied)])


def drop_past_subjects(db: Connection, erased: list[Fact]) -> None:
    """The bare entities that only these facts have ever had, whose files would keep the names."""
    only_theirs = """SELECT name FROM change_rows
        JOIN entities ON entities.id = image ->> 'entity_id' WHERE table_name = 'links'
        GROUP BY name HAVING min(row_id IN (SELECT value FROM json_each(?)))"""
    for (name,) in Index(db).rows(only_theirs, to_json([fact.link_id for fact in erased])):
        if _is_bare(db, name):
            entities.delete(db, name)


def _is_bare(db: Connection, name: str) -> bool:
    return bool(
        Index(db).rows(
            """SELECT 1 FROM entities WHERE name = ?1 AND type = '' AND definition = ''
            AND coalesce(definition_source, key, aliases, extra) ISNULL
            AND NOT EXISTS (SELECT 1 FROM links WHERE entity_id = entities.id)
            AND NOT EXISTS (SELECT 1 FROM relations
                            WHERE (source = ?1 OR target = ?1) AND NOT derived)""",
            name,
        )
    )


def drop_purged(db: Connection) -> list[str]:
    """After an import, as of an old export. Returns what to tell the user."""
    index = Index(db)
    imported = """links.id IN (SELECT row_id FROM change_rows WHERE table_name = 'links'
        AND change_id = (SELECT max(id) FROM changes) AND image ISNULL)"""
    found = facts.select(db, imported) if index.purged else []
    ids = {
        fact.note_id or id_of_plain(fact.entity, fact.created_at, fact.content): fact
        for fact in found
    }
    if not (purged := {id: fact for id, fact in ids.items() if index.is_purged(id)}):
        return []
    for id, fact in purged.items():
        forget(db, fact.id, chain=False)
        index.pair(id, fact.link_id)
    db.execute("UPDATE project_purged SET erased = 0")
    return [f"Left out {count(len(purged), 'note')} that this project has purged."]


def shelve(db: Connection) -> int:
    """Move the files of superseded facts to outdated/, and say how many."""
    index = Index(db)
    outdated = index.pages(
        """path GLOB 'notes/*' AND trouble ISNULL AND fact IN (
            SELECT project_facts.id FROM links JOIN project_facts ON link_id = links.id
            WHERE superseded_at NOTNULL)"""
    )
    for path, page in outdated.items():
        fact = index.fact_at(path)
        index.remove([path])
        index.put(index.free_path(path.replace("notes/", "outdated/", 1)), page | {"id": fact})
    return len(outdated)
