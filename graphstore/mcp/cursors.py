"""Cursors that hold their own position, so that they outlive the server."""

import re

from graphstore.errors import quote
from graphstore.mcp.arguments import BadArguments

START = "start"


def encode(*position: int) -> str:
    return "p" + "-".join(map(str, position))  # A client might take bare digits for a number.


def decode(cursor: str, length: int) -> list[int]:
    if cursor == START:
        return [0] * length
    if not re.fullmatch("p" + "-".join([r"[0-9]{1,15}"] * length), cursor):
        raise BadArguments(f'cursor must be "{START}" or a nextCursor, not {quote(cursor)}.')
    return [int(number) for number in cursor[1:].split("-")]
