"""A note's own time, its pin, its expiry, and a goal that is done."""

from datetime import UTC, date, datetime, timedelta

import pytest

from graphstore import InvalidInput, Store
from graphstore.project.setup import init_project
from tests.project.checkouts import Checkout
from tests.support import stock_sql, triples

PAST, FUTURE = "2001-01-01T00:00:00.000Z", "2999-01-01T00:00:00.000Z"


def state(store):
    notes = store.notes(superseded=True)
    return {n.content: (n.created_at[:4], n.pinned, n.done, n.expires_at, n.extra) for n in notes}


@pytest.mark.parametrize(
    "ending",
    [
        {"expires": PAST},
        {"expires": date(1900, 1, 1)},
        {"expires": timedelta(seconds=-1)},
        {"extra": {"expiresAt": "2001-01-01T02:00:00+02:00"}},
        {"extra": {"expiresAt": "2001-01-01T02:00:00+0200"}},
        {"extra": {"validUntil": "2001-01-01t02:00:00,5 utc"}},
        {"extra": {"validUntil": "2001-01-01", "expiresAt": FUTURE}},
    ],
)
def test_only_its_id_finds_an_expired_note(store, ending):
    store.add("Redis")
    store.remember("Billing is frozen until the audit", about="Billing", expires=FUTURE)
    gone = store.remember("Billing uses Redis for the zebra", about="Billing", **ending)
    alone = store.remember("The zebra crossing is closed", **ending)
    assert "expired already" in gone.notices[0]
    assert not store.recall("zebra")
    assert not store.find("zebra").names
    assert "zebra" not in store.context().text + store.context("Billing zebra").text
    assert len(store.notes()) == len(store.facts("Billing")) == store.count_facts("Billing") == 1
    assert [each.name for each in store.entities()] == ["Redis", "Billing"]
    assert not triples(store)
    assert store.fact(alone.id).expired
    assert "zebra" not in store.export_text("markdown")
    assert "zebra" in store.export_text()

    store.revise(gone.id, expires="never")
    assert store.remember("The zebra crossing is closed").created
    assert len(store.recall("zebra")) == 2
    assert ("Billing", "uses", "Redis") in triples(store)


@pytest.mark.parametrize("value", [5, "soon", True, None, ["2001-01-01"], FUTURE])
def test_what_is_no_past_time_hides_nothing(store, value):
    note = store.remember("The zebra is fed", extra={"expiresAt": value})
    assert store.recall("zebra")
    assert not store.fact(note.id).expired


def test_an_expired_node_or_edge_is_left_out_until_it_is_stated_again(store):
    store.add("Sale", definition="Winter discount")
    store.update("Sale", extra={"expiresAt": PAST})
    store.relate("Shop", "runs", "Sale", extra={"validUntil": PAST, "weight": 1})
    assert not store.search("winter discount").entities
    assert not store.entities()
    assert store.entity("Sale").definition
    assert not store.relations()
    assert store.path("Shop", "Sale") is None
    assert store.relate("Shop", "runs", "Sale")
    store.add("Shop", definition="On the corner")
    assert "runs" not in store.context("corner shop", sections=["entities"]).text
    assert store.relations() == store.neighbours("Shop").relations == []
    store.observe("Sale", "Comes back in spring")
    assert "Shop runs Sale" in store.context("corner shop", sections=["entities"]).text
    assert [each.extra for each in store.relations()] == [{"weight": 1}]


def test_a_repeat_can_put_off_an_expiry_but_not_bring_one(store):
    lasting = store.remember("Use pnpm").id
    assert "keeps its own expiry" in store.remember("Use pnpm", expires="1d").notices[0]
    assert store.fact(lasting).expires_at is None
    brief = store.remember("The build is red", expires="12h").id
    store.remember("The build is red", expires="2w")
    left = datetime.fromisoformat(store.fact(brief).expires_at) - datetime.now(UTC)
    assert left.days == 13
    for bad in ("soon", "-1d", "9" * 30 + "d", 5):
        with pytest.raises(InvalidInput, match="no time to expire at"):
            store.revise(brief, expires=bad)


def test_a_pin_passes_to_the_successor_and_outlasts_a_new_extra(store):
    old = store.remember("Deploy on Mondays", pinned=True).id
    new = store.remember("Deploy on Tuesdays", supersedes=old).id
    assert store.revise(new, extra={"mine": 1}).extra == {"mine": 1, "pinned": True}
    last = store.remember("Deploy any day", supersedes=new, pinned=False).id
    assert not store.fact(last).pinned


def test_state_survives_files_an_export_and_undo(tmp_path):
    (root := tmp_path / "project").mkdir()
    init_project(root)
    project = Checkout(root)
    goal = project.note("Ship it", kind="goal", at="2020-05-01T12:00Z", pinned=True, expires=FUTURE)
    project.note("An app's own", extra={"done": "half", "pinned": 1, "expiresAt": "2999-01-01"})
    project.note("Long gone", expires=PAST)
    before = project.files()
    project.revise(goal, done=True)
    assert project.file(goal).read_text("utf-8").splitlines()[2:7] == [
        "pinned: true",
        "kind: goal",
        "done: true",
        "created: 2020-05-01T12:00:00Z",
        "expires: 2999-01-01T00:00:00Z",
    ]
    assert state(project)["Ship it"][:4] == ("2020", True, True, FUTURE)
    project.undo()
    assert project.files() == before

    expected = state(project)
    project.lose_database()
    assert state(project) == expected
    project.note("Long gone")
    assert before.items() < project.files().items()
    project.undo()
    project.export(tmp_path / "all.jsonl")
    with Store(":memory:") as copy:
        copy.import_file(tmp_path / "all.jsonl")
        assert state(copy) == expected


def test_an_expiry_that_is_not_unicode_is_no_expiry(db):
    with Store(db) as store:
        store.remember("The kettle is broken")
    stock_sql(db, r"""UPDATE links SET extra = '{"expiresAt": "2001-01-01\ud800"}'""")
    with Store(db) as store:
        assert len(store.recall("kettle")) == 1
