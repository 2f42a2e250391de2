"""Documents, other tools' memories and conversations, in a store by itself."""

import codecs
import io
import json
import re
import shutil
import tracemalloc
import zipfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphstore import InvalidInput, LimitExceeded, Store, as_json, limits
from graphstore.transfer import importing
from tests import transcripts
from tests.memories import jsonl, load
from tests.support import SAMPLES, contents, triples

IMPORTS = SAMPLES / "imports"
TOKEN = "ghp_" + "a1B2" * 9

QUESTIONS = {
    "docs": ("how do I roll back", "tidectl rollback"),
    "claude-memory": ("may I mock the database", "Do not mock"),
    "vault": ("how long do I bloom the grounds", "forty seconds"),
    "mem0.json": ("what is ada allergic to", "hazelnuts"),
    "engram.json": ("which time does the gauge report", "convert it to UTC"),
    "mcp-memory-service.json": ("who renews the certificates", "nightly cron"),
    "chatgpt": ("is my starter too cold", "26 degrees"),
    "claude": ("what should I tie", "two half hitches"),
}
TEXT_KEYS = ("content", "memory", "title", "name", "summary", "parts", "text", "tags")
OF_THE_TOOL = (
    r"(?m)^\s*(permalink|created|modified|date):.*"
    r"|^\s*(name|title|type|description|metadata|tags|aliases):"
)
LEFT_OUT = {
    "vault": "Relations",  # The heading of a list that became relations.
    "chatgpt": "An answer that was thrown away search Ten results",  # And a tool's call.
}


def every_fact(store):
    return [fact for entity in store.entities() for fact in entity.facts]


def said(store):
    """All but the times, which may be those of the files, and where the files are."""
    facts = [(f.content, f.title, f.kind, f.tags, f.role) for f in every_fact(store)]
    return facts, triples(store), [re.findall(r":\d+$", f.source or "") for f in every_fact(store)]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


@pytest.mark.parametrize("name", QUESTIONS)
def test_each_kind_answers_is_imported_once_and_is_undone_at_once(store, name):
    question, answer = QUESTIONS[name]
    tried = store.import_file(IMPORTS / name, dry_run=True)
    assert (store.log(), store.entities()) == ([], [])
    assert store.import_file(IMPORTS / name) == tried
    assert tried.problems == []
    assert answer in store.recall(question)[0].fact.content
    assert not any(store.import_file(IMPORTS / name).added.values())
    assert len(store.log()) == 1
    assert store.doctor().problems == []
    store.undo()
    assert store.export_text() == ""


def texts_in(value, keys=None, is_wanted=False):
    """Those of a JSON value, or only those under some keys."""
    if isinstance(value, dict):
        return " ".join(texts_in(v, keys, keys and k in keys) for k, v in value.items())
    if isinstance(value, list):
        return " ".join(texts_in(item, keys, is_wanted) for item in value)
    return value if isinstance(value, str) and (is_wanted or not keys) else ""


@pytest.mark.parametrize("name", QUESTIONS)
def test_no_word_of_any_kind_is_lost(store, name):
    store.import_file(IMPORTS / name)
    stored = set(re.findall(r"\w+", texts_in(as_json([store.entities(), store.relations()]))))
    lost = set()
    for file in (IMPORTS / name).rglob("*.*") if "." not in name else [IMPORTS / name]:
        text = file.read_text(encoding="utf-8")
        if file.suffix == ".json":
            text = texts_in(json.loads(text), TEXT_KEYS)
        lost |= set(re.findall(r"\w+", re.sub(OF_THE_TOOL, "", text))) - stored
    assert lost == set(LEFT_OUT.get(name, "").split())


@pytest.mark.parametrize(
    "save",
    [
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-16"),
    ],
    ids=["notepad", "powershell"],
)
def test_a_zip_of_files_saved_on_windows_gives_the_clean_result(store, tmp_path, save):
    for name in QUESTIONS:
        with zipfile.ZipFile(tmp_path / f"{name}.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for file in (IMPORTS / name).rglob("*.*") if "." not in name else [IMPORTS / name]:
                content = save(file.read_text(encoding="utf-8"))
                archive.writestr(file.relative_to(IMPORTS).as_posix(), content)
    assert store.import_file([tmp_path / f"{name}.zip" for name in QUESTIONS]).problems == []
    with Store(":memory:") as clean:
        clean.import_file([IMPORTS / name for name in QUESTIONS])
        assert said(store) == said(clean)


def test_a_passage_stands_under_its_headings_and_cites_its_line(store, run, db):
    file = IMPORTS / "docs" / "handbook.md"
    store.import_file(file)
    lines = file.read_text(encoding="utf-8").split("\n")
    front, *passages = every_fact(store)
    assert front.content == "description: How the tide service is run"
    for passage in passages:
        line = int(passage.source.rpartition("handbook.md:")[2])
        assert "\n".join(lines[line - 1 :]).startswith(passage.content)
    assert [(p.title.removeprefix("Harbour handbook"), p.content[:9]) for p in passages] == [
        ("", "Everythin"),
        (" > Releases", "We releas"),
        (" > Releases", "To roll b"),
        (" > Releases", "- Never r"),
        (" > Releases", "- A hotfi"),
        (" > Owners", "| Name | "),
        (" > Still to write", "[runbook]"),
    ]
    for command in ("search", "recall", "context"):
        assert "handbook.md:21" in run(command, "hotfix approvals", "--db", db).stdout
    assert run("ls", "--db", db).stdout == ""
    assert store.turns() == []


def test_passages_rank_below_notes_and_stay_out_of_their_way(store):
    rule = "Deploys are frozen on Fridays"
    load(
        store, "# Rules\n\n" + "".join(f"- {rule} in region {n}\n" for n in range(40)) + f"\n{rule}"
    )
    assert store.remember(f"{rule}, as the whole team agreed last spring").similar == []
    assert store.recall("are deploys frozen on Fridays?")[0].fact.note_id
    assert sum(bool(fact.citation) for fact in store.context("deploys frozen").facts) == 3
    assert "## Entities" not in store.context("deploys frozen").text
    assert "region" not in store.context().text


def test_a_long_changelog_hardly_displaces_a_projects_notes(store, shared):
    ours, others = (
        json.loads((shared / "data" / "notes" / name).read_bytes())
        for name in ("python-project.json", "sediment.json")
    )
    asked = [question for question in ours["questions"] if question["relevant"]]

    def hit_at_1():
        firsts = ((store.recall(q["query"], limit=1), q["relevant"]) for q in asked)
        return sum(hit.fact.id in right for hits, right in firsts for hit in hits) / len(asked)

    store.add_many(
        notes=[
            {"id": note["key"]} | {key: note[key] for key in ("content", "kind", "about", "tags")}
            for note in ours["notes"]
        ]
    )
    alone = hit_at_1()
    # It tells of other work, and of the very things that the notes are about.
    entries = [note["content"] for note in others["notes"][:500]]
    entries += [f"Changed: {note['content'][:80]}" for note in ours["notes"]]
    load(store, "# Changelog\n\n" + "".join(f"- {entry}\n" for entry in entries))
    assert hit_at_1() >= alone - 0.02 > 0.3


def test_importing_again_replaces_what_changed_and_drops_what_went(store, tmp_path):
    write(tmp_path / "docs" / "a.md", "Kept.\n\nOld port.\n")
    gone = write(tmp_path / "docs" / "b.md", "Going.\n")
    write(tmp_path / "docs2" / "c.md", "Another folder.\n")
    store.import_file(["docs", "docs2", write(tmp_path / "docs" / ".hidden.md", "Named.")])
    before, kept = store.export_text(), store.recall("kept")[0].fact
    write(tmp_path / "docs" / "a.md", "New port.\n\nKept.\n")
    gone.unlink()
    report = store.import_file("docs")
    assert (report.added["passages"], report.dropped) == (1, 2)
    assert list(contents(store).values()) == [
        ["New port.", "Kept."],
        ["Another folder."],
        ["Named."],
    ]
    assert store.fact(kept.id).source.endswith("docs/a.md:3")
    assert store.orphans() == []
    store.undo()
    assert store.export_text() == before
    store.drop_documents("docs")
    assert list(contents(store).values()) == [["Another folder."]]


@pytest.mark.parametrize(
    ("top", "mark"),
    [
        ("# 1. Queue\n\n## Status\n\nSuperceded by [2. Rows](2.md)\n", "superseded by 2. Rows"),
        ("---\nstatus: superseded by ADR-0002\n---\n# Queue\n", "superseded by ADR-0002"),
        ("---\ntitle: Queue\n---\n## Status\n\nDeprecated\n", "Deprecated"),
        ("# Queue\n\n* **Status:** Superseded\n* Deciders: Ada\n", "superseded"),
        ("# Queue\n\n## Status\n\nAccepted. Later replaced by ADR 9.\n", "replaced by ADR 9"),
        ("# Queue\n\n## Status\n\nAccepted\n\nSupersedes [1. Files](1.md)\n", ""),
        ("# Queue\n\n## Context\n\nFiles were superseded by Redis.\n", ""),
    ],
)
def test_a_superseded_decision_record_is_marked_and_ranks_lower(store, top, mark):
    load(store, f"{top}\n## Decision\n\nJobs wait in memcached.\n")
    (hit,) = store.recall("memcached")
    assert hit.fact.citation.partition(", ")[2] == mark
    assert (hit.signals.get("confidence", 0) < 0) == bool(mark)


def test_a_passage_has_the_nearest_date_that_its_file_gives(store):
    load(
        store,
        "# Log\n\nDate: 2025-03-04\n\nPlain.\n\n## 2025-05-06\n\n- One\n- [2025-07-08 09:10] Two\n",
    )
    days = [fact.created_at[5:10] for fact in every_fact(store)]
    assert days == ["03-04", "03-04", "05-06", "07-08"]


def test_other_tools_notes_keep_their_dates_kinds_tags_and_links(store):
    store.import_file([IMPORTS / name for name in list(QUESTIONS)[1:6]])
    notes = {f.content[:9]: f for f in every_fact(store) if f.note_id}
    assert {
        k: (n.about, n.kind, n.tags, n.created_at) for k, n in notes.items() if n.about != "Ada"
    } == {
        "Do not mo": ("real-database", "feedback", (), "2026-09-13T05:37:35.690Z"),
        "Bloom the": (
            "Pour Over",
            "technique",
            ("coffee", "brewing", "timing"),
            "2026-02-01T00:00:00.000Z",
        ),
        "Is allerg": ("ada", None, ("health",), "2026-03-01T18:00:00.000Z"),
        "The harbo": (None, "bugfix", (), "2026-04-01T08:30:00.000Z"),
        "Traced th": (None, "summary", (), "2026-04-01T08:00:00.000Z"),
        "Staging c": (None, "reference", ("tls", "staging"), "2026-03-01T10:00:00.500Z"),
    }
    assert notes["Do not mo"].title.endswith("in PR #41")
    assert {r[1:4] for r in store.relations() if not r.is_derived} == {
        ("real-database", "links_to", "Ada"),
        ("Pour Over", "requires", "Burr Grinder"),
        ("Pour Over", "pairs_with", "Burr Grinder"),
        ("Pour Over", "links_to", "Roastery"),
        ("ada", "lives_in", "porto"),
    }
    assert store.entity("The mill").name == "Burr Grinder"
    assert [turn.content for turn in store.turns()] == ["Why are the readings an hour late?"]


def test_an_edited_page_outdates_its_old_notes_and_links(store, tmp_path):
    page = shutil.copytree(IMPORTS / "vault", tmp_path / "vault") / "coffee" / "Pour Over.md"
    store.import_file("vault")
    before = said(store)
    text = page.read_text(encoding="utf-8")
    write(page, text.replace("forty", "thirty").replace("- requires [[Burr Grinder]]\n", ""))
    store.import_file("vault")
    assert ["thirty" in hit.fact.content for hit in store.recall("bloom")] == [True]
    assert "requires" not in [relation.type for relation in store.relations()]
    write(page, text)
    store.import_file("vault")
    assert [sorted(part) for part in said(store)[::2]] == [sorted(part) for part in before[::2]]


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("Tea.md", "tags: drink", "tags: leaf"),
        ("Tea.md", "## Green", "## Sencha"),
        ("Tea.md", "tags:", "title: Brewing\ntags:"),
        ("Brewing.md", "drink", "leaf"),
    ],
    ids=["tags", "heading", "title", "file"],
)
def test_the_users_changes_to_a_note_last_as_long_as_its_text_in_the_page(
    store, tmp_path, name, old, new
):
    def current():
        return {note.content: note for note in store.notes()}

    lines = "".join(f"- [tip] {text}\n" for text in ("Plain", "Cool", "Short", "Loose", "Fresh"))
    text = f"---\ntags: drink\n---\nSee [[Cups]].\n\n## Green\n\n{lines}"
    page = write(tmp_path / "vault" / "Tea.md", text)
    store.import_file("vault")
    notes = current()
    store.revise(notes["Cool"].id, "At 70 degrees", extra={"by": "Ada"})
    store.remember("Two minutes", supersedes=notes["Short"].id)
    store.revise(notes["Loose"].id, tags=["mine"], pinned=True)
    store.revise(notes["Fresh"].id, about="Water")
    store.remember("Cites the page", about="Tea", source=notes["Plain"].source)
    before, exported = current(), store.export_text()

    page.unlink()
    page = write(page.with_name(name), text := text.replace(old, new))
    store.import_file("vault")
    after = current()
    assert {text: n.id for text, n in after.items()} == {text: n.id for text, n in before.items()}
    assert (after["Loose"].tags, after["Fresh"].about) == (("mine",), "Water")
    with Store(":memory:") as fresh:
        fresh.import_file("vault")
        for key in ("about", "title", "tags", "source"):
            assert getattr(after["Plain"], key) == getattr(fresh.recall("plain")[0].fact, key)
    changes = len(store.log())
    store.import_file(["vault", page])
    assert len(store.log()) == changes

    write(page, text.replace("Cool", "Warm"))
    store.import_file("vault")
    assert current().keys() ^ after.keys() == {"At 70 degrees", "Warm"}
    for change in store.log()[:2]:
        store.undo(change.id)
    assert store.export_text() == exported


def test_a_page_with_notes_stays_a_page_when_it_loses_its_links(tmp_path, run):
    run("init")
    page = write(tmp_path / "wiki" / "Tea.md", "See [[Cups]].\n\n- [tip] Cool\n")
    run("import", "wiki")
    (entry,) = json.loads(run("notes", "--json").stdout)
    run("revise", entry["fact"]["id"], "Cool, at 70 degrees")
    write(page, "- [tip] Cool\n")
    write(page.with_name("plain.md"), "A document, which is followed.")
    run("import", "wiki")
    (found,) = run("recall", "cool").stdout.splitlines()
    assert "Cool, at 70 degrees" in found


def test_a_passage_keeps_the_text_title_or_tags_that_the_user_gave_it(store, tmp_path):
    write(tmp_path / "a.md", "One.\n\nTwo.\n\nThree.\n")
    store.import_file("a.md")
    one, two, three = every_fact(store)
    store.revise(one.id, title="Mine")
    store.revise(two.id, tags=["mine"])
    store.revise(three.id, "Four.")
    revised = every_fact(store)
    store.import_file("a.md")
    assert every_fact(store) == revised


def test_a_text_that_stands_twice_or_in_a_later_page_is_another_note(store, tmp_path):
    page = write(tmp_path / "v" / "Ada.md", "[[Tea]]\n\n- [likes] Green\n- [sells] Green\n")
    store.import_file(["v", page])
    store.revise(store.recall("green", kinds=["sells"])[0].fact.id, "Sencha")
    write(page, "[[Tea]]\n\n- [sells] Green\n")
    store.import_file("v")
    assert [note.content for note in store.notes()] == ["Sencha"]
    page.unlink()
    store.import_file("v")
    write(page.with_name("Grace.md"), "[[Tea]]\n\n- [sells] Green\n")
    store.import_file("v")
    assert [(note.about, note.content) for note in store.notes()] == [("Grace", "Green")]


def test_a_page_that_has_moved_keeps_its_notes_and_links(store, tmp_path):
    page = shutil.copytree(IMPORTS / "vault", tmp_path / "vault") / "coffee" / "Pour Over.md"
    store.import_file("vault")
    note, links = store.recall("bloom")[0].fact, sorted(triples(store))
    page.rename(tmp_path / "vault" / "Moved.md")
    store.import_file("vault")
    (hit,) = store.recall("bloom")
    assert (hit.fact.id, sorted(triples(store))) == (note.id, links)
    assert hit.fact.source.endswith("vault/Moved.md")
    store.drop_documents("vault")
    assert store.recall("bloom") == []


def test_a_vault_is_read_from_a_zip_however_its_names_are_spelt(store, tmp_path):
    names = ("./a.md", "/b.md", "old\\c.md", "Cafe___.md", "__MACOSX/d.md", ".obsidian/app.json")
    with zipfile.ZipFile(file := tmp_path / "vault.zip", "w") as archive:
        for name in names:
            archive.writestr(zipfile.ZipInfo(name), "Plain words.")
    as_on_a_mac = "Cafe\u0301s".encode()
    file.write_bytes(file.read_bytes().replace(b"Cafe___", as_on_a_mac))
    store.import_file(file)
    assert contents(store) == {name: ["Plain words."] for name in ("a", "b", "c", "Caf\xe9s")}
    assert store.import_file(file).dropped == 0


def test_nothing_is_passed_over_in_silence(store, tmp_path):
    write(tmp_path / "in" / ".serena" / "a.md", "---\ntitle: Only a title\n---\n")
    with pytest.raises(InvalidInput, match="hidden"):
        store.import_file("in")
    store.import_file("in/.serena")
    assert store.recall("only a title")


def test_conversations_have_their_speakers_and_times_and_outlast_a_new_title(store):
    store.import_file([IMPORTS / "chatgpt", IMPORTS / "claude"])
    assert [(turn.role, turn.created_at[:19], turn.content) for turn in store.turns()] == [
        ("user", "2026-01-01T10:00:01", "Why is my loaf so dense?"),
        ("assistant", "2026-01-01T10:00:05", "Your starter is too cold; keep it at 26 degrees."),
        ("user", "2026-05-06T07:00:01", "Which knot suits this?\n\nThe mooring ring is rusty."),
        ("assistant", "2026-05-06T07:00:09", "Tie a round turn and two half hitches."),
    ]
    (later,) = json.loads((IMPORTS / "claude" / "conversations.json").read_bytes())
    later["chat_messages"].append({"uuid": "m3", "sender": "human", "text": "Thanks \ud83d"})
    assert load(store, json.dumps([later | {"name": "Renamed"}])).added["turns"] == 1
    assert store.turns()[-1].content == "Thanks \ufffd"
    assert [name.split(" (")[0] for name in store.conversations()] == [
        "Sourdough trouble",
        "Sailing knots",
    ]


@pytest.mark.parametrize("client", transcripts.SHAPES)
def test_a_transcript_that_has_grown_adds_only_its_new_turns(store, client):
    records = transcripts.opening(client, "s1", "/work")
    for number in (1, 2):
        at = f"2026-01-0{number}T00:00:00.000Z"
        records += transcripts.exchange(client, "Go on", f"Done {number}", number=number, at=at)
        assert load(store, transcripts.lines(records)).added["turns"] == 2
    assert [turn.content for turn in store.turns()] == ["Go on", "Done 1", "Go on", "Done 2"]
    assert [turn.role for turn in store.turns()] == ["user", "assistant"] * 2


def test_an_export_is_streamed_and_a_cut_one_keeps_what_came_first(store, tmp_path, monkeypatch):
    monkeypatch.setattr(importing, "_CHARACTERS_AT_ONCE", 5_000)
    message = {"sender": "human", "text": "Hello", "files": ["x" * 200_000]}
    chats = [{"uuid": f"conversation-{n}", "chat_messages": [message]} for n in range(100)]
    file = write(tmp_path / "conversations.json", json.dumps(chats)[:-100])
    store.import_file(IMPORTS / "claude", dry_run=True)  # So that its modules are not measured.
    tracemalloc.start()
    report = store.import_file(file)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < file.stat().st_size / 4
    assert (report.added["turns"], len(store.log())) == (99, 1)
    assert re.match("Nothing is read from item 100 on.*cut off", report.problems[0])


def test_secrets_are_masked_in_every_kind_and_lines_stay_right(store, tmp_path):
    key = "\n".join(
        [
            "-----BEGIN RSA PRIVATE KEY-----",
            *["MIIEow+IBAAKCAQ3x" * 4] * 30,
            "-----END RSA PRIVATE KEY-----",
        ]
    )
    chat = {"name": TOKEN, "chat_messages": [{"sender": "human", "text": f"Use {TOKEN}"}]}
    write(tmp_path / "in" / "a.md", f"# {TOKEN}\n\n{key}\n\nAfterwards.\n")
    write(tmp_path / "in" / "b.json", json.dumps([chat]))
    write(tmp_path / "in" / "c.json", json.dumps([{"memory": TOKEN, "metadata": {"a": [TOKEN]}}]))
    report = store.import_file("in")
    assert sum("Masked" in warning for warning in report.warnings) == 3
    assert not re.search(f"{TOKEN}|MIIEow", store.export_text())
    assert store.recall("afterwards")[0].fact.source.endswith("a.md:36")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "---\nname: Phase 3: wiring\ntype: project\ndescription: A plan\n---\nAll of it.",
            "near line 2",
        ),
        ("---\ntitle: Phase 3 wiring\n\nA plan\n\nAll of it.", "no closing"),
    ],
)
def test_broken_front_matter_is_named_and_loses_nothing(store, text, cause):
    (warning,) = load(store, text).warnings
    assert cause in warning
    assert all(store.recall(words) for words in ("wiring", "plan", "all of it"))


def test_one_bad_file_stops_no_other_and_the_exit_status_says_so(run, db, store, tmp_path):
    write(tmp_path / "in" / "good.md", "Пристань закрыта зимой.")
    write(tmp_path / "in" / "empty.md", "")
    write(tmp_path / "in" / "old.md", "Café".encode("cp1252") + b" au lait")
    write(tmp_path / "in" / "logo.png", b"\x89PNG")
    write(tmp_path / "in" / "node_modules" / "theirs.md", "Not ours.")
    told = run("import", "in", "--db", db, status=1).stderr
    for words in ("empty.md: document, empty", "old.md: The file is not UTF-8", ".png files (1)"):
        assert words in told
    assert list(contents(store).values()) == [["Пристань закрыта зимой."]]


@pytest.mark.parametrize(
    ("name", "content", "seems"),
    [
        ("issues.jsonl", jsonl({"id": 1, "title": "A bug", "status": "open"}), "issues or tasks"),
        ("talk.jsonl", jsonl({"type": "event", "role": "user", "content": "Hi"}), "a conversation"),
        ("chats.json", '[{"chat_messages": [{"by": "me", "words": "Hi"}]}]', "no words could be"),
        ("page.md", "<!DOCTYPE html><p>Hi", "a web page"),
        ("app.py", "import os\n", "code or settings"),
        ("sales.csv", "month,total\nMay,3\n", "a table, but has no header"),
        ("broken.json", "{name: 'x'}", "not JSON"),
        ("noise", b"\x01\x02\x03\x04\0\xff", "not text"),
        ("years.csv", "name,type,from,to\nAda,person,2019,2021\n", "an entity or a relation"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_what_it_seems(
    store, tmp_path, name, content, seems
):
    with pytest.raises(InvalidInput, match=seems):
        store.import_file(write(tmp_path / name, content))
    assert store.log() == []


def test_a_zip_of_zips_is_read_one_level_down_and_within_one_limit(store, monkeypatch):
    def zipped(members):
        with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        return file.getvalue()

    def export(members):
        return write(Path("export.zip"), zipped(members))

    parts = {f"Part-{n}.zip": zipped({f"{n}.md": f"Page {n}." + "\n" * 3_000}) for n in (1, 2)}
    store.import_file(export(parts))
    cited = [fact.source.partition("export.zip/")[2] for fact in every_fact(store)]
    assert cited == ["Part-1.zip/1.md:1", "Part-2.zip/2.md:1"]
    with pytest.raises(InvalidInput, match="damaged"):
        store.import_file(export(parts | {"Part-2.zip": parts["Part-2.zip"][:-30]}))
    assert len(every_fact(store)) == 2
    assert store.import_file(export({"Part-1.zip": parts["Part-1.zip"]})).dropped == 1
    with pytest.raises(InvalidInput, match=r"\.zip files \(2\)"):
        store.import_file(write(Path("deep.zip"), zipped({"inner.zip": zipped(parts)})))
    monkeypatch.setattr(limits, "FILE_BYTES", 5_000)
    for members in (parts, {"Part-1.zip": bytes(6_000)}):
        with pytest.raises(LimitExceeded, match="Unpacked"):
            store.import_file(export(members))


def test_a_zip_has_a_limit_and_a_workbook_is_no_zip(store, monkeypatch):
    for name, member in (("big.zip", "a.md"), ("book.xlsx", "[Content_Types].xml")):
        with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(member, "a " * 5_000)
            archive.writestr("xl/workbook.xml", "")
    monkeypatch.setattr(limits, "FILE_BYTES", 5_000)
    with pytest.raises(LimitExceeded, match="Unpacked"):
        store.import_file("big.zip")
    with pytest.raises(InvalidInput, match="save the sheet as CSV"):
        store.import_file("book.xlsx")


@pytest.mark.parametrize(
    "text",
    [
        "# Rules\n\n- Never push on Fridays.\n\n| Name | Description |\n|-|-|\n| API | Ours |\n",
        "| Name | Description |\n|---|---|\n| API | Ours |\n\nNever push on Fridays.\n",
        "A record has a\nname, type, and description\nand we never push on Fridays, ever\n",
        "Name, description, and so on.\nNever push on Fridays, or on Mondays, please.\n",
        "Name\n\nNever push on Fridays.\n",
        '[![Build](b.svg)](ci)\n\nNever push on Fridays:\n\n{"type":"entity","name":"A"}\n',
    ],
)
def test_prose_with_tables_commas_or_json_in_it_is_a_document(store, text):
    assert load(store, text).format == "markdown"
    assert store.recall("push on Fridays")


def test_a_graph_whose_relationships_use_ids_is_read_and_what_is_unused_is_named(store):
    graph = {
        "entities": [
            {"id": 1, "name": "API", "entity_type": "service", "description": "Takes bookings"},
            {"id": 2, "name": "Redis", "entity_type": "cache", "why": "It was there already"},
        ],
        "observations": [{"id": 7, "entity_id": 2, "content": "Runs on port 6380"}],
        "relationships": [{"entity1_id": 1, "entity2_id": 2, "relationship_type": "uses"}],
        "lessons": ["Measure first"],
    }
    (warning,) = load(store, json.dumps(graph)).warnings
    assert warning.endswith('"why", "lessons".')
    assert store.entity("API")[2:4] == ("service", "Takes bookings")
    assert (triples(store), contents(store)["Redis"]) == (
        [("API", "uses", "Redis")],
        ["Runs on port 6380"],
    )


def test_wrapped_texts_escaped_bars_and_years_are_read_as_meant(store):
    wrapped = {"item": {"item": ["a", {"item": "b", "$text": "c</item>"}]}}
    load(store, jsonl({"type": "entity", "name": "A", "observations": wrapped}))
    load(store, '| Name | Fact |\n|---|---|\n| B | a \\| b |\n| C | "Quoted" first |\n')
    load(store, "name,type,from,to,note\nD,person,2019,2021,Led it\n")
    assert contents(store) == {
        "A": ["a", "b", "c"],
        "B": ["a | b"],
        "C": ['"Quoted" first'],
        "D": ["Led it"],
    }
    assert triples(store) == []


MARKUP = [
    "# ",
    "## ",
    "- ",
    "  ",
    "> ",
    "1. ",
    "```",
    "---",
    "===",
    "|",
    "\n",
    "\n\n",
    "<p>",
    "[",
    "]: ",
    ": ",
]


@given(st.lists(st.sampled_from([*MARKUP, *["word"] * 6]), max_size=30))
def test_any_markdown_is_imported_once_and_loses_no_word(pieces):
    text = "Start\n\n" + "".join(f"w{n}x" if p == "word" else p for n, p in enumerate(pieces))
    with Store(":memory:") as store:
        load(store, text)
        assert set(re.findall(r"w\d+x", text)) <= set(re.findall(r"w\d+x", store.export_text()))
        assert not any(load(store, text).added.values())


def test_pages_of_one_name_in_two_vaults_stay_apart(store, tmp_path):
    def held():
        return {
            e.name.split(" (")[-1][-13:]: {f.content for f in e.facts} for e in store.entities()
        }

    for vault in ("work", "life"):
        write(tmp_path / vault / "Plan.md", f"For {vault}; [[Home]].\n\n- [todo] Rest\n")
        write(tmp_path / vault / "Home.md", "- has [[Plan]]\n")
        store.import_file(vault)
    work, life = ({f"For {vault}; [[Home]].", "Rest"} for vault in ("work", "life"))
    assert held() == {"Plan": work, "life/Plan.md)": life, "Home": set(), "life/Home.md)": set()}
    assert all(("life" in source) == ("life" in target) for source, _, target in triples(store))
    store.drop_documents("work")
    assert not any(store.import_file("life").added.values())
    assert {hit.fact.content for hit in store.recall("rest home")} == life
    store.drop_documents("life")
    assert store.recall("rest home") == triples(store) == []


def test_a_pages_properties_and_links_are_read_as_obsidian_reads_them(store, tmp_path):
    top = 'aliases: Ada L, Countess\nboss: "[[Grace]]"\nteams:\n  - "[[Core]]"'
    write(tmp_path / "v" / "a" / "Ada.md", f"---\n{top}\n---\nSee [[Notes^x1]].\n")
    for folder in "ab":
        write(tmp_path / "v" / folder / "Notes.md", "By [[Countess]].")
    store.import_file("v")
    linked = [each.target[-11:] for each in store.relations(["Ada L"], direction="out")]
    assert linked == ["Grace", "Core", "a/Notes.md)"]
    assert len(store.relations(["Ada"], direction="in")) == 2
