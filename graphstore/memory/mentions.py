"""Finding the known entities that a text names."""

import re
from collections import defaultdict
from collections.abc import Iterator

from graphstore.database import Connection, to_json
from graphstore.graph.spelling import PLAIN_NAME, plain
from graphstore.memory.slots import Mention
from graphstore.records import CONVERSATION_TYPE, NOTE_TYPE

_SCANNED_CHARACTERS = 10_000
_WORDS_IN_A_NAME = 6
_CASE_MATTERS_BELOW = 4  # "Go" and "IT" are names, but "go" and "it" are not.

# Scripts that have no spaces give one word for each character.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff]|[^\W\u0e00-\u0e7f\u3040-\u9fff]+[+#]*")


def find(db: Connection, text: str) -> list[Mention]:
    """In order, longest first where they overlap. A spelling that fits two entities is skipped."""
    spans = list(_spans(text[:_SCANNED_CHARACTERS]))
    known = _known(db, {plain(text[start:end]) for start, end in spans})
    mentions: list[Mention] = []
    for start, end in spans:
        written = text[start:end]
        fits = known.get(plain(written))
        if not fits or (mentions and start < mentions[-1].end):
            continue
        names = {name for spelling, name in fits if spelling == written}
        if not names and len(written) >= _CASE_MATTERS_BELOW:
            names = {name for _, name in fits}
        if len(names) == 1:
            mentions.append(Mention(names.pop(), start, end))
    return mentions


def _spans(text: str) -> Iterator[tuple[int, int]]:
    words = [match.span() for match in _WORD.finditer(text)]
    for index, (start, _) in enumerate(words):
        for _, end in reversed(words[index : index + _WORDS_IN_A_NAME]):
            yield start, end


def _known(db: Connection, wanted: set[str]) -> dict[str, list[tuple[str, str]]]:
    """Names and aliases by their plain form, each with the name of its entity."""
    known = defaultdict(list)
    for spelling, name in db.execute(
        f"""
        SELECT name, name FROM entities
        WHERE {PLAIN_NAME} IN (SELECT value FROM json_each(?)) AND +type NOT IN (?, ?)
        UNION ALL
        SELECT CAST(alias.value AS TEXT), name FROM entities, json_each(aliases) AS alias
        WHERE aliases IS NOT NULL AND alias.value IS NOT NULL
        """,
        (to_json(list(wanted)), NOTE_TYPE, CONVERSATION_TYPE),
    ):
        known[plain(str(spelling))].append((str(spelling), str(name)))
    return known
