"""Every signal that ranking uses, with its one weight. A weight of 0 switches a signal off.

They are measured against "words": a fact that holds every word of the query gets 1 for that.
"""

from graphstore.search import rows

Signals = dict[str, float]

WEIGHTS = {
    # Other ways for a word of the query to match.
    "word forms": 1.0,  # A longer or shorter word: socio for sociology, part of a compound.
    "typos": 2.0,  # Times the caller's fuzzy_weight.
    # Facts.
    "phrase": 0.3,  # Words that are together in the query are together in the fact.
    "subject": 0.35,  # It starts with a word of the query that facts often start with: a name.
    "context": 0.6,  # Its entity's name, or the facts beside it, hold the words that it lacks.
    "dated": 0.15,  # The query asks when, and the fact says when.
    "question": -0.15,  # It asks rather than tells. A part of the score so far.
    "meaning": 1.4,  # Similarity of embeddings.
    "entity": 0.8,  # How well its entity matches as a whole.
    # Entities.
    "best fact": 1.0,
    "letters": 2.5,  # It shares runs of letters with a question, whatever the words are.
    "name": 1.0,  # The query is its name, or mentions it.
    "near name": 1.7,  # The query is its name but for one slip. Times "typos".
    "relation": 1.0,  # It is an end of a relation whose type matches.
    "neighbour": 0.3,  # The part of a strong hit's score that its neighbours follow with.
    # Both, as a part of the score so far.
    "period": 1.0,  # Written in, or dated to, the time that the query names.
    "latest": 1.0,  # The newest of the good matches, when the query asks for that.
    "recency": 0.03,
    "confidence": 0.3,  # Taken off a fact whose confidence is 0.
}

FIELD_WEIGHTS = {rows.NAME: 5.0, rows.ABOUT: 2.5, rows.SOURCE: 1.5}
"""What a word counts for in each field of an entity, where in a fact it counts 1."""
