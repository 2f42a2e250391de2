"""Spreadsheets saved as CSV or TSV: rows of entities and their observations, or of relations."""

import csv
import io
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from graphstore import limits
from graphstore.errors import InvalidInput, quote
from graphstore.formats.recognising import Recogniser
from graphstore.formats.records import Findings, Problem, Record
from graphstore.formats.unknown import NotMemory

Columns = dict[str, str]
"""The pattern of the headings that mean each key, once reduced to letters and digits."""

_RELATION_COLUMNS: Columns = {
    "from": "from|fromentity|source|subject",
    "to": "to|toentity|target|object",
    "relationType": "relationtype|relation|relationship|relationshiptype|predicate|type",
}
_ENTITY_COLUMNS: Columns = {
    "name": "name|entityname|entity",
    "entityType": "entitytype|type",
    "definition": "definition|description",
    "definitionSource": "definitionsource",
}
_OBSERVATION_COLUMN = re.compile(r"(observation|fact|content|text|note)s?\d*")
_MARKDOWN = re.compile(r"```|[-:]{3,}")  # A fence, or the rule under a header.
_RULE = re.compile(r"[\s|:]*-[\s|:-]*")
_PROSE = re.compile(r"^\s*[-*>] |\w[.!?。]\s*$|\b(?:\w+ ){7}")
_DELIMITERS = ",;\t|"

LINES_ABOVE_A_HEADER = 50


class Header(NamedTuple):
    lines_above: int
    delimiter: str
    kind: str
    keys: list[str]
    """For each column: its key in a record, "observations", or else its own heading."""


def find_header(lines: list[str]) -> Header | None:
    """The line that names the most known columns. Titles and blank rows may stand above it."""
    best, most = None, 0
    for index, line in enumerate(lines):
        if line.lstrip().startswith(("{", "[")) and not best and "]" not in line:
            return None
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line[:10_000].replace("\0", "")], delimiter=delimiter), [])
            kind, keys, known = _interpret(cells)
            if known > most:
                best, most = Header(index, delimiter, kind, keys), known
        if most > 1:
            break
    return best


def is_table(lines: list[str], suffix: str) -> bool:
    """Whether they are a table and nothing more, as prose with commas or around a table is not.

    Raises InvalidInput for one that lacks a header which we know.
    """
    header = find_header(lines[:LINES_ABOVE_A_HEADER])
    filled = [line.strip() for line in lines if line.strip()]
    if suffix in (".csv", ".tsv") or not header:
        widths = ({len(re.findall(rf"{d}(?! )", line)) for line in filled} for d in ",;\t")
        is_grid = not suffix and any(len(each) == 1 and min(each) > 1 for each in widths)
        if filled and not header and (is_grid or suffix in (".csv", ".tsv")):
            raise NotMemory(
                "The file seems to be a table, but has no header such as name,type,observation "
                "or from,relation,to."
            )
        return bool(header)
    above, below = lines[: header.lines_above], lines[header.lines_above :]
    if header.delimiter == "|":
        rest = [line for line in filled if "|" not in line and not line.startswith("```")]
        rules = sum(bool(_RULE.fullmatch(line)) for line in filled)
        is_title = len(rest) == 1 and rest[0] == filled[0] and not _PROSE.search(rest[0])
        return rules < 2 and not any("|" in line for line in above) and (is_title or not rest)
    if suffix.startswith(".m") or any(map(_PROSE.search, [*above, below[0]])):
        return False
    if len(header.keys) > 1 and re.search(rf"{header.delimiter}\S", below[0]):
        return True
    rows = [
        row for row in csv.reader(below, delimiter=header.delimiter, skipinitialspace=True) if row
    ]
    fitting = [r for r in rows if len(r) == len(header.keys) and not _PROSE.search(r[0])]
    return len(fitting) > max(1, 0.8 * len(rows))


def _interpret(cells: list[str]) -> tuple[str, list[str], int]:
    plain = [re.sub(r"[\W_]", "", cell.casefold()) for cell in cells]
    keys = [cell.strip() or f"column {number}" for number, cell in enumerate(cells, 1)]
    kind, found = "relation", _match(plain, _RELATION_COLUMNS)
    has_own_type = any(plain[i] != "type" for i, key in found.items() if key == "relationType")
    is_described = any(
        _OBSERVATION_COLUMN.fullmatch(p) or p in ("definition", "description") for p in plain
    )
    is_named = "name" in _match(plain, _ENTITY_COLUMNS).values() and not has_own_type
    if is_named and not is_described and len(found) == len(_RELATION_COLUMNS):
        kind = "either"
    elif is_named or not {"from", "to"} <= set(found.values()):
        kind, found = "entity", _match(plain, _ENTITY_COLUMNS)
        if "name" not in found.values():
            return kind, keys, 0
        found |= {
            i: "observations" for i, p in enumerate(plain) if _OBSERVATION_COLUMN.fullmatch(p)
        }
    taken = {"type", "observationIds", "graphstore", *found.values()}
    for index, key in enumerate(keys):
        keys[index] = found.get(index) or (f"{key} {index + 1}" if key in taken else key)
        taken.add(keys[index])
    return kind, keys, len(found)


def _match(headings: list[str], columns: Columns) -> dict[int, str]:
    found = {}
    for key, spellings in columns.items():
        if heading := next((each for each in spellings.split("|") if each in headings), None):
            found[headings.index(heading)] = key
    return found


def read(header: Header, lines: list[str], findings: Findings) -> Iterator[Record]:
    findings.format = "csv"
    if header.kind == "either":
        raise InvalidInput(
            "The header has a name and both ends, so a row could be an entity or a relation; "
            "head the type column `relation` or `entity type`."
        )
    if any(line.strip(f"{_DELIMITERS}` \n") for line in lines[: header.lines_above]):
        findings.left_out["lines above the header"] += header.lines_above
    if header.kind == "relation" and "relationType" not in header.keys:
        raise InvalidInput("The table has columns for both ends, but none headed relation.")
    yield from Recogniser(findings).records(_values(header, lines, findings))
    findings.problems.sort()


def _values(header: Header, lines: list[str], findings: Findings) -> Iterator[tuple[int, Any]]:
    used: set[str] = set()
    # Or nothing that such a table says could be found.
    is_labelled = header.kind == "entity" and {"observations", "definition"}.isdisjoint(header.keys)
    for number, cells in _rows(header, lines):
        if _MARKDOWN.fullmatch("".join(cells)):
            continue
        filled = [pair for pair in zip(header.keys, cells, strict=False) if pair[1]]
        if any(cells[len(header.keys) :]):
            reason = f"It has more cells than the header; quote any with {header.delimiter!r}."
            findings.problems.append(Problem(number, reason))
        elif filled and _interpret(cells[: len(header.keys)])[1] != header.keys:
            used.update(key for key, _ in filled)
            said = [f"{key}: {cell}" for key, cell in filled if key not in _ENTITY_COLUMNS]
            labelled = {"observations": said} if is_labelled and said else {}
            yield number, _record(header.kind, filled) | labelled
    known = _RELATION_COLUMNS if header.kind == "relation" else {"observations", *_ENTITY_COLUMNS}
    others = [quote(key) for key in header.keys if key in used and key not in known]
    if others and not is_labelled:
        findings.warnings.append(f"Kept as extra keys, not as observations: {', '.join(others)}.")


def _record(kind: str, cells: list[tuple[str, str]]) -> dict[str, Any]:
    """A row in the shape of a line of JSONL."""
    record: dict[str, Any] = {"type": kind} | dict(cells)
    texts = [cell for key, cell in cells if key == "observations"]
    if kind == "relation" or not texts:
        return record
    # An entity may have many rows, so the other columns describe this row's observations.
    own = {"type", "observations", *_ENTITY_COLUMNS}
    others = {key: record.pop(key) for key in list(record) if key not in own}
    if others:
        return record | {"observations": [others | {"text": text} for text in texts]}
    return record | {"observations": texts if len(texts) > 1 else texts[0]}


def _rows(header: Header, lines: list[str]) -> Iterator[tuple[int, list[str]]]:
    """The cells of each row below the header, with the number of the line on which it starts."""
    if header.delimiter == "|" and any(map(_RULE.fullmatch, lines[header.lines_above + 1 :][:1])):
        # Markdown has escapes, and no quotes.
        for number, line in enumerate(lines[header.lines_above + 1 :], header.lines_above + 2):
            yield number, [c.replace("\\|", "|").strip() for c in re.split(r"(?<!\\)\|", line)]
        return
    from sqlite_utils.utils import Format, rows_from_file

    class Dialect(csv.excel):
        delimiter = header.delimiter
        skipinitialspace = True
        # An unclosed quote must not swallow the rows below it.
        strict = True

    csv.field_size_limit(max(csv.field_size_limit(), limits.TEXT_CHARACTERS))
    # Headings may repeat, so the columns are numbered instead.
    numbered = header.delimiter.join(map(str, range(len(header.keys))))
    body = io.BytesIO("".join([numbered, "\n", *lines[header.lines_above + 1 :]]).encode())
    rows: Any = rows_from_file(body, Format.CSV, Dialect, "utf-8", extras_key="more")[0]
    index = header.lines_above + 1
    try:
        for row in rows:
            while lines[index] == "\n":
                index += 1
            more = row.pop("more", [])
            cells = [cell or "" for cell in (*row.values(), *more)]
            yield index + 1, [cell.strip() for cell in cells]
            index += 1 + sum(cell.count("\n") for cell in cells)
    except csv.Error as error:
        raise InvalidInput(
            f"The table cannot be read from line {index + 1} on ({error}); a cell that starts "
            "with a quote must end with one, and have any inside it doubled."
        ) from None
