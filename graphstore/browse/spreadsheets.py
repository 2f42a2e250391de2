"""CSV downloads in which stored text cannot act as a spreadsheet formula."""

import csv
import io
import re

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_FORMULA = re.compile(r"(?!-[0-9.]+\Z)\s*[=+@-]")
_LONGEST_CELL = 2**31 - 1


def with_inert_csv(app: ASGIApp) -> ASGIApp:
    """Datasette has no hook for its CSV, but it sends each row as one message."""
    csv.field_size_limit(_LONGEST_CELL)

    async def rewriting(scope: Scope, receive: Receive, send: Send) -> None:
        is_csv = False

        async def send_inert(message: Message) -> None:
            nonlocal is_csv
            if message["type"] == "http.response.start":
                content_type = Headers(raw=message["headers"]).get("content-type", "")
                is_csv = content_type.startswith(("text/csv", "text/plain"))
            elif is_csv:
                message["body"] = _inert(message["body"].decode()).encode()
            await send(message)

        await app(scope, receive, send_inert if scope.get("path", "").endswith(".csv") else send)

    return rewriting


def _inert(rows: str) -> str:
    written = io.StringIO()
    csv.writer(written, quoting=csv.QUOTE_ALL).writerows(
        [f"'{cell}" if _FORMULA.match(cell) else cell for cell in row]
        for row in csv.reader(io.StringIO(rows, newline=""))
    )
    return written.getvalue()
