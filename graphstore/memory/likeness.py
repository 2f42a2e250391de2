"""The stored facts that a new note is nearest to, so that its author can supersede one."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from itertools import chain
from math import inf
from typing import TYPE_CHECKING, Literal, NamedTuple

from graphstore.database import Connection, from_json, scalar
from graphstore.errors import StorageError
from graphstore.graph import facts
from graphstore.graph.expiry import EXPIRED
from graphstore.records import Fact
from graphstore.search import Searcher, text
from graphstore.search.filters import Filters
from graphstore.search.index import Source

if TYPE_CHECKING:
    from graphstore.search.resemblance import Resemblance

_SHOWN = 3
_NEAR = 0.35  # The score that a fact needs. The first sentence of the note can add these:
_RESTATES, _TELLS_OF_CHANGE = 0.15, 0.08
_WRITTEN = Filters(turns=False, passages=False)
_LASTING = _WRITTEN._replace(transient=False)
_NEWEST = 2_000  # The notes that are also compared letter by letter.

_NEGATIONS = {"no", "not", "never", "nor", "without", "avoid", "longer"}
_FILLERS = {"a", "an", "the", "is", "are", "be", "do", "does", "we", "our", "of", "to", "now"}
_IN_FULL = {
    "can't": "can not",
    "cannot": "can not",
    "won't": "will not",
    "n't": " not",
    "'m": " am",
    "'re": " are",
    "'s": " is",
    "'ve": " have",
    "'ll": " will",
    "'d": " would",
}
_CONTRACTION = re.compile(rf"(?:{'|'.join(_IN_FULL)})\b")
_SAME_WORD_SCORE = 80
_SHARED_BY_REPEATS = 0.85

Likeness = Literal["near_repeat", "contradiction", "near"]


class Similar(NamedTuple):
    fact: Fact
    reason: Likeness


Comparison = Callable[[str], tuple[list[Similar], list[str]]]


def comparing(searcher: Searcher, layers: Mapping[str, Searcher], note: Source) -> Comparison:
    """Call this before a note is stored, and its result with the note's id afterwards.

    That gives the few facts which the note may replace, and any notices.
    """
    asking = searcher.expect(note, layers)

    def nearest(note_id: str) -> tuple[list[Similar], list[str]]:
        least = _NEAR - _RESTATES - _TELLS_OF_CHANGE
        try:
            found, notices = searcher.resembling(note, _LASTING, least, layers, asking, note_id)
        except StorageError as error:  # An error would say that nothing was stored.
            return [], [f"It is saved, but was compared with no other note. {error}"]
        return _rivals(note.body, found), notices

    return nearest


def _rivals(content: str, found: list["Resemblance"]) -> list[Similar]:
    from graphstore.search.topics import Statement

    near = []
    for fact, score in found:
        new, old = Statement.of_note(content), Statement.of_note(fact.content)
        score += _RESTATES * (new.updates(old) or new.restates(old))
        score += _TELLS_OF_CHANGE * (new.changed is not None)
        if score >= _NEAR:
            sure = compare(content, fact.content)
            near.append((bool(sure), score, Similar(fact, sure or "near")))
    near.sort(key=lambda each: each[:2], reverse=True)
    return [similar for *_, similar in near[:_SHOWN]]


def is_repeated(searcher: Searcher, db: Connection, content: str) -> bool:
    """Whether a store has said the same or nearly so, even in a fact that is no longer current."""
    found, _ = searcher.resembling(Source(0, content), _WRITTEN, -inf, {})
    unsearched = f"""role ISNULL AND links.id IN (
        SELECT id FROM links INDEXED BY links_superseded WHERE superseded_at NOTNULL
        UNION SELECT id FROM links WHERE {EXPIRED}
        UNION SELECT id FROM links
        WHERE observation_id IN (SELECT id FROM observations WHERE content = ?))"""
    held = [*(each.fact for each in found), *facts.select(db, unsearched, (content,))]
    texts = chain((fact.content for fact in held), _spelt_alike(db, content))
    return any(content == old or compare(content, old) == "near_repeat" for old in texts)


def _spelt_alike(db: Connection, content: str) -> Iterator[str]:
    """Among the newest notes, since the index misses one whose words are misspelt or all common."""
    opening = content[: text.OPENING]
    sql = f"""
        SELECT json_group_array(opening) FROM (
            SELECT substr(content, 1, {text.OPENING}) AS opening FROM links
            CROSS JOIN observations ON observations.id = observation_id
            WHERE links.id IN (SELECT id FROM links WHERE note_id NOTNULL
                               ORDER BY +id DESC LIMIT {_NEWEST}))
        WHERE length(opening) BETWEEN ?1 / 2 AND ?1 * 2"""
    if notes := from_json(scalar(db, sql, (len(opening),))):
        from rapidfuzz import fuzz, process

        best = process.extract(opening, notes, scorer=fuzz.token_sort_ratio, processor=str.casefold)
        yield from (note for note, *_ in best)


def compare(new: str, old: str) -> Likeness | None:
    """Whether two texts say the same, or the same but for a denial, a figure or one word."""
    (words, negated), (others, other_negated) = _words(new), _words(old)
    if 2 * len(set(words) & set(others)) < min(len(words), len(others)) - 2 or not (
        words and others
    ):
        return None
    only_new, only_old = _unmatched(words, others), _unmatched(others, words)
    shared = 1 - (len(only_new) + len(only_old)) / (len(words) + len(others))
    if negated != other_negated:
        return "contradiction" if len(only_new) + len(only_old) <= 1 and shared > 0.5 else None
    if not (only_new and only_old):
        return "near_repeat" if shared >= _SHARED_BY_REPEATS - 0.1 else None
    # "Billing uses Redis" and "Search uses Redis" speak of different things, but with more
    # in common, as in "… is the primary database", they are rivals for one role.
    other_subject = words[0] in only_new and others[0] in only_old
    if other_subject and len(words) <= 3 and " is the " not in new[: text.OPENING]:
        return None
    figures = all(word[0].isdigit() for word in only_new | only_old)
    # In a script without spaces, one other character changes three terms.
    one_word = len(only_new) == len(only_old) <= (1 if new.isascii() or " " in new else 3)
    if (figures or one_word) and shared >= 0.5:
        return "contradiction"
    return "near_repeat" if shared >= _SHARED_BY_REPEATS else None


@lru_cache(maxsize=2)  # One new text is compared with many, so it is split only once.
def _words(whole: str) -> tuple[list[str], bool]:
    """The distinct words that carry meaning, in order, and whether a negation was among them."""
    lowered = text.normal(whole[: text.OPENING]).casefold().replace("’", "'")
    spelt_out = _CONTRACTION.sub(lambda found: _IN_FULL[found[0]], lowered)
    every = dict.fromkeys(chain.from_iterable(map(_folded, spelt_out.split())))
    words = [word for word in every if word not in _FILLERS]
    return [word for word in words if word not in _NEGATIONS], not _NEGATIONS.isdisjoint(words)


@lru_cache(1 << 14)
def _folded(chunk: str) -> list[str]:
    return [text.fold(word.text) for word in text.words(chunk)]


def _unmatched(words: list[str], others: list[str]) -> set[str]:
    """The words that the other text lacks, allowing for endings and typos, but not in figures."""
    from rapidfuzz import fuzz, process

    return {
        word
        for word in set(words) - set(others)
        if word[0].isdigit()
        or not process.extractOne(word, others, scorer=fuzz.ratio, score_cutoff=_SAME_WORD_SCORE)
    }
