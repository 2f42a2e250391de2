"""Memory for AI agents and their people: a knowledge graph in one SQLite file."""

from graphstore.errors import (
    Busy,
    Conflict,
    GraphstoreError,
    InvalidInput,
    LimitExceeded,
    NotFound,
    SecretRefused,
    StorageError,
    UnknownEntity,
)
from graphstore.location import Location, locate
from graphstore.records import (
    Change,
    Deleted,
    Entity,
    Fact,
    Neighbourhood,
    Observation,
    Observed,
    Recycled,
    Relation,
)
from graphstore.store import Store
from graphstore.version import __version__

__all__ = [
    "Busy",
    "Change",
    "Conflict",
    "Deleted",
    "Entity",
    "Fact",
    "GraphstoreError",
    "InvalidInput",
    "LimitExceeded",
    "Location",
    "Neighbourhood",
    "NotFound",
    "Observation",
    "Observed",
    "Recycled",
    "Relation",
    "SecretRefused",
    "StorageError",
    "Store",
    "UnknownEntity",
    "__version__",
    "locate",
]
