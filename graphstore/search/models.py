"""Local ONNX models, run by fastembed. Only `graphstore embed` ever lets one be downloaded."""

import json
from collections.abc import Iterable
from itertools import combinations
from pathlib import Path

from graphstore.errors import InvalidInput, NotFound, quote

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"

_MODEL_FILES = ("onnx/model.onnx", "model.onnx")
_SETTINGS = ["config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"]
_UNRELATED = [
    "The invoice is overdue",
    "Otters sleep afloat",
    "Restart the server",
    "Add more salt",
]
_LETTERS_A_PIECE = 3
_MULTILINGUAL_VOCABULARY = 100_000  # English models know 30,000 to 50,000 pieces of words.


class LocalModel:
    """A model that fastembed lists, any mean-pooled one on Hugging Face, or a folder with one."""

    def __init__(self, name: str, *, download: bool = False) -> None:
        folder = Path(name).expanduser()
        if name.startswith((".", "/", "~")) and not folder.is_dir():
            raise NotFound(f"There is no model folder at {quote(name)}.")
        self.name = str(folder.resolve()) if folder.is_dir() else name
        try:
            self._load(download)
        except ImportError:
            raise InvalidInput(
                "Embeddings need the `semantic` extra; install graphstore-mcp again with it."
            ) from None
        except Exception as error:  # The hub, the tokenizer and ONNX each have their own errors.
            cause = quote(str(error).partition("\n")[0])
            raise NotFound(f"The model {quote(name)} cannot be loaded: {cause}.") from error

    def _load(self, download: bool) -> None:
        from fastembed import TextEmbedding
        from fastembed.common.model_description import ModelSource, PoolingType
        from huggingface_hub import snapshot_download

        known = {each["model"]: each for each in TextEmbedding.list_supported_models()}
        listed = known.get(self.name)
        folder = Path(self.name)
        if not folder.is_absolute():
            repository = listed["sources"]["hf"] if listed else self.name
            files = [listed["model_file"], *listed["additional_files"]] if listed else _MODEL_FILES
            patterns = [*files, *_SETTINGS]
            folder = Path(
                snapshot_download(
                    repository, allow_patterns=patterns, local_files_only=not download
                )
            )
        settings = json.loads((folder / "config.json").read_bytes())
        self.english_only = settings.get("vocab_size", 0) < _MULTILINGUAL_VOCABULARY
        if not listed:
            found = [file for file in _MODEL_FILES if (folder / file).exists()]
            if not found:
                raise FileNotFoundError(f"it has no {' or '.join(_MODEL_FILES)}")
            TextEmbedding.add_custom_model(
                self.name,
                PoolingType.MEAN,
                normalization=True,
                sources=ModelSource(hf=self.name),
                dim=settings["hidden_size"],
                model_file=found[0],
            )
        self._model = TextEmbedding(self.name, str(folder), specific_model_path=str(folder))
        # Some models put even unrelated texts at 0.7, and would seem to match everything.
        unrelated = self._model.embed(_UNRELATED)
        cosines = [float(a @ b / (a @ a * (b @ b)) ** 0.5) for a, b in combinations(unrelated, 2)]
        self.background = min(max(sum(cosines) / len(cosines), 0.0), 0.9)

    def knows(self, word: str) -> bool:
        """A word that it has to cut into scraps is like any other that has the same letters."""
        pieces = self._model.token_count(word) - self._model.token_count("")
        return pieces == 1 or not word.isascii() or len(word) >= _LETTERS_A_PIECE * pieces

    def embed(self, texts: list[str], /) -> Iterable[Iterable[float]]:
        return (vector.tolist() for vector in self._model.embed(texts, batch_size=16))
