"""Opening a store, and the two blocks that every verb runs in."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypeVar, get_args

from graphstore.database import TIMEOUT, Connection, Database, Settings
from graphstore.errors import InvalidInput, StorageError, quote
from graphstore.graph import entities, spelling
from graphstore.graph.layers import Layer, Layers
from graphstore.location import PROJECT_FOLDER, Location
from graphstore.memory.statements import Statements
from graphstore.records import LLM, ChangeId, Extractor, Scope
from graphstore.search import Searcher
from graphstore.search.embeddings import BATCH
from graphstore.secrets import redact
from graphstore.validation import (
    as_names,
    check_choice,
    check_count,
    check_name,
    refuse_secrets,
    without_surrogates,
)
from graphstore.wording import shorten

if TYPE_CHECKING:
    from graphstore.project.following import Project
    from graphstore.search import Embedder, Reranker
    from graphstore.sync import Mirror

_ACTOR_CHARACTERS = 100
_acting_as: ContextVar[str | None] = ContextVar("actor", default=None)
_Recording = tuple[object, list[ChangeId], Callable[[], None]]
_recordings: ContextVar[tuple[_Recording, ...]] = ContextVar("made", default=())
_exact_names: ContextVar[bool] = ContextVar("exact_names", default=False)

T = TypeVar("T")
Source: TypeAlias = "str | os.PathLike[str] | Location | StoreBase"


class StoreBase:
    _tuning = Settings()
    _is_one_graph = False
    """Whether its layers' relations are read with its own."""

    def __init__(
        self,
        path: str | os.PathLike[str] | Location,
        *,
        layers: Iterable[Source] | Mapping[str, Source] = (),
        create: bool = True,
        read_only: bool = False,
        mirror: str | os.PathLike[str] | None = None,
        actor: str = "library",
        allow_secrets: bool = False,
        durable: bool = True,
        timeout: float | None = None,
        embedder: "Embedder | None" = None,
        backlog: int = BATCH,
        reranker: "Reranker | None" = None,
        extractor: Extractor | None = None,
        llm: LLM | None = None,
    ) -> None:
        """Open the store at a path, at what `graphstore.locate()` found, or in ":memory:".

        Args:
            layers: More stores for `search`, `recall`, `context`, `fact` and `chain` to look in,
                nearest first. They are never written. Each is named by its key, or else its file.
            create: Make the file and its folders if they are missing.
            read_only: Refuse every write, and change or create no file.
            mirror: A JSONL file to keep in step with the store.
            actor: Who the change log says made the changes.
            allow_secrets: Store text that looks like a credential instead of refusing it.
            durable: Sync each write to disk. Without it, a power cut can lose the last ones.
            timeout: Seconds to wait for another writer before raising Busy. The default is
                GRAPHSTORE_TIMEOUT, or 120, which outlasts a large import.
            embedder: Turns text into vectors, in place of the model that the store names.
            backlog: About the most waiting texts that a search embeds before it answers.
            reranker: Reorders the best results of each search.
            extractor: Finds relations in notes, in place of the built-in rules.
            llm: Judges likely duplicates in `consolidate`.
        """
        check_count(backlog=backlog)
        self.location = _resolve(path, mirror)
        self._layers = _Mounts(layers, timeout)
        self.read_only = read_only
        self._part_of: tuple[StoreBase, str] | None = None
        """The Scopes that writes through this store, and its name there."""
        self._default_actor = actor
        self._allow_secrets = allow_secrets
        self._llm = llm
        settings = self._tuning._replace(
            timeout=seconds_to_wait(timeout), durable=durable, read_only=read_only
        )
        self._database = _open(self.location, settings, create)
        self._searcher = Searcher(
            self._database,
            self.location,
            embedder=embedder,
            reranker=reranker,
            read_only=read_only,
            backlog=backlog,
        )
        self._statements = Statements(self._database, extractor)
        self._project: Project | None = None
        self._mirror: Mirror | Project | None = None
        if self.location and self.location.project and not mirror:
            from graphstore.project import following

            self._mirror = self._project = following.Project(self._database, self.location)
        elif self.location and self.location.mirror:
            from graphstore import sync

            self._mirror = sync.Mirror(self._database, self.location)

    def close(self) -> None:
        """Write the mirror if it is behind, and release the file."""
        try:
            self._searcher.close()
            if self._mirror:
                self._mirror.close()
        finally:
            self._database.close()
            self._layers.close()

    def __repr__(self) -> str:
        place = str(self.location.database) if self.location else ":memory:"
        return f"Store({place!r}{', read_only=True' if self.read_only else ''})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def transaction(self, operation: str = "transaction") -> Iterator[Self]:
        """Group writes: they commit together or not at all, and are undone as one change."""
        check_name("An operation", operation)
        with self._changing(operation, storing=operation):
            yield self

    @contextmanager
    def acting_as(self, actor: str) -> Iterator[Self]:
        """Log the changes that this thread or task makes inside the block under another name."""
        with _setting(_acting_as, shorten(redact(without_surrogates(actor)), _ACTOR_CHARACTERS)):
            yield self

    @contextmanager
    def recording(self, check: Callable[[], None] = lambda: None) -> Iterator[list[ChangeId]]:
        """A list that gets the id of each change that this thread or task commits in the block.

        `check` is called when a change has got the write lock, and can raise to call it off.
        """
        made: list[ChangeId] = []
        with _setting(_recordings, (*_recordings.get(), (self, made, check))):
            yield made

    @contextmanager
    def exact_names(self) -> Iterator[Self]:
        """Inside the block, a name never stands for an alias or another Unicode form of it.

        Only the store's own relations are read, and no layer's.
        """
        with _setting(_exact_names, True):
            yield self

    @contextmanager
    def reading(self) -> Iterator[Self]:
        """Group reads, so that all of them see the store as it was at the first."""
        self._before_call()
        if not self._database.in_use:
            self._searcher.refresh()
        with self._database.read():
            yield self

    def flush(self) -> None:
        """Bring the mirror up to date now. The database needs no flushing."""
        if self._mirror:
            self._mirror.flush()

    def take_notices(self) -> list[str]:
        """What the user should hear once, such as that an outside edit deleted something."""
        of_mirror = self._mirror.take_notices() if self._mirror else []
        own = self._database.take_notices() + of_mirror + self._statements.take_notices()
        return own + self._layers.take_notices()

    @property
    def _actor(self) -> str:
        return _acting_as.get() or self._default_actor

    @property
    def _is_exact(self) -> bool:
        return _exact_names.get()

    @property
    def _root(self) -> Path | None:
        """The folder of its project, if it is one's."""
        return self.location.project if self.location else None

    @property
    def _files(self) -> "Project | None":
        """The project, if its notes are files. That is known once a call has begun."""
        return None if self._project and self._project.mirror else self._project

    def _before_call(self, *, writing: bool = False) -> None:
        self._database.refresh()
        if self._mirror and not self._database.in_use:
            self._mirror.pull(before_write=writing)
        if not self._database.in_use:
            self._statements.refresh(wait=False)

    def _reading(self) -> AbstractContextManager[Connection]:
        self._before_call()
        return self._database.read()

    @contextmanager
    def _reading_layers(self) -> Iterator[Layers]:
        with self._reading() as db, ExitStack() as reads:
            others = self._layers.current().items()
            opened = (Layer(name, reads.enter_context(s._database.read())) for name, s in others)
            yield Layers([Layer(None, db), *opened])

    @contextmanager
    def _reading_graph(self) -> Iterator[Layers]:
        if self._is_one_graph and not self._is_exact:
            with self._reading_layers() as layers:
                yield layers
        else:
            with self._reading() as db:
                yield Layers([Layer(None, db)])

    def _searched_layers(self) -> dict[str, "StoreBase"]:
        return self._layers.current()

    def _searchers(self) -> dict[str, Searcher]:
        return {name: store._searcher for name, store in self._searched_layers().items()}

    @contextmanager
    def _changing(self, operation: str, *about: str, storing: Any = ()) -> Iterator[Connection]:
        """One logged write. `about` is the name or relation ends, and `storing` any new values."""
        check_name("A name", *about)
        self._check_write(storing)
        self._before_call(writing=True)
        outermost = self._database.open_change is None
        subject = "→".join(map(quote, about))
        whole, scope = self._part_of or (self, None)
        recordings = [(made, check) for store, made, check in _recordings.get() if store is whole]
        with self._database.change(operation, self._actor, subject) as db:
            for _, check in recordings if outermost else ():
                check()
            change = self._database.open_change
            yield db
            self._statements.catch_up(db)
            if outermost:
                self._searcher.catch_up(db)
        for made, _ in recordings:
            if change and change.is_kept:
                made.append(f"{scope}:{change.id}" if scope else change.id)
        if outermost:
            self._statements.after_commit()
        if outermost and self._mirror:
            self._mirror.changed()

    def _mention(self, name: str) -> None:
        """Add to the subject of the open change a name that was not known at its start."""
        if change := self._database.open_change:
            change.mention(quote(name))

    def _types(self, db: Connection, table: str, types: Iterable[str] | None) -> list[str] | None:
        """The stored types of a table that a caller's types stand for."""
        given = None if types is None else as_names("types", types)
        return spelling.stored_types(db, table, given) if given and not self._is_exact else given

    def _meant(self, db: Connection, name: str, *, aliases: bool = True) -> str:
        """The stored name that a caller's name stands for."""
        check_name("A name", name)
        return name if self._is_exact else spelling.stored_name(db, name, aliases=aliases)

    def _meant_in(self, layers: Layers, name: str) -> str:
        check_name("A name", name)
        return name if self._is_exact else layers.entity_name(name)

    def _all_meant(self, db: Connection, names: Iterable[str] | None) -> list[str] | None:
        """The names, and those that they stand for."""
        given = None if names is None else as_names("names", names)
        if given is None or self._is_exact:
            return given
        return [*given, *(self._meant(db, name) for name in entities.absent(db, given))]

    def _existing(self, db: Connection, name: str) -> str:
        """The same, for an entity that must exist."""
        entities.require(db, name := self._meant(db, name))
        return name

    def _check_write(self, storing: Any = ()) -> None:
        self._require_writable()
        if not self._allow_secrets:
            refuse_secrets(storing)

    def _require_main_scope(self, scope: Scope | None) -> None:
        check_choice("scope", scope, get_args(Scope))
        if scope not in (None, "project"):
            raise InvalidInput(
                f"Nothing was saved: this store was opened by itself, and has no {scope} scope."
            )

    def _require_no_transaction(self, verb: str) -> None:
        if self._database.in_use:
            raise InvalidInput(f"`{verb}` cannot be part of a transaction.")

    def _require_writable(self) -> None:
        if self.read_only:
            raise InvalidInput("This store was opened read-only.")


class _Mounts:
    """A store's layers. A path must exist, but a Location that nobody typed may come and go."""

    def __init__(
        self, given: Iterable[Source] | Mapping[str, Source], timeout: float | None
    ) -> None:
        kinds = (str, os.PathLike, Location, StoreBase)
        is_many = isinstance(given, Iterable) and not isinstance(given, kinds)
        sources = list(given.values() if isinstance(given, Mapping) else given) if is_many else []
        if not (is_many and all(isinstance(source, kinds) for source in sources)):
            raise InvalidInput("layers must be a list of stores, or a dict of them by name.")
        pairs = list(given.items() if isinstance(given, Mapping) else map(_with_name, sources))
        check_name("A layer's name", *(name for name, _ in pairs))
        self.sources = dict(pairs)
        if len(self.sources) < len(pairs) or "" in self.sources:
            raise InvalidInput("Each layer needs a name of its own; give layers as a dict.")
        self._timeout = timeout
        self._opened: dict[Source, StoreBase] = {}
        self._opening = Lock()
        self._troubles: dict[str, str] = {}
        self._closing = ExitStack()
        with ExitStack() as failing:
            failing.callback(self.close)
            for name in [name for name, source in pairs if not _is_optional(source)]:
                self._open(name)
            failing.pop_all()

    def current(self) -> dict[str, StoreBase]:
        """Those that there are, ready to be read."""
        found = {}
        for name, source in self.sources.items():
            if isinstance(source, Location) and _is_optional(source) and not source.exists:
                continue
            try:
                (store := self._open(name))._before_call()
                found[name] = store
            except StorageError as error:
                if not _is_optional(source):
                    raise
                self._troubles[name] = f"The {name} memory was left out. {error}"
        return found

    def take_notices(self) -> list[str]:
        troubles, self._troubles = self._troubles, {}
        return list(troubles.values())

    def close(self) -> None:
        self._closing.close()

    def _open(self, name: str) -> StoreBase:
        if isinstance(source := self.sources[name], StoreBase):
            return source
        with self._opening:
            if source not in self._opened:
                store = StoreBase(source, read_only=True, timeout=self._timeout)
                self._opened[source] = self._closing.enter_context(store)
            return self._opened[source]


def _with_name(source: Source) -> tuple[str, Source]:
    location = source.location if isinstance(source, StoreBase) else _resolve(source, None)
    return ((location.project or location.database).stem if location else "memory"), source


def _is_optional(source: Source) -> bool:
    return isinstance(source, Location) and not source.named


@contextmanager
def _setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def _resolve(
    path: str | os.PathLike[str] | Location, mirror: str | os.PathLike[str] | None
) -> Location | None:
    if path == ":memory:":
        if mirror:
            raise InvalidInput("A store in memory cannot have a mirror; give it a path.")
        return None
    if not isinstance(path, Location):
        path = Location(Path(path).expanduser(), "named by the program", named=True)
    return path._replace(mirror=Path(mirror).expanduser().absolute()) if mirror else path


def seconds_to_wait(timeout: float | None) -> float:
    try:
        return float(os.getenv("GRAPHSTORE_TIMEOUT") or TIMEOUT) if timeout is None else timeout
    except ValueError:
        raise InvalidInput("GRAPHSTORE_TIMEOUT must be a number of seconds.") from None


def _open(location: Location | None, settings: Settings, create: bool) -> Database:
    if not location:
        return Database(None, settings)
    # Connections open later, perhaps after the program has changed its working folder.
    file = Path(os.path.realpath(location.database))
    if PROJECT_FOLDER in location.database.parts[-3:] and location.database.is_symlink():
        # Anyone could have committed it.
        raise StorageError(f"{location.database} is a symbolic link; delete it.")
    has_mirror = location.mirror and os.path.exists(location.mirror)  # noqa: PTH110
    if settings.read_only and create and (has_mirror or not location.named):
        return Database(file, settings)  # Until the file is made, it is read as an empty one.
    prepare = partial(_prepare, file, location, create and not settings.read_only)
    return Database(file, settings._replace(prepare=prepare))


def _prepare(file: Path, location: Location, create: bool) -> None:
    try:
        if file.exists():
            return
        if not create:
            raise StorageError(f"There is no store at {location.database}.")
        if location.project and not location.project.exists():
            raise StorageError(f"The project {location.project} has been deleted or moved.")
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError):
            file.touch(mode=0o600, exist_ok=False)
    except OSError as error:
        raise StorageError(f"Cannot use the folder of {file}: {error.strerror}.") from error
