"""Search by meaning, and the reranker's slot."""

import os
import shutil
import subprocess
import sys
from array import array

import pytest

from graphstore import InvalidInput, NotFound, Store
from tests.support import ROOT, stock_sql

TOPICS = [{"car", "automobile", "truck"}, {"dog", "puppy"}, {"tea", "drink"}]


class Topics:
    """A model that knows three things, and notes what it is asked."""

    def __init__(self, name="topics"):
        self.name = name
        self.asked = []

    def embed(self, texts):
        self.asked += texts
        return [
            [len(topic & set(text.lower().replace(":", "").split())) for topic in TOPICS]
            for text in texts
        ]


def texts(result):
    return [hit.fact.content for hit in result.facts]


@pytest.fixture
def model():
    return Topics()


@pytest.fixture
def store(db, model):
    with Store(db, embedder=model) as opened:
        opened.add("Ann", ["Drives a car", "Has a dog"])
        yield opened


def test_an_embedder_finds_by_meaning_but_not_the_least_bad(store):
    assert texts(store.search("automobile")) == ["Drives a car"]
    assert store.search("drink").entities == []
    assert store.search("automobile", meaning=False).entities == []
    assert store.search("automobile", types=["place"]).entities == []


def test_a_real_word_keeps_its_meaning_beside_a_near_name(store):
    store.add("Guppy")
    assert texts(store.search("puppy")) == ["Has a dog"]


def test_a_missing_folder_is_not_looked_for_on_the_hub(store):
    with pytest.raises(NotFound, match="no model folder"):
        store.embed("./missing")


def test_writes_never_run_the_model_and_the_next_search_catches_up(store, model, db):
    store.embed()
    model.asked.clear()
    store.edit("Ann", "Has a dog", "Likes tea")
    store.observe("Ann", "A truck is parked outside")
    assert model.asked == []
    with store.reading():
        assert texts(store.search("drink")) == ["Likes tea"]
    assert store.search("puppy").entities == []
    assert stock_sql(db, "SELECT count(*) FROM search_unembedded") == [[0]]
    assert store.doctor().problems == []


def test_vectors_go_with_their_text_and_outlast_a_rebuild(store, db):
    assert store.embed() == ("topics", 3, 3)
    stock_sql(db, "DELETE FROM facts WHERE content = 'Has a dog'")
    store.doctor(fix=True)
    assert store.embed() == ("topics", 0, 2)
    store.embed_off()
    assert stock_sql(db, "SELECT count(*) FROM search_vectors") == [[0]]
    assert store.search("automobile") == ([], [], [], [])


def test_embedding_can_be_interrupted_and_resumed(store):
    def interrupt(done, total):
        raise KeyboardInterrupt

    store.add("Log", [f"Line {number}" for number in range(600)])
    with pytest.raises(KeyboardInterrupt):
        store.embed(progress=interrupt)
    assert "graphstore embed" in store.search("car").notices[0]
    resumed = store.embed()
    assert 0 < resumed.added < resumed.total == 604


def test_two_models_are_never_mixed(store, db):
    store.embed()
    with Store(db, embedder=Topics("other")) as other:
        result = other.search("car automobile")
        assert texts(result) == ["Drives a car"]
        assert "meaning" not in result.facts[0].signals
        assert '"topics"' in result.notices[0]
        assert other.embed() == ("other", 3, 3)


@pytest.mark.parametrize(
    "broken",
    [
        lambda texts: 1 / 0,
        lambda texts: [[1.0] * 99] * len(texts),
        lambda texts: [[float("nan")] * 3] * len(texts),
    ],
)
def test_a_failing_model_leaves_words_and_says_so(store, model, broken):
    store.embed()
    model.embed = broken
    result = store.search("car")
    assert texts(result) == ["Drives a car"]
    assert result.notices[0].startswith("Only words were searched.")
    store.observe("Ann", "More")
    with pytest.raises(InvalidInput, match="failed"):
        store.embed()


def test_recall_and_remember_say_that_the_model_failed(store, model, db, run):
    store.embed()
    model.embed = lambda texts: 1 / 0
    found = store.recall("car")
    assert (len(found), found.notices) == (1, store.search("car").notices)
    note = store.remember("Drives a truck")
    assert "division by zero" in found.notices[0]
    assert (note.created, note.notices) == (True, found.notices)
    stock_sql(db, "UPDATE search_model SET name = './gone'")
    assert run("--db", db, "recall", "car").stderr.startswith("Only words were searched.")


def test_no_model_runs_while_the_write_lock_is_held(db):
    class Writing(Topics):
        def embed(self, texts):
            with Store(db, timeout=0) as other:
                other.add("Log", [f"Call {len(self.asked)}"])
            return super().embed(texts)

        def rerank(self, query, texts):
            return map(sum, self.embed(texts))

    model = Writing()
    with Store(db, embedder=model, reranker=model) as store:
        store.add("Ann", ["Drives a car", "Washes the car"])
        assert store.remember("Has an automobile").notices == store.recall("car").notices == []
        model.asked.clear()
        with store.transaction():
            assert len(store.recall("car").notices) == 2
        assert model.asked == []


def test_each_passage_of_a_long_text_is_embedded(store):
    store.remember("Nothing much took place that day. " * 900 + "Then came tea")
    assert store.recall("drink")[0].passage.endswith("Then came tea")
    assert store.recall("drink")[0].passage.endswith("Then came tea")  # Now from stored vectors.
    assert store.doctor().problems == []


def test_a_fact_is_embedded_with_its_entity_and_again_only_if_that_text_changes(store, model):
    note = store.remember("Needs oil", about="truck")
    assert "Needs oil" in texts(store.search("automobile"))
    model.asked.clear()
    store.revise(note.id, kind="todo")
    store.search("automobile")
    assert model.asked == ["automobile"]
    store.rename("truck", "lamp")
    assert texts(store.search("automobile")) == ["Drives a car"]
    assert store.doctor().problems == []


def test_the_vectors_of_a_released_store_are_kept(db):
    shutil.copy(ROOT / "tests/fixtures/schema-4.db", db)
    car = array("f", [1] + [0] * 7).tobytes().hex()
    first = """(SELECT min(search_rows.id) FROM search_rows JOIN entities
                ON entities.id = search_rows.id >> 32 WHERE type = 'note')"""
    stock_sql(
        db,
        "DELETE FROM search_model",
        "INSERT INTO search_model VALUES (1, 'topics')",
        f"INSERT OR REPLACE INTO search_vectors VALUES ({first}, x'{car}')",
        f"INSERT OR REPLACE INTO search_sketches (id, bits) VALUES ({first}, x'01')",
    )
    with Store(db, embedder=Topics()) as store:
        assert [list(hit.signals) for hit in store.recall("automobile")] == [["meaning"]]


def test_a_reranker_reorders_facts_and_their_entities():
    class LongestFirst:
        def rerank(self, query, texts):
            return map(len, texts)

    with Store(":memory:", reranker=LongestFirst()) as store:
        store.add("A", ["Green tea"])
        store.add("B", ["Any kind of tea"])
        result = store.search("green tea")
    assert texts(result) == ["Any kind of tea", "Green tea"]
    assert [hit.entity.name for hit in result.entities] == ["B", "A"]
    assert result.facts[0].score == pytest.approx(sum(result.facts[0].signals.values()))


def test_the_real_model_by_name_and_from_a_folder(db, cli, run, tmp_path):
    pytest.importorskip("fastembed")
    from huggingface_hub import snapshot_download

    def facts(query):
        return [hit["fact"]["content"] for hit in cli("search", query)["facts"]]

    cli("add", "Ann", "Owns a golden retriever", "Pays the rent monthly")
    assert facts("dog breed") == []
    assert cli("embed") == {"model": "Xenova/all-MiniLM-L6-v2", "added": 3, "total": 3}
    assert facts("dog breed") == ["Owns a golden retriever"]
    assert facts("quantum chromodynamics") == facts("Сколько весит кит?") == []

    cached = snapshot_download(
        "Xenova/all-MiniLM-L6-v2", allow_patterns="config.json", local_files_only=True
    )
    folder = shutil.copytree(cached, tmp_path / "model")
    assert cli("embed", "--model", "model")["added"] == 3
    shutil.rmtree(folder)
    done = run("--db", db, "search", "retriever")
    assert "Owns a golden retriever" in done.stdout
    assert done.stderr.startswith("Only words were searched.")
    cli("embed", "--off")
    assert run("--db", db, "search", "retriever").stderr == ""


def test_a_model_gets_the_prefixes_that_it_was_trained_with(db, tmp_path):
    pytest.importorskip("fastembed")
    from graphstore.search import models

    models.load(None, download=True)
    folder = models._fetch(models.DEFAULT_MODEL, (), download=False)
    model = models.load(str(shutil.copytree(folder, tmp_path / "e5-small")))
    asked, embed = [], model.embed
    model.embed = lambda texts: embed(asked.extend(texts) or texts)
    with Store(db, embedder=model) as store:
        store.remember("Owns a retriever")
        assert store.recall("retriever")
    assert {"passage: Owns a retriever", "query: retriever"} <= set(asked)


def test_the_real_model_passes_over_gibberish_but_not_an_accented_name(db):
    pytest.importorskip("fastembed")
    with Store(db) as store:
        store.add("Letters", ["Also called z", "Also called plug", "x"])
        store.add("Ann", ["Went skiing in Switzerland"])
        store.embed()
        for query in ("zzzqqq", "xyzzy plugh", "asdfgh", "?"):
            assert store.search(query) == ([], [], [], [])
        assert texts(store.search("Zürich snow holiday")) == ["Went skiing in Switzerland"]


def test_a_read_only_store_does_not_take_on_an_embedder(store, db):
    class Flat:
        name = "flat"

        def embed(self, texts):
            return [[1.0, 0.0]] * len(texts)

    store.add("A", ["Has a dog"])
    with Store(db, read_only=True, embedder=Flat()) as reader:
        assert reader.search("dog").facts
    assert store.sql("SELECT * FROM search_model") == []


def test_a_note_is_embedded_once_before_remember_returns(store, model, db):
    store.embed()
    model.asked.clear()
    saved = store.remember(
        "Bought a truck today. It is red.", about="Ann", title="New", tags=["home"]
    )
    assert model.asked == ["Ann: Bought a truck today. It is red. New home"]
    assert saved.similar[0].fact.content == "Drives a car"
    assert store.embed_waiting() == 0
    # The vector's own commit needs no sync, but the next note's does.
    assert store.sql("SELECT * FROM pragma_synchronous") == [{"synchronous": 2}]
    with Store(db, embedder=Topics()) as other:
        assert saved.id in [hit.fact.id for hit in other.recall("automobile")]
    assert store.doctor().problems == []


def test_a_note_is_on_disk_before_anything_waits_for_its_vector(store, model, db):
    def slowly(texts):
        stored.extend(stock_sql(db, "SELECT content FROM facts WHERE note_id NOTNULL"))
        yield from Topics().embed(texts)

    store.embed()
    stored, model.embed = [], slowly
    assert store.remember("Has a puppy").similar[0].fact.content == "Has a dog"
    assert stored == [["Has a puppy"]]


def test_the_real_model_gives_each_text_its_own_vector_in_any_company():
    pytest.importorskip("fastembed")
    from graphstore.search import models

    model = models.load(None, download=True)
    texts = [f"Note {number} " + "on tea " * (40 - number) for number in range(40)]
    together = [list(vector) for vector in model.embed(texts)]
    assert together == [list(vector) for text in texts for vector in model.embed([text])]


FORKING_AND_ENDING = """
import atexit, os, sys, graphstore

def ask():
    with graphstore.Store(sys.argv[1]) as store:
        found = store.recall("dog breed")
    print(len(found), found.notices, flush=True)

ask()
if hasattr(os, "fork"):
    os.waitpid(child, 0) if (child := os.fork()) else (ask(), os._exit(0))
atexit.register(ask)
"""


def test_the_real_model_works_in_a_forked_child_and_as_a_program_ends(db):
    pytest.importorskip("fastembed")
    with Store(db) as store:
        store.remember("Owns a golden retriever")
        store.embed()
    command = [sys.executable, "-c", FORKING_AND_ENDING, db]
    said = subprocess.run(command, capture_output=True, text=True, check=True, timeout=300).stdout
    assert said.splitlines() == ["1 []"] * (2 + hasattr(os, "fork"))


def test_the_sketches_in_memory_follow_other_writers_and_another_file(store, db, monkeypatch):
    monkeypatch.setattr("graphstore.search.sketches._BLOCK", 100)
    store.add("Kennel", [f"Has dog {number}" for number in range(250)])
    store.add("Garage", [f"Has car {number}" for number in range(250)])
    store.embed()
    assert texts(store.search("drink")) == []
    # The filter leaves out every one of the nearest.
    store.add("Cart", ["Pulled by a dog like a car"])
    store.embed()
    store.add("Yard", [f"Has truck {number}" for number in range(400)])
    store.embed()
    assert texts(store.search("automobile", about="Cart")) == ["Pulled by a dog like a car"]

    with Store(db, embedder=Topics()) as other:
        other.delete("Yard")
        other.edit("Ann", "Has a dog", "Likes tea")
        other.embed()
    assert texts(store.search("drink")) == ["Likes tea"]

    with Store(db.with_name("another.db"), embedder=Topics()) as other:
        other.add("Bob", ["Brews tea", *(f"Walks dog {number}" for number in range(1_000))])
        other.embed()
    store._database._pool.rest()  # Windows cannot replace an open file.
    db.with_name("another.db").replace(db)
    assert texts(store.search("drink")) == ["Brews tea"]
