"""Our four pages. Each gathers what its template shows, in one read of the store."""

from collections.abc import Awaitable, Callable
from itertools import islice
from typing import Any

from datasette import Response

from graphstore.browse import holdings, picture
from graphstore.browse.links import linked_subject
from graphstore.browse.metadata import DATABASE, QUERIES
from graphstore.database import Connection
from graphstore.errors import NotFound
from graphstore.graph import checkup, documents, entities, relations
from graphstore.history import differences, log

Context = dict[str, Any]

_TYPES = 20
_NEWEST_ENTITIES = 20
_RECENT_CHANGES = 10
_CHANGES_A_PAGE = 100
_DIFFERENCES = 200


def _page(gather: Callable[[Connection, Any], Context]) -> Callable[..., Awaitable[Any]]:
    """A Datasette view that fills the template named after the function."""

    def read(db: Any, request: Any) -> Context:
        with db:
            db.execute("BEGIN")
            return gather(db, request)

    async def view(datasette: Any, request: Any) -> Any:
        database = datasette.get_database(DATABASE)
        try:
            context = await database.execute_fn(lambda db: read(db, request))
            template, status = gather.__name__, 200
        except NotFound as error:
            context, template, status = {"error": error}, "missing", 404
        context["path"] = database.path
        return Response.html(
            await datasette.render_template(f"{template}.html", context, request), status
        )

    return view


@_page
def overview(db: Connection, _: Any) -> Context:
    types = entities.count_by_type(db)
    newest = f"SELECT id FROM entities ORDER BY id DESC LIMIT {_NEWEST_ENTITIES}"
    ids: list[Any] = [id for (id,) in db.execute(newest)]
    return {
        "counts": checkup.counts(db),
        "types": list(islice(types.items(), _TYPES)),
        "type_count": len(types),
        "newest": entities.read(db, ids=ids, with_facts=False)[::-1],
        "core": documents.read(db, documents.CORE),
        "queries": QUERIES,
        **_changes(db, limit=_RECENT_CHANGES),
    }


@_page
def entity(db: Connection, request: Any) -> Context:
    name = request.args.get("name", "")
    # A name that only relations use has a page too, so that the picture has no dead ends.
    if not relations.is_an_end(db, name):
        entities.require(db, name)
    found = next(iter(entities.read(db, names=[name], with_facts=False)), None)
    facts = holdings.current_facts(db, found, _number(request, "facts"))
    return {
        "name": name,
        "entity": found,
        "facts": facts,
        "sharers": holdings.sharers(db, facts.items),
        "superseded": holdings.superseded_facts(db, found, _number(request, "superseded")),
        "relations": holdings.current_relations(db, name, _number(request, "relations")),
        "picture": picture.lay_out(db, name),
        **_changes(db, name=name, limit=_RECENT_CHANGES),
    }


@_page
def history(db: Connection, request: Any) -> Context:
    name, before = request.args.get("name"), _number(request, "before")
    return {"name": name, **_changes(db, name=name, before=before, limit=_CHANGES_A_PAGE)}


@_page
def change(db: Connection, request: Any) -> Context:
    found = log.get(db, int(request.url_vars["id"]))
    made = list(islice(differences.between(db, found.id, found.id), _DIFFERENCES + 1))
    return {
        "change": found,
        "subject": linked_subject(db, found.subject),
        "differences": made[:_DIFFERENCES],
        "more": len(made) > _DIFFERENCES,
    }


def _changes(
    db: Connection, *, name: str | None = None, before: int | None = None, limit: int
) -> Context:
    found = log.read(db, entity=name, before=before, limit=limit + 1)
    return {
        "changes": [(each, linked_subject(db, each.subject)) for each in found[:limit]],
        "older": len(found) > limit,
    }


def _number(request: Any, parameter: str) -> int | None:
    text = request.args.get(parameter, "")[:18]
    return int(text) if text.isdecimal() else None
