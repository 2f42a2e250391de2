"""Commands that read and write files."""

import os
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from graphstore import Store
from graphstore.cli.common import UserPath, db_option, opened_store, scope_option, with_store
from graphstore.cli.output import Reply, plain, progress_bar, say
from graphstore.errors import InvalidInput
from graphstore.formats import FORMATS, Format
from graphstore.records import ImportedFile, ImportReport
from graphstore.wording import count

_FILES_LISTED = 30


def _all_exist(given: dict[str, Any]) -> bool:
    """Asked before the store is opened, so that a mistyped path makes none."""
    for path in () if given["drop"] else given["paths"]:
        if path != "-" and not os.path.exists(path):  # noqa: PTH110
            raise InvalidInput(f"{path} does not exist.")
    return True


@click.command("import")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=UserPath(allow_dash=True))
@click.option("--dry-run", is_flag=True, help="Say what would be imported, and store nothing.")
@scope_option(help="In a project the default is private, or project for memory files and tables.")
@click.option("--encoding", metavar="NAME", help="For a file that is not Unicode: windows-1252.")
@click.option("-y", "--yes", is_flag=True, help="With no PATH, import all that is found.")
@click.option("--drop", is_flag=True, help="Take out the documents that came from each PATH.")
@with_store(creates=_all_exist, scoped=True)
def import_(store: Store, paths: tuple[str, ...], yes: bool, drop: bool, **options: Any) -> Reply:
    """Add documents, other tools' memories, conversations, memory files and tables.

    A PATH is a file, a folder or a zip, and is recognised by its content; - reads stdin. With
    none, it lists what this project and its coding clients have, and asks. If something cannot
    be read, the rest is imported and the exit status is 1.
    """
    if drop:
        return _drop(store, paths, options["dry_run"])
    given: list[Any] = [sys.stdin.buffer if path == "-" else path for path in paths]
    if not (given := given or _chosen(store, asking=not (yes or options["dry_run"]))):
        return Reply(ImportReport(None, {}, {}, [], []), message="Nothing was imported.")
    if not paths:  # Even a document that is only a table.
        options["scope"] = options["scope"] or "private"
    with progress_bar("Importing", share=0.9) as progress:
        report = store.import_file(given, progress=progress, **options)
    warnings = list(report.warnings)
    if (more := len(warnings) - _FILES_LISTED) > 0 and not options["dry_run"]:
        warnings[_FILES_LISTED:] = [f"…and {more:,} more, which --dry-run lists."]
    say(*_listing(report.files, options["dry_run"]), *report.problems, *warnings)
    summary = _summary(report, options["dry_run"])
    return Reply(report, message=summary, status=1 if report.problems else 0)


def _drop(store: Store, paths: tuple[str, ...], dry_run: bool) -> Reply:
    if dry_run or not paths:
        raise InvalidInput("--drop takes a PATH, and no --dry-run; `graphstore undo` reverses it.")
    for path in paths:
        store.drop_documents(path)
    return Reply({"dropped": paths}, message=f"Dropped what came from {', '.join(paths)}.")


def _chosen(store: Store, *, asking: bool) -> list[Path]:
    from graphstore.formats.discovery import discover

    if not (project := store.location and store.location.project):
        raise InvalidInput("Name a file, folder or zip; only in a project does import look around.")
    if not (found := list(discover(project).items())):
        say("Found no documents in this project, and nothing of it in any coding client.")
    for number, (what, _) in enumerate(found, 1):
        say(f"{number:3}. {what}")
    answer = "all"
    if found and asking:
        try:
            answer = click.prompt("Import all, none, or which numbers?", "none", err=True).lower()
        except click.Abort:
            raise InvalidInput("Nothing was imported; answer, name a PATH or pass --yes.") from None
    if answer in ("n", "no", "none"):
        return []
    numbered = {str(number): paths for number, (_, paths) in enumerate(found, 1)}
    picked = numbered if answer in ("a", "all", "y", "yes") else answer.replace(",", " ").split()
    if not numbered.keys() >= set(picked):
        raise InvalidInput(f"Answer all, none, or numbers from 1 to {len(found)}.")
    return [path for number in dict.fromkeys(picked) for path in numbered[number]]


def _listing(files: Sequence[ImportedFile], dry_run: bool) -> Iterator[str]:
    """Many files are summed up by their kind, except in a dry run."""
    if len(files) > _FILES_LISTED and not dry_run:
        for kind, number in Counter(file.kind for file in files).items():
            found = sum((Counter(f.found) for f in files if f.kind == kind), Counter[str]())
            yield f"{count(number, 'file')}: {kind}, {_counted(found, found) or 'empty'}"
    elif dry_run or [file.kind for file in files] not in (["memory file"], ["table"]):
        for path, kind, held in files:
            yield f"{plain(path)}: {kind}, {_counted(held, held) or 'empty'}"


def _counted(found: Mapping[str, int], added: Mapping[str, int]) -> str:
    parts = []
    for plural, number in found.items():
        noun, new = "entity" if plural == "entities" else plural[:-1], added.get(plural, number)
        if number:
            parts.append(count(number, noun) + ("" if new == number else f" ({new:,} new)"))
    return ", ".join(parts)


def _summary(report: ImportReport, dry_run: bool) -> str:
    where = f" into the {report.scope} scope" if report.scope else ""
    if any(report.added.values()):
        verb = "Would import" if dry_run else "Imported"
        said = [f"{verb} {_counted(report.found, report.added)}{where}."]
    elif found := _counted(report.found, report.found):
        said = [f"Nothing new among {found}."]
    else:
        said = ["Nothing to import."]
    if report.dropped:
        verb = "Would drop" if dry_run else "Dropped"
        said.append(f"{verb} {count(report.dropped, 'text')} that the files no longer have.")
    if report.problems:
        said.append(f"Left out {count(len(report.problems), 'unreadable part')}.")
    return " ".join(said)


@click.command()
@click.argument("file", default="-", type=click.Path(allow_dash=True))
@click.option(
    "--format", type=click.Choice(FORMATS), help="The default is memfs, or folder if FILE is one."
)
@click.option("--around", metavar="NAME", help="For mermaid: draw this entity's neighbourhood.")
@click.option("--depth", default=1, show_default=True, help="For --around: how many hops.")
@db_option
def export(
    file: str, format: Format | None, around: str | None, depth: int, db: str | None
) -> None:
    """Write the store to FILE, which is replaced atomically, or to stdout.

    A FILE that ends in a slash is a folder, which gets one Markdown file for each note.
    """
    format = format or (
        "folder" if file.endswith(("/", os.sep)) or Path(file).is_dir() else "memfs"
    )
    if format == "sqlite" and file == "-" and sys.stdout.isatty():
        raise InvalidInput("The sqlite format is not text; name a file to write.")
    with opened_store(db) as store:
        destination = sys.stdout.buffer if file == "-" else file
        store.export(destination, format=format, around=around, depth=depth)
