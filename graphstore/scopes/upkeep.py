"""Looking over every scope, embedding in them and purging from them."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from graphstore.errors import StorageError
from graphstore.graph import checkup
from graphstore.location import private_stores_left_behind
from graphstore.records import Checkup, Info, Purged
from graphstore.scopes.base import ScopesBase
from graphstore.search import Embedded
from graphstore.search.embeddings import BATCH


class ScopedUpkeep(ScopesBase):
    def info(self) -> Info:
        """With `scopes`. One that nothing has been saved in has no file yet, and no counts."""
        found = {
            n: Info(str(p.database), p.reason, None, 0, {}, {}) for n, p in self._places.items()
        }
        with self._reading_layers() as layers:
            for name, db in layers[1:]:
                found[str(name)] = checkup.with_contents(db, found[str(name)])
        return super().info()._replace(scopes=found)

    def files(self) -> dict[str, Path]:
        """The database of each scope that has one."""
        assert self.location
        main = {"project" if self.location.project else "default": self.location.database}
        return main | {scope: self._places[scope].database for scope in self._in_use}

    def doctor(self, *, fix: bool = False) -> Checkup:
        found = super().doctor(fix=fix)
        for scope in self._in_use:
            try:
                checked = self._writer(scope).doctor(fix=fix)
            except StorageError as error:
                checked = Checkup([str(error)], [], [])
            for every, own in zip(found, checked, strict=True):
                every += [f"({scope}) {text}" for text in own]
        if self._root:
            found.problems.extend(
                f"{file} has the private notes of a project folder that is not here. If it was "
                f"renamed to this one, move that file to {self._places['private'].database}."
                for file in private_stores_left_behind(self._root)
            )
        return found

    def purge(self, text: str, *, apply: bool = True, inside_words: bool = False) -> Purged:
        """As in a Store, and from the private and personal scopes too."""
        found = super().purge(text, apply=apply, inside_words=inside_words)
        for scope in self._in_use:
            try:
                own = self._writer(scope).purge(text, apply=apply, inside_words=inside_words)
            except StorageError as error:
                own = Purged(0, 0, [f"the {scope} scope ({error})"], [], 0)
            found = Purged(
                found.rows + own.rows,
                found.images + own.images,
                [
                    *(p for p in own.out_of_reach if p not in found.out_of_reach),
                    *found.out_of_reach,
                ],
                found.places + [f"({scope}) {place}" for place in own.places],
                found.inside_words + own.inside_words,
            )
        return found

    def embed(
        self,
        model: str | None = None,
        *,
        url: str | None = None,
        progress: Callable[[int, int], None] | None = None,
    ) -> Embedded:
        done, added = super().embed(model, url=url, progress=progress), 0
        if "private" in self._in_use:
            with suppress(StorageError):  # A sandbox may forbid it, and words still find them.
                (private := self._writer("private"))._searcher.embeddings.follow(done.model)
                added = private.embed().added
        while more := self.embed_waiting(BATCH):
            added += more
        return done._replace(added=done.added + added, total=done.total + added)

    def embed_off(self) -> None:
        super().embed_off()
        if "private" in self._in_use:
            with suppress(StorageError):
                self._writer("private").embed_off()

    def embed_waiting(self, limit: int = 32) -> int:
        added = super().embed_waiting(limit)
        for scope in self._in_use:
            with suppress(StorageError):  # A sandbox may forbid it, and words still find them.
                added = added or self._embed_in(scope, limit)
        return added
