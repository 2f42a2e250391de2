"""Commands on the change log."""

import sys
from collections.abc import Iterator

import click

from graphstore import Change, Difference, NotFound, Purged, Store
from graphstore.cli.common import limit_option, text_argument, with_store
from graphstore.cli.output import Reply, bold, dim, plain, say
from graphstore.errors import quote
from graphstore.records import as_json
from graphstore.wording import count

_DETAILS_IN_A_LIST = 5


def _change_line(change: Change) -> str:
    when = dim(f"{change.at[:19]}Z")
    return f"{bold(str(change.ref))}  {when}  {plain(change.actor)}  {plain(change.headline)}"


def _difference_lines(differences: list[Difference], indent: str = "") -> Iterator[str]:
    for what, before, after in (each.excerpt(200) for each in differences):
        for sign, colour, text in (("-", "red", before), ("+", "green", after)):
            if text is not None:
                yield indent + click.style(f"{sign} {what} {plain(text)}", fg=colour)


@click.command()
@click.argument("entity", required=False)
@limit_option(default=20, help="The most changes.")
@click.option("--change", metavar="ID", help="Show all that one change did.")
@with_store(scoped=True)
def log(store: Store, entity: str | None, limit: int, change: str | None) -> Reply:
    """Show who changed what and when: everything, or one entity."""
    if change is not None:
        differences = store.details(change)
        return Reply(differences, _difference_lines(differences))
    data, lines = [], []
    with store.reading():
        for each in store.log(entity, limit=limit):
            details = store.details(each.ref, limit=_DETAILS_IN_A_LIST + 1)
            shown, more = details[:_DETAILS_IN_A_LIST], len(details) > _DETAILS_IN_A_LIST
            data.append(as_json(each) | {"details": shown, "more_details": more})
            lines += [_change_line(each), *_difference_lines(shown, "    ")]
            if more:
                lines.append(dim(f"    …and more: graphstore log --change {each.ref}"))
    return Reply(data, lines, "" if data else "No changes.")


@click.command()
@click.argument("change", required=False)
@with_store(scoped=True)
def undo(store: Store, change: str | None) -> Reply:
    """Reverse the last change, or the one with this id, such as 14 or private:14.

    What a pull or an edit of the mirror brought in is undone only by its id.
    Run it again to go further back. To redo, undo the undo by its id.
    """
    undone = store.undo(change)
    try:
        first = store.details(undone.ref, limit=1)
    except NotFound:  # Undoing a move to a wider scope erases it there.
        first = []
    what = _difference_lines([Difference(d.what, d.after, d.before) for d in first], "    ")
    done = f"Undid change {undone.ref} ({undone.headline})."
    return Reply(undone, message="\n".join([done, *map(click.unstyle, what)]))


@click.group()
def snapshot() -> None:
    """Name points in history, compare them and go back to them."""


@snapshot.command("create")
@click.argument("name", required=False)
@with_store()
def create_snapshot(store: Store, name: str | None) -> Reply:
    """Name the present state, by default with the time."""
    created = store.snapshot(name)
    return Reply(created, [plain(str(created.snapshot))])


@snapshot.command("list")
@with_store()
def list_snapshots(store: Store) -> Reply:
    """List the snapshots, oldest first."""
    found = store.snapshots()
    lines = (
        f"{bold(str(each.snapshot))}  {dim(f'{each.at[:19]}Z {each.actor}')}" for each in found
    )
    return Reply(found, lines, "" if found else "No snapshots.")


@snapshot.command("diff")
@click.argument("name")
@click.argument("other", required=False)
@with_store()
def diff_snapshots(store: Store, name: str, other: str | None) -> Reply:
    """Compare a snapshot with another, or with the present."""
    differences = store.diff(name, other)
    return Reply(
        differences, _difference_lines(differences), "" if differences else "No differences."
    )


@snapshot.command("restore")
@click.argument("name")
@with_store()
def restore_snapshot(store: Store, name: str) -> Reply:
    """Put everything back as it was. `undo` reverses this."""
    store.restore(name)
    return Reply({"restored": name}, message=f"Restored {quote(name)}.")


@snapshot.command("delete")
@click.argument("name")
@with_store()
def delete_snapshot(store: Store, name: str) -> Reply:
    """Forget a snapshot, so that `prune` can pass it."""
    store.delete_snapshot(name)
    return Reply({"deleted": name}, message=f"Deleted the snapshot {quote(name)}.")


@click.command()
@click.option(
    "--keep", default=1000, type=click.IntRange(0), show_default=True, help="Changes to keep."
)
@click.option("--before", metavar="TIME", help="Also keep every change from this time on.")
@with_store()
def prune(store: Store, keep: int, before: str | None) -> Reply:
    """Forget old changes, up to the oldest snapshot at most."""
    pruned = store.prune(keep=keep, before=before)
    return Reply({"pruned": pruned}, message=f"Pruned {count(pruned, 'change')}.")


@click.command()
@click.argument("text")
@click.option("--dry-run", is_flag=True, help="Only show what would go.")
@click.option("--inside-words", is_flag=True, help="Also where it is part of a longer word.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
@with_store(scoped=True)
def purge(store: Store, text: str, dry_run: bool, inside_words: bool, yes: bool) -> Reply:
    """Erase a text for good, from every scope, their history and their files.

    With - as TEXT it is read from standard input, and so stays out of your shell's history.
    """
    text = text_argument(text)
    if dry_run or (not yes and sys.stdin.isatty()):
        found = store.purge(text, apply=False, inside_words=inside_words)
        places = f"It is in {count(found.rows, 'row')} and {count(found.images, 'past version')}."
        preview = "\n".join([*_purged_lines(found), places])
        if dry_run:
            return Reply(found, message=preview)
        say(preview)
        click.confirm("Erase it for good?", abort=True, err=True)
    result = store.purge(text, inside_words=inside_words)
    erased = f"Erased it from {count(result.rows, 'row')} and from the history."
    if not (result.rows or result.images):
        erased = (
            "Nothing was erased." if result.inside_words else "The store did not hold that text."
        )
    outcome = f"{erased} Out of reach: {'; '.join(result.out_of_reach)}."
    return Reply(result, message="\n".join([*_purged_lines(result), outcome]))


def _purged_lines(purged: Purged) -> Iterator[str]:
    yield from (f"  {plain(place)}" for place in purged.places)
    if more := purged.rows - len(purged.places):
        yield f"  …and {more:,} more"
    if purged.inside_words:
        places = count(purged.inside_words, "place")
        yield f"It stays inside a longer word in {places}; --inside-words erases those too."
