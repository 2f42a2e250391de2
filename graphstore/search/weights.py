"""Every signal that ranking uses, with its one weight. A weight of 0 switches a signal off."""

from graphstore.search import rows

Signals = dict[str, float]

WEIGHTS = {
    # How a word of the query can match, beside an exact stem, which counts 1.
    "word forms": 0.8,  # A longer or shorter word: socio for sociology, part of a compound.
    "typos": 2.0,  # Times the caller's fuzzy_weight.
    # Facts.
    "phrase": 0.3,  # Words that are together in the query are together in the fact.
    "subject": 0.25,  # The fact starts with a name that the query has.
    "context": 0.6,  # The facts just before and after it hold the words that it lacks.
    "entity": 0.8,  # How well its entity matches as a whole.
    "meaning": 1.0,  # Similarity of embeddings.
    # Entities.
    "best fact": 0.6,
    "name": 1.0,  # The query is its name, or nearly, or mentions it.
    "relation": 0.5,  # It is an end of a relation whose type matches.
    "neighbour": 0.3,  # The part of a strong hit's score that its neighbours follow with.
    # Both, as a part of the score so far.
    "period": 1.0,  # Written in, or dated to, the time that the query names.
    "latest": 1.0,  # The newest of the good matches, when the query asks for that.
    "recency": 0.03,
    "confidence": 0.3,  # Taken off a fact whose confidence is 0.
}

FIELD_WEIGHTS = {rows.NAME: 5.0, rows.ABOUT: 2.5, rows.SOURCE: 1.5}
"""What a word counts for in each field of an entity, where in a fact it counts 1."""

P = dict(
    k=1.0,
    eb=0.4,
    b=0.2,
    prev=1.0,
    next=0.6,
    far=0.5,
    floor=0.15,
    unk=1.0,
    acc=0.7,
    ctxadd=0.0,
    window=3,
    rel=0.5,
    pw=1.0,
    slack=7,
    mfloor=0.4,
    ask=0.0,
    me=1.0,
    eidf=0.0,
)
