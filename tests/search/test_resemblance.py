"""The notes that `remember` points out."""

from graphstore import Store
from tests.support import stock_sql


def near(saved):
    return [each.fact.content for each in saved.similar]


def test_one_word_in_common_does_not_make_a_note_near(store):
    store.remember("Never deploy on a Friday, because nobody watches the alerts at the weekend")
    assert near(store.remember("The team lunch is on Friday at the Greek place")) == []
    assert near(store.remember("Deploys on a Friday are fine now that alerts page someone"))


def test_a_rival_is_found_when_every_one_of_its_words_is_common(store):
    words = ["nightly", "backup", "bucket", "region"]
    store.remember(old := "The nightly backup goes to the bucket in region 1")
    store.add_many(notes=[f"{word} {number}" for word in words for number in range(200)])
    assert near(store.remember("The nightly backup goes to the bucket in region 2"))[0] == old


def test_a_rival_about_the_same_entity_is_found_behind_those_about_others(store):
    store.remember("Listens on port 80", about="Gateway")
    for number in range(200):
        store.add(f"Service {number}", ["Listens on port 80", "Is behind the Gateway"])
    assert near(store.remember("Listens on port 443", about="Gateway")) == ["Listens on port 80"]


def test_turns_neither_are_rivals_nor_crowd_them_out(store):
    store.remember(old := "The staging database is reset every night")
    with store.transaction():
        for number in range(200):
            store.append_turn("user", f"Is the staging database reset every night? {number}")
    assert near(store.remember("The staging database is reset every week")) == [old]


def test_a_layer_that_sql_has_edited_is_compared_as_it_stands(db):
    with Store(db) as team:
        team.remember("Lunch is at noon")
    stock_sql(db, "UPDATE facts SET content = 'The queue is Celery'")
    with Store(":memory:", layers={"team": db}) as store:
        (similar,) = store.remember("The queue is Dramatiq").similar
    assert (similar.fact.content, similar.fact.layer) == ("The queue is Celery", "team")


def test_a_damaged_layer_does_not_make_a_stored_note_seem_refused(db):
    with Store(db) as team:
        team.remember("The queue is Celery")
    stock_sql(db, "DROP TABLE search_vocabulary")
    with Store(":memory:", layers={"team": db}) as store:
        saved = store.remember("The queue is Dramatiq")
        assert [note.id for note in store.notes()] == [saved.id]
    assert "compared with no other note" in saved.notices[0]
