-- The knowledge graph, and the rules that keep it whole.
--
-- The rules are triggers, so that they hold for anyone who opens the file. They must
-- be right in stock SQLite 3.40, with foreign_keys and recursive_triggers on or off.
--
-- Times are UTC, as 2026-02-01T09:00:00.000Z, and so sort as text. Two columns recur:
--   extra     JSON object: keys that came with the row and that we do not model.
--   spelling  JSON: how an imported file wrote the row, where we would write it
--             another way (absent keys, time formats). Only export reads it.
-- Every id is AUTOINCREMENT: it is never used again, so a remembered id cannot come to
-- mean something else, and undo can put a row back in its place.
-- CROSS JOIN makes a look-up start from the text, so that it costs the same in an entity
-- of ten facts and in one of 100,000.

CREATE TABLE entities (
    -- One row: something that we know things about.
    id                INTEGER PRIMARY KEY AUTOINCREMENT,
    name              TEXT NOT NULL UNIQUE,  -- Matched exactly, letter case included.
    type              TEXT NOT NULL DEFAULT '',
    definition        TEXT NOT NULL DEFAULT '',
    definition_source TEXT,
    key               TEXT,  -- Its id in another system.
    aliases           TEXT CHECK (json_type(aliases) = 'array'),
    created_at        TEXT DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
    extra             TEXT CHECK (json_type(extra) = 'object'),
    spelling          TEXT CHECK (spelling IS NULL OR json_valid(spelling))
) STRICT;
CREATE UNIQUE INDEX entities_by_key ON entities (key) WHERE key IS NOT NULL;
CREATE INDEX entities_by_type ON entities (type);
-- These find an entity by a name that is spelt another way, or mistyped.
CREATE INDEX entities_by_ending ON entities (substr(name, -3), length(name));
CREATE INDEX entities_by_plain_name
    ON entities (lower(replace(replace(replace(name, ' ', ''), '_', ''), '-', '')));
CREATE INDEX entities_with_aliases ON entities (id) WHERE aliases IS NOT NULL;

CREATE TABLE observations (
    -- One row: a text, stored once however many entities hold it. Sharing is by
    -- look-up, not by constraint, because edits can leave two ids with one text.
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    ref_count    INTEGER NOT NULL DEFAULT 0,  -- Its links, kept by triggers. 0 is an orphan.
    created_at   TEXT DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
    created_zone TEXT NOT NULL DEFAULT 'UTC',  -- The IANA time zone of the writer.
    updated_at   TEXT,
    updated_zone TEXT,
    place        INTEGER,  -- Sorts in place of the id, if a file listed ids out of order.
    extra        TEXT CHECK (json_type(extra) = 'object'),
    spelling     TEXT CHECK (spelling IS NULL OR json_valid(spelling)),
    content      TEXT NOT NULL  -- Last, so that other columns are read without it.
) STRICT;
CREATE INDEX observations_by_content ON observations (content);
CREATE INDEX observations_orphaned ON observations (id) WHERE ref_count = 0;

CREATE TABLE links (
    -- One row, a fact: this entity holds this observation. Whatever is true only of
    -- this copy is here, so changing it never changes what another entity holds.
    id             INTEGER PRIMARY KEY AUTOINCREMENT,
    entity_id      INTEGER NOT NULL REFERENCES entities (id),
    observation_id INTEGER NOT NULL REFERENCES observations (id),
    position       INTEGER NOT NULL,  -- Order within the entity. Gaps are fine.
    created_at     TEXT DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
    note_id        TEXT,  -- Makes the fact a note. Random, to survive imports and merges.
    title          TEXT,
    kind           TEXT,  -- decision, constraint, goal, preference, reference, summary, note
    tags           TEXT CHECK (json_type(tags) = 'array'),
    confidence     REAL CHECK (confidence BETWEEN 0 AND 1),
    source         TEXT,
    transient      INTEGER NOT NULL DEFAULT 0 CHECK (transient IN (0, 1)),  -- Not recalled.
    role           TEXT,  -- Makes the fact a turn in a conversation. Only turns repeat.
    superseded_at  TEXT,  -- NULL while the fact is current.
    superseded_by  TEXT,  -- The note_id of what replaced it.
    extra          TEXT CHECK (json_type(extra) = 'object')
) STRICT;
CREATE INDEX links_by_entity ON links (entity_id, position);
CREATE INDEX links_by_observation ON links (observation_id, entity_id);
CREATE UNIQUE INDEX links_by_note ON links (note_id) WHERE note_id IS NOT NULL;
CREATE INDEX links_by_kind ON links (kind) WHERE note_id IS NOT NULL;
CREATE INDEX links_superseded ON links (entity_id) WHERE superseded_at IS NOT NULL;
CREATE INDEX links_by_successor ON links (superseded_by) WHERE superseded_by IS NOT NULL;

CREATE TABLE relations (
    -- One row: source, type, target, read as a sentence. The ends are names, not ids,
    -- because an end may name an entity that does not exist.
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    source     TEXT NOT NULL,
    type       TEXT NOT NULL,
    target     TEXT NOT NULL,
    note_id    TEXT,  -- The note that it was extracted from, and is retired with.
    retired_at TEXT,  -- NULL while the relation is current.
    extra      TEXT CHECK (json_type(extra) = 'object'),
    spelling   TEXT CHECK (spelling IS NULL OR json_valid(spelling)),
    UNIQUE (source, target, type)
) STRICT;
CREATE INDEX relations_by_target ON relations (target);
CREATE INDEX relations_by_note ON relations (note_id) WHERE note_id IS NOT NULL;

CREATE TABLE documents (
    -- One row: a Markdown text that belongs to no entity. Core memory is named core.
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    name    TEXT NOT NULL UNIQUE,
    content TEXT NOT NULL
) STRICT;

CREATE TABLE foreign_records (
    -- One row: an imported record of a kind that we do not model, kept for export.
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    body     TEXT NOT NULL CHECK (json_valid(body)),
    spelling TEXT CHECK (spelling IS NULL OR json_valid(spelling))
) STRICT;


-- The two public views ---------------------------------------------------------------

CREATE VIEW facts AS
    -- What each entity currently holds. INSERT links a text, UPDATE is copy-on-write
    -- and DELETE unlinks. Datasette needs the column named rowid to search a view.
    SELECT entities.name AS entity, observations.content, links.observation_id,
           links.created_at, observations.updated_at,
           links.note_id, links.title, links.kind, links.tags, links.confidence,
           links.source, links.transient, links.role, links.extra,
           links.entity_id, links.position, links.id AS rowid
    FROM links
    JOIN entities ON entities.id = links.entity_id
    JOIN observations ON observations.id = links.observation_id
    WHERE links.superseded_at IS NULL;

CREATE VIEW orphans AS
    -- Observations that nothing links to. DELETE recycles them.
    SELECT id, content, created_at, updated_at FROM observations WHERE ref_count = 0;

CREATE TRIGGER facts_insert INSTEAD OF INSERT ON facts
BEGIN
    SELECT RAISE(ABORT, 'no entity has that name: insert it into entities first')
    WHERE NOT EXISTS (SELECT 1 FROM entities WHERE name = new.entity);

    SELECT RAISE(ABORT, 'a fact needs its content; to link by id, insert into links')
    WHERE new.content IS NULL;

    INSERT INTO observations (content, created_zone)
    SELECT new.content, (SELECT zone FROM current_change)
    WHERE NOT EXISTS (SELECT 1 FROM observations WHERE content = new.content);

    -- Saying a superseded thing again revives it.
    UPDATE links SET superseded_at = NULL, superseded_by = NULL
    WHERE superseded_at IS NOT NULL AND new.role IS NULL AND id IN (
        SELECT links.id FROM observations CROSS JOIN links
        ON observation_id = observations.id
        AND entity_id = (SELECT id FROM entities WHERE name = new.entity)
        WHERE content = new.content);

    INSERT INTO links (entity_id, observation_id, position, created_at, note_id, title,
                       kind, tags, confidence, source, transient, role, extra)
    SELECT entities.id,
           (SELECT min(id) FROM observations WHERE content = new.content),
           (SELECT coalesce(max(position), 0) + 1 FROM links WHERE entity_id = entities.id),
           coalesce(new.created_at, strftime('%Y-%m-%dT%H:%M:%fZ')), new.note_id, new.title,
           new.kind, new.tags, new.confidence, new.source, coalesce(new.transient, 0),
           new.role, new.extra
    FROM entities
    WHERE name = new.entity AND (new.role IS NOT NULL OR NOT EXISTS (
        SELECT 1 FROM observations CROSS JOIN links
        ON observation_id = observations.id AND entity_id = entities.id
        WHERE content = new.content));
END;

CREATE TRIGGER facts_update INSTEAD OF UPDATE ON facts
BEGIN
    SELECT RAISE(ABORT, 'that column is fixed: delete the fact and insert another')
    WHERE (new.entity, new.entity_id, new.observation_id, new.rowid, new.updated_at)
        IS NOT (old.entity, old.entity_id, old.observation_id, old.rowid, old.updated_at);

    SELECT RAISE(ABORT, 'a fact needs its content') WHERE new.content IS NULL;

    UPDATE links
    SET (position, created_at, note_id, title, kind, tags, confidence, source, transient,
         role, extra)
      = (new.position, new.created_at, new.note_id, new.title, new.kind, new.tags,
         new.confidence, new.source, new.transient, new.role, new.extra)
    WHERE id = old.rowid
      AND (position, created_at, note_id, title, kind, tags, confidence, source, transient,
           role, extra)
        IS NOT (new.position, new.created_at, new.note_id, new.title, new.kind, new.tags,
                new.confidence, new.source, new.transient, new.role, new.extra);

    -- Copy-on-write, in three cases. If the entity has the new text already, this fact
    -- folds into that one.
    INSERT INTO facts (entity, content)
    SELECT old.entity, new.content
    WHERE new.content <> old.content AND new.role IS NULL AND EXISTS (
        SELECT 1 FROM observations CROSS JOIN links
        ON observation_id = observations.id AND entity_id = old.entity_id
        WHERE content = new.content);

    DELETE FROM links
    WHERE id = old.rowid AND new.content <> old.content AND new.role IS NULL AND EXISTS (
        SELECT 1 FROM observations CROSS JOIN links AS twin
        ON twin.observation_id = observations.id AND twin.entity_id = old.entity_id
        WHERE content = new.content);

    -- The only holder edits in place.
    UPDATE observations SET content = new.content
    WHERE id = (SELECT observation_id FROM links WHERE id = old.rowid)
      AND ref_count = 1 AND content <> new.content;

    -- Otherwise this entity gets a copy, and the other holders keep the original.
    INSERT INTO observations (content, created_at, created_zone, updated_at, updated_zone)
    SELECT new.content, created_at, created_zone,
           strftime('%Y-%m-%dT%H:%M:%fZ'), (SELECT zone FROM current_change)
    FROM observations
    WHERE id = (SELECT observation_id FROM links WHERE id = old.rowid)
      AND content <> new.content;

    UPDATE links SET observation_id = (SELECT max(id) FROM observations)
    WHERE id = old.rowid
      AND (SELECT content FROM observations WHERE id = links.observation_id) <> new.content;
END;

CREATE TRIGGER facts_delete INSTEAD OF DELETE ON facts
BEGIN
    DELETE FROM links WHERE id = old.rowid;
END;

CREATE TRIGGER orphans_delete INSTEAD OF DELETE ON orphans
BEGIN
    DELETE FROM observations WHERE id = old.id;
END;


-- Reference counts -------------------------------------------------------------------

CREATE TRIGGER count_link AFTER INSERT ON links
BEGIN
    UPDATE observations SET ref_count = ref_count + 1 WHERE id = new.observation_id;
END;

CREATE TRIGGER count_unlink AFTER DELETE ON links
BEGIN
    UPDATE observations SET ref_count = ref_count - 1 WHERE id = old.observation_id;
END;

CREATE TRIGGER count_relink AFTER UPDATE OF observation_id ON links
BEGIN
    UPDATE observations SET ref_count = ref_count - 1 WHERE id = old.observation_id;
    UPDATE observations SET ref_count = ref_count + 1 WHERE id = new.observation_id;
END;


-- Cascades. They rest while undo puts rows back, since it has the image of each row. -----

CREATE TRIGGER cascade_entity_delete BEFORE DELETE ON entities
WHEN NOT (SELECT restoring FROM current_change)
BEGIN
    DELETE FROM links WHERE entity_id = old.id;
    DELETE FROM relations WHERE source = old.name OR target = old.name;
END;

CREATE TRIGGER cascade_observation_delete BEFORE DELETE ON observations
WHEN NOT (SELECT restoring FROM current_change)
BEGIN
    DELETE FROM links WHERE observation_id = old.id;
END;

CREATE TRIGGER cascade_rename AFTER UPDATE OF name ON entities
WHEN new.name <> old.name AND NOT (SELECT restoring FROM current_change)
BEGIN
    UPDATE relations SET source = new.name WHERE source = old.name;
    UPDATE relations SET target = new.name WHERE target = old.name;
END;

CREATE TRIGGER fold_twin_relation BEFORE UPDATE OF source, type, target ON relations
BEGIN
    -- A moved end can land on a relation that is already there. One is kept, and it is
    -- the current one if either is.
    DELETE FROM relations
    WHERE (source, target, type) = (new.source, new.target, new.type) AND id <> old.id
      AND retired_at IS NOT NULL;

    DELETE FROM relations WHERE id = old.id AND EXISTS (
        SELECT 1 FROM relations AS twin
        WHERE (twin.source, twin.target, twin.type) = (new.source, new.target, new.type)
          AND twin.id <> old.id);

    SELECT RAISE(IGNORE) WHERE NOT EXISTS (SELECT 1 FROM relations WHERE id = old.id);
END;

CREATE TRIGGER stamp_edit AFTER UPDATE OF content ON observations
WHEN new.content <> old.content AND new.updated_at IS old.updated_at
 AND NOT (SELECT restoring FROM current_change)
BEGIN
    UPDATE observations
    SET updated_at = strftime('%Y-%m-%dT%H:%M:%fZ'),
        updated_zone = (SELECT zone FROM current_change)
    WHERE id = new.id;
END;

CREATE TRIGGER retire_with_superseded_note AFTER UPDATE OF superseded_at ON links
WHEN new.note_id IS NOT NULL AND new.superseded_at IS NOT old.superseded_at
 AND NOT (SELECT restoring FROM current_change)
BEGIN
    UPDATE relations SET retired_at = new.superseded_at WHERE note_id = new.note_id;
END;

CREATE TRIGGER retire_with_deleted_note AFTER DELETE ON links
WHEN old.note_id IS NOT NULL AND NOT (SELECT restoring FROM current_change)
BEGIN
    UPDATE relations SET retired_at = strftime('%Y-%m-%dT%H:%M:%fZ')
    WHERE note_id = old.note_id AND retired_at IS NULL;
END;


-- Guards. OR REPLACE deletes a row without firing its triggers, which would lose counts
-- and history, so a clash is refused before SQLite can resolve it that way. They also
-- stand in for foreign keys, which the stock shell does not enforce. --------------------

CREATE TRIGGER guard_entity_insert BEFORE INSERT ON entities
WHEN EXISTS (SELECT 1 FROM entities WHERE id = new.id)
  OR EXISTS (SELECT 1 FROM entities WHERE name = new.name)
  OR EXISTS (SELECT 1 FROM entities WHERE key = new.key)
BEGIN
    SELECT RAISE(ABORT, 'an entity with that id, name or key exists');
END;

CREATE TRIGGER guard_entity_update BEFORE UPDATE OF id, name, key ON entities
BEGIN
    SELECT RAISE(ABORT, 'an id cannot change') WHERE new.id <> old.id;
    SELECT RAISE(ABORT, 'an entity with that name or key exists')
    WHERE EXISTS (SELECT 1 FROM entities WHERE name = new.name AND id <> old.id)
       OR EXISTS (SELECT 1 FROM entities WHERE key = new.key AND id <> old.id);
END;

CREATE TRIGGER guard_observation_insert BEFORE INSERT ON observations
WHEN new.ref_count <> 0 OR EXISTS (SELECT 1 FROM observations WHERE id = new.id)
BEGIN
    SELECT RAISE(ABORT, 'a new observation needs an unused id and a ref_count of 0');
END;

CREATE TRIGGER guard_observation_update BEFORE UPDATE OF id ON observations
WHEN new.id <> old.id
BEGIN
    SELECT RAISE(ABORT, 'an id cannot change');
END;

CREATE TRIGGER guard_link_insert BEFORE INSERT ON links
BEGIN
    SELECT RAISE(ABORT, 'a link needs an entity and an observation that exist')
    WHERE NOT EXISTS (SELECT 1 FROM entities WHERE id = new.entity_id)
       OR NOT EXISTS (SELECT 1 FROM observations WHERE id = new.observation_id);

    SELECT RAISE(ABORT, 'that fact exists')
    WHERE EXISTS (SELECT 1 FROM links WHERE id = new.id)
       OR EXISTS (SELECT 1 FROM links WHERE note_id = new.note_id)
       OR new.role IS NULL AND EXISTS (
           SELECT 1 FROM links
           WHERE observation_id = new.observation_id AND entity_id = new.entity_id
             AND role IS NULL);
END;

CREATE TRIGGER guard_link_update
BEFORE UPDATE OF id, entity_id, observation_id, note_id ON links
BEGIN
    SELECT RAISE(ABORT, 'an id cannot change') WHERE new.id <> old.id;

    SELECT RAISE(ABORT, 'a link needs an entity and an observation that exist')
    WHERE NOT EXISTS (SELECT 1 FROM entities WHERE id = new.entity_id)
       OR NOT EXISTS (SELECT 1 FROM observations WHERE id = new.observation_id);

    SELECT RAISE(ABORT, 'that fact exists')
    WHERE EXISTS (SELECT 1 FROM links WHERE note_id = new.note_id AND id <> old.id)
       OR new.role IS NULL AND EXISTS (
           SELECT 1 FROM links
           WHERE observation_id = new.observation_id AND entity_id = new.entity_id
             AND role IS NULL AND id <> old.id);
END;

CREATE TRIGGER guard_relation_insert BEFORE INSERT ON relations
WHEN EXISTS (SELECT 1 FROM relations WHERE id = new.id) OR EXISTS (
    SELECT 1 FROM relations WHERE (source, target, type) = (new.source, new.target, new.type))
BEGIN
    SELECT RAISE(ABORT, 'that relation exists');
END;

CREATE TRIGGER guard_document_insert BEFORE INSERT ON documents
WHEN EXISTS (SELECT 1 FROM documents WHERE id = new.id OR name = new.name)
BEGIN
    SELECT RAISE(ABORT, 'that document exists');
END;
