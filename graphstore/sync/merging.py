"""The three-way merge: what turned the base into their version is done to the store as well.

Entities match by name, facts by entity and text, and relations by their three parts. Ids are
never compared, since each side hands out its own.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from graphstore import times
from graphstore.database import Connection, scalar, to_json
from graphstore.errors import quote
from graphstore.formats.records import PLAIN, EntityRecord, Held, Record
from graphstore.graph import documents, entities, facts
from graphstore.secrets import find_secrets
from graphstore.sync import merging_facts
from graphstore.sync.versions import FIELDS, Version
from graphstore.transfer.loading import load
from graphstore.transfer.texts import keep_both, lost_lines, warn_of_secrets

_TRIPLE = "(source, type, target) = (?, ?, ?)"


class Outcome(NamedTuple):
    removed: list[str]
    """Each thing that the store had and has no more, in words."""
    warnings: list[str]


def merge(db: Connection, base: Version, theirs: Version, *, deleting: bool = True) -> Outcome:
    """Without `deleting`, what their version lacks is left alone."""
    merger = _Merger(db, base, theirs)
    extracted = merger.current_extracted_relations()
    if deleting:
        merger.remove()
    merger.update_entities()
    changed = [(name, base.facts.get(name, {}), theirs.facts[name]) for name in merger.changed]
    for each in changed:
        merging_facts.release_note_ids(db, *each)
    warnings = load(db, merger.additions(), undated=times.now()).warnings
    for each in changed:
        merging_facts.update(db, *each)
    merger.update_relations(extracted)
    merger.update_documents(deleting=deleting)
    warnings += warn_of_secrets(merger.secrets)
    if deleting:
        merger.remove_observations()
    return Outcome(merger.removed, theirs.findings.warnings + warnings)


def _fields(entity: EntityRecord) -> list[Any]:
    return [getattr(entity, field) for field in FIELDS]


class _Merger:
    def __init__(self, db: Connection, base: Version, theirs: Version) -> None:
        self._db = db
        self._base = base
        self._theirs = theirs
        self.removed: list[str] = []
        self.secrets: set[str] = set()
        self.changed = [name for name in theirs.entities if self._differs(name)]

    def _differs(self, name: str) -> bool:
        old, new = self._base.entities.get(name), self._theirs.entities[name]
        return (
            old is None
            or (old != new and _fields(old) != _fields(new))
            or [*self._base.facts[name].items()] != [*self._theirs.facts[name].items()]
        )

    def remove(self) -> None:
        db, base, theirs = self._db, self._base, self._theirs
        self.removed += merging_facts.reword(db, base, theirs, self.changed)
        for name in self.changed:
            self.removed += merging_facts.remove(
                db, name, base.facts.get(name, {}), theirs.facts[name]
            )
        for triple in (each for each in base.relations if each not in theirs.relations):
            if db.execute(f"DELETE FROM relations WHERE {_TRIPLE} RETURNING 1", triple).fetchall():
                self.removed.append(f"the relation {' '.join(map(quote, triple))}")
        for name in (each for each in base.entities if each not in theirs.entities):
            gone = merging_facts.remove(db, name, base.facts[name], {})
            self.removed += [f"the entity {quote(name)}"] if self._remove_entity(name) else gone
        for body in (each for each in base.foreign if each not in theirs.foreign):
            if db.execute(
                "DELETE FROM foreign_records WHERE body = ? RETURNING 1", (body,)
            ).fetchall():
                self.removed.append(f"the record {quote(body)}")

    def _remove_entity(self, name: str) -> bool:
        """Unless we have added to it. Its relations go only if their own lines went."""
        db, definition = self._db, self._base.entities[name].definition
        untouched = """
            SELECT 1 FROM entities WHERE name = :name AND :definition IN ('', definition)
            AND NOT EXISTS (SELECT 1 FROM facts WHERE entity_id = entities.id)
        """
        if not scalar(db, untouched, {"name": name, "definition": definition}):
            return False
        kept = db.execute(
            "SELECT * FROM relations WHERE source = ?1 OR target = ?1", (name,)
        ).fetchall()
        db.execute("DELETE FROM entities WHERE name = ?", (name,))
        for row in kept:
            db.execute(f"INSERT INTO relations VALUES ({','.join('?' * len(row))})", row)
        return True

    def remove_observations(self) -> None:
        """In MemFS's format an observation has a line of its own, and goes when that does."""
        if (self._theirs.findings.format or self._base.findings.format) != "memfs":
            return
        held = {key.text for each in self._base.facts.values() for key in each}
        for text in (each for each in self._base.by_text if each not in self._theirs.by_text):
            orphaned = "DELETE FROM observations WHERE content = ? AND +ref_count = 0 RETURNING 1"
            if self._db.execute(orphaned, (text,)).fetchall() and text not in held:
                self.removed.append(f"the orphan {quote(text)}")

    def update_entities(self) -> None:
        """Their edit of a field wins. If we changed the definition too, ours stays as a fact."""
        for name in self.changed:
            select = f"SELECT {', '.join(FIELDS)} FROM entities WHERE name = ?"
            if not (stored := self._db.execute(select, (name,)).get):
                continue
            was = _fields(self._base.entities.get(name) or EntityRecord(name))
            now = _fields(self._theirs.entities[name])
            for field, old, new, ours in zip(FIELDS, was, now, stored, strict=True):
                if new not in (old, ours):
                    self._set(name, field, new, ours, disputed=ours != old)

    def _set(self, name: str, field: str, new: Any, ours: Any, *, disputed: bool) -> None:
        if field == "key":
            self._db.execute("UPDATE entities SET key = NULL WHERE key = ?", (new,))
        self._db.execute(f"UPDATE entities SET {field} = ? WHERE name = ?", (new, name))
        self.secrets.update(find_secrets(new or ""))
        if ours and disputed and field == "definition":
            facts.add(self._db, name, [ours])
        elif ours:
            what = field.replace("_", " ")
            self.removed.append(f"the earlier {what} of {quote(name)}, {quote(ours)}")

    def additions(self) -> list[Record]:
        base, theirs = self._base, self._theirs
        added = list(self._added_entities())
        wanted = {item for entity in added for item in entity.held}
        observations = [
            each
            for each in theirs.observations.values()
            if theirs.by_text[each.content] is each
            and (each.id in wanted or each.content not in base.by_text)
        ]
        return [
            *added,
            *observations,
            *(each for triple, each in theirs.relations.items() if triple not in base.relations),
            *(each for body, each in theirs.foreign.items() if body not in base.foreign),
        ]

    def _added_entities(self) -> Iterator[EntityRecord]:
        """If we deleted an entity that they added to, it comes back with just their additions."""
        for name in self.changed:
            entity, before = self._theirs.entities[name], self._base.facts.get(name, {})
            listed = self._theirs.facts[name]
            # The loader tells repeated turns apart by counting, so it needs the earlier ones too.
            new = {key[:3] for key in listed if key not in before}
            given = [(key.text, details) for key, details in listed.items() if key[:3] in new]
            old = self._base.entities.get(name)
            if entities.exists(self._db, name):
                entity = EntityRecord(name)
            elif old and not given and _fields(entity) == _fields(old):
                continue
            yield entity._replace(
                held=[self._held(text) for text, _ in given],
                details={i: details for i, (_, details) in enumerate(given) if details != PLAIN},
            )

    def _held(self, text: str) -> Held:
        observation = self._theirs.by_text.get(text)
        return observation.id if observation else text

    def current_extracted_relations(self) -> list[int]:
        current = "SELECT id FROM relations WHERE note_id IS NOT NULL AND retired_at IS NULL"
        return [row[0] for row in self._db.execute(current)]

    def update_relations(self, extracted: list[int]) -> None:
        # A note that was reworded or moved was deleted on the way, which retired its relations.
        self._db.execute(
            """
            UPDATE relations SET retired_at = NULL
            WHERE id IN (SELECT value FROM json_each(?)) AND retired_at IS NOT NULL
              AND EXISTS (SELECT 1 FROM facts WHERE note_id = relations.note_id)
            """,
            (to_json(extracted),),
        )
        for triple, new in self._theirs.relations.items():
            old = self._base.relations.get(triple)
            for field in ("note_id", "retired_at", "extra") if old != new else ():
                value = getattr(new, field)
                if getattr(old, field) != value if old else field == "retired_at" and not value:
                    self._db.execute(
                        f"UPDATE relations SET {field} = ?4 WHERE (source, type, target) = "
                        f"(?1, ?2, ?3) AND {field} IS NOT ?4",
                        (*triple, value),
                    )

    def update_documents(self, *, deleting: bool) -> None:
        base, theirs = self._base.documents, self._theirs.documents
        for name in (base | theirs) if deleting else theirs:
            old = documents.read(self._db, name)
            new = keep_both(theirs.get(name, ""), old, base.get(name, ""))
            documents.write(self._db, name, new)
            self.removed += lost_lines(old, new)
            self.secrets.update(find_secrets(new) if new != old else ())
