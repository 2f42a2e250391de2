"""What a store hands back: plain, immutable values that hold no connection.

Times are UTC text, as `2026-02-01T09:00:00.000Z`.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from os.path import commonprefix
from pathlib import PurePath
from typing import Any, Literal, NamedTuple, Protocol

from graphstore import times
from graphstore.naming import note_label
from graphstore.wording import shorten


class _NoExtra(Mapping[str, Any]):
    """Empty for good, so that records can share it. A mapping proxy could not be pickled."""

    def __getitem__(self, key: str) -> Any:
        raise KeyError(key)

    def __iter__(self) -> Iterator[str]:
        return iter(())

    def __len__(self) -> int:
        return 0

    def __repr__(self) -> str:
        return "{}"


NO_EXTRA: Mapping[str, Any] = _NoExtra()

NOTE_TYPE = "note"
"""The type of a holder. Other entities may have it too, so it is no test for one."""

CONVERSATION_TYPE = "conversation"

PASSAGE = "passage"
"""The role of a fact that is part of an imported file. Its source is that file and line."""
PASSAGES_TYPE = "passages"
"""The type of an entity that only stands for such a file."""
SUPERSEDED = "superseded"
"""The extra key that has the status of a decision record which no longer stands."""

MENTIONS = "mentions"
"""The type of a relation from a note's entity to one that the note names."""

SUPERSEDES = "supersedes"
"""The type of a relation whose target `consolidate` retires."""


Scope = Literal["project", "private", "personal"]

ELSEWHERE = "elsewhere"
"""The layer of a project's notes that are on other branches. It belongs to the project's scope."""

NO_BRANCH = "none"

ChangeId = int | str
"""A change's number, after its scope if that is not the main store: 14, or private:14."""

OVERRIDES = "overrides"
"""The extra key that lists the notes of other layers that a note supersedes."""
YIELDS_TO = "yields_to"
"""The one that lists its successors in wider scopes, which must not name it."""

PINNED, DONE, EXPIRES, ANCHORS = "pinned", "done", "expiresAt", "anchors"
IMPORTED = "imported"
"""The extra keys that hold a fact's state."""
EXPIRY_KEYS = (EXPIRES, "validUntil")


def expiry_in(extra: Mapping[str, Any]) -> str | None:
    found = [at for key in EXPIRY_KEYS if key in extra and (at := times.found_in(extra[key]))]
    return min(found) if found else None


def has_expired(extra: Mapping[str, Any]) -> bool:
    return (at := expiry_in(extra)) is not None and at <= times.now()


def without_lapsed(extra: Mapping[str, Any]) -> dict[str, Any]:
    """For what is said again: it has not expired after all."""
    lapsed = EXPIRY_KEYS if has_expired(extra) else ()
    return {key: value for key, value in extra.items() if key not in lapsed}


def is_holder(entity_type: str, name: str, note_id: str | None) -> bool:
    """Whether the entity that has a note exists only for it. The view `holders` says the same."""
    return entity_type == NOTE_TYPE and name == note_id


class Observation(NamedTuple):
    """A text, stored once. `ref_count` says how many facts link to it; 0 is an orphan."""

    id: int
    content: str
    ref_count: int
    created_at: str | None
    created_zone: str
    updated_at: str | None
    updated_zone: str | None


class Fact(NamedTuple):
    """One entity's copy of an observation. A note has a `note_id`, and a turn has a `role`."""

    link_id: int
    entity: str
    content: str
    observation_id: int
    created_at: str | None = None
    note_id: str | None = None
    title: str | None = None
    kind: str | None = None
    confidence: float | None = None
    source: str | None = None
    role: str | None = None
    superseded_at: str | None = None
    superseded_by: str | None = None
    transient: bool = False
    tags: tuple[str, ...] = ()
    extra: Mapping[str, Any] = NO_EXTRA
    free_standing: bool = False
    """It is a note about nothing else, so its entity is a holder that is named by its id."""
    layer: str | None = None
    """The name of the layer that has it, unless it is the store's own."""
    outdated: str | None = None
    """Why it may be outdated: something that it names has gone from the project's code."""
    renamed: str | None = None
    """What the files that it names are called now, if they have been renamed."""

    @property
    def id(self) -> str:
        """What to call it when revising, superseding or forgetting it."""
        return self.note_id or (f"{self.layer}:" if self.layer else "") + f"f{self.link_id}"

    @property
    def place(self) -> str | None:
        """What to mark it with: its layer, and its branch if it is on another."""
        branch = self.layer and self.extra.get("branch")
        return f"{self.layer}, branch {branch}" if branch and branch != NO_BRANCH else self.layer

    @property
    def citation(self) -> str | None:
        """What to show beside a passage: its file and line, and whether it still stands."""
        if self.role != PASSAGE:
            return None
        return ", ".join(str(part) for part in (self.source, self.extra.get(SUPERSEDED)) if part)

    @property
    def pinned(self) -> bool:
        """It leads every briefing."""
        return self.extra.get(PINNED) is True

    @property
    def done(self) -> bool:
        """It is a goal that was reached: still recalled, but in no briefing."""
        return self.extra.get(DONE) is True

    @property
    def expires_at(self) -> str | None:
        """From then on, only its id finds it."""
        return expiry_in(self.extra)

    @property
    def expired(self) -> bool:
        return has_expired(self.extra)

    @property
    def caveat(self) -> str | None:
        """What to show before its text, if the code has changed under it."""
        outdated = self.outdated and f"may be outdated: {self.outdated}"
        return "; ".join(filter(None, [outdated, self.renamed])) or None

    @property
    def anchors(self) -> dict[str, list[str]]:
        """The paths that it named when it was written, and those that had its symbols."""
        stored = self.extra.get(ANCHORS)
        listed = stored.items() if isinstance(stored, dict) else ()
        return {path: [*map(str, found)] for path, found in listed if isinstance(found, list)}

    @property
    def overrides(self) -> list[str]:
        """The ids of the notes in other layers that it hides."""
        return self.listed(OVERRIDES)

    def listed(self, key: str) -> list[str]:
        ids = self.extra.get(key)
        return [id for id in ids if isinstance(id, str)] if isinstance(ids, list) else []

    @property
    def about(self) -> str | None:
        """Its entity, unless that only holds it."""
        return None if self.free_standing else self.entity

    @property
    def label(self) -> str:
        """What to show for it where there is room for a few words."""
        return note_label(self.title, self.content)


class Entity(NamedTuple):
    """`facts` holds the current ones in order, and is empty if they were not asked for."""

    id: int
    name: str
    type: str
    definition: str
    definition_source: str | None
    key: str | None
    created_at: str | None
    aliases: tuple[str, ...]
    extra: Mapping[str, Any]
    facts: tuple[Fact, ...] = ()
    note_label: str | None = None
    """If it is only the holder of a note: that note's title or first words."""
    layer: str | None = None

    @property
    def note_id(self) -> str | None:
        """The id of the note that it exists to hold, if it is a holder."""
        return None if self.note_label is None else self.name

    @property
    def label(self) -> str:
        """What to show for it: its name, unless that is only a note's id."""
        return self.note_label or self.name

    @property
    def observations(self) -> list[str]:
        return [fact.content for fact in self.facts]

    @property
    def observation_ids(self) -> list[int]:
        return [fact.observation_id for fact in self.facts]


class Relation(NamedTuple):
    """Read as a sentence: source, type, target. An end may name no entity."""

    id: int
    source: str
    type: str
    target: str
    note_id: str | None = None
    retired_at: str | None = None
    extra: Mapping[str, Any] = NO_EXTRA
    layer: str | None = None

    @property
    def is_derived(self) -> bool:
        """Whether it is here only because a note states it."""
        return self.note_id is not None and not self.extra

    def other_end(self, name: str) -> str:
        return self.target if self.source == name else self.source


class Observed(NamedTuple):
    """What became of each text that was given to an entity."""

    entity: str
    created_entity: bool
    added: list[Fact]
    """Texts that are new to the store."""
    linked: list[Fact]
    """Texts that the store had, and that the entity now holds too, or holds again."""
    existing: list[Fact]
    """Texts that the entity already held."""


class Deleted(NamedTuple):
    """An entity as it was, and the relations that went with it."""

    entity: Entity
    relations: list[Relation]


class Recycled(NamedTuple):
    deleted: list[Observation]
    held: list[Observation]
    """Left alone, because an entity holds them."""
    unknown: list[int]


class Neighbourhood(NamedTuple):
    """`distances` maps each name to its hops from the centre, nearest first, centre included."""

    distances: dict[str, int]
    relations: list[Relation]
    truncated: bool


class Change(NamedTuple):
    """One committed operation, or a snapshot: who, when and what."""

    id: int
    at: str
    zone: str
    actor: str
    operation: str
    subject: str
    undoes: int | None
    snapshot: str | None
    layer: str | None = None
    """The scope that it was made in, unless that is the main store."""

    @property
    def ref(self) -> ChangeId:
        """What to call it when showing or undoing it."""
        return f"{self.layer}:{self.id}" if self.layer else self.id

    @property
    def is_from_files(self) -> bool:
        """It took in an edit or a pull, which may be someone else's work."""
        return (self.actor, self.operation) == ("mirror", "sync")

    @property
    def headline(self) -> str:
        return f"{self.operation} {self.subject}".rstrip()


Thing = Literal["entity", "fact", "observation", "relation", "document", "record", "review"]


class Difference(NamedTuple):
    """One thing at two points in history, in words. None means that it did not exist."""

    what: Thing
    before: str | None
    after: str | None

    def excerpt(self, characters: int) -> "Difference":
        """With long texts cut to this length, from just before where they begin to differ."""
        texts = (self.before, self.after)
        alike = len(commonprefix([text or "" for text in texts]))  # noqa: RUF071
        is_long = any(len(text or "") > characters for text in texts)
        start = alike - characters // 4 if is_long and alike > characters // 2 else 0
        before, after = (
            t and ("…" if start else "") + shorten(t[start:], characters) for t in texts
        )
        return Difference(self.what, before, after)


class Pair(NamedTuple):
    """Two entities that are, or may be, one. `into` is the older, and keeps its name."""

    name: str
    into: str
    reason: str


class Consolidation(NamedTuple):
    merges: list[Pair]
    possible_duplicates: list[Pair]
    """For a person to look at. They are not merged."""
    retired_entities: list[str]
    retired_relations: list[Relation]
    superseded_notes: list[Fact]
    applied: bool = False

    @property
    def changes_anything(self) -> bool:
        return bool(self.merges or self.retired_entities or self.retired_relations)


class ImportedFile(NamedTuple):
    path: str
    kind: str
    """What it turned out to be, in words."""
    found: dict[str, int]


class ImportReport(NamedTuple):
    format: str | None
    """What the file turned out to be, or None if it has no entities to tell by."""
    found: dict[str, int]
    """How many of each thing the file holds, by plural noun."""
    added: dict[str, int]
    """How many of them were new to the store."""
    problems: list[str]
    """The lines and files that could not be read, and so were left out."""
    warnings: list[str]
    files: Sequence[ImportedFile] = ()
    dropped: int = 0
    """The passages and notes of an earlier import that their files no longer have."""
    scope: Scope | None = None
    """Where it all went, unless that is the main store."""


class Info(NamedTuple):
    path: str | None
    reason: str
    """Why this store, and not another."""
    mirror: str | None
    bytes: int
    counts: dict[str, int]
    types: dict[str, int]
    scopes: Mapping[str, Any] = NO_EXTRA
    """The Info of each other scope, by name."""


class Checkup(NamedTuple):
    problems: list[str]
    fixed: list[str]
    secrets: list[str]
    """Places that hold what looks like a credential. `purge` erases one."""


class Purged(NamedTuple):
    rows: int
    images: int
    """Copies in the history and its snapshots."""
    out_of_reach: list[str]
    places: list[str]
    """The first few rows, with a marker where the text was."""
    inside_words: int
    """Rows and images in which it is part of a longer word, and was left."""


Triple = tuple[str, str, str]
"""A relation's source, type and target."""


class Mention(NamedTuple):
    """A known entity, and where a text names it."""

    name: str
    start: int
    end: int


class Extractor(Protocol):
    def extract(self, text: str, mentions: Sequence[Mention], about: str) -> Iterable[Triple]:
        """The relations that a note states.

        `about` is the entity that holds the note. This runs once the note is safely stored.
        """


class LLM(Protocol):
    def complete(self, prompt: str) -> str:
        """The model's answer. This runs outside any transaction."""


compact = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode
"""JSON as columns and files hold it."""


def as_json(value: Any) -> Any:
    """Any record, or whatever holds records, as the dicts and lists that `json.dumps` takes."""
    if isinstance(value, Fact):
        state = {key: getattr(value, key) for key in ("pinned", "done", "expires_at")}
        return {"id": value.id} | {k: as_json(item) for k, item in value._asdict().items()} | state
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return as_json(value._asdict())
    if isinstance(value, Mapping):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if isinstance(value, bytes):
        return value.hex()
    return str(value) if isinstance(value, PurePath) else value
