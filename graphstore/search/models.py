"""Local ONNX models. One is downloaded only when the user asks for embeddings."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property, partial
from itertools import combinations
from pathlib import Path
from typing import Any, TypeVar

from graphstore.errors import InvalidInput, NotFound, quote
from graphstore.search.meaning import matrix

T = TypeVar("T")

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
DOWNLOAD = f"the model {DEFAULT_MODEL} (24 MB) from Hugging Face"

_QUANTIZED = "onnx/model_quantized.onnx"  # A quarter of the size, and it ranks as well.
_MODEL_FILES = ("onnx/model.onnx", "model.onnx", _QUANTIZED)
_SETTINGS = ["config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"]
_TOKENS = 256  # A passage has fewer.
_THREADS = 4  # Texts that are embedded at once.
_LETTERS_A_PIECE = 3
_MULTILINGUAL_VOCABULARY = 100_000  # English models know 30,000 to 50,000 pieces of words.
UNRELATED = ["The invoice is overdue", "Otters sleep afloat", "Restart the server", "Add salt"]
_TASK = "Instruct: Given a question, retrieve passages that answer it\nQuery: "
_PREFIXES = {
    r"\be5\b": ("query: ", "passage: "),
    r"nomic-embed": ("search_query: ", "search_document: "),
    r"embeddinggemma": ("task: search result | query: ", "title: none | text: "),
    r"bge-\w+-zh": ("为这个句子生成表示以用于检索相关文章：", ""),
    r"bge-\w+-en|arctic-embed|mxbai-embed": (
        "Represent this sentence for searching relevant passages: ",
        "",
    ),
    r"qwen3-embedding|papr-embed|stella": (_TASK, ""),
}
"""What each family of models was trained to find before a query, and before a text."""


def load(name: str | None, *, download: bool = False) -> "LocalModel":
    """A model that fastembed lists, any mean-pooled one on Hugging Face, or a folder with one."""
    name = name or DEFAULT_MODEL
    folder = Path(name).expanduser()
    if (name.startswith((".", "/", "~")) or folder.is_absolute()) and not folder.is_dir():
        raise NotFound(f"There is no model folder at {quote(name)}.")
    try:
        if folder.is_dir():
            return _MeanPooled(str(folder.resolve()), folder, _MODEL_FILES)
        if name == DEFAULT_MODEL:
            folder = _fetch(name, [_QUANTIZED], download and not is_downloaded())
            return _MeanPooled(name, folder, (_QUANTIZED, *_MODEL_FILES))
        from fastembed import TextEmbedding

        for listed in TextEmbedding.list_supported_models():
            if listed["model"] == name:
                files = [listed["model_file"], *listed["additional_files"]]
                return _Listed(name, _fetch(listed["sources"]["hf"], files, download))
        return _MeanPooled(name, _fetch(name, _MODEL_FILES[:2], download), _MODEL_FILES)
    except ImportError:
        raise InvalidInput(
            "Embeddings need the `semantic` extra; install graphstore-mcp again with it."
        ) from None
    except Exception as error:  # The hub, the tokenizer and ONNX each have their own errors.
        cause = quote(str(error).partition("\n")[0])
        raise NotFound(f"The model {quote(name)} cannot be loaded: {cause}.") from error


def prefixes(name: str) -> tuple[str, str]:
    family = Path(name).name.lower()
    known = (pair for pattern, pair in _PREFIXES.items() if re.search(pattern, family))
    return next(known, ("", ""))


def background(unrelated: Iterable[Any]) -> float:
    """Some models put even unrelated texts at 0.7, and would seem to match everything."""
    pairs = list(combinations(matrix(unrelated), 2))
    return min(max(sum(float(a @ b) for a, b in pairs) / len(pairs), 0.0), 0.9)


def is_downloaded() -> bool:
    """Whether the default model is here, or could not be run even if it were."""
    try:
        folder = _fetch(DEFAULT_MODEL, (), download=False)
    except (ImportError, FileNotFoundError) as error:
        return isinstance(error, ImportError)
    has_model = any((folder / file).exists() for file in _MODEL_FILES)
    return has_model and all((folder / file).exists() for file in _SETTINGS)


def _fetch(repository: str, files: Iterable[str], download: bool) -> Path:
    if download:
        from huggingface_hub import snapshot_download

        return Path(snapshot_download(repository, allow_patterns=[*files, *_SETTINGS]))
    # The hub's own look-up imports an HTTP client, which takes longer than loading the model.
    from huggingface_hub.constants import HF_HUB_CACHE

    cached = Path(HF_HUB_CACHE, f"models--{repository.replace('/', '--')}")
    if not (revision := cached / "refs" / "main").exists():
        raise FileNotFoundError("it is not on this machine; run `graphstore embed`")
    return cached / "snapshots" / revision.read_text(encoding="utf-8").strip()


class LocalModel:
    def __init__(self, name: str, folder: Path) -> None:
        from tokenizers import Tokenizer, Truncation

        self.name = name
        settings = json.loads((folder / "config.json").read_bytes())
        self.english_only = settings.get(
            "vocab_size", 0
        ) < _MULTILINGUAL_VOCABULARY and not re.search(r"-(?:zh|de|es)\b", name)
        self.query_prefix, self.text_prefix = prefixes(name)
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        tokenizer.padding, tokenizer.truncation = None, Truncation(_TOKENS)
        self._tokenizer = tokenizer.compile()

    def embed(self, texts: list[str], /) -> Iterable[Any]:
        raise NotImplementedError

    @cached_property
    def background(self) -> float:
        if self.name == DEFAULT_MODEL:
            return 0.0
        return background(self.embed([self.text_prefix + text for text in UNRELATED]))

    def knows(self, word: str) -> bool:
        """A word that it has to cut into scraps is like any other that has the same letters."""
        pieces = len(self._tokenizer.encode(word, add_special_tokens=False).ids)
        return pieces == 1 or not word.isascii() or len(word) >= _LETTERS_A_PIECE * pieces


class _MeanPooled(LocalModel):
    """Run by onnxruntime alone, since a hook cannot wait for fastembed to be imported."""

    def __init__(self, name: str, folder: Path, files: Iterable[str]) -> None:
        import onnxruntime

        if not (found := [folder / file for file in files if (folder / file).exists()]):
            raise FileNotFoundError("it has no onnx/model.onnx or model.onnx")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Texts are short, and other threads would only spin.
        tokenizer = _beside(partial(super().__init__, name), [folder])  # It takes as long to load.
        self._session = onnxruntime.InferenceSession(found[0], options, ["CPUExecutionProvider"])
        next(tokenizer)

    def embed(self, texts: list[str], /) -> Iterable[Any]:
        """It returns at once, and works on other threads until the vectors are read."""
        return _beside(self._vector, [self._inputs(each) for each in texts])

    def _vector(self, inputs: dict[str, Any]) -> Any:
        """One text at a time, which spares padding and makes a vector depend on its text alone."""
        import numpy

        (tokens,) = self._session.run(None, inputs)[0]
        return numpy.atleast_2d(tokens).mean(axis=0)

    def _inputs(self, text: str) -> dict[str, Any]:
        import numpy

        ids = numpy.array([self._tokenizer.encode(text).ids], "int64")
        given = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        return {wanted.name: given[wanted.name] for wanted in self._session.get_inputs()}


class _Listed(LocalModel):
    """fastembed knows how each model on its list is pooled."""

    def __init__(self, name: str, folder: Path) -> None:
        from fastembed import TextEmbedding

        super().__init__(name, folder)
        self._model = TextEmbedding(name, str(folder), specific_model_path=str(folder))

    def embed(self, texts: list[str], /) -> Iterable[Any]:
        return self._model.embed(texts, batch_size=1)


def _beside(work: Callable[[Any], T], items: list[Any]) -> Iterator[T]:
    try:
        return _threads(os.getpid()).map(work, items)
    except RuntimeError:  # Once the main thread has ended, Python gives a pool no more work.
        return map(work, items)


@cache
def _threads(_process: int) -> ThreadPoolExecutor:
    """Threads do not survive a fork, so each process has its own."""
    return ThreadPoolExecutor(min(os.cpu_count() or 1, _THREADS), "graphstore-model")
