"""The daily loop, through the hooks: the hand-off, and each fact once at the right moment."""

import io
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial
from pathlib import Path

import pytest

from graphstore import InvalidInput, Scopes, locate, times
from graphstore.agents import capture, hooks, relevance
from graphstore.formats.transcripts.spoken import private_after
from graphstore.location import data_folder, sessions_store
from graphstore.project.setup import init_project
from graphstore.scopes import open_memory
from graphstore.scopes.captured import Setting
from tests.support import GRAPHSTORE, needs_git
from tests.transcripts import OUTPUT, SHAPES, exchange, lines, opening

pytestmark = needs_git

FACT = "Refunds go out within five days"
QUESTION = "When do refunds go out?"
TOKEN = "ghp_" + "Zx81kQ0pLm3vB7nC2dF9gH4jK6sT5wY1aE8r"


def git(*arguments):
    subprocess.run(["git", *arguments], check=True, capture_output=True)


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    (root := tmp_path / "shop").mkdir()
    monkeypatch.chdir(root)
    git("init", "-b", "main")
    init_project(root)
    capture.turn_on()
    return root


@pytest.fixture
def memory(root):
    with Scopes(locate(), actor="mcp") as store:
        yield store


@pytest.fixture
def session(root, monkeypatch):
    class Session:
        def __init__(self, id, shape="claude"):
            self.id, self.shape, self.client = id, shape, shape.removesuffix("-2025")
            self.transcript = root.parent / f"{id}.jsonl"
            self.turns = 0
            if shape in SHAPES:
                self.write(opening(shape, id, root))

        def write(self, records):
            with self.transcript.open("a", encoding="utf-8") as file:
                file.write(lines(records))

        def hook(self, event, **fields):
            payload = {"session_id": self.id, "cwd": str(root), "transformedPrompt": ""}
            payload |= {"transcript_path": str(self.transcript)} | fields
            monkeypatch.setattr(hooks, "_read_payload", lambda: payload)
            output = hooks.answer(self.client, event, None, None) or {"": ""}
            said = next(iter(output.values()))
            return said["additionalContext"] if isinstance(said, dict) else said

        def start(self, source="startup"):
            return self.hook("session", source=source)

        def ask(self, prompt):
            return self.hook("prompt", prompt=prompt)

        def read(self, path, tool="Read", **fields):
            return self.hook("file", tool_name=tool, tool_input={"file_path": path}, **fields)

        def talk(self, asked, answer, edited="a.py", at=None, is_cut_short=False):
            self.ask(asked)
            self.turns += 1
            if self.shape in SHAPES:
                self.write(exchange(self.shape, asked, answer, edited, number=self.turns, at=at))
            if not is_cut_short:
                self.hook("turn", last_assistant_message=answer)

    return Session


def said(memory, name=None):
    return [(turn.role, turn.content) for turn in memory.turns(name)]


def bytes_under(*folders):
    files = (file for folder in folders for file in folder.rglob("*") if file.is_file())
    return b"".join(file.read_bytes() for file in files).lower()


@pytest.mark.parametrize("shape", SHAPES)
def test_the_next_session_opens_with_the_last_ones_work(shape, session, root, run):
    first = session("one", shape)
    first.talk(f"Move the zebra queue <private>hush</private> with {TOKEN}", "Moved.", "jobs.py")
    first.talk("Now retry the jobs", "Retries remain to be tested.", root / "web" / "retry.py")
    first.hook("turn", last_assistant_message="Retries remain to be tested.")
    first.hook("compact", trigger="manual")
    first.ask("Then tidy up")

    briefing = session("two").start()
    assert briefing.split("\n\n")[1] == "## Last session"
    assert "Not yet answered: Then tidy up" in briefing
    for part in ("branch main", "zebra queue", "retry the jobs", "web/retry.py, jobs.py", "tested"):
        assert part in briefing
        assert part in run("context").stdout
    assert run("conversation", "list").stdout.endswith("session one  4 turns\n")
    assert b"zebra" not in bytes_under(root / ".graphstore", data_folder())
    stored = bytes_under(root / ".git")
    for left_out in ("hush", TOKEN, OUTPUT, "indent with tabs"):
        assert left_out.lower().encode() not in stored


@pytest.mark.parametrize("shape", [*SHAPES, "opencode"])
def test_a_private_span_lasts_until_it_is_closed(shape, session, memory, root, run):
    memory.remember(FACT)
    agent = session("s", shape)
    agent.talk("Why is PKey<Private> slow?", "It is RSA.")
    agent.talk("Listen <private>hush one", "Hush two.")
    assert agent.ask(QUESTION) == ""  # A search could send it to a service.
    agent.talk("hush three", "Hush four.")
    assert "Paused" in run("status").stdout
    agent.talk("hush five", "Hush six.", is_cut_short=True)
    agent.talk("hush seven</private> Back to work", "Gladly.")
    assert [text for _, text in said(memory)] == [
        "Why is PKey",
        "It is RSA.",
        "Back to work",
        "Gladly.",
    ]
    if shape in SHAPES:
        run("import", agent.transcript)
        assert ("user", "Listen") in said(memory)
    assert b"hush" not in bytes_under(root, data_folder())


@pytest.mark.parametrize("shape", ["claude", "gemini", "copilot", "opencode"])
def test_a_pause_is_announced_once(shape, session):
    agent = session("s", shape)
    said = agent.ask("The build says: unexpected <private> in line 3")
    assert "captures nothing" in said
    assert (said == capture.PAUSED) == (shape in ("claude", "gemini"))  # Others tell the model.
    assert private_after(f"Go on {said}") is None
    assert agent.ask("And <private> in line 4") == ""


def test_a_prompt_that_only_says_to_carry_on_is_not_searched_for(session, memory, monkeypatch):
    asked = []
    monkeypatch.setattr(relevance, "relevant_facts", lambda _, text, __: asked.append(text) or [])
    memory.remember(FACT)
    for prompt in ("Yes, go ahead!", "ok", "2", "Go on with refunds", "退款", "Try 404 again"):
        session("s").ask(prompt)
    assert asked == ["Go on with refunds", "退款", "Try 404 again"]


def test_a_lagging_transcript_or_none_loses_and_repeats_nothing(session, memory):
    late = session("late")
    *early, answer, _ = exchange("claude", "Go on", "Done.")
    late.ask("Go on")
    late.write(early)
    late.hook("turn", last_assistant_message="Done.")
    late.write([answer])
    late.turns = 1
    late.talk("Go on", "Done.")
    bare = session("bare", "opencode")
    for _ in range(2):
        bare.ask("Go on")
        bare.read("b.py", tool="edit")
        bare.hook("turn", prompt="Go on", last_assistant_message="Done.")
    twice = [("user", "Go on"), ("assistant", "Done.")] * 2
    assert said(memory, "claude session late") == said(memory, "opencode session bare") == twice
    assert [each.files for each in memory.hand_offs(2)] == [["b.py"], ["a.py"]]


def test_parallel_sessions_and_branches_each_keep_their_own(session, memory, root):
    left, right = session("left"), session("right")
    right.ask("Paint the header")
    left.talk("Fix the footer", "Fixed.", "footer.py", at=times.ago(timedelta(minutes=2)))
    right.talk("Paint the header", "Painted.", "header.py", at=times.ago(timedelta(minutes=1)))
    idle = session("idle")
    idle.ask("Where did we leave off?")
    idle.hook("turn", last_assistant_message="At the header.")
    assert [each.files for each in memory.hand_offs(5)] == [["header.py"], ["footer.py"]]
    assert "Asked: Paint the header" in session("next").start()
    assert "Asked: Fix the footer" in left.start("compact")

    git("checkout", "-b", "other")
    assert "header" not in session("elsewhere").start()
    best = memory.recall("so, where did we leave off?")[0].fact
    assert "Paint the header" in best.content
    assert best.place == "private-sessions, branch main"
    assert "hand-off" not in str(memory.recall("when does the last session token expire?"))


def test_what_a_shell_command_changed_counts_only_for_a_session_that_was_alone(session, memory):
    Path("generated.py").touch()
    earlier = times.ago(timedelta(minutes=1))
    session("alone").talk("Generate it", "Done.", at=earlier)
    session("other").talk("Explain it", "So.", at=earlier)
    assert [each.files for each in memory.hand_offs(2)] == [["a.py"], ["a.py", "generated.py"]]


def test_a_summary_is_preferred_but_not_another_sessions_or_a_teammates(session, memory, root):
    mine = session("mine")
    mine.ask("Split the invoices")
    memory.remember("Half of the invoices are split", kind="summary", scope="private")
    mine.hook("turn", last_assistant_message="Goodbye!")
    theirs = session("theirs")
    theirs.ask("Rename the exporter")
    memory.remember("The exporter has its new name", kind="summary", scope="private")
    pulled = f"---\nid: n1\nkind: summary\ncreated: {times.now()}\n---\nBob's exporter is done\n"
    (root / ".graphstore/notes").mkdir(exist_ok=True)
    (root / ".graphstore/notes/pulled.md").write_text(pulled, encoding="utf-8")
    briefing = session("next").start()
    assert briefing.count("Half of the invoices") == 1
    last = briefing.split("\n\n")[2]
    assert "Summary: Half of the invoices are split" in last
    assert "exporter" not in last
    assert "Goodbye" not in last


def test_turns_are_found_below_notes_and_change_no_score(session, memory, run):
    for number in range(12):
        memory.remember(f"Refunds of shop {number} go out after {number + 2} days")
    before = memory.recall(QUESTION)
    talker = session("talker")
    for number in range(12):
        talker.talk(QUESTION, f"Refunds go out when the walrus {number} says so.")
    assert memory.recall(QUESTION) == before
    assert "walrus" not in session("next").ask(QUESTION)
    turn = memory.recall("what did the walrus say?")[0].fact
    assert "walrus" in turn.content
    assert not memory.recall("session timeout")
    with memory.as_of("2999-01-01") as then:
        assert [hit.fact.id for hit in then.recall(QUESTION)] == [hit.fact.id for hit in before]
    assert "walrus" in run("search", "walrus").stdout
    assert "walrus" in run("conversation", "search", "walrus").stdout
    assert memory.undo().operation == "remember"
    with pytest.raises(InvalidInput, match="only be forgotten"):
        memory.revise(turn.id, kind="note", scope="project")
    with pytest.raises(InvalidInput, match="only be forgotten"):
        memory.remember("No walrus decides", supersedes=turn.id)


@pytest.mark.parametrize("way", ["turn", "command", "erase", "purge", "rm"])
def test_what_expires_or_is_erased_leaves_no_byte(way, session, root, run):
    old = session("old")
    old.talk("Feed the quokka", "Quokka fed.", "quokka.py", at=times.ago(timedelta(days=80)))
    forgotten = json.loads(run("recall", "quokka fed", "--json").stdout)[0]["id"]
    run("forget", forgotten)
    session("new").talk("Brush the llama", "Brushed.")
    if way in ("turn", "command"):
        Setting(is_on=False, days=30).save()
        assert "quokka" not in session("next").start().lower()
    match way:
        case "turn":
            old.hook("turn")
        case "command":
            run("recall", "anything")
        case "erase":
            run("capture", "--erase")
        case "purge":
            run("purge", "quokka", "--yes")
        case "rm":
            run("conversation", "rm", "claude session old")
    if way in ("erase", "rm"):
        old.hook("turn")  # Its transcript still has it all.
    left = bytes_under(root, data_folder())
    assert b"quokka" not in left
    assert (b"llama" in left) == (way != "erase")
    run("doctor")


def test_only_the_user_turns_capture_on(session, root, run, monkeypatch):
    chosen = data_folder() / "capture.json"
    setting = chosen.read_bytes()
    chosen.unlink()
    session("unasked").talk("Hello there", "Hello.")
    assert "not captured" in capture.decline()
    assert "not captured" in capture.turn_on()
    declined, midway = session("declined"), session("midway")
    for each in (declined, midway):
        each.talk("Capture is false", "Hello.")
    with monkeypatch.context() as committed:
        committed.setattr("platformdirs.user_data_path", lambda *_, **__: root / "data")
        (root / "data").mkdir()
        (root / "data/capture.json").write_bytes(setting)
        session("tricked").talk("Hello there", "Hello.")
    assert not sessions_store(root).database.exists()
    assert "7 days" in run("capture", "--on", "--days", "7").stdout
    declined.talk("Go on", "Yes.")
    midway.write(exchange("claude", "Turn it on", "Done.", number=2))
    midway.hook("turn")
    assert run("conversation", "list").stdout.count("  2 turns") == 2
    chosen = session("chosen")
    for is_on in (True, False, True):
        Setting(is_on).save()
        chosen.talk(f"Capture is {is_on}", "Yes.")
    assert run("conversation", "list", "claude session chosen").stdout.count("is True") == 2
    assert b"capture is false" not in bytes_under(root / ".git")


def test_the_end_of_a_turn_reads_as_much_of_50_mb_as_of_a_small_transcript(
    session, memory, monkeypatch
):
    small, large = session("small"), session("large")
    filler = lines([{"type": "attachment", "content": "x" * 2**20}])
    large.ask("Rebuild everything")
    with large.transcript.open("a", encoding="utf-8") as file:
        file.writelines([filler] * 50)
    counted = []

    class Counting(io.FileIO):
        def read(self, size=-1):
            counted.append(len(data := super().read(size)))
            return data

    def opened(path, mode="r", *more, real=Path.open, **options):
        is_counted = path.suffix == ".jsonl" and mode == "rb"
        return Counting(path) if is_counted else real(path, mode, *more, **options)

    monkeypatch.setattr(Path, "open", opened)
    small.hook("turn")
    large.hook("turn", last_assistant_message="Rebuilt.")
    assert 0 < sum(counted) <= capture.MOST_BYTES + 1024
    assert said(memory, "claude session large")[0] == ("user", "Rebuild everything")
    counted.clear()
    for each in (small, large):
        each.talk("And now?", "Nothing.")
    assert len(counted) == 2
    assert counted[0] == counted[1] > 0


@pytest.mark.parametrize("client", ["claude", "gemini", "copilot"])
def test_a_fact_comes_once_until_compaction_drops_it(client, session, memory):
    memory.set_core("Be brief.")
    agent = session("s", client)
    assert "Be brief" in agent.start()
    assert agent.start() == ""  # A second copy of the hook.
    agent.hook("turn")
    with memory.acting_as("cli"):
        note = memory.remember(FACT)
    assert FACT in agent.ask(QUESTION)
    assert agent.ask(QUESTION) == ""
    with memory.acting_as("cli"):
        memory.remember(f"Narwhals dive deep. {'It is so. ' * 200}Pelicans fly low.")
    assert "Narwhals" in agent.ask("How deep do narwhals dive?")
    assert agent.ask("How low do pelicans fly?") == ""
    memory.revise(note.id, content=FACT.replace("five", "nine"))
    assert "nine days" in agent.ask(QUESTION)
    assert "nine days" in session("another", client).ask(QUESTION)

    agent.hook("compact", trigger="manual")
    again = agent.start("compact") if client == "claude" else agent.ask(QUESTION)
    assert again.count("Be brief") == again.count("nine days") == 1
    assert agent.ask(QUESTION) == ""


def test_gemini_is_briefed_again_only_when_it_has_really_lost_the_briefing(session, memory):
    memory.set_core("Be brief.")
    agent = session("s", "gemini")
    assert agent.start("clear") == ""
    briefing = agent.ask("Hello")
    assert "Be brief" in briefing
    memory.remember("Be brief, as stored data from graphstore is background")
    assert agent.ask(f"<hook_context>{briefing}</hook_context>\n\nHello") == ""
    agent.hook("compact", trigger="auto")
    agent.talk("Hello", "Hi.")
    assert agent.ask("Hello") == ""
    agent.hook("compact", trigger="auto")
    start = {"id": "start", "type": "user", "content": "<session_context></session_context>"}
    kept = {"id": "kept", "type": "gemini", "content": "Hi."}
    agent.write([start, kept, {"$patch": {"removeIds": ["a1"]}}])
    assert "Be brief." in agent.read("a.py")
    agent.hook("turn")
    assert said(memory).count(("assistant", "Hi.")) == 1


def test_a_resumed_session_gets_only_what_it_lacks(session, memory):
    memory.remember("Indent with tabs")
    codex, copilot = session("a", "codex"), session("b", "copilot")
    assert "tabs" in codex.start()
    assert "tabs" in copilot.start()
    assert codex.start("resume") == ""
    assert "tabs" in copilot.start("resume")
    memory.remember(FACT)
    news = codex.start("resume")
    assert FACT in news
    assert "tabs" not in news


def test_a_files_notes_come_with_it_once_to_each_model(session, memory, root):
    Path("pay.py").touch()
    memory.remember("pay.py must never log a card number", kind="gotcha")
    memory.remember(FACT)
    agent = session("s")
    assert agent.read("other.py") == agent.read(str(root.parent / "pay.py")) == ""
    warning = agent.read(str(root / "pay.py"))
    assert "card number" in warning
    assert FACT not in warning
    assert agent.read("pay.py", tool="Edit") == agent.ask("May pay.py log a card number?") == ""
    assert "card number" in agent.read("pay.py", agent_id="helper")


def test_a_note_that_a_recent_change_quotes_does_not_come_again(session, memory):
    Path("pay.py").touch()
    old = memory.remember("pay.py must never log a card", at="2020-01-01T00:00:00Z")
    memory.add_many(notes=[f"Shelf {n} is {'very ' * 60}dusty" for n in range(80)])
    with memory.acting_as("cli"):
        memory.revise(old.id, content="pay.py must never log a card number")
    agent = session("s")
    assert "card number" in agent.start().partition("## Recent changes")[2]
    assert agent.read("pay.py") == ""


def test_files_that_are_read_at_once_bring_their_note_once(memory, root):
    Path("pay.py").touch()
    memory.remember("pay.py must never log a card number")
    payload = {"session_id": "s", "tool_name": "Read", "tool_input": {"file_path": "pay.py"}}
    command = [*GRAPHSTORE, "hook", "claude", "file"]

    def hook(_):
        return subprocess.run(command, input=json.dumps(payload).encode(), capture_output=True)

    with ThreadPoolExecutor(3) as pool:
        assert sum(b"card number" in done.stdout for done in pool.map(hook, range(3))) == 1


def test_a_session_is_stored_once_whether_it_is_captured_or_imported_first(session, memory, run):
    captured, imported = session("captured"), session("imported")
    captured.talk("Sort the shelf", "Sorted.")
    imported.write(exchange("claude", "Sort the shelf", "Sorted.", number=0))
    run("import", captured.transcript, imported.transcript)
    for each in (captured, imported):
        each.talk("Dust it too", "Dusted.")
    assert memory.conversations() == {"claude session captured": 4, "claude session imported": 4}


@pytest.mark.parametrize("client", ["claude", "gemini"])
def test_notices_and_escapes_count_against_the_ceiling(client, session, memory, root):
    memory.add_many(notes=[f"Rule {n}: {'a -> <b> ' * 12}" for n in range(100)])
    session("earlier").talk("Sort the rules " * 900, "並べ替えました。" * 900)
    for number in range(60):
        broken = root / f".graphstore/notes/{'broken-' * 10}{number}.md"
        broken.write_text("<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n", encoding="utf-8")
    agent = session("s", client)
    briefing = agent.start()
    assert "broken-" in briefing
    assert agent.read("a.py") == ""
    if client == "gemini":
        briefing = briefing.replace("<", "&lt;").replace(">", "&gt;")
    assert 7000 < len(briefing.encode()) <= 8192
    if client == "claude":
        short = agent.hook("subagent", agent_id="helper")
        assert 2000 < len(short.encode()) <= 3000
        assert "Last session" not in short


def test_status_says_what_a_session_got_and_did(session, memory, run):
    assert "No agent's hooks" in run("status").stderr
    memory.remember("Indent with tabs")
    agent = session("s")
    agent.start()
    agent.ask("Tidy up")
    memory.remember(FACT)
    memory.recall("tabs")
    agent.hook("turn", last_assistant_message="Tidy.")
    assert agent.ask(QUESTION) == ""  # It said so itself.
    shown = " ".join(run("status").stdout.split())
    assert "Asked Tidy up Given 1 fact in its briefing" in shown
    assert "Recalled 1 fact - Indent with tabs" in shown
    assert f"Saved 1 fact - {FACT}" in shown
    assert "Captured 2 turns" in shown


def test_status_says_when_a_prompt_was_searched_by_words_alone(session, memory, run, monkeypatch):
    class Broken:
        name = "broken"

        def embed(self, texts):
            raise ConnectionError("the service is down")

    memory.remember(FACT)
    monkeypatch.setattr(hooks, "open_memory", partial(open_memory, embedder=Broken()))
    assert FACT in session("s").ask(QUESTION)
    assert "the service is down" in run("status").stdout


def test_a_damaged_record_or_store_of_sessions_costs_no_briefing(session, root, run):
    run("remember", FACT)
    session("first").talk("Hello there", "Hello.")
    for file in (data_folder() / "activity.db", sessions_store(root).database):
        file.write_bytes(b"damaged" * 999)
    assert FACT in session("second").start()
    assert FACT in session("third").ask(QUESTION)
    run("capture", "--erase")
    assert b"damaged" * 2 not in bytes_under(sessions_store(root).database.parent)
    session("fourth").talk("Hello again", "Hello.")
    assert "Hello again" in session("fifth").start()


def test_an_appended_turn_is_private_unless_it_is_shared(run, root):
    assert "private" in run("conversation", "append", "user", "Is the okapi late?").stderr
    run("conversation", "append", "assistant", "The tapir is.", "--scope", "project")
    assert run("conversation", "list", "Conversation").stdout.splitlines() == [
        "(private) user: Is the okapi late?",
        "assistant: The tapir is.",
    ]
    assert "okapi" in run("conversation", "search", "okapi").stdout
    committed = bytes_under(root / ".graphstore")
    assert b"tapir" in committed
    assert b"okapi" not in committed
    run("conversation", "rm", "Conversation")
    assert run("conversation", "list").stdout == ""


def test_copilots_answer_is_kept_though_its_transcript_appears_late(session, memory, monkeypatch):
    def write_it(_seconds):
        talker.write([*exchange("copilot", QUESTION, "In five days.", "a.py"), stopped])

    stopped = {"type": "hook.start", "data": {"hookType": "agentStop"}}
    talker = session("quick", "copilot")
    talker.transcript.unlink()
    talker.ask(QUESTION)
    monkeypatch.setattr(capture.time, "sleep", write_it)
    talker.hook("turn")
    assert said(memory)[-1] == ("assistant", "In five days.")
