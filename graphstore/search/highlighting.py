"""Where a text has the words of a query, for showing to a person."""

from graphstore.search import words


def matched_spans(text: str, query: str) -> list[tuple[int, int]]:
    """The start and end of each match, in order and apart. Near spellings count."""
    if not query:
        return []
    from rapidfuzz import fuzz, process

    from graphstore.search.query import telling

    query = words.normal(query)
    terms = {words.term(word) for word in telling(list(words.words(query)), query)}
    starts = tuple(term for term in terms if len(term) >= 4)
    spans: list[tuple[int, int]] = []
    for word in words.words(text):
        term = words.term(word._replace(text=words.normal(word.text)))
        near = len(term) >= 4 and process.extractOne(
            term, starts, scorer=fuzz.ratio, score_cutoff=80
        )
        if term in terms or term.startswith(starts) or near:
            start, end = spans.pop() if spans and spans[-1][1] >= word.start else (word.start, 0)
            spans.append((start, max(end, word.end)))
    return spans
