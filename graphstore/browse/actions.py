"""What a person can do from a page. Each action answers with the actions that would undo it."""

from contextlib import suppress
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from graphstore import Fact, GraphstoreError, InvalidInput, NotFound, Store
from graphstore.errors import quote
from graphstore.history.log import ACROSS, FINAL
from graphstore.records import ChangeId, Scope
from graphstore.scopes.notes import scope_of
from graphstore.wording import count

_STATES: dict[str, tuple[str, dict[str, bool]]] = {
    "pin": ("Pinned", {"pinned": True}),
    "unpin": ("Unpinned", {"pinned": False}),
    "finish": ("Finished", {"done": True}),
}


class Details(BaseModel):
    model_config = ConfigDict(extra="forbid")

    about: str | None = None
    title: str | None = None
    kind: str | None = None
    tags: list[str] | None = None


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid")

    action: Literal[
        "keep", "correct", "supersede", "pin", "unpin", "finish", "move", "forget", "rescue", "undo"
    ]
    ids: list[str] = Field(min_length=1)
    """Those of facts or, to undo it, that of a change."""
    text: str | None = None
    details: Details = Details()
    scope: Scope | None = None


class Done(NamedTuple):
    message: str
    undo: list[dict[str, Any]]
    new_ids: dict[str, str]
    """Of the facts that now have another."""
    failed: bool = False


def act(store: Store, body: bytes) -> Done:
    try:
        request = Request.model_validate_json(body)
    except ValidationError as error:
        first = error.errors()[0]
        return Done(f"{'.'.join(map(str, first['loc']))}: {first['msg']}.", [], {}, True)
    new_ids: dict[str, str] = {}
    with store.recording() as made:
        try:
            message, failed = _carry_out(store, request, new_ids), False
        except GraphstoreError as error:
            message, failed = str(error), True
    store.flush()
    # Any other action is one change, perhaps after one that brought a note from another branch.
    steps = _steps(store, made if request.action in ("supersede", "move") else made[-1:])
    return Done(message, [{"action": "undo", "ids": [str(ref)]} for ref in steps], new_ids, failed)


def _steps(store: Store, made: list[ChangeId]) -> list[ChangeId]:
    """Twins in several scopes are undone as one, and what is erased is undone with its move."""
    steps = {}
    for ref in made:
        with suppress(NotFound):
            if (change := store.change(ref)).operation not in FINAL:
                steps[change.at if change.operation.endswith(ACROSS) else ref] = ref
    return list(steps.values())


def _carry_out(store: Store, request: Request, new_ids: dict[str, str]) -> str:
    ids, details = list(dict.fromkeys(request.ids)), request.details.model_dump(exclude_none=True)
    match request.action:
        case "undo":
            undone = store.undo(ids[0])
            return "Done again." if undone.undoes else "Undone."
        case "keep":
            return _said("Kept", store.keep(ids))
        case "forget":
            return _said("Forgot", store.forget_many(ids))
        case "supersede":
            return _supersede(store, list(map(store.fact, ids)), request.text or "", details)
        case "move":
            return _move(store, ids, request.scope, new_ids)
        case "rescue":
            return _rescue(store, ids[0])
    if request.text is not None and len(ids) > 1:
        raise InvalidInput("Several notes cannot get one text; supersede them instead.")
    verb, state = _STATES.get(request.action, ("Corrected", {}))
    revised = store.revise_many(ids, {"content": request.text, **details, **state})
    new_ids.update((id, fact.id) for id, fact in zip(ids, revised, strict=False))
    return _said(verb, revised)


def _supersede(store: Store, facts: list[Fact], text: str, details: dict[str, Any]) -> str:
    """If one of them has the text already, that one replaces the others."""
    winner = next((fact for fact in facts if fact.content == text.strip()), None)
    if not (losers := [fact for fact in facts if fact != winner]):
        raise InvalidInput("The new note says the same as the old one.")
    details = {key: value for key, value in details.items() if value}
    if winner:
        details |= {"id": winner.note_id, "about": winner.about, "scope": scope_of(winner)}
    saved = store.remember(text, supersedes=[fact.id for fact in losers], **details)
    if winner and any(
        c.reason == "new" and c.entries[0].fact.id == saved.id for c in store.review()
    ):
        store.keep([saved.id])  # Or the person who chose it would be asked about it again.
    return " ".join([_said("Superseded", losers), *saved.notices])


def _rescue(store: Store, id: str) -> str:
    """Save in this checkout a note that none has."""
    stranded = (each.entries[0].fact for each in store.review() if each.reason == "stranded")
    if not (note := next((fact for fact in stranded if fact.id == id), None)):
        raise NotFound(f"The review has no note {quote(id)} to bring back.")
    details = {key: getattr(note, key) for key in ("about", "title", "kind", "tags", "source")}
    store.remember(note.content, supersedes=id, scope="project", **details)
    return _said("Brought back", [note])


def _move(store: Store, ids: list[str], scope: Scope | None, new_ids: dict[str, str]) -> str:
    """A note that cannot move stops no other."""
    if not scope:
        raise InvalidInput("Choose a scope to move to.")
    trouble = ""
    for fact in [fact for fact in map(store.fact, ids) if scope_of(fact) != scope]:
        try:
            new_ids[fact.id] = store.revise(fact.id, scope=scope).id
        except GraphstoreError as error:
            trouble = trouble or str(error)
    said = f"Moved {count(len(new_ids), 'note')} to {scope}."
    if trouble or not new_ids:
        trouble = trouble or f"That is in the {scope} scope already."
        raise InvalidInput(f"{said} {trouble}" if new_ids else trouble)
    return said


def _said(verb: str, facts: list[Fact]) -> str:
    return f"{verb} {f'“{facts[0].label}”' if len(facts) == 1 else count(len(facts), 'note')}."
