"""Commands on agents' sessions: what they got from the memory, and what is kept of them."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

import click

from graphstore import Fact, NotFound, Scopes, Store
from graphstore.agents.capture import PAUSED, describe
from graphstore.cli.common import find_store, json_option, limit_option, with_store
from graphstore.cli.output import Reply, bold, dim, emit, mark, plain
from graphstore.location import sessions_store
from graphstore.memory import activity
from graphstore.naming import conversation_name
from graphstore.scopes.captured import MOST_DAYS, Captured, Setting, erase_all
from graphstore.wording import count, one_line

_LISTED = 3
_WAYS: tuple[activity.Way, ...] = ("briefing", "prompt", "file")


@click.command()
@limit_option(default=3, type=click.IntRange(1, 1000), help="The most sessions.")
@with_store(scoped=True)
def status(store: Store, limit: int) -> Reply:
    """Show what the last agent sessions here were given, recalled and saved."""
    assert store.location
    setting = Setting.read(store.location.project)
    with store.reading():
        found = [_described(store, each) for each in activity.sessions(store.location, limit)]
    messages = [describe(setting)]
    if setting.is_on and not (store.location.project and store.location.is_found):
        messages = ["Sessions are captured only in a project. `graphstore init` starts one."]
    if not found:
        messages.insert(
            0,
            "No agent's hooks have run here lately. `graphstore generate agent CLIENT` sets them "
            "up, and `graphstore doctor` checks them.",
        )
    data = {"capture": {"on": bool(setting.is_on), "days": setting.days}, "sessions": found}
    return Reply(data, [line for each in found for line in _lines(each)], "\n".join(messages))


def _described(store: Store, session: activity.Session) -> dict[str, Any]:
    name = conversation_name(session.client, session.id)
    turns = store.captured(name) if isinstance(store, Scopes) else []
    facts = {way: list(_facts(store, ids)) for way, ids in session.facts.items()}
    return {
        "name": name,
        "started_at": session.started_at,
        "seen_at": session.seen_at,
        "prompts": session.prompts,
        "asked": next((turn.content for turn in turns if turn.role == "user"), None),
        "given": {way: facts.get(way, []) for way in _WAYS},
        "recalled": facts.get("recalled", []),
        "saved": facts.get("saved", []),
        "captured_turns": len(turns),
        "in_private": bool(session.is_private),
        "trouble": session.trouble,
    }


def _facts(store: Store, ids: list[str]) -> Iterator[Fact]:
    for id in ids:
        with suppress(NotFound):  # It has been forgotten since.
            yield store.fact(id)


def _lines(session: dict[str, Any]) -> Iterator[str]:
    when = datetime.fromisoformat(session["seen_at"]).astimezone()
    details = f"{when:%Y-%m-%d %H:%M}, {count(session['prompts'], 'prompt')}"
    yield f"{bold(session['name'])}  {dim(details)}"
    if session["asked"]:
        yield f"  Asked     {_short(session['asked'])}"
    given = session["given"]
    briefing, prompt, file = map(len, given.values())
    later = f"{prompt} with prompts, {file} with files"
    yield f"  Given     {count(briefing, 'fact')} in its briefing, {later}"
    yield from _listed(given["file"] + given["prompt"])
    for label in ("recalled", "saved"):
        yield f"  {label.capitalize():<10}{count(len(session[label]), 'fact')}"
        yield from _listed(session[label])
    yield f"  Captured  {count(session['captured_turns'], 'turn')}"
    if session["in_private"]:
        yield f"  Paused    {PAUSED}"
    if session["trouble"]:
        yield f"  Trouble   {plain(session['trouble'])}"


def _listed(facts: list[Fact]) -> Iterator[str]:
    for fact in facts[:_LISTED]:
        yield f"    - {mark(fact.place)}{_short(fact.content)}  {dim(fact.id)}"
    if facts[_LISTED:]:
        yield f"    and {len(facts) - _LISTED} more"


def _short(text: str) -> str:
    return plain(one_line(text, 70))


@click.command()
@click.option("--on/--off", "is_on", default=None, help="Start or stop, in all of your projects.")
@click.option("--days", type=click.IntRange(1, MOST_DAYS), help="How long captured text is kept.")
@click.option("--erase", is_flag=True, help="Erase all that was captured in this project, now.")
@json_option
def capture(is_on: bool | None, days: int | None, erase: bool, as_data: bool) -> None:
    """Show or change whether your agent sessions are kept, so that the next can pick them up."""
    setting = Setting.read()
    if is_on is not None or days:
        setting = Setting(setting.is_on if is_on is None else is_on, days or setting.days)
        setting.save()
    erased = 0
    if (project := find_store(None).project) and sessions_store(project).database.exists():
        erased = erase_all(project) if erase else 0
        with Captured(project) as store:
            store.expire(setting)
    lines = [f"Erased {count(erased, 'captured turn')}."] * erase + [describe(setting)]
    emit(Reply({"on": bool(setting.is_on), "days": setting.days, "erased": erased}, lines), as_data)
