"""Project, private and personal memory, through the library."""

import shutil
import stat
import subprocess
import sys
from itertools import permutations

import pytest

from graphstore import (
    Conflict,
    EmbeddingService,
    InvalidInput,
    NotFound,
    Scopes,
    StorageError,
    Store,
    locate,
)
from graphstore.location import personal_store, private_store
from graphstore.project.setup import init_project
from graphstore.search import consent
from tests.project.checkouts import Checkout
from tests.search.test_embeddings import Topics
from tests.support import ROOT, needs_modes

NARROWER = pytest.mark.parametrize("scope", ["private", "personal"])

_FILES_WITH = """
import pathlib, sys
for file in pathlib.Path(sys.argv[1]).rglob("*"):
    content = file.read_bytes().lower() if file.is_file() else b""
    if sys.argv[2] in file.name or sys.argv[2].encode() in content:
        print(file)
"""


def traces(folder, word):
    """In another process, since this one may have a database there open."""
    command = [sys.executable, "-I", "-c", _FILES_WITH, str(folder), word]
    return subprocess.run(command, capture_output=True, check=True).stdout.splitlines()


def found(memory, query):
    return {hit.fact.content: hit.layer for hit in memory.recall(query)}


def test_each_scope_is_seen_where_it_should_be(project, memory, scopes_of, tmp_path):
    for scope in ("project", "private", "personal"):
        memory.remember(f"The kettle is {scope}", scope=scope)
    project.commit()
    places = [project.worktree("other"), project.clone("clone"), Checkout.new(tmp_path / "new")]
    seen = [set(found(scopes_of(each), "kettle").values()) for each in [project, *places]]
    every = {None, "private", "personal"}
    assert seen == [every, every, {None, "personal"}, {"personal"}]
    assert project.texts() == ["The kettle is project"]


def test_reading_creates_no_private_or_personal_file(project, memory):
    memory.remember("A note for the team")
    for verb in (memory.context, memory.info, memory.doctor, memory.log, memory.embed_waiting):
        verb()
    memory.recall("note")
    memory.purge("note")
    assert not private_store(project.root).database.exists()
    assert not personal_store().database.exists()


@needs_modes
def test_the_files_are_for_their_owner_alone(project, memory):
    for scope, place in (("private", private_store(project.root)), ("personal", personal_store())):
        memory.remember("Mine", scope=scope)
        modes = [stat.S_IMODE(p.stat().st_mode) for p in (place.database, place.database.parent)]
        assert modes == [0o600, 0o700]


def test_a_git_folder_that_cannot_be_written_stops_only_a_private_write(project, scopes_of):
    (project.root / ".git" / "graphstore").write_bytes(b"A file stops even an administrator.")
    memory = scopes_of(project)
    with pytest.raises(StorageError, match="Private memory is kept in"):
        memory.remember("The kettle is mine", scope="private")
    memory.remember("The kettle is ours")
    memory.remember("The kettle is blue", scope="personal")
    assert len(memory.recall("kettle")) == 2


def test_a_damaged_scope_is_named_and_the_rest_work(memory):
    personal_store().database.parent.mkdir(parents=True)
    personal_store().database.write_bytes(b"not a database" * 100)
    memory.remember("The kettle is ours")
    assert found(memory, "kettle") == {"The kettle is ours": None}
    assert "personal memory was left out" in memory.take_notices()[0]
    assert memory.doctor().problems[0].startswith("(personal)")


def test_outside_a_project_there_is_no_private_scope():
    with Scopes(locate()) as memory:
        memory.remember("The kettle is mine", scope="personal")
        assert found(memory, "kettle") == {"The kettle is mine": "personal"}
        with pytest.raises(InvalidInput, match="Only a project"):
            memory.remember("The kettle is here", scope="private")


def test_private_notes_outlast_git_init(tmp_path, scopes_of):
    init_project(tmp_path)
    memory = scopes_of(project := Checkout(tmp_path))
    memory.remember("The zebra came first", scope="private")
    memory.close()
    memory = scopes_of(project)
    project.git("init")
    memory.remember("The zebra came second", scope="private")
    assert len(memory.recall("zebra")) == 2
    assert traces(project.home, "zebra") == []


@NARROWER
def test_a_lone_store_refuses_a_narrower_scope(store, scope):
    note = store.remember("Ours", scope="project").id
    with pytest.raises(InvalidInput, match="Nothing was saved"):
        store.remember("Mine", scope=scope)
    with pytest.raises(InvalidInput, match="Nothing was saved"):
        store.revise(note, "Mine", scope=scope)
    assert [each.content for each in store.notes()] == ["Ours"]


@NARROWER
def test_nothing_narrower_reaches_the_project(project, memory, scope):
    team = memory.remember("Billing runs nightly", about="Billing").id
    mine = memory.remember("Billing uses Zebra", about="Zebra", tags=["zebra"], scope=scope).id
    assert memory.remember("Billing uses Zebra", about="Zebra").layer == scope
    second = memory.remember("Zebra, again", supersedes=mine).id
    memory.revise(second, "Zebra, corrected", title="Zebra")
    memory.remember("Billing runs for my zebra", supersedes=team, scope=scope)
    public = memory.remember("A striped animal helps Billing", supersedes=second, scope="project")
    assert [fact.id for fact in memory.chain(mine)] == [mine, second, public.id]
    memory.forget(memory.remember("One more zebra", scope=scope).id)
    memory.undo()
    memory.context("zebra")
    memory.consolidate()
    assert traces(project.home, "zebra") == traces(project.home, second) == []
    assert "zebra" not in memory.export_text().lower()
    assert project.texts() == ["A striped animal helps Billing", "Billing runs nightly"]


@NARROWER
def test_a_narrower_note_hides_the_teams_from_its_author_alone(project, memory, scope):
    team = memory.remember("Indent with tabs", about="Style").id
    before = project.files()
    mine = memory.remember("Indent with spaces", supersedes=team, scope=scope).id
    assert found(memory, "indent") == {"Indent with spaces": scope}
    assert memory.entity("Style").observations == ["Indent with spaces"]
    assert project.files() == before
    memory.revise(mine, scope="project")
    assert project.texts() == ["Indent with spaces"]
    assert memory.fact(mine).extra == {}


@NARROWER
def test_moving_a_note_out_erases_it_and_its_past(project, memory, scope):
    other = project.worktree("other")
    first = memory.remember("My zebra is newborn", about="Zebra", kind="goal", tags=["a"]).id
    note = memory.remember("My zebra is four", supersedes=first).id
    memory.revise(note, "My zebra is five")
    assert other.elsewhere()
    before = memory.fact(note)
    moved = memory.revise(note, "My okapi is five", scope=scope)
    assert (moved.id, moved.layer, moved.about) == (note, scope, "Zebra")
    assert moved.created_at == before.created_at
    assert [fact.layer for fact in memory.chain(note)] == [scope, scope]
    for word in ("zebra", "okapi"):
        assert traces(project.home, word) == traces(other.home, word) == []
    back = memory.revise(note, scope="project")
    assert project.texts() == [back.content] == list(found(memory, "okapi"))
    assert traces(project.home, "newborn") == []


def test_moving_a_note_out_of_a_project_of_release_0_1_leaves_nothing(tmp_path, scopes_of):
    (old := Checkout(tmp_path)).home.mkdir()
    shutil.copy(ROOT / "tests/fixtures/release-0.1/graphstore-folder/memory.jsonl", old.home)
    memory = scopes_of(old)
    note = memory.remember("My zebra is ill", about="Zebra").id
    memory.flush()
    assert memory.revise(note, scope="personal").about == "Zebra"
    assert traces(old.home, "zebra") == []


def test_a_teammates_note_stands_again_when_its_replacement_moves_out(project, memory):
    project.git("config", "user.name", "Grace")
    theirs = project.note("Indent with tabs")
    project.commit()
    project.git("config", "user.name", "Ada")
    mine = memory.remember("Indent with zebras", supersedes=theirs).id
    memory.revise(mine, scope="personal")
    assert project.status() == [f"?? .graphstore/purged/{mine}"]
    assert project.texts() == ["Indent with tabs"]
    assert found(memory, "indent") == {"Indent with zebras": "personal"}


def test_moving_a_note_in_brings_only_its_present_text(project, memory):
    old = memory.remember("The zebra is ill", scope="private").id
    note = memory.remember("The zebra is well", supersedes=old).id
    with pytest.raises(Conflict, match="superseded"):
        memory.revise(old, scope="project")
    assert memory.revise(note, "The build is well", scope="project").id == note
    assert found(memory, "well") == {"The build is well": None}
    assert traces(project.home, "zebra") == []
    assert b"author: Ada" in project.file(note).read_bytes()


@pytest.mark.parametrize(("start", "end"), [*permutations(["project", "private", "personal"], 2)])
def test_undo_takes_a_move_back_and_then_goes_on(project, memory, start, end):
    def state():
        (hit,) = memory.recall("indent")
        chain = {(fact.content, fact.layer, fact.about) for fact in memory.chain(hit.fact.id)}
        return hit.fact.content, chain

    project.git("config", "user.name", "Grace")
    theirs = project.note("Indent with tabs")
    project.commit()
    project.git("config", "user.name", "Ada")
    first = memory.remember("Indent by two", about="Style", supersedes=theirs, scope=start).id
    note = memory.remember("Indent by four", supersedes=first).id
    memory.remember("Lunch is at noon", scope="private")
    before = state()
    memory.revise(note, "Indent like a zebra", scope=end)
    while not memory.undo().operation.startswith("move"):
        assert traces(project.home, "zebra") == []
    assert (state(), traces(project.home, "zebra")) == (before, [])
    assert not [path for path in project.files() if path.startswith("entities")]
    assert project.texts() == [{"project": "Indent by four"}.get(start, "Indent with tabs")]
    memory.undo()
    assert (state(), memory.recall("lunch")) == (before, [])


def test_undoing_a_move_out_publishes_nothing_that_was_changed_in_private(project, memory):
    note = memory.remember("It is ill", about="Horse").id
    memory.remember("It is ill", about="Cow", scope="private")
    memory.remember("It bites", about="Horse", scope="private")
    memory.revise(note, scope="private")
    (move,) = (change for change in memory.log() if change.operation.startswith("move"))
    memory.rename("Horse", "Zebra")
    with Store(private_store(project.root)) as private:
        private.edit("Cow", "It is ill", "The okapi is ill", everywhere=True)
    memory.undo(move.ref)
    assert [(each.about, each.content) for each in memory.notes()] == [("Horse", "It is ill")]
    assert traces(project.home, "zebra") == traces(project.home, "okapi") == []
    with pytest.raises(InvalidInput, match="to move it again"):
        memory.undo(memory.log()[0].ref)


@pytest.mark.parametrize("start", ["project", "private"])
def test_a_move_is_not_undone_from_another_project(project, memory, scopes_of, start):
    memory.revise(memory.remember("My zebra is ill", scope=start).id, scope="personal")
    other = scopes_of(Checkout.new(project.root.parent / "other"))
    with pytest.raises(InvalidInput, match="undo it there"):
        other.undo()
    assert found(other, "zebra") == {"My zebra is ill": "personal"}


def test_a_project_note_that_is_sent_again_to_supersede_stays_the_projects(memory):
    mine = memory.remember("The kettle is not broken", scope="private").id
    assert [each.fact.id for each in memory.remember("The kettle is broken").similar] == [mine]
    memory.remember("The kettle is broken", supersedes=mine)
    assert [fact.layer for fact in memory.chain(mine)] == ["private", None]


def test_counters_carry_their_scope(project, memory):
    memory.add("Ours", ["The team's fact"])
    memory.remember("First", scope="private")
    with Store(private_store(project.root)) as private:
        private.add("Mine", ["My fact"])
    with pytest.raises(NotFound):
        memory.remember("No such", supersedes="f2", scope="private")
    with pytest.raises(InvalidInput, match="Only a note"):
        memory.revise("private:f2", scope="project")
    assert memory.revise("private:f2", "My own fact").id == "private:f2"
    with pytest.raises(InvalidInput, match="is no note"):
        memory.remember("Ours now", supersedes="private:f2", scope="project")
    assert memory.remember("Newer", supersedes="private:f2").superseded == ["private:f2"]
    assert memory.forget("private:f2").content == "My own fact"
    assert memory.fact("f1").content == "The team's fact"


def test_the_log_is_one_list_and_undo_steps_back_through_it(memory):
    order = ["project", "personal", "private", "project", "personal"]
    for number, scope in enumerate(order):
        memory.remember(f"Kettle {number}", about="Kettle", scope=scope)
    log = memory.log()
    assert [change.layer or "project" for change in log] == order[::-1]
    assert memory.log("Kettle") == log
    assert [memory.log(limit=1, before=each.ref) for each in log] == [*([c] for c in log[1:]), []]
    assert any("Kettle 2" in each.after for each in memory.details(log[2].ref))
    for left in reversed(range(5)):
        memory.undo()
        assert sorted(found(memory, "kettle")) == [f"Kettle {number}" for number in range(left)]
    for wrong in ("private:99", "nowhere:2", "elsewhere:2"):
        with pytest.raises(NotFound):
            memory.undo(wrong)


def test_one_undo_takes_back_a_note_that_replaced_a_private_one(memory):
    mine = memory.remember("The kettle may be broken", scope="private").id
    memory.remember("The kettle is broken", supersedes=mine, scope="project")
    assert found(memory, "kettle") == {"The kettle is broken": None}
    memory.undo()
    assert found(memory, "kettle") == {"The kettle may be broken": "private"}
    memory.undo()
    assert found(memory, "kettle") == {}
    assert memory.doctor().problems == []


def test_a_note_of_another_worktree_is_marked_and_every_verb_reaches_it(project, memory):
    other = project.worktree("feature")
    revised, forgotten, moved = (other.note(f"Kettle {word}") for word in ("one", "two", "zebra"))
    assert "- (elsewhere, branch feature) Kettle one" in memory.context().text
    assert memory.revise(revised, "Kettle uno").extra == {}
    memory.forget(forgotten)
    assert set(found(memory, "kettle")) == {"Kettle uno", "Kettle zebra"}
    memory.undo()
    memory.revise(moved, scope="private")
    assert found(memory, "kettle") == {
        "Kettle uno": None,
        "Kettle two": None,
        "Kettle zebra": "private",
    }
    assert traces(other.home, "zebra") == traces(project.home, "zebra") == []


def test_purge_reaches_every_scope_and_worktree(project, memory, tmp_path):
    project.worktree("other").note("Another zebra")
    for scope in ("project", "private", "personal"):
        memory.remember(f"A {scope} zebra", scope=scope)
    assert any(p.startswith("(personal)") for p in memory.purge("zebra", apply=False).places)
    memory.purge("zebra")
    assert traces(tmp_path, "zebra") == traces(personal_store().database.parent, "zebra") == []


@NARROWER
def test_a_note_gets_its_vector_when_it_is_saved(project, scopes_of, scope):
    scopes_of(project, embedder=Topics()).remember("Has a dog", scope=scope)
    later = scopes_of(project, embedder=(model := Topics()))
    assert found(later, "puppy") == {"Has a dog": scope}
    assert model.asked == ["puppy"]


@NARROWER
@pytest.mark.parametrize(
    ("text", "about"),
    [
        ("My zebra is ill today", "Billing"),
        ("my ZEBRA is ill today!", None),
        ("My zebra is very ill today", None),
        ("Something else", "stable"),
    ],
)
def test_a_repeat_or_a_private_subject_stays_in_its_scope(project, memory, scope, text, about):
    old = memory.remember("My zebra is ill today", about="Stable", scope=scope).id
    memory.remember("All is well", supersedes=old)
    assert memory.remember(text, about=about).layer == scope
    assert project.texts() == []


@pytest.mark.parametrize(
    ("text", "again"),
    [("It is what it is", "IT IS WHAT IT IS!"), ("Layoffs planned", "Layofs plannd")],
)
def test_a_repeat_stays_private_though_no_rare_word_of_it_matches(memory, text, again):
    memory.remember(text, scope="private")
    with Store(private_store(memory.location.project)) as private:
        private.add_many(notes=[f"It is not what number {n} said it is" for n in range(150)])
    assert memory.remember(again).layer == "private"


def test_an_entity_that_the_project_lacks_is_changed_where_it_is(project, memory):
    def subjects():
        return {hit.fact.about for hit in memory.recall("ill")}

    memory.add("Animals")
    for scope in ("personal", "private"):
        memory.remember(f"It is ill in {scope}", about="Zebra", scope=scope)
    memory.rename("Zebra", "Okapi")
    assert subjects() == {"Okapi"}
    with pytest.raises(InvalidInput, match="only your personal memory"):
        memory.merge("Animals", "Okapi")
    memory.merge("Okapi", "Animals")
    assert subjects() == {"Animals"}
    memory.undo()
    memory.delete("Okapi")
    assert subjects() == set()
    memory.undo(), memory.undo()
    assert len(memory.facts("Zebra")) == 2
    assert traces(project.home, "zebra") == traces(project.home, "okapi") == []


def test_a_relation_that_a_private_note_states_can_be_removed(memory):
    memory.remember("Billing -> uses -> Redis", about="Billing", scope="private")
    assert [each.layer for each in memory.relations(types=["uses"])] == ["private"]
    assert memory.unrelate("Billing", "uses", "Redis")
    assert memory.relations(types=["uses"]) == []
    assert not memory.unrelate("Billing", "uses", "Redis")


def test_a_narrower_name_is_not_written_to_the_project(project, memory):
    team = memory.remember("Billing runs nightly", about="Billing").id
    mine = memory.remember("It is ill", about="Zebra", scope="private").id
    aside = memory.remember("Ask a vet", about=mine, scope="private").id
    before = project.files()
    for refused in (
        lambda: memory.relate("Billing", "uses", "zebra"),
        lambda: memory.relate(f"It is ill [{mine}]", "blocks", "Billing"),
        lambda: memory.remember("Ours", about=mine, scope="project"),
        lambda: memory.revise(team, about=mine),
        lambda: memory.revise(team, about="Zebra"),
        lambda: memory.revise(aside, scope="project"),
    ):
        with pytest.raises(InvalidInput, match="only your private memory"):
            refused()
    assert project.files() == before
    memory.remember("It has stripes", about="Zebra", scope="project")
    assert memory.relate("Billing", "uses", "Zebra")


def test_a_teammates_note_cannot_be_moved_out(project, memory):
    project.git("config", "user.name", "Grace")
    theirs = project.note("Indent with tabs")
    project.git("config", "user.name", "Ada")
    with pytest.raises(InvalidInput, match="supersede it with a private"):
        memory.revise(theirs, scope="private")
    assert found(memory, "indent") == {"Indent with tabs": None}


@pytest.mark.parametrize("is_moved", [True, False])
def test_files_of_one_name_in_two_projects_are_two_notes(
    project, memory, scopes_of, tmp_path, is_moved
):
    other = Checkout.new(tmp_path / "other")
    for checkout, text in ((project, "Indent with tabs"), (other, "Indent by two")):
        (checkout.home / "notes").mkdir(exist_ok=True)
        (checkout.home / "notes/style.md").write_text(text, encoding="utf-8")
    (note,) = memory.notes()
    if is_moved:
        memory.revise(note.id, "Indent widely", scope="personal")
    else:
        memory.remember("Indent widely", supersedes=note.id, scope="personal")
    assert found(memory, "indent") == {"Indent widely": "personal"}
    assert found(scopes_of(other), "indent") == {"Indent widely": "personal", "Indent by two": None}


def test_a_narrower_note_is_hidden_only_where_its_successor_is(
    project, memory, scopes_of, tmp_path
):
    mine = memory.remember("Indent with tabs", scope="personal").id
    ours = memory.remember("Indent by two", supersedes=mine, scope="project").id
    assert [change.operation for change in memory.log(limit=2)] == ["remember", "remember"]
    assert found(memory, "indent") == {"Indent by two": None}
    alone = {"Indent with tabs": "personal"}
    assert found(scopes_of(Checkout.new(tmp_path / "other")), "indent") == alone
    project.file(ours).unlink()
    assert found(scopes_of(project), "indent") == alone


def test_a_hidden_note_that_is_said_again_stands_again(memory):
    mine = memory.remember("Indent with tabs", scope="private").id
    ours = memory.remember("Indent by two", supersedes=mine, scope="project").id
    memory.remember("Indent with tabs", supersedes=ours)
    assert found(memory, "indent") == {"Indent with tabs": "private"}


def test_replacing_an_override_for_the_team_replaces_what_it_hid(project, memory):
    team = memory.remember("Indent with tabs").id
    mine = memory.remember("Indent with spaces", supersedes=team, scope="private").id
    memory.remember("Indent by two", supersedes=mine, scope="project")
    assert project.texts() == ["Indent by two"] == list(found(memory, "indent"))
    memory.undo()
    assert found(memory, "indent") == {"Indent with spaces": "private"}


def test_moving_a_note_out_takes_the_names_that_only_it_had(project, memory):
    memory.forget(memory.remember("It runs nightly", about="Billing").id)
    memory.add("Ledger", definition="The team's books")
    note = memory.remember("It is ill", about="Zebra").id
    memory.revise(note, about="Ledger")
    memory.revise(note, about="Okapi")
    memory.rename("Okapi", "Quagga")
    memory.flush()
    memory.revise(note, scope="private")
    assert [traces(project.home, word) for word in ("zebra", "okapi", "quagga")] == [[], [], []]
    assert [each.name for each in memory.entities()] == ["Ledger"]


def test_an_override_outlasts_purges_of_the_note_that_it_hides(memory):
    team = memory.remember("Indent with tabs, say zebra and okapi").id
    memory.remember("Indent with spaces", supersedes=team, scope="private")
    for word in ("zebra", "okapi"):
        memory.purge(word)
        assert found(memory, "indent") == {"Indent with spaces": "private"}


@pytest.mark.parametrize("where", ["here", "in a clone", "outside a project"])
@pytest.mark.parametrize("verbs", [["rename"], ["merge"], ["rename", "merge"]], ids="-".join)
def test_narrower_notes_follow_an_entity_to_its_new_name(project, scopes_of, verbs, where):
    memory = scopes_of(Checkout(project.root.parent) if where == "outside a project" else project)
    memory.remember("Ours", about="Billing")
    memory.remember("Mine", about="Billing", scope="personal")
    project.commit()
    team = project.clone("team") if where == "in a clone" else memory
    names = ["Billing", *["Bills"] * len(verbs[1:]), "Invoicing"]
    for verb, old, new in zip(verbs, names, names[1:], strict=False):
        if verb == "merge":
            team.add(new)
        getattr(team, verb)(old, new)
    if team is not memory:
        team.commit()
        project.git("pull", team.root)
    assert memory.entity("Invoicing").observations == ["Ours", "Mine"]
    assert [hit.fact.content for hit in memory.recall("mine", about="Invoicing")] == ["Mine"]
    assert len(memory.recall("", about="Invoicing")) == 2


def test_a_private_note_among_many_is_not_published_by_saying_it_again(memory):
    texts = [f"The staging password rotates on day {n} of each month" for n in range(40)]
    ids = [memory.remember(text, scope="private").id for text in texts]
    memory.remember("Nothing rotates", supersedes=ids[0])
    memory.revise(ids[1], expires="2001-01-01")
    for text in (texts[0], texts[1], texts[20]):
        assert memory.remember(f"{text.lower()}!").layer == "private"


def test_the_file_that_has_the_name_of_a_moved_note_is_named(project, memory, scopes_of):
    (file := project.home / "notes/style.md").parent.mkdir(exist_ok=True)
    file.write_text("Indent with tabs", encoding="utf-8")
    memory.revise(memory.notes()[0].id, scope="private")
    file.parent.mkdir(exist_ok=True)
    file.write_text("Indent by two", encoding="utf-8")
    assert "notes/style.md is not read" in scopes_of(project).doctor().problems[0]


def test_doctor_names_the_private_notes_of_a_renamed_subfolder(project, scopes_of):
    (old := project.root / "old").mkdir()
    init_project(old)
    with Scopes(locate(start=old)) as memory:
        memory.remember("Mine", scope="private")
        assert memory.doctor().problems == []
    left = private_store(old).database
    (problem,) = scopes_of(Checkout(old.rename(project.root / "new"))).doctor().problems
    assert str(left) in problem


def test_an_undo_names_changes_with_their_scope(memory):
    note = memory.remember("One", scope="private").id
    memory.revise(note, "Two")
    memory.revise(note, "Three")
    last, earlier = (change.ref for change in memory.log(limit=2))
    with pytest.raises(Conflict, match=f"Change {earlier} .* change {last} "):
        memory.undo(earlier)
    memory.undo()
    assert memory.log()[0].subject == f"change {last}"


def test_a_refused_undo_quotes_a_name_as_it_is(memory):
    for text in ("One", "Two"):
        memory.remember(text, about="Change 7", scope="private")
    with pytest.raises(Conflict, match='remember "Change 7"'):
        memory.undo("private:2")


@pytest.mark.parametrize("layers", [[3], {"team": None}, 3])
def test_a_layer_that_is_no_store_is_refused(tmp_path, layers):
    with pytest.raises(InvalidInput, match="layers must be"):
        Store(tmp_path / "own.db", layers=layers)


def test_turns_are_private_when_added_in_bulk_too(project, memory):
    said = {"role": "user", "content": "My salary is a zebra"}
    assert memory.add_many(notes=["Deploys are on Tuesdays"], turns=[said])["facts"] == 2
    assert [turn.layer for turn in memory.turns()] == ["private"]
    assert not (project.root / ".graphstore" / "conversations").exists()
    memory.undo()
    assert (memory.turns(), memory.notes()) == ([], [])


def test_erasing_reaches_the_scope_that_has_or_had_a_note(project, memory):
    kept, standing, forgotten = (
        memory.remember(text, scope="private").id for text in ("Llama", "Zebra one", "Zebra two")
    )
    memory.erase(standing, "f1")
    memory.forget(forgotten)
    memory.erase(forgotten)
    assert [entry.fact.id for entry in memory.listing()] == [kept]
    assert "Zebra" not in str([memory.details(change.ref) for change in memory.log()])
    assert not (project.root / ".graphstore" / "purged" / standing).exists()


def test_a_data_folder_inside_the_project_cannot_choose_a_service(project, memory, monkeypatch):
    service = EmbeddingService("http://localhost:11434/v1", "theirs")
    for folder, is_heard in ((project.root.parent, True), (project.root, False)):
        monkeypatch.setattr("platformdirs.user_data_path", lambda *_, at=folder, **__: at / "data")
        consent.choose(memory.location, service)
        assert bool(consent.chosen(memory.location)) == is_heard
