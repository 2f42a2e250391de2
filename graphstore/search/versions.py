"""Telling versions of one fact from mere neighbours, so that the newest can come first."""

import re
from datetime import date
from heapq import nlargest

from graphstore.search import index, languages
from graphstore.search.query import Query
from graphstore.search.retrieve import Candidates, FactText
from graphstore.search.score import Scored
from graphstore.search.topics import Statement

WEIGHTS = {"newer": 0.002}
"""How far a newer version goes above the older, as a part of the room above it."""

_LEADERS = 2
_CHAIN = 4  # The versions that a fact is compared with.
# The part of the older fact's score that a rival needs. One that tells of a change often leaves
# out words that the first version had.
_AS_RESTATEMENT, _AS_UPDATE = 0.85, 0.3

_CUES = languages.CHANGES | {"longer"}
_OF_THE_PAST = re.compile(r"(?i)\b(?:(?:original|previous|former|initial)(?:ly)?|used to|old)\b")


def put_newest_first(query: Query, facts: dict[int, Scored], found: Candidates) -> None:
    """Raise each newer version of a leading fact to just above it, even one that did not match."""
    is_over = query.when.period and query.when.period.last < date.today()
    if is_over or _OF_THE_PAST.search(query.text) or not WEIGHTS["newer"]:
        return
    pool = [fact for fact in found.facts.values() if fact.row >> 32 and not fact.role]
    scores = {fact.row: facts[fact.row].score if fact.row in facts else 0 for fact in pool}
    changes = {fact.row for fact in pool if not _CUES.isdisjoint(fact.start[:200].split())}

    def is_rival(new: FactText, old: FactText) -> bool:
        close = scores[new.row] >= _AS_RESTATEMENT * scores[old.row]
        if not (close or new.row in changes) or _age(new) <= _age(old):
            return False
        # What is true of another entity, or of another identifier, replaces nothing.
        owners = [found.entities[fact.row >> 32] for fact in (new, old)]
        if owners[0] != owners[1] and not (owners[0].is_holder or owners[1].is_holder):
            return False
        if old.row in found.called or any(old.row in e and new.row not in e for e in found.exact):
            return False
        says, said = Statement.of(new.start), Statement.of(old.start)
        if says.restates(said) and (close or says.changed is not None):
            return True
        return scores[new.row] >= _AS_UPDATE * scores[old.row] > 0 and says.updates(said)

    leaders = nlargest(_LEADERS, (f for f in pool if scores[f.row]), lambda f: scores[f.row])
    pool.sort(key=_age)
    for place, leader in reversed(list(enumerate(leaders))):
        chain, ceiling = [leader], scores[leaders[place - 1].row] if place else 1
        for fact in pool[pool.index(leader) + 1 :]:
            if any(is_rival(fact, old) for old in chain[-_CHAIN:]):
                below = facts[chain[-1].row].score
                own = facts.setdefault(fact.row, Scored({}, fact.created_at))
                chain.append(fact)
                if (lift := below + WEIGHTS["newer"] * (ceiling - below) - own.score) > 0:
                    own.signals["newer"] = own.signals.get("newer", 0) + lift


def _age(fact: FactText) -> tuple[str, int]:
    """Notes are saved one by one. Other facts of one moment came together, and none is newer."""
    return fact.created_at, index.link_of(fact.row) if fact.note_id else 0
