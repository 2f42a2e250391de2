"""Replacing a file without losing what another program saves at the same moment."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from graphstore.formats.atomic import replacing
from graphstore.sync import disk

_AT_FDCWD = -100
_RENAME_EXCHANGE = 2


class EditedMeanwhile(Exception):
    """The file changed after it was merged, so it must be merged again before it is replaced."""


class Replacement:
    """`expected` is the signature that the file had when it was last merged."""

    def __init__(self, path: Path, expected: str | None) -> None:
        self._path = path
        self._expected = expected or disk.MISSING
        self._displaced: BinaryIO | None = None

    def write(self, content: bytes, announce: Callable[[bool], None]) -> str | None:
        """Returns the new signature, or None if somebody has already changed the file again.

        `announce(True)` comes just before the rename, and `announce(False)` if that is called off.
        """

        def rename(draft: Path, target: Path) -> None:
            announce(True)
            if disk.signature(target) != self._expected:
                announce(False)
                raise EditedMeanwhile
            self._rename(draft, target)

        with replacing(self._path, rename=rename) as file:
            file.write(content)
            file.flush()
            if os.utime in os.supports_fd:  # Dated back, so that a reader need not wait a tick.
                os.utime(file.fileno(), (earlier := time.time() - 2 * disk.TICK_SECONDS, earlier))
        seen = disk.read(self._path)
        return seen.signature if seen.content == content else None

    def late_save(self) -> bytes | None:
        """What the displaced file holds, if it was saved after the last check."""
        if not self._displaced:
            return None
        with self._displaced as file:
            now = disk.signature_of(os.fstat(file.fileno()))
            if now.split()[:-1] == self._expected.split()[:-1]:  # A rename changes the last part.
                return None
            time.sleep(disk.EMPTY_SECONDS)
            return file.read()

    def _rename(self, draft: Path, target: Path) -> None:
        if _exchange(draft, target):
            self._displaced = draft.open("rb")
            return
        if os.name == "posix":  # Windows cannot replace a file that is open.
            with suppress(FileNotFoundError):
                self._displaced = target.open("rb")
        draft.replace(target)


def _exchange(first: Path, second: Path) -> bool:
    """Swap two files in one step, where the system can: then no save can slip in unseen."""
    if sys.platform != "linux":
        return False
    import ctypes

    swap = getattr(ctypes.CDLL(None), "renameat2", None)
    arguments = (_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _RENAME_EXCHANGE)
    return swap is not None and swap(*arguments) == 0
