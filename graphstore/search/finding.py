"""The rule of `search_nodes`: every literal match, best first, or else a few near ones."""

from collections.abc import Collection

from graphstore.database import Connection, to_json
from graphstore.search import candidates, hits, literal
from graphstore.search.filters import Filters
from graphstore.search.index import Unindexed
from graphstore.search.query import Query
from graphstore.search.ranking import Ranking
from graphstore.search.results import Found

_BEST = 10
_NEAR_SCORE = 0.4


def find(db: Connection, text: str, unindexed: Unindexed) -> Found:
    if not text:
        return Found(
            [name for (name,) in db.execute("SELECT name FROM entities ORDER BY id")], True
        )
    query = Query(db, text, unindexed)
    concepts = query.plain_concepts
    matched = literal.with_substring(db, text, unindexed)
    matched |= literal.with_name(db, query) | literal.with_every_word(db, query, concepts)
    if query.when.latest and not matched:
        timeless = [concept for concept in concepts if not concept.is_time]
        if names := _names(db, literal.with_every_word(db, query, timeless), _NEWEST_FIRST):
            return Found(list(names.values()), True)
    names = _names(db, matched, "length(name), entities.id")
    if len(names) == 1:
        return Found(list(names.values()), True)
    ranking = Ranking(db, query, Filters(), _BEST, facts_each=0)
    best = [e for e, _, _ in hits.best_first(ranking.entities, 0 if names else _NEAR_SCORE)]
    if not names:
        return Found([ranking.finalists.entities[entity].name for entity in best[:_BEST]], False)
    first = [names.pop(entity) for entity in best if entity in names]
    wanted = text.lower()
    return Found(first + sorted(names.values(), key=lambda name: wanted not in name.lower()), True)


def find_any_word(db: Connection, text: str, unindexed: Unindexed) -> Found:
    """Entities that have any of the space-separated words as a substring, in stored order."""
    matched = literal.with_any_substring(db, text.split(), unindexed)
    return Found(list(_names(db, matched, "entities.id").values()), True)


_NEWEST_FIRST = """
    coalesce((SELECT created_at FROM links WHERE entity_id = entities.id ORDER BY position DESC),
             created_at) DESC, entities.id DESC
"""


def _names(db: Connection, ids: Collection[int], order: str) -> dict[int, str]:
    """By id. A note that has been superseded takes the entity that held it out of search."""
    sql = f"""
        SELECT entities.id, name FROM json_each(?) CROSS JOIN entities ON entities.id = value
        WHERE NOT {candidates.HOLDS_A_NOTE}
           OR EXISTS (SELECT 1 FROM links WHERE entity_id = entities.id AND superseded_at IS NULL)
        ORDER BY {order}
    """
    return dict(db.execute(sql, (to_json(sorted(ids)),))) if ids else {}
