"""Listening on an address until a signal comes."""

import socket

import anyio.to_thread
import uvicorn
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from graphstore import listening
from graphstore.errors import InvalidInput, quote
from graphstore.http.guard import is_loopback

_IDLE_SECONDS = 75
"""Longer than clients and proxies keep a connection, so that none reuses one as we close it."""

_READING_THREADS = 4
"""More would only take the interpreter from the writer, which holds the lock meanwhile."""


def listen(host: str, port: int, *, has_token: bool) -> socket.socket:
    if not has_token and not is_loopback(host):
        raise InvalidInput(
            f"Serving on {quote(host)} needs a token, as other machines could reach it; "
            "set GRAPHSTORE_TOKEN."
        )
    try:
        return listening.listen(host, port)
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0]
        raise InvalidInput(f"Cannot listen on {quote(host)}, port {port}: {reason}.") from None


class Server(uvicorn.Server):
    """On SIGTERM or SIGINT it finishes the requests in flight, and then raises the signal again."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._streams: set[anyio.CancelScope] = set()
        config = uvicorn.Config(
            self._noting_streams,
            interface="asgi3",
            ws="none",
            log_level="warning",
            server_header=False,
            timeout_keep_alive=_IDLE_SECONDS,
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        anyio.to_thread.current_default_thread_limiter().total_tokens = _READING_THREADS
        await super().startup(sockets)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        for stream in self._streams:
            stream.cancel()
        await super().shutdown(sockets)

    async def _noting_streams(self, scope: Scope, receive: Receive, send: Send) -> None:
        """A subscription is a request that would never finish by itself."""

        async def watch(message: Message) -> None:
            headers = Headers(raw=list(message.get("headers", ())))
            await send(message)
            if headers.get("content-type", "").startswith("text/event-stream"):
                self._streams.add(request)
                if self.should_exit:
                    request.cancel()

        with anyio.CancelScope() as request:
            try:
                await self._app(scope, receive, watch)
            finally:
                self._streams.discard(request)
        if request.cancelled_caught:
            await send({"type": "http.response.body"})
