"""What in a store needs a person to look at it, and what they have already seen."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import timedelta
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, get_args

from graphstore import times
from graphstore.database import Connection
from graphstore.graph.layers import Layers
from graphstore.history import images
from graphstore.memory import duplicates
from graphstore.naming import is_counter
from graphstore.project import elsewhere, listing
from graphstore.project.index import Index, replaced_by
from graphstore.project.journal import Journal
from graphstore.project.results import Concern, Entry, Reason
from graphstore.records import ELSEWHERE, NO_BRANCH, Fact
from graphstore.sync.state import ACTOR as FILES

_DAYS_FOR_A_GOAL = 30
_PEOPLE = ("cli", "browse", "sql", "graphstore", FILES)
"""Any other actor is a program that writes by itself."""

_PLAIN_FACTS = 2000
_BY_AGENTS = f"""SELECT row_id FROM changes CROSS JOIN change_rows ON change_id = changes.id
    WHERE actor NOT IN {_PEOPLE} AND operation <> 'import' AND {{}}
    ORDER BY changes.id DESC LIMIT {_PLAIN_FACTS}"""
_NO_TURN = "EXISTS (SELECT 1 FROM links WHERE id = row_id AND role ISNULL)"
CANDIDATES = f"""superseded_at ISNULL AND role ISNULL AND NOT transient AND links.id IN (
    SELECT id FROM links WHERE note_id NOTNULL
    UNION SELECT * FROM ({_BY_AGENTS.format(f"table_name = 'links' AND {_NO_TURN}")})
    UNION SELECT id FROM links WHERE observation_id IN (
        {_BY_AGENTS.format("table_name = 'observations' AND image NOTNULL")}))"""
"""Every note, and the plain facts that agents wrote last: a program may have loaded millions."""


class Finding(NamedTuple):
    reason: Reason
    facts: list[Fact]
    since: str = ""
    """If they were kept before this, they are listed again."""
    change: int | None = None


def findings(layers: Layers, project: Path | None, listed: list[Fact]) -> list[Finding]:
    """The most pressing first. `listed` are the current `CANDIDATES`, oldest first."""
    index, kept = Index(layers[0].db), _Kept(layers)
    # A note on another branch may well be the successor of one here.
    notes = [fact for fact in listed if fact.note_id and fact.layer != ELSEWHERE]
    old = times.ago(timedelta(days=_DAYS_FOR_A_GOAL))
    goals = (n for n in notes if n.kind == "goal" and not n.done and (n.created_at or "") < old)
    # The team may since have replaced the note that a narrower one hides.
    chains = (layers.chain(note.id) for note in notes if note.overrides)
    forks = [*_forks(index), *({fact.id for fact in chain} for chain in chains)]
    found = [
        *_alike(notes, forks, kept),
        *(Finding("outdated", [note]) for note in notes if note.outdated),
        *(Finding("goals", [goal]) for goal in goals),
        *(_discarded(index) if project else ()),
        *(_stranded(index, project) if project else ()),
        *_new(layers, project, listed[::-1]),
    ]
    return sorted(
        (each for each in found if not kept.settles(each)),
        key=lambda each: get_args(Reason).index(each.reason),
    )


def shown(found: list[Finding]) -> Iterator[Finding]:
    """Each fact once, under the first reason that it has."""
    seen: set[str] = set()
    for finding in found:
        if seen.isdisjoint(ids := [fact.id for fact in finding.facts]):
            seen.update(ids)
            yield finding


def concerns(layers: Layers, found: list[Finding]) -> list[Concern]:
    first = list(shown(found))
    stored = [fact for finding in first for fact in finding.facts if fact.link_id]
    entries = {entry.fact.id: entry for entry in listing.entries(layers, stored)}
    return [
        Concern(reason, [entries.get(fact.id, Entry(fact)) for fact in facts], change)
        for reason, facts, _, change in first
    ]


def keep(db: Connection, fact: Fact, finding: Finding) -> None:
    db.execute(
        "INSERT INTO kept (fact, reason, seen_at) VALUES (?, ?, ?)",
        (fact._replace(layer=None).id, finding.reason, finding.since or times.now()),
    )


class _Kept:
    def __init__(self, layers: Layers) -> None:
        self._seen: dict[str, dict[str, str]] = defaultdict(dict)
        for name, db in layers:
            rows: Any = db.execute("SELECT fact, reason, seen_at FROM kept")
            for id, reason, at in rows:
                # A counter means something only in its own store.
                seen = self._seen[f"{name}:{id}" if name and is_counter(id) else id]
                seen[reason] = max(at, seen.get(reason, ""))

    def settles(self, finding: Finding) -> bool:
        seen = (self._seen[fact.id].get(finding.reason) for fact in finding.facts)
        return all(at and at >= finding.since for at in seen)

    def has_compared(self, *pair: Fact) -> bool:
        return all(self._seen[fact.id].keys() & {"rivals", "duplicates"} for fact in pair)


def _alike(notes: list[Fact], forks: Iterable[set[str]], kept: _Kept) -> Iterator[Finding]:
    pairs = list(duplicates.alike(notes))
    for ids in forks:
        pairs += [(a, b, True) for a, b in pairwise(note for note in notes if note.id in ids)]
    groups: dict[str, list[Fact]] = {}
    differing = set()
    for old, new, differ in pairs:
        if not kept.has_compared(old, new):
            ours, theirs = (groups.setdefault(end.id, [end]) for end in (old, new))
            for fact in [] if ours is theirs else theirs:
                ours.append(fact)
                groups[fact.id] = ours
            differing |= {old.id} if differ else set()
    for id, group in groups.items():
        if id == group[0].id:
            is_dispute = any(fact.id in differing for fact in group)
            newest_first = sorted(group, key=lambda f: (f.created_at or "", f.link_id))[::-1]
            yield Finding("rivals" if is_dispute else "duplicates", newest_first)


def _forks(index: Index) -> Iterator[set[str]]:
    """The ids of the last notes to descend from one note, where it was replaced twice."""
    successors: dict[str, list[str]] = {}
    for path, page in index.pages("fact NOTNULL AND page ->> 'supersedes' NOTNULL").items():
        for id in replaced_by(page):
            successors.setdefault(id, []).append(index.fact_at(path))

    def heirs(id: str) -> set[str]:
        found, pending = {id}, [id]
        while pending:
            new = set(successors.get(pending.pop(), ())) - found
            found |= new
            pending += new
        return found - successors.keys()

    for rivals in successors.values():
        if len(rivals) > 1 and len(lines := {frozenset(heirs(each)) for each in rivals}) > 1:
            yield set().union(*lines)


def _new(layers: Layers, project: Path | None, listed: list[Fact]) -> Iterator[Finding]:
    """Those that an agent was the last to touch, here or in another worktree."""
    of_this_clone = Journal(project).touches() if project else {}
    histories = {
        name: listing.touches(db, [fact.link_id for fact in listed if fact.layer == name])
        for name, db in layers
    }
    for fact in listed:
        touches = histories[fact.layer][fact.link_id]
        last = next((each for each in reversed(touches) if each.actor != FILES), None)
        if not touches or touches[-1].actor == FILES:
            last = of_this_clone.get(fact.id, last)
        if last and last.actor not in _PEOPLE and last.operation != "import":
            yield Finding("new", [fact], last.at)


def _discarded(index: Index) -> Iterator[Finding]:
    link = images.after("'links'", "link_id", "discarded - 1")
    text = images.after("'observations'", f"{link} ->> 'observation_id'", "discarded - 1")
    found = defaultdict(list)
    for id, content, created_at, change, at in index.rows(
        f"""SELECT project_facts.id, {text} ->> 'content' AS content, {link} ->> 'created_at',
            discarded, at
        FROM project_facts JOIN changes ON changes.id = discarded
        WHERE at >= ? AND content NOTNULL ORDER BY discarded, link_id""",
        times.ago(timedelta(days=elsewhere.DAYS_RECALLED)),
    ):
        found[at, change].append(_absent(id, {"text": content, "created": created_at}))
    return (Finding("discarded", facts, *when) for when, facts in found.items())


def _stranded(index: Index, project: Path) -> Iterator[Finding]:
    for each in elsewhere.survey(index, project, Journal(project))[1]:
        extra = {"branch": each.branch or NO_BRANCH}
        note = _absent(each.id, each.page)._replace(layer=ELSEWHERE, extra=extra)
        yield Finding("stranded", [note])


def _absent(id: str, page: dict[str, Any]) -> Fact:
    """A note that no store has, and so no link."""
    details: dict[str, Any] = {key: page.get(key) for key in ("title", "kind", "source")}
    note = Fact(0, page.get("about", id), page["text"], 0, page.get("created"), id, **details)
    return note._replace(tags=tuple(page.get("tags", ())), free_standing="about" not in page)


def disputes(index: Index) -> list[str]:
    """Two people described one entity, each in a file, and only the first file is heard."""
    first: dict[tuple[str, str], tuple[str, str]] = {}
    found = []
    for path, page in index.pages("path GLOB 'entities/*'").items():
        for key, what in (("type", "type"), ("text", "definition")):
            if key in page:
                other, said = first.setdefault((str(page["name"]), key), (path, page[key]))
                if said != page[key]:
                    found.append(f"{other} and {path} differ in their {what}; make them one file.")
    return found
