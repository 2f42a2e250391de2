"""Commands on the store as a whole: looking it over, tidying it and copying it."""

from collections.abc import Iterator

import click

from graphstore import Consolidation, Info, Scopes, Store
from graphstore.cli.common import with_store
from graphstore.cli.output import Reply, bold, dim, plain, relation_lines
from graphstore.wording import count

_TYPES_SHOWN = 10
_DUPLICATES_SHOWN = 50


@click.command()
@with_store(scoped=True)
def info(store: Store) -> Reply:
    """Say which store is in use, why, and what it holds."""
    found = store.info()
    commonest = list(found.types.items())[:_TYPES_SHOWN]
    rows = {
        "store": f"{found.path} ({found.reason})",
        "files" if store.location and store.location.project else "mirror": found.mirror,
        "size": f"{found.bytes / 1e6:.1f} MB",
        **{name: f"{number:,}" for name, number in found.counts.items()},
        "types": ", ".join(f"{name or '(none)'} {number:,}" for name, number in commonest),
        **{name: _scope_line(each) for name, each in found.scopes.items()},
    }
    width = max(map(len, rows))
    return Reply(
        found, (f"{dim(n.ljust(width))} {plain(text)}" for n, text in rows.items() if text)
    )


def _scope_line(scope: Info) -> str:
    facts = scope.counts.get("facts")
    return f"{count(facts, 'fact') if facts else 'nothing'} in {scope.path} ({scope.reason})"


@click.command()
@click.argument("file")
@click.option("--overwrite", is_flag=True, help="Replace FILE if it exists.")
@with_store()
def backup(store: Store, file: str, overwrite: bool) -> Reply:
    """Copy the store, with its history, while it is in use."""
    store.backup(file, overwrite=overwrite)
    return Reply({"path": file}, message=f"Backed up to {file}.")


@click.command()
@click.option("--fix", is_flag=True, help="Rebuild all derived data.")
@with_store(scoped=True)
def doctor(store: Store, fix: bool) -> Reply:
    """Check the file, its counts, indexes and mirror, and each coding client that is set up.

    The exit status is 1 if a problem remains. Secrets are listed, but are not counted as one.
    """
    from graphstore.agents.checkup import check_clients

    found = store.doctor(fix=fix)
    project = store.location.project if store.location else None
    clients = check_clients(project) if isinstance(store, Scopes) else []
    is_mendable = found.problems and not fix
    found = found._replace(problems=[*found.problems, *(p for c in clients for p in c.problems)])
    groups = {"fixed": found.fixed, "problem": found.problems, "secret": found.secrets}
    lines = [f"{label}: {plain(text)}" for label, texts in groups.items() for text in texts]
    if isinstance(store, Scopes):
        checked = [*store.files().items(), *((c.client, f"{c.scope} set-up") for c in clients)]
        lines = [*(f"checked: {name}, {what}" for name, what in checked), *lines]
    message = f"Found {count(len(found.problems), 'problem')}."
    if is_mendable:
        message += " Any in counts or indexes can be mended with `graphstore doctor --fix`."
    if found.secrets:
        message += " `graphstore purge` erases a secret."
    data = {"ok": not found.problems, **found._asdict()}
    return Reply(data, lines, message, 1 if found.problems else 0)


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
    return Reply(result, _plan_lines(store, result), message)


def _plan_lines(store: Store, plan: Consolidation) -> Iterator[str]:
    yield from (f"merge      {bold(p.name)} into {bold(p.into)}" for p in plan.merges)
    yield from (f"deprecate  {bold(name)}" for name in plan.retired_entities)
    yield from (f"retire     {line}" for line in relation_lines(store, plan.retired_relations))
    yield from (f"supersede  {plain(note.content)}" for note in plan.superseded_notes)
    for pair in plan.possible_duplicates[:_DUPLICATES_SHOWN]:
        yield f"check      {bold(pair.name)} and {bold(pair.into)}  {dim(pair.reason)}"
    if (more := len(plan.possible_duplicates) - _DUPLICATES_SHOWN) > 0:
        yield dim(f"…and {count(more, 'more pair')} to check, which --json lists")
