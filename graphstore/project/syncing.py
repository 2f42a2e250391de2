"""The steps of a sync. They run in one write transaction, whose lock keeps other syncs out."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from graphstore.database import Connection, Database, from_json, scalar, to_json
from graphstore.errors import GraphstoreError, InvalidInput, quote
from graphstore.formats.paths import IN_JSONL, id_of_path
from graphstore.history import erasing, log
from graphstore.location import (
    FORMAT_FILE,
    MIRROR_FILE,
    PROJECT_FOLDER,
    Repository,
    elsewhere_store,
)
from graphstore.naming import note_label
from graphstore.project import (
    applying,
    checkout,
    contents,
    departures,
    disk,
    elsewhere,
    listing,
    writing,
)
from graphstore.project.index import Index, Pages, replaced_by
from graphstore.project.journal import Journal, entry_for, journal_mark
from graphstore.project.reading import Reader
from graphstore.project.staging import stage
from graphstore.secrets import find_secrets_among
from graphstore.sync import state as mirror
from graphstore.transfer.texts import warn_of_secrets
from graphstore.wording import count

_DISCARDS_NAMED = 10


class Sync:
    def __init__(
        self, database: Database, db: Connection, project: Path, repository: Repository | None
    ) -> None:
        self.database = database
        self.db = db
        self.index = Index(db)
        self.project = project
        self.home = project / PROJECT_FOLDER
        self.journal = Journal(project)
        self.failure: Exception | None = None
        """Why a part of the work is left for the next sync."""
        self._repository = repository
        self._writes = not database.read_only
        self._has_erased = False

    def send_out(self) -> None:
        """Write what has changed in the store."""
        if self.stage():
            self._apply()
        self.flush()

    def stage(self, *, everything: bool = False) -> bool:
        """Returns whether the rows must then be made to follow the pages."""
        known = self.index.state()
        if known.staged == known.newest_change and not everything:
            return False
        logged = "SELECT min(id) FROM changes WHERE id > ? AND operation <> 'pruned'"
        is_logged = scalar(self.db, logged, (known.staged,)) == known.staged + 1
        return self._stage(known.staged if is_logged and not everything else None)

    def _stage(self, since: int | None) -> bool:
        index, known = self.index, self.index.state()
        facts = stage(index, since, cache(lambda: checkout.author(self.project)))
        index.update(staged=log.newest_id(self.db))
        entries = {
            id: entry_for(path, page | link.page, None if link.is_free_standing else link.entity)
            for id, link in facts.seen.items()
            for path, page in index.of_fact(id).items()
        }
        gone = facts.gone - entries.keys()
        notes = {link.id: id for id, link in facts.seen.items() if link.note_id}
        touched = [
            (notes[link], touches[-1])
            for link, touches in listing.touches(self.db, notes).items()
            if touches and touches[-1].actor != mirror.ACTOR
        ]
        if self._writes and self.journal.record(
            entries, new=facts.new, branch=known.branch, forgotten=gone, touched=touched, by_us=True
        ):
            # Our own entry is no reason to look at the others again, unless it is about them.
            spoken_of = {id for page in entries.values() if page for id in replaced_by(page)}
            version = self.journal.version()
            if known.journal == journal_mark(version - 1) and (spoken_of | facts.new).isdisjoint(
                from_json(known.elsewhere)
            ):
                index.update(journal=journal_mark(version))
        return facts.must_apply

    def convert(self) -> None:
        """If memory.jsonl is here. Raises InvalidInput if it cannot be read."""
        from graphstore.project import converting

        select = "SELECT trouble FROM project_files WHERE path = ? AND NOT pending"
        for (trouble,) in self.index.rows(select, MIRROR_FILE):
            if trouble:
                raise InvalidInput(f"{MIRROR_FILE} was not converted. {trouble}")
            converting.convert(self.index, self.home)

    def flush(self) -> None:
        if self._writes:
            changed = "SELECT 1 FROM project_files WHERE pending AND path GLOB ?"
            if self.index.rows(changed, f"{IN_JSONL}*"):
                self.convert()
            self.failure = writing.flush(self.index, self.home)

    def take_in(self) -> None:
        """Follow the files, git and the journal."""
        index, known = self.index, self.index.state()
        index.note_purged(self.journal.purged())
        found = disk.scan(self.home)
        if sum(found.values()) == index.sum_of_marks() and not index.is_erasing():
            self.follow_head()
            return
        before = index.rows("SELECT path, fact FROM project_files WHERE fact NOTNULL")
        is_missing = any(path not in found for path, _ in before if not path.startswith(IN_JSONL))
        if self._repository and (is_missing or checkout.is_busy(self._repository)):
            checkout.wait_for_git(self._repository)
            found = disk.scan(self.home)
        position = self.follow_head()
        missing = Reader(index, self.home, found).read()
        gone = self._gone(before, missing)
        digests = dict(index.rows("SELECT path, coalesce(digest, '') FROM project_files"))
        blobs = {path: digests[path] for path in gone}
        causes = departures.causes(self.project, blobs, position, known.head, known.moves)
        discarded = {path: id for path, id in gone.items() if causes[path] != "left"}
        for path in missing - discarded.keys():
            index.drop(path)
        self._apply()
        if discarded:
            self._discard(discarded, causes)
        self.erase_purged()
        self.flush()
        index.update(journal=None)

    def follow_head(self) -> checkout.Position | None:
        """Where it is, if it has moved."""
        if (mark := checkout.mark(self._repository)) == self.index.state().git_mark:
            return None
        if self._repository and self._writes:
            from graphstore.project.setup import exclude_database

            with suppress(OSError):
                exclude_database(self._repository)
        now = checkout.position(self.project)
        self.index.update(
            git_mark=mark, head=now.head, moves=len(now.reflog), branch=now.branch, journal=None
        )
        return now

    def _gone(self, before: list[tuple[str, str]], missing: set[str]) -> dict[str, str]:
        """By path, the ids of the facts that no file has any more."""
        index = self.index
        pages = index.pages("fact NOTNULL")
        now = {page["id"] for path, page in pages.items() if path not in missing}
        lost = {path: id for path, id in before if id not in now and not index.is_purged(id)}
        if self._writes:  # These files are still here, and now give another id.
            self.journal.record(dict.fromkeys(lost[path] for path in lost.keys() - missing))
        arrived = {pages[p].get("text"): p for p in pages.keys() - {path for path, _ in before}}
        gone = {}
        for path in lost.keys() & missing:
            id, moved_to = lost[path], arrived.get(pages[path]["text"])
            if not (moved_to and id == id_of_path(path)):
                gone[path] = id
            elif index.find(f"supersedes {id}"):
                advice = f"To keep it superseded, put `id: {id}` in its front matter."
                mirror.tell(self.db, [f"{moved_to} has moved, and so has a new id. {advice}"])
        return dict(sorted(gone.items()))

    def _discard(self, discarded: dict[str, str], causes: dict[str, departures.Cause]) -> None:
        """In a change of its own, so that undoing it brings back nothing else."""
        index = self.index
        pages: Pages = {}
        for path in discarded:
            pages |= index.pages("path = ?", path)
            index.drop(path)
        if not (change := self._apply()):
            return
        marked = "UPDATE project_facts SET discarded = ? WHERE id = ?"
        self.db.executemany(marked, [(change, id) for id in discarded.values()])
        if self._writes:
            self.journal.record(dict.fromkeys(discarded.values()))
        for cause in ("hand", "stash"):
            labels = [
                f"{discarded[path]} {quote(note_label(page.get('title'), page['text']))}"
                for path, page in pages.items()
                if causes[path] == cause
            ]
            listed = "; ".join(labels[:_DISCARDS_NAMED]) + "; …" * (len(labels) > _DISCARDS_NAMED)
            undo = f"undo change {change} ({mirror.command(self.database, 'undo', change)})"
            way_back = undo if cause == "hand" else "run `git stash pop`"
            said = f"Forgot {count(len(labels), 'note')} whose file is gone: {listed}."
            mirror.tell(self.db, [f"{said} To bring that back, {way_back}."] if labels else [])

    def _apply(self) -> int | None:
        """Returns the change, if there was one."""
        index = self.index
        said = contents.of(index.pages(), index.usable)
        links = dict(index.rows("SELECT id, link_id FROM project_facts WHERE discarded ISNULL"))
        ids = dict(index.rows("SELECT path, fact FROM project_files"))
        with self.database.change("sync", mirror.ACTOR, PROJECT_FOLDER) as db:
            change = self.database.open_change
            applied = applying.apply(db, said, links)
        for fact, link_id in zip(said.facts, applied.links, strict=True):
            for path, id in fact.ids.items():
                if ids[path] != id:
                    db.execute("UPDATE project_files SET fact = ? WHERE path = ?", (id, path))
                if links.get(id) != link_id:
                    index.pair(id, link_id)
        index.update(staged=log.newest_id(db))
        secrets = find_secrets_among(fact.page["text"] for fact in applied.changed)
        mirror.tell(db, warn_of_secrets(secrets))
        if self._writes:
            self.journal.record(
                {
                    id: entry_for(path, fact.page, fact.entity if "about" in fact.page else None)
                    for fact in applied.changed
                    for path, id in fact.ids.items()
                }
            )
        return change.id if change and change.is_kept else None

    def erase_purged(self) -> None:
        """From the history and the journal. Their rows have gone already."""
        index = self.index
        if not index.rows("UPDATE project_purged SET erased = 1 WHERE NOT erased RETURNING 1"):
            return
        ever = index.rows("SELECT id, link_id FROM project_facts")
        doomed = {id: link_id for id, link_id in ever if index.is_purged(id)}
        with self.database.change("erase", mirror.ACTOR) as db:
            was_here = erasing.erase(db, index.is_purged, filter(None, doomed.values()))
        db.executemany("DELETE FROM project_facts WHERE id = ?", zip(doomed))
        db.executemany("DELETE FROM mirror_notices WHERE instr(content, ?)", zip(doomed))
        index.update(staged=log.newest_id(db), journal=None)
        if was_here or doomed:
            index.update(unwiped=1)
        if self._writes:
            held = [entry.id for entry in self.journal.entries() if index.is_purged(entry.id)]
            self.journal.purge(index.purged, [*doomed, *held])
        self._has_erased = True

    def look_elsewhere(self) -> None:
        known, mark = self.index.state(), journal_mark(self.journal.version())
        is_current = known.journal == mark and elsewhere_store(self.project).database.exists()
        if is_current or not self._writes:
            return
        recalled, _ = elsewhere.survey(self.index, self.project, self.journal)
        wiping = self._has_erased or bool(known.unwiped)
        try:
            elsewhere.fill(self.project, recalled, self.database.timeout, wiping=wiping)
        except (OSError, GraphstoreError) as error:
            self.failure = self.failure or error
        else:
            self.index.update(journal=mark, elsewhere=to_json([each.id for each in recalled]))

    def enter_files(self) -> None:
        """From a new database, or one that followed memory.jsonl, perhaps not quite to its end."""
        index = self.index
        index.note_purged(self.journal.purged())
        self.db.execute("UPDATE project_purged SET erased = 0")
        Reader(index, self.home, disk.scan(self.home)).read()
        old = mirror.read(self.database)
        index.update(layout="files")
        self._reset_mirror(None)
        self.db.execute("DELETE FROM mirror_notices WHERE instr(content, '`graphstore upgrade`')")
        if old.path and self._writes:  # If git drops the old file, they are still recalled.
            from graphstore.project.converting import unlisted_notes

            unlisted = unlisted_notes(index)
            self.journal.record(unlisted, new=unlisted, branch=index.state().branch)
        self.follow_head()
        # A missing memory.jsonl deleted nothing, so what it held is written out.
        is_lost = old.path and not index.rows("SELECT 1 FROM project_files WHERE path GLOB '*/*'")
        is_lost = is_lost and not checkout.ask(self.home, "ls-files", FORMAT_FILE)
        self._stage(None if is_lost else old.base_change)
        self._apply()
        self.erase_purged()

    def enter_jsonl(self) -> None:
        index = self.index
        if index.state().layout == "files":  # The mirror will start afresh, from an empty store.
            self.send_out()
            for (path,) in index.rows("SELECT path FROM project_files"):
                index.drop(path)
            self._apply()
            self._reset_mirror(os.path.join(os.pardir, MIRROR_FILE))  # noqa: PTH118
        else:
            mirror.tell(
                self.db,
                [
                    f"This project keeps its memory in one file, {MIRROR_FILE}, which git merges "
                    "badly. One person should run `graphstore upgrade`, and commit the result."
                ],
            )
        index.update(layout="jsonl", journal=None)

    def _reset_mirror(self, path: str | None) -> None:
        fresh = {"base_change": log.newest_id(self.db), "condition": "clean", "core_base": ""}
        mirror.update(self.db, **dict.fromkeys(mirror.State._fields[:-2]) | fresh | {"path": path})
