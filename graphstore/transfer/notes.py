"""The notes of imported Markdown files, which the user may have changed since.

Each records its origin, so it is known again by what its file said, whatever it says now.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, NamedTuple

from graphstore import times
from graphstore.database import Connection, from_json, json_or_null, to_json
from graphstore.formats.entries import key_of
from graphstore.formats.records import Details
from graphstore.graph import facts
from graphstore.naming import rival_note_id
from graphstore.records import IMPORTED, Fact

_ALIKE = 0.5
"""The share of its notes that a page must have kept, to be known under another name."""


class Origin(NamedTuple):
    """Digests of a file's name, of the text that it gave a note, and of its title, kind and tags.

    A note may be shared later, so none of these is kept in the clear.
    """

    file: str
    text: str
    details: str


class Stored(NamedTuple):
    origin: Origin
    note: Fact


def retire_all(db: Connection, file: str, name: str) -> int:
    """Supersede the notes of a file that has gone, and say how many."""
    db.execute(
        f"""UPDATE links SET superseded_at = ?
        WHERE entity_id = (SELECT id FROM entities WHERE name = ?) AND superseded_at ISNULL
          AND extra ->> '$.{IMPORTED}.file' = ?""",
        (times.now(), name, _digest(file)),
    )
    return db.changes()


class ImportedNotes:
    """Make one before any file is dropped, so that a renamed page can take its notes along."""

    def __init__(self, db: Connection) -> None:
        self._db = db
        self._by_file: dict[str, list[Stored]] = defaultdict(list)
        marked = " AND ".join(
            f"json_type(links.extra, '$.{IMPORTED}.{key}') = 'text'" for key in Origin._fields
        )
        for note in facts.select(db, f"note_id NOTNULL AND {marked} ORDER BY +links.id"):
            origin = Origin._make(note.extra[IMPORTED][key] for key in Origin._fields)
            self._by_file[origin.file].append(Stored(origin, note))

    def has_any(self, file: str) -> bool:
        return not all(_is_retired(each.note) for each in self._by_file.get(_digest(file), ()))

    def put(self, file: str, name: str, said: list[tuple[str, Details]]) -> tuple[int, int]:
        """Returns how many were added, and how many superseded because the file has lost them."""
        file = _digest(file)
        wanted = {Origin(file, _digest(t), _digest_details(each)): (t, each) for t, each in said}
        stored = own = self._by_file.pop(file, [])
        if wanted and all(_is_retired(each.note) for each in own):
            stored = self._of_former_file(name, {origin.text for origin in wanted}) + own
        # Where a text stands twice, each goes to the note that has its details, or else in order.
        same = _paired(wanted, stored, lambda origin: (origin.text, origin.details))
        rest = (origin for origin in wanted if origin not in same)
        same |= _paired(rest, _without(stored, same), lambda origin: origin.text)
        lost = _without(own, same)
        self._by_file[file] += lost
        added = 0
        for origin, (text, details) in wanted.items():
            if old := same.get(origin):
                note: Fact | None = self._renew(old, origin, name, details)
            else:
                note = self._add(origin, name, text, details)
            if note:
                added += not old or _is_retired(old.note)
                self._by_file[file].append(Stored(origin, note))
        self._db.execute(
            """UPDATE links SET superseded_at = ?
            WHERE note_id IN (SELECT value FROM json_each(?)) AND +superseded_at ISNULL""",
            (times.now(), to_json([each.note.id for each in lost if each.note.entity == name])),
        )
        return added, self._db.changes()

    @cached_property
    def _gone(self) -> dict[str, set[str]]:
        """The files that have gone, by their notes' entities and the digests of their texts."""
        keys: Any = self._db.execute("SELECT key FROM entities WHERE key GLOB ?", (key_of("*"),))
        held = {_digest(key.removeprefix(key_of(""))) for (key,) in keys}
        found = defaultdict(set)
        for file, stored in self._by_file.items():
            if file not in held:
                for origin, note in stored:
                    found[note.entity].add(file)
                    found[origin.text].add(file)
        return found

    def _of_former_file(self, name: str, texts: set[str]) -> list[Stored]:
        """That of a page with this name, or of one that has just gone and said much the same."""

        def likeness(file: str) -> float:
            stored = self._by_file.get(file, ())
            current = [each.origin.text for each in stored if not _is_retired(each.note)]
            share = sum(text in texts for text in current) / (len(current) or 1)
            return share + _ALIKE * any(each.note.entity == name for each in stored)

        files = {file for key in (name, *texts) for file in self._gone.get(key, ())}
        former = max(sorted(files), key=likeness, default="")
        return self._by_file.pop(former) if likeness(former) >= _ALIKE else []

    def _renew(self, stored: Stored, origin: Origin, name: str, details: Details) -> Fact:
        """Only what the user has left as it was follows the file."""
        was, note = stored.origin, facts.get(self._db, stored.note.id)
        if _is_retired(note):
            note = facts.revive(self._db, note)
            note = note if note.entity == name else facts.move(self._db, note, name)
        if origin == was:
            return note
        if _digest_details(note) == was.details:
            note = note._replace(title=details.title, kind=details.kind, tags=_tags(details))
        source = details.source if _digest(note.source or "") == was.file else note.source
        extra = {**note.extra, IMPORTED: origin._asdict()}
        self._db.execute(
            "UPDATE links SET (title, kind, tags, source, extra) = (?, ?, ?, ?, ?) WHERE id = ?",
            (note.title, note.kind, json_or_null(note.tags), source, to_json(extra), note.link_id),
        )
        return note

    def _add(self, origin: Origin, name: str, text: str, details: Details) -> Fact | None:
        """Unless the entity has the text as a plain fact. Its id is the same in every store."""
        id = rival_note_id(name, text)
        while self._find(id):
            id = rival_note_id(id, text)
        given = {
            "name": name,
            "observation": facts.shared_observation(self._db, text),
            "note_id": id,
        }
        self._db.execute(
            """
            INSERT INTO links (entity_id, observation_id, position, created_at, note_id,
                               title, kind, tags, source, extra)
            SELECT id, :observation, 0, :created_at, :note_id, :title, :kind, :tags, :source, :extra
            FROM entities WHERE name = :name AND NOT EXISTS (
                SELECT 1 FROM links WHERE observation_id = :observation
                AND entity_id = entities.id AND coalesce(role, note_id) ISNULL)
            """,
            details._asdict() | given | {"extra": to_json({IMPORTED: origin._asdict()})},
        )
        return self._find(id)

    def _find(self, id: str) -> Fact | None:
        return next(iter(facts.select(self._db, "note_id = ?", (id,))), None)


def _paired(
    wanted: Iterable[Origin], stored: list[Stored], key: Callable[[Origin], object]
) -> dict[Origin, Stored]:
    waiting = defaultdict(list)
    for each in reversed(stored):
        waiting[key(each.origin)].append(each)
    return {origin: waiting[key(origin)].pop() for origin in wanted if waiting[key(origin)]}


def _without(stored: list[Stored], paired: dict[Origin, Stored]) -> list[Stored]:
    taken = {each.note.id for each in paired.values()}
    return [each for each in stored if each.note.id not in taken]


def _is_retired(note: Fact) -> bool:
    """By an import, since anyone else gives a successor."""
    return bool(note.superseded_at and not note.superseded_by)


def _tags(details: Details) -> tuple[str, ...]:
    return tuple(from_json(details.tags or "[]"))


def _digest_details(each: Fact | Details) -> str:
    tags = _tags(each) if isinstance(each, Details) else each.tags
    return _digest(to_json([each.title, each.kind, tags]))


def _digest(text: str) -> str:
    return rival_note_id("", text)[1:]
