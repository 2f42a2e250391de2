"""The one reader of people's Markdown: its front matter, and its text in blocks under headings.

The parser only says on which lines a block starts and ends. The text is then taken from the file
as it was written, so nothing that the parser does not know can be lost.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.token import Token

from graphstore.errors import InvalidInput
from graphstore.formats import front_matter
from graphstore.wording import one_line, shorten

ITEM = "list_item_open"

_LONGEST = 1_000
_JOINED = 700
_SHORT_ITEM = 60
_HEADING_CHARACTERS = 200
_EXAMPLES = ("fence", "code_block", "table_open")

_FRONT_MATTER = re.compile(
    r"\s*---[ \t]*\n(?=[ \t]*[\w\"'#-]|\n)(.*?)^(?:---|\.\.\.)[ \t]*$", re.S | re.M
)
_FIELD = re.compile(r"^[ \t]*([\w-]+):(.*)", re.MULTILINE)
_OUR_RULES = re.compile(r"^<!-- graphstore:begin -->.*?^<!-- graphstore:end -->", re.S | re.M)
_CODE = re.compile(r"``.*?``|`[^`]*`")
_WIKI_LINK = re.compile(r"\[\[([^][\s][^][\n]{0,300})]](?![(\[])")


class Block(NamedTuple):
    line: int
    type: str
    """That of the parser's token."""
    headings: tuple[str, ...]
    text: str

    @property
    def next_line(self) -> int:
        return self.line + self.text.count("\n") + 1


class Document(NamedTuple):
    fields: dict[str, Any]
    body: str
    blocks: list[Block]
    links: list[str]
    """What stands inside each `[[wiki link]]`, outside code."""
    trouble: str | None
    """What is wrong with its front matter, which was then read line by line."""


def parse(text: str) -> Document:
    text = _OUR_RULES.sub(_blanked, text)  # An agent is given those anyway.
    fields: dict[str, Any] = {}
    trouble = None
    if (top := _FRONT_MATTER.match(text)) and _FIELD.search(top[1]):
        fields, trouble = _fields(top)
        if not (trouble and "\n\n" in top[1]):  # Then it may be prose between two rules.
            text = _blanked(top) + text[top.end() :]
    elif text.startswith("---\n") and _FIELD.match(text, 4):
        trouble = "Its front matter has no closing `---`."
    tokens = _parser().parse(text)
    links = [link for each in tokens if each.type == "inline" for link in wiki_links(each.content)]
    return Document(fields, text.strip(), list(_blocks(tokens, text.split("\n"))), links, trouble)


def wiki_links(text: str) -> list[str]:
    return _WIKI_LINK.findall(_CODE.sub("", text))


def is_only_our_rules(text: str) -> bool:
    rest, found = _OUR_RULES.subn("", text)
    return bool(found) and not parse(rest).body


def passages(blocks: Iterable[Block]) -> Iterator[Block]:
    """Blocks that make sense alone, and are short enough for their first line to lead to them."""
    joined: list[Block] = []
    for block in blocks:
        if joined and _continues(last := joined[-1], block):
            gap = "\n" * (block.line - last.next_line + 1)
            joined[-1] = last._replace(text=last.text + gap + block.text)
        else:
            joined.append(block)
    return (part for block in joined for part in _parts(block))


@cache
def _parser() -> MarkdownIt:
    parser = MarkdownIt("commonmark").enable("table")
    parser.core.ruler.enableOnly(["normalize", "block"])
    return parser


def _blanked(match: re.Match[str]) -> str:
    return "\n" * match[0].count("\n")


def _fields(top: re.Match[str]) -> tuple[dict[str, Any], str | None]:
    """People and agents leave colons and hashes unquoted, which YAML refuses or cuts off."""
    as_typed = {key: value.strip() for key, value in _FIELD.findall(top[1])}
    try:
        fields = front_matter.typed(front_matter.split(top[0])[0], exactly=True)
    except InvalidInput as error:
        rest = _FIELD.sub("", top[1]).strip()
        return {k: v.strip("\"'") for k, v in as_typed.items()} | {"": rest}, str(error)
    for key in fields.keys() & as_typed.keys():
        if re.match(r"""(?!["'[{|>])(.* )?#""", as_typed[key]):
            fields[key] = as_typed[key]
    return fields, None


def _blocks(tokens: list[Token], lines: list[str]) -> Iterator[Block]:
    above: dict[str, str] = {}
    bare: Block | None = None
    for start, end, token, title in _spans(tokens, len(lines)):
        whole = "\n".join(lines[start:end]).rstrip()
        text = re.sub(r"\A\s*\n", "", whole)
        if not text or token.type == "hr":
            continue
        line = start + 1 + whole.count("\n") - text.count("\n")
        block = Block(line, token.type, tuple(above.values()), text)
        if token.type != "heading_open":
            bare = None
            yield block
            continue
        # A heading with nothing under it, or too long to repeat, is a block itself.
        if bare and token.tag <= max(above):
            yield bare
        above = {level: each for level, each in above.items() if level < token.tag}
        bare = block._replace(headings=tuple(above.values()))
        if len(title) > _HEADING_CHARACTERS:
            yield bare
            bare = None
        above[token.tag] = one_line(title, _HEADING_CHARACTERS)
    if bare:
        yield bare


def _spans(tokens: list[Token], lines: int) -> Iterator[tuple[int, int, Token, str]]:
    """Every line is in one. Link definitions, which have no token, are in those between."""
    between, done = Token("definitions", "", 0), 0
    for index, token in enumerate(tokens):
        is_whole = token.level == (token.type == ITEM) and not token.type.endswith("_list_open")
        if is_whole and token.map:
            yield done, token.map[0], between, ""
            done = token.map[1]
            title = tokens[index + 1].content if token.type == "heading_open" else ""
            yield token.map[0], done, token, title
    yield done, lines, between, ""


def _continues(last: Block, block: Block) -> bool:
    """An example belongs with the words before it, and a list of a few words with its lead."""
    if last.headings != block.headings or last.type != "paragraph_open":
        return False
    if len(last.text) + len(block.text) > _JOINED or block.line > last.next_line + 2:
        return False
    is_short_item = block.type == ITEM and len(block.text) < _SHORT_ITEM
    return block.type in _EXAMPLES or is_short_item or last.text.endswith((":", "：", ":**"))


def _parts(block: Block) -> Iterator[Block]:
    """Cut between lines. The later parts of a table have its header as one more heading."""
    lines = block.text.split("\n")
    header = [shorten(lines[0], _HEADING_CHARACTERS)] * (block.type == "table_open")
    start = size = 0
    for end, line in enumerate([*lines, None]):
        if line is None or (size and size + len(line) > _LONGEST and line.strip()):
            headings = (*block.headings, *header) if start else block.headings
            yield Block(
                block.line + start, block.type, headings, "\n".join(lines[start:end]).rstrip()
            )
            start, size = end, 0
        size += len(line or "") + 1
