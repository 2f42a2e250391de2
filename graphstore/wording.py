"""Small pieces of English that messages share."""

_PLURALS = {"entity": "entities"}


def count(number: int, noun: str) -> str:
    """As in "1 entity" and "1,200 relations"."""
    return f"{number:,} {noun if number == 1 else _PLURALS.get(noun, noun + 's')}"


def shorten(text: str, characters: int) -> str:
    return text if len(text) <= characters else text[:characters] + "…"
