"""A free-standing note, where a name would stand: a model reads `its first words [its id]`."""

import json
import re
from collections.abc import Iterable, Sequence

from graphstore import Change, Relation, Store
from graphstore.tools.tool import Data
from graphstore.wording import shorten

QUOTED_NAME = re.compile(r'("(?:[^"\\\x00-\x1f]|\\["\\bfnrt]|\\u00[01][0-9a-f])*")')
"""As it stands in the subject of a change."""

_LABEL_CHARACTERS = 80
_NAME_ARGUMENTS = ("name", "about", "from", "to")


def shown(store: Store, names: Iterable[str]) -> dict[str, str]:
    return {
        name: name if label == name else f"{shorten(label, _LABEL_CHARACTERS)} [{name}]"
        for name, label in store.labels(names).items()
    }


def with_names(store: Store, arguments: Data) -> Data:
    """The arguments with the names that they mean, if a model gave any back as they were shown."""

    def meant(text: str) -> str:
        note_id = text.rpartition(" [")[2].removesuffix("]")
        return note_id if note_id != text and shown(store, [note_id])[note_id] == text else text

    return arguments | {key: meant(arguments[key]) for key in arguments.keys() & _NAME_ARGUMENTS}


def triples(store: Store, relations: Sequence[Relation]) -> list[list[str]]:
    ends = shown(store, {end for each in relations for end in (each.source, each.target)})
    return [[ends[each.source], each.type, ends[each.target]] for each in relations]


def headline(store: Store, change: Change) -> str:
    def labelled(quoted: re.Match[str]) -> str:
        name = json.loads(quoted[0])
        return quoted[0] if (text := shown(store, [name])[name]) == name else text

    return QUOTED_NAME.sub(labelled, change.headline)
