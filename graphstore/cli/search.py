"""Searching, and turning embeddings on and off."""

import sys
from collections.abc import Iterator
from itertools import islice
from typing import Any

import click

from graphstore import Entity, InvalidInput, Scopes, Store
from graphstore.agents import meaning
from graphstore.cli.common import kinds_option, limit_option, tags_option, with_store
from graphstore.cli.output import Reply, block, dim, mark, marks, progress_bar, relation_lines, say
from graphstore.errors import quote
from graphstore.search import EntityHit, FactHit, SearchResult, matched_spans
from graphstore.search.results import SERVICE
from graphstore.wording import count

_NUMBER = click.FloatRange(0)


@click.command()
@click.argument("query", nargs=-1)
@limit_option(default=15, type=click.IntRange(0), help="The most entities.")
@click.option(
    "--facts", "facts_per_entity", default=5, type=click.IntRange(0), help="The most facts of each."
)
@click.option("-t", "--type", "types", multiple=True, help="Only entities of this type.")
@kinds_option
@tags_option
@click.option("--since", metavar="TIME", help="Only facts written from this date or time on.")
@click.option("--until", metavar="TIME", help="Only facts written up to this date or time.")
@click.option("--transient", is_flag=True, help="Include transient facts.")
@click.option("--bm25-weight", default=0.7, type=_NUMBER, help="What words count for.")
@click.option("--fuzzy-weight", default=0.3, type=_NUMBER, help="What misspelt words count for.")
@click.option("--min-score", default=0.1, type=_NUMBER, help="The least part of the best score.")
@click.option("--explain", is_flag=True, help="Show each signal's share of each score.")
@with_store(scoped=True, past=True)
def search(store: Store, query: tuple[str, ...], explain: bool, **options: Any) -> Reply:
    """Find entities and facts by words, a name or a question.

    With filters and no QUERY, list what passes them, newest first.
    """
    text = " ".join(query)
    filters = ("types", "kinds", "tags", "since", "until")
    if not query and not any(options[name] for name in filters):
        raise InvalidInput("Give a query, or a filter such as --since.")
    # An option that was not given is an empty tuple, which as a filter would pass nothing.
    result = store.search(text, **{name: value for name, value in options.items() if value != ()})
    say(*result.notices)
    message = "" if result.entities else "Nothing matches."
    return Reply(result, _lines(store, result, text, explain), message)


def _lines(store: Store, result: SearchResult, query: str, explain: bool) -> Iterator[str]:
    # Styles are dropped from a pipe, so only a terminal is worth the search for words.
    query = query if sys.stdout.isatty() else ""
    held: dict[str, list[FactHit]] = {}
    for each in result.facts:
        held.setdefault(each.fact.entity, []).append(each)
    through = iter(relation_lines(store, [r for hit in result.entities for r in hit.through]))
    for hit in result.entities:
        entity, facts = hit.entity, held.get(hit.entity.name, ())
        # A holder's label would only repeat the note.
        is_bare = bool(entity.note_id and len(facts) == 1 and not (hit.through or explain))
        if not is_bare:
            yield _heading(entity, query)
        yield from (f"  {dim('through')} {line}" for line in islice(through, len(hit.through)))
        if explain:
            yield f"  {_shares(hit)}"
        for each in facts:
            fact = each.excerpt
            details = f"{fact.id} {fact.citation or (fact.created_at or '')[:10]}".strip()
            under = f"{fact.title}: " if fact.title and (fact.citation or is_bare) else ""
            said = marks(fact) + _marked(under + fact.content, query)
            yield f"{'' if is_bare else '  '}- {said}  {dim(details)}"
            if explain:
                yield f"    {_shares(each)}"


def _heading(entity: Entity, query: str) -> str:
    name = mark(entity.layer) + _marked(entity.label, query, bold=True)
    heading = name + (dim(f" ({entity.type})") if entity.type else "")
    return f"{heading}: {_marked(entity.definition, query)}" if entity.definition else heading


def _marked(text: str, query: str, bold: bool = False) -> str:
    pieces = []
    done = 0
    for start, end in [*matched_spans(text, query), (len(text), len(text))]:
        before, word = block(text[done:start], "    "), block(text[start:end], "    ")
        pieces.append(click.style(before, bold=True) if bold and before else before)
        pieces.append(word and click.style(word, fg="yellow", bold=True))
        done = end
    return "".join(pieces)


def _shares(hit: EntityHit | FactHit) -> str:
    largest_first = sorted(hit.signals.items(), key=lambda item: -item[1])
    parts = (f"{name} {part / hit.score:.0%}" for name, part in largest_first)
    return dim(f"score {hit.score:.2f}: {', '.join(parts)}")


@click.command()
@click.option(
    "--model", metavar="NAME|FOLDER", help="A model on Hugging Face or at --url, or a folder."
)
@click.option("--url", help="An OpenAI-compatible service, such as http://localhost:11434/v1.")
@click.option("--off", is_flag=True, help="Delete the vectors, and search by words alone.")
@with_store(scoped=True)
def embed(store: Store, model: str | None, url: str | None, off: bool) -> Reply:
    """Turn on search by meaning, with a local model or a service.

    The model is downloaded if need be. A service gets every text and query from then on, and
    the key in GRAPHSTORE_EMBED_KEY. If this is interrupted, run it again to carry on.
    """
    if off:
        if model or url:
            raise InvalidInput("Give --model or --off, not both.")
        store.embed_off()
        return Reply({"model": None, "added": 0, "total": 0}, message="Embeddings are off.")
    with progress_bar("Embedding") as progress:
        done = store.embed(model, url=url, progress=progress)
    if isinstance(store, Scopes) and not (model or done.model.startswith(SERVICE)):
        meaning.choose()
    added = count(done.added, "text")
    return Reply(done, message=f"Embedded {added} with {quote(done.model)}; {done.total:,} in all.")
