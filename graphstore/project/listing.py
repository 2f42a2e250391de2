"""Facts with where they came from, as the change log and a project's files tell it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from graphstore.database import Connection, to_json
from graphstore.graph import facts
from graphstore.graph.layers import Layers
from graphstore.history import log
from graphstore.project.journal import Touch
from graphstore.project.results import Entry
from graphstore.records import Fact
from graphstore.sync.state import ACTOR as FILES

NOTES = "note_id NOTNULL AND superseded_at ISNULL"

_LINKS = "json_each(?1) CROSS JOIN links ON links.id = value"
_TOUCHES = f"""
    SELECT link, is_first, changes.id, at, actor, operation FROM (
        SELECT links.id AS link, image ISNULL AS is_first, change_id FROM {_LINKS}
        CROSS JOIN change_rows ON table_name = 'links' AND row_id = links.id
        UNION
        SELECT links.id, false, change_id FROM {_LINKS}
        CROSS JOIN change_rows ON table_name = 'observations' AND row_id = observation_id
        WHERE image NOTNULL
    ) CROSS JOIN changes ON changes.id = change_id
    WHERE undoes ISNULL AND operation NOT GLOB 'keep*' ORDER BY change_id, is_first
"""
_PLACES = f"""
    SELECT links.id, updated_at, project_files.path, page ->> 'author' FROM {_LINKS}
    CROSS JOIN observations ON observations.id = observation_id
    LEFT JOIN project_facts ON link_id = links.id
    LEFT JOIN project_files ON fact = project_facts.id
"""


def current(layers: Layers, where: str = NOTES) -> list[Fact]:
    """Those of every layer that nothing hides, oldest first."""
    found = (layers.shown(layer, facts.select(layer.db, where)) for layer in layers)
    listed = (fact for each in found for fact in each if not fact.expired)
    return sorted(listed, key=lambda fact: (fact.created_at or "", fact.link_id))


def entries(layers: Layers, listed: list[Fact]) -> list[Entry]:
    found = {}
    for name, db in layers:
        own = {fact.link_id: fact for fact in listed if fact.layer == name}
        history = touches(db, own)
        places: Any = db.execute(_PLACES, (to_json(list(own)),))
        for link, updated_at, path, author in places:
            made = (each.actor for each in history[link] if each.is_first and each.actor != FILES)
            edits = [each for each in history[link] if not each.is_first]
            edits = edits[:-1] if own[link].superseded_at else edits  # That was no edit.
            at, by = (edits[-1].at, edits[-1].actor) if edits else (updated_at, None)
            found[name, link] = Entry(own[link], author, next(made, None), at, by, path)
    return [found[fact.layer, fact.link_id] for fact in listed]


def touches(db: Connection, link_ids: Iterable[int]) -> dict[int, list[Touch]]:
    """Oldest first. A text's past before a fact came to have it is left out."""
    undone = log.undone(db)
    found: dict[int, list[Touch]] = defaultdict(list)
    rows: Any = db.execute(_TOUCHES, (to_json(list(link_ids)),))
    for link, is_first, change_id, *details in rows:
        if is_first:
            found[link] = []
        if change_id not in undone:
            found[link].append(Touch(is_first, *details))
    return found
