"""What set-up adds to a client's files, and how each part is taken out again.

`add` and `remove` take a file's text and return the new text, which is empty if nothing is left.
"""

import json
import re
from collections.abc import Mapping
from importlib.resources import files
from pathlib import PureWindowsPath
from typing import Any, NamedTuple

from graphstore.agents import block_text, json_text, shells, toml_text
from graphstore.agents.clients import PROGRAM, Hooks, Json, Servers
from graphstore.errors import InvalidInput, quote

_OUR_HOOK = re.compile(r"""\bgraphstore(\.exe)?['"]? (--project .+ )?hook \w+ (--fallback )?\w+""")
_SUBJECT = re.compile(r"^Long-term memory for (.+) is kept by the `graphstore`", re.MULTILINE)


class ServerEntry(NamedTuple):
    servers: Servers
    command: list[str]
    toml: bool
    within: tuple[str, ...] = ()
    """The keys that lead to the section, if it is not at the top."""

    def add(self, text: str) -> str:
        name, document = self.servers.name, self._read(text) or dict(self.servers.new_file)
        entries = self._section(document)
        if name in entries and not self.launch_in(text):
            raise InvalidInput(f"its server {quote(name)} has settings of your own")
        program, *arguments = self.command
        launch = (
            {"command": self.command}
            if self.servers.one_list
            else {"command": program, "args": arguments}
        )
        entries[name] = entries.get(name, {}) | launch
        for key, value in self.servers.fields.items():
            entries[name].setdefault(key, value)
        if self.toml:
            return toml_text.put(text, self.servers.section, name, entries[name])
        return json_text.rewrite(text, document)

    def remove(self, text: str) -> str:
        if not self.launch_in(text):
            return text
        if self.toml:
            return toml_text.remove(text, self.servers.section, self.servers.name)
        document = self._read(text)
        ours: Json = {self.servers.name: self._section(document)[self.servers.name]}
        for key in reversed((*self.within, self.servers.section)):
            ours = {key: ours}
        return _rewritten(text, _without(document, ours), self.servers.new_file)

    def launch_in(self, text: str) -> list[str]:
        """How the file's entry starts graphstore, if set-up wrote it, on whichever machine."""
        match _child(self._section(self._read(text)), self.servers.name, dict):
            case {"command": list(words)}:
                return _launch(words)
            case {"command": program, "args": list(arguments)}:
                return _launch([program, *arguments])
        return []

    def _section(self, document: Json) -> Json:
        for key in (*self.within, self.servers.section):
            document = _child(document, key, dict)
        return document

    def _read(self, text: str) -> Json:
        return toml_text.read(text) if self.toml else json_text.read(text)


class HookEntries(NamedTuple):
    hooks: Hooks
    command: list[str]
    """Up to the name of our event."""
    condition: str = ""

    def add(self, text: str) -> str:
        document = json_text.read(text) or dict(self.hooks.new_file)
        events = _child(document, "hooks", dict)
        for event, name in self.hooks.events.items():
            entries = _child(events, name, list)
            call = self.condition + shells.command_line([*self.command, event])
            command = self.hooks.line.format(command=call)
            if command not in [c for entry in entries for c in _commands_in(entry)]:
                events[name] = [*_without_ours(entries), self._entry(event, command)]
        return json_text.rewrite(text, _merged(document, self.hooks.approvals))

    def remove(self, text: str) -> str:
        document = _without(json_text.read(text), self.hooks.approvals)
        for name, entries in _child(dict(document), "hooks", dict).items():
            if isinstance(entries, list) and (others := _without_ours(entries)) != entries:
                rest = document["hooks"] | {name: others}
                document = _without(document | {"hooks": rest}, {"hooks": {name: []}})
        return _rewritten(text, document, self.hooks.new_file)

    def _entry(self, event: str, command: str) -> Json:
        hook = {**self.hooks.fields, "command": command}
        matcher = {"matcher": self.hooks.matchers[event]} if event in self.hooks.matchers else {}
        return matcher | ({"hooks": [hook]} if self.hooks.grouped else hook)


class Plugin(NamedTuple):
    """opencode's hooks, which are a whole file of ours."""

    command: list[str]

    def add(self, text: str) -> str:
        if self.remove(text):
            raise InvalidInput("it is a plugin of your own")
        usual = json.dumps([PROGRAM, "hook", "opencode"])
        return _resource("opencode_plugin.js").replace(usual, json.dumps(self.command))

    def remove(self, text: str) -> str:
        return "" if text.startswith("// Written by `graphstore generate") else text


class FirstLine(NamedTuple):
    """A line at the top of a file, unless the user has one that starts with the same word."""

    line: str

    def add(self, text: str) -> str:
        word = re.escape(self.line.split()[0].lstrip("/"))
        return text if re.search(rf"^[\s/]*{word}\b", text, re.M) else f"{self.line}\n{text}"

    def remove(self, text: str) -> str:
        return "".join(line for line in text.splitlines(True) if line.rstrip() != self.line)


class RulesBlock(NamedTuple):
    subject: str | None
    """None keeps what the block says, so that a teammate's set-up changes nothing."""
    front_matter: str = ""
    include: str | None = None

    def add(self, text: str) -> str:
        said = _SUBJECT.search(text)
        rules = _resource("rules.md").format(
            subject=self.subject or (said[1] if said else "this project")
        )
        theirs = self.remove(text)
        if self.include and (not theirs or text.count(self.include) > theirs.count(self.include)):
            rules = f"{self.include}\n\n{rules}"
        return block_text.put(text or self.front_matter, rules)

    def remove(self, text: str) -> str:
        rest = block_text.remove(text)
        return "" if rest == self.front_matter else rest


class Absent(NamedTuple):
    """A part that an earlier set-up may have left, and that must now go."""

    part: RulesBlock | ServerEntry | FirstLine

    def add(self, text: str) -> str:
        return self.part.remove(text)

    def remove(self, text: str) -> str:
        return self.part.remove(text)


Part = ServerEntry | HookEntries | Plugin | FirstLine | RulesBlock | Absent


def _resource(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _launch(words: list[Any]) -> list[str]:
    """The words before `mcp` and its options, if they are as set-up writes them."""
    match words:
        case [*rest, "--fallback-for", str()] | [*rest, "--tools", "coding"]:
            return _launch(rest)
        case [*launch, "--project", str(), "mcp"]:
            return _launch([*launch, "mcp"])
        case [str(program), "mcp"] | [str(program), "-P", "-m", "graphstore", "mcp"]:
            # Read as a Windows path, an absolute path of any system has a root.
            return words[:-1] if program == PROGRAM or PureWindowsPath(program).root else []
    return []


def _child(parent: Json, key: str, kind: type) -> Any:
    child = parent.setdefault(key, kind())
    if not isinstance(child, kind):
        raise InvalidInput(f"its {quote(key)} is not {'a list' if kind is list else 'an object'}")
    return child


def _merged(document: Json, ours: Mapping[str, Any]) -> Json:
    """`ours` is objects within objects, and at last lists."""
    for key, value in ours.items():
        if isinstance(value, list):
            items = _child(document, key, list)
            items += [item for item in value if item not in items]
        else:
            _merged(_child(document, key, dict), value)
    return document


def _without(document: Json, ours: Mapping[str, Any]) -> Json:
    """Less the values and items of `ours`, and what that leaves empty."""
    rest = dict(document)
    for key in ours.keys() & document.keys():
        theirs, value = document[key], ours[key]
        if isinstance(theirs, list) and isinstance(value, list):
            rest[key] = [item for item in theirs if item not in value]
        elif isinstance(theirs, dict) and isinstance(value, dict):
            rest[key] = _without(theirs, value)
        if theirs == value or (theirs and not rest[key]):
            del rest[key]
    return rest


def _rewritten(text: str, document: Json, new_file: Mapping[str, Any]) -> str:
    if document == json_text.read(text):
        return text
    return "" if document in ({}, new_file) else json_text.rewrite(text, document)


def _commands_in(entry: Any) -> list[str]:
    match entry:
        case {"command": str(command)}:
            return [command]
        case {"hooks": list(hooks)}:
            return [command for hook in hooks for command in _commands_in(hook)]
    return []


def _without_ours(entries: list[Any]) -> list[Any]:
    kept = []
    for entry in entries:
        if not any(map(_OUR_HOOK.search, _commands_in(entry))):
            kept.append(entry)
        elif others := _without_ours(entry.get("hooks", [])):
            kept.append(entry | {"hooks": others})
    return kept
