"""What the first sentence of a fact speaks of, and whether it tells of a change."""

import re
from functools import lru_cache
from typing import NamedTuple

from graphstore.search import languages, text

_EMPTY = {*languages.FUNCTION_WORDS, *languages.LIGHT_WORDS, *languages.CHANGES}
_CHANGE = re.compile(rf"\b(?:{'|'.join(sorted(languages.CHANGES))}|no longer)\b")
_FIRST_SENTENCE = re.compile(r".{0,200}?(?=[.!?]\s|\x1f|\n|$)|.{200}")


class Statement(NamedTuple):
    """What the first sentence of a fact speaks of, without its figures."""

    topic: frozenset[str]
    changed: frozenset[str] | None
    """If it tells of a change: the words before that verb, which name what has changed."""

    @classmethod
    @lru_cache(1024)
    def of(cls, lowered: str) -> "Statement":
        sentence = _FIRST_SENTENCE.findall(lowered.strip()[:300])[0]
        change = _CHANGE.search(sentence)
        return cls(_topic(sentence), change and _topic(sentence[: change.start()]))

    @classmethod
    def of_note(cls, content: str) -> "Statement":
        return cls.of(content[: text.OPENING].lower())

    def restates(self, older: "Statement") -> bool:
        """Whether it says the same but for a figure or a word or two, or more if things changed."""
        shared = len(self.topic & older.topic)
        if self.changed is not None:
            return shared >= max(2, 0.4 * len(self.topic | older.topic))
        return max(len(self.topic), len(older.topic), 1) - shared <= min(shared, 2)

    def updates(self, older: "Statement") -> bool:
        """Whether it is mostly news of a change to what the older one speaks of."""
        shared = len(self.topic & older.topic)
        if self.changed is None or shared < len(self.topic) / 5:
            return False
        if self.changed:
            return len(self.changed & older.topic) >= 0.65 * len(self.changed)
        return shared >= len(older.topic) / 4 > 0


def _topic(sentence: str) -> frozenset[str]:
    words = [word for word in text.words(text.normal(sentence)) if word.text not in _EMPTY]
    return frozenset(text.term(word) for word in words if not word.text[0].isdigit())
