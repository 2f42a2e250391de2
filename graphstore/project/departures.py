"""Why a note's file has gone: git took it along, or somebody threw it away."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from graphstore.location import PROJECT_FOLDER, repository_of
from graphstore.project.checkout import Position, ask, touched

Cause = Literal["left", "commit", "stash", "hand"]
"""A file that was `left` is on another branch, or in a commit or index that was reset."""

_MOVES_FOLLOWED = 200
_RESETS = re.compile("reset|[^:]*abort")  # A stash and `merge --abort` are logged as resets.
_UNDER_WAY = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "SQUASH_MSG")


def causes(
    project: Path, blobs: Mapping[str, str], now: Position | None, head: str | None, moves: int
) -> dict[str, Cause]:
    """For each path, given with git's id for its content. The rest say where HEAD is and was."""
    repository = repository_of(project)
    is_merging = repository and any((repository.own / name).exists() for name in _UNDER_WAY)
    found: dict[str, Cause] = dict.fromkeys(blobs, "commit" if is_merging else "hand")
    if not (now and blobs):
        return found
    home, here = project / PROJECT_FOLDER, [now.head] if now.head else []
    recent = now.reflog[: max(0, len(now.reflog) - moves)][:_MOVES_FOLLOWED]
    if any(_RESETS.match(action) for _, action in recent):
        was_added = _known_to_git(home, blobs) - _listed(home, "ls-tree", "-r", "HEAD")
        found |= dict.fromkeys(was_added, "left")
        found |= dict.fromkeys(_listed(home, "ls-tree", "-r", "refs/stash^3"), "stash")
    if visited := list({*(commit for commit, _ in recent), head or ""} - {"", *here}):
        behind = touched(project, [*visited, "--not", *here])
        ahead = touched(project, [*here, "--not", *visited]) if here else {}
        found |= dict.fromkeys(behind.keys() - ahead.keys(), "left")
        found |= {path: "commit" for path, last in (behind | ahead).items() if last.deleted}
    for (new, action), (old, _) in zip(recent, now.reflog[1:], strict=False):
        if action.startswith("commit (amend)"):
            dropped = _listed(home, "diff-tree", "-r", "--relative", "--diff-filter=D", old, new)
            found |= dict.fromkeys(dropped, "commit")
    return {path: found[path] for path in blobs}


def _listed(home: Path, command: str, *arguments: str) -> set[str]:
    return set((ask(home, command, "--name-only", *arguments) or "").split("\n"))


def _known_to_git(home: Path, blobs: Mapping[str, str]) -> set[str]:
    """`git add` leaves an object behind, even when the index no longer names it."""
    said = ask(home, "cat-file", "--batch-check", input="\n".join(blobs.values()).encode()) or ""
    known = {line.split()[0] for line in said.split("\n") if " blob " in line}
    return {path for path, blob in blobs.items() if blob in known}
