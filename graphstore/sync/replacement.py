"""Replacing a file without losing what another program saves at the same moment."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from filecmp import cmp
from pathlib import Path
from typing import BinaryIO, NamedTuple

from graphstore.formats.atomic import replacing
from graphstore.sync import disk

_AT_FDCWD = -100
_RENAME_EXCHANGE = 2


class EditedMeanwhile(Exception):
    """The file changed after it was merged, so it must be merged again before it is replaced."""


class Replaced(NamedTuple):
    signature: str | None
    """Of the new file, or None if somebody has already changed it again."""
    late_save: bytes | None
    """What the old file held, if it was saved after the last check."""


def replace(
    path: Path,
    expected: str | None,
    write: Callable[[BinaryIO], object],
    announce: Callable[[Path | None], None] = lambda _: None,
) -> Replaced:
    """`expected` is the signature that the file had when it was last merged.

    `announce` gets the finished draft just before the rename, and None if that is called off.
    """
    displaced: BinaryIO | None = None
    ours = expected = expected or disk.MISSING

    def rename(draft: Path, target: Path) -> None:
        nonlocal displaced, ours
        announce(draft)
        is_needed = not (expected and target.exists() and cmp(draft, target, shallow=False))
        # Dated back, so that any edit from now on shows, however coarse the clock.
        os.utime(draft, (earlier := time.time() - 2 * disk.TICK_SECONDS, earlier))
        drafted = disk.signature(draft)
        if disk.signature(target) != expected:
            announce(None)
            raise EditedMeanwhile
        if is_needed:
            displaced, ours = _displace(draft, target), drafted

    with replacing(path, rename=rename) as file:
        write(file)
    now = disk.signature(path)
    return Replaced(now if _is_same(now, ours) else None, _late_save(displaced, expected))


def _is_same(first: str, second: str) -> bool:
    return first.split()[:-1] == second.split()[:-1]  # A rename changes the last part.


def _displace(draft: Path, target: Path) -> BinaryIO | None:
    if _exchange(draft, target):
        return draft.open("rb")
    displaced = None
    if os.name == "posix":  # Windows cannot replace a file that is open.
        with suppress(FileNotFoundError):
            displaced = target.open("rb")
    draft.replace(target)
    return displaced


def _late_save(displaced: BinaryIO | None, expected: str) -> bytes | None:
    if not displaced:
        return None
    with displaced:
        if _is_same(disk.signature_of(os.fstat(displaced.fileno())), expected):
            return None
        time.sleep(disk.EMPTY_SECONDS)
        return displaced.read()


def _exchange(first: Path, second: Path) -> bool:
    """Swap two files in one step, where the system can: then no save can slip in unseen."""
    if sys.platform != "linux":
        return False
    import ctypes

    swap = getattr(ctypes.CDLL(None), "renameat2", None)
    arguments = (_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _RENAME_EXCHANGE)
    return swap is not None and swap(*arguments) == 0
