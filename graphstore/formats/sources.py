"""The files that a path stands for: itself, or those in a folder."""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, NamedTuple

from graphstore import limits
from graphstore.errors import InvalidInput, LimitExceeded
from graphstore.formats import moments
from graphstore.validation import without_surrogates

MARKDOWN_SUFFIXES = (".md", ".markdown", ".mdx", ".mdc")
DATA_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv")

_OTHERS_WORK = ("node_modules", "site-packages", "vendor", "venv", "__pycache__", "__MACOSX")


class Source(NamedTuple):
    name: str
    """As a passage cites it."""
    open: Callable[[], AbstractContextManager[BinaryIO]]
    size: int
    modified: str | None = None

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix.lower()


def name_of(path: Path, project: Path | None) -> str:
    """From the project's root if it is inside, so that it is the same in every checkout."""
    real = Path(os.path.realpath(path))
    for base, start in ((project, ""), (os.path.expanduser("~"), "~/")):  # noqa: PTH111
        if base and real.is_relative_to(root := os.path.realpath(base)):
            return without_surrogates(start + real.relative_to(root).as_posix())
    return without_surrogates(real.as_posix())


def is_in_project(name: str) -> bool:
    return not (name.startswith(("~/", "/")) or name[1:3] == ":/")


def is_within(name: str, path: str) -> bool:
    return is_in_project(name) if path == "." else f"{name}/".startswith(f"{path}/")


def below(folder: str, name: str) -> str:
    return without_surrogates(name if folder == "." else f"{folder.removesuffix('/.')}/{name}")


def on_disk(path: str | Path, name: str, status: os.stat_result) -> Source:
    opener: Any = partial(open, path, "rb")
    return Source(name, opener, status.st_size, moments.utc(status.st_mtime))


def stream(file: BinaryIO, name: str) -> Source:
    return Source(name, lambda: nullcontext(file), file.seek(0, 2))


def text_of(source: Source, encoding: str | None) -> str:
    from graphstore.formats.reading import as_text

    if source.size > limits.TEXT_CHARACTERS:
        raise LimitExceeded(f"A document has a limit of {limits.TEXT_CHARACTERS:,} bytes.")
    with source.open() as file, as_text(file, encoding) as text:
        check_is_text(whole := text.read())
    return without_surrogates(whole).replace("\0", "")


def check_is_text(start: str) -> None:
    if start.count("\0") * 10 > len(start):
        raise InvalidInput("The file is not text, or is UTF-16 that needs --encoding utf-16-le.")


def is_in_vault(path: Path) -> bool:
    real = Path(os.path.realpath(path))
    return any((folder / ".obsidian").is_dir() for folder in (real, *real.parents))


def walk(
    folder: str | Path, name: str, passed_over: Collection[str] = ()
) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Each file and folder below, by its name. A link may lead anywhere, and is not followed."""
    with os.scandir(folder) as listing:
        found = sorted(listing, key=lambda entry: entry.name)
    for entry in found:
        own = below(name, entry.name)
        if is_worth_reading(entry.name) and own not in passed_over:
            yield own, entry
            is_open = entry.is_dir(follow_symlinks=False) and os.access(entry, os.R_OK)
            if is_open and not _is_worktree(entry.path):
                yield from walk(entry.path, own, passed_over)


def _is_worktree(folder: str) -> bool:
    """It has the same files again, as another branch has them. A submodule does not."""
    pointer = Path(folder, ".git")
    with suppress(OSError):
        return pointer.is_file() and b"/worktrees/" in pointer.read_bytes().split(b"/modules/")[-1]
    return False


def is_worth_reading(name: str) -> bool:
    return not name.startswith(".") and name not in _OTHERS_WORK
