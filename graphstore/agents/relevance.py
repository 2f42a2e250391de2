"""Which facts are worth adding to a prompt unasked. For most prompts, none are."""

import re

from graphstore import Store
from graphstore.memory.briefing import fact_line
from graphstore.records import Fact
from graphstore.search import languages, words
from graphstore.wording import shorten

_FACTS = 5
_LINE_CHARACTERS = 600
_CLAUSES = 12
_READ_CHARACTERS = 4_000

_COVERAGE_NEEDED = ((2, 0.4), (3, 0.2))
"""A fact that shares this many words with a clause must cover this much of it."""
_DISTINCTIVE_LETTERS = 10
"""One shared word is enough if it is this long, and is all that the prompt asks about."""

_CODE_BLOCK = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_CLAUSE_END = re.compile(r"[.?!,;:]\s|[\n。？！，；]")


def relevant_lines(store: Store, prompt: str) -> list[str]:
    """No fact covers much of a long prompt, so each clause is asked by itself."""
    clauses = _clauses(prompt)
    found: list[tuple[float, Fact]] = []
    for clause, asked in clauses.items():
        if len(asked) > 1 or len(clauses) == 1:
            hits = store.recall(clause, limit=_FACTS, turns=False, meaning=False)
            for hit in hits:
                held = _terms(f"{hit.fact.entity} {hit.fact.content[:_READ_CHARACTERS]}")
                if _is_strong([asked[term] for term in asked.keys() & held], hit.coverage):
                    found.append((hit.coverage, hit.fact))
    lines: dict[str, str] = {}
    for _, fact in sorted(found, key=lambda pair: -pair[0]):
        brief = fact._replace(content=shorten(fact.content, _LINE_CHARACTERS))
        lines.setdefault(fact.content, shorten(fact_line(brief), 2 * _LINE_CHARACTERS))
    return list(lines.values())[:_FACTS]


def _is_strong(shared: list[words.Word], coverage: float) -> bool:
    # In a script without spaces, a word of two characters makes three terms.
    grams = sum(word.is_gram for word in shared)
    size = len(shared) - grams + grams // 3
    if coverage > 0.99 and any(len(word.text) >= _DISTINCTIVE_LETTERS for word in shared):
        return True
    return any(size >= least and coverage >= needed for least, needed in _COVERAGE_NEEDED)


def _clauses(prompt: str) -> dict[str, dict[str, words.Word]]:
    """Those at the two ends, where people put the request around what they paste."""
    parts = _CLAUSE_END.split(_CODE_BLOCK.sub("\n", prompt))
    clauses = list(dict.fromkeys(part for part in parts if part.strip()))
    if len(clauses) > _CLAUSES:
        clauses = clauses[: _CLAUSES // 2] + clauses[-_CLAUSES // 2 :]
    return {clause: _terms(clause) for clause in (c[:_READ_CHARACTERS] for c in clauses)}


def _terms(text: str) -> dict[str, words.Word]:
    return {
        words.term(word): word
        for word in words.words(words.normal(text))
        if word.text.lower() not in languages.FUNCTION_WORDS
    }
