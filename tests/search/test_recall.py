"""What `recall` gives a developer: by identifier, version, passage and time, on one scale."""

import copy
import json
import pickle
from datetime import datetime, timedelta

import pytest

from graphstore import NotFound, Store, times
from graphstore.agents.relevance import relevant_facts
from graphstore.search.filters import Filters
from graphstore.search.query import Query
from graphstore.search.retrieve import Candidates
from graphstore.search.score import Scores
from graphstore.search.vocabulary import Vocabulary
from tests.prompts import IRRELEVANT
from tests.search.notebook import CHANGES, NOTES, QUESTIONS
from tests.support import stock_sql


def recalled(store, query, **options):
    return [hit.fact.content for hit in store.recall(query, **options)]


def filled(notes, **options):
    store = Store(":memory:", **options)
    for note in notes:
        store.remember(note)
    return store


@pytest.fixture(scope="module")
def notebook():
    with filled(NOTES) as store:
        yield store


def test_most_questions_get_their_note(notebook):
    missed = [q for q, note in QUESTIONS.items() if note not in "".join(recalled(notebook, q)[:5])]
    assert len(missed) <= 3, missed


def test_the_hook_tells_requests_from_small_talk(notebook):
    told = [q for q, note in QUESTIONS.items() if note in str(relevant_facts(notebook, q))]
    assert len(told) >= 0.55 * len(QUESTIONS)
    assert sum(bool(relevant_facts(notebook, prompt)) for prompt in IRRELEVANT) <= 2


def test_the_hook_reads_a_fenced_error_but_not_what_the_client_added(notebook):
    fenced = "look\n```\nFATAL ERROR: JavaScript heap out of memory\n```"
    assert "max-old-space-size" in relevant_facts(notebook, fenced)[0].content
    for tag in ("system-reminder", "ide_opened_file", 'task-notification id="3"'):
        added = f"<{tag}>{NOTES[0]}</{tag.split()[0]}>"
        assert relevant_facts(notebook, f"{added}\nthanks") == []


RIVALS = {
    "18.20.4": ("Node is v18.20.4 in CI, as a long note about it goes on to explain", "20.18.4"),
    "10.0.12.1": ("The gateway listens on 10.0.12.1:443", "10.0.1.12 and 10.0.12.10 and 10.0.12"),
    "ADR-5": ("Queues were settled in adr-5, long ago", "ADR-0050 and ADR-50 have 5 parts"),
    "#412": ("The crash is tracked as #412 upstream", "412 means #4120"),
    "9f3c2ab": ("Broken by 9f3c2ab41d7e09b5c6a8f1e2d3c4b5a697887766", "Broken by 9f3c2ac"),
    "9f3c2ab41d7e09b5c6a8": ("Broken since 9f3c2ab", "Broken since 9f3c2ab00000"),
    "1234567": ("Broken since 1234567ab41d7e09b5c6a8f1", "12345678 rows"),
    "src/api/db.py": ("Pooling is set up in src/api/db.py", "src/db/api.py or src/cli/db.py"),
    "/home/ann/app/src/api/db.py": ("Pooling is in api/db.py", "ann has a home app in cli/db.py"),
    "C:\\code\\app\\src\\api\\db.py": ("Pooling is in src/api/db.py", "The app code: src api db"),
    "db.py": ("Pooling is set up in src\\api\\db.py", "db py, mydb.py"),
    "load_user": ("Call load_user() once for each request", "user_load, or load a user"),
    "app.models.save_user": ("save_user is slow", "The app models save a user"),
    "--no-verify": ("Never push with --no-verify", "verify, no verify"),
}


class Contrary:
    """A model that takes each query for the rival of its answer."""

    name = "contrary"

    def __init__(self, answer):
        self.answer = answer

    def embed(self, texts):
        return [[text == self.answer, text != self.answer] for text in texts]


@pytest.mark.parametrize("with_model", [False, True])
@pytest.mark.parametrize("query", RIVALS)
def test_an_identifier_matches_exactly_first(query, with_model):
    answer, rival = RIVALS[query]
    with filled([answer, rival], embedder=Contrary(answer) if with_model else None) as store:
        assert recalled(store, query)[0] == answer
        assert store.search(query).entities[0].entity.label[:10] == answer[:10]


def test_an_id_finds_its_fact_and_no_holder_is_found_by_its_name_or_type(store):
    note = store.remember("Seats are held for a while")
    store.remember("A note that mentions k-2")
    chosen = store.remember("Invoices are monthly", id="k-2", about="Billing")
    fact = store.add("Ann", ["Likes tea"]).added[0]
    for found in (note, chosen, fact):
        assert store.recall(found.id)[0].fact.id == store.search(found.id).facts[0].fact.id
        assert store.recall(found.id)[0].fact.id == found.id
    assert store.recall(f"is {note.id} still true?")[0].fact.id == note.id
    assert recalled(store, "note") == ["A note that mentions k-2"]
    store.remember("Seats are not held", supersedes=note.id)
    assert store.search(note.id) == ([], [], [], [])
    assert store.doctor().problems == []


def test_of_rival_versions_the_newest_is_first_and_saving_it_points_out_another():
    with filled(NOTES) as store:
        for _, first, *later in CHANGES:
            saved = {store.remember(first).id}
            for text in later:
                note = store.remember(text)
                assert saved & {each.fact.id for each in note.similar}, text
                saved.add(note.id)
        for question, *versions in CHANGES:
            assert recalled(store, question)[0] == versions[-1]
        assert "15" in recalled(store, "how long is a slot held during checkout today")[0]
        assert "14" in recalled(store, "which Postgres did we run originally")[0]


def test_a_new_version_comes_first_though_the_old_one_matches_better(store):
    store.remember("The job queue is Celery, for exports", about="Jobs")
    store.remember("We moved the job queue to Dramatiq", about="Jobs")
    store.add("Other", ["Exports go through a queue"])
    assert "Dramatiq" in recalled(store, "how does a queue run exports with a job")[0]


def test_a_newer_neighbour_does_not_pass_the_answer(store):
    store.remember("Billing uses Redis for its queue")
    store.remember("Search uses Redis for its queue")
    store.remember("The port is 8443", about="API")
    store.remember("The port changed to 8080", about="Web")
    assert recalled(store, "billing queue")[0].startswith("Billing")
    assert recalled(store, "API port")[0].endswith("8443")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Billing sends invoices by email each month", "Billing sends receipts by post each month"),
        ("Deploys go through the staging cluster", "Deploys never wait for the staging sign-off"),
    ],
)
def test_what_is_only_near_is_not_called_a_contradiction(store, old, new):
    store.remember(old)
    assert [each.reason for each in store.remember(new).similar] == ["near"]
    assert store.remember("Lunch is at noon").similar == []


def test_a_score_says_how_well_a_text_answers_in_any_store(notebook):
    question = "Sentry samples which share of traces?"
    (answer,) = [note for note in NOTES if "Sentry" in note]
    with filled([answer]) as small:
        alone = small.recall(question)[0].score
    assert 0.45 < alone < 1
    assert notebook.recall(question)[0].score == pytest.approx(alone, abs=0.05)
    assert notebook.recall("how do I grow tomatoes in a bucket")[0].score < 0.3


def test_pooled_word_statistics_rank_two_stores_as_one(notebook):
    def scores(question, *stores):
        connections = [store._database.connection() for store in stores]
        every = [each.__enter__() for each in connections]
        query = Query(Vocabulary(*every), question, {})
        found = [Scores(query, Candidates(db, query, Filters(), 10, 10)).facts for db in every]
        for each in connections:
            each.__exit__(None, None, None)
        return sorted(scored.score for facts in found for scored in facts.values())

    with filled(NOTES[::2]) as first, filled(NOTES[1::2]) as second:
        question = "which patients get a slot"
        assert scores(question, first, second) == pytest.approx(scores(question, notebook))


def test_a_whole_message_finds_its_note_and_nonsense_finds_nothing(store):
    store.remember("I am allergic to peanuts")
    store.remember("We use Chrome and not Edge")
    asked = "Can you suggest a Thai recipe with peanuts for dinner on Friday?"
    assert recalled(store, asked) == ["I am allergic to peanuts"]
    for nonsense in (
        "nothing whatsoever",
        "notable",
        "quantum chromodynamics",
        "asdf qwer",
        "make it nice",
    ):
        assert recalled(store, nonsense) == []


def test_a_japanese_prompt_gets_its_fact(store):
    store.remember("デプロイは火曜日にのみ行う")
    assert relevant_facts(store, "デプロイはいつ行いますか")
    assert not relevant_facts(store, "今日の天気はどうですか")


LOG = "".join(f"Entry {number}: the ferry left on time and all was calm. " for number in range(540))


def test_a_long_text_is_shown_by_the_passage_that_matched(store, db, run):
    ending = "The narwhal alarm is reset with the brass key."
    store.remember(LOG + ending)
    (hit,) = store.recall("how to reset the narwhal alarm")
    assert hit.fact.content == LOG + ending
    assert hit.passage.startswith("…")
    assert hit.passage.endswith(ending)
    assert len(hit.passage) < 800
    assert ending in store.context("narwhal alarm").text
    assert ending in relevant_facts(store, "reset the narwhal alarm")[0].content
    for command in ("recall", "search"):
        shown = run("--db", db, command, "narwhal").stdout
        assert ending in shown
        assert len(shown) < 1_000
        assert times.now()[:10] in shown


def test_words_in_one_passage_beat_the_same_words_far_apart(store):
    store.remember(f"A narwhal came. {LOG} An alarm rang.")
    store.remember(f"{LOG[:9_000]} The narwhal set off an alarm. {LOG[9_000:]}")
    assert "narwhal set off" in store.recall("narwhal alarm")[0].passage


def test_core_memory_is_searched(store, db):
    store.set_core("Answer in French.")
    assert [(h.fact.id, h.fact.content) for h in store.recall("french")] == [
        ("core", "Answer in French.")
    ]
    assert store.search("french").facts == store.recall("french", kinds=["decision"]) == []
    assert store.context("french").text.count("French") == 1
    stock_sql(db, "UPDATE documents SET content = 'Answer in Welsh.'")
    assert (recalled(store, "french"), recalled(store, "welsh")) == ([], ["Answer in Welsh."])
    store.set_core(LOG.replace(". ", ".\n") + "Walruses bite.")
    assert store.recall("walrus")[0].passage.endswith("Walruses bite.")
    store.set_core("")
    assert recalled(store, "walrus") == store.doctor().problems == []


def test_recall_and_context_keep_to_what_is_about_an_entity(store, cli):
    store.remember("Retries three times", about="Billing")
    store.remember("Retries twice", about="Search")
    store.update("Billing", aliases=["invoicing"])
    assert recalled(store, "retries", about="invoicing") == ["Retries three times"]
    assert [hit["content"] for hit in cli("recall", "--about", "Search")] == ["Retries twice"]
    assert [fact.content for fact in store.context(about="Search").facts] == ["Retries twice"]
    assert len(cli("context", "retries", "--about", "Search")["facts"]) == 1
    with pytest.raises(NotFound, match="Billing"):
        store.recall("retries", about="Biling")


def test_filters_ignore_letter_case_and_an_empty_one_passes_nothing(store, cli):
    store.add("Ann", type="Person")
    store.remember("Pays late", about="Ann", kind="gotcha", tags=["Billing", "Été"])
    for given in (["--tag", "billing"], ["--tag", "été"], ["-t", "PERSON"], ["--kind", "Gotcha"]):
        assert len(cli("search", "pays", *given)["facts"]) == 1
    assert recalled(store, "any gotchas?") == ["Pays late"]
    for name in ("types", "kinds", "tags"):
        for query in ("Ann pays", ""):
            assert store.search(query, **{name: []}) == ([], [], [], [])
            assert store.recall(query, **{name: []}) == []


def test_an_imported_entity_is_listed_by_its_own_date(store, tmp_path, cli):
    entity = {"type": "entity", "entityType": "t", "createdAt": "2024-03-05T10:00:00.000Z"}
    lines = [
        entity | {"name": "A", "observations": ["x"]},
        entity | {"name": "B", "observations": []},
    ]
    (tmp_path / "old.jsonl").write_text("\n".join(map(json.dumps, lines)), encoding="utf-8")
    store.import_file(tmp_path / "old.jsonl")
    listed = cli("search", "--since", "2024-03-01", "--until", "2024-04-01")["entities"]
    assert {hit["entity"]["name"] for hit in listed} == {"A", "B"}
    assert store.search("", until="2024-03-01").entities == []


def test_phrases_of_time_mean_a_period_and_last_alone_does_not(store, db):
    ages = {
        "The last name column is short": 40,
        "Each column has a name and a width": 1,
        "Use Redis": 0,
    }
    for text, days in ages.items():
        store.remember(text, kind="decision")
        moment = times.stamp(datetime.now() - timedelta(days))
        stock_sql(db, f"UPDATE facts SET created_at = '{moment}' WHERE content = '{text}'")
    old, yesterday, today = ages
    for phrase in ("last two days", "what changed in the past few days", "the last 72 hours"):
        assert recalled(store, phrase) == [today, yesterday]
    assert recalled(store, "what did we decide today") == [today]
    for query in ("last name column", "last page", "node:latest column", "at\n(most recent name)"):
        assert not any("latest" in hit.signals for hit in store.recall(query))
    assert recalled(store, "last name column")[0] == old


def test_a_turn_gains_from_its_speaker_and_its_own_conversation(store):
    for role, name, said in [("user", "Ann", "Where did you hike?"), ("assistant", "Ben", "Tyrol")]:
        store.append_turn(role, said, conversation="Ours", extra={"name": name})
        for _ in range(3):
            store.append_turn("user", "Other talk", conversation="Theirs", extra={"name": "Ben"})
    assert recalled(store, "Where did Ben hike?")[0] == "Tyrol"


def test_results_can_be_pickled_and_copied(notebook):
    found, facts = notebook.search("pnpm"), notebook.recall("pnpm")
    for result in (found, facts):
        assert pickle.loads(pickle.dumps(result)) == copy.deepcopy(result) == result
    assert pickle.loads(pickle.dumps(facts)).notices == []


def test_asking_again_compiles_no_statement(db):
    compiled = []
    with Store(db) as store:
        store.remember("Billing uses Redis", about="Billing")
        with store._database.connection() as connection:
            connection.authorizer = lambda *action: compiled.append(action) or 0
        store.search("redis")
        assert compiled
        compiled.clear()
        store.search("redis")
    assert compiled == []
