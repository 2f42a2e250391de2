"""Commands on conversations."""

import click

from graphstore import InvalidInput, Scopes, Store
from graphstore.cli.common import limit_option, scope_option, text_argument, with_store
from graphstore.cli.output import Reply, block, bold, dim, mark
from graphstore.errors import quote
from graphstore.memory.conversations import ROLES, Role
from graphstore.naming import DEFAULT_CONVERSATION
from graphstore.records import CONVERSATION_TYPE, Fact, Scope
from graphstore.wording import count


@click.group()
def conversation() -> None:
    """Append to, list, search and remove conversations."""


@conversation.command("append")
@click.argument("role", type=click.Choice(ROLES))
@click.argument("text")
@click.option("--to", default=DEFAULT_CONVERSATION, show_default=True, help="The conversation.")
@scope_option(help="In a project the default is private; project commits it for the team.")
@with_store(creates=True, stores_text=True, scoped=True)
def append_turn(store: Store, role: Role, text: str, to: str, scope: Scope | None) -> Reply:
    """Add a turn. With - as TEXT, read standard input."""
    turn = store.append_turn(role, text_argument(text), conversation=to, scope=scope)
    where = f" in your {turn.layer} memory" if turn.layer else ""
    masked = ", with what looks like a secret masked" if "masked" in turn.extra else ""
    return Reply(turn, message=f"Added a turn to {quote(to)}{where}{masked}.")


@conversation.command("list")
@click.argument("name", required=False)
@with_store(scoped=True)
def list_conversations(store: Store, name: str | None) -> Reply:
    """List the conversations, or the turns of one."""
    if name is not None:
        turns = store.turns(name)
        return Reply(turns, (mark(turn.place) + _turn_line(turn) for turn in turns))
    lengths = store.conversations()
    lines = (f"{bold(name)}  {dim(count(size, 'turn'))}" for name, size in lengths.items())
    return Reply(lengths, lines, "" if lengths else "No conversations.")


@conversation.command("search")
@click.argument("query", nargs=-1, required=True)
@limit_option(default=10, help="The most turns.")
@with_store(scoped=True)
def search_conversations(store: Store, query: tuple[str, ...], limit: int) -> Reply:
    """Find turns in any conversation."""
    turns = [
        hit.fact for hit in store.recall(" ".join(query), limit=limit, types=[CONVERSATION_TYPE])
    ]
    lines = (f"{mark(turn.place)}{dim(turn.entity)}  {_turn_line(turn)}" for turn in turns)
    return Reply(turns, lines, "" if turns else "Nothing found.")


@conversation.command("rm")
@click.argument("name")
@with_store(scoped=True)
def remove_conversation(store: Store, name: str) -> Reply:
    """Delete a conversation from every scope. A captured session is erased for good."""
    if store.entity(name, facts=False).type != CONVERSATION_TYPE:
        raise InvalidInput(f"{quote(name)} is not a conversation.")
    if isinstance(store, Scopes):
        store.delete_conversation(name)
    else:
        store.delete(name)
    return Reply({"deleted": name}, message=f"Deleted {quote(name)}.")


def _turn_line(turn: Fact) -> str:
    return (f"{bold(turn.role)}: " if turn.role else "") + block(turn.content, "  ")
