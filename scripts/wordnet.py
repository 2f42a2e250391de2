"""A memory file of any size up to 117,659 entities, made from WordNet 3.0 (Princeton University).

A synset is an entity, its gloss the definition, its examples and other names the observations,
and its pointers the relations. Debian's `wordnet-base` package has the data.

    python scripts/wordnet.py 10000 wordnet.jsonl
"""

import argparse
import json
import random
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

FOLDER = Path("/usr/share/wordnet")

_TYPES = {"n": "noun", "v": "verb", "a": "adjective", "s": "adjective", "r": "adverb"}
# A pointer and its inverse say one thing, so only one of each pair is listed.
_RELATIONS = {
    "@": "is a kind of",
    "@i": "is an instance of",
    "#m": "is a member of",
    "#p": "is part of",
    "#s": "is a substance of",
    "!": "is the opposite of",
    "&": "is similar to",
    "*": "entails",
    ">": "causes",
    "\\": "pertains to",
    ";c": "belongs to the topic",
}
_CREATED = {"utc": "2026-01-01T00:00:00.000Z", "timezone": "UTC"}
_RUN = 50  # Neighbouring synsets are related, so a sample of runs keeps many of its pointers.


class Synset(NamedTuple):
    key: str
    name: str
    type: str
    definition: str
    observations: list[str]
    pointers: list[tuple[str, str]]


def synsets(size: int, seed: int = 0) -> list[Synset]:
    """A repeatable sample, with unique names. A smaller one is the start of a larger one."""
    lines = [
        line
        for part in ("noun", "verb", "adj", "adv")
        for line in (FOLDER / f"data.{part}").read_text(encoding="utf-8").splitlines()
        if not line.startswith(" ")
    ]
    runs = [lines[start : start + _RUN] for start in range(0, len(lines), _RUN)]
    random.Random(seed).shuffle(runs)
    taken: set[str] = set()
    return [_parse(line, taken) for line in [line for run in runs for line in run][:size]]


def _parse(line: str, taken: set[str]) -> Synset:
    head, gloss = line.split(" | ", 1)
    offset, _, part, word_count, *rest = head.split()
    end = 2 * int(word_count, 16)
    words = [re.sub(r"\(\w+\)$", "", word).replace("_", " ") for word in rest[:end:2]]
    name = next(name for name in _names(words) if name not in taken)
    taken.add(name)
    pointers = [rest[at : at + 3] for at in range(end + 1, end + 1 + 4 * int(rest[end]), 4)]
    others = [f"Also called {word}" for word in words if word != name]
    return Synset(
        key=_TYPES[part] + offset,
        name=name,
        type=_TYPES[part],
        definition=gloss.split('"')[0].strip("; "),
        observations=list(dict.fromkeys(re.findall(r'"([^"]+)"', gloss) + others)),
        pointers=[(_RELATIONS[s], _TYPES[p] + to) for s, to, p in pointers if s in _RELATIONS],
    )


def _names(words: list[str]) -> Iterator[str]:
    yield from words
    yield from (f"{words[0]} ({sense})" for sense in range(2, 1000))


def records(sample: list[Synset]) -> Iterator[dict[str, Any]]:
    """The lines of MemFS's canonical JSONL."""
    ids: dict[str, int] = {}
    for synset in sample:
        yield {
            "type": "entity",
            "name": synset.name,
            "entityType": synset.type,
            "definition": synset.definition,
            "definitionSource": None,
            "observationIds": [ids.setdefault(text, len(ids) + 1) for text in synset.observations],
        }
    for text, number in ids.items():
        yield {
            "type": "observation",
            "id": number,
            "content": text,
            "createdAt": _CREATED,
            "updatedAt": None,
        }
    names = {synset.key: synset.name for synset in sample}
    for synset in sample:
        for kind, key in dict.fromkeys(synset.pointers):
            if key in names:
                yield {
                    "type": "relation",
                    "from": synset.name,
                    "to": names[key],
                    "relationType": kind,
                }


def write(path: Path, size: int, seed: int = 0) -> list[Synset]:
    """Write the file, and return what is in it."""
    sample = synsets(size, seed)
    with path.open("w", encoding="utf-8") as file:
        for record in records(sample):
            file.write(json.dumps(record, ensure_ascii=False, separators=(",", ":")) + "\n")
    return sample


def question_about(synset: Synset) -> str:
    """It has words that the synset lacks, so it must be ranked rather than matched."""
    return f"Which expression means {' '.join(synset.definition.split()[:8])}?"


def with_typo(name: str, chance: random.Random) -> str:
    """The name with one letter dropped, added, changed, or swapped with the next."""
    while True:
        at = chance.randrange(len(name))
        before, letter, after = name[:at], name[at], name[at + 1 :]
        other = chance.choice("abcdefghijklmnopqrstuvwxyz")
        slip = before + chance.choice(
            [after, letter + other + after, other + after, after[:1] + letter + after[1:]]
        )
        if slip != name:
            return slip


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write a memory file made from WordNet.")
    parser.add_argument("size", type=int, help="how many entities")
    parser.add_argument("path", type=Path, help="the JSONL file to write")
    arguments = parser.parse_args()
    write(arguments.path, arguments.size)
