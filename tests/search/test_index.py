"""The index follows every write, whoever makes it."""

import apsw
import pytest

from graphstore import Store
from tests.support import stock_sql


def found(store, query):
    return sorted((hit.fact.entity, hit.fact.content) for hit in store.search(query).facts)


@pytest.fixture
def shared_fact(store):
    store.add("A", ["old walrus"])
    store.add("B", ["old walrus"])
    store.relate("A", "knows", "B")
    return store


WRITES = {
    "UPDATE facts SET content = 'new walrus' WHERE entity = 'A'": "A:new B:old",
    "UPDATE observations SET content = 'new walrus'": "A:new B:new",
    "DELETE FROM facts WHERE entity = 'A'": "B:old",
    "DELETE FROM observations": "",
    "DELETE FROM entities WHERE name = 'B'": "A:old",
    "UPDATE entities SET name = 'C' WHERE name = 'B'": "A:old C:old",
    "UPDATE links SET superseded_at = '2026' WHERE id = 1": "B:old",
    "UPDATE facts SET title = 'Seen', tags = '[\"zoo\", 1]'": "A:old B:old",
    "UPDATE relations SET type = 'likes'": "A:old B:old",
    "INSERT INTO entities (name) VALUES ('C'); UPDATE links SET entity_id = 3 WHERE id = 1": (
        "B:old C:old"
    ),
}


@pytest.mark.parametrize("recursive", ["on", "off"])
@pytest.mark.parametrize("write", WRITES)
def test_search_and_the_search_box_see_outside_sql_and_its_undoing(
    shared_fact, db, write, recursive
):
    def check(expected):
        pairs = [(pair[0], f"{pair[2:]} walrus") for pair in expected.split()]
        box = (
            "SELECT entity, f.content FROM facts_fts('walrus') s JOIN facts f ON f.rowid = s.rowid"
        )
        assert sorted(map(tuple, stock_sql(db, box))) == pairs
        assert found(shared_fact, "walrus") == pairs
        assert sorted(shared_fact.find("walr").names) == [entity for entity, _ in pairs]
        assert shared_fact.doctor().problems == []

    shared_fact.snapshot("before")
    stock_sql(db, f"PRAGMA recursive_triggers = {recursive}", *write.split("; "))
    check(WRITES[write])
    shared_fact.restore("before")
    check("A:old B:old")


def test_a_search_sees_the_writes_of_its_own_transaction(store):
    with store.transaction():
        store.add("A", ["walrus"])
        assert found(store, "walrus") == [("A", "walrus")]
    with store.reading():
        assert found(store, "walrus") == [("A", "walrus")]


def test_a_search_does_not_wait_for_a_writer_nor_return_what_is_gone(shared_fact, db):
    stock_sql(db, "DELETE FROM facts WHERE entity = 'A'")
    writer = apsw.Connection(str(db))
    writer.execute("BEGIN IMMEDIATE")
    assert found(shared_fact, "walrus") == [("B", "old walrus")]
    assert [hit.entity.name for hit in shared_fact.search("walrus", neighbours=False).entities] == [
        "B"
    ]
    assert shared_fact.find("old walrus").names == ["B"]
    writer.close()


def test_outside_writes_are_found_while_another_holds_the_lock(store, db):
    store.add("Ann", ["Pays rent", "Likes tea"], definition="A lodger")
    stock_sql(
        db,
        "INSERT INTO facts (entity, content) VALUES ('Ann', 'Keeps bees')",
        "UPDATE facts SET content = 'Pays rent late' WHERE content = 'Pays rent'",
        "UPDATE entities SET definition = 'A neighbour'",
        "INSERT INTO entities (name) VALUES ('Bo')",
    )
    writer = apsw.Connection(str(db))
    writer.execute("BEGIN IMMEDIATE")
    assert found(store, "bee") == [("Ann", "Keeps bees")]
    assert found(store, "rent") == [("Ann", "Pays rent late")]
    for query, names in {"neighbour": ["Ann"], "lodger": [], "bo": ["Bo"]}.items():
        assert [hit.entity.name for hit in store.search(query).entities] == names
    for query in ("nn", "eps be", "tea bees"):
        assert store.find(query) == (["Ann"], True)
    assert store.find("zzz late", any_word=True).names == ["Ann"]
    writer.close()


@pytest.mark.parametrize(
    "damage",
    [
        "INSERT INTO facts_fts (facts_fts) VALUES ('delete-all')",
        "INSERT INTO search_words (search_words) VALUES ('delete-all')",
        "INSERT INTO search_trigrams (search_trigrams) VALUES ('delete-all')",
        "DELETE FROM search_rows WHERE id > 0",
        "UPDATE search_vocabulary SET row_count = 9",
        "DELETE FROM search_relation_types",
    ],
)
def test_doctor_finds_damage_and_rebuilds(shared_fact, db, damage):
    stock_sql(db, damage)
    assert shared_fact.doctor().problems
    assert shared_fact.doctor(fix=True).problems == []
    assert len(found(shared_fact, "walrus")) == 2


def test_a_write_does_the_same_work_in_a_small_entity_and_a_large_one():
    def steps(size):
        with Store(":memory:") as store:
            store.add("Hub", [f"Fact {number}" for number in range(size)])
            counted = []
            with store._database.connection() as db:
                db.set_progress_handler(lambda: bool(counted.append(1)), 10)
            store.observe("Hub", "One more fact")
            return len(counted)

    assert steps(3_000) < 1.5 * steps(10)


def test_doctor_finds_no_damage_in_an_index_that_another_connection_has_merged(db):
    with Store(db, durable=False) as store, Store(db, durable=False) as other:
        for number in range(10):
            store.remember(f"The kettle {number} is broken")
        assert store.recall("kettle")
        for number in range(60):
            other.remember(f"Holds {number} cups")
        assert store.doctor().problems == []
