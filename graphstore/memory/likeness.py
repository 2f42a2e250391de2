"""Telling whether a new note nearly repeats a stored fact, or seems to contradict it."""

import re
from typing import Literal, NamedTuple

from graphstore.records import Fact

COMPARED_CHARACTERS = 600

_NEGATIONS = {"no", "not", "never", "nor", "cannot", "without", "avoid", "longer"}
_FILLERS = {"a", "an", "the", "is", "are", "be", "do", "does", "we", "our", "of", "to", "now"}
_WORD = re.compile(r"[\u3040-\u9fff]|\d+(?:[.:]\d+)*|[^\W\d_\u3040-\u9fff]+")
_SAME_WORD_SCORE = 80
_SHARED_BY_RIVALS = 0.6
_SHARED_BY_REPEATS = 0.85

Likeness = Literal["near_repeat", "contradiction"]


class Similar(NamedTuple):
    fact: Fact
    reason: Likeness


def compare(text: str, other: str) -> Likeness | None:
    words, others = _words(text), _words(other)
    opposed = bool(words & _NEGATIONS) != bool(others & _NEGATIONS)
    words, others = words - _NEGATIONS, others - _NEGATIONS
    if not words or not others:
        return None
    only_here, only_there = _unmatched(words, others), _unmatched(others, words)
    shared = 1 - (len(only_here) + len(only_there)) / (len(words) + len(others))
    # "Use tabs" and "Use spaces" share only half of their words, but differ in just one.
    one_swap = len(only_here) == len(only_there) == 1 and shared >= 0.5
    if shared < _SHARED_BY_RIVALS and not one_swap:
        return None
    figures_differ = all(any(word[0].isdigit() for word in s) for s in (only_here, only_there))
    if opposed or figures_differ or (only_here and only_there and shared < _SHARED_BY_REPEATS):
        return "contradiction"
    return "near_repeat"


def _words(text: str) -> set[str]:
    spelt_out = re.sub(r"n['’]t\b", " not", text[:COMPARED_CHARACTERS].casefold())
    return set(_WORD.findall(spelt_out)) - _FILLERS


def _unmatched(words: set[str], others: set[str]) -> set[str]:
    """The words that the other text lacks, allowing for endings and typos, but not in figures."""
    from rapidfuzz import fuzz, process

    return {
        word
        for word in words - others
        if word[0].isdigit()
        or not process.extractOne(word, others, scorer=fuzz.ratio, score_cutoff=_SAME_WORD_SCORE)
    }
