"""Working out every edit that sets a client up, or undoes that, before any is saved.

A project's files are the same for everyone, and call `graphstore` by name. Its full path goes only
into the user's own settings.
"""

import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from graphstore.agents import block_text
from graphstore.agents.clients import CLIENTS, FALLBACK, PROGRAM, Hooks, Places, Servers
from graphstore.agents.fallback import unless_idle
from graphstore.agents.parts import (
    Absent,
    FirstLine,
    HookEntries,
    Part,
    Plugin,
    RulesBlock,
    ServerEntry,
)
from graphstore.agents.settings_file import SettingsFile
from graphstore.errors import InvalidInput
from graphstore.location import PROJECT_FOLDER, in_project, locate, repository_of
from graphstore.project import checkout
from graphstore.validation import check_name

Parts = Iterator[tuple[Path, Part]]

_VARIABLE = re.compile(r"\$\{(\w+):-([^}]*)\}")
_SERVE = ["mcp", "--tools", "coding"]


def project_folder() -> Path:
    """The nearest folder with `.graphstore/` or `.git`, or else the working folder."""
    here, home = Path.cwd(), Path.home().resolve()
    if here == home:
        raise InvalidInput("This is your home folder; go to a project, or pass --scope global.")
    for folder in (here, *here.parents):
        if folder == home:
            break
        if (folder / PROJECT_FOLDER).is_dir() or (folder / ".git").exists():
            return folder
    return here


class Setup:
    """One client in one project or, if `project` is None, in all of the user's."""

    def __init__(
        self,
        target: str,
        project: Path | None,
        project_name: str | None = None,
        launch: list[str] | None = None,
    ) -> None:
        self.client = CLIENTS[target]
        self.notices: list[str] = []
        self._target = target
        self._project = project
        self._launch = launch or _program()
        check_name("A path or name", *filter(None, [project_name]), *self._launch)
        self._subject = " ".join(project_name.split()) if project_name else None

    def plan(self, *, remove: bool = False) -> list[SettingsFile]:
        """The files with their new text. Raises InvalidInput if one cannot be edited safely."""
        files = self.plan_shared(remove=remove)
        if not remove:
            self.notices += self._left_to_do()
        try:  # Without them, the project's files still work from its root and a shell's PATH.
            own = self.plan_own(remove=remove)
        except InvalidInput as fault:
            self.notices.append(f"Your own settings are as they were. {fault}")
            return files
        if remove and not own and self._project and _launch_in(self._fallback_entries()):
            self.notices.append(
                "Your own settings keep entries that your other projects may need. "
                "`--remove --scope global` takes them out."
            )
        if own and not remove:
            self.notices.append(
                "Commit the files that git shows as new or changed. The others are your own "
                "settings, which help the client to find graphstore."
            )
        return files + own

    def plan_shared(self, *, remove: bool = False) -> list[SettingsFile]:
        """The files of the scope itself: those that a team commits, or the global ones."""
        return self._edit(self._parts(remove), remove)

    def plan_own(self, *, remove: bool = False) -> list[SettingsFile]:
        """What one user needs besides a project's files."""
        return self._edit(self._own_parts(self._project, remove), remove) if self._project else []

    def save(self, files: list[SettingsFile]) -> None:
        for file in files:
            root = self._project if self._is_in_project(file.path) else None
            file.save(private=not root, root=root or Path.home())

    def is_present(self) -> bool:
        """Whether set-up was run in this scope. An MCP entry alone was written by hand."""
        entries = list(self._server_entries())
        others = [
            (path, part.part if isinstance(part, Absent) else part)
            for path, part in self._parts(remove=False)
            if path not in dict(entries)
        ]
        return _any_is_there(others) and (not entries or _any_is_there(entries))

    def launch_found(self) -> list[str]:
        """How this scope's MCP entry starts graphstore. Empty if the client is not set up here."""
        return _launch_in(self._server_entries())

    def own_launch_found(self) -> list[str]:
        """The same for the user's own entry, which goes with a project's."""
        return _launch_in(self._own_entries(self._project)) if self._project else []

    def _edit(self, parts: Parts, remove: bool) -> list[SettingsFile]:
        files: dict[Path, SettingsFile] = {}
        for path, part in reversed(list(parts)) if remove else parts:
            try:
                if self._is_in_project(path) and not self._is_in_project(path.resolve()):
                    raise InvalidInput("it links to a place outside the project")
                file = files[path] = files.get(path) or SettingsFile(path)
                file.text = part.remove(file.text) if remove else part.add(file.text)
                if file.action != "unchanged":
                    file.check_writable()
            except InvalidInput as fault:
                by_hand = "remove this" if remove else "add this"
                raise InvalidInput(
                    f"{path} cannot be edited safely: {fault}; "
                    f"mend that, or {by_hand} by hand:\n{part.add('').rstrip()}"
                ) from None
        return [file for file in files.values() if file.text or file.path.exists()]

    def _is_in_project(self, path: Path) -> bool:
        return bool(self._project and path.is_relative_to(self._project))

    def _left_to_do(self) -> Iterator[str]:
        """What this scope has no file for."""
        title = self.client.title
        if not self._path(self.client.rules.places):
            yield f"{title} has no global rules file; the hooks brief it instead."
        if self._project and not any(self._server_entries()):
            (servers,) = self.client.servers
            command = [*self._launch, *_naming(self._project), *_SERVE]
            yield (
                f"{title} has no MCP file for one project. To give it this project's memory, add "
                f"this to {servers.places.everywhere}:\n"
                + ServerEntry(servers, command, toml=False).add("").rstrip()
            )

    def _parts(self, remove: bool) -> Parts:
        for path, entry in self._server_entries():
            yield path, entry
            if entry.servers.preamble:
                yield path, _toml_line(entry.servers.preamble)
        yield from self._rules(remove)
        hooks = self.client.hooks
        if hooks and (file := self._path(hooks.places)):
            yield file, self._hooks(hooks, [PROGRAM] if self._project else self._launch)
            if self._project and hooks.places.own:
                own = self._project / hooks.places.own
                yield own.with_name(".gitignore"), FirstLine(f"/{own.name}")
        if not self._project:
            yield from ((path, Absent(entry)) for path, entry in self._fallback_entries())

    def _server_entries(self) -> Iterator[tuple[Path, ServerEntry]]:
        for servers in self.client.servers:
            if path := self._path(servers.places):
                launch = [PROGRAM, *_finding(servers)] if self._project else self._launch
                yield path, ServerEntry(servers, [*launch, *_SERVE], path.suffix == ".toml")

    def _hooks(self, hooks: Hooks, launch: list[str], *, is_fallback: bool = False) -> Part:
        command = [*launch, "hook", self._target, *["--fallback"] * is_fallback]
        if self._target == "opencode":
            return Plugin(command)
        return HookEntries(hooks, command, unless_idle(self._target) if is_fallback else "")

    def _rules(self, remove: bool) -> Parts:
        rules, chosen = self.client.rules, self._rules_file()
        usual = self._path(rules.places)
        block = RulesBlock(self._subject or "your work")
        if self._project:
            block = RulesBlock(self._subject, rules.front_matter)
        for path in filter(None, [usual, self._path(rules.instead)]):
            if path == chosen and not remove:
                is_import = path == usual and self._project
                yield path, block._replace(include=rules.include if is_import else None)
            elif not (self._another_client_reads(path) or (not remove and _same(path, chosen))):
                yield path, Absent(block)
        if rules.preamble:
            line = _toml_line(rules.preamble)
            for path, _ in self._server_entries():
                yield path, Absent(line) if chosen == usual else line

    def _rules_file(self) -> Path | None:
        rules = self.client.rules
        usual, hidden = self._path(rules.places), self._path(rules.hides)
        would_hide = _has_own_rules(hidden) and not _has_own_rules(usual)
        return self._path(rules.instead) if would_hide else usual

    def _another_client_reads(self, rules: Path) -> bool:
        others = (Setup(target, self._project) for target in CLIENTS if target != self._target)
        return any(_same(rules, other._rules_file()) and other.launch_found() for other in others)

    def _own_parts(self, project: Path, remove: bool) -> Parts:
        """For a client that lacks the shell's PATH, or ignores the project from a subfolder."""
        if not (hooks := self.client.hooks):
            return
        fallback = self._hooks(hooks, self._launch, is_fallback=True)
        is_global = bool(Setup(self._target, None).launch_found())
        if hooks.places.own:
            yield from self._own_entries(project)
            if checkout.ask(project, "ls-files", hooks.places.own):
                self.notices.append(f"Git tracks {hooks.places.own}, so it gets no full path.")
            elif remove or not is_global:
                yield project / hooks.places.own, fallback
        elif not remove:  # Other projects share these, and they are idle outside them.
            is_needed = not _is_on_path() or self.own_launch_found()
            if is_needed or (self.client.started_in and not is_global):
                yield from self._own_entries(project)
                if hooks.places.everywhere and not is_global:
                    yield _expanded(hooks.places.everywhere), fallback

    def _own_entries(self, project: Path) -> Iterator[tuple[Path, ServerEntry]]:
        yield from self._fallback_entries()
        for servers in self.client.servers:
            if servers.places.own:
                command = [*self._launch, *_naming(project), *_SERVE]
                within = ("projects", _clone_of(project).as_posix())
                yield _expanded(servers.places.own), ServerEntry(servers, command, False, within)

    def _fallback_entries(self) -> Iterator[tuple[Path, ServerEntry]]:
        for servers in self.client.servers:
            places = servers.places
            if places.local and places.everywhere and not places.own and servers.name == PROGRAM:
                path, role = _expanded(places.everywhere), ["--fallback-for", self._target]
                command = [*self._launch, *_finding(servers), *_SERVE, *role]
                renamed = servers._replace(name=FALLBACK)
                yield path, ServerEntry(renamed, command, path.suffix == ".toml")

    def _path(self, places: Places) -> Path | None:
        if self._project:
            return self._project / places.local if places.local else None
        return _expanded(places.everywhere) if places.everywhere else None


def _expanded(place: str) -> Path:
    return Path(_VARIABLE.sub(lambda found: os.getenv(found[1]) or found[2], place)).expanduser()


def _same(path: Path, other: Path | None) -> bool:
    return other is not None and path.resolve() == other.resolve()


def _launch_in(entries: Iterable[tuple[Path, ServerEntry]]) -> list[str]:
    for path, entry in entries:
        with suppress(InvalidInput):
            if launch := entry.launch_in(SettingsFile(path).text):
                return launch
    return []


def _any_is_there(parts: Iterable[tuple[Path, Part]]) -> bool:
    """A file that is broken counts if it names graphstore."""
    for path, part in parts:
        try:
            if part.remove(text := SettingsFile(path).text) != text:
                return True
        except InvalidInput:
            with suppress(OSError):
                if PROGRAM.encode() in path.read_bytes():
                    return True
    return False


def _has_own_rules(path: Path | None) -> bool:
    try:
        return bool(path and block_text.remove(SettingsFile(path).text).strip())
    except InvalidInput:
        return True


def _toml_line(setting: str) -> FirstLine:
    return FirstLine(f"{setting}  # For graphstore.")


def _program() -> list[str]:
    script = Path(sys.argv[0])
    if script.stem == PROGRAM:
        return [script.absolute().as_posix()]
    return [Path(sys.executable).as_posix(), "-P", "-m", "graphstore"]


def _is_on_path() -> bool:
    """In any shell, and not only while this one's environment is activated."""
    active = [folder for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if (folder := os.getenv(name))]
    lasting = [p for p in os.get_exec_path() if not any(map(Path(p).is_relative_to, active))]
    return bool(shutil.which(PROGRAM, path=os.pathsep.join(lasting)))


def _clone_of(project: Path) -> Path:
    """The folder under which Claude keeps what holds for all of a repository's worktrees."""
    if not (repository := repository_of(project)):
        return project
    return repository.common.parent if repository.common.name == ".git" else repository.top


def _finding(servers: Servers) -> list[str]:
    return ["--project", servers.project_variable] if servers.project_variable else []


def _naming(project: Path) -> list[str]:
    """Not --db, which would send every worktree to this one's store."""
    database = in_project(project, "").database
    if locate(str(database)).database != database:
        raise InvalidInput(f"Clients would expand the variable in {project}; rename the folder.")
    return ["--project", project.as_posix()]
