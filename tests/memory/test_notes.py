import pytest

from graphstore import Conflict, InvalidInput, NotFound, Store
from tests.support import contents, triples


def recalled(store, query, **filters):
    return [hit.fact.content for hit in store.recall(query, **filters)]


@pytest.mark.parametrize(
    ("details", "tier"),
    [
        ({}, "durable"),
        ({"kind": "decision"}, "durable"),
        ({"kind": "note"}, "durable"),
        ({"kind": "Gotcha"}, "durable"),
        ({"kind": "decision", "confidence": 0.3}, "durable"),
        ({"tier": "transient"}, "transient"),
    ],
)
def test_only_a_durable_note_is_recalled_unasked_however_short(store, details, tier):
    assert store.remember("Use pnpm", **details).tier == tier
    assert recalled(store, "pnpm") == (["Use pnpm"] if tier == "durable" else [])
    assert recalled(store, "pnpm", transient=True) == ["Use pnpm"]
    assert ("pnpm" in store.context().text) == (tier == "durable")


def test_a_note_sits_on_its_subject_or_on_a_holder_named_by_its_id(store):
    store.add("Billing")
    store.remember("Retries three times", about="Billing")
    long = store.remember("Deploys happen on Tuesday mornings, after the weekly planning call")
    first = store.remember("One", title="Rules")
    second = store.remember("Two", title="Rules")
    assert [(each.name, each.label) for each in store.entities()] == [
        ("Billing", "Billing"),
        (long.id, "Deploys happen on Tuesday mornings, after the weekly…"),
        (first.id, "Rules"),
        (second.id, "Rules"),
    ]
    assert [note.about for note in store.notes()] == ["Billing", None, None, None]
    assert store.remember("x", about="Biling").near_names == ["Billing"]


def test_an_exact_repeat_is_stored_once_and_gains_what_is_new(store):
    first = store.remember("Use pnpm", tags=["js"])
    again = store.remember("Use pnpm\n", kind="note", tags=["tools"], tier="transient")
    assert (again.id, again.created, again.tier) == (first.id, False, "durable")
    assert [(note.kind, note.tags) for note in store.notes()] == [("note", ("js", "tools"))]


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("The alert worker uses Celery", "The alert worker uses Dramatiq", "contradiction"),
        ("The API listens on port 8443", "The API listens on port 8444", "contradiction"),
        ("Use tabs in YAML files", "Never use tabs in YAML files", "contradiction"),
        ("Deploys happen on Tuesdays", "deploys happen on tuesday.", "near_repeat"),
        ("All times are stored in UTC", "All stored times are in UTC", "near_repeat"),
        ("Postgres is the primary database", "MySQL is the primary database", "contradiction"),
        ("Enable caching in production", "Disable caching in production", "contradiction"),
        ("I am leaving in May", "I’m leaving in May", "near_repeat"),
        ("We will not renew, and can not pay", "We won't renew, and can't pay", "near_repeat"),
        ("Billing uses Redis", "Search uses Redis", None),
        ("Billing depends on Redis", "Billing does not depend on Celery any more", None),
        ("The API listens on port 8443", "The API is written in Go and owned by sales", None),
    ],
)
def test_a_near_repeat_or_a_contradiction_is_stored_and_pointed_out(store, old, new, reason):
    first = store.remember(old)
    second = store.remember(new)
    assert second.created
    assert [(s.fact.id, s.reason) for s in second.similar if s.reason != "near"] == (
        [(first.id, reason)] if reason else []
    )


def test_facts_about_different_entities_do_not_contradict(store):
    store.remember("Listens on port 8443", about="API")
    assert store.remember("Listens on port 8080", about="Web").similar == []


def test_a_superseded_note_leaves_every_read_but_stays_in_its_chain(store):
    old = store.remember("The queue is Celery", kind="decision")
    new = store.remember("The queue is Dramatiq", kind="decision", supersedes=old.id)
    newest = store.remember("The queue is Huey", supersedes=[new.id])
    everything = [store.entities(), store.observations(), store.context(), store.context("queue")]
    assert "Celery" not in str([*everything, store.search("Celery queue"), store.find("Celery")])
    assert store.orphans() == []
    assert [fact.id for fact in store.chain(new.id)] == [old.id, new.id, newest.id]
    with pytest.raises(Conflict, match=f"supersede {newest.id} instead"):
        store.remember("The queue is RQ", supersedes=old.id)


def test_superseding_leaves_other_holders_alone_and_saying_it_again_revives_it(store):
    store.add("A", ["Written in Go"])
    store.add("B", ["Written in Go"])
    store.remember("Written in Rust", supersedes=store.entity("A").facts[0].id)
    assert contents(store) == {"A": ["Written in Rust"], "B": ["Written in Go"]}
    assert store.observe("A", "Written in Go").linked
    assert contents(store)["A"] == ["Written in Go", "Written in Rust"]


def test_going_back_to_an_earlier_note_revives_it(store):
    old = store.remember("The queue is Celery")
    new = store.remember("The queue is Dramatiq", supersedes=old.id)
    assert store.remember("The queue is Celery", supersedes=new.id).id == old.id
    assert contents(store) == {old.id: ["The queue is Celery"]}


def test_revising_keeps_the_holder_and_forgetting_leaves_nothing(store):
    note = store.remember("Use npm")
    assert store.revise(note.id, "Use pnpm", kind="constraint").kind == "constraint"
    assert contents(store) == {note.id: ["Use pnpm"]}
    store.forget(note.id)
    assert store.export_text() == ""
    with pytest.raises(NotFound):
        store.fact(note.id)


def test_a_chosen_id_cannot_be_taken_twice(store):
    store.remember("One", id="pin")
    assert not store.remember("One", id="pin").created
    with pytest.raises(Conflict):
        store.remember("Two", id="pin")


@pytest.mark.parametrize(
    "details",
    [
        {"content": " "},
        {"kind": 7},
        {"extra": [1]},
        {"confidence": 2},
        {"tags": "one"},
        {"tier": "x"},
    ],
)
def test_a_bad_note_is_refused(store, details):
    with pytest.raises(InvalidInput):
        store.remember(**{"content": "Text", **details})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The alert worker depends on Redis.", [("alert_worker", "depends_on", "Redis")]),
        ("- Alert Worker now uses PG for jobs", [("alert_worker", "uses", "PostgreSQL")]),
        ("Redis -> runs on -> Host 7", [("Redis", "runs on", "Host 7")]),
        ("Decision: Redis replaces PostgreSQL", [("Redis", "supersedes", "PostgreSQL")]),
        ("The alert worker does not depend on Redis", []),
        ("Redis no longer uses PostgreSQL", []),
        ("If it is slow, Redis replaces PostgreSQL", []),
        ("Redis uses PostgreSQL's logo", []),
        ("The test of Redis needs PostgreSQL", []),
        ("Never use tabs in YAML files", []),
        ("Everyone depends on coffee", []),
        ("build -> test -> deploy", []),
        ("alert_worker -> Redis -> PostgreSQL", []),
        ("Settings -> Accounts -> Tokens", []),
        ("Never do this:\nRedis -> calls -> PostgreSQL", []),
        ("Rejected: Redis replaces PostgreSQL", []),
        ("Old plan: Redis uses PostgreSQL", []),
        ("Like so:\n```text\nRedis -> calls -> PostgreSQL\n```", []),
        ("~~~\nRedis uses PostgreSQL\n```\nA -> calls -> B", []),
        ("1. ```\n   A -> calls -> B\n   ```\nC -> calls -> D", [("C", "calls", "D")]),
        ("`A -> calls -> B`", []),
        ("For example\n\n    Redis -> calls -> PostgreSQL", []),
        ("```\nA -> calls -> B\n```\nRedis uses PostgreSQL", [("Redis", "uses", "PostgreSQL")]),
    ],
)
def test_the_extractor_states_only_what_is_plain(store, text, expected):
    for name in ("alert_worker", "Redis", "PostgreSQL"):
        store.add(name)
    store.update("PostgreSQL", aliases=["PG"])
    store.remember(text)
    assert [triple for triple in triples(store) if triple[1] != "mentions"] == expected
    assert len(store.entities()) == 4


def test_a_note_is_linked_to_the_entities_that_it_names(store):
    for name in ("Go", "费孝通", "C++", "C"):
        store.add(name)
    store.remember("We go on with C++, 我读了费孝通的书", about="Plan")
    assert triples(store) == [("Plan", "mentions", "C++"), ("Plan", "mentions", "费孝通")]


def test_an_extracted_relation_retires_and_revives_with_its_note(store):
    store.add("Celery")
    store.add("Huey")
    old = store.remember("Uses Celery", about="Worker")
    new = store.remember("Uses Huey", supersedes=old.id)
    assert triples(store) == [("Worker", "uses", "Huey")]
    store.forget(new.id)
    store.observe("Worker", "Uses Celery")
    assert triples(store) == [("Worker", "uses", "Celery")]


def test_an_app_can_bring_its_own_extractor():
    class Tickets:
        def extract(self, text, mentions, about):
            return [(about, "tracked_in", word) for word in text.split() if word.startswith("TW-")]

    with Store(":memory:", extractor=Tickets()) as store:
        store.remember("See TW-41", about="Queue")
        assert triples(store) == [("Queue", "tracked_in", "TW-41")]


def test_turns_repeat_and_can_be_listed_and_searched(store):
    for role, text in [("user", "Why drop Celery?"), ("assistant", "ok"), ("user", "ok")]:
        store.append_turn(role, text, conversation="Monday")
    assert store.conversations() == {"Monday": 3}
    assert [turn.role for turn in store.turns("Monday")] == ["user", "assistant", "user"]
    assert recalled(store, "celery", types=["conversation"]) == ["Why drop Celery?", "ok"]
    assert "Celery" not in store.context("celery").text


def test_superseding_costs_the_same_however_long_the_chain_is(store):
    sizes, last = [], None
    for number in range(12):
        last = store.remember(f"The release is {number}", supersedes=last).id
        sizes.append(len(store.details(store.log()[0].id)))
    assert sizes[2] == sizes[-1]
    assert contents(store) == {last: ["The release is 11"]}
    assert len(store.chain(last)) == 12


def test_one_note_can_supersede_several_and_keeps_what_was_related_to_them(store):
    olds = [store.remember(text) for text in ("Use npm", "Use yarn")]
    store.relate("Web", "follows", olds[0].entity)
    store.relate("App", "follows", olds[1].entity)
    new = store.remember("Use pnpm", supersedes=[old.id for old in olds])
    assert contents(store) == {new.id: ["Use pnpm"]}
    assert triples(store) == [("Web", "follows", new.id), ("App", "follows", new.id)]


@pytest.mark.parametrize(
    "drop",
    [
        lambda store, id: store.forget(id),
        lambda store, id: store.revise(id, "Sessions are in cookies"),
        lambda store, id: store.remember("Sessions are in cookies", supersedes=id),
    ],
)
def test_a_relation_stands_while_any_note_states_it(store, drop):
    store.add("Billing")
    store.add("Redis")
    first = store.remember("Billing depends on Redis")
    drop(store, store.remember("Billing needs Redis for sessions").id)
    assert ("Billing", "depends_on", "Redis") in triples(store)
    store.forget(first.id)
    assert triples(store) == []


def test_forgetting_a_note_spares_relations_that_dangled_at_its_title(store):
    store.relate("API", "uses", "Postgres")
    store.forget(store.remember("Version 16", title="Postgres").id)
    assert triples(store) == [("API", "uses", "Postgres")]


def test_deleting_an_entity_does_not_bring_its_superseded_texts_back_as_orphans(store):
    store.remember("Uses Huey", supersedes=store.remember("Uses Celery", about="Worker").id)
    store.delete("Worker")
    assert [orphan.content for orphan in store.orphans()] == ["Uses Huey"]


def test_editing_a_shared_text_restates_the_relations_of_its_note(store):
    for name in ("Worker", "Celery", "Huey"):
        store.add(name)
    note = store.fact(store.remember("Worker uses Celery").id)
    store.edit_observation(note.observation_id, "Worker uses Huey")
    assert store.fact(note.id).label == "Worker uses Huey"
    assert "Celery" not in str(triples(store))
    assert ("Worker", "uses", "Huey") in triples(store)


def test_a_note_that_is_revised_to_another_ones_text_keeps_its_id(store):
    store.add("Web", ["Use yarn"])
    old = store.remember("Use npm", about="Web")
    new = store.remember("Use pnpm", supersedes=old.id)
    for text in ("Use npm", "Use yarn"):
        assert store.revise(new.id, text).id == new.id
    assert contents(store) == {"Web": ["Use yarn"]}
    assert [fact.id for fact in store.chain(new.id)] == [old.id, new.id]


def test_a_successor_goes_where_the_old_fact_was_even_if_another_entity_has_the_note(store):
    store.remember("Written in Rust", about="A")
    old = store.remember("Written in Go", about="B")
    assert store.remember("Written in Rust", supersedes=old.id).created
    assert contents(store) == {"A": ["Written in Rust"], "B": ["Written in Rust"]}


@pytest.mark.parametrize(
    ("old", "new"),
    [("队列使用的是旧系统", "队列使用的是新系统"), ("Pin Python 3.11", "Pin Python 3.12")],
)
def test_a_swapped_character_or_figure_is_pointed_out(store, old, new):
    store.remember(old)
    assert [similar.reason for similar in store.remember(new).similar] == ["contradiction"]


def test_a_secret_in_a_turn_is_masked_rather_than_refused(store):
    password = "".join(["q7Zr", "T2xVw9", "LmK4"])
    turn = store.append_turn(
        "user", f"Try postgres://app:{password}@db/shop", extra={"env": {"password": password}}
    )
    assert turn.content.endswith("]@db/shop")
    assert turn.extra["masked"]
    assert password not in store.export_text()


def test_notes_are_not_near_just_for_being_about_one_entity(store):
    about = "Customer notification service"
    store.remember("Written in Go", about=about)
    port = store.remember("Runs on port 8080", about=about)
    assert store.remember("Slow on Mondays", about=about).similar == []
    moved = store.remember("Runs on port 9000 now", about=about)
    assert [fact.id for fact, _ in moved.similar] == [port.id]
