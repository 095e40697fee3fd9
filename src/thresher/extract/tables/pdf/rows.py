"""Group the lines of an unruled table into rows, in which a cell may be wrapped."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import compress, pairwise

from thresher.extract.tables.pdf.headers import is_close, text_of
from thresher.extract.tables.pdf.pages import Phrase, TextLine
from thresher.extract.tables.pdf.parts import is_figure

_TOLERANCE = 1.0  # points
_SPACE = 0.35  # of the font's size, at most


@dataclass(eq=False)
class SplitLine:
    """A line of text, with its words in their columns."""

    line: TextLine
    cells: list[Phrase]
    overrun: set[int] = field(default_factory=set)  # the columns that a word lies across
    unsure: set[int] = field(default_factory=set)  # those that may lack a line, or have another's

    @property
    def texts(self) -> list[str]:
        """The text in each column."""
        return list(map(text_of, self.cells))

    @property
    def filled(self) -> set[int]:
        """The columns that have text."""
        return {at for at, words in enumerate(self.cells) if words}

    @property
    def is_wide(self) -> bool:
        """True if it has several phrases, as a row does and a sentence does not."""
        return len(self.line.phrases) > 1


Row = list[SplitLine]
Starts = Callable[[Row, list[int]], list[int]]  # where rows start, given the main lines


class RowFinder:
    """Finds the rows among the lines of one page.

    Rules and wider spacing part the lines into blocks. Each row has one main line, which has its
    figures. Where a block has several, its other lines go with them as the cells are aligned: at
    the top, the bottom or the middle, whichever makes the wrapped text read on best. If two of
    those do equally well, the cells that they differ in are marked as unsure.
    """

    def __init__(self, lines: list[SplitLine], figures: frozenset[int], rules: list[float]) -> None:
        self._lines, self._rules = lines, rules
        wrapped = {at for line in lines for at in figures if line.texts[at].endswith("-")}
        self._figures = figures - wrapped or figures
        self._widths: Counter[int] = Counter()
        self._measure(lines)

    def find(self, row_before: Row | None) -> tuple[list[Row], bool]:
        """Return the rows, and whether the first is the rest of the previous page's last row."""
        rows = blocks = self._blocks()
        if len(blocks) == 1 or not all(map(self._is_one_row, blocks)):
            blocks = [part for block in blocks for part in self._without_loners(block)]
            starts = (_at_top, _at_bottom, _in_middle)
            least = 1 if len(blocks) == 1 else 2  # a block with one main line is a row
            ways = [
                [row for lines in blocks for row in self._split(lines, at, least)] for at in starts
            ]
            misfits = [round(self._total_misfit(way, row_before or []), 1) for way in ways]
            rows, *as_good = compress(ways, (misfit == min(misfits) for misfit in misfits))
            self._mark_unsure([row for row in rows if any(row not in way for way in as_good)])
        if not (rows and row_before) or (self._mains(rows[0]) and self._mains(row_before)):
            return rows, False
        self._measure(row_before)
        last, first = row_before[-1], rows[0][0]
        stands_alone = (first if self._mains(row_before) else last).cells[0]
        return rows, not stands_alone or self._may_follow(last, first)

    def _mark_unsure(self, rows: list[Row]) -> None:
        wrapped = [line for row in rows for line in row if not self._is_main(line)]
        columns = {column for line in wrapped for column in line.filled}
        for row in rows:
            row[0].unsure = columns

    def _measure(self, lines: list[SplitLine]) -> None:
        for line in lines:
            for at in line.filled:
                self._widths[at] = max(self._widths[at], _width(line.cells[at]))

    def _mains(self, lines: Row) -> list[int]:
        return [at for at, line in enumerate(lines) if self._is_main(line)]

    def _is_main(self, line: SplitLine) -> bool:
        if self._figures:
            return any(is_figure(line.texts[at]) for at in self._figures) or all(line.cells)
        if line.filled == {0}:  # as it is beside the two lines of a centred cell
            others = (other for other in self._lines if not other.cells[0])
            return any(_overlap(line, other) for other in others)
        return bool(line.cells[0]) and 2 * len(line.filled) > len(line.cells)

    def _blocks(self) -> list[Row]:
        """Part the lines at each rule, and wherever they are further apart than the closest."""
        pairs = list(pairwise(self._lines))
        columns = ([line for line in self._lines if line.cells[at]] for at in self._widths)
        least = min((_step(*pair) for lines in columns for pair in pairwise(lines)), default=0)
        blocks = [self._lines[:1]] if self._lines else []
        for above, below in pairs:
            middles = [(each.line.top + each.line.bottom) / 2 for each in (above, below)]
            is_ruled = any(middles[0] < rule < middles[1] for rule in self._rules)
            if is_ruled or _step(above, below) > least + _TOLERANCE:
                blocks.append([])
            blocks[-1].append(below)
        return blocks

    def _is_one_row(self, block: Row) -> bool:
        """Return True if any further main lines of a block look like the wrapped rest of one."""
        mains = list(filter(self._is_main, block))
        if not all(is_close(above.line, below.line) for above, below in pairwise(mains)):
            return False
        if not self._figures:
            return all(self._may_follow(above, below) for above, below in pairwise(mains))
        counts = (sum(is_figure(line.texts[at]) for line in mains) for at in self._figures)
        return max(counts) < 2 and not any(all(line.cells) for line in mains[1:])

    def _without_loners(self, block: Row) -> list[Row]:
        """Set apart each line in the first column that continues nothing: it is a row itself."""
        cuts, mains = {0, len(block)}, self._mains(block)
        for at, line in enumerate(block if mains[1:] else ()):
            pairs = pairwise(block[max(at - 1, 0) : at + 2])
            is_joined = any(self._may_follow(*pair) or _overlap(*pair) for pair in pairs)
            if line.cells[0] and not (at in mains or is_joined):
                cuts |= {at, at + 1}
        return _cut(block, cuts)

    def _split(self, block: Row, starts: Starts, least: int) -> list[Row]:
        mains = self._mains(block)
        return _cut(block, {0, len(block), *(starts(block, mains) if len(mains) >= least else ())})

    def _total_misfit(self, rows: list[Row], row_before: Row) -> float:
        parted = sum(_overlap(above[-1], below[0]) for above, below in pairwise(rows))
        if row_before and not self._mains(rows[0]):
            return parted + sum(map(self._misfit, [row_before + rows[0], *rows[1:]]))
        return parted + sum(map(self._misfit, [row_before, *rows]))

    def _misfit(self, row: Row) -> float:
        """Count the signs that these lines are not one row."""
        count = 0.0 if self._mains(row) else 0.5
        for column in self._widths:
            cell = [line for line in row if line.cells[column]]
            count += sum(not self._overflows(*pair, column) for pair in pairwise(cell))
            count += 0.2 * any(line.cells[column][0].text[0].islower() for line in cell[:1])
        return count

    def _may_follow(self, above: SplitLine, below: SplitLine) -> bool:
        shared = (above.filled & below.filled) - self._figures
        return bool(shared) and all(self._overflows(above, below, column) for column in shared)

    def _overflows(self, above: SplitLine, below: SplitLine, column: int) -> bool:
        """Return True if the lower line's first word would not have fitted in the upper."""
        needed = _width(above.cells[column]) + _width(below.cells[column][:1])
        return needed + _SPACE * above.line.font[1] > self._widths[column]


def _at_top(block: Row, mains: list[int]) -> list[int]:
    return mains


def _at_bottom(block: Row, mains: list[int]) -> list[int]:
    return [main + 1 for main in mains]


def _in_middle(block: Row, mains: list[int]) -> list[int]:
    """Return where rows start if each main line has as much below it as above it."""
    starts = [0]
    for main, next_main in pairwise(mains):
        reach = _step(block[starts[-1]], block[main]) + block[main].line.font[1] / 2
        rest = block[main + 1 : next_main]
        starts.append(main + 1 + sum(_step(block[main], line) < reach for line in rest))
    return starts


def _step(above: SplitLine, below: SplitLine) -> float:
    return below.line.bottom - above.line.bottom


def _overlap(one: SplitLine, other: SplitLine) -> bool:
    """Return True if two lines are half a line apart, as the lines of centred cells may be."""
    return not one.filled & other.filled and abs(_step(one, other)) < 1.05 * one.line.font[1]


def _cut(lines: Row, cuts: set[int]) -> list[Row]:
    return [lines[start:end] for start, end in pairwise(sorted(cuts))]


def _width(words: Phrase) -> int:
    return round(words[-1].right - words[0].left)
