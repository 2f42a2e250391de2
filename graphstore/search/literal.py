"""Finding entities by what they literally hold: a substring, or every word of a query."""

from graphstore.database import Connection, from_json, scalar
from graphstore.search import rows, words
from graphstore.search.matches import any_of
from graphstore.search.query import Concept, Query

_TRIGRAMS = 6
_PROBE_COST = 300  # Looking for a word in one entity costs as much as reading this many matches.

_OF_ENTITIES = f"rowid NOT BETWEEN {rows.RELATION_TYPE} AND 0 AND +rowid NOT IN search_stale"


def with_substring(db: Connection, text: str) -> set[int]:
    """The entities that have the text in a field or a fact, in any letter case."""
    wanted = words.lowered(text)
    select = f"SELECT json_group_array({rows.entity_sql('id')}) FROM search_rows"
    check = f"{_OF_ENTITIES} AND instr(lowered, ?1)"
    if len(wanted) < 3:
        return set(from_json(scalar(db, f"{select} WHERE {check}", (wanted,))))
    sql = f"{select} WHERE id IN (SELECT rowid FROM search_trigrams(?2)) AND {check}"
    return set(from_json(scalar(db, sql, (wanted, _some_trigrams(wanted)))))


def _some_trigrams(text: str) -> str:
    """A few, from all along the text, narrow the rows down as well as all of them would."""
    last = len(text) - 3
    places = {last * step // (_TRIGRAMS - 1) for step in range(_TRIGRAMS)}
    return " ".join('"' + text[at : at + 3].replace('"', '""') + '"' for at in places)


def with_every_word(db: Connection, concepts: list[Concept]) -> set[int]:
    """The entities that hold each concept somewhere, in any spelling style."""
    found: set[int] = set()
    for place, concept in enumerate(sorted(concepts, key=lambda each: each.row_count)):
        if not concept.forms or (place and not found):
            return set()
        expression = any_of(concept.forms)
        if place and len(found) * _PROBE_COST < concept.row_count:
            found = {entity for entity in found if _holds(db, entity, expression)}
        else:
            holders = _holders(db, expression)
            found = found.intersection(holders) if place else set(holders)
    return found


def with_name(db: Connection, query: Query) -> set[int]:
    """The entities whose name or alias the query is, in any spelling style."""
    return set(_holders(db, any_of([query.name]))) if query.name else set()


def _holders(db: Connection, expression: str) -> list[int]:
    sql = f"""
        SELECT json_group_array({rows.entity_sql("rowid")}) FROM search_words(?)
        WHERE {_OF_ENTITIES}
    """
    holders: list[int] = from_json(scalar(db, sql, (expression,)))
    return holders


def _holds(db: Connection, entity: int, expression: str) -> bool:
    within = "EXISTS (SELECT 1 FROM search_words(?2) WHERE rowid BETWEEN {} AND {})"
    fields = [
        within.format(*[f"{field} + ?1"] * 2) for field in (rows.NAME, rows.ABOUT, rows.SOURCE)
    ]
    facts = within.format(f"?1 * {rows.SPAN}", f"(?1 + 1) * {rows.SPAN}")
    return bool(scalar(db, f"SELECT {' OR '.join([facts, *fields])}", (entity, expression)))
