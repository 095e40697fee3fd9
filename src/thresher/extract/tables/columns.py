"""Find a row's cells by their headers, so that columns may move."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress

from thresher.extract import markup
from thresher.extract.markup import Element
from thresher.extract.tables.grid import Line, Value, is_banner, width_of
from thresher.model.errors import Unreadable

# Sorting arrows come and go with the order of the rows.
_IGNORED = re.compile(r"[\s\xad\u200b-\u200f\u2060\ufeff▲▼△▽▴▾↑↓↕⇅]+")
_MAX_HEADER_ROWS = 10
_MAX_LISTED = 40

# For each record, the headers that each of its fields may read.
Wanted = list[set[frozenset[str]]]


class Columns:
    """The columns of one table, by the names that its header rows give them."""

    def __init__(self, head: list[Line]) -> None:
        self.width = width_of(head)
        self.labels: list[str] = []
        self._by_full_name: dict[str, set[int]] = {}
        self._by_suffix: dict[str, set[int]] = {}
        self._found: dict[str, list[int]] = {}
        self._descriptions: dict[str, str] = {}
        # A header over every column is a title, which a whole name may leave out.
        titles = int(len(head) > 1 and is_banner(head[0], self.width))
        for column in range(self.width):
            cells = dict.fromkeys(line.at(column) for line in head[-_MAX_HEADER_ROWS:])
            parts = [markup.collapse(cell.text) for cell in cells if cell and normalize(cell.text)]
            self.labels.append(" ".join(parts))
            for start in range(len(parts)):
                for joint in " />":
                    names = self._by_suffix if start > titles else self._by_full_name
                    names.setdefault(normalize(joint.join(parts[start:])), set()).add(column)

    def find(self, header: str) -> list[int]:
        """Return the positions of the columns that a header names."""
        if header not in self._found:
            key = normalize(header)
            self._found[header] = sorted(
                self._by_full_name.get(key) or self._by_suffix.get(key) or ()
            )
        return self._found[header]

    def count(self, fields: set[frozenset[str]]) -> int:
        """Return how many of the fields, each given by its headers, have a column here."""
        return sum(any(map(self.find, headers)) for headers in fields)

    def describe(self, header: str) -> str:
        """List, for a message, the headers that fit this name, or else all. Each row may ask."""
        if header not in self._descriptions:
            columns = self.find(header) or range(self.width)
            labels = [f'"{self.labels[at][:60]}"' for at in columns if self.labels[at]]
            more = ", …" if labels[_MAX_LISTED:] else ""
            self._descriptions[header] = ", ".join(labels[:_MAX_LISTED]) + more
        return self._descriptions[header]


class TableRow:
    """One data row of a table. `node` is its `<tr>`, if it is from HTML."""

    def __init__(self, line: Line, columns: Columns) -> None:
        self.node: Element | None = line.node
        self._line, self._columns = line, columns

    def cells(self) -> Iterator[tuple[str, Value]]:
        """Yield the header and value of each named cell that can be read."""
        for header in filter(None, self._columns.labels):
            with suppress(Unreadable):
                if (value := self.cell(header)) is not None:
                    yield header, value

    def cell(self, header: str) -> Value:
        """Return the cell under a header. Raise Unreadable unless the header names just one.

        It is None where the row stops short, or a spreadsheet's cell is blank.
        """
        columns = self._columns
        found = columns.find(header)
        if not found:
            every = columns.describe(header)
            raise Unreadable(f'the table has no column "{header}"; its headers are {every}')
        # Past the row's end, one column says as much as all.
        cell, *others = {self._line.at(column) for column in found[: len(self._line.cells) + 1]}
        if others:
            raise Unreadable(f'"{header}" fits several columns: {columns.describe(header)}')
        value = cell.value if cell else None
        if isinstance(value, Unreadable):
            raise Unreadable(*value.args)
        return value


def normalize(text: str) -> str:
    """Return a header without its case, spaces and sorting arrows."""
    return _IGNORED.sub("", unicodedata.normalize("NFKC", text)).casefold()
