"""How well search finds things, beside two plain methods, and with each signal switched off.

    python scripts/search_quality.py DATA [--embeddings] [--no-ablations] [--questions tuning]

DATA holds `notes/`, `locomo/` and `xquad/`, as docs/performance.md describes. Weights are chosen on
the first question of each pair, and the figures come from the second.
"""

import argparse
import json
import random
import re
import shelve
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from datetime import datetime
from functools import cache
from itertools import zip_longest
from pathlib import Path
from statistics import fmean
from typing import Any, Protocol
from unittest.mock import patch

import apsw
import numpy
import wordnet

from graphstore import Store
from graphstore.agents.relevance import relevant_facts
from graphstore.search import languages, meaning, models, query, score, versions

Figures = dict[str, float]

_HALVES = {"held-out": slice(1, None, 2), "tuning": slice(0, None, 2), "all": slice(None)}
_NAMES = 10_000
_TYPOS = 1_000
_WRITERS = 3


class CachedModel:
    """The default model, asked about each text once however many rows are measured."""

    def __init__(self, kept: Any) -> None:
        self._model, self._kept = models.load(None, download=True), kept
        self._one = cache(self._look_up)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def embed(self, texts: list[str]) -> Any:
        return map(self._one, texts)

    def _look_up(self, text: str) -> Any:
        if text not in self._kept:
            (self._kept[text],) = self._model.embed([text])
        return self._kept[text]


class Memory(Protocol):
    """What is measured. Texts are saved in order, and come back best first."""

    def note(self, content: str, **details: Any) -> list[str]:
        """Returns the earlier notes that it points out."""

    def turn(self, line: str, role: str, conversation: str, at: datetime) -> None: ...

    def recall(self, query: str) -> list[str]: ...


class Graphstore:
    def __init__(self, model: CachedModel | None) -> None:
        self.store = Store(":memory:", embedder=model, allow_secrets=True)
        self._model = model
        self._texts: dict[str, str] = {}
        self._ids: dict[str, str] = {}
        self.hinted: list[bool] = []
        """For each note, whether any other was pointed out."""

    def note(self, content: str, supersedes: str | None = None, **details: Any) -> list[str]:
        old = [self._ids[supersedes]] if supersedes else []
        saved = self.store.remember(content, supersedes=old, **details)
        self._texts[saved.id], self._ids[content] = content, saved.id
        self.hinted.append(bool(saved.similar))
        return [similar.fact.content for similar in saved.similar]

    def turn(self, line: str, role: str, conversation: str, at: datetime) -> None:
        speaker, _, said = line.partition(": ")
        saved = self.store.append_turn(
            role, said, conversation=conversation, at=at, extra={"name": speaker}
        )
        self._texts[saved.id] = line

    def recall(self, query: str) -> list[str]:
        while (found := self.store.recall(query)).notices:
            self.store.embed()
        return [self._texts[hit.fact.id] for hit in found]


class Plain:
    """FTS5 with Porter's stems, no function words, OR and bm25(); or, given a model, its cosine."""

    def __init__(self, model: CachedModel | None) -> None:
        self._model = model
        self._texts: dict[str, str] = {}
        self._db = apsw.Connection(":memory:")
        self._db.execute("CREATE VIRTUAL TABLE t USING fts5 (body, key UNINDEXED, tokenize=porter)")

    def note(self, content: str, supersedes: str | None = None, **details: Any) -> list[str]:
        self._texts.pop(supersedes or "", None)
        self._db.execute("DELETE FROM t WHERE key = ?", (supersedes,)) if supersedes else None
        about = f"{details['about']}: " if details.get("about") else ""
        self._texts[content] = body = " ".join([about + content, *details.get("tags", ())])
        self._db.execute("INSERT INTO t VALUES (?, ?)", (body, content))
        return []

    def turn(self, line: str, role: str, conversation: str, at: datetime) -> None:
        self.note(line)

    def recall(self, query: str) -> list[str]:
        if self._model:
            made = meaning.matrix(self._model.embed([query, *self._texts.values()]))
            texts = list(self._texts)
            return [texts[place] for place in numpy.argsort(made[1:] @ -made[0])[:10]]
        words = set(re.findall(r"\w+", query.lower())) - languages.FUNCTION_WORDS
        wanted = " OR ".join(f'"{word}"' for word in words) or '""'
        sql = "SELECT key FROM t(?) ORDER BY rank LIMIT 10"
        return [key for (key,) in self._db.execute(sql, (wanted,))]


class Benchmarks:
    """Each method fills its stores, and returns a function that measures them."""

    def __init__(self, data: Path, half: slice, new: Callable[[], Memory]) -> None:
        self._data, self._half, self._new = data, half, new

    def notes(self, name: str, label: str) -> Callable[[], Figures]:
        memory, texts, questions = self._filled(name)
        asked = [(q["query"], {texts[key] for key in q["relevant"]}) for q in questions]
        answerable = [(query, right) for query, right in asked if right]

        def measure() -> Figures:
            found = [(memory.recall(query), right) for query, right in answerable]
            figures = {
                f"{label} hit@{top}": fmean(not right.isdisjoint(f[:top]) for f, right in found)
                for top in (5, 1)
            }
            if isinstance(memory, Graphstore):
                figures[f"{label}: saving points out a note"] = fmean(memory.hinted)
            if isinstance(memory, Graphstore) and len(answerable) < len(asked):
                told = {q: {f.content for f in relevant_facts(memory.store, q)} for q, _ in asked}
                figures["Hook: a right note"] = fmean(bool(told[q] & r) for q, r in answerable)
                figures["Hook: speaks off topic"] = fmean(bool(told[q]) for q, r in asked if not r)
            return figures

        return measure

    def versions(self) -> Callable[[], Figures]:
        changing = self._read("notes/sediment-updates.json")
        crowd, _, _ = self._filled("sediment")
        alone = [self._new() for _ in changing]
        pointed = []
        for memory, fact in zip(alone, changing, strict=True):
            versions = fact["versions"]
            told = [(memory.note(text), crowd.note(text))[1] for text in versions]
            pointed.append([not set(near).isdisjoint(versions) for near in told[1:]])

        def is_first(memory: Memory, fact: Any) -> bool:
            return memory.recall(fact["query"])[:1] == fact["versions"][-1:]

        def measure() -> Figures:
            facts = changing[self._half]
            figures = {
                "Current first, among its versions": fmean(map(is_first, alone[self._half], facts)),
                "Current first, among 1,000 notes": fmean(is_first(crowd, fact) for fact in facts),
            }
            if isinstance(crowd, Graphstore):
                each = [one for fact in pointed[self._half] for one in fact]
                figures["Saving points out an earlier version"] = fmean(each)
            return figures

        return measure

    def conversations(self) -> Callable[[], Figures]:
        talks = [(self._talk(store), asked) for store, asked in self._labelled("locomo")]

        def measure() -> Figures:
            found = [(set(m.recall(q["query"])), q) for m, questions in talks for q in questions]
            shares = [fmean(t in texts for t in q["observations"]) for texts, q in found]
            return {"LoCoMo recall@10": fmean(shares)}

        return measure

    def entities(self) -> Callable[[], Figures]:
        """Imported graphs, asked through `search`."""
        sets = {
            f"XQuAD {s.stem} hit@1": (self._imported(s), q, 1) for s, q in self._labelled("xquad")
        }
        with tempfile.TemporaryDirectory() as folder:
            path, chance = Path(folder, "wordnet.jsonl"), random.Random(7)
            names = [synset.name for synset in chance.sample(wordnet.write(path, _NAMES), _TYPOS)]
            typos = [{"query": wordnet.with_typo(n, chance), "entities": [n]} for n in names]
            sets["Typos hit@5"] = (self._imported(path), typos[self._half], 5)

        def is_right(store: Store, question: Any, top: int) -> bool:
            found = store.search(question["query"]).entities[:top]
            return any(hit.entity.name in question["entities"] for hit in found)

        return lambda: {
            label: fmean(is_right(store, question, top) for question in questions)
            for label, (store, questions, top) in sets.items()
        }

    def _filled(self, name: str) -> tuple[Memory, dict[str, str], list[Any]]:
        memory, data = self._new(), self._read(f"notes/{name}.json")
        texts = {note["key"]: note["content"] for note in data["notes"]}
        for note in data["notes"]:
            details = {key: note[key] for key in ("kind", "about", "tags") if note.get(key)}
            memory.note(note["content"], supersedes=texts.get(note.get("supersedes")), **details)
        return memory, texts, data["questions"][self._half]

    def _talk(self, path: Path) -> Memory:
        """Each sitting is a conversation, and three at a time are written turn and turn about."""
        memory, records = self._new(), _lines(path)
        said = {r["id"]: r["content"] for r in records if r["type"] == "observation"}
        sittings = [[(r, said[i]) for i in r["observationIds"]] for r in records if "name" in r]
        first_speaker = sittings[0][0][1].partition(":")[0]
        for start in range(0, len(sittings), _WRITERS):
            for turns in zip_longest(*sittings[start : start + _WRITERS]):
                for sitting, line in filter(None, turns):
                    at = datetime.strptime(sitting["definition"], "%I:%M %p on %d %B, %Y")
                    role = "user" if line.startswith(first_speaker) else "assistant"
                    memory.turn(line, role, sitting["name"], at)
        return memory

    def _imported(self, path: Path) -> Store:
        memory = self._new()
        assert isinstance(memory, Graphstore)
        memory.store.import_file(path)
        if memory.store.search("first").notices:
            memory.store.embed()
        return memory.store

    def _labelled(self, folder: str) -> Iterator[tuple[Path, list[Any]]]:
        for path in sorted(self._data.glob(f"{folder}/*.questions.jsonl")):
            yield path.with_name(path.name.replace(".questions", "")), _lines(path)[self._half]

    def _read(self, name: str) -> Any:
        return json.loads((self._data / name).read_bytes())


def _lines(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def prepared(
    data: Path, half: slice, kind: Any, model: CachedModel | None
) -> Callable[[], Figures]:
    each = Benchmarks(data, half, lambda: kind(model))
    measures = [
        each.notes("sediment", "Sediment"),
        each.notes("python-project", "python-project"),
        each.versions(),
        each.conversations(),
        *([each.entities()] if kind is Graphstore else []),
    ]
    return lambda: {name: value for measure in measures for name, value in measure().items()}


def _print(corner: str, rows: dict[str, Figures]) -> None:
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    print(f"| {corner} |", " | ".join(columns), "|\n|---|" + "---|" * len(columns))
    for label, row in rows.items():
        print(f"| {label} |", " | ".join(f"{row[c]:.3f}" if c in row else "" for c in columns), "|")
    print(flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Print Markdown tables of search quality.")
    parser.add_argument("data", type=Path, help="the folder that holds notes/, locomo/ and xquad/")
    parser.add_argument("--embeddings", action="store_true", help="also measure with the model")
    parser.add_argument("--no-ablations", action="store_true", help="leave every signal on")
    parser.add_argument("--questions", choices=_HALVES, default="held-out")
    parser.add_argument("--cache", help="a file in which to keep embeddings between runs")
    arguments = parser.parse_args()
    if not (arguments.data / "notes/sediment.json").exists():
        parser.error(f"{arguments.data} has no notes/sediment.json")
    given = (arguments.data, _HALVES[arguments.questions])
    ours = prepared(*given, Graphstore, None)
    methods = {"Bare FTS5": prepared(*given, Plain, None)(), "No model": ours()}
    with ExitStack() as stack:
        if arguments.embeddings:
            model = CachedModel(
                stack.enter_context(shelve.open(arguments.cache)) if arguments.cache else {}
            )
            methods["Bare cosine"] = prepared(*given, Plain, model)()
            methods["With embeddings"] = prepared(*given, Graphstore, model)()
    by_figure = {
        name: {method: row[name] for method, row in methods.items() if name in row}
        for name in methods["No model"]
    }
    _print("", by_figure)
    without = {}
    for weights in (
        () if arguments.no_ablations else (query.WEIGHTS, score.WEIGHTS, versions.WEIGHTS)
    ):
        for signal in [name for name in weights if name != "meaning"]:
            with patch.dict(weights, {signal: 0}):
                without[f"`{signal}`"] = ours()
    if without:
        _print("No model, without", without)


if __name__ == "__main__":
    main()
