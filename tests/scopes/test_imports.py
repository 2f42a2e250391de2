"""Importing in a project: which scope gets it, and how documents follow the checkout."""

import os
import shutil
from contextlib import contextmanager

import pytest

from graphstore import InvalidInput
from graphstore.formats import sources
from graphstore.formats.transcripts import places
from tests import transcripts
from tests.support import SAMPLES

IMPORTS = SAMPLES / "imports"


def write(checkout, name, text):
    file = checkout.root / name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")
    return file


def answers(memory, query):
    return sorted(f"{hit.fact.content} {hit.fact.citation}" for hit in memory.recall(query))


def test_only_memory_files_and_tables_are_committed_unasked(project, memory):
    table = write(project, "people.csv", "name,observation\nAda,Likes tea\n")
    project.commit()
    assert memory.import_file([table, IMPORTS / "mem0.json"]).scope == "private"
    memory.undo()
    assert memory.recall("tea hazelnuts") == []
    for name in ("docs", "vault", "chatgpt", "engram.json"):
        assert memory.import_file(IMPORTS / name).scope == "private"
    assert not project.status()
    assert memory.import_file(table).scope is None
    memory.import_file(IMPORTS / "claude", scope="personal")
    assert [memory.recall(words)[0].layer for words in ("tea", "hitches")] == [None, "personal"]


@pytest.mark.parametrize(
    "text",
    [
        "name,username,password\nbank,ada,Xk29dLq8Zp0Wm3Nv\n",
        '{"type":"entity","name":"bank","observations":["Fine","DB_PASS=Xk29dLq8Zp0Wm3Nv"]}\n',
    ],
)
def test_a_table_or_memory_file_with_a_secret_is_not_committed_unasked(project, memory, text):
    file = write(project, "saved", text)
    project.commit()
    report = memory.import_file(file)
    assert (report.scope, report.added["entities"]) == ("private", 1)
    assert "looks like a secret" in report.warnings[-1]
    assert not project.status()
    assert memory.import_file(file, scope="project").added["entities"] == 1


def test_two_projects_docs_stay_apart_in_personal_memory(project, memory, scopes_of):
    other = project.new(project.root.parent / "other")
    for checkout in (project, other):
        write(checkout, "docs/a.md", f"The port is {checkout.root.name}.")
        scopes_of(checkout).import_file(checkout.root / "docs", scope="personal")
    assert len(memory.recall("port")) == 2
    memory.drop_documents("docs")
    assert [hit.fact.content for hit in memory.recall("port")] == ["The port is other."]


def test_documents_can_be_given_to_the_team(project, memory, scopes_of):
    write(project, "docs/a.md", "# Ports\n\nThe gauge listens on 8080.\n")
    memory.import_file("docs", scope="project")
    project.commit()
    project.lose_database()
    (hit,) = scopes_of(project).recall("gauge")
    assert (hit.layer, hit.fact.title, hit.fact.citation) == (None, "Ports", "docs/a.md:3")


def test_documents_follow_edits_branches_and_worktrees_outside_the_history(
    project, memory, scopes_of
):
    write(project, "docs/a.md", "The port is 8080.\n")
    write(project, "docs/b.md", "The admin port is 22.\n")
    project.commit()
    memory.import_file("docs")
    note = memory.remember("Deploys are on Tuesdays")
    history = memory.log()
    other = project.worktree("feature")
    write(other, "docs/a.md", "# New\n\nThe port is 9090.\n")
    write(other, "docs/new/c.md", "The debug port is 5005.\n")
    (other.root / "docs" / "b.md").unlink()
    there = scopes_of(other)
    for _ in range(2):
        assert answers(there, "port") == [
            "The debug port is 5005. docs/new/c.md:1",
            "The port is 9090. docs/a.md:3",
        ]
        assert answers(memory, "port") == [
            "The admin port is 22. docs/b.md:1",
            "The port is 8080. docs/a.md:1",
        ]
    write(project, "docs/a.md", "The port is 8081.\n")
    assert "8081" in memory.context("port").text
    assert memory.log() == history
    assert note.id in memory.undo().subject
    assert memory.undo().operation == "import"
    assert answers(memory, "port") == answers(there, "port") == []
    assert not any(
        memory.info().scopes["private"].counts[key] for key in ("entities", "observations")
    )
    assert memory.doctor().problems == []


def test_a_forgotten_or_purged_passage_stays_out_when_its_file_changes(project, memory):
    text = "The old port is 21.\n\nThe port of Zanzibar is 22.\n\nThe port is 8080.\n"
    write(project, "docs/a.md", text)
    memory.import_file("docs")
    memory.forget(memory.recall("old")[0].fact.id)
    memory.purge("Zanzibar")
    for now in (f"{text}\nMore.\n", "The port is 9090.\n", text):
        os.utime(write(project, "docs/a.md", now), (0, 0))
        assert len(memory.recall("port")) == 1
    memory.import_file("docs")
    assert answers(memory, "port") == ["The port is 8080. docs/a.md:5"]
    memory.drop_documents("docs")
    memory.import_file("docs")
    assert len(memory.recall("port")) == 3


def test_a_wiki_link_does_not_keep_a_projects_file_from_being_followed(project, memory):
    memory.import_file(write(project, "CLAUDE.md", "The port is 8080; see [[Ports]]."))
    write(project, "CLAUDE.md", "The port is 9090.")
    assert answers(memory, "port") == ["The port is 9090. CLAUDE.md:1"]


def test_what_it_finds_by_itself_is_never_committed(project, run):
    write(project, "TEAM.md", "| Name | Description |\n|---|---|\n| Ada | Leaves in May |\n")
    project.commit()
    assert "1 entity into the private scope" in run("import", "--yes").stderr
    assert not project.status()


def test_unchanged_documents_and_the_code_beside_them_are_not_opened(project, memory, monkeypatch):
    os.utime(write(project, "README.md", "The port is 8080.\n"), (0, 0))
    write(project, "src/deep/app.py", "")
    memory.import_file(".")
    assert memory.recall("port")
    listed = []
    scandir = os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(str(path)) or scandir(path))
    monkeypatch.setattr(sources, "text_of", None)
    assert memory.recall("port")
    assert str(project.root) in listed
    assert not [path for path in listed if path.endswith(("src", "deep"))]


def test_a_link_that_a_branch_brings_is_not_followed(project, memory, tmp_path):
    write(project, "docs/a.md", "The port is 8080.\n")
    memory.import_file("docs")
    shutil.move(project.root / "docs", tmp_path / "outside")
    try:
        (project.root / "docs").symlink_to(tmp_path / "outside")
    except OSError:
        pytest.skip("needs symlinks")
    assert memory.recall("port") == []


def test_a_document_makes_no_note_private_and_can_be_dropped(project, memory):
    rule = "Never deploy on a Friday."
    write(project, "docs/a.md", rule)
    write(project, "docs/b.md", "Friday is for reviews.")
    memory.import_file("docs")
    saved = memory.remember(rule, about="docs/a.md")
    assert (saved.layer, saved.similar) == (None, [])
    mine = memory.remember(rule, scope="private")
    memory.forget(mine.id)
    forgetting = memory.log()[0].ref
    memory.drop_documents("docs/a.md")
    assert answers(memory, "Friday") == ["Friday is for reviews. docs/b.md:1", f"{rule} None"]
    memory.undo(forgetting)  # Its text was the passage's too.
    assert memory.fact(mine.id).content == rule


def test_with_no_path_it_lists_what_the_project_and_its_clients_have_and_asks(project, memory, run):
    shutil.copytree(IMPORTS / "docs", project.root / "docs")
    write(
        project,
        "AGENTS.md",
        "Use tabs.\n<!-- graphstore:begin -->\nCall recall.\n<!-- graphstore:end -->\n",
    )
    claude = places.claude_folder(project.root)
    shutil.copytree(IMPORTS / "claude-memory", claude / "memory")
    session = transcripts.opening("claude", "s1", project.root)
    session += transcripts.exchange("claude", "Why is it slow?", "An index was missing.")
    (claude / "s1.jsonl").write_text(transcripts.lines(session), encoding="utf-8")
    assert run("import", input="\n").stderr.splitlines()[:4] == [
        "  1. AGENTS.md",
        "  2. docs/ (3 Markdown files)",
        "  3. Claude Code's memory (3 Markdown files)",
        "  4. 1 session of Claude Code",
    ]
    assert "--yes" in run("import", status=1).stderr
    assert memory.log() == []
    run("import", input="1, 4\n")
    asked = ("tabs", "missing index", "hydrographer", "call recall")
    assert [bool(memory.recall(words)) for words in asked] == [True, True, False, False]


def test_a_store_by_itself_has_no_private_scope(store):
    with pytest.raises(InvalidInput, match="no private scope"):
        store.import_file(IMPORTS / "docs", scope="private")


@pytest.mark.parametrize("step", ["_searchers", "_changing"])
def test_a_worktree_that_searches_meanwhile_changes_no_answer(
    project, memory, scopes_of, monkeypatch, step
):
    write(project, "docs/a.md", "The port is 8080.\n")
    project.commit()
    memory.import_file("docs")
    write(other := project.worktree("feature"), "docs/a.md", "The port is 9090.\n")
    there = scopes_of(other)
    heard = [answers(there, "port")]
    store = memory if step == "_searchers" else memory._writer("private")
    usual = getattr(store, step)

    def interrupt():
        monkeypatch.setattr(store, step, usual)
        heard.append(answers(there, "port"))

    @contextmanager
    def just_after_a_write(operation):
        with usual(operation) as db:
            yield db
        interrupt()

    late = just_after_a_write if step == "_changing" else lambda: interrupt() or usual()
    monkeypatch.setattr(store, step, late)
    assert answers(memory, "port") == ["The port is 8080. docs/a.md:1"]
    assert heard == [["The port is 9090. docs/a.md:1"]] * 2


def test_what_the_user_did_to_a_passage_outlasts_changes_to_its_file(project, memory):
    text = "The old port is 21.\n\nThe mail port is 25.\n\nThe web port is 80.\n"
    write(project, "docs/a.md", text)
    memory.import_file("docs")
    old, mail, web = memory.facts("docs/a.md")
    memory.remember("No port is for FTP", supersedes=old.id)
    memory.revise(mail.id, "The mail port is 587.")
    memory.revise(web.id, pinned=True)
    for now in ("Nothing.", f"More.\n\n{text}"):
        write(project, "docs/a.md", now)
        found = sorted(hit.fact.content for hit in memory.recall("port"))
        assert found == ["No port is for FTP", "The mail port is 587.", "The web port is 80."]


def test_another_worktrees_documents_are_no_answer_inside_the_checkout_or_in_the_past(
    project, memory, scopes_of
):
    write(project, "README.md", "The port is 8080.\n")
    project.commit()
    memory.import_file(".")
    project.git("worktree", "add", "trees/feature")
    write(other := type(project)(project.root / "trees" / "feature"), "README.md", "A port: 9090.")
    assert answers(memory, "port") == ["The port is 8080. README.md:1"]
    assert answers(scopes_of(other), "port") == ["A port: 9090. README.md:1"]
    with memory.as_of("2999-01-01") as past:
        assert answers(past, "port") == ["The port is 8080. README.md:1"]
