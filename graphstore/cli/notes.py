"""Commands on notes, and on any fact by its id."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

import click

from graphstore import Fact, InvalidInput, NotFound, Remembered, Store
from graphstore.cli.common import (
    kinds_option,
    limit_option,
    scope_option,
    tags_option,
    text_argument,
    with_store,
)
from graphstore.cli.output import Reply, block, fact_line, marks, plain, relation_lines, say
from graphstore.errors import did_you_mean, quote
from graphstore.memory import briefing
from graphstore.memory.notes import KINDS, what_went_with
from graphstore.memory.remembering import Tier
from graphstore.naming import is_generated_id
from graphstore.records import MENTIONS, Scope, as_json

_LIKENESS = {"near_repeat": "nearly repeats", "contradiction": "may contradict", "near": "is near"}
_LIKE_AN_ID = re.compile(r"([a-z-]+:)?f[0-9]+|n(?=.*[0-9])[a-z0-9]{5,14}")

_kind = click.option("--kind", metavar="WORD", help=f"Any word, such as {', '.join(KINDS[:5])}.")
_tags = click.option("--tag", "tags", multiple=True, help="A tag. Give it again for more.")
_title = click.option("--title", help="A short heading for it.")
_source = click.option("--source", help="Where it comes from.")
_tier = click.option(
    "--tier",
    type=click.Choice(get_args(Tier)),
    help="A transient note is recalled only on request.",
)
_confidence = click.option("--confidence", type=float, help="From 0 to 1.")
_pin = click.option("--pin/--unpin", "pinned", default=None, help="Put it first in every briefing.")
_expires = click.option(
    "--expires",
    metavar="WHEN",
    help="Hide it from this date on, after 12h, 30d or 2w, or never.",
)


@click.command()
@click.argument("text")
@click.option("--about", metavar="NAME", help="The entity that it is about, created if need be.")
@_kind
@_tags
@_title
@_confidence
@_source
@click.option("--supersedes", metavar="ID", multiple=True, help="A fact that this replaces.")
@_pin
@_expires
@_tier
@scope_option(help="For the team (the default), you in this clone, or you everywhere.")
@with_store(creates=True, stores_text=True, scoped=True)
def remember(store: Store, text: str, **details: Any) -> Reply:
    """Save a note, and print its id. With - as TEXT, read standard input."""
    result = store.remember(text_argument(text), **details)
    return Reply(result, [plain(result.id)], "\n".join(_remarks(store, result)))


def _remarks(store: Store, result: Remembered) -> Iterator[str]:
    if not result.created:
        yield "That was already stored."
    if result.layer:
        yield f"It is {result.layer}: only you see it."
    if result.tier == "transient":
        yield "It is transient: only `recall --transient` finds it."
    yield from result.notices
    if result.near_names:
        yield f"Created the entity {quote(result.entity)}{did_you_mean(result.near_names)}"
    yield from (f"Superseded {fact_id}." for fact_id in result.superseded)
    stated = [relation for relation in result.relations if relation.type != MENTIONS]
    yield from (f"Related: {click.unstyle(line)}" for line in relation_lines(store, stated))
    for fact, reason in result.similar:
        advice = f"to replace that, add --supersedes {fact.id}"
        said = click.unstyle(marks(fact)) + quote(fact.content)
        yield f"It {_LIKENESS[reason]} {said}; {advice}."


@click.command()
@click.argument("query", nargs=-1)
@limit_option(default=10, help="The most facts.")
@click.option("--about", metavar="NAME", help="Only the facts of this entity.")
@kinds_option
@tags_option
@click.option("--file", type=click.Path(), help="List instead the notes about this file.")
@click.option("--transient", is_flag=True, help="Include transient notes.")
@click.option(
    "--chain", metavar="ID", help="Show instead what a fact replaced, and what replaced it."
)
@with_store(scoped=True, past=True)
def recall(
    store: Store,
    query: tuple[str, ...],
    limit: int,
    about: str | None,
    kinds: tuple[str, ...],
    tags: tuple[str, ...],
    file: str | None,
    transient: bool,
    chain: str | None,
) -> Reply:
    """List the facts that best answer a query."""
    if chain:
        facts = store.chain(chain)
        return Reply(facts, map(fact_line, facts))
    if file:
        facts = store.notes_about(Path(file).absolute(), limit=limit)
        lines = (block(briefing.fact_line(fact)) for fact in facts)
        return Reply(facts, lines, "" if facts else "Nothing found.")
    if not (query or about or kinds or tags):
        raise InvalidInput("Give a query, or --about, --file, --kind or --tag.")
    hits = store.recall(
        " ".join(query),
        limit=limit,
        about=about,
        kinds=kinds or None,
        tags=tags or None,
        transient=transient,
    )
    say(*hits.notices)
    data = [as_json(hit.fact) | {"score": hit.score, "passage": hit.passage} for hit in hits]
    return Reply(
        data,
        (block(briefing.fact_line(hit.excerpt)) for hit in hits),
        "" if hits else "Nothing found.",
    )


@click.command()
@click.argument("ids", metavar="ID... [TEXT]", nargs=-1, required=True)
@click.option("--about", metavar="NAME", help='Move it to this entity; "" makes it stand alone.')
@_kind
@_tags
@_title
@_confidence
@_source
@_pin
@_expires
@click.option("--done/--not-done", default=None, help="A goal that is done leaves the briefing.")
@click.option("--keep", is_flag=True, help='It still holds, so clear "may be outdated".')
@_tier
@scope_option(help="Move it to this scope.")
@with_store(stores_text=True, scoped=True)
def revise(store: Store, ids: tuple[str, ...], tags: tuple[str, ...], **details: Any) -> Reply:
    """Correct facts in place, by their ids, or move notes to another scope.

    TEXT goes with one id. With - as TEXT, read standard input.
    """
    if len(ids) == 2 and not _is_id(store, ids[1]):
        details["content"] = text_argument(ids[1])
        ids = ids[:1]
    before = {fact.id: fact for fact in map(store.fact, ids)}
    after = store.revise_many(before, details | {"tags": tags or None})
    pairs = zip(before.values(), after, strict=True)
    said = "\n".join(_revised(store, was, fact, details["scope"]) for was, fact in pairs)
    return Reply(after if len(ids) > 1 else after[0], message=said)


def _is_id(store: Store, text: str) -> bool:
    """A mistyped id must not become a note's text."""
    with suppress(NotFound, InvalidInput):
        return bool(is_generated_id(text) or _LIKE_AN_ID.fullmatch(text) or store.fact(text))
    return False


def _revised(store: Store, was: Fact, fact: Fact, scope: str | None) -> str:
    if not scope or was.layer == fact.layer:
        return f"Revised {fact.id}."
    said = " ".join([f"{fact.id} is now in the {scope} scope.", *what_went_with(fact)])
    if (
        fact.layer
        and was.layer not in get_args(Scope)
        and store.location
        and store.location.project
    ):
        said += " It is erased from the project, but stays in any commit that has it."
    return said


@click.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@with_store(scoped=True)
def forget(store: Store, ids: tuple[str, ...]) -> Reply:
    """Delete facts by their ids."""
    facts = store.forget_many(ids)
    said = "\n".join(f"Forgot {quote(fact.content)}." for fact in facts)
    way_back = f"`graphstore undo` brings {'them' if len(facts) > 1 else 'it'} back."
    return Reply(facts if len(ids) > 1 else facts[0], message=f"{said} {way_back}")
