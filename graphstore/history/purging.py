"""Erasing a text from the rows and from every image of them.

History keeps its shape, with a marker where the text was, so undo and snapshots still work.
"""

import json
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from graphstore.database import Connection, from_json, to_json
from graphstore.errors import quote
from graphstore.history import restoring
from graphstore.naming import note_name
from graphstore.records import NOTE_TYPE

_JSON_COLUMNS = {"aliases", "tags", "extra", "spelling", "body"}
_NAME_COLUMNS = {"name", "source", "target"}
_CHANGE_COLUMNS = ("actor", "operation", "subject", "snapshot")
_GAP = r"(?:\s|\\[nrt])+"


def _spellings_of(text: str) -> re.Pattern[str]:
    """In any letter case and spacing, with accents joined or apart, and as JSON escapes it."""
    forms = {text, unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text)}
    spellings = {
        _GAP.join(re.escape(spell(word)) for word in form.split())
        for form in forms
        for spell in (str, lambda word: to_json(word)[1:-1], lambda word: json.dumps(word)[1:-1])
    }
    return re.compile("|".join(sorted(spellings, key=len, reverse=True)), re.IGNORECASE)


class Eraser:
    """Replaces one text, however it is spelt, and the names of notes that were made from it."""

    def __init__(self, db: Connection, text: str, tag: int) -> None:
        self._pattern = _spellings_of(text)
        self._tag = tag
        self._markers: dict[str, str] = {}
        self._names: dict[str, str] = {}
        # JSON never escapes these characters, so an image that holds the text holds this.
        clue = max(re.findall("[A-Za-z0-9]*", unicodedata.normalize("NFC", text)), key=len)
        self._likely = "instr(lower(image), :clue) OR image ->> 'type' = :note"
        self._bindings = {"clue": clue.lower(), "note": NOTE_TYPE}
        self._learn_names(db)

    def __call__(self, text: str) -> str:
        """Any text, such as a file or a subject in the log, without what is being purged."""
        for name, replacement in self._names.items():
            for spell in (quote, to_json, json.dumps):
                text = text.replace(spell(name), spell(replacement))
        return self._pattern.sub(self._marker, text)

    def is_all_of(self, text: str) -> bool:
        return bool(self._pattern.fullmatch(text.strip()))

    def _marker(self, match: re.Match[str]) -> str:
        # Each spelling has its own marker, so that two names cannot become one.
        suffix = f".{len(self._markers)}" if self._markers else ""
        return self._markers.setdefault(match[0], f"[purged {self._tag}{suffix}]")

    def _learn_names(self, db: Connection) -> None:
        """A note's name is its first words, and so can hold a part of the text."""
        rows = [(table, from_json(image)) for table, _, image in self._candidates(db, "row_images")]
        rows += [
            (table, from_json(image)) for table, _, image in self._candidates(db, "change_rows")
        ]
        tainted = {
            note_name(None, row["content"]): note_name(None, self(row["content"]))
            for table, row in rows
            if table == "observations" and self._pattern.search(row["content"])
        }
        names = {}
        for row in (row for table, row in rows if table == "entities"):
            name = row["name"]
            stem = name if name in tainted else name.rpartition(" (")[0]
            if self._pattern.search(name):
                names[name] = self(name)
            elif row["type"] == NOTE_TYPE and tainted.get(stem, stem) != stem:
                names.setdefault(name, f"[purged {self._tag}] note {len(names) + 1}")
        self._names = names

    def _candidates(self, db: Connection, source: str, key: str = "row_id") -> Iterable[Any]:
        named = " OR ".join(
            f"image ->> '{column}' IN (SELECT value FROM json_each(:names))"
            for column in (_NAME_COLUMNS if self._names else ())
        )
        return db.execute(
            f"""
            SELECT table_name, {key}, image FROM {source}
            WHERE image IS NOT NULL AND ({self._likely} OR {named or 0})
            """,
            self._bindings | {"names": to_json(list(self._names))},
        ).fetchall()

    def edits(self, db: Connection, source: str, key: str) -> list[tuple[str, Any, dict[str, str]]]:
        """For each image that holds the text: its table, its key and its cleaned columns."""
        found = []
        for table, row_key, image in self._candidates(db, source, key):
            columns = {
                column: cleaned
                for column, value in from_json(image).items()
                if isinstance(value, str) and (cleaned := self._column(column, value)) != value
            }
            if columns:
                found.append((table, row_key, columns))
        return found

    def _column(self, column: str, value: str) -> str:
        if column.endswith(("_at", "_zone")):
            return value
        if column in _NAME_COLUMNS and value in self._names:
            return self._names[value]
        if column in _JSON_COLUMNS:
            cleaned = self._json(parsed := from_json(value))
            return value if cleaned == parsed else to_json(cleaned)
        return self._pattern.sub(self._marker, value)

    def _json(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self(key): self._json(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._json(item) for item in value]
        if value is None or isinstance(value, bool):
            return value
        return value if (cleaned := self(str(value))) == str(value) else cleaned


def in_rows(db: Connection, eraser: Eraser) -> list[tuple[str, Any, dict[str, str]]]:
    return eraser.edits(db, "row_images", "row_id")


def in_history(db: Connection, eraser: Eraser) -> list[tuple[str, Any, dict[str, str]]]:
    return eraser.edits(db, "change_rows", "json_array(change_id, row_id)")


def erase(db: Connection, eraser: Eraser) -> None:
    """The rows first, since changing them logs the images that must go too."""
    with restoring.cascades_off(db):
        for table, row_id, columns in in_rows(db, eraser):
            assignments = ", ".join(f"{column} = ?" for column in columns)
            db.execute(
                f"UPDATE {table} SET {assignments} WHERE id = ?", (*columns.values(), row_id)
            )
    for table, key, columns in in_history(db, eraser):
        assignments = ", ".join(f"'$.{column}', ?" for column in columns)
        db.execute(
            f"""
            UPDATE change_rows SET image = json_replace(image, {assignments})
            WHERE table_name = ? AND change_id = ? AND row_id = ?
            """,
            (*columns.values(), table, *from_json(key)),
        )
    for column in _CHANGE_COLUMNS:
        rows: Iterable[Any] = db.execute(f"SELECT {column}, id FROM changes WHERE {column} <> ''")
        db.executemany(
            f"UPDATE changes SET {column} = ? WHERE id = ?",
            [(cleaned, key) for value, key in rows if (cleaned := eraser(value)) != value],
        )
