"""What every command that works on a store shares: finding it, opening it and replying."""

import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial, wraps
from typing import Any, get_args

import click

from graphstore import InvalidInput, Scopes, Store, limits
from graphstore.agents import meaning
from graphstore.cli.output import Reply, emit, say
from graphstore.location import Location, locate
from graphstore.records import Scope
from graphstore.scopes import open_memory

_AGENTS_SHELLS = {
    "CLAUDE_CODE_CHILD_SESSION": "claude-code",
    "CODEX_THREAD_ID": "codex",
    "COPILOT_CLI": "copilot",
    "CURSOR_AGENT": "cursor",
    "GEMINI_CLI": "gemini",
    "OPENCODE_PID": "opencode",
}
"""What each coding agent sets for the commands that it runs, so that a review lists its notes."""

db_option = click.option("--db", metavar="PATH", help="The store (or set GRAPHSTORE_DB).")
json_option = click.option("--json", "as_data", is_flag=True, help="Print the result as JSON.")
kinds_option = click.option(
    "--kind", "kinds", multiple=True, metavar="WORD", help="Only this kind."
)
tags_option = click.option("--tag", "tags", multiple=True, help="Only notes with this tag.")
scope_option = partial(click.option, "--scope", type=click.Choice(get_args(Scope)))
limit_option = partial(
    click.option, "-n", "--limit", type=click.IntRange(1), metavar="N", show_default=True
)
_as_of_option = click.option(
    "--as-of", metavar="TIME", help="Read the memory as it was at this date or time."
)
_secrets_option = click.option(
    "--allow-secrets", is_flag=True, help="Store text that looks like a credential."
)


class UserPath(click.Path):
    """Takes `~` for the home folder, since the shells of Windows pass it on as it is."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(os.path.expanduser(value), param, ctx)  # noqa: PTH111


def find_store(db: str | None, tools: str | None = None) -> Location:
    """`db` is the command's own --db, which wins over what is given before the command."""
    before = click.get_current_context().find_root().params
    return locate(db or before["db"], tools=tools, project=before["project"])


def text_argument(text: str) -> str:
    """The argument, or all of standard input if it is "-"."""
    if text != "-":
        return text
    data = sys.stdin.buffer.read(4 * limits.TEXT_CHARACTERS + 4)
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        raise InvalidInput("Standard input is not UTF-8 or UTF-16 text.") from None


@contextmanager
def opened_store(
    db: str | None, *, creates: bool = False, scoped: bool = False, **options: Any
) -> Iterator[Store]:
    """The command's store. Its notices are printed at the end, even after an error."""
    location = find_store(db)
    opener = open_memory if scoped else Store
    actor = next((agent for sign, agent in _AGENTS_SHELLS.items() if os.getenv(sign)), "cli")
    create = creates or not location.named
    with _with_notices(opener(location, create=create, actor=actor, **options)) as store:
        if isinstance(store, Scopes):
            meaning.follow(store)
        yield store


@contextmanager
def _with_notices(store: Store) -> Iterator[Store]:
    """At the end, its notices are printed and it is closed."""
    with store:
        try:
            yield store
        finally:
            say(*store.take_notices())


def _as_of(store: Store, when: str | None) -> AbstractContextManager[Store]:
    return nullcontext(store) if when is None else _with_notices(store.as_of(when))


def with_store(
    *,
    creates: bool | Callable[[dict[str, Any]], bool] = False,
    stores_text: bool = False,
    scoped: bool = False,
    past: bool = False,
) -> Callable[[Callable[..., Reply]], Callable[..., None]]:
    """Add --db and --json to a command, pass it the open store, and print its Reply.

    Only a command that `creates`, always or given its arguments, makes a store at a path
    that the user named. One that `stores_text` gets --allow-secrets. One that is `scoped` also
    sees private and personal memory, unless the user named a store. One that can read the
    `past` gets --as-of.
    """

    def decorate(command: Callable[..., Reply]) -> Callable[..., None]:
        @wraps(command)
        def run(db: str | None, as_data: bool, allow_secrets: bool = False, **rest: Any) -> None:
            create = creates(rest) if callable(creates) else creates
            with (
                opened_store(db, creates=create, scoped=scoped, allow_secrets=allow_secrets) as now,
                _as_of(now, rest.pop("as_of", None)) as store,
            ):
                reply = command(store, **rest)
                store.flush()
                emit(reply, as_data)
            click.get_current_context().exit(reply.status)

        dated = _as_of_option(run) if past else run
        return db_option(json_option(_secrets_option(dated) if stores_text else dated))

    return decorate
