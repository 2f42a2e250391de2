"""The briefing, and the core memory that opens it."""

from typing import Any

import click

from graphstore import Store
from graphstore.cli.common import limit_option, text_argument, with_store
from graphstore.cli.output import Reply, block, say
from graphstore.memory.briefing import MAX_BYTES, SECTIONS, TASK_KINDS, SectionName


@click.command()
@click.argument("query", nargs=-1)
@click.option("--about", metavar="NAME", help="Only the facts of this entity.")
@click.option("--task-type", type=click.Choice(list(TASK_KINDS)), default="general")
@click.option("--max-bytes", default=MAX_BYTES, type=click.IntRange(1), show_default=True)
@click.option(
    "--section", "sections", multiple=True, type=click.Choice(SECTIONS), help="Only this."
)
@limit_option(default=20, help="The most facts for a query.")
@with_store(scoped=True)
def context(
    store: Store,
    query: tuple[str, ...],
    max_bytes: int,
    sections: tuple[SectionName, ...],
    **options: Any,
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
    say(*result.notices)
    return Reply(result, [result.text], "" if result.sections else "Nothing to brief on.")


@click.command()
@click.argument("text", required=False)
@click.option("--edit", is_flag=True, help="Open it in your editor.")
@click.option("--append", is_flag=True, help="Add TEXT at the end, instead of replacing it.")
@with_store(creates=lambda given: bool(given["text"] or given["edit"]), stores_text=True)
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
        notices = store.set_core(store.core() + text if append else text)
    return Reply({"content": store.core()}, message=" ".join(["Saved core memory.", *notices]))
