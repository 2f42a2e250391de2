"""Commands for weeding: the list of notes, and what needs a person."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, get_args

import click

from graphstore import InvalidInput, Store
from graphstore.cli.common import kinds_option, limit_option, tags_option, with_store
from graphstore.cli.output import Reply, block, bold, dim, mark, plain
from graphstore.project.results import REASONS, Concern, Entry, Reason
from graphstore.wording import count, shorten

_CHARACTERS = 300
_TO_SETTLE = """\
To leave some as they are: graphstore review --keep ID...
Or use forget, revise or remember --supersedes, or weed in the browser: graphstore browse"""


def _lines(entry: Entry, bullet: str = "-") -> Iterator[str]:
    fact = entry.fact
    text = ": ".join(filter(None, (fact.about, fact.title, shorten(fact.content, _CHARACTERS))))
    details = [
        *(fact.id, (fact.created_at or "")[:10], fact.kind, *(f"#{tag}" for tag in fact.tags)),
        *(state for state in ("pinned", "done", "transient") if getattr(fact, state)),
        entry.writers and f"by {' with '.join(entry.writers)}",
        entry.edited_at and f"(edited {entry.edited_at[:10]})",
    ]
    yield f"{bullet:>3} {mark(fact.place)}{block(text, '    ')}"
    yield f"    {dim(' '.join(str(each) for each in details if each))}"
    if fact.outdated:
        yield f"    {click.style(plain(fact.outdated), fg='yellow')}"


@click.command()
@kinds_option
@tags_option
@click.option("--author", metavar="NAME", help="Only by this person or program.")
@click.option("--scope", "--layer", "layer", metavar="NAME", help="Only in this scope.")
@click.option("--since", metavar="DATE", help="Only those written from this day on.")
@click.option("--until", metavar="DATE", help="Only those written up to the end of this day.")
@limit_option(help="Only the newest few.")
@with_store(scoped=True)
def notes(store: Store, limit: int | None, **filters: Any) -> Reply:
    """List notes with their dates and authors, newest first."""
    found = store.listing(**filters)
    shown = found[:limit]
    total = count(len(found), "note")
    said = f"{total}." if len(shown) == len(found) else f"These are {len(shown):,} of {total}."
    return Reply(shown, (line for entry in shown for line in _lines(entry)), said)


@click.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@click.option("--keep", is_flag=True, help="Take these ids out of the review, as they are.")
@click.option("--keep-all", is_flag=True, help="Keep all that there is, or all of --only.")
@click.option("--only", type=click.Choice(get_args(Reason)), help="Only one of its lists.")
@limit_option(default=20, help="The most to print of each list.")
@with_store(scoped=True)
def review(
    store: Store, ids: tuple[str, ...], keep: bool, keep_all: bool, only: str | None, limit: int
) -> Reply:
    """List what needs a person: outdated, rival, repeated and new notes."""
    if keep != bool(ids) or (keep and keep_all):
        raise InvalidInput("Give --keep with the ids to keep, or --keep-all with none.")
    found = [] if keep else [each for each in store.review() if only in (None, each.reason)]
    if not (keep or keep_all):
        said = _TO_SETTLE if found else "Nothing needs a review."
        return Reply(found, _report(found, limit), said)
    kept = store.keep(ids or [entry.fact.id for each in found for entry in each.entries])
    said = f"Kept {count(len(kept), 'note')}. `graphstore undo` takes that back."
    return Reply(kept, message=said if kept else "There was nothing to keep.")


def _report(concerns: list[Concern], limit: int) -> Iterator[str]:
    for reason, group in groupby(concerns, lambda each: each.reason):
        listed = list(group)
        title, advice = REASONS[reason]
        yield f"{bold(f'{title} ({len(listed):,})')}  {dim(advice)}"
        for concern in listed[:limit]:
            for place, entry in enumerate(concern.entries):
                yield from _lines(entry, "vs" if place and not concern.change else "-")
            if concern.change:
                yield f"    To bring it back: graphstore undo {concern.change}"
        if more := listed[limit:]:
            yield dim(
                f"  …and {len(more):,} more: graphstore review --only {reason} -n {len(listed)}"
            )
        yield ""
