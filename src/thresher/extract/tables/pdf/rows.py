"""Group the lines of an unruled table into rows, in which a cell may be wrapped."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise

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


class RowFinder:
    """Finds the rows among the lines of one page.

    Each row has one main line, which has its figures. Any other line belongs to the main line that
    it is nearer to or, if the lines are evenly spaced, to the one whose text it could continue.
    """

    def __init__(self, lines: list[SplitLine], figures: frozenset[int], rules: list[float]) -> None:
        self._lines, self._figures, self._rules = lines, figures, rules
        self._widths: Counter[int] = Counter()
        for line in lines:
            self._measure(line)

    def find(self, line_before: SplitLine | None) -> tuple[list[Row], bool]:
        """Return the rows, and whether the first is the rest of the previous page's last row."""
        blocks = self._blocks()
        is_spaced = len(blocks) > 1 and self._has_a_block_for_each_row(blocks)
        rows = blocks if is_spaced else [row for block in blocks for row in self._split(block)]
        if not (rows and line_before):
            return rows, False
        self._measure(line_before)
        first = rows[0][0]
        if self._is_main(first) or not (self._may_follow(line_before, first) or not first.cells[0]):
            return rows, False
        main = next((at for at, line in enumerate(rows[0]) if self._is_main(line)), None)
        if main is None:
            return rows, True
        if sum(self._is_main(row[0]) for row in rows[1:] if row[1:]) > sum(
            not self._is_main(row[0]) for row in rows[1:]
        ):  # the other wrapped rows start with their main line
            return [rows[0][:main], rows[0][main:], *rows[1:]], True
        return rows, False

    def _measure(self, line: SplitLine) -> None:
        for at in line.filled:
            self._widths[at] = max(self._widths[at], _width(line.cells[at]))

    def _is_main(self, line: SplitLine) -> bool:
        if self._figures:
            return any(is_figure(line.texts[at]) for at in self._figures) or all(line.cells)
        return bool(line.cells[0]) and 2 * len(line.filled) > len(line.cells)

    def _blocks(self) -> list[Row]:
        """Part the lines at each rule, and wherever they are further apart than the closest."""
        pairs = list(pairwise(line.line for line in self._lines))
        steps = [below.bottom - above.bottom for above, below in pairs]
        whole = (
            step for step, pair in zip(steps, pairs, strict=True) if step > 0.9 * pair[1].font[1]
        )
        least = min(whole, default=0)
        blocks = [self._lines[:1]] if self._lines else []
        for line, step, (above, below) in zip(self._lines[1:], steps, pairs, strict=True):
            middles = [(each.top + each.bottom) / 2 for each in (above, below)]
            is_ruled = any(middles[0] < rule < middles[1] for rule in self._rules)
            if is_ruled or not is_close(above, below) or step > least + _TOLERANCE > _TOLERANCE:
                blocks.append([])
            blocks[-1].append(line)
        return blocks

    def _has_a_block_for_each_row(self, blocks: list[Row]) -> bool:
        """Return True if the blocks are rows, and not groups of them."""
        if self._figures:
            return not any(
                sum(all(is_figure(line.texts[at]) for at in self._figures) for line in block) > 1
                or sum(all(line.cells) for line in block) > 1
                for block in blocks
            )
        return all(
            line.filled and self._may_follow(above, line)
            for block in blocks
            for above, line in pairwise(block)
            if self._is_main(line) and self._is_main(above)
        ) and any(sum(map(self._is_main, block)) == 1 for block in blocks)

    def _split(self, block: Row) -> list[Row]:
        mains = [at for at, line in enumerate(block) if self._is_main(line)]
        if len(mains) < 2:
            return [block]
        runs = [(a, b, self._likely_starts(block, a, b)) for a, b in pairwise(mains)]
        # Where it is clear, see whether wrapped cells hang from their main line or stand on it.
        clear = [(starts[0] == b) - (starts[0] == a + 1) for a, b, starts in runs if not starts[1:]]
        hangs = sum(clear) + (mains[-1] < len(block) - 1) - (mains[0] > 0) >= 0
        cuts = {0, len(block)}
        for _, _, starts in runs:
            cuts.add(starts[-1] if hangs else starts[0])
        # A line in the first column that continues nothing is a row, however empty.
        for at, (above, line, below) in enumerate(
            zip(block, block[1:], [*block[2:], None], strict=False), 1
        ):
            is_joined = self._may_follow(above, line) or (below and self._may_follow(line, below))
            if line.cells[0] and at not in mains and not is_joined:
                cuts |= {at, at + 1}
        return [block[start:end] for start, end in pairwise(sorted(cuts))]

    def _likely_starts(self, block: Row, main: int, next_main: int) -> list[int]:
        """Return the lines between two main ones at which the second row may start."""
        starts = list(range(main + 1, next_main + 1))
        steps = {at: block[at].line.bottom - block[at - 1].line.bottom for at in starts}
        starts = [at for at in starts if steps[at] > max(steps.values()) - _TOLERANCE]
        return [at for at in starts if not self._may_follow(block[at - 1], block[at])] or starts

    def _may_follow(self, above: SplitLine, below: SplitLine) -> bool:
        """Return True if the lower line's first words would not have fitted in the upper."""
        space = _SPACE * above.line.font[1]
        shared = (above.filled & below.filled) - self._figures
        return bool(shared) and all(
            _width(above.cells[at]) + space + _width(below.cells[at][:1]) > self._widths[at]
            for at in shared
        )


def _width(words: Phrase) -> int:
    return round(words[-1].right - words[0].left)
