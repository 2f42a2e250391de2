"""A copy of each note written in this clone, where a lost branch or worktree cannot take it.

A sandbox may forbid writing there. The note's own file is then enough, so nothing here raises.
"""

from collections.abc import Collection, Iterable, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

import apsw

from graphstore import times
from graphstore.database import from_json, to_json
from graphstore.formats.paths import Page
from graphstore.location import make_private, private_folder

_BUSY_MILLISECONDS = 5000
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS notes (
        id            TEXT PRIMARY KEY,
        branch        TEXT,
        written_at    TEXT NOT NULL,
        forgotten     INTEGER NOT NULL DEFAULT 0,  -- No file that turns up changes that.
        missing_since TEXT,  -- When it was found to be in no checkout.
        page          TEXT  -- With its `path`. NULL if it is superseded, discarded or forgotten.
    ) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS touches (  -- The last to each note, in whichever worktree.
        id TEXT PRIMARY KEY, is_first INTEGER, at TEXT, actor TEXT, operation TEXT
    ) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS purged (id TEXT PRIMARY KEY) WITHOUT ROWID;
"""


class Touch(NamedTuple):
    """A change to a fact that has not been undone, and did more than keep it."""

    is_first: bool
    at: str
    actor: str
    operation: str


class Entry(NamedTuple):
    id: str
    branch: str | None
    written_at: str
    missing_since: str | None
    page: Page


def journal_mark(version: int) -> str:
    """Changes when the notes elsewhere may have, if only by growing a day older."""
    return f"{version} {times.now()[:10]}"


def entry_for(path: str, page: Page, about: str | None) -> Page | None:
    """`page` must say whether the note is superseded."""
    entry = page | {"path": path, "about": about}
    return None if "superseded" in page else {k: v for k, v in entry.items() if v is not None}


class Journal:
    def __init__(self, project: Path) -> None:
        self.path = private_folder(project) / "journal.db"

    def version(self) -> int:
        """Goes up with each write that changes anything."""
        return next((int(row[0]) for row in self._rows("PRAGMA user_version")), 0)

    def entries(self, without: Collection[str] = ()) -> list[Entry]:
        found = self._rows(
            """SELECT id, branch, written_at, missing_since, page FROM notes
            WHERE page NOTNULL AND id NOT IN (SELECT value FROM json_each(?))""",
            to_json(list(without)),
        )
        return [Entry._make((*row[:-1], from_json(row[-1]))) for row in found]

    def purged(self) -> list[str]:
        return [id for (id,) in self._rows("SELECT id FROM purged")]

    def touches(self) -> dict[str, Touch]:
        return {id: Touch(*touch) for id, *touch in self._rows("SELECT * FROM touches")}

    def record(
        self,
        pages: Mapping[str, Page | None],
        *,
        new: Collection[str] = (),
        branch: str | None = None,
        forgotten: Collection[str] = (),
        touched: Collection[tuple[str, Touch]] = (),
        by_us: bool = False,
    ) -> bool:
        """Add the `new` notes, update any others that are here, and say if anything changed.

        Only a write `by_us`, such as an undo, brings back what was forgotten.
        """
        if not (new or touched or ((pages or forgotten) and self.path.exists())):
            return False
        return self._write(
            (
                "INSERT OR IGNORE INTO notes (id, branch, written_at) VALUES (?, ?, ?)",
                [(id, branch, times.now()) for id in new],
            ),
            ("UPDATE notes SET page = NULL, forgotten = 1 WHERE id = ?", zip(forgotten)),
            (
                """UPDATE notes SET page = ?2, forgotten = 0, missing_since = NULL
                WHERE id = ?1 AND (?3 OR NOT forgotten)
                  AND (page IS NOT ?2 OR missing_since NOTNULL)""",
                [(id, page and to_json(page), by_us) for id, page in pages.items()],
            ),
            (
                """REPLACE INTO touches
                SELECT ?1, ?2, ?3, ?4, ?5 EXCEPT SELECT * FROM touches WHERE id = ?1""",
                [(id, *touch) for id, touch in touched],
            ),
        )

    def set_missing(self, since: Mapping[str, str | None]) -> None:
        if since:
            self._write(("UPDATE notes SET missing_since = ?2 WHERE id = ?1", since.items()))

    def purge(self, names: Collection[str], ids: Collection[str] = ()) -> None:
        """`names` are those of files in purged/, and `ids` those of notes, where they differ."""
        if names:
            self._write(
                ("INSERT OR IGNORE INTO purged VALUES (?)", zip(names)),
                ("DELETE FROM notes WHERE id = ?", zip({*names, *ids})),
                ("DELETE FROM touches WHERE id = ?", zip({*names, *ids})),
            )

    def _rows(self, sql: str, *bindings: Any) -> list[Any]:
        with suppress(apsw.Error), self._connection() as db:
            return db.execute(sql, bindings).fetchall()
        return []

    def _write(self, *statements: tuple[str, Iterable[Any]]) -> bool:
        with suppress(OSError, apsw.Error):
            make_private(self.path.parent)
            with suppress(FileExistsError):
                self.path.touch(0o600, exist_ok=False)
            with self._connection() as db:
                db.pragma("secure_delete", True)
                db.execute(f"BEGIN IMMEDIATE; {_SCHEMA}")
                for sql, rows in statements:
                    db.executemany(sql, rows)
                if is_changed := db.total_changes() > 0:
                    db.pragma("user_version", db.pragma("user_version") + 1)
                db.execute("COMMIT")
                return is_changed
        return False

    def _connection(self) -> closing[apsw.Connection]:
        if self.path.is_symlink():
            raise apsw.CantOpenError
        db = apsw.Connection(str(self.path), apsw.SQLITE_OPEN_READWRITE)
        db.set_busy_timeout(_BUSY_MILLISECONDS)
        return closing(db)
