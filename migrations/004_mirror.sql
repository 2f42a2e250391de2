-- What the store knows about its mirror: the text file that people read, edit and commit.
--
-- This is bookkeeping, and is not in the change log. If it is lost, the file is adopted
-- again, which adds what it holds and deletes nothing.

CREATE TABLE mirror_texts (
    -- One row: a whole version of the file. There are two at most.
    id      INTEGER PRIMARY KEY,
    content BLOB NOT NULL
) STRICT;

CREATE TABLE mirror (
    -- The only row.
    id             INTEGER PRIMARY KEY CHECK (id = 1),
    path           TEXT,  -- The file, relative to the database.
    format         TEXT,  -- The format that it came in, and is written in.
    base           INTEGER,  -- The text last written or merged. Outside edits are changes to it.
    base_change    INTEGER NOT NULL DEFAULT 1,  -- The file is behind if the log goes past this.
    pending        INTEGER,  -- A text that is being renamed into place, or was at a crash.
    pending_change INTEGER,
    signature      TEXT,  -- From stat, for the file as last seen. Empty if it was missing.
    -- What must happen before the file is written again: nothing, a safety copy (of a
    -- messy file, only if there is none yet), or a repair by its owner.
    condition      TEXT NOT NULL DEFAULT 'clean'
                   CHECK (condition IN ('clean', 'messy', 'damaged', 'unusable')),
    trouble        TEXT,  -- What results say while it is damaged or unusable.
    core_base      TEXT NOT NULL DEFAULT '',  -- A project's core.md, as last written or merged.
    core_signature TEXT
) STRICT;

INSERT INTO mirror (id) VALUES (1);

CREATE TABLE mirror_notices (
    -- One row: what a merge did that the next result must say, whichever process gives it.
    id      INTEGER PRIMARY KEY,
    content TEXT NOT NULL
) STRICT;
