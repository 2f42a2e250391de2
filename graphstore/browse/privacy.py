"""Keeping the memory from the other sites that are open in the same browser."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = "127.0.0.1"

_HEADERS = {
    # Datasette's own pages have inline scripts and styles.
    "Content-Security-Policy": "default-src 'self' 'unsafe-inline' data:; frame-ancestors 'none'",
    # Any SQL can be asked for as CSV, so the answer must never run as another site's script.
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def private(app: ASGIApp) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] == "http" and _embedded_by_another_site(Headers(scope=scope)):
            await PlainTextResponse("Other sites cannot read this memory.", 403)(
                scope, receive, send
            )
        else:
            await app(scope, receive, send_with_headers)

    # A site that points its own name at loopback would otherwise count as the same origin.
    return TrustedHostMiddleware(guarded, [LOOPBACK, "localhost"])


def _embedded_by_another_site(headers: Headers) -> bool:
    """Even unread, the answer to a query tells something by how long it takes."""
    foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
    return foreign and headers.get("sec-fetch-dest") != "document"
