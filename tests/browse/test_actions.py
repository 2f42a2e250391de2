"""What the pages' buttons do in the rarer cases, with no browser."""

import json

import pytest

from graphstore import times
from graphstore.browse import actions
from tests.project.checkouts import Checkout
from tests.scopes.conftest import memory, project, scopes_of

__all__ = ["memory", "project", "scopes_of"]


def act(store, **request):
    done = actions.act(store, json.dumps(request).encode())
    assert not done.failed, done.message
    return done


def current(store):
    return {entry.fact.id for entry in store.listing()}


@pytest.mark.parametrize("winner", range(4))
def test_any_of_a_group_can_replace_the_others_and_that_can_be_undone(memory, winner):
    scopes = ["project", "project", "private", "personal"]
    ids = [
        memory.remember("Deploys are on Monday", id=f"copy-{number}", scope=scope).id
        for number, scope in enumerate(scopes)
    ]
    (concern,) = memory.review()
    assert {entry.fact.id for entry in concern.entries} == set(ids)
    done = act(memory, action="supersede", ids=[ids[winner], *ids], text="Deploys are on Monday")
    assert current(memory) == {ids[winner]}
    for step in reversed(done.undo):
        act(memory, **step)
    assert current(memory) == set(ids)


def test_a_stranded_note_is_brought_back_or_let_go(project, memory, monkeypatch):
    project.git("switch", "--create", "feature")
    wanted = memory.remember("Abandoned", about="Plan", kind="decision", tags=["old"]).id
    unwanted = memory.remember("Better lost").id
    project.commit()
    project.git("switch", "main")
    assert current(memory) == {wanted, unwanted}
    monkeypatch.setattr(times, "now", lambda: "2999-01-01T00:00:00.000Z")
    assert [each.reason for each in memory.review()] == ["stranded"] * 2
    with memory.acting_as("browse"):
        act(memory, action="rescue", ids=[wanted])
        act(memory, action="keep", ids=[unwanted])
    ((note, *_),) = memory.listing()
    assert (note.content, note.about, note.kind, note.tags, note.layer) == (
        *("Abandoned", "Plan", "decision", ("old",), None),
    )
    assert memory.review() == []


def test_a_personal_rival_loses_in_this_project_alone(project, memory, scopes_of):
    mine = memory.remember("Indent with 4 spaces", scope="personal").id
    ours = memory.remember("Indent with 2 spaces", scope="project").id
    done = act(memory, action="supersede", ids=[ours, mine], text="Indent with 2 spaces")
    assert (current(memory), memory.review()) == ({ours}, [])
    assert current(scopes_of(Checkout.new(project.root.with_name("unrelated")))) == {mine}
    for step in reversed(done.undo):
        act(memory, **step)
    assert current(memory) == {ours, mine}


def test_undo_takes_back_a_partial_move_and_the_forgetting_of_another_branchs_note(project, memory):
    def texts():
        return {entry.fact.content: entry.fact.layer for entry in memory.listing()}

    ids = [memory.remember(scope, scope=scope).id for scope in ("project", "private")]
    ids.append(memory.add("Gate", ["No note"]).added[0].id)
    before = texts()
    done = actions.act(memory, json.dumps({"action": "move", "ids": ids, "scope": "personal"}))
    assert (done.failed, done.message[:34]) == (True, "Moved 2 notes to personal. Only a ")
    for step in reversed(done.undo):
        act(memory, **step)
    assert texts() == before
    (step,) = act(memory, action="forget", ids=[project.worktree("other").note("Theirs")]).undo
    act(memory, **step)
    assert "Theirs" in texts()
