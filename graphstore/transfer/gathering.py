"""Finding out what the paths of an import hold, before anything is locked."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from hashlib import file_digest
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, NamedTuple

from graphstore import limits
from graphstore.errors import InvalidInput, LimitExceeded
from graphstore.formats import entries, kinds, reading, sources, zips
from graphstore.formats.entries import DOCUMENT, Written
from graphstore.formats.kinds import Kind
from graphstore.formats.records import Findings
from graphstore.formats.sources import DATA_SUFFIXES, MARKDOWN_SUFFIXES, Source
from graphstore.formats.unknown import NotMemory
from graphstore.secrets import find_secrets_among
from graphstore.transfer import following
from graphstore.validation import strings_in

_CHUNK_BYTES = 1024**2
_READ_IN_A_FOLDER = (*MARKDOWN_SUFFIXES, *DATA_SUFFIXES)


class Data(NamedTuple):
    """A file that is read while it is stored, since it may be huge."""

    source: Source
    kind: Kind
    is_named: bool
    """By the user, and not merely found in a folder."""


class Markdown(NamedTuple):
    """The Markdown of one path."""

    name: str
    files: list[Written]
    size: int
    present: set[str] | None
    """For a folder or a zip, the names of all its files."""
    passed_over: list[str] | None = None
    """If its documents can be followed, what below it holds none."""

    def followed(self, folders: list[str]) -> "Markdown":
        """A folder that has no document, such as the code's, is not walked before each search."""
        documents = {file.name for file in self.files if file.kind == DOCUMENT}
        above = {str(parent) for file in documents for parent in PurePosixPath(file).parents}
        markdown = [file for file in self.present or () if file.lower().endswith(MARKDOWN_SUFFIXES)]
        others = {*folders, *markdown} - above - documents
        return self._replace(
            passed_over=sorted(each for each in others if str(PurePosixPath(each).parent) in above)
        )

    def may_have(self, file: str) -> bool:
        """Whether a file below it is there, or is where nobody looked: hidden, or in a zip."""
        path = PurePosixPath(file)
        if self.present is None or not self.present.isdisjoint(map(str, (path, *path.parents))):
            return True
        return not all(map(sources.is_worth_reading, path.relative_to(self.name).parts))


class Gathering:
    def __init__(self, stack: ExitStack, project: Path | None, encoding: str | None) -> None:
        self.data: list[Data] = []
        self.markdown: list[Markdown] = []
        self.failures: list[tuple[str, InvalidInput]] = []
        self.findings = Findings()
        self.encoding = encoding
        self.project = project
        self.states: dict[str, dict[str, Any]] = {}
        """What `following` needs to know of each Markdown file."""
        self._stack = stack

    def suits_a_team(self) -> bool:
        """Whether it is only memory files and tables, each named by the user, with no secret."""
        if self.markdown or not all(d.is_named and d.kind.reader == "graph" for d in self.data):
            return False
        return not any(self._has_secret(each.source) for each in self.data)

    def _has_secret(self, source: Source) -> bool:
        with suppress(InvalidInput), source.open() as file:  # Storing it will report the fault.
            records = reading.read_file(file, Findings(), self.encoding)
            return any(find_secrets_among(strings_in(record)) for record in records)
        return False

    def add(self, given: Path | BinaryIO) -> None:
        name = sources.name_of(given, self.project) if isinstance(given, Path) else "input"
        with self.noting(name, is_named=True):
            if isinstance(given, Path) and given.is_dir():
                self._folder(given, name)
            elif isinstance(given, Path) and given.is_file():
                self._file(sources.on_disk(given, name, given.stat()), given)
            else:
                self._file(self._drained(given), None)

    @contextmanager
    def noting(self, name: str, *, is_named: bool) -> Iterator[None]:
        """One bad file stops no other. In a folder, one that is of no use to us is no fault."""
        try:
            yield
        except InvalidInput as error:
            if isinstance(error, NotMemory) and not is_named:
                self.findings.warnings.append(f"{name}: Left out. {error}")
            else:
                self.failures.append((name, error))
        except OSError as error:
            if is_named:
                raise
            self.failures.append((name, InvalidInput(f"It cannot be read: {error.strerror}.")))

    def _drained(self, given: Path | BinaryIO) -> Source:
        """So that a slow pipe holds up no other writer. It is named for its content."""
        file = self._stack.enter_context(given.open("rb")) if isinstance(given, Path) else given
        spool: Any = self._stack.enter_context(tempfile.SpooledTemporaryFile(8 * _CHUNK_BYTES))  # noqa: SIM115
        while chunk := file.read(_CHUNK_BYTES):
            spool.write(chunk)
            _check_size(spool.tell())
        spool.seek(0)
        return sources.stream(spool, f"input-{file_digest(spool, 'sha256').hexdigest()[:8]}")

    def _file(self, source: Source, path: Path | None) -> None:
        with source.open() as file:
            file.seek(0)
            is_zip = file.read(len(reading.ZIP)) == reading.ZIP
        if is_zip:
            files, is_vault = zips.files(source, self._stack)
            self.markdown.append(self._several(source.name, files, in_vault=is_vault))
        elif written := self._read(source, is_named=True):
            in_vault = bool(path and sources.is_in_vault(path))
            is_ours = bool(path) and self._can_follow(source.name)
            found = entries.with_kinds([written], in_vault=in_vault, is_ours=is_ours)
            markdown = Markdown(source.name, found, source.size, None)
            self.markdown.append(markdown.followed([]) if is_ours else markdown)

    def _folder(self, path: Path, name: str) -> None:
        files, others = [], []
        for each, entry in sources.walk(path, name):
            if entry.is_file(follow_symlinks=False):
                files.append(sources.on_disk(entry.path, each, entry.stat()))
            elif entry.is_dir(follow_symlinks=False):
                others.append(each)
            else:
                self.findings.left_out["links"] += 1
        markdown = self._several(name, files, in_vault=sources.is_in_vault(path))
        self.markdown.append(markdown.followed(others) if self._can_follow(name) else markdown)

    def _can_follow(self, name: str) -> bool:
        return bool(self.project) and sources.is_in_project(name) and not self.encoding

    def _several(self, name: str, files: list[Source], *, in_vault: bool) -> Markdown:
        if not files:
            self.findings.warnings.append(
                f"{name}: It has no files, apart from any that are hidden or third parties'."
            )
        wanted = [each for each in files if each.suffix in _READ_IN_A_FOLDER]
        if files and not wanted:
            self.findings.warnings.append(
                f"{name}: It has no Markdown, JSON or CSV; name a text file or zip in it instead."
            )
        others = Counter(e.suffix or "other" for e in files if e.suffix not in _READ_IN_A_FOLDER)
        self.findings.left_out.update({f"{suffix} files": n for suffix, n in others.items()})
        written: list[Written] = []
        for source in wanted:
            with self.noting(source.name, is_named=False):
                written += filter(None, [self._read(source, is_named=False)])
        size = sum(each.size for each in wanted if each.suffix in MARKDOWN_SUFFIXES)
        found = entries.with_kinds(written, in_vault=in_vault)
        return Markdown(name, found, size, {each.name for each in files})

    def _read(self, source: Source, *, is_named: bool) -> Written | None:
        """Markdown is parsed now, and anything else is put by."""
        _check_size(source.size)
        if is_named or source.suffix not in MARKDOWN_SUFFIXES:
            with source.open() as file:
                kind = kinds.of(file, source.name, self.encoding)
            if kind.reader != "markdown":
                self.data.append(Data(source, kind, is_named))
                return None
        text = sources.text_of(source, self.encoding)
        self.states[source.name] = following.state(text)
        return entries.parsed(source.name, text, source.modified, self.findings)


def _check_size(size: int) -> None:
    if size > limits.FILE_BYTES:
        raise LimitExceeded(f"The file is past the limit of {limits.FILE_BYTES:,} bytes.")
