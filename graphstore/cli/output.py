"""Data goes to stdout and messages to stderr. Stored text never controls the terminal."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import click

from graphstore import Fact, Relation, Store, as_json
from graphstore.secrets import redact

_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class Reply(NamedTuple):
    """A command's result: `data` for `--json`, or else `lines` and then `message`."""

    data: Any
    lines: Iterable[str] = ()
    message: str = ""
    status: int = 0


def emit(reply: Reply, as_data: bool) -> None:
    if as_data:
        click.echo(json.dumps(as_json(reply.data), ensure_ascii=False))
        return
    if text := "\n".join(reply.lines):
        click.echo(text)
    if reply.message:
        say(reply.message)


def say(*messages: str) -> None:
    for message in messages:
        click.echo(block(redact(message)), err=True)


@contextmanager
def progress_bar(label: str, share: float = 1) -> Iterator[Callable[[int, int], None]]:
    """In a terminal. What is reported fills a `share` of it, and the rest is for finishing."""
    hidden = not sys.stderr.isatty()
    with click.progressbar(length=100, label=label, file=sys.stderr, hidden=hidden) as bar:
        yield lambda done, of: bar.update(max(int(100 * share * done / max(of, 1)) - bar.pos, 0))
        bar.update(100 - bar.pos)


def plain(text: str) -> str:
    """Text on one line, with control characters shown as escapes."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def block(text: str, indent: str = "") -> str:
    """Like `plain`, but line breaks stay."""
    return f"\n{indent}".join(map(plain, text.replace("\r\n", "\n").split("\n")))


def bold(text: str) -> str:
    return click.style(plain(text), bold=True)


def dim(text: str) -> str:
    return click.style(plain(text), dim=True)


def mark(place: str | None) -> str:
    """What stands before anything that is not the main store's."""
    return click.style(f"({plain(place)}) ", fg="magenta") if place else ""


def marks(fact: Fact) -> str:
    caveat = click.style(f"({plain(fact.caveat)}) ", fg="yellow") if fact.caveat else ""
    return mark(fact.place) + caveat


def fact_line(fact: Fact) -> str:
    details = [
        fact.id,
        (fact.created_at or "")[:10],
        fact.citation or fact.role,
        fact.kind,
        "pinned" * fact.pinned,
        "done" * fact.done,
        fact.expires_at and f"until {fact.expires_at[:10]}",
        *(f"#{tag}" for tag in fact.tags),
    ]
    if fact.superseded_at:
        by = f" by {fact.superseded_by}" if fact.superseded_by else ""
        details.append(f"(superseded{by})")
    text = f"{fact.title}: {fact.content}" if fact.title else fact.content
    return f"  - {marks(fact)}{block(text, '    ')}  {dim(' '.join(filter(None, details)))}"


def relation_lines(store: Store, relations: Sequence[Relation]) -> list[str]:
    label = store.labels(end for each in relations for end in (each.source, each.target))
    return [
        mark(each.layer)
        + f"{plain(label[each.source])} {dim(f'-{each.type}->')} {plain(label[each.target])}"
        for each in relations
    ]
