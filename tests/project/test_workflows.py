"""What git does to a project's notes, with and without a server that is running meanwhile."""

import pytest

from graphstore import Store, times
from graphstore.location import elsewhere_store
from tests.mcp_client import StdioServer
from tests.memories import read, write
from tests.project.checkouts import Checkout
from tests.support import contents, needs_git, needs_modes

pytestmark = needs_git


@pytest.fixture(params=["commands", "server"])
def ours(request, tmp_path):
    checkout = Checkout.new(tmp_path / "ours")
    if request.param == "commands":
        yield checkout
        return
    with StdioServer("--db", checkout.root) as checkout.server:
        yield checkout


@pytest.fixture
def alone(tmp_path):
    return Checkout.new(tmp_path / "ours")


def on_branch(checkout, branch, work):
    """Commit some work on a new branch, and go back to main."""
    checkout.git("switch", "--create", branch)
    result = work()
    checkout.commit()
    checkout.git("switch", "main")
    return result


def test_git_never_refuses_because_of_a_new_note(ours):
    ours.note("Older", about="Queue")
    ours.commit()
    theirs = ours.clone("theirs")
    theirs.note("From a teammate", about="Queue")
    theirs.commit()
    write(ours.root / "code", "one")
    ours.commit()
    ours.note("Just saved", about="Queue")
    assert [line[:2] for line in ours.status()] == ["??"]
    for command in (
        "checkout -b other HEAD~2",
        "checkout main",
        "pull --rebase ../theirs main",
        "stash",
        "stash pop",
        "reset --hard",
        "bisect start HEAD before-init",
        "bisect reset",
        "checkout before-init",
        "checkout main",
    ):
        if command == "stash":
            write(ours.root / "code", "two")
        ours.git(*command.split())
        assert {"Just saved", "Older"} <= set(ours.recalled()), command
        assert [
            line for line in ours.status() if "just-saved" not in line and "code" not in line
        ] == []
    assert ours.texts() == ["From a teammate", "Just saved", "Older"]
    assert (ours.notices, ours.concerns()) == ([], [])


def test_two_people_who_add_the_same_things_can_both_pull(alone):
    theirs = alone.clone("theirs")
    for checkout, type in ((alone, "service"), (theirs, "library")):
        checkout.add("Api", type=type)
        checkout.relate("Api", "calls", "Pay")
        checkout.append_turn("user", f"It is a {type}")
    theirs.commit()
    alone.git("pull", "--rebase", "../theirs", "main")
    assert [turn.content for turn in alone.turns()] == ["It is a service", "It is a library"]
    assert ["differ in their type" in each for each in alone.doctor().problems] == [True]
    alone.delete("Api")
    assert list(alone.home.glob("*/api*")) == []


def test_two_branches_add_and_supersede_without_a_conflict(ours):
    old = ours.note("Jobs go through Redis", about="Queue")
    ours.commit()
    for branch in ("a", "b"):
        ours.git("switch", "--create", branch, "main")
        ours.note(f"Jobs go through {branch}", supersedes=[old])
        ours.note(f"Only on {branch}", about="Queue")
        ours.add("New service", [f"Seen from {branch}", "Said by both"], type="service")
        ours.relate("Queue", "calls", "New service")
        assert {line[:2] for line in ours.status()} == {"??"}
        ours.commit()
    host = ours.clone("host")
    host.git("merge", "origin/a")
    ours.git("pull", "../host", "b")
    assert ours.texts() == ["Jobs go through a", "Jobs go through b", "Only on a", "Only on b"]
    assert ours.entity("New service").observations == ["Seen from a", "Said by both", "Seen from b"]
    (rivals,) = (
        [entry.fact for entry in each.entries]
        for each in ours.concerns()
        if each.reason == "rivals" and "Jobs" in each.entries[0].fact.content
    )
    assert len(rivals) == 2
    assert read(ours.file(rivals[0].id)).endswith("\n\n> Replaces: Jobs go through Redis\n")
    ours.note("Jobs go through c", supersedes=[each.id for each in rivals])
    assert "Jobs" not in str(ours.concerns())
    ours.unobserve("New service", "Said by both")
    assert list(ours.home.glob("notes/said-by-both*")) == []


@pytest.mark.parametrize("verb", ["rename", "merge"])
def test_notes_stay_gone_when_another_branch_renames_their_entity(ours, verb):
    ours.add("Queue", type="service")
    ids = [ours.note(text, about="Queue") for text in ("Outdated", "Forgotten", "Purged", "Kept")]
    ours.relate("Queue", "uses", "Redis")
    if verb == "merge":
        ours.note("Its own", about="Jobs")
    ours.commit()

    def remove():
        ours.note("Current", supersedes=ids[:1])
        ours.forget(ids[1])
        ours.purge("Purged")

    on_branch(ours, "renames", lambda: getattr(ours, verb)("Queue", "Jobs"))
    assert "notes/" not in ours.git("diff", "--name-only", "main", "renames")
    on_branch(ours, "removes", remove)
    ours.git("merge", "renames")
    ours.git("merge", "removes")
    for checkout in (ours, ours.clone("theirs")):
        with checkout.store() as store:
            assert contents(store) == {
                "Jobs": ["Kept", *["Its own"] * (verb == "merge"), "Current"]
            }
            assert [each[1:4] for each in store.relations()] == [("Jobs", "uses", "Redis")]
        assert (checkout.elsewhere(), checkout.status()) == ({}, [])


def test_a_file_that_is_edited_or_discarded_changes_or_forgets_its_note(ours):
    old = ours.note("Deploys are on Monday")
    ours.commit()
    write(ours.file(old), read(ours.file(old)).replace("Monday", "Tuesday"))
    assert ours.texts() == ["Deploys are on Tuesday"]
    ours.undo(ours.log()[0].id)
    assert (ours.texts(), ours.status()) == (["Deploys are on Monday"], [])

    bad = ours.note("Deploys are at random", supersedes=[old])
    content = ours.file(bad).read_bytes()
    for discard in ("clean -fd", "stash -u"):
        ours.git(*discard.split())
        assert ours.recalled() == ["Deploys are on Monday"]
        (listed,) = ours.concerns()
        assert (listed.reason, listed.entries[0].fact.id) == ("discarded", bad)
        assert listed.entries[0].fact.content == "Deploys are at random"
        way_back = f"undo change {listed.change}" if discard == "clean -fd" else "git stash pop"
        assert way_back in ours.notices.pop()
        ours.undo(listed.change) if discard == "clean -fd" else ours.git("stash", "pop")
        assert (ours.recalled(), ours.concerns()) == (["Deploys are at random"], [])
        assert ours.file(bad).read_bytes() == content

    ours.commit()
    theirs = ours.clone("theirs")
    theirs.forget(bad)
    theirs.commit()
    ours.git("pull", "../theirs", "main")
    assert {entry.fact.id for each in ours.concerns() for entry in each.entries} == {old, bad}
    ours.git("checkout", "before-init")
    assert (ours.recalled(), ours.notices) == ([], [])


def test_a_note_that_this_checkout_lacks_is_recalled_with_its_branch(ours, run):
    old = ours.note("Ours")
    ours.commit()
    on_branch(ours, "feature", lambda: ours.note("On a branch", supersedes=[old]))
    (second := ours.worktree("second")).note("In a worktree")
    (removed := ours.worktree("removed")).note("In a removed worktree")
    ours.git("worktree", "remove", "--force", removed.root)
    ours.note("In a reset commit")
    ours.commit()
    ours.git("reset", "--hard", "HEAD~")
    ours.note("Cleaned away")
    ours.git("clean", "-fdx")
    expected = {"On a branch": "feature", "In a worktree": "second", "Cleaned away": "main"}
    expected |= {"In a removed worktree": "removed", "In a reset commit": "main"}
    assert (ours.texts(), ours.elsewhere()) == (["Ours"], expected)
    assert second.recalled() == ours.recalled()
    recalled = run("recall", "worktree", cwd=ours.root).stdout
    assert "(elsewhere, branch removed) In a removed worktree" in recalled
    assert [each for each in ours.notices if "undo" in each] == []
    ours.git("merge", "feature")
    assert (ours.texts(), "On a branch" in ours.elsewhere()) == (["On a branch"], False)


@pytest.mark.parametrize("command", ["reset --hard", "stash", "rebase --abort"])
def test_a_staged_note_that_git_takes_away_is_still_recalled(ours, command):
    if command.startswith("rebase"):
        ours.commit()
        ours.git("rebase", "HEAD~", "--exec", "exit 1", check=False)
    ours.note("Staged")
    ours.git("add", "--all")
    ours.note("Never staged")
    ours.git(*command.split())
    ours.git("clean", "-fd")
    assert (ours.recalled(), [c.reason for c in ours.concerns()]) == (["Staged"], ["discarded"])


@pytest.mark.parametrize("way", ["amend", "review"])
def test_a_note_that_is_dropped_from_its_commit_or_branch_is_forgotten(alone, way):
    alone.git("switch", "--create", "feature")
    alone.note("Good")
    bad = alone.note("Bad")
    alone.commit()
    if way == "amend":
        alone.git("rm", alone.file(bad))
        alone.git("commit", "--amend", "--no-edit")
    else:
        (reviewer := alone.clone("reviewer")).forget(bad)
        reviewer.commit()
        alone.git("fetch", "../reviewer", "feature:refs/remotes/origin/feature")
    alone.git("switch", "main")
    assert (alone.recalled(), alone.notices) == (["Good"], [])


def test_after_30_days_in_no_checkout_only_review_lists_it(alone, monkeypatch):
    on_branch(alone, "feature", lambda: alone.note("Abandoned", about="Plan"))
    alone.worktree("second").note("Still in a worktree")
    assert len(alone.elsewhere()) == 2
    monkeypatch.setattr(times, "now", lambda: "2999-01-01T00:00:00.000Z")
    assert list(alone.elsewhere()) == ["Still in a worktree"]
    ((reason, ((note, *_),), _),) = alone.concerns()
    assert (reason, note.content, note.about) == ("stranded", "Abandoned", "Plan")
    assert note.place == "elsewhere, branch feature"


def test_a_note_elsewhere_can_be_forgotten_or_superseded_for_every_worktree(alone):
    ids = on_branch(alone, "feature", lambda: [alone.note(t, about="Plan") for t in ("One", "Two")])
    second = alone.worktree("second")
    assert second.recalled() == alone.recalled() == ["One", "Two"]
    with Store(elsewhere_store(alone.root)) as elsewhere:
        elsewhere.forget(ids[0])
    assert alone.remember("Three", supersedes=ids[1]).entity == "Plan"
    assert second.recalled() == alone.recalled() == ["Three"]
    alone.git("merge", "feature")
    assert (alone.texts(), second.recalled()) == (["One", "Three"], ["Three"])


def test_a_note_that_was_deleted_while_we_were_not_looking_is_not_elsewhere(alone):
    id = on_branch(alone, "feature", lambda: alone.note("Short-lived"))
    assert alone.elsewhere() == {"Short-lived": "feature"}
    alone.git("merge", "--squash", "feature")
    alone.commit()
    alone.file(id).unlink()
    alone.commit()
    assert alone.recalled() == []


def test_someone_elses_notes_come_and_go_with_their_branch(ours):
    mine = ours.note("Mine")
    ours.commit()
    theirs = ours.clone("theirs")
    theirs.git("switch", "--create", "work")
    theirs.note("Theirs")
    theirs.forget(mine)
    theirs.commit()
    ours.git("fetch", "../theirs", "work:work")
    ours.git("switch", "work")
    assert ours.recalled() == ["Theirs"]
    ours.git("switch", "main")
    ours.git("merge", "--no-ff", "--no-commit", "work")
    assert ours.texts() == ["Theirs"]
    ours.git("merge", "--abort")
    assert ours.recalled() == ["Mine"]
    assert (ours.notices, ours.concerns(), ours.status()) == ([], [], [])


def test_a_purge_reaches_every_clone_worktree_and_old_branch(ours):
    whole, part = ours.note("Quillfeather"), ours.note("Ask Quillfeather about billing")
    forgotten = ours.note("Quillfeather was here")
    ours.commit()
    ours.git("branch", "old")
    theirs, second = ours.clone("theirs"), ours.worktree("second")
    second.note("Quillfeather has left", about="Staff")
    elsewhere = on_branch(ours, "feature", lambda: ours.note("Quillfeather owns deploys"))
    theirs.note("Nobody", supersedes=[whole])
    theirs.commit()
    ours.forget(forgotten)

    ours.purge("Quillfeather")
    buried = {file.name: file.read_bytes() for file in ours.home.glob("purged/*")}
    assert {whole, part, forgotten, elsewhere} <= buried.keys()
    assert set(buried.values()) == {b""}
    (remains,) = ours.notes()
    assert remains.id != part
    assert ours.traces("Quillfeather") == second.traces("Quillfeather") == []
    assert (len(ours.recalled()), len(second.recalled())) == (3, 4)

    ours.commit()
    theirs.git("pull", "--no-rebase", "--no-edit", "origin", "main")
    assert theirs.texts() == [remains.content, "Nobody"]
    assert theirs.traces("Quillfeather") == []
    theirs.commit()
    theirs.git("checkout", "origin/old")
    assert (theirs.recalled(), theirs.status()) == (["Nobody"], [])
    assert "3 purged notes" in theirs.doctor().problems[0]
    assert [each for each in theirs.traces("Quillfeather") if each.suffix != ".md"] == []

    ours.git("merge", "--no-edit", "feature")
    assert len(ours.texts()) == 1
    assert ours.traces("Quillfeather") == []
    assert "quillfeather" not in str(ours.notices + theirs.notices + second.notices).lower()


def test_two_purges_of_one_note_do_not_undo_each_other_unseen(alone):
    alone.note("The key is zebracorn, and the code is llamadog")
    alone.commit()
    theirs = alone.clone("theirs")
    for checkout, text in ((alone, "zebracorn"), (theirs, "llamadog")):
        checkout.purge(text)
        checkout.commit()
    assert "CONFLICT" in alone.git("pull", "--no-rebase", "../theirs", check=False)
    assert alone.texts() == ["The key is [purged 1], and the code is llamadog"]


def test_repair_keeps_the_turns_of_both_branches(alone, run):
    alone.append_turn("user", "Shared")
    alone.commit()
    on_branch(alone, "other", lambda: alone.append_turn("user", "Theirs"))
    alone.append_turn("user", "Ours")
    alone.commit()
    assert "CONFLICT" in alone.git("merge", "other", check=False)
    assert "graphstore repair" in alone.doctor().problems[0]
    run("repair", cwd=alone.root)
    assert sorted(turn.content for turn in alone.turns()) == ["Ours", "Shared", "Theirs"]


def test_a_sparse_checkout_says_what_it_lacks(alone):
    alone.note("Keeps the folder")
    alone.git("sparse-checkout", "set", "src")
    assert "sparse-checkout add" in alone.doctor().problems[0]


def test_a_file_in_conflict_is_named_and_all_others_work(ours):
    old = ours.note("Outdated")
    disputed, _ = ours.note("Disputed", supersedes=[old]), ours.note("Sound")
    ours.commit()
    on_branch(ours, "other", lambda: ours.revise(disputed, "Their way"))
    ours.revise(disputed, "Our way")
    ours.commit()
    assert "CONFLICT" in ours.git("merge", "other", check=False)
    ours.note("Written meanwhile")
    assert ours.texts() == ["Our way", "Sound", "Written meanwhile"]
    (problem,) = ours.doctor().problems
    assert f"{ours.file(disputed).name} is not read. It has git conflict markers" in problem
    assert problem in ours.notices
    ours.git("checkout", "--theirs", ours.file(disputed))
    assert (ours.doctor().problems, ours.fact(disputed).content) == ([], "Their way")


def test_the_author_is_gits_user_and_stays_through_another_persons_edit(alone):
    alone.git("config", "user.name", "Ada Byron")
    id = alone.note("Mine")
    alone.git("config", "user.name", "Someone Else")
    alone.revise(id, "Corrected")
    assert "\nauthor: Ada Byron\n" in read(alone.file(id))


@needs_modes
def test_the_journal_is_private_and_a_write_succeeds_without_it(alone):
    alone.note("First")
    (journal,) = alone.root.glob(".git/graphstore/*/journal.db")
    assert [each.stat().st_mode & 0o077 for each in (journal, journal.parent)] == [0, 0]
    journal.unlink()
    journal.mkdir()  # Root may write a folder whatever its mode.
    alone.note("Second")
    assert (alone.texts(), alone.notices) == (["First", "Second"], [])


def test_doctor_names_a_note_that_git_ignores_by_accident(alone):
    write(alone.root / ".gitignore", "*secret*\n")
    alone.note("The secrets are in the vault")
    assert "Git ignores .graphstore/notes/the-secrets" in alone.doctor().problems[0]


def test_each_write_is_committed_if_that_is_asked_for(alone, monkeypatch):
    monkeypatch.setenv("GITAUTOCOMMIT", "true")
    alone.add("Ada", ["Likes tea"])
    assert alone.status() == []
    assert 'auto-commit:[add "Ada"]' in alone.commits()[0]
