"""Working out every edit that sets a client up, or undoes that, before any is saved."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from graphstore.agents.clients import CLIENTS, Client, Places
from graphstore.agents.parts import HookEntries, Part, RulesBlock, ServerEntry
from graphstore.agents.settings_file import SettingsFile
from graphstore.errors import InvalidInput
from graphstore.location import PROJECT_FOLDER, in_project, locate
from graphstore.validation import check_name

_VARIABLE = re.compile(r"\$\{(\w+):-([^}]*)\}")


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

    def __init__(self, target: str, project: Path | None, project_name: str | None = None) -> None:
        self.client = CLIENTS[target]
        self._target = target
        self._project = project
        self._launch = _program() + _naming(project)
        name = project_name or (project.name if project else "your work")
        check_name("A path or name", name, *self._launch)
        self._subject = " ".join(name.split())

    def plan(self, *, remove: bool = False) -> list[SettingsFile]:
        """The files with their new text. Raises InvalidInput if one cannot be edited safely."""
        files: dict[Path, SettingsFile] = {}
        for path, part in self._parts():
            if remove and isinstance(part, RulesBlock) and self._another_client_reads(path):
                continue
            try:
                if self._project and not path.resolve().is_relative_to(self._project):
                    raise InvalidInput("it links to a place outside the project")
                file = files[path] = files.get(path) or SettingsFile(path)
                file.text = part.remove(file.text) if remove else part.add(file.text)
                if file.action != "unchanged":
                    file.check_writable()
            except InvalidInput as fault:
                by_hand = "remove this" if remove else "add this"
                raise InvalidInput(
                    f"Nothing was changed, because {path} cannot be edited safely: {fault}; "
                    f"mend that, or {by_hand} by hand:\n{part.add('').rstrip()}"
                ) from None
        return list(files.values())

    def save(self, files: list[SettingsFile]) -> None:
        for file in files:
            file.save(private=not self._project, root=self._project or Path.home())

    def left_to_do(self) -> list[str]:
        """What this scope has no file for."""
        if not self._path(self.client.rules.places):
            return [f"{self.client.title} has no global rules file; the hooks brief it instead."]
        if not any(self._server_entries(self.client)):
            (servers,) = self.client.servers
            entry = ServerEntry(servers, [*self._launch, "mcp"], toml=False).add("").rstrip()
            return [
                f"{self.client.title} has no MCP file for one project. To give it this project's "
                f"memory, add this to {servers.places.everywhere}:\n{entry}"
            ]
        return []

    def _parts(self) -> Iterator[tuple[Path, Part]]:
        yield from self._server_entries(self.client)
        rules, hooks = self.client.rules, self.client.hooks
        if path := self._path(rules.places):
            yield path, RulesBlock(self._subject, rules.front_matter if self._project else "")
        if hooks and (path := self._path(hooks.places)):
            yield path, HookEntries(hooks, [*self._launch, "hook", self._target])

    def _server_entries(self, client: Client) -> Iterator[tuple[Path, ServerEntry]]:
        for servers in client.servers:
            if path := self._path(servers.places):
                yield path, ServerEntry(servers, [*self._launch, "mcp"], path.suffix == ".toml")

    def _another_client_reads(self, rules: Path) -> bool:
        for other in CLIENTS.values():
            theirs = self._path(other.rules.places)
            if other is not self.client and theirs and theirs.resolve() == rules.resolve():
                for path, entry in self._server_entries(other):
                    with suppress(InvalidInput):
                        if entry.is_in(SettingsFile(path).text):
                            return True
        return False

    def _path(self, places: Places) -> Path | None:
        if self._project:
            return self._project / places.local if places.local else None
        if not places.everywhere:
            return None
        expanded = _VARIABLE.sub(lambda found: os.getenv(found[1]) or found[2], places.everywhere)
        return Path(expanded).expanduser()


def _program() -> list[str]:
    """Absolute, because a client that was not started from a shell lacks the user's PATH."""
    script = Path(sys.argv[0])
    if script.stem == "graphstore":
        return [script.absolute().as_posix()]
    return [Path(sys.executable).as_posix(), "-P", "-m", "graphstore"]


def _naming(project: Path | None) -> list[str]:
    """Not --db, which would send every other clone to this one's store."""
    if not project:
        return []
    database = in_project(project, "").database
    if locate(str(database)).database != database:
        raise InvalidInput(f"Clients would expand the variable in {project}; rename the folder.")
    return ["--project", project.as_posix()]
