"""Commands on entities, observations and relations."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import click

from graphstore import Entity, Fact, InvalidInput, NotFound, Observation, Store
from graphstore.cli.common import limit_option, with_store
from graphstore.cli.output import Reply, block, bold, dim, fact_line, mark, relation_lines
from graphstore.errors import did_you_mean, quote
from graphstore.records import PASSAGES_TYPE, as_json
from graphstore.wording import count


def _require_text(*values: str) -> None:
    # An unset shell variable arrives as an empty argument.
    if not all(value.strip() for value in values):
        raise InvalidInput("A name or an observation cannot be blank.")


@click.command()
@click.argument("name")
@click.argument("observations", nargs=-1)
@click.option("-t", "--type", help="The entity's type, such as person or service.")
@click.option("-d", "--definition", help="One line on what it is.")
@click.option("--source", "definition_source", help="Where the definition comes from.")
@with_store(creates=True, stores_text=True)
def add(store: Store, name: str, observations: tuple[str, ...], **fields: Any) -> Reply:
    """Create an entity, or add observations to one."""
    _require_text(name, *observations)
    with store.transaction("add"):
        result = store.add(name, observations, **fields)
        store.update(result.entity, **fields)
    name = quote(result.entity)
    if not observations:
        state = "is updated" if any(value is not None for value in fields.values()) else "exists"
        said = f"Created {name}." if result.created_entity else f"{name} {state}."
        return Reply(result, message=said)
    had = f" (it already held {len(result.existing)})" if result.existing else ""
    added = count(len(result.added) + len(result.linked), "observation")
    done = f"Created {name} with" if result.created_entity else f"Gave {name}"
    return Reply(result, message=f"{done} {added}{had}.")


@click.command()
@click.argument("name")
@click.option("--depth", default=1, type=click.IntRange(0), help="Hops of relations to show.")
@with_store(scoped=True, past=True)
def show(store: Store, name: str, depth: int) -> Reply:
    """Show an entity with its facts and relations, or a note by its id."""
    with store.reading():
        if fact := _fact_called(store, name):
            relations = [
                each
                for each in store.relations([fact.entity])
                if fact.free_standing or (fact.note_id and each.note_id == fact.note_id)
            ]
            heading = [bold(fact.about)] if fact.about else []
            lines = [*heading, fact_line(fact), *_indented(relation_lines(store, relations))]
            return Reply(as_json(fact) | {"relations": relations}, lines)
        entity = store.entity(name)
        relations = store.neighbours(entity.name, depth=depth).relations
        lines = [*_entity_lines(entity), *_indented(relation_lines(store, relations))]
    data = as_json(entity) | {"observations": entity.observations, "relations": relations}
    return Reply(data, lines)


def _fact_called(store: Store, name: str) -> Fact | None:
    """The fact with this id, unless an entity that is more than its holder has the name."""
    named = store.entities([name], facts_each=2)
    with suppress(NotFound):
        if not named or (named[0].note_id and not named[0].facts[1:]):
            return store.fact(name)
    return None


def _indented(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def _heading(entity: Entity) -> str:
    described = " ".join(filter(None, (entity.type, entity.note_id)))
    kind = dim(f" ({described})") if described else ""
    return (
        mark(entity.layer)
        + bold(entity.label)
        + kind
        + (f": {block(entity.definition, '  ')}" if entity.definition else "")
    )


def _entity_lines(entity: Entity) -> Iterator[str]:
    yield _heading(entity)
    if entity.definition_source:
        yield dim(f"  source: {entity.definition_source}")
    if entity.aliases:
        yield dim(f"  also: {', '.join(entity.aliases)}")
    yield from map(fact_line, entity.facts)


@click.command()
@click.option("-t", "--type", "types", multiple=True, help="Only entities of this type.")
@limit_option(type=click.IntRange(0), help="The most to list.")
@with_store()
def ls(store: Store, types: tuple[str, ...], limit: int | None) -> Reply:
    """List the entities. Imported documents are listed with `-t passages`."""
    hidden = [] if types else [PASSAGES_TYPE]
    found = store.entities(types=types or None, without_types=hidden, limit=limit, facts=False)
    data = [
        {"name": e.name, "type": e.type, "definition": e.definition}
        | ({"label": e.label} if e.note_id else {})
        for e in found
    ]
    return Reply(data, map(_heading, found), "" if found else "No entities.")


@click.command()
@click.argument("source")
@click.argument("type")
@click.argument("target")
@click.option("--remove", is_flag=True, help="Delete the relation instead.")
@with_store(creates=lambda given: not given["remove"], stores_text=True, scoped=True)
def relate(store: Store, source: str, type: str, target: str, remove: bool) -> Reply:
    """Relate two entities, as in: relate Billing writes_to Ledger."""
    data = {"source": source, "type": type, "target": target}
    if remove:
        if not store.unrelate(source, type, target):
            raise NotFound(f"There is no relation {' '.join(map(quote, data.values()))}.")
        return Reply(data | {"removed": True}, message="Removed the relation.")
    _require_text(source, type, target)
    created = store.relate(source, type, target)
    missing = store.missing([source, target])
    message = "Added the relation." if created else "That relation was already there."
    for name, near in missing.items():
        message += f" There is no entity {quote(name)} yet{did_you_mean(near) or '.'}"
    return Reply(data | {"created": created, "missing": missing}, message=message)


@click.command()
@click.argument("name")
@click.argument("old")
@click.argument("new")
@click.option("--everywhere", is_flag=True, help="Change it for every entity that shares it.")
@with_store(stores_text=True)
def edit(store: Store, name: str, old: str, new: str, everywhere: bool) -> Reply:
    """Change the text of an entity's observation.

    Other entities that share it keep the old text. `add` changes a type or a definition.
    """
    _require_text(new)
    fact = store.edit(name, old, new, everywhere=everywhere)
    return Reply(fact, message=f"Changed it for {'every holder' if everywhere else quote(name)}.")


@click.command()
@click.argument("name")
@click.argument("new_name")
@with_store(stores_text=True, scoped=True)
def rename(store: Store, name: str, new_name: str) -> Reply:
    """Rename an entity. Its relations follow it."""
    _require_text(new_name)
    store.rename(name, new_name)
    message = f"Renamed {quote(name)} to {quote(new_name)}."
    return Reply({"name": new_name, "previous": name}, message=message)


@click.command()
@click.argument("name")
@click.argument("into")
@with_store(scoped=True)
def merge(store: Store, name: str, into: str) -> Reply:
    """Merge the entity NAME into the entity INTO.

    INTO gets its facts and relations, and keeps its name as an alias.
    """
    store.merge(name, into)
    return Reply(
        {"merged": name, "into": into}, message=f"Merged {quote(name)} into {quote(into)}."
    )


@click.command()
@click.argument("name")
@click.argument("observations", nargs=-1)
@with_store(scoped=True)
def rm(store: Store, name: str, observations: tuple[str, ...]) -> Reply:
    """Delete an entity, or just the observations given."""
    if not observations:
        deleted = store.delete(name)
        facts, relations = len(deleted.entity.facts), len(deleted.relations)
        held = f"{count(facts, 'fact')} and {count(relations, 'relation')}"
        gone = f"{quote(deleted.entity.label)}, with {held}"
        return Reply(deleted, message=f"Deleted {gone}. `graphstore undo` brings it back.")
    with store.transaction("rm"):
        taken = store.unobserve(name, *observations)
        if absent := set(observations) - {fact.content for fact in taken}:
            raise NotFound(f"{quote(name)} does not hold the observation {quote(min(absent))}.")
    return Reply(taken, message=f"Took {count(len(taken), 'observation')} from {quote(name)}.")


@click.command()
@click.argument("source")
@click.argument("target")
@click.option("--directed", is_flag=True, help="Follow relations only from source to target.")
@click.option("-t", "--type", "types", multiple=True, help="Follow only this type of relation.")
@with_store(scoped=True)
def path(store: Store, source: str, target: str, directed: bool, types: tuple[str, ...]) -> Reply:
    """Find a shortest chain of relations between two entities."""
    found = store.path(source, target, direction="out" if directed else "both", types=types or None)
    data = {"found": found is not None, "relations": found or []}
    nothing = f"No path leads from {quote(source)} to {quote(target)}."
    return Reply(data, relation_lines(store, found or ()), nothing if found is None else "")


def _observation_line(observation: Observation) -> str:
    return f"{dim(str(observation.id))}  {block(observation.content, '    ')}"


@click.command()
@with_store()
def orphans(store: Store) -> Reply:
    """List the observations that no entity holds."""
    found = store.orphans()
    return Reply(found, map(_observation_line, found), "" if found else "No orphans.")


@click.command()
@click.argument("ids", nargs=-1, type=int)
@click.option("--force", is_flag=True, help="Delete these ids even where an entity holds them.")
@with_store()
def recycle(store: Store, ids: tuple[int, ...], force: bool) -> Reply:
    """Delete the orphans with these ids, or all orphans."""
    with store.transaction("recycle"):
        result = store.recycle(ids or None, force=force)
        if result.unknown:
            raise NotFound(f"No observation has the id {result.unknown[0]}.")
        if result.held:
            raise InvalidInput(f"Observation {result.held[0].id} is held; --force deletes it.")
    return Reply(result, message=f"Recycled {count(len(result.deleted), 'observation')}.")
