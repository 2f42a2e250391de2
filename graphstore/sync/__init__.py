"""The mirror: a text copy of the store that people read, edit, commit and sync."""

from graphstore.sync.mirror import Mirror

__all__ = ["Mirror"]
