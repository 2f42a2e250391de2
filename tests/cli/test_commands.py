import json
import stat
from pathlib import Path
from unittest.mock import Mock

import pytest
from click.testing import CliRunner

from graphstore import Store
from graphstore.cli import cli as main
from graphstore.project import disk
from graphstore.project.setup import init_project
from tests.support import WINDOWS, contents
from tests.test_secrets import FILL, KEY


def test_the_graph_from_end_to_end(cli):
    cli("add", "Billing", "Written in Go", "Listens on 8443", "-t", "service")
    cli("add", "Ledger", "Written in Go")
    cli("add", "Ledger", "-d", "Keeps accounts")
    assert cli("relate", "Billing", "writes_to", "Leger")["missing"] == {"Leger": ["Ledger"]}
    cli("relate", "Billing", "writes_to", "Leger", "--remove")
    cli("relate", "Billing", "writes_to", "Ledger")
    cli("edit", "Billing", "Written in Go", "Written in Rust")
    cli("rename", "Billing", "Payments")
    assert cli("show", "Payments")["observations"] == ["Written in Rust", "Listens on 8443"]
    assert cli("path", "Ledger", "Payments")["relations"][0]["type"] == "writes_to"
    assert not cli("path", "Ledger", "Payments", "--directed")["found"]
    cli("rm", "Payments", "Listens on 8443")
    assert [orphan["content"] for orphan in cli("orphans")] == ["Listens on 8443"]
    assert len(cli("recycle")["deleted"]) == 1
    cli("merge", "Payments", "Ledger")
    assert cli("ls") == [{"name": "Ledger", "type": "service", "definition": "Keeps accounts"}]
    cli("rm", "Ledger")
    assert cli("info")["counts"]["orphans"] == 2
    assert cli("doctor")["ok"]


def test_memory_and_history_from_end_to_end(cli, run, db):
    old = cli("remember", "The queue is Celery", "--kind", "decision", "--tag", "jobs")["id"]
    cli("snapshot", "create", "before")
    done = run("remember", "-", "--db", db, input="\ufeffThe queue is Huey\r\n")
    assert f"--supersedes {old}" in done.stderr
    new = cli("remember", "The queue is Huey", "--supersedes", old)["id"]
    assert done.stdout == f"{new}\n"
    assert [fact["id"] for fact in cli("recall", "queue")] == [new]
    assert [fact["id"] for fact in cli("recall", "--chain", new)] == [old, new]
    cli("core", "# Project")
    assert cli("core", "--append", "UTC only")["content"] == "# Project\nUTC only\n"
    cli("conversation", "append", "user", "Why Huey?")
    assert [turn["role"] for turn in cli("conversation", "search", "huey")] == ["user"]
    assert cli("conversation", "list") == {"Conversation": 1}
    assert len(run("context", "--max-bytes", 200, "--db", db).stdout.encode()) <= 200
    assert "+ fact The queue is Huey" in run("snapshot", "diff", "before", "--db", db).stdout
    cli("snapshot", "restore", "before")
    assert cli("revise", old, "The queue is RQ")["content"] == "The queue is RQ"
    assert [(c["actor"], c["operation"]) for c in cli("log", "-n", 1)] == [("cli", "revise")]
    cli("forget", old)
    assert cli("undo")["operation"] == "forget"
    assert cli("purge", "The queue is RQ")["rows"] == 1
    assert cli("prune", "--keep", 0) == {"pruned": 1}


def test_consolidate_previews_first(cli, store):
    store.add("user_profile")
    store.add("UserProfile")
    assert len(cli("consolidate")["merges"]) == 1
    assert len(store.entities()) == 2
    assert cli("consolidate", "--apply")["applied"]
    assert len(store.entities()) == 1


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["show", "Biling"], 'did you mean "Billing"'),
        (["add", ""], "blank"),
        (["rm", "Billing", "x", "absent"], "does not hold"),
        (["edit", "Billing", "absent", "y"], "does not hold"),
        (["recycle", "1"], "--force"),
        (["undo", "99"], "no change 99"),
        (["undo", "9" * 30], "whole number"),
        (["ls", "--bogus"], "--bogus"),
        (["shwo"], "shwo"),
        (["rename", "Billing"], "NEW_NAME"),
        (["remember", KEY], "openai_api_key"),
        (["remember", "x", "--tier", KEY], "--tier"),
        (["backup", "memory.db"], "the store itself"),
        (["add", "bad\udcff"], "Unicode"),
    ],
)
def test_a_mistake_gets_one_sentence_and_changes_nothing(run, store, db, arguments, expected):
    store.add("Billing", ["x"])
    done = run("--db", db, *arguments, status=1)
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)
    assert expected in done.stderr
    assert FILL not in done.stderr
    assert len(store.log()) == 1


def test_a_person_can_allow_a_secret(cli):
    cli("remember", KEY, "--allow-secrets")
    assert cli("doctor")["secrets"]


def test_a_reading_command_creates_no_store_at_a_mistyped_path(run, tmp_path):
    for command in ("ls", "core"):
        assert "no store" in run(command, "--db", "typo/x.db", status=1).stderr
    assert list(tmp_path.iterdir()) == []
    run("core", "Writing does create one", "--db", "typo/x.db")


def test_the_variable_names_the_store_and_a_new_one_is_private(run, monkeypatch, tmp_path):
    monkeypatch.setenv("GRAPHSTORE_DB", "deep/er/x.db")
    run("add", "A")
    assert "GRAPHSTORE_DB" in json.loads(run("info", "--json").stdout)["reason"]
    assert WINDOWS or stat.S_IMODE((tmp_path / "deep/er/x.db").stat().st_mode) == 0o600


def test_stored_text_cannot_drive_the_terminal(run, store, db):
    text = "title \x1b]0;owned\x07 \x9b2J"
    store.add(text, [text], type=text, definition=text)
    store.relate(text, text, text)
    store.remember(text, kind="decision")
    store.set_core(text)
    for command in (["show", text], ["ls"], ["log"], ["context"], ["recall", "title"], ["info"]):
        printed = run(*command, "--db", db).stdout
        assert "owned" in printed
        assert not set(printed) & set("\x1b\x07\x9b")


def test_a_backup_is_a_store_and_replaces_nothing_unasked(run, store, db):
    store.add("A", ["x"])
    run("backup", "copy.db", "--db", db)
    assert "exists" in run("backup", "copy.db", "--db", db, status=1).stderr
    run("backup", "copy.db", "--overwrite", "--db", db)
    with Store("copy.db") as copy:
        assert (contents(copy), copy.log()) == ({"A": ["x"]}, store.log())
        assert Path("copy.db-wal").exists()


def test_add_says_when_it_only_describes_an_entity(run, db):
    assert run("--db", db, "add", "Alice").stderr == 'Created "Alice".\n'
    assert run("--db", db, "add", "Alice").stderr == '"Alice" exists.\n'
    assert run("--db", db, "add", "Alice", "-d", "A person").stderr == '"Alice" is updated.\n'


def test_a_note_is_printed_once_and_its_mentions_are_not(run, store, db):
    store.add("Billing")
    store.add("Redis")
    saved = run("--db", db, "remember", "Billing uses Redis for locks", "--title", "Locking")
    assert saved.stderr == "Related: Billing -uses-> Redis\n"
    found = run("--db", db, "search", "locks").stdout
    assert found.startswith("- Locking: Billing uses Redis for locks  n")


def test_a_search_checks_a_projects_files_no_more_often_for_more_hits(tmp_path, monkeypatch):
    with Store(init_project(tmp_path).location) as store:
        store.add_many(notes=[f"Shelf {n} is dusty" for n in range(10)])
    monkeypatch.setattr(disk, "scan", scan := Mock(wraps=disk.scan))

    def scans(limit):
        scan.reset_mock()
        done = CliRunner().invoke(
            main, ["--project", str(tmp_path), "search", "dusty", "-n", limit]
        )
        assert done.output.count("is dusty") == int(limit)
        return scan.call_count

    assert scans("1") >= scans("10") > 0


def test_a_named_project_serves_unless_the_working_folder_is_in_another_clone(run, tmp_path):
    for name in ("first", "clone"):
        (tmp_path / name).mkdir()
        run("init", name)

    def opened(folder):
        done = run("--project", tmp_path / "first", "info", "--json", cwd=folder)
        return Path(json.loads(done.stdout)["path"]).parts[-3]

    assert (opened(tmp_path), opened(tmp_path / "clone")) == ("first", "clone")
    assert "init" in run("--project", "gone", "add", "A", status=1).stderr


def test_the_help_says_where_to_start_and_cuts_no_sentence_short(run):
    shown = run("--help").stdout
    assert "graphstore generate agent" in shown
    assert not [line for line in shown.splitlines()[1:] if line.endswith("...")]


def test_import_does_not_offer_the_rules_that_set_up_wrote(run):
    for client in ("claude", "cursor"):
        run("generate", "agent", client, "--no-embed")
    assert "Found no documents" in run("import").stderr
