"""Storing what was gathered, inside one change, and saying what became of each file."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import groupby, islice
from pathlib import Path
from typing import Any, BinaryIO

from graphstore.database import Connection, json_or_null, scalar
from graphstore.errors import InvalidInput
from graphstore.formats import chats, entries, fields, memories, reading, transcripts
from graphstore.formats.chats import Chat
from graphstore.formats.entries import DOCUMENT, PAGE, Entry
from graphstore.formats.memofs import Folder, Project
from graphstore.formats.records import Details, EntityRecord, Findings, Record
from graphstore.formats.unknown import NotMemory
from graphstore.graph import documents, entities, facts
from graphstore.history import log
from graphstore.records import CONVERSATION_TYPE, Fact, ImportedFile, ImportReport
from graphstore.transfer import following
from graphstore.transfer.gathering import Data, Gathering, Markdown
from graphstore.transfer.loading import load
from graphstore.transfer.notes import ImportedNotes
from graphstore.transfer.passages import Writer
from graphstore.validation import masked

Progress = Callable[[int, int], None]
"""Called with the bytes read so far, and the bytes in all."""

_RECORDS_PER_REPORT = 2_000
_TURNS_AT_ONCE = 200
_CHARACTERS_AT_ONCE = 4_000_000

_MEMOFS_COUNTS = """
    SELECT (SELECT count(*) FROM links WHERE note_id IS NOT NULL),
           (SELECT count(*) FROM entities WHERE key IS NOT NULL),
           (SELECT count(*) FROM relations),
           (SELECT count(*) FROM links WHERE role IS NOT NULL),
           (SELECT count(*) FROM foreign_records)
"""


class Import:
    """`index` is called between the parts of a large file, so that progress tells the truth.

    `elsewhere` gives the turns that a conversation has outside this store.
    """

    def __init__(
        self,
        db: Connection,
        gathering: Gathering,
        progress: Progress | None,
        index: Callable[[Connection], None],
        elsewhere: Callable[[str], Iterable[Fact]],
    ) -> None:
        self._db, self._gathering = db, gathering
        self._progress, self._index, self._elsewhere = progress, index, elsewhere
        self._total = sum(each.source.size for each in gathering.data)
        self._total += sum(each.size for each in gathering.markdown)
        self._notes = ImportedNotes(db) if gathering.markdown else None
        self._done = self._dropped = 0
        self._reports: list[tuple[str, ImportReport]] = []

    def run(self, savepoint: Callable[[], AbstractContextManager[Any]], *, follows: bool) -> None:
        """With `follows`, the project's documents are kept current from now on."""
        self._drop_what_went()
        for markdown in self._gathering.markdown:
            self._markdown(markdown, follows and markdown.passed_over is not None)
        for data in self._gathering.data:
            # Among many sessions, some are always empty.
            is_one_of_many = data.kind.reader == "transcript" and len(self._gathering.data) > 1
            is_named = data.is_named and not is_one_of_many
            with self._gathering.noting(data.source.name, is_named=is_named), savepoint():
                self._data(data)
            self._advance(data.source.size)

    def add(self, name: str, kind: str, report: ImportReport) -> None:
        found = {noun: number for noun, number in report.found.items() if number}
        self._reports.append((name, report._replace(files=[ImportedFile(name, kind, found)])))

    def report(self) -> ImportReport:
        """Raises InvalidInput if nothing could be read."""
        failures, general = self._gathering.failures, self._gathering.findings
        warnings = _warnings(general)
        if len(failures) == 1 and not (self._reports or warnings or self._gathering.markdown):
            raise failures[0][1]
        problems = [f"{name}: {error}" for name, error in failures]
        if not (self._reports or self._dropped) and (problems or warnings):
            raise InvalidInput("\n".join([*problems, *warnings, "Nothing there can be imported."]))
        found: Counter[str] = Counter()
        added: Counter[str] = Counter()
        for name, each in self._reports:
            start = f"{name}: " * (len(self._reports) + len(failures) > 1)
            problems += [start + line for line in each.problems]
            warnings += [start + line for line in each.warnings]
            found.update(each.found)
            added.update(each.added)
        formats = {each.format for _, each in self._reports}
        format = formats.pop() if len(formats) == 1 else None
        files = [file for _, each in self._reports for file in each.files]
        return ImportReport(
            format, dict(found), dict(added), problems, warnings, files, self._dropped
        )

    def _advance(self, size: int) -> None:
        self._done += size
        self._tell(0)

    def _tell(self, position: int) -> None:
        if self._progress:
            self._progress(self._done + position, self._total)

    def _drop_what_went(self) -> None:
        """First, so that a page which has only moved can take its entity and notes along."""
        writer, followed = Writer(self._db), following.files(self._db)
        for markdown in self._gathering.markdown:
            for file in writer.files(markdown.name):
                if file not in followed and not markdown.may_have(file):
                    writer.drop(file)
        self._dropped += writer.dropped

    def _markdown(self, markdown: Markdown, is_followed: bool) -> None:
        # A file that has given notes stays a page, whatever has become of its links or neighbours.
        pages = [
            file.name
            for file in markdown.files
            if file.kind == DOCUMENT and self._notes and self._notes.has_any(file.name)
        ]
        files = [f._replace(kind=PAGE) if f.name in pages else f for f in markdown.files]
        found = list(entries.read(files, _StoredNames(self._db).key_at))
        followed = [entry for entry in found if is_followed and entry.kind == DOCUMENT]
        share = markdown.size // (len(found) or 1)
        if followed:
            following.follow(self._db, markdown.name, [*(markdown.passed_over or ()), *pages])
            with log.unlogged(self._db):
                for entry in followed:
                    state = self._gathering.states[entry.file]
                    self._entry(following.as_followed(self._db, entry, state), is_logged=False)
                    self._advance(share)
        for entry in found:
            if not (is_followed and entry.kind == DOCUMENT):
                self._entry(entry, is_logged=True)
                self._advance(share)
        self._advance(markdown.size - share * len(found))

    def _entry(self, entry: Entry, *, is_logged: bool) -> None:
        (writer := Writer(self._db, is_logged=is_logged)).put(entry, self._notes)
        self._dropped += writer.dropped
        passages = sum(bool(each.role) for each in entry.entity.details.values())
        found = {
            "entities": int(entry.kind != DOCUMENT),
            "notes": len(entry.entity.held) - passages,
            "passages": passages,
            "relations": len(entry.relations),
        }
        added = {noun: writer.added[noun] for noun in found}
        is_over = any(each.extra for each in entry.entity.details.values())
        kind = "superseded decision record" if is_over else entry.kind
        self.add(entry.file, kind, ImportReport("markdown", found, added, [], []))

    def _data(self, data: Data) -> None:
        findings, (reader, maker) = Findings(), data.kind
        with data.source.open() as file:
            if reader == "graph":
                records = reading.read_file(file, findings, self._gathering.encoding)
                found, added, warnings, _ = load(self._db, self._reporting(records, file))
                findings.warnings += warnings
                kind = "table" if findings.format == "csv" else "memory file"
            elif reader == "memories":
                found, added = self._memories(file, maker, findings)
                kind = f"{maker} export"
            else:
                found, added = self._conversations(file, reader, findings)
                kind = f"{maker} {'export' if reader == 'chats' else 'transcript'}"
        problems = [*map(str, findings.problems), *findings.refusals]
        report = ImportReport(
            findings.format or maker.lower() or None, found, added, problems, _warnings(findings)
        )
        self.add(data.source.name, kind, report)

    def _reporting(self, records: Iterator[Record], file: BinaryIO) -> Iterator[Record]:
        while batch := list(islice(records, _RECORDS_PER_REPORT)):
            yield from batch
            self._tell(file.tell())

    def _memories(
        self, file: BinaryIO, tool: str, findings: Findings
    ) -> tuple[dict[str, int], dict[str, int]]:
        records = memories.read(tool, reading.items(file, self._gathering.encoding), findings)
        found: Counter[str] = Counter()
        added: Counter[str] = Counter()
        for noun, run in groupby(self._reporting(records, file), _noun_of):
            loaded = load(self._db, run, is_checked=True)
            found[noun] += loaded.found["facts"] + loaded.found["relations"]
            added[noun] += loaded.added["facts"] + loaded.added["relations"]
        return dict(found), dict(added)

    def _conversations(
        self, file: BinaryIO, reader: str, findings: Findings
    ) -> tuple[dict[str, int], dict[str, int]]:
        """A few megabytes at a time. What comes before a break in the file is kept."""
        if reader == "chats":
            talks: Iterable[Chat] = chats.read(
                reading.items(file, self._gathering.encoding), findings
            )
        else:
            file.seek(0)
            session = transcripts.read(file)
            talks = [Chat(session.name, None, session.turns)] if session else []
        found, added = Counter(conversations=0, turns=0), Counter(conversations=0, turns=0)
        for batch in _batches(self._unseen(talks, found, findings), findings):
            new = load(self._db, batch, is_checked=True).added
            added.update(conversations=new["entities"], turns=new["facts"])
            self._index(self._db)
            self._tell(file.tell())
        if not (found["turns"] or findings.refusals):
            raise NotMemory("It seems to be a conversation, but no words could be read from it.")
        return dict(found), dict(added)

    def _unseen(
        self, talks: Iterable[Chat], found: Counter[str], findings: Findings
    ) -> Iterator[EntityRecord]:
        for name, key, turns in talks:
            name = (key and _StoredNames(self._db).of_key(key)) or name
            stored = [*facts.ever_held(self._db, name), *(() if key else self._elsewhere(name))]
            before = found["turns"]
            new = transcripts.unseen((found.update(turns=1) or turn for turn in turns), stored)
            while some := list(islice(new, _TURNS_AT_ONCE)):
                texts, details = [], []
                for turn in some:
                    text, extra = masked(
                        fields.text("A turn", turn.text), {"id": turn.id} if turn.id else {}
                    )
                    findings.secrets.update(extra.get("masked", ()))
                    texts.append(text)
                    details.append(Details(turn.at, role=turn.role, extra=json_or_null(extra)))
                yield EntityRecord(
                    fields.name("A conversation's name", name),
                    CONVERSATION_TYPE,
                    key=key,
                    created_at=some[0].at,
                    held=texts,
                    details=dict(enumerate(details)),
                )
            found["conversations"] += found["turns"] > before


def _noun_of(record: Record) -> str:
    if not isinstance(record, EntityRecord):
        return "relations"
    return "turns" if record.type == CONVERSATION_TYPE else "notes"


def _batches(records: Iterator[EntityRecord], findings: Findings) -> Iterator[Sequence[Record]]:
    batch, size = [], 0
    try:
        for record in records:
            batch.append(record)
            size += sum(len(str(text)) + 200 for text in record.held)
            if size > _CHARACTERS_AT_ONCE:
                yield batch
                batch, size = [], 0
    except InvalidInput as error:
        findings.refusals.append(str(error))
    yield batch


def _warnings(findings: Findings) -> list[str]:
    left_out = "; ".join(f"{what} ({n:,})" for what, n in findings.left_out.most_common() if n)
    secrets = ", ".join(sorted(findings.secrets))
    return [
        *findings.warnings,
        *[f"Left out: {left_out}."] * bool(left_out),
        *[f"Masked what looks like a secret ({secrets})."] * bool(secrets),
    ]


class _StoredNames:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def of_key(self, key: str) -> Any:
        return scalar(self._db, "SELECT name FROM entities WHERE key = ?", (key,))

    def key_at(self, name: str) -> Any:
        return scalar(self._db, "SELECT key FROM entities WHERE name = ?", (name,))

    def is_taken(self, name: str) -> bool:
        return entities.exists(self._db, name)


def import_memofs(db: Connection, path: Path) -> ImportReport:
    folder = Folder(path)
    project = Project(folder, _StoredNames(db))
    folder.note_what_is_skipped()
    before = db.execute(_MEMOFS_COUNTS).get
    loaded = load(db, project.records(documents.CORE))
    new = [now - then for now, then in zip(db.execute(_MEMOFS_COUNTS).get, before, strict=True)]
    added = dict(zip(project.counts, [*new, loaded.added["documents"]], strict=True))
    warnings = folder.warnings + loaded.warnings
    return ImportReport("memofs", project.counts, added, folder.problems, warnings)
