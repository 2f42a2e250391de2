"""Making the store say what a Markdown file says: its passages, and a vault's notes and links."""

from collections import Counter, defaultdict
from typing import Any

from graphstore import times
from graphstore.database import Connection, scalar, to_json
from graphstore.formats.entries import DOCUMENT, Entry, key_of
from graphstore.formats.records import Details, RelationRecord
from graphstore.formats.sources import is_within
from graphstore.graph import entities
from graphstore.records import PASSAGE, PASSAGES_TYPE
from graphstore.transfer.linking import wordings
from graphstore.transfer.notes import ImportedNotes, retire_all

_FROM_FILE = f"role = '{PASSAGE}' AND rtrim(source, '0123456789') = :file || ':'"
_ENTITY = "(SELECT id FROM entities WHERE name = :name)"
_IN_HISTORY = """SELECT image ->> '{}' FROM change_rows
    WHERE image IS NOT NULL AND table_name = 'links'
      AND change_id < (SELECT max(id) FROM changes)"""


class Writer:
    """`added` and `dropped` count what it has done.

    If its work will not be logged, it leaves the rows that undoing an earlier change would need.
    """

    def __init__(self, db: Connection, *, is_logged: bool = True) -> None:
        self._db = db
        self._is_logged = is_logged
        self.added: Counter[str] = Counter()
        self.dropped = 0

    def put(self, entry: Entry, notes: ImportedNotes | None = None) -> None:
        """What the file said before and no longer does is dropped. Only a page needs `notes`."""
        file, entity = entry.file, entry.entity
        name = self._holder(file)
        if name not in (None, entity.name, _beside(entity.name)):  # Its title has changed.
            self.drop(file)
            name = None
        if name is None and entry.kind == DOCUMENT and not (entity.held or entity.extra):
            return
        name = name or self._make_entity(entry)
        if entity.extra:
            sql = "UPDATE entities SET extra = ?2 WHERE name = ?1 AND extra IS NOT ?2"
            self._db.execute(sql, (name, entity.extra))
        facts = [(str(text), entity.details[place]) for place, text in enumerate(entity.held)]
        self._passages(file, name, [fact for fact in facts if fact[1].role])
        if notes:
            added, lost = notes.put(file, name, [fact for fact in facts if not fact[1].role])
            self.added["notes"] += added
            self.dropped += lost
        self._relations(file, name, entry.relations)

    def drop(self, file: str) -> None:
        if (name := self._holder(file)) is None:
            return
        self._passages(file, name, [])
        self.dropped += retire_all(self._db, file, name)
        self._relations(file, name, [])
        self._db.execute(
            f"""
            DELETE FROM entities WHERE name = :name AND definition = ''
              AND NOT EXISTS (SELECT 1 FROM links WHERE entity_id = entities.id)
              AND NOT EXISTS (SELECT 1 FROM relations WHERE source = :name OR target = :name)
              AND {self._is_free("entity_id")};
            UPDATE entities SET key = NULL, extra = iif(type = '{PASSAGES_TYPE}', NULL, extra)
            WHERE name = :name;
            """,
            {"name": name},
        )

    def files(self, path: str) -> list[str]:
        """Those that an earlier import found at or below a path."""
        start = key_of("" if path == "." else path)
        sql = "SELECT substr(key, ?2) FROM entities WHERE key >= ?1 AND key < ?1 || char(1114111)"
        rows: Any = self._db.execute(sql, (start, len(key_of("")) + 1))
        return [file for (file,) in rows if is_within(file, path)]

    def _holder(self, file: str) -> Any:
        return scalar(self._db, "SELECT name FROM entities WHERE key = ?", (key_of(file),))

    def _make_entity(self, entry: Entry) -> str:
        """A page joins the entity that has its name, and a document never does."""
        entity = entry.entity
        name = entity.name
        if entry.kind == DOCUMENT and (
            taken := entities.read(self._db, names=[name], with_facts=False)
        ):
            name = name if taken[0].type == PASSAGES_TYPE else _beside(name)
        self.added["entities"] += entry.kind != DOCUMENT and not entities.exists(self._db, name)
        self._db.execute(
            """
            UPDATE entities SET key = :key WHERE name = :name AND key ISNULL;
            INSERT INTO entities (name, type, key, aliases, created_at)
            SELECT :name, :type, :key, :aliases, coalesce(:created_at, :now)
            WHERE NOT EXISTS (SELECT 1 FROM entities WHERE name = :name);
            """,
            entity._asdict() | {"name": name, "now": times.now()},
        )
        return name

    def _passages(self, file: str, name: str, wanted: list[tuple[str, Details]]) -> None:
        """One that has only moved keeps its id, its date and its vector.

        One that the user has superseded, revised or made a note is theirs, and is never dropped.
        """
        given = {"file": file, "name": name}
        stored: dict[Any, list[Any]] = defaultdict(list)
        for link, observation, content, title, is_theirs, *place in self._db.execute(
            f"""
            SELECT links.id, observation_id, content, title,
                   coalesce(superseded_at, updated_at, note_id) NOTNULL,
                   position, source, tags, confidence, links.extra
            FROM links CROSS JOIN observations ON observations.id = observation_id
            WHERE entity_id = {_ENTITY} AND {_FROM_FILE} ORDER BY position DESC
            """,
            given,
        ):
            stored[content, title].append((link, observation, place, is_theirs))
        new, moved = [], []
        for position, (text, each) in enumerate(wanted, 1):
            place = [position, each.source, each.tags, each.confidence, each.extra]
            if not (same := stored[text, each.title]):
                new.append([text, each.title, each.created_at, *place])
            elif (old := same.pop())[2] != place and not old[3]:
                moved.append((*place, old[0]))
        unmatched = [old for same in stored.values() for old in same]
        gone = [old[:2] for old in unmatched if not old[3]]
        revised = {text for old in unmatched if old[3] for text in wordings(self._db, old[0])}
        new = [each for each in new if each[0] not in revised]
        self._db.executemany(
            """UPDATE links SET (position, source, tags, confidence, extra) = (?, ?, ?, ?, ?)
            WHERE id = ?""",
            moved,
        )
        if new:
            self._db.execute(
                f"""
                INSERT INTO observations (content, created_zone)
                SELECT DISTINCT value ->> 0, (SELECT zone FROM current_change) FROM json_each(:new)
                WHERE NOT EXISTS (SELECT 1 FROM observations WHERE content = value ->> 0);
                INSERT INTO links (entity_id, role, observation_id, title, created_at, position,
                                   source, tags, confidence, extra)
                SELECT {_ENTITY}, '{PASSAGE}',
                       (SELECT min(id) FROM observations WHERE content = value ->> 0), value ->> 1,
                       value ->> 2, value ->> 3, value ->> 4, value ->> 5, value ->> 6, value ->> 7
                FROM json_each(:new);
                """,
                given | {"new": to_json(new)},
            )
        if gone:
            self._db.execute(
                f"""
                DELETE FROM links WHERE id IN (SELECT value ->> 0 FROM json_each(:gone));
                DELETE FROM observations WHERE id IN (SELECT value ->> 1 FROM json_each(:gone))
                  AND +ref_count = 0 AND {self._is_free("observation_id")};
                """,
                {"gone": to_json(gone)},
            )
        self.added["passages"] += len(new)
        self.dropped += len(gone)

    def _relations(self, file: str, name: str, wanted: list[RelationRecord]) -> None:
        given = {"file": file, "name": name, "wanted": to_json(wanted)}
        self._db.execute(
            """
            DELETE FROM relations WHERE source = :name AND extra ->> 'file' = :file
              AND (type, target) NOT IN (SELECT value ->> 1, value ->> 2 FROM json_each(:wanted));
            INSERT INTO relations (source, type, target, extra)
            SELECT :name, value ->> 1, value ->> 2, json_object('file', :file)
            FROM json_each(:wanted) WHERE NOT EXISTS (
                SELECT 1 FROM relations
                WHERE (source, target, type) = (:name, value ->> 2, value ->> 1) AND NOT derived);
            """,
            given,
        )
        self.added["relations"] += self._db.changes()

    def _is_free(self, column: str) -> str:
        return "true" if self._is_logged else f"id NOT IN ({_IN_HISTORY.format(column)})"


def _beside(name: str) -> str:
    return f"{name} (file)"
