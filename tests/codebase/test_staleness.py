"""A note is marked when what it names has gone from the code, and only then."""

import json
import shutil
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from graphstore.project.setup import init_project
from tests.codebase.conftest import BILLING, CODE, Code
from tests.mcp_client import StdioServer

NOTE = "Call charge_card only once for each invoice"
GONE = "may be outdated: charge_card is gone from src/billing.py"


def rename_function(code):
    code.rewrite("src/billing.py", "charge_card", "take_payment")


def test_a_renamed_function_marks_its_note_wherever_it_is_shown(code, run, monkeypatch):
    stale = code.note(NOTE, about="Billing", kind="constraint")
    sound = code.note(
        "Send one reminder for each invoice, and let the customer choose its day and its language",
        about="Billing",
        kind="constraint",
    )
    code.commit()
    assert code.recall("each invoice billing", limit=1)[0].fact.id == stale
    files = code.files()

    rename_function(code)
    code.write({"src/new.py": "# This was charge_card.\n"})
    monkeypatch.chdir(code.root)
    for command in (["recall", "invoice"], ["search", "invoice"], ["show", "Billing"], ["context"]):
        assert run(*command).stdout.count(GONE) == 1
    prompt = json.dumps({"prompt": NOTE, "cwd": str(code.root)})
    assert GONE in run("hook", "claude", "prompt", input=prompt).stdout
    with StdioServer() as server:
        assert GONE in str(server.data("recall", query="invoice"))
        assert server.data("read", id=stale)["warning"] == GONE
        assert GONE in str(server.data("remember", content=f"{NOTE} at most", scope="personal"))
    assert code.recall("each invoice billing", limit=1)[0].fact.id == sound
    assert [fact.id for fact in code.context().facts[:2]] == [sound, stale]
    assert code.files() == files

    code.git("checkout", "src")
    assert code.caveat(stale) is None


@pytest.mark.parametrize("place", ["code", "without_git", "large"])
def test_only_what_was_in_the_code_and_has_left_it_is_marked(place, request):
    code = request.getfixturevalue(place)
    expected = {
        "MAX_RETRIES in billing.py is too low": "MAX_RETRIES is gone from src/billing.py",
        "`flush` in src/billing.py is slow": "flush is gone from src/billing.py",
        "Templates are cached by src/web/util.py.": "src/web/util.py is gone",
        "Nothing in src/web/ may block": "src/web/ is gone",
        "InvoiceQueue of billing.py is not thread-safe": None,  # It only moves.
        "We flush to PostgreSQL, see billing.py": None,  # Everyday words, and a docstring's.
        "Add refund_card to src/refunds.py and/or Node.js": None,
        "Keep util.py small": None,  # There were two.
    }
    for text in expected:
        code.note(text)
    shutil.rmtree(code.root / "src/web")
    code.write({"src/billing.py": "import os\n", "src/queue.py": "class InvoiceQueue: ...\n"})
    assert {note.content: note.outdated for note in code.notes()} == expected


def test_a_definition_that_is_only_written_another_way_is_not_gone(code):
    code.write({"api.ts": "const ApiClient = 1\nclass A {\n  drain() {\n  }\n}\n"})
    notes = [code.note("ApiClient retries"), code.note("`drain` blocks")]
    code.write({"api.ts": "const { ApiClient } = a\nclass A {\n  drain(\n    b,\n  ) {}\n}\n"})
    assert [code.caveat(id) for id in notes] == [None, None]
    code.write({"api.ts": "// Was ApiClient\nsocket.drain()\n"})
    assert all("is gone from api.ts" in code.caveat(id) for id in notes)


def test_prose_that_only_looks_like_a_path_leaves_no_anchors_in_the_file(code):
    note = code.note("CI/CD runs Node.js and/or PostgreSQL at 50 req/min, e.g. at night")
    assert "anchors" not in code.file(note).read_text("utf-8")


def test_a_teammate_sees_the_same_marks_even_in_a_shallow_clone(code):
    code.write({"src/fresh.py": "def not_yet_committed(): ...\n"})
    stale, fresh = code.note(NOTE), code.note("Mind not_yet_committed")
    assert "anchors:\n  src/billing.py: [charge_card]\n" in code.file(stale).read_text("utf-8")
    code.commit()
    rename_function(code)
    removal = code.note("charge_card was too slow")  # Written before the commit that removes it.
    assert "anchors: {}" in code.file(removal).read_text("utf-8")
    code.write({"src/fresh.py": ""})
    code.commit()
    code.git("clone", "--depth=1", code.root.as_uri(), "../shallow")
    for clone in (Code(code.clone("full").root), Code(code.root.parent / "shallow")):
        assert clone.caveat(stale) == GONE
        assert "not_yet_committed is gone" in clone.caveat(fresh)
        assert clone.caveat(removal) is None
        assert clone.status() == []


def test_code_that_a_branch_has_yet_to_get_is_not_gone(code):
    old, personal = code.note(NOTE, scope="private"), code.note(f"I {NOTE}", scope="personal")
    feature = Code(code.worktree("feature").root)
    rename_function(feature)
    feature.write({"src/refunds.py": "def refund_card(): ...\n"})
    new = [
        feature.note("refund_card needs a reason", scope="private"),
        feature.note("src/refunds.py is Ada's"),
    ]
    assert (feature.caveat(old), feature.caveat(personal)) == (GONE, None)
    assert [code.caveat(id) for id in (old, *new)] == [None] * 3
    feature.commit()
    code.git("worktree", "remove", "--force", feature.root)
    assert [code.caveat(id) for id in (old, *new)] == [None] * 3

    code.git("merge", "feature")
    code.git("rm", "src/refunds.py")
    code.commit()
    assert all(code.fact(id).outdated for id in (old, *new))  # Though that branch still has it.


@pytest.mark.parametrize("place", ["code", "large"])
def test_a_note_with_no_anchors_is_held_against_the_code_of_its_time(place, request, monkeypatch):
    code = request.getfixturevalue(place)
    monkeypatch.setattr("graphstore.codebase.anchors._THOROUGH_SECONDS", 1e6)
    soon = datetime.now(UTC) + timedelta(hours=1)
    code.write({".graphstore/notes/by-hand.md": "send_mail can hang\n"})
    code.commit()
    imported = [NOTE, "We removed render_page last week", "Try never_written"]
    code.add_many(notes=[{"content": text, "at": soon} for text in imported])
    code.note("MAX_RETRIES is 3")
    code.note("charge_card had its day", at=soon + timedelta(hours=2))
    monkeypatch.setenv("GIT_COMMITTER_DATE", f"{soon + timedelta(hours=1):%Y-%m-%dT%H:%M:%S%z}")
    code.git("rm", "-r", "src")
    code.commit()
    with code.store() as store:
        assert store.recall(NOTE)[0].fact.caveat == GONE
        marked = {note.content for note in store.marked(store.notes()) if note.outdated}
    assert marked == {NOTE, "send_mail can hang", "MAX_RETRIES is 3"}


def test_keeping_or_rewriting_a_note_clears_its_mark_until_more_goes(code):
    kept, rewritten = code.note(f"{NOTE}, up to MAX_RETRIES"), code.note(NOTE)
    rename_function(code)
    assert code.revise(kept, title="Once").outdated
    assert code.revise(kept, keep=True).outdated is None
    assert code.revise(rewritten, "charge_card became take_payment").outdated is None
    code.lose_database()
    assert [code.caveat(kept), code.caveat(rewritten)] == [None, None]
    code.write({"src/billing.py": ""})
    assert code.fact(kept).outdated == "MAX_RETRIES is gone from src/billing.py"
    assert code.fact(rewritten).outdated == "take_payment is gone from src/billing.py"


def test_a_sparse_checkout_marks_nothing_that_it_leaves_out(code):
    note = code.note("send_mail in src/mail/util.py can hang")
    code.commit()
    code.git("sparse-checkout", "set", ".graphstore", "src/web")
    assert not (code.root / "src/mail").exists()
    assert code.caveat(note) is None


def test_a_project_in_a_subfolder_has_paths_of_its_own(code):
    (inner := Code(code.root / "service")).write(CODE)
    init_project(inner.root)
    note = inner.note(f"{NOTE}: see service/src/mail/util.py")
    code.commit()
    rename_function(inner)
    (inner.root / "src/mail/util.py").rename(inner.root / "src/post.py")
    assert inner.caveat(note) == f"{GONE}; src/mail/util.py is now src/post.py"
    assert inner.about("src/post.py") == [note]


def test_odd_names_stay_text_and_anchors_stay_inside_the_project(code):
    code.write({"-o.py": "x = 1\n", "app/[id].py": "y = 1\n", "app/i.py": "z = 1\n"})
    code.write({".gitignore": "*.env\n", "local.env": "A=1\n", "../outside.py": BILLING})
    odd = code.note("See -o.py, app/[id].py, local.env, --output=x.py, src/*.py and :(top)a.py")
    assert list(code.fact(odd).anchors) == ["-o.py", "app/[id].py", "src/"]
    paths = json.dumps(dict.fromkeys(["../outside.py", "../no.py", "/no.py", ""], ("other_name",)))
    text = f"---\nid: n1\nanchors: {paths}\n---\nother_name in ../no.py, /no.py\n"
    code.write({".graphstore/notes/theirs.md": text})
    code.commit()
    code.git("rm", "--", "-o.py", ":(literal)app/[id].py")
    assert code.fact(odd).outdated == "-o.py is gone, app/[id].py is gone"
    assert code.caveat("n1") is None


@pytest.mark.parametrize("odd", [{"../a.py": []}, {"/a.py": []}, {"a\0.py": []}, {"?": ["a\0b"]}])
def test_odd_anchors_in_one_file_spoil_no_other_note(odd, code):
    note = code.note(f"{NOTE}, in src/billing.py")
    code.commit()
    head = f"id: n1\ncreated: 2100-01-01T00:00:00Z\nanchors: {json.dumps(odd)}"
    code.write({".graphstore/notes/theirs.md": f"---\n{head}\n---\nMind src/pay.py\n"})
    code.git("mv", "src/billing.py", "src/pay.py")
    code.commit()
    code.rewrite("src/pay.py", "charge_card", "take_payment")
    found = {fact.id: fact.outdated for fact in code.notes_about("src/pay.py")}
    assert found == {"n1": None, note: "charge_card is gone from src/pay.py"}


def test_a_purge_leaves_no_name_in_the_anchors(code):
    code.write({"src/acme.py": "def for_acme_corp(): ...\n"})
    code.note("Never call for_acme_corp at night")
    code.purge("for_acme_corp")
    assert code.traces("for_acme_corp") == []


def test_sound_notes_are_read_without_running_git(code, monkeypatch):
    note = code.note(f"{NOTE}, in billing.py")
    code.commit()
    assert code.about("src/billing.py") == [note]
    monkeypatch.setattr(subprocess, "run", None)
    assert code.recall("invoice")[0].fact.caveat is None
    assert code.about("src/billing.py") == [note]


def test_the_tools_pin_close_expire_and_keep(code, monkeypatch):
    monkeypatch.chdir(code.root)
    with StdioServer() as server:
        goal = server.data("remember", content=NOTE, kind="goal", pinned=True, expires="30d")["id"]
        rename_function(code)
        (item,) = server.data("recall", query="invoice")["items"]
        assert (item["pinned"], item["warning"]) == (True, GONE)
        assert item["expires"] > item["metadata"]["date"]
        changes = {"pinned": False, "expires": "never", "done": True, "keep": True}
        revised = server.data("revise", id=goal, **changes)
    assert revised == {"id": goal, "text": NOTE, "kind": "goal", "done": True}
