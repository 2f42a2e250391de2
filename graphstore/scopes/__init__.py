"""A store with the user's private and personal memory beside it, each in a file of its own.

Reads see them all as layers. A write goes to one, and no text passes to a wider one unasked.
"""

from typing import Any

from graphstore.location import Location
from graphstore.scopes.files import ScopedFiles
from graphstore.scopes.moving import ScopedMoves
from graphstore.scopes.sessions import ScopedSessions
from graphstore.scopes.upkeep import ScopedUpkeep
from graphstore.store import Store
from graphstore.store.layered import LayeredEntities


class Scopes(ScopedFiles, ScopedSessions, ScopedMoves, ScopedUpkeep, LayeredEntities):
    """A Store whose `remember` and `revise` take a `scope`: project, private or personal."""


def open_memory(location: Location, **options: Any) -> Store:
    """With its scopes, unless the user named this one store."""
    return (Scopes if location.is_found else Store)(location, **options)
