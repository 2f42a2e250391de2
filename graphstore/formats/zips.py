"""The files in a zip, which are read in place."""

import posixpath
import shutil
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import PurePosixPath
from typing import Any
from zipfile import BadZipFile, ZipFile, ZipInfo

from graphstore import limits
from graphstore.errors import InvalidInput, LimitExceeded
from graphstore.formats import moments
from graphstore.formats.sources import (
    DATA_SUFFIXES,
    MARKDOWN_SUFFIXES,
    Source,
    below,
    is_worth_reading,
    stream,
)

_IS_ENCRYPTED, _IS_UTF8 = 0x1, 0x800
_OFFICE = {"xl": "a workbook; save the sheet as CSV", "word": "a Word document; save it as text"}


def files(source: Source, stack: ExitStack) -> tuple[list[Source], bool]:
    """And whether they are an Obsidian vault. They can be opened until the stack closes.

    A zip of nothing but zips, as Notion sends, stands for their files. Nothing deeper is opened.
    """
    found, is_vault = _members(source, stack)
    if found and all(each.suffix == ".zip" for each in found):
        _check_size(found)
        parts = [_members(_unpacked(each, stack), stack) for each in found]
        found = [file for members, _ in parts for file in members]
        is_vault = any(is_one for _, is_one in parts)
    _check_size(each for each in found if each.suffix in MARKDOWN_SUFFIXES + DATA_SUFFIXES)
    return found, is_vault


def _check_size(found: Iterable[Source]) -> None:
    if sum(each.size for each in found) > limits.FILE_BYTES:
        raise LimitExceeded(f"Unpacked, the zip is past the limit of {limits.FILE_BYTES:,} bytes.")


def _unpacked(member: Source, stack: ExitStack) -> Source:
    """In place, each step back in it would unpack it again from its start."""
    copy: Any = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    with member.open() as file:
        shutil.copyfileobj(file, copy)
    return stream(copy, member.name)


def _members(source: Source, stack: ExitStack) -> tuple[list[Source], bool]:
    with _damage_explained():
        archive = stack.enter_context(ZipFile(stack.enter_context(source.open())))
    members = {_name(member): member for member in archive.infolist() if not member.is_dir()}
    if "[Content_Types].xml" in members:
        known = filter(None, (_OFFICE.get(name.partition("/")[0]) for name in members))
        raise InvalidInput(f"The file is {next(known, 'an Office file; save it as text')}.")
    found = [
        Source(
            below(source.name, name),
            partial(_opened, archive, member),
            member.file_size,
            moments.utc("{:04}-{:02}-{:02}T{:02}:{:02}".format(*member.date_time)),
        )
        for name, member in sorted(members.items())
        if all(map(is_worth_reading, PurePosixPath(name).parts))
    ]
    return found, any(".obsidian" in name.split("/") for name in members)


def _name(member: ZipInfo) -> str:
    name = member.filename
    if not member.flag_bits & _IS_UTF8:
        with suppress(UnicodeError):  # A Mac writes UTF-8, and does not say so.
            name = name.encode("cp437").decode()
    return posixpath.normpath("/" + name.replace("\\", "/")).lstrip("/")


@contextmanager
def _opened(archive: ZipFile, member: ZipInfo) -> Iterator[Any]:
    if member.flag_bits & _IS_ENCRYPTED:
        raise InvalidInput("It needs a password; unpack the zip first.")
    with _damage_explained(), archive.open(member) as file:
        yield file


@contextmanager
def _damage_explained() -> Iterator[None]:
    try:
        yield
    except (BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise InvalidInput(
            f"The zip is damaged, cut off or packed in a rare way: {error}."
        ) from None
