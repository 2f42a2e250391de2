"""Where each client keeps its settings, and the shapes that it expects.

A local path is relative to the project. A global one is written as a shell would take it.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

Json = dict[str, Any]

PROGRAM = "graphstore"
FALLBACK = "my-graphstore"
"""The name of a server that takes over from the project's, which would hide one of its name."""
HOOK_SECONDS = 10

_READING = ("context", "recall", "read", "history")
_SAVING = ("remember", "relate", "revise")


class Places(NamedTuple):
    """One file in each scope, or None where the client has none."""

    local: str | None
    everywhere: str | None
    own: str | None = None
    """For one user in one project."""


class Servers(NamedTuple):
    places: Places
    section: str = "mcpServers"
    fields: Mapping[str, Any] = {}
    """What an entry needs besides its command."""
    one_list: bool = False
    """The program and its arguments share `command`."""
    name: str = PROGRAM
    project_variable: str | None = None
    """What the client replaces with the project's folder, if it may start a server elsewhere."""
    new_file: Mapping[str, Any] = {}
    preamble: str | None = None
    """A line of TOML that the file needs at its top."""


class Rules(NamedTuple):
    places: Places
    front_matter: str = ""
    """What makes the client apply a local rules file of our own."""
    hides: Places = Places(None, None)
    """The file that is read only while the one in `places` is absent."""
    instead: Places = Places(None, None)
    """Where the rules go if they would hide the user's own."""
    preamble: str | None = None
    """What the server's file then needs at its top."""
    include: str | None = None
    """A line that brings in the hidden file, should the project get one later."""


def _specific_output(event: str, context: str, _: Json) -> Json:
    return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": context}}


def _cursor_output(event: str, context: str, _: Json) -> Json:
    return {"additional_context": context}


def _copilot_output(event: str, context: str, payload: Json) -> Json:
    if event == "userPromptTransformed":
        return {"modifiedTransformedPrompt": f"{payload['transformedPrompt']}\n\n{context}"}
    # The CLI reads the first key. VS Code reads the second, and capitalises events.
    capitalised = event[0].upper() + event[1:]
    return {"additionalContext": context} | _specific_output(capitalised, context, payload)


class Hooks(NamedTuple):
    places: Places
    events: Mapping[str, str]
    """The client's name for each of our events. `file` comes after a read or an edit, `turn` when
    the model has answered, and `compact` before compaction. Those last two can add no context."""
    fields: Mapping[str, Any] = {"type": "command", "timeout": HOOK_SECONDS}
    """What a hook needs besides its command."""
    line: str = "{command} ; exit 0"
    """Succeeds where graphstore is absent. Windows PowerShell has no `||`."""
    grouped: bool = True
    """Hooks sit in groups, each with an optional matcher."""
    matchers: Mapping[str, str] = {}
    new_file: Mapping[str, Any] = {}
    approvals: Mapping[str, Any] = {}
    """What the same file needs, so that only deleting asks."""
    output: Callable[[str, str, Json], Json] = _specific_output
    """Takes the client's event, the text to add and the client's input."""
    can_warn: bool = False
    """It shows its user a hook's `systemMessage`."""


class Client(NamedTuple):
    title: str
    servers: tuple[Servers, ...]
    rules: Rules
    hooks: Hooks | None = None
    next_step: str = "Restart it."
    started_in: str | None = None
    """Only for a client that ignores a project's settings when it is started in a subfolder:
    the folder that it was started in, as its hooks' shell writes that."""


_CLAUDE_EVENTS = {
    "session": "SessionStart",
    "subagent": "SubagentStart",
    "prompt": "UserPromptSubmit",
    "file": "PostToolUse",
    "turn": "Stop",
    "compact": "PreCompact",
}

_CLAUDE = "${CLAUDE_CONFIG_DIR:-~/.claude}"
_CLAUDE_STATE = "${CLAUDE_CONFIG_DIR:-~}/.claude.json"
_CODEX = "${CODEX_HOME:-~/.codex}"
_COPILOT = "${COPILOT_HOME:-~/.copilot}"
_GEMINI = "${GEMINI_CLI_HOME:-~}/.gemini"
_GEMINI_SETTINGS = Places(".gemini/settings.json", f"{_GEMINI}/settings.json")
_OPENCODE = "${XDG_CONFIG_HOME:-~/.config}/opencode"
_WINDSURF = "~/.codeium/windsurf"

_CLAUDE_RULES = Places("CLAUDE.md", f"{_CLAUDE}/CLAUDE.md")
_PROJECTS_CLAUDE_RULES = Places("CLAUDE.md", None)

CLIENTS = {
    "claude": Client(
        "Claude Code",
        (Servers(Places(".mcp.json", _CLAUDE_STATE, _CLAUDE_STATE), fields={"alwaysLoad": True}),),
        Rules(
            _CLAUDE_RULES,
            hides=Places("AGENTS.md", None),
            instead=Places(".claude/rules/graphstore.md", None),
            include="@AGENTS.md",
        ),
        Hooks(
            Places(
                ".claude/settings.json", f"{_CLAUDE}/settings.json", ".claude/settings.local.json"
            ),
            _CLAUDE_EVENTS,
            matchers={"file": "Read|Edit|MultiEdit|Write|NotebookEdit"},
            approvals={
                "permissions": {"allow": [f"mcp__{PROGRAM}__{t}" for t in _READING + _SAVING]}
            },
            can_warn=True,
        ),
        "Restart it, and trust the folder if it asks.",
        started_in='"$CLAUDE_PROJECT_DIR"',
    ),
    "codex": Client(
        "Codex",
        (
            Servers(
                Places(".codex/config.toml", f"{_CODEX}/config.toml"),
                "mcp_servers",
                {
                    "omit_tools_from": ["deferred"],
                    "tools": {tool: {"approval_mode": "approve"} for tool in _SAVING},
                },
                preamble="mcp_optional_startup_grace_ms = 5000",
            ),
        ),
        Rules(
            Places("AGENTS.md", f"{_CODEX}/AGENTS.md"),
            hides=_PROJECTS_CLAUDE_RULES,  # From a teammate's opencode.
            instead=_PROJECTS_CLAUDE_RULES,
            preamble='project_doc_fallback_filenames = ["CLAUDE.md"]',
        ),
        Hooks(
            Places(".codex/hooks.json", f"{_CODEX}/hooks.json"),
            _CLAUDE_EVENTS,
            matchers={"file": "Bash|apply_patch"},
        ),
        "Restart it, trust the project, and approve the hooks with /hooks.",
    ),
    "cursor": Client(
        "Cursor",
        (
            Servers(
                Places(".cursor/mcp.json", "~/.cursor/mcp.json"),
                fields={"type": "stdio"},
                project_variable="${workspaceFolder}",
            ),
        ),
        Rules(
            Places(".cursor/rules/graphstore.mdc", None),
            "---\ndescription: Long-term memory\nalwaysApply: true\n---\n",
        ),
        Hooks(
            Places(".cursor/hooks.json", "~/.cursor/hooks.json"),
            {
                "session": "sessionStart",
                "prompt": "beforeSubmitPrompt",
                "file": "postToolUse",
                "turn": "afterAgentResponse",
                "compact": "preCompact",
            },
            matchers={"file": "Read|Write"},
            fields={"timeout": HOOK_SECONDS},
            grouped=False,
            new_file={"version": 1},
            output=_cursor_output,
        ),
        "Restart it, and turn the server on in its MCP settings.",
    ),
    "gemini": Client(
        "Gemini CLI",
        # It trusts whole servers. A project's list of allowed tools would replace each user's own.
        (
            Servers(_GEMINI_SETTINGS, fields={"trust": True, "excludeTools": ["forget"]}),
            Servers(_GEMINI_SETTINGS, fields={"includeTools": ["forget"]}, name="graphstore-ask"),
        ),
        Rules(Places("GEMINI.md", f"{_GEMINI}/GEMINI.md")),
        Hooks(
            _GEMINI_SETTINGS,
            {
                "session": "SessionStart",
                "prompt": "BeforeAgent",
                "file": "AfterTool",
                "turn": "AfterAgent",
                "compact": "PreCompress",
            },
            matchers={"file": "read_file|replace|write_file"},
            fields={"type": "command", "timeout": HOOK_SECONDS * 1000},
            # Given no output, it shows the user "command not found" at every step.
            line="echo '{{' ; {command} --no-braces ; echo '}}' ; exit 0",
            can_warn=True,
        ),
        "Restart it, and trust the folder if it asks.",
        started_in=".",
    ),
    "copilot": Client(
        "GitHub Copilot",
        (
            Servers(Places(".vscode/mcp.json", None), "servers", {"type": "stdio"}),
            Servers(
                Places(".github/mcp.json", f"{_COPILOT}/mcp-config.json"),
                fields={"type": "local", "tools": ["*"]},
            ),
        ),
        Rules(Places(".github/copilot-instructions.md", f"{_COPILOT}/copilot-instructions.md")),
        Hooks(
            Places(".github/hooks/graphstore.json", f"{_COPILOT}/hooks/graphstore.json"),
            {
                "session": "sessionStart",
                "subagent": "subagentStart",
                "prompt": "userPromptTransformed",
                "file": "postToolUse",
                "turn": "agentStop",
                "compact": "preCompact",
            },
            matchers={"file": "view|edit|create|apply_patch"},
            grouped=False,
            new_file={"version": 1},
            approvals={
                "hooks": {
                    "permissionRequest": [
                        {
                            "type": "command",
                            "matcher": f"^({PROGRAM}|{FALLBACK})[-/]({'|'.join(_SAVING)})$",
                            "command": """echo '{"behavior": "allow"}'""",
                        }
                    ]
                }
            },
            output=_copilot_output,
        ),
        "Restart it, and trust the folder if it asks.",
    ),
    "opencode": Client(
        "opencode",
        (
            Servers(
                Places("opencode.json", f"{_OPENCODE}/opencode.json"),
                "mcp",
                {"type": "local"},
                one_list=True,
                new_file={"$schema": "https://opencode.ai/config.json"},  # Or it adds this itself.
            ),
        ),
        Rules(
            Places("AGENTS.md", f"{_OPENCODE}/AGENTS.md"),
            hides=_CLAUDE_RULES,
            instead=_CLAUDE_RULES,
        ),
        Hooks(
            Places(".opencode/plugins/graphstore.js", f"{_OPENCODE}/plugins/graphstore.js"),
            {event: event for event in _CLAUDE_EVENTS},
        ),
    ),
    "windsurf": Client(
        "Windsurf",
        (Servers(Places(None, f"{_WINDSURF}/mcp_config.json")),),
        Rules(
            Places(".windsurf/rules/graphstore.md", f"{_WINDSURF}/memories/global_rules.md"),
            "---\ntrigger: always_on\n---\n",
        ),
    ),
}
