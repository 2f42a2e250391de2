"""How well `searchNode` finds things, with default settings and with each signal switched off.

    python scripts/search_quality.py DATA [--embeddings] [--no-ablations]

DATA holds `locomo/` and `xquad/`, where each X.jsonl is a store and each line of
X.questions.jsonl gives a query with the entities and observations that answer it.
"""

import argparse
import json
import random
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple
from unittest.mock import patch

import wordnet

from graphstore import Store
from graphstore.mcp.toolbox import Toolbox
from graphstore.search.weights import WEIGHTS

_NAMES = 10_000
_TYPOS = 1_000


class Benchmark(NamedTuple):
    """Questions about one or more stores. `top` is how many entities may hold the right one."""

    name: str
    stores: list[tuple[Store, list[dict[str, Any]]]]
    top: int = 1


class RememberingModel:
    """The default model, asked about each query only once however many rows are measured."""

    def __init__(self) -> None:
        from graphstore.search.models import DEFAULT_MODEL, LocalModel

        self._model = LocalModel(DEFAULT_MODEL, download=True)
        self._one = cache(lambda text: list(self._model.embed([text])))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def embed(self, texts: list[str]) -> Any:
        return self._one(texts[0]) if len(texts) == 1 else self._model.embed(texts)


def benchmarks(data: Path, model: RememberingModel | None) -> Iterator[Benchmark]:
    def load(path: Path) -> Store:
        store = Store(":memory:", embedder=model)
        store.import_file(path)
        if model:
            store.embed()
        return store

    def labelled(questions: Path) -> tuple[Store, list[dict[str, Any]]]:
        lines = questions.read_text(encoding="utf-8").splitlines()
        store = load(questions.with_name(questions.name.replace(".questions", "")))
        return store, [json.loads(line) for line in lines]

    yield Benchmark("LoCoMo", [labelled(q) for q in sorted(data.glob("locomo/*.questions.jsonl"))])
    for questions in sorted(data.glob("xquad/*.questions.jsonl")):
        yield Benchmark(f"XQuAD {questions.name.partition('.')[0]}", [labelled(questions)])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "wordnet.jsonl")
        chance = random.Random(7)
        names = [synset.name for synset in chance.sample(wordnet.write(path, _NAMES), _TYPOS)]
        typos = [{"query": wordnet.with_typo(name, chance), "entities": [name]} for name in names]
        yield Benchmark("Typos", [(load(path), typos)], top=5)


def measure(benchmark: Benchmark) -> dict[str, float]:
    hits, recalls = [], []
    for store, questions in benchmark.stores:
        tools = Toolbox(store, "memfs")
        for question in questions:
            found = tools.call("searchNode", {"query": question["query"]}).data
            names = [entity["name"] for entity in found["entities"][: benchmark.top]]
            hits.append(not set(names).isdisjoint(question["entities"]))
            if right := question.get("observations"):
                first_ten = {each["content"] for each in found["observations"][:10]}
                recalls.append(fmean(text in first_ten for text in right))
    if benchmark.name != "LoCoMo":
        return {f"{benchmark.name} hit@{benchmark.top}": fmean(hits)}
    return {
        "LoCoMo recall@10": fmean(recalls),
        "LoCoMo any@10": fmean(recall > 0 for recall in recalls),
        "LoCoMo hit@1": fmean(hits),
    }


def rows(data: Path, embeddings: bool, ablations: bool) -> Iterator[tuple[str, dict[str, float]]]:
    def figures(every: list[Benchmark]) -> dict[str, float]:
        return {name: value for each in every for name, value in measure(each).items()}

    plain = list(benchmarks(data, None))
    yield "No model", figures(plain)
    if embeddings:
        yield "With embeddings", figures(list(benchmarks(data, RememberingModel())))
    # The first row is already without meaning.
    for signal in [name for name in WEIGHTS if name != "meaning"] if ablations else ():
        with patch.dict(WEIGHTS, {signal: 0}):
            yield f"No model, without `{signal}`", figures(plain)


def main() -> None:
    parser = argparse.ArgumentParser(description="Print a Markdown table of search quality.")
    parser.add_argument("data", type=Path, help="the folder that holds locomo/ and xquad/")
    parser.add_argument("--embeddings", action="store_true", help="add a row with the model")
    parser.add_argument("--no-ablations", action="store_true", help="leave every signal on")
    arguments = parser.parse_args()
    if not any(arguments.data.glob("locomo/*.questions.jsonl")):
        parser.error(f"{arguments.data} has no locomo/*.questions.jsonl")
    measured = rows(arguments.data, arguments.embeddings, not arguments.no_ablations)
    for place, (label, figures) in enumerate(measured):
        if place == 0:
            print("| |", " | ".join(figures), "|\n|---|" + "---|" * len(figures))
        print(f"| {label} |", " | ".join(f"{v:.3f}" for v in figures.values()), "|", flush=True)


if __name__ == "__main__":
    main()
