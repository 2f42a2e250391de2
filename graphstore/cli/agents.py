"""Commands for coding agents: setting one up, and answering its hooks."""

import json
import os
from pathlib import Path

import click

from graphstore.agents.clients import CLIENTS
from graphstore.agents.fallback import needs_fallback
from graphstore.cli.common import db_option, json_option
from graphstore.cli.output import Reply, emit, plain, say
from graphstore.errors import InvalidInput
from graphstore.secrets import redact


@click.group()
def generate() -> None:
    """Set up a coding agent to use this project's memory."""


@generate.command()
@click.argument("target", type=click.Choice(list(CLIENTS)))
@click.option("--project-name", help="What the rules call the project.")
@click.option(
    "--scope",
    type=click.Choice(["local", "global"]),
    default="local",
    show_default=True,
    help="This project's files, or your own settings for every project.",
)
@click.option("--dry-run", is_flag=True, help="Show the edits, and write nothing.")
@click.option("--remove", is_flag=True, help="Take out what set-up added. The memory stays.")
@click.option("--no-capture", is_flag=True, help="Keep nothing of your sessions.")
@click.option("--no-embed", is_flag=True, help="Do not download a model to search by meaning.")
@json_option
def agent(
    target: str,
    project_name: str | None,
    scope: str,
    dry_run: bool,
    remove: bool,
    no_capture: bool,
    no_embed: bool,
    as_data: bool,
) -> None:
    """Write a client's MCP entry, rules and hooks, keeping all else in its files.

    For you alone, it also turns on capture, which keeps your prompts and the agent's answers
    privately for the next session, and search by meaning, which downloads a small model once.
    """
    from graphstore.agents import capture, meaning
    from graphstore.agents.setup import Setup, project_folder
    from graphstore.project.setup import init_project

    if any(click.get_current_context().find_root().params.values()):
        raise click.UsageError("Set-up takes no --db or --project; run it inside the project.")
    project = project_folder() if scope == "local" else None
    setup = Setup(target, project, project_name)
    try:
        files = setup.plan(remove=remove)
    except InvalidInput as fault:
        raise InvalidInput(f"Nothing was changed, because {fault}") from None
    edits = [
        {"path": str(file.path), "action": file.action, "diff": redact("\n".join(file.diff))}
        for file in files
    ]
    notices = setup.notices
    if dry_run:
        outcome = "Nothing was written."
    elif remove:
        setup.save(files)
        outcome = f"{setup.client.title} no longer uses graphstore here. The memory is untouched."
    else:
        started = init_project(project) if project else None
        if started:
            edits += [{"path": str(p), "action": "created", "diff": ""} for p in started.created]
            notices += started.notices
        setup.save(files)
        location = started.location if started else None
        notices.append(meaning.decline() if no_embed else meaning.turn_on(location, say))
        if no_capture or setup.client.hooks:
            notices.append(capture.decline() if no_capture else capture.turn_on())
        outcome = f"{setup.client.title} is set up. {setup.client.next_step}"
    lines = [line for edit in edits for line in _describe(edit, project, with_diff=dry_run)]
    data = {"target": target, "scope": scope, "dry_run": dry_run, "files": edits}
    emit(Reply(data | {"notices": notices}, lines, "\n".join([*notices, outcome])), as_data)


def _describe(edit: dict[str, str], project: Path | None, *, with_diff: bool) -> list[str]:
    path = edit["path"].removeprefix(f"{project}{os.sep}")
    diff = edit["diff"].splitlines() if with_diff else []
    return [plain(f"{edit['action']:<9}  {path}"), *(f"    {plain(line)}" for line in diff)]


# To cmd, the `; exit 0` after a hook is more arguments.
@click.command(context_settings={"allow_extra_args": True})
@click.argument("target")
@click.argument("event")
@click.option("--fallback", is_flag=True, hidden=True)
@click.option("--no-braces", is_flag=True, hidden=True)
@db_option
def hook(target: str, event: str, fallback: bool, no_braces: bool, db: str | None) -> None:
    """Answer a client's hook, whose JSON is on standard input.

    EVENT is session, subagent, prompt, file, turn or compact. Whatever goes wrong, the exit
    status is 0.
    """
    try:
        if fallback and not needs_fallback(target):
            return
        from graphstore.agents import hooks

        hooks.give_up_in_time()
        before = click.get_current_context().find_root().params
        if output := hooks.answer(target, event, db or before["db"], before["project"]):
            text = json.dumps(output)
            click.echo(text[1:-1] if no_braces else text)
    except Exception as error:  # No fault of ours may stop the agent's work.
        say(f"graphstore added no memory: {error}")
    os._exit(0)  # All is closed and flushed, and the agent need not wait for a model to be freed.
