"""Finding an entity by an alias, or by its name as people vary or mistype it."""

from collections.abc import Collection
from typing import Any
from unicodedata import normalize

from graphstore.database import Connection, scalar, to_json
from graphstore.naming import name_key
from graphstore.records import CONVERSATION_TYPE, NOTE_TYPE, PASSAGES_TYPE

_INDEXED = "lower(replace(replace(replace(name, ' ', ''), '_', ''), '-', ''))"
"""The expression of the index `entities_by_plain_name`, which narrows a look-up by `name_key`."""

_SUGGESTIONS = 3
_NEAR_SCORE = 70
_WINDOW = 250

# A slip leaves the start of a name alone, or else its end and nearly its length.
_CANDIDATES = f"""
  SELECT name FROM (
    SELECT * FROM (SELECT name FROM entities WHERE {_INDEXED} >= :plain
                   ORDER BY {_INDEXED} LIMIT {_WINDOW})
    UNION
    SELECT * FROM (SELECT name FROM entities WHERE {_INDEXED} < :plain
                   ORDER BY {_INDEXED} DESC LIMIT {_WINDOW})
    UNION
    SELECT * FROM (SELECT name FROM entities WHERE substr(name, -3) = substr(:name, -3)
                   AND length(name) BETWEEN length(:name) - 1 AND length(:name) + 1
                   LIMIT {2 * _WINDOW})
  ) WHERE NOT EXISTS (SELECT 1 FROM holders JOIN links ON id = link_id WHERE note_id = name)
"""

# An entity that was merged away has left its last name as an alias. A clone has only the files.
_FORMER_NAMES = """
    SELECT written.value AS old, coalesce((SELECT id FROM entities WHERE id = row_id), (
        SELECT entities.id FROM entities, json_each(aliases) AS alias
        WHERE aliases IS NOT NULL AND alias.value = (
            SELECT image ->> 'name' FROM change_rows
            WHERE table_name = 'entities' AND row_id = was.row_id ORDER BY change_id DESC))) AS heir
    FROM json_each(?4) AS written CROSS JOIN change_rows AS was INDEXED BY change_rows_by_name
    ON image IS NOT NULL AND table_name = 'entities'
      AND json_extract(image, '$.name') = +written.value
    UNION
    SELECT former.value, entities.id FROM project_keys CROSS JOIN project_files USING (path)
    CROSS JOIN json_each(page, '$.formerly') AS former
    CROSS JOIN entities ON name = coalesce(page ->> '$.name.name', page ->> 'name')
    WHERE project_keys.key = 'renamed' AND former.value IN (SELECT value FROM json_each(?4))
"""


def index_form(name: str) -> str:
    """What the index holds: no separators, and ASCII letters in lower case."""
    return name.encode(errors="replace").lower().translate(None, b" _-").decode()


def phrase(text: str) -> str:
    """A text as one phrase of a full-text query."""
    return '"' + text.replace('"', '""').replace("\0", " ") + '"'


def stored_name(db: Connection, name: str, *, aliases: bool = True) -> str:
    """The entity that has this name, in any Unicode form, or else the only one with this alias.

    A name that stands for no entity comes back as it is.
    """
    forms = (name, normalize("NFC", name), normalize("NFD", name))
    named = "SELECT name FROM entities WHERE name IN (?1, ?2, ?3) ORDER BY name <> ?1 LIMIT 1"
    if (found := scalar(db, named, forms)) is not None or not aliases:
        return name if found is None else str(found)
    also_called = db.execute(
        """SELECT name FROM entities INDEXED BY entities_with_aliases WHERE aliases IS NOT NULL
        AND EXISTS (SELECT 1 FROM json_each(aliases) WHERE value IN (?, ?, ?)) LIMIT 2""",
        forms,
    ).fetchall()
    return str(also_called[0][0]) if len(also_called) == 1 else name


def names_like(db: Connection, texts: Collection[str]) -> list[tuple[str, str]]:
    """Every alias, and each name that may be one of the texts, with the name of its entity.

    That includes names that the history or a project's files show an entity to have had, since
    notes still use them.
    Notes and conversations are not things that a text speaks of by name.
    """
    # The index knows neither Unicode's forms nor letter case outside ASCII.
    varied = (
        normalize(form, cased)
        for text in texts
        if not text.isascii()
        for cased in {text, text.lower(), text.title(), text.capitalize()}
        for form in ("NFC", "NFD")
    )
    rows: Any = db.execute(
        f"""
        SELECT DISTINCT name, name FROM json_each(?1) AS plain CROSS JOIN entities
        WHERE {_INDEXED} = plain.value AND +entities.type NOT IN (?2, ?3, ?5)
        UNION ALL
        SELECT CAST(alias.value AS TEXT), name FROM entities, json_each(aliases) AS alias
        WHERE aliases IS NOT NULL AND alias.value IS NOT NULL
        UNION ALL
        SELECT old, name FROM ({_FORMER_NAMES}) CROSS JOIN entities ON entities.id = heir
        WHERE entities.type NOT IN (?2, ?3, ?5)
          AND NOT EXISTS (SELECT 1 FROM entities WHERE name = old)
        """,
        (
            index_form(to_json([*texts, *varied])),  # It leaves JSON's own syntax as it is.
            CONVERSATION_TYPE,
            NOTE_TYPE,
            to_json(list(texts)),
            PASSAGES_TYPE,
        ),
    )
    return list(rows)


def stored_types(db: Connection, table: str, types: Collection[str]) -> list[str]:
    """The types of `entities` or `relations` that are these, however they are spelt."""
    wanted = set(map(name_key, types))
    stored: Any = db.execute(f"SELECT DISTINCT type FROM {table}")
    return [type for (type,) in stored if name_key(type) in wanted]


def near_names(db: Connection, name: str) -> list[str]:
    """The stored names that this one is most likely a slip for, or a part of."""
    from rapidfuzz import fuzz, process, utils  # Only a mistake needs it.

    candidates = [n for (n,) in db.execute(_CANDIDATES, {"name": name, "plain": index_form(name)})]
    alike = process.extract(
        name,
        candidates,
        scorer=fuzz.QRatio,
        processor=utils.default_process,
        score_cutoff=_NEAR_SCORE,
        limit=_SUGGESTIONS,
    )
    if alike:
        return [candidate for candidate, _, _ in alike]
    with_the_words = "SELECT name FROM entities_fts WHERE entities_fts MATCH ? LIMIT ?"
    query = f"{{name aliases}}: {phrase(name)}"
    return [n for (n,) in db.execute(with_the_words, (query, _SUGGESTIONS))]
