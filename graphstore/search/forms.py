"""The stored terms that a word can match besides its own stem."""

from collections.abc import Iterator

from graphstore.database import Connection
from graphstore.search import languages, vocabulary, words

Near = tuple[str, int, float]
"""A term, how many rows hold it, and from 0 to 1 how surely it stands for the word."""

_CLITIC = 0.85
_CUT_SHORT = 0.75
_SHORT_STEM = 0.8


def relatives(db: Connection, term: str, *, known: bool, english: bool) -> Iterator[Near]:
    """Terms that start the same way, and compounds: all the stemming that some languages get.

    `known` is whether the store has the term itself. A language with a stemmer needs less help.
    """
    stemmed = english or words.has_own_stemmer(term)
    least = 4 if stemmed else 3
    if variants := list(languages.with_clitics(term)):
        yield from ((other, n, _CLITIC) for other, n in vocabulary.counts(db, variants).items())
    if len(term) < (least if known else 3):
        return
    found = vocabulary.starting_like(db, term, least)
    if len(term) >= 5:
        found |= vocabulary.ending_with(db, term)
    if len(term) >= 8 and not (stemmed and known):
        cuts = range(4, len(term) - 3)
        found |= vocabulary.counts(db, [part for cut in cuts for part in (term[:cut], term[cut:])])
    for other, row_count in found.items():
        if not known and other.startswith(term):  # The word may be cut short.
            yield other, row_count, max(_CUT_SHORT, _likeness(term, other, 3))
        elif likeness := _likeness(term, other, least):
            yield other, row_count, likeness


def _likeness(term: str, other: str, least: int) -> float:
    """How much of each the two share. It takes a letter more if neither holds the other."""
    shorter, longer = (term, other) if len(term) < len(other) else (other, term)
    shared = len(shorter) if longer.endswith(shorter) else _shared_start(term, other)
    if shared < (least if shared == len(shorter) else max(least + 1, 0.6 * len(shorter))):
        return 0.0
    return float(shared / (len(term) * len(other)) ** 0.5)


def _shared_start(term: str, other: str) -> int:
    differing = (at for at, (a, b) in enumerate(zip(term, other, strict=False)) if a != b)
    return next(differing, min(len(term), len(other)))


def corrections(db: Connection, term: str, letters: int) -> Iterator[Near]:
    """What a word of so many letters may be a typo for. At least four letters in five must fit."""
    for other, row_count in vocabulary.misspelt_as(db, term, 2 if len(term) > 9 else 1).items():
        if max(letters, len(other)) >= 5:
            # Short stems lie close together: "cofee" is as near to code as to coffee.
            yield other, row_count, 1.0 if len(other) >= 5 else _SHORT_STEM
