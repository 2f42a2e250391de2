"""Files that people write, copy and break, and what a write costs."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from graphstore import NotFound, StorageError, Store, locate
from graphstore.project import disk, following
from tests.memories import read, write
from tests.project.checkouts import Checkout, whole
from tests.support import contents, needs_git, needs_symlinks


def save(project, path, text):
    (file := project.home / path).parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text if isinstance(text, bytes) else text.encode())
    return file


def test_a_note_is_one_short_file_that_is_there_when_the_call_returns(project, opened):
    old = opened.remember("Jobs go through Redis.", about="Job queue", id="n4k2x9mfq7")
    before = project.files()
    with opened.transaction():
        new = opened.remember("Jobs are rows.", kind="decision", tags=["jobs"], supersedes=old.id)
        assert project.files() == before
    assert project.files() == before | {
        f"notes/jobs-are-rows-{new.id}.md": f"""\
---
id: {new.id}
kind: decision
about: Job queue
tags: [jobs]
created: {opened.fact(new.id).created_at.replace(".000", "")}
supersedes: n4k2x9mfq7
---
Jobs are rows.

> Replaces: Jobs go through Redis.
""".encode()
    }


def test_saying_a_superseded_thing_again_changes_no_file(project, opened):
    first = opened.remember("Use Redis")
    second = opened.remember("Use NATS", supersedes=first.id)
    before = project.files()
    opened.remember("Use Redis", supersedes=second.id)
    assert before.items() < project.files().items()
    assert project.texts() == ["Use Redis"]


def test_forget_takes_the_chain_and_leaves_no_file(project):
    before, id = project.files(), None
    for text in ("One", "Two", "Three"):
        id = project.remember(text, about="Count", supersedes=id).id
    project.forget(id)
    assert (project.files(), project.entities()) == (before, [])
    project.undo()
    project.lose_database()
    assert [each.content for each in project.chain(id)] == ["One", "Two", "Three"]


def test_no_file_is_added_to_keep_a_name_that_has_lost_its_last_note(project):
    first = project.note("Bills go out monthly", about="Billing")
    project.note("Bills are PDFs", about="Billing")
    project.file(first).unlink()
    project.undo()
    note = project.revise(project.note("Bills are late", about="Biling"), about="Billing")
    assert list(project.home.glob("*/*.md")) == [project.file(note.id)]


def test_deleting_or_breaking_a_file_of_a_chain_revives_nothing(project):
    ids = [None]
    for text in ("One", "Two", "Three"):
        ids.append(project.remember(text, supersedes=ids[-1]).id)
    project.file(ids[2]).unlink()
    write(last := project.file(ids[3]), read(last) + "> Bob agrees\n")
    assert project.texts() == ["Three\n\n> Bob agrees"]
    write(last, read(last).replace("---\n", "---\ntitle: a: b\n", 1))
    project.lose_database()
    assert project.texts() == []


def test_an_old_export_does_not_bring_back_what_was_purged(project, opened):
    opened.remember("Quillfeather")
    opened.add("Staff", ["Quillfeather"], type="team")
    opened.export("old", format="folder")
    opened.purge("Quillfeather")
    assert "Left out 2 notes" in opened.import_file("old").warnings[0]
    assert project.traces("Quillfeather") == []


def test_a_note_is_hidden_even_if_its_file_arrives_after_its_successors(project):
    save(project, "notes/new.md", "---\nsupersedes: old\n---\nNew\n")
    assert project.texts() == ["New"]
    save(project, "notes/old.md", "---\nid: old\n---\nOld\n")
    assert project.texts() == ["New"]


def test_of_two_notes_that_replace_each_other_the_later_stands(project):
    save(project, "notes/a.md", "---\nid: a\nsupersedes: b\ncreated: 2026-02-02\n---\nLater")
    save(project, "notes/b.md", "---\nid: b\nsupersedes: a\ncreated: 2026-02-01\n---\nEarlier")
    assert project.texts() == ["Later"]


def test_consolidate_moves_superseded_files_out_of_the_way(project):
    save(project, "notes/by-hand.md", "Old")
    new = project.remember("New", supersedes=project.notes()[0].id)
    project.consolidate(apply=False)
    assert not (project.home / "outdated").exists()
    project.consolidate()
    assert [path for path in project.files() if "by-hand" in path] == ["outdated/by-hand.md"]
    project.lose_database()
    assert [each.content for each in project.chain(new.id)] == ["Old", "New"]


def test_a_name_that_was_given_up_can_be_used_again(project, opened):
    opened.remember("The first", about="Billing")
    opened.rename("Billing", "Payments")
    before = project.files()
    opened.remember("The second", about="Billing")
    assert before.items() < project.files().items()
    expected = whole(opened)
    assert contents(opened) == {"Payments": ["The first"], "Billing": ["The second"]}
    opened.undo()
    opened.undo()
    assert list(project.home.glob("entities/*")) == []
    save(project, "notes/later.md", "---\nabout: Billing\n---\nThe third")
    assert expected != whole(opened)
    assert contents(opened) == {"Billing": ["The third", "The first"]}


def test_a_hand_written_note_has_one_id_everywhere_and_is_not_rewritten(project):
    file = save(project, "notes/ops/Deploys.md", "\ufeff# Deploys\r\n\r\nNever on a Friday.\r\n")
    content = file.read_bytes()
    (note,) = project.notes()
    assert note.content == "# Deploys\n\nNever on a Friday."
    project.remember("Another")
    project.lose_database()
    assert (project.fact(note.id).content, file.read_bytes()) == (note.content, content)
    write(file, "Fridays are fine.")
    assert project.fact(note.id).content == "Fridays are fine."


def test_moving_a_superseded_file_that_gives_no_id_says_how_to_keep_it_so(project):
    file = save(project, "notes/rule.md", "Old")
    project.remember("New", supersedes=(id := project.notes()[0].id))
    file.rename(file.with_name("moved.md"))
    assert project.concerns() == []
    assert [f"`id: {id}`" in each for each in project.notices] == [True]


def test_front_matter_is_taken_as_typed_and_unknown_keys_are_kept(project):
    typed = (
        "id: 007\ntitle: no\nabout: 1.10\ntags: a, b\ncreated: 2026-02-01\nstars: 5\nv: 1.10\nkind:"
    )
    file = save(project, "notes/a.md", f"---\n{typed}\n---\nText")
    note = project.fact("007")
    assert (note.title, note.about, note.tags, note.kind) == ("no", "1.10", ("a", "b"), None)
    project.revise("007", "Better")
    assert '\nstars: 5\nv: "1.10"\n' in read(file)


def test_a_copied_file_loses_nothing(project):
    id = project.remember("The original", about="A").id
    save(project, "notes/same.md", read(original := project.file(id)))
    save(project, "notes/a-copy.md", read(original).replace("original", "copy"))
    assert (project.fact(id).content, project.texts()) == (
        "The original",
        ["The copy", "The original"],
    )
    (copy,) = (note.id for note in project.notes() if note.id != id)
    project.forget(id)
    project.lose_database()
    assert [(note.id, note.content) for note in project.notes()] == [(copy, "The copy")]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("---\nid: a\nText", "no closing"),
        ("---\nid: a\ntitle: a: b\n---\nText", "near line 3"),
        ("---\nid: a\nid: b\n---\nText", "twice"),
        ("---\njust words\n---\nText", "key: value"),
        ("---\nid: !!python/name:os.getcwd\n---\nText", "tag"),
        ("---\na: &a [x, x]\nb: [*a, *a]\n---\nText", "alias"),
        ("---\nextra: " + "[" * 200 + "]" * 200 + "\n---\nText", "nested"),
        ("---\nconfidence: 2\n---\nText", "confidence"),
        ("---\ncreated: yesterday\n---\nText", "created"),
        ("---\nabout: [A, B]\n---\nText", "about"),
        ("---\nextra: {a: 1e999}\n---\nText", "finite"),
        ("", "no text"),
        ("Café".encode("cp1252"), "UTF-8"),
    ],
    ids=range(13),
)
def test_a_broken_file_is_named_and_all_others_work(project, text, reason):
    save(project, "notes/good.md", "Sound")
    broken = save(project, "notes/broken.md", text)
    assert project.texts() == ["Sound"]
    assert project.notices[0].startswith(".graphstore/notes/broken.md is not read.")
    assert reason in project.notices[0]
    write(broken, "Mended")
    assert (project.texts(), project.doctor().problems) == (["Mended", "Sound"], [])


def test_a_newer_format_is_named(project):
    save(project, "format", "graphstore project format 2\n")
    assert "upgrade graphstore" in project.doctor().problems[0]


@needs_symlinks
def test_no_link_is_followed(project, tmp_path_factory):
    write(secret := (outside := tmp_path_factory.mktemp("outside")) / "key.md", "Private")
    (project.home / "core.md").unlink()
    (project.home / "notes").mkdir()
    for path in ("notes/link.md", "core.md", disk.DRAFT):
        (project.home / path).symlink_to(secret)
    for path in ("notes/folder", "entities", "private"):
        (project.home / path).symlink_to(outside)
    assert (project.texts(), project.core(), len(project.doctor().problems)) == ([], "", 3)
    project.set_core("Ours")
    project.add("Ada", ["Likes tea"], type="person")
    assert "entities is a link" in project.notices[-3]
    assert (list(outside.iterdir()), read(secret)) == ([secret], "Private")
    (project.home / "entities").unlink()
    assert ["link.md" in each for each in project.doctor().problems] == [True]
    assert list(project.home.glob("entities/ada-*.md"))
    project.lose_database()
    (project.home / "memory.db").symlink_to(outside / "new.db")
    with pytest.raises(StorageError, match="link"):
        project.info()


def test_a_save_that_crosses_with_ours_keeps_both(project, opened):
    id = opened.remember("The original").id
    with opened.transaction():
        opened.revise(id, "Ours")
        opened.set_core("ours")
        write(project.file(id), read(project.file(id)).replace("The original", "Theirs"))
        save(project, "core.md", "theirs\n")
    assert (project.texts(), opened.core()) == (["Ours", "Theirs"], "theirs\n\nours\n")


@pytest.mark.parametrize("step", ["write", "sync_folder"])
def test_a_kill_between_the_commit_and_the_file_loses_nothing(project, step):
    old = project.remember("Old").id
    script = f"""
import os, graphstore, graphstore.project.disk as disk
disk.{step} = lambda *_, **__: os._exit(9)
with graphstore.Store(graphstore.locate()) as store, store.transaction():
    store.remember("New", supersedes="{old}")
    store.add("Ada", ["Likes tea"], type="person")
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    project.info()
    project.lose_database()
    assert (project.texts(), project.entity("Ada").observations) == (["New"], ["Likes tea"])
    assert len(list(project.home.glob("*/*.md"))) == 4


def test_a_read_only_store_sees_the_files_and_changes_none(project):
    project.remember("Stored")
    save(project, "notes/later.md", "By hand")
    for _ in range(2):
        before = {file: file.read_bytes() for file in project.home.rglob("*") if file.is_file()}
        with Store(locate(), read_only=True) as store:
            assert len(store.notes()) == 2
        assert before == {f: f.read_bytes() for f in project.home.rglob("*") if f.is_file()}
        project.lose_database()


@pytest.mark.parametrize("in_project", [True, False])
def test_erase_leaves_no_trace_of_a_note_and_revives_nothing(project, in_project):
    with Store(locate() if in_project else project.home / "memory.db") as store:
        old = store.remember("Outdated")
        moved = store.remember("Quillfeather is ill", supersedes=old.id)
        store.revise(moved.id, "Quillfeather is well", about="Quillfeather" if in_project else None)
        store.remember("Latest", about="Staff", supersedes=moved.id)
        store.erase(moved.id, store.add("Staff", ["Quillfeather is away"]).added[0].id)
        assert project.traces("Quillfeather") == []
        with pytest.raises(NotFound):
            store.fact(moved.id)
        assert (store.remember("Again", id=moved.id).id == moved.id) != in_project
        assert store.doctor().problems == []
    assert project.texts() == ["Again", "Latest"]


def test_a_purge_reaches_names_quotes_comments_and_the_names_of_files(project):
    with project.store() as store:
        reworded = store.remember("Quillfeather signs off releases")
        store.revise(reworded.id, "Somebody signs off releases")
        old = store.remember("Joined in May", about="Quillfeather", id="quillfeather-joined")
        store.remember("Joined in June", supersedes=old.id)
        store.add("Quillfeather", ["A plain fact on Quillfeather"])
        store.rename("Quillfeather", "Dr Quillfeather")
        store.relate("Dr Quillfeather", "knows", "Ada")
        store.append_turn("user", "Hello, Quillfeather")
        store.set_core("Ask Quillfeather")
    project.lose_database()
    save(project, "notes/a.md", "---\n# From Quillfeather\nkind: goal\n---\nGrow")
    save(project, "notes/b.md", "Quillfeather wrote this by hand")
    with project.store() as store:
        assert len(store.purge("Quillfeather").out_of_reach) == 2
        assert project.traces("Quillfeather") == []
        expected = whole(store)
    assert len(project.texts()) == 4
    project.lose_database()
    with project.store() as store:
        assert whole(store) == expected
    save(project, "notes/b.md", "Something new")
    assert "rename it" in project.doctor().problems[0]
    assert read(project.home / "notes/b.md") == "Something new"


@needs_git
def test_cost_follows_the_change(tmp_path, monkeypatch):
    project = Checkout.new(tmp_path / "ours")
    for number in range(30):
        edited = save(project, f"notes/{number}.md", f"Note {number}")
    project.remember("Warm", about="A")
    monkeypatch.setattr(following, "_ALWAYS_SCANNED", 10)
    monkeypatch.setattr(following, "_RESCAN_SECONDS", 3600)
    calls = []

    def count(module, name):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a, **k: calls.append(name) or real(*a, **k))

    for module, name in ((disk, "read"), (disk, "write"), (disk, "scan"), (subprocess, "run")):
        count(module, name)
    with project.store() as store:
        store.context("note")
        assert calls == ["scan"]
        store.remember("One more", about="A")
        store.recall("more")
        assert calls == ["scan", "run", "write"]  # Git is asked for the author.
    times = edited.stat()
    write(edited, "Edit 29")
    if os.name != "nt":
        os.utime(edited, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert "Edit 29" in project.texts()
    assert (calls.count("read"), calls.count("run")) == (1, 1)


def test_the_private_folder_follows_a_project_into_git(project):
    project.remember("Before git")
    (Path(".git") / "objects").mkdir(parents=True)
    write(Path(".git/HEAD"), "ref: refs/heads/main\n")
    project.info()
    assert [*project.root.rglob("journal.db")] == [
        project.root / ".git/graphstore/project/journal.db"
    ]
