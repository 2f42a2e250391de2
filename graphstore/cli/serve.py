"""The `serve` command."""

import os
import signal
import sys
from typing import Any

import click

from graphstore import Store
from graphstore.cli.common import find_store
from graphstore.cli.mcp import mcp
from graphstore.cli.output import say


@click.command(params=list(mcp.params))
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. Any but loopback needs GRAPHSTORE_TOKEN.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8787,
    show_default=True,
    envvar="PORT",
    help="The port (or set PORT); 0 picks a free one.",
)
@click.option(
    "--allow-host",
    "allowed_hosts",
    metavar="NAME",
    multiple=True,
    help="A name that callers reach it by, as behind a proxy.",
)
@click.option(
    "--allow-origin",
    "allowed_origins",
    metavar="URL",
    multiple=True,
    help="A web origin whose pages may call it.",
)
def serve(host: str, port: int, db: str | None, read_only: bool, **options: Any) -> None:
    """Serve the store over HTTP: JSON-RPC at / and MCP at /mcp."""
    from graphstore.http import create_app, serving
    from graphstore.listening import url_of

    token = (os.getenv("GRAPHSTORE_TOKEN") or os.getenv("MEMOFS_SERVER_TOKEN") or "").strip()
    if not token and os.getenv("MEMOFS_SERVER_REQUIRE_AUTH", "").lower() == "true":
        raise click.UsageError("MEMOFS_SERVER_REQUIRE_AUTH is set, but GRAPHSTORE_TOKEN is not.")
    location = find_store(db, options["tools"])
    create = not (read_only and location.named)
    with (
        serving.listen(host, port, has_token=bool(token)) as listener,
        Store(location, create=create, read_only=read_only) as store,
    ):
        app = create_app(store, token=token, **options)
        for stop in (signal.SIGINT, signal.SIGTERM):  # Being asked to stop is not a failure.
            signal.signal(stop, lambda *_: sys.exit(0))
        say(f"Serving {location.database} at {url_of(listener)} (Ctrl-C stops it).")
        serving.Server(app).run([listener])
