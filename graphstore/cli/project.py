"""Commands for a project's `.graphstore/` folder and its life in git."""

from pathlib import Path

import click

from graphstore import Store
from graphstore.cli.common import UserPath, db_option, find_store, json_option, with_store
from graphstore.cli.output import Reply, emit, say
from graphstore.errors import InvalidInput
from graphstore.location import MIRROR_FILE
from graphstore.project.setup import init_project

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument("folder", default=".", type=UserPath(exists=True, file_okay=False, path_type=Path))
@json_option
def init(folder: Path, as_data: bool) -> None:
    """Give a project its own memory, to commit with its code.

    Makes .graphstore/ in FOLDER. A clone of the project needs no command.
    """
    location, created, notices = init_project(folder)
    with Store(location, actor="cli") as store:
        store.info()  # In a clone, the first call restores the database from the committed text.
        notices += store.take_notices()
    say(*notices)
    home = location.database.parent
    message = f"Set up {home}; commit it." if created else f"{home} is set up."
    data = {"folder": str(home), "created": list(map(str, created)), "notices": notices}
    emit(Reply(data, message=message), as_data)


@click.command()
@with_store()
def upgrade(store: Store) -> Reply:
    """Convert a project of release 0.1 to Markdown files.

    One person runs it and commits. Run it again if an old branch brings memory.jsonl back.
    """
    converted = store.upgrade()
    home = store.location and store.location.folder
    done = (
        f"Converted {home}; commit it. The project needs this release from now on. If merging an "
        "older branch brings memory.jsonl back, do not delete it: run `graphstore upgrade` again."
    )
    data = {"folder": str(home), "converted": converted}
    return Reply(data, message=done if converted else f"{home} is up to date.")


@click.command()
@click.argument("file", required=False, type=_FILE)
@db_option
@json_option
def repair(file: Path | None, db: str | None, as_data: bool) -> None:
    """Merge both sides of a memory file that git could not merge.

    Unless you name a FILE, that is the store's mirror, or a project's core.md and conversations.
    """
    from graphstore.sync import conflicts

    talks = []
    if file:
        files = [file]
    else:
        location = find_store(db)
        mirror = location.folder / MIRROR_FILE if location.folder else location.mirror
        files = [each for each in (mirror, location.core_file) if each and each.exists()]
        found = sorted(location.folder.glob("conversations/*.md")) if location.folder else []
        talks = [
            f"Kept the turns of both sides of {each}." for each in found if conflicts.part(each)
        ]
    if not files:
        raise InvalidInput("This store has no mirror; name the file to repair.")
    results = {each: conflicts.repair(each) for each in files}
    warnings = [warning for result in results.values() for warning in result.warnings]
    say(*warnings)
    copies = {str(each): str(copy) for each, (copy, _) in results.items() if copy}
    said = [f"Repaired {each}, and kept a copy as {copy}." for each, copy in copies.items()] + talks
    message = " ".join([*said, "If git is mid-merge, `git add` the result."]) if said else ""
    first = next(iter(copies), str(files[0]))
    data = {"file": first, "copy": copies.get(first), "copies": copies, "warnings": warnings}
    emit(Reply(data, message=message or f"{first} has no conflict."), as_data)
