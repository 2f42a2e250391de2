"""What the dispatcher needs to know of a method."""

from collections.abc import Callable
from typing import Any, NamedTuple

from graphstore import InvalidInput, Store
from graphstore.mcp.schemas import record

Json = dict[str, Any]


class Method(NamedTuple):
    run: Callable[[Store, Json], Json]
    schema: Json = record()
    writes: bool = False
    takes_the_lock: bool = False
    """Its verb opens a write of its own, which cannot be part of a transaction."""
    only_previews: Callable[[Json], bool] = lambda _: False
    """Whether a call to a method that writes changes nothing with these arguments."""


def require_text(arguments: Json, *names: str) -> None:
    for name in names:
        if not arguments[name].strip():
            raise InvalidInput(f"{name} must not be empty.")
