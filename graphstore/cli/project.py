"""Commands for a project's `.graphstore/` folder and its life in git."""

from pathlib import Path

import click

from graphstore import Store
from graphstore.cli.common import db_option, find_store, json_option
from graphstore.cli.output import Reply, emit, say
from graphstore.errors import InvalidInput
from graphstore.store.files import init_project

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.argument(
    "folder", default=".", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@json_option
def init(folder: Path, as_data: bool) -> None:
    """Give a project its own memory, to commit with its code.

    Makes .graphstore/ in FOLDER and registers the git merge driver. Run it again in each clone.
    """
    location, created, notices = init_project(folder)
    with Store(location, actor="cli") as store:
        store.info()  # In a clone, the first call restores the database from the committed text.
        notices += store.take_notices()
    for notice in notices:
        say(notice)
    home = location.database.parent
    message = f"Set up {home}; commit it." if created else f"{home} is set up."
    data = {"folder": str(home), "created": list(map(str, created)), "notices": notices}
    emit(Reply(data, message=message), as_data)


@click.command()
@click.argument("file", required=False, type=_FILE)
@db_option
@json_option
def repair(file: Path | None, db: str | None, as_data: bool) -> None:
    """Merge both sides of a memory file that has git conflict markers.

    FILE is the store's mirror, unless you name another. A copy of it is kept.
    """
    from graphstore.sync import conflicts

    if not (file := file or find_store(db).mirror):
        raise InvalidInput("This store has no mirror; name the file to repair.")
    copy, warnings = conflicts.repair(file)
    for warning in warnings:
        say(warning)
    done = f"Repaired {file}, and kept a copy as {copy}; if git is mid-merge, `git add` it."
    data = {"file": str(file), "copy": copy and str(copy), "warnings": warnings}
    emit(Reply(data, message=done if copy else f"{file} has no conflict markers."), as_data)


@click.command("merge-driver", hidden=True)
@click.argument("base", type=_FILE)
@click.argument("ours", type=_FILE)
@click.argument("theirs", type=_FILE)
def merge_driver(base: Path, ours: Path, theirs: Path) -> None:
    """Merge three versions of a memory file into OURS. Git runs this."""
    from graphstore.sync import conflicts

    conflicts.drive(base, ours, theirs)
