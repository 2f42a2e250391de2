"""Making the rows say just what the files do, by changing only what differs."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

from graphstore import times
from graphstore.database import Connection, scalar
from graphstore.formats.paths import Page
from graphstore.graph import documents, observations
from graphstore.history.restoring import cascades_off
from graphstore.project import rows
from graphstore.project.contents import Contents, Said
from graphstore.project.rows import Link


class Applied(NamedTuple):
    links: list[int]
    """For each fact of the contents."""
    changed: list[Said]


def apply(db: Connection, contents: Contents, known: Mapping[str, int]) -> Applied:
    """`known` has the link that each id last stood for. The caller has a change open."""
    with cascades_off(db):
        stored = rows.entities(db, "true")
        entity_ids = _entities(db, contents, stored)
        applied = _facts(db, contents.facts, entity_ids, known)
        gone = [(id,) for id, (name, _) in stored.items() if name not in contents.entities]
        db.executemany("DELETE FROM entities WHERE id = ?", gone)
        _relations(db, contents)
        _records(db, contents)
    return applied


def _entities(
    db: Connection, contents: Contents, stored: dict[int, tuple[str, Page]]
) -> dict[str, int]:
    ids = {name: id for id, (name, _) in stored.items()}
    wanted = contents.entities
    owners = {
        page["key"]: name for name, page in sorted(wanted.items(), reverse=True) if "key" in page
    }
    for id, (name, page) in stored.items():
        if "key" in page and owners.get(page["key"]) != name:
            rows.update(db, "entities", id, {"key": None})
    born = {fact.entity: fact.page.get("created") for fact in reversed(contents.facts)}
    for name, page in wanted.items():
        if name in ids and page == stored[ids[name]][1]:
            continue
        values = rows.values(rows.ENTITY, page)
        values["key"] = values["key"] if owners.get(values["key"]) == name else None
        if name in ids:
            rows.update(db, "entities", ids[name], values)
        else:
            values |= {"name": name, "created_at": born.get(name) or times.now()}
            ids[name] = rows.insert(db, "entities", values)
    return ids


def _facts(
    db: Connection, wanted: list[Said], entity_ids: dict[str, int], known: Mapping[str, int]
) -> Applied:
    stored = rows.links(db, "true")
    matched = _match(stored, wanted, known)
    # A link with another text or entity is made again under its id, so that no twins meet.
    staying = {
        link.id
        for link, fact in zip(matched, wanted, strict=True)
        if link and (link.entity, link.page["text"]) == (fact.entity, fact.page["text"])
    }
    leaving = [link for link in stored if link.id not in staying]
    db.executemany("DELETE FROM links WHERE id = ?", [(link.id,) for link in leaving])
    applied = Applied([], [])
    for link, fact, position in zip(matched, wanted, _positions(matched, wanted), strict=True):
        if link and link.id in staying:
            link_id, is_changed = link.id, _update(db, link, fact, position)
        else:
            place = {
                "id": link and link.id,
                "entity_id": entity_ids[fact.entity],
                "position": position,
            }
            link_id, is_changed = _insert(db, fact, place), True
        applied.links.append(link_id)
        if is_changed:
            applied.changed.append(fact)
    observations.recycle(db, [link.observation_id for link in leaving])
    return applied


def _match(stored: list[Link], wanted: list[Said], known: Mapping[str, int]) -> list[Link | None]:
    """A note by its id. Any other fact by what it says, or else by its file."""

    def key(note_id: str | None, entity: str, page: Page) -> Any:
        turn = (page["role"], page.get("created")) if "role" in page else None
        return note_id or (entity, page["text"], turn)

    by_key = defaultdict(list)
    for link in reversed(stored):
        by_key[key(link.note_id, link.entity, link.page)].append(link)
    found = [
        alike.pop() if (alike := by_key[key(fact.note_id, fact.entity, fact.page)]) else None
        for fact in wanted
    ]
    spare = {link.id: link for alike in by_key.values() for link in alike if not link.note_id}
    return [
        link or (None if fact.note_id else spare.pop(known.get(fact.page.get("id", ""), 0), None))
        for link, fact in zip(found, wanted, strict=True)
    ]


def _positions(matched: list[Link | None], wanted: list[Said]) -> list[int]:
    """Each keeps its position unless that would put it out of order."""
    last: dict[str, int] = defaultdict(int)
    positions = []
    for link, fact in zip(matched, wanted, strict=True):
        own = link.position if link and link.entity == fact.entity else 0
        last[fact.entity] = max(last[fact.entity] + 1, own)
        positions.append(last[fact.entity])
    return positions


def _insert(db: Connection, fact: Said, place: dict[str, Any]) -> int:
    page = fact.page
    text = scalar(db, "SELECT min(id) FROM observations WHERE content = ?", (page["text"],))
    if text is None:
        born = {
            "created_at": page.get("created") or times.now(),
            "created_zone": times.local_zone(),
        }
        text = rows.insert(db, "observations", rows.values(rows.OBSERVATION, page) | born)
    values = place | {"observation_id": text, "note_id": fact.note_id}
    return rows.insert(db, "links", values | rows.values(rows.LINK, page))


def _update(db: Connection, link: Link, fact: Said, position: int) -> bool:
    differing = {key for key in rows.LINK if link.page.get(key) != fact.page.get(key)}
    # Clones may differ by a moment in when something happened, but not in whether it did.
    untidy = {"created", "superseded"} if "superseded_by" not in differing else {"created"}
    is_news = bool(differing - untidy) or ("superseded" in link.page) != ("superseded" in fact.page)
    if is_news:
        rows.update(db, "links", link.id, rows.values(rows.LINK, fact.page))
    if differing or position != link.position:
        with rows.unlogged(db, "links", link.id):
            values = rows.values(rows.LINK, fact.page) | {"position": position}
            rows.update(db, "links", link.id, values)
    if "text_extra" in fact.page and fact.page["text_extra"] != link.page.get("text_extra"):
        extra = rows.values({"text_extra": "extra"}, fact.page)
        rows.update(db, "observations", link.observation_id, extra)
    return is_news


def _relations(db: Connection, contents: Contents) -> None:
    stored = rows.relations(db, "true")
    # Without keys of its own, a relation that names a note would pass for a derived one.
    wanted = {
        triple: {
            k: page[k] for k in rows.RELATION if k in page and (k != "note" or "extra" in page)
        }
        for triple, page in contents.relations.items()
    }
    db.executemany(
        "DELETE FROM relations WHERE (source, type, target) = (?, ?, ?)",
        [triple for triple, page in stored.items() if wanted.get(triple) != page],
    )
    for triple, page in wanted.items():
        if stored.get(triple) != page:
            ends = dict(zip(("source", "type", "target"), triple, strict=True))
            rows.insert(db, "relations", ends | rows.values(rows.RELATION, page))


def _records(db: Connection, contents: Contents) -> None:
    stored: list[Any] = db.execute("SELECT name FROM documents").fetchall()
    for name, text in ({name: "" for (name,) in stored} | contents.documents).items():
        documents.write(db, name, text)
    bodies = {str(body) for (body,) in db.execute("SELECT body FROM foreign_records")}
    gone = bodies.difference(contents.records)
    db.executemany("DELETE FROM foreign_records WHERE body = ?", [(body,) for body in gone])
    new = [(body,) for body in contents.records if body not in bodies]
    db.executemany("INSERT INTO foreign_records (body) VALUES (?)", new)
