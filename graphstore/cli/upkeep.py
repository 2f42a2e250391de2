"""Commands on the store as a whole."""

import click

from graphstore import Store
from graphstore.cli.common import with_store
from graphstore.cli.output import Reply, dim, plain
from graphstore.wording import count

_TYPES_SHOWN = 10


@click.command()
@with_store()
def info(store: Store) -> Reply:
    """Say which store is in use, why, and what it holds."""
    found = store.info()
    commonest = list(found.types.items())[:_TYPES_SHOWN]
    rows = {
        "store": f"{found.path} ({found.reason})",
        "mirror": found.mirror,
        "size": f"{found.bytes / 1e6:.1f} MB",
        **{name: f"{number:,}" for name, number in found.counts.items()},
        "types": ", ".join(f"{name or '(none)'} {number:,}" for name, number in commonest),
    }
    return Reply(
        found, (f"{dim(f'{name:13}')}{plain(text)}" for name, text in rows.items() if text)
    )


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
@with_store()
def doctor(store: Store, fix: bool) -> Reply:
    """Check the file, its counts, its indexes and its mirror.

    The exit status is 1 if a problem remains. Secrets are listed, but are not counted as one.
    """
    found = store.doctor(fix=fix)
    groups = {"fixed": found.fixed, "problem": found.problems, "secret": found.secrets}
    lines = [f"{label}: {plain(text)}" for label, texts in groups.items() for text in texts]
    message = f"Found {count(len(found.problems), 'problem')}."
    if found.problems and not fix:
        message += " Any in counts or indexes can be mended with `graphstore doctor --fix`."
    if found.secrets:
        message += " `graphstore purge` erases a secret."
    data = {"ok": not found.problems, **found._asdict()}
    return Reply(data, lines, message, 1 if found.problems else 0)
