"""Scopes as a developer and an agent meet them: commands, tools, hooks and pages."""

import json
import os
import shutil
import subprocess
import time

import pytest

from graphstore import Store, locate
from graphstore.location import private_folder
from graphstore.mcp.toolbox import Toolbox
from graphstore.scopes.captured import Captured
from graphstore.search import models
from tests.browsing import browsing_here, fetch, needs_datasette, words
from tests.mcp_client import StdioServer
from tests.scopes.test_scopes import traces
from tests.serving import connect, refusal, serving
from tests.support import GRAPHSTORE, needs_modes

NO_DB = ""


@pytest.fixture
def mine(project, memory):
    memory.remember("Billing is written in Go", about="Billing")
    memory.remember("My zebra branch rewrites billing", about="Billing", scope="private")
    return memory.remember("I like zebra stripes in tables", about="Ada", scope="personal").id


def hook(run, event, **payload):
    answer = run("hook", "claude", event, input=json.dumps(payload)).stdout
    return answer and json.loads(answer)["hookSpecificOutput"]["additionalContext"]


def test_commands_mark_what_is_not_the_projects(mine, run):
    assert "- (personal) Ada: I like zebra" in run("recall", "stripes").stdout
    assert "(private) My zebra branch" in run("search", "billing").stdout
    assert "(private) My zebra branch" in run("show", "Billing").stdout
    assert run("show", "Ada").stdout.startswith("(personal) Ada")
    assert "1 fact in" in run("info").stdout.partition("personal")[2]
    assert "checked: private" in run("doctor").stdout
    assert run("log").stdout.startswith("personal:2")
    assert "zebra branch" in run("log", "--change", "private:2").stdout
    assert "private:2" in run("undo", "private:2").stderr
    assert "project scope" in run("revise", mine, "--scope", "project").stderr


def test_a_named_store_an_export_and_other_tool_sets_see_one_store(project, mine, run):
    assert "zebra" not in run("export").stdout
    assert "zebra" not in run("recall", "zebra billing", "--db", project.root).stdout
    refused = run("remember", "zebra", "--scope", "personal", "--db", project.root, status=1)
    assert "Nothing was saved" in refused.stderr
    with StdioServer("--tools", "server-memory") as server:
        graph = str(server.data("read_graph"))
    assert "Go" in graph
    assert "zebra" not in graph
    assert traces(project.home, "zebra") == []


def test_the_http_server_neither_shows_nor_takes_anything_narrower(project, mine):
    with serving(NO_DB) as server, connect(server.url) as client:

        def ask(method, **params):
            request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            accept = {"Accept": "application/json, text/event-stream"}
            return client.post("/mcp", json=request, headers=accept).text

        def call(tool, **arguments):
            return ask("tools/call", name=tool, arguments=arguments)

        said = call("recall", query="billing stripes") + call("context") + call("history")
        said += call("read", id=mine) + call("read", name="Billing") + call("read")
        assert "Go" in said
        assert "zebra" not in said
        assert '"scope"' not in ask("tools/list")
        assert "Nothing was saved" in call("remember", content="zebra", scope="personal")
        assert (
            "no private scope"
            in refusal(client, "memory.write", content="zebra", scope="private")[1]
        )
    assert traces(project.home, "zebra") == []


def test_the_agents_tools_work_in_every_scope(project, mine):
    with StdioServer() as server:
        listing = server.request("tools/list")
        assert len(listing["result"]["tools"]) == 8
        assert len(json.dumps(listing)) < 5500
        assert "preferences" in json.dumps(listing["result"]["tools"][0]["inputSchema"])
        (hit,) = server.data("recall", query="stripes")["items"]
        assert (hit["id"], hit["scope"]) == (mine, "personal")
        facts = server.data("read", name="Billing")["facts"]
        assert [fact.get("scope") for fact in facts] == [None, "private"]
        team = server.data("remember", content="Deploys are on Tuesdays")["id"]
        saved = server.data("remember", content="I like wide zebra stripes", supersedes=mine)
        assert saved["scope"] == "personal"
        assert server.data("history", undo=True)["undone"]["change"] == "personal:3"
        assert "zebra" in str(server.data("history", change="private:2"))
        assert server.data("revise", id=team, scope="private")["scope"] == "private"
        assert server.data("forget", id=team)["forgot"]["scope"] == "private"
        assert "only personal notes" in str(server.call("forget", name="Ada"))
        for number in range(19):
            server.data("remember", content=f"Step {number}", scope="private")
        first = server.data("history")
        second = server.data("history", cursor=first["nextCursor"])
        listed = [each["change"] for each in first["changes"] + second["changes"]]
        assert len(set(listed)) == len(listed) > 20
    assert traces(project.home, "zebra") == traces(project.home, "tuesdays") == []


def test_commands_and_tools_rename_a_private_entity_and_undo_moves(project, memory, run):
    mine = memory.remember("It is ill", about="Zebra", scope="private").id
    ours = memory.remember("Billing runs nightly").id
    run("rename", "Zebra", "Okapi")
    run("revise", mine, "--scope", "project")
    assert "Undid" in run("undo").stderr
    with StdioServer() as server:
        server.data("revise", name="Okapi", newName="Giraffe")
        server.data("revise", id=ours, scope="private")
        server.data("revise", id=mine, scope="project")
        for _ in range(3):
            server.data("history", undo=True)
    assert (memory.fact(mine).about, memory.fact(mine).layer) == ("Okapi", "private")
    assert project.texts() == ["Billing runs nightly"]
    assert traces(project.home, "giraffe") == []


def test_commands_and_tools_guard_names_and_say_what_a_move_publishes(project, memory, run):
    first, second = (
        memory.remember(text, about="Zebra", tags=["vet"], scope="private").id for text in "AB"
    )
    assert "private memory" in run("relate", "Zebra", "uses", "Go", status=1).stderr
    went = 'With its text went: about "Zebra", tag "vet".'
    with StdioServer() as server:
        refused = server.call("relate", **{"from": "Go", "type": "uses", "to": "Zebra"})
        assert "private memory" in str(refused)
        assert traces(project.home, "zebra") == []
        assert went in server.data("revise", id=first, scope="project")["warnings"]
    assert went in run("revise", second, "Clean", "--scope", "project").stderr


def test_hooks_mark_other_scopes_and_bring_personal_notes_anywhere(mine, run, tmp_path):
    assert "- (private) Billing: My zebra" in hook(run, "session")
    assert "- (personal) Ada" in hook(run, "prompt", prompt="zebra stripes in tables")
    outside = hook(run, "session", cwd=str(tmp_path))
    assert "(personal)" in outside
    assert "Billing" not in outside
    assert not locate(start=tmp_path).database.exists()


@needs_modes
def test_private_notes_are_still_recalled_where_gits_folder_is_read_only(project, memory, mine):
    memory.close()
    prefix = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if prefix and (not shutil.which("setpriv") or subprocess.run([*prefix, "true"]).returncode):
        pytest.skip("root ignores permissions, and cannot give that up here")

    def run(*arguments):
        return subprocess.run([*prefix, *GRAPHSTORE, *arguments], capture_output=True, text=True)

    (folder := private_folder(project.root)).chmod(0o500)
    try:
        recalled, saved = run("recall", "branch"), run("remember", "For the team")
        refused = run("remember", "For me", "--scope", "private")
    finally:
        folder.chmod(0o700)
    assert "(private)" in recalled.stdout
    assert recalled.stderr == saved.stderr == ""
    assert (refused.returncode, "read-only" in refused.stderr) == (1, True)


def test_a_new_clone_searches_by_meaning_and_its_hooks_leave_the_backlog(project, run):
    pytest.importorskip("onnxruntime")
    if not models.is_downloaded():
        pytest.skip("needs the default model")
    with project.store() as store, store.transaction():
        for number in range(40):
            store.remember(f"Ticket {number} is closed")
        store.remember("The automobile is parked in the garage")
    project.commit()
    run("embed")
    clone = project.clone("clone")

    def waiting():
        with Store(locate(str(clone.root))) as store:
            return len(store.sql("SELECT id FROM search_unembedded"))

    hook(run, "prompt", prompt="where is the car?", cwd=str(clone.root))
    assert 20 < waiting() < 41
    with StdioServer(cwd=clone.root):
        for _ in range(600):
            if not waiting():
                break
            time.sleep(0.1)
    assert not waiting()
    assert "automobile" in run("recall", "vehicle", cwd=project.worktree("other").root).stdout


@needs_datasette
def test_browse_shows_other_scopes_only_behind_its_token(memory, mine):
    private = memory.remember("It has <b>stripes</b>", about="Okapi", scope="private").id
    memory.remember("Zebras have stripes too", about="Billing", scope="personal")
    paths = [
        *("/", "/notes", "/review", "/history", "/search?q=stripe", "/entity?name=Billing"),
        *("/entity?name=Okapi", f"/note?id={private}", f"/change/{memory.log()[0].ref}"),
    ]
    with browsing_here() as client:
        assert "It has <b>stripes</b> Okapi private" in words(fetch(client, "/notes"))
        assert [path for path in paths if "stripes" not in client.get(path).text] == []
    with browsing_here("--no-token") as client:
        assert [path for path in paths if "stripes" in client.get(path).text] == []


def test_the_history_pages_past_changes_to_captured_sessions(project, memory):
    with Captured(project.root) as captured:
        for number in range(21):
            captured.append_turn("user", f"Turn {number}")
    tools = Toolbox(memory)
    cursor = tools.call("history").data["nextCursor"]
    (oldest,) = tools.call("history", {"cursor": cursor}).data["changes"]
    assert oldest["change"] == "private-sessions:2"
