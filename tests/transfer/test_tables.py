from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphstore import InvalidInput, Store
from tests.memories import load
from tests.support import contents, triples

TABLE = 'name,type,observation\nZoë,person,Likes tea\nZoë,,"Says ""hi"", twice"\nAPI,service,\n'
CONTENTS = {"Zoë": ["Likes tea", 'Says "hi", twice'], "API": []}


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        TABLE.replace(",", ";").replace('"; ', '", '),
        TABLE.replace(",", "\t").replace('"\t ', '", ').encode("utf-16"),
        TABLE.replace("\n", "\r\n").encode("utf-8-sig"),
        "Our people,,\nName\n,,\n\n" + TABLE.replace("\nAPI", "\n,,\n\nAPI"),
        "sep=,\n" + TABLE.replace("name,type,observation", "NAME, Entity Type ,Observations,,"),
        TABLE + TABLE,
        'entity,fact 1,fact 2,type\nZoë,Likes tea,"Says ""hi"", twice",person\nAPI,,,service',
    ],
    ids=["plain", "semicolons", "unicode text", "excel", "title", "headings", "joined", "wide"],
)
def test_a_table_as_people_save_it_gives_the_clean_result(store, content):
    assert load(store, content).problems == []
    assert contents(store) == CONTENTS
    assert [entity.type for entity in store.entities()] == ["person", "service"]


@pytest.mark.parametrize("header", ["from,relationType,to", "Source,Type,Target"])
def test_a_table_of_relations(store, header):
    load(store, f"{header},Weight\nA,knows,B,2\nB,likes,007,\n")
    assert triples(store) == [("A", "knows", "B"), ("B", "likes", "007")]
    assert [relation.extra for relation in store.relations()] == [{"Weight": "2"}, {}]


def test_a_markdown_table(store):
    load(store, "```\n| Name | Fact |\n|:--|---|\n| A | one |\n```\n")
    assert contents(store) == {"A": ["one"]}


def test_other_columns_are_kept_and_named(store):
    report = load(store, "name,observation,seen by,blank\nA,one,Ada\nA,two,Bo\n")
    assert report.warnings == ['Kept as extra keys, not as observations: "seen by".']
    assert [fact.extra for fact in store.entity("A").facts] == [
        {"seen by": "Ada"},
        {"seen by": "Bo"},
    ]


def test_an_old_spreadsheet_needs_its_encoding(run, db, store, tmp_path):
    (tmp_path / "old.csv").write_bytes(TABLE.encode("cp1252"))
    assert "--encoding" in run("import", "old.csv", "--db", db, status=1).stderr
    run("import", "old.csv", "--db", db, "--encoding", "windows-1252")
    assert contents(store) == CONTENTS


def test_doubtful_rows_are_reported_by_their_line(store):
    report = load(store, 'name,fact\nA,"two\nlines"\n\nB,one, two\n,nameless\nC,fine\n')
    assert [problem[:7] for problem in report.problems] == ["Line 5:", "Line 6:"]
    assert contents(store) == {"A": ["two\nlines"], "C": ["fine"]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('name,fact\nA,ok\nB,"unclosed\nC,swallowed\n', "line 3"),
        ("from,to\nA,B\n", "none headed relation"),
        ("Ada,person,Likes tea\n", "header"),
    ],
)
def test_an_ambiguous_table_is_refused(store, text, cause):
    with pytest.raises(InvalidInput, match=cause):
        load(store, text)
    assert contents(store) == {}


@given(st.text(',;"\n\r\t \0a[]\\', max_size=40))
def test_any_rows_are_refused_or_imported_once(rows):
    with Store(":memory:") as store, suppress(InvalidInput):
        load(store, f"name,fact,other\n{rows}")
        assert not any(load(store, f"name,fact,other\n{rows}").added.values())


def test_a_table_with_no_column_of_text_can_be_searched_and_loses_no_row(store):
    load(store, "Name,Status,Owner\nFix login,Open,Ada\nFix login,Done,\n")
    assert store.entity("Fix login").observations == ["Status: Open", "Owner: Ada", "Status: Done"]
    assert store.recall("who is the owner of the login fix")[0].fact.content == "Owner: Ada"
