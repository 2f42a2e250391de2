"""Which of many notes are alike, without comparing each with every other."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, combinations, takewhile
from typing import NamedTuple

from graphstore.memory import likeness
from graphstore.records import Fact
from graphstore.search.languages import CHANGES, FUNCTION_WORDS
from graphstore.search.text import OPENING
from graphstore.search.topics import Statement

# The start of a word stands for its forms. Scripts without spaces are taken a character at a time.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\W_\u0e00-\u0eff\u3040-\u9fff]+")
_ROLE = re.compile(r"(?:the|our) (?P<role>\w+) (?:is|are) (?P<filler>\S+?)\.?")
_STEM = 5
_CUES = {word[:_STEM] for word in CHANGES}
_LEAST_SHARE = 0.4
_MOSTLY = 0.5
_MANY_WORDS = 5
"""Notes that are short, or written to one pattern, share half their words without being alike."""
_COMMON = 0.1
_RAREST = 4
_SERIES = 8
"""More notes than this on one pattern are a list, such as of hosts and their ports."""


class _Note(NamedTuple):
    place: int
    about: str | None
    content: str


def alike(notes: Sequence[Fact]) -> Iterator[tuple[Fact, Fact, bool]]:
    """Pairs on one matter, and whether they disagree. `notes` come oldest first."""
    said = tuple(_Note(place, note.about, note.content) for place, note in enumerate(notes))
    return ((notes[old.place], notes[new.place], differ) for old, new, differ in _kept(said))


@lru_cache(1)  # Each page of a review asks again, mostly of the same notes.
def _kept(notes: tuple[_Note, ...]) -> list[tuple[_Note, _Note, bool]]:
    return list(_pairs(notes))


def _pairs(notes: Sequence[_Note]) -> Iterator[tuple[_Note, _Note, bool]]:
    words = [_words(note.content) for note in notes]
    counts = Counter(word for each in words for word in each)
    common = {word for word, n in counts.items() if n > max(_SERIES, _COMMON * len(notes))}
    for first, second in _likely_pairs(words, counts):
        old, new = notes[first], notes[second]
        shared = words[first] & words[second]
        share = len(shared) / (len(words[first] | words[second]) or 1)
        if share < _LEAST_SHARE or _are_apart(old, new):
            continue
        other_figures = all(
            any(word[0].isdigit() for word in words[one] - words[other])
            for one, other in ((first, second), (second, first))
        )
        if found := likeness.compare(new.content, old.content):
            yield old, new, other_figures or found == "contradiction"
        elif (says := _statement(new)).changed is not None and says.restates(_statement(old)):
            yield old, new, other_figures or bool(says.changed) or share < _MOSTLY
        elif share >= _MOSTLY and len(shared - common) >= _MANY_WORDS:
            yield old, new, other_figures
    yield from ((old, new, True) for old, new in chain(_updates(notes, words), _one_role(notes)))


def _updates(notes: Sequence[_Note], words: list[frozenset[str]]) -> Iterator[tuple[_Note, _Note]]:
    """As "The timeout is 5 s" and "Timeout raised to a minute", which have little in common."""
    having: dict[str, set[int]] = defaultdict(set)
    for place, new in enumerate(notes):
        if not words[place].isdisjoint(_CUES) and (says := _statement(new)).changed:
            subject = _words(" ".join(takewhile(lambda w: w not in CHANGES, _split(new.content))))
            earlier = set.intersection(*(having[word] for word in subject)) if subject else set()
            if 0 < len(earlier) <= _SERIES // 2:
                old = notes[max((len(words[each] & words[place]), each) for each in earlier)[1]]
                if not _are_apart(old, new) and says.updates(_statement(old)):
                    yield old, new
        for word in words[place]:
            having[word].add(place)


def _one_role(notes: Sequence[_Note]) -> Iterator[tuple[_Note, _Note]]:
    """As "The queue is Celery" and "The queue is RQ", which have only one word in common."""
    latest: dict[tuple[str | None, str], tuple[_Note, str]] = {}
    for new in notes:
        if said := _ROLE.fullmatch(new.content[:OPENING].casefold()):
            old, filler = latest.get((new.about, said["role"]), (new, said["filler"]))
            if filler != said["filler"]:
                yield old, new
            latest[new.about, said["role"]] = new, said["filler"]


def _are_apart(old: _Note, new: _Note) -> bool:
    """What is true of one entity says nothing of another."""
    return bool(old.about and new.about and old.about != new.about)


def _statement(note: _Note) -> Statement:
    return Statement.of_note(note.content)


def _split(text: str) -> list[str]:
    return _WORD.findall(text[:OPENING].casefold())


def _words(text: str) -> frozenset[str]:
    telling = (word for word in _split(text) if word not in FUNCTION_WORDS)
    return frozenset(word if word[0].isdigit() else word[:_STEM] for word in telling)


def _likely_pairs(words: list[frozenset[str]], counts: Counter[str]) -> list[tuple[int, int]]:
    """Of those that have the same words, or two of their rarest words in common."""
    sharing = defaultdict(list)
    first_with: dict[frozenset[str], int] = {}
    pairs = set()
    for place, each in enumerate(words):
        if (first := first_with.setdefault(each, place)) != place:
            pairs.add((first, place))
        rarest = sorted((counts[word], word) for word in each if counts[word] > 1)[:_RAREST]
        for key in combinations(rarest, 2):
            sharing[key].append(place)
    few = (places for places in sharing.values() if len(places) <= _SERIES)
    return sorted(pairs.union(*(combinations(places, 2) for places in few)))
