"""Reading the files of a `.memofs/` folder. Its settings and secrets are never opened."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from graphstore import limits
from graphstore.errors import InvalidInput, LimitExceeded
from graphstore.formats import memofs_notes, moments, reading, scanning
from graphstore.formats.memofs_notes import Note
from graphstore.formats.records import Findings, Problem
from graphstore.wording import count

T = TypeVar("T")

NOTES = "memory/notes.md"

_PARTS = ("memory/core.md", NOTES, "graph/nodes.jsonl", "events/memory-events.jsonl")
_PLACEHOLDER = re.compile(
    r"^(This file stores durable, high-signal .*|- Project: Unknown"
    r"|- Add (stable facts|durable \w+) here\.)\n",
    re.MULTILINE,
)


class Folder:
    """Any file may be absent or empty. What cannot be read is noted, and the rest goes on."""

    def __init__(self, path: Path) -> None:
        self._root = path / ".memofs" if (path / ".memofs").is_dir() else path
        if self._root.name != ".memofs" and not any((self._root / p).is_file() for p in _PARTS):
            raise InvalidInput(f"{path} is a folder with no .memofs in it; name a file to import.")
        self.problems: list[str] = []
        self.warnings: list[str] = []

    def core(self) -> str:
        """Without the placeholders that MemoFS starts with."""
        text, placeholders = _PLACEHOLDER.subn("", self._text("memory/core.md"))
        if not any(line.strip() and not line.startswith("#") for line in text.splitlines()):
            return ""
        return re.sub(r"\n{3,}", "\n\n", text) if placeholders else text

    def notes(self, convert: Callable[[Note], T]) -> list[T]:
        converted = []
        for note in memofs_notes.parse(self._text(NOTES)):
            try:
                converted.append(convert(note))
            except InvalidInput as error:
                self.problems.append(f"{NOTES}: {Problem(note.line, str(error))}")
        return converted

    def archived_notes(self, convert: Callable[[Note], T]) -> Iterator[T]:
        for path in sorted(self._root.glob("archive/*.json")):
            yield from self.objects(f"archive/{path.name}", lambda each: convert(_archived(each)))

    def objects(self, name: str, convert: Callable[[dict[str, Any]], T]) -> list[T]:
        findings = Findings()
        converted = []
        for line, value in self._values(name, findings):
            try:
                if not isinstance(value, dict):
                    raise InvalidInput("A record must be a JSON object.")
                converted.append(convert(value))
            except InvalidInput as error:
                findings.problems.append(Problem(line, str(error)))
        self.problems += [f"{name}: {problem}" for problem in sorted(findings.problems)]
        self.warnings += [f"{name}: {warning}" for warning in findings.warnings]
        return converted

    def note_what_is_skipped(self) -> None:
        skipped = []
        if snapshots := len(list(self._root.glob("snapshots/*.json"))):
            skipped.append(count(snapshots, "snapshot"))
        for name, what in (
            ("connectors.json", "the connectors"),
            ("indexes/embeddings.jsonl", "the embeddings (`graphstore embed` makes new ones)"),
        ):
            if (self._root / name).is_file() and (self._root / name).stat().st_size:
                skipped.append(what)
        if skipped:
            self.warnings.append(f"Skipped {', '.join(skipped)}.")

    def _values(self, name: str, findings: Findings) -> list[tuple[int, Any]]:
        lines = self._text(name).split("\n")
        return list(scanning.values((f"{line}\n" for line in lines), findings))

    def _text(self, name: str) -> str:
        path = self._root / name
        if not path.is_file():
            return ""
        if path.stat().st_size > limits.FILE_BYTES:
            raise LimitExceeded(f"{name} is past the limit of {limits.FILE_BYTES:,} bytes.")
        text = reading.decode(path.read_bytes(), name)
        if scanning.has_conflict(text):
            raise InvalidInput(f"{name} has git conflict markers; resolve them first.")
        return text


def _archived(value: dict[str, Any]) -> Note:
    metadata = value.get("metadata") if isinstance(value.get("metadata"), dict) else {}
    value["metadata"] = {"id": value.pop("id", None)} | (metadata or {})
    value.setdefault("archivedAt", value.get("timestamp"))
    timestamp = moments.read(value.pop("timestamp", None))[0]
    return Note(1, value.pop("content", None), value.pop("title", None), timestamp, value)
