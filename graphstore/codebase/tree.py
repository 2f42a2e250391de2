"""A project's code as it is on disk now, with or without git. It lasts for one call."""

import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from posixpath import basename

from graphstore.codebase.history import NOT_CODE, History
from graphstore.codebase.names import USED, may_define, presence
from graphstore.location import PROJECT_FOLDER, repository_of

_MOST_WALKED = 2500
_MOST_COMPARED = 50
_LARGEST_BYTES = 2_000_000
_SAME_FILE = 0.5  # The part of its lines that a renamed file keeps, as git has it.
_TEST_FILE = re.compile(r"(?<![a-z])(?:test|spec)s?(?![a-z])|Tests?\b")
_NOT_THE_PROJECTS = {"node_modules", "venv", "__pycache__", "build", "dist", "target", "vendor"}


class Tree:
    def __init__(self, root: Path, *, thorough: bool = False) -> None:
        """Unless it is `thorough`, a large project is searched only where a name is likeliest."""
        self.root, self.thorough = root.resolve(), thorough
        repository = repository_of(root)
        has_git = repository and shutil.which("git")
        self.history = History(root, repository, thorough) if repository and has_git else None
        self._texts: dict[str, str] = {}

    @property
    def is_large(self) -> bool:
        return self.history.is_large if self.history else len(self.files) > _MOST_WALKED

    @cached_property
    def files(self) -> list[str]:
        """Not those that git ignores, which a teammate would lack. Some may have been deleted."""
        return (
            self.history.files() if self.history else list(islice(self._walk(), _MOST_WALKED + 1))
        )

    def _walk(self) -> Iterator[str]:
        for folder, inner, names in os.walk(self.root):
            inner[:] = sorted(n for n in inner if n[0] != "." and n not in _NOT_THE_PROJECTS)
            start = Path(folder).relative_to(self.root)
            yield from ((start / name).as_posix() for name in sorted(names))

    def relative(self, name: str) -> str:
        """A path from the project's folder, if it was given from further up."""
        if Path(name).is_absolute():
            with suppress(OSError, ValueError):
                return Path(name).resolve().relative_to(self.root).as_posix()
        prefix = self.history.prefix if self.history else ""
        return name.removeprefix(prefix) if prefix and not self.has(name) else name

    def resolve(self, name: str) -> str | None:
        """The one file or folder that a name means."""
        name = self.relative(name)
        if self.is_large and self.has(name):  # It may be too new to be listed.
            is_ignored = self.history and self.history.is_ignored(name)
            return None if is_ignored else name.rstrip("/") + "/" * (self.root / name).is_dir()
        return only(name, [path for path in meant_by(name, self.files) if self.has(path)])

    def has(self, path: str) -> bool:
        """A folder is there while it has a file: caches and git leave empty ones behind."""
        if not is_inside(path) or not os.path.lexists(self.root / path):
            return False
        if not path.endswith("/"):
            return True
        walk = os.walk(self.root / path)
        return any(names for folder, _, names in walk if Path(folder).name != "__pycache__")

    def text(self, path: str) -> str:
        """Empty unless it is a file of the project, of a size that code can be."""
        if path not in self._texts:
            with suppress(OSError, RuntimeError):
                file = (self.root / path).resolve()
                if is_inside(path) and file.is_relative_to(self.root) and file.is_file():
                    with file.open("rb") as opened:
                        self._texts[path] = opened.read(_LARGEST_BYTES).decode(errors="replace")
        return self._texts.setdefault(path, "")

    def homes(self, symbols: Collection[str], files: Iterable[str] | None = None) -> dict[str, str]:
        """The file that best has each symbol, among these or else all."""
        if not symbols:
            return {}
        if files is None and self.history:
            return best_homes(symbols, self.history.lines_with(symbols))
        code = (path for path in (self.files if files is None else files) if _is_code(path))
        texts = {path: self.text(path) for path in code}
        lines = (
            (path, line)
            for symbol in symbols
            for path, text in texts.items()
            for line in _lines_with(symbol, text)
        )
        return best_homes(symbols, lines)

    def still_has(self, path: str, symbol: str) -> bool:
        lines = _lines_with(symbol, self.text(path))
        return bool(self.homes([symbol], [path])) or any(may_define(symbol, e) for e in lines)

    def follow(self, paths: Iterable[str]) -> dict[str, str]:
        """Where each path is now. One that is gone is left out."""
        found = {path: path for path in paths}
        missing = {path for path in found if not self.has(path)}
        if missing and (history := self.history):
            found |= {path: self._renamed(path, history.renames) for path in missing}
            missing = {path for path in missing if not self.has(found[path])}
            # HEAD has these, so they were deleted or renamed since, or never checked out.
            committed = history.committed({found[path] for path in missing})
            for path in [*missing]:
                if held := [each for each in committed if _is_at(each, found[path])]:
                    is_sparse = held[0] not in history.uncommitted
                    moves = {} if is_sparse else self._moves(history, held[:_MOST_COMPARED])
                    found[path] = self._renamed(found[path], moves)
                    missing -= {path} if is_sparse or self.has(found[path]) else set()
        return {path: now for path, now in found.items() if path not in missing}

    def _renamed(self, path: str, renames: dict[str, str]) -> str:
        """A folder is renamed if all the files that left it went to one place."""
        seen = set()
        while path not in seen and not self.has(path):
            seen.add(path)
            if path.endswith("/"):
                inside = {old: new for old, new in renames.items() if old.startswith(path)}
                ends = {new.removesuffix(old[len(path) :]) for old, new in inside.items()}
                path = only("", [end for end in ends if end.endswith("/")]) or path
            else:
                path = renames.get(path, path)
        return path

    def _moves(self, history: History, deleted: list[str]) -> dict[str, str]:
        """Renames that are not committed: each deleted file's likeness among the new ones."""
        changes = history.uncommitted.items()
        added = [path for path, how in changes if {"A", "?"} & {*how} and is_inside(path)]
        moves = {}
        for old in deleted if added else ():
            was = _lines_of(history.committed_text(old))
            nearest = sorted(added, key=lambda path: basename(path) != basename(old))
            texts = {path: _lines_of(self.text(path)) for path in nearest[:_MOST_COMPARED]}
            shares = {p: len(was & now) / max(len(was), len(now), 1) for p, now in texts.items()}
            if shares[best := max(shares, key=shares.__getitem__)] >= _SAME_FILE:
                moves[old] = best
        return moves


def is_inside(path: str) -> bool:
    """Anchors come in other people's files, and must not lead out of the project."""
    parts = path.removesuffix("/").split("/")
    is_plain = path.isprintable() and "\\" not in path and ":" not in parts[0]
    return is_plain and {"", ".", "..", ".git", PROJECT_FOLDER}.isdisjoint(parts)


def meant_by(name: str, files: Iterable[str]) -> set[str]:
    """The files whose paths end in a name, and the folders, each with its final slash."""
    name = name.rstrip("/")
    found = set()
    for path in (f"/{path}" for path in files if name in path):
        if path.endswith(f"/{name}"):
            found.add(path[1:])
        elif (at := path.find(f"/{name}/")) >= 0:
            found.add(f"{path[: at + 1]}{name}/"[1:])
    return found


def only(name: str, paths: Collection[str]) -> str | None:
    """The path that is just this name, or else the only one."""
    exact = [path for path in paths if path.rstrip("/") == name.rstrip("/")]
    return next(iter(exact or paths)) if len(exact or paths) == 1 else None


def best_homes(symbols: Collection[str], lines: Iterable[tuple[str, str]]) -> dict[str, str]:
    """A definition before a use, and the source before its tests. A test's mere use is no home."""
    best: dict[str, tuple[int, bool, str]] = {}
    for path, line in lines:
        is_test = bool(_TEST_FILE.search(path))
        for symbol in symbols:
            if symbol in line and (strength := presence(symbol, line)) > USED * is_test:
                rank = (-strength, is_test, path)
                best[symbol] = min(rank, best.get(symbol, rank))
    return {symbol: path for symbol, (*_, path) in best.items()}


def _lines_with(symbol: str, text: str) -> Iterator[str]:
    end = 0
    while (at := text.find(symbol, end)) >= 0:
        end = text.find("\n", at) + 1 or len(text)
        yield text[text.rfind("\n", 0, at) + 1 : end]


def _is_code(path: str) -> bool:
    return not path.endswith(NOT_CODE)


def _is_at(file: str, path: str) -> bool:
    return file.startswith(path) if path.endswith("/") else file == path


def _lines_of(text: str) -> set[str]:
    return {line.strip() for line in text.splitlines()} - {""}
