"""Telling the paths and symbols in a note's text, and a symbol in a line of code."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from graphstore.memory.remembering import Draft
from graphstore.records import Fact

DEFINED, USED = 2, 1

_READ_CHARACTERS = 4000
_MOST = 24
_LINE_CHARACTERS = 400
_NOTES_KEPT = 10_000  # Each page of a review reads every note again.

_URL = re.compile(r"\b[a-z]+://\S+")
_QUOTED = re.compile(r"`([^`\n]{1,200})`")
_TOKEN = re.compile(r"(?:[A-Z]:)?[\w./\\@+~$\[\]-]+")
_PATH = re.compile(r"\w/|\w\.[a-z]\w{0,9}$|^\.\w|^[A-Z][a-z]+file$")
_WORD = re.compile(r"(?<![\w-])[A-Za-z_]\w{3,80}(?![\w-])", re.ASCII)
_COMPOUND = re.compile(r"[A-Za-z0-9]_+[A-Za-z0-9]|^_[a-z]|^[a-z]{2,}[A-Z][a-z]")
_CAPITALISED = re.compile(r"[A-Z]\w*[a-z][A-Z]|[A-Z]{2,}[a-z]{2}")
_CALL_OR_MEMBER = re.compile(r"(?<![.\w])\w+(?=\((?!e?s\)))|\b[A-Z][a-z]\w*\.[a-z_]\w{3,}")
_PROSE = re.compile(r"[\w-]+(?:/[\w-]+)+|[A-Z][a-z]+\.js|e\.g|i\.e")  # CI/CD, and/or, Node.js
_OF_THE_PAST = re.compile(
    r"(?i)\b(?:(?:re)?moved|renamed|deleted|dropped|replace[ds]|gone|old|formerly|previously"
    r"|no longer|used to|instead of|(?:is|are) now)\b"
)

_COMMENT = re.compile(r"""^\s*(?:#(?!define)|//|/\*|\*\s|--\s|<!--|"{3}|'{3}).*|\s(?:#|//)\s.*""")
_DECLARES = (
    "def|class|function|func|fn|fun|struct|interface|type|enum|trait|module|const|let|var|val"
    "|record|define|TABLE|VIEW|EXISTS"
)


class Names(NamedTuple):
    """What looks like code. Only the repository can say whether it is."""

    paths: list[str]
    symbols: list[str]


def text_of(fact: Fact | Draft) -> str:
    return "\n".join(filter(None, [fact.about and f"{fact.about}\n", fact.title, fact.content]))


@lru_cache(_NOTES_KEPT)
def names_in(text: str) -> Names:
    """A first line that stands by itself is an entity's name, which may be a path with spaces."""
    text = _URL.sub(" ", text[:_READ_CHARACTERS])
    quoted = _QUOTED.findall(text)
    spaced = [each for each in (text.partition("\n\n")[0], *quoted) if " " in each]
    tokens = [*_TOKEN.findall(text), *(each for each in spaced if re.fullmatch(r".*\.\w+", each))]
    paths = (path for path in map(as_path, tokens) if _PATH.search(path))
    return Names(*(list(dict.fromkeys(each))[:_MOST] for each in (paths, _symbols(text, quoted))))


def as_path(token: str) -> str:
    if token.startswith("[") and token.endswith("]"):
        token = token[1:-1]
    return token.replace("\\", "/").rstrip(".").removeprefix("@").removeprefix("./")


def _symbols(text: str, quoted: list[str]) -> Iterator[str]:
    """An everyday word counts only if it is written as code, and not as some object's method."""
    alone = [each for each in quoted if re.fullmatch(r"@?\w+", each)]
    as_code = set(_WORD.findall(" ".join([*alone, *_CALL_OR_MEMBER.findall(text)])))
    for word in _WORD.findall(text):
        is_code = word in as_code or _COMPOUND.search(word) or _CAPITALISED.match(word)
        if is_code and not word.endswith("__"):
            yield word


def is_surely_code(names: Names) -> bool:
    """Whether any of them could be neither prose nor a brand."""
    return not all(map(_PROSE.fullmatch, names.paths)) or any(
        _COMPOUND.search(symbol) or not _CAPITALISED.match(symbol) for symbol in names.symbols
    )


@lru_cache(_NOTES_KEPT)
def without_history(text: str) -> str:
    """Less the sentences that tell of a removal, whose names were meant to be gone."""
    sentences = re.split(r"(?<=[.!?] )|(?<=\n)", text[:_READ_CHARACTERS])
    return "".join(each for each in sentences if not _OF_THE_PAST.search(each))


def can_mean(name: str, path: str) -> bool:
    """A name may leave out the first folders of a path, or begin above the project."""
    name, path = f"/{name.strip('/')}", f"/{path.strip('/')}"
    return path.endswith(name) or name.endswith(path)


def presence(symbol: str, line: str) -> int:
    """DEFINED, USED or 0. A word that prose might have too is there only where it is defined."""
    defines, uses = _patterns(symbol)
    code = _COMMENT.sub("", line)
    if defines.search(code[:_LINE_CHARACTERS]):
        return DEFINED
    return USED if _COMPOUND.search(symbol) and uses.search(code) else 0


def may_define(symbol: str, line: str) -> bool:
    """Looser than `presence`, for a file that did define it and may only have been reformatted."""
    if _COMPOUND.search(symbol):  # `presence` counts any use of these already.
        return False
    after = r"\b" if _CAPITALISED.match(symbol) else r"\s*[(<:=]"
    return bool(re.search(rf"(?<![\w.`]){re.escape(symbol)}{after}", _COMMENT.sub("", line)))


@lru_cache(1024)
def _patterns(symbol: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    name = re.escape(symbol)
    declared = rf"\b(?:{_DECLARES})\*? +(?:\([^)]*\) *)?{name}\b(?! [a-z]+ [a-z]+ [a-z])"
    method = rf"^[\w\s<>\[\],*&]*\b{name} *\(.*\{{\s*$"
    return re.compile(rf"{declared}|^{name} *=|{method}"), re.compile(rf"(?<!\w){name}(?![\w`])")
