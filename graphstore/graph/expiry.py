"""Conditions that leave out the rows whose time is up.

The time is in a row's `extra`, under either of MemoFS's names. An expired row stays in the file,
so that its id still finds it, and an export still has it.
"""

from graphstore.records import EXPIRY_KEYS


def unexpired(table: str) -> str:
    given = (f"{table}.extra -> '{key}'" for key in EXPIRY_KEYS)
    passed = (f"{at} NOTNULL AND julianday(stored_time({at})) <= julianday('now')" for at in given)
    return f"({table}.extra ISNULL OR ({' OR '.join(passed)}) IS NOT TRUE)"


EXPIRING = "coalesce(links.extra ->> 'expiresAt', links.extra ->> 'validUntil') NOTNULL"
"""As the index `links_expiring` spells it."""
EXPIRED = f"{EXPIRING} AND NOT {unexpired('links')}"

CURRENT_LINK = f"links.superseded_at ISNULL AND {unexpired('links')}"
HOLDS_NOTHING = f"NOT EXISTS (SELECT 1 FROM links WHERE entity_id = entities.id AND {CURRENT_LINK})"
EXPIRED_ENTITY = f"NOT {unexpired('entities')} AND entities.extra ->> 'status' IS NOT 'deprecated'"
"""It is left out unless it holds a current fact."""

_END_STANDS = f"""NOT EXISTS (
    SELECT 1 FROM entities WHERE name = relations.{{}} AND {EXPIRED_ENTITY} AND {HOLDS_NOTHING})"""
CURRENT_RELATION = f"""retired_at ISNULL AND {unexpired("relations")}
    AND {_END_STANDS.format("source")} AND {_END_STANDS.format("target")} AND (
    NOT derived OR NOT EXISTS (SELECT 1 FROM links WHERE {EXPIRING}) OR EXISTS (
        SELECT 1 FROM statements AS said CROSS JOIN links USING (note_id)
        WHERE said.source = relations.source AND said.target = relations.target
          AND said.type = relations.type AND {CURRENT_LINK}))"""
"""A derived one lasts as long as any note that states it."""
