"""Which facts are worth adding to a prompt unasked. For most prompts, none are."""

import re
from collections.abc import Callable

from graphstore import Fact, Store, limits
from graphstore.formats.transcripts.spoken import spoken
from graphstore.memory.briefing import fact_line
from graphstore.wording import both_ends, shorten

THRESHOLD = 0.36
"""The score from which a fact is more likely to help than to distract."""

FACTS = 5
"""The most that one hook adds."""

_CLOSE = 0.7  # The part of the best score that the other facts need.
_LINE_CHARACTERS = 1_200

# Clients wrap what they add to a prompt in tags with a hyphen or underscore, as HTML's never have.
_INJECTED = re.compile(r"<([a-z]+(?:[-_][a-z]+)+)(?: [^<>]*)?>.*?</\1>", re.DOTALL)
_GO_AHEAD = re.compile(
    r"(?i)\b(?:y|yes|yep|no|ok|okay|sure|please|thanks?|you|go|on|ahead|continue|proceed|do|it|that"
    r"|try|again|looks|sounds|good|great|lgtm|done|next|\d)\b|[\s.,!?]"
)


def typed(prompt: str) -> str:
    """What the user wrote, or the two ends of a great deal."""
    ends = both_ends(spoken(prompt), limits.QUERY_CHARACTERS // 2)
    return _INJECTED.sub("\n", ends).strip()


def has_a_subject(prompt: str) -> bool:
    """Many prompts only say to carry on, and are not worth loading a model for."""
    return bool(_GO_AHEAD.sub("", typed(prompt)))


def line(fact: Fact) -> str:
    return shorten(fact_line(fact), _LINE_CHARACTERS)


def relevant_facts(store: Store, prompt: str, report: Callable[[str], object] = str) -> list[Fact]:
    """`report` hears why a search was by words alone."""
    # Core memory came with the briefing.
    hits = store.recall(typed(prompt), limit=FACTS, turns=False, core=False, min_score=_CLOSE)
    for notice in hits.notices:
        report(notice)
    strong = {hit.fact.content: hit.excerpt for hit in hits if hit.score >= THRESHOLD}
    return list(strong.values())
