"""Finding what a note names in the code: as it is written, or afterwards from git's history."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from graphstore.codebase.history import History, NoAnswer
from graphstore.codebase.memo import key_for
from graphstore.codebase.names import (
    Names,
    can_mean,
    is_surely_code,
    names_in,
    text_of,
    without_history,
)
from graphstore.codebase.tree import Tree, best_homes, is_inside, meant_by, only
from graphstore.memory.remembering import Draft
from graphstore.records import ANCHORS, Fact

Anchors = dict[str, list[str]]
"""By path, the note's symbols that the file had. A file may be there only for its symbols."""

UNSEARCHED = "?"
"""In place of a path, for the symbols that a large project had no time to look for."""

_ALWAYS_LOOKED_UP = 3  # In a large project, one.
_SECONDS, _THOROUGH_SECONDS = 0.05, 5


def for_new(tree: Tree, draft: Draft) -> Anchors | None:
    """None if there is nothing to record. Empty says that its names were not in the code."""
    names = names_in(text_of(draft))
    with suppress(NoAnswer):
        anchors, unfound = _look_up(tree, names)
        if unfound and tree.history and tree.is_large:
            anchors[UNSEARCHED] = unfound
        return anchors if anchors or is_surely_code(names) else None
    return None


def renewed(tree: Tree, note: Fact, old: Anchors) -> Anchors | None:
    """For a note that holds today: what has gone is dropped, and the rest is found again."""
    names = names_in(text_of(note))
    with suppress(NoAnswer):
        now = tree.follow(old)
        anchors, _ = _look_up(tree, names, now.values())
        for path in (path for path in now if now[path] != path):
            if any(can_mean(name, path) for name in names.paths):
                anchors[path] = []  # Only its old name leads from the text to the file.
        return anchors if anchors or old or is_surely_code(names) else None
    return old


def _look_up(tree: Tree, names: Names, likely: Iterable[str] = ()) -> tuple[Anchors, list[str]]:
    """And the symbols that were not found."""
    paths = {name: path for name in names.paths if (path := tree.resolve(name))}
    symbols = _besides(paths, names.symbols)
    homes = tree.homes(symbols, [*paths.values(), *likely])
    if (rest := [each for each in symbols if each not in homes]) and not tree.is_large:
        homes |= tree.homes(rest)
    return _grouped(paths.values(), homes), [each for each in symbols if each not in homes]


def _besides(paths: Iterable[str], symbols: list[str]) -> list[str]:
    """A word of a path is no symbol."""
    words = {word for path in paths for word in path.replace(".", "/").split("/")}
    return [symbol for symbol in symbols if symbol not in words]


def _grouped(paths: Iterable[str], homes: dict[str, str]) -> Anchors:
    every = sorted({*paths, *homes.values()})
    return {path: sorted(each for each in homes if homes[each] == path) for path in every}


class Reader:
    """The anchors of stored notes. Those that have none get them from the commit of their time.

    That is slow, so a call looks up only as many as it has time for, and the next goes on.
    """

    def __init__(self, tree: Tree, file_of: Callable[[Fact], str | None]) -> None:
        self._tree, self._file_of = tree, file_of
        self._looked_up = 0
        self._deadline = time.monotonic() + (_THOROUGH_SECONDS if tree.thorough else _SECONDS)

    def of(self, note: Fact) -> Anchors:
        stored = note.anchors
        anchors = {p: symbols for p, symbols in stored.items() if p != UNSEARCHED and is_inside(p)}
        if ANCHORS in note.extra:
            unsearched = stored.get(UNSEARCHED, [])  # Anybody may have written these.
            named = names_in(text_of(note)).symbols if unsearched else []
            names = Names([], [symbol for symbol in named if symbol in unsearched])
        else:
            names = names_in(without_history(text_of(note)))
        if any(names) and (history := self._tree.history):
            with suppress(NoAnswer):
                for path, symbols in self._recalled(history, note, names).items():
                    anchors[path] = [*anchors.get(path, ()), *symbols]
        return anchors

    def _recalled(self, history: History, note: Fact, names: Names) -> Anchors:
        key, memo = key_for(note.created_at or note.id, names), history.memo
        # A search that was cut short is no answer for one that is thorough.
        passing_key = f"{key} in part" if history.is_large else key
        known = memo.lasting.get(key, memo.at_head.get(key, memo.at_head.get(passing_key)))
        if known is not None:
            return dict(known)
        is_due = self._looked_up < (1 if history.is_large else _ALWAYS_LOOKED_UP)
        if not (history.head and (is_due or time.monotonic() < self._deadline)):
            return {}
        self._looked_up += 1
        found: Anchors = {}
        commits = self._commits_of(history, note)
        for commit in filter(None, commits):
            found |= _in_commit(history, commit, names)
        is_whole = sum(map(len, found.values())) == len(_besides(found, names.symbols))
        is_final = {"", history.head}.isdisjoint(commits) and (is_whole or not history.is_large)
        if is_final:
            memo.lasting[key] = found
        else:
            memo.at_head[passing_key] = found
        return found

    def _commits_of(self, history: History, note: Fact) -> list[str]:
        if not note.created_at:  # Somebody wrote its file by hand.
            file = self._file_of(note)
            added = file and history.commit_adding(file)
            return [added] if added else ["", history.head]
        before = history.commit_before(note.created_at)
        # What a note was written about may have been committed only after it.
        return [before, history.commit_after(note.created_at)] if note.anchors else [before]


def _in_commit(history: History, commit: str, names: Names) -> Anchors:
    files = history.files_at(commit) if names.paths else []
    paths = {name: path for name in names.paths if (path := only(name, meant_by(name, files)))}
    symbols = _besides(paths, names.symbols)
    # Only a file that has changed since can have lost a symbol.
    likely = [*paths.values(), *history.differing(commit)] if symbols and history.is_large else []
    is_searched = symbols and (likely or not history.is_large)
    lines = history.lines_with(symbols, commit, likely) if is_searched else ()
    return _grouped(paths.values(), best_homes(symbols, lines))
