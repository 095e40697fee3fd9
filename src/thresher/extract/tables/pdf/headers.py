"""Find an unruled table's header on a PDF's page, and the borders between its columns."""

from collections.abc import Iterator
from itertools import chain, pairwise
from typing import NamedTuple

from thresher.extract.tables.grid import Line
from thresher.extract.tables.pdf.pages import Phrase, TextLine, Word
from thresher.extract.tables.pdf.parts import Score, is_figure, to_cell

Span = tuple[float, float]  # left and right

_MAX_LINES = 3
LEADING = 1.55  # the greatest distance between the lines of one cell, in font sizes


class Header(NamedTuple):
    """A header, which is a slice of the page's lines."""

    start: int
    end: int
    line: Line
    spans: list[Span]


def find_headers(lines: list[TextLine], score: Score) -> Iterator[Header]:
    """Yield each header that has the wanted columns. Its names may be wrapped."""
    start = 0
    while start < len(lines):
        if not any(score([header.line]) for header in _candidates(lines, start)):
            start += 1
            continue
        nearby = (header for at in range(_MAX_LINES) for header in _candidates(lines, start + at))
        best = max(nearby, key=lambda header: (score([header.line]), header.start - header.end))
        start = best.end
        while start < len(lines) - 1 and _is_more_of_header(lines, start, len(best.spans)):
            start += 1
        yield best._replace(end=start)


def _candidates(lines: list[TextLine], start: int) -> Iterator[Header]:
    for end in range(start + 1, min(start + _MAX_LINES, len(lines)) + 1):
        if end > start + 1 and not is_close(lines[end - 2], lines[end - 1]):
            return
        columns: list[list[tuple[int, Phrase]]] = []
        phrases = [(at, phrase) for at in range(start, end) for phrase in lines[at].phrases]
        for at, phrase in sorted(phrases, key=lambda pair: pair[1][0].left):
            if not columns or phrase[0].left > max(other[-1].right for _, other in columns[-1]):
                columns.append([])
            columns[-1].append((at, phrase))
        if len(columns) > 1:
            in_order = [[phrase for _, phrase in sorted(column)] for column in columns]
            cells = [to_cell(map(text_of, column)) for column in in_order]
            yield Header(start, end, Line(cells), list(map(_span_of, in_order)))


def _is_more_of_header(lines: list[TextLine], at: int, width: int) -> bool:
    """Return True if a line is the rest of some names, which are in another font than the rows."""
    above, line = lines[at - 1], lines[at]
    if 2 * len(line.phrases) > width and any(map(is_figure, map(text_of, line.phrases))):
        return False  # it is a row, and the other font may be that of a total
    rows = lines[at + 1 : at + 1 + _MAX_LINES]
    return line.font == above.font != rows[-1].font and is_close(above, line)


def is_close(above: TextLine, below: TextLine) -> bool:
    """Return True if two lines are near enough to be in one cell."""
    return below.bottom - above.bottom <= LEADING * below.font[1]


def text_of(phrase: Phrase) -> str:
    """Return a phrase's words."""
    return " ".join(word.text for word in phrase)


def _span_of(phrases: list[Phrase]) -> Span:
    return min(phrase[0].left for phrase in phrases), max(phrase[-1].right for phrase in phrases)


def widen(spans: list[Span], lines: list[TextLine], *, keep: bool) -> list[Span]:
    """Return the columns' extents in the lines that fill them all, and with `keep` in `spans`.

    If those overlap, or there are no such lines, `spans` stay as they are.
    """
    full = [line.phrases for line in lines if len(line.phrases) == len(spans)]
    wider = [_span_of(list(column)) for column in zip(*full, strict=True)]
    if wider and keep:
        wider = [(min(a[0], b[0]), max(a[1], b[1])) for a, b in zip(spans, wider, strict=True)]
    return wider if wider and all(a[1] < b[0] for a, b in pairwise(wider)) else spans


def find_borders(spans: list[Span], lines: list[TextLine]) -> list[float]:
    """Return a border between each two columns, where it parts the lines' phrases best."""
    # A lone phrase over several columns is a sentence, which says nothing about them.
    lines = [line for line in lines if line.phrases[1:] or not _is_across(line.phrases, spans)]
    rows = [[_span_of([phrase]) for phrase in line.phrases] for line in lines]
    words = [word for line in lines for word in chain(*line.phrases)]
    return [_border(left, right, rows, words) for left, right in pairwise(spans)]


def _is_across(phrases: list[Phrase], spans: list[Span]) -> bool:
    return sum(_overlap(_span_of(phrases), span) for span in spans) > 1


def _overlap(a: Span, b: Span) -> bool:
    return a[0] < b[1] and b[0] < a[1]


def _border(left: Span, right: Span, rows: list[list[Span]], words: list[Word]) -> float:
    near = [[span for span in row if _overlap(span, (left[0], right[1]))] for row in rows]
    spans = [(word.left, word.right) for word in words]
    between = [span for span in chain(spans, *near) if _overlap(span, (left[1], right[0]))]
    inner = {x for span in between for x in span if left[1] < x < right[0]}
    # Numbers stand at the right of their column, which may be clear of the name at its left.
    figures = [word for word in words if left[1] < word.left and word.right < right[0]]
    is_empty = not any(_overlap(span, left) for span in spans)
    strays = [word.left for word in figures if is_empty and is_figure(word.text)]

    def cost(gap: Span) -> tuple[float, float]:
        middle = sum(gap) / 2
        cut = sum(start < middle < end for start, end in between)
        unparted = sum(len(row) > 1 and not row[0][1] < middle < row[-1][0] for row in near)
        is_left_empty = strays and middle < min(strays)
        return cut + unparted + 1.5 * len(strays) * bool(is_left_empty), gap[0] - gap[1]

    return sum(min(pairwise(sorted({left[1], *inner, right[0]})), key=cost)) / 2
