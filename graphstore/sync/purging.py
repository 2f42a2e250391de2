"""Erasing a text from the mirror, and from all that is kept on its account."""

import json
from collections.abc import Callable

from graphstore.errors import GraphstoreError
from graphstore.formats.atomic import drafts, replacing
from graphstore.sync import disk, state
from graphstore.sync.syncing import Sync

Scrub = Callable[[str], str]


def purge(sync: Sync, scrub: Scrub) -> list[str]:
    """The rows are clean by now, so the files are written from them. Returns those that fail."""
    out_of_reach = []
    mirrored = [file for file in (sync.file, sync.location.core_file) if file]
    try:
        sync.write(always=True)
        written = state.read(sync.database).condition == "clean"
        written &= not state.read(sync.database).wants_writing
    except (OSError, GraphstoreError):
        written = False
    kept = [each for file in mirrored for each in (*disk.copies(file), *drafts(file))]
    for file in kept if written else kept + mirrored:
        try:
            content = disk.read(file).content
            if (scrubbed := _scrubbed(content, scrub)) != content:
                with replacing(file) as stream:
                    stream.write(scrubbed)
        except (OSError, GraphstoreError):
            out_of_reach.append(f"{file}, which cannot be rewritten")
    known = state.read(sync.database)
    with sync.database.write() as db:
        state.tell(db, map(scrub, state.take_notices(db)))
        state.update(db, trouble=known.trouble and scrub(known.trouble))
        if not written:
            state.update(db, core_base=scrub(known.core_base))
            for key in (known.base, known.pending):
                clean = _scrubbed(state.text(sync.database, key), scrub)
                db.execute("UPDATE mirror_texts SET content = ? WHERE id = ?", (clean, key))
    return out_of_reach


def _scrubbed(content: bytes, scrub: Scrub) -> bytes:
    """Bytes that do not decode stay as they are."""
    encoding = json.detect_encoding(content)
    errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
    text = content.decode(encoding, errors)
    return content if (clean := scrub(text)) == text else clean.encode(encoding, errors)
