"""Replacing a file so that a reader, or a crash, finds either the old one or the new one."""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

PRIVATE = 0o600

_BINARY = getattr(os, "O_BINARY", 0)


@contextmanager
def replacing(
    path: str | os.PathLike[str],
    *,
    mode: int = PRIVATE,
    rename: Callable[[Path, Path], None] = os.replace,
) -> Iterator[BinaryIO]:
    """A file to write, which takes the place of `path` if the block ends without an error.

    A symlink stays one, and an existing file keeps its mode; a new one gets `mode`.
    """
    try:
        old = Path(path).stat()
    except FileNotFoundError:
        old = None
    if old and not stat.S_ISREG(old.st_mode):  # A pipe or a device is written, never replaced.
        with Path(path).open("wb") as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))
    if old and not os.access(target, os.W_OK):  # A rename would get round a read-only file.
        raise PermissionError(13, "Permission denied", str(path))
    draft = target.with_name(f"{_draft_prefix(target)}{os.urandom(6).hex()}.tmp")
    try:
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL | _BINARY, mode)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    try:
        with os.fdopen(descriptor, "wb") as file:
            if old:
                _inherit(draft, old)
            yield file
            file.flush()
            os.fsync(descriptor)
        rename(draft, target)
    finally:
        draft.unlink(missing_ok=True)
    _sync_folder(target.parent)


def drafts(path: Path) -> list[Path]:
    """The new versions of a file that were never renamed: being written, or left by a kill."""
    target = Path(os.path.realpath(path))
    prefix = _draft_prefix(target)
    return [each for each in target.parent.glob(".*.tmp") if each.name.startswith(prefix)]


def _draft_prefix(target: Path) -> str:
    return f".{target.name[:50]}.graphstore-"


def _inherit(draft: Path, old: os.stat_result) -> None:
    with suppress(OSError, AttributeError):  # Matters when root writes a user's file in Docker.
        os.chown(draft, old.st_uid, old.st_gid)
    draft.chmod(stat.S_IMODE(old.st_mode))


def _sync_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows and some network file systems cannot.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
