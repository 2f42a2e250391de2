"""Looking at a store in a web browser."""

from importlib.util import find_spec

import click

from graphstore import Store
from graphstore.cli.common import db_option, find_store
from graphstore.cli.output import say


@click.command()
@db_option
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8001,
    show_default=True,
    help="The port on this machine; 0 picks a free one.",
)
def browse(db: str | None, port: int) -> None:
    """Look through the store in a web browser, read-only."""
    if not find_spec("datasette"):
        raise click.ClickException(
            "Browsing needs Datasette; install graphstore-mcp again with its [browse] extra."
        )
    location = find_store(db)
    # Reading brings the schema, the mirror's edits and the index up to date. The store must
    # then be closed, as Datasette's copy of SQLite cannot share a process's locks with ours.
    with Store(location, create=not location.named, actor="cli") as store, store.reading():
        for notice in store.take_notices():
            say(notice)

    from graphstore.browse import serve

    serve(location.database, port, lambda url: say(f"Browse at {url} (Ctrl-C stops it)."))
