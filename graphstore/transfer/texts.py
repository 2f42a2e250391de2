"""Texts that come from outside: merging two versions, and what to tell the user about them."""

from collections.abc import Collection

from graphstore.errors import quote


def keep_both(first: str, second: str, base: str = "") -> str:
    """The first text, followed by the lines that only the second has added to the base."""
    if first == base:
        return second
    known = {*first.splitlines(), *base.splitlines()}
    added = [line for line in second.splitlines() if line.strip() and line not in known]
    return "\n".join([first.rstrip("\n"), "", *added, ""]).lstrip("\n") if added else first


def lost_lines(old: str, new: str) -> list[str]:
    """In words, each line that a new version lacks."""
    kept = set(new.splitlines())
    lost = [line for line in old.splitlines() if line.strip() and line not in kept]
    return [f"the line {quote(line)}" for line in lost]


def warn_of_secrets(rules: Collection[str]) -> list[str]:
    """A file is the user's own data, so it is kept whatever it holds."""
    if not rules:
        return []
    return [
        f"Kept text that looks like a secret ({', '.join(sorted(rules))}); "
        "`graphstore doctor` says where, and `graphstore purge` erases it."
    ]
