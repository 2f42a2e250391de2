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
from graphstore.memory.briefing import Briefing
from graphstore.memory.slots import LLM, Extractor, Mention
from graphstore.records import (
    Change,
    Deleted,
    Difference,
    Entity,
    Fact,
    Neighbourhood,
    Observation,
    Observed,
    Recycled,
    Relation,
)
from graphstore.search import Embedded, Embedder, EntityHit, FactHit, Found, Reranker, SearchResult
from graphstore.store import Store
from graphstore.store.notes import Remembered
from graphstore.version import __version__

__all__ = [
    "LLM",
    "Briefing",
    "Busy",
    "Change",
    "Conflict",
    "Deleted",
    "Difference",
    "Embedded",
    "Embedder",
    "Entity",
    "EntityHit",
    "Extractor",
    "Fact",
    "FactHit",
    "Found",
    "GraphstoreError",
    "InvalidInput",
    "LimitExceeded",
    "Location",
    "Mention",
    "Neighbourhood",
    "NotFound",
    "Observation",
    "Observed",
    "Recycled",
    "Relation",
    "Remembered",
    "Reranker",
    "SearchResult",
    "SecretRefused",
    "StorageError",
    "Store",
    "UnknownEntity",
    "__version__",
    "locate",
]
