-- The change log: who changed what and when, with enough to undo it.
--
-- Triggers cannot see transactions, so the library opens a change, and the triggers
-- attach to it the image of each row as it was before. Writes from outside the library
-- are grouped by statement, since the clock stands still within one. Derived data
-- (reference counts, search indexes, vectors) is never logged.

CREATE TABLE changes (
    -- One row: one committed operation, or a snapshot. The newest is never deleted.
    id        INTEGER PRIMARY KEY,
    at        TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
    zone      TEXT NOT NULL DEFAULT 'UTC',  -- The IANA time zone of the writer.
    actor     TEXT NOT NULL,  -- sql, for a write from outside the library.
    operation TEXT NOT NULL,  -- The verb or the tool.
    subject   TEXT NOT NULL DEFAULT '',  -- The names that it was about, quoted.
    undoes    INTEGER,  -- The change that this one reversed.
    snapshot  TEXT,  -- Names this point in history, which pruning cannot pass.
    -- Other connections only ever see closed: the library closes it before it commits.
    state     TEXT NOT NULL DEFAULT 'closed' CHECK (state IN ('open', 'restoring', 'closed'))
) STRICT;
CREATE UNIQUE INDEX changes_by_snapshot ON changes (snapshot) WHERE snapshot IS NOT NULL;

INSERT INTO changes (actor, operation) VALUES ('graphstore', 'create');

CREATE TABLE change_rows (
    -- One row: a change touched this row. What the row became is the next image of it,
    -- or else the row as it is now.
    change_id  INTEGER NOT NULL REFERENCES changes (id),
    table_name TEXT NOT NULL,
    row_id     INTEGER NOT NULL,
    image      TEXT,  -- The row before the change, as JSON. NULL if it did not exist.
    PRIMARY KEY (change_id, table_name, row_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX change_rows_by_row ON change_rows (table_name, row_id);

-- These find the history of an entity in rows that no longer point at it.
CREATE INDEX change_rows_by_name ON change_rows (json_extract(image, '$.name'))
    WHERE image IS NOT NULL AND table_name = 'entities';
CREATE INDEX change_rows_by_entity ON change_rows (json_extract(image, '$.entity_id'))
    WHERE image IS NOT NULL AND table_name = 'links';
CREATE INDEX change_rows_by_source ON change_rows (json_extract(image, '$.source'))
    WHERE image IS NOT NULL AND table_name = 'relations';
CREATE INDEX change_rows_by_target ON change_rows (json_extract(image, '$.target'))
    WHERE image IS NOT NULL AND table_name = 'relations';

CREATE VIEW current_change AS
    -- Always one row: the change that a write belongs to now. It may not exist yet.
    SELECT CASE
               WHEN state <> 'closed' THEN id
               WHEN operation = 'sql' AND at = strftime('%Y-%m-%dT%H:%M:%fZ') THEN id
               ELSE id + 1
           END AS id,
           CASE WHEN state <> 'closed' THEN zone ELSE 'UTC' END AS zone,
           state = 'restoring' AS restoring
    FROM changes WHERE changes.id = (SELECT max(id) FROM changes);

CREATE TRIGGER log_outside_change AFTER INSERT ON change_rows
WHEN new.change_id > (SELECT max(id) FROM changes)
BEGIN
    INSERT INTO changes (id, actor, operation) VALUES (new.change_id, 'sql', 'sql');
END;

CREATE TRIGGER guard_newest_change BEFORE DELETE ON changes
WHEN old.state = 'closed' AND old.id = (SELECT max(id) FROM changes)
BEGIN
    SELECT RAISE(ABORT, 'the newest change must stay: use graphstore prune');
END;

CREATE VIEW row_images AS
    -- Every logged row as JSON, with all of its columns but the id and derived ones.
    SELECT 'entities' AS table_name, id AS row_id, json_object(
        'name', name, 'type', type, 'definition', definition,
        'definition_source', definition_source, 'key', key, 'aliases', aliases,
        'created_at', created_at, 'extra', extra, 'spelling', spelling) AS image
    FROM entities
    UNION ALL
    SELECT 'observations', id, json_object(
        'content', content, 'created_at', created_at, 'created_zone', created_zone,
        'updated_at', updated_at, 'updated_zone', updated_zone, 'place', place,
        'extra', extra, 'spelling', spelling)
    FROM observations
    UNION ALL
    SELECT 'links', id, json_object(
        'entity_id', entity_id, 'observation_id', observation_id, 'position', position,
        'created_at', created_at, 'note_id', note_id, 'title', title, 'kind', kind,
        'tags', tags, 'confidence', confidence, 'source', source,
        'transient', transient, 'role', role, 'superseded_at', superseded_at,
        'superseded_by', superseded_by, 'extra', extra)
    FROM links
    UNION ALL
    SELECT 'relations', id, json_object(
        'source', source, 'type', type, 'target', target, 'note_id', note_id,
        'retired_at', retired_at, 'extra', extra, 'spelling', spelling)
    FROM relations
    UNION ALL
    SELECT 'documents', id, json_object(
        'name', name, 'content', content)
    FROM documents
    UNION ALL
    SELECT 'foreign_records', id, json_object(
        'body', body, 'spelling', spelling)
    FROM foreign_records;


-- Three triggers a table. Only the first image of a row in a change is kept. ------------

CREATE TRIGGER log_entities_insert AFTER INSERT ON entities BEGIN
    INSERT INTO change_rows VALUES ((SELECT id FROM current_change), 'entities', new.id, NULL)
    ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER log_entities_update BEFORE UPDATE ON entities BEGIN
    INSERT INTO change_rows VALUES ((SELECT id FROM current_change), 'entities', old.id,
        (SELECT image FROM row_images WHERE table_name = 'entities' AND row_id = old.id))
    ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER log_entities_delete BEFORE DELETE ON entities BEGIN
    INSERT INTO change_rows VALUES ((SELECT id FROM current_change), 'entities', old.id,
        (SELECT image FROM row_images WHERE table_name = 'entities' AND row_id = old.id))
    ON CONFLICT DO NOTHING;
END;

CREATE TRIGGER log_observations_insert AFTER INSERT ON observations BEGIN
    INSERT INTO change_rows VALUES ((SELECT id FROM current_change), 'observations', new.id, NULL)
    ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER log_observations_update BEFORE UPDATE OF
    content, created_at, created_zone, updated_at, updated_zone, place, extra, spelling
ON observations BEGIN
    INSERT INTO change_rows VALUES ((SELECT id FROM current_change), 'observations', old.id,
        (SELECT image FROM row_images WHERE table_name = 'observations' AND row_id = old.id))
    ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER log_observations_delete BEFORE DELETE ON observations BEGIN
    INSERT INTO change_rows VALUES ((SELECT id FROM current_change), 'observations', old.id,
        (SELECT image FROM row_images WHERE table_name = 'observations' AND row_id = old.id))
    ON CONFLICT DO NOTHING;
END;

CREATE TRIGGER log_links_insert AFTER INSERT ON links BEGIN
    INSERT INTO change_rows VALUES ((SELECT id FROM current_change), 'links', new.id, NULL)
    ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER log_links_update BEFORE UPDATE ON links BEGIN
    INSERT INTO change_rows VALUES ((SELECT id FROM current_change), 'links', old.id,
        (SELECT image FROM row_images WHERE table_name = 'links' AND row_id = old.id))
    ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER log_links_delete BEFORE DELETE ON links BEGIN
    INSERT INTO change_rows VALUES ((SELECT id FROM current_change), 'links', old.id,
        (SELECT image FROM row_images WHERE table_name = 'links' AND row_id = old.id))
    ON CONFLICT DO NOTHING;
END;

CREATE TRIGGER log_relations_insert AFTER INSERT ON relations BEGIN
    INSERT INTO change_rows VALUES ((SELECT id FROM current_change), 'relations', new.id, NULL)
    ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER log_relations_update BEFORE UPDATE ON relations BEGIN
    INSERT INTO change_rows VALUES ((SELECT id FROM current_change), 'relations', old.id,
        (SELECT image FROM row_images WHERE table_name = 'relations' AND row_id = old.id))
    ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER log_relations_delete BEFORE DELETE ON relations BEGIN
    INSERT INTO change_rows VALUES ((SELECT id FROM current_change), 'relations', old.id,
        (SELECT image FROM row_images WHERE table_name = 'relations' AND row_id = old.id))
    ON CONFLICT DO NOTHING;
END;

CREATE TRIGGER log_documents_insert AFTER INSERT ON documents BEGIN
    INSERT INTO change_rows VALUES ((SELECT id FROM current_change), 'documents', new.id, NULL)
    ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER log_documents_update BEFORE UPDATE ON documents BEGIN
    INSERT INTO change_rows VALUES ((SELECT id FROM current_change), 'documents', old.id,
        (SELECT image FROM row_images WHERE table_name = 'documents' AND row_id = old.id))
    ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER log_documents_delete BEFORE DELETE ON documents BEGIN
    INSERT INTO change_rows VALUES ((SELECT id FROM current_change), 'documents', old.id,
        (SELECT image FROM row_images WHERE table_name = 'documents' AND row_id = old.id))
    ON CONFLICT DO NOTHING;
END;

CREATE TRIGGER log_foreign_records_insert AFTER INSERT ON foreign_records BEGIN
    INSERT INTO change_rows VALUES ((SELECT id FROM current_change), 'foreign_records', new.id, NULL)
    ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER log_foreign_records_update BEFORE UPDATE ON foreign_records BEGIN
    INSERT INTO change_rows VALUES ((SELECT id FROM current_change), 'foreign_records', old.id,
        (SELECT image FROM row_images WHERE table_name = 'foreign_records' AND row_id = old.id))
    ON CONFLICT DO NOTHING;
END;
CREATE TRIGGER log_foreign_records_delete BEFORE DELETE ON foreign_records BEGIN
    INSERT INTO change_rows VALUES ((SELECT id FROM current_change), 'foreign_records', old.id,
        (SELECT image FROM row_images WHERE table_name = 'foreign_records' AND row_id = old.id))
    ON CONFLICT DO NOTHING;
END;
