"""What an application can plug into search."""

from collections.abc import Iterable
from typing import Protocol


class Embedder(Protocol):
    """Turns texts into vectors. The store records the `name`, and never mixes two models."""

    @property
    def name(self) -> str: ...

    def embed(self, texts: list[str], /) -> Iterable[Iterable[float]]:
        """One vector for each text, all of one length."""


class Reranker(Protocol):
    """Takes a second look at the best facts of a search."""

    def rerank(self, query: str, texts: list[str], /) -> Iterable[float]:
        """One score for each text, on any scale. Higher is better."""
