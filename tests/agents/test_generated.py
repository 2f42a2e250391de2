"""The generated commands work as written, in each shell, and do nothing without graphstore."""

import json
import os
import shutil
import subprocess
import tomllib
from pathlib import Path

import anyio
import mcp
import pytest

from graphstore.agents.clients import CLIENTS
from tests.support import GRAPHSTORE, WINDOWS, WINE, not_on_windows

FACT = "Refunds go out within five days"
PROMPT = {"prompt": "When do refunds go out?", "transformedPrompt": "(When do refunds go out?)"}
SHELLS = {"sh": "-c", "pwsh": "-Command", "powershell": "-Command", "cmd": None}
WITH_GRAPHSTORE = os.pathsep.join([str(Path(GRAPHSTORE[0]).parent), os.defpath])


@pytest.fixture
def project(tmp_path, run):
    """A fresh project, set up by a command that is not on the PATH. Both paths need quoting."""
    name = "Ada's app & md hacked; (x)" if WINDOWS else """Ada's "app" $(touch hacked); `x`"""
    folder, tools = tmp_path / name, tmp_path / "my tools"
    (folder / "src").mkdir(parents=True)
    tools.mkdir()
    program = shutil.copy(shutil.which("graphstore", path=Path(GRAPHSTORE[0]).parent), tools)

    def set_up(*targets):
        for target in targets:
            command = [program, "generate", "agent", target, "--no-embed"]
            subprocess.run(command, cwd=folder, env=os.environ | {"PATH": os.defpath}, check=True)
        run("remember", FACT, "--kind", "constraint", cwd=folder)
        return folder

    return set_up


def hook_line(target, file, event="session"):
    (entry,) = json.loads(file.read_bytes())["hooks"][CLIENTS[target].hooks.events[event]]
    return entry.get("hooks", [entry])[0]["command"]


def answer(line, folder, *, shell="cmd" if WINDOWS else "sh", **environment):
    done = subprocess.run(
        line if shell == "cmd" else [shutil.which(shell), SHELLS[shell], line],
        shell=shell == "cmd",
        input=json.dumps(PROMPT | {"cwd": str(folder)}).encode(),
        cwd=folder,
        env=os.environ | {"POWERSHELL_TELEMETRY_OPTOUT": "1"} | environment,
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr
    assert not (folder / "hacked").exists()
    return json.loads(done.stdout.strip() or "{}")


def context_in(output, target, event):
    if target == "cursor":
        return output["additional_context"]
    if (target, event) == ("copilot", "prompt"):
        assert output["modifiedTransformedPrompt"].startswith(PROMPT["transformedPrompt"])
        return output["modifiedTransformedPrompt"]
    name, specific = CLIENTS[target].hooks.events[event], output["hookSpecificOutput"]
    assert specific["hookEventName"] == name[0].upper() + name[1:]
    if target == "copilot":
        assert output["additionalContext"] == specific["additionalContext"]
    return specific["additionalContext"]


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize("target", ["claude", "codex", "gemini", "cursor", "copilot"])
def test_committed_hooks_work_in_each_shell(target, shell, project):
    if not shutil.which(shell) or (shell == "powershell" and WINE):
        pytest.skip(f"needs {shell}")
    if (target, shell) == ("gemini", "cmd"):
        pytest.skip("Gemini uses PowerShell on Windows")
    folder = project(target)
    for event in ("session", "prompt"):
        line = hook_line(target, folder / CLIENTS[target].hooks.places.local, event)
        output = answer(line, folder / "src", shell=shell, PATH=WITH_GRAPHSTORE)
        assert FACT in context_in(output, target, event)
    if shell != "cmd":
        assert answer(line, folder, shell=shell, PATH=os.defpath) == {}


def test_a_fallback_hook_answers_only_where_the_projects_cannot(project, tmp_path):
    folder = project("claude")
    line = hook_line("claude", folder / ".claude/settings.local.json")

    def answers(start, path):
        return FACT in str(answer(line, folder, PATH=path, CLAUDE_PROJECT_DIR=str(start)))

    assert answers(folder, os.defpath)
    assert answers(folder / "src", WITH_GRAPHSTORE)
    assert not answers(folder, WITH_GRAPHSTORE)
    assert not answers(tmp_path, os.defpath)


@not_on_windows("only a POSIX shell skips it")
@pytest.mark.parametrize(
    ("target", "file"),
    [("claude", ".claude/settings.local.json"), ("gemini", "~/.gemini/settings.json")],
)
def test_an_idle_fallback_hook_starts_no_program(target, file, project, tmp_path):
    folder = project(target)
    line = hook_line(target, folder / Path(file).expanduser())
    (tmp_path / "my tools/graphstore").write_text("""#!/bin/sh\necho '' >"$MARK"\n""", "utf-8")

    def starts(start, path):
        mark = tmp_path / f"{start.name} {len(path)}"
        answer(line, start, PATH=path, CLAUDE_PROJECT_DIR=str(start), MARK=str(mark))
        return mark.exists()

    assert not starts(folder, WITH_GRAPHSTORE)
    assert starts(folder, os.defpath)
    assert starts(folder / "src", WITH_GRAPHSTORE)


def served(entry, folder, path):
    """What the entry's server recalls, or None if it has no tools."""
    server = mcp.StdioServerParameters(
        command=shutil.which(entry["command"], path=path) or entry["command"],
        args=entry["args"],
        cwd=folder,
        env=os.environ | {"PATH": path},
    )

    async def talk():
        async with mcp.Client(server) as client:
            if client.server_capabilities.tools:
                return (await client.call_tool("recall", {"query": "refunds"})).content[0].text
        return None

    return anyio.run(talk)


def test_a_fallback_server_has_tools_only_where_the_projects_cannot_start(project, tmp_path):
    folder = project("codex")
    config = tomllib.loads((Path.home() / ".codex/config.toml").read_text("utf-8"))
    entry = config["mcp_servers"]["my-graphstore"]
    assert FACT in served(entry, folder / "src", os.defpath)
    assert served(entry, folder, WITH_GRAPHSTORE) is None
    assert served(entry, tmp_path, os.defpath) is None


def test_cursors_server_finds_the_project_whether_or_not_it_is_told_the_folder(project, tmp_path):
    folder = project("cursor")
    entry = json.loads((folder / ".cursor/mcp.json").read_bytes())["mcpServers"]["graphstore"]
    assert FACT in served(entry, folder, WITH_GRAPHSTORE)
    told = [word.replace("${workspaceFolder}", str(folder)) for word in entry["args"]]
    assert FACT in served(entry | {"args": told}, tmp_path, WITH_GRAPHSTORE)
