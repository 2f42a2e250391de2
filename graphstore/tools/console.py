"""The server's log: on stderr, and in memory for `getConsole`. It never holds a secret."""

import logging
from collections import deque
from weakref import WeakKeyDictionary

from graphstore import Store, times
from graphstore.secrets import redact

_LINES = 50
_of_process: deque[str] = deque(maxlen=_LINES)
_of_store: WeakKeyDictionary[Store, deque[str]] = WeakKeyDictionary()
"""Kept apart, since each store of an app may be another user's."""


def note(line: str, store: Store | None = None) -> None:
    lines = _of_store.setdefault(store, deque(maxlen=_LINES)) if store else _of_process
    lines.append(f"{times.now()} {redact(line)}")


def recent(store: Store) -> list[str]:
    lines = [*_of_process, *_of_store.get(store, ())]
    return sorted(lines, key=lambda line: line.partition(" ")[0])[-_LINES:]


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = redact(super().format(record))
        note(line)
        return f"graphstore: {line}"


def start() -> None:
    """Send this process's log to stderr and to `recent`."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    logging.getLogger().addHandler(handler)
    logging.getLogger("graphstore").setLevel(logging.INFO)
