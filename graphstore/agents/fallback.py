"""When a fallback answers.

A project's entries call `graphstore` by name. A fallback has its full path, lives in the user's own
settings, and answers only where the project's entry cannot run.
"""

import os
import re
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from graphstore.agents.clients import CLIENTS, PROGRAM
from graphstore.location import PROJECT_FOLDER, find_project


def needs_fallback(target: str, start: str | None = None) -> bool:
    """`start` is where the client was started. Some tell their hooks in a variable."""
    folder = Path(start or os.getenv(f"{target.upper()}_PROJECT_DIR") or ".").resolve()
    project = find_project(folder)
    if not project or not _has_hooks(target, project):
        return False
    return not shutil.which(PROGRAM) or bool(CLIENTS[target].started_in and folder != project)


def unless_idle(target: str) -> str:
    """What lets the shell skip a fallback hook in the usual case, which saves starting Python."""
    if not (start := CLIENTS[target].started_in) or sys.platform == "win32":
        return ""
    return f"test -d {start}/{PROJECT_FOLDER} && command -v {PROGRAM} >/dev/null || "


def _has_hooks(target: str, project: Path) -> bool:
    hooks = CLIENTS[target].hooks
    if hooks and hooks.places.local:
        with suppress(OSError):
            text = (project / hooks.places.local).read_text("utf-8", errors="replace")
            return bool(re.search(rf"{PROGRAM}\W+hook\W+{target}", text))
    return False
