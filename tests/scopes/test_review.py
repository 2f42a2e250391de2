"""Weeding without a browser: what the review lists, keeping it, and acting on many notes."""

import json

import pytest

from graphstore import Conflict, NotFound, Store

LONG_AGO = "2020-01-01T09:00Z"


def listed(store):
    return [
        (each.reason, *sorted(entry.fact.content for entry in each.entries))
        for each in store.review()
    ]


@pytest.fixture
def person(project, scopes_of):
    return scopes_of(project, actor="cli")


@pytest.fixture
def agent(project, scopes_of):
    return scopes_of(project, actor="claude-code")


def test_each_note_is_listed_once_under_its_most_pressing_reason(person, agent):
    for text in ("The pool holds 10 connections", "The pool holds 25 connections"):
        agent.remember(text)
    person.remember("Staging is hosted on Heroku")
    person.remember("Staging moved to a machine in the office")
    person.remember("Always run the linter before you push")
    person.remember("Run the linter before you push, always.", scope="private")
    for text in ("部署必须在周五之前完成", "部署必须在周五之前完成。"):
        person.remember(text)
    person.remember("Ship the ferry app", kind="goal", at=LONG_AGO)
    person.revise(person.remember("Paint the shed", kind="goal", at=LONG_AGO).id, done=True)
    person.remember("Learn Welsh", kind="goal")
    person.add_many(
        notes=[{"content": f"Berth {n} of the harbour takes ferries"} for n in range(12)]
    )
    for name in ("Billing", "Search"):
        person.remember("It is written in Go and deployed weekly", about=name)
    agent.add("Gate", ["Scans tickets"])
    agent.remember("Halfway through the refactoring", tier="transient")
    agent.append_turn("user", "Hello")
    assert listed(person) == [
        ("rivals", "The pool holds 10 connections", "The pool holds 25 connections"),
        ("rivals", "Staging is hosted on Heroku", "Staging moved to a machine in the office"),
        (
            "duplicates",
            "Always run the linter before you push",
            "Run the linter before you push, always.",
        ),
        ("duplicates", "部署必须在周五之前完成", "部署必须在周五之前完成。"),
        ("goals", "Ship the ferry app"),
        ("new", "Scans tickets"),
    ]


def test_a_note_said_again_in_other_words_is_a_near_duplicate(person):
    said = [
        "I like to co-locate test files with source files rather than having a separate directory",
        "I prefer collocating test files with source files rather than separate test directories",
    ]
    for text in (*said, "Ada reviews billing code weekly", "Grace wrote billing code reviews"):
        person.remember(text)
    assert listed(person) == [("duplicates", *said)]


def test_the_shortest_of_rivals_are_found(person):
    for text in "The queue is Celery", "The cache is Redis", "Our queue is RQ.":
        person.remember(text)
    assert listed(person) == [("rivals", "Our queue is RQ.", "The queue is Celery")]


def test_keeping_is_for_good_in_every_worktree_and_changes_no_file(
    project, person, agent, scopes_of
):
    rival = agent.remember("The pool holds 10 connections").id
    agent.remember("The pool holds 25 connections")
    goal = agent.remember("Ship the ferry app", kind="goal", at=LONG_AGO).id
    mine = agent.remember("Prefers tabs", scope="personal").id
    project.commit()
    other = scopes_of(project.worktree("other"), actor="cli")
    before = listed(person)
    assert listed(other) == before != []

    assert len(person.keep([rival, goal, mine])) == 4
    assert (listed(person), listed(other), project.status()) == ([], [], [])
    undone = person.undo()
    assert listed(person) == before
    person.undo(person.log()[0].ref)
    assert (undone.operation, listed(person)) == ("keep across scopes", [])

    agent.revise(goal, "Ship the bus app")
    assert listed(person) == [("new", "Ship the bus app")]
    person.forget(goal)
    person.undo()
    assert listed(person) == [("new", "Ship the bus app")]
    person.revise(goal, "Ship the tram app")
    assert listed(person) == []
    with pytest.raises(NotFound):
        person.keep(["nothing"])


def test_another_worktree_knows_whether_a_person_or_an_agent_wrote_last(
    project, person, agent, scopes_of
):
    person.remember("Typed by a person")
    agent.remember("Saved by an agent")
    person.revise(agent.remember("Deploys are weekly").id, "Deploys are daily")
    changed = person.remember("The pool is small").id
    project.commit()
    other = scopes_of(worktree := project.worktree("other"), actor="cli")
    person.remember("Not yet committed")
    assert listed(other) == listed(person) == [("new", "Saved by an agent")]

    other.keep([other.review()[0].entries[0].fact.id])
    scopes_of(worktree, actor="codex").revise(changed, "The pool is large")
    worktree.commit()
    assert listed(person) == []
    project.git("merge", "other")
    assert listed(other) == listed(person) == [("new", "The pool is large")]


def test_keeping_a_note_settles_nothing_about_one_that_it_was_not_shown_with(
    project, person, agent
):
    (project.root / "src").mkdir()
    (project.root / "src" / "pay.py").write_text("RATE = 1\n", encoding="utf-8")
    project.commit()
    short = agent.remember("Always run the payment linter before you push changes")
    long = agent.remember("Always run the payment linter before you push changes to src/pay.py")
    project.git("rm", "src/pay.py")
    project.commit()
    assert [each.reason for each in person.review()] == ["outdated", "new"]
    assert [fact.id for fact in person.keep([short.id])] == [short.id]
    assert ([each.reason for each in person.review()], project.status()) == (["outdated"], [])
    person.keep([long.id])
    assert [each.reason for each in person.review()] == ["duplicates"]


def test_what_an_agent_saves_with_the_command_is_new(run, person, monkeypatch):
    run("remember", "Typed by a person")
    monkeypatch.setenv("CODEX_THREAD_ID", "01a2")
    run("remember", "Saved from an agent's shell")
    assert listed(person) == [("new", "Saved from an agent's shell")]
    assert [entry.actor for entry in person.listing()] == ["codex", "cli"]


def test_a_discarded_note_can_be_left_so(project, person):
    id = person.remember("Deploys are at random").id
    project.git("clean", "-fd")
    assert listed(person) == [("discarded", "Deploys are at random")]
    person.keep([id])
    assert (listed(person), person.notes()) == ([], [])


def test_what_was_imported_or_pulled_is_not_new(project, person, agent, tmp_path):
    with Store(":memory:") as other:
        other.remember("From another tool")
        other.export(tmp_path / "notes.jsonl")
    agent.import_file(tmp_path / "notes.jsonl")
    (theirs := project.clone("theirs")).note("By a teammate")
    theirs.commit()
    project.git("pull", "../theirs", "main")
    assert (len(person.notes()), listed(person)) == (2, [])


def test_many_notes_of_several_scopes_change_together_or_not_at_all(project, person):
    project.git("switch", "--create", "feature")
    ids = [person.remember("On a branch").id]
    project.commit()
    project.git("switch", "main")
    old = person.remember("Old")
    ids.append(person.remember("Ours", supersedes=old.id).id)
    ids += [person.remember(f"Only {scope}", scope=scope).id for scope in ("private", "personal")]

    with pytest.raises(Conflict):
        person.revise_many([*ids[1:], old.id], {"kind": "gotcha"})
    assert person.listing(kinds=["gotcha"]) == []
    person.revise_many(ids[1:], {"kind": "gotcha"})
    assert len(person.listing(kinds=["gotcha"])) == 3
    person.undo()
    assert person.listing(kinds=["gotcha"]) == []

    person.forget_many([*ids, old.id])
    assert person.listing() == []
    person.undo()
    assert {entry.fact.id for entry in person.listing()} == set(ids)


def test_the_commands(run, person, agent):
    def found(*options):
        entries = json.loads(run("notes", "--json", *options).stdout)
        return [entry["fact"]["id"] for entry in entries]

    old = person.remember("Use \x1b[31mRedis", kind="decision", tags=["jobs"], at=LONG_AGO).id
    new = agent.remember("Tickets are signed", about="Gate").id
    mine = agent.remember("Prefers tabs", scope="private").id
    assert run("notes", "--until", "2020-01-01").stdout.splitlines() == [
        "  - Use \\x1b[31mRedis",
        f"    {old} 2020-01-01 decision #jobs by Ada with cli",
    ]
    assert found("--author", "claude-code", "--since", "2021-01-01") == [mine, new]
    assert found("--scope", "project", "--kind", "note") == [new]
    assert "New from agents (2)" in run("review").stdout

    typo = run("revise", new, "n0123456789", "--tag", "x", status=1)
    assert "No fact has the id" in typo.stderr
    run("revise", old, new, "--tag", "ferry")
    assert (found("--tag", "ferry"), person.fact(old).content) == ([new, old], "Use \x1b[31mRedis")
    assert "Kept 1 note" in run("review", "--keep", mine).stderr
    assert run("review").stderr == "Nothing needs a review.\n"
    run("forget", old, new, mine)
    assert person.listing() == []
    run("undo")
    assert len(person.listing()) == 3


def test_the_list_ignores_letter_case_in_kinds_and_tags_as_a_search_does(person):
    note = person.remember("Ferries leave hourly", kind="Decision", tags=["API"]).id
    wanted = {"kinds": ["Decision"], "tags": ["api"]}
    assert [hit.fact.id for hit in person.recall("", **wanted)] == [note]
    assert [entry.fact.id for entry in person.listing(**wanted)] == [note]


def test_a_private_note_and_the_teams_later_successor_of_what_it_hid_are_rivals(project, person):
    old = person.remember("Jobs go through Redis").id
    person.remember("I use Valkey", supersedes=old, scope="private")
    assert listed(person) == []
    project.note("The database queues them", supersedes=old)
    assert listed(person) == [("rivals", "I use Valkey", "The database queues them")]
