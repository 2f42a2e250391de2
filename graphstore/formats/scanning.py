"""Finding the JSON values in a text: one to a line, several on a line, or one over many."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from graphstore import limits
from graphstore.errors import InvalidInput
from graphstore.formats.records import Findings, Problem
from graphstore.validation import without_surrogates
from graphstore.wording import count

CONFLICT_MARKER = re.compile(r"^(<{7}|\|{7}|={7}|>{7})(?:[ \r\n]|$)", re.MULTILINE)

_decode = json.JSONDecoder(strict=False).raw_decode  # Not strict: people type tabs into strings.
_between_values = re.compile(r"[\s,\ufeff\x00\x1a]*").match
_escaped_surrogate = re.compile(r"\\u[dD][89a-fA-F]").search


def has_conflict(text: str) -> bool:
    """Markdown may hold a row of equals signs, so it takes the outer two markers to tell."""
    return {"<" * 7, ">" * 7} <= set(CONFLICT_MARKER.findall(text))


def values(lines: Iterable[str], findings: Findings) -> Iterator[tuple[int, Any]]:
    """Each value with the number of its line. Lines that are not JSON go to the findings."""
    scanner = _Scanner(findings)
    unfinished: list[str] = []
    first = 0
    for number, line in enumerate(lines, 1):
        if unfinished:
            if _continues(unfinished[-1], line):
                unfinished.append(line)
                continue
            yield from scanner.block(first, unfinished)
            unfinished = []
        try:
            value, end = _decode(line)
        except (ValueError, RecursionError):
            first, unfinished = number, [line] if line.strip() else []
            continue
        if line[end:] == "\n" and "\\u" not in line:
            yield number, value
        else:
            yield from scanner.block(number, [line])
    if unfinished:
        yield from scanner.block(first, unfinished)
    if scanner.mended:
        findings.warnings.append(
            f"Lone surrogates became U+FFFD in {count(len(scanner.mended), 'record')}, "
            f"the first on line {scanner.mended[0]}."
        )


def _continues(previous: str, line: str) -> bool:
    return line[0] in ' \t\n"}],' or previous.rstrip()[-1:] in ("{", "[", ",", ":", "")


class _Scanner:
    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self.mended: list[int] = []

    def block(self, first: int, lines: list[str]) -> Iterator[tuple[int, Any]]:
        """The values in lines that belong together or, failing that, in each line alone."""
        text = "".join(lines)
        if marker := CONFLICT_MARKER.search(text):
            raise InvalidInput(
                f"Line {first + text.count(chr(10), 0, marker.start())} is a git conflict marker; "
                "run `graphstore repair` on the file to merge both sides."
            )
        found, problem = self._scan(first, text)
        if problem and len(lines) > 1:
            if lines[0].strip() in ("{", "[") and not found:
                # The lines of a laid-out document mean nothing apart.
                self._findings.problems.append(problem)
                return
            for number, line in enumerate(lines, first):
                yield from self.block(number, [line])
            return
        if problem:
            self._findings.problems.append(problem)
        self._findings.messy |= len(found) > 1 or "\n" in text.strip()
        yield from found

    def _scan(self, number: int, text: str) -> tuple[list[tuple[int, Any]], Problem | None]:
        found: list[tuple[int, Any]] = []
        end = counted = 0
        while (start := _between_values(text, end).end()) < len(text):  # type: ignore[union-attr]
            number += text.count("\n", counted, start)
            counted = start
            try:
                value, end = _decode(text, start)
                if _escaped_surrogate(text, start, end):
                    value = self._without_surrogates(number, value)
            except (ValueError, RecursionError) as error:
                return found, _explain(error, number, text, start)
            found.append((number, value))
        return found, None

    def _without_surrogates(self, number: int, value: Any) -> Any:
        written = json.dumps(value, ensure_ascii=False)
        if (mended := without_surrogates(written)) == written:
            return value
        self.mended.append(number)
        return json.loads(mended)


def _explain(error: Exception, number: int, text: str, start: int) -> Problem:
    if isinstance(error, RecursionError):
        return Problem(number, f"It is nested past the limit of {limits.JSON_DEPTH} levels.")
    if not isinstance(error, json.JSONDecodeError):
        return Problem(number, "A number has too many digits.")
    if error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated"):
        return Problem(number, "The JSON is cut off, or lacks a closing quote or bracket.")
    reason = error.msg.removesuffix(" at").lower()
    return Problem(
        number + text.count("\n", start, error.pos),
        f"It is not JSON: {reason} at column {error.colno}.",
    )
