"""The commands that run until they are stopped. What only one of them needs is imported late."""

import gc
import os
import signal
import sys
from functools import partial
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlencode

import click

from graphstore import InvalidInput, Location, Store
from graphstore.agents import meaning
from graphstore.agents.clients import CLIENTS
from graphstore.agents.fallback import needs_fallback
from graphstore.cli.common import db_option, find_store, opened_store
from graphstore.cli.output import say
from graphstore.scopes import open_memory
from graphstore.tools import LEAST_BYTES, MAX_BYTES, TOOL_SETS

_port_option = partial(click.option, "--port", type=click.IntRange(0, 65535), show_default=True)
_no_token_option = click.option(
    "--no-token", is_flag=True, help="Let in every account on this machine, with no token."
)


@click.command()
@click.option(
    "--tools",
    type=click.Choice(TOOL_SETS),
    default="agent",
    show_default=True,
    help="The tool set. The last three stand in for other memory servers.",
)
@click.option("--read-only", is_flag=True, help="Hide and refuse all that writes.")
@click.option(
    "--max-bytes",
    type=click.IntRange(LEAST_BYTES),
    default=MAX_BYTES,
    show_default=True,
    help="The most that a tool's search result or page may hold.",
)
@click.option("--fallback-for", "client", type=click.Choice(list(CLIENTS)), hidden=True)
@db_option
def mcp(tools: str, read_only: bool, max_bytes: int, client: str | None, db: str | None) -> None:
    """Serve the store to an MCP client over standard input and output."""
    # The SDK's import makes a great many objects and no garbage, so collecting only slows it.
    gc.disable()
    import logging

    from graphstore.compat.server_memory import WHERE_THE_OLD_FILE_IS, lacks_old_file
    from graphstore.mcp import stdio
    from graphstore.mcp.server import build_server, idle_server
    from graphstore.tools import console

    gc.freeze()
    gc.enable()
    console.start()
    project = click.get_current_context().find_root().params["project"]
    if client and not needs_fallback(client, project):
        stdio.serve(idle_server("This entry is not needed in this folder."))
        return
    location = find_store(db, tools)
    is_new = not location.database.exists()
    location = location._replace(is_found=location.is_found and tools in ("agent", "coding"))
    with _open(location, read_only, actor="mcp") as store, meaning.catching_up(store):
        log = logging.getLogger(__name__)
        log.info(_greeting(location, tools, is_new))
        if tools == "server-memory" and lacks_old_file(store):
            log.info(WHERE_THE_OLD_FILE_IS)
        stdio.serve(build_server(store, tools=tools, read_only=read_only, max_bytes=max_bytes))


def _open(location: Location, read_only: bool, actor: str) -> Store:
    create = not (read_only and location.named)
    return open_memory(location, create=create, read_only=read_only, actor=actor)


def _greeting(location: Location, tools: str, is_new: bool) -> str:
    store = f"{'a new store at' if is_new else 'the store'} {location.database}"
    mirror = f", mirrored in {location.mirror}" if location.mirror else ""
    return f"Serving the {tools} tools on {store} ({location.reason}){mirror}."


@click.command(params=[option for option in mcp.params if option.name != "client"])
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@_port_option(default=8787, envvar="PORT", help="The port (or set PORT); 0 picks a free one.")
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
@_no_token_option
def serve(
    host: str, port: int, db: str | None, read_only: bool, no_token: bool, **options: Any
) -> None:
    """Serve the store over HTTP: JSON-RPC at / and MCP at /mcp."""
    from graphstore import listening
    from graphstore.http import create_app

    location = find_store(db, options["tools"])
    token = listening.given_token() if no_token else listening.token_for(location)
    if not token and not listening.is_loopback(host):
        raise InvalidInput("Beyond loopback a server needs a token; leave out --no-token.")
    if not token and os.getenv("MEMOFS_SERVER_REQUIRE_AUTH", "").lower() == "true":
        raise InvalidInput("MEMOFS_SERVER_REQUIRE_AUTH asks for a token; leave out --no-token.")
    with (
        listening.listen(host, port) as listener,
        _open(location._replace(is_found=False), read_only, actor="http") as store,
    ):
        app = create_app(store, token=token.text if token else False, **options)
        for stop in (signal.SIGINT, signal.SIGTERM):  # Being asked to stop is not a failure.
            signal.signal(stop, lambda *_: sys.exit(0))
        say(f"Serving {location.database} at {listening.url_of(listener)} (Ctrl-C stops it).")
        if token and token.file:
            click.echo(f"Authorization: Bearer {token.text}", err=True)  # `say` would mask it.
            say(f"Callers must send that header. The token is kept in {token.file}")
        listening.Server(app).run([listener])


@click.command()
@db_option
@_port_option(default=8001, help="The port on this machine; 0 picks a free one.")
@click.option("--read-only", is_flag=True, help="Let nothing be changed from the pages.")
@_no_token_option
def browse(db: str | None, port: int, read_only: bool, no_token: bool) -> None:
    """Search, review and correct the memory in a web browser."""
    if not find_spec("datasette"):
        raise click.ClickException(
            "Browsing needs Datasette; install graphstore-mcp again with its [browse] extra."
        )
    location = find_store(db)
    # Reading brings the schema, the mirror's edits and the index up to date. The store must
    # then be closed, as Datasette's copy of SQLite cannot share a process's locks with ours.
    with opened_store(db, scoped=True) as store, store.reading():
        pass

    from graphstore import listening
    from graphstore.browse.app import create_app

    token = listening.given_token() if no_token else listening.token_for(location, "browse")
    with listening.listen(listening.LOOPBACK, port) as listener:
        app = create_app(location, token.text if token else None, read_only=read_only)
        login = f"?{urlencode({'token': token.text})}" if token else ""
        # `say` would mask the token.
        click.echo(f"Browse at {listening.url_of(listener)}/{login} (Ctrl-C stops it).", err=True)
        listening.Server(app).run([listener])
