"""Each key has a memory of its own, few files are open, and erasing leaves nothing."""

import asyncio
import io
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from graphstore import (
    AsyncStores,
    Busy,
    InvalidInput,
    NotFound,
    StorageError,
    Store,
    Stores,
    UnknownEntity,
)
from graphstore.mcp.toolbox import Toolbox
from graphstore.search import models
from tests.apps import in_a_loop
from tests.support import WINDOWS, contents

KEYS = [
    *("ada", "Ada", "ada ", "ada.", "", " ", ".", "..", "../shared", "a/b", "a\\b", "C:", "CON"),
    *("nul\0", "é", "e\u0301", "\ud800", "\ud801", "😀", "\ud83d\ude00", "x" * 100_000, ":memory:"),
]


@pytest.fixture
def stores(tmp_path):
    with Stores(tmp_path / "users", shared=tmp_path / "shared.db", max_open=2) as opened:
        yield opened


def open_stores(stores):
    """SQLite removes a WAL when its last connection closes."""
    return len(list(stores.folder.rglob("*-wal")))


def holding(folder, word):
    """The files with a word in them. Another process looks, or it would drop our locks."""
    program = """
import pathlib, sys
files = [f for f in pathlib.Path(sys.argv[1]).rglob("*") if f.is_file() and f.name[-3:] != "shm"]
print(sum(sys.argv[2].encode() in file.read_bytes().lower() for file in files))"""
    return int(subprocess.check_output([sys.executable, "-c", program, folder, word]))


def test_any_string_is_a_key_of_its_own_that_no_file_shows(stores):
    held = [stores[key] for key in KEYS]
    for number, store in enumerate(held):
        store.set_core(f"User {number}")
    assert [stores[key].core().strip() for key in KEYS] == [f"User {n}" for n in range(len(KEYS))]
    assert open_stores(stores) == 2
    stores.close()
    files = [file for file in stores.folder.rglob("*") if file.is_file()]
    assert len(files) == len(KEYS)
    assert all(re.fullmatch(r"[0-9a-f]{32}\.db", file.name) for file in files)
    assert max(file.stat().st_size for file in files) < 140_000
    for call in (held[0].core, lambda: stores["new"]):
        with pytest.raises(StorageError, match="closed"):
            call()


@pytest.mark.parametrize("key", [1, None, b"ada"])
def test_a_key_that_is_not_text_is_refused(stores, key):
    with pytest.raises(InvalidInput, match="must be text"):
        stores[key]


@pytest.mark.parametrize(
    "option", [{"mirror": "all.jsonl"}, {"layers": []}, {"max_open": 0}, {"shared": ":memory:"}]
)
def test_options_that_cannot_work_are_refused(option):
    with pytest.raises(InvalidInput, match=next(iter(option))):
        Stores("users", **option)


def test_a_store_in_use_outlasts_the_limit_and_other_requests(stores):
    with stores["ada"].transaction():
        stores["ada"].add("Before")
        for key in "bcde":
            with stores[key] as other, other.transaction():
                stores["f"].add(key)
        with stores["ada"] as same:
            same.add("After")
    assert list(contents(stores["ada"])) == ["Before", "After"]
    assert len(stores["ada"].log()) == 1


def test_many_threads_share_few_connections_and_lose_nothing(stores):
    def visit(number):
        with stores[f"user {number % 6}"].transaction() as store:
            store.set_core(str(int(store.core() or 0) + 1))

    with ThreadPoolExecutor(12) as threads:
        list(threads.map(visit, range(48)))
    assert [int(stores[f"user {number}"].core()) for number in range(6)] == [8] * 6


def test_a_thread_waits_for_a_connection_only_until_the_timeout():
    with Stores("users", max_open=1, timeout=0) as stores, ThreadPoolExecutor(1) as other:
        with stores["ada"].transaction(), pytest.raises(Busy, match="may be open"):
            other.submit(lambda: stores["bob"].core()).result()
        assert other.submit(lambda: stores["bob"].core()).result() == ""


def test_tools_read_the_shared_layer_but_change_only_their_users_own(stores):
    usual = stores.shared.remember("Orders ship by road", about="Shipping").id
    before = stores.shared.export_text()
    tools = Toolbox(stores["ada"])
    assert tools.call("recall", {"query": "how do orders ship"}).data["items"][0]["id"] == usual
    assert tools.call("read", {"name": "Shipping"}).data["facts"][0]["id"] == usual
    for name, arguments in [
        ("forget", {"id": usual}),
        ("forget", {"name": "Shipping"}),
        ("revise", {"id": usual, "content": "Orders are free"}),
        ("revise", {"name": "Shipping", "newName": "Freight"}),
        ("remember", {"content": "Orders are free", "scope": "personal"}),
        ("history", {"change": "shared:1", "undo": True}),
        ("history", {"change": 1, "undo": True}),
    ]:
        assert tools.call(name, arguments).failed, (name, arguments)
    tools.call("remember", {"content": "Orders ship by air", "supersedes": usual})
    stores["ada"].purge("road")
    assert stores.shared.export_text() == before
    assert [hit.fact.content for hit in stores["ada"].recall("orders")] == ["Orders ship by air"]
    assert [hit.fact.content for hit in stores["bob"].recall("orders")] == ["Orders ship by road"]


def test_a_user_reads_and_walks_the_shared_relations_with_their_own(stores):
    shared, ada = stores.shared, stores["ada"]
    for name in ("Billing", "Redis"):
        shared.add(name)
    stated = shared.remember("Billing uses Redis").id
    for store, source in ((shared, "Shop"), (shared, "App"), (ada, "Shop"), (ada, "Ada")):
        store.relate(source, "calls", "Billing")
    found = ada.relations(["Billing"], types=["Calls", "uses"])
    assert [(each.source, each.layer) for each in found] == [
        *[("Shop", None), ("Ada", None)],
        *[("Billing", "shared"), ("App", "shared")],
    ]
    rest = [ada.relations(types=["calls", "uses"], after=each.id, limit=1) for each in found]
    assert rest == [*([each] for each in found[1:]), []]
    assert ada.count_relations(["Billing"]) == len(ada.relations(["Billing"]))
    assert [each.type for each in ada.path("Ada", "Redis")] == ["calls", "uses"]
    ada.remember("It has no cache", supersedes=stated)
    assert set(ada.neighbours("Billing").distances) == {"Billing", "Shop", "Ada", "App"}
    assert stores["bob"].path("Shop", "Redis")
    assert len(Toolbox(ada, "server-memory").call("read_graph", {}).data["relations"]) == 2


def test_a_slip_is_answered_with_a_shared_name(stores):
    stores.shared.add("Billing")
    with pytest.raises(UnknownEntity, match='did you mean "Billing"'):
        stores["ada"].entity("Biling")


@pytest.mark.parametrize("time", [False, True])
def test_memfs_takes_no_shared_observation_for_the_users_own(stores, time):
    stores.shared.add_many(
        entities=[{"name": name, "observations": [f"{name} runs payroll"]} for name in "AB"],
        relations=[("A", "feeds", "B")],
    )
    stores["ada"].add("A", ["Likes tea", "Has a cat", "Knows payroll"])
    tools = Toolbox(stores["ada"], "memfs")
    found = tools.call("searchNode", {"query": "payroll", "time": time}).data
    assert [each["content"] for each in found["observations"]] == ["Knows payroll"]
    assert "warnings" not in found


def test_no_text_name_suggestion_or_log_line_reaches_another_user(stores):
    note = stores["ada"].remember("Zebediah earns 91,000", about="Zebediah")
    Toolbox(stores["ada"], "memfs").call("Zebediah")
    with pytest.raises(UnknownEntity, match="Zebediah"):
        stores["ada"].entity("Zebedia")
    assert "Zebediah" in Toolbox(stores["ada"], "memfs").call("getConsole").texts[0]

    tools = Toolbox(stores["bob"])
    said = [
        tools.call("remember", {"content": "Zebedia earns 50,000", "about": "Zebedia"}),
        *(tools.call(name, {"query": "Zebedia earns"}) for name in ("recall", "context")),
        *(tools.call("read", asked) for asked in ({}, {"id": note.id}, {"name": "Zebediaj"})),
        tools.call("history"),
        Toolbox(stores["bob"], "memfs").call("getConsole"),
    ]
    assert not re.search("Zebediah|91,000", json.dumps(said))


class Model:
    name = "stand-in"

    def embed(self, texts):
        return [[1.0, 0.0] if re.search("cat|pet", text) else [0.0, 1.0] for text in texts]


def test_every_user_gets_the_shared_stores_model_which_is_loaded_once(stores, monkeypatch):
    loads = []
    monkeypatch.setattr(models, "load", lambda name, **_: loads.append(name) or Model())
    stores.shared.embed("stand-in")
    for key in "abcde":
        stores[key].add_many(notes=[f"{key} has a cat", *(f"Order {n}" for n in range(30))])
        assert stores[key].recall("pet")[0].fact.content == f"{key} has a cat"
    assert loads == ["stand-in"]


def test_a_user_is_exported_alone_and_erased_without_a_trace(stores, tmp_path):
    stores.shared.remember("Orders ship by road")
    stores["bob"].remember("Likes coffee")
    ada = stores["ada"]
    ada.forget(ada.remember("Zebediah was here").id)
    ada.remember("Zebediah likes tea")
    stores.export("ada", exported := io.BytesIO())
    assert re.findall(b"tea|coffee|road", exported.getvalue()) == [b"tea"]
    with ada.transaction(), pytest.raises(InvalidInput, match="transaction"):
        stores.erase("ada")
    assert holding(tmp_path, "zebediah")

    assert (stores.erase("ada"), stores.erase("ada")) == (True, False)
    with pytest.raises(StorageError, match="closed"):
        ada.remember("A request that was under way")
    with pytest.raises(NotFound):
        stores.export("ada", io.BytesIO())
    assert not list(stores.folder.rglob(f"{stores.path('ada').name}*"))
    assert not holding(tmp_path, "zebediah")
    assert (stores["ada"].log(), len(stores["bob"].notes())) == ([], 1)


@contextmanager
def another_process(folder):
    program = """
import sys, graphstore
ada = graphstore.Stores(sys.argv[1])["ada"]
for line in sys.stdin:
    ada.remember(line)
    print([note.content for note in ada.notes()], flush=True)"""
    command = [sys.executable, "-c", program, folder]
    with subprocess.Popen(command, stdin=-1, stdout=-1, encoding="utf-8", bufsize=1) as process:
        yield lambda text: print(text, file=process.stdin) or process.stdout.readline().strip()


def test_erasing_reaches_a_store_that_another_process_has_open(stores, tmp_path):
    with another_process(stores.folder) as remember:
        assert remember("Zebediah likes tea") == "['Zebediah likes tea']"
        if not WINDOWS:  # A second name shows what the other process still has open.
            for file in list(stores.folder.rglob("*.db*")):
                (tmp_path / file.name).hardlink_to(file)
        assert stores.erase("ada")
        assert not holding(tmp_path, "zebediah")
        assert remember("A new start") == "['A new start']"
        assert [note.content for note in stores["ada"].notes()] == ["A new start"]


def test_erasing_does_not_cut_into_a_transaction():
    with Stores("users", timeout=0) as stores, ThreadPoolExecutor(1) as other:
        with stores["ada"].transaction() as ada:
            with pytest.raises(Busy):
                other.submit(stores.erase, "ada").result()
            ada.add("Kept")
        assert list(contents(stores["ada"])) == ["Kept"]
        assert stores.erase("ada")


def test_a_damaged_store_can_be_erased(stores):
    stores.path("ada").parent.mkdir(parents=True)
    stores.path("ada").write_bytes(b"Zebediah " * 1000)
    assert stores.erase("ada")
    assert "ada" not in stores


def test_a_shared_store_that_was_given_open_stays_open():
    with Store("shared.db") as shared:
        with Stores("users", shared=shared) as stores:
            shared.remember("Orders ship by road")
            assert stores["ada"].recall("orders")[0].layer == "shared"
        assert shared.notes()


@in_a_loop
async def test_more_transactions_than_connections_may_await_other_stores():
    async def visit(key):
        async with stores[key].transaction():
            await stores[key].add("Mine", [(await stores.shared.core()).strip()])
            await stores[f"friend of {key}"].add(key)

    async with AsyncStores("users", shared="shared.db", max_open=2) as stores:
        await stores.shared.set_core("Welcome")
        await asyncio.gather(*map(visit, "abcdefgh"))
        assert (await stores["h"].entity("Mine")).observations == ["Welcome"]
        async with await stores["h"].as_of("2999-01-01") as past:
            assert {hit.fact.content for hit in await past.recall("welcome", core=False)} == {
                "Welcome"
            }
        await stores.export("friend of h", exported := io.BytesIO())
        assert json.loads(exported.getvalue())["name"] == "h"
        assert [await stores.erase("h"), await stores.has("h")] == [True, False]


@in_a_loop
async def test_a_request_under_way_cannot_write_an_erased_user_back():
    async with AsyncStores("users") as stores:
        used, not_yet_used, other = stores["ada"], stores["ada"], stores["bob"]
        await used.remember("Likes tea")
        await stores.erase("ada")
        for held in used, not_yet_used:
            with pytest.raises(StorageError, match="closed"):
                await held.remember("Too late")
        assert not await stores.has("ada")
        for fresh in stores["ada"], other:
            assert (await fresh.remember("A new start")).created
