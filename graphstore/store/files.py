"""Verbs that move a store's knowledge to and from files."""

import io
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, cast, get_args

from graphstore.database import Connection
from graphstore.errors import InvalidInput, NotFound, quote
from graphstore.formats import Format
from graphstore.records import Fact, ImportReport, Scope
from graphstore.store.base import StoreBase
from graphstore.validation import check_choice, check_count, check_name, without_surrogates

if TYPE_CHECKING:
    from graphstore.transfer.gathering import Gathering

File = str | os.PathLike[str] | BinaryIO


class FileVerbs(StoreBase):
    def import_file(
        self,
        source: File | Sequence[File],
        *,
        encoding: str | None = None,
        progress: Callable[[int, int], None] | None = None,
        dry_run: bool = False,
        scope: Scope | None = None,
    ) -> ImportReport:
        """Add a file, a folder or a zip, or a list of them, as one change.

        Each is recognised by its content. What cannot be read is left out and listed in the
        report. `progress` is called with the bytes read and the bytes in all. A `dry_run` gives
        the report and stores nothing. `scope` is for `Scopes`.
        """
        from graphstore.transfer import files
        from graphstore.transfer.gathering import Gathering

        self._require_writable()
        check_choice("scope", scope, get_args(Scope))
        project = self._root
        with ExitStack() as stack:
            # Other projects share personal memory, and have a docs/ of their own.
            gathering = Gathering(stack, None if scope == "personal" else project, encoding)
            folders, names = [], []
            for each in _listed(source):
                given = stack.enter_context(files.checked(self._database, each, "read"))
                if isinstance(given, Path):
                    names.append(without_surrogates(given.resolve().name))
                if isinstance(given, Path) and (folder := _folder_of_memory(given, project)):
                    folders.append(folder)
                else:
                    gathering.add(given)
            store = self._importer(scope, gathering)
            report = store._import(gathering, folders, names, progress, dry_run)
        store._before_call()  # That erases purged notes from the history too.
        return report

    def _importer(self, scope: Scope | None, gathering: "Gathering") -> "FileVerbs":
        self._require_main_scope(scope)
        return self

    def _turns_elsewhere(self, conversation: str) -> list[Fact]:
        return []

    def _import(
        self,
        gathering: "Gathering",
        folders: list["_Folder"],
        names: list[str],
        progress: Callable[[int, int], None] | None,
        dry_run: bool,
    ) -> ImportReport:
        from graphstore.project import notes
        from graphstore.transfer.importing import Import

        whole, scope = self._part_of or (self, None)
        self._before_call(writing=True)
        with self._database.rehearsal() if dry_run else self._changing("import") as db:
            for name in () if dry_run else names:
                self._mention(name)
            index = (lambda _: None) if dry_run else self._searcher.catch_up
            elsewhere = cast("FileVerbs", whole)._turns_elsewhere
            work = Import(db, gathering, progress, index, elsewhere)
            for path, kind, read in folders:
                work.add(str(path), kind, read(db, path))
            work.run(self._database.write, follows=scope == "private")
            report = work.report()
            report.warnings.extend(notes.drop_purged(db) if self._files else ())
        return report._replace(scope=cast(Scope | None, scope))

    def drop_documents(self, path: str | os.PathLike[str]) -> None:
        """Take out the passages of a file or folder that was imported, which need not exist."""
        if not self._drop_documents(Path(path).expanduser(), self._root):
            raise NotFound(f"No document has been imported from {quote(os.fspath(path))}.")

    def _drop_documents(self, path: Path, project: Path | None) -> bool:
        from graphstore.formats.sources import name_of
        from graphstore.transfer import following
        from graphstore.transfer.passages import Writer

        with self._changing("drop_documents", name := name_of(path, project)) as db:
            was_followed, writer = following.unfollow(db, name), Writer(db)
            for file in sorted(writer.files(name) - following.files(db).keys()):
                writer.drop(file)
        return was_followed or bool(writer.dropped)

    def export(
        self,
        destination: File,
        *,
        format: Format = "memfs",
        around: str | None = None,
        depth: int = 1,
    ) -> None:
        """Write the store to a binary file, or replace the file at a path atomically.

        The formats are memfs, server-memory, python-memory, markdown, folder, sqlite and mermaid.
        A folder, which must be new or empty, gets the Markdown files that a project would have.
        Mermaid draws what is within `depth` hops of the name `around`.
        """
        from graphstore.transfer import exporting, files

        exporting.check(format, around)
        check_name("A name", around or "")
        check_count(depth=depth)
        if format == "folder":
            self._export_folder(destination)
            return
        with (
            files.checked(self._database, destination, "write") as given,
            self._reading() as db,
            files.writing(given, self.location) as file,
        ):
            exporting.write(db, file, format, around and self._meant(db, around), depth)

    def _export_folder(self, destination: File) -> None:
        from graphstore.project import copying
        from graphstore.transfer import files

        self._before_call()
        with files.checked(self._database, destination, "write") as given:
            if not isinstance(given, Path):
                raise InvalidInput("The folder format is many files; name a folder to write.")
            with self._database.rehearsal() as db:
                copying.export(db, given)

    def export_text(
        self, format: Format = "memfs", *, around: str | None = None, depth: int = 1
    ) -> str:
        """What `export` would write, for every format but folder and sqlite."""
        if format == "sqlite":
            raise InvalidInput("The sqlite format is not text; export it to a file.")
        self.export(file := io.BytesIO(), format=format, around=around, depth=depth)
        return file.getvalue().decode()

    def backup(self, destination: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Copy the store, history included, while others go on using it."""
        from graphstore.transfer import files

        self._require_no_transaction("backup")
        self._before_call()
        with files.checked(self._database, destination, "write"):
            files.back_up(self._database, Path(destination).expanduser(), overwrite=overwrite)

    def commits(self, limit: int = 10) -> list[str]:
        """The mirror's latest automatic commits, newest first, each as its hash and subject."""
        from graphstore.sync import git

        check_count(limit=limit)
        mirror = self.location and (self.location.mirror or self.location.core_file)
        return git.auto_commits(mirror, limit) if mirror else []


_Folder = tuple[Path, str, Callable[[Connection, Path], ImportReport]]


def _listed(source: Any) -> Sequence[File]:
    return source if isinstance(source, list | tuple) else [source]


def _folder_of_memory(path: Path, project: Path | None) -> _Folder | None:
    """It is read as a whole. The project's own folder stands for its documents instead."""
    from graphstore.formats import memofs
    from graphstore.project import copying
    from graphstore.transfer.importing import import_memofs

    if not path.is_dir():
        return None
    if not (project and path.samefile(project)) and (pages := copying.folder_of_pages(path)):
        return pages, "folder of notes", copying.import_
    return (path, "MemoFS project", import_memofs) if memofs.is_project(path) else None
