"""The README and docs/, as Markdown sees them."""

import re
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [
    "README.md",
    "CHANGELOG.md",
    *sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("docs/**/*.md")),
]
GUIDES = [page for page in PAGES if page.startswith("docs/guides/")]
DEMO_SITE = "http://127.0.0.1:8765"


@dataclass(frozen=True)
class Block:
    page: str
    section: str  # the anchor of the heading above it, or "" in the page's opening
    line: int
    language: str
    text: str

    @property
    def place(self):
        return f"{self.page}#{self.section}"

    def __str__(self):
        return f"{self.page}:{self.line}"


@cache
def _tokens(page):
    return MarkdownIt().enable("table").parse((ROOT / page).read_text(encoding="utf-8"))


def anchor(heading):
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


def _section(place):
    """The tokens of `page`, or of `page#anchor` up to the next heading."""
    page, _, wanted = place.partition("#")
    inside, found = not wanted, []
    for token, following in pairwise(_tokens(page)):
        if wanted and token.type == "heading_open":
            inside = anchor(following.content) == wanted
        found += [following] * inside
    assert found, f"there is no {place}"
    return found


def _inline(tokens, *types):
    return [one for token in tokens for one in token.children or () if one.type in types]


def anchors(page):
    return [anchor(b.content) for a, b in pairwise(_tokens(page)) if a.type == "heading_open"]


def links(page):
    found = _inline(_tokens(page), "link_open", "image")
    return [one.attrs.get("href") or one.attrs["src"] for one in found]


def spans(place):
    """What stands between backticks."""
    return [one.content for one in _inline(_section(place), "code_inline")]


def rows(place, header=""):
    """The rows of the tables whose header starts so. A cell is what it has between backticks."""
    found, cells = [], []
    is_wanted = False
    for token, following in pairwise(_section(place)):
        if token.type == "tr_open":
            cells = []
        elif token.type in ("th_open", "td_open"):
            cells.append(following)
        elif token.type == "thead_close":
            is_wanted = re.match(header, cells[0].content)
        elif token.type == "tr_close" and following.type != "thead_close" and is_wanted:
            found.append([[one.content for one in _inline([c], "code_inline")] for c in cells])
    return found


def _blocks_of(page):
    section = ""
    for token, following in pairwise([*_tokens(page), None]):
        if token.type == "heading_open" and token.tag != "h1":
            section = anchor(following.content)
        elif token.type in ("fence", "code_block"):
            yield Block(page, section, token.map[0] + 1, token.info, token.content)


def blocks(language=None, place=None):
    """The code blocks of every page, of `page`, of `page#anchor`, or of the opening: `page#`."""
    return [
        block
        for page in PAGES
        for block in _blocks_of(page)
        if language in (None, block.language) and place in (None, page, block.place)
    ]


def only(language, place):
    [block] = blocks(language, place)
    return block.text
