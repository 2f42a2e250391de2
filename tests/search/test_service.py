import json
import shutil
import subprocess
from pathlib import Path

import pytest

from graphstore import EmbeddingService, InvalidInput, Scopes, Store, locate
from graphstore.search import service
from tests.credentials import fill
from tests.mcp_client import StdioServer
from tests.search.embedding_server import EmbeddingServer
from tests.serving import in_process, tool

DOG, CAT = "Ada walks her dog at noon", "The cat sleeps in the office"
KEY = "made-up-" + "key"


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(service, "_SEARCH_SECONDS", 600)
    with EmbeddingServer() as running:
        yield running


@pytest.fixture
def served(store, server):
    store.add_many(notes=[DOG, CAT])
    store.embed("pets", url=server.url)
    return store


def first(store, query):
    return [hit.fact.content for hit in store.recall(query)][:1]


def test_every_interface_uses_it_and_no_file_holds_the_key(server, cli, run, db, monkeypatch):
    monkeypatch.setenv("GRAPHSTORE_EMBED_KEY", KEY)
    cli("remember", DOG)
    assert cli("embed", "--url", server.url, "--model", "pets")["added"] == 1
    assert cli("recall", "puppy")[0]["content"] == DOG
    prompt = json.dumps({"prompt": "Who has a puppy?"})
    assert DOG in run("hook", "claude", "prompt", "--db", db, input=prompt).stdout
    with StdioServer("--db", db, "--tools", "agent") as mcp:
        assert DOG in str(mcp.call("recall", query="puppy"))
    with Store(db) as store, in_process(store) as client:
        assert DOG in str(tool(client, "recall", query="puppy"))
    sent = {(each["path"], each["model"], each["key"]) for each in server.requests}
    assert sent == {("/v1/embeddings", "pets", f"Bearer {KEY}")}
    saved = {file: file.read_bytes() for file in [db, *Path.home().rglob("*.json")]}
    assert not any(KEY.encode() in content for content in saved.values())
    assert server.url.encode() not in saved[db]


def test_a_store_from_elsewhere_sends_nothing(served, server, tmp_path):
    served.backup(tmp_path / "theirs.db")
    server.requests.clear()
    with Store("theirs.db") as theirs, Store("mine.db", layers=[served]) as over_it:
        theirs.remember("A new dog")
        assert "have not chosen" in theirs.recall("noon").notices[0]
        with pytest.raises(InvalidInput, match="--url"):
            theirs.embed()
        assert first(over_it, "noon") == [DOG]
    assert server.requests == []


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_the_choice_covers_a_clones_worktrees_and_no_other_project(server, run, tmp_path):
    for name in "one", "two":
        subprocess.run(["git", "init", "-q", name], check=True)
        run("init", cwd=name)
        run("remember", DOG, cwd=name)
    git = ["git", "-C", "one", "-c", "user.name=Ada", "-c", "user.email=ada@example.com"]
    for command in ["add", "."], ["commit", "-qm", "Start"], ["worktree", "add", "-q", "../tree"]:
        subprocess.run([*git, *command], check=True)
    run("remember", "--scope", "personal", CAT, cwd="one")
    run("embed", "--url", server.url, "--model", "pets", cwd="one")
    assert DOG in run("recall", "puppy", cwd="tree").stdout

    with Scopes(locate(start=tmp_path / "tree")) as running:
        assert first(running, "kitten") == [CAT]
        server.requests.clear()
        run("remember", "--scope", "personal", "I like otters", cwd="two")
        assert DOG in run("recall", "noon", cwd="two").stdout
        run("embed", "--off", cwd="one")
        assert first(running, "noon") == [DOG]
    assert server.requests == []


def test_embedding_outlasts_throttling_in_batches_that_the_api_takes(store, server):
    store.add_many(notes=[f"Note {number}" for number in range(100)] + ["dog " * 5_000])
    server.faults = [(429, {"Retry-After": "1"}, "Slow down"), (503, {}, "Loading")]
    assert store.embed("pets", url=server.url.removesuffix("/v1")).added == 101
    assert server.requests[0] == server.requests[1] == server.requests[2]
    assert max(len(each["input"]) for each in server.requests) == 32
    assert all(0 < len(text) <= 2_000 for text in server.texts)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ((401, {}, f'{{"error": "Wrong key {KEY}"}}'), "401.*Wrong key ….*GRAPHSTORE_EMBED_KEY"),
        ((404, {}, "No such model"), "No such model"),
        ((307, {"Location": "/other"}, ""), "307"),
        ((200, {}, "<html>"), "a vector for each text"),
        ((200, {}, '{"data": []}'), "a vector for each text"),
    ],
)
def test_a_service_that_does_not_work_replaces_nothing(served, server, monkeypatch, fault, words):
    monkeypatch.setenv("GRAPHSTORE_EMBED_KEY", KEY)
    server.faults, server.requests = [fault], []
    with pytest.raises(InvalidInput, match=words):
        served.embed("other", url=server.url)
    assert len(server.requests) == 1
    assert first(served, "puppy") == [DOG]


def test_a_search_goes_on_by_words_and_a_write_is_kept(served, server):
    server.faults = [(500, {}, "Out of memory")] * 2
    served.remember("The kitten is called Tom")
    found = served.recall("noon")
    assert (found[0].fact.content, "Out of memory" in found.notices[0]) == (DOG, True)
    assert "The kitten is called Tom" in [hit.fact.content for hit in served.recall("cat")]


@pytest.mark.parametrize("fault", ["hang", "drip", (429, {"Retry-After": "600"}, "")])
def test_a_service_that_hangs_or_throttles_is_left_alone(served, server, db, monkeypatch, fault):
    if isinstance(fault, str):
        monkeypatch.setattr(service, "_SEARCH_SECONDS", 0.2)
    server.faults = [fault, "hang"]
    with Store(db) as store:
        for _ in range(3):
            found = store.recall("noon")
            assert (found[0].fact.content, len(found.notices)) == (DOG, 1)
    assert "hang" in server.faults


def test_a_text_too_long_for_the_model_is_cut_and_holds_up_no_other(served, server):
    server.longest = 200
    long = "An invoice is late. " + "More follows. " * 50
    served.add_many(notes=[long, "The otter swims"])
    found = served.recall("puppy, " * 100)
    assert (found[0].fact.content, found.notices) == (DOG, [])
    assert served.embed("other", url=server.url).added == 4
    server.longest = 0
    with pytest.raises(InvalidInput, match="context length"):
        served.embed("third", url=server.url)


def test_a_text_that_is_always_refused_is_left_to_its_words(served):
    served.add_many(notes=["A forbidden word", "The otter swims"])
    found = served.recall("puppy")
    assert ([hit.fact.content for hit in found], found.notices) == ([DOG], [])
    assert first(served, "forbidden") == ["A forbidden word"]
    assert served.embed_waiting() == 0


def test_no_proxy_comes_between_two_programs_on_one_machine(store, server, monkeypatch):
    with EmbeddingServer() as proxy:
        for name in "http_proxy", "HTTP_PROXY":
            monkeypatch.setenv(name, proxy.url.removesuffix("/v1"))
        for name in "no_proxy", "NO_PROXY":
            monkeypatch.delenv(name, raising=False)
        store.embed("pets", url=server.url)
    assert (len(server.requests), proxy.requests) == (1, [])


def test_a_key_that_cannot_be_sent_is_not_shown(served, monkeypatch):
    monkeypatch.setenv("GRAPHSTORE_EMBED_KEY", f"{KEY}\nmore")
    (notice,) = served.recall("noon").notices
    assert ("character" in notice, KEY in notice) == (True, False)


def test_secrets_and_other_services_keys_are_not_sent(served, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    prompt, (secret,) = fill("Why does the dog refuse «ghp_‹any 36›»?", 1)
    assert first(served, prompt) == [DOG]
    assert secret not in str(server.texts)
    assert {each["key"] for each in server.requests} == {None}


def test_an_app_passes_one_and_nothing_is_saved(server, db):
    with Store(db, embedder=EmbeddingService(server.url, "nomic-embed-text")) as store:
        store.remember(DOG)
        assert first(store, "puppy") == [DOG]
    assert "search_query: puppy" in server.texts
    assert not list(Path.home().rglob("*.json"))


@pytest.mark.parametrize(
    "url", ["localhost:1", "file:///v1", "http://a:b@127.0.0.1/v1", "http://["]
)
def test_an_address_is_checked_before_use(url):
    with pytest.raises(InvalidInput, match="address"):
        EmbeddingService(url, "pets")
