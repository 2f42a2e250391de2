-- Search. Everything here is derived: `graphstore doctor --fix` makes it again from the rows.
--
-- The two search boxes need only SQL, so triggers keep them. The ranker's index needs Python
-- (stems, split identifiers, n-grams), so triggers note what is stale and the library fills it in.

-- Search boxes, for Datasette and the sqlite3 shell ---------------------------------------
-- Datasette recognises them by content="…", in double quotes. M* keeps Hindi words whole.

CREATE VIRTUAL TABLE facts_fts USING fts5 (
    content, title, content="facts",
    tokenize="porter unicode61 remove_diacritics 2 categories 'L* N* Co M*'"
);

CREATE VIRTUAL TABLE entities_fts USING fts5 (
    name, aliases, definition, content="entities", content_rowid="id",
    tokenize="porter unicode61 remove_diacritics 2 categories 'L* N* Co M*'"
);


-- The ranker's index ---------------------------------------------------------------------

CREATE TABLE search_rows (
    -- One row: a fact, one field of an entity, or a type of relation. The id says which, so a
    -- match is traced to its entity and to the facts beside it without reading anything:
    --   entity id << 32 | link id    a fact, with its title and tags
    --          -4 << 32 | entity id  a name, with its aliases
    --          -3 << 32 | entity id  a type and definition
    --          -2 << 32 | entity id  a definition's source
    --          -1 << 32 | type id    a row of search_relation_types
    id      INTEGER PRIMARY KEY,
    terms   TEXT NOT NULL,  -- Its words as the ranker knows them, with spaces between.
    lowered TEXT NOT NULL  -- Its text in lower case, for finding substrings.
) STRICT;

CREATE VIRTUAL TABLE search_words USING fts5 (
    terms, content=search_rows, content_rowid=id, detail=none, columnsize=0,
    tokenize="ascii tokenchars '+#='"
);

CREATE VIRTUAL TABLE search_trigrams USING fts5 (
    lowered, content=search_rows, content_rowid=id, detail=none, columnsize=0,
    tokenize="trigram case_sensitive 1"
);

CREATE TABLE search_vocabulary (
    -- One row: a term, and how many of search_rows hold it. The empty term counts them all.
    term      TEXT PRIMARY KEY,
    backwards TEXT NOT NULL,  -- Finds a term by its end, when a typo has spoilt its start.
    row_count INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX search_vocabulary_backwards ON search_vocabulary (backwards);

CREATE TABLE search_relation_types (
    -- One row: a type that some relation has.
    id   INTEGER PRIMARY KEY,
    type TEXT NOT NULL UNIQUE
) STRICT;

CREATE TABLE search_stale (
    -- One row: this id of search_rows is to be made again. A name stands for all three fields.
    id INTEGER PRIMARY KEY
) STRICT;

CREATE INDEX relations_by_type ON relations (type);
CREATE INDEX links_by_time ON links (created_at);
CREATE INDEX links_transient ON links (id) WHERE transient;


-- Embeddings. Ordinary tables, because Datasette refuses a file that has a vec0 one. --------

CREATE TABLE search_model (
    -- One row at most: the model that made every vector. Without it, embeddings are off.
    id   INTEGER PRIMARY KEY CHECK (id = 1),
    name TEXT NOT NULL
) STRICT;

CREATE TABLE search_vectors (
    -- One row: the meaning of a row of search_rows, as float32 of length 1.
    id     INTEGER PRIMARY KEY,
    vector BLOB NOT NULL
) STRICT;

CREATE TABLE search_sketches (
    -- One row: the signs of a vector, a bit each. Small enough to scan for a shortlist.
    id   INTEGER PRIMARY KEY,
    bits BLOB NOT NULL
) STRICT;

CREATE TABLE search_unembedded (
    -- One row: this id of search_rows is waiting for its vector.
    id INTEGER PRIMARY KEY
) STRICT;


-- Entities -------------------------------------------------------------------------------

CREATE TRIGGER search_entity_insert AFTER INSERT ON entities
BEGIN
    SELECT RAISE(ABORT, 'an entity id must be from 1 to 2147483647')
    WHERE new.id NOT BETWEEN 1 AND 2147483647;

    INSERT INTO entities_fts (rowid, name, aliases, definition)
    VALUES (new.id, new.name, new.aliases, new.definition);
    INSERT INTO search_stale VALUES (-4 << 32 | new.id) ON CONFLICT DO NOTHING;
END;

CREATE TRIGGER search_entity_update
AFTER UPDATE OF name, type, definition, definition_source, aliases ON entities
BEGIN
    INSERT INTO entities_fts (entities_fts, rowid, name, aliases, definition)
    VALUES ('delete', old.id, old.name, old.aliases, old.definition);
    INSERT INTO entities_fts (rowid, name, aliases, definition)
    VALUES (new.id, new.name, new.aliases, new.definition);
    INSERT INTO search_stale VALUES (-4 << 32 | new.id) ON CONFLICT DO NOTHING;
END;

CREATE TRIGGER search_entity_delete AFTER DELETE ON entities
BEGIN
    INSERT INTO entities_fts (entities_fts, rowid, name, aliases, definition)
    VALUES ('delete', old.id, old.name, old.aliases, old.definition);
    INSERT INTO search_stale VALUES (-4 << 32 | old.id) ON CONFLICT DO NOTHING;
END;


-- Facts ----------------------------------------------------------------------------------

CREATE TRIGGER search_link_insert AFTER INSERT ON links
BEGIN
    SELECT RAISE(ABORT, 'a link id must be from 1 to 4294967295')
    WHERE new.id NOT BETWEEN 1 AND 4294967295;

    INSERT INTO facts_fts (rowid, content, title)
    SELECT new.id, content, new.title FROM observations
    WHERE id = new.observation_id AND new.superseded_at IS NULL;
    INSERT INTO search_stale VALUES (new.entity_id << 32 | new.id) ON CONFLICT DO NOTHING;
END;

CREATE TRIGGER search_link_update
AFTER UPDATE OF entity_id, observation_id, title, tags, superseded_at ON links
WHEN (new.entity_id, new.observation_id, new.title, new.tags, new.superseded_at)
    IS NOT (old.entity_id, old.observation_id, old.title, old.tags, old.superseded_at)
BEGIN
    INSERT INTO facts_fts (facts_fts, rowid, content, title)
    SELECT 'delete', old.id, content, old.title FROM observations
    WHERE id = old.observation_id AND old.superseded_at IS NULL;
    INSERT INTO facts_fts (rowid, content, title)
    SELECT new.id, content, new.title FROM observations
    WHERE id = new.observation_id AND new.superseded_at IS NULL;
    INSERT INTO search_stale
    VALUES (old.entity_id << 32 | old.id), (new.entity_id << 32 | new.id) ON CONFLICT DO NOTHING;
END;

CREATE TRIGGER search_link_delete AFTER DELETE ON links
BEGIN
    INSERT INTO facts_fts (facts_fts, rowid, content, title)
    SELECT 'delete', old.id, content, old.title FROM observations
    WHERE id = old.observation_id AND old.superseded_at IS NULL;
    INSERT INTO search_stale VALUES (old.entity_id << 32 | old.id) ON CONFLICT DO NOTHING;
END;

CREATE TRIGGER search_observation_update AFTER UPDATE OF content ON observations
WHEN new.content <> old.content
BEGIN
    INSERT INTO facts_fts (facts_fts, rowid, content, title)
    SELECT 'delete', id, old.content, title FROM links
    WHERE observation_id = old.id AND superseded_at IS NULL;
    INSERT INTO facts_fts (rowid, content, title)
    SELECT id, new.content, title FROM links
    WHERE observation_id = new.id AND superseded_at IS NULL;
    INSERT INTO search_stale
    SELECT entity_id << 32 | id FROM links WHERE observation_id = new.id ON CONFLICT DO NOTHING;
END;


-- Relations ------------------------------------------------------------------------------

CREATE TRIGGER search_relation_insert AFTER INSERT ON relations
BEGIN
    INSERT INTO search_relation_types (type) VALUES (new.type) ON CONFLICT DO NOTHING;
END;

CREATE TRIGGER search_relation_update AFTER UPDATE OF type ON relations
BEGIN
    INSERT INTO search_relation_types (type) VALUES (new.type) ON CONFLICT DO NOTHING;
    DELETE FROM search_relation_types
    WHERE type = old.type AND NOT EXISTS (SELECT 1 FROM relations WHERE type = old.type);
END;

CREATE TRIGGER search_relation_delete AFTER DELETE ON relations
BEGIN
    DELETE FROM search_relation_types
    WHERE type = old.type AND NOT EXISTS (SELECT 1 FROM relations WHERE type = old.type);
END;

CREATE TRIGGER search_relation_type_insert AFTER INSERT ON search_relation_types
BEGIN
    INSERT INTO search_stale VALUES (-1 << 32 | new.id) ON CONFLICT DO NOTHING;
END;

CREATE TRIGGER search_relation_type_delete AFTER DELETE ON search_relation_types
BEGIN
    INSERT INTO search_stale VALUES (-1 << 32 | old.id) ON CONFLICT DO NOTHING;
END;
