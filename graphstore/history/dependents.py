"""Whether a later change depends on the one that is about to be undone."""

from graphstore.database import Connection, scalar
from graphstore.errors import Conflict
from graphstore.history import images, log


def _is_later(table: str, row: str) -> str:
    """True of a row that is not as it was just after :change."""
    return f"{images.after(repr(table), row, ':change')} IS NOT {images.current(repr(table), row)}"


# Each finds a row that a later change wrote and that the plan would overwrite or strand.
_DEPENDENTS = [
    *(
        (
            "changed the same thing again",
            f"""SELECT table_name, row_id FROM temp.plan WHERE table_name = '{table}'
                AND {images.current(repr(table), "plan.row_id")} IS NOT after
                AND NOT (table_name = 'observations' AND before IS NULL
                         AND NOT EXISTS (SELECT 1 FROM observations WHERE id = row_id))""",
        )
        for table in images.TABLES
    ),
    (
        "added a fact to an entity that it made",
        f"""SELECT 'links', id FROM temp.plan CROSS JOIN links ON entity_id = plan.row_id
            WHERE table_name = 'entities' AND before IS NULL
              AND {_is_later("links", "links.id")}""",
    ),
    (
        "gave another entity the text that it edited",
        f"""SELECT 'links', id FROM temp.plan CROSS JOIN links ON observation_id = plan.row_id
            WHERE table_name = 'observations' AND before ->> 'content' <> after ->> 'content'
              AND {_is_later("links", "links.id")}""",
    ),
    (
        "related something to a name that it gave",
        f"""SELECT 'relations', id FROM temp.plan CROSS JOIN relations
            ON source = after ->> 'name' OR target = after ->> 'name'
            WHERE table_name = 'entities' AND before ->> 'name' IS NOT after ->> 'name'
              AND {_is_later("relations", "relations.id")}""",
    ),
    (
        "renamed or deleted an end of a relation that it removed",
        f"""SELECT 'entities', touched.row_id
           FROM temp.plan, json_each(before) AS end CROSS JOIN change_rows AS touched
           ON touched.image IS NOT NULL AND touched.table_name = 'entities'
             AND json_extract(touched.image, '$.name') = +end.value
             AND touched.change_id > :change
           WHERE plan.table_name = 'relations' AND end.key IN ('source', 'target')
             AND NOT EXISTS (SELECT 1 FROM entities WHERE name = end.value)
             AND {images.after("'entities'", "touched.row_id", ":change")}
                 ->> 'name' = end.value""",
    ),
    (
        "added again a fact that it removed",
        f"""SELECT 'links', links.id FROM temp.plan CROSS JOIN observations CROSS JOIN links
            ON content = coalesce(
                (SELECT before ->> 'content' FROM temp.plan AS text
                 WHERE text.table_name = 'observations'
                   AND text.row_id = plan.before ->> 'observation_id'),
                (SELECT content FROM observations WHERE id = plan.before ->> 'observation_id'))
              AND observation_id = observations.id AND entity_id = plan.before ->> 'entity_id'
            WHERE table_name = 'links' AND before IS NOT NULL AND role IS NULL
              AND {_is_later("links", "links.id")}""",
    ),
]


def refuse_if_any(db: Connection, change_id: int) -> None:
    """Raise Conflict, naming the later change. The plan of the undo must be in `temp.plan`."""
    later = "SELECT EXISTS (SELECT 1 FROM change_rows WHERE change_id > ?)"
    if not scalar(db, later, (change_id,)):
        return
    for reason, sql in _DEPENDENTS:
        for row in db.execute(f"{sql} LIMIT 1", {"change": change_id}).fetchall():
            last = "SELECT max(change_id) FROM change_rows WHERE table_name = ? AND row_id = ?"
            culprit = log.describe(db, scalar(db, last, row))
            raise Conflict(
                f"Change {change_id} cannot be undone: {culprit} later {reason}; undo that first."
            )
