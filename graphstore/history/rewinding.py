"""Winding a copy of a store back to how it was at some time.

The history says exactly how that was. Before it begins, the dates on the rows have to do.
"""

from typing import NamedTuple

from graphstore.database import Connection, scalar
from graphstore.history import log, restoring
from graphstore.records import EXPIRY_KEYS

_BY_DATES = "so notes are shown by their dates, and edits and deletions up to then are not undone."


class Point(NamedTuple):
    change: int
    """The last change to keep."""
    caveat: str | None = None
    """Why the history cannot tell, if it cannot."""


def point(db: Connection, at: str) -> Point:
    oldest = log.oldest(db)
    newest = log.newest_id(db)
    begins = oldest.at if oldest else scalar(db, "SELECT max(at) FROM changes")
    if at < begins and (oldest.id > 2 if oldest else newest > 1):
        caveat = f"The history before {begins[:10]} was pruned, {_BY_DATES}"
        return Point(oldest.id - 1 if oldest else newest, caveat)
    # A new clone reads its files in one change, but the team believed them before that.
    if at < begins and oldest and oldest.operation in ("sync", "import"):
        return Point(oldest.id, f"The history begins on {begins[:10]}, {_BY_DATES}")
    following = log.first_since(db, at, inclusive=False)
    return Point(max(following - 1, 1) if following else newest)


def wind_back(db: Connection, to: Point, at: str) -> None:
    restoring.go_back(db, to.change)
    if to.caveat:
        db.execute(
            """
            DELETE FROM links WHERE created_at > :at;
            UPDATE links SET superseded_at = NULL, superseded_by = NULL WHERE superseded_at > :at;
            UPDATE relations SET retired_at = NULL WHERE retired_at > :at AND NOT derived;
            DELETE FROM entities WHERE created_at > :at AND id NOT IN (SELECT entity_id FROM links);
            DELETE FROM observations WHERE created_at > :at AND ref_count = 0
            """,
            {"at": at},
        )
    # Reads compare an expiry with the present, so one that was still to come is taken off.
    for table in ("links", "relations", "entities"):
        db.executemany(
            f"""UPDATE {table} SET extra = json_remove(extra, ?1)
            WHERE extra ->> ?1 NOTNULL AND stored_time(extra -> ?1) > ?2
              AND julianday(stored_time(extra -> ?1)) < julianday('now', '+1 day')""",
            [(f"$.{key}", at) for key in EXPIRY_KEYS],
        )


def drop_later_changes(db: Connection, to: Point) -> None:
    db.execute(
        """DROP TRIGGER IF EXISTS guard_newest_change;
        DELETE FROM change_rows WHERE change_id > :last;
        DELETE FROM changes WHERE id > :last""",
        {"last": to.change},
    )
