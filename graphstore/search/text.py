"""Text as passages and terms. The script of each word decides how it is cut, in any language."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache
from threading import Lock
from typing import NamedTuple

import Stemmer

from graphstore.search.languages import FUNCTION_WORDS, IRREGULAR, arabic_stem

NAME_MARK = "="
"""Starts the term that stands for a whole name."""

LONG = 1_000
"""A text of more characters than this is searched by passage."""

OPENING = 600
"""How many characters of two notes are compared, to tell whether they are alike."""

_LONGEST_TERM = 80
# As much as fits, up to the end of a paragraph, else of a line or sentence, else of a word.
_PASSAGE = r"(?s).{1,700}\Z|.{200,700}\n\n|.{200,700}(?:\n|[.!?]\s|。)|.{200,700}\s|.{700}"
_TATWEEL = "ـ"  # It stretches an Arabic word, and alone it is a dash.


class Word(NamedTuple):
    """A word, or a few characters of a script that has no spaces, and where it stands."""

    text: str
    start: int
    end: int
    is_gram: bool = False


class _Shapes(dict[int, str]):
    """Each character as its class, so that one small pattern can cut every script.

    A capital, a other letter, 0 digit, m mark, H Han or Hangul, K kana, T Thai and its
    neighbours, E emoji, and _ for what joins the parts of an identifier.
    """

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        script = _script(character)
        if character in "+#":
            shape = character
        elif character in "_-.":
            shape = "_"
        elif category[0] == "M" or script in ("SOFT", "ZERO") or character == _TATWEEL:
            # With invisible hyphens and joiners, these belong to a word and cannot start one.
            shape = " " if character == "\u200b" else "m"
        elif category[0] == "L":
            shape = _UNSPACED.get(script, "A" if category == "Lu" else "a")
        else:
            shape = "0" if category[0] == "N" else "E" if category == "So" else " "
        self[code] = shape
        return shape


class _Folds(dict[int, str]):
    """Each character without what writers often leave off: accents, and Arabic or Hebrew vowels."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        if character.isdecimal():
            folded = str(int(character))
        elif _script(character) in _OPTIONAL_MARKS:
            parts = unicodedata.normalize("NFD", character)
            folded = "".join(c for c in parts if unicodedata.category(c) not in ("Mn", "Cf"))
        else:
            folded = character
        self[code] = folded
        return folded


_UNSPACED = {
    **dict.fromkeys(["CJK", "IDEOGRAPHIC", "HANGUL"], "H"),
    **dict.fromkeys(["HIRAGANA", "KATAKANA", "KATAKANA-HIRAGANA"], "K"),
    **dict.fromkeys(["THAI", "LAO", "KHMER", "MYANMAR"], "T"),
}
_OPTIONAL_MARKS = {"LATIN", "GREEK", "ARABIC", "HEBREW", "COMBINING", "SOFT", "ZERO", "VARIATION"}
_STEMMERS = {
    "LATIN": "english",
    "CYRILLIC": "russian",
    "GREEK": "greek",
    "DEVANAGARI": "hindi",
    "TAMIL": "tamil",
    "ARMENIAN": "armenian",
}
_SHAPES = _Shapes()
# Variants that Unicode does not take apart. The last two are Hindi's nukta and candrabindu.
_FOLDS = _Folds(str.maketrans("ıđðłøħёىةیک\u0901", "iddlohеيهيك\u0902", _TATWEEL + "\u093c"))  # type: ignore[arg-type]
_FOLDS.update({ord("æ"): "ae", ord("œ"): "oe"})
_WORD = re.compile(
    r"[HK]+|T[Tm]*|E|"
    r"(?:A[Am0]*(?=Aaa)|[Aa0][Am0]*[am0]*)"  # HTTPServer is two words, and URLs is one.
    r"(?:(?<=[Aa])(?:\+\+|#)(?![Aa0]))?"
)
_PLAIN_WORD = re.compile(r"[(\"]?([A-Za-z][a-z]*)[.,;:!?)\"]*")  # The same, for most of English.
_stemming = Lock()  # A stemmer keeps state while it works.


def passages(text: str) -> list[str]:
    return [text] if len(text) <= LONG else re.findall(_PASSAGE, text)


def normal(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFKC", text)


def words(text: str, *, stored: bool = False) -> Iterator[Word]:
    """The words of a text that has been through `normal`."""
    shapes = text.translate(_SHAPES)
    for match in _WORD.finditer(shapes):
        start, end = match.span()
        if shapes[start] not in "HKT":
            yield Word(text[start:end], start, end)
            continue
        # Pairs of Thai letters say too little to ask for, unless a pair is the whole word.
        thai = (2, 3) if stored else (3,)
        for at in range(start, end):
            # A Han or Hangul character can be a word by itself.
            sizes = (1, 2) if shapes[at] == "H" else (2,) if shapes[at] == "K" else thai
            for size in {min(size, end - start) for size in sizes}:
                if at + size <= end:
                    yield Word(text[at : at + size], at, at + size, True)


def fold(word: str) -> str:
    return word.lower() if word.isascii() else word.casefold().translate(_FOLDS)


@lru_cache(1 << 14)
def stem(word: str) -> str:
    folded = fold(word)[:_LONGEST_TERM]
    script = "LATIN" if folded.isascii() else _script(folded[0])
    if script == "ARABIC":
        return arabic_stem(folded)
    if script not in _STEMMERS:
        return folded
    with _stemming:
        return _stemmer(script).stemWord(IRREGULAR.get(folded, folded)) or folded


def has_own_stemmer(term: str) -> bool:
    """Whether its script has one. English's is all that the languages in Latin letters get."""
    script = _script(term[0])
    return script == "ARABIC" or (script != "LATIN" and script in _STEMMERS)


def term(word: Word) -> str:
    return word.text if word.is_gram else stem(word.text)


def accented(word: Word) -> str | None:
    """The word with its accents, if it has any. In Vietnamese they tell most words apart."""
    if word.text.isascii() or word.is_gram or word.text.isdigit() or not fold(word.text).isascii():
        return None
    lowered = word.text.lower()[:_LONGEST_TERM]
    return None if lowered.isascii() else lowered


def terms(passage: str) -> str:
    """What the index holds for it."""
    # Words come again, but sentences of Chinese would only clog the memory.
    is_spaced = (passage.count(" ") + 1) * 20 > len(passage)
    return " ".join(map(_terms_of_word if is_spaced else _terms_of_chunk, passage.split()))


def _terms_of_chunk(chunk: str) -> str:
    if plain := _PLAIN_WORD.fullmatch(chunk):
        return stem(plain[1])
    text = normal(chunk)
    found = list(words(text, stored=True))
    every = [*map(term, found), *map(accented, found)]
    if 1 < len(found) <= 4 and _is_identifier(text[found[0].start : found[-1].end]):
        every.append(stem("".join(word.text for word in found)))  # So github finds GitHub.
    return " ".join(filter(None, every))


_terms_of_word = lru_cache(1 << 16)(_terms_of_chunk)


def name_term(name: str) -> str:
    """One term for a whole name, the same in any letter case and with any separators."""
    # The index would drop the marks of a name that has nothing else, such as "!!!".
    letters = run_together(name) or "#" + name.strip().encode().hex()
    return NAME_MARK + letters[:_LONGEST_TERM]


def run_together(text: str) -> str:
    text = normal(text)
    if not (letters := text.replace(" ", "")).isalnum():
        found = _WORD.finditer(text.translate(_SHAPES))
        letters = "".join(text[word.start() : word.end()] for word in found)
    return fold(letters)


def lowered(text: str) -> str:
    """The form in which substrings are compared. SQLite's text functions stop at a NUL."""
    return text.lower().replace("\0", "\ufffd")


def telling(every: list[Word], text: str) -> list[Word]:
    """All but the function words of a text, unless it has nothing else."""
    return [w for w in every if w.text.lower() not in FUNCTION_WORDS or is_name(w, text)] or every


def is_name(word: Word, text: str) -> bool:
    """Capitals within a sentence make a word a name: Will, IT, vitamin D."""
    if word.text.islower() or word.text == "I" or text.isupper():
        return False
    before = text[max(0, word.start - 3) : word.start].strip()
    starts_sentence = not before or before[-1] in '.?!:"¿¡'
    return not starts_sentence or (len(word.text) > 1 and word.text.isupper())


def matched_spans(text: str, query: str) -> list[tuple[int, int]]:
    """Where a text has the words of a query, in order and apart. Near spellings count."""
    if not query:
        return []
    from rapidfuzz import fuzz, process

    query = normal(query)
    asked = set(map(term, telling(list(words(query)), query)))
    starts = tuple(each for each in asked if len(each) >= 4)
    spans: list[tuple[int, int]] = []
    for word in words(text):
        own = term(word._replace(text=normal(word.text)))
        near = len(own) >= 4 and process.extractOne(own, starts, scorer=fuzz.ratio, score_cutoff=80)
        if own in asked or own.startswith(starts) or near:
            start, end = spans.pop() if spans and spans[-1][1] >= word.start else (word.start, 0)
            spans.append((start, max(end, word.end)))
    return spans


def _is_identifier(text: str) -> bool:
    return not text.translate(_SHAPES).strip("Aa0m_") and text[0].isalpha()


def _script(character: str) -> str:
    return unicodedata.name(character, "").partition(" ")[0]


@cache
def _stemmer(script: str) -> Stemmer.Stemmer:
    return Stemmer.Stemmer(_STEMMERS[script], 0)
