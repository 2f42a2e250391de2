"""Commands for agent memory: notes, the briefing, core memory and conversations."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from graphstore import InvalidInput, Remembered, Store
from graphstore.cli.common import text_argument, with_store
from graphstore.cli.output import Reply, block, bold, dim, fact_line, plain, relation_line, say
from graphstore.errors import quote
from graphstore.memory import briefing
from graphstore.memory.briefing import MAX_BYTES, SECTIONS, TASK_KINDS
from graphstore.memory.conversations import ROLES
from graphstore.memory.notes import KINDS
from graphstore.naming import DEFAULT_CONVERSATION
from graphstore.records import CONVERSATION_TYPE, Fact, as_json
from graphstore.wording import count

if TYPE_CHECKING:
    from graphstore.memory.consolidation import Consolidation

_DUPLICATES_SHOWN = 50

_kind = click.option("--kind", type=click.Choice(KINDS))
_tags = click.option("--tag", "tags", multiple=True, help="A tag. Give it again for more.")
_title = click.option("--title")
_confidence = click.option("--confidence", type=float, help="From 0 to 1.")


@click.command()
@click.argument("text")
@click.option("--about", metavar="NAME", help="The entity that it is about, created if need be.")
@_kind
@_tags
@_title
@_confidence
@click.option("--source", help="Where it comes from.")
@click.option("--supersedes", metavar="ID", multiple=True, help="A fact that this replaces.")
@click.option("--tier", type=click.Choice(["durable", "transient"]), help="Override the tier.")
@with_store(creates=True, stores_text=True)
def remember(store: Store, text: str, **details: Any) -> Reply:
    """Save a note, and print its id. With - as TEXT, read standard input."""
    result = store.remember(text_argument(text), **details)
    return Reply(result, [plain(result.id)], "\n".join(_remarks(result)))


def _remarks(result: Remembered) -> Iterator[str]:
    if not result.created:
        yield "That was already stored."
    if result.tier == "transient":
        yield f"It is transient ({result.tier_reason}): only `recall --transient` finds it."
    if result.near_names:
        near = " or ".join(map(quote, result.near_names))
        yield f"Created the entity {quote(result.entity)}; did you mean {near}?"
    yield from (f"Superseded {fact_id}." for fact_id in result.superseded)
    yield from (f"Related: {r.source} {r.type} {r.target}" for r in result.relations)
    for fact, reason in result.similar:
        verb = "nearly repeats" if reason == "near_repeat" else "may contradict"
        yield f"It {verb} {quote(fact.content)}; to replace that, add --supersedes {fact.id}."


@click.command()
@click.argument("query", nargs=-1)
@click.option("-n", "--limit", default=10, type=click.IntRange(1), show_default=True)
@click.option("--kind", "kinds", multiple=True, type=click.Choice(KINDS), help="Only this kind.")
@click.option("--tag", "tags", multiple=True, help="Only notes with this tag.")
@click.option("--transient", is_flag=True, help="Include transient notes.")
@click.option(
    "--chain", metavar="ID", help="Show instead what a fact replaced, and what replaced it."
)
@with_store()
def recall(
    store: Store,
    query: tuple[str, ...],
    limit: int,
    kinds: tuple[str, ...],
    tags: tuple[str, ...],
    transient: bool,
    chain: str | None,
) -> Reply:
    """List the facts that best answer a query."""
    if chain:
        facts = store.chain(chain)
        return Reply(facts, map(fact_line, facts))
    if not (query or kinds or tags):
        raise InvalidInput("Give a query, a --kind or a --tag.")
    hits = store.recall(
        " ".join(query), limit=limit, kinds=kinds or None, tags=tags or None, transient=transient
    )
    data = [as_json(hit.fact) | {"score": hit.score} for hit in hits]
    return Reply(
        data,
        (block(briefing.fact_line(hit.fact)) for hit in hits),
        "" if hits else "Nothing found.",
    )


@click.command()
@click.argument("id")
@click.argument("text", required=False)
@_kind
@_tags
@_title
@_confidence
@with_store(stores_text=True)
def revise(store: Store, id: str, text: str | None, tags: tuple[str, ...], **details: Any) -> Reply:
    """Correct a fact in place, by its id."""
    fact = store.revise(id, text and text_argument(text), tags=tags or None, **details)
    return Reply(fact, message=f"Revised {fact.id}.")


@click.command()
@click.argument("id")
@with_store()
def forget(store: Store, id: str) -> Reply:
    """Delete a fact by its id."""
    fact = store.forget(id)
    return Reply(fact, message=f"Forgot {quote(fact.content)}. `graphstore undo` brings it back.")


@click.command()
@click.argument("query", nargs=-1)
@click.option("--task-type", type=click.Choice(list(TASK_KINDS)), default="general")
@click.option("--max-bytes", default=MAX_BYTES, type=click.IntRange(1), show_default=True)
@click.option(
    "--section", "sections", multiple=True, type=click.Choice(SECTIONS), help="Only this."
)
@click.option(
    "-n", "--limit", default=20, type=click.IntRange(1), help="The most facts for a query."
)
@with_store()
def context(
    store: Store, query: tuple[str, ...], max_bytes: int, sections: tuple[str, ...], **options: Any
) -> Reply:
    """Print a briefing on a query, or else the standing notes."""
    # The final newline counts too.
    result = store.context(
        " ".join(query),
        max_bytes=max_bytes - 1,
        sections=sections or SECTIONS,
        escape=block,
        **options,
    )
    for notice in result.notices:
        say(notice)
    return Reply(result, [result.text], "" if result.sections else "Nothing to brief on.")


@click.command()
@click.argument("text", required=False)
@click.option("--edit", is_flag=True, help="Open it in your editor.")
@click.option("--append", is_flag=True, help="Add TEXT at the end, instead of replacing it.")
@with_store(stores_text=True)
def core(store: Store, text: str | None, edit: bool, append: bool) -> Reply:
    """Print core memory, or replace it with TEXT (- reads standard input).

    Core memory is a Markdown text that opens every briefing.
    """
    text = click.edit(store.core(), extension=".md") if edit else text and text_argument(text)
    if text is None:
        content = store.core()
        return Reply(
            {"content": content},
            [block(content.rstrip())],
            "" if content else "Core memory is empty.",
        )
    with store.transaction("set_core"):
        store.set_core(store.core() + text if append else text)
    return Reply({"content": store.core()}, message="Saved core memory.")


@click.group()
def conversation() -> None:
    """Append to, list and search conversations."""


@conversation.command("append")
@click.argument("role", type=click.Choice(ROLES))
@click.argument("text")
@click.option("--to", default=DEFAULT_CONVERSATION, show_default=True, help="The conversation.")
@with_store(creates=True, stores_text=True)
def append_turn(store: Store, role: str, text: str, to: str) -> Reply:
    """Add a turn. With - as TEXT, read standard input."""
    turn = store.append_turn(role, text_argument(text), conversation=to)
    return Reply(turn, message=f"Added a turn to {quote(to)}.")


@conversation.command("list")
@click.argument("name", required=False)
@with_store()
def list_conversations(store: Store, name: str | None) -> Reply:
    """List the conversations, or the turns of one."""
    if name is not None:
        turns = store.turns(name)
        return Reply(turns, map(_turn_line, turns))
    lengths = store.conversations()
    return Reply(lengths, (f"{bold(n)}  {dim(count(size, 'turn'))}" for n, size in lengths.items()))


@conversation.command("search")
@click.argument("query", nargs=-1, required=True)
@click.option("-n", "--limit", default=10, type=click.IntRange(1), show_default=True)
@with_store()
def search_conversations(store: Store, query: tuple[str, ...], limit: int) -> Reply:
    """Find turns in any conversation."""
    turns = [
        hit.fact for hit in store.recall(" ".join(query), limit=limit, types=[CONVERSATION_TYPE])
    ]
    return Reply(turns, (f"{dim(turn.entity)}  {_turn_line(turn)}" for turn in turns))


def _turn_line(turn: Fact) -> str:
    return (f"{bold(turn.role)}: " if turn.role else "") + block(turn.content, "  ")


@click.command()
@click.option("--apply", is_flag=True, help="Make the changes. Without it, only show them.")
@with_store()
def consolidate(store: Store, apply: bool) -> Reply:
    """Merge duplicate entities and retire what is superseded."""
    result = store.consolidate(apply=apply)
    if not result.changes_anything:
        message = "Nothing to merge or retire."
    elif apply:
        message = "Done. `graphstore undo` reverses it."
    else:
        message = "Nothing has changed yet: run it again with --apply."
    return Reply(result, _plan_lines(result), message)


def _plan_lines(plan: "Consolidation") -> Iterator[str]:
    yield from (f"merge      {bold(p.name)} into {bold(p.into)}" for p in plan.merges)
    yield from (f"deprecate  {bold(name)}" for name in plan.retired_entities)
    yield from (f"retire     {relation_line(relation)}" for relation in plan.retired_relations)
    yield from (f"supersede  {plain(note.content)}" for note in plan.superseded_notes)
    for pair in plan.possible_duplicates[:_DUPLICATES_SHOWN]:
        yield f"check      {bold(pair.name)} and {bold(pair.into)}  {dim(pair.reason)}"
    if (more := len(plan.possible_duplicates) - _DUPLICATES_SHOWN) > 0:
        yield dim(f"…and {count(more, 'more pair')} to check, which --json lists")
