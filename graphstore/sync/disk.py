"""Watching a file that other programs write whenever they like."""

import os
import time
from pathlib import Path
from typing import NamedTuple

from graphstore import limits
from graphstore.errors import LimitExceeded, StorageError
from graphstore.formats.atomic import replacing

MISSING = ""

TICK_SECONDS = 0.02
"""File times move in steps, so a second edit this soon after one may leave them the same."""

EMPTY_SECONDS = 0.25  # An editor that saves in place empties the file first.
_ATTEMPTS = 10


class Seen(NamedTuple):
    content: bytes
    signature: str


def signature(path: Path) -> str:
    """Changes whenever the file does."""
    try:
        return signature_of(path.stat())
    except FileNotFoundError:
        return MISSING


def signature_of(status: os.stat_result) -> str:
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def read(path: Path) -> Seen:
    """The file, once whoever is writing it seems to have finished. A missing one is empty."""
    for attempts_left in reversed(range(_ATTEMPTS)):
        try:
            status = path.stat()
            if status.st_size > limits.FILE_BYTES:
                raise LimitExceeded(f"It is past the limit of {limits.FILE_BYTES:,} bytes.")
            quiet = TICK_SECONDS if status.st_size else EMPTY_SECONDS
            if attempts_left and 0 <= (age := time.time() - status.st_mtime) < quiet:
                time.sleep(quiet - age)
            content = path.read_bytes()
        except FileNotFoundError:
            return Seen(b"", MISSING)
        if signature(path) == signature_of(status):
            return Seen(content, signature_of(status))
    raise StorageError("It kept changing while it was being read.")


def keep_copy(path: Path, content: bytes) -> Path:
    """Beside the file, and named by its content, so that one version is never kept twice."""
    from hashlib import sha256

    copy = path.with_name(f"{path.name}.{sha256(content).hexdigest()[:8]}.bak")
    with replacing(copy) as file:
        file.write(content)
    return copy


def copies(path: Path) -> list[Path]:
    found = path.parent.glob(f"*.{'[0-9a-f]' * 8}.bak")
    return [copy for copy in found if copy.name.rsplit(".", 2)[0] == path.name]
