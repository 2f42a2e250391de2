"""The parts of agent memory that an app can replace."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol


class Mention(NamedTuple):
    """A known entity, and where a text names it."""

    name: str
    start: int
    end: int


class Extractor(Protocol):
    def extract(
        self, text: str, mentions: Sequence[Mention], about: str
    ) -> Iterable[tuple[str, str, str]]:
        """The relations that a note states, as source, type and target.

        `about` is the entity that holds the note. This runs inside the write.
        """


class LLM(Protocol):
    def complete(self, prompt: str) -> str:
        """The model's answer. This runs outside any transaction."""
