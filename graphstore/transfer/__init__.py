"""Moving records between files and the tables."""

from typing import NamedTuple


class ImportReport(NamedTuple):
    format: str | None
    """What the file turned out to be, or None if it has no entities to tell by."""
    found: dict[str, int]
    """How many of each thing the file holds, by plural noun."""
    added: dict[str, int]
    """How many of them were new to the store."""
    problems: list[str]
    """The lines that could not be read, and so were left out."""
    warnings: list[str]
