"""Read a PDF's pages with pdfplumber, as lines of text and grids of ruled cells."""

import io
import logging
import re
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median, mode
from typing import Any, NamedTuple

from thresher.model.errors import import_extra

_WORD_GAP = 0.15  # of the font's size
_PHRASE_GAP = 1.15  # of a character's width, so that one space never parts phrases
_SAME_LINE = 0.33  # of the usual font's size
_THIN = 3.0  # points, as are all other lengths here
_TOUCHING = 0.5
_SCAN_AREA, _STRIP_AREA = 0.25, 0.03  # of a page: with text beside it, and with hardly any

Box = tuple[float, float, float, float]  # left, top, right, bottom
Grid = dict[Box, str | None]  # each ruled cell's text, or None if text runs over its side
Font = tuple[str, int]  # its name and size


class Word(NamedTuple):
    """A word or a longer text, and where it starts and ends."""

    text: str
    left: float
    right: float


Phrase = list[Word]


@dataclass(eq=False)
class TextLine:
    """The words at one height, in phrases that are set apart by more than a space."""

    phrases: list[Phrase]
    top: float
    bottom: float
    font: Font
    runs: list[Word]  # each text that is drawn in one go, which may have spaces

    @property
    def text(self) -> str:
        """All of its words."""
        return " ".join(word.text for phrase in self.phrases for word in phrase)


@dataclass
class Page:
    """What one page shows."""

    number: int
    lines: list[TextLine]
    grids: list[Grid]
    rules: list[float]  # the heights of horizontal lines
    may_be_scan: bool


def read_pages(body: bytes, numbers: range | None) -> Iterator[Page]:
    """Yield the pages with these numbers, or all."""
    pdfplumber = import_extra("pdfplumber", "files", "Reading a table in a PDF")
    from thresher.extract.tables.pdf.actual_text import lay_out

    logging.getLogger("pdfminer").setLevel(logging.CRITICAL)  # it warns of every odd font
    with pdfplumber.open(io.BytesIO(body)) as pdf:
        for page in pdf.pages:
            if numbers is None or page.page_number in numbers:
                lay_out(page)
                yield _read_page(page, pdfplumber.utils)
                page.close()


def _read_page(whole: Any, utils: Any) -> Page:
    page = whole.filter(_is_level).dedupe_chars()
    words = page.extract_words(x_tolerance_ratio=_WORD_GAP, extra_attrs=["size"], return_chars=True)
    spaces = {(round(c["x0"]), round(c["bottom"])) for c in page.chars if c["text"].isspace()}
    runs = sorted(_runs(page), key=_height_of)
    size = median(word["size"] for word in words) if words else 0
    rows = utils.cluster_objects(words, _height_of, _SAME_LINE * size)
    lines = [_to_line(sorted(row, key=lambda word: word["x0"]), spaces, runs) for row in rows]
    drawn = [shape for shape in (*page.lines, *page.rects, *page.curves) if _is_rule(shape)]
    edges = [edge for shape in drawn for edge in utils.obj_to_edges(shape)]
    across = [edge for edge in edges if edge["orientation"] == "h"]
    down = [edge for edge in edges if edge["orientation"] == "v"]
    pictures = sum(image["width"] * image["height"] for image in page.images)
    least = _SCAN_AREA if len(lines) > 3 else _STRIP_AREA
    is_drawn_only = not lines and len(page.curves) > 100  # as when its letters are outlines
    return Page(
        page.page_number,
        lines,
        _grids(page, across, down, runs) if across and len(down) > 1 else [],
        [edge["top"] for edge in across if edge["width"] > 20],
        pictures > least * page.width * page.height or is_drawn_only,
    )


def _is_level(thing: Any) -> bool:
    """Return False for a slanted or turned character, as of a watermark."""
    along, up, *_ = thing.get("matrix", (1, 0))
    return bool(abs(up) < abs(along) / 20)


def _is_rule(shape: Any) -> bool:
    """Return True for a line or a border. The edges of a row's shading would hide other rows."""
    return bool(shape.get("stroke")) or min(shape["width"], shape["height"]) < _THIN


def _runs(page: Any) -> Iterator[Any]:
    """Yield each text that is drawn in one go, with no more than a space between its words."""
    options = {"use_text_flow": True, "keep_blank_chars": True, "return_chars": True}
    for run in page.extract_words(x_tolerance=_TOUCHING, **options):
        text = "".join(char["text"][:1] or "?" for char in run["chars"])
        for found in re.finditer(r"\S+(?:\s\S+)*", text):
            first, last = run["chars"][found.start()], run["chars"][found.end() - 1]
            yield run | {"text": found[0], "x0": first["x0"], "x1": last["x1"]}


def _to_line(words: list[Any], spaces: set[tuple[int, int]], runs: list[Any]) -> TextLine:
    groups: list[list[Any]] = []
    for at, word in enumerate(words):
        if not at or _are_apart(words[at - 1], word, spaces):
            groups.append([])
        groups[-1].append(word)
    phrases = [list(map(_to_word, group)) for group in groups]
    font = mode(map(_font_of, groups))  # so one long cell in another font does not decide it
    top, bottom = min(word["top"] for word in words), max(word["bottom"] for word in words)
    return TextLine(phrases, top, bottom, font, list(map(_to_word, _between(top, bottom, runs))))


def _to_word(found: Any) -> Word:
    return Word(found["text"], found["x0"], found["x1"])


def _font_of(words: list[Any]) -> Font:
    characters = (char for word in words for char in word["chars"])
    return mode((char["fontname"].rpartition("+")[2], round(char["size"])) for char in characters)


def _are_apart(before: Any, word: Any, spaces: set[tuple[int, int]]) -> bool:
    """Return True if two words are further apart than a space, or have no space between them."""
    widest = max(char["width"] for char in (*before["chars"], *word["chars"]))
    gap = word["x0"] - before["x1"]
    if gap > _PHRASE_GAP * min(max(widest, 0.4 * word["size"]), 0.6 * word["size"]):
        return True
    end, bottom = round(before["x1"]), round(before["bottom"])
    is_spaced = any((end + x, bottom + y) in spaces for x in (-1, 0, 1) for y in range(-3, 4))
    return bool(spaces) and not is_spaced and gap > _WORD_GAP * word["size"]


def _grids(page: Any, across: list[Any], down: list[Any], runs: list[Any]) -> list[Grid]:
    # A row that goes on over the page has no border there, so the ends of its sides close it.
    left, right = min(edge["x0"] for edge in down), max(edge["x1"] for edge in down)
    ends = min(edge["top"] for edge in down), max(edge["bottom"] for edge in down)
    span = {"object_type": "line", "x0": left, "x1": right, "width": right - left, "height": 0}
    closing = [span | {"top": height, "bottom": height} for height in ends]
    settings = {"vertical_strategy": "explicit", "explicit_vertical_lines": down}
    settings |= {"horizontal_strategy": "explicit", "explicit_horizontal_lines": across + closing}
    return [
        {
            box: None if _is_overrun(box, runs) else text or ""
            for row, texts in zip(
                table.rows, table.extract(x_tolerance_ratio=_WORD_GAP), strict=True
            )
            for box, text in zip(row.cells, texts, strict=True)
            if box
        }
        for table in page.find_tables(settings)
    ]


def _is_overrun(box: Box, runs: list[Any]) -> bool:
    left, top, right, bottom = box
    level = _between(top, bottom, runs)
    return any(run["x0"] + 2 < side < run["x1"] - 2 for run in level for side in (left, right))


def _between(top: float, bottom: float, runs: list[Any]) -> list[Any]:
    return runs[bisect(runs, top, key=_height_of) : bisect(runs, bottom, key=_height_of)]


def _height_of(word: Any) -> float:
    return float(word["top"] + word["bottom"]) / 2
