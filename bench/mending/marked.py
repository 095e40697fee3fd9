"""A site whose pages carry the truth in marks, which are taken out before anything is served.

truth-row="KEY"      the element that holds one record, or the half of it that its page has
truth-field="NAME"   the element that shows a value
truth-value="12.5"   that value, as a program writes it
truth-was="$11.00"   how it was shown before it changed
truth-link="next"    a link that the source follows: next or detail
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from decimal import Decimal
from random import Random
from typing import Any

import turbohtml
from turbohtml import Document, Element

_MARK = re.compile(r' truth-\w+="[^"]*"')
_TYPES = {"text": str, "decimal": Decimal, "integer": int, "date": date.fromisoformat}
_ADDED = ("revised", "second edition", "extended", "new", "in brief", "plus")


@dataclass(frozen=True)
class Column:
    type: str = "text"
    show: Callable[[Any], str] = str
    many: bool = False
    choices: tuple[str, ...] = ()

    def other_than(self, value: Any, rng: Random) -> Any:
        if self.choices:
            return rng.choice([one for one in self.choices if one != value])
        if self.type == "text":
            return f"{value} {rng.choice(_ADDED)}"
        step = rng.randint(1, 9)
        if self.type == "date":
            return value + timedelta(days=step)
        cut = Decimal(step * 37) / 100 if self.type == "decimal" else step
        return value - cut if value > cut else value + cut


@dataclass
class Site:
    name: str
    source: str  # its YAML, with ORIGIN for where it is served
    start: str
    key: str
    columns: dict[str, Column]
    html: dict[str, str]  # by path, with marks
    real: bool = False
    gone: set[str] = field(default_factory=set)  # fields that a redesign has really dropped
    pages: dict[str, Document] = field(default_factory=dict)

    def opened(self) -> "Site":
        """A copy whose `pages` can be edited."""
        pages = {path: turbohtml.parse(text) for path, text in self.html.items()}
        return replace(self, pages=pages, gone=set())

    def select(self, selector: str) -> Iterator[Element]:
        for page in self.pages.values():
            yield from page.select(selector)

    def cells(self, name: str) -> list[Element]:
        return list(self.select(f'[truth-field="{name}"]'))

    def served(self) -> dict[str, bytes]:
        return {path: _MARK.sub("", page.html).encode() for path, page in self.pages.items()}

    def value_of(self, cell: Element) -> Any:
        return _TYPES[self.columns[cell.attr("truth-field")].type](cell.attr("truth-value"))

    def records(self) -> dict[str, dict[str, Any]]:
        """By key."""
        found: dict[str, dict[str, Any]] = {}
        for row in self.select("[truth-row]"):
            blank = {name: [] if one.many else None for name, one in self.columns.items()}
            record = found.setdefault(row.attr("truth-row"), blank)
            for cell in row.select("[truth-field]"):
                name, value = cell.attr("truth-field"), self.value_of(cell)
                record[name] = [*record[name], value] if self.columns[name].many else value
        return found

    def change_a_tenth(self, rng: Random) -> None:
        """Of each field's values, but for the key's."""
        for name in sorted(self.columns.keys() - {self.key}):
            cells, column = self.cells(name), self.columns[name]
            for cell in rng.sample(cells, round(len(cells) / 10)):
                value, was = column.other_than(self.value_of(cell), rng), cell.text
                cell.attrs.update({"truth-was": was, "truth-value": str(value)})
                cell.text = column.show(value)
                page = cell.closest("html")
                for title in page.select("title") if len(page.select("[truth-row]")) == 1 else ():
                    title.text = title.text.replace(was, cell.text)


def mark(cell: Element, name: str, value: str | None = None) -> str:
    """Say that an element of a real page shows this field."""
    value = " ".join(cell.text.split()) if value is None else value
    cell.attrs.update({"truth-field": name, "truth-value": value})
    return value
